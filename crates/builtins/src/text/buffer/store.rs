//! The mutable bytes behind `bytearray` and its kin.
//!
//! A reader takes a [`Snapshot`], and a write copies the bytes first if one is still alive. So Python code can run
//! while bytes are being read, and an object can be its own operand. A store that is [`Pinned`] keeps its size.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::{Deref, Range};
use std::rc::Rc;

use keelback_core::objects::SliceIndices;
use keelback_core::prelude::*;
use keelback_text::Buffer;

/// Memory of a fixed size that something else owns, and may change at any time. Readers get copies, unless
/// it can be read in place.
pub trait Foreign {
    fn size(&self) -> usize;

    fn address(&self) -> usize;

    /// `borrower` runs no Python code.
    fn lend(&self, borrower: &mut dyn FnMut(&mut [u8]));

    /// The memory itself, if a range of this length is too much to copy. The answer for a length never changes.
    fn in_place(&self, _len: usize) -> Option<&[u8]> {
        None
    }
}

#[derive(Default)]
struct Contents {
    bytes: RefCell<Rc<Vec<u8>>>,
    /// Bytes before this offset are deleted, which makes a queue cheap.
    start: Cell<usize>,
    /// The bytes must stay at their address, so snapshots are copies.
    is_anchored: Cell<bool>,
    /// Takes the place of `bytes`.
    foreign: Option<Box<dyn Foreign>>,
}

impl Contents {
    #[inline]
    fn len(&self) -> usize {
        self.bytes.borrow().len() - self.start.get()
    }

    #[inline]
    fn snapshot(self: &Rc<Self>, range: Range<usize>) -> Snapshot {
        if self.is_anchored.get() {
            return self.copy(range);
        }
        let start = self.start.get();
        Snapshot(Source::Shared(self.bytes.borrow().clone()), start + range.start..start + range.end)
    }

    #[cold]
    fn copy(self: &Rc<Self>, range: Range<usize>) -> Snapshot {
        if self.in_place(range.len()).is_some() {
            return Snapshot(Source::InPlace(self.clone()), range);
        }
        Snapshot(Source::Shared(Rc::new(self.write(|bytes| bytes[range.clone()].to_vec()))), 0..range.len())
    }

    #[cold]
    fn in_place(&self, len: usize) -> Option<&[u8]> {
        self.foreign.as_ref()?.in_place(len)
    }

    #[inline]
    fn vec(&self) -> RefMut<'_, Vec<u8>> {
        RefMut::map(self.bytes.borrow_mut(), Rc::make_mut)
    }

    #[inline]
    fn write<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        let Some(foreign) = &self.foreign else { return write(&mut self.vec()[self.start.get()..]) };
        let (mut write, mut result) = (Some(write), None);
        foreign.lend(&mut |bytes| result = write.take().map(|write| write(bytes)));
        result.expect("memory is lent once")
    }
}

/// Bytes as they were at one moment.
pub struct Snapshot(Source, Range<usize>);

enum Source {
    Shared(Rc<Vec<u8>>),
    InPlace(Rc<Contents>),
}

impl Deref for Snapshot {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let whole = match &self.0 {
            Source::Shared(bytes) => bytes,
            Source::InPlace(contents) => contents.in_place(self.1.len()).unwrap_or_default(),
        };
        &whole[self.1.clone()]
    }
}

#[derive(Default, Trace)]
pub struct Store(#[trace(skip)] Rc<Contents>);

impl From<Vec<u8>> for Store {
    /// It fills a store that is in place, since moving one that has just been written stalls the processor.
    #[inline(always)]
    fn from(bytes: Vec<u8>) -> Self {
        let store = Self::default();
        *store.0.vec() = bytes;
        store
    }
}

impl Store {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn capacity(&self) -> usize {
        self.0.bytes.borrow().capacity()
    }

    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        self.0.snapshot(0..self.len())
    }

    /// `read` must not run Python code. A snapshot has no such limit.
    #[inline(always)]
    pub fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(&self.0.bytes.borrow()[self.0.start.get()..])
    }

    /// `write` must neither run Python code nor release the lock.
    #[inline]
    pub fn write<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        self.0.write(write)
    }

    pub fn pin(&self) -> Pinned {
        Pinned(self.0.clone())
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    #[inline]
    pub fn check_resizable(&self, vm: &Vm) -> PyResult<()> {
        if self.is_pinned() {
            return Err(vm.raise::<exc::BufferError>("Existing exports of data: object cannot be re-sized"));
        }
        Ok(())
    }

    /// The vector, with room for `more` bytes. Its first `start` bytes are dead.
    #[inline(always)]
    fn resizable(&self, vm: &Vm, more: usize) -> PyResult<RefMut<'_, Vec<u8>>> {
        self.check_resizable(vm)?;
        self.0.is_anchored.set(false);
        let mut bytes = self.0.vec();
        bytes.try_grow(more).or_raise(vm)?;
        Ok(bytes)
    }

    /// Gives memory back once most of it is unused.
    fn trim(&self) {
        let (len, mut bytes) = (self.len(), self.0.vec());
        if len + 64 < bytes.capacity() / 4 || self.0.start.get() > len {
            bytes.drain(..self.0.start.take());
            bytes.shrink_to(2 * len + 64);
        }
    }

    #[inline]
    pub fn extend(&self, vm: &Vm, more: &[u8]) -> PyResult<()> {
        if !more.is_empty() {
            self.resizable(vm, more.len())?.push_text(more);
        }
        Ok(())
    }

    pub fn replace(&self, vm: &Vm, bytes: Vec<u8>) -> PyResult<()> {
        if self.is_pinned() {
            return self.splice(vm, 0..self.len(), &bytes);
        }
        self.0.start.set(0);
        *self.0.vec() = bytes;
        Ok(())
    }

    /// New bytes are zero.
    pub fn resize(&self, vm: &Vm, len: usize) -> PyResult<()> {
        if len != self.len() {
            self.resizable(vm, len.saturating_sub(self.len()))?.resize(self.0.start.get() + len, 0);
            self.trim();
        }
        Ok(())
    }

    pub fn splice(&self, vm: &Vm, range: Range<usize>, new: &[u8]) -> PyResult<()> {
        let (len, end) = (self.len(), range.start + new.len());
        if end > range.end {
            self.resize(vm, len + end - range.end)?;
            self.write(|bytes| bytes.copy_within(range.end..len, end));
        } else if end < range.end {
            let (mut bytes, start) = (self.resizable(vm, 0)?, self.0.start.get());
            if range.start == 0 {
                self.0.start.set(start + range.end - end);
            } else {
                bytes.drain(start + end..start + range.end);
            }
            drop(bytes);
            self.trim();
        }
        self.write(|bytes| bytes[range.start..end].copy_from_slice(new));
        Ok(())
    }

    /// Deletes the items, each of `size` bytes, that a slice selects.
    pub fn delete_slice(&self, vm: &Vm, slice: SliceIndices, size: usize) -> PyResult<()> {
        let len = self.len() / size;
        let (slice, count) = slice.adjust(len);
        if count == 0 {
            return Ok(());
        }
        let step = slice.step.unsigned_abs();
        let first = slice.start as usize - if slice.step < 0 { (count - 1) * step } else { 0 };
        if step == 1 || count == 1 {
            return self.splice(vm, first * size..(first + count) * size, &[]);
        }
        self.check_resizable(vm)?;
        self.write(|bytes| {
            for nth in 0..count {
                let (gone, end) = (first + nth * step, if nth + 1 == count { len } else { first + (nth + 1) * step });
                bytes.copy_within((gone + 1) * size..end * size, (gone - nth) * size);
            }
        });
        self.resize(vm, (len - count) * size)
    }

    /// Repeats the contents in place.
    pub fn repeat(&self, vm: &Vm, times: usize) -> PyResult<()> {
        let (mut filled, total) = (self.len(), self.len().saturating_mul(times));
        self.resize(vm, total)?;
        self.write(|bytes| {
            while filled < total {
                bytes.copy_within(..filled.min(total - filled), filled);
                filled = filled.saturating_mul(2);
            }
        });
        Ok(())
    }
}

/// An export of a store.
#[derive(Clone)]
pub struct Pinned(Rc<Contents>);

impl Pinned {
    pub(super) fn foreign(memory: Box<dyn Foreign>) -> Self {
        Self(Rc::new(Contents { is_anchored: Cell::new(true), foreign: Some(memory), ..Contents::default() }))
    }

    /// Where the bytes are, and will be for as long as they are pinned.
    pub(super) fn anchor(&self) -> usize {
        self.0.is_anchored.set(true);
        let own = || self.write(|bytes| bytes.as_mut_ptr().expose_provenance());
        self.0.foreign.as_ref().map_or_else(own, |foreign| foreign.address())
    }

    #[inline]
    pub(super) fn snapshot(&self, range: Range<usize>) -> Snapshot {
        self.0.snapshot(range)
    }

    #[inline]
    pub(super) fn write<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        self.0.write(write)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
