//! `_heapq`.
//!
//! An item moves by swaps, so a sift can stop at any step. It runs on the borrowed items while comparisons need no
//! Python code, and goes on through the list itself from the first one that does.

use keelback_builtins::containers::sequence::is_less;
use keelback_core::prelude::*;

trait Heap {
    type Error;

    fn is_less(&mut self, left: usize, right: usize) -> Result<bool, Self::Error>;
    fn exchange(&mut self, left: usize, right: usize);
}

struct NeedsPython;

impl Heap for [Value] {
    type Error = NeedsPython;

    #[inline(always)]
    fn is_less(&mut self, left: usize, right: usize) -> Result<bool, NeedsPython> {
        self[left].plain_order(&self[right]).map(|order| order.is_lt()).ok_or(NeedsPython)
    }

    #[inline(always)]
    fn exchange(&mut self, left: usize, right: usize) {
        self.swap(left, right);
    }
}

/// A list that comparisons may change.
struct Exposed<'a>(&'a Vm, &'a List);

impl Heap for Exposed<'_> {
    type Error = Raised;

    fn is_less(&mut self, left: usize, right: usize) -> PyResult<bool> {
        let (Self(vm, list), len) = (&self, self.1.len());
        let answer = is_less(vm, &list.get(left).unwrap_or_default(), &list.get(right).unwrap_or_default())?;
        if list.len() == len { Ok(answer) } else { Err(vm.runtime_error("list changed size during iteration")) }
    }

    fn exchange(&mut self, left: usize, right: usize) {
        self.1.edit(|items| items.swap(left, right));
    }
}

/// An item on its way down to a leaf, and then up to its place, no higher than `root`. That takes the fewest comparisons.
struct Sift<const MAX: bool> {
    root: usize,
    position: usize,
    /// The first position without children, or zero once the item is rising.
    leaves: usize,
    len: usize,
}

impl<const MAX: bool> Sift<MAX> {
    #[inline(always)]
    fn run<H: Heap + ?Sized>(&mut self, heap: &mut H) -> Result<(), H::Error> {
        let precedes = |heap: &mut H, a, b| if MAX { heap.is_less(b, a) } else { heap.is_less(a, b) };
        while self.position < self.leaves {
            let left = 2 * self.position + 1;
            let child = left + usize::from(left + 1 < self.len && !precedes(heap, left, left + 1)?);
            heap.exchange(self.position, child);
            self.position = child;
        }
        self.leaves = 0;
        while self.position > self.root && precedes(heap, self.position, (self.position - 1) / 2)? {
            heap.exchange(self.position, (self.position - 1) / 2);
            self.position = (self.position - 1) / 2;
        }
        Ok(())
    }

    fn finish(mut self, vm: &Vm, list: &List) -> PyResult<()> {
        list.edit(|items| self.run(&mut items[..])).or_else(|NeedsPython| self.run(&mut Exposed(vm, list)))
    }
}

fn sink<const MAX: bool>(vm: &Vm, heap: &List, root: usize) -> PyResult<()> {
    Sift::<MAX> { root, position: root, leaves: heap.len() / 2, len: heap.len() }.finish(vm, heap)
}

fn push<const MAX: bool>(vm: &Vm, heap: &List, item: Value) -> PyResult<()> {
    heap.append(vm, item)?;
    Sift::<MAX> { root: 0, position: heap.len() - 1, leaves: 0, len: heap.len() }.finish(vm, heap)
}

fn pop<const MAX: bool>(vm: &Vm, heap: &List) -> PyResult {
    let last = heap.pop().ok_or_else(|| vm.index_error("index out of range"))?;
    if heap.is_empty() { Ok(last) } else { replace::<MAX>(vm, heap, last) }
}

fn replace<const MAX: bool>(vm: &Vm, heap: &List, item: Value) -> PyResult {
    let top = heap.replace(0, item).map_err(|_| vm.index_error("index out of range"))?;
    sink::<MAX>(vm, heap, 0).map(|()| top)
}

fn push_pop<const MAX: bool>(vm: &Vm, heap: &List, item: Value) -> PyResult {
    match heap.get(0) {
        Some(top) if if MAX { is_less(vm, &item, &top)? } else { is_less(vm, &top, &item)? } => {
            replace::<MAX>(vm, heap, item)
        }
        _ => Ok(item),
    }
}

fn arrange<const MAX: bool>(vm: &Vm, heap: &List) -> PyResult<()> {
    (0..heap.len() / 2).rev().try_for_each(|root| sink::<MAX>(vm, heap, root))
}

/// Heaps in lists: no item at index k is greater than those at 2k+1 and 2k+2, or in a max-heap, less.
#[module("_heapq")]
pub mod module {
    #[setup]
    fn about(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "__about__", "A heap keeps its least item first, and takes or gives one in logarithmic time.");
        Ok(())
    }

    /// Add an item to a heap.
    #[function]
    fn heappush(vm: &Vm, heap: &List, item: Value) -> PyResult<()> {
        push::<false>(vm, heap, item)
    }

    /// Add an item to a max-heap.
    #[function]
    fn heappush_max(vm: &Vm, heap: &List, item: Value) -> PyResult<()> {
        push::<true>(vm, heap, item)
    }

    /// Take the least item out of a heap.
    #[function]
    fn heappop(vm: &Vm, heap: &List) -> PyResult {
        pop::<false>(vm, heap)
    }

    /// Take the greatest item out of a max-heap.
    #[function]
    fn heappop_max(vm: &Vm, heap: &List) -> PyResult {
        pop::<true>(vm, heap)
    }

    /// Take the least item out of a heap, and then add another.
    #[function]
    fn heapreplace(vm: &Vm, heap: &List, item: Value) -> PyResult {
        replace::<false>(vm, heap, item)
    }

    /// Take the greatest item out of a max-heap, and then add another.
    #[function]
    fn heapreplace_max(vm: &Vm, heap: &List, item: Value) -> PyResult {
        replace::<true>(vm, heap, item)
    }

    /// Add an item to a heap, and then take out the least.
    #[function]
    fn heappushpop(vm: &Vm, heap: &List, item: Value) -> PyResult {
        push_pop::<false>(vm, heap, item)
    }

    /// Add an item to a max-heap, and then take out the greatest.
    #[function]
    fn heappushpop_max(vm: &Vm, heap: &List, item: Value) -> PyResult {
        push_pop::<true>(vm, heap, item)
    }

    /// Make a list a heap, in linear time.
    #[function]
    fn heapify(vm: &Vm, heap: &List) -> PyResult<()> {
        arrange::<false>(vm, heap)
    }

    /// Make a list a max-heap, in linear time.
    #[function]
    fn heapify_max(vm: &Vm, heap: &List) -> PyResult<()> {
        arrange::<true>(vm, heap)
    }
}
