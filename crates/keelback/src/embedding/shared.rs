//! What an interpreter and its handles share.
//!
//! A thread is *inside* while it has come through the gate, or is one that Python started. Host code runs inside only
//! with the interpreter's own lock held, so at most one thread at a time uses the `Vm` and the `Inside` fields.
//! Between calls the host keeps that lock, and whichever thread passes the gate next takes its place.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use keelback_core::{Interrupt, PyResult, Supervisor, Termination, Value, Vm};
use keelback_stdlib_runtime::abandon_imports;

use super::events::Listener;
use super::grants::{self, Grants};
use super::watchdog::Alarm;
use crate::{Error, Interpreter, Result, life};

/// How long a terminated run waits for Python's threads to end.
const PATIENCE: Duration = Duration::from_millis(40);

pub struct Shared {
    gate: Mutex<()>,
    /// The interpreter, for other threads to interrupt. It is taken away before it is freed.
    remote: Mutex<Option<NonNull<Vm>>>,
    is_closing: AtomicBool,
    /// The roots of handles that were dropped while another thread was inside.
    orphans: Mutex<Vec<usize>>,
    has_orphans: AtomicBool,
    pub alarm: Alarm,
    pub grants: Grants,
    /// Points to this very struct, without owning it.
    view: OnceCell<ManuallyDrop<Interpreter>>,
    inside: Inside,
}

// SAFETY: see the module's comment. `view` is set before any other thread can see it.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

#[derive(Default)]
pub struct Inside {
    vm: Cell<Option<NonNull<Vm>>>,
    roots: RefCell<Roots>,
    /// Host code is running where Python must not.
    is_hushed: Cell<bool>,
    pub time_limit: Cell<Option<Duration>>,
    pub memory_limit: Cell<Option<usize>>,
    /// The bytes of the result that is being converted for the host to keep, if one is.
    pub handed_over: Cell<Option<usize>>,
    pub listener: RefCell<Option<Listener>>,
}

/// The references that handles own. Keeping them here lets the interpreter go before its handles do.
#[derive(Default)]
struct Roots {
    values: Vec<Value>,
    vacant: Vec<usize>,
}

/// One of the interpreters that a thread is inside.
struct Entry {
    shared: *const Shared,
    outer: *const Self,
}

thread_local! {
    static INNERMOST: Cell<*const Entry> = const { Cell::new(ptr::null()) };
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a step when it is dropped, be that in a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Shared {
    /// Takes charge of an interpreter that has run nothing yet.
    pub fn adopt(vm: Box<Vm>, grants: Grants, inside: Inside) -> Interpreter {
        let vm = Box::into_raw(vm);
        inside.vm.set(NonNull::new(vm));
        let (gate, is_closing, orphans, has_orphans, alarm, view) = Default::default();
        let remote = Mutex::new(NonNull::new(vm));
        let shared = Arc::new(Self { gate, remote, is_closing, orphans, has_orphans, alarm, grants, view, inside });
        let context = Arc::as_ptr(&shared);
        let supervisor = Supervisor {
            withholds: |vm, module, member| grants::withholds(Self::of(vm).grants, module, member),
            around_thread: |vm, life| Self::of(vm).entered(vm, life),
            context: context.cast(),
        };
        // SAFETY: the box has just been given up. The view is never dropped, and lies in what it points to.
        unsafe {
            (*vm).supervision.supervisor.get_or_init(|| supervisor);
            shared.view.get_or_init(|| ManuallyDrop::new(Interpreter { shared: Arc::from_raw(context) }));
        }
        Interpreter { shared }
    }

    #[inline(always)]
    pub fn of(vm: &Vm) -> &Self {
        let supervisor = vm.supervision.supervisor.get().expect("a host's code runs only in a host's interpreter");
        // SAFETY: `adopt` set it, and `tear_down` frees the interpreter first or else keeps this for good.
        unsafe { &*supervisor.context.cast() }
    }

    /// Whoever has a `Vm` is inside.
    #[inline(always)]
    pub fn inside(vm: &Vm) -> &Inside {
        &Self::of(vm).inside
    }

    #[inline(always)]
    pub fn interpreter(&self) -> &Interpreter {
        self.view.get().expect("`adopt` sets it")
    }

    #[inline(always)]
    fn is_entered(&self) -> bool {
        // SAFETY: an entry leaves the list before it ends.
        let entry = |entry: *const Entry| unsafe { entry.as_ref() };
        std::iter::successors(entry(INNERMOST.get()), |inner| entry(inner.outer)).any(|each| ptr::eq(each.shared, self))
    }

    #[inline(always)]
    fn listed<R>(&self, work: impl FnOnce() -> R) -> R {
        let entry = Entry { shared: self, outer: INNERMOST.get() };
        let _leave = Finally(|| INNERMOST.set(entry.outer));
        INNERMOST.set(&raw const entry);
        work()
    }

    #[inline(always)]
    fn entered<R>(&self, vm: &Vm, work: impl FnOnce() -> R) -> R {
        self.listed(|| vm.metered(work))
    }

    /// The caller is inside, or holds the gate.
    #[inline(always)]
    fn vm(&self) -> Option<&Vm> {
        // SAFETY: only the outermost entry frees it.
        self.inside.vm.get().map(|vm| unsafe { vm.as_ref() })
    }

    /// Does `work` inside. The outermost call is one run, as the limits count them.
    #[inline(always)]
    pub fn run<R>(&self, work: impl FnOnce(&Vm) -> PyResult<R>) -> Result<R> {
        // SAFETY: as in `is_entered`.
        let is_innermost = unsafe { INNERMOST.get().as_ref() }.is_some_and(|entry| ptr::eq(entry.shared, self));
        match is_innermost.then(|| self.vm()).flatten().filter(|_| !self.inside.is_hushed.get()) {
            Some(vm) => self.attempt(vm, false, work),
            None => self.enter_and_run(work),
        }
    }

    #[inline]
    fn enter_and_run<R>(&self, work: impl FnOnce(&Vm) -> PyResult<R>) -> Result<R> {
        let gate = (!self.is_entered()).then(|| lock(&self.gate));
        let Some(vm) = self.vm().filter(|_| gate.is_none() || !self.is_closing.load(Relaxed)) else {
            return Err(Error::Closed);
        };
        if self.inside.is_hushed.get() {
            return Err(Error::Busy);
        }
        let result = self.run_in(vm, gate.is_some(), work);
        if gate.is_some() && self.is_closing.load(Relaxed) {
            self.tear_down();
        }
        result
    }

    #[inline(always)]
    fn run_in<R>(&self, vm: &Vm, is_outermost: bool, work: impl FnOnce(&Vm) -> PyResult<R>) -> Result<R> {
        let _leave = Finally(|| {
            if is_outermost {
                self.alarm.cancel();
            }
        });
        self.entered(vm, || {
            if is_outermost {
                self.begin_run(vm);
            }
            self.attempt(vm, is_outermost, work)
        })
    }

    #[inline(always)]
    fn attempt<R>(&self, vm: &Vm, is_outermost: bool, work: impl FnOnce(&Vm) -> PyResult<R>) -> Result<R> {
        let depth = vm.recursion_depth();
        let on_panic = Finally(|| {
            if vm.recursion_depth() != depth {
                self.abandon(vm);
            }
        });
        let result = work(vm);
        vm.run_deferred();
        std::mem::forget(on_panic);
        match result {
            Ok(result) if vm.termination().is_none() => Ok(result),
            failed => {
                drop(failed);
                Err(self.explain_failure(vm, is_outermost))
            }
        }
    }

    #[inline(always)]
    fn begin_run(&self, vm: &Vm) {
        vm.move_to_this_thread();
        match self.inside.time_limit.get() {
            Some(limit) => self.start_clock(vm, limit),
            // The watchdog's word about an earlier run may still be waiting.
            None => vm.supervision.deadline.set(None),
        }
        if let Some((limit, account)) = self.inside.memory_limit.get().zip(vm.supervision.account.get()) {
            // A full interpreter gets a little more, so that the host can run the code that empties it.
            account.set_limit(limit);
            if !account.has_room(limit / 64) {
                account.set_limit(limit.saturating_add(limit / 32));
            }
        }
        if self.has_orphans.load(Relaxed) {
            self.release_orphans();
        }
    }

    fn start_clock(&self, vm: &Vm, limit: Duration) {
        let deadline = Instant::now().checked_add(limit);
        vm.supervision.deadline.set(deadline);
        deadline.inspect(|&deadline| self.alarm.set(&self.interpreter().shared, deadline));
    }

    #[cold]
    fn explain_failure(&self, vm: &Vm, is_outermost: bool) -> Error {
        let exception = vm.take_exception();
        // Describing an exception runs Python code, which can meet a limit too.
        let described = vm.termination().is_none().then(|| Error::describe(vm, &exception));
        drop(exception);
        vm.run_deferred();
        let Some(reason) = vm.termination() else { return described.unwrap_or(Error::Closed) };
        drop(described);
        if is_outermost {
            recover(vm, reason);
        }
        if self.is_closing.load(Relaxed) { Error::Closed } else { Error::Limit(reason.into()) }
    }

    /// A panic has gone through Python's frames, so the interpreter is neither used nor freed again.
    #[cold]
    fn abandon(&self, vm: &Vm) {
        drop(vm.terminate(Termination::Stop));
        self.inside.vm.set(None);
        std::mem::forget(self.interpreter().shared.clone());
    }

    /// Runs host code at a moment when Python must not run, and swallows its panic. The caller is inside.
    pub fn hushed(&self, work: impl FnOnce()) {
        let was_hushed = self.inside.is_hushed.replace(true);
        drop(self.listed(|| catch_unwind(AssertUnwindSafe(work))));
        self.inside.is_hushed.set(was_hushed);
    }

    pub fn interrupt(&self, reason: Interrupt) {
        // SAFETY: the interpreter is alive while it is listed here, and `interrupt` touches only atomics.
        lock(&self.remote).inspect(|vm| unsafe { vm.as_ref() }.interrupt(reason));
    }

    /// Ends the interpreter: now, or if this thread is inside, as it leaves.
    pub fn close(&self) {
        self.is_closing.store(true, SeqCst);
        if self.is_entered() {
            return self.interrupt(Interrupt::STOP);
        }
        let _gate = self.try_gate().unwrap_or_else(|| {
            self.interrupt(Interrupt::STOP);
            lock(&self.gate)
        });
        self.tear_down();
    }

    fn try_gate(&self) -> Option<MutexGuard<'_, ()>> {
        match self.gate.try_lock() {
            Ok(gate) => Some(gate),
            Err(TryLockError::Poisoned(gate)) => Some(gate.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The caller holds the gate, and is not inside.
    #[cold]
    fn tear_down(&self) {
        let Some(vm) = self.vm() else { return };
        drop(self.run_in(
            vm,
            true,
            |vm| if vm.has_other_threads() { Err(vm.terminate(Termination::Stop)) } else { Ok(()) },
        ));
        drop(self.run_in(vm, true, |vm| Ok(life::end(vm, || ()))));
        if vm.has_other_threads() {
            // One is stuck in a system call, and will look at the interpreter when that returns.
            return self.abandon(vm);
        }
        let Some(vm) = self.inside.vm.take() else { return };
        lock(&self.remote).take();
        keelback_meter::uncharged(|| {
            drop(self.inside.roots.take());
            // SAFETY: it came from a box, and nothing can reach it any more.
            drop(unsafe { Box::from_raw(vm.as_ptr()) });
            self.hushed(|| drop(self.inside.listener.take()));
        });
    }

    #[cold]
    fn release_orphans(&self) {
        self.has_orphans.store(false, SeqCst);
        let orphans = std::mem::take(&mut *lock(&self.orphans));
        orphans.into_iter().for_each(|index| self.release(index));
    }

    /// The caller is inside.
    #[inline]
    fn release(&self, index: usize) {
        let mut roots = self.inside.roots.borrow_mut();
        // After the interpreter has gone there are no roots.
        let Some(value) = roots.values.get_mut(index).map(std::mem::take) else { return };
        roots.vacant.push(index);
        drop(roots);
        drop(value);
    }
}

/// Makes an interpreter fit to run again, after a termination has reached the host.
fn recover(vm: &Vm, reason: Termination) {
    let start = Instant::now();
    while vm.has_other_threads() && start.elapsed() < PATIENCE {
        vm.blocking(|| thread::sleep(Duration::from_micros(200)));
    }
    abandon_imports(vm);
    if reason == Termination::Memory {
        vm.collector().collect(vm, 2);
        vm.release_spare_memory();
    }
    vm.end_termination();
}

/// A value that any thread may hold, for as long as it likes.
pub struct Root {
    shared: Arc<Shared>,
    /// A copy of the bits of the root at `index`, which is looked at only inside.
    value: ManuallyDrop<Value>,
    /// `IMMEDIATE`, for a value that needs no root.
    index: usize,
}

const IMMEDIATE: usize = usize::MAX;

// SAFETY: the value is touched only inside.
unsafe impl Send for Root {}
// SAFETY: as above.
unsafe impl Sync for Root {}

impl Root {
    #[inline]
    pub fn new(vm: &Vm, value: Value) -> Self {
        let shared = Shared::of(vm);
        // SAFETY: the copy is never dropped.
        let copy = ManuallyDrop::new(unsafe { ptr::read(&raw const value) });
        let mut index = IMMEDIATE;
        if value.reference_count().is_some() {
            let Roots { values, vacant } = &mut *shared.inside.roots.borrow_mut();
            index = vacant.pop().unwrap_or_else(|| {
                values.push(Value::NONE);
                values.len() - 1
            });
            values[index] = value;
        }
        Self { shared: shared.interpreter().shared.clone(), value: copy, index }
    }

    #[inline(always)]
    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    /// `None` if it is another interpreter's.
    #[inline(always)]
    pub fn value<'a>(&'a self, vm: &'a Vm) -> Option<&'a Value> {
        (ptr::eq(Shared::of(vm), &*self.shared) && self.shared.inside.vm.get().is_some()).then_some(&*self.value)
    }

    #[inline(always)]
    pub fn run<R>(&self, work: impl FnOnce(&Vm, &Value) -> PyResult<R>) -> Result<R> {
        self.shared.run(
            #[inline(always)]
            |vm| work(vm, &self.value),
        )
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared) && self.value.is(&other.value)
    }

    pub fn is_none(&self) -> bool {
        self.value.is_none()
    }
}

impl Clone for Root {
    fn clone(&self) -> Self {
        let _gate = (self.index != IMMEDIATE && !self.shared.is_entered()).then(|| lock(&self.shared.gate));
        match (self.index != IMMEDIATE).then(|| self.shared.vm()).flatten() {
            Some(vm) => Self::new(vm, Value::clone(&self.value)),
            None => Self {
                shared: self.shared.clone(),
                // SAFETY: the copy is never dropped, and is an immediate or else never looked into.
                value: unsafe { ptr::read(&raw const self.value) },
                index: IMMEDIATE,
            },
        }
    }
}

impl Drop for Root {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn release_from_outside(shared: &Shared, index: usize) {
            let Some(_gate) = shared.try_gate() else {
                lock(&shared.orphans).push(index);
                return shared.has_orphans.store(true, SeqCst);
            };
            shared.vm().inspect(|vm| shared.entered(vm, || shared.release(index)));
            if shared.is_closing.load(Relaxed) {
                shared.tear_down();
            }
        }

        match self.index {
            IMMEDIATE => {}
            index if self.shared.is_entered() => self.shared.release(index),
            index => release_from_outside(&self.shared, index),
        }
    }
}
