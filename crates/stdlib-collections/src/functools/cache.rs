//! The wrapper behind `functools.lru_cache`. Its dict keeps the results in the order of their last use.

use std::cell::Cell;

use keelback_core::prelude::*;

use super::binding;

/// A function that remembers its results for the latest maxsize arguments, or for all if that is None.
#[class("functools._lru_cache_wrapper", dict, weakrefs, methods = [binding, methods])]
#[derive(Trace)]
pub struct CachedFunction {
    function: Value,
    results: Dict,
    capacity: Option<usize>,
    /// Whether arguments of different classes are kept apart, even when equal.
    is_typed: bool,
    /// Separates the positional arguments in a key from the keywords.
    keyword_mark: Value,
    info_class: Value,
    hits: Cell<usize>,
    misses: Cell<usize>,
}

impl CachedFunction {
    /// The key, unless that is the tuple of the arguments, which a hit need not make.
    #[inline]
    fn special_key(&self, vm: &Vm, args: Args) -> Option<Value> {
        match args.values() {
            _ if self.is_typed || args.has_keywords() => Some(self.long_key(vm, args)),
            [only] if only.as_small_int().is_some() || only.is_exactly::<Str>() || only.is_exactly::<Int>() => {
                Some(only.clone())
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn recall(&self, vm: &Vm, position: usize) -> PyResult {
        let result = self.results.value_at(position).unwrap_or_default();
        self.hits.set(self.hits.get() + 1);
        self.capacity.map_or(Ok(()), |_| self.results.move_to_end(vm, position, true)).map(|()| result)
    }

    fn long_key(&self, vm: &Vm, args: Args) -> Value {
        let mut parts = Vec::with_capacity(3 * args.values().len() + 1);
        parts.extend_from_slice(args.positional());
        parts.extend(args.has_keywords().then(|| self.keyword_mark.clone()));
        args.keywords().for_each(|(name, value)| parts.extend([name.to_value(), value.clone()]));
        if self.is_typed {
            parts.extend(args.values().iter().map(|value| vm.type_of(value).into()));
        }
        vm.tuple_from(parts).into()
    }

    fn compute(&self, vm: &Vm, args: Args) -> PyResult {
        self.misses.set(self.misses.get() + 1);
        vm.call_with(&self.function, args)
    }
}

#[methods(CachedFunction)]
mod methods {
    #[new("user_function, maxsize, typed, cache_info_type")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        function: Value,
        maxsize: &Value,
        is_typed: bool,
        info_class: Value,
    ) -> PyResult<Ref<CachedFunction>> {
        if !vm.is_callable(&function) {
            return Err(vm.type_error("the first argument must be callable"));
        }
        let capacity = match maxsize.some() {
            Some(size) if vm.has_slot(size, Slot::Index) => {
                Some(vm.to_isize::<exc::OverflowError>(size)?.max(0) as usize)
            }
            Some(_) => return Err(vm.type_error("maxsize should be integer or None")),
            None => None,
        };
        let (results, hits, misses) = Default::default();
        let keyword_mark = vm.alloc_plain(vm.class::<Object>())?;
        vm.alloc_as(
            class,
            CachedFunction { function, results, capacity, is_typed, keyword_mark, info_class, hits, misses },
        )
    }

    #[call]
    fn call(vm: &Vm, this: &CachedFunction, args: Args) -> PyResult {
        if this.capacity == Some(0) {
            return this.compute(vm, args);
        }
        let (key, results) = (this.special_key(vm, args), &this.results);
        let hash = key.as_ref().map_or_else(|| Tuple::hash_of(vm, args.values()), |key| vm.hash(key))?;
        if key.is_none()
            && let Some(position) = results.find_tuple(args.values(), hash)
        {
            return this.recall(vm, position);
        }
        let key = key.unwrap_or_else(|| vm.tuple_cloned(args.values()).into());
        if let Some(position) = results.find(vm, &key, hash)? {
            return this.recall(vm, position);
        }
        let result = this.compute(vm, args)?;
        // The function itself, or another thread, may have stored this key meanwhile.
        if results.find(vm, &key, hash)?.is_none() {
            if this.capacity.is_some_and(|capacity| results.len() >= capacity) {
                results.pop_first();
            }
            results.push_absent(vm, &key, hash, result.clone())?;
        }
        Ok(result)
    }

    /// The hits, misses, maxsize and present size of the cache.
    #[method]
    fn cache_info(vm: &Vm, this: &CachedFunction) -> PyResult {
        let figures = [Some(this.hits.get()), Some(this.misses.get()), this.capacity, Some(this.results.len())];
        vm.call(&this.info_class, &figures.map(|figure| figure.into_value(vm)))
    }

    /// Forget the results and the counts.
    #[method]
    fn cache_clear(this: &CachedFunction) {
        this.results.clear();
        this.hits.set(0);
        this.misses.set(0);
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
        vm.get_attr(this, name!(vm, "__qualname__"))
    }

    #[method]
    fn __copy__(this: Value) -> Value {
        this
    }

    #[method]
    fn __deepcopy__(this: Value, _memo: &[Value]) -> Value {
        this
    }
}
