//! `product`, `permutations` and `combinations`: each steps an array of indices into its pools.

use std::cell::{Cell, RefCell};

use keelback_builtins::containers::iterators::self_iterating;
use keelback_core::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Fresh,
    Running,
    Finished,
}

#[derive(Trace)]
struct Selection {
    #[trace(skip)]
    indices: RefCell<Vec<usize>>,
    stage: Cell<Stage>,
}

impl Selection {
    /// `initial` gives the first index at each position. An impossible selection needs none.
    fn new(vm: &Vm, len: usize, is_possible: bool, initial: fn(usize) -> usize) -> PyResult<Self> {
        let (mut indices, len) = (Vec::new(), if is_possible { len } else { 0 });
        indices.make_exact_room(vm, len)?;
        indices.extend((0..len).map(initial));
        Ok(Self { indices: indices.into(), stage: if is_possible { Stage::Fresh } else { Stage::Finished }.into() })
    }

    /// `advance` steps the indices unless they are the last, and `pick` makes their tuple.
    #[inline(always)]
    fn next(
        &self,
        vm: &Vm,
        advance: impl FnOnce(&mut [usize]) -> Option<()>,
        pick: impl FnOnce(&[usize]) -> Ref<Tuple>,
    ) -> PyResult<Option<Value>> {
        let indices = &mut self.indices.borrow_mut()[..];
        vm.ensure_room(size_of_val(indices))?;
        let has_next = match self.stage.get() {
            Stage::Fresh => true,
            Stage::Running => advance(indices).is_some(),
            Stage::Finished => false,
        };
        self.stage.set(if has_next { Stage::Running } else { Stage::Finished });
        Ok(has_next.then(|| pick(indices).into()))
    }
}

fn length(vm: &Vm, r: isize) -> PyResult<usize> {
    usize::try_from(r).map_err(|_| vm.value_error("r must be non-negative"))
}

/// Every tuple of one item from each iterable, the last varying fastest. With repeat, the iterables count that many times.
#[class("itertools.product", subclassable, methods = [self_iterating, product])]
#[derive(Trace)]
pub struct Product {
    pools: Vec<Ref<Tuple>>,
    selection: Selection,
}

#[methods(Product)]
mod product {
    #[new("*iterables, repeat=1")]
    fn new(vm: &Vm, class: &Ref<Class>, iterables: &[Value], repeat: isize) -> PyResult<Ref<Product>> {
        let repeat = usize::try_from(repeat).map_err(|_| vm.value_error("repeat argument cannot be negative"))?;
        let count =
            iterables.len().checked_mul(repeat).filter(|&count| count <= isize::MAX as usize / size_of::<usize>());
        let count = count.ok_or_else(|| vm.overflow_error("repeat argument too large"))?;
        let mut pools = Vec::new();
        pools.make_exact_room(vm, count)?;
        for index in 0..count {
            pools.push(match iterables.get(index) {
                Some(iterable) => vm.to_tuple(iterable)?,
                None => Ref::clone(&pools[index - iterables.len()]),
            });
        }
        let selection = Selection::new(vm, count, pools.iter().all(|pool| !pool.is_empty()), |_| 0)?;
        vm.alloc_as(class, Product { pools, selection })
    }

    #[slot(next)]
    fn next(vm: &Vm, Product { pools, selection }: &Product) -> PyResult<Option<Value>> {
        let advance = |indices: &mut [usize]| {
            indices.iter_mut().zip(pools).rev().find_map(|(index, pool)| {
                *index = if *index + 1 < pool.len() { *index + 1 } else { 0 };
                (*index > 0).then_some(())
            })
        };
        selection.next(vm, advance, |indices| vm.tuple_picked(indices.len(), |at| &pools[at].items()[indices[at]]))
    }
}

/// Every choice of r of the iterable's items, in their order.
#[class("itertools.combinations", subclassable, methods = [self_iterating, combinations])]
#[derive(Trace)]
pub struct Combinations {
    pool: Ref<Tuple>,
    selection: Selection,
}

#[methods(Combinations)]
mod combinations {
    #[new("iterable, r")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, r: isize) -> PyResult<Ref<Combinations>> {
        let (pool, len) = (vm.to_tuple(iterable)?, length(vm, r)?);
        vm.alloc_as(class, Combinations { selection: Selection::new(vm, len, len <= pool.len(), |at| at)?, pool })
    }

    #[slot(next)]
    fn next(vm: &Vm, Combinations { pool, selection }: &Combinations) -> PyResult<Option<Value>> {
        let advance = |indices: &mut [usize]| {
            let at = (0..indices.len()).rfind(|&at| indices[at] < at + pool.len() - indices.len())?;
            let first = indices[at] + 1;
            indices[at..].iter_mut().zip(first..).for_each(|(index, next)| *index = next);
            Some(())
        };
        selection.next(vm, advance, |indices| pick(vm, pool, indices))
    }
}

#[inline(always)]
fn pick(vm: &Vm, pool: &Tuple, indices: &[usize]) -> Ref<Tuple> {
    vm.tuple_picked(indices.len(), |at| &pool.items()[indices[at]])
}

/// Every choice of r of the iterable's items, in their order, in which an item may recur.
#[class("itertools.combinations_with_replacement", subclassable, methods = [self_iterating, with_replacement])]
#[derive(Trace)]
pub struct CombinationsWithReplacement {
    pool: Ref<Tuple>,
    selection: Selection,
}

#[methods(CombinationsWithReplacement)]
mod with_replacement {
    #[new("iterable, r")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, r: isize) -> PyResult<Ref<CombinationsWithReplacement>> {
        let (pool, len) = (vm.to_tuple(iterable)?, length(vm, r)?);
        let selection = Selection::new(vm, len, len == 0 || !pool.is_empty(), |_| 0)?;
        vm.alloc_as(class, CombinationsWithReplacement { pool, selection })
    }

    #[slot(next)]
    fn next(
        vm: &Vm,
        CombinationsWithReplacement { pool, selection }: &CombinationsWithReplacement,
    ) -> PyResult<Option<Value>> {
        let advance = |indices: &mut [usize]| {
            let at = indices.iter().rposition(|&index| index + 1 < pool.len())?;
            let next = indices[at] + 1;
            indices[at..].fill(next);
            Some(())
        };
        selection.next(vm, advance, |indices| pick(vm, pool, indices))
    }
}

/// Every arrangement of r of the iterable's items, or else of all.
#[class("itertools.permutations", subclassable, methods = [self_iterating, permutations])]
#[derive(Trace)]
pub struct Permutations {
    pool: Ref<Tuple>,
    len: usize,
    /// The chosen indices, and then the others in ascending order.
    selection: Selection,
}

#[methods(Permutations)]
mod permutations {
    #[new("iterable, r=None")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, r: Option<&Value>) -> PyResult<Ref<Permutations>> {
        let pool = vm.to_tuple(iterable)?;
        let len = match r {
            Some(r) if r.as_int().is_none() => return Err(vm.type_error("Expected int as r")),
            Some(r) => length(vm, vm.to_i64(r, "ssize_t")? as isize)?,
            None => pool.len(),
        };
        let selection = Selection::new(vm, pool.len(), len <= pool.len(), |at| at)?;
        vm.alloc_as(class, Permutations { pool, len, selection })
    }

    #[slot(next)]
    fn next(vm: &Vm, Permutations { pool, len, selection }: &Permutations) -> PyResult<Option<Value>> {
        // Each position in turn takes the next greater index from those after it, which are in order.
        let advance = |indices: &mut [usize]| {
            (0..*len).rev().find_map(|at| {
                let (current, later) = indices[at..].split_first_mut()?;
                if let Some(greater) = later.get_mut(later.partition_point(|index| index < current)) {
                    std::mem::swap(current, greater);
                    return Some(());
                }
                (at + 1..indices.len()).for_each(|next| indices.swap(next - 1, next));
                None
            })
        };
        selection.next(vm, advance, |indices| pick(vm, pool, &indices[..*len]))
    }
}
