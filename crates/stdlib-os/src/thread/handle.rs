//! Starting a thread, and waiting for it.

use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

use keelback_core::prelude::*;

use super::futex::Event;
use super::{Threads, ident, is_finalizing, local, spawn};
use crate::clock::{Deadline, Nanoseconds, Rounding};

/// Stands for one thread, before, while and after it runs.
#[class("_thread._ThreadHandle", methods = [methods])]
#[derive(Default, Trace)]
pub struct Handle {
    /// Zero until it starts.
    ident: Cell<u64>,
    delays_exit: Cell<bool>,
    #[trace(skip)]
    finished: Event,
    #[trace(skip)]
    native: Cell<Option<NativeThread>>,
}

/// Holding it keeps the thread's identifier from being used again.
struct NativeThread {
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl NativeThread {
    /// In a forked child there is no such thread, and its memory may serve another.
    fn take(&mut self) -> Option<JoinHandle<()>> {
        let thread = self.thread.take();
        if self.process == std::process::id() {
            return thread;
        }
        std::mem::forget(thread);
        None
    }
}

impl Drop for NativeThread {
    fn drop(&mut self) {
        self.take();
    }
}

type Call = (Value, Ref<Tuple>, Option<Ref<Dict>>);

fn run(vm: &Vm, this: &Ref<Handle>, (function, positional, keywords): Call) {
    let threads = vm.state::<Threads>();
    threads.count.update(|count| count + 1);
    let result = vm.call_with_dict(&function, positional.items(), keywords.as_deref());
    if vm.catch::<exc::SystemExit, _>(result).is_err() {
        let exception = vm.take_exception();
        let name = vm.repr(&function).map_or_else(|_| "<object repr() failed>".into(), |text| text.to_string());
        vm.restore_exception(exception).ignore(vm, &format!("in thread started by {name}"), None);
    }
    drop((function, positional, keywords));
    local::forget_threads(vm, |thread| thread == ident());
    vm.thread().context.take();
    vm.run_deferred();
    threads.count.update(|count| count.saturating_sub(1));
    this.finish(vm);
}

impl Handle {
    pub fn ident(&self) -> u64 {
        self.ident.get()
    }

    pub fn delays_exit(&self) -> bool {
        self.delays_exit.get()
    }

    /// A handle for a thread that is running already.
    pub fn adopt(vm: &Vm, ident: u64) -> Ref<Self> {
        let this = vm.alloc(Self { ident: ident.into(), ..Self::default() });
        vm.state::<Threads>().running.borrow_mut().push(this.clone());
        this
    }

    pub fn start(vm: &Vm, this: &Ref<Self>, call: Call, is_daemon: bool) -> PyResult<()> {
        if is_finalizing(vm) {
            return Err(vm.raise::<exc::PythonFinalizationError>("can't create new thread at interpreter shutdown"));
        } else if this.ident() != 0 || this.finished.is_set() {
            return Err(vm.runtime_error("thread already started"));
        }
        let handle = this.clone();
        let thread = spawn(vm, move |vm| run(vm, &handle, call))?;
        this.ident.set(thread.as_pthread_t());
        this.delays_exit.set(!is_daemon);
        this.native.set(Some(NativeThread { thread: Some(thread), process: std::process::id() }));
        vm.state::<Threads>().running.borrow_mut().push(this.clone());
        Ok(())
    }

    pub fn finish(&self, vm: &Vm) {
        self.finished.set();
        vm.state::<Threads>().running.borrow_mut().retain(|running| !std::ptr::eq(&**running, self));
    }

    fn check_started(&self, vm: &Vm) -> PyResult<()> {
        if self.ident() == 0 { Err(vm.runtime_error("thread not started")) } else { Ok(()) }
    }

    pub fn join(&self, vm: &Vm, timeout: Option<Nanoseconds>) -> PyResult<()> {
        self.check_started(vm)?;
        if !self.finished.is_set() {
            if self.ident() == ident() {
                return Err(vm.runtime_error("Cannot join current thread"));
            } else if is_finalizing(vm) {
                return Err(vm.raise::<exc::PythonFinalizationError>("cannot join thread at interpreter shutdown"));
            } else if !self.finished.wait(vm, Deadline::after(timeout))? {
                return Ok(());
            }
        }
        if self.ident() != ident()
            && !is_finalizing(vm)
            && let Some(thread) = self.native.take().and_then(|mut native| native.take())
        {
            vm.blocking(|| drop(thread.join()));
        }
        Ok(())
    }
}

#[methods(Handle)]
mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Value, _arguments: Args) -> Ref<Handle> {
        vm.alloc(Handle::default())
    }

    #[getter]
    fn ident(this: &Handle) -> u64 {
        this.ident()
    }

    #[method("timeout=None, /")]
    fn join(vm: &Vm, this: &Handle, timeout: Option<&Value>) -> PyResult<()> {
        let timeout =
            timeout.map(|timeout| Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero)).transpose()?;
        this.join(vm, timeout.filter(|timeout| timeout.0 >= 0))
    }

    #[method]
    fn is_done(this: &Handle) -> bool {
        this.finished.is_set()
    }

    #[method]
    fn _set_done(vm: &Vm, this: &Handle) -> PyResult<()> {
        this.check_started(vm).map(|()| this.finish(vm))
    }

    #[slot(repr)]
    fn repr(this: &Handle) -> String {
        format!("<_thread._ThreadHandle object: ident={}>", this.ident())
    }
}
