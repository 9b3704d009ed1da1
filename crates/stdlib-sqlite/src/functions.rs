//! Calling a program's functions for SQLite. Their exceptions cannot pass through it, and become its errors.

use keelback_core::prelude::*;

use crate::Settings;
use crate::engine::Sql;
use crate::errors::{DataError, ProgrammingError};
use crate::values::to_python;

/// What SQLite asks of a routine. All but the first are methods of an aggregate.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Call,
    Step,
    Inverse,
    Value,
    Finalize,
}

pub enum Failure {
    Memory,
    TooBig,
    Other(String),
}

fn dismiss(vm: &Vm, _: Raised, callable: &Value) {
    let exception = vm.take_exception();
    if !vm.state::<Settings>().shows_tracebacks.get() {
        return;
    }
    let shown = vm.repr(callable).map_or_else(|_| "<object repr() failed>".into(), |text| text.to_string());
    vm.restore_exception(exception).ignore(vm, &format!("on sqlite3 callback {shown}"), None);
}

fn failure(vm: &Vm, raised: Raised, callable: &Value, message: String) -> Failure {
    let failure = match () {
        () if vm.is_raising::<exc::MemoryError>() => Failure::Memory,
        () if vm.is_raising::<exc::OverflowError>() => Failure::TooBig,
        () => Failure::Other(message),
    };
    dismiss(vm, raised, callable);
    failure
}

pub fn unreturnable(vm: &Vm, result: &Value) -> Raised {
    let class = vm.type_name(result);
    vm.raise::<ProgrammingError>(format!("User-defined functions cannot return '{class}' values to SQLite"))
}

fn call<'a>(vm: &Vm, callable: &Value, mut arguments: impl ExactSizeIterator<Item = Sql<'a>>) -> PyResult {
    let (count, mut few) = (arguments.len(), [Value::NONE; 4]);
    if count > few.len() {
        return vm.call(callable, &arguments.map(|value| to_python(vm, value)).collect::<PyResult<Vec<_>>>()?);
    }
    few.iter_mut().zip(&mut arguments).try_for_each(|(place, value)| to_python(vm, value).map(|it| *place = it))?;
    vm.call(callable, &few[..count])
}

/// Runs a function, or a method of the aggregate in `state`, which the first step makes.
pub fn run<'a>(
    vm: &Vm,
    callable: &Value,
    method: Method,
    state: Option<&Field<Option<Value>>>,
    arguments: impl ExactSizeIterator<Item = Sql<'a>>,
    reply: impl FnOnce(&Vm, &Value) -> PyResult<()>,
) -> Result<(), Failure> {
    let name = match method {
        Method::Call => {
            let outcome = call(vm, callable, arguments).and_then(|result| reply(vm, &result));
            return outcome
                .map_err(|raised| failure(vm, raised, callable, "user-defined function raised exception".into()));
        }
        Method::Step => name!(vm, "step"),
        Method::Inverse => name!(vm, "inverse"),
        Method::Value => name!(vm, "value"),
        Method::Finalize => name!(vm, "finalize"),
    };
    let fail = |raised, name: &dyn std::fmt::Display, how| {
        failure(vm, raised, callable, format!("user-defined aggregate's '{name}' method {how}"))
    };
    // An aggregate over no rows has no object, and gives NULL. A window can be asked for its value while it is empty.
    let aggregate = match state.and_then(Field::get) {
        Some(aggregate) => aggregate,
        None if method == Method::Finalize => return Ok(()),
        None => vm.call(callable, &[]).map_err(|raised| fail(raised, &"__init__", "raised error"))?,
    };
    state.inspect(|state| state.set(Some(aggregate.clone())));
    let function = vm.get_attr(&aggregate, name).map_err(|raised| fail(raised, name, "not defined"))?;
    let result = call(vm, &function, arguments).map_err(|raised| fail(raised, name, "raised error"))?;
    match method {
        Method::Value => reply(vm, &result).map_err(|raised| {
            failure(vm, raised, callable, "unable to set result from user-defined aggregate's 'value' method".into())
        }),
        Method::Finalize => reply(vm, &result).map_err(|raised| fail(raised, name, "raised error")),
        _ => Ok(()),
    }
}

pub fn collate(vm: &Vm, callable: &Value, texts: [&[u8]; 2]) -> i32 {
    let order = call(vm, callable, texts.map(Sql::Text).into_iter()).and_then(|order| vm.to_saturated(&order));
    order.map_err(|raised| dismiss(vm, raised, callable)).map_or(0, |order| order.signum() as i32)
}

/// `None` for anything but a proper answer.
pub fn authorize(vm: &Vm, callable: &Value, action: i32, details: [Option<&[u8]>; 4]) -> Option<i32> {
    let [first, second, schema, trigger] = details.map(|detail| detail.map_or(Sql::Null, Sql::Text));
    let verdict = call(vm, callable, [Sql::Integer(action.into()), first, second, schema, trigger].into_iter());
    let verdict = verdict.and_then(|verdict| verdict.as_int().map(|_| vm.to_i32(&verdict)).transpose());
    verdict.map_err(|raised| dismiss(vm, raised, callable)).ok()?
}

pub fn trace(vm: &Vm, callable: &Value, expanded: Option<&[u8]>, plain: &[u8]) {
    if expanded.is_none() {
        dismiss(vm, vm.raise::<DataError>("Expanded SQL string exceeds the maximum string length"), callable);
    }
    if let Err(raised) = call(vm, callable, [Sql::Text(expanded.unwrap_or(plain))].into_iter()) {
        dismiss(vm, raised, callable);
    }
}

pub fn wants_to_stop(vm: &Vm, callable: &Value) -> bool {
    let answer = vm.call(callable, &[]).and_then(|answer| vm.is_true(&answer));
    answer.map_err(|raised| dismiss(vm, raised, callable)).unwrap_or(true)
}
