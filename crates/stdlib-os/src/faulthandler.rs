//! `faulthandler`: writing the threads' Python stacks to a descriptor, on a crash, a signal or a timeout.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt::Write;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};

use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use crate::arguments::Fileno;
use crate::clock::{Deadline, Nanoseconds, Rounding};
use crate::signal::delivery;
use crate::sys::{Text, Zeroed, c, descriptor};
use crate::thread::{self, Event};

const DEEPEST: usize = 100;
const LONGEST_NAME: usize = 500;
const FATAL_SIGNALS: [(i32, &str); 5] = [
    (libc::SIGBUS, "Bus error"),
    (libc::SIGILL, "Illegal instruction"),
    (libc::SIGFPE, "Floating-point exception"),
    (libc::SIGABRT, "Aborted"),
    (libc::SIGSEGV, "Segmentation fault"),
];

/// The interpreter that reports a crash, and how.
static REPORTER: AtomicPtr<Vm> = AtomicPtr::new(ptr::null_mut());
static REPORT_FD: AtomicI32 = AtomicI32::new(libc::STDERR_FILENO);
static REPORTS_ALL_THREADS: AtomicBool = AtomicBool::new(true);
static REPORTS_C_STACK: AtomicBool = AtomicBool::new(true);

#[derive(Default)]
struct State {
    /// Keeps the descriptor for crashes open.
    crash_file: Field<Option<Value>>,
    cancel_watchdog: RefCell<Option<Rc<Event>>>,
}

impl Drop for State {
    fn drop(&mut self) {
        module::disable_with(self);
    }
}

fn write_all(fd: i32, text: &str) {
    let mut rest = text.as_bytes();
    while let Ok(count @ 1..) = descriptor::write(fd, rest) {
        rest = &rest[count..];
    }
}

fn escaped(name: &Str) -> String {
    let escape = |code: u32| match code {
        0x20..0x7f => char::from(code as u8).into(),
        ..0x20 | 0x7f..0x100 => format!("\\x{code:02x}"),
        0x100..0x1_0000 => format!("\\u{code:04x}"),
        _ => format!("\\U{code:08x}"),
    };
    let shown = name.as_wtf8().code_points().take(LONGEST_NAME).map(|code_point| escape(code_point.to_u32()));
    shown.chain((name.len() > LONGEST_NAME).then(|| "...".into())).collect()
}

fn describe_stack(vm: &Vm, title: &str, innermost: Option<Ref<Frame>>) -> String {
    let mut text = format!(
        "{title} (most recent call first):\n{}",
        if innermost.is_none() { "  <no Python frame>\n" } else { "" }
    );
    let mut frames = std::iter::successors(innermost, |frame| frame.back(vm));
    for frame in frames.by_ref().take(DEEPEST) {
        let (code, line) = (frame.code(), frame.line().map_or("???".into(), |line| line.to_string()));
        _ = writeln!(text, "  File \"{}\", line {line} in {}", escaped(&code.filename.get()), escaped(&code.name));
    }
    text + frames.next().map_or("", |_| "  ...\n")
}

/// `is_watchdog` leaves this thread out.
fn dump(vm: &Vm, fd: i32, all_threads: bool, is_watchdog: bool) {
    if !all_threads {
        return write_all(fd, &describe_stack(vm, "Stack", vm.current_frame()));
    }
    let threads = vm.thread_frames().into_iter().enumerate().skip(is_watchdog.into()).rev();
    let stacks = threads.map(|(index, (ident, frame))| {
        describe_stack(vm, &format!("{} {ident:#018x}", if index == 0 { "Current thread" } else { "Thread" }), frame)
    });
    write_all(fd, &stacks.collect::<Vec<_>>().join("\n"));
}

/// Where some machine code lies: its file, and its offset from a symbol or else in that file.
fn describe_address(address: *mut c_void) -> Option<String> {
    let mut found = libc::Dl_info::zeroed();
    // SAFETY: any address may be asked about, and the answer's pointers are null or C strings of a loaded file.
    let [file, symbol] = unsafe {
        libc::dladdr(address, &mut found);
        [found.dli_fname, found.dli_sname].map(|text| Text::from_pointer(text).map(Text::as_bytes))
    };
    let offset = address.addr().wrapping_sub(symbol.map_or(found.dli_fbase, |_| found.dli_saddr).addr());
    let [file, symbol] = [file?, symbol.unwrap_or_default()].map(String::from_utf8_lossy);
    Some(format!("Binary file \"{file}\", at {symbol}+{offset:#x} [{address:p}]"))
}

fn dump_native_stack(fd: i32) {
    let mut addresses = [ptr::null_mut(); 32];
    // SAFETY: the pointer and the length are those of an array.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), addresses.len() as i32) };
    write_all(fd, "Current thread's C stack trace (most recent call first):\n");
    for &address in &addresses[..count as usize] {
        let place = describe_address(address).unwrap_or_else(|| format!("<unknown> [{address:p}]"));
        write_all(fd, &format!("  {place}\n"));
    }
}

/// Ends the process with a signal, and leaves no core file.
fn crash(number: i32) {
    c::prlimit(0, libc::RLIMIT_CORE as i32, Some(&Zeroed::zeroed()), &mut Zeroed::zeroed());
    c::raise(number);
}

extern "C" fn on_crash(number: i32) {
    // A second fault, from reading a damaged heap, then ends the process.
    FATAL_SIGNALS.iter().for_each(|&(number, _)| delivery::restore_default(number));
    let (fd, name) =
        (REPORT_FD.load(SeqCst), FATAL_SIGNALS.iter().find(|signal| signal.0 == number).map_or("", |signal| signal.1));
    ["Fatal Python error: ", name, "\n\n"].into_iter().for_each(|part| write_all(fd, part));
    // SAFETY: the interpreter is alive. Its data may be in any state, but the process is ending either way.
    unsafe { REPORTER.load(SeqCst).as_ref() }.inspect(|vm| dump(vm, fd, REPORTS_ALL_THREADS.load(SeqCst), false));
    if REPORTS_C_STACK.load(SeqCst) {
        write_all(fd, "\n");
        dump_native_stack(fd);
    }
    c::raise(number);
}

/// A file, or else standard error, flushed and with its descriptor.
fn destination(vm: &Vm, file: Option<&Value>) -> PyResult<(Value, i32)> {
    let file = file.cloned().or_else(|| vm.sys_attr(name!(vm, "stderr")));
    let file = file.ok_or_else(|| vm.runtime_error("lost sys.stderr"))?;
    if file.is_none() {
        return Err(vm.runtime_error("sys.stderr is None"));
    } else if file.as_int().is_some_and(|fd| fd.saturated() < 0) {
        return Err(vm.value_error("file is not a valid file descriptor"));
    }
    let Fileno(fd) = Fileno::of(vm, &file)?;
    vm.catch::<exc::Exception, _>(vm.call_method(&file, name!(vm, "flush"), &[]))?;
    Ok((file, fd))
}

/// The handler that `register` gives a signal.
#[class("faulthandler.dumper", methods = [dumper])]
#[derive(Trace)]
struct Dumper {
    destination: (Value, i32),
    all_threads: bool,
    chains: bool,
    previous: Value,
}

#[methods(Dumper)]
mod dumper {
    #[call]
    fn call(vm: &Vm, this: &Dumper, number: i32, frame: Value) -> PyResult<()> {
        dump(vm, this.destination.1, this.all_threads, false);
        if this.chains && vm.is_callable(&this.previous) {
            vm.call(&this.previous, &[Value::small(number), frame])?;
        } else if this.chains {
            let ours = delivery::handler(vm, number)?;
            delivery::set_handler(vm, number, this.previous.clone())?;
            c::raise(number);
            delivery::set_handler(vm, number, ours)?;
        }
        Ok(())
    }
}

/// Writes the Python stacks of the threads on a crash, on a signal or after a timeout.
#[module("faulthandler")]
pub mod module {
    /// Write the stack of this thread, or of all, to a file or a descriptor. The default is standard error.
    #[function("file=None, all_threads=True")]
    fn dump_traceback(vm: &Vm, file: Option<&Value>, all_threads: bool) -> PyResult<()> {
        destination(vm, file).map(|(_, fd)| dump(vm, fd, all_threads, false))
    }

    /// Write this thread's native stack to a file or a descriptor. The default is standard error.
    #[function("file=None")]
    fn dump_c_stack(vm: &Vm, file: Option<&Value>) -> PyResult<()> {
        destination(vm, file).map(|(_, fd)| dump_native_stack(fd))
    }

    /// Crash as a bad address does.
    #[function("release_gil=0, /")]
    fn _sigsegv(vm: &Vm, release_gil: bool) {
        if release_gil { vm.blocking(|| crash(libc::SIGSEGV)) } else { crash(libc::SIGSEGV) }
    }

    /// Crash as `abort` does.
    #[function]
    fn _sigabrt() {
        crash(libc::SIGABRT);
    }

    /// Crash as a division by zero in machine code does.
    #[function]
    fn _sigfpe() {
        crash(libc::SIGFPE);
    }

    /// Have the stacks written when the process crashes.
    #[function("file=None, all_threads=True, c_stack=True")]
    fn enable(vm: &Vm, file: Option<&Value>, all_threads: bool, c_stack: bool) -> PyResult<()> {
        let (file, fd) = destination(vm, file)?;
        vm.state::<State>().crash_file.set(Some(file));
        REPORT_FD.store(fd, SeqCst);
        REPORTS_ALL_THREADS.store(all_threads, SeqCst);
        REPORTS_C_STACK.store(c_stack, SeqCst);
        REPORTER.store(ptr::from_ref(vm).cast_mut(), SeqCst);
        FATAL_SIGNALS.iter().try_for_each(|&(number, _)| delivery::set_native_handler(number, on_crash)).or_raise(vm)
    }

    pub(super) fn disable_with(state: &State) -> bool {
        let was_enabled = state.crash_file.take().is_some();
        if was_enabled {
            FATAL_SIGNALS.iter().for_each(|&(number, _)| delivery::restore_default(number));
            REPORTER.store(ptr::null_mut(), SeqCst);
        }
        was_enabled
    }

    /// Undo `enable`, and tell whether it was in force.
    #[function]
    fn disable(vm: &Vm) -> bool {
        disable_with(vm.state())
    }

    /// Tell whether `enable` is in force.
    #[function]
    fn is_enabled(vm: &Vm) -> bool {
        vm.state::<State>().crash_file.is_set()
    }

    /// Write all the stacks after `timeout` seconds. Then `repeat` that, or `exit` the process with status 1.
    #[function("timeout, repeat=False, file=None, exit=False")]
    fn dump_traceback_later(vm: &Vm, timeout: &Value, repeat: bool, file: Option<&Value>, exit: bool) -> PyResult<()> {
        let timeout = Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero)?;
        if timeout.0 <= 0 {
            return Err(vm.value_error("timeout must be greater than 0"));
        }
        let (destination, cancelled) = (destination(vm, file)?, Rc::new(Event::default()));
        cancel_dump_traceback_later(vm);
        vm.state::<State>().cancel_watchdog.replace(Some(cancelled.clone()));
        let libc::timeval { tv_sec: seconds, tv_usec: fraction } = timeout.timeval();
        let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:06}") };
        let heading = format!("Timeout ({}:{:02}:{:02}{fraction})!\n", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let watch = move |vm: &Vm| {
            let (_file, fd) = &{ destination };
            while matches!(cancelled.wait(vm, Deadline::after(Some(timeout))), Ok(false)) {
                write_all(*fd, &heading);
                dump(vm, *fd, true, true);
                if exit {
                    c::_exit(1);
                } else if !repeat {
                    break;
                }
            }
        };
        thread::spawn(vm, watch).map(drop)
    }

    /// Undo `dump_traceback_later`.
    #[function]
    fn cancel_dump_traceback_later(vm: &Vm) {
        vm.state::<State>().cancel_watchdog.take().inspect(|cancelled| cancelled.set());
    }

    /// Have the stacks written when a signal arrives. With `chain`, its old handler runs too.
    #[function("signum, file=None, all_threads=True, chain=False")]
    fn register(vm: &Vm, signum: i32, file: Option<&Value>, all_threads: bool, chains: bool) -> PyResult<()> {
        unregister(vm, signum)?;
        let (destination, previous) = (destination(vm, file)?, delivery::handler(vm, signum)?);
        let previous = previous.some().cloned().unwrap_or(delivery::DEFAULT);
        delivery::set_handler(vm, signum, vm.alloc(Dumper { destination, all_threads, chains, previous }).into())
    }

    /// Undo `register`, and tell whether it was in force.
    #[function]
    fn unregister(vm: &Vm, signum: i32) -> PyResult<bool> {
        if FATAL_SIGNALS.iter().any(|&(fatal, _)| fatal == signum) {
            return Err(vm.runtime_error(format!("signal {signum} cannot be registered, use enable() instead")));
        }
        let Ok(dumper) = delivery::handler(vm, signum)?.into_ref::<Dumper>() else { return Ok(false) };
        delivery::set_handler(vm, signum, dumper.previous.clone()).map(|()| true)
    }
}
