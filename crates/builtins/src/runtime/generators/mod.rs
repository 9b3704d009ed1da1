//! The methods of generators and coroutines: what lies around resuming one, which is the interpreter's work.

pub mod asynchronous;

use keelback_core::CodeFlags;
use keelback_core::objects::{Coroutine, Frame, Generator, GeneratorState, Step, Traceback};
use keelback_core::prelude::*;

use super::warnings::warn_unawaited;
use super::{assigned, assigned_or_none};
use crate::classes::generic_alias;

/// What a step is to the caller of `send` or `throw`.
#[inline]
fn yielded(vm: &Vm, step: Step) -> PyResult {
    match step {
        Step::Yield(value) => Ok(value),
        Step::Return(value) => Err(vm.stop_iteration(value)),
    }
}

/// `__next__`. Returning `None` needs no exception.
#[inline(always)]
fn advance(vm: &Vm, this: &Ref<Generator>) -> PyResult<Option<Value>> {
    match this.send(vm, Value::NONE)? {
        Step::Yield(value) => Ok(Some(value)),
        Step::Return(value) if value.is_none() => Ok(None),
        Step::Return(value) => Err(vm.stop_iteration(value)),
    }
}

/// Checks how many arguments `throw` or `athrow` has.
fn check_throw_arguments(vm: &Vm, method: &str, arguments: &[Value]) -> PyResult<()> {
    match arguments.len() {
        0 => Err(vm.type_error(format!("{method} expected at least 1 argument, got 0"))),
        1 => Ok(()),
        2 | 3 => {
            let message = format!(
                "the (type, exc, tb) signature of {method}() is deprecated, use the single-arg signature instead."
            );
            vm.warn::<exc::DeprecationWarning>(&message, 1)
        }
        count => Err(vm.type_error(format!("{method} expected at most 3 arguments, got {count}"))),
    }
}

/// The exception that the arguments of `throw` stand for.
fn thrown_exception(vm: &Vm, arguments: &[Value]) -> PyResult<Ref<Exception>> {
    let [kind, value] = [0, 1].map(|index| arguments.get(index).unwrap_or(Value::NONE_REF));
    let traceback =
        assigned_or_none::<Traceback>(vm, arguments.get(2), "throw() third argument must be a traceback object")?;
    let class = kind.downcast::<Class>().filter(|class| class.is_subclass(vm.class::<Exception>()));
    let exception = match (class, kind.downcast::<Exception>()) {
        (Some(class), _) => match value.downcast::<Exception>().filter(|_| vm.is_of_class(value, class)) {
            Some(instance) => instance.clone(),
            None => {
                let plain = value.some().map_or(&[][..], std::slice::from_ref);
                let arguments = value.downcast::<Tuple>().map_or(plain, |tuple| tuple.items());
                // If making it fails, that failure is thrown instead.
                vm.instantiate_exception(kind, arguments).unwrap_or_else(|_| vm.take_exception())
            }
        },
        (_, Some(instance)) if value.is_none() => instance.clone(),
        (_, Some(_)) => return Err(vm.type_error("instance exception may not have a separate value")),
        _ => {
            let got = vm.type_name(kind);
            return Err(vm.type_error(format!(
                "exceptions must be classes or instances deriving from BaseException, not {got}"
            )));
        }
    };
    if traceback.is_some() {
        exception.traceback.set(traceback);
    }
    Ok(exception)
}

/// A generator or coroutine that another delegates to, whose methods need no lookup.
fn as_resumable(delegate: &Value) -> Option<&Ref<Generator>> {
    delegate.downcast::<Generator>().filter(|inner| !inner.code().flags.contains(CodeFlags::ASYNC_GENERATOR))
}

fn close_delegate(vm: &Vm, delegate: &Value) -> PyResult<()> {
    vm.check_stack(" while closing a generator")?;
    if let Some(inner) = as_resumable(delegate) {
        return close(vm, inner).map(drop);
    }
    let method = vm.find_attr(delegate, name!(vm, "close")).unwrap_or_else(|raised| {
        report(vm, raised, "closing", delegate);
        None
    });
    method.map_or(Ok(()), |method| vm.call(&method, &[]).map(drop))
}

/// Throws into the innermost generator that `this` is waiting for.
///
/// `GeneratorExit` closes the delegates instead, if `closes_on_exit`. Asynchronous generators must let them await.
fn throw(vm: &Vm, this: &Ref<Generator>, arguments: &[Value], closes_on_exit: bool) -> PyResult<Step> {
    let raise_here = || this.raise_inside(vm, thrown_exception(vm, arguments)?);
    let Some(delegate) = this.delegate() else { return raise_here() };
    let is_exit = |kind: &Value| {
        let class = kind.downcast::<Class>().cloned().unwrap_or_else(|| vm.type_of(kind));
        class.is_subclass(vm.class::<exc::GeneratorExit>())
    };
    if closes_on_exit && arguments.first().is_some_and(is_exit) {
        return match this.while_running(vm, || close_delegate(vm, &delegate)) {
            Ok(()) => raise_here(),
            Err(_) => this.raise_inside(vm, vm.take_exception()),
        };
    }
    vm.check_stack(" while throwing into a generator")?;
    let outcome = match as_resumable(&delegate) {
        Some(inner) => this.while_running(vm, || yielded(vm, throw(vm, inner, arguments, closes_on_exit)?)),
        None => match vm.find_attr(&delegate, name!(vm, "throw"))? {
            Some(method) => this.while_running(vm, || vm.call(&method, arguments)),
            None => return raise_here(),
        },
    };
    drop(delegate);
    // The bytecode turns a `StopIteration` from the delegate into the result of the `yield from`.
    outcome.map(Step::Yield).or_else(|_| this.raise_inside(vm, vm.take_exception()))
}

fn close(vm: &Vm, this: &Ref<Generator>) -> PyResult {
    match this.state() {
        GeneratorState::Finished => return Ok(Value::NONE),
        GeneratorState::Created => {
            this.abandon(vm);
            return Ok(Value::NONE);
        }
        GeneratorState::Suspended | GeneratorState::Running => {}
    }
    let closed = this.delegate().map_or(Ok(()), |delegate| this.while_running(vm, || close_delegate(vm, &delegate)));
    if closed.is_ok() {
        let _ = vm.raise_exception(vm.bare_exception(vm.class::<exc::GeneratorExit>(), vm.empty_tuple().clone()));
    }
    match vm.catch::<exc::GeneratorExit, _>(this.raise_inside(vm, vm.take_exception()))? {
        Some(Step::Yield(_)) => Err(vm.runtime_error(format!("{} ignored GeneratorExit", this.kind()))),
        Some(Step::Return(value)) => Ok(value),
        None => Ok(Value::NONE),
    }
}

#[cold]
fn report(vm: &Vm, _: Raised, activity: &str, generator: &Value) {
    let exception = vm.take_exception();
    let shown =
        vm.repr(generator).map_or_else(|_| vm.type_name(vm.take_exception().as_value()), |text| text.to_string());
    vm.restore_exception(exception).ignore(vm, &format!("while {activity} generator {shown}"), None);
}

/// The finaliser of all three kinds.
fn finalize(vm: &Vm, this: &Ref<Generator>) {
    let flags = this.code().flags;
    let hook = this.companion.get().filter(|_| flags.contains(CodeFlags::ASYNC_GENERATOR) && !this.is_closed.get());
    match (this.state(), hook) {
        (GeneratorState::Finished, _) => {}
        (_, Some(hook)) => {
            if let Err(raised) = vm.call(&hook, &[this.to_value()]) {
                report(vm, raised, "finalizing", this.as_value());
            }
        }
        (GeneratorState::Created, _) if flags.contains(CodeFlags::COROUTINE) => warn_unawaited(vm, this),
        _ => {
            if let Err(raised) = close(vm, this) {
                report(vm, raised, "closing", this.as_value());
            }
        }
    }
}

/// The members that the three kinds share, under each kind's own prefix, followed by the others.
macro_rules! resumable {
    (
        $module:ident: $class:ident,
        [$code:ident, $frame:ident, $suspended:ident, $delegate:ident],
        $($others:tt)*
    ) => {
        #[methods($class)]
        pub mod $module {
            #[slot(repr)]
            fn repr(this: &Ref<Generator>) -> String {
                format!("<{} object {} at {:#x}>", $class::def().name, this.qualname.get(), this.as_value().id())
            }

            #[slot(del)]
            fn del(vm: &Vm, this: &Ref<Generator>) {
                finalize(vm, this);
            }

            /// The name of the coroutine or generator.
            #[getter]
            fn __name__(this: &Generator) -> Ref<Str> {
                this.name.get()
            }

            #[setter(name = "__name__")]
            fn set_name(vm: &Vm, this: &Generator, value: Option<&Value>) -> PyResult<()> {
                assigned(vm, value, "__name__ must be set to a string object").map(|name| this.name.set(name))
            }

            /// The qualified name of the coroutine or generator.
            #[getter]
            fn __qualname__(this: &Generator) -> Ref<Str> {
                this.qualname.get()
            }

            #[setter(name = "__qualname__")]
            fn set_qualname(vm: &Vm, this: &Generator, value: Option<&Value>) -> PyResult<()> {
                assigned(vm, value, "__qualname__ must be set to a string object").map(|name| this.qualname.set(name))
            }

            #[getter]
            fn $code(this: &Generator) -> &Ref<Code> {
                this.code()
            }

            #[getter]
            fn $frame(vm: &Vm, this: &Ref<Generator>) -> Option<Ref<Frame>> {
                this.frame(vm)
            }

            #[getter]
            fn $suspended(this: &Generator) -> bool {
                this.state() == GeneratorState::Suspended
            }

            /// What it is waiting for, or `None`.
            #[getter]
            fn $delegate(this: &Generator) -> Option<Value> {
                this.delegate()
            }

            /// See PEP 585.
            #[classmethod]
            fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
                generic_alias(vm, class, object)
            }

            $($others)*
        }
    };
}
use resumable;

fn send_method(vm: &Vm, this: &Ref<Generator>, value: Value) -> PyResult {
    yielded(vm, this.send(vm, value)?)
}

fn throw_method(vm: &Vm, this: &Ref<Generator>, arguments: &[Value]) -> PyResult {
    check_throw_arguments(vm, "throw", arguments)?;
    yielded(vm, throw(vm, this, arguments, true)?)
}

resumable! {
    generator: Generator,
    [gi_code, gi_frame, gi_suspended, gi_yieldfrom],

    #[getter]
    fn gi_running(this: &Generator) -> bool {
        this.state() == GeneratorState::Running
    }

    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<Generator>) -> PyResult<Option<Value>> {
        advance(vm, this)
    }

    /// Resume it with a value, and return what it yields next.
    #[method]
    fn send(vm: &Vm, this: &Ref<Generator>, value: Value) -> PyResult {
        send_method(vm, this, value)
    }

    /// Raise an exception where it is suspended, and return what it yields next.
    #[method]
    fn throw(vm: &Vm, this: &Ref<Generator>, exception: &[Value]) -> PyResult {
        throw_method(vm, this, exception)
    }

    /// Raise GeneratorExit where it is suspended, and return its result.
    #[method]
    fn close(vm: &Vm, this: &Ref<Generator>) -> PyResult {
        super::close(vm, this)
    }
}

resumable! {
    coroutine: Coroutine,
    [cr_code, cr_frame, cr_suspended, cr_await],

    #[getter]
    fn cr_running(this: &Generator) -> bool {
        this.state() == GeneratorState::Running
    }

    /// Where it was made, if origins are being tracked.
    #[member]
    fn cr_origin(this: &Generator) -> Option<Value> {
        this.companion.get()
    }

    #[slot(await_)]
    fn r#await(vm: &Vm, this: &Ref<Generator>) -> Ref<CoroutineWrapper> {
        vm.alloc(CoroutineWrapper(this.clone()))
    }

    /// Send a value into coroutine code, and return what it passes out next.
    #[method]
    fn send(vm: &Vm, this: &Ref<Generator>, arg: Value) -> PyResult {
        send_method(vm, this, arg)
    }

    /// Raise an exception in coroutine code, and return what it passes out next.
    #[method]
    fn throw(vm: &Vm, this: &Ref<Generator>, exception: &[Value]) -> PyResult {
        throw_method(vm, this, exception)
    }

    /// Raise GeneratorExit inside coroutine code, where it is suspended.
    #[method]
    fn close(vm: &Vm, this: &Ref<Generator>) -> PyResult {
        super::close(vm, this)
    }
}

/// The iterator that a coroutine's `__await__` returns.
#[class("coroutine_wrapper", methods = [wrapper])]
#[derive(Trace)]
struct CoroutineWrapper(Ref<Generator>);

#[methods(CoroutineWrapper)]
mod wrapper {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &CoroutineWrapper) -> PyResult<Option<Value>> {
        advance(vm, &this.0)
    }

    /// The coroutine's `send`.
    #[method]
    fn send(vm: &Vm, this: &CoroutineWrapper, arg: Value) -> PyResult {
        send_method(vm, &this.0, arg)
    }

    /// The coroutine's `throw`.
    #[method]
    fn throw(vm: &Vm, this: &CoroutineWrapper, exception: &[Value]) -> PyResult {
        throw_method(vm, &this.0, exception)
    }

    /// The coroutine's `close`.
    #[method]
    fn close(vm: &Vm, this: &CoroutineWrapper) -> PyResult {
        super::close(vm, &this.0)
    }
}
