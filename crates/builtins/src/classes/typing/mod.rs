//! The objects that type expressions make: `list[int]`, `int | str`, type variables and aliases.

mod alias;
mod deferred;
mod generic;
mod intrinsics;
mod substitution;
mod type_alias;
pub(super) mod union;
mod variables;

pub use alias::{GenericAlias, generic_alias};
pub use generic::{Generic, no_default};
pub use intrinsics::typing_intrinsic;
pub use keelback_core::class::Union;
use keelback_core::objects::NoneType;
use keelback_core::prelude::*;
pub use type_alias::TypeAlias;
pub use variables::{ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeVar, TypeVarTuple};

use super::equality;

/// Calls one of the helpers that are written in the `typing` module.
fn call_typing(vm: &Vm, helper: &str, arguments: &[Value]) -> PyResult {
    vm.call(&vm.import_attr("typing", helper)?, arguments)
}

/// The name of the module whose code is running.
fn caller_module(vm: &Vm) -> Value {
    vm.current_globals().and_then(|globals| globals.get_str(name!(vm, "__name__"))).unwrap_or_default()
}

/// Whether a value is plainly a type, with no need to ask the `typing` module.
fn is_type(value: &Value) -> bool {
    value.is_none()
        || value.is_a::<Class>()
        || value.is_a::<GenericAlias>()
        || value.is_a::<Union>()
        || value.is_a::<TypeAlias>()
}

/// A value as a type: `None` stands for its class, and a string for a forward reference.
fn checked_type(vm: &Vm, value: &Value, complaint: &str) -> PyResult {
    if value.is_none() {
        Ok(vm.class::<NoneType>().to_value())
    } else if is_type(value) || value.is_exactly::<TypeVar>() {
        Ok(value.clone())
    } else {
        call_typing(vm, "_type_check", &[value.clone(), complaint.into_value(vm)])
    }
}

/// `*value`.
fn starred(vm: &Vm, value: &Value) -> PyResult {
    vm.get_item(&vm.import_attr("typing", "Unpack")?, value)
}

/// Type parameters as they are written in a subscript.
fn star_variadics(vm: &Vm, parameters: &Tuple) -> PyResult<Ref<Tuple>> {
    let write = |each: &Value| if each.is_exactly::<TypeVarTuple>() { starred(vm, each) } else { Ok(each.clone()) };
    Ok(vm.tuple_from(parameters.items().iter().map(write).collect::<PyResult<_>>()?))
}

/// A subscript as a tuple of arguments.
fn as_arguments(vm: &Vm, subscript: &Value) -> Ref<Tuple> {
    subscript.downcast().cloned().unwrap_or_else(|| vm.tuple([subscript.clone()]))
}

/// How a type is written inside a type expression.
fn spell(vm: &Vm, value: &Value) -> PyResult<String> {
    if value.is(&Value::ELLIPSIS) {
        return Ok("...".into());
    }
    if value.is(vm.class::<NoneType>().as_value()) {
        return Ok("None".into());
    }
    let attribute = |name| vm.find_attr(value, name);
    let is_alias = attribute(name!(vm, "__origin__"))?.is_some() && attribute(name!(vm, "__args__"))?.is_some();
    if !is_alias
        && let Some(qualname) = attribute(name!(vm, "__qualname__"))?
        && let Some(module) = attribute(name!(vm, "__module__"))?.filter(|module| !module.is_none())
    {
        let (module, qualname) = (vm.to_str(&module)?, vm.to_str(&qualname)?);
        return Ok(if module.as_bytes() == b"builtins" {
            qualname.to_string()
        } else {
            format!("{module}.{qualname}")
        });
    }
    Ok(vm.repr(value)?.to_string())
}

fn spell_all(vm: &Vm, values: &[Value], separator: &str) -> PyResult<String> {
    Ok(values.iter().map(|value| spell(vm, value)).collect::<PyResult<Vec<_>>>()?.join(separator))
}
