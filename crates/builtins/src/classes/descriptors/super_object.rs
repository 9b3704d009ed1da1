//! `super`: attribute lookup that starts part of the way along an MRO.

use keelback_bytecode::LocalKind;
use keelback_core::objects::Super;
use keelback_core::prelude::*;

/// The class whose MRO is searched: the receiver if it is a subclass, else its class, else the one that it claims.
fn searched_class(vm: &Vm, this_class: &Class, receiver: &Value) -> PyResult<Ref<Class>> {
    let derives = |class: &Ref<Class>| class.is_subclass(this_class);
    let as_class = receiver.downcast::<Class>();
    if let Some(class) = as_class.cloned().filter(derives).or_else(|| Some(vm.type_of(receiver)).filter(derives)) {
        return Ok(class);
    }
    let claimed = vm.find_attr(receiver, name!(vm, "__class__"))?.and_then(|claimed| claimed.into_ref().ok());
    claimed.filter(derives).ok_or_else(|| {
        let what = as_class.map_or_else(
            || format!("instance of {}", vm.type_name(receiver)),
            |class| format!("type {}", class.name()),
        );
        let wanted = this_class.name();
        vm.type_error(format!("super(type, obj): obj ({what}) is not an instance or subtype of type ({wanted})."))
    })
}

/// What `super()` means in the calling function: its `__class__` cell and its first argument.
fn implied_arguments(vm: &Vm) -> PyResult<(Ref<Class>, Value)> {
    let fail = |reason: &str| vm.runtime_error(format!("super(): {reason}"));
    let frame = vm.current_frame().ok_or_else(|| fail("no current frame"))?;
    if frame.code().arg_count == 0 {
        return Err(fail("no arguments"));
    }
    let receiver = frame.variable(0).ok_or_else(|| fail("arg[0] deleted"))?;
    let is_class_cell =
        |(name, kind): (&Ref<Str>, LocalKind)| kind.contains(LocalKind::FREE) && name.is(name!(vm, "__class__"));
    let cell = frame.code().variables().position(is_class_cell).ok_or_else(|| fail("__class__ cell not found"))?;
    let class = frame.variable(cell).ok_or_else(|| fail("empty __class__ cell"))?;
    let class =
        class.into_ref().map_err(|other| fail(&format!("__class__ is not a type ({})", vm.type_name(&other))))?;
    Ok((class, receiver))
}

#[methods(Super)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Super>> {
        vm.alloc_as(class, Super::default())
    }

    #[slot(repr)]
    fn repr(this: &Super) -> String {
        let class = this.this_class.get().map_or_else(|| "NULL".into(), |class| class.name());
        let receiver = this.receiver_class.get().map_or_else(|| "NULL".into(), |it| format!("<{} object>", it.name()));
        format!("<super: <class '{class}'>, {receiver}>")
    }

    #[slot(getattribute)]
    fn attribute(vm: &Vm, this: &Ref<Super>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        if let (Some(this_class), Some(start)) = (this.this_class.get(), this.receiver_class.get())
            && name.as_bytes() != b"__class__"
            && let Some(found) = vm.lookup_after(&start, &this_class, name)
        {
            let instance = this.receiver.get().filter(|receiver| !receiver.is(start.as_value()));
            return vm.descriptor_get(&found, instance.as_ref(), start.as_value()).map(Some);
        }
        vm.generic_get_attr(this.as_value(), name)
    }

    /// `super(C)` binds like a function.
    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<Super>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        match instance.and_then(Value::some).filter(|_| !this.receiver.is_set()) {
            Some(instance) => vm.call(
                vm.type_of(this.as_value()).as_value(),
                &[this.this_class.get().into_value(vm), instance.clone()],
            ),
            None => Ok(this.to_value()),
        }
    }

    #[init]
    fn init(vm: &Vm, this: &Super, args: Args) -> PyResult<()> {
        let (class, receiver) = match args.reject_keywords(vm, "super")? {
            [] => implied_arguments(vm)?,
            all @ [_, _, _, ..] => {
                return Err(vm.type_error(format!("super() expected at most 2 arguments, got {}", all.len())));
            }
            [class, receiver @ ..] => {
                let refuse =
                    || vm.type_error(format!("super() argument 1 must be a type, not {}", vm.type_name(class)));
                (class.downcast().cloned().ok_or_else(refuse)?, receiver.first().cloned().unwrap_or_default())
            }
        };
        this.receiver_class.set(receiver.some().map(|receiver| searched_class(vm, &class, receiver)).transpose()?);
        this.receiver.set(receiver.some().cloned());
        this.this_class.set(Some(class));
        Ok(())
    }

    /// The class after which the search starts.
    #[member]
    fn __thisclass__(this: &Super) -> Option<Ref<Class>> {
        this.this_class.get()
    }

    /// The instance or class that attributes are bound to, or None.
    #[member]
    fn __self__(this: &Super) -> Option<Value> {
        this.receiver.get()
    }

    /// The class whose MRO is searched, or None.
    #[member]
    fn __self_class__(this: &Super) -> Option<Ref<Class>> {
        this.receiver_class.get()
    }
}
