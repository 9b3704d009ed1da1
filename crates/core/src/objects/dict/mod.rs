//! Storage for `dict`, and its one write path, which keeps caches and classes true.
//!
//! Comparing keys can run Python code that changes this very dict, so no borrow of the table is held across it.

mod table;
mod template;
mod view;

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use table::Table;
pub use template::DictTemplate;
pub use view::{DictItems, DictIterator, DictPart, DictValues, DictView};

use super::order::plainly_equal;
use crate::interpreter::tier::Assumptions;
use crate::object::Header;
use crate::value::Word;
use crate::{Class, IntoValue, OrRaise, PyResult, Ref, Str, Trace, Value, Visitor, Vm, class};

#[class("dict", core = Dict, subclassable, mapping, match_self)]
/// dict() -> an empty dictionary
/// dict(mapping) -> a dictionary of a mapping's keys and values
/// dict(iterable) -> a dictionary of an iterable's (key, value) pairs
/// dict(**kwargs) -> a dictionary of the keyword arguments
#[derive(Default)]
pub struct Dict {
    table: UnsafeCell<Table>,
    /// Zero, or an id that stands for the present keys and the places of their values.
    keys_version: Cell<u64>,
    /// The class whose dict this is, or `TRACKED`.
    watcher: Cell<Option<NonNull<Class>>>,
}

/// In place of a watcher: compiled code may rely on the names in the dict.
const TRACKED: NonNull<Class> = NonNull::dangling();

pub struct DictEntry {
    /// Its place in the order of insertion, which holds until the dict grows.
    pub position: usize,
    pub hash: i64,
    pub key: Value,
    pub value: Value,
}

impl Dict {
    /// Runs a step that neither releases a value nor comes back to this dict.
    #[inline(always)]
    fn with<R>(&self, step: impl FnOnce(&mut Table) -> R) -> R {
        // SAFETY: no step in this file reenters, so the borrow is unique.
        step(unsafe { &mut *self.table.get() })
    }

    /// Makes room for `count` more keys.
    #[inline]
    pub fn reserve(&self, vm: &Vm, count: usize) -> PyResult<()> {
        self.with(|table| table.reserve(count)).inspect(|()| self.note_moved_keys()).or_raise(vm)
    }

    /// Gives each name its last value, in a dict that has room for them all and that nothing else has seen.
    #[inline]
    pub fn fill_with_names(&self, pairs: impl Iterator<Item = (Ref<Str>, Value)>) {
        debug_assert!(self.watcher.get().is_none() && self.keys_version.get() == 0);
        for (name, value) in pairs {
            match self.find_str(&name) {
                Some(position) => self.overwrite(position, name.as_value(), value),
                None => self.with(
                    #[inline(always)]
                    |table| table.push_name(name, value),
                ),
            }
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.with(|table| table.len())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn buffer_bytes(&self) -> usize {
        self.with(|table| table.bytes())
    }

    /// Where a key is, if that is known without running Python code.
    #[inline(always)]
    pub(crate) fn find_plainly(&self, key: &Value, hash: i64) -> Option<Option<usize>> {
        self.with(
            #[inline(always)]
            |table| {
                let mut probe = table.probe(hash);
                while let Some((position, known)) = table.next_match(&mut probe, hash) {
                    if plainly_equal(known, key)? {
                        return Some(Some(position));
                    }
                }
                Some(None)
            },
        )
    }

    /// Where a tuple of these items is, if the first key with its hash plainly equals it.
    #[inline]
    pub fn find_tuple(&self, items: &[Value], hash: i64) -> Option<usize> {
        self.with(|table| {
            let (position, known) = table.next_match(&mut table.probe(hash), hash)?;
            let known = known.downcast_exact::<crate::Tuple>()?.items();
            (known.len() == items.len() && Value::first_mismatch(known, items, 0) == items.len()).then_some(position)
        })
    }

    /// The position of a key's entry.
    #[inline(always)]
    pub fn find(&self, vm: &Vm, key: &Value, hash: i64) -> PyResult<Option<usize>> {
        self.find_plainly(key, hash).map_or_else(|| self.find_by_comparing(vm, key, hash), Ok)
    }

    #[inline(never)]
    fn find_by_comparing(&self, vm: &Vm, key: &Value, hash: i64) -> PyResult<Option<usize>> {
        'restart: loop {
            let (buckets, mut probe) = self.with(|table| (table.buckets_address(), table.probe(hash)));
            while let Some((position, known)) =
                self.with(|t| t.next_match(&mut probe, hash).map(|(at, k)| (at, k.clone())))
            {
                let is_equal = vm.equal(&known, key)?;
                if self.with(|table| table.buckets_address()) != buckets
                    || self.place_if_key_is(position, known.word()).is_none()
                {
                    continue 'restart;
                }
                if is_equal {
                    return Ok(Some(position));
                }
                self.with(|table| table.refresh(&mut probe, hash, position));
            }
            return Ok(None);
        }
    }

    /// Finds a name among the keys that are strings, by their text.
    #[inline(always)]
    pub(crate) fn find_str(&self, name: &Ref<Str>) -> Option<usize> {
        let hash = name.hash();
        self.with(
            #[inline(always)]
            |table| {
                let mut probe = table.probe(hash);
                loop {
                    let (position, key) = table.next_match(&mut probe, hash)?;
                    if key.is(name.as_value()) || key.downcast::<Str>().is_some_and(|key| **key == **name) {
                        return Some(position);
                    }
                }
            },
        )
    }

    #[inline(always)]
    pub fn value_at(&self, position: usize) -> Option<Value> {
        self.with(|table| table.entries.get(position).map(|entry| entry.value.clone()))
    }

    /// Where the value at `position` is stored, if its key is this very object.
    #[inline(always)]
    pub(crate) fn place_if_key_is(&self, position: usize, key: Word) -> Option<NonNull<Value>> {
        self.with(|table| {
            let entry = table.entries.get_mut(position)?;
            (entry.key.as_ref()?.word() == key).then(|| NonNull::from(&mut entry.value))
        })
    }

    /// Where a name's value is stored, which holds until a key is added or removed.
    #[inline]
    pub(crate) fn locate_str(&self, name: &Ref<Str>) -> Option<NonNull<Value>> {
        let position = self.find_str(name)?;
        self.with(|table| Some(NonNull::from(&mut table.entries[position].value)))
    }

    #[inline]
    pub fn get(&self, vm: &Vm, key: &Value) -> PyResult<Option<Value>> {
        self.get_hashed(vm, key, vm.hash_dict_key(key)?)
    }

    #[inline]
    pub fn get_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> PyResult<Option<Value>> {
        Ok(self.find(vm, key, hash)?.and_then(|position| self.value_at(position)))
    }

    pub fn get_str(&self, name: &Ref<Str>) -> Option<Value> {
        self.value_at(self.find_str(name)?)
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, key: &Value) -> PyResult<bool> {
        Ok(self.find(vm, key, vm.hash_dict_key(key)?)?.is_some())
    }

    #[inline]
    pub fn set(&self, vm: &Vm, key: &Value, value: Value) -> PyResult<()> {
        self.set_hashed(vm, key, vm.hash_dict_key(key)?, value)
    }

    #[inline]
    pub fn set_hashed(&self, vm: &Vm, key: &Value, hash: i64, value: Value) -> PyResult<()> {
        if self.watcher.get().is_none() && self.with(|table| table.has_room_for_new(hash)) {
            self.with(
                #[inline(always)]
                |table| table.push(hash, key.clone(), value),
            );
            self.keys_version.set(0);
            return Ok(());
        }
        self.set_by_searching(vm, key, hash, value)
    }

    #[inline(never)]
    fn set_by_searching(&self, vm: &Vm, key: &Value, hash: i64, value: Value) -> PyResult<()> {
        match self.find(vm, key, hash)? {
            Some(position) => self.overwrite(position, key, value),
            None => self.push_absent(vm, key, hash, value)?,
        }
        Ok(())
    }

    /// The value of a key, which is first set to `default` if it has none.
    pub fn set_default(&self, vm: &Vm, key: &Value, default: &Value) -> PyResult {
        let hash = vm.hash_dict_key(key)?;
        match self.get_hashed(vm, key, hash)? {
            Some(value) => Ok(value),
            None => self.push_absent(vm, key, hash, default.clone()).map(|()| default.clone()),
        }
    }

    pub fn set_str(&self, name: &Ref<Str>, value: Value) {
        match self.find_str(name) {
            Some(position) => self.overwrite(position, name.as_value(), value),
            None => self.push_name(name, value),
        }
    }

    /// For setting up modules and classes.
    pub fn define(&self, vm: &Vm, name: &str, value: impl IntoValue) {
        self.set_str(&vm.intern(name), value.into_value(vm));
    }

    /// Adds a key that `find` has just failed to find.
    #[inline(always)]
    pub fn push_absent(&self, vm: &Vm, key: &Value, hash: i64, value: Value) -> PyResult<()> {
        self.with(|table| table.reserve(1)).or_raise(vm)?;
        self.with(
            #[inline(always)]
            |table| table.push(hash, key.clone(), value),
        );
        self.note_new_keys(key);
        Ok(())
    }

    #[inline(always)]
    fn push_name(&self, name: &Ref<Str>, value: Value) {
        self.with(|table| table.push_name(name.clone(), value));
        self.note_new_keys(name.as_value());
    }

    /// Gives a new value to the key that `find` has just found.
    #[inline(always)]
    pub fn overwrite(&self, position: usize, key: &Value, value: Value) {
        let old = self.with(|table| std::mem::replace(&mut table.entries[position].value, value));
        if let Some(class) = self.watcher() {
            class.note_write(key, self.value_at(position).as_ref().map(|new| (&old, new)));
        } else if let Some((assumptions, word)) = self.tracker() {
            assumptions.note_overwrite(word, self.with(|table| NonNull::from(&mut table.entries[position].value)));
        }
    }

    /// Stores without running Python code or telling anyone, if that can be done. Gives the value that was there.
    #[inline(always)]
    pub(crate) fn set_plainly(&self, key: &Value, hash: i64, value: &Value) -> Option<Option<Value>> {
        if let Some(position) = self.find_plainly(key, hash).filter(|_| self.watcher.get().is_none())? {
            return Some(Some(self.with(|table| std::mem::replace(&mut table.entries[position].value, value.clone()))));
        }
        self.with(|table| table.reserve(1).map(|()| table.push(hash, key.clone(), value.clone()))).ok()?;
        self.keys_version.set(0);
        Some(None)
    }

    #[inline(always)]
    fn tracker(&self) -> Option<(&Assumptions, Word)> {
        // SAFETY: only a dict in an object is ever tracked.
        let object = (self.watcher.get() == Some(TRACKED)).then(|| unsafe { Header::of(self) })?;
        Some((&object.shape().vm().tier.assumptions, object.word()))
    }

    #[inline(always)]
    fn note_moved_keys(&self) {
        self.keys_version.set(0);
        self.tracker().inspect(|(assumptions, word)| assumptions.note_new_keys(*word));
    }

    #[inline(always)]
    fn note_new_keys(&self, key: &Value) {
        self.note_moved_keys();
        if let Some(class) = self.watcher() {
            class.note_write(key, None);
        }
    }

    /// Removes the entry at a position, and gives its key and value.
    pub fn remove_at(&self, position: usize) -> Option<(Value, Value)> {
        self.with(|table| table.remove(position)).inspect(|(key, _)| self.note_new_keys(key))
    }

    pub fn remove(&self, vm: &Vm, key: &Value) -> PyResult<Option<Value>> {
        Ok(self.find(vm, key, vm.hash_dict_key(key)?)?.and_then(|position| Some(self.remove_at(position)?.1)))
    }

    pub fn remove_str(&self, name: &Ref<Str>) -> Option<Value> {
        Some(self.remove_at(self.find_str(name)?)?.1)
    }

    pub fn pop_first(&self) -> Option<(Value, Value)> {
        self.remove_at(self.with(|table| table.start()))
    }

    pub fn pop_last(&self) -> Option<(Value, Value)> {
        self.remove_at(self.with(Table::last)?)
    }

    /// Makes the entry at a position the newest, or else the oldest.
    #[inline]
    pub fn move_to_end(&self, vm: &Vm, position: usize, is_last: bool) -> PyResult<()> {
        let has_moved =
            self.with(|table| if is_last { table.move_to_back(position) } else { table.move_to_front(position) });
        if has_moved.or_raise(vm)? {
            self.note_moved_keys();
            if let Some(class) = self.watcher() {
                class.invalidate();
            }
        }
        Ok(())
    }

    pub fn clear(&self) {
        let old = self.with(std::mem::take);
        self.note_moved_keys();
        if self.watcher().is_some() {
            old.entries.iter().filter_map(|entry| entry.key.as_ref()).for_each(|key| self.note_new_keys(key));
        }
    }

    pub fn copy(&self) -> Self {
        Self {
            table: self.with(|table| table.compact_copy()).into(),
            keys_version: Cell::new(0),
            watcher: Cell::new(None),
        }
    }

    /// The first entry at or after a position.
    #[inline(always)]
    pub fn entry_from(&self, position: usize) -> Option<DictEntry> {
        let is_live = self.with(|table| Some(table.entries.get(position)?.key.is_some()))?;
        self.entry_at(if is_live { position } else { self.with(|table| table.next_live(position))? })
    }

    /// The last entry before a position.
    pub fn entry_before(&self, position: usize) -> Option<DictEntry> {
        (self.with(|table| table.start())..position.min(self.end())).rev().find_map(|position| self.entry_at(position))
    }

    /// One more than the highest position.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.with(|table| table.entries.len())
    }

    #[inline(always)]
    pub fn entry_at(&self, position: usize) -> Option<DictEntry> {
        self.with(|table| {
            let entry = table.entries.get(position)?;
            Some(DictEntry { position, hash: entry.hash, key: entry.key.clone()?, value: entry.value.clone() })
        })
    }

    /// The entries by position. Changing the dict meanwhile is safe, and may skip or repeat some.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = DictEntry> {
        Entries { dict: self, position: 0 }
    }

    /// Like `entries`, without touching the values.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = Value> {
        (0..self.end()).filter_map(|position| self.with(|table| table.entries.get(position)?.key.clone()))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> {
        self.entries().map(|entry| (entry.key, entry.value))
    }

    /// # Safety
    /// The dict does not change while the iterator or its items are in use.
    #[inline(always)]
    pub(crate) unsafe fn peek_pairs(&self) -> impl Iterator<Item = (&Value, &Value)> + Clone {
        // SAFETY: the caller's promise.
        unsafe { &*self.table.get() }.entries.iter().filter_map(|entry| Some((entry.key.as_ref()?, &entry.value)))
    }

    /// Whether every key is an exact string.
    #[inline]
    pub(crate) fn has_only_names(&self) -> bool {
        self.with(|table| table.entries.iter().all(|entry| entry.key.as_ref().is_none_or(Value::is_exactly::<Str>)))
    }

    /// `dict.update` with a mapping.
    pub fn update(&self, vm: &Vm, mapping: &Value) -> PyResult<()> {
        if let Some(other) = vm.as_plain_dict(mapping)
            && self.end() == 0
            && self.watcher.get().is_none()
        {
            vm.ensure_room(other.buffer_bytes())?;
            let copy = other.with(|table| table.compact_copy());
            self.with(|table| *table = copy);
            self.keys_version.set(0);
            return Ok(());
        }
        vm.for_each_pair(mapping, |key, hash, value| self.set_hashed(vm, key, hash, value))
    }

    /// An id that changes when a key is added or removed.
    #[inline]
    pub fn keys_version(&self, vm: &Vm) -> u64 {
        if self.keys_version.get() == 0 {
            self.keys_version.set(vm.fresh_id());
        }
        self.keys_version.get()
    }

    #[inline(always)]
    pub(crate) fn has_keys_version(&self, version: u64) -> bool {
        self.keys_version.get() == version
    }

    #[inline(always)]
    pub(crate) fn watcher(&self) -> Option<&Class> {
        // SAFETY: a class stops watching before it is freed.
        self.watcher.get().filter(|&class| class != TRACKED).map(|class| unsafe { class.as_ref() })
    }

    pub(crate) fn set_watcher(&self, class: Option<&Class>) {
        self.watcher.set(class.map(NonNull::from));
    }
}

/// A named type, so that `next` is always inlined and an entry stays in registers.
struct Entries<'a> {
    dict: &'a Dict,
    position: usize,
}

impl Iterator for Entries<'_> {
    type Item = DictEntry;

    #[inline(always)]
    fn next(&mut self) -> Option<DictEntry> {
        let entry = self.dict.entry_from(self.position)?;
        self.position = entry.position + 1;
        Some(entry)
    }
}

impl Ref<Dict> {
    /// Fails for a class's dict.
    pub(crate) fn start_tracking(&self) -> bool {
        if self.watcher.get().is_none() {
            self.watcher.set(Some(TRACKED));
            // The interpreter's cached stores must come this way once more.
            self.keys_version.set(0);
        }
        self.watcher().is_none()
    }
}

impl Drop for Dict {
    #[inline]
    fn drop(&mut self) {
        self.tracker().inspect(|(assumptions, word)| assumptions.forget(*word));
    }
}

impl Trace for Dict {
    const HOLDS_OBJECTS: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        self.with(|table| {
            for entry in &table.entries {
                if let Some(key) = &entry.key {
                    if !key.is_exactly::<Str>() {
                        visitor.visit(key);
                    }
                    visitor.visit(&entry.value);
                }
            }
        });
    }

    fn break_cycles(&self) {
        Self::clear(self);
    }
}

impl Vm {
    #[inline]
    pub fn new_dict(&self) -> Ref<Dict> {
        self.alloc(Dict::default())
    }

    /// It is prepared in its object, since moving a table that has just been written stalls the processor.
    #[inline(always)]
    pub fn dict_with_room(&self, capacity: usize) -> Ref<Dict> {
        let dict = self.new_dict();
        dict.with(
            #[inline(always)]
            |table| table.prepare(capacity),
        );
        dict
    }

    #[inline(always)]
    pub fn dict_of_distinct_names(&self, pairs: impl ExactSizeIterator<Item = (Ref<Str>, Value)>) -> Ref<Dict> {
        let dict = self.dict_with_room(pairs.len());
        for (name, value) in pairs {
            dict.with(|table| table.push_name(name, value));
        }
        dict
    }

    /// The dict, unless its class iterates in a way of its own.
    pub fn as_plain_dict<'a>(&self, value: &'a Value) -> Option<&'a Ref<Dict>> {
        value.downcast().filter(|_| self.shape_of(value).class().shares_slot(self.class::<Dict>(), crate::Slot::Iter))
    }

    /// Shows each key of a mapping with its hash and value. Without `keys`, it raises `AttributeError`.
    pub fn for_each_pair(
        &self,
        mapping: &Value,
        mut visit: impl FnMut(&Value, i64, Value) -> PyResult<()>,
    ) -> PyResult<()> {
        if let Some(dict) = self.as_plain_dict(mapping) {
            let end = dict.end();
            for entry in dict.entries() {
                visit(&entry.key, entry.hash, entry.value)?;
                if dict.end() != end {
                    return Err(self.runtime_error("dict mutated during update"));
                }
            }
            return Ok(());
        }
        let keys = self.mapping_list(mapping, crate::name!(self, "keys"))?;
        keys.iter().try_for_each(|key| {
            let value = self.get_item(mapping, key)?;
            visit(key, self.hash_dict_key(key)?, value)
        })
    }

    /// The items of `mapping.method()`, for `keys`, `values` and `items`.
    pub fn mapping_list(&self, mapping: &Value, method: &Ref<Str>) -> PyResult<Vec<Value>> {
        let view = self.call_method(mapping, method, &[])?;
        if !self.is_iterable(&view) {
            let (owner, kind) = (self.type_name(mapping), self.type_name(&view));
            return Err(self.type_error(format!("{owner}.{method}() returned a non-iterable (type {kind})")));
        }
        self.collect(&view)
    }
}
