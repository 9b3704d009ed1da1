//! Asynchronous generators, and the awaitables that drive one from a `yield` to the next.

use std::cell::Cell;

use keelback_core::native::{Shortcuts, receiver};
use keelback_core::objects::{AsyncGenerator, AsyncYield, Frame, Generator, GeneratorState, Step};
use keelback_core::prelude::*;

use super::{assigned, check_throw_arguments, finalize, generic_alias, resumable, yielded};

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Fresh,
    UnderWay,
    Done,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Send,
    Throw,
    Close,
}

/// One call of `asend`, `athrow` or `aclose`.
#[class("async_generator_asend", methods = [asend], shortcuts = RESUMING)]
#[derive(Trace)]
struct Request {
    generator: Ref<Generator>,
    /// The value to send, or a tuple of the arguments to throw.
    argument: Value,
    #[trace(skip)]
    purpose: Purpose,
    progress: Cell<Progress>,
}

const RESUMING: Shortcuts = Shortcuts { resume: Some(resume), ..Shortcuts::NONE };

fn resume(vm: &Vm, request: &Value) -> PyResult<Step> {
    request.waive_finalizer();
    Request::step(receiver(vm, request)?, vm, Value::NONE)
}

#[class("async_generator_athrow", payload = Request, methods = [athrow])]
struct ThrowRequest;

fn request(vm: &Vm, generator: &Ref<Generator>, purpose: Purpose, argument: Value) -> PyResult<Ref<Request>> {
    if !generator.is_hooked.replace(true) {
        generator.companion.set(vm.thread().finalizer_hook.get());
        if let Some(hook) = vm.thread().first_iteration_hook.get() {
            vm.call(&hook, &[generator.to_value()])?;
        }
    }
    let request = Request { generator: generator.clone(), argument, purpose, progress: Cell::new(Progress::Fresh) };
    if purpose == Purpose::Send { Ok(vm.alloc(request)) } else { vm.alloc_as(vm.class::<ThrowRequest>(), request) }
}

impl Request {
    fn method(&self) -> &'static str {
        match self.purpose {
            Purpose::Send => "asend",
            Purpose::Throw => "athrow",
            Purpose::Close => "aclose",
        }
    }

    fn finish(&self, result: Value) -> PyResult<Step> {
        self.progress.set(Progress::Done);
        Ok(Step::Return(result))
    }

    fn refuse(&self, raised: Raised) -> PyResult<Step> {
        self.progress.set(Progress::Done);
        Err(raised)
    }

    fn check_unused(&self, vm: &Vm) -> PyResult<()> {
        match (self.progress.get(), self.purpose) {
            (Progress::Done, Purpose::Send) => {
                Err(vm.runtime_error("cannot reuse already awaited __anext__()/asend()"))
            }
            (Progress::Done, _) => Err(vm.runtime_error("cannot reuse already awaited aclose()/athrow()")),
            _ => Ok(()),
        }
    }

    fn check_alone(&self, vm: &Vm) -> PyResult<()> {
        if self.progress.get() != Progress::Fresh || !self.generator.is_awaited.get() {
            return Ok(());
        }
        let method = if self.purpose == Purpose::Send { "anext" } else { self.method() };
        self.refuse(vm.runtime_error(format!("{method}(): asynchronous generator is already running"))).map(drop)
    }

    /// Resumes the generator. What it passes on from an `await` comes out; anything else ends the request.
    fn drive(&self, vm: &Vm, resume: impl FnOnce(&Ref<Generator>) -> PyResult<Step>) -> PyResult<Step> {
        self.progress.set(Progress::UnderWay);
        self.generator.is_awaited.set(true);
        let is_closing = self.purpose == Purpose::Close;
        let raised = match resume(&self.generator) {
            Ok(Step::Yield(value)) => match value.downcast::<AsyncYield>() {
                None => return Ok(Step::Yield(value)),
                Some(_) if is_closing => vm.runtime_error("async generator ignored GeneratorExit"),
                Some(item) => {
                    self.generator.is_awaited.set(false);
                    return self.finish(item.0.clone());
                }
            },
            Ok(Step::Return(_)) => vm.raise_with::<exc::StopAsyncIteration>(&[]),
            Err(raised) => raised,
        };
        self.generator.is_awaited.set(false);
        if vm.is_raising::<exc::StopAsyncIteration>() || vm.is_raising::<exc::GeneratorExit>() {
            self.generator.is_closed.set(true);
            if is_closing {
                vm.take_exception();
                return self.finish(Value::NONE);
            }
        }
        self.refuse(raised)
    }

    fn send(&self, vm: &Vm, value: Value) -> PyResult {
        yielded(vm, self.step(vm, value)?)
    }

    fn step(&self, vm: &Vm, value: Value) -> PyResult<Step> {
        self.check_unused(vm)?;
        if self.purpose != Purpose::Send && self.generator.state() == GeneratorState::Finished {
            return self.finish(Value::NONE);
        }
        self.check_alone(vm)?;
        let is_fresh = self.progress.get() == Progress::Fresh;
        if !is_fresh || self.purpose == Purpose::Send {
            let value = if is_fresh && value.is_none() { self.argument.clone() } else { value };
            return self.drive(vm, |generator| generator.send(vm, value));
        }
        if self.generator.is_closed.get() {
            return self.refuse(vm.raise_with::<exc::StopAsyncIteration>(&[]));
        }
        if !value.is_none() {
            return Err(vm.runtime_error("can't send non-None value to a just-started coroutine"));
        }
        self.generator.is_closed.set(self.purpose == Purpose::Close);
        let arguments = vm.to_tuple(&self.argument)?;
        self.drive(vm, |generator| super::throw(vm, generator, arguments.items(), false))
    }

    fn throw(&self, vm: &Vm, arguments: &[Value]) -> PyResult {
        self.check_unused(vm)?;
        self.check_alone(vm)?;
        let step = self.drive(vm, |generator| {
            check_throw_arguments(vm, "throw", arguments)?;
            super::throw(vm, generator, arguments, true)
        });
        yielded(vm, step?)
    }

    fn close(&self, vm: &Vm) -> PyResult<()> {
        if self.progress.get() == Progress::Done {
            return Ok(());
        }
        let outcome = self.throw(vm, &[vm.class::<exc::GeneratorExit>().to_value()]);
        let outcome = vm.catch::<exc::StopAsyncIteration, _>(vm.catch::<exc::StopIteration, _>(outcome));
        match vm.catch::<exc::GeneratorExit, _>(outcome)?.flatten().flatten() {
            Some(_) => Err(vm.runtime_error("coroutine ignored GeneratorExit")),
            None => Ok(()),
        }
    }

    fn warn_if_unawaited(&self, vm: &Vm) {
        let warn = || {
            let name = vm.repr(self.generator.qualname.get().as_value())?;
            vm.warn::<exc::RuntimeWarning>(
                &format!("coroutine method '{}' of {name} was never awaited", self.method()),
                1,
            )
        };
        if self.progress.get() == Progress::Fresh
            && let Err(raised) = warn()
        {
            super::report(vm, raised, "finalizing async", self.generator.as_value());
        }
    }
}

/// Gives a class the methods of a generator that is its own awaitable. Its payload does the work.
macro_rules! awaitable {
    ($module:ident: $class:ident as $payload:ident, $($others:tt)*) => {
        #[methods($class)]
        mod $module {
            #[slot(iter, await_)]
            fn itself(this: &Value) -> &Value {
                this
            }

            #[slot(next)]
            fn next(vm: &Vm, this: &Ref<$payload>) -> PyResult<Option<Value>> {
                // The finaliser only warns that it was never awaited.
                this.as_value().waive_finalizer();
                this.send(vm, Value::NONE).map(Some)
            }

            /// Resume it with a value.
            #[method]
            fn send(vm: &Vm, this: &$payload, arg: Value) -> PyResult {
                this.send(vm, arg)
            }

            /// Raise an exception where it is waiting.
            #[method]
            fn throw(vm: &Vm, this: &$payload, exception: &[Value]) -> PyResult {
                this.throw(vm, exception)
            }

            /// Raise GeneratorExit where it is waiting.
            #[method]
            fn close(vm: &Vm, this: &$payload) -> PyResult<()> {
                this.close(vm)
            }

            $($others)*
        }
    };
}

awaitable! {
    asend: Request as Request,

    #[slot(del)]
    fn del(vm: &Vm, this: &Request) {
        this.warn_if_unawaited(vm);
    }
}

awaitable! {
    athrow: ThrowRequest as Request,

    #[slot(del)]
    fn del(vm: &Vm, this: &Request) {
        this.warn_if_unawaited(vm);
    }
}

/// What `anext(iterator, default)` returns.
#[class("anext_awaitable", methods = [next_or_default])]
#[derive(Trace)]
pub struct NextOrDefault {
    pub awaitable: Value,
    pub default: Value,
}

impl NextOrDefault {
    fn forward(&self, vm: &Vm, work: impl FnOnce(&Value) -> PyResult) -> PyResult {
        let mut iterator = vm.awaitable_iterator(&self.awaitable)?;
        if !vm.has_slot(&iterator, Slot::Next) {
            iterator = vm.call_method(&iterator, name!(vm, "__await__"), &[])?;
        }
        vm.catch::<exc::StopAsyncIteration, _>(work(&iterator))?.ok_or_else(|| vm.stop_iteration(self.default.clone()))
    }

    fn send(&self, vm: &Vm, value: Value) -> PyResult {
        self.forward(vm, |iterator| yielded(vm, vm.send_into(iterator, value)?))
    }

    fn throw(&self, vm: &Vm, arguments: &[Value]) -> PyResult {
        self.forward(vm, |iterator| vm.call_method(iterator, name!(vm, "throw"), arguments))
    }

    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.forward(vm, |iterator| vm.call_method(iterator, name!(vm, "close"), &[])).map(drop)
    }
}

awaitable!(next_or_default: NextOrDefault as NextOrDefault,);

resumable! {
    async_generator: AsyncGenerator,
    [ag_code, ag_frame, ag_suspended, ag_await],

    #[member]
    fn ag_running(this: &Generator) -> bool {
        this.is_awaited.get()
    }

    #[slot(aiter)]
    fn aiter(this: &Value) -> &Value {
        this
    }

    #[slot(anext)]
    fn anext(vm: &Vm, this: &Ref<Generator>) -> PyResult<Ref<Request>> {
        request(vm, this, Purpose::Send, Value::NONE)
    }

    /// An awaitable that resumes it with a value, and gives what it yields next.
    #[method]
    fn asend(vm: &Vm, this: &Ref<Generator>, object: Value) -> PyResult<Ref<Request>> {
        request(vm, this, Purpose::Send, object)
    }

    /// An awaitable that raises an exception where it is suspended.
    #[method]
    fn athrow(vm: &Vm, this: &Ref<Generator>, exception: &[Value]) -> PyResult<Ref<Request>> {
        check_throw_arguments(vm, "athrow", exception)?;
        request(vm, this, Purpose::Throw, vm.tuple_cloned(exception).into())
    }

    /// An awaitable that raises GeneratorExit where it is suspended.
    #[method]
    fn aclose(vm: &Vm, this: &Ref<Generator>) -> PyResult<Ref<Request>> {
        request(vm, this, Purpose::Close, (vm.class::<exc::GeneratorExit>(),).into_value(vm))
    }
}
