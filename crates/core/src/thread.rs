//! What each thread has to itself, and the lock that lets one at a time use an interpreter.
//!
//! The running thread's state sits inline in the `Vm`, where handlers reach it without an indirection. Releasing the
//! lock moves it out, and taking the lock moves it back.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use crate::interpreter::tier::Activation;
use crate::interpreter::{Fp, Frame, Stack};
use crate::{Field, Interrupt, PyResult, Ref, Value, Vm, exc};

/// Native stack kept in reserve, for the work between two checks.
const NATIVE_RESERVE: usize = 192 * 1024;

#[repr(C)]
pub struct ThreadState {
    /// How many more Python frames the recursion limit allows.
    pub(crate) frames_left: Cell<i32>,
    /// The innermost frame, as of the last slow path. Nothing else can ask for it.
    pub(crate) frame: Cell<Option<Fp>>,
    /// The exception on its way up, which a `Raised` stands for.
    pub(crate) raised: Field<Option<Value>>,
    /// The exception that the innermost generator, or else the thread itself, is handling.
    pub(crate) handled: Field<Option<Value>>,
    /// What the code outside each running generator is handling, outermost first.
    pub(crate) handled_outside: RefCell<Vec<Option<Value>>>,
    pub(crate) stack: Stack,
    /// The innermost run of compiled code.
    pub(crate) activation: Cell<*const Activation>,
    /// Compiled code spends only the native stack above this, so natives can go about as deep as without it.
    pub(crate) spare_floor: Cell<usize>,
    /// `threading.get_ident()`.
    ident: Cell<usize>,
    /// The `SERIAL` and stack pointer with which a host last came in.
    place: Cell<(u64, usize)>,
    native_floor: Cell<usize>,
    native_size: Cell<usize>,
    /// The limit that `frames_left` was counted from.
    recursion_limit: Cell<i32>,
    /// The ids of the containers whose `repr` is under way.
    pub(crate) in_repr: RefCell<Vec<usize>>,
    /// Whatever the layers above keep for each thread, by a key of their choosing.
    pub locals: Field<Option<Ref<crate::Dict>>>,
    /// The `contextvars` context.
    pub context: Field<Option<Value>>,
    /// The event loop and the task that `asyncio` is running.
    pub running_loop: Field<Option<Value>>,
    pub running_task: Field<Option<Value>>,
    /// The hooks of `sys.set_asyncgen_hooks`.
    pub first_iteration_hook: Field<Option<Value>>,
    pub finalizer_hook: Field<Option<Value>>,
    /// The functions of `sys.settrace` and `sys.setprofile`.
    pub trace_function: Field<Option<Value>>,
    pub profile_function: Field<Option<Value>>,
    /// The observer is running, so this thread's code is not watched.
    pub is_observing: Cell<bool>,
    /// How many frames a new coroutine records of where it was made.
    pub coroutine_origin_depth: Cell<i32>,
}

unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

thread_local! {
    /// Tells threads apart, where an identifier and a stack pass from an old one to a new one. Zero until it is needed.
    static SERIAL: Cell<u64> = const { Cell::new(0) };
}

#[inline(always)]
fn stack_pointer() -> usize {
    let marker = 0u8;
    ptr::from_ref(&marker) as usize
}

impl ThreadState {
    pub(crate) const DEFAULT_RECURSION_LIMIT: i32 = 1000;

    pub(crate) fn for_this_thread(recursion_limit: i32) -> Self {
        let state = Self {
            frames_left: Cell::new(recursion_limit),
            frame: Cell::new(None),
            raised: Field::default(),
            handled: Field::default(),
            handled_outside: RefCell::default(),
            stack: Stack::default(),
            activation: Cell::new(ptr::null()),
            spare_floor: Cell::new(0),
            ident: Cell::new(0),
            place: Cell::default(),
            native_floor: Cell::new(0),
            native_size: Cell::new(0),
            recursion_limit: Cell::new(recursion_limit),
            in_repr: RefCell::default(),
            locals: Field::default(),
            context: Field::default(),
            running_loop: Field::default(),
            running_task: Field::default(),
            first_iteration_hook: Field::default(),
            finalizer_hook: Field::default(),
            trace_function: Field::default(),
            profile_function: Field::default(),
            is_observing: Cell::new(false),
            coroutine_origin_depth: Cell::new(0),
        };
        state.settle();
        state
    }

    /// Notes the calling thread, and how much native stack it has.
    #[inline]
    fn settle(&self) {
        let size = stacker::remaining_stack().unwrap_or(2 * NATIVE_RESERVE);
        self.ident.set(pthread_self());
        self.native_floor.set(stack_pointer() - size + NATIVE_RESERVE.min(size / 2));
        self.native_size.set(size);
        self.spare_floor.set(stack_pointer() - size / 4);
    }

    /// Whether the caller is just where it was the last time, as a host that calls in a loop is.
    #[inline(always)]
    fn is_settled(&self) -> bool {
        let place = (SERIAL.get(), stack_pointer());
        self.place.replace(place) == place
    }

    #[inline(always)]
    pub(crate) fn has_stack_to_spare(&self) -> bool {
        stack_pointer() > self.spare_floor.get()
    }

    fn swap(&self, other: &Self) {
        self.frames_left.swap(&other.frames_left);
        self.frame.swap(&other.frame);
        self.handled_outside.swap(&other.handled_outside);
        self.stack.swap(&other.stack);
        self.activation.swap(&other.activation);
        self.spare_floor.swap(&other.spare_floor);
        self.ident.swap(&other.ident);
        self.place.swap(&other.place);
        self.native_floor.swap(&other.native_floor);
        self.native_size.swap(&other.native_size);
        self.recursion_limit.swap(&other.recursion_limit);
        self.in_repr.swap(&other.in_repr);
        self.is_observing.swap(&other.is_observing);
        self.coroutine_origin_depth.swap(&other.coroutine_origin_depth);
        self.locals.set(other.locals.replace(self.locals.take()));
        for (ours, theirs) in self.values().into_iter().zip(other.values()) {
            ours.set(theirs.replace(ours.take()));
        }
    }

    fn values(&self) -> [&Field<Option<Value>>; 9] {
        [
            &self.raised,
            &self.handled,
            &self.context,
            &self.running_loop,
            &self.running_task,
            &self.first_iteration_hook,
            &self.finalizer_hook,
            &self.trace_function,
            &self.profile_function,
        ]
    }

    pub(crate) fn drop_values(&self) {
        self.locals.take();
        self.values().into_iter().for_each(|field| drop(field.take()));
    }

    fn adopt_limit(&self, limit: i32) {
        let depth = self.recursion_limit.replace(limit) - self.frames_left.get();
        self.frames_left.set(limit - depth);
    }
}

#[derive(Default)]
pub(crate) struct Lock {
    turn: Mutex<Turn>,
    /// The states of the threads that do not hold the lock. Only the holder looks at them.
    pub parked: RefCell<Vec<*const ThreadState>>,
    /// How many threads could want the lock, apart from its holder. With none, it need not be released.
    rivals: Cell<usize>,
    /// Threads that C code has made may `enter`. Together they count as one rival.
    expects_visitors: Cell<bool>,
    is_kept: Cell<bool>,
    /// A thread that cannot handle signals has taken their interrupt, and the next holder gets it.
    owes_signal: Cell<bool>,
}

/// Whoever finds the lock free takes it, so a short system call costs no switch. But once a thread has waited a whole
/// interval, the lock goes to the one that has waited longest.
#[derive(Default)]
struct Turn {
    is_free: bool,
    is_overdue: bool,
    /// The thread that took the lock last.
    holder: usize,
    waiting: VecDeque<Thread>,
    /// How often a waiting thread has got the lock.
    handovers: u64,
    interval: Option<Duration>,
}

impl Lock {
    fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    fn interval(&self) -> Duration {
        self.interval.unwrap_or(Duration::from_millis(5))
    }
}

/// Carries something to another thread, where it is touched only under the interpreter's lock.
struct UnderLock<T>(T);

// SAFETY: see above; the lock orders every access.
unsafe impl<T> Send for UnderLock<T> {}

impl<T> UnderLock<T> {
    fn open(self) -> T {
        self.0
    }
}

/// Lets C code call back into an interpreter, from any thread, whether or not that thread holds the lock.
#[derive(Clone, Copy)]
pub struct Door(*const Vm);

// SAFETY: until `enter` has the lock, it touches only the lock's own mutex and atomics.
unsafe impl Send for Door {}

impl Door {
    /// Runs `body` under the lock. Inside `blocking` it continues the thread's own state; a strange thread gets a new one.
    ///
    /// # Safety
    /// The interpreter is alive.
    pub unsafe fn enter<R>(self, body: impl FnOnce(&Vm) -> R) -> R {
        // SAFETY: the caller's promise.
        let (vm, ident) = (unsafe { &*self.0 }, pthread_self());
        let turn = vm.lock.turn();
        let is_held = !turn.is_free && turn.holder == ident;
        drop(turn);
        if is_held {
            return body(vm);
        }
        vm.acquire_lock();
        // SAFETY: a parked state stays where it is until its thread returns from `blocking`.
        let parked = vm.lock.parked.borrow().iter().map(|&state| unsafe { &*state }).find(|s| s.ident.get() == ident);
        let visitor = ThreadState::for_this_thread(vm.recursion_limit());
        let state = parked.unwrap_or(&visitor);
        vm.lock.parked.borrow_mut().retain(|&other| !ptr::eq(other, state));
        vm.resume_thread(state);
        let result = body(vm);
        if parked.is_none() {
            vm.thread.drop_values();
        }
        vm.run_deferred();
        vm.thread.swap(state);
        vm.lock.parked.borrow_mut().extend(parked.map(ptr::from_ref));
        drop(visitor);
        vm.release_lock();
        result
    }
}

impl Vm {
    pub fn thread(&self) -> &ThreadState {
        &self.thread
    }

    /// Takes the calling thread, and the stack that it is on, for the one that holds the lock.
    #[inline(always)]
    pub fn move_to_this_thread(&self) {
        if !self.thread.is_settled() {
            self.settle_here();
        }
    }

    fn settle_here(&self) {
        static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);
        if SERIAL.get() == 0 {
            SERIAL.set(LAST_SERIAL.fetch_add(1, Relaxed) + 1);
            self.thread.place.take();
        }
        if self.thread.ident.get() != pthread_self() {
            // Callbacks from C ask who holds the lock.
            self.lock.turn().holder = pthread_self();
        }
        self.thread.settle();
    }

    /// Whether any thread that this interpreter started is still running.
    #[inline]
    pub fn has_other_threads(&self) -> bool {
        self.lock.rivals.get() > 0
    }

    /// Each thread's identifier and innermost frame, this thread's first.
    pub fn thread_frames(&self) -> Vec<(usize, Option<Ref<Frame>>)> {
        self.ask_each_thread(|thread| self.innermost_frame_of(thread))
    }

    /// Each thread's identifier and the exception that it is handling, this thread's first.
    pub fn thread_exceptions(&self) -> Vec<(usize, Option<Value>)> {
        let outside = |thread: &ThreadState| thread.handled_outside.borrow().iter().rev().find_map(Clone::clone);
        self.ask_each_thread(|thread| thread.handled.get().or_else(|| outside(thread)))
    }

    /// The `asyncio` task that some thread is running in this event loop.
    pub fn task_running_in(&self, event_loop: &Value) -> Option<Value> {
        let task = |thread: &ThreadState| {
            thread.running_task.get().filter(|_| thread.running_loop.get().is_some_and(|its| its.is(event_loop)))
        };
        self.ask_each_thread(task).into_iter().find_map(|(_, task)| task)
    }

    /// `ask` does not release the lock.
    fn ask_each_thread<T>(&self, ask: impl Fn(&ThreadState) -> T) -> Vec<(usize, T)> {
        let parked = self.lock.parked.borrow().clone();
        // SAFETY: a parked state stays where it is until its thread has the lock again.
        let threads = [&self.thread].into_iter().chain(parked.iter().map(|&thread| unsafe { &*thread }));
        threads.map(|thread| (thread.ident.get(), ask(thread))).collect()
    }

    /// Raises `RecursionError` when the native stack is low. Whatever recurses natively calls this, so a host's limits
    /// are checked here too.
    #[inline(always)]
    pub fn check_stack(&self, activity: &str) -> PyResult<()> {
        if stack_pointer() < self.thread.native_floor.get() {
            Err(self.stack_overflow(activity))
        } else {
            self.check_limits()
        }
    }

    #[cold]
    fn stack_overflow(&self, activity: &str) -> crate::Raised {
        let used = self.thread.native_size.get().saturating_sub(NATIVE_RESERVE) / 1024;
        self.raise::<exc::RecursionError>(format!("Stack overflow (used {used} kB){activity}"))
    }

    #[inline]
    pub fn recursion_limit(&self) -> i32 {
        self.recursion_limit.get()
    }

    #[inline]
    pub fn recursion_depth(&self) -> i32 {
        self.recursion_limit() - self.thread.frames_left.get()
    }

    /// It stays within the host's.
    pub fn set_recursion_limit(&self, limit: i32) {
        // Compiled code has checked the old limit for all its inlined frames at once.
        self.rebuild_frames();
        let limit = limit.min(self.supervision.depth.get().unwrap_or(i32::MAX));
        self.recursion_limit.set(limit);
        self.thread.adopt_limit(limit);
    }

    pub fn switch_interval(&self) -> Duration {
        self.lock.turn().interval()
    }

    pub fn set_switch_interval(&self, interval: Duration) {
        self.lock.turn().interval = Some(interval);
    }

    fn release_lock(&self) {
        let mut turn = self.lock.turn();
        turn.is_free = true;
        let next = turn.waiting.front().cloned();
        drop(turn);
        next.inspect(Thread::unpark);
    }

    fn acquire_lock(&self) {
        let mut turn = self.lock.turn();
        if turn.is_overdue || !turn.is_free {
            let this = thread::current();
            turn.waiting.push_back(this.clone());
            let (mut since, mut handovers) = (Instant::now(), turn.handovers);
            while !turn.is_free || turn.is_overdue && turn.waiting[0].id() != this.id() {
                if since.elapsed() >= turn.interval() {
                    if turn.handovers == handovers {
                        turn.is_overdue = true;
                        self.interrupt(Interrupt::SWITCH);
                    }
                    (since, handovers) = (Instant::now(), turn.handovers);
                }
                let left = turn.interval().saturating_sub(since.elapsed());
                drop(turn);
                thread::park_timeout(left);
                turn = self.lock.turn();
            }
            turn.waiting.retain(|waiting| waiting.id() != this.id());
            turn.handovers += 1;
            turn.is_overdue = false;
        }
        (turn.is_free, turn.holder) = (false, pthread_self());
    }

    fn resume_thread(&self, state: &ThreadState) {
        self.thread.swap(state);
        self.thread.adopt_limit(self.recursion_limit());
        // The first poll puts this thread's own stack limit in place.
        self.interrupt(if self.lock.owes_signal.take() { Interrupt::SIGNAL } else { Interrupt::empty() });
    }

    /// Runs `work` with the lock released, so that other threads can run Python meanwhile.
    pub fn blocking<R>(&self, work: impl FnOnce() -> R + Send) -> R {
        if self.lock.rivals.get() == 0 || self.lock.is_kept.get() {
            return work();
        }
        self.run_deferred();
        let parked = ThreadState::for_this_thread(0);
        self.thread.swap(&parked);
        self.lock.parked.borrow_mut().push(&raw const parked);
        self.release_lock();
        let result = work();
        self.acquire_lock();
        self.lock.parked.borrow_mut().retain(|&state| !ptr::eq(state, &parked));
        self.resume_thread(&parked);
        result
    }

    /// From now on `blocking` always releases the lock, since a thread that C code has made may want to `enter`.
    pub fn expect_visitors(&self) {
        if !self.lock.expects_visitors.replace(true) {
            self.lock.rivals.update(|count| count + 1);
        }
    }

    /// The way back in, for a callback from C.
    pub fn door(&self) -> Door {
        self.lock.turn().holder = pthread_self();
        Door(self)
    }

    /// This thread never releases the lock again, so the others stay where they are. Shutting down needs that.
    pub fn keep_lock(&self) {
        self.lock.is_kept.set(true);
    }

    /// Asks the next thread that takes the lock to look for signals.
    pub fn pass_signals_on(&self) {
        self.lock.owes_signal.set(true);
    }

    pub(crate) fn let_others_run(&self) {
        self.blocking(|| ());
    }

    /// Runs `body` on a new thread of this interpreter, under its lock.
    ///
    /// # Safety
    /// The interpreter is not dropped while the thread runs.
    pub unsafe fn spawn(
        &self,
        stack_size: usize,
        body: impl FnOnce(&Self) + 'static,
    ) -> std::io::Result<JoinHandle<()>> {
        // A thread that found no room for frames could not even tell its starter so.
        let frames = Some(Stack::reserve(256)).filter(Stack::is_reserved).ok_or(std::io::ErrorKind::OutOfMemory)?;
        let start = UnderLock((ptr::from_ref(self), body, frames));
        let run = move || {
            let (vm, body, frames) = start.open();
            // SAFETY: the caller's promise. Until the lock is ours, only its own mutex and atomics are touched.
            let vm = unsafe { &*vm };
            vm.acquire_lock();
            let state = ThreadState::for_this_thread(vm.recursion_limit());
            state.stack.swap(&frames);
            vm.resume_thread(&state);
            let mut body = Some(body);
            let mut life = || {
                body.take().into_iter().for_each(|body| body(vm));
                vm.thread.drop_values();
                vm.run_deferred();
            };
            match vm.supervision.supervisor.get() {
                Some(supervisor) => (supervisor.around_thread)(vm, &mut life),
                None => life(),
            }
            vm.thread.swap(&state);
            drop(state);
            vm.lock.rivals.update(|count| count.saturating_sub(1));
            vm.release_lock();
        };
        thread::Builder::new().stack_size(stack_size).spawn(run).inspect(|_| self.lock.rivals.update(|count| count + 1))
    }

    /// Runs `fork`, which tells whether it returned in the child. There, the other threads are forgotten.
    pub fn around_fork(&self, fork: impl FnOnce() -> bool) {
        self.quiesce_compiler();
        let mut turn = self.lock.turn();
        if fork() {
            turn.waiting.clear();
            turn.is_overdue = false;
            self.lock.rivals.set(self.lock.expects_visitors.get().into());
            self.lock.parked.borrow_mut().clear();
        }
    }
}
