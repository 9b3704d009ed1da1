//! Why a class could not be made, kept beside the exception so that a hint can name the cause.
//!
//! The exception stays exactly CPython's. A record holds only names, so it keeps none of the program's objects alive.

use std::cell::RefCell;

use keelback_core::class::classes;
use keelback_core::prelude::*;

use super::creation::layout::solid_base;

/// Enough for the exceptions of one chained traceback.
const REMEMBERED: usize = 8;

#[derive(Clone)]
pub enum Fault {
    /// Two metaclasses, each with the base that brings it, or `None` if the statement names it.
    Metaclasses([(String, Option<String>); 2]),
    /// Demands that cannot all be met, since they go round in a circle.
    Order(Vec<Precedence>),
    Layouts([Fields; 2]),
    /// `culprit` is the metaclass whose `__new__` ran first.
    ClassCell {
        class: String,
        culprit: String,
    },
    SlotClash {
        class: String,
        name: String,
    },
    /// `hooks` are the ancestors with an `__init_subclass__` in Python, nearest first, and the keywords that each names.
    Keywords {
        class: String,
        given: Vec<String>,
        hooks: Vec<(String, Vec<String>)>,
    },
}

#[derive(Clone)]
pub struct Precedence {
    pub earlier: String,
    pub later: String,
    /// The base whose order demands it, or `None` for the list of bases.
    pub source: Option<String>,
}

/// Where the fields of a base's instances come from.
#[derive(Clone)]
pub struct Fields {
    pub base: String,
    pub owner: String,
    /// Empty if the owner is a built-in type.
    pub slots: Vec<String>,
}

/// Each fault is known by its exception's message. That very string is held, so its address is not used again.
#[derive(Default)]
struct Recent(RefCell<Vec<(Ref<Str>, Fault)>>);

fn message_of(exception: &Exception) -> Option<Ref<Str>> {
    exception.args.get().items().first()?.downcast().cloned()
}

fn name_of(class: &Value) -> String {
    class.downcast::<Class>().map_or_else(|| "?".into(), |class| class.name.get().to_string())
}

fn texts(names: &[Value]) -> Vec<String> {
    names.iter().filter_map(Value::downcast::<Str>).map(ToString::to_string).collect()
}

impl Fault {
    /// What caused an exception, if the class machinery raised it lately.
    pub fn behind(vm: &Vm, exception: &Exception) -> Option<Self> {
        let message = message_of(exception)?;
        vm.state::<Recent>().0.borrow().iter().find(|(known, _)| known.is(&message)).map(|(_, fault)| fault.clone())
    }

    /// Records this as the cause of the exception on its way up.
    #[cold]
    pub(super) fn explains(self, vm: &Vm, _: Raised) -> Raised {
        let exception = vm.take_exception();
        let mut recent = vm.state::<Recent>().0.borrow_mut();
        recent.splice(..0, message_of(&exception).map(|message| (message, self)));
        recent.truncate(REMEMBERED);
        vm.restore_exception(exception)
    }

    pub(super) fn metaclasses(vm: &Vm, rivals: [&Ref<Class>; 2], bases: &Tuple) -> Self {
        let bringer = |rival| bases.items().iter().find(|base| vm.type_of(base).is(rival)).map(name_of);
        Self::Metaclasses(rivals.map(|rival| (name_of(rival.as_value()), bringer(rival))))
    }

    /// `remaining` is what the merge has left of each base's order, and then of the list of bases.
    pub(super) fn order(remaining: &[&[Value]], bases: &Tuple) -> Self {
        let blocker =
            |head: &Value| remaining.iter().position(|order| order.iter().skip(1).any(|later| later.is(head)));
        // Every head waits for the head of another list, so following them comes back to one.
        let (mut path, mut next) = (Vec::<(&Value, usize)>::new(), remaining.iter().find_map(|order| order.first()));
        while let Some((head, list)) = next.and_then(|head| Some((head, blocker(head)?))) {
            if let Some(start) = path.iter().position(|(seen, _)| seen.is(head)) {
                path.drain(..start);
                break;
            }
            path.push((head, list));
            next = remaining[list].first();
        }
        let demand = |(later, list): (&Value, usize)| Precedence {
            earlier: name_of(&remaining[list][0]),
            later: name_of(later),
            source: bases.items().get(list).map(name_of),
        };
        Self::Order(path.into_iter().rev().map(demand).collect())
    }

    pub(super) fn layouts(rivals: [&Ref<Class>; 2]) -> Self {
        Self::Layouts(rivals.map(|base| {
            let owner = solid_base(base);
            let slots = owner.slot_names().map(|names| texts(names.items())).unwrap_or_default();
            Fields { base: name_of(base.as_value()), owner: name_of(owner.as_value()), slots }
        }))
    }

    pub(super) fn class_cell(vm: &Vm, class: &Value) -> Self {
        let metaclass = vm.type_of(class);
        let order = metaclass.mro().unwrap_or_else(|| vm.empty_tuple().clone());
        let culprit =
            classes(&order).find(|each| each.is_heap() && each.dict().get_str(name!(vm, "__new__")).is_some());
        Self::ClassCell { class: name_of(class), culprit: name_of(culprit.unwrap_or(&metaclass).as_value()) }
    }

    pub(super) fn slot_clash(class: &Str, name: &Str) -> Self {
        Self::SlotClash { class: class.to_string(), name: name.to_string() }
    }

    /// Records the keywords as the cause, if the exception on its way up is some `__init_subclass__` refusing them.
    #[cold]
    pub(super) fn blame_keywords(vm: &Vm, _: Raised, class: &Ref<Class>, keywords: Args) -> Raised {
        let exception = vm.take_exception();
        let message = message_of(&exception).map(|message| message.to_string()).unwrap_or_default();
        let complaint = message.split_once("__init_subclass__() ").map_or("", |(_, complaint)| complaint);
        let is_refusal =
            ["takes no keyword", "got an unexpected keyword"].iter().any(|start| complaint.starts_with(start));
        let raised = vm.restore_exception(exception);
        let (Some(order), Some(given)) = (class.mro(), keywords.names().filter(|_| is_refusal)) else { return raised };
        let hook = |ancestor: &Ref<Class>| {
            let method = ancestor.dict().get_str(name!(vm, "__init_subclass__"))?;
            let code =
                method.downcast::<keelback_core::objects::ClassMethod>()?.function.get().downcast::<Function>()?.code();
            let named = code.local_names.items().get(1..(code.arg_count + code.keyword_only_count) as usize);
            Some((name_of(ancestor.as_value()), texts(named.unwrap_or_default())))
        };
        let hooks = classes(&order).skip(1).filter_map(hook).collect();
        Self::Keywords { class: name_of(class.as_value()), given: texts(given.items()), hooks }.explains(vm, raised)
    }
}
