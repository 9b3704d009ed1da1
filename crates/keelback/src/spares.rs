//! Keeps a few freed blocks of each size for the main thread.
//!
//! Most blocks are freed at once. mimalloc would go on to colder memory before it used small ones again, and would make
//! and free a page for every few middling ones.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;

const GRAIN: usize = 16;
const SMALL_SIZES: usize = 32;
const LARGEST_SMALL: usize = SMALL_SIZES * GRAIN;
const BYTES_OF_A_SMALL_SIZE: usize = 16 << 10;

/// Middling sizes are mimalloc's own, four for each doubling. They share their room, since few are in use at a time.
const LARGEST_MIDDLING: usize = 32 << 10;
const SIZES: usize = SMALL_SIZES + 4 * (LARGEST_MIDDLING / LARGEST_SMALL).ilog2() as usize;
const MIDDLING_BYTES: usize = 96 << 10;

/// Free blocks of one size. The first word of each leads to the next.
struct Spares {
    first: Cell<*mut u8>,
    /// In blocks, for a small size.
    room: Cell<usize>,
}

impl Spares {
    #[inline(always)]
    fn take(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `give` wrote that word.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// # Safety
    /// The block is free, and of this size.
    #[inline(always)]
    unsafe fn give(&self, block: *mut u8) {
        // SAFETY: every size has room for a pointer.
        unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
    }
}

thread_local! {
    static SPARES: [Spares; SIZES] = const { [const { Spares { first: Cell::new(null_mut()), room: Cell::new(0) } }; _] };
    /// In bytes, for a thread that keeps spares.
    static MIDDLING_ROOM: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Nothing frees a thread's spares, so this is for the one that lasts as long as the process.
pub fn keep() {
    SPARES.with(|all| {
        (0..SMALL_SIZES).for_each(|index| all[index].room.set(BYTES_OF_A_SMALL_SIZE / layout_at(index).size()))
    });
    MIDDLING_ROOM.set(Some(MIDDLING_BYTES));
}

/// A block's place among the spares, if it has one.
#[inline(always)]
const fn index_of(layout: Layout) -> Option<usize> {
    match layout.size().wrapping_sub(1) {
        _ if layout.align() > align_of::<usize>() => None,
        last @ ..LARGEST_SMALL => Some(last / GRAIN),
        last @ ..LARGEST_MIDDLING => {
            Some(SMALL_SIZES + 4 * (last / LARGEST_SMALL).ilog2() as usize + (last >> (last.ilog2() - 2)) % 4)
        }
        _ => None,
    }
}

/// The layout that all blocks at a place have.
#[inline(always)]
const fn layout_at(index: usize) -> Layout {
    let size = match index.checked_sub(SMALL_SIZES) {
        None => (index + 1) * GRAIN,
        Some(step) => (LARGEST_SMALL / 4 * (5 + step % 4)) << (step / 4),
    };
    // SAFETY: these sizes are small, and an alignment is a power of two.
    unsafe { Layout::from_size_align_unchecked(size, align_of::<usize>()) }
}

// Each size has the least place that holds it.
const _: () = {
    let (mut size, mut index) = (1, 0);
    while size <= LARGEST_MIDDLING {
        index += (size > layout_at(index).size()) as usize;
        let Ok(layout) = Layout::from_size_align(size, 1) else { panic!("the size is small") };
        assert!(index < SIZES && index_of(layout).unwrap() == index);
        size += 1;
    }
};

#[inline(always)]
fn rounded(layout: Layout) -> Layout {
    index_of(layout).map_or(layout, layout_at)
}

pub struct Sparing<A>(pub A);

impl<A: GlobalAlloc> Sparing<A> {
    /// When there is no room, all the others go, so that sizes which are out of use do not keep it.
    ///
    /// # Safety
    /// The block is free, and has the layout of that place.
    #[inline(never)]
    unsafe fn give_middling(&self, block: *mut u8, index: usize) {
        let layout = layout_at(index);
        // SAFETY: the caller's promise, which was made for each spare too.
        SPARES.with(|all| unsafe {
            let Some(mut room) = MIDDLING_ROOM.get() else { return self.0.dealloc(block, layout) };
            if room < layout.size() {
                for (index, spares) in all.iter().enumerate().skip(SMALL_SIZES) {
                    std::iter::from_fn(|| spares.take()).for_each(|spare| self.0.dealloc(spare, layout_at(index)));
                }
                room = MIDDLING_BYTES;
            }
            MIDDLING_ROOM.set(Some(room - layout.size()));
            all[index].give(block);
        });
    }
}

// SAFETY: a block with a place always has that place's layout in the inner allocator, so any such block serves.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Sparing<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take = |index: usize, all: &[Spares; SIZES]| {
            all[index].take().inspect(|_| match index {
                ..SMALL_SIZES => all[index].room.update(|room| room + 1),
                _ => MIDDLING_ROOM.set(MIDDLING_ROOM.get().map(|room| room + layout_at(index).size())),
            })
        };
        let spare = index_of(layout).and_then(|index| SPARES.with(|all| take(index, all)));
        // SAFETY: the caller's promise.
        spare.unwrap_or_else(|| unsafe { self.0.alloc(rounded(layout)) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.0.alloc_zeroed(rounded(layout)) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            let give = |spares: &Spares| {
                spares.room.set(spares.room.get().checked_sub(1)?);
                spares.give(block);
                Some(())
            };
            match index_of(layout) {
                Some(index @ SMALL_SIZES..) => self.give_middling(block, index),
                Some(index) if SPARES.with(|all| give(&all[index])).is_some() => {}
                _ => self.0.dealloc(block, rounded(layout)),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which covers the new size. A failure leaves the block as it was.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (index_of(layout), index_of(wanted)) {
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
