//! Keeps a few freed small blocks of each size for the main thread.
//!
//! Most small blocks are freed at once, and mimalloc would go on to colder memory before it used them again.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;

const GRAIN: usize = 16;
const SIZES: usize = 32;
const BYTES_OF_A_SIZE: usize = 16 << 10;

/// Free blocks of one size. The first word of each leads to the next.
struct Spares {
    first: Cell<*mut u8>,
    room: Cell<usize>,
}

thread_local! {
    static SPARES: [Spares; SIZES] = const { [const { Spares { first: Cell::new(null_mut()), room: Cell::new(0) } }; _] };
}

/// Nothing frees a thread's spares, so this is for the one that lasts as long as the process.
pub fn keep() {
    SPARES.with(|all| {
        all.iter().zip(1..).for_each(|(spares, grains)| spares.room.set(BYTES_OF_A_SIZE / (grains * GRAIN)))
    });
}

/// For a small block: its place among the spares, and the layout that all blocks there have.
#[inline(always)]
fn small(layout: Layout) -> Option<(usize, Layout)> {
    let index = layout.size().wrapping_sub(1) / GRAIN;
    let rounded = || Layout::array::<usize>((index + 1) * GRAIN / size_of::<usize>()).ok();
    if index < SIZES && layout.align() <= align_of::<usize>() { Some((index, rounded()?)) } else { None }
}

pub struct Sparing<A>(pub A);

// SAFETY: a small block always has its size's rounded layout in the inner allocator, so any such block serves.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Sparing<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take = |spares: &Spares| {
            let block = Some(spares.first.get()).filter(|block| !block.is_null())?;
            // SAFETY: `dealloc` wrote that word.
            spares.first.set(unsafe { block.cast::<*mut u8>().read() });
            spares.room.set(spares.room.get() + 1);
            Some(block)
        };
        let layout = match small(layout) {
            Some((index, _)) if let Some(block) = SPARES.with(|all| take(&all[index])) => return block,
            Some((_, rounded)) => rounded,
            None => layout,
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.alloc(layout) }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.0.alloc_zeroed(small(layout).map_or(layout, |(_, rounded)| rounded)) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let give = |spares: &Spares| {
            spares.room.set(spares.room.get().checked_sub(1)?);
            // SAFETY: the block is free, and has room for a pointer.
            unsafe { block.cast::<*mut u8>().write(spares.first.replace(block)) };
            Some(())
        };
        let layout = match small(layout) {
            Some((index, _)) if SPARES.with(|all| give(&all[index])).is_some() => return,
            Some((_, rounded)) => rounded,
            None => layout,
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which covers the new size. A failure leaves the block as it was.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (small(layout), small(wanted)) {
                (None, None) => self.0.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
