//! The instructions behind `type X = ...`, `def f[T]` and `class C[T]`.

use keelback_bytecode::{Intrinsic1, Intrinsic2};
use keelback_core::Service::{self, Intrinsic1 as One, Intrinsic2 as Two};
use keelback_core::prelude::*;

use super::{Generic, ParamSpec, TypeAlias, TypeVar, TypeVarTuple, call_typing, star_variadics};

pub fn typing_intrinsic(vm: &Vm, service: Service, operands: &[Value]) -> PyResult {
    let first = operands.first().unwrap_or(Value::NONE_REF);
    let second = operands.get(1).unwrap_or(Value::NONE_REF);
    Ok(match service {
        One(Intrinsic1::TypeVar) if let Some(name) = first.downcast() => TypeVar::declare::<TypeVar>(vm, name)?.into(),
        One(Intrinsic1::ParamSpec) if let Some(name) = first.downcast() => {
            TypeVar::declare::<ParamSpec>(vm, name)?.into()
        }
        One(Intrinsic1::TypeVarTuple) if let Some(name) = first.downcast() => {
            TypeVar::declare::<TypeVarTuple>(vm, name)?.into()
        }
        One(Intrinsic1::SubscriptGeneric) if let Some(parameters) = first.downcast::<Tuple>() => {
            let arguments = [vm.class::<Generic>().to_value(), star_variadics(vm, parameters)?.into()];
            call_typing(vm, "_GenericAlias", &arguments)?
        }
        One(Intrinsic1::TypeAlias)
            if let Some([name, parameters, function]) = first.downcast::<Tuple>().map(|parts| parts.items())
                && let Some(name) = name.downcast() =>
        {
            TypeAlias::declare(vm, name, parameters, function).into()
        }
        Two(kind @ (Intrinsic2::TypeVarWithBound | Intrinsic2::TypeVarWithConstraints))
            if let Some(name) = first.downcast() =>
        {
            let variable = TypeVar::declare::<TypeVar>(vm, name)?;
            let limit = if kind == Intrinsic2::TypeVarWithBound { &variable.bound } else { &variable.constraints };
            limit.defer_to(second);
            variable.into()
        }
        Two(Intrinsic2::SetFunctionTypeParams) if let Some(function) = first.downcast::<Function>() => {
            function.type_params.set(Some(second.clone()));
            first.clone()
        }
        Two(Intrinsic2::SetTypeParamDefault) if let Some(variable) = first.downcast::<TypeVar>() => {
            variable.default.defer_to(second);
            first.clone()
        }
        _ => return Err(vm.system_error(format!("bad operands for {service:?}"))),
    })
}
