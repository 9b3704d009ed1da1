//! `_signal`: handlers, masks and timers.

pub mod delivery;

use std::sync::atomic::Ordering::SeqCst;

use keelback_builtins::struct_sequence;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use self::delivery::{DEFAULT, IGNORE, SIGNAL_COUNT, WAKEUP_FD, WARNS_WHEN_FULL, check_number, signals};
use crate::arguments::{Uid, Unsigned, audit};
use crate::clock::{Deadline, Nanoseconds, Rounding, timeval_seconds};
use crate::sys::{self, Errno, Status, Text, Zeroed, c, constants, descriptor, filled};
use crate::thread;

/// Makes Ctrl-C raise `KeyboardInterrupt`, and a closed pipe or a full quota raise `OSError`, as a command should.
pub fn install_signal_handlers(vm: &Vm) -> PyResult<()> {
    delivery::set_handler(vm, libc::SIGPIPE, IGNORE)?;
    delivery::set_handler(vm, libc::SIGXFSZ, IGNORE)?;
    if delivery::handler(vm, libc::SIGINT)?.is(&DEFAULT) {
        delivery::set_handler(vm, libc::SIGINT, default_handler(vm))?;
    }
    Ok(())
}

/// Ends the process as an unhandled Ctrl-C would, so that a shell sees why it ended.
pub fn exit_by_interrupt() -> ! {
    delivery::restore_default(libc::SIGINT);
    c::kill(c::getpid(), libc::SIGINT);
    c::_exit(128 + libc::SIGINT)
}

#[derive(Default)]
struct DefaultHandler(std::cell::OnceCell<Value>);

/// `default_int_handler`, which start-up needs before the module is imported.
fn default_handler(vm: &Vm) -> Value {
    static FUNCTION: &[keelback_core::native::Member] = interrupt::MEMBERS.members;
    let make = || {
        let [keelback_core::native::Member::Function(def)] = FUNCTION else { return Value::NONE };
        let function = vm.native_function(def, vm.new_module(name!(vm, "_signal")).into());
        function.module.set(name!(vm, "_signal").to_value());
        function.into()
    };
    vm.state::<DefaultHandler>().0.get_or_init(make).clone()
}

#[functions("_signal")]
mod interrupt {
    /// Raise KeyboardInterrupt. This is the handler that SIGINT starts with.
    #[function]
    fn default_int_handler(vm: &Vm, _signalnum: i32, _frame: &Value) -> PyResult {
        Err(vm.raise_with::<exc::KeyboardInterrupt>(&[]))
    }
}

#[class("signal.ItimerError", base = exc::OSError, subclassable, weakrefs)]
pub struct ItimerError;

struct_sequence! {
    /// What is known about a signal that was waited for.
    pub struct SignalInfo = "signal.struct_siginfo" { si_signo, si_code, si_errno, si_pid, si_uid, si_status, si_band }
}

/// The sender's process and user, and a child's status.
pub fn sender(info: &libc::siginfo_t) -> (i32, Uid, i32) {
    // SAFETY: these read plain numbers from a union that was zeroed before the kernel filled it in.
    unsafe { (info.si_pid(), crate::arguments::Id(info.si_uid()), info.si_status()) }
}

fn signal_info(vm: &Vm, info: &libc::siginfo_t) -> Value {
    let (process, user, status) = sender(info);
    // The band shares its place with the process and the user.
    let band = i64::from(process as u32) | i64::from(user.0) << 32;
    let numbers = [info.si_signo, info.si_code, info.si_errno, process].map(Value::small);
    SignalInfo::make(vm, numbers.into_iter().chain([user.into_value(vm), Value::small(status), vm.int(band)]))
}

/// Any iterable of signal numbers.
pub struct SignalSet(pub libc::sigset_t);

impl FromArg<'_> for SignalSet {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        let mut set = libc::sigset_t::zeroed();
        vm.for_each(value, |number| {
            let number = vm.to_saturated(&number)?;
            if !(1..SIGNAL_COUNT as isize).contains(&number) {
                return Err(vm.value_error(format!("signal number {number} out of range [1; {}]", SIGNAL_COUNT - 1)));
            } else if c::sigaddset(&mut set, number as i32) != 0 {
                vm.warn::<exc::RuntimeWarning>(
                    &format!("invalid signal number {number}, please use valid_signals()"),
                    1,
                )?;
            }
            Ok(())
        })?;
        Ok(Self(set))
    }
}

fn to_set(vm: &Vm, set: sys::SysResult<libc::sigset_t>) -> PyResult {
    let set = set.or_raise(vm)?;
    let numbers = (1..SIGNAL_COUNT).filter(|&number| c::sigismember(&set, number) == 1).map(Value::small);
    vm.call(vm.class::<keelback_core::objects::set::Set>().as_value(), &[numbers.collect::<Vec<_>>().into_value(vm)])
}

fn require_main_thread(vm: &Vm, function: &str) -> PyResult<()> {
    let complaint = || vm.value_error(format!("{function} only works in main thread of the main interpreter"));
    thread::is_main(vm).then_some(()).ok_or_else(complaint)
}

fn timer_seconds(vm: &Vm, timer: sys::SysResult<libc::itimerval>) -> PyResult<(f64, f64)> {
    let timer = timer.map_err(|errno| errno.raise_as::<ItimerError>(vm))?;
    Ok((timeval_seconds(timer.it_value), timeval_seconds(timer.it_interval)))
}

/// Signal handlers, masks and timers. The `signal` module is built on this.
#[module("_signal", classes = [ItimerError, SignalInfo])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "default_int_handler", default_handler(vm));
        constants!(vm, dict,
            SIG_BLOCK SIG_UNBLOCK SIG_SETMASK SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGIOT SIGFPE SIGKILL SIGBUS
            SIGSEGV SIGSYS SIGPIPE SIGALRM SIGTERM SIGUSR1 SIGUSR2 SIGCHLD SIGPWR SIGIO SIGURG SIGWINCH SIGPOLL SIGSTOP
            SIGTSTP SIGCONT SIGTTIN SIGTTOU SIGVTALRM SIGPROF SIGXCPU SIGXFSZ SIGSTKFLT ITIMER_REAL ITIMER_VIRTUAL
            ITIMER_PROF SIG_DFL SIG_IGN
        );
        let others = [
            ("NSIG", SIGNAL_COUNT),
            ("SIGCLD", libc::SIGCHLD),
            ("SIGRTMIN", libc::SIGRTMIN()),
            ("SIGRTMAX", libc::SIGRTMAX()),
        ];
        others.into_iter().for_each(|(name, number)| dict.define(vm, name, number));
        Ok(())
    }

    /// Set a signal's handler, and return the old one. It is SIG_IGN, SIG_DFL, or is called with the number and a frame.
    #[function]
    fn signal(vm: &Vm, signalnum: i32, handler: Value) -> PyResult {
        require_main_thread(vm, "signal")?;
        check_number(vm, signalnum)?;
        if !handler.is(&DEFAULT) && !handler.is(&IGNORE) && !vm.is_callable(&handler) {
            return Err(vm.type_error("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object"));
        }
        signals(vm)?;
        let old = delivery::handler(vm, signalnum)?;
        delivery::set_handler(vm, signalnum, handler).map(|()| old)
    }

    /// Return a signal's handler: SIG_IGN, SIG_DFL, a callable, or None if Python did not set it.
    #[function]
    fn getsignal(vm: &Vm, signalnum: i32) -> PyResult {
        delivery::handler(vm, signalnum)
    }

    /// Return the system's description of a signal, or None if it has none.
    #[function]
    fn strsignal(vm: &Vm, signalnum: i32) -> PyResult<Option<Text<'static>>> {
        check_number(vm, signalnum)?;
        Ok(c::strsignal(signalnum).filter(|text| !text.as_bytes().starts_with(b"Unknown signal")))
    }

    /// Send a signal to this process.
    #[function]
    fn raise_signal(vm: &Vm, signalnum: i32) -> PyResult<()> {
        c::raise(signalnum).done(vm).and_then(|()| signals(vm))
    }

    /// Send a signal to one thread.
    #[function]
    fn pthread_kill(vm: &Vm, thread_id: Unsigned, signalnum: i32) -> PyResult<()> {
        audit!(vm, "signal.pthread_kill", thread_id.0, signalnum)?;
        // SAFETY: the thread is running, and cannot finish while this one holds the interpreter's lock.
        let kill = || unsafe { libc::pthread_kill(thread_id.0, signalnum) };
        Errno::returned(if thread::is_running(vm, thread_id.0) { kill() } else { libc::ESRCH }).or_raise(vm)?;
        signals(vm)
    }

    /// Say whether a signal interrupts system calls, or lets them go on.
    #[function]
    fn siginterrupt(vm: &Vm, signalnum: i32, flag: i32) -> PyResult<()> {
        check_number(vm, signalnum)?;
        delivery::set_restart(signalnum, flag == 0).or_raise(vm)
    }

    /// Have each signal's number written to a non-blocking descriptor, or with -1 to none. Return the old descriptor.
    #[function("fd, /, *, warn_on_full_buffer=True")]
    fn set_wakeup_fd(vm: &Vm, fd: i32, warn_on_full_buffer: bool) -> PyResult<i32> {
        require_main_thread(vm, "set_wakeup_fd")?;
        if fd != -1 && descriptor::is_blocking(fd).or_raise(vm)? {
            return Err(vm.value_error(format!("the fd {fd} must be in non-blocking mode")));
        }
        WARNS_WHEN_FULL.store(warn_on_full_buffer, SeqCst);
        Ok(WAKEUP_FD.swap(fd, SeqCst))
    }

    /// Have SIGALRM sent after this many seconds, and return what was left of the previous alarm.
    #[function]
    fn alarm(seconds: i32) -> u32 {
        c::alarm(seconds as u32)
    }

    /// Start a timer that fires after `seconds` and then every `interval`. Return the old pair.
    #[function("which, seconds, interval=0.0, /")]
    fn setitimer(vm: &Vm, which: i32, seconds: &Value, interval: &Value) -> PyResult<(f64, f64)> {
        let convert =
            |seconds| Nanoseconds::from_seconds(vm, seconds, Rounding::AwayFromZero).map(Nanoseconds::timeval);
        let new = libc::itimerval { it_value: convert(seconds)?, it_interval: convert(interval)? };
        timer_seconds(vm, filled(|old| c::setitimer(which, &new, old)))
    }

    /// Return the seconds until a timer fires, and its interval.
    #[function]
    fn getitimer(vm: &Vm, which: i32) -> PyResult<(f64, f64)> {
        timer_seconds(vm, filled(|timer| c::getitimer(which, timer)))
    }

    /// Sleeps until some signal is delivered.
    #[function]
    fn pause(vm: &Vm) -> PyResult<()> {
        vm.blocking(|| c::pause());
        signals(vm)
    }

    /// Change which signals this thread blocks, and return the old set.
    #[function]
    fn pthread_sigmask(vm: &Vm, how: i32, mask: SignalSet) -> PyResult {
        let old = filled(|old| Errno::returned(c::pthread_sigmask(how, &mask.0, old)));
        signals(vm).and_then(|()| to_set(vm, old))
    }

    /// Return the signals that have arrived while blocked.
    #[function]
    fn sigpending(vm: &Vm) -> PyResult {
        to_set(vm, filled(|set| c::sigpending(set)))
    }

    /// Return the signals that a program may use.
    #[function]
    fn valid_signals(vm: &Vm) -> PyResult {
        to_set(vm, filled(|set| c::sigfillset(set)))
    }

    /// Wait for one of the signals, and return its number. Its handler does not run.
    #[function]
    fn sigwait(vm: &Vm, sigset: SignalSet) -> PyResult<i32> {
        let mut number = 0;
        sys::blocking(vm, || Errno::returned(c::sigwait(&sigset.0, &mut number))).map(|()| number)
    }

    /// Like `sigwait`, and return what is known about the signal.
    #[function]
    fn sigwaitinfo(vm: &Vm, sigset: SignalSet) -> PyResult<Option<Value>> {
        wait_for(vm, &sigset, Deadline::NEVER)
    }

    /// Like `sigwaitinfo`, and return None after `timeout` seconds.
    #[function]
    fn sigtimedwait(vm: &Vm, sigset: SignalSet, timeout: &Value) -> PyResult<Option<Value>> {
        let timeout =
            Some(Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero)?).filter(|timeout| timeout.0 >= 0);
        wait_for(
            vm,
            &sigset,
            Deadline::after(Some(timeout.ok_or_else(|| vm.value_error("timeout must be non-negative"))?)),
        )
    }

    fn wait_for(vm: &Vm, set: &SignalSet, deadline: Deadline) -> PyResult<Option<Value>> {
        let wait = || filled(|info| c::sigtimedwait(&set.0, info, deadline.left().map(Nanoseconds::timespec).as_ref()));
        match sys::attempt(vm, wait)? {
            Err(Errno(libc::EAGAIN)) => Ok(None),
            info => Ok(Some(signal_info(vm, &info.or_raise(vm)?))),
        }
    }
}
