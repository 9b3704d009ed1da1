//! What `await future` drives.

use keelback_core::native::{Shortcuts, receiver};
use keelback_core::objects::{Step, Traceback};
use keelback_core::prelude::*;

use crate::future::Future;

/// Yields its future to the task, and then ends with the future's result.
#[class("_asyncio.FutureIter", methods = [methods], shortcuts = RESUMING)]
#[derive(Trace)]
pub struct FutureIterator(pub Field<Option<Ref<Future>>>);

const RESUMING: Shortcuts =
    Shortcuts { resume: Some(|vm, this| FutureIterator::resume(receiver(vm, this)?, vm)), ..Shortcuts::NONE };

impl FutureIterator {
    #[inline]
    fn resume(&self, vm: &Vm) -> PyResult<Step> {
        let Some(future) = self.0.get() else { return Ok(Step::Return(Value::NONE)) };
        if future.is_done() {
            // A future refuses `StopIteration` as its exception.
            return Future::result(&future, vm).map(Step::Return);
        } else if future.is_blocking.replace(true) {
            return Err(vm.runtime_error("await wasn't used with future"));
        }
        Ok(Step::Yield(future.into()))
    }
}

#[methods(FutureIterator)]
mod methods {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &FutureIterator) -> PyResult<Option<Value>> {
        match this.resume(vm)? {
            Step::Yield(future) => Ok(Some(future)),
            Step::Return(result) if result.is_none() => Ok(None),
            Step::Return(result) => Err(vm.stop_iteration(result)),
        }
    }

    /// As `next`. The value is ignored.
    #[method]
    fn send(vm: &Vm, this: &FutureIterator, _value: &Value) -> PyResult {
        next(vm, this)?.ok_or_else(|| vm.stop_iteration(Value::NONE))
    }

    /// Stops waiting, and raises an exception.
    #[method]
    fn throw(
        vm: &Vm,
        this: &FutureIterator,
        kind: &Value,
        value: Option<&Value>,
        traceback: Option<&Value>,
    ) -> PyResult {
        if value.is_some() {
            let advice =
                "the (type, exc, tb) signature of throw() is deprecated, use the single-arg signature instead.";
            vm.warn::<exc::DeprecationWarning>(advice, 1)?;
        }
        let (value, traceback) = (value.and_then(Value::some), traceback.and_then(Value::some));
        let wrong = || vm.type_error("throw() third argument must be a traceback");
        let traceback = traceback.map(|traceback| traceback.downcast::<Traceback>().ok_or_else(wrong)).transpose()?;
        let class = kind.downcast::<Class>().filter(|class| class.is_subclass(vm.class::<Exception>()));
        let exception = match (class, kind.downcast::<Exception>(), value) {
            (Some(class), _, _) => match value.and_then(Value::downcast::<Exception>) {
                Some(instance) if vm.is_of_class(instance.as_value(), class) => instance.clone(),
                _ => vm.instantiate_exception(kind, value.cloned().as_slice())?,
            },
            (_, Some(instance), None) => instance.clone(),
            (_, Some(_), _) => return Err(vm.type_error("instance exception may not have a separate value")),
            _ => {
                let rule = "exceptions must be classes deriving BaseException or instances of such a class";
                return Err(vm.type_error(rule));
            }
        };
        traceback.inspect(|&traceback| exception.traceback.set(Some(traceback.clone())));
        this.0.set(None);
        Err(vm.restore_exception(exception))
    }

    /// Stops waiting.
    #[method]
    fn close(this: &FutureIterator) {
        this.0.set(None);
    }
}
