//! `_thread`: the operating system's threads, which take turns under the interpreter's lock.

mod futex;
mod handle;
mod local;
mod lock;

use std::cell::{Cell, RefCell};
use std::thread::JoinHandle;

use keelback_builtins::containers::structs::field;
use keelback_builtins::struct_sequence;
use keelback_core::prelude::*;

pub use self::futex::{Event, Mutex};
use self::handle::Handle;
use self::local::Local;
use self::lock::{Lock, RLock};
use crate::arguments::{OsText, Unsigned, audit};
use crate::signal::delivery;
use crate::sys::{self, Errno, c};

const DEFAULT_STACK_SIZE: usize = 16 << 20;
const SMALLEST_STACK_SIZE: usize = 128 << 10;
const LONGEST_NAME: usize = 15;

struct Threads {
    /// The thread that made the interpreter, or that forked.
    main: Cell<u64>,
    /// Those that have been started or adopted, and have not finished.
    running: RefCell<Vec<Ref<Handle>>>,
    /// How many are inside their function.
    count: Cell<usize>,
    stack_size: Cell<usize>,
    forks: Cell<u32>,
    is_finalizing: Cell<bool>,
}

impl Default for Threads {
    fn default() -> Self {
        let (running, count, stack_size, forks, is_finalizing) = Default::default();
        Self { main: ident().into(), running, count, stack_size, forks, is_finalizing }
    }
}

/// `threading.get_ident()`.
#[inline]
pub fn ident() -> u64 {
    c::pthread_self()
}

pub fn is_main(vm: &Vm) -> bool {
    vm.state::<Threads>().main.get() == ident()
}

pub fn others_are_running(vm: &Vm) -> bool {
    vm.state::<Threads>().running.borrow().iter().any(|thread| thread.ident() != ident()) || !is_main(vm)
}

pub fn is_running(vm: &Vm, thread: u64) -> bool {
    let threads = vm.state::<Threads>();
    thread == threads.main.get() || threads.running.borrow().iter().any(|running| running.ident() == thread)
}

pub fn fork_count(vm: &Vm) -> u32 {
    vm.state::<Threads>().forks.get()
}

pub fn is_finalizing(vm: &Vm) -> bool {
    vm.state::<Threads>().is_finalizing.get()
}

/// Runs `body` on a new thread of this interpreter.
pub fn spawn(vm: &Vm, body: impl FnOnce(&Vm) + 'static) -> PyResult<JoinHandle<()>> {
    let stack_size = Some(vm.state::<Threads>().stack_size.get()).filter(|&size| size > 0);
    // SAFETY: an interpreter is not dropped while it `has_other_threads`.
    let thread = unsafe { vm.spawn(stack_size.unwrap_or(DEFAULT_STACK_SIZE), body) };
    thread.map_err(|_| vm.runtime_error("can't start new thread"))
}

/// From now on no thread can start, and those that are left never run again.
pub fn begin_finalization(vm: &Vm) {
    vm.state::<Threads>().is_finalizing.set(true);
    vm.keep_lock();
}

/// Only the thread that forked exists in the child.
pub fn after_fork_in_child(vm: &Vm) {
    let threads = vm.state::<Threads>();
    threads.main.set(ident());
    threads.forks.update(|forks| forks + 1);
    let gone: Vec<_> = threads.running.borrow_mut().extract_if(.., |thread| thread.ident() != ident()).collect();
    gone.iter().for_each(|thread| thread.finish(vm));
    threads.count.set(threads.count.get().min(threads.running.borrow().len()));
    local::forget_threads(vm, |thread| thread != ident());
}

struct_sequence! {
    /// What `threading.excepthook` is given.
    pub struct ExceptHookArgs = "_thread._ExceptHookArgs" { exc_type, exc_value, exc_traceback, thread }
}

fn report_exception(vm: &Vm, file: &Value, [class, value, traceback, thread]: [Value; 4]) -> PyResult<()> {
    let name = thread.some().map(|thread| vm.find_attr(thread, name!(vm, "name"))).transpose()?.flatten();
    let name = vm.to_str(&name.unwrap_or_else(|| ident().into_value(vm)))?;
    vm.call_method(file, name!(vm, "write"), &[format!("Exception in thread {name}:\n").into_value(vm)])?;
    let options = vm.new_dict();
    options.define(vm, "file", file);
    vm.call_with_dict(&vm.import_attr("traceback", "print_exception")?, &[class, value, traceback], Some(&options))?;
    vm.call_method(file, name!(vm, "flush"), &[]).map(drop)
}

/// Threads and locks at their plainest. The `threading` module is built on this.
#[module("_thread", classes = [Handle, Lock, RLock, Local, ExceptHookArgs])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "LockType", vm.class::<Lock>());
        dict.define(vm, "error", vm.class::<exc::RuntimeError>());
        dict.define(vm, "TIMEOUT_MAX", (i64::MAX / 1_000_000_000) as f64);
        dict.define(vm, "_NAME_MAXLEN", LONGEST_NAME);
        Ok(())
    }

    /// Call `function(*args, **kwargs)` in a new thread, and return the thread's identifier.
    #[function]
    #[function(name = "start_new")]
    fn start_new_thread(vm: &Vm, function: &Value, args: &Value, kwargs: Option<&Value>) -> PyResult<u64> {
        if !vm.is_callable(function) {
            return Err(vm.type_error("first arg must be callable"));
        }
        let positional = args.downcast::<Tuple>().ok_or_else(|| vm.type_error("2nd arg must be a tuple"))?;
        let not_dict = || vm.type_error("optional 3rd arg must be a dictionary");
        let keywords = kwargs.map(|kwargs| kwargs.downcast::<Dict>().ok_or_else(not_dict)).transpose()?;
        audit!(vm, "_thread.start_new_thread", function, args, kwargs)?;
        let handle = vm.alloc(Handle::default());
        Handle::start(vm, &handle, (function.clone(), positional.clone(), keywords.cloned()), true)?;
        Ok(handle.ident())
    }

    /// Call `function()` in a new thread, and return a handle that can wait for it.
    #[function("function, handle=None, daemon=True")]
    fn start_joinable_thread(vm: &Vm, function: &Value, handle: Option<&Value>, daemon: bool) -> PyResult<Ref<Handle>> {
        if !vm.is_callable(function) {
            return Err(vm.type_error("thread function must be callable"));
        }
        let not_handle = || vm.type_error("'handle' must be a _ThreadHandle");
        let given = handle.map(|handle| handle.downcast::<Handle>().cloned().ok_or_else(not_handle)).transpose()?;
        audit!(vm, "_thread.start_joinable_thread", function, i32::from(daemon), handle)?;
        let handle = given.unwrap_or_else(|| vm.alloc(Handle::default()));
        Handle::start(vm, &handle, (function.clone(), vm.empty_tuple().clone(), None), daemon)?;
        Ok(handle)
    }

    #[function]
    fn _make_thread_handle(vm: &Vm, ident: &Value) -> PyResult<Ref<Handle>> {
        ident.as_int().ok_or_else(|| vm.type_error("ident must be an integer"))?;
        Ok(Handle::adopt(vm, Unsigned::new(vm, ident)?.0))
    }

    /// Wait for every thread that is not a daemon.
    #[function]
    fn _shutdown(vm: &Vm) {
        let is_awaited = |thread: &&Ref<Handle>| thread.delays_exit() && thread.ident() != ident();
        let next = || vm.state::<Threads>().running.borrow().iter().find(is_awaited).cloned();
        while let Some(thread) = next() {
            if let Err(raised) = thread.join(vm, None) {
                return raised.ignore(vm, "while joining a thread in _thread._shutdown()", None);
            }
        }
    }

    /// Return a new lock.
    #[function]
    #[function(name = "allocate")]
    fn allocate_lock(vm: &Vm) -> Ref<Lock> {
        vm.alloc(Lock::default())
    }

    /// Raise SystemExit, which ends a thread silently.
    #[function]
    #[function(name = "exit_thread")]
    fn exit(vm: &Vm) -> PyResult {
        Err(vm.raise_with::<exc::SystemExit>(&[]))
    }

    /// Have the main thread act as if the signal had arrived, if Python handles that signal.
    #[function("signum=2, /")]
    fn interrupt_main(vm: &Vm, signum: i32) -> PyResult<()> {
        delivery::simulate(vm, signum).and_then(|()| delivery::signals(vm))
    }

    /// Return a number that no other running thread has. It may be used again once this thread ends.
    #[function]
    fn get_ident() -> u64 {
        ident()
    }

    /// Return the number by which the kernel knows this thread.
    #[function]
    fn get_native_id() -> i32 {
        c::gettid()
    }

    #[function]
    fn _get_main_thread_ident(vm: &Vm) -> u64 {
        vm.state::<Threads>().main.get()
    }

    /// Return how many threads that Python started are running.
    #[function]
    fn _count(vm: &Vm) -> usize {
        vm.state::<Threads>().count.get()
    }

    /// Return True.
    #[function]
    #[function(name = "_is_main_interpreter")]
    fn daemon_threads_allowed() -> bool {
        true
    }

    /// Set the stack size of new threads, with 0 for the default, and return the old setting.
    #[function("size=0, /")]
    fn stack_size(vm: &Vm, size: isize) -> PyResult<usize> {
        match usize::try_from(size) {
            Err(_) => Err(vm.value_error("size must be 0 or a positive value")),
            Ok(1..SMALLEST_STACK_SIZE) => Err(vm.value_error(format!("size not valid: {size} bytes"))),
            Ok(size) => Ok(vm.state::<Threads>().stack_size.replace(size)),
        }
    }

    /// Give the current thread a name that the operating system shows.
    #[function("name")]
    fn set_name(vm: &Vm, name: &Ref<Str>) -> PyResult<()> {
        let name = keelback_builtins::text::codecs::encode(vm, name, None, "replace")?;
        let name = sys::until_nul(name.as_slice());
        let name = OsText::new(vm, &name[..name.len().min(LONGEST_NAME)].into_value(vm))?;
        // SAFETY: the thread is this one, and the name is a C string.
        Errno::returned(unsafe { libc::pthread_setname_np(ident(), name.0.as_ptr()) }).or_raise(vm)
    }

    #[function]
    fn _get_name(vm: &Vm) -> PyResult {
        let mut name = [0; LONGEST_NAME + 1];
        // SAFETY: the thread is this one, and the pointer and the length are those of an array.
        Errno::returned(unsafe { libc::pthread_getname_np(ident(), name.as_mut_ptr(), name.len()) }).or_raise(vm)?;
        Ok(crate::arguments::file_name(vm, &sys::field_text(&name), false))
    }

    /// Print an exception that ended a thread's `run` method.
    #[function]
    fn _excepthook(vm: &Vm, args: &Value) -> PyResult<()> {
        let args = args.downcast::<Tuple>().filter(|_| args.is_exactly::<ExceptHookArgs>());
        let args = args.ok_or_else(|| vm.type_error("_thread.excepthook argument type must be ExceptHookArgs"))?;
        let parts @ [class, _, _, thread] = &[0, 1, 2, 3].map(|index| field(args, index));
        if class.downcast::<Class>().is_some_and(|class| class.is_subclass(vm.class::<exc::SystemExit>())) {
            return Ok(());
        }
        let file = match vm.sys_attr(name!(vm, "stderr")).filter(|file| !file.is_none()) {
            Some(file) => file,
            None => thread.some().map_or(Ok(Value::NONE), |thread| vm.get_attr(thread, name!(vm, "_stderr")))?,
        };
        file.some().map_or(Ok(()), |file| report_exception(vm, file, parts.clone()))
    }
}
