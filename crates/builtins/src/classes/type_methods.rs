//! `type`: what every class does unless its metaclass says otherwise.

use keelback_core::prelude::*;

use super::creation::{self, order};
use super::type_attributes::{full_name, require_mutable};
use super::{directory, typing};

/// `type.__setattr__`, and `type.__delattr__` when there is no value.
pub fn set_class_attribute(vm: &Vm, this: &Ref<Class>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
    require_mutable(vm, this, name)?;
    let name = if name.is_interned() { name.clone() } else { vm.intern(name.as_wtf8()) };
    if let Some(result) = vm.set_through_descriptor(this.as_value(), &name, value) {
        return result;
    }
    match value {
        Some(value) => this.dict().set_str(&name, value.clone()),
        None => drop(this.dict().remove_str(&name).ok_or_else(|| vm.no_attribute(this.as_value(), &name))?),
    }
    Ok(())
}

#[methods(Class)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, metaclass: &Ref<Class>, args: Args) -> PyResult {
        creation::new_class(vm, metaclass, args)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Class) -> String {
        format!("<class '{}'>", full_name(vm, this))
    }

    #[call]
    fn call(vm: &Vm, this: &Ref<Class>, args: Args) -> PyResult {
        if this.is(vm.class::<Class>()) {
            match args.positional() {
                [object] => return args.reject_keywords(vm, "type").map(|_| vm.type_of(object).into()),
                [_, _, _] => {}
                _ => return Err(vm.type_error("type() takes 1 or 3 arguments")),
            }
        }
        vm.instantiate(this, args)
    }

    #[slot(getattribute)]
    fn attribute(vm: &Vm, this: &Ref<Class>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        vm.class_get_attr(this, name)
    }

    #[slot(setattr)]
    fn set_attribute(vm: &Vm, this: &Ref<Class>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        set_class_attribute(vm, this, name, value)
    }

    #[init]
    fn init(vm: &Vm, _this: &Value, args: Args) -> PyResult<()> {
        match args.positional().len() {
            1 => args.reject_keywords(vm, "type.__init__").map(drop),
            3 => Ok(()),
            _ => Err(vm.type_error("type.__init__() takes 1 or 3 arguments")),
        }
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        typing::union::of_types(vm, left, right)
    }

    /// Works out the order in which the class and its bases are searched.
    #[method]
    fn mro(vm: &Vm, this: &Ref<Class>) -> PyResult<Vec<Value>> {
        Ok(order::linearise(vm, this)?.items().to_vec())
    }

    /// The classes that name this one as a base.
    #[method]
    fn __subclasses__(this: &Class) -> Vec<Value> {
        this.subclasses().into_iter().map(Value::from).collect()
    }

    /// The namespace for a class statement to run in.
    #[classmethod]
    fn __prepare__(vm: &Vm, _metaclass: &Value, _args: Args) -> Ref<Dict> {
        vm.new_dict()
    }

    /// Whether an object is an instance of this class.
    #[method]
    fn __instancecheck__(vm: &Vm, this: &Value, instance: &Value) -> PyResult<bool> {
        vm.is_instance_by_default(instance, this)
    }

    /// Whether a class derives from this one.
    #[method]
    fn __subclasscheck__(vm: &Vm, this: &Value, subclass: &Value) -> PyResult<bool> {
        vm.is_subclass_by_default(subclass, this)
    }

    /// The names that this class and its ancestors define.
    #[method]
    fn __dir__(vm: &Vm, this: &Value) -> PyResult<Vec<Value>> {
        directory::of_class(vm, this)
    }

    /// The bytes of the class object itself.
    #[method]
    fn __sizeof__(this: &Value) -> usize {
        this.block_size()
    }
}
