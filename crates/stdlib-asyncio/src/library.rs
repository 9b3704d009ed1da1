//! What the natives use of the `asyncio` package.

use std::cell::OnceCell;
use std::slice::from_ref;

use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

pub struct Library {
    pub cancelled_error: Ref<Class>,
    pub invalid_state_error: Value,
    pub events: Value,
    pub base_futures: Value,
    pub base_tasks: Value,
    pub is_coroutine: Value,
    pub extract_stack: Value,
    /// The tasks that are no `Task`s: a `WeakSet`, and a set of those in their eager first step.
    pub scheduled_tasks: Value,
    pub eager_tasks: Value,
    /// The names of the keyword arguments in `f(..., context=c)`.
    context_keyword: Ref<Tuple>,
}

impl Library {
    fn import(vm: &Vm) -> PyResult<Self> {
        let cancelled_error = vm.import_attr("asyncio.exceptions", "CancelledError")?.into_ref();
        Ok(Self {
            cancelled_error: cancelled_error.map_err(|_| vm.type_error("CancelledError must be a class"))?,
            invalid_state_error: vm.import_attr("asyncio.exceptions", "InvalidStateError")?,
            events: vm.import("asyncio.events")?,
            base_futures: vm.import("asyncio.base_futures")?,
            base_tasks: vm.import("asyncio.base_tasks")?,
            is_coroutine: vm.import_attr("asyncio.coroutines", "iscoroutine")?,
            extract_stack: vm.import_attr("traceback", "extract_stack")?,
            scheduled_tasks: vm.call(&vm.import_attr("_weakrefset", "WeakSet")?, &[])?,
            eager_tasks: vm.call(vm.class::<Set>().as_value(), &[])?,
            context_keyword: vm.tuple([name!(vm, "context").to_value()]),
        })
    }

    #[inline]
    pub fn of(vm: &Vm) -> PyResult<&Self> {
        let cell = vm.state::<OnceCell<Self>>();
        cell.get().map_or_else(|| Self::import(vm).map(|library| cell.get_or_init(|| library)), Ok)
    }
}

pub fn invalid_state(vm: &Vm, message: impl IntoValue) -> Raised {
    match Library::of(vm) {
        Ok(library) => vm.raise_class(&library.invalid_state_error, from_ref(&message.into_value(vm))),
        Err(raised) => raised,
    }
}

/// Calls a method, passing the last of `values` as `context`.
pub fn call_in_context(vm: &Vm, receiver: &Value, method: &Ref<Str>, values: &[Value]) -> PyResult<()> {
    let args = Args::with_names(values, Some(&Library::of(vm)?.context_keyword));
    vm.call_method_with(receiver, method, args).map(drop)
}
