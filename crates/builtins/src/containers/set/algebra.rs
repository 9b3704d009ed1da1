//! Operations on whole sets. Each visits items in the order that CPython does, which decides the order of its result.

use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::prelude::*;

/// Changes a set by an iterable.
pub type Change = fn(&Vm, &Set, &Value) -> PyResult<()>;

/// A `set` or `frozenset`, but no instance of a subclass.
pub fn as_exact(value: &Value) -> Option<&Ref<Set>> {
    value.downcast().filter(|_| value.is_exactly::<Set>() || value.is_exactly::<FrozenSet>())
}

/// A result is filled in its object, since moving a table that has just been written stalls the processor.
#[inline(always)]
fn empty(vm: &Vm) -> Ref<Set> {
    vm.alloc(Set::default())
}

pub fn from_iterable(vm: &Vm, iterable: &Value) -> PyResult<Ref<Set>> {
    let set = empty(vm);
    set.update(vm, iterable).map(|()| set)
}

pub fn copy(vm: &Vm, original: &Set) -> PyResult<Ref<Set>> {
    let set = empty(vm);
    set.merge(vm, original).map(|()| set)
}

fn is_same(set: &Set, other: &Value) -> bool {
    other.downcast::<Set>().is_some_and(|other| std::ptr::eq(set, &**other))
}

/// A set of the wanted items.
#[inline]
fn select(vm: &Vm, set: &Set, is_wanted: impl Fn(&Value, i64) -> PyResult<bool>) -> PyResult<Ref<Set>> {
    let result = empty(vm);
    for entry in set.entries() {
        if is_wanted(&entry.item, entry.hash)? {
            result.add_hashed(vm, &entry.item, entry.hash)?;
        }
    }
    Ok(result)
}

pub fn intersection(vm: &Vm, set: &Set, other: &Value) -> PyResult<Ref<Set>> {
    if is_same(set, other) {
        return copy(vm, set);
    }
    if let Some(other) = other.downcast::<Set>() {
        let (small, large) = if other.len() > set.len() { (set, &**other) } else { (&**other, set) };
        return select(vm, small, |item, hash| large.contains_hashed(vm, item, hash));
    }
    let (result, mut items) = (empty(vm), vm.iterate(other)?);
    while let Some(item) = items.next(vm)? {
        let hash = vm.hash(&item)?;
        if set.contains_hashed(vm, &item, hash)? {
            result.add_hashed(vm, &item, hash)?;
            if result.len() >= set.len() {
                break;
            }
        }
    }
    Ok(result)
}

pub fn intersection_of_all(vm: &Vm, set: &Set, others: &[Value]) -> PyResult<Ref<Set>> {
    let Some((first, rest)) = others.split_first() else { return copy(vm, set) };
    rest.iter().try_fold(intersection(vm, set, first)?, |common, other| intersection(vm, &common, other))
}

pub fn difference(vm: &Vm, set: &Set, other: &Value) -> PyResult<Ref<Set>> {
    match (other.downcast::<Set>(), other.downcast_exact::<Dict>()) {
        (Some(other), _) if set.len() / 4 <= other.len() => {
            select(vm, set, |item, hash| Ok(!other.contains_hashed(vm, item, hash)?))
        }
        (_, Some(dict)) if set.len() / 4 <= dict.len() => {
            select(vm, set, |item, hash| Ok(dict.find(vm, item, hash)?.is_none()))
        }
        _ => copy(vm, set).and_then(|result| subtract(vm, &result, other).map(|()| result)),
    }
}

pub fn union(vm: &Vm, set: &Set, other: &Value) -> PyResult<Ref<Set>> {
    let result = copy(vm, set)?;
    if !is_same(set, other) {
        result.update(vm, other)?;
    }
    Ok(result)
}

pub fn symmetric_difference(vm: &Vm, set: &Set, other: &Value) -> PyResult<Ref<Set>> {
    let result = from_iterable(vm, other)?;
    toggle_all(vm, &result, set).map(|()| result)
}

pub fn unite(vm: &Vm, set: &Set, other: &Value) -> PyResult<()> {
    set.update(vm, other)
}

pub fn intersect(vm: &Vm, set: &Set, other: &Value) -> PyResult<()> {
    intersection(vm, set, other).map(|common| set.replace_with(common.take()))
}

pub fn subtract(vm: &Vm, set: &Set, other: &Value) -> PyResult<()> {
    let discard_all = |unwanted: &Set| {
        unwanted.entries().try_for_each(|entry| set.discard_hashed(vm, &entry.item, entry.hash).map(drop))
    };
    match other.downcast::<Set>() {
        Some(_) if is_same(set, other) => set.clear(),
        Some(unwanted) if unwanted.len() / 8 > set.len() => discard_all(&*intersection(vm, set, other)?)?,
        Some(unwanted) => discard_all(unwanted)?,
        None => vm.for_each(other, |item| set.discard(vm, &item).map(drop))?,
    }
    set.tidy(vm)
}

/// Takes out the items that are in `other`, and adds the rest of those.
pub fn toggle(vm: &Vm, set: &Set, other: &Value) -> PyResult<()> {
    if is_same(set, other) {
        set.clear();
        return Ok(());
    }
    match (other.downcast::<Set>(), other.downcast_exact::<Dict>()) {
        (Some(other), _) => toggle_all(vm, set, other),
        (_, Some(dict)) => dict.entries().try_for_each(|entry| set.toggle_hashed(vm, &entry.key, entry.hash)),
        _ => toggle_all(vm, set, &*from_iterable(vm, other)?),
    }
}

fn toggle_all(vm: &Vm, set: &Set, other: &Set) -> PyResult<()> {
    other.entries().try_for_each(|entry| set.toggle_hashed(vm, &entry.item, entry.hash))
}

/// Whether each item of `set` is in `other`, or else each is not.
fn all_are(vm: &Vm, set: &Set, other: &Set, inside: bool) -> PyResult<bool> {
    for entry in set.entries() {
        if other.contains_hashed(vm, &entry.item, entry.hash)? != inside {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether each of an iterable's items is in `set`, or else each is not.
fn all_iterated_are(vm: &Vm, iterable: &Value, set: &Set, inside: bool) -> PyResult<bool> {
    let mut items = vm.iterate(iterable)?;
    while let Some(item) = items.next(vm)? {
        if set.contains(vm, &item)? != inside {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_within(vm: &Vm, set: &Set, other: &Set) -> PyResult<bool> {
    Ok(set.len() <= other.len() && all_are(vm, set, other, true)?)
}

pub fn is_subset(vm: &Vm, set: &Set, other: &Value) -> PyResult<bool> {
    match other.downcast::<Set>() {
        Some(other) => is_within(vm, set, other),
        None => Ok(intersection(vm, set, other)?.len() == set.len()),
    }
}

pub fn is_superset(vm: &Vm, set: &Set, other: &Value) -> PyResult<bool> {
    match other.downcast::<Set>() {
        Some(other) => is_within(vm, other, set),
        None => all_iterated_are(vm, other, set, true),
    }
}

pub fn is_disjoint(vm: &Vm, set: &Set, other: &Value) -> PyResult<bool> {
    match as_exact(other) {
        _ if is_same(set, other) => Ok(set.is_empty()),
        Some(other) if other.len() > set.len() => all_are(vm, set, other, false),
        Some(other) => all_are(vm, other, set, false),
        None => all_iterated_are(vm, other, set, false),
    }
}

pub fn compare(vm: &Vm, op: CompareOp, left: &Set, right: &Set) -> PyResult<bool> {
    Ok(match op {
        CompareOp::Eq => left.len() == right.len() && is_within(vm, left, right)?,
        CompareOp::Ne => left.len() != right.len() || !is_within(vm, left, right)?,
        CompareOp::Lt => left.len() < right.len() && is_within(vm, left, right)?,
        CompareOp::Gt => left.len() > right.len() && is_within(vm, right, left)?,
        CompareOp::Le => is_within(vm, left, right)?,
        CompareOp::Ge => is_within(vm, right, left)?,
    })
}
