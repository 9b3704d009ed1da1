//! mimalloc, except for huge blocks and the compiler's, and with a reserve for when memory runs out.
//!
//! mimalloc reserves address space without committing to it, so it would grant terabytes and leave the process to be
//! killed when they are touched. The system's allocator refuses what cannot be had, which becomes a `MemoryError`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use keelback_core::heap::Reserve;
use keelback_core::{Interrupt, Vm};
use mimalloc::MiMalloc;

const MIDDLING: usize = 1024;
const SPARSE: usize = 2 << 20;
const HUGE: usize = 256 << 20;
const PIECE: Layout = Layout::new::<[u8; 4 << 20]>();

/// Blocks that are never touched, so they cost only address space. Null where one has been given up.
static RESERVE: [AtomicPtr<u8>; 8] = [const { AtomicPtr::new(null_mut()) }; _];
static INTERPRETER: AtomicPtr<Vm> = AtomicPtr::new(null_mut());

/// Comes before the first allocation. Huge pages would add about 8 MB to every run.
pub fn start() {
    // mimalloc's own way to avoid them is a setting of the process, which children would inherit.
    // SAFETY: there is no other thread yet, and advice changes no contents.
    unsafe {
        libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_allow_thp, 0);
        // The first block makes the first arena, and what is allocated next follows it.
        let first = MiMalloc.alloc(PIECE);
        libc::madvise(first.map_addr(|address| address & !(PIECE.size() - 1)).cast(), HUGE, libc::MADV_NOHUGEPAGE);
        RESERVE[0].store(first, SeqCst);
    }
    refill();
}

/// Keeps mimalloc from giving back its pages one by one, just before the system takes them all.
pub fn finish() {
    // SAFETY: an option is a word that mimalloc may read at any time.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, -1) }
}

/// Unmaps the whole pages among some bytes, and tells which bytes those were.
///
/// # Safety
/// What is read there next may be what the mapping began with.
unsafe fn give_back(bytes: *const [u8]) -> Option<Range<usize>> {
    // SAFETY: the caller's promise. The range lies among the bytes.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = bytes.cast::<u8>().align_offset(page);
        let len = bytes.len().checked_sub(start)? / page * page;
        (libc::madvise(bytes.byte_add(start).cast_mut().cast(), len, libc::MADV_DONTNEED) == 0)
            .then_some(start..start + len)
    }
}

/// Unmaps the embedded library's bytecode, each part of which is read once.
pub fn unmap_bytecode() {
    // SAFETY: it is a constant of the executable, so it comes back from the file as it is.
    unsafe { give_back(keelback_library::BYTECODE) };
}

/// Has a shortage raise `MemoryError` in this interpreter.
pub fn report_to(vm: &Vm) {
    #[derive(Default)]
    struct Withdrawal;

    impl Drop for Withdrawal {
        fn drop(&mut self) {
            INTERPRETER.store(null_mut(), SeqCst);
        }
    }

    vm.state::<Withdrawal>();
    vm.rely_on(Reserve { refill, is_nearly_spent: || missing_pieces().count() >= RESERVE.len() - 2 });
    INTERPRETER.store(ptr::from_ref(vm).cast_mut(), SeqCst);
}

fn missing_pieces() -> impl Iterator<Item = &'static AtomicPtr<u8>> {
    RESERVE.iter().filter(|piece| piece.load(SeqCst).is_null())
}

/// Takes nothing unless a piece's worth is left over, which the program needs in order to carry on.
fn refill() -> bool {
    let mut taken = [null_mut(); RESERVE.len() + 1];
    let taken = &mut taken[..=missing_pieces().count()];
    // SAFETY: the layout is not empty.
    taken.fill_with(|| unsafe { MiMalloc.alloc(PIECE) });
    let is_enough = !taken.contains(&null_mut());
    if is_enough {
        missing_pieces().zip(&mut *taken).for_each(|(piece, block)| *block = piece.swap(*block, SeqCst));
    }
    // SAFETY: these were allocated just now, and are not in the reserve.
    taken.iter().filter(|block| !block.is_null()).for_each(|&block| unsafe { MiMalloc.dealloc(block, PIECE) });
    is_enough
}

#[inline(always)]
fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() { spend_reserve(size, allocate) } else { block }
}

#[cold]
#[inline(never)]
fn spend_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    if size > 2 * PIECE.size() {
        return null_mut();
    }
    // SAFETY: an interpreter withdraws the pointer when it is dropped, and `interrupt` touches only atomics.
    unsafe { INTERPRETER.load(SeqCst).as_ref() }.inspect(|vm| vm.interrupt(Interrupt::SHORTAGE));
    let pieces = RESERVE.iter().map(|piece| piece.swap(null_mut(), SeqCst)).filter(|piece| !piece.is_null());
    let mut attempts = pieces.map(|piece| {
        // SAFETY: the piece was allocated so, and has just left the reserve.
        unsafe { MiMalloc.dealloc(piece, PIECE) };
        allocate()
    });
    attempts.find(|block| !block.is_null()).unwrap_or(null_mut())
}

/// Cranelift makes short-lived blocks of every size. The system's allocator merges them, where mimalloc would keep a
/// page for each size, which adds 2 to 8 MB to the peak.
#[inline(always)]
fn suits_system(size: usize) -> bool {
    size >= MIDDLING && (size >= HUGE || keelback_jit::is_worker_thread())
}

#[inline(always)]
fn allocate(layout: Layout, system: impl Fn() -> *mut u8, mimalloc: impl Fn() -> *mut u8) -> *mut u8 {
    let size = layout.size();
    if suits_system(size) {
        let block = system();
        if !block.is_null() || size >= HUGE {
            return block;
        }
    }
    with_reserve(size, mimalloc)
}

#[inline(always)]
fn is_mimallocs(block: *mut u8, layout: Layout) -> bool {
    // SAFETY: it only looks the address up.
    layout.size() < MIDDLING || unsafe { libmimalloc_sys::mi_any_heap_contains(block.cast()) }
}

/// Codecs ask for tables of megabytes, of which short input touches little, so the system clears those as they are used.
///
/// # Safety
/// The layout is not empty.
unsafe fn zeroed(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promise. The block is private memory, and that advice makes it read as zeros on Linux.
    unsafe {
        if layout.size() < SPARSE || !cfg!(target_os = "linux") {
            return MiMalloc.alloc_zeroed(layout);
        }
        let Some(block) = NonNull::new(MiMalloc.alloc(layout)) else { return null_mut() };
        let whole = ptr::slice_from_raw_parts(block.as_ptr(), layout.size());
        let given_back = give_back(whole).unwrap_or_default();
        block.write_bytes(0, given_back.start);
        block.add(given_back.end).write_bytes(0, layout.size() - given_back.end);
        block.as_ptr()
    }
}

pub struct Allocator;

// SAFETY: a block is only ever given back to the allocator that made it.
unsafe impl GlobalAlloc for Allocator {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { allocate(layout, move || System.alloc(layout), move || MiMalloc.alloc(layout)) }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { allocate(layout, move || System.alloc_zeroed(layout), move || zeroed(layout)) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if is_mimallocs(block, layout) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which covers the new size. A block that changes allocators is copied, and a
        // failure leaves it as it was.
        unsafe {
            match (is_mimallocs(block, layout), suits_system(size)) {
                (true, false) => return with_reserve(size, move || MiMalloc.realloc(block, layout, size)),
                (false, true) => match System.realloc(block, layout, size) {
                    refused if refused.is_null() && size < HUGE => {}
                    resized => return resized,
                },
                _ => {}
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
