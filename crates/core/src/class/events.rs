//! What the class mechanism tells an observer, step by step. With no observer, each step costs one test.

use crate::{Args, Class, Function, PyResult, Ref, Str, Tuple, Value, Vm};

/// A piece of work with a beginning and an end. These nest.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    /// `__build_class__`, with all its arguments.
    Statement { body: &'a Ref<Function>, name: &'a Ref<Str>, args: Args<'a> },
    /// `BUILD_CLASS`, once the body has run.
    Python2Statement,
    /// `type.__call__`.
    Call { class: &'a Ref<Class>, args: Args<'a> },
    /// `type.__new__`, with the arguments after the metaclass.
    Construction { args: Args<'a> },
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Begins(Activity<'a>),
    /// The innermost activity gives this result, or else the exception that is on its way up.
    Ends(Option<&'a Value>),
    /// A base that is no class has given its `__mro_entries__`.
    Entries {
        base: &'a Value,
        entries: &'a Value,
    },
    BasesResolved(&'a Tuple),
    MetaclassChosen {
        named: Option<&'a Value>,
        bases: &'a Tuple,
        chosen: &'a Value,
    },
    /// Under Python 2's protocol.
    MetaclassFound {
        chosen: &'a Value,
        source: MetaclassSource,
    },
    Prepared {
        metaclass: &'a Value,
        namespace: &'a Value,
    },
    CallingMetaclass {
        metaclass: &'a Value,
        namespace: &'a Value,
    },
    /// `type.__call__` is about to run the `__init__` of what `__new__` made.
    Initialising(&'a Value),
    Allocated(&'a Ref<Class>),
    AskingForOrder(&'a Ref<Class>),
    /// C3 looks at what remains of each base's order, then of the bases, and takes a head if it can.
    Merging {
        class: &'a Ref<Class>,
        remaining: &'a [&'a [Value]],
        taken: Option<&'a Value>,
    },
    Ordered(&'a Ref<Class>),
    /// The class's dict and slots are complete.
    Ready(&'a Ref<Class>),
    SettingName {
        class: &'a Ref<Class>,
        name: &'a Value,
        attribute: &'a Value,
    },
    InitialisingSubclass {
        class: &'a Ref<Class>,
        hook: &'a Value,
        keywords: Args<'a>,
    },
    /// The class's first instance is being allocated. It is told again when instances need more room.
    Instantiated(&'a Ref<Class>),
}

/// Where Python 2's protocol looks for the metaclass, in order.
#[derive(Clone, Copy)]
pub enum MetaclassSource {
    Body,
    FirstBase,
    Module,
    Default,
}

/// It must run no Python code, and leave any exception as it finds it.
pub type ClassObserver = fn(&Vm, Event);

impl Vm {
    pub fn set_class_observer(&self, observer: Option<ClassObserver>) {
        self.class_observer.set(observer);
    }

    /// Does `work` that is none of the program's business.
    pub fn unobserved<R>(&self, work: impl FnOnce() -> R) -> R {
        let observer = self.class_observer.take();
        let result = work();
        self.class_observer.set(observer);
        result
    }

    #[inline(always)]
    pub fn observes_classes(&self) -> bool {
        self.class_observer.get().is_some()
    }

    #[inline(always)]
    pub fn tell(&self, event: Event) {
        if let Some(observer) = self.class_observer.get() {
            std::hint::cold_path();
            observer(self, event);
        }
    }

    /// Does `work` between the two events of an activity.
    #[inline(always)]
    pub fn during(&self, activity: Activity, work: impl FnOnce() -> PyResult) -> PyResult {
        self.tell(Event::Begins(activity));
        let result = work();
        self.tell(Event::Ends(result.as_ref().ok()));
        result
    }
}
