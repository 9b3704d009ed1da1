//! Counts the memory of one interpreter among many, whichever crate allocates it.
//!
//! Under the global [`Allocator`], each block ends in a pointer to the ledger that it was charged to, or in null. So
//! any thread may free it at any time, and the right account is credited. A ledger lives until its count is zero; the
//! [`Account`] itself holds one byte of that.

mod watch;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

pub use watch::{is_cancelled, watching};

const TAG: usize = size_of::<*const Ledger>();

/// The global allocator that a memory limit needs. It wraps another, and tells whose each block is.
///
/// It adds eight bytes to every block of the process, and counts only those of interpreters that have a limit.
pub struct Allocator<A = System>(A);

impl Allocator {
    /// Wraps the system's allocator.
    pub const SYSTEM: Self = Self(System);
}

impl<A> Allocator<A> {
    /// Wraps an allocator of your choice.
    pub const fn wrapping(inner: A) -> Self {
        Self(inner)
    }
}

struct Ledger {
    used: AtomicUsize,
    limit: AtomicUsize,
    /// Kept free below the limit.
    reserve: AtomicUsize,
    /// The use at which the alarm sounds: halfway from a recent low to the limit.
    watermark: AtomicUsize,
}

/// What a thread charges its allocations to.
struct Session<'a> {
    ledger: &'a Ledger,
    alarm: &'a dyn Fn(),
    may_refuse: Cell<bool>,
    insists: Cell<bool>,
}

thread_local! {
    static SESSION: Cell<*const Session<'static>> = const { Cell::new(ptr::null()) };
}

/// The result is not kept beyond the caller.
#[inline(always)]
fn session<'a>() -> Option<&'a Session<'a>> {
    // SAFETY: `within` takes a session away before it ends.
    unsafe { SESSION.get().as_ref() }
}

#[inline(always)]
fn within<R>(session: Option<&Session>, work: impl FnOnce() -> R) -> R {
    struct Restore(*const Session<'static>);

    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            SESSION.set(self.0);
        }
    }

    let _outer = Restore(SESSION.replace(session.map_or(ptr::null(), ptr::from_ref).cast()));
    work()
}

/// Does `work` at no account's expense.
#[inline(always)]
pub fn uncharged<R>(work: impl FnOnce() -> R) -> R {
    within(None, work)
}

/// Lets a reservation fail if it would pass the limit. `reserve` allocates only fallibly, as `try_reserve` does.
#[inline(always)]
pub fn refusably<R>(reserve: impl FnOnce() -> R) -> R {
    let session = session();
    session.inspect(|session| session.may_refuse.set(!session.insists.get()));
    let result = reserve();
    session.inspect(|session| session.may_refuse.set(false));
    result
}

/// Refuses nothing during `work`, for a caller that cannot report a failure.
#[inline(always)]
pub fn insisting<R>(work: impl FnOnce() -> R) -> R {
    let session = session();
    session.inspect(|session| session.insists.set(true));
    let result = work();
    session.inspect(|session| session.insists.set(false));
    result
}

/// Keeps this much of the limit free, and tells whether there is a limit.
#[inline]
pub fn hold_in_reserve(bytes: usize) -> bool {
    session().inspect(|session| session.ledger.reserve.store(bytes, Relaxed)).is_some()
}

impl Ledger {
    #[inline]
    fn ceiling(&self) -> usize {
        self.limit.load(Relaxed).saturating_sub(self.reserve.load(Relaxed))
    }

    fn watermark_above(&self, used: usize) -> usize {
        let limit = self.ceiling();
        used.saturating_add((limit.saturating_sub(used) / 2).max(limit / 16)).min(limit)
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.used.load(Relaxed).saturating_add(bytes) <= self.ceiling()
    }

    /// # Safety
    /// `ledger` is null, or these bytes were charged to it and have not been credited.
    #[inline(always)]
    unsafe fn credit(ledger: *const Self, bytes: usize) {
        // SAFETY: a ledger lives while anything is charged to it, and came from `System`.
        unsafe {
            if !ledger.is_null() && (*ledger).used.fetch_sub(bytes, AcqRel) == bytes {
                System.dealloc(ledger.cast_mut().cast(), Layout::new::<Self>());
            }
        }
    }
}

impl Session<'_> {
    #[inline]
    fn charge(&self, bytes: usize) -> *const Ledger {
        let ledger = self.ledger;
        let before = ledger.used.fetch_add(bytes, Relaxed);
        let watermark = ledger.watermark.load(Relaxed).min(ledger.watermark_above(before));
        ledger.watermark.store(watermark, Relaxed);
        if before + bytes > watermark {
            (self.alarm)();
        }
        ledger
    }
}

/// Gets a block of `size` bytes and a tag from `allocate`, in place of one of `replaced` bytes.
///
/// # Safety
/// `allocate` gives null or a block of the layout that it is given. If it gives a block, `replaced` is no longer owed.
#[inline(always)]
unsafe fn tagged(
    (size, align): (usize, usize),
    (owner, replaced): (*const Ledger, usize),
    allocate: impl FnOnce(Layout) -> *mut u8,
) -> *mut u8 {
    let session = session();
    let is_refused =
        |session: &Session| session.may_refuse.get() && !session.ledger.has_room(size - replaced.min(size));
    let layout = Layout::from_size_align(size + TAG, align).ok().filter(|_| !session.is_some_and(is_refused));
    let block = layout.map_or(ptr::null_mut(), allocate);
    if !block.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            Ledger::credit(owner, replaced + TAG);
            let ledger = session.map_or(ptr::null(), |session| session.charge(size + TAG));
            block.add(size).cast::<*const Ledger>().write_unaligned(ledger);
        }
    }
    block
}

/// The block's ledger, and the layout that the inner allocator knows it by.
///
/// # Safety
/// `block` came from `tagged`, for `layout`.
#[inline(always)]
unsafe fn untagged(block: *mut u8, layout: Layout) -> (*const Ledger, Layout) {
    // SAFETY: the caller's promise.
    unsafe {
        let whole = Layout::from_size_align_unchecked(layout.size() + TAG, layout.align());
        (block.add(layout.size()).cast::<*const Ledger>().read_unaligned(), whole)
    }
}

// SAFETY: each block is the inner allocator's, always with a tag added to its size.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty.
        unsafe { tagged((layout.size(), layout.align()), (ptr::null(), 0), |whole| self.0.alloc(whole)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty.
        unsafe { tagged((layout.size(), layout.align()), (ptr::null(), 0), |whole| self.0.alloc_zeroed(whole)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            let (ledger, whole) = untagged(block, layout);
            Ledger::credit(ledger, whole.size());
            self.0.dealloc(block, whole);
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            let (ledger, old) = untagged(block, layout);
            tagged((size, layout.align()), (ledger, layout.size()), |new| self.0.realloc(block, old, new.size()))
        }
    }
}

/// The memory of one interpreter, and its limit.
pub struct Account(NonNull<Ledger>);

impl Account {
    /// `None` unless the global allocator is an [`Allocator`].
    pub fn open(limit: usize) -> Option<Self> {
        let [used, limit, reserve, watermark] = [1, limit, 0, limit].map(AtomicUsize::new);
        // SAFETY: the layout is not empty, and is that of what is written.
        let account = unsafe {
            let ledger = NonNull::new(System.alloc(Layout::new::<Ledger>()))?.cast();
            ledger.write(Ledger { used, limit, reserve, watermark });
            Self(ledger)
        };
        let probe = account.charging(&|| (), || black_box(Box::new(0u8)));
        let is_counted = account.used() > 0;
        drop(probe);
        is_counted.then_some(account)
    }

    #[inline(always)]
    fn ledger(&self) -> &Ledger {
        // SAFETY: the account's own byte keeps it alive.
        unsafe { self.0.as_ref() }
    }

    /// Charges what this thread allocates during `work`. `alarm` sounds past the watermark, inside the allocator.
    #[inline(always)]
    pub fn charging<R>(&self, alarm: &dyn Fn(), work: impl FnOnce() -> R) -> R {
        within(
            Some(&Session { ledger: self.ledger(), alarm, may_refuse: Cell::new(false), insists: Cell::new(false) }),
            work,
        )
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.ledger().used.load(Relaxed) - 1
    }

    #[inline]
    pub fn set_limit(&self, limit: usize) {
        self.ledger().limit.store(limit, Relaxed);
    }

    #[inline]
    pub fn has_room(&self, bytes: usize) -> bool {
        self.ledger().has_room(bytes)
    }

    /// Whether use has passed a watermark that lay short of the limit, so that freeing garbage is worth a try.
    pub fn is_pressed(&self) -> bool {
        let watermark = self.ledger().watermark.load(Relaxed);
        self.used() >= watermark && watermark < self.ledger().ceiling()
    }

    /// Takes the present use for the recent low.
    pub fn raise_watermark(&self) {
        self.ledger().watermark.store(self.ledger().watermark_above(self.used()), Relaxed);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        // SAFETY: this is the account's own byte.
        unsafe { Ledger::credit(self.0.as_ptr(), 1) };
    }
}
