//! The iterators over lists, tuples, other sequences and callables.
//!
//! Each lets go of its source at the end, and stays finished whatever happens to the source afterwards.

use std::cell::Cell;

use keelback_core::objects::{ListIterator, SequenceIterator, TupleIterator};
use keelback_core::prelude::*;

/// A built-in function for `__reduce__`. Finding it can run Python code, so read the iterator's state afterwards.
pub fn builtin(vm: &Vm, name: &Ref<Str>) -> PyResult {
    vm.find_item(&vm.current_builtins(), name.as_value())?.ok_or_else(|| vm.attribute_error(name))
}

/// The pickle of an iterator that is at some position in a source, or else is finished with one like `empty`.
pub fn reduce_at(
    vm: &Vm,
    maker: Value,
    source: Option<impl IntoValue>,
    position: isize,
    empty: impl IntoValue,
) -> Value {
    match source {
        Some(source) => (maker, (source,), position).into_value(vm),
        None => (maker, (empty,)).into_value(vm),
    }
}

/// The argument of `__setstate__`.
fn saved_position(vm: &Vm, state: &Value) -> PyResult<isize> {
    if state.as_int().is_none() {
        return Err(vm.type_error("an integer is required"));
    }
    Ok(vm.to_i64(state, "ssize_t")? as isize)
}

/// `sequence[index]`, or `None` if that says that the sequence has ended.
fn item_or_end(vm: &Vm, sequence: &Value, index: isize) -> PyResult<Option<Value>> {
    let item = vm.catch::<exc::IndexError, _>(vm.get_item(sequence, &vm.int(index as i64)));
    Ok(vm.catch::<exc::StopIteration, _>(item)?.flatten())
}

/// The `__iter__` of any iterator class that lists this among its methods.
#[methods(Object)]
pub mod self_iterating {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }
}

#[methods(ListIterator)]
pub mod list_iterator {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(this: &ListIterator) -> Option<Value> {
        this.next()
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &ListIterator) -> usize {
        this.remaining()
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &ListIterator) -> PyResult {
        let iter = builtin(vm, name!(vm, "iter"))?;
        Ok(reduce_at(vm, iter, this.list.get(), this.position.get() as isize, Vec::<Value>::new()))
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &ListIterator, state: &Value) -> PyResult<()> {
        match (usize::try_from(saved_position(vm, state)?), this.list.get()) {
            (Ok(position), Some(list)) => this.position.set(position.min(list.len())),
            _ => this.list.set(None),
        }
        Ok(())
    }
}

#[methods(TupleIterator)]
pub mod tuple_iterator {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(this: &TupleIterator) -> Option<Value> {
        this.next()
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &TupleIterator) -> usize {
        this.remaining()
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &TupleIterator) -> PyResult {
        let iter = builtin(vm, name!(vm, "iter"))?;
        Ok(reduce_at(vm, iter, this.tuple.get(), this.position.get() as isize, vm.empty_tuple()))
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &TupleIterator, state: &Value) -> PyResult<()> {
        let position = saved_position(vm, state)?.max(0) as usize;
        this.tuple.get().inspect(|tuple| this.position.set(position.min(tuple.len())));
        Ok(())
    }
}

#[methods(SequenceIterator)]
pub mod sequence_iterator {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &SequenceIterator) -> PyResult<Option<Value>> {
        let Some(sequence) = this.sequence.get() else { return Ok(None) };
        if this.position.get() == isize::MAX {
            return Err(vm.overflow_error("iter index too large"));
        }
        let item = item_or_end(vm, &sequence, this.position.get())?;
        match item {
            Some(_) => this.position.set(this.position.get().saturating_add(1)),
            None => this.sequence.set(None),
        }
        Ok(item)
    }

    /// How many items are left, if the sequence has a length.
    #[method]
    fn __length_hint__(vm: &Vm, this: &SequenceIterator) -> PyResult {
        Ok(match this.sequence.get() {
            Some(sequence) if !vm.has_slot(&sequence, Slot::Len) => Value::NOT_IMPLEMENTED,
            Some(sequence) => vm.len(&sequence)?.saturating_sub(this.position.get() as usize).into_value(vm),
            None => Value::small(0),
        })
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &SequenceIterator) -> PyResult {
        let iter = builtin(vm, name!(vm, "iter"))?;
        Ok(reduce_at(vm, iter, this.sequence.get(), this.position.get(), vm.empty_tuple()))
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &SequenceIterator, state: &Value) -> PyResult<()> {
        saved_position(vm, state).map(|position| this.position.set(position.max(0)))
    }
}

#[class("list_reverseiterator", methods = [self_iterating, reversed_list_iterator])]
#[derive(Trace)]
pub struct ReversedListIterator {
    list: Field<Option<Ref<List>>>,
    /// One more than the index of the next item.
    remaining: Cell<usize>,
}

impl ReversedListIterator {
    pub fn new(list: Ref<List>) -> Self {
        Self { remaining: list.len().into(), list: Some(list).into() }
    }
}

#[methods(ReversedListIterator)]
mod reversed_list_iterator {
    #[slot(next)]
    fn next(this: &ReversedListIterator) -> Option<Value> {
        let index = this.remaining.get().wrapping_sub(1);
        let item = this.list.item(index);
        match item {
            Some(_) => this.remaining.set(index),
            None => this.list.set(None),
        }
        item
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &ReversedListIterator) -> usize {
        this.list.get().filter(|list| list.len() >= this.remaining.get()).map_or(0, |_| this.remaining.get())
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &ReversedListIterator) -> PyResult {
        let reversed = builtin(vm, name!(vm, "reversed"))?;
        let list = this.list.get().filter(|_| this.remaining.get() > 0);
        Ok(reduce_at(vm, reversed, list, this.remaining.get() as isize - 1, Vec::<Value>::new()))
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &ReversedListIterator, state: &Value) -> PyResult<()> {
        let remaining = saved_position(vm, state)?.saturating_add(1).max(0) as usize;
        this.list.get().inspect(|list| this.remaining.set(remaining.min(list.len())));
        Ok(())
    }
}

/// An iterator over a sequence's items, from the last to the first.
#[class("reversed", subclassable, methods = [self_iterating, reversed])]
#[derive(Trace)]
pub struct Reversed {
    sequence: Field<Option<Value>>,
    /// One more than the index of the next item.
    remaining: Cell<usize>,
}

#[methods(Reversed)]
mod reversed {
    #[new("sequence, /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, sequence: &Value, keywords: Keywords) -> PyResult {
        crate::containers::refuse_keywords::<Reversed>(vm, class, keywords, Slot::Init)?;
        let method = name!(vm, "__reversed__");
        match vm.type_of(sequence).lookup(method) {
            Some(found) if !found.is_none() => Ok(vm.call_special(sequence, method, &[])?.unwrap_or_default()),
            None if vm.is_sequence(sequence) => {
                let remaining = vm.len(sequence)?.into();
                Ok(vm.alloc_as(class, Reversed { sequence: Some(sequence.clone()).into(), remaining })?.into())
            }
            _ => Err(vm.type_error(format!("'{}' object is not reversible", vm.type_name(sequence)))),
        }
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Reversed) -> PyResult<Option<Value>> {
        let item = match (&this.sequence.get(), this.remaining.get()) {
            (Some(text), remaining @ 1..) if let Some(text) = text.downcast_exact::<Str>() => Ok((remaining
                <= text.len())
            .then(|| vm.character_at(text.as_wtf8(), text.byte_offset(remaining - 1)).0.into())),
            (Some(tuple), remaining @ 1..) if let Some(tuple) = tuple.downcast_exact::<Tuple>() => {
                Ok(tuple.items().get(remaining - 1).cloned())
            }
            (Some(sequence), remaining @ 1..) => item_or_end(vm, sequence, remaining as isize - 1),
            _ => Ok(None),
        };
        match item {
            Ok(Some(_)) => this.remaining.set(this.remaining.get().saturating_sub(1)),
            _ => this.sequence.set(None),
        }
        item
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(vm: &Vm, this: &Reversed) -> PyResult<usize> {
        let len = this.sequence.get().map_or(Ok(0), |sequence| vm.len(&sequence))?;
        Ok(if len < this.remaining.get() { 0 } else { this.remaining.get() })
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Reversed>) -> Value {
        let (class, position) = (vm.type_of(this.as_value()).into(), this.remaining.get() as isize - 1);
        reduce_at(vm, class, this.sequence.get().filter(|_| position >= 0), position, vm.empty_tuple())
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &Reversed, state: &Value) -> PyResult<()> {
        let remaining = saved_position(vm, state)?.saturating_add(1).max(0) as usize;
        if let Some(sequence) = this.sequence.get() {
            this.remaining.set(remaining.min(vm.len(&sequence)?));
        }
        Ok(())
    }
}

/// `iter(callable, sentinel)`.
#[class("callable_iterator", methods = [self_iterating, callable_iterator])]
#[derive(Trace)]
pub struct CallableIterator {
    callable: Field<Option<Value>>,
    sentinel: Field<Option<Value>>,
}

impl CallableIterator {
    pub fn new(callable: Value, sentinel: Value) -> Self {
        Self { callable: Some(callable).into(), sentinel: Some(sentinel).into() }
    }
}

#[methods(CallableIterator)]
mod callable_iterator {
    #[slot(next)]
    fn next(vm: &Vm, this: &CallableIterator) -> PyResult<Option<Value>> {
        let Some(callable) = this.callable.get() else { return Ok(None) };
        let item = vm.catch::<exc::StopIteration, _>(vm.call(&callable, &[]))?;
        if let (Some(item), Some(sentinel)) = (item, this.sentinel.get())
            && !vm.equal(&sentinel, &item)?
        {
            return Ok(Some(item));
        }
        this.break_cycles();
        Ok(None)
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &CallableIterator) -> PyResult {
        let iter = builtin(vm, name!(vm, "iter"))?;
        Ok(match this.callable.get().zip(this.sentinel.get()) {
            Some(arguments) => (iter, arguments).into_value(vm),
            None => (iter, (vm.empty_tuple(),)).into_value(vm),
        })
    }
}
