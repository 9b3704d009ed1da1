//! The iterators that pass on some of another's items.

use std::cell::Cell;
use std::slice::from_ref;

use keelback_builtins::containers::adapters::next_where;
use keelback_builtins::containers::iterators::self_iterating;
use keelback_builtins::containers::refuse_keywords;
use keelback_core::prelude::*;

use super::Source;

/// The items of data whose selectors are true.
#[class("itertools.compress", subclassable, methods = [self_iterating, compress])]
#[derive(Trace)]
pub struct Compress {
    data: Value,
    selectors: Value,
}

#[methods(Compress)]
mod compress {
    #[new("data, selectors")]
    fn new(vm: &Vm, class: &Ref<Class>, data: &Value, selectors: &Value) -> PyResult<Ref<Compress>> {
        vm.alloc_as(class, Compress { data: vm.iter(data)?, selectors: vm.iter(selectors)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Compress) -> PyResult<Option<Value>> {
        while let Some(item) = vm.next(&this.data)?
            && let Some(selector) = vm.next(&this.selectors)?
        {
            if vm.is_true(&selector)? {
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}

/// The items from the first that fails the predicate onwards.
#[class("itertools.dropwhile", subclassable, methods = [self_iterating, drop_while])]
#[derive(Trace)]
pub struct DropWhile {
    predicate: Value,
    iterator: Value,
    has_started: Cell<bool>,
}

#[methods(DropWhile)]
mod drop_while {
    #[new("predicate, iterable, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        predicate: Value,
        iterable: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<DropWhile>> {
        refuse_keywords::<DropWhile>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, DropWhile { predicate, iterator: vm.iter(iterable)?, has_started: false.into() })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &DropWhile) -> PyResult<Option<Value>> {
        while let Some(item) = vm.next(&this.iterator)? {
            if this.has_started.get() || !vm.is_true(&vm.call(&this.predicate, from_ref(&item))?)? {
                this.has_started.set(true);
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}

/// The items before the first that fails the predicate.
#[class("itertools.takewhile", subclassable, methods = [self_iterating, take_while])]
#[derive(Trace)]
pub struct TakeWhile {
    predicate: Value,
    iterator: Value,
    has_stopped: Cell<bool>,
}

#[methods(TakeWhile)]
mod take_while {
    #[new("predicate, iterable, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        predicate: Value,
        iterable: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<TakeWhile>> {
        refuse_keywords::<TakeWhile>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, TakeWhile { predicate, iterator: vm.iter(iterable)?, has_stopped: false.into() })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &TakeWhile) -> PyResult<Option<Value>> {
        if !this.has_stopped.get()
            && let Some(item) = vm.next(&this.iterator)?
        {
            if vm.is_true(&vm.call(&this.predicate, from_ref(&item))?)? {
                return Ok(Some(item));
            }
            this.has_stopped.set(true);
        }
        Ok(None)
    }
}

/// The items for which the function gives something false, or if it is None, those that are false.
#[class("itertools.filterfalse", subclassable, methods = [self_iterating, filter_false])]
#[derive(Trace)]
pub struct FilterFalse {
    function: Value,
    iterator: Value,
}

#[methods(FilterFalse)]
mod filter_false {
    #[new("function, iterable, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        function: Value,
        iterable: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<FilterFalse>> {
        refuse_keywords::<FilterFalse>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, FilterFalse { function, iterator: vm.iter(iterable)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &FilterFalse) -> PyResult<Option<Value>> {
        next_where(vm, &this.iterator, &this.function, false)
    }
}

/// islice(iterable, stop)
/// islice(iterable, start, stop[, step])
///
/// The items that a slice would select, taken as they are needed.
#[class("itertools.islice", subclassable, methods = [self_iterating, slice])]
#[derive(Trace)]
pub struct Slice {
    source: Source,
    /// How many items the source has given.
    taken: Cell<usize>,
    wanted: Cell<usize>,
    stop: usize,
    step: usize,
}

#[methods(Slice)]
mod slice {
    #[new("iterable, first, second=?, step=None, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        iterable: &Value,
        first: &Value,
        second: Option<&Value>,
        step: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<Slice>> {
        const RANGE: &str = "must be None or an integer: 0 <= x <= sys.maxsize.";
        refuse_keywords::<Slice>(vm, class, keywords, Slot::Init)?;
        let convert = |bound: &Value, default: usize| {
            bound.some().map_or(Some(default), |bound| {
                usize::try_from(vm.to_isize::<exc::OverflowError>(bound).map_err(|_| vm.take_exception()).ok()?).ok()
            })
        };
        let (start, stop) = second.map_or((Value::NONE_REF, first), |stop| (first, stop));
        let stop =
            convert(stop, usize::MAX).ok_or_else(|| vm.value_error(format!("Stop argument for islice() {RANGE}")))?;
        let start = convert(start, 0).ok_or_else(|| vm.value_error(format!("Indices for islice() {RANGE}")))?;
        let step = convert(step, 1).filter(|&step| step > 0);
        let step = step.ok_or_else(|| vm.value_error("Step for islice() must be a positive integer or None."))?;
        vm.alloc_as(
            class,
            Slice { source: Source::new(vm, iterable)?, taken: 0.into(), wanted: start.into(), stop, step },
        )
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Slice) -> PyResult<Option<Value>> {
        let take = || Ok(this.source.next(vm)?.inspect(|_| this.taken.set(this.taken.get() + 1)));
        while this.taken.get() < this.wanted.get() {
            if take()?.is_none() {
                return Ok(None);
            }
            vm.poll()?;
        }
        if this.taken.get() >= this.stop {
            this.source.close();
            return Ok(None);
        }
        Ok(take()?.inspect(|_| this.wanted.set(this.wanted.get().saturating_add(this.step).min(this.stop))))
    }
}
