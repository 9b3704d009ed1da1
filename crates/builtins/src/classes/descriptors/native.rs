//! A native class's methods, as its dict holds them.

use keelback_core::objects::{ClassMethodDescriptor, MethodDescriptor, MethodWrapper, SlotWrapper};
use keelback_core::prelude::*;

use super::{class_for, docstring, qualified, reduce_to_attribute, slot_text};

/// The first argument of a call to an unbound descriptor.
fn receiver<'a>(vm: &Vm, args: Args<'a>, name: &str, owner: &Class) -> PyResult<&'a Value> {
    let missing = || vm.type_error(format!("descriptor '{name}' of '{}' object needs an argument", owner.name()));
    args.positional().first().ok_or_else(missing)
}

#[methods(MethodDescriptor)]
pub mod method {
    #[slot(repr)]
    fn repr(this: &MethodDescriptor) -> String {
        format!("<method '{}' of '{}' objects>", this.def.name, this.owner.name())
    }

    #[call]
    fn call(vm: &Vm, this: &MethodDescriptor, args: Args) -> PyResult {
        match args.positional().first() {
            Some(receiver) => this.call(vm, receiver, args.skip(1)),
            None => Err(vm.type_error(format!("unbound method {}() needs an argument", __qualname__(vm, this)?))),
        }
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<MethodDescriptor>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        vm.check_receiver(instance, &this.owner, this.def.name)?;
        Ok(vm.native_function(this.def, instance.clone()).into())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &MethodDescriptor) -> PyResult {
        reduce_to_attribute(vm, this.owner.as_value(), this.def.name)
    }

    #[member]
    fn __objclass__(this: &MethodDescriptor) -> &Ref<Class> {
        &this.owner
    }

    #[member]
    fn __name__(this: &MethodDescriptor) -> &str {
        this.def.name
    }

    #[getter]
    fn __doc__(this: &MethodDescriptor) -> Option<&str> {
        docstring(this.def.doc)
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &MethodDescriptor) -> PyResult<String> {
        qualified(vm, &this.owner, this.def.name)
    }

    #[getter]
    fn __text_signature__(this: &MethodDescriptor) -> &str {
        this.def.text_signature
    }
}

#[methods(ClassMethodDescriptor)]
pub mod class_method {
    #[slot(repr)]
    fn repr(this: &ClassMethodDescriptor) -> String {
        format!("<method '{}' of '{}' objects>", this.def.name, this.owner.name())
    }

    #[call]
    fn call(vm: &Vm, this: &ClassMethodDescriptor, args: Args) -> PyResult {
        let bound = get(vm, this, None, receiver(vm, args, this.def.name, &this.owner)?)?;
        vm.call_with(&bound, args.skip(1))
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &ClassMethodDescriptor, instance: Option<&Value>, owner: &Value) -> PyResult {
        let class = class_for(vm, instance, owner);
        let (name, wanted) = (this.def.name, || this.owner.name());
        Err(vm.type_error(match class.downcast::<Class>() {
            Some(given) if given.is_subclass(&this.owner) => return Ok(vm.native_function(this.def, class).into()),
            Some(given) => {
                format!("descriptor '{name}' requires a subtype of '{}' but received '{}'", wanted(), given.name())
            }
            None => {
                let kind = vm.type_name(&class);
                format!("descriptor '{name}' for type '{}' needs a type, not a '{kind}' as arg 2", wanted())
            }
        }))
    }

    #[member]
    fn __objclass__(this: &ClassMethodDescriptor) -> &Ref<Class> {
        &this.owner
    }

    #[member]
    fn __name__(this: &ClassMethodDescriptor) -> &str {
        this.def.name
    }

    #[getter]
    fn __doc__(this: &ClassMethodDescriptor) -> Option<&str> {
        docstring(this.def.doc)
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &ClassMethodDescriptor) -> PyResult<String> {
        qualified(vm, &this.owner, this.def.name)
    }

    #[getter]
    fn __text_signature__(this: &ClassMethodDescriptor) -> &str {
        this.def.text_signature
    }
}

#[methods(SlotWrapper)]
pub mod slot_wrapper {
    #[slot(repr)]
    fn repr(this: &SlotWrapper) -> String {
        format!("<slot wrapper '{}' of '{}' objects>", this.slot.method(), this.owner.name())
    }

    #[call]
    fn call(vm: &Vm, this: &SlotWrapper, args: Args) -> PyResult {
        let name = this.slot.method();
        let receiver = receiver(vm, args, name, &this.owner)?;
        if !vm.is_of_class(receiver, &this.owner) {
            let (wanted, kind) = (this.owner.name(), vm.type_name(receiver));
            return Err(
                vm.type_error(format!("descriptor '{name}' requires a '{wanted}' object but received a '{kind}'"))
            );
        }
        vm.check_stack(" while calling a Python object")?;
        this.call(vm, receiver, args.skip(1))
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<SlotWrapper>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        vm.check_receiver(instance, &this.owner, this.slot.method())?;
        Ok(vm.alloc(MethodWrapper { wrapper: this.clone(), receiver: instance.clone() }).into())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &SlotWrapper) -> PyResult {
        reduce_to_attribute(vm, this.owner.as_value(), this.slot.method())
    }

    #[member]
    fn __objclass__(this: &SlotWrapper) -> &Ref<Class> {
        &this.owner
    }

    #[member]
    fn __name__(this: &SlotWrapper) -> &str {
        this.slot.method()
    }

    #[getter]
    fn __doc__(this: &SlotWrapper) -> String {
        slot_text::doc(this.slot)
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &SlotWrapper) -> PyResult<String> {
        qualified(vm, &this.owner, this.slot.method())
    }

    #[getter]
    fn __text_signature__(this: &SlotWrapper) -> String {
        slot_text::signature(this.slot)
    }
}
