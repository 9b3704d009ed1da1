//! Where objects live: 16 KB pages of equal blocks, and a side list of the few large ones.
//!
//! Each page has its own free list, which keeps allocation local in an aged heap. Objects that the collector may track
//! have pages of their own, so it finds the old generation by walking them. A free block has a zero count and mark.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};

use crate::object::Header;

const PAGE_SIZE: usize = 16 * 1024;
/// A bin's first page is cut into blocks a part at a time, since most bins of a short run hold only a few objects.
const PARTS: u8 = 4;
const CHUNK: Layout = match Layout::from_size_align(64 * PAGE_SIZE, PAGE_SIZE) {
    Ok(layout) => layout,
    Err(_) => panic!("pages are a power of two in size"),
};
pub(crate) const LARGEST_SMALL: usize = 1024;

/// Past this many pages, memory is mapped a batch at a time. Earlier ones are mostly first pages, which go partly unused.
const BEFORE_BATCHES: usize = 192;
const BATCH: usize = 8 * PAGE_SIZE;
const BINS: usize = (LARGEST_SMALL / 8 + 1) * 2;

/// A size class, either of trackable objects or of others.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Bin(u16);

impl Bin {
    /// `size` is a multiple of 8.
    #[inline(always)]
    pub const fn of(size: usize, trackable: bool) -> Option<Self> {
        if size <= LARGEST_SMALL { Some(Self((size / 4 + trackable as usize) as u16)) } else { None }
    }

    fn block_size(self) -> usize {
        usize::from(self.0 / 2) * 8
    }
}

#[repr(C)]
struct FreeBlock {
    count_and_mark: u64,
    next: *mut FreeBlock,
}

#[repr(C, align(16))]
struct Page {
    free: Cell<*mut FreeBlock>,
    /// Frees left until the page changes lists: from full to available, or from available to empty.
    countdown: Cell<u32>,
    state: Cell<State>,
    /// How many parts have been cut into blocks. Only a current page has any left.
    parts_cut: Cell<u8>,
    bin: Bin,
    previous: Cell<*const Page>,
    next: Cell<*const Page>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Blocks are taken from this page. Its countdown is not kept.
    Current,
    /// On no list, until enough blocks come back to make it worth a visit.
    Full,
    Available,
    Empty,
}

impl Page {
    fn capacity(&self) -> u32 {
        self.blocks_within(PARTS) as u32
    }

    fn blocks_within(&self, parts: u8) -> usize {
        (PAGE_SIZE / usize::from(PARTS) * usize::from(parts)).saturating_sub(size_of::<Self>()) / self.bin.block_size()
    }

    fn worth_a_visit(&self) -> u32 {
        self.capacity().div_ceil(8)
    }

    /// The blocks that have been cut, from the one with this index on.
    fn blocks(&self, start: usize) -> impl DoubleEndedIterator<Item = *mut FreeBlock> + use<> {
        let (first, size) = (ptr::from_ref(self) as usize + size_of::<Self>(), self.bin.block_size());
        (start..self.blocks_within(self.parts_cut.get())).map(move |index| (first + index * size) as *mut FreeBlock)
    }

    /// Puts the blocks of more parts on the free list.
    fn cut(&self, parts: u8) {
        let start = self.blocks_within(self.parts_cut.replace(self.parts_cut.get() + parts));
        for block in self.blocks(start).rev() {
            // SAFETY: the block lies in the page, and has never been handed out.
            unsafe { block.write(FreeBlock { count_and_mark: 0, next: self.free.replace(block) }) };
        }
    }
}

/// What a large object has in front of its header.
#[repr(C, align(16))]
struct LargePrefix {
    layout: Layout,
    index: usize,
}

pub(crate) struct Pages {
    /// Never null: a bin with no page yet has `exhausted`.
    current: [Cell<*const Page>; BINS],
    available: [Cell<*const Page>; BINS],
    exhausted: Box<Page>,
    all: RefCell<Vec<*const Page>>,
    empty: RefCell<Vec<*mut Page>>,
    chunks: RefCell<Vec<NonNull<u8>>>,
    large: RefCell<Vec<*mut LargePrefix>>,
    bytes: Cell<usize>,
    /// How many objects the collector could have to look at.
    trackable_blocks: Cell<usize>,
    /// How many pages have become empty since empty chunks were last given back.
    newly_empty: Cell<usize>,
}

fn new_page(bin: Bin) -> Page {
    let (free, link) = (Cell::new(ptr::null_mut()), Cell::new(ptr::null()));
    let (countdown, state, parts_cut) = (Cell::new(0), Cell::new(State::Current), Cell::new(0));
    Page { free, countdown, state, parts_cut, bin, previous: link.clone(), next: link }
}

/// One system call costs much less than a fault for each page. Where it fails, the faults do the work.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn map_in(start: *mut u8, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: this advice changes no contents.
    unsafe {
        libc::madvise(start.cast(), len, libc::MADV_POPULATE_WRITE);
    }
}

impl Default for Pages {
    fn default() -> Self {
        let exhausted = Box::new(new_page(Bin(4)));
        Self {
            current: std::array::from_fn(|_| Cell::new(&raw const *exhausted)),
            available: [const { Cell::new(ptr::null()) }; BINS],
            exhausted,
            all: RefCell::default(),
            empty: RefCell::default(),
            chunks: RefCell::default(),
            large: RefCell::default(),
            bytes: Cell::new(0),
            trackable_blocks: Cell::new(0),
            newly_empty: Cell::new(0),
        }
    }
}

impl Pages {
    /// The bytes of the pages in use and of the large objects.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// An uninitialised block, if the bin's current page has one.
    #[inline(always)]
    pub fn pop(&self, bin: Bin) -> Option<NonNull<Header>> {
        // SAFETY: every `Bin` is below `BINS`, and current pages are live.
        let page = unsafe { &*self.current.get_unchecked(usize::from(bin.0)).get() };
        let block = NonNull::new(page.free.get())?;
        // SAFETY: blocks on a free list are `FreeBlock`s.
        page.free.set(unsafe { block.as_ref() }.next);
        Some(block.cast())
    }

    #[inline(always)]
    pub fn allocate(&self, bin: Bin) -> NonNull<Header> {
        self.pop(bin).unwrap_or_else(|| self.allocate_from_another_page(bin))
    }

    /// It cannot unwind, so what is about to go in the block may wait in registers.
    #[cold]
    extern "C" fn allocate_from_another_page(&self, bin: Bin) -> NonNull<Header> {
        let index = usize::from(bin.0);
        // SAFETY: pages on these lists are live.
        let (full, available) = unsafe { (&*self.current[index].get(), self.available[index].get().as_ref()) };
        let is_first = ptr::eq(full, &*self.exhausted);
        if !is_first && full.parts_cut.get() < PARTS {
            full.cut(1);
            return self.allocate(bin);
        }
        if !is_first {
            full.state.set(State::Full);
            full.countdown.set(full.worth_a_visit());
        }
        let page = available
            .inspect(|page| self.unlink(page))
            .unwrap_or_else(|| self.format_page(bin, if is_first { 1 } else { PARTS }));
        page.state.set(State::Current);
        page.countdown.set(u32::MAX);
        self.current[index].set(page);
        self.allocate(bin)
    }

    fn format_page(&self, bin: Bin, parts: u8) -> &Page {
        let memory = self.empty.borrow_mut().pop().unwrap_or_else(|| self.untouched_page());
        // SAFETY: the page's memory is ours and holds no objects.
        let page = unsafe {
            memory.write(new_page(bin));
            &*memory
        };
        page.cut(parts);
        self.bytes.set(self.bytes.get() + PAGE_SIZE);
        self.count_blocks(page, 1);
        page
    }

    /// Under a memory limit, keeps free the two words for each object that a collection needs, and says so.
    fn count_blocks(&self, page: &Page, change: isize) -> bool {
        let trackable = page.capacity() as isize * (page.bin.0 % 2) as isize;
        self.trackable_blocks.update(|count| count.wrapping_add_signed(change * trackable));
        keelback_meter::hold_in_reserve(2 * size_of::<usize>() * self.trackable_blocks.get())
    }

    fn untouched_page(&self) -> *mut Page {
        let (mut all, mut chunks) = (self.all.borrow_mut(), self.chunks.borrow_mut());
        let offset = all.len() * PAGE_SIZE % CHUNK.size();
        if offset == 0 {
            // SAFETY: the layout is not empty.
            let chunk = NonNull::new(unsafe { alloc::alloc(CHUNK) });
            chunks.push(chunk.unwrap_or_else(|| alloc::handle_alloc_error(CHUNK)));
        }
        let page = (chunks[chunks.len() - 1].as_ptr() as usize + offset) as *mut Page;
        all.push(page);
        if all.len() > BEFORE_BATCHES && offset.is_multiple_of(BATCH) {
            map_in(page.cast(), BATCH);
        }
        page
    }

    /// # Safety
    /// `object` came from `allocate` or `pop`, and is no longer used.
    #[inline(always)]
    pub unsafe fn free(&self, object: *const Header) {
        let block = object as *mut FreeBlock;
        // SAFETY: a small block's page begins at the page boundary below it.
        let page = unsafe { &*((object as usize & !(PAGE_SIZE - 1)) as *const Page) };
        #[cfg(feature = "stress")]
        // SAFETY: the block is ours again.
        unsafe {
            block.cast::<u8>().write_bytes(0xd8, page.bin.block_size());
        }
        // SAFETY: the block is ours again.
        unsafe { block.write(FreeBlock { count_and_mark: 0, next: page.free.replace(block) }) };
        page.countdown.set(page.countdown.get() - 1);
        if page.countdown.get() == 0 {
            self.change_lists(page);
        }
    }

    #[cold]
    fn change_lists(&self, page: &Page) {
        match page.state.get() {
            State::Full => {
                page.state.set(State::Available);
                page.countdown.set(page.capacity() - page.worth_a_visit());
                page.previous.set(ptr::null());
                page.next.set(self.available[usize::from(page.bin.0)].replace(page));
                // SAFETY: listed pages are live.
                if let Some(next) = unsafe { page.next.get().as_ref() } {
                    next.previous.set(page);
                }
            }
            State::Available => {
                self.unlink(page);
                page.state.set(State::Empty);
                self.bytes.set(self.bytes.get() - PAGE_SIZE);
                self.empty.borrow_mut().push(ptr::from_ref(page) as usize as *mut Page);
                self.newly_empty.update(|count| count + 1);
                if self.count_blocks(page, -1) && self.newly_empty.get() > (self.all.borrow().len() / 16).max(64) {
                    self.release_empty_chunks();
                }
            }
            State::Current | State::Empty => page.countdown.set(u32::MAX),
        }
    }

    fn unlink(&self, page: &Page) {
        // SAFETY: listed pages are live.
        let (previous, next) = unsafe { (page.previous.get().as_ref(), page.next.get().as_ref()) };
        previous.map_or(&self.available[usize::from(page.bin.0)], |previous| &previous.next).set(page.next.get());
        if let Some(next) = next {
            next.previous.set(page.previous.get());
        }
    }

    pub fn allocate_large(&self, size: usize) -> Option<NonNull<Header>> {
        let layout = Layout::from_size_align(size.checked_add(size_of::<LargePrefix>())?, 16).ok()?;
        // SAFETY: the layout is not empty.
        let prefix = NonNull::new(unsafe { alloc::alloc(layout) })?.cast::<LargePrefix>();
        let mut large = self.large.borrow_mut();
        large.push(prefix.as_ptr());
        self.bytes.set(self.bytes.get() + layout.size());
        // SAFETY: the allocation has room for the prefix, and the object after it.
        unsafe {
            prefix.write(LargePrefix { layout, index: large.len() - 1 });
            Some(prefix.add(1).cast())
        }
    }

    /// # Safety
    /// `object` came from `allocate_large`, and is no longer used.
    pub unsafe fn free_large(&self, object: *const Header) {
        let prefix = (object as usize - size_of::<LargePrefix>()) as *mut LargePrefix;
        let mut large = self.large.borrow_mut();
        // SAFETY: the caller's promise; every listed prefix is live.
        unsafe {
            let LargePrefix { layout, index } = prefix.read();
            large.swap_remove(index);
            if let Some(&moved) = large.get(index) {
                (*moved).index = index;
            }
            self.bytes.set(self.bytes.get() - layout.size());
            alloc::dealloc(prefix.cast(), layout);
        }
    }

    pub fn release_empty_chunks(&self) {
        const PAGES: usize = CHUNK.size() / PAGE_SIZE;
        let (mut all, mut chunks) = (self.all.borrow_mut(), self.chunks.borrow_mut());
        // SAFETY: listed pages are formatted and live.
        let is_empty = |page: &*const Page| unsafe { &**page }.state.get() == State::Empty;
        let mut kept = Vec::with_capacity(all.len());
        let mut groups = all.chunks(PAGES);
        chunks.retain(|chunk| {
            let pages = groups.next().unwrap_or_default();
            let is_spare = pages.iter().all(is_empty);
            if is_spare {
                // SAFETY: it was allocated with this layout, holds no objects, and leaves every list here.
                unsafe { alloc::dealloc(chunk.as_ptr(), CHUNK) };
            } else {
                kept.extend(pages);
            }
            !is_spare
        });
        *self.empty.borrow_mut() = kept.iter().copied().filter(is_empty).map(<*const Page>::cast_mut).collect();
        *all = kept;
        self.newly_empty.set(0);
    }

    /// Shows each live object, or only those that the collector may track. `visit` must not allocate or free objects.
    pub fn for_each_object(&self, only_trackable: bool, mut visit: impl FnMut(&Header)) {
        // SAFETY: listed pages are formatted and live.
        let pages = self.all.borrow().iter().map(|&page| unsafe { &*page }).collect::<Vec<_>>();
        for page in pages {
            if page.state.get() != State::Empty && (page.bin.0 % 2 == 1 || !only_trackable) {
                // SAFETY: a block begins with a header unless its first word is zero.
                page.blocks(0).filter(|&block| unsafe { (*block).count_and_mark } != 0).for_each(|block| {
                    // SAFETY: as above.
                    visit(unsafe { &*block.cast() });
                });
            }
        }
        // SAFETY: a header follows each listed prefix.
        self.large.borrow().iter().for_each(|&prefix| visit(unsafe { &*prefix.add(1).cast() }));
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: each was allocated with this layout, and the interpreter is gone.
        unsafe {
            self.chunks.get_mut().iter().for_each(|chunk| alloc::dealloc(chunk.as_ptr(), CHUNK));
            self.large.get_mut().iter().for_each(|&prefix| alloc::dealloc(prefix.cast(), (*prefix).layout));
        }
    }
}
