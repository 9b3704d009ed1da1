//! A typed window on another object's bytes. Every item of a view lies within its memory.

use std::ops::Range;
use std::rc::Rc;

use keelback_core::prelude::*;

use super::{Data, Foreign, Pinned, Store};

#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub stride: isize,
}

/// Nearly every view has one axis.
#[derive(Clone)]
enum Axes {
    One(Axis),
    Many(Rc<[Axis]>),
}

#[derive(Clone, Trace)]
pub struct View {
    pub exporter: Value,
    /// The memory is either this,
    frozen: Option<Ref<Bytes>>,
    /// or this.
    #[trace(skip)]
    pinned: Option<Pinned>,
    /// Of the first item.
    pub(crate) offset: usize,
    pub readonly: bool,
    /// In the syntax of `struct`.
    pub format: &'static str,
    pub item_size: usize,
    #[trace(skip)]
    axes: Axes,
}

impl View {
    pub fn of_bytes(bytes: &Ref<Bytes>) -> Self {
        Self {
            exporter: bytes.to_value(),
            frozen: Some(bytes.clone()),
            pinned: None,
            offset: 0,
            readonly: true,
            format: "B",
            item_size: 1,
            axes: Axes::One(Axis { len: bytes.as_slice().len(), stride: 1 }),
        }
    }

    pub fn of_store(exporter: &Value, store: &Store, format: &'static str, item_size: usize) -> Self {
        Self {
            exporter: exporter.clone(),
            frozen: None,
            pinned: Some(store.pin()),
            offset: 0,
            readonly: false,
            format,
            item_size,
            axes: Axes::One(Axis { len: store.len() / item_size, stride: item_size as isize }),
        }
    }

    /// A dense view of the whole of `memory`, whose size is `item_size` times the product of `shape`.
    pub fn of_foreign(
        exporter: &Value,
        memory: Box<dyn Foreign>,
        format: &'static str,
        item_size: usize,
        shape: &[usize],
    ) -> Self {
        let mut stride = item_size;
        let axis = |&len: &usize| {
            let axis = Axis { len, stride: stride as isize };
            stride *= len;
            axis
        };
        let mut axes: Vec<_> = shape.iter().rev().map(axis).collect();
        axes.reverse();
        assert!(stride <= memory.size(), "every item lies within the memory");
        let (exporter, pinned) = (exporter.clone(), Some(Pinned::foreign(memory)));
        let axes = Axes::Many(axes.into());
        Self { exporter, frozen: None, pinned, offset: 0, readonly: false, format, item_size, axes }
    }

    /// The address of the first item, which holds while this view or a clone of it is alive.
    pub fn address(&self) -> usize {
        let frozen = || self.frozen.as_ref().map_or(0, |bytes| bytes.as_slice().as_ptr().expose_provenance());
        self.pinned.as_ref().map_or_else(frozen, Pinned::anchor) + self.offset
    }

    #[inline]
    pub fn axes(&self) -> &[Axis] {
        match &self.axes {
            Axes::One(axis) => std::slice::from_ref(axis),
            Axes::Many(axes) => axes,
        }
    }

    pub(crate) fn set_axes(&mut self, axes: &[Axis]) {
        self.axes = if let [axis] = *axes { Axes::One(axis) } else { Axes::Many(axes.into()) };
    }

    #[inline]
    pub fn byte_count(&self) -> usize {
        self.axes().iter().map(|axis| axis.len).product::<usize>() * self.item_size
    }

    fn is_dense<'a>(&self, mut fastest_first: impl Iterator<Item = &'a Axis>) -> bool {
        let mut stride = self.item_size;
        fastest_first.all(|axis| {
            let fits = axis.len == 1 || axis.stride == stride as isize;
            stride *= axis.len;
            fits
        })
    }

    /// Whether the items lie side by side, with the last index changing fastest.
    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        self.is_dense(self.axes().iter().rev())
    }

    pub fn is_fortran_contiguous(&self) -> bool {
        self.is_dense(self.axes().iter())
    }

    /// The offset of each item, in C's order.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = usize> {
        (0..self.byte_count() / self.item_size).map(|mut rest| {
            self.axes().iter().rev().fold(self.offset, |offset, axis| {
                let index = rest % axis.len;
                rest /= axis.len;
                offset.wrapping_add_signed(index as isize * axis.stride)
            })
        })
    }

    /// A range of the whole memory.
    #[inline]
    pub(crate) fn read(&self, range: Range<usize>) -> Data<'_> {
        match (&self.frozen, &self.pinned) {
            (Some(bytes), _) => Data::Borrowed(&bytes.as_slice()[range]),
            (_, Some(pinned)) => Data::Shared(pinned.snapshot(range), pinned.clone()),
            (None, None) => Data::Borrowed(&[]),
        }
    }

    /// The bytes of a contiguous view of `bytes`.
    pub(super) fn frozen_bytes(&self) -> &[u8] {
        self.frozen.as_ref().map_or(&[], |bytes| &bytes.as_slice()[self.span()])
    }

    /// Writes to the whole memory of a view that is not read-only.
    #[inline]
    pub(crate) fn write<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        self.pinned.as_ref().expect("only a store is exported as writable").write(write)
    }

    pub(crate) fn shares_store(&self, other: &Self) -> bool {
        self.pinned.as_ref().zip(other.pinned.as_ref()).is_some_and(|(ours, theirs)| ours.is(theirs))
    }

    /// Where a contiguous view lies in its memory.
    #[inline]
    pub(crate) fn span(&self) -> Range<usize> {
        self.offset..self.offset + self.byte_count()
    }

    /// The items' bytes, in C's order.
    pub fn to_vec(&self) -> Vec<u8> {
        if self.is_c_contiguous() {
            return self.read(self.span()).to_vec();
        }
        let mut bytes = Vec::with_capacity(self.byte_count());
        self.offsets().for_each(|at| bytes.extend_from_slice(&self.read(at..at + self.item_size)));
        bytes
    }
}
