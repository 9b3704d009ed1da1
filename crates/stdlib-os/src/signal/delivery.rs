//! From a signal's arrival to its Python handler.
//!
//! The C handler only sets a flag, asks for a poll and writes to the wake-up descriptor. Signals belong to the process,
//! so all that it touches is global. They go to the main thread of the interpreter that last installed a handler.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64};

use keelback_core::prelude::*;
use keelback_core::{Interrupt, ToException};

use crate::sys::{Errno, SysResult, Zeroed, descriptor, filled};
use crate::thread;

/// One more than the highest signal.
pub const SIGNAL_COUNT: i32 = 65;
pub const DEFAULT: Value = Value::small(libc::SIG_DFL as i32);
pub const IGNORE: Value = Value::small(libc::SIG_IGN as i32);

/// A bit for each signal whose handler has yet to run.
static ARRIVED: AtomicU64 = AtomicU64::new(0);
static RECEIVER: AtomicPtr<Vm> = AtomicPtr::new(ptr::null_mut());
pub static WAKEUP_FD: AtomicI32 = AtomicI32::new(-1);
pub static WARNS_WHEN_FULL: AtomicBool = AtomicBool::new(true);
static WAKEUP_ERROR: AtomicI32 = AtomicI32::new(0);

/// The Python handler of each signal, once one has been set.
struct Handlers([Field<Option<Value>>; SIGNAL_COUNT as usize]);

impl Default for Handlers {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Field::default()))
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        for (number, handler) in (0..).zip(&self.0) {
            if handler.get().is_some_and(|handler| handler.as_int().is_none()) {
                RECEIVER.store(ptr::null_mut(), SeqCst);
                _ = set_action(number, libc::SIG_DFL, libc::SA_ONSTACK);
            }
        }
    }
}

extern "C" fn on_signal(number: i32) {
    let interrupted_errno = Errno::last();
    ARRIVED.fetch_or(1 << (number - 1), SeqCst);
    let fd = WAKEUP_FD.load(SeqCst);
    if fd >= 0
        && let Err(Errno(errno)) = descriptor::write(fd, &[number as u8])
        && (errno != libc::EAGAIN || WARNS_WHEN_FULL.load(SeqCst))
    {
        WAKEUP_ERROR.store(errno, SeqCst);
    }
    // SAFETY: an interpreter withdraws the pointer when it is dropped, and `interrupt` touches only atomics.
    unsafe { RECEIVER.load(SeqCst).as_ref() }.inspect(|vm| vm.interrupt(Interrupt::SIGNAL));
    interrupted_errno.set();
}

pub fn action(number: i32) -> SysResult<libc::sigaction> {
    // SAFETY: with no new action, the call only fills in the old one.
    filled(|old: &mut libc::sigaction| unsafe { libc::sigaction(number, ptr::null(), old) })
}

/// `handler` is `SIG_DFL`, `SIG_IGN`, or a handler that has been installed before with such flags.
fn set_action(number: i32, handler: usize, flags: i32) -> SysResult<libc::sigaction> {
    let new = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..Zeroed::zeroed() };
    // SAFETY: the callers in this module pass only valid handlers.
    filled(|old: &mut libc::sigaction| unsafe { libc::sigaction(number, &new, old) })
}

/// It allocates nothing, so a forked child may call it.
pub fn restore_default(number: i32) {
    _ = set_action(number, libc::SIG_DFL, 0);
}

/// Does now what an exec will do.
pub fn restore_caught_signals() {
    let is_caught = |&number: &i32| {
        action(number).is_ok_and(|action| !matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN))
    };
    (1..SIGNAL_COUNT).filter(is_caught).for_each(restore_default);
}

/// The handler may raise its own signal again, and is not shielded from it.
pub fn set_native_handler(number: i32, handler: extern "C" fn(i32)) -> SysResult<()> {
    set_action(number, handler as usize, libc::SA_NODEFER | libc::SA_ONSTACK).map(drop)
}

/// Whether system calls go on after the signal's handler, instead of failing.
pub fn set_restart(number: i32, restarts: bool) -> SysResult<()> {
    let old = action(number)?;
    let flags = if restarts { old.sa_flags | libc::SA_RESTART } else { old.sa_flags & !libc::SA_RESTART };
    set_action(number, old.sa_sigaction, flags).map(drop)
}

pub fn check_number(vm: &Vm, number: i32) -> PyResult<usize> {
    if (1..SIGNAL_COUNT).contains(&number) {
        Ok(number as usize)
    } else {
        Err(vm.value_error("signal number out of range"))
    }
}

/// `signal.getsignal`.
pub fn handler(vm: &Vm, number: i32) -> PyResult {
    Ok(vm.state::<Handlers>().0[check_number(vm, number)?].get().unwrap_or_else(|| {
        match action(number).map(|action| action.sa_sigaction) {
            Ok(libc::SIG_DFL) => DEFAULT,
            Ok(libc::SIG_IGN) => IGNORE,
            _ => Value::NONE,
        }
    }))
}

/// `handler` is `DEFAULT`, `IGNORE` or a callable.
pub fn set_handler(vm: &Vm, number: i32, handler: Value) -> PyResult<()> {
    let slot = &vm.state::<Handlers>().0[check_number(vm, number)?];
    let action = if handler.is(&DEFAULT) {
        libc::SIG_DFL
    } else if handler.is(&IGNORE) {
        libc::SIG_IGN
    } else {
        RECEIVER.store(ptr::from_ref(vm).cast_mut(), SeqCst);
        on_signal as extern "C" fn(i32) as usize
    };
    set_action(number, action, libc::SA_ONSTACK).or_raise(vm)?;
    slot.set(Some(handler));
    Ok(())
}

/// Acts as if the signal had arrived, if its handler is in Python.
pub fn simulate(vm: &Vm, number: i32) -> PyResult<()> {
    if vm.is_callable(&handler(vm, number)?) {
        on_signal(number);
    }
    Ok(())
}

/// A child must not handle what was sent to its parent.
pub fn forget_arrivals() {
    ARRIVED.store(0, SeqCst);
}

/// Runs the Python handlers of the signals that have arrived.
#[inline]
pub fn signals(vm: &Vm) -> PyResult<()> {
    if ARRIVED.load(Relaxed) == 0 { Ok(()) } else { run_handlers(vm) }
}

#[cold]
fn run_handlers(vm: &Vm) -> PyResult<()> {
    if !ptr::eq(RECEIVER.load(SeqCst), vm) {
        return Ok(());
    } else if !thread::is_main(vm) {
        vm.pass_signals_on();
        return Ok(());
    }
    if let errno @ 1.. = WAKEUP_ERROR.swap(0, SeqCst) {
        Errno(errno).raise(vm).ignore(vm, "while trying to write to the signal wakeup fd", None);
    }
    for number in 1..SIGNAL_COUNT {
        let bit = 1 << (number - 1);
        if ARRIVED.fetch_and(!bit, SeqCst) & bit == 0 {
            continue;
        }
        let handler = handler(vm, number)?;
        if vm.is_callable(&handler) {
            let result = vm.call(&handler, &[Value::small(number), vm.current_frame().into_value(vm)]);
            // If it raises, the remaining signals wait for the next poll.
            result.inspect_err(|_| vm.interrupt(Interrupt::SIGNAL))?;
        } else {
            let lost = vm.raise::<exc::OSError>(format!("Signal {number} ignored due to race condition"));
            lost.ignore(vm, "while calling signal handler", None);
        }
    }
    Ok(())
}
