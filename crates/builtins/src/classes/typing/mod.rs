//! The objects that type expressions make: `list[int]`, `int | str`, type variables and aliases.

mod alias;
mod substitution;
pub(super) mod union;

pub use alias::{GenericAlias, generic_alias};
use keelback_core::Service;
pub use keelback_core::class::Union;
use keelback_core::objects::NoneType;
use keelback_core::prelude::*;

use super::equality;

/// The instructions behind `type X = ...` and `def f[T]`.
pub fn typing_intrinsic(vm: &Vm, service: Service, _operands: &[Value]) -> PyResult {
    Err(vm.system_error(format!("{service:?} is not about types")))
}

/// Calls one of the helpers that are written in the `typing` module.
fn call_typing(vm: &Vm, helper: &str, arguments: &[Value]) -> PyResult {
    vm.call(&vm.import_attr("typing", helper)?, arguments)
}

/// In a type expression, `None` stands for its class.
fn none_as_class(vm: &Vm, value: &Value) -> Value {
    if value.is_none() { vm.class::<NoneType>().to_value() } else { value.clone() }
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
