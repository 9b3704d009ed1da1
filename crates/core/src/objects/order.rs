//! Comparisons that need no Python code, so that containers can make them while their storage is borrowed.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Ref, Str, Tuple, Value};

/// Tuples that nest deeper than this are left to the general comparison, which checks the stack.
const DEEPEST: u8 = 3;
/// So are tuples and strings that are longer than this, since it also checks a host's limits.
const MOST_ITEMS: usize = 32;
const MOST_BYTES: usize = 512;

#[inline(always)]
fn short_text(value: &Value) -> Option<&Ref<Str>> {
    value.downcast_exact::<Str>().filter(|text| text.as_bytes().len() <= MOST_BYTES)
}

impl Value {
    /// The order of two small ints, two bools, two ordinary floats, two exact strings, or two exact tuples of such.
    #[inline(always)]
    pub fn plain_order(&self, other: &Self) -> Option<Ordering> {
        order(self, other, DEEPEST)
    }

    /// The first index in a range whose item does not plainly differ from this value.
    #[inline]
    pub fn first_candidate(&self, items: &[Self], range: Range<usize>) -> Option<usize> {
        let mut items = items.get(range.start..range.end.min(items.len()))?.iter();
        let offset = if self.word().is_int() {
            items.position(|item| item.is(self) || !item.word().is_int())
        } else if let Some(wanted) = short_text(self) {
            items.position(|item| item.downcast_exact::<Str>().is_none_or(|item| **item == **wanted))
        } else {
            items.next().map(|_| 0)
        };
        Some(range.start + offset?)
    }

    /// The first index from `start` on at which the items are not plainly equal, or one side has ended.
    #[inline]
    pub fn first_mismatch(left: &[Self], right: &[Self], start: usize) -> usize {
        let end = left.len().min(right.len());
        let (left, right) = (left.get(start..end).unwrap_or_default(), right.get(start..end).unwrap_or_default());
        let is_long = |item: &Self| item.is_exactly::<Str>() && short_text(item).is_none();
        let differ = |(ours, theirs): (&Self, &Self)| {
            !ours.is(theirs) && (is_long(ours) || plainly_equal(ours, theirs) != Some(true))
        };
        start + left.iter().zip(right).position(differ).unwrap_or(left.len())
    }
}

#[inline(always)]
fn order(left: &Value, right: &Value, depth: u8) -> Option<Ordering> {
    let (ours, theirs) = (left.word(), right.word());
    if ours.is_int() && theirs.is_int() {
        Some(ours.to_int().cmp(&theirs.to_int()))
    } else if ours.is_float() && theirs.is_float() {
        ours.to_float().partial_cmp(&theirs.to_float())
    } else {
        order_of_objects(left, right, depth)
    }
}

fn order_of_objects(left: &Value, right: &Value, depth: u8) -> Option<Ordering> {
    if let Some(left) = short_text(left) {
        return Some(left.as_bytes().cmp(right.downcast_exact::<Str>()?.as_bytes()));
    }
    if let Some(left) = left.as_bool() {
        return Some(left.cmp(&right.as_bool()?));
    }
    let (left, right) = (left.downcast_exact::<Tuple>()?, right.downcast_exact::<Tuple>()?);
    let depth = depth.checked_sub(1).filter(|_| left.len() <= MOST_ITEMS)?;
    for (ours, theirs) in left.items().iter().zip(right.items()).filter(|(ours, theirs)| !ours.is(theirs)) {
        match order(ours, theirs, depth)? {
            Ordering::Equal => {}
            unequal => return Some(unequal),
        }
    }
    Some(left.len().cmp(&right.len()))
}

/// Whether two items are equal, if that is known without running Python code.
#[inline(always)]
pub(crate) fn plainly_equal(known: &Value, key: &Value) -> Option<bool> {
    if known.is(key) {
        return Some(true);
    }
    match (known.downcast_exact::<Str>(), key.downcast_exact::<Str>()) {
        (Some(known), Some(key)) => Some(**known == **key),
        _ if known.word().is_int() && key.word().is_int() => Some(false),
        _ => order_of_objects(known, key, DEEPEST).map(Ordering::is_eq),
    }
}
