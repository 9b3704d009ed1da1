//! The loop and the task that a thread is running, and the tasks that there are.

use std::slice::from_ref;

use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use crate::future::{Future, native};
use crate::library::Library;
use crate::roster::Roster;
use crate::task::Task;

fn running_loop(vm: &Vm) -> PyResult {
    vm.thread().running_loop.get().ok_or_else(|| vm.runtime_error("no running event loop"))
}

pub fn event_loop(vm: &Vm) -> PyResult {
    if let Some(running) = vm.thread().running_loop.get() {
        return Ok(running);
    }
    let policy = vm.call_method(&Library::of(vm)?.events, name!(vm, "_get_event_loop_policy"), &[])?;
    vm.call_method(&policy, name!(vm, "get_event_loop"), &[])
}

/// The loop of anything that acts as a future.
pub fn loop_of(vm: &Vm, future: &Value) -> PyResult {
    if let Some(future) = native(vm, future) {
        return Ok(future.event_loop.get().unwrap_or_default());
    }
    let getter = vm.find_attr(future, name!(vm, "get_loop"))?;
    getter.map_or_else(|| vm.get_attr(future, name!(vm, "_loop")), |getter| vm.call(&getter, &[]))
}

#[inline]
fn check_running(vm: &Vm, event_loop: &Value) -> PyResult<()> {
    if vm.thread().running_loop.get().is_some_and(|running| running.is(event_loop)) {
        return Ok(());
    }
    Err(vm.runtime_error(format!("{} is not the running loop", vm.repr(event_loop)?)))
}

pub fn enter(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult<()> {
    check_running(vm, event_loop)?;
    if let Some(other) = vm.thread().running_task.get() {
        let (task, other) = (vm.repr(task)?, vm.repr(&other)?);
        return Err(
            vm.runtime_error(format!("Cannot enter into task {task} while another task {other} is being executed."))
        );
    }
    vm.thread().running_task.set(Some(task.clone()));
    Ok(())
}

pub fn leave(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult<()> {
    check_running(vm, event_loop)?;
    let entered = vm.thread().running_task.get().unwrap_or_default();
    if !entered.is(task) {
        let (task, entered) = (vm.repr(task)?, vm.repr(&entered)?);
        return Err(vm.runtime_error(format!("Invalid attempt to leave task {task} while task {entered} is entered.")));
    }
    vm.thread().running_task.set(None);
    Ok(())
}

/// Gives the task that was running.
pub fn swap(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult {
    check_running(vm, event_loop).map(|()| vm.thread().running_task.replace(task.some().cloned()).unwrap_or_default())
}

fn as_task<'a>(vm: &Vm, value: &'a Value) -> Option<&'a Ref<Future>> {
    value.downcast().filter(|_| vm.is_of::<Task>(value))
}

/// A `Task` goes on the roster, and anything else in one of the library's sets.
fn set_listed(vm: &Vm, task: &Value, is_listed: bool, others: fn(&Library) -> &Value) -> PyResult<()> {
    match as_task(vm, task) {
        Some(task) if is_listed => vm.state::<Roster>().add(task),
        Some(task) => task.task.unregister(),
        None => {
            let method = if is_listed { name!(vm, "add") } else { name!(vm, "discard") };
            vm.call_method(others(Library::of(vm)?), method, from_ref(task))?;
        }
    }
    Ok(())
}

#[functions("_asyncio")]
pub mod functions {
    /// The event loop that this thread is running, or `None`.
    #[function]
    fn _get_running_loop(vm: &Vm) -> Option<Value> {
        vm.thread().running_loop.get()
    }

    /// Says which event loop this thread is running.
    #[function]
    fn _set_running_loop(vm: &Vm, event_loop: &Value) {
        vm.thread().running_loop.set(event_loop.some().cloned());
    }

    /// The event loop that this thread is running. It raises `RuntimeError` if there is none.
    #[function]
    fn get_running_loop(vm: &Vm) -> PyResult {
        running_loop(vm)
    }

    /// The event loop that this thread is running, or else the one that was set for it.
    #[function]
    fn get_event_loop(vm: &Vm) -> PyResult {
        event_loop(vm)
    }

    /// The task that a loop is running, or `None`.
    #[function("loop=None")]
    fn current_task(vm: &Vm, event_loop: Option<&Value>) -> PyResult<Option<Value>> {
        match event_loop {
            Some(other) if !vm.thread().running_loop.get().is_some_and(|ours| ours.is(other)) => {
                Ok(vm.task_running_in(other))
            }
            _ => running_loop(vm).map(|_| vm.thread().running_task.get()),
        }
    }

    /// The set of a loop's unfinished tasks.
    #[function("loop=None")]
    fn all_tasks(vm: &Vm, event_loop: Option<Value>) -> PyResult<Ref<Set>> {
        let (event_loop, library) = (event_loop.map_or_else(|| running_loop(vm), Ok)?, Library::of(vm)?);
        let (others, found) =
            ([vm.collect(&library.eager_tasks)?, vm.collect(&library.scheduled_tasks)?], vm.alloc(Set::default()));
        for task in others.into_iter().flatten().chain(vm.state::<Roster>().tasks()) {
            if loop_of(vm, &task)?.is(&event_loop) && !vm.is_true(&vm.call_method(&task, name!(vm, "done"), &[])?)? {
                found.add(vm, &task)?;
            }
        }
        Ok(found)
    }

    /// Lists a task that has been scheduled.
    #[function("task")]
    fn _register_task(vm: &Vm, task: &Value) -> PyResult<()> {
        set_listed(vm, task, true, |library| &library.scheduled_tasks)
    }

    /// Forgets a task that has been scheduled.
    #[function("task")]
    fn _unregister_task(vm: &Vm, task: &Value) -> PyResult<()> {
        set_listed(vm, task, false, |library| &library.scheduled_tasks)
    }

    /// Lists a task that is about to start eagerly.
    #[function("task")]
    fn _register_eager_task(vm: &Vm, task: &Value) -> PyResult<()> {
        set_listed(vm, task, true, |library| &library.eager_tasks)
    }

    /// Forgets a task that has finished its eager start.
    #[function("task")]
    fn _unregister_eager_task(vm: &Vm, task: &Value) -> PyResult<()> {
        set_listed(vm, task, false, |library| &library.eager_tasks)
    }

    /// Says that a task is starting a step.
    #[function("loop, task")]
    fn _enter_task(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult<()> {
        enter(vm, event_loop, task)
    }

    /// Says that a task has finished a step.
    #[function("loop, task")]
    fn _leave_task(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult<()> {
        leave(vm, event_loop, task)
    }

    /// Replaces the running task, and gives the old one.
    #[function("loop, task")]
    fn _swap_current_task(vm: &Vm, event_loop: &Value, task: &Value) -> PyResult {
        swap(vm, event_loop, task)
    }

    /// Records that `waiter` awaits `fut`, for the graph of calls.
    #[function("fut, waiter, /")]
    fn future_add_to_awaited_by(vm: &Vm, future: &Value, waiter: &Value) -> PyResult<()> {
        future
            .downcast::<Future>()
            .filter(|_| waiter.is_a::<Future>())
            .map_or(Ok(()), |future| future.add_waiter(vm, waiter))
    }

    /// Records that `waiter` no longer awaits `fut`.
    #[function("fut, waiter, /")]
    fn future_discard_from_awaited_by(vm: &Vm, future: &Value, waiter: &Value) -> PyResult<()> {
        future
            .downcast::<Future>()
            .filter(|_| waiter.is_a::<Future>())
            .map_or(Ok(()), |future| future.discard_waiter(vm, waiter))
    }
}
