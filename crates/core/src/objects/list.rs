//! Storage for `list`: a growable array of owned values.
//!
//! No reference into the buffer leaves this module while the list can reach it. Comparing or hashing an item can run
//! Python code that resizes this very list, so callers take items out by index and never hold a slice across such a call.

use std::cell::{Cell, UnsafeCell};

use super::set::Set;
use super::{Dict, DictPart, DictView, RangeIterator};
use crate::{Field, OrRaise, PyResult, Ref, Trace, Value, Visitor, Vm, class};

#[class("list", core = List, subclassable, sequence, match_self)]
/// A mutable sequence, of an iterable's items or else empty.
#[derive(Default)]
pub struct List {
    items: UnsafeCell<Vec<Value>>,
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
        self.with(|items| items.try_reserve(1)).or_raise(vm)?;
        self.push(value);
        Ok(())
    }

    /// An index past the end means the end.
    pub fn insert(&self, vm: &Vm, index: usize, value: Value) -> PyResult<()> {
        self.with(|items| items.try_reserve(1)).or_raise(vm)?;
        self.with(|items| items.insert(index.min(items.len()), value));
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Value> {
        self.with(Vec::pop)
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.with(|items| items.clone())
    }

    /// The items by index, so it follows changes as Python's own iteration does.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }

    pub fn extend(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        let extend =
            |more: &[Value]| self.with(|items| items.try_reserve(more.len()).map(|()| items.extend_from_slice(more)));
        if let Some(tuple) = iterable.downcast_exact::<crate::Tuple>() {
            return extend(tuple.items()).or_raise(vm);
        }
        match iterable.downcast::<Self>() {
            Some(list) if std::ptr::eq(&**list, self) => extend(&self.to_vec()).or_raise(vm),
            Some(list) if iterable.is_exactly::<Self>() => list.with(|more| extend(more)).or_raise(vm),
            _ => self.extend_from_table(vm, iterable).unwrap_or_else(|| self.extend_by_iterating(vm, iterable)),
        }
    }

    /// Takes the items of an exact set, dict or dict view without an iterator.
    fn extend_from_table(&self, vm: &Vm, iterable: &Value) -> Option<PyResult<()>> {
        if let Some(set) = iterable.downcast_exact::<Set>() {
            return Some(self.extend_plainly(vm, set.len(), set.iter()));
        }
        let (dict, part) = match iterable.downcast::<DictView>() {
            Some(view) => (Some(&view.dict).filter(|dict| dict.as_value().is_exactly::<Dict>())?, view.part),
            None => (iterable.downcast_exact::<Dict>()?, DictPart::Keys),
        };
        Some(self.extend_plainly(vm, dict.len(), dict.entries().map(|entry| part.of(vm, entry))))
    }

    /// `more` neither runs Python code nor touches this list.
    #[inline]
    fn extend_plainly(&self, vm: &Vm, count: usize, more: impl Iterator<Item = Value>) -> PyResult<()> {
        self.with(|items| items.try_reserve(count).map(|()| items.extend(more))).or_raise(vm)
    }

    fn extend_by_iterating(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        let iterator = vm.iter(iterable)?;
        let expected = vm.length_hint(iterable, 0)?;
        if let Some(range) = iterator.downcast::<RangeIterator>() {
            return self.extend_plainly(vm, range.state().2 as usize, std::iter::from_fn(|| range.next()));
        }
        if self.len().checked_add(expected).is_some_and(|total| isize::try_from(total).is_ok()) {
            self.with(|items| items.try_reserve(expected)).or_raise(vm)?;
        }
        while let Some(item) = vm.next(&iterator)? {
            self.append(vm, item)?;
            vm.poll()?;
        }
        if expected > 2 * self.len() {
            self.with(Vec::shrink_to_fit);
        }
        Ok(())
    }
}

impl Trace for List {
    const HOLDS_OBJECTS: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        self.with(|items| items.iter().for_each(|item| visitor.visit(item)));
    }

    fn break_cycles(&self) {
        drop(Self::new(self.replace_all(Vec::new())));
    }
}

impl Drop for List {
    /// Last to first, as CPython releases them.
    #[inline]
    fn drop(&mut self) {
        let mut items = std::mem::take(self.items.get_mut());
        while items.pop().is_some() {}
    }
}

impl Vm {
    #[inline]
    pub fn list(&self, items: Vec<Value>) -> Ref<List> {
        self.alloc(List::new(items))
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

    /// The next item, leaving the list in place at the end.
    #[inline(always)]
    pub(crate) fn advance(&self) -> Option<Value> {
        // SAFETY: nothing here writes to the field.
        let item = unsafe { self.list.peek() }.as_ref()?.get(self.position.get())?;
        self.position.set(self.position.get() + 1);
        Some(item)
    }

    #[inline]
    pub fn next(&self) -> Option<Value> {
        self.advance().or_else(|| self.list.take().and(None))
    }
}
