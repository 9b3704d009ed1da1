//! Python callables as C functions.

use std::cell::OnceCell;

use keelback_core::prelude::*;

use super::{Prototype, USE_ERRNO, check_count, instance_from};
use crate::data::fundamental;
use crate::ffi::{Abi, Closure, Signature};
use crate::info::{Kind, TypeInfo};
use crate::memory::Address;
use crate::scalar::Scalar;

/// Keeps a callback's machine code alive.
#[class("_ctypes.CThunkObject")]
#[derive(Trace)]
struct Thunk {
    callable: Value,
    parameters: Ref<Tuple>,
    result: Option<Scalar>,
    #[trace(skip)]
    closure: OnceCell<Closure>,
}

/// A C function that calls `callable`, and the object that keeps it.
pub fn wrap(vm: &Vm, callable: &Value, prototype: &Prototype) -> PyResult<(Address, Value)> {
    let parameters = prototype.parameter_types(vm)?;
    let parameters = parameters.ok_or_else(|| vm.type_error("cannot construct instance of this class: no argtypes"))?;
    check_count(vm, parameters.len())?;
    let result = prototype.result.as_ref().and_then(|(class, _)| class.some()).map(|class| {
        let scalar = TypeInfo::of(class).and_then(|info| info.scalar());
        scalar.ok_or_else(|| vm.type_error("invalid result type for callback function"))
    });
    let result = result.transpose()?;
    let abis =
        parameters.items().iter().map(|class| TypeInfo::of(class).map_or(Ok(Scalar::INT.abi()), |info| info.abi(vm)));
    let abis = abis.collect::<PyResult<Vec<_>>>()?;
    let signature = Signature::new(vm, abis.iter(), abis.len(), &result.map_or(Abi::Void, Scalar::abi))?;
    let thunk = vm.alloc(Thunk { callable: callable.clone(), parameters, result, closure: OnceCell::new() });
    let closure = Closure::new(vm, signature, handle, thunk.as_value(), prototype.flags & USE_ERRNO != 0)?;
    vm.expect_visitors();
    Ok((thunk.closure.get_or_init(|| closure).address(), thunk.into()))
}

fn read_argument(vm: &Vm, class: &Value, at: Address) -> PyResult {
    let Some((class, info)) = class.downcast::<Class>().zip(TypeInfo::of(class)) else {
        return Err(vm.type_error(format!("cannot build parameter of type {}", vm.repr(class)?)));
    };
    match fundamental(vm, class, &info) {
        Some(scalar) => scalar.get(vm, at),
        None if info.kind == Kind::Array => instance_from(vm, class, at.follow()),
        None => instance_from(vm, class, at),
    }
}

fn write_result(vm: &Vm, scalar: Scalar, at: Address, value: &Value) -> PyResult<()> {
    let kept = scalar.set(vm, at, value)?;
    if let Abi::Integer { .. } = scalar.abi() {
        at.point_to(Address(scalar.widened(at) as usize));
    }
    let is_leak = scalar != Scalar::OBJECT && !kept.is_none();
    // Nobody knows how long C will use it.
    Address::give_object(kept);
    if is_leak { vm.warn::<exc::RuntimeWarning>("memory leak in callback function.", 1) } else { Ok(()) }
}

/// C cannot be told of an exception, so one is reported here and the result is zero.
fn handle(vm: &Vm, thunk: &Value, arguments: &[Address], result: Address) {
    let Some(thunk) = thunk.downcast::<Thunk>() else { return };
    let report = |_: Raised, activity: &str| {
        let exception = vm.take_exception();
        let name = vm.repr(&thunk.callable).map_or_else(|_| vm.type_name(&thunk.callable), |name| name.to_string());
        vm.restore_exception(exception).ignore(vm, &format!("{activity} ctypes callback function {name}"), None);
    };
    thunk.result.inspect(|scalar| result.write(&[0; 32][..scalar.size().max(8)]));
    let values = thunk.parameters.items().iter().zip(arguments).map(|(class, &at)| read_argument(vm, class, at));
    let outcome = vm.check_stack("").and_then(|()| vm.call(&thunk.callable, &values.collect::<PyResult<Vec<_>>>()?));
    match (outcome, thunk.result) {
        (Err(raised), _) => report(raised, "while calling"),
        (Ok(value), Some(scalar)) => write_result(vm, scalar, result, &value)
            .unwrap_or_else(|raised| report(raised, "while converting result of")),
        (Ok(_), None) => {}
    }
}
