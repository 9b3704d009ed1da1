//! What a `type` statement makes.

use keelback_core::prelude::*;

use super::deferred::Deferred;
use super::{GenericAlias, TypeVar, caller_module, star_variadics, starred, union};

/// A name for a type, as `type Pair[T] = tuple[T, T]` defines. Its value is evaluated when first read.
#[class("typing.TypeAliasType", methods = [methods])]
#[derive(Trace)]
pub struct TypeAlias {
    name: Ref<Str>,
    parameters: Ref<Tuple>,
    value: Deferred,
    module: Value,
}

impl TypeAlias {
    pub(super) fn declare(vm: &Vm, name: &Ref<Str>, parameters: &Value, function: &Value) -> Ref<Self> {
        let parameters = parameters.downcast().unwrap_or(vm.empty_tuple()).clone();
        let module = function.downcast::<Function>().map(|function| function.module.get()).unwrap_or_default();
        let alias = vm.alloc(Self { name: name.clone(), parameters, value: Deferred::default(), module });
        alias.value.defer_to(function);
        alias
    }
}

fn check_parameters(vm: &Vm, parameters: &Tuple) -> PyResult<()> {
    let mut has_seen_default = false;
    for parameter in parameters.items() {
        let Some(variable) = parameter.downcast::<TypeVar>() else {
            return Err(vm.type_error(format!("Expected a type param, got {}", vm.repr(parameter)?)));
        };
        if has_seen_default && !variable.has_default(vm) {
            let parameter = vm.repr(parameter)?;
            return Err(
                vm.type_error(format!("non-default type parameter '{parameter}' follows default type parameter"))
            );
        }
        has_seen_default |= variable.has_default(vm);
    }
    Ok(())
}

#[methods(TypeAlias)]
mod methods {
    #[new("name, value, *, type_params=()")]
    fn new(vm: &Vm, _class: &Value, name: &Ref<Str>, value: Value, parameters: Value) -> PyResult<Ref<TypeAlias>> {
        let parameters = parameters.into_ref().map_err(|_| vm.type_error("type_params must be a tuple"))?;
        check_parameters(vm, &parameters)?;
        let (name, value) = (name.clone(), Deferred::of(Some(value)));
        Ok(vm.alloc(TypeAlias { name, parameters, value, module: caller_module(vm) }))
    }

    #[slot(repr)]
    #[member]
    #[method(name = "__reduce__")]
    fn __name__(this: &TypeAlias) -> &Ref<Str> {
        &this.name
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Value) -> PyResult {
        vm.iter(&(starred(vm, this)?,).into_value(vm))
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        union::of_types(vm, left, right)
    }

    #[slot(getitem)]
    fn item(vm: &Vm, this: &Ref<TypeAlias>, subscript: &Value) -> PyResult<Ref<GenericAlias>> {
        if this.parameters.is_empty() {
            return Err(vm.type_error("Only generic type aliases are subscriptable"));
        }
        Ok(vm.alloc(GenericAlias::new(vm, this.as_value(), subscript)))
    }

    #[getter]
    fn __parameters__(vm: &Vm, this: &TypeAlias) -> PyResult<Ref<Tuple>> {
        star_variadics(vm, &this.parameters)
    }

    #[getter]
    fn __type_params__(this: &TypeAlias) -> &Ref<Tuple> {
        &this.parameters
    }

    #[getter]
    fn __value__(vm: &Vm, this: &TypeAlias) -> PyResult<Option<Value>> {
        this.value.get(vm)
    }

    #[getter]
    fn evaluate_value(vm: &Vm, this: &TypeAlias) -> Option<Value> {
        this.value.evaluator(vm)
    }

    #[getter]
    fn __module__(this: &TypeAlias) -> &Value {
        &this.module
    }
}
