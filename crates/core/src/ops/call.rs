//! Calling any object from native code.

use smallvec::SmallVec;

use crate::class::{Activity, Event, Resolved, SlotFn};
use crate::objects::{Method, MethodDescriptor, NativeFunction, SlotWrapper};
use crate::{Args, Class, Dict, Function, PyResult, Ref, Slot, Str, Value, Vm};

type Arguments = SmallVec<[Value; 12]>;

impl Vm {
    #[inline]
    pub fn call(&self, callable: &Value, args: &[Value]) -> PyResult {
        self.call_with(callable, Args::new(args))
    }

    /// `call`, in place, for a loop that does little else.
    #[inline(always)]
    pub fn call_in_loop(&self, callable: &Value, args: &[Value]) -> PyResult {
        self.dispatch_call(callable, Args::new(args))
    }

    pub fn call_with(&self, callable: &Value, args: Args) -> PyResult {
        self.dispatch_call(callable, args)
    }

    #[inline(always)]
    fn dispatch_call(&self, callable: &Value, args: Args) -> PyResult {
        if let Some(function) = callable.downcast::<Function>() {
            return self.call_function(function, None, args);
        }
        self.check_stack(" while calling a Python object")?;
        if let Some(native) = callable.downcast::<NativeFunction>() {
            return (native.def.call)(self, &native.receiver, args);
        }
        if let Some(method) = callable.downcast::<Method>() {
            return self.call_with_receiver(&method.function, &method.receiver, args);
        }
        if let Some(class) = callable.downcast_exact::<Class>().filter(|class| !class.is(self.class::<Class>())) {
            return self.instantiate(class, args);
        }
        match self.shape_of(callable).class().slot(Slot::Call) {
            Resolved::Native(SlotFn::Call(call, _)) => call(self, callable, args),
            Resolved::Absent => Err(self.type_error(format!("'{}' object is not callable", self.type_name(callable)))),
            _ => self.call_slot_with(Slot::Call, callable, args),
        }
    }

    /// Calls with one more positional argument in front.
    pub fn call_with_receiver(&self, callable: &Value, receiver: &Value, args: Args) -> PyResult {
        if let Some(function) = callable.downcast::<Function>() {
            return self.call_function(function, Some(receiver), args);
        }
        if let Some(method) = callable.downcast::<MethodDescriptor>() {
            self.check_stack(" while calling a Python object")?;
            return method.call(self, receiver, args);
        }
        if let Some(wrapper) =
            callable.downcast::<SlotWrapper>().filter(|wrapper| self.is_of_class(receiver, &wrapper.owner))
        {
            self.check_stack(" while calling a Python object")?;
            return wrapper.call(self, receiver, args);
        }
        self.call_with_copies(callable, receiver, args)
    }

    #[inline(never)]
    fn call_with_copies(&self, mut callable: &Value, receiver: &Value, args: Args) -> PyResult {
        // A method of a method of a method would otherwise copy its arguments at each level.
        let mut values = Arguments::with_capacity(args.values().len() + 1);
        values.push(receiver.clone());
        while let Some(method) = callable.downcast::<Method>() {
            values.push(method.receiver.clone());
            callable = &method.function;
        }
        values.reverse();
        values.extend(args.values().iter().cloned());
        self.call_with(callable, Args::with_names(&values, args.names()))
    }

    /// `callable(*positional, **keywords)`.
    pub fn call_with_dict(&self, callable: &Value, positional: &[Value], keywords: Option<&Dict>) -> PyResult {
        self.with_keywords(positional, keywords, |args| self.call_with(callable, args))
    }

    /// Lays out `*positional, **keywords` in the calling convention.
    pub fn with_keywords<R>(
        &self,
        positional: &[Value],
        keywords: Option<&Dict>,
        call: impl FnOnce(Args) -> PyResult<R>,
    ) -> PyResult<R> {
        // The callee may copy them into a tuple.
        self.ensure_room(size_of_val(positional))?;
        let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else {
            return call(Args::new(positional));
        };
        // SAFETY: no Python code runs before the last use.
        let pairs = unsafe { keywords.peek_pairs() };
        if !pairs.clone().all(|(name, _)| name.is_a::<Str>()) {
            return Err(self.type_error("keywords must be strings"));
        }
        let names = self.tuple_with(keywords.len(), pairs.clone().map(|(name, _)| name.clone()));
        let mut values = Arguments::with_capacity(positional.len() + keywords.len());
        values.extend(positional.iter().cloned());
        values.extend(pairs.map(|(_, value)| value.clone()));
        call(Args::with_names(&values, Some(&names)))
    }

    /// `receiver.name(*args)`, without making a bound method.
    pub fn call_method(&self, receiver: &Value, name: &Ref<Str>, args: &[Value]) -> PyResult {
        self.call_method_with(receiver, name, Args::new(args))
    }

    pub fn call_method_with(&self, receiver: &Value, name: &Ref<Str>, args: Args) -> PyResult {
        match self.find_method(receiver, name) {
            Some(method) => self.call_with_receiver(&method, receiver, args),
            None => self.call_with(&self.get_attr(receiver, name)?, args),
        }
    }

    /// Calls a special method that has no slot, if the class has it.
    pub fn call_special(&self, receiver: &Value, name: &Ref<Str>, args: &[Value]) -> PyResult<Option<Value>> {
        let Some(found) = self.shape_of(receiver).class().lookup(name) else { return Ok(None) };
        if is_unbound_method(&found) {
            return self.call_with_receiver(&found, receiver, Args::new(args)).map(Some);
        }
        self.call(&self.get_through(&found, receiver)?, args).map(Some)
    }

    pub fn is_callable(&self, value: &Value) -> bool {
        self.has_slot(value, Slot::Call)
    }

    /// The class, if it is a native one whose call comes down to `instantiate`.
    #[inline(always)]
    pub(crate) fn as_native_maker<'a>(&self, callable: &'a Value) -> Option<&'a Ref<Class>> {
        callable.downcast_exact::<Class>().filter(|class| !class.is_heap() && !class.is(self.class::<Class>()))
    }

    /// What `type.__call__` does for any class but `type` with one argument: `__new__`, then `__init__`.
    pub fn instantiate(&self, class: &Ref<Class>, args: Args) -> PyResult {
        self.during(Activity::Call { class, args }, || self.new_then_init(class, args))
    }

    #[inline(always)]
    fn new_then_init(&self, class: &Ref<Class>, args: Args) -> PyResult {
        let instance = match class.slot(Slot::New) {
            Resolved::Native(SlotFn::Call(new, _)) => new(self, class.as_value(), args)?,
            Resolved::Absent => return Err(self.type_error(format!("cannot create '{}' instances", class.name()))),
            _ => {
                let new = self.get_attr(class.as_value(), self.slot_name(Slot::New))?;
                self.call_with_receiver(&new, class.as_value(), args)?
            }
        };
        self.initialise(class, instance, args)
    }

    /// The rest of `instantiate`, once `__new__` has given an instance.
    #[inline(always)]
    pub(crate) fn initialise(&self, class: &Ref<Class>, instance: Value, args: Args) -> PyResult {
        // `object.__init__` only objects to arguments that a class with its `__new__` has refused already.
        let actual = self.shape_of(&instance).class();
        if actual.shares_slot(self.class::<crate::Object>(), Slot::Init)
            || !(actual.is(class) || self.is_of_class(&instance, class))
            || !actual.has(Slot::Init)
        {
            return Ok(instance);
        }
        self.tell(Event::Initialising(&instance));
        let result = match self.shape_of(&instance).class().native_slot(Slot::Init) {
            Some(SlotFn::Call(init, _)) => init(self, &instance, args),
            _ => self.call_slot_with(Slot::Init, &instance, args),
        };
        self.check_init_result(&result?).map(|()| instance)
    }

    #[inline]
    pub(crate) fn check_init_result(&self, result: &Value) -> PyResult<()> {
        let complaint = || format!("__init__() should return None, not '{}'", self.type_name(result));
        if result.is_none() { Ok(()) } else { Err(self.type_error(complaint())) }
    }

    /// How errors about a call's arguments name the callable, such as `module.f()`.
    pub fn describe_callable(&self, callable: &Value) -> PyResult<String> {
        let Some(qualname) = self.find_attr(callable, crate::name!(self, "__qualname__"))? else {
            return Ok(self.to_str(callable)?.to_string());
        };
        let module = self.find_attr(callable, crate::name!(self, "__module__"))?.filter(|module| !module.is_none());
        let module =
            module.map(|module| self.to_str(&module)).transpose()?.filter(|module| module.as_bytes() != b"builtins");
        Ok(format!("{}{}()", module.map(|module| format!("{module}.")).unwrap_or_default(), self.to_str(&qualname)?))
    }
}

/// Whether binding this class attribute and calling it is the same as passing the instance first.
#[inline(always)]
pub(crate) fn is_unbound_method(attribute: &Value) -> bool {
    attribute.is_a::<Function>() || attribute.is_a::<MethodDescriptor>() || attribute.is_a::<SlotWrapper>()
}
