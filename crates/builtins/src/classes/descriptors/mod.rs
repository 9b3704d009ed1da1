//! The objects that take part in attribute lookup, and the methods that binding them makes.

pub mod bound;
pub mod data;
pub mod decorators;
pub mod native;
pub mod property;
mod slot_text;
pub mod super_object;

use std::fmt::Display;

use keelback_core::prelude::*;

/// A member's `__qualname__`.
fn qualified(vm: &Vm, owner: &Ref<Class>, name: impl Display) -> PyResult<String> {
    match vm.get_attr(owner.as_value(), name!(vm, "__qualname__"))?.downcast::<Str>() {
        Some(qualname) => Ok(format!("{qualname}.{name}")),
        None => Err(vm.type_error("<descriptor>.__objclass__.__qualname__ is not a unicode object")),
    }
}

/// Pickles something as `getattr(owner, name)`.
fn reduce_to_attribute(vm: &Vm, owner: &Value, name: impl IntoValue) -> PyResult {
    Ok((vm.import_attr("builtins", "getattr")?, (owner, name)).into_value(vm))
}

fn docstring(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// What a class method binds to: the owner given to `__get__`, or else the instance's class.
fn class_for(vm: &Vm, instance: Option<&Value>, owner: &Value) -> Value {
    instance.filter(|_| owner.is_none()).map_or_else(|| owner.clone(), |instance| vm.type_of(instance).into())
}
