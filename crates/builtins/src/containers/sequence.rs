//! What lists, tuples and other sequences of objects share: comparing, searching, subscripts and printing.

use std::ops::Range;

use keelback_core::objects::{Slice, SliceIndices};
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_core::refusably;

/// A sequence that any comparison may change, so its items are taken out one at a time.
pub trait Items {
    fn count(&self) -> usize;
    fn item(&self, index: usize) -> Option<Value>;
    /// The first index in a range whose item may equal `wanted`, judging without running Python code.
    fn candidate(&self, wanted: &Value, range: Range<usize>) -> Option<usize>;
    /// The first index from `start` on at which the items may differ, judging likewise.
    fn mismatch(&self, other: &Self, start: usize) -> usize;
}

impl Items for List {
    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn item(&self, index: usize) -> Option<Value> {
        self.get(index)
    }

    #[inline]
    fn candidate(&self, wanted: &Value, range: Range<usize>) -> Option<usize> {
        Self::candidate(self, wanted, range)
    }

    #[inline]
    fn mismatch(&self, other: &Self, start: usize) -> usize {
        Self::mismatch(self, other, start)
    }
}

impl Items for Tuple {
    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn item(&self, index: usize) -> Option<Value> {
        self.items().get(index).cloned()
    }

    #[inline]
    fn candidate(&self, wanted: &Value, range: Range<usize>) -> Option<usize> {
        wanted.first_candidate(self.items(), range)
    }

    #[inline]
    fn mismatch(&self, other: &Self, start: usize) -> usize {
        Value::first_mismatch(self.items(), other.items(), start)
    }
}

#[inline]
pub fn find(vm: &Vm, items: &impl Items, wanted: &Value, mut range: Range<usize>) -> PyResult<Option<usize>> {
    while let Some(index) = items.candidate(wanted, range.clone()) {
        if vm.equal(&items.item(index).unwrap_or_default(), wanted)? {
            return Ok(Some(index));
        }
        range.start = index + 1;
    }
    Ok(None)
}

pub fn count(vm: &Vm, items: &impl Items, wanted: &Value) -> PyResult<usize> {
    count_matches(|range| find(vm, items, wanted, range))
}

#[inline]
pub fn count_matches(find: impl Fn(Range<usize>) -> PyResult<Option<usize>>) -> PyResult<usize> {
    let (mut start, mut count) = (0, 0);
    while let Some(index) = find(start..usize::MAX)? {
        (start, count) = (index + 1, count + 1);
    }
    Ok(count)
}

/// The `start` and `stop` of `index`, as a range that may reach past the end.
#[inline]
pub fn search_range(
    vm: &Vm,
    len: impl Fn() -> usize,
    start: Option<&Value>,
    stop: Option<&Value>,
) -> PyResult<Range<usize>> {
    let convert = |bound| match vm.has_slot(bound, Slot::Index) {
        true => vm.to_saturated(bound),
        false => Err(vm.type_error("slice indices must be integers or have an __index__ method")),
    };
    let (start, stop) = (start.map_or(Ok(0), convert)?, stop.map_or(Ok(isize::MAX), convert)?);
    let resolve = |bound: isize| usize::try_from(bound).unwrap_or_else(|_| len().saturating_add_signed(bound));
    Ok(resolve(start)..resolve(stop))
}

/// Compares by the first items that differ, or else by length.
#[inline]
pub fn compare_items<T: Items>(vm: &Vm, op: CompareOp, left: &T, right: &T) -> PyResult {
    let mut index = left.mismatch(right, 0);
    while let (Some(ours), Some(theirs)) = (left.item(index), right.item(index)) {
        if let Some(order) = ours.plain_order(&theirs).filter(|order| order.is_ne()) {
            return Ok(holds(op, Some(order)).into());
        }
        if !vm.equal(&ours, &theirs)? {
            break;
        }
        index = left.mismatch(right, index + 1);
    }
    match (left.item(index), right.item(index)) {
        (Some(_), Some(_)) if is_equality(op) => Ok((op == CompareOp::Ne).into()),
        (Some(ours), Some(theirs)) => vm.compare(op, &ours, &theirs),
        _ => Ok(holds(op, Some(left.count().cmp(&right.count()))).into()),
    }
}

#[inline(always)]
pub fn is_less(vm: &Vm, left: &Value, right: &Value) -> PyResult<bool> {
    left.plain_order(right).map_or_else(|| vm.compare_bool(CompareOp::Lt, left, right), |order| Ok(order.is_lt()))
}

#[inline(always)]
pub fn is_equality(op: CompareOp) -> bool {
    matches!(op, CompareOp::Eq | CompareOp::Ne)
}

pub enum Subscript {
    Index(Index),
    Slice(SliceIndices),
}

impl Subscript {
    /// It can run Python code, so read the sequence's length afterwards.
    #[inline(always)]
    pub fn of(vm: &Vm, key: &Value, kind: &str) -> PyResult<Self> {
        match (key.as_small_int(), key.downcast::<Slice>()) {
            (Some(index), _) => Ok(Self::Index(Index(index as isize))),
            (_, Some(slice)) => slice.unpack(vm).map(Self::Slice),
            _ => unusual_index(vm, key, kind).map(Self::Index),
        }
    }

    /// Checks that there is room to copy a slice of `len` items, each of `size` bytes.
    #[inline(always)]
    pub fn with_room(self, vm: &Vm, len: usize, size: usize) -> PyResult<Self> {
        match self {
            Self::Slice(bounds) if len > 1 << 12 => vm.ensure_room(bounds.adjust(len).1 * size).map(|()| self),
            _ => Ok(self),
        }
    }
}

#[inline(never)]
fn unusual_index(vm: &Vm, key: &Value, kind: &str) -> PyResult<Index> {
    if !vm.has_slot(key, Slot::Index) {
        return Err(vm.type_error(format!("{kind} indices must be integers or slices, not {}", vm.type_name(key))));
    }
    vm.to_isize::<exc::IndexError>(key).map(Index)
}

/// The count of a repetition. Negative ones mean none.
pub fn repetitions(vm: &Vm, count: &Value) -> PyResult<usize> {
    Ok(vm.to_isize::<exc::OverflowError>(count)?.max(0) as usize)
}

/// Appends the `repr` of each item, with commas between them.
pub fn write_reprs(vm: &Vm, text: &mut Wtf8Buf, items: impl Iterator<Item = Value>) -> PyResult<()> {
    for (index, item) in items.enumerate() {
        if index > 0 {
            text.push_str(", ");
        }
        write_repr(vm, text, &item)?;
    }
    Ok(())
}

pub fn write_repr(vm: &Vm, text: &mut Wtf8Buf, item: &Value) -> PyResult<()> {
    vm.poll()?;
    if let Some(number) = item.as_small_int() {
        refusably(|| text.try_reserve(24)).or_raise(vm)?;
        text.push_str(itoa::Buffer::new().format(number));
        return Ok(());
    }
    let repr = vm.repr(item)?;
    refusably(|| text.try_reserve(repr.as_bytes().len() + 2)).or_raise(vm)?;
    text.push_wtf8(repr.as_wtf8());
    Ok(())
}

/// What `write` writes between brackets, or an ellipsis there if the container is already being printed.
pub fn bracketed(
    vm: &Vm,
    container: &Value,
    [open, close]: [&str; 2],
    write: impl FnOnce(&mut Wtf8Buf) -> PyResult<()>,
) -> PyResult<Wtf8Buf> {
    let mut text = Wtf8Buf::with_capacity(64);
    text.push_str(open);
    match vm.repr_guard(container) {
        Some(_guard) => write(&mut text)?,
        None => text.push_str("..."),
    }
    text.push_str(close);
    Ok(text)
}

/// The `__name__` of a value's class.
pub fn class_name(vm: &Vm, value: &Value) -> Ref<Str> {
    vm.type_of(value).name.get()
}
