//! One interpreter's memory: allocation, release and the cycle collector.

mod audit;
mod collector;
mod generation;
mod mark;
mod pages;
mod release;
mod reserve;
mod teardown;
pub mod weak;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

pub use collector::{Collector, Outcome};
use generation::Generation;
pub(crate) use mark::{Mark, State};
pub(crate) use pages::Bin;
use pages::Pages;
use release::Deferred;
pub(crate) use release::{
    Free, free, free_extensible, free_instance, free_leaf, free_payload, free_plain_instance, release_in_order,
    release_pairs_in_order,
};
pub(crate) use reserve::address_space;
pub use reserve::{Reserve, can_allocate};

use crate::class::Shape;
use crate::native::Payload;
use crate::object::{HEADER_SIZE, Header};
use crate::vm::Interrupt;
use crate::{Class, PyResult, Ref, Value, Vm};

#[derive(Default)]
pub(crate) struct Heap {
    pub pages: Pages,
    pub young: Generation,
    pub middle: Generation,
    /// The size of `young` that asks for a collection.
    pub young_limit: Cell<usize>,
    pub deferred: Deferred,
    pub shortage: reserve::Shortage,
}

impl Heap {
    /// Takes an object out of the collector's sight.
    #[inline(always)]
    pub fn untrack(&self, object: &Header) {
        let mark = object.mark.get();
        if mark.is(State::Young) {
            self.young.remove(mark);
        } else if mark.is(State::Middle) {
            self.middle.remove(mark);
        }
        object.mark.set(mark.moved_to(State::Untracked, 0));
    }
}

impl Vm {
    /// A block of `size` bytes, a multiple of 8, with one reference and nothing after its header.
    ///
    /// # Safety
    /// The caller initialises what `shape` says an object has, before the next poll.
    #[inline(always)]
    pub(crate) unsafe fn allocate<'a>(&self, shape: &Shape, size: usize, tracked: bool) -> Option<&'a Header> {
        // SAFETY: the caller's promise.
        let (object, mark) = unsafe { self.allocate_unwatched(shape, size, tracked) }?;
        if tracked {
            self.watch_newborn(object, mark);
        }
        Some(object)
    }

    /// `allocate`, but the collector does not yet know of the object. It comes with its mark.
    ///
    /// # Safety
    /// As for `allocate`.
    #[inline(always)]
    pub(crate) unsafe fn allocate_unwatched<'a>(
        &self,
        shape: &Shape,
        size: usize,
        is_trackable: bool,
    ) -> Option<(&'a Header, Mark)> {
        let (block, mark) = match Bin::of(size, is_trackable) {
            Some(bin) => (self.heap.pages.allocate(bin), Mark::UNTRACKED),
            None => (self.heap.pages.allocate_large(size)?, Mark::UNTRACKED.with(Mark::LARGE)),
        };
        // SAFETY: the block is fresh, and at least a header long.
        Some((unsafe { initialise(block, mark, shape) }, mark))
    }

    /// A new instance, unless making one would need a call, which handlers avoid. It is not counted in its class.
    ///
    /// # Safety
    /// `shape` is a root shape with no payload, and the caller gives the instance a reference to its class.
    #[inline(always)]
    pub(crate) unsafe fn instantiate_quickly<'a>(&self, shape: &Shape) -> Option<&'a Header> {
        let young = &self.heap.young;
        if !young.has_room() || young.len() >= self.heap.young_limit.get() {
            return None;
        }
        // SAFETY: the block is fresh, and the generation has room.
        unsafe {
            let object = initialise(self.heap.pages.pop(shape.bin?)?, Mark::UNTRACKED, shape);
            young.add_in_room(object, Mark::UNTRACKED, State::Young);
            // Volatile, so that a few stores do not become a call to `memset`.
            let words = usize::from(shape.slot_count) + usize::from(shape.extra_offset != 0);
            (0..words).for_each(|index| object.at::<usize>(HEADER_SIZE).add(index).write_volatile(0));
            Some(object)
        }
    }

    #[inline(always)]
    pub(crate) fn watch_newborn(&self, object: &Header, mark: Mark) {
        self.heap.young.add_marked(object, mark, State::Young);
        if self.heap.young.len() > self.heap.young_limit.get() {
            std::hint::cold_path();
            self.interrupt(Interrupt::COLLECT);
        }
    }

    /// An object of `shape`, complete apart from its payload. `extra` is the length of a tuple's items.
    ///
    /// # Safety
    /// The caller writes the payload before the next poll.
    #[inline(always)]
    pub(crate) unsafe fn allocate_instance<'a>(&self, shape: &Shape, extra: usize) -> Option<&'a Header> {
        // SAFETY: the rest is initialised here, and the payload by the caller.
        unsafe {
            let object = self.allocate(shape, extra.checked_add(shape.size as usize)?, shape.tracked)?;
            shape.initialise_instance(object, extra);
            Some(object)
        }
    }

    /// A new object of `T`'s own class.
    #[inline(always)]
    pub fn alloc<T: Payload>(&self, payload: T) -> Ref<T> {
        let shape = self.native_shape::<T>();
        if !T::IS_BARE {
            return self.alloc_with_shape(shape, payload);
        }
        let payload = in_registers(payload);
        // SAFETY: the payload is all there is, and is written at once.
        unsafe {
            let object = self.allocate(shape, HEADER_SIZE + size_of::<T>().next_multiple_of(8), T::HOLDS_OBJECTS);
            let object = object.unwrap_or_else(|| out_of_memory());
            object.at::<ManuallyDrop<T>>(HEADER_SIZE).write(payload);
            Ref::own(object.word())
        }
    }

    /// A new object of `class`, which is `T`'s class or a subclass.
    #[inline(always)]
    pub fn alloc_as<T: Payload>(&self, class: &Ref<Class>, payload: T) -> PyResult<Ref<T>> {
        let shape = self.shape_for(class, T::def())?;
        Ok(self.alloc_with_shape(shape, payload))
    }

    /// A new object of a class that has no payload.
    pub fn alloc_plain(&self, class: &Ref<Class>) -> PyResult {
        let shape = self.shape_for(class, <crate::Object as crate::NativeType>::def())?;
        // SAFETY: there is no payload to write.
        let object = unsafe { self.allocate_instance(shape, 0) }.ok_or_else(|| self.memory_error())?;
        // SAFETY: a fresh object has one reference.
        Ok(unsafe { object.word().own() })
    }

    #[inline(always)]
    pub(crate) fn alloc_with_shape<T: Payload>(&self, shape: &Shape, payload: T) -> Ref<T> {
        debug_assert!(std::ptr::eq(shape.layout, T::def()));
        let payload = in_registers(payload);
        // SAFETY: the shape's payload is a `T`, which is written at once.
        unsafe {
            let object = self.allocate_instance(shape, 0).unwrap_or_else(|| out_of_memory());
            object.at::<ManuallyDrop<T>>(HEADER_SIZE).write(payload);
            Ref::own(object.word())
        }
    }

    /// The bytes that objects occupy, without the buffers that they own.
    pub fn heap_bytes(&self) -> usize {
        self.heap.pages.bytes()
    }

    /// Gives back the memory that no object occupies.
    pub fn release_spare_memory(&self) {
        self.heap.pages.release_empty_chunks();
    }

    /// How many objects are alive.
    pub fn count_objects(&self) -> usize {
        let mut count = 0;
        self.heap.pages.for_each_object(false, |_| count += 1);
        count
    }
}

/// A payload that unwinding would have to drop waits on the stack, and copying it from there stalls the processor.
#[inline(always)]
fn in_registers<T>(payload: T) -> ManuallyDrop<T> {
    ManuallyDrop::new(payload)
}

/// For allocations whose size the program does not choose.
#[cold]
pub(crate) extern "C" fn out_of_memory() -> ! {
    std::alloc::handle_alloc_error(std::alloc::Layout::new::<Header>())
}

/// # Safety
/// `block` is an unused block.
#[inline(always)]
unsafe fn initialise<'a>(block: NonNull<Header>, mark: Mark, shape: &Shape) -> &'a Header {
    // SAFETY: the caller's promise.
    unsafe {
        block.write(Header { count: Cell::new(1), mark: Cell::new(mark), shape: Cell::new(shape.into()) });
        block.as_ref()
    }
}

impl Value {
    /// Whether the collector is watching this object.
    #[inline(always)]
    pub fn is_tracked(&self) -> bool {
        self.header().is_some_and(|header| !header.mark.get().is(State::Untracked))
    }

    /// Spares an object its finaliser, which has nothing left to do.
    #[inline]
    pub fn waive_finalizer(&self) {
        self.header().inspect(|header| header.mark.set(header.mark.get().with(Mark::FINALIZED)));
    }

    /// Whether the object's finaliser has run.
    pub fn is_finalized(&self) -> bool {
        self.header().is_some_and(|header| header.mark.get().has(Mark::FINALIZED))
    }
}
