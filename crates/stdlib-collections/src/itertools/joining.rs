//! The iterators that join several iterables, or combine items with a function.

use std::cell::Cell;

use keelback_builtins::containers::iterators::self_iterating;
use keelback_builtins::containers::refuse_keywords;
use keelback_core::prelude::*;

use super::Source;

/// The items of each iterable in turn.
#[class("itertools.chain", subclassable, methods = [self_iterating, chain])]
#[derive(Trace)]
pub struct Chain {
    iterables: Source,
    current: Field<Option<Value>>,
}

#[methods(Chain)]
mod chain {
    #[new("*iterables, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, iterables: &[Value], keywords: Keywords) -> PyResult<Ref<Chain>> {
        refuse_keywords::<Chain>(vm, class, keywords, Slot::Init)?;
        from_iterable(vm, class, vm.tuple_cloned(iterables).as_value())
    }

    /// A chain of the iterables that one iterable gives, taken as they are needed.
    #[classmethod]
    fn from_iterable(vm: &Vm, class: &Ref<Class>, iterable: &Value) -> PyResult<Ref<Chain>> {
        vm.alloc_as(class, Chain { iterables: Source::new(vm, iterable)?, current: Field::default() })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Chain) -> PyResult<Option<Value>> {
        loop {
            match vm.next_in(&this.current)? {
                None => this.current.set(None),
                item => return Ok(item),
            }
            vm.poll()?;
            let Some(iterable) = this.iterables.next(vm)? else { return Ok(None) };
            this.current.set(Some(vm.iter(&iterable).inspect_err(|_| this.iterables.close())?));
        }
    }

    /// The generic alias, such as chain[int].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        keelback_builtins::classes::generic_alias(vm, class, item)
    }
}

/// Tuples of one item from each iterable, until the longest ends. The fillvalue stands in for the others.
#[class("itertools.zip_longest", subclassable, methods = [self_iterating, zip_longest])]
#[derive(Trace)]
pub struct ZipLongest {
    iterators: Box<[Field<Option<Value>>]>,
    active: Cell<usize>,
    filler: Value,
}

impl ZipLongest {
    /// `None` once there are to be no more tuples.
    fn next_of(&self, vm: &Vm, iterator: &Field<Option<Value>>) -> PyResult<Option<Value>> {
        if let Some(active) = iterator.get() {
            match vm.next(&active).inspect_err(|_| self.active.set(0))? {
                None if iterator.take().is_some() => self.active.set(self.active.get().saturating_sub(1)),
                None => {}
                item => return Ok(item),
            }
        }
        Ok((self.active.get() > 0).then(|| self.filler.clone()))
    }
}

#[methods(ZipLongest)]
mod zip_longest {
    #[new("*iterables, fillvalue=None")]
    fn new(vm: &Vm, class: &Ref<Class>, iterables: &[Value], filler: Value) -> PyResult<Ref<ZipLongest>> {
        let iterators =
            iterables.iter().map(|iterable| Ok(Some(vm.iter(iterable)?).into())).collect::<PyResult<_>>()?;
        vm.alloc_as(class, ZipLongest { iterators, active: iterables.len().into(), filler })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &ZipLongest) -> PyResult<Option<Value>> {
        if this.active.get() == 0 {
            return Ok(None);
        }
        if let [first, second] = &*this.iterators {
            let Some(first) = this.next_of(vm, first)? else { return Ok(None) };
            return Ok(this.next_of(vm, second)?.map(|second| vm.tuple([first, second]).into()));
        }
        let items = this.iterators.iter().map(|iterator| this.next_of(vm, iterator));
        Ok(items.collect::<PyResult<Option<_>>>()?.map(|items| vm.tuple_from(items).into()))
    }
}

/// The function's result for each of the iterable's items, taken as a sequence of arguments.
#[class("itertools.starmap", subclassable, methods = [self_iterating, star_map])]
#[derive(Trace)]
pub struct StarMap {
    function: Value,
    iterator: Value,
}

#[methods(StarMap)]
mod star_map {
    #[new("function, iterable, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        function: Value,
        iterable: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<StarMap>> {
        refuse_keywords::<StarMap>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, StarMap { function, iterator: vm.iter(iterable)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &StarMap) -> PyResult<Option<Value>> {
        vm.next(&this.iterator)?.map(|arguments| vm.call(&this.function, vm.to_tuple(&arguments)?.items())).transpose()
    }
}

/// Running totals, by addition or by another function of two arguments.
#[class("itertools.accumulate", subclassable, methods = [self_iterating, accumulate])]
#[derive(Trace)]
pub struct Accumulate {
    iterator: Value,
    function: Option<Value>,
    initial: Field<Option<Value>>,
    total: Field<Option<Value>>,
}

#[methods(Accumulate)]
mod accumulate {
    #[new("iterable, func=None, *, initial=None")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        iterable: &Value,
        function: Option<Value>,
        initial: Option<Value>,
    ) -> PyResult<Ref<Accumulate>> {
        let (iterator, initial) = (vm.iter(iterable)?, initial.into());
        vm.alloc_as(class, Accumulate { iterator, function, initial, total: Field::default() })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Accumulate) -> PyResult<Option<Value>> {
        let item = this.initial.take().map_or_else(|| vm.next(&this.iterator), |initial| Ok(Some(initial)))?;
        let Some(item) = item else { return Ok(None) };
        this.total.set(Some(match (this.total.get(), &this.function) {
            (None, _) => item,
            (Some(total), None) => vm.binary(BinaryOp::Add, &total, &item)?,
            (Some(total), Some(function)) => vm.call(function, &[total, item])?,
        }));
        Ok(this.total.get())
    }
}
