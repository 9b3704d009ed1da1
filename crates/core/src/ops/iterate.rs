//! Iteration.

use std::cell::Cell;

use crate::class::SlotFn;
use crate::objects::{ListIterator, RangeIterator, SequenceIterator, TupleIterator};
use crate::{Dict, Field, List, PyResult, Ref, Slot, Tuple, Value, Vm, exc};

type Next = fn(&Vm, &Value) -> PyResult<Option<Value>>;

/// A native loop's view of an iterable. Each step polls.
pub enum Iter {
    List(Ref<List>, usize),
    Tuple(Ref<Tuple>, usize),
    /// An iterator and its `next` slot, or if its class can change, a function that looks that up.
    Other(Value, Next),
}

impl Iter {
    #[inline(always)]
    pub fn next(&mut self, vm: &Vm) -> PyResult<Option<Value>> {
        vm.poll()?;
        let step = |position: &mut usize| std::mem::replace(position, *position + 1);
        match self {
            Self::List(list, position) => Ok(list.get(step(position))),
            Self::Tuple(tuple, position) => Ok(tuple.items().get(step(position)).cloned()),
            Self::Other(iterator, next) => vm.until_stopped(next(vm, iterator)),
        }
    }
}

impl Vm {
    /// Whether `iter` has a way to try.
    pub fn is_iterable(&self, value: &Value) -> bool {
        self.has_slot(value, Slot::Iter) || self.is_sequence(value)
    }

    /// Whether the value takes integer subscripts, as far as its class can tell.
    pub fn is_sequence(&self, value: &Value) -> bool {
        let class = self.shape_of(value).class();
        class.has(Slot::GetItem)
            && !value.is_a::<Dict>()
            && (class.native_slot(Slot::GetItem).is_none() || class.has(Slot::Len))
    }

    /// `iter(value)`.
    pub fn iter(&self, value: &Value) -> PyResult {
        if let Some(list) = value.downcast_exact::<List>() {
            return Ok(self.alloc(ListIterator::new(list.clone())).into());
        }
        if let Some(tuple) = value.downcast_exact::<Tuple>() {
            return Ok(self.alloc(TupleIterator::new(tuple.clone())).into());
        }
        let result = if let Some(SlotFn::Unary(iter)) = self.shape_of(value).class().native_slot(Slot::Iter) {
            Some(iter(self, value))
        } else if self.disables(value, Slot::Iter) {
            None
        } else if !self.has_slot(value, Slot::Iter) && self.is_sequence(value) {
            return Ok(self
                .alloc(SequenceIterator { sequence: Some(value.clone()).into(), position: Cell::new(0) })
                .into());
        } else {
            self.try_unary_slot(Slot::Iter, value)
        };
        let not_iterable = || Err(self.type_error(format!("'{}' object is not iterable", self.type_name(value))));
        self.checked_iterator(result.unwrap_or_else(not_iterable)?)
    }

    #[inline]
    pub(crate) fn checked_iterator(&self, iterator: Value) -> PyResult {
        if !self.has_slot(&iterator, Slot::Next) {
            return Err(
                self.type_error(format!("iter() returned non-iterator of type '{}'", self.type_name(&iterator)))
            );
        }
        Ok(iterator)
    }

    /// The next item of an iterator over a list, a range or a tuple. At the end it does nothing.
    #[inline(always)]
    pub(crate) fn advance(&self, iterator: &Value) -> Option<Value> {
        match (iterator.downcast::<ListIterator>(), iterator.downcast::<RangeIterator>()) {
            (Some(list), _) => list.advance(),
            (_, Some(range)) => range.next(),
            _ => iterator.downcast::<TupleIterator>()?.advance(),
        }
    }

    /// Whether `advance` would give an item.
    #[inline(always)]
    pub(crate) fn can_advance(&self, iterator: &Value) -> bool {
        match (iterator.downcast::<ListIterator>(), iterator.downcast::<RangeIterator>()) {
            (Some(list), _) => list.remaining() > 0,
            (_, Some(range)) => range.state().2 > 0,
            _ => iterator.downcast::<TupleIterator>().is_some_and(|tuple| tuple.remaining() > 0),
        }
    }

    /// The next item, or `None` at the end. It does not poll.
    #[inline(always)]
    pub fn next(&self, iterator: &Value) -> PyResult<Option<Value>> {
        match self.advance(iterator) {
            Some(item) => Ok(Some(item)),
            None => self.next_of_any(iterator),
        }
    }

    /// `next`, for an iterator that is kept in a field, unless it is gone.
    #[inline(always)]
    pub fn next_in(&self, iterator: &Field<Option<Value>>) -> PyResult<Option<Value>> {
        #[inline(never)]
        fn slowly(vm: &Vm, iterator: &Field<Option<Value>>) -> PyResult<Option<Value>> {
            iterator.get().map_or(Ok(None), |iterator| vm.next_of_any(&iterator))
        }
        // SAFETY: advancing writes to no field of another object.
        let item = unsafe { iterator.peek() }.as_ref().and_then(|iterator| self.advance(iterator));
        if item.is_some() { Ok(item) } else { slowly(self, iterator) }
    }

    #[inline(never)]
    fn next_of_any(&self, iterator: &Value) -> PyResult<Option<Value>> {
        self.until_stopped(self.next_by_slot(iterator))
    }

    /// Takes a `StopIteration` as the end.
    #[inline(always)]
    pub(crate) fn until_stopped<T>(&self, step: PyResult<Option<T>>) -> PyResult<Option<T>> {
        step.or_else(|raised| self.caught::<exc::StopIteration>(raised).map(|_| None))
    }

    /// Like `next`, but a `StopIteration` that the iterator really raises, with its value, goes on.
    #[inline(always)]
    pub fn next_or_stop(&self, iterator: &Value) -> PyResult<Option<Value>> {
        match self.advance(iterator) {
            Some(item) => Ok(Some(item)),
            None => self.next_by_slot(iterator),
        }
    }

    #[inline]
    pub(crate) fn next_by_slot(&self, iterator: &Value) -> PyResult<Option<Value>> {
        self.check_stack(" while iterating")?;
        match self.shape_of(iterator).class().native_slot(Slot::Next) {
            Some(SlotFn::Next(next)) => next(self, iterator),
            _ => self.next_in_python(iterator).map(Some),
        }
    }

    #[inline(never)]
    fn next_in_python(&self, iterator: &Value) -> PyResult {
        if !self.has_slot(iterator, Slot::Next) {
            return Err(self.type_error(format!("'{}' object is not an iterator", self.type_name(iterator))));
        }
        self.call_slot(Slot::Next, iterator, &[])
    }

    #[inline(always)]
    pub fn iterate(&self, iterable: &Value) -> PyResult<Iter> {
        Ok(match (iterable.downcast_exact(), iterable.downcast_exact()) {
            (Some(list), _) => Iter::List(Ref::clone(list), 0),
            (_, Some(tuple)) => Iter::Tuple(Ref::clone(tuple), 0),
            _ => self.stepping(self.iter(iterable)?)?,
        })
    }

    /// Looks up an iterator's slot, and checks the stack, once for a whole loop.
    #[inline(always)]
    pub(crate) fn stepping(&self, iterator: Value) -> PyResult<Iter> {
        #[inline(never)]
        fn step_of(vm: &Vm, iterator: &Value) -> PyResult<Next> {
            vm.check_stack(" while iterating")?;
            let class = vm.shape_of(iterator).class();
            Ok(match class.native_slot(Slot::Next) {
                Some(&SlotFn::Next(next)) if !class.is_heap() => next,
                _ => Vm::next_by_slot,
            })
        }
        step_of(self, &iterator).map(|next| Iter::Other(iterator, next))
    }

    #[inline]
    pub fn for_each(&self, iterable: &Value, mut visit: impl FnMut(Value) -> PyResult<()>) -> PyResult<()> {
        let mut items = self.iterate(iterable)?;
        while let Some(item) = items.next(self)? {
            visit(item)?;
        }
        Ok(())
    }

    /// What `read` makes of the items of a container that lends them. It must run no Python code.
    pub fn with_lent_items<R>(&self, container: &Value, read: impl Fn(&[Value]) -> R) -> Option<R> {
        let mut result = None;
        self.shortcuts(container).lend_items?(container, &mut |items| result = Some(read(items)));
        result
    }

    pub fn collect(&self, iterable: &Value) -> PyResult<Vec<Value>> {
        let list = List::default();
        list.extend(self, iterable)?;
        Ok(list.replace_all(Vec::new()))
    }

    /// `tuple(iterable)`.
    pub fn to_tuple(&self, iterable: &Value) -> PyResult<Ref<Tuple>> {
        match (iterable.downcast_exact::<Tuple>(), iterable.downcast_exact::<List>()) {
            (Some(tuple), _) => Ok(tuple.clone()),
            (_, Some(list)) => self.ensure_room(8 * list.len()).map(|()| list.with(|items| self.tuple_cloned(items))),
            _ => {
                let items = self.collect(iterable)?;
                self.ensure_room(8 * items.len()).map(|()| self.tuple_from(items))
            }
        }
    }
}
