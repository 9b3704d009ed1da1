//! The methods of `list`.

use keelback_core::objects::{ListIterator, SliceIndices};
use keelback_core::prelude::*;

use super::iterators::ReversedListIterator;
use super::sequence::{self, Subscript, bracketed, compare_items, is_equality, repetitions, write_reprs};
use super::sort::sort;

/// An iterable's items, or a `TypeError` in the caller's words if it is not one.
pub fn collect_or(vm: &Vm, iterable: &Value, complaint: &str) -> PyResult<Vec<Value>> {
    if iterable.is_exactly::<List>() || iterable.is_exactly::<Tuple>() {
        return vm.collect(iterable);
    }
    let iterator = vm.catch::<exc::TypeError, _>(vm.iter(iterable))?;
    vm.collect(&iterator.ok_or_else(|| vm.type_error(complaint))?)
}

/// Releases items from last to first, as a list does.
fn release(items: Vec<Value>) {
    drop(List::new(items));
}

fn assign_slice(vm: &Vm, list: &List, bounds: SliceIndices, iterable: &Value) -> PyResult<()> {
    list.assign_slice(vm, bounds, &collect_or(vm, iterable, "must assign iterable to extended slice")?)
}

fn delete_slice(items: &mut Vec<Value>, bounds: SliceIndices) {
    let (SliceIndices { start, step, .. }, count) = bounds.adjust(items.len());
    if step == 1 {
        items.drain(start as usize..start as usize + count).rev().for_each(drop);
    } else if count > 0 {
        let (span, stride) = ((count - 1) * step.unsigned_abs(), step.unsigned_abs());
        let (lowest, mut offsets) = (start as usize - if step < 0 { span } else { 0 }, (0..stride).cycle());
        items.extract_if(lowest..=lowest + span, |_| offsets.next() == Some(0)).for_each(drop);
    }
}

fn assignment_out_of_range(vm: &Vm) -> Raised {
    vm.index_error("list assignment index out of range")
}

#[methods(List)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<List>> {
        vm.alloc_as(class, List::default())
    }

    #[init("iterable=(), /, **_")]
    fn init(vm: &Vm, this: &Ref<List>, iterable: Option<&Value>, keywords: Keywords) -> PyResult<()> {
        crate::containers::refuse_keywords::<List>(vm, &vm.type_of(this.as_value()), keywords, Slot::New)?;
        if !this.is_empty() {
            clear(this);
        }
        iterable.map_or(Ok(()), |iterable| this.extend(vm, iterable))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<List>) -> PyResult<Wtf8Buf> {
        bracketed(vm, this.as_value(), ["[", "]"], |text| write_reprs(vm, text, this.iter()))
    }

    #[slot(len)]
    fn len(this: &List) -> usize {
        this.len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<List>) -> Ref<ListIterator> {
        vm.alloc(ListIterator::new(this.clone()))
    }

    /// An iterator from the last item to the first.
    #[method]
    fn __reversed__(vm: &Vm, this: &Ref<List>) -> Ref<ReversedListIterator> {
        vm.alloc(ReversedListIterator::new(this.clone()))
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &List, item: &Value) -> PyResult<bool> {
        Ok(sequence::find(vm, this, item, 0..usize::MAX)?.is_some())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &List, other: &Value, op: CompareOp) -> PyResult {
        match other.downcast::<List>() {
            Some(other) if is_equality(op) && this.len() != other.len() => Ok((op == CompareOp::Ne).into()),
            Some(other) => compare_items(vm, op, this, other),
            None => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &List, key: &Value) -> PyResult {
        match Subscript::of(vm, key, "list")?.with_room(vm, this.len(), 8)? {
            Subscript::Index(index) => {
                let item = index.within(this.len()).and_then(|index| this.get(index));
                item.ok_or_else(|| vm.index_error("list index out of range"))
            }
            Subscript::Slice(bounds) => Ok(this.slice(vm, bounds).into()),
        }
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &List, key: &Value, value: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "list")? {
            Subscript::Index(index) => {
                let old = index.within(this.len()).and_then(|index| this.replace(index, value.clone()).ok());
                old.map(drop).ok_or_else(|| assignment_out_of_range(vm))
            }
            Subscript::Slice(bounds) => assign_slice(vm, this, bounds, value),
        }
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, this: &List, key: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "list")? {
            Subscript::Index(index) => drop(take(this, index).ok_or_else(|| assignment_out_of_range(vm))?),
            Subscript::Slice(bounds) => this.edit(|items| delete_slice(items, bounds)),
        }
        this.trim();
        Ok(())
    }

    #[inline]
    fn take(this: &List, index: Index) -> Option<Value> {
        this.remove(index.within(this.len())?)
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &List, other: &Value) -> PyResult<Ref<List>> {
        let Some(other) = other.downcast::<List>() else {
            return Err(vm.type_error(format!("can only concatenate list (not \"{}\") to list", vm.type_name(other))));
        };
        this.joined(vm, other)
    }

    #[slot(iconcat)]
    fn iconcat(vm: &Vm, this: &Ref<List>, iterable: &Value) -> PyResult {
        this.extend(vm, iterable).map(|()| this.to_value())
    }

    #[slot(repeat)]
    fn repeat(vm: &Vm, this: &List, count: &Value) -> PyResult<Ref<List>> {
        Ok(vm.list(this.repeated(vm, repetitions(vm, count)?)?))
    }

    #[slot(irepeat)]
    fn irepeat(vm: &Vm, this: &Ref<List>, count: &Value) -> PyResult {
        release(this.replace_all(this.repeated(vm, repetitions(vm, count)?)?));
        Ok(this.to_value())
    }

    /// Adds an item at the end.
    #[method]
    fn append(vm: &Vm, this: &List, object: Value) -> PyResult<()> {
        this.append(vm, object)
    }

    /// Add an iterable's items at the end.
    #[method]
    fn extend(vm: &Vm, this: &List, iterable: &Value) -> PyResult<()> {
        this.extend(vm, iterable)
    }

    /// Put an object before the item at an index.
    #[method]
    fn insert(vm: &Vm, this: &List, index: isize, object: Value) -> PyResult<()> {
        this.insert(vm, Clamped(index).within(this.len()), object)
    }

    /// Take out the item at an index, the last by default, and return it.
    #[method("index=-1, /")]
    fn pop(vm: &Vm, this: &List, index: Index) -> PyResult {
        let complaint = || if this.is_empty() { "pop from empty list" } else { "pop index out of range" };
        take(this, index).ok_or_else(|| vm.index_error(complaint()))
    }

    /// Take out the first item that equals a value, or raise ValueError.
    #[method]
    fn remove(vm: &Vm, this: &List, value: &Value) -> PyResult<()> {
        let index = sequence::find(vm, this, value, 0..usize::MAX)?;
        take(this, Index(index.ok_or_else(|| vm.value_error("list.remove(x): x not in list"))? as isize));
        Ok(())
    }

    /// Take out all the items.
    #[method]
    fn clear(this: &List) {
        release(this.replace_all(Vec::new()));
    }

    /// A new list of the same items.
    #[method]
    fn copy(vm: &Vm, this: &List) -> PyResult<Ref<List>> {
        vm.ensure_room(8 * this.len()).map(|()| vm.list(this.to_vec()))
    }

    /// The index of the first item that equals a value, or raise ValueError.
    #[method("value, start=0, stop=sys.maxsize, /")]
    fn index(vm: &Vm, this: &List, value: &Value, start: Option<&Value>, stop: Option<&Value>) -> PyResult<usize> {
        let index = sequence::find(vm, this, value, sequence::search_range(vm, || this.len(), start, stop)?)?;
        index.ok_or_else(|| vm.value_error("list.index(x): x not in list"))
    }

    /// How many items equal a value.
    #[method]
    fn count(vm: &Vm, this: &List, value: &Value) -> PyResult<usize> {
        sequence::count(vm, this, value)
    }

    /// Reverse the order of the items, in place.
    #[method]
    fn reverse(this: &List) {
        this.reverse();
    }

    /// Put the items in ascending order, in place. Equal items keep their order.
    ///
    /// With a key function, its result for each item is compared. With reverse, the order is descending.
    #[method("*, key=None, reverse=False", name = "sort")]
    fn sort_in_place(vm: &Vm, this: &List, key: Option<&Value>, reverse: bool) -> PyResult<()> {
        let mut items = this.replace_all(Vec::new());
        let result = sort(vm, &mut items, key, reverse);
        // The keys' finalisers count as part of the sort.
        vm.run_deferred();
        let intruders = this.replace_all(items);
        result?;
        if intruders.capacity() > 0 { Err(vm.value_error("list modified during sort")) } else { Ok(()) }
    }

    /// The bytes that the list takes up, without its items.
    #[method]
    fn __sizeof__(this: &Ref<List>) -> usize {
        this.as_value().block_size() + this.capacity() * size_of::<Value>()
    }

    /// The generic alias, such as list[int].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        crate::classes::generic_alias(vm, class, item)
    }
}
