//! The class mechanism's steps, as plain data.

use keelback_core::class::{Activity, Event};
use keelback_core::{Class, Function, Str, Value, Vm};
use keelback_stdlib_runtime::report::attempt;

use super::shared::Shared;

pub type Listener = Box<dyn FnMut(ClassEvent) + Send>;

/// One step in the making of a class, for [`Builder::on_class_event`](crate::Builder::on_class_event).
///
/// Steps come in this order, and nest when one class is made during another. Those of the library's classes come too.
/// Objects go by their names, because Python cannot run in the middle of a step.
///
/// ```
/// use keelback::{ClassEvent, Interpreter};
///
/// let (sender, events) = std::sync::mpsc::channel();
/// let python = Interpreter::builder().on_class_event(move |event| drop(sender.send(event))).build()?;
/// python.exec("class Base: pass\nclass Leaf(Base): pass")?;
/// let order = vec!["Leaf".into(), "Base".into(), "object".into()];
/// assert!(events.try_iter().any(|event| event == ClassEvent::Ordered { class: "Leaf".into(), order: order.clone() }));
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClassEvent {
    /// A `class` statement has called `__build_class__`.
    Statement {
        /// The name that it gives.
        name: String,
    },
    /// Each `__mro_entries__` has had its say.
    BasesResolved {
        /// The real bases.
        bases: Vec<String>,
    },
    /// The metaclass is settled.
    MetaclassChosen {
        /// The most derived of the candidates.
        metaclass: String,
    },
    /// The namespace is ready, and the body is about to run.
    Prepared {
        /// The class of the namespace.
        namespace: String,
    },
    /// The body has run.
    CallingMetaclass {
        /// What is called with the name, bases and namespace.
        metaclass: String,
    },
    /// `type.__new__` has made the object. A call of `type` starts here.
    Allocated {
        /// The new class.
        class: String,
    },
    /// One round of C3.
    Merging {
        /// The new class.
        class: String,
        /// What remains of each base's order, then of the bases.
        remaining: Vec<Vec<String>>,
        /// The head that comes next, unless none can.
        taken: Option<String>,
    },
    /// The method resolution order is known.
    Ordered {
        /// The new class.
        class: String,
        /// Its `__mro__`.
        order: Vec<String>,
    },
    /// The dict and slots are complete.
    Ready {
        /// The new class.
        class: String,
    },
    /// An attribute's `__set_name__` is about to run.
    SettingName {
        /// The new class.
        class: String,
        /// The attribute's name.
        name: String,
    },
    /// `__init_subclass__` is about to run.
    InitialisingSubclass {
        /// The new class.
        class: String,
    },
    /// The first instance is being made. It is told again when instances need more room.
    Instantiated {
        /// The instance's class.
        class: String,
    },
}

fn label(vm: &Vm, value: &Value) -> String {
    // One step can repeat a long name any number of times.
    if attempt(vm, vm.check_limits()).is_none() {
        return String::new();
    }
    let named = value.downcast::<Class>().map(|class| class.name());
    let named = named.or_else(|| Some(value.downcast::<Str>()?.to_string()));
    let named = named.or_else(|| Some(value.downcast::<Function>()?.code().name.to_string()));
    named.unwrap_or_else(|| format!("<{} object>", vm.type_name(value)))
}

fn describe(vm: &Vm, event: Event) -> Option<ClassEvent> {
    let all = |values: &[Value]| values.iter().map(|value| label(vm, value)).collect::<Vec<_>>();
    Some(match event {
        Event::Begins(Activity::Statement { name, .. }) => ClassEvent::Statement { name: name.to_string() },
        Event::BasesResolved(bases) => ClassEvent::BasesResolved { bases: all(bases.items()) },
        Event::MetaclassChosen { chosen, .. } => ClassEvent::MetaclassChosen { metaclass: label(vm, chosen) },
        Event::Prepared { namespace, .. } => ClassEvent::Prepared { namespace: vm.type_name(namespace) },
        Event::CallingMetaclass { metaclass, .. } => ClassEvent::CallingMetaclass { metaclass: label(vm, metaclass) },
        Event::Allocated(class) => ClassEvent::Allocated { class: class.name() },
        Event::Merging { class, remaining, taken } => ClassEvent::Merging {
            class: class.name(),
            remaining: remaining.iter().map(|order| all(order)).collect(),
            taken: taken.map(|head| label(vm, head)),
        },
        Event::Ordered(class) => ClassEvent::Ordered { class: class.name(), order: all(class.mro()?.items()) },
        Event::Ready(class) => ClassEvent::Ready { class: class.name() },
        Event::SettingName { class, name, .. } => {
            ClassEvent::SettingName { class: class.name(), name: label(vm, name) }
        }
        Event::InitialisingSubclass { class, .. } => ClassEvent::InitialisingSubclass { class: class.name() },
        Event::Instantiated(class) if class.is_heap() => ClassEvent::Instantiated { class: class.name() },
        _ => return None,
    })
}

pub fn observe(vm: &Vm, event: Event) {
    if let Some(event) = describe(vm, event)
        && vm.termination().is_none()
        && let Ok(mut listener) = Shared::inside(vm).listener.try_borrow_mut()
        && let Some(listener) = listener.as_mut()
    {
        Shared::of(vm).hushed(|| listener(event));
    }
}
