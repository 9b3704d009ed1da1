//! Runs Cranelift on a thread that lives for one unit, so that there is none to wait for at exit or in a fork.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::emit::{Plan, Toolchain};
use crate::memory::Executable;

/// Machine code, with the helpers that it calls.
pub struct Compiled {
    pub code: Executable,
    pub _toolchain: Arc<Toolchain>,
}

pub struct Outcome {
    pub compiled: Result<Compiled, String>,
    pub time: Duration,
    /// Absent if this machine can have none.
    toolchain: Option<Arc<Toolchain>>,
}

#[derive(Default)]
pub struct Worker {
    toolchain: Option<Arc<Toolchain>>,
    running: Option<JoinHandle<Outcome>>,
    finished: Option<Outcome>,
    pub is_unavailable: bool,
}

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// For an allocator that treats the compiler's working memory apart.
#[inline]
pub fn is_worker_thread() -> bool {
    IS_WORKER.get()
}

fn work(toolchain: Option<Arc<Toolchain>>, plan: &Plan, verifies: bool) -> Outcome {
    let start = Instant::now();
    let (compiled, toolchain) = match toolchain.map_or_else(|| Toolchain::new(verifies).map(Arc::new), Ok) {
        Ok(toolchain) => {
            (toolchain.compile(plan).map(|code| Compiled { code, _toolchain: toolchain.clone() }), Some(toolchain))
        }
        Err(reason) => (Err(reason), None),
    };
    Outcome { compiled, time: start.elapsed(), toolchain }
}

/// Starts a thread that no signal is delivered to, since signals must interrupt the program's own system calls.
fn spawn_deaf(job: impl FnOnce() -> Outcome + Send + 'static) -> std::io::Result<JoinHandle<Outcome>> {
    // SAFETY: the sets are plain data, which these calls fill and read. A new thread inherits the mask.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        let handle = thread::Builder::new().name("keelback-jit".into()).spawn(job);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
        handle
    }
}

impl Worker {
    pub fn start(&mut self, plan: Plan) {
        let toolchain = self.toolchain.take();
        let job = move || {
            IS_WORKER.set(true);
            work(toolchain, &plan, false)
        };
        match spawn_deaf(job) {
            Ok(handle) => self.running = Some(handle),
            Err(error) => {
                self.finished =
                    Some(Outcome { compiled: Err(error.to_string()), time: Duration::ZERO, toolchain: None })
            }
        }
    }

    pub fn run_here(&mut self, plan: &Plan, verifies: bool) {
        self.finished = Some(stacker::maybe_grow(1 << 20, 4 << 20, || work(self.toolchain.take(), plan, verifies)));
    }

    pub fn wait(&mut self) {
        let failure = |_| Outcome { compiled: Err("Cranelift panicked".into()), time: Duration::ZERO, toolchain: None };
        self.finished =
            self.running.take().map(|handle| handle.join().unwrap_or_else(failure)).or(self.finished.take());
    }

    pub fn take_outcome(&mut self) -> Option<Outcome> {
        if self.running.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait();
        }
        let mut outcome = self.finished.take()?;
        self.toolchain = outcome.toolchain.take();
        self.is_unavailable = self.toolchain.is_none();
        Some(outcome)
    }
}
