//! What a host holds an interpreter to: limits, requests to stop, and what it may reach.
//!
//! Reaching a limit terminates the run. That is sticky until the host ends it: every poll raises, unwinding passes
//! every handler, and no Python function can start.

use std::cell::{Cell, OnceCell};
use std::time::Instant;

use keelback_meter::Account;

use crate::heap::can_allocate;
use crate::native::{Member, NativeDef, SlotDef, SlotFn};
use crate::{Interrupt, PyResult, Raised, Slot, Value, Vm, class, exc};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Termination {
    Stop,
    Time,
    Memory,
    Recursion,
}

/// The host has ended this run.
#[class("Terminated", base = exc::BaseException)]
struct Terminated;

/// How a host takes part in an interpreter's work.
pub struct Supervisor {
    /// Why a native module's function or class is withheld, if it is. With no member, why the module itself is.
    pub withholds: fn(&Vm, module: &str, member: Option<&str>) -> Option<&'static str>,
    /// Runs the whole life of a thread that Python has started.
    pub around_thread: fn(&Vm, &mut dyn FnMut()),
    /// Whatever these two need.
    pub context: *const (),
}

#[derive(Default)]
pub struct Supervision {
    pub supervisor: OnceCell<Supervisor>,
    pub account: OnceCell<Account>,
    /// Looked at after `Interrupt::CLOCK`.
    pub deadline: Cell<Option<Instant>>,
    /// The most frames, whatever `sys.setrecursionlimit` says.
    pub depth: Cell<Option<i32>>,
    /// The most bytes of frames on each thread.
    pub stack_room: Cell<Option<usize>>,
    termination: Cell<Option<Termination>>,
}

/// A request smaller than this waits for the next poll to be checked.
const SMALL_REQUEST: usize = 64 << 10;

impl Vm {
    /// Whether a host can stop this interpreter. Waits and long computations then go in slices, with `check_limits`.
    #[inline]
    pub fn is_supervised(&self) -> bool {
        self.supervision.supervisor.get().is_some()
    }

    #[inline(always)]
    pub fn termination(&self) -> Option<Termination> {
        self.supervision.termination.get()
    }

    /// The first reason stands.
    #[cold]
    pub fn terminate(&self, reason: Termination) -> Raised {
        self.supervision.termination.set(self.termination().or(Some(reason)));
        self.interrupt(Interrupt::empty());
        self.restore_exception(self.bare_exception(self.class::<Terminated>(), self.empty_tuple().clone()))
    }

    /// Lets Python run again. No frame is running on this thread.
    pub fn end_termination(&self) {
        self.thread.raised.take();
        // The handlers that would have put this back were skipped.
        self.thread.handled.take();
        self.run_deferred();
        self.supervision.termination.set(None);
    }

    /// The part of a poll that runs no Python code, so a native can call it in the middle of anything.
    #[inline(always)]
    pub fn check_limits(&self) -> PyResult<()> {
        if self.wants_poll() { self.check_every_limit() } else { Ok(()) }
    }

    #[cold]
    fn check_every_limit(&self) -> PyResult<()> {
        if self.is_supervised() { self.enforce_limits().and_then(|()| self.check_room(0)) } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn enforce_limits(&self) -> PyResult<()> {
        let asked = self.take_interrupts(Interrupt::STOP | Interrupt::CLOCK);
        let is_late = || self.supervision.deadline.get().is_some_and(|deadline| Instant::now() >= deadline);
        match self.termination() {
            Some(reason) => Err(self.terminate(reason)),
            None if asked.contains(Interrupt::STOP) => Err(self.terminate(Termination::Stop)),
            None if asked.contains(Interrupt::CLOCK) && is_late() => Err(self.terminate(Termination::Time)),
            None => Ok(()),
        }
    }

    /// Lets the parser and compiler, which know no interpreter, hear of the limits during `work`.
    pub fn watching<R>(&self, work: impl FnOnce() -> R) -> R {
        keelback_meter::watching(&|| self.check_limits().is_err(), work)
    }

    /// Comes before allocating a size that the program chooses, where that cannot be done with `try_reserve`.
    #[inline(always)]
    pub fn ensure_room(&self, bytes: usize) -> PyResult<()> {
        if bytes < SMALL_REQUEST { Ok(()) } else { self.check_room(bytes) }
    }

    #[inline(always)]
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        bytes < SMALL_REQUEST
            || self.supervision.account.get().map_or_else(|| can_allocate(bytes), |account| account.has_room(bytes))
    }

    #[cold]
    pub(crate) fn check_room(&self, bytes: usize) -> PyResult<()> {
        match self.supervision.account.get() {
            Some(account) if !account.has_room(bytes) => Err(self.terminate(Termination::Memory)),
            None if !can_allocate(bytes) => Err(self.memory_error()),
            _ => Ok(()),
        }
    }

    /// Frees what it can as the limit nears.
    #[cold]
    pub(crate) fn relieve_memory(&self) -> PyResult<()> {
        let Some(account) = self.supervision.account.get() else { return Ok(()) };
        if account.is_pressed() {
            if self.collector.is_enabled() {
                self.collector.collect(self, 2);
            }
            self.release_spare_memory();
            account.raise_watermark();
        }
        self.check_room(0)
    }

    /// Does `work` with this thread's allocations counted against the memory limit, if there is one.
    #[inline(always)]
    pub fn metered<R>(&self, work: impl FnOnce() -> R) -> R {
        match self.supervision.account.get() {
            Some(account) => account.charging(&|| self.interrupt(Interrupt::MEMORY), work),
            None => keelback_meter::uncharged(work),
        }
    }

    /// Where this thread's frames must end. Never zero, which would ask for a poll.
    #[inline(always)]
    pub(crate) fn stack_end(&self) -> usize {
        self.thread.stack.end(self.supervision.stack_room.get())
    }

    /// There is no room for another frame.
    #[cold]
    pub(crate) fn too_deep(&self) -> Raised {
        match self.supervision.depth.get() {
            Some(depth) if self.recursion_depth() >= depth => self.terminate(Termination::Recursion),
            _ => self.raise::<exc::RecursionError>("maximum recursion depth exceeded"),
        }
    }

    /// Why the host withholds a native module, or one of its functions or classes, if it does.
    pub fn withheld(&self, module: &str, member: Option<&str>) -> Option<&'static str> {
        (self.supervision.supervisor.get()?.withholds)(self, module, member)
    }

    /// Raises `PermissionError` if the host withholds this.
    pub fn check_granted(&self, module: &str, member: &str) -> PyResult<()> {
        self.withheld(module, Some(member)).map_or(Ok(()), |why| Err(refuse(self, self.str(why).as_value())))
    }

    /// What takes the place of a withheld function.
    pub fn refusing_function(&self, why: &str) -> Value {
        static REFUSAL: NativeDef = NativeDef {
            name: "withheld",
            doc: "The host has not granted this.",
            text_signature: "($module, /, *args, **kwargs)",
            call: |vm, why, _| Err(refuse(vm, why)),
        };
        self.native_function(&REFUSAL, self.intern(why).into()).into()
    }
}

fn refuse(vm: &Vm, why: &Value) -> Raised {
    const EPERM: i32 = 1;
    vm.raise_with::<exc::PermissionError>(&[Value::small(EPERM), why.clone()])
}

/// The only member of a withheld class.
pub(crate) static REFUSING_NEW: Member = Member::Slot(SlotDef {
    slot: Slot::New,
    function: SlotFn::Call(
        |vm, class, _| {
            let def = class.downcast::<crate::Class>().map(|class| class.payload_def());
            let why = def.and_then(|def| vm.withheld(def.module(), Some(def.short_name())));
            Err(refuse(vm, vm.str(why.unwrap_or("the host has not granted this")).as_value()))
        },
        "*args, **kwargs",
    ),
});
