//! `Task`: a future that runs a coroutine, one step at a time.

use std::cell::Cell;
use std::slice::from_ref;

use keelback_builtins::runtime::Context;
use keelback_core::native::{NativeDef, receiver};
use keelback_core::objects::{Coroutine, Generator, Step};
use keelback_core::prelude::*;

use crate::future::{Future, assigned, native};
use crate::library::{Library, call_in_context, invalid_state};
use crate::roster::{Entry, Roster};
use crate::running;

/// Runs a coroutine in an event loop, and is the future of its result.
#[class("_asyncio.Task", base = Future, subclassable, methods = [methods])]
pub struct Task;

/// The part of a future that only a task uses.
#[derive(Default, Trace)]
pub struct Progress {
    coroutine: Field,
    context: Field,
    /// Until somebody asks for it, a name that nobody chose is just its number.
    name: Field,
    /// The future that the coroutine is waiting for.
    awaited: Field<Option<Value>>,
    pub entry: Entry,
    cancellations: Cell<u32>,
    /// The next step throws `CancelledError`.
    must_cancel: Cell<bool>,
    warns_if_dropped: Cell<bool>,
}

impl Progress {
    #[inline]
    pub fn unregister(&self) {
        self.entry.withdraw();
    }
}

#[derive(Default)]
struct LastNumber(Cell<i64>);

/// The callbacks that a task gives to its loop and to futures. Each is bound to the task.
static STEP: NativeDef = NativeDef {
    name: "task_step",
    doc: "Runs the coroutine until it waits again, after throwing it any exception.",
    text_signature: "($self, exception=None, /)",
    call: |vm, task, args| {
        let exception = args.positional().first().and_then(Value::downcast).cloned();
        step(vm, receiver(vm, task)?, exception).map(|()| Value::NONE)
    },
};

static WAKE: NativeDef = NativeDef {
    name: "task_wakeup",
    doc: "Continues the coroutine, now that a future is done.",
    text_signature: "($self, future, /)",
    call: |vm, task, args| match args.reject_keywords(vm, "task_wakeup")? {
        [future] => wake(vm, receiver(vm, task)?, future).map(|()| Value::NONE),
        given => Err(vm.type_error(format!("task_wakeup() takes exactly one argument ({} given)", given.len()))),
    },
};

fn schedule(vm: &Vm, task: &Ref<Future>, exception: Option<Value>) -> PyResult<()> {
    let (event_loop, method) = (task.require_loop(vm)?, name!(vm, "call_soon"));
    let (step, context) = (vm.native_function(&STEP, task.to_value()).into(), task.task.context.get());
    match exception {
        None => call_in_context(vm, &event_loop, method, &[step, context]),
        Some(exception) => call_in_context(vm, &event_loop, method, &[step, exception, context]),
    }
}

/// Has the next step throw a `RuntimeError`.
fn object(vm: &Vm, task: &Ref<Future>, message: String) -> PyResult<()> {
    let error = vm.bare_exception(vm.class::<exc::RuntimeError>(), vm.tuple([message.into_value(vm)]));
    schedule(vm, task, Some(error.into()))
}

fn wake(vm: &Vm, task: &Ref<Future>, future: &Value) -> PyResult<()> {
    if let Some(future) = future.downcast::<Future>() {
        future.discard_waiter(vm, task.as_value())?;
    }
    let exception = match native(vm, future).map(|future| Future::verdict(future, vm)) {
        Some(Ok(verdict)) => verdict.err(),
        Some(Err(_)) => Some(vm.take_exception()),
        None => vm.call_method(future, name!(vm, "result"), &[]).err().map(|_| vm.take_exception()),
    };
    step(vm, task, exception)
}

/// Runs `work` and then `finish`, as `try` and `finally` would.
fn finally(vm: &Vm, work: PyResult<()>, finish: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
    let exception = work.err().map(|_| vm.take_exception());
    finish()?;
    exception.map_or(Ok(()), |exception| Err(vm.restore_exception(exception)))
}

fn step(vm: &Vm, task: &Ref<Future>, exception: Option<Ref<Exception>>) -> PyResult<()> {
    let event_loop = task.require_loop(vm)?;
    running::enter(vm, &event_loop, task.as_value())?;
    finally(vm, advance(vm, task, exception), || running::leave(vm, &event_loop, task.as_value()))
}

fn is_cancellation(vm: &Vm, exception: &Ref<Exception>) -> PyResult<bool> {
    Ok(vm.is_of_class(exception.as_value(), &Library::of(vm)?.cancelled_error))
}

fn advance(vm: &Vm, task: &Ref<Future>, mut exception: Option<Ref<Exception>>) -> PyResult<()> {
    if task.is_done() {
        let (task, exception) = (vm.repr(task.as_value())?, vm.repr(&exception.into_value(vm))?);
        return Err(invalid_state(vm, format!("__step(): already done: {task} {exception}")));
    }
    if task.task.must_cancel.take() && !exception.as_ref().map_or(Ok(false), |given| is_cancellation(vm, given))? {
        exception = Some(task.cancelled_error(vm)?);
    }
    task.task.awaited.set(None);
    let coroutine = task.task.coroutine.get();
    let outcome = match exception {
        None => vm.send_into(&coroutine, Value::NONE),
        Some(exception) => {
            vm.call_method(&coroutine, name!(vm, "throw"), &[exception.into()]).map(Step::Yield).or_else(|raised| {
                Ok(Step::Return(vm.caught::<exc::StopIteration>(raised)?.as_value().slot(0).unwrap_or_default()))
            })
        }
    };
    match outcome {
        Ok(Step::Yield(yielded)) => suspend(vm, task, &yielded),
        Ok(Step::Return(_)) if task.task.must_cancel.take() => {
            Future::cancel(task, vm, &task.cancel_message()).map(drop)
        }
        Ok(Step::Return(result)) => Future::succeed(task, vm, result),
        Err(_) => abort(vm, task, vm.take_exception()),
    }
}

fn abort(vm: &Vm, task: &Ref<Future>, exception: Ref<Exception>) -> PyResult<()> {
    if is_cancellation(vm, &exception)? {
        if !task.is_done() {
            task.outcome.set(exception.into());
        }
        return Future::cancel(task, vm, Value::NONE_REF).map(drop);
    }
    Future::fail(task, vm, exception.clone())?;
    let stops_the_loop =
        vm.is_of::<exc::KeyboardInterrupt>(exception.as_value()) || vm.is_of::<exc::SystemExit>(exception.as_value());
    if stops_the_loop { Err(vm.restore_exception(exception)) } else { Ok(()) }
}

/// Asks a future to cancel itself, and tells whether it did.
fn cancel_awaited(vm: &Vm, future: &Value, message: Value) -> PyResult<bool> {
    vm.is_true(&vm.call_method(future, name!(vm, "cancel"), &[message])?)
}

/// Arranges the next step, given what the coroutine has yielded.
fn suspend(vm: &Vm, task: &Ref<Future>, yielded: &Value) -> PyResult<()> {
    let (ours, blocking) = (native(vm, yielded), name!(vm, "_asyncio_future_blocking"));
    let is_blocking = match ours {
        Some(future) => Some(future.is_blocking.get()),
        None if yielded.is_none() => return schedule(vm, task, None),
        None => {
            vm.find_attr(yielded, blocking)?.filter(|flag| !flag.is_none()).map(|flag| vm.is_true(&flag)).transpose()?
        }
    };
    let (this, that) = (|| vm.repr(task.as_value()), || vm.repr(yielded));
    let objection = match is_blocking {
        None if yielded.is_exactly::<Generator>() => {
            format!("yield was used instead of yield from for generator in task {} with {}", this()?, that()?)
        }
        None => format!("Task got bad yield: {}", that()?),
        _ if !running::loop_of(vm, yielded)?.is(&task.require_loop(vm)?) => {
            format!("Task {} got Future {} attached to a different loop", this()?, that()?)
        }
        Some(false) => format!("yield was used instead of yield from in task {} with {}", this()?, that()?),
        _ if yielded.is(task.as_value()) => format!("Task cannot await on itself: {}", this()?),
        _ => {
            if let Some(future) = yielded.downcast::<Future>() {
                future.add_waiter(vm, task.as_value())?;
            }
            let (wake, context) = (vm.native_function(&WAKE, task.to_value()).into(), task.task.context.get());
            if let Some(future) = ours {
                future.is_blocking.set(false);
                Future::add_callback(future, vm, wake, context)?;
            } else {
                vm.set_attr(yielded, blocking, &Value::FALSE)?;
                call_in_context(vm, yielded, name!(vm, "add_done_callback"), &[wake, context])?;
            }
            task.task.awaited.set(Some(yielded.clone()));
            if task.task.must_cancel.get() && cancel_awaited(vm, yielded, task.cancel_message())? {
                task.task.must_cancel.set(false);
            }
            return Ok(());
        }
    };
    object(vm, task, objection)
}

/// Runs the first step at once, inside the task that is making this one.
fn start_eagerly(vm: &Vm, task: &Ref<Future>, event_loop: &Value) -> PyResult<()> {
    let context = task.task.context.get().into_ref::<Context>();
    let context = context.map_err(|_| vm.type_error("an instance of Context was expected"))?;
    let outer = running::swap(vm, event_loop, task.as_value())?;
    vm.state::<Roster>().add(task);
    let stepped = Context::enter(vm, &context, || advance(vm, task, None));
    if task.is_done() {
        task.task.coroutine.set(Value::NONE);
    }
    finally(vm, stepped, || running::swap(vm, event_loop, &outer).map(drop))
}

fn set_name(vm: &Vm, task: &Future, name: &Value) -> PyResult<()> {
    vm.to_str(name).map(|name| task.task.name.set(name.into()))
}

#[methods(Task)]
mod methods {
    #[init("coro, *, loop=None, name=None, context=None, eager_start=False")]
    fn init(
        vm: &Vm,
        this: &Ref<Future>,
        coroutine: &Value,
        event_loop: Option<&Value>,
        name: Option<&Value>,
        context: Option<Value>,
        is_eager: bool,
    ) -> PyResult<()> {
        Future::initialise(this, vm, event_loop)?;
        if !coroutine.is_exactly::<Coroutine>()
            && !vm.is_true(&vm.call(&Library::of(vm)?.is_coroutine, from_ref(coroutine))?)?
        {
            return Err(vm.type_error(format!("a coroutine was expected, got {}", vm.repr(coroutine)?)));
        }
        this.task.context.set(context.unwrap_or_else(|| Context::current(vm).copy(vm).into()));
        this.task.coroutine.set(coroutine.clone());
        this.task.awaited.take();
        this.task.must_cancel.take();
        this.task.cancellations.take();
        this.task.warns_if_dropped.set(true);
        if let Some(name) = name {
            super::set_name(vm, this, name)?;
        } else {
            let last = &vm.state::<LastNumber>().0;
            last.update(|number| number + 1);
            this.task.name.set(vm.int(last.get()));
        }
        let event_loop = this.require_loop(vm)?;
        if is_eager && vm.call_method(&event_loop, name!(vm, "is_running"), &[])?.is(&Value::TRUE) {
            return start_eagerly(vm, this, &event_loop);
        }
        schedule(vm, this, None).map(|()| vm.state::<Roster>().add(this))
    }

    /// Has `CancelledError` thrown into the coroutine, which may refuse to end. Tells whether the task was pending.
    #[method("msg=None")]
    fn cancel(vm: &Vm, this: &Future, message: &Value) -> PyResult<bool> {
        this.is_unretrieved.set(false);
        if this.is_done() {
            return Ok(false);
        }
        this.task.cancellations.update(|count| count.saturating_add(1));
        if !this.task.awaited.get().map_or(Ok(false), |awaited| cancel_awaited(vm, &awaited, message.clone()))? {
            this.task.must_cancel.set(true);
            this.set_cancel_message(message);
        }
        Ok(true)
    }

    /// How many requests to cancel the task have not been withdrawn.
    #[method]
    fn cancelling(this: &Future) -> u32 {
        this.task.cancellations.get()
    }

    /// Withdraws a request to cancel the task, and tells how many remain.
    #[method]
    fn uncancel(this: &Future) -> u32 {
        if this.task.cancellations.get() == 1 {
            this.task.must_cancel.set(false);
        }
        this.task.cancellations.update(|count| count.saturating_sub(1));
        this.task.cancellations.get()
    }

    /// A task's result comes from its coroutine, so this raises `RuntimeError`.
    #[method]
    fn set_result(vm: &Vm, _this: &Value, _result: &Value) -> PyResult<()> {
        Err(vm.runtime_error("Task does not support set_result operation"))
    }

    /// A task's exception comes from its coroutine, so this raises `RuntimeError`.
    #[method]
    fn set_exception(vm: &Vm, _this: &Value, _exception: &Value) -> PyResult<()> {
        Err(vm.runtime_error("Task does not support set_exception operation"))
    }

    /// The frames of the coroutine, or of the exception that ended it.
    #[method("*, limit=None")]
    fn get_stack(vm: &Vm, this: Value, limit: Value) -> PyResult {
        vm.call_method(&Library::of(vm)?.base_tasks, name!(vm, "_task_get_stack"), &[this, limit])
    }

    /// Prints those frames as a traceback.
    #[method("*, limit=None, file=None")]
    fn print_stack(vm: &Vm, this: Value, limit: Value, file: Value) -> PyResult {
        vm.call_method(&Library::of(vm)?.base_tasks, name!(vm, "_task_print_stack"), &[this, limit, file])
    }

    /// The coroutine.
    #[method]
    #[getter(name = "_coro")]
    fn get_coro(this: &Future) -> Value {
        this.task.coroutine.get()
    }

    /// The context that the coroutine runs in.
    #[method]
    fn get_context(this: &Future) -> Value {
        this.task.context.get()
    }

    /// The task's name.
    #[method]
    fn get_name(vm: &Vm, this: &Future) -> Value {
        if let Some(number) = this.task.name.get().as_small_int() {
            this.task.name.set(format!("Task-{number}").into_value(vm));
        }
        this.task.name.get()
    }

    /// Gives the task another name.
    #[method]
    fn set_name(vm: &Vm, this: &Future, name: &Value) -> PyResult<()> {
        super::set_name(vm, this, name)
    }

    #[getter]
    fn _must_cancel(this: &Future) -> bool {
        this.task.must_cancel.get()
    }

    #[getter]
    fn _fut_waiter(this: &Future) -> Option<Value> {
        this.task.awaited.get()
    }

    #[getter]
    fn _log_destroy_pending(this: &Future) -> bool {
        this.task.warns_if_dropped.get()
    }

    #[setter(name = "_log_destroy_pending")]
    fn set_warns_if_dropped(vm: &Vm, this: &Future, value: Option<&Value>) -> PyResult<()> {
        vm.is_true(assigned(vm, value)?).map(|warns| this.task.warns_if_dropped.set(warns))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Future>) -> PyResult {
        this.require_loop(vm)?;
        vm.call_method(&Library::of(vm)?.base_tasks, name!(vm, "_task_repr"), from_ref(this.as_value()))
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Ref<Future>) -> PyResult<()> {
        if !this.is_done() && this.task.warns_if_dropped.get() {
            return Future::report(this, vm, "task", "Task was destroyed but it is pending!", None);
        }
        Future::report_unretrieved(this, vm)
    }
}
