//! Finding a name on an MRO, and keeping every cache of that true.
//!
//! Caches remember where a class attribute is stored and not its value, so a counter on a class can change freely.
//! Any other write to a class's dict takes away the versions of that class and its dependants, and their shapes' ids.
//! A class that has no version has no dependant with one.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Class, Flags, Slot, classes};
use crate::{Dict, Field, Object, Ref, Str, Value, Vm};

const ENTRIES: usize = 4096;
const CONTINUED_ENTRIES: usize = 256;

#[derive(Default)]
struct Entry {
    version: Cell<u64>,
    name: Field<Option<Ref<Str>>>,
    place: Cell<Option<NonNull<Value>>>,
}

impl Entry {
    #[inline(always)]
    fn is_for(&self, class: &Class, name: &Ref<Str>) -> bool {
        // SAFETY: the borrow ends at once.
        unsafe { self.name.peek() }.as_ref().is_some_and(|known| known.is(name))
            && self.version.get() == class.version.get()
    }

    fn fill(&self, class: &Class, name: &Ref<Str>, place: Option<NonNull<Value>>) {
        self.version.set(class.version.get());
        self.name.set(Some(name.clone()));
        self.place.set(place);
    }
}

/// A bit for the hash of each name that a class's dict has held, so that a search need not visit most dicts of an MRO.
pub(super) struct NameFilter([Cell<u64>; 4]);

impl NameFilter {
    /// For a dict that is not watched.
    pub fn open() -> Self {
        Self([const { Cell::new(u64::MAX) }; _])
    }

    pub fn set_all(&self, is_set: bool) {
        self.0.iter().for_each(|word| word.set(if is_set { u64::MAX } else { 0 }));
    }

    #[inline(always)]
    fn place(&self, hash: i64) -> (&Cell<u64>, u64) {
        (&self.0[hash as usize / 64 % self.0.len()], 1 << (hash & 63))
    }

    fn add(&self, hash: i64) {
        let (word, bit) = self.place(hash);
        word.set(word.get() | bit);
    }

    #[inline(always)]
    fn admits(&self, hash: i64) -> bool {
        let (word, bit) = self.place(hash);
        word.get() & bit != 0
    }
}

pub(crate) struct LookupCache {
    entries: Box<[Entry; ENTRIES]>,
    /// For `super`, each with the serial of the class after which the search starts.
    continued: Box<[(Cell<u64>, Entry); CONTINUED_ENTRIES]>,
}

impl Default for LookupCache {
    fn default() -> Self {
        Self { entries: boxed_defaults(), continued: boxed_defaults() }
    }
}

/// An array that is never on the stack.
pub(crate) fn boxed_defaults<T: Default, const COUNT: usize>() -> Box<[T; COUNT]> {
    let items: Box<[T]> = std::iter::repeat_with(T::default).take(COUNT).collect();
    items.try_into().unwrap_or_else(|_| unreachable!("there are that many"))
}

impl Class {
    /// The class's real dict. Writing to it is safe, and updates slots and caches.
    #[inline]
    pub fn dict(&self) -> &Ref<Dict> {
        if !self.is_filled.get() {
            self.fill_native_dict();
        }
        &self.dict
    }

    pub(super) fn start_watching(&self) {
        self.is_filled.set(true);
        self.dict.set_watcher(Some(self));
        self.names.set_all(false);
        self.dict.entries().for_each(|entry| self.names.add(entry.hash));
        if self.is_heap() && self.dict.entries().any(|entry| !entry.key.is_a::<Str>()) {
            self.note_odd_keys();
        }
    }

    /// The class's dict, unless it is known not to have the name.
    #[inline(always)]
    fn dict_for(&self, name: &Ref<Str>) -> Option<&Ref<Dict>> {
        self.names.admits(name.hash()).then(|| self.dict())
    }

    /// The first definition of `name` on the MRO, unbound.
    #[inline]
    pub fn lookup(&self, name: &Ref<Str>) -> Option<Value> {
        // SAFETY: the place was valid a moment ago, and nothing has run since.
        self.locate(name).map(|place| unsafe { place.as_ref() }.clone())
    }

    /// `lookup`, as attribute access does it: keys that are no strings are compared too, which can run Python code.
    #[inline]
    pub(crate) fn lookup_attribute(&self, name: &Ref<Str>) -> Option<Value> {
        if self.has_odd_keys() { self.lookup_by_comparing(name) } else { self.lookup(name) }
    }

    /// As in CPython, an error in a comparison counts as a miss.
    #[cold]
    fn lookup_by_comparing(&self, name: &Ref<Str>) -> Option<Value> {
        let vm = self.vm();
        classes(&*self.mro()?)
            .find_map(|class| class.dict().get(vm, name.as_value()).map_err(|_| vm.take_exception()).ok()?)
    }

    #[inline(always)]
    pub(crate) fn has_odd_keys(&self) -> bool {
        self.flags().contains(Flags::ODD_KEYS)
    }

    pub(super) fn note_odd_keys(&self) {
        if !self.flags.replace(self.flags() | Flags::ODD_KEYS).contains(Flags::ODD_KEYS) {
            self.for_each_dependant(Self::note_odd_keys);
        }
    }

    pub(super) fn lookup_uncached(&self, name: &Ref<Str>) -> Option<Value> {
        classes(&*self.mro()?).find_map(|class| class.dict_for(name)?.get_str(name))
    }

    /// Where `name` is stored. The place is good for as long as the class keeps its version.
    #[inline]
    pub(crate) fn locate(&self, name: &Ref<Str>) -> Option<NonNull<Value>> {
        let entry = &self.vm().lookups.entries[self.mixed_with(name) % ENTRIES];
        if entry.is_for(self, name) { entry.place.get() } else { self.search(name) }
    }

    #[inline(always)]
    fn mixed_with(&self, name: &Ref<Str>) -> usize {
        (self.version.get() as usize).wrapping_mul(0x9e5) ^ name.as_value().id() >> 3
    }

    #[inline(never)]
    fn search(&self, name: &Ref<Str>) -> Option<NonNull<Value>> {
        let place = classes(&*self.mro()?).find_map(|class| class.dict_for(name)?.locate_str(name));
        self.ensure_version();
        if name.is_interned() {
            self.vm().lookups.entries[self.mixed_with(name) % ENTRIES].fill(self, name, place);
        }
        place
    }

    /// `locate`, on the part of the MRO that comes after `passed`.
    pub(crate) fn locate_after(&self, passed: &Ref<Self>, name: &Ref<Str>) -> Option<NonNull<Value>> {
        let cached =
            || &self.vm().lookups.continued[(self.mixed_with(name) ^ passed.serial as usize) % CONTINUED_ENTRIES];
        let (serial, entry) = cached();
        if entry.is_for(self, name) && serial.get() == passed.serial {
            return entry.place.get();
        }
        let mro = self.mro()?;
        let place = classes(&mro)
            .skip_while(|class| !class.is(passed))
            .skip(1)
            .find_map(|class| class.dict_for(name)?.locate_str(name));
        self.ensure_version();
        if name.is_interned() {
            let (serial, entry) = cached();
            serial.set(passed.serial);
            entry.fill(self, name, place);
        }
        place
    }

    /// An id that changes whenever a lookup on this class might.
    pub fn ensure_version(&self) -> u64 {
        if self.version.get() == 0 {
            self.version.set(self.vm().fresh_id());
            stacker::maybe_grow(64 * 1024, 1024 * 1024, || {
                self.for_each_parent(|parent| {
                    parent.ensure_version();
                });
            });
        }
        self.version.get()
    }

    pub(crate) fn invalidate(&self) {
        if self.version.replace(0) != 0 {
            self.shapes.borrow().iter().for_each(|shape| shape.forget_id());
            self.note_change();
            self.for_each_dependant(Self::invalidate);
        }
    }

    pub(crate) fn word(&self) -> crate::value::Word {
        // SAFETY: classes exist only in objects.
        unsafe { crate::object::Header::of(self) }.word()
    }

    /// Tells whether compiled code relied on the class.
    pub(crate) fn note_change(&self) -> bool {
        self.is_tracked.get() && self.vm().tier.assumptions.note_change(self.word())
    }

    /// Called by the class's dict after each write. `replaced` has the old and new value of a key that was there.
    pub(crate) fn note_write(&self, key: &Value, replaced: Option<(&Value, &Value)>) {
        let vm = self.vm();
        match key.downcast::<Str>() {
            Some(name) => self.names.add(name.hash()),
            None => self.note_odd_keys(),
        }
        let slot = key.downcast().and_then(|name| vm.slot_called(name));
        if slot.is_none() && replaced.is_some_and(|(old, new)| vm.is_plain(old) && vm.is_plain(new)) {
            return;
        }
        self.invalidate();
        if let Some(slot) = slot {
            let affected = self.with_descendants();
            affected.iter().for_each(|class| class.refresh_slot(slot));
            let has_had_instances = |class: &Ref<Self>| !class.shapes.borrow().is_empty();
            if matches!(slot, Slot::Get | Slot::Set | Slot::Delete) && affected.iter().any(has_had_instances) {
                vm.invalidate_all_classes();
            }
        }
    }
}

impl Vm {
    /// Whether a class attribute with this value is no descriptor.
    #[inline]
    pub(crate) fn is_plain(&self, value: &Value) -> bool {
        let class = self.shape_of(value).class();
        !class.has(Slot::Get) && !class.is_data_descriptor()
    }

    /// For when objects may have become descriptors, or stopped being so: any class could hold one.
    pub fn invalidate_all_classes(&self) {
        self.class::<Object>().invalidate();
    }
}
