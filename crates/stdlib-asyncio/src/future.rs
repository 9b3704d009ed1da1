//! `Future`: a result that is not there yet, and the callbacks that wait for it.

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use keelback_builtins::classes::generic_alias;
use keelback_builtins::runtime::Context;
use keelback_core::objects::Traceback;
use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use crate::iterator::FutureIterator;
use crate::library::{Library, call_in_context, invalid_state};
use crate::running::event_loop;
use crate::task::{Progress, Task};

#[derive(Clone, Copy, PartialEq, Default)]
pub enum State {
    #[default]
    Pending,
    Cancelled,
    Succeeded,
    Failed,
}

/// A function and the context that it runs in.
type Callback = (Value, Value);

/// What few futures have.
#[derive(Default, Trace)]
struct Rarities {
    later_callbacks: Vec<Callback>,
    /// What the exception had when it was set.
    traceback: Option<Ref<Traceback>>,
    /// Where the future was made, in debug mode.
    source: Value,
    cancel_message: Value,
}

/// The result of an operation that may not have finished. It is not thread-safe.
#[class("_asyncio.Future", subclassable, dict, weakrefs, methods = [methods, attributes])]
#[derive(Default, Trace)]
pub struct Future {
    /// Set by `__init__`.
    pub event_loop: Field<Option<Value>>,
    /// The result, the exception, or the `CancelledError` that ended a task.
    pub outcome: Field,
    /// Unset only when there are no later ones.
    first_callback: Field<Option<Value>>,
    first_context: Field,
    /// The one future that awaits this one, or a set of them.
    awaited_by: Field<Option<Value>>,
    rarities: RefCell<Option<Box<Rarities>>>,
    pub state: Cell<State>,
    /// It has been yielded by `await`, and the task has not yet seen it.
    pub is_blocking: Cell<bool>,
    /// It has an exception that nobody has asked for.
    pub is_unretrieved: Cell<bool>,
    /// A `Task` shares this payload, so that it can derive from `Future`.
    pub task: Progress,
}

/// The future, if its class is one of ours, whose methods are known.
#[inline]
pub fn native<'a>(vm: &Vm, value: &'a Value) -> Option<&'a Ref<Future>> {
    value.downcast().filter(|_| vm.is_exactly::<Task>(value) || vm.is_exactly::<Future>(value))
}

impl Future {
    /// `change` runs no Python code.
    fn rarities<R>(&self, change: impl FnOnce(&mut Rarities) -> R) -> R {
        change(self.rarities.borrow_mut().get_or_insert_default())
    }

    fn rarity<R: Default>(&self, read: impl FnOnce(&mut Rarities) -> R) -> R {
        self.rarities.borrow_mut().as_deref_mut().map(read).unwrap_or_default()
    }

    #[cold]
    fn reset(&self) {
        self.take_callbacks().for_each(drop);
        self.rarities.take();
        self.awaited_by.take();
        self.outcome.take();
        self.state.take();
        self.is_blocking.take();
        self.is_unretrieved.take();
    }

    pub fn initialise(this: &Ref<Self>, vm: &Vm, given: Option<&Value>) -> PyResult<()> {
        if this.event_loop.is_set() {
            this.reset();
        }
        let event_loop = given.cloned().map_or_else(|| event_loop(vm), Ok)?;
        this.event_loop.set(Some(event_loop.clone()));
        if vm.is_true(&vm.call_method(&event_loop, name!(vm, "get_debug"), &[])?)? {
            let source = vm.call(&Library::of(vm)?.extract_stack, &[])?;
            this.rarities(|rare| rare.source = source);
        }
        Ok(())
    }

    #[inline]
    pub fn require_loop(&self, vm: &Vm) -> PyResult {
        self.event_loop.get().ok_or_else(|| vm.runtime_error("Future object is not initialized."))
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.state.get() != State::Pending
    }

    pub fn cancel_message(&self) -> Value {
        self.rarity(|rare| rare.cancel_message.clone())
    }

    pub fn set_cancel_message(&self, message: &Value) {
        if !message.is(&self.cancel_message()) {
            self.rarities(|rare| rare.cancel_message = message.clone());
        }
    }

    fn callbacks(&self) -> Vec<Callback> {
        let first = self.first_callback.get().map(|callback| (callback, self.first_context.get()));
        first.into_iter().chain(self.rarity(|rare| rare.later_callbacks.clone())).collect()
    }

    fn take_callbacks(&self) -> impl Iterator<Item = Callback> + use<> {
        let first = self.first_callback.take().map(|callback| (callback, self.first_context.take()));
        first.into_iter().chain(self.rarity(|rare| std::mem::take(&mut rare.later_callbacks)))
    }

    fn push_callback(&self, (callback, context): Callback) {
        if self.first_callback.is_set() {
            return self.rarities(|rare| rare.later_callbacks.push((callback, context)));
        }
        self.first_callback.set(Some(callback));
        self.first_context.set(context);
    }

    pub fn add_callback(this: &Ref<Self>, vm: &Vm, callback: Value, context: Value) -> PyResult<()> {
        let event_loop = this.event_loop.get().ok_or_else(|| vm.runtime_error("uninitialized Future object"))?;
        if this.is_done() {
            return call_in_context(vm, &event_loop, name!(vm, "call_soon"), &[callback, this.to_value(), context]);
        }
        this.push_callback((callback, context));
        Ok(())
    }

    /// Spares the object its finaliser, which costs more than all the rest of freeing it.
    fn needs_no_report(this: &Ref<Self>, vm: &Vm) {
        this.is_unretrieved.set(false);
        if this.is_done() && native(vm, this.as_value()).is_some() {
            this.as_value().waive_finalizer();
        }
    }

    fn finish(this: &Ref<Self>, vm: &Vm, event_loop: &Value, state: State) -> PyResult<()> {
        this.state.set(state);
        this.task.unregister();
        if state == State::Failed {
            this.is_unretrieved.set(true)
        } else {
            Self::needs_no_report(this, vm)
        }
        this.take_callbacks().try_for_each(|(callback, context)| {
            call_in_context(vm, event_loop, name!(vm, "call_soon"), &[callback, this.to_value(), context])
        })
    }

    fn require_pending(&self, vm: &Vm) -> PyResult {
        let event_loop = self.require_loop(vm)?;
        if self.is_done() { Err(invalid_state(vm, "invalid state")) } else { Ok(event_loop) }
    }

    pub fn succeed(this: &Ref<Self>, vm: &Vm, result: Value) -> PyResult<()> {
        let event_loop = this.require_pending(vm)?;
        this.outcome.set(result);
        Self::finish(this, vm, &event_loop, State::Succeeded)
    }

    pub fn fail(this: &Ref<Self>, vm: &Vm, mut exception: Ref<Exception>) -> PyResult<()> {
        let event_loop = this.require_pending(vm)?;
        if vm.is_of::<exc::StopIteration>(exception.as_value()) {
            let message = "StopIteration interacts badly with generators and cannot be raised into a Future";
            let stop = exception;
            exception = vm.bare_exception(vm.class::<exc::RuntimeError>(), vm.tuple([message.into_value(vm)]));
            exception.context.set(Some(stop.clone()));
            exception.set_cause(Some(stop));
        }
        this.rarities(|rare| rare.traceback = exception.traceback.get());
        this.outcome.set(exception.into());
        Self::finish(this, vm, &event_loop, State::Failed)
    }

    /// Tells whether it was still pending.
    pub fn cancel(this: &Ref<Self>, vm: &Vm, message: &Value) -> PyResult<bool> {
        let event_loop = this.require_loop(vm)?;
        this.is_unretrieved.set(false);
        if this.is_done() {
            return Ok(false);
        }
        this.set_cancel_message(message);
        Self::finish(this, vm, &event_loop, State::Cancelled).map(|()| true)
    }

    pub fn cancelled_error(&self, vm: &Vm) -> PyResult<Ref<Exception>> {
        if self.state.get() == State::Cancelled
            && let Ok(original) = self.outcome.take().into_ref()
        {
            return Ok(original);
        }
        let message = self.cancel_message();
        vm.instantiate_exception(Library::of(vm)?.cancelled_error.as_value(), message.some().map_or(&[], from_ref))
    }

    /// The result, or the exception that stands in its place.
    pub fn verdict(this: &Ref<Self>, vm: &Vm) -> PyResult<Result<Value, Ref<Exception>>> {
        match this.state.get() {
            State::Succeeded => Ok(Ok(this.outcome.get())),
            State::Pending => Err(invalid_state(vm, "Result is not set.")),
            State::Cancelled => this.cancelled_error(vm).map(Err),
            State::Failed => {
                Self::needs_no_report(this, vm);
                let exception = this.outcome.get().into_ref::<Exception>();
                let exception = exception.map_err(|_| invalid_state(vm, "Exception is not set."))?;
                exception.traceback.set(this.rarity(|rare| rare.traceback.take()));
                Ok(Err(exception))
            }
        }
    }

    #[inline]
    pub fn result(this: &Ref<Self>, vm: &Vm) -> PyResult {
        Self::verdict(this, vm)?.map_err(|exception| vm.raise_exception(exception))
    }

    pub fn add_waiter(&self, vm: &Vm, waiter: &Value) -> PyResult<()> {
        let Some(present) = self.awaited_by.get() else {
            self.awaited_by.set(Some(waiter.clone()));
            return Ok(());
        };
        let waiters = present.into_ref::<Set>().or_else(|only| {
            let waiters = vm.alloc(Set::default());
            waiters.add(vm, &only).map(|()| waiters)
        })?;
        self.awaited_by.set(Some(waiters.to_value()));
        waiters.add(vm, waiter)
    }

    pub fn discard_waiter(&self, vm: &Vm, waiter: &Value) -> PyResult<()> {
        match self.awaited_by.get().map(Value::into_ref::<Set>) {
            Some(Ok(waiters)) => drop(waiters.discard(vm, waiter)?),
            Some(Err(only)) if only.is(waiter) => self.awaited_by.set(None),
            _ => {}
        }
        Ok(())
    }

    /// Tells the loop's exception handler of something that has been lost. `role` is the key for the future itself.
    pub fn report(this: &Ref<Self>, vm: &Vm, role: &str, message: &str, exception: Option<Value>) -> PyResult<()> {
        let details = vm.new_dict();
        details.define(vm, "message", message);
        exception.inspect(|exception| details.define(vm, "exception", exception));
        details.define(vm, role, this);
        this.rarity(|rare| rare.source.clone())
            .some()
            .inspect(|&source| details.define(vm, "source_traceback", source));
        vm.call_method(&this.require_loop(vm)?, name!(vm, "call_exception_handler"), &[details.into()]).map(drop)
    }

    pub fn report_unretrieved(this: &Ref<Self>, vm: &Vm) -> PyResult<()> {
        if !this.is_unretrieved.take() {
            return Ok(());
        }
        let message = format!("{} exception was never retrieved", vm.type_of(this.as_value()).name.get());
        Self::report(this, vm, "future", &message, Some(this.outcome.get()))
    }
}

#[methods(Future)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Future>> {
        vm.alloc_as(class, Future::default())
    }

    #[init("*, loop=None")]
    fn init(vm: &Vm, this: &Ref<Future>, event_loop: Option<&Value>) -> PyResult<()> {
        Future::initialise(this, vm, event_loop)
    }

    /// The result. It raises the future's exception, `CancelledError`, or `InvalidStateError` if it is not done.
    #[method]
    fn result(vm: &Vm, this: &Ref<Future>) -> PyResult {
        if !this.event_loop.is_set() {
            return Err(invalid_state(vm, "Future object is not initialized."));
        }
        Future::result(this, vm)
    }

    /// The exception, or `None`. It raises `CancelledError`, or `InvalidStateError` if the future is not done.
    #[method]
    fn exception(vm: &Vm, this: &Ref<Future>) -> PyResult {
        match this.state.get() {
            State::Succeeded => Ok(Value::NONE),
            State::Failed => {
                Future::needs_no_report(this, vm);
                Ok(this.outcome.get())
            }
            State::Cancelled => Err(vm.raise_exception(this.cancelled_error(vm)?)),
            State::Pending if this.event_loop.is_set() => Err(invalid_state(vm, "Exception is not set.")),
            State::Pending => Err(invalid_state(vm, "Future object is not initialized.")),
        }
    }

    /// Finishes the future with a result.
    #[method]
    fn set_result(vm: &Vm, this: &Ref<Future>, result: Value) -> PyResult<()> {
        Future::succeed(this, vm, result)
    }

    /// Finishes the future with an exception.
    #[method]
    fn set_exception(vm: &Vm, this: &Ref<Future>, exception: &Value) -> PyResult<()> {
        this.require_pending(vm)?;
        let is_class = exception.downcast::<Class>().is_some_and(|class| class.is_subclass(vm.class::<Exception>()));
        let exception = if is_class { vm.call(exception, &[])? } else { exception.clone() };
        Future::fail(this, vm, exception.into_ref().map_err(|_| vm.type_error("invalid exception object"))?)
    }

    /// Has the loop call `fn` with the future, once that is done.
    #[method("fn, /, *, context=None")]
    fn add_done_callback(vm: &Vm, this: &Ref<Future>, callback: Value, context: Option<Value>) -> PyResult<()> {
        Future::add_callback(this, vm, callback, context.unwrap_or_else(|| Context::current(vm).copy(vm).into()))
    }

    /// Removes every callback that equals `fn`, and tells how many there were.
    #[method]
    fn remove_done_callback(vm: &Vm, this: &Future, unwanted: &Value) -> PyResult<usize> {
        this.require_loop(vm)?;
        // Comparing can change the callbacks, so it is done on a copy.
        let mut equal = Vec::new();
        for (callback, _) in this.callbacks() {
            if callback.is(unwanted) || vm.equal(&callback, unwanted)? {
                equal.push(callback.id());
            }
        }
        equal.sort_unstable();
        let is_equal = |(callback, _): &Callback| equal.binary_search(&callback.id()).is_ok();
        let (removed, kept): (Vec<_>, Vec<_>) = this.take_callbacks().partition(is_equal);
        kept.into_iter().for_each(|callback| this.push_callback(callback));
        Ok(removed.len())
    }

    /// Cancels the future, unless it is done, and tells whether it did.
    #[method("msg=None")]
    fn cancel(vm: &Vm, this: &Ref<Future>, message: &Value) -> PyResult<bool> {
        Future::cancel(this, vm, message)
    }

    /// Whether it was cancelled.
    #[method]
    fn cancelled(this: &Future) -> bool {
        this.state.get() == State::Cancelled
    }

    /// Whether it has a result or an exception, or was cancelled.
    #[method]
    fn done(this: &Future) -> bool {
        this.is_done()
    }

    /// The event loop that it belongs to.
    #[method]
    fn get_loop(vm: &Vm, this: &Future) -> PyResult {
        this.require_loop(vm)
    }

    /// The exception for those who await a cancelled future.
    #[method]
    fn _make_cancelled_error(vm: &Vm, this: &Future) -> PyResult<Ref<Exception>> {
        this.cancelled_error(vm)
    }

    /// The class with the type of its result, for annotations.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }

    #[slot(await_, iter)]
    fn wait(vm: &Vm, this: &Ref<Future>) -> PyResult<Ref<FutureIterator>> {
        this.require_loop(vm).map(|_| vm.alloc(FutureIterator(Some(this.clone()).into())))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Future>) -> PyResult {
        this.require_loop(vm)?;
        vm.call_method(&Library::of(vm)?.base_futures, name!(vm, "_future_repr"), from_ref(this.as_value()))
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Ref<Future>) -> PyResult<()> {
        Future::report_unretrieved(this, vm)
    }
}

pub fn assigned<'a>(vm: &Vm, value: Option<&'a Value>) -> PyResult<&'a Value> {
    value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))
}

#[methods(Future)]
mod attributes {
    #[getter]
    fn _state(vm: &Vm, this: &Future) -> PyResult<Ref<Str>> {
        let name = match this.state.get() {
            State::Pending => name!(vm, "PENDING"),
            State::Cancelled => name!(vm, "CANCELLED"),
            State::Succeeded | State::Failed => name!(vm, "FINISHED"),
        };
        this.require_loop(vm).map(|_| name.clone())
    }

    #[getter]
    fn _loop(this: &Future) -> Option<Value> {
        this.event_loop.get()
    }

    #[getter]
    fn _callbacks(vm: &Vm, this: &Future) -> PyResult<Option<Vec<Value>>> {
        let callbacks: Vec<_> = this.callbacks().into_iter().map(|callback| callback.into_value(vm)).collect();
        this.require_loop(vm).map(|_| Some(callbacks).filter(|callbacks| !callbacks.is_empty()))
    }

    #[getter]
    fn _result(vm: &Vm, this: &Future) -> PyResult<Option<Value>> {
        this.require_loop(vm).map(|_| (this.state.get() == State::Succeeded).then(|| this.outcome.get()))
    }

    #[getter]
    fn _exception(vm: &Vm, this: &Future) -> PyResult<Option<Value>> {
        this.require_loop(vm).map(|_| (this.state.get() == State::Failed).then(|| this.outcome.get()))
    }

    #[getter]
    fn _source_traceback(this: &Future) -> Value {
        this.rarity(|rare| rare.source.clone())
    }

    #[getter]
    fn _asyncio_awaited_by(vm: &Vm, this: &Future) -> PyResult<Option<Ref<Set>>> {
        let list = |waiters: Value| {
            waiters.downcast::<Set>().map_or_else(|| vec![waiters.clone()], |set| set.iter().collect())
        };
        this.awaited_by.get().map(|waiters| vm.frozenset(&list(waiters))).transpose()
    }

    #[getter]
    fn _asyncio_future_blocking(this: &Future) -> bool {
        this.is_blocking.get()
    }

    #[setter(name = "_asyncio_future_blocking")]
    fn set_blocking(vm: &Vm, this: &Future, value: Option<&Value>) -> PyResult<()> {
        this.require_loop(vm)?;
        vm.is_true(assigned(vm, value)?).map(|is_blocking| this.is_blocking.set(is_blocking))
    }

    #[getter]
    fn _log_traceback(vm: &Vm, this: &Future) -> PyResult<bool> {
        this.require_loop(vm).map(|_| this.is_unretrieved.get())
    }

    #[setter(name = "_log_traceback")]
    fn set_log_traceback(vm: &Vm, this: &Future, value: Option<&Value>) -> PyResult<()> {
        if vm.is_true(assigned(vm, value)?)? {
            return Err(vm.value_error("_log_traceback can only be set to False"));
        }
        this.is_unretrieved.set(false);
        Ok(())
    }

    #[getter]
    fn _cancel_message(this: &Future) -> Value {
        this.cancel_message()
    }

    #[setter(name = "_cancel_message")]
    fn set_cancel_message(vm: &Vm, this: &Future, value: Option<&Value>) -> PyResult<()> {
        assigned(vm, value).map(|message| this.set_cancel_message(message))
    }
}
