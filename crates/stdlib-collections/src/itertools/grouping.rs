//! The iterators that gather neighbouring items.

use std::cell::Cell;
use std::slice::from_ref;

use keelback_builtins::containers::iterators::self_iterating;
use keelback_builtins::containers::refuse_keywords;
use keelback_core::prelude::*;

use super::Source;

/// Tuples of n items. The last may be shorter, or with strict raises ValueError.
///
/// >>> list(batched(range(5), 2))
/// [(0, 1), (2, 3), (4,)]
#[class("itertools.batched", subclassable, methods = [self_iterating, batched])]
#[derive(Trace)]
pub struct Batched {
    source: Source,
    size: usize,
    is_strict: bool,
}

#[methods(Batched)]
mod batched {
    #[new("iterable, n, *, strict=False")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, n: isize, is_strict: bool) -> PyResult<Ref<Batched>> {
        if n < 1 {
            return Err(vm.value_error("n must be at least one"));
        }
        vm.alloc_as(class, Batched { source: Source::new(vm, iterable)?, size: n as usize, is_strict })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Batched) -> PyResult<Option<Value>> {
        let mut batch = Vec::new();
        batch.make_exact_room(vm, this.size)?;
        while batch.len() < this.size
            && let Some(item) = this.source.next(vm)?
        {
            batch.push(item);
            vm.poll()?;
        }
        match batch.len() {
            0 => Ok(None),
            len if len < this.size && this.is_strict => Err(vm.value_error("batched(): incomplete batch")),
            _ => vm.ensure_room(size_of_val(&batch[..])).map(|()| Some(vm.tuple_from(batch).into())),
        }
    }
}

/// Each item paired with the next.
#[class("itertools.pairwise", subclassable, methods = [self_iterating, pairwise])]
#[derive(Trace)]
pub struct Pairwise {
    source: Source,
    previous: Field<Option<Value>>,
}

#[methods(Pairwise)]
mod pairwise {
    #[new("iterable, /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, keywords: Keywords) -> PyResult<Ref<Pairwise>> {
        refuse_keywords::<Pairwise>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, Pairwise { source: Source::new(vm, iterable)?, previous: Field::default() })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Pairwise) -> PyResult<Option<Value>> {
        let advance = || this.source.next(vm).inspect(|item| this.previous.set(item.clone()));
        let Some(first) = this.previous.get().map_or_else(advance, |previous| Ok(Some(previous)))? else {
            return Ok(None);
        };
        Ok(advance()?.map(|second| vm.tuple([first, second]).into()))
    }
}

/// For each stretch of items with equal keys, the key and an iterator over the stretch.
#[class("itertools.groupby", subclassable, methods = [self_iterating, group_by])]
#[derive(Trace)]
pub struct GroupBy {
    iterator: Value,
    key_function: Option<Value>,
    /// The item that has been read and not yet given out, and its key.
    item: Field<Option<Value>>,
    item_key: Field<Option<Value>>,
    group_key: Field<Option<Value>>,
    /// Only the group with this number still gives items.
    group_number: Cell<usize>,
}

impl GroupBy {
    /// The key of the waiting item, which is first read if there is none.
    fn upcoming_key(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.item_key.get().map_or_else(|| self.read(vm), |key| Ok(Some(key)))
    }

    fn read(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(item) = vm.next(&self.iterator)? else { return Ok(None) };
        let key = self.key_function.as_ref().map_or(Ok(item.clone()), |key| vm.call(key, from_ref(&item)))?;
        self.item.set(Some(item));
        self.item_key.set(Some(key.clone()));
        Ok(Some(key))
    }
}

#[methods(GroupBy)]
mod group_by {
    #[new("iterable, key=None")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, key_function: Option<Value>) -> PyResult<Ref<GroupBy>> {
        let (iterator, (item, item_key, group_key, group_number)) = (vm.iter(iterable)?, Default::default());
        vm.alloc_as(class, GroupBy { iterator, key_function, item, item_key, group_key, group_number })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<GroupBy>) -> PyResult<Option<Value>> {
        this.group_number.set(this.group_number.get() + 1);
        let mut upcoming = this.upcoming_key(vm)?;
        while let (Some(finished), Some(key)) = (this.group_key.get(), &upcoming)
            && vm.equal(&finished, key)?
        {
            vm.poll()?;
            upcoming = this.read(vm)?;
        }
        Ok(upcoming.map(|key| {
            this.group_key.set(Some(key.clone()));
            let group = Group { parent: this.clone(), key: key.clone(), number: this.group_number.get() };
            (key, vm.alloc(group)).into_value(vm)
        }))
    }
}

#[class("itertools._grouper", methods = [self_iterating, group])]
#[derive(Trace)]
pub struct Group {
    parent: Ref<GroupBy>,
    key: Value,
    number: usize,
}

#[methods(Group)]
mod group {
    #[slot(next)]
    fn next(vm: &Vm, Group { parent, key, number }: &Group) -> PyResult<Option<Value>> {
        if parent.group_number.get() == *number
            && let Some(upcoming) = parent.upcoming_key(vm)?
            && vm.equal(key, &upcoming)?
        {
            parent.item_key.set(None);
            return Ok(parent.item.take());
        }
        Ok(None)
    }
}
