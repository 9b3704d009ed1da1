//! `itertools`.

mod combinatoric;
mod endless;
mod grouping;
mod joining;
mod selecting;
mod tee;

use keelback_core::prelude::*;

/// An iterator that is let go once it ends or fails.
#[derive(Trace)]
struct Source(Field<Option<Value>>);

impl Source {
    fn new(vm: &Vm, iterable: &Value) -> PyResult<Self> {
        Ok(Self(Some(vm.iter(iterable)?).into()))
    }

    #[inline(always)]
    fn next(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let item = vm.next_in(&self.0);
        if !matches!(item, Ok(Some(_))) {
            self.close();
        }
        item
    }

    fn close(&self) {
        self.0.set(None);
    }
}

/// Building blocks for iterators.
#[module("itertools", classes = [
    combinatoric::Combinations,
    combinatoric::CombinationsWithReplacement,
    combinatoric::Permutations,
    combinatoric::Product,
    endless::Count,
    endless::Cycle,
    endless::Repeat,
    grouping::Batched,
    grouping::Group,
    grouping::GroupBy,
    grouping::Pairwise,
    joining::Accumulate,
    joining::Chain,
    joining::StarMap,
    joining::ZipLongest,
    selecting::Compress,
    selecting::DropWhile,
    selecting::FilterFalse,
    selecting::Slice,
    selecting::TakeWhile,
    tee::Block,
    tee::Tee,
])]
pub mod module {
    /// A tuple of n independent iterators over one iterable.
    #[function("iterable, n=2, /", name = "tee")]
    fn split(vm: &Vm, iterable: &Value, n: isize) -> PyResult<Ref<Tuple>> {
        let count = usize::try_from(n).map_err(|_| vm.value_error("n must be >= 0"))?;
        vm.ensure_room(count.saturating_mul(64))?;
        let mut copies = Vec::new();
        copies.make_exact_room(vm, count)?;
        if count > 0 {
            let original = tee::Tee::over(vm, iterable)?;
            copies.resize_with(count, || vm.alloc(original.clone()).into());
        }
        Ok(vm.tuple_from(copies))
    }
}
