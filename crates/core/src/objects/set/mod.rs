//! Storage for `set` and `frozenset`.
//!
//! Comparing items can run Python code that changes this very set, so no borrow of the table is held across it.

mod table;

use std::cell::{Cell, UnsafeCell};

use table::{Bucket, Table, Walk};

use super::order::plainly_equal;
use crate::{Dict, Field, List, OrRaise, PyResult, Ref, Trace, Value, Visitor, Vm, class};

#[class("set", subclassable, weakrefs, match_self)]
/// A mutable collection of distinct hashable items.
#[derive(Default)]
pub struct Set {
    table: UnsafeCell<Table>,
    /// In a `set`, the bucket where `pop` looks first. In a `frozenset`, zero or the hash.
    memo: Cell<usize>,
}

#[class("frozenset", payload = Set, subclassable, weakrefs, match_self)]
/// An immutable collection of distinct hashable items.
pub struct FrozenSet;

pub struct SetEntry {
    /// Its bucket, which holds until the set grows.
    pub position: usize,
    pub hash: i64,
    pub item: Value,
}

/// The bucket that has an item, or the one that would get it.
enum Place {
    Taken(usize),
    Free(usize),
}

impl Set {
    /// Runs a step that neither releases a value nor comes back to this set.
    #[inline(always)]
    fn with<R>(&self, step: impl FnOnce(&mut Table) -> R) -> R {
        // SAFETY: no step in this file reenters, so the borrow is unique.
        step(unsafe { &mut *self.table.get() })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.with(|table| table.len)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn buffer_bytes(&self) -> usize {
        self.with(|table| size_of_val(&*table.buckets))
    }

    /// An item's place, if that is known without running Python code.
    #[inline(always)]
    fn search_plainly(&self, item: &Value, hash: i64) -> Option<Place> {
        self.with(
            #[inline(always)]
            |table| {
                // The first bucket settles most searches.
                let first = hash as usize & table.buckets.len().wrapping_sub(1);
                match table.buckets.get(first) {
                    Some(Bucket { item: Some(known), hash: theirs }) if known.is(item) && *theirs == hash => {
                        return Some(Place::Taken(first));
                    }
                    Some(Bucket { item: None, hash: 0 }) => return Some(Place::Free(first)),
                    _ => {}
                }
                let (mut probe, mut vacated) = (table.probe(hash), None);
                loop {
                    let position = probe.position();
                    match table.buckets.get(position) {
                        Some(Bucket { hash: theirs, item: Some(known) }) => {
                            if *theirs == hash && plainly_equal(known, item)? {
                                return Some(Place::Taken(position));
                            }
                        }
                        Some(bucket) if bucket.is_vacated() => vacated = Some(position),
                        _ => return Some(Place::Free(vacated.unwrap_or(position))),
                    }
                    probe.advance();
                }
            },
        )
    }

    #[inline(always)]
    fn search(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<Place> {
        self.search_plainly(item, hash).map_or_else(|| self.search_by_comparing(vm, item, hash), Ok)
    }

    #[inline(never)]
    fn search_by_comparing(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<Place> {
        let buckets = || self.with(|table| &raw const *table.buckets);
        let occupant = |position: usize| self.with(|table| table.buckets.get(position)?.item.as_ref().map(Value::id));
        'restart: loop {
            let (searched, mut probe, mut vacated) = (buckets(), self.with(|table| table.probe(hash)), None);
            loop {
                let position = probe.position();
                match self.with(|table| table.buckets.get(position).cloned()).unwrap_or_default() {
                    Bucket { hash: theirs, item: Some(known) } if theirs == hash => {
                        let is_equal = vm.equal(&known, item)?;
                        if !std::ptr::eq(buckets(), searched) || occupant(position) != Some(known.id()) {
                            continue 'restart;
                        }
                        if is_equal {
                            return Ok(Place::Taken(position));
                        }
                    }
                    Bucket { item: Some(_), .. } => {}
                    bucket if bucket.is_vacated() => vacated = Some(position),
                    _ => return Ok(Place::Free(vacated.filter(|&at| occupant(at).is_none()).unwrap_or(position))),
                }
                probe.advance();
            }
        }
    }

    /// Whether the item is there, if that is known without running Python code.
    #[inline(always)]
    pub(crate) fn contains_plainly(&self, item: &Value, hash: i64) -> Option<bool> {
        Some(matches!(self.search_plainly(item, hash)?, Place::Taken(_)))
    }

    #[inline(always)]
    pub fn contains_hashed(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<bool> {
        Ok(matches!(self.search(vm, item, hash)?, Place::Taken(_)))
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, item: &Value) -> PyResult<bool> {
        self.contains_hashed(vm, item, vm.hash_set_item(item)?)
    }

    pub fn add(&self, vm: &Vm, item: &Value) -> PyResult<()> {
        self.add_hashed(vm, item, vm.hash_set_item(item)?)
    }

    #[inline(always)]
    pub fn add_hashed(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<()> {
        match self.search(vm, item, hash)? {
            Place::Taken(_) => Ok(()),
            Place::Free(position) => self.insert(vm, position, hash, item.clone()),
        }
    }

    #[inline(always)]
    fn insert(&self, vm: &Vm, position: usize, hash: i64, item: Value) -> PyResult<()> {
        self.with(
            #[inline(always)]
            |table| table.insert(position, hash, item),
        )
        .or_raise(vm)
    }

    /// `add_hashed`, unless that would run Python code or fail.
    #[inline(always)]
    pub(crate) fn add_plainly(&self, item: &Value, hash: i64) -> Option<()> {
        let Place::Free(position) = self.search_plainly(item, hash)? else { return Some(()) };
        self.with(
            #[inline(always)]
            |table| table.insert(position, hash, item.clone()).ok(),
        )
    }

    /// Takes out an item that is there, and adds one that is not.
    #[inline(always)]
    pub fn toggle_hashed(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<()> {
        match self.search(vm, item, hash)? {
            Place::Taken(position) => drop(self.with(|table| table.remove(position))),
            Place::Free(position) => self.insert(vm, position, hash, item.clone())?,
        }
        Ok(())
    }

    /// Tells whether the item was there.
    pub fn discard(&self, vm: &Vm, item: &Value) -> PyResult<bool> {
        self.discard_hashed(vm, item, vm.hash_set_item(item)?)
    }

    #[inline]
    pub fn discard_hashed(&self, vm: &Vm, item: &Value, hash: i64) -> PyResult<bool> {
        let Place::Taken(position) = self.search(vm, item, hash)? else { return Ok(false) };
        Ok(self.with(|table| table.remove(position)).is_some())
    }

    pub fn pop(&self) -> Option<Value> {
        let last = self.with(|table| (table.len > 0).then(|| table.buckets.len() - 1))?;
        let position = self.entry_from(self.memo.get() & last).or_else(|| self.entry_from(0))?.position;
        self.memo.set(position + 1);
        self.with(|table| table.remove(position))
    }

    pub fn clear(&self) {
        drop(self.with(std::mem::take));
    }

    /// Reclaims the buckets that many removals have left behind.
    pub fn tidy(&self, vm: &Vm) -> PyResult<()> {
        self.with(Table::tidy).or_raise(vm)
    }

    /// A set of these items, which leave this one.
    pub fn take(&self) -> Self {
        Self { table: self.with(std::mem::take).into(), memo: Cell::new(0) }
    }

    /// Takes another set's items in place of these.
    pub fn replace_with(&self, other: Self) {
        drop(self.with(|table| std::mem::replace(table, other.table.into_inner())));
    }

    #[inline(always)]
    fn entry_at(&self, position: usize) -> Option<SetEntry> {
        let Bucket { hash, item } = self.with(
            #[inline(always)]
            |table| table.buckets.get(position).cloned(),
        )?;
        Some(SetEntry { position, hash, item: item? })
    }

    /// The first entry at or after a position.
    #[inline(always)]
    fn entry_from(&self, position: usize) -> Option<SetEntry> {
        self.entry_at(self.with(
            #[inline(always)]
            |table| table.next_taken(position),
        )?)
    }

    /// The entries by position. Changing the set meanwhile is safe, and may skip or repeat some.
    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = SetEntry> {
        Entries { set: self, walk: Walk::default() }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.entries().map(|entry| entry.item)
    }

    pub fn update(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        if let Some(other) = iterable.downcast::<Self>() {
            return self.merge(vm, other);
        }
        if let Some(dict) = iterable.downcast_exact::<Dict>() {
            self.with(|table| table.expect(dict.len())).or_raise(vm)?;
            return dict.entries().try_for_each(|entry| self.add_hashed(vm, &entry.key, entry.hash));
        }
        if let Some(list) = iterable.downcast_exact::<List>() {
            return list.iter().try_for_each(
                #[inline(always)]
                |item| vm.poll().and_then(|()| self.adopt(vm, item)),
            );
        }
        vm.for_each(iterable, |item| self.adopt(vm, item))
    }

    #[inline(always)]
    fn adopt(&self, vm: &Vm, item: Value) -> PyResult<()> {
        let hash = vm.hash_set_item(&item)?;
        match self.search(vm, &item, hash)? {
            Place::Taken(_) => Ok(()),
            Place::Free(position) => self.insert(vm, position, hash, item),
        }
    }

    pub fn merge(&self, vm: &Vm, other: &Self) -> PyResult<()> {
        if std::ptr::eq(self, other) || other.is_empty() {
            return Ok(());
        }
        self.with(|table| table.expect(other.len())).or_raise(vm)?;
        if self.with(|table| table.is_unused()) {
            self.with(|table| other.with(|other| table.copy_from(other)));
            return Ok(());
        }
        other.entries().try_for_each(|entry| self.add_hashed(vm, &entry.item, entry.hash))
    }

    /// The hash of a `frozenset`, which remembers it.
    pub fn frozen_hash(&self) -> i64 {
        if self.memo.get() == 0 {
            self.memo.set(self.content_hash() as usize);
        }
        self.memo.get() as i64
    }

    /// The hash that a `frozenset` of these items has.
    pub fn content_hash(&self) -> i64 {
        let spread = |hash: u64| (hash ^ 89_869_747 ^ hash << 16).wrapping_mul(3_644_798_167);
        let mut hash = self.with(|table| {
            let taken = table.buckets.iter().filter(|bucket| bucket.item.is_some());
            taken.fold(0, |sum, bucket| sum ^ spread(bucket.hash as u64))
        });
        hash ^= (self.len() as u64 + 1).wrapping_mul(1_927_868_237);
        hash ^= hash >> 11 ^ hash >> 25;
        match hash.wrapping_mul(69_069).wrapping_add(907_133_923) as i64 {
            -1 => 590_923_713,
            hash => hash,
        }
    }
}

/// A named type, so that `next` is always inlined and an entry stays in registers.
struct Entries<'a> {
    set: &'a Set,
    walk: Walk,
}

impl Iterator for Entries<'_> {
    type Item = SetEntry;

    #[inline(always)]
    fn next(&mut self) -> Option<SetEntry> {
        loop {
            let position = self.set.with(
                #[inline(always)]
                |table| table.step(&mut self.walk),
            )?;
            if let Some(entry) = self.set.entry_at(position) {
                return Some(entry);
            }
        }
    }
}

#[class("set_iterator")]
#[derive(Trace)]
pub struct SetIterator {
    /// Dropped at the end.
    set: Field<Option<Ref<Set>>>,
    position: Cell<usize>,
    /// The set's length at the start, or an impossible one once that has changed.
    len: Cell<usize>,
    remaining: Cell<usize>,
}

impl Clone for SetIterator {
    fn clone(&self) -> Self {
        let (position, len, remaining) = (self.position.clone(), self.len.clone(), self.remaining.clone());
        Self { set: self.set.get().into(), position, len, remaining }
    }
}

impl SetIterator {
    #[inline]
    pub fn new(set: Ref<Set>) -> Self {
        Self { position: Cell::new(0), len: set.len().into(), remaining: set.len().into(), set: Some(set).into() }
    }

    pub fn remaining(&self) -> usize {
        self.set.get().filter(|set| set.len() == self.len.get()).map_or(0, |_| self.remaining.get())
    }

    /// The next item, unless this is the end or the set has changed. `next` tells which.
    #[inline(always)]
    pub(crate) fn advance(&self) -> Option<Value> {
        // SAFETY: nothing here writes to the field.
        let set = unsafe { self.set.peek() }.as_ref().filter(|set| set.len() == self.len.get())?;
        let entry = set.entry_from(self.position.get())?;
        self.position.set(entry.position + 1);
        self.remaining.set(self.remaining.get().saturating_sub(1));
        Some(entry.item)
    }

    #[inline]
    pub fn next(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if let Some(item) = self.advance() {
            return Ok(Some(item));
        }
        if self.set.get().is_some_and(|set| set.len() != self.len.get()) {
            self.len.set(usize::MAX);
            return Err(vm.runtime_error("Set changed size during iteration"));
        }
        self.set.set(None);
        Ok(None)
    }
}

impl Trace for Set {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.with(|table| {
            table.buckets.iter().take_while(|_| table.holds_objects).for_each(|bucket| bucket.item.trace(visitor))
        });
    }

    fn break_cycles(&self) {
        self.clear();
    }
}

impl Vm {
    #[inline(always)]
    pub fn hash_set_item(&self, item: &Value) -> PyResult<i64> {
        self.hash(item).map_err(|raised| self.unhashable_as(raised, item, "set element"))
    }

    pub fn frozenset(&self, items: &[Value]) -> PyResult<Ref<Set>> {
        let set = self.alloc_as(self.class::<FrozenSet>(), Set::default())?;
        items.iter().try_for_each(|item| set.add(self, item))?;
        Ok(set)
    }
}
