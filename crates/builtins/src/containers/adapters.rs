//! The built-in iterators over other iterators: `enumerate`, `zip`, `map` and `filter`.

use std::cell::Cell;
use std::slice::from_ref;

use keelback_core::prelude::*;

use super::iterators::self_iterating;
use super::refuse_keywords;

/// Iterators that are advanced together.
#[derive(Trace)]
struct Lockstep {
    iterators: Box<[Value]>,
    /// Whether it is an error for them to differ in length.
    is_strict: Cell<bool>,
}

impl Lockstep {
    fn new(vm: &Vm, iterables: &[Value], is_strict: bool) -> PyResult<Self> {
        let mut iterators = Vec::with_capacity(iterables.len());
        for iterable in iterables {
            iterators.push(vm.iter(iterable)?);
        }
        Ok(Self { iterators: iterators.into(), is_strict: is_strict.into() })
    }

    /// Gives `consume` the next item of each.
    #[inline(always)]
    fn step(&self, vm: &Vm, owner: &str, consume: impl FnOnce(&[Value]) -> PyResult) -> PyResult<Option<Value>> {
        const FEW: usize = 4;
        let (mut few, mut many) = ([Value::NONE; FEW], Vec::new());
        let items = match self.iterators.len() {
            0 => return Ok(None),
            count @ ..=FEW => &mut few[..count],
            count => {
                many.resize(count, Value::NONE);
                &mut many[..]
            }
        };
        for (index, (item, iterator)) in items.iter_mut().zip(&self.iterators).enumerate() {
            match self.next_of(vm, iterator)? {
                Some(next) => *item = next,
                None => return self.check_end(vm, owner, index).map(|()| None),
            }
        }
        consume(items).map(Some)
    }

    #[inline(always)]
    fn next_of(&self, vm: &Vm, iterator: &Value) -> PyResult<Option<Value>> {
        if self.is_strict.get() { vm.next(iterator) } else { vm.next_or_stop(iterator) }
    }

    /// If strict, makes sure that the others end where the iterator at `ended` did.
    #[inline(never)]
    fn check_end(&self, vm: &Vm, owner: &str, ended: usize) -> PyResult<()> {
        let mismatch = |index: usize, how: &str| {
            let others = if index == 1 { "argument 1".into() } else { format!("arguments 1-{index}") };
            Err(vm.value_error(format!("{owner}() argument {} is {how} than {others}", index + 1)))
        };
        if !self.is_strict.get() {
            return Ok(());
        }
        if ended > 0 {
            return mismatch(ended, "shorter");
        }
        for (index, iterator) in self.iterators.iter().enumerate().skip(1) {
            if vm.next(iterator)?.is_some() {
                return mismatch(index, "longer");
            }
        }
        Ok(())
    }

    fn reduce(&self, vm: &Vm, owner: &Value, leading: &[Value]) -> Value {
        let (class, arguments) = (vm.type_of(owner), vm.tuple_from([leading, &self.iterators].concat()));
        if self.is_strict.get() { (class, arguments, true).into_value(vm) } else { (class, arguments).into_value(vm) }
    }
}

/// Tuples of one item from each iterable, until the shortest ends. With strict, unequal lengths raise ValueError.
///
/// >>> list(zip('xy', range(5)))
/// [('x', 0), ('y', 1)]
#[class("zip", subclassable, methods = [self_iterating, zip])]
#[derive(Trace)]
pub struct Zip {
    sources: Lockstep,
}

#[methods(Zip)]
mod zip {
    #[new("*iterables, strict=False")]
    fn new(vm: &Vm, class: &Ref<Class>, iterables: &[Value], strict: bool) -> PyResult<Ref<Zip>> {
        vm.alloc_as(class, Zip { sources: Lockstep::new(vm, iterables, strict)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, Zip { sources }: &Zip) -> PyResult<Option<Value>> {
        let [first, second] = &*sources.iterators else {
            return sources.step(vm, "zip", |items| Ok(vm.tuple_cloned(items).into()));
        };
        let ended = |index| sources.check_end(vm, "zip", index).map(|()| None);
        let Some(first) = sources.next_of(vm, first)? else { return ended(0) };
        let Some(second) = sources.next_of(vm, second)? else { return ended(1) };
        Ok(Some(vm.tuple([first, second]).into()))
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
        match &*sources.iterators {
            [only] => sources.next_of(vm, only)?.map(|item| vm.call(function, &[item])).transpose(),
            _ => sources.step(vm, "map", |items| vm.call(function, items)),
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

/// Pairs of a count, from start upwards, and an item of the iterable.
#[class("enumerate", subclassable, methods = [self_iterating, enumerate])]
#[derive(Trace)]
pub struct Enumerate {
    iterator: Value,
    count: Field,
}

#[methods(Enumerate)]
mod enumerate {
    #[new("iterable, start=0")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, start: &Value) -> PyResult<Ref<Enumerate>> {
        vm.alloc_as(class, Enumerate { count: vm.index(start)?.into(), iterator: vm.iter(iterable)? })
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Enumerate) -> PyResult<Option<Value>> {
        let Some(item) = vm.next_or_stop(&this.iterator)? else { return Ok(None) };
        let count = this.count.replace(vm.binary(BinaryOp::Add, &this.count.get(), &Value::small(1))?);
        Ok(Some(vm.tuple([count, item]).into()))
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
