//! Storage for `tuple`: a length, a hash, and the values after them in the same block.

use std::cell::Cell;
use std::num::NonZeroI64;
use std::vec::Drain;

use super::SliceIndices;
use crate::class::Shape;
use crate::heap::out_of_memory;
use crate::native::{Core, TypeDef};
use crate::object::{HEADER_SIZE, Header};
use crate::{Class, Field, NativeType, PyResult, Ref, Trace, Value, Visitor, Vm, class};

#[class("tuple", core = Tuple, subclassable, sequence, match_self)]
/// An immutable sequence, of an iterable's items or else empty.
#[repr(C)]
pub struct Tuple {
    len: usize,
    /// The hash, once it is known.
    hash: Cell<Option<NonZeroI64>>,
}

impl Tuple {
    pub(crate) const ITEMS_OFFSET: usize = HEADER_SIZE + size_of::<Self>();

    #[inline(always)]
    fn first(&self) -> *mut Value {
        (std::ptr::from_ref(self) as usize + size_of::<Self>()) as *mut Value
    }

    #[inline(always)]
    pub fn items(&self) -> &[Value] {
        // SAFETY: only this module makes a `Tuple`, always with `len` items after it.
        unsafe { std::slice::from_raw_parts(self.first(), self.len) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn hash(&self, vm: &Vm) -> PyResult<i64> {
        self.hash.get().map_or_else(|| self.compute_hash(vm), |hash| Ok(hash.get()))
    }

    #[inline(never)]
    fn compute_hash(&self, vm: &Vm) -> PyResult<i64> {
        Self::hash_of(vm, self.items()).inspect(|&hash| self.hash.set(NonZeroI64::new(hash)))
    }

    /// The hash of a tuple of these items: CPython's variant of xxHash, on which the order of sets depends.
    #[inline]
    pub fn hash_of(vm: &Vm, items: &[Value]) -> PyResult<i64> {
        const PRIME_1: u64 = 11_400_714_785_074_694_791;
        const PRIME_2: u64 = 14_029_467_366_897_019_727;
        const PRIME_5: u64 = 2_870_177_450_012_600_261;
        vm.check_stack(" while hashing a tuple")?;
        let mut sum = PRIME_5;
        for item in items {
            sum = sum.wrapping_add((vm.hash(item)? as u64).wrapping_mul(PRIME_2)).rotate_left(31).wrapping_mul(PRIME_1);
        }
        Ok(match sum.wrapping_add(items.len() as u64 ^ PRIME_5 ^ 3_527_539) as i64 {
            -1 => 1_546_275_796,
            hash => hash,
        })
    }
}

impl Trace for Tuple {
    const HOLDS_OBJECTS: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        visitor.visit_all(self.items());
    }
}

impl Drop for Tuple {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: each item is owned, and dropped once.
        unsafe { crate::heap::release_in_order(self.items().iter().rev().map(Value::word)) };
    }
}

/// Writes a tuple's payload and items, and tells whether the collector tracks any. Missing items are `None`.
///
/// # Safety
/// `object` is a fresh tuple with room for `len` items, and `items` does not poll.
#[inline(always)]
unsafe fn fill(object: &Header, len: usize, mut items: impl Iterator<Item = Value>) -> (Ref<Tuple>, bool) {
    let mut holds_tracked = false;
    // SAFETY: the caller's promise.
    unsafe {
        object.at::<Tuple>(HEADER_SIZE).write(Tuple { len, hash: Cell::new(None) });
        for index in 0..len {
            let item = items.next().unwrap_or_default();
            holds_tracked |= item.is_tracked();
            object.at::<Value>(Tuple::ITEMS_OFFSET).add(index).write(item);
        }
        (Ref::own(object.word()), holds_tracked)
    }
}

impl Vm {
    /// A tuple of a subclass, or `None` if there is no memory for it. `items` must not run Python code.
    pub(crate) fn fill_tuple(
        &self,
        shape: &Shape,
        len: usize,
        items: impl Iterator<Item = Value>,
    ) -> Option<Ref<Tuple>> {
        // SAFETY: the block has room for `len` items, and `items` does not poll.
        unsafe { Some(fill(self.allocate_instance(shape, len.checked_mul(8)?)?, len, items).0) }
    }

    /// An exact tuple, or `None` if there is no memory for it. One that can be in no cycle is left untracked.
    #[inline(always)]
    fn fill_exact_tuple(&self, len: usize, items: impl Iterator<Item = Value>) -> Option<Ref<Tuple>> {
        let size = len.checked_mul(8)?.checked_add(Tuple::ITEMS_OFFSET)?;
        // SAFETY: the block has room for `len` items. Only this module's iterators and those of `tuple_with` run.
        unsafe {
            let (object, mark) = self.allocate_unwatched(self.core_shape(Core::Tuple), size, true)?;
            let (tuple, holds_tracked) = fill(object, len, items);
            if holds_tracked {
                self.watch_newborn(object, mark);
            }
            Some(tuple)
        }
    }

    pub(super) fn new_empty_tuple(&self) -> Ref<Tuple> {
        self.fill_exact_tuple(0, std::iter::empty()).unwrap_or_else(|| out_of_memory())
    }

    /// `items` must not run Python code.
    #[inline(always)]
    pub(crate) fn tuple_with(&self, len: usize, items: impl Iterator<Item = Value>) -> Ref<Tuple> {
        if len == 0 {
            return self.empty_tuple().clone();
        }
        self.fill_exact_tuple(len, items).unwrap_or_else(|| out_of_memory())
    }

    #[inline(always)]
    pub fn tuple<const N: usize>(&self, mut items: [Value; N]) -> Ref<Tuple> {
        self.tuple_with(N, items.iter_mut().map(std::mem::take))
    }

    pub fn tuple_from(&self, items: Vec<Value>) -> Ref<Tuple> {
        self.tuple_with(items.len(), items.into_iter())
    }

    pub fn tuple_drained(&self, items: Drain<Value>) -> Ref<Tuple> {
        self.tuple_with(items.len(), items)
    }

    pub fn tuple_cloned(&self, items: &[Value]) -> Ref<Tuple> {
        self.tuple_with(items.len(), items.iter().cloned())
    }

    /// The items that a slice selects.
    #[inline]
    pub fn tuple_slice(&self, items: &[Value], bounds: SliceIndices) -> Ref<Tuple> {
        let positions = bounds.positions(items.len());
        self.tuple_with(positions.len(), positions.map(|position| items[position].clone()))
    }

    /// The items of `first` and then of `second`, `times` over.
    pub fn tuple_joined(&self, first: &[Value], second: &[Value], times: usize) -> PyResult<Ref<Tuple>> {
        let len = (first.len() + second.len()).saturating_mul(times);
        self.ensure_room(len.saturating_mul(8))?;
        let tuple = match len {
            0 => Some(self.empty_tuple().clone()),
            len if times == 1 => {
                let pick = |index: usize| first.get(index).unwrap_or_else(|| &second[index - first.len()]).clone();
                self.fill_exact_tuple(len, (0..len).map(pick))
            }
            len => self.fill_exact_tuple(len, first.iter().chain(second).cycle().cloned()),
        };
        tuple.ok_or_else(|| self.memory_error())
    }

    /// The items that `pick` finds for the positions below `len`. It must not run Python code.
    #[inline(always)]
    pub fn tuple_picked<'a>(&self, len: usize, pick: impl Fn(usize) -> &'a Value) -> Ref<Tuple> {
        self.tuple_with(len, (0..len).map(|position| pick(position).clone()))
    }

    /// An instance of a native subclass that adds no slots.
    pub fn native_tuple(&self, class: &'static TypeDef, items: Drain<Value>) -> Ref<Tuple> {
        let shape = self.class_of_def(class).root_shape();
        assert!(shape.is_tuple && shape.slot_count == 0, "a tuple's items lie where slots would");
        self.fill_tuple(shape, items.len(), items).unwrap_or_else(|| out_of_memory())
    }

    /// An instance of `tuple` or of a subclass.
    pub fn tuple_as(&self, class: &Ref<Class>, items: &[Value]) -> PyResult<Ref<Tuple>> {
        if items.is_empty() && class.is(self.class::<Tuple>()) {
            return Ok(self.empty_tuple().clone());
        }
        let shape = self.shape_for(class, Tuple::def())?;
        assert_eq!(shape.slot_count, 0, "a tuple's items lie where slots would");
        self.fill_tuple(shape, items.len(), items.iter().cloned()).ok_or_else(|| self.memory_error())
    }
}

/// The fields of a struct sequence that are not among its items. Only a class with an extra word can have them.
impl Ref<Tuple> {
    pub fn hidden_field(&self, index: usize) -> Option<Value> {
        self.header().shape().extra(self.header())?.overflow.borrow().get(index).cloned()
    }

    pub fn set_hidden_fields(&self, fields: Vec<Value>) {
        let shape = self.header().shape();
        assert!(!shape.allows_attributes, "hidden fields lie where attributes would");
        shape.ensure_extra(self.header()).inspect(|extra| drop(extra.overflow.replace(fields)));
    }
}

/// A field of a named tuple.
#[class("collections._tuplegetter", slots = ["__doc__"])]
#[derive(Trace)]
pub struct TupleGetter {
    pub index: isize,
}

#[class("tuple_iterator", core = TupleIterator)]
#[derive(Trace)]
pub struct TupleIterator {
    /// Dropped at the end.
    pub tuple: Field<Option<Ref<Tuple>>>,
    pub position: Cell<usize>,
}

impl TupleIterator {
    pub fn new(tuple: Ref<Tuple>) -> Self {
        Self { tuple: Some(tuple).into(), position: Cell::new(0) }
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        // SAFETY: nothing here writes to the field.
        unsafe { self.tuple.peek() }.as_ref().map_or(0, |tuple| tuple.len().saturating_sub(self.position.get()))
    }

    /// The next item, leaving the tuple in place at the end.
    #[inline(always)]
    pub(crate) fn advance(&self) -> Option<Value> {
        // SAFETY: nothing here writes to the field.
        let item = unsafe { self.tuple.peek() }.as_ref()?.items().get(self.position.get())?;
        self.position.set(self.position.get() + 1);
        Some(item.clone())
    }

    #[inline]
    pub fn next(&self) -> Option<Value> {
        self.advance().or_else(|| self.tuple.take().and(None))
    }
}

/// Iterates over anything that has `__getitem__`, from index zero to the first `IndexError`.
#[class("iterator")]
#[derive(Trace)]
pub struct SequenceIterator {
    /// Dropped at the end.
    pub sequence: Field<Option<Value>>,
    pub position: Cell<isize>,
}
