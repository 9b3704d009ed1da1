//! Storage for `list`: a growable array of owned values.
//!
//! No reference into the buffer leaves this module while the list can reach it. Comparing or hashing an item can run
//! Python code that resizes this very list, so callers take items out by index and never hold a slice across such a call.

use std::cell::{Cell, UnsafeCell};
use std::collections::TryReserveError;
use std::ops::Range;

use super::set::Set;
use super::vector::room_for;
use super::{Dict, DictPart, DictView, Generator, RangeIterator, SliceIndices};
use crate::native::Core;
use crate::value::Word;
use crate::{Field, OrRaise, PyResult, Ref, Trace, Value, Visitor, Vm, class, refusably};

#[class("list", core = List, subclassable, sequence, match_self)]
/// A mutable sequence, of an iterable's items or else empty.
#[derive(Default)]
pub struct List {
    items: UnsafeCell<Vec<Value>>,
}

/// Room for this many items is taken without asking.
const UNCHECKED: usize = 1024;

/// An empty vector for `count` items, which the program may have chosen.
#[inline(always)]
fn with_room(vm: &Vm, count: usize) -> PyResult<Vec<Value>> {
    #[inline(never)]
    fn large(vm: &Vm, count: usize) -> PyResult<Vec<Value>> {
        let mut items = Vec::new();
        refusably(|| items.try_reserve_exact(count)).or_raise(vm).map(|()| items)
    }
    if count <= UNCHECKED { Ok(room_for(count)) } else { large(vm, count) }
}

/// Whether it pays to handle the items as plain words. They are all immediates if some tag bit is set in each.
#[inline(always)]
fn are_many_immediates(items: &[Value]) -> bool {
    #[inline(never)]
    fn share_a_tag(items: &[Value]) -> bool {
        !Word(items.iter().fold(u64::MAX, |bits, item| bits & item.word().0)).is_object()
    }
    items.len() >= 16 && !items[0].word().is_object() && share_a_tag(items)
}

#[inline(always)]
fn push_in_room(items: &mut Vec<Value>, item: Value) {
    items.spare_capacity_mut()[0].write(item);
    // SAFETY: that item was just written.
    unsafe { items.set_len(items.len() + 1) };
}

/// Appends items for which there is room.
#[inline(always)]
fn push_all(items: &mut Vec<Value>, more: impl Iterator<Item = Value>) {
    let mut count = 0;
    for (slot, item) in items.spare_capacity_mut().iter_mut().zip(more) {
        slot.write(item);
        count += 1;
    }
    // SAFETY: those items were just written.
    unsafe { items.set_len(items.len() + count) };
}

/// Appends references to `more`, for which there is room.
#[inline(always)]
fn push_clones(items: &mut Vec<Value>, more: &[Value]) {
    let slots = items.spare_capacity_mut()[..more.len()].iter_mut().zip(more);
    if are_many_immediates(more) {
        // SAFETY: an immediate has no owner.
        slots.for_each(|(slot, item)| _ = slot.write(unsafe { item.word().own() }));
    } else {
        slots.for_each(|(slot, item)| _ = slot.write(item.clone()));
    }
    // SAFETY: those items were just written.
    unsafe { items.set_len(items.len() + more.len()) };
}

/// Gives back the memory of a list that has lost most of its items.
#[inline(always)]
fn trim(items: &mut Vec<Value>) {
    if items.capacity() > 64 && items.len() < items.capacity() / 4 {
        items.shrink_to(items.len() * 2);
    }
}

impl List {
    #[inline(always)]
    pub fn new(items: Vec<Value>) -> Self {
        Self { items: UnsafeCell::new(items) }
    }

    /// Runs a step that neither releases a value nor comes back to this list.
    #[inline(always)]
    pub(crate) fn with<R>(&self, step: impl FnOnce(&mut Vec<Value>) -> R) -> R {
        // SAFETY: no step reenters, so the borrow is unique.
        step(unsafe { &mut *self.items.get() })
    }

    /// Lends the items to `edit`. Meanwhile the list is empty, and whatever is put in it is dropped afterwards.
    #[inline]
    pub fn edit<R>(&self, edit: impl FnOnce(&mut Vec<Value>) -> R) -> R {
        let mut items = self.replace_all(Vec::new());
        let result = edit(&mut items);
        drop(self.replace_all(items));
        result
    }

    #[inline(always)]
    pub fn replace_all(&self, items: Vec<Value>) -> Vec<Value> {
        self.with(|own| std::mem::replace(own, items))
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.with(|items| items.len())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.with(|items| items.capacity())
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.with(|items| items.get(index).cloned())
    }

    /// Swaps `value` in at `index`, or gives it back if there is no such item.
    #[inline(always)]
    pub fn replace(&self, index: usize, value: Value) -> Result<Value, Value> {
        self.with(|items| match items.get_mut(index) {
            Some(item) => Ok(std::mem::replace(item, value)),
            None => Err(value),
        })
    }

    /// For a list whose size the program does not choose.
    #[inline(always)]
    pub fn push(&self, value: Value) {
        self.with(|items| items.push(value));
    }

    #[inline(always)]
    pub fn append(&self, vm: &Vm, value: Value) -> PyResult<()> {
        if self.len() == self.capacity() {
            self.grow(vm)?;
        }
        self.with(
            #[inline(always)]
            |items| push_in_room(items, value),
        );
        Ok(())
    }

    #[inline(never)]
    fn grow(&self, vm: &Vm) -> PyResult<()> {
        self.try_grow().or_raise(vm)
    }

    /// Makes room for one more item.
    #[inline(always)]
    pub(crate) fn try_grow(&self) -> Result<(), TryReserveError> {
        self.with(|items| match items.capacity() {
            0 => {
                // There was no buffer to free.
                std::mem::forget(std::mem::replace(items, room_for(4)));
                Ok(())
            }
            _ => refusably(|| items.try_reserve(1)),
        })
    }

    /// An index past the end means the end.
    pub fn insert(&self, vm: &Vm, index: usize, value: Value) -> PyResult<()> {
        self.with(|items| refusably(|| items.try_reserve(1))).or_raise(vm)?;
        self.with(|items| items.insert(index.min(items.len()), value));
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Value> {
        self.with(Vec::pop)
    }

    /// Takes out the item at `index`, if there is one.
    #[inline]
    pub fn remove(&self, index: usize) -> Option<Value> {
        self.with(|items| {
            let is_last = index + 1 == items.len();
            let item = if index + 1 < items.len() { items.remove(index) } else { items.pop_if(|_| is_last)? };
            trim(items);
            Some(item)
        })
    }

    pub fn trim(&self) {
        self.with(trim);
    }

    #[inline]
    pub fn reverse(&self) {
        self.with(|items| items.reverse());
    }

    #[inline(always)]
    pub fn to_vec(&self) -> Vec<Value> {
        let mut copy = room_for(self.len());
        self.with(|items| push_clones(&mut copy, items));
        copy
    }

    /// A new list of the items that a slice selects.
    #[inline(always)]
    pub fn slice(&self, vm: &Vm, bounds: SliceIndices) -> Ref<Self> {
        let (SliceIndices { start, step, .. }, count) = bounds.adjust(self.len());
        let part = vm.list_with_room(count);
        self.with(
            #[inline(always)]
            |items| {
                part.with(
                    #[inline(always)]
                    |part| match step {
                        1 => push_clones(part, &items[start as usize..][..count]),
                        -1 => push_all(part, items[(start + 1) as usize - count..][..count].iter().rev().cloned()),
                        _ => {
                            push_all(part, (0..count as isize).map(|nth| items[(start + nth * step) as usize].clone()))
                        }
                    },
                )
            },
        );
        part
    }

    /// Replaces a stretch of the items with `new`, which lies elsewhere.
    #[inline(always)]
    fn splice(&self, vm: &Vm, range: Range<usize>, new: &[Value]) -> PyResult<()> {
        // Releasing an item cannot reach this list, which its caller holds, so the borrow stays unique.
        self.with(|items| {
            let (kept, old_end) = (range.len().min(new.len()), range.end);
            refusably(|| items.try_reserve(new.len() - kept)).or_raise(vm)?;
            if kept < range.len() {
                items.drain(range.start + kept..old_end).rev().for_each(drop);
                trim(items);
            } else if kept < new.len() {
                let tail = items.len() - old_end;
                push_clones(items, &new[kept..]);
                items[old_end..].rotate_left(tail);
            }
            let (replaced, new) = (&mut items[range.start..][..kept], &new[..kept]);
            let pairs = |replaced| std::iter::zip::<&mut [Value], _>(replaced, new);
            if are_many_immediates(new) && are_many_immediates(replaced) {
                // SAFETY: an immediate has no owner.
                pairs(replaced).for_each(|(slot, item)| unsafe { std::ptr::write(slot, item.word().own()) });
            } else {
                pairs(replaced).rev().for_each(|(slot, item)| *slot = item.clone());
            }
            Ok(())
        })
    }

    /// `self[bounds] = new`.
    pub fn assign_slice(&self, vm: &Vm, bounds: SliceIndices, new: &[Value]) -> PyResult<()> {
        let (SliceIndices { start, step, .. }, count) = bounds.adjust(self.len());
        if step == 1 {
            return self.splice(vm, start as usize..start as usize + count, new);
        }
        if new.len() != count {
            let size = new.len();
            return Err(
                vm.value_error(format!("attempt to assign sequence of size {size} to extended slice of size {count}"))
            );
        }
        bounds.positions(self.len()).zip(new).for_each(|(position, item)| drop(self.replace(position, item.clone())));
        Ok(())
    }

    /// These items and then the other list's.
    #[inline(always)]
    pub fn joined(&self, vm: &Vm, other: &Self) -> PyResult<Ref<Self>> {
        let both = match self.len() + other.len() {
            count @ ..=UNCHECKED => vm.list_with_room(count),
            count => vm.list(with_room(vm, count)?),
        };
        for part in [self, other] {
            both.with(|both| part.with(|items| push_clones(both, items)));
        }
        Ok(both)
    }

    /// The items, `times` over.
    #[inline(always)]
    pub fn repeated(&self, vm: &Vm, times: usize) -> PyResult<Vec<Value>> {
        let mut copies = with_room(vm, self.len().saturating_mul(times))?;
        self.with(
            #[inline(always)]
            |items| match &items[..] {
                [] => {}
                [only] if !only.word().is_object() => copies.extend((0..times).map(|_| Value::immediate(only.word()))),
                _ => (0..times).for_each(|_| push_clones(&mut copies, items)),
            },
        );
        Ok(copies)
    }

    /// The first index in a range whose item may equal `wanted`, judging without running Python code.
    #[inline]
    pub fn candidate(&self, wanted: &Value, range: Range<usize>) -> Option<usize> {
        self.with(|items| wanted.first_candidate(items, range))
    }

    /// The first index from `start` on at which two lists do not plainly have equal items.
    #[inline]
    pub fn mismatch(&self, other: &Self, start: usize) -> usize {
        // SAFETY: both borrows are shared, and comparing plainly writes to no list.
        unsafe { Value::first_mismatch(&*self.items.get(), &*other.items.get(), start) }
    }

    /// The items by index, so it follows changes as Python's own iteration does.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }

    pub fn extend(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        let extend = |more: &[Value]| {
            self.with(|items| {
                match items.capacity() {
                    0 => *items = with_room(vm, more.len())?,
                    _ => refusably(|| items.try_reserve(more.len())).or_raise(vm)?,
                }
                push_clones(items, more);
                Ok(())
            })
        };
        if let Some(tuple) = iterable.downcast_exact::<crate::Tuple>() {
            return extend(tuple.items());
        }
        match iterable.downcast::<Self>() {
            Some(list) if std::ptr::eq(&**list, self) => {
                vm.ensure_copies(1, iterable).and_then(|()| extend(&self.to_vec()))
            }
            Some(list) if iterable.is_exactly::<Self>() => list.with(|more| extend(more)),
            _ => self
                .extend_from_table(vm, iterable)
                .or_else(|| vm.with_lent_items(iterable, extend))
                .unwrap_or_else(|| self.extend_by_iterating(vm, iterable)),
        }
    }

    /// Takes the items of an exact set, string, `bytes`, dict or dict view without an iterator.
    fn extend_from_table(&self, vm: &Vm, iterable: &Value) -> Option<PyResult<()>> {
        if let Some(set) = iterable.downcast_exact::<Set>() {
            return Some(self.extend_plainly(vm, set.len(), set.iter()));
        }
        if let Some(text) = iterable.downcast_exact::<crate::Str>().filter(|text| text.is_ascii()) {
            return Some(self.extend_plainly(
                vm,
                text.len(),
                text.as_bytes().iter().map(|&byte| vm.latin1(byte).to_value()),
            ));
        }
        if let Some(bytes) = iterable.downcast_exact::<crate::Bytes>().map(|bytes| bytes.as_slice()) {
            return Some(self.extend_plainly(vm, bytes.len(), bytes.iter().map(|&byte| Value::small(byte.into()))));
        }
        // Each of these characters may be a new object, and a long run of them has to notice the limits.
        if let Some(text) = iterable.downcast_exact::<crate::Str>().filter(|text| text.len() < 1 << 14) {
            let mut offset = 0;
            let characters = (0..text.len()).map(|_| {
                let (character, size) = vm.character_at(text.as_wtf8(), offset);
                offset += size;
                character.into()
            });
            return Some(self.extend_plainly(vm, text.len(), characters));
        }
        let (dict, part) = match iterable.downcast::<DictView>() {
            Some(view) => (Some(&view.dict).filter(|dict| dict.as_value().is_exactly::<Dict>())?, view.part),
            None => (iterable.downcast_exact::<Dict>()?, DictPart::Keys),
        };
        Some(match part {
            DictPart::Keys => self.extend_plainly(vm, dict.len(), dict.keys()),
            _ => self.extend_plainly(vm, dict.len(), dict.entries().map(|entry| part.of(vm, entry))),
        })
    }

    /// `more` neither runs Python code nor touches this list.
    #[inline]
    fn extend_plainly(&self, vm: &Vm, count: usize, more: impl Iterator<Item = Value>) -> PyResult<()> {
        self.with(|items| refusably(|| items.try_reserve(count)).map(|()| items.extend(more))).or_raise(vm)
    }

    fn extend_by_iterating(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        let iterator = vm.iter(iterable)?;
        let expected = if iterable.is_a::<Generator>() { 0 } else { vm.length_hint(iterable, 0)? };
        if let Some(range) = iterator.downcast::<RangeIterator>() {
            let (first, step, count) = range.state();
            range.skip(count);
            let numbers = (0..count as i64).map(|nth| Word::small_int(first.wrapping_add(nth.wrapping_mul(step))));
            return self.extend_plainly(vm, count as usize, numbers.map(Value::immediate));
        }
        if self.capacity() == 0 && expected <= 8 {
            self.with(|items| *items = room_for(8));
        } else if self.len().checked_add(expected).is_some_and(|total| isize::try_from(total).is_ok()) {
            self.with(|items| refusably(|| items.try_reserve(expected))).or_raise(vm)?;
        }
        let mut items = vm.stepping(iterator)?;
        while let Some(item) = items.next(vm)? {
            self.append(vm, item)?;
        }
        if expected > 16 && expected > 2 * self.len() {
            self.with(Vec::shrink_to_fit);
        }
        Ok(())
    }
}

impl Trace for List {
    const HOLDS_OBJECTS: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        self.with(|items| visitor.visit_all(items));
    }

    fn break_cycles(&self) {
        drop(Self::new(self.replace_all(Vec::new())));
    }
}

impl Drop for List {
    /// Last to first, as CPython releases them.
    #[inline]
    fn drop(&mut self) {
        let items = self.items.get_mut();
        let (first, len) = (items.as_mut_ptr(), if are_many_immediates(items) { 0 } else { items.len() });
        // SAFETY: the vector forgets its items, and each is dropped once.
        unsafe {
            items.set_len(0);
            crate::heap::release_in_order((0..len).rev().map(|index| (*first.add(index)).word()));
        }
    }
}

impl Vm {
    /// It is prepared in its object, since moving a vector that has just been written stalls the processor.
    #[inline(always)]
    fn list_with_room(&self, count: usize) -> Ref<List> {
        let list = self.list(Vec::new());
        // There was no buffer to free.
        std::mem::forget(list.replace_all(room_for(count)));
        list
    }

    #[inline(always)]
    pub(crate) fn list_with(&self, items: impl ExactSizeIterator<Item = Value>) -> Ref<List> {
        let list = self.list_with_room(items.len());
        list.with(
            #[inline(always)]
            |room| push_all(room, items),
        );
        list
    }

    #[inline(always)]
    pub fn list(&self, items: Vec<Value>) -> Ref<List> {
        self.alloc_with_shape(self.core_shape(Core::List), List::new(items))
    }
}

impl Field<Option<Ref<List>>> {
    /// An item of the list, if there are both.
    #[inline(always)]
    pub fn item(&self, index: usize) -> Option<Value> {
        // SAFETY: nothing here writes to the field.
        unsafe { self.peek() }.as_ref()?.get(index)
    }
}

#[class("list_iterator", core = ListIterator)]
#[derive(Trace)]
pub struct ListIterator {
    /// Dropped at the end.
    pub list: Field<Option<Ref<List>>>,
    pub position: Cell<usize>,
}

impl ListIterator {
    #[inline(always)]
    pub fn new(list: Ref<List>) -> Self {
        Self { list: Some(list).into(), position: Cell::new(0) }
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        // SAFETY: nothing here writes to the field.
        unsafe { self.list.peek() }.as_ref().map_or(0, |list| list.len().saturating_sub(self.position.get()))
    }

    /// The next item, leaving the list in place at the end.
    #[inline(always)]
    pub(crate) fn advance(&self) -> Option<Value> {
        let item = self.list.item(self.position.get())?;
        self.position.set(self.position.get() + 1);
        Some(item)
    }

    #[inline]
    pub fn next(&self) -> Option<Value> {
        self.advance().or_else(|| self.list.take().and(None))
    }
}
