//! The descriptors of native attributes and of `__slots__`.

use keelback_core::objects::{GetSet, MemberDescriptor};
use keelback_core::prelude::*;

use super::{docstring, qualified, reduce_to_attribute};

#[methods(GetSet)]
pub mod get_set {
    #[slot(repr)]
    fn repr(this: &GetSet) -> String {
        format!("<attribute '{}' of '{}' objects>", this.def.name, this.owner.name())
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<GetSet>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        vm.check_receiver(instance, &this.owner, this.def.name)?;
        (this.def.get)(vm, instance)
    }

    #[slot(set)]
    fn set(vm: &Vm, this: &GetSet, instance: &Value, value: &Value) -> PyResult<()> {
        write(vm, this, instance, Some(value))
    }

    #[slot(delete)]
    fn delete(vm: &Vm, this: &GetSet, instance: &Value) -> PyResult<()> {
        write(vm, this, instance, None)
    }

    fn write(vm: &Vm, this: &GetSet, instance: &Value, value: Option<&Value>) -> PyResult<()> {
        let name = this.def.name;
        vm.check_receiver(instance, &this.owner, name)?;
        let refuse =
            || vm.attribute_error(format!("attribute '{name}' of '{}' objects is not writable", this.owner.name()));
        this.set.ok_or_else(refuse)?(vm, instance, value)
    }

    #[member]
    fn __objclass__(this: &GetSet) -> &Ref<Class> {
        &this.owner
    }

    #[member]
    fn __name__(this: &GetSet) -> &str {
        this.def.name
    }

    #[getter]
    fn __doc__(this: &GetSet) -> Option<&str> {
        docstring(this.def.doc)
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &GetSet) -> PyResult<String> {
        qualified(vm, &this.owner, this.def.name)
    }
}

#[methods(MemberDescriptor)]
pub mod member {
    fn check(vm: &Vm, this: &MemberDescriptor, instance: &Value) -> PyResult<()> {
        vm.check_receiver(instance, &this.owner, this.name.as_str().unwrap_or_default())
    }

    fn check_writable(vm: &Vm, this: &MemberDescriptor, instance: &Value) -> PyResult<()> {
        check(vm, this, instance)?;
        if this.getter.is_some() { Err(vm.attribute_error("readonly attribute")) } else { Ok(()) }
    }

    #[slot(repr)]
    fn repr(this: &MemberDescriptor) -> String {
        format!("<member '{}' of '{}' objects>", this.name, this.owner.name())
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<MemberDescriptor>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        check(vm, this, instance)?;
        if let Some(getter) = this.getter {
            return (getter.get)(vm, instance);
        }
        instance.slot(this.index).or(this.defaults_to_none.then_some(Value::NONE)).ok_or_else(|| {
            vm.attribute_error(format!(
                "'{}' object has no attribute '{}'",
                vm.qualified_type_name(instance),
                this.name
            ))
        })
    }

    #[slot(set)]
    fn set(vm: &Vm, this: &MemberDescriptor, instance: &Value, value: &Value) -> PyResult<()> {
        check_writable(vm, this, instance).map(|()| instance.set_slot(this.index, Some(value.clone())))
    }

    #[slot(delete)]
    fn delete(vm: &Vm, this: &MemberDescriptor, instance: &Value) -> PyResult<()> {
        check_writable(vm, this, instance)?;
        if instance.slot(this.index).is_none() && !this.defaults_to_none {
            return Err(vm.attribute_error(&this.name));
        }
        instance.set_slot(this.index, None);
        Ok(())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &MemberDescriptor) -> PyResult {
        reduce_to_attribute(vm, this.owner.as_value(), &this.name)
    }

    #[member]
    fn __objclass__(this: &MemberDescriptor) -> &Ref<Class> {
        &this.owner
    }

    #[member]
    fn __name__(this: &MemberDescriptor) -> &Ref<Str> {
        &this.name
    }

    #[getter]
    fn __doc__(this: &MemberDescriptor) -> Option<&str> {
        docstring(this.getter?.doc)
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &MemberDescriptor) -> PyResult<String> {
        qualified(vm, &this.owner, &this.name)
    }
}
