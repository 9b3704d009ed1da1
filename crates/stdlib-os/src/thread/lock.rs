//! `lock` and `RLock`.

use std::cell::Cell;

use keelback_core::prelude::*;

use super::{Mutex, ident};
use crate::arguments::Unsigned;
use crate::clock::{Deadline, Nanoseconds, Rounding};

/// How long `acquire` may wait. `None` is for ever.
#[inline]
fn patience(vm: &Vm, blocking: bool, timeout: &Value) -> PyResult<Option<Nanoseconds>> {
    const UNSET: Nanoseconds = Nanoseconds(-1_000_000_000);
    let timeout = if timeout.is(&Value::small(-1)) {
        UNSET
    } else {
        Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero)?
    };
    match timeout {
        UNSET => Ok((!blocking).then_some(Nanoseconds(0))),
        _ if !blocking => Err(vm.value_error("can't specify a timeout for a non-blocking call")),
        Nanoseconds(..0) => Err(vm.value_error("timeout value must be a non-negative number")),
        _ => Ok(Some(timeout)),
    }
}

#[inline]
fn acquire_within(vm: &Vm, mutex: &Mutex, patience: Option<Nanoseconds>) -> PyResult<bool> {
    Ok(mutex.try_acquire() || patience != Some(Nanoseconds(0)) && mutex.acquire(vm, Deadline::after(patience))?)
}

fn state_word(mutex: &Mutex) -> &'static str {
    if mutex.is_locked() { "locked" } else { "unlocked" }
}

/// A lock that any thread may release. A thread that acquires it twice waits for itself.
#[class("_thread.lock", weakrefs, methods = [plain])]
#[derive(Default, Trace)]
pub struct Lock(#[trace(skip)] Mutex);

#[methods(Lock)]
mod plain {
    #[new]
    fn new(vm: &Vm, _class: &Value) -> Ref<Lock> {
        vm.alloc(Lock::default())
    }

    /// Take the lock, and tell whether that worked. If `blocking`, wait for it: `timeout` seconds, or with -1 for ever.
    #[method("blocking=True, timeout=-1")]
    #[method("blocking=True, timeout=-1", name = "acquire_lock")]
    #[method("blocking=True, timeout=-1", name = "__enter__")]
    fn acquire(vm: &Vm, this: &Lock, blocking: bool, timeout: &Value) -> PyResult<bool> {
        acquire_within(vm, &this.0, patience(vm, blocking, timeout)?)
    }

    /// Release the lock, which must be locked.
    #[method]
    #[method(name = "release_lock")]
    fn release(vm: &Vm, this: &Lock) -> PyResult<()> {
        if !this.0.is_locked() {
            return Err(vm.runtime_error("release unlocked lock"));
        }
        this.0.release();
        Ok(())
    }

    /// Release the lock.
    #[method]
    fn __exit__(vm: &Vm, this: &Lock, _exc_info: &[Value]) -> PyResult<()> {
        release(vm, this)
    }

    /// Tell whether the lock is locked.
    #[method]
    #[method(name = "locked_lock")]
    fn locked(this: &Lock) -> bool {
        this.0.is_locked()
    }

    #[method]
    fn _at_fork_reinit(this: &Lock) {
        this.0.release();
    }

    #[slot(repr)]
    fn repr(this: &Ref<Lock>) -> String {
        format!("<{} _thread.lock object at {:#x}>", state_word(&this.0), this.as_value().id())
    }
}

/// A lock that its owner may acquire again, and must then release as many times.
#[class("_thread.RLock", subclassable, weakrefs, methods = [reentrant])]
#[derive(Default, Trace)]
pub struct RLock {
    #[trace(skip)]
    mutex: Mutex,
    owner: Cell<u64>,
    count: Cell<u64>,
}

#[methods(RLock)]
mod reentrant {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<RLock>> {
        vm.alloc_as(class, RLock::default())
    }

    /// Take the lock, and tell whether that worked. If `blocking`, wait for it: `timeout` seconds, or with -1 for ever.
    #[method("blocking=True, timeout=-1")]
    #[method("blocking=True, timeout=-1", name = "__enter__")]
    fn acquire(vm: &Vm, this: &RLock, blocking: bool, timeout: &Value) -> PyResult<bool> {
        let patience = patience(vm, blocking, timeout)?;
        let is_ours = _is_owned(this) || acquire_within(vm, &this.mutex, patience)?;
        if is_ours {
            this.owner.set(ident());
            this.count.update(|count| count.saturating_add(1));
        }
        Ok(is_ours)
    }

    /// Undo one `acquire` of this thread.
    #[method]
    fn release(vm: &Vm, this: &RLock) -> PyResult<()> {
        if this.count.get() > 1 && _is_owned(this) {
            this.count.update(|count| count - 1);
            return Ok(());
        }
        _release_save(vm, this).map(drop)
    }

    /// Release the lock.
    #[method]
    fn __exit__(vm: &Vm, this: &RLock, _exc_info: &[Value]) -> PyResult<()> {
        release(vm, this)
    }

    /// Tell whether any thread holds the lock.
    #[method]
    fn locked(this: &RLock) -> bool {
        this.mutex.is_locked()
    }

    #[method]
    fn _is_owned(this: &RLock) -> bool {
        this.owner.get() == ident()
    }

    #[method]
    fn _recursion_count(this: &RLock) -> u64 {
        if _is_owned(this) { this.count.get() } else { 0 }
    }

    #[method]
    fn _release_save(vm: &Vm, this: &RLock) -> PyResult<(u64, u64)> {
        if !_is_owned(this) {
            return Err(vm.runtime_error("cannot release un-acquired lock"));
        }
        let state = (this.count.get(), this.owner.get());
        _at_fork_reinit(this);
        Ok(state)
    }

    #[method]
    fn _acquire_restore(vm: &Vm, this: &RLock, state: &Tuple) -> PyResult<()> {
        let [count, owner] = state.items() else {
            return Err(
                vm.type_error(format!("_acquire_restore() argument 1 must be tuple of length 2, not {}", state.len()))
            );
        };
        let (count, owner) = (Unsigned::new(vm, count)?, Unsigned::new(vm, owner)?);
        this.mutex.acquire_uninterrupted(vm)?;
        this.count.set(count.0);
        this.owner.set(owner.0);
        Ok(())
    }

    #[method]
    fn _at_fork_reinit(this: &RLock) {
        this.owner.set(0);
        this.count.set(0);
        this.mutex.release();
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<RLock>) -> String {
        let (state, class, address) = (state_word(&this.mutex), vm.type_name(this.as_value()), this.as_value().id());
        format!("<{state} {class} object owner={} count={} at {address:#x}>", this.owner.get(), this.count.get())
    }
}
