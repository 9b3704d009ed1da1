//! The built-in iterators over other iterators: `enumerate`, `zip`, `map` and `filter`.

use std::slice::from_ref;

use keelback_core::objects::{Enumerate, Lockstep, Zip};
use keelback_core::prelude::*;

use super::iterators::self_iterating;
use super::refuse_keywords;

#[methods(Zip)]
pub mod zip {
    #[new("*iterables, strict=False")]
    fn new(vm: &Vm, class: &Ref<Class>, iterables: &[Value], strict: bool) -> PyResult<Ref<Zip>> {
        vm.alloc_as(class, Zip { sources: Lockstep::new(vm, iterables, strict)? })
    }

    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Zip) -> PyResult<Option<Value>> {
        match this.sources.iterators.len() {
            2 => Ok(this.next_pair(vm)?.map(|(first, second)| vm.tuple([first, second]).into())),
            _ => this.sources.step(vm, "zip", |items| Ok(vm.tuple_cloned(items).into())),
        }
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Zip>) -> Value {
        this.sources.reduce(vm, this.as_value(), &[])
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(this: &Zip, state: bool) {
        this.sources.is_strict.set(state);
    }
}

/// The function's results for one item from each iterable, until the shortest ends.
///
/// With strict, unequal lengths raise ValueError.
#[class("map", subclassable, methods = [self_iterating, map])]
#[derive(Trace)]
pub struct Map {
    function: Value,
    sources: Lockstep,
}

#[methods(Map)]
mod map {
    #[new("*arguments, strict=False")]
    fn new(vm: &Vm, class: &Ref<Class>, arguments: &[Value], strict: bool) -> PyResult<Ref<Map>> {
        let [function, iterables @ ..] = arguments else { return Err(too_few(vm)) };
        if iterables.is_empty() {
            return Err(too_few(vm));
        }
        vm.alloc_as(class, Map { function: function.clone(), sources: Lockstep::new(vm, iterables, strict)? })
    }

    fn too_few(vm: &Vm) -> Raised {
        vm.type_error("map() must have at least two arguments.")
    }

    #[slot(next)]
    fn next(vm: &Vm, Map { function, sources }: &Map) -> PyResult<Option<Value>> {
        #[inline(never)]
        fn of_several(vm: &Vm, function: &Value, sources: &Lockstep) -> PyResult<Option<Value>> {
            sources.step(vm, "map", |items| vm.call(function, items))
        }
        match &*sources.iterators {
            [only] => sources.next_of(vm, only)?.map(|item| vm.call_in_loop(function, &[item])).transpose(),
            _ => of_several(vm, function, sources),
        }
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Map>) -> Value {
        this.sources.reduce(vm, this.as_value(), from_ref(&this.function))
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(this: &Map, state: bool) {
        this.sources.is_strict.set(state);
    }
}

/// The next item for which a test has the wanted truth. A test of `None` takes the item's own truth.
#[inline(always)]
pub fn next_where(vm: &Vm, iterator: &Value, test: &Value, wanted: bool) -> PyResult<Option<Value>> {
    while let Some(item) = vm.next_or_stop(iterator)? {
        let truth = if test.is_none() { vm.is_true(&item)? } else { vm.is_true(&vm.call(test, from_ref(&item))?)? };
        if truth == wanted {
            return Ok(Some(item));
        }
        drop(item);
        vm.poll()?;
    }
    Ok(None)
}

/// The items for which the function gives something true, or if it is None, those that are true.
#[class("filter", subclassable, methods = [self_iterating, filter])]
#[derive(Trace)]
pub struct Filter {
    function: Value,
    iterator: Value,
}

#[methods(Filter)]
mod filter {
    #[new("function, iterable, /, **_")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        function: Value,
        iterable: &Value,
        keywords: Keywords,
    ) -> PyResult<Ref<Filter>> {
        refuse_keywords::<Filter>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(class, Filter { function, iterator: vm.iter(iterable)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Filter) -> PyResult<Option<Value>> {
        next_where(vm, &this.iterator, &this.function, true)
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Filter>) -> Value {
        (vm.type_of(this.as_value()), (&this.function, &this.iterator)).into_value(vm)
    }
}

#[methods(Enumerate)]
pub mod enumerate {
    #[new("iterable, start=0")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, start: &Value) -> PyResult<Ref<Enumerate>> {
        vm.alloc_as(class, Enumerate { count: vm.index(start)?.into(), iterator: vm.iter(iterable)? })
    }

    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Enumerate) -> PyResult<Option<Value>> {
        Ok(this.next_pair(vm)?.map(|(count, item)| vm.tuple([count, item]).into()))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Enumerate>) -> Value {
        (vm.type_of(this.as_value()), (&this.iterator, this.count.get())).into_value(vm)
    }

    /// The generic alias, such as enumerate[str].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        crate::classes::generic_alias(vm, class, item)
    }
}
