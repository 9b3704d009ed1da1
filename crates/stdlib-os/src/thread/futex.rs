//! Waiting on a word. Unlike the standard library's, these waits end when a signal arrives, and any thread may wake them.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use keelback_core::prelude::*;

use crate::clock::Deadline;
use crate::signals;
use crate::sys::{self, Errno, Status, SysResult};

/// Sleeps while `word` holds `value`, until `is_over` says so. Gives false at the deadline, and `EINTR` after a slice.
fn wait(
    word: &AtomicU32,
    value: u32,
    (deadline, is_sliced): (Deadline, bool),
    is_over: impl Fn() -> bool,
) -> SysResult<bool> {
    const WAIT: i32 = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
    let slice = deadline.slice(is_sliced);
    let limit = slice.or(deadline.timespec());
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    while !is_over() {
        // SAFETY: both pointers come from references, and the kernel only reads through them.
        let result = unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), WAIT, value, limit, 0, u32::MAX) };
        match result.check() {
            Err(Errno(libc::ETIMEDOUT)) if slice.is_some() => return Err(Errno(libc::EINTR)),
            Err(Errno(libc::ETIMEDOUT)) => return Ok(is_over()),
            Ok(_) | Err(Errno(libc::EAGAIN)) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(true)
}

fn wake(word: &AtomicU32, count: i32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, count) };
}

/// A lock with no owner. Only waiting for it happens outside the interpreter's lock.
#[derive(Default)]
pub struct Mutex {
    word: AtomicU32,
    waiters: Cell<u32>,
}

fn take(word: &AtomicU32) -> bool {
    word.compare_exchange(0, 1, Acquire, Relaxed).is_ok()
}

impl Mutex {
    #[inline]
    pub fn is_locked(&self) -> bool {
        self.word.load(Relaxed) == 1
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        if self.waiters.get() > 0 {
            return take(&self.word);
        }
        // With no waiters, only the holder of the interpreter's lock touches the word.
        let was_free = !self.is_locked();
        self.word.store(1, Relaxed);
        was_free
    }

    fn as_waiter<R>(&self, wait: impl FnOnce(&AtomicU32) -> R) -> R {
        self.waiters.update(|count| count + 1);
        let result = wait(&self.word);
        self.waiters.update(|count| count - 1);
        result
    }

    /// Gives false at the deadline. Signal handlers run meanwhile, and may raise.
    pub fn acquire(&self, vm: &Vm, deadline: Deadline) -> PyResult<bool> {
        let deadline = (deadline, vm.is_supervised());
        let is_ours = self.as_waiter(|word| sys::blocking(vm, || wait(word, 1, deadline, || take(word))))?;
        // A signal that came during the wait belongs to this call, not to the clean-up code that follows it.
        signals(vm).map(|()| is_ours).inspect_err(|_| {
            if is_ours {
                self.release();
            }
        })
    }

    /// Signal handlers wait until afterwards. Only a host's limits end it.
    #[inline]
    pub fn acquire_uninterrupted(&self, vm: &Vm) -> PyResult<()> {
        if !self.try_acquire() {
            let deadline = (Deadline::NEVER, vm.is_supervised());
            while self.as_waiter(|word| vm.blocking(|| wait(word, 1, deadline, || take(word)))).is_err() {
                vm.check_limits()?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn release(&self) {
        self.word.store(0, Release);
        if self.waiters.get() > 0 {
            wake(&self.word, 1);
        }
    }
}

/// Something that happens once.
#[derive(Default)]
pub struct Event(AtomicU32);

impl Event {
    pub fn is_set(&self) -> bool {
        self.0.load(Acquire) == 1
    }

    pub fn set(&self) {
        self.0.store(1, Release);
        wake(&self.0, i32::MAX);
    }

    /// Gives false at the deadline. Signal handlers run meanwhile, and may raise.
    pub fn wait(&self, vm: &Vm, deadline: Deadline) -> PyResult<bool> {
        let deadline = (deadline, vm.is_supervised());
        sys::blocking(vm, || wait(&self.0, 0, deadline, || self.is_set()))
    }
}
