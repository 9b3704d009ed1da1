//! Routines for exceptions, context managers and awaiting.

use super::*;

fn is_exception_class(vm: &Vm, value: &Value) -> bool {
    value.downcast::<Class>().is_some_and(|class| class.is_subclass(vm.class::<Exception>()))
}

/// An exception, from an instance or a class.
fn instance_of(vm: &Vm, value: &Value, complaint: &str) -> PyResult<Ref<Exception>> {
    match value.downcast::<Exception>() {
        Some(exception) => Ok(exception.clone()),
        None if is_exception_class(vm, value) => vm.instantiate_exception(value, &[]),
        None => Err(vm.type_error(complaint)),
    }
}

pub fn raise(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let Some(exception) = operands.first() else {
        let handled = vm.handled_exception().ok_or_else(|| vm.runtime_error("No active exception to reraise"))?;
        return cx.raise_again(vm, &handled, None);
    };
    let exception = instance_of(vm, exception, "exceptions must derive from BaseException")?;
    if let Some(cause) = operands.get(1) {
        let cause = cause.some().map(|cause| instance_of(vm, cause, "exception causes must derive from BaseException"));
        exception.set_cause(cause.transpose()?);
    }
    Err(vm.raise_exception(exception))
}

/// With more than the exception, the first operand is the offset at which it was raised.
pub fn reraise(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    cx.raise_again(vm, last(operands), operands[0].as_small_int().and_then(|offset| offset.try_into().ok()))
}

pub fn begin_handling(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.begin_handling(&operands[0]))
}

pub fn end_handling(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    vm.thread.handled.set(operands[0].some().cloned());
    Ok(Value::NONE)
}

fn caught_classes<'a>(vm: &Vm, pattern: &'a Value) -> PyResult<impl Iterator<Item = &'a Ref<Class>>> {
    let patterns = pattern.downcast::<Tuple>().map_or(std::slice::from_ref(pattern), |choices| choices.items());
    if !patterns.iter().all(|class| is_exception_class(vm, class)) {
        return Err(vm.type_error("catching classes that do not inherit from BaseException is not allowed"));
    }
    Ok(patterns.iter().filter_map(Value::downcast))
}

pub fn match_exception(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    if operands[0].is_a::<Exception>() && operands[1].is(vm.shape_of(&operands[0]).class().as_value()) {
        return Ok(true.into());
    }
    Ok(caught_classes(vm, &operands[1])?.any(|class| vm.is_of_class(&operands[0], class)).into())
}

/// Gives the tuple `(match, rest)`, which unpacks into the order that the stack wants.
pub fn match_exception_group(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    if caught_classes(vm, &operands[1])?.any(|class| class.is_subclass(vm.class::<exc::BaseExceptionGroup>())) {
        return Err(vm.type_error("catching ExceptionGroups with except* is not allowed. Use except instead."));
    }
    let parts = (vm.hooks.service)(vm, Service::MatchExceptionGroup, operands)?;
    let [rest, matched] = expect::<Tuple>(vm, &parts)?.items() else { return Ok(parts) };
    if !matched.is_none() {
        vm.thread.handled.set(Some(matched.clone()));
    }
    Ok((matched, rest).into_value(vm))
}

/// In the order of `SpecialMethod`.
#[inline(always)]
pub fn special_name(vm: &Vm, index: usize) -> &Ref<Str> {
    match index {
        0 => name!(vm, "__enter__"),
        1 => name!(vm, "__exit__"),
        2 => name!(vm, "__aenter__"),
        _ => name!(vm, "__aexit__"),
    }
}

/// A context manager's method, bound.
pub fn load_special(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let names = [0, 1, 2, 3].map(|index| special_name(vm, index));
    let (manager, index) = (&operands[0], cx.arg as usize % names.len());
    vm.lookup_special(manager, names[index])?.ok_or_else(|| {
        let protocols = [("context manager", "with"), ("asynchronous context manager", "async with")];
        let (ours, other) = (index / 2, 1 - index / 2);
        let has =
            |name: &&Ref<Str>| vm.type_of(manager).lookup(name).is_some_and(|method| vm.has_slot(&method, Slot::Get));
        let hint = names[2 * other..][..2].iter().all(has).then(|| {
            format!(
                " but it supports the {} protocol. Did you mean to use '{}'?",
                protocols[other].0, protocols[other].1
            )
        });
        let (kind, protocol, missed) = (vm.qualified_type_name(manager), protocols[ours].0, names[index]);
        vm.type_error(format!(
            "'{kind}' object does not support the {protocol} protocol (missed {missed} method){}",
            hint.unwrap_or_default()
        ))
    })
}

/// Takes `__exit__`, its receiver, an offset, the previous exception and the present one.
pub fn call_exit(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let exception = expect::<Exception>(vm, &operands[4])?;
    let arguments = [vm.type_of(&operands[4]).into(), exception.to_value(), exception.traceback.get().into_value(vm)];
    if operands[1].word() == Word::UNBOUND {
        return vm.call(&operands[0], &arguments);
    }
    vm.call_with_receiver(&operands[0], &operands[1], crate::Args::new(&arguments))
}

pub fn delegate_iterator(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let may_await = cx.fp().code().flags.intersects(CodeFlags::COROUTINE | CodeFlags::ITERABLE_COROUTINE);
    match &operands[0] {
        coroutine if coroutine.is_exactly::<Coroutine>() && !may_await => {
            Err(vm.type_error("cannot 'yield from' a coroutine object in a non-coroutine generator"))
        }
        generator if generator.is_exactly::<Coroutine>() || generator.is_exactly::<Generator>() => {
            Ok(generator.clone())
        }
        iterable => vm.iter(iterable),
    }
}

/// The argument is 1 after `__aenter__` and 2 after `__aexit__`.
pub fn awaitable(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let iterator = vm.awaitable_iterator(&operands[0]).map_err(|raised| {
        if cx.arg == 0 || vm.has_slot(&operands[0], Slot::Await) {
            return raised;
        }
        let (method, kind) = (if cx.arg == 1 { "__aenter__" } else { "__aexit__" }, vm.type_name(&operands[0]));
        vm.type_error(format!(
            "'async with' received an object from {method} that does not implement __await__: {kind}"
        ))
    })?;
    if iterator.is_exactly::<Coroutine>()
        && iterator.downcast::<Generator>().is_some_and(|inner| inner.delegate().is_some())
    {
        return Err(vm.runtime_error("coroutine is being awaited already"));
    }
    Ok(iterator)
}

pub fn async_iterator(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let iterator = vm.try_unary_slot(Slot::AsyncIter, &operands[0]).unwrap_or_else(|| {
        Err(vm.type_error(format!(
            "'async for' requires an object with __aiter__ method, got {}",
            vm.type_name(&operands[0])
        )))
    })?;
    if !vm.has_slot(&iterator, Slot::AsyncNext) {
        let kind = vm.type_name(&iterator);
        return Err(vm.type_error(format!(
            "'async for' received an object from __aiter__ that does not implement __anext__: {kind}"
        )));
    }
    Ok(iterator)
}

pub fn async_next(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let next = vm.try_unary_slot(Slot::AsyncNext, &operands[0]).unwrap_or_else(|| {
        Err(vm.type_error(format!(
            "'async for' requires an iterator with __anext__ method, got {}",
            vm.type_name(&operands[0])
        )))
    })?;
    vm.awaitable_iterator(&next).map_err(|raised| {
        vm.raise_from(raised, || {
            vm.type_error(format!("'async for' received an invalid object from __anext__: {}", vm.type_name(&next)))
        })
    })
}

pub fn end_async_for(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    if vm.is_of::<exc::StopAsyncIteration>(&operands[1]) {
        Ok(Value::NONE)
    } else {
        cx.raise_again(vm, &operands[1], None)
    }
}

/// Gives the result of a delegate that ended by a `StopIteration` thrown in.
pub fn clean_up_throw(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let exception = &operands[2];
    if vm.is_of::<exc::StopIteration>(exception) {
        Ok(exception.slot(0).unwrap_or_default())
    } else {
        cx.raise_again(vm, exception, None)
    }
}
