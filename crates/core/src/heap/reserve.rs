//! What happens when the system has no memory left for an allocation that cannot fail.
//!
//! A host's allocator may hold some back, serve the request from that and send `Interrupt::SHORTAGE`. The next poll
//! then raises `MemoryError`, and what is left of the reserve pays for handling it.

use std::cell::{Cell, OnceCell};

use crate::{Interrupt, PyResult, Vm};

/// Memory that the global allocator holds back.
pub struct Reserve {
    /// Tries to make it whole again, and tells whether it is.
    pub refill: fn() -> bool,
    pub is_nearly_spent: fn() -> bool,
}

#[derive(Default)]
pub(crate) struct Shortage {
    reserve: OnceCell<Reserve>,
    pub is_present: Cell<bool>,
}

/// Whether the system would grant a block just now. A reserve covers those that are too small to ask about.
#[inline(never)]
pub fn can_allocate(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    bytes < 1 << 20 || trial.try_reserve_exact(bytes).is_ok() && std::hint::black_box(trial).is_empty()
}

/// The lower of `ulimit -v` and `ulimit -d`, in bytes.
pub(crate) fn address_space() -> usize {
    unsafe extern "C" {
        safe fn getrlimit(resource: i32, soft_and_hard: &mut [usize; 2]) -> i32;
    }
    const RLIMIT_DATA: i32 = 2;
    const RLIMIT_AS: i32 = 9;
    let soft_limit = |resource| {
        let mut limits = [usize::MAX; 2];
        getrlimit(resource, &mut limits);
        limits[0]
    };
    soft_limit(RLIMIT_DATA).min(soft_limit(RLIMIT_AS))
}

impl Vm {
    pub fn rely_on(&self, reserve: Reserve) {
        self.heap.shortage.reserve.get_or_init(|| reserve);
    }

    /// `check_limits`, for a loop that makes objects and cannot poll. It also ends before the reserve does.
    #[inline(always)]
    pub fn check_memory(&self) -> PyResult<()> {
        #[cold]
        fn slowly(vm: &Vm) -> PyResult<()> {
            let is_spent = vm.heap.shortage.reserve.get().is_some_and(|reserve| (reserve.is_nearly_spent)());
            if is_spent { Err(vm.memory_error()) } else { vm.check_limits() }
        }
        if self.wants_poll() { slowly(self) } else { Ok(()) }
    }

    /// Ends the shortage if enough has been freed, and tells whether it has.
    #[cold]
    pub(crate) fn refill_reserve(&self) -> bool {
        self.release_spare_memory();
        let is_whole = self.heap.shortage.reserve.get().is_none_or(|reserve| (reserve.refill)());
        self.heap.shortage.is_present.set(!is_whole);
        is_whole
    }

    #[cold]
    pub(crate) fn meet_shortage(&self) -> PyResult<()> {
        if self.refill_reserve() {
            return Ok(());
        }
        // A program that catches the error and frees nothing must not get to spend the rest, so every poll raises.
        if self.heap.shortage.reserve.get().is_some_and(|reserve| (reserve.is_nearly_spent)()) {
            self.interrupt(Interrupt::SHORTAGE);
        }
        Err(self.memory_error())
    }
}
