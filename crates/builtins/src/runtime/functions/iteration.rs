//! The built-in functions that make or consume iterators.

use std::slice::from_ref;

use keelback_core::prelude::*;

use crate::containers::{CallableIterator, sort};
use crate::runtime::generators::asynchronous::NextOrDefault;

/// Whether some item has the given truth.
#[inline(always)]
fn finds(vm: &Vm, iterable: &Value, truth: bool) -> PyResult<bool> {
    let mut items = vm.iterate(iterable)?;
    while let Some(item) = items.next(vm)? {
        if vm.is_true(&item)? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `min` or `max`: the first item than which no other is `better`.
#[inline(always)]
fn extreme(vm: &Vm, better: CompareOp, values: &[Value], key: Option<&Value>, default: Option<&Value>) -> PyResult {
    match (values, key, default) {
        ([first, second], None, None) => {
            Ok(if vm.compare_bool(better, second, first)? { second } else { first }.clone())
        }
        _ => extreme_of_many(vm, better, values, key, default),
    }
}

fn extreme_of_many(
    vm: &Vm,
    better: CompareOp,
    values: &[Value],
    key: Option<&Value>,
    default: Option<&Value>,
) -> PyResult {
    let name = if better == CompareOp::Lt { "min" } else { "max" };
    let best = match values {
        [] => return Err(vm.type_error(format!("{name} expected at least 1 argument, got 0"))),
        [iterable] => {
            let mut items = vm.iterate(iterable)?;
            best_of(vm, better, key, || items.next(vm))?
        }
        _ if default.is_some() => {
            return Err(
                vm.type_error(format!("Cannot specify a default for {name}() with multiple positional arguments"))
            );
        }
        _ => {
            let mut items = values.iter().cloned();
            best_of(vm, better, key, || Ok(items.next()))?
        }
    };
    best.or_else(|| default.cloned()).ok_or_else(|| vm.value_error(format!("{name}() iterable argument is empty")))
}

#[inline(always)]
fn best_of(
    vm: &Vm,
    better: CompareOp,
    key: Option<&Value>,
    mut next: impl FnMut() -> PyResult<Option<Value>>,
) -> PyResult<Option<Value>> {
    let Some(mut best) = next()? else { return Ok(None) };
    let Some(key) = key else {
        while let Some(item) = next()? {
            if vm.compare_bool(better, &item, &best)? {
                best = item;
            }
        }
        return Ok(Some(best));
    };
    let mut best_score = vm.call(key, from_ref(&best))?;
    while let Some(item) = next()? {
        let score = vm.call(key, from_ref(&item))?;
        if vm.compare_bool(better, &score, &best_score)? {
            (best, best_score) = (item, score);
        }
    }
    Ok(Some(best))
}

#[functions("builtins")]
pub mod functions {
    /// Whether no item is false.
    #[function]
    fn all(vm: &Vm, iterable: &Value) -> PyResult<bool> {
        Ok(!finds(vm, iterable, false)?)
    }

    /// Whether some item is true.
    #[function]
    fn any(vm: &Vm, iterable: &Value) -> PyResult<bool> {
        finds(vm, iterable, true)
    }

    /// min(iterable, *[, default=obj, key=func]) -> value
    /// min(arg1, arg2, *args, *[, key=func]) -> value
    ///
    /// The smallest item of an iterable, or of several arguments. `default` is the result for an empty iterable.
    #[function("*args, key=None, default=?")]
    fn min(vm: &Vm, values: &[Value], key: Option<&Value>, default: Option<&Value>) -> PyResult {
        extreme(vm, CompareOp::Lt, values, key, default)
    }

    /// max(iterable, *[, default=obj, key=func]) -> value
    /// max(arg1, arg2, *args, *[, key=func]) -> value
    ///
    /// The largest item of an iterable, or of several arguments. `default` is the result for an empty iterable.
    #[function("*args, key=None, default=?")]
    fn max(vm: &Vm, values: &[Value], key: Option<&Value>, default: Option<&Value>) -> PyResult {
        extreme(vm, CompareOp::Gt, values, key, default)
    }

    /// `start` plus all the items. Floats are added with compensation for rounding errors.
    #[function("iterable, /, start=0")]
    fn sum(vm: &Vm, iterable: &Value, start: Value) -> PyResult {
        crate::runtime::functions::sum::sum(vm, iterable, start)
    }

    /// A new list of the items in ascending order of their keys. Equal ones keep their order.
    #[function("iterable, /, *, key=None, reverse=False")]
    fn sorted(vm: &Vm, iterable: &Value, key: Option<&Value>, reverse: bool) -> PyResult<Vec<Value>> {
        let mut items = vm.collect(iterable)?;
        sort(vm, &mut items, key, reverse).map(|()| items)
    }

    /// An iterator over an object, or over a callable's results until one equals the sentinel.
    #[function]
    fn iter(vm: &Vm, object: &Value, sentinel: Option<Value>) -> PyResult {
        match sentinel {
            None => vm.iter(object),
            Some(_) if !vm.is_callable(object) => Err(vm.type_error("iter(v, w): v must be callable")),
            Some(sentinel) => Ok(vm.alloc(CallableIterator::new(object.clone(), sentinel)).into()),
        }
    }

    /// An iterator's next item. At its end, the default if there is one, or else StopIteration.
    #[function]
    fn next(vm: &Vm, iterator: &Value, default: Option<&Value>) -> PyResult {
        match default {
            Some(default) => Ok(vm.next(iterator)?.unwrap_or_else(|| default.clone())),
            None => vm.next_or_stop(iterator)?.ok_or_else(|| vm.stop_iteration(Value::NONE)),
        }
    }

    /// An asynchronous iterator over an object.
    #[function]
    fn aiter(vm: &Vm, async_iterable: &Value) -> PyResult {
        let iterator = vm.try_unary_slot(Slot::AsyncIter, async_iterable).unwrap_or_else(|| {
            Err(vm.type_error(format!("'{}' object is not an async iterable", vm.type_name(async_iterable))))
        })?;
        if !vm.has_slot(&iterator, Slot::AsyncNext) {
            let got = vm.type_name(&iterator);
            return Err(vm.type_error(format!("aiter() returned not an async iterator of type '{got}'")));
        }
        Ok(iterator)
    }

    /// An awaitable for an asynchronous iterator's next item. At its end, that gives the default if there is one.
    #[function]
    fn anext(vm: &Vm, async_iterator: &Value, default: Option<Value>) -> PyResult {
        let awaitable = vm.try_unary_slot(Slot::AsyncNext, async_iterator).unwrap_or_else(|| {
            Err(vm.type_error(format!("'{}' object is not an async iterator", vm.type_name(async_iterator))))
        })?;
        Ok(match default {
            Some(default) => vm.alloc(NextOrDefault { awaitable, default }).into(),
            None => awaitable,
        })
    }
}
