//! The instructions that the interpreter hands upwards.

mod imports;
mod patterns;

use keelback_bytecode::{Intrinsic1, Intrinsic2};
use keelback_core::Service;
use keelback_core::native::receiver;
use keelback_core::prelude::*;

pub use imports::{ScriptFolder, shadowing_advice};

use super::exceptions::group;
use super::required_sys_attr;
use super::template::{Interpolation, Template};
use crate::classes::typing_intrinsic;

/// `Hooks::service`. Hand-made bytecode can pass anything, so every operand is checked.
pub fn service(vm: &Vm, service: Service, operands: &[Value]) -> PyResult {
    match (service, operands) {
        (Service::MatchClass, [subject, class, names, count]) => {
            patterns::match_class(vm, subject, class, receiver(vm, names)?, vm.to_usize(count)?)
                .map(|it| it.into_value(vm))
        }
        (Service::MatchKeys, [subject, keys]) => {
            patterns::match_keys(vm, subject, receiver(vm, keys)?).map(|it| it.into_value(vm))
        }
        (Service::ImportFrom, [module, name]) => imports::import_from(vm, module, receiver(vm, name)?),
        (Service::Intrinsic1(Intrinsic1::ImportStar), [module]) => {
            imports::import_star(vm, module).map(|()| Value::NONE)
        }
        (Service::Intrinsic1(Intrinsic1::Print), [_]) => {
            vm.call(&required_sys_attr(vm, name!(vm, "displayhook"))?, operands)
        }
        (Service::MatchExceptionGroup, [exception, class]) => group::match_clause(vm, exception, class),
        (Service::Intrinsic2(Intrinsic2::PrepReraiseStar), [original, outcomes]) => {
            group::merge_clauses(vm, original, outcomes)
        }
        (Service::BuildClass, [name, bases, namespace]) => {
            crate::classes::build_class_2(vm, name, receiver(vm, bases)?, namespace)
        }
        (Service::BuildTemplate, [strings, interpolations]) => Ok(vm
            .alloc(Template { strings: vm.to_tuple(strings)?, interpolations: vm.to_tuple(interpolations)? })
            .into()),
        (Service::BuildInterpolation, [value, expression, conversion, format_spec]) => {
            let letter = vm.to_usize(conversion)?.checked_sub(1).and_then(|index| b"sra".get(index));
            let conversion = letter.map(|&letter| vm.latin1(letter)).into_value(vm);
            let format_spec = format_spec.some().cloned().unwrap_or_else(|| vm.empty_str().to_value());
            Ok(vm
                .alloc(Interpolation { value: value.clone(), expression: expression.clone(), conversion, format_spec })
                .into())
        }
        _ => typing_intrinsic(vm, service, operands),
    }
}
