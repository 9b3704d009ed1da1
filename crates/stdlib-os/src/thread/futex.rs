//! Waiting on a word. Unlike the standard library's, these waits end when a signal arrives, and any thread may wake them.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use keelback_core::prelude::*;

use crate::clock::{Deadline, Nanoseconds};
use crate::signals;
use crate::sys::{self, Errno, Status, SysResult};

/// Sleeps on each value that `sleeps_on` gives, which is told whether this thread has just been woken. Gives false at
/// the deadline, and `EINTR` after a slice.
fn wait(
    word: &AtomicU32,
    (deadline, is_sliced): (Deadline, bool),
    sleeps_on: impl Fn(bool) -> Option<u32>,
) -> SysResult<bool> {
    const WAIT: i32 = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
    let slice = deadline.slice(is_sliced);
    let limit = slice.or(deadline.timespec());
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    let mut was_woken = false;
    while let Some(value) = sleeps_on(was_woken) {
        // SAFETY: both pointers come from references, and the kernel only reads through them.
        let result = unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), WAIT, value, limit, 0, u32::MAX) };
        was_woken = match result.check() {
            Err(Errno(libc::ETIMEDOUT)) if slice.is_some() => return Err(Errno(libc::EINTR)),
            Err(Errno(libc::ETIMEDOUT)) => return Ok(sleeps_on(false).is_none()),
            Ok(_) => true,
            Err(Errno(libc::EAGAIN)) => false,
            Err(errno) => return Err(errno),
        };
    }
    Ok(true)
}

/// Tells whether any thread was asleep.
fn wake(word: &AtomicU32, count: i32) -> bool {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, count) > 0 }
}

/// A lock with no owner. Only waiting for it happens outside the interpreter's lock.
///
/// A running thread may take it ahead of those that sleep, which saves a switch of threads. So that they do not starve,
/// a release now and then offers it to a sleeper alone.
#[derive(Default)]
pub struct Mutex {
    word: AtomicU32,
    waiters: Cell<u32>,
    /// On the monotonic clock, in nanoseconds.
    next_offer: Cell<i64>,
}

const FREE: u32 = 0;
const LOCKED: u32 = 1;
/// Locked, and the release must wake a thread.
const AWAITED: u32 = 2;
/// Free to a thread that has been woken.
const OFFERED: u32 = 3;

/// Takes the lock for a waiter, or else gives the state to sleep on.
fn take(word: &AtomicU32, was_woken: bool) -> Option<u32> {
    match word.fetch_update(Acquire, Relaxed, |state| (state != OFFERED || was_woken).then_some(AWAITED)) {
        Ok(FREE | OFFERED) => None,
        Ok(_) => Some(AWAITED),
        Err(state) => Some(state),
    }
}

impl Mutex {
    #[inline]
    pub fn is_locked(&self) -> bool {
        matches!(self.word.load(Relaxed), LOCKED | AWAITED)
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        if self.waiters.get() > 0 {
            return self.word.compare_exchange(FREE, LOCKED, Acquire, Relaxed).is_ok();
        }
        // With no waiters, only the holder of the interpreter's lock touches the word.
        let was_free = !self.is_locked();
        self.word.store(LOCKED, Relaxed);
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
        let is_ours =
            self.as_waiter(|word| sys::blocking(vm, || wait(word, deadline, |was_woken| take(word, was_woken))))?;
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
            while self
                .as_waiter(|word| vm.blocking(|| wait(word, deadline, |was_woken| take(word, was_woken))))
                .is_err()
            {
                vm.check_limits()?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn release(&self) {
        if self.waiters.get() == 0 {
            self.word.store(FREE, Release);
        } else if !self.offer() && self.word.swap(FREE, Release) > LOCKED {
            wake(&self.word, 1);
        }
    }

    /// Releases the lock to a sleeper, if it is time to. Tells whether it was released.
    fn offer(&self) -> bool {
        let is_awaited = self.word.load(Relaxed) == AWAITED;
        let Some(now) = is_awaited.then(|| Nanoseconds::monotonic().0).filter(|&now| now >= self.next_offer.get())
        else {
            return false;
        };
        self.next_offer.set(now + Nanoseconds::MILLISECOND);
        self.word.store(OFFERED, Release);
        // The waiters may all be awake, or gone with a fork.
        if !wake(&self.word, 1) && self.word.compare_exchange(OFFERED, FREE, Release, Relaxed).is_ok() {
            wake(&self.word, 1);
        }
        true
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
        sys::blocking(vm, || wait(&self.0, deadline, |_| (!self.is_set()).then_some(0)))
    }
}
