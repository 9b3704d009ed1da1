//! The payloads of a dict's views and iterators. Keys, values and items share them, and differ in their `DictPart`.

use std::cell::Cell;

use super::{Dict, DictEntry};
use crate::{Field, PyResult, Raised, Ref, Trace, Value, Vm, class};

#[derive(Clone, Copy, PartialEq, Trace)]
pub enum DictPart {
    Keys,
    Values,
    Items,
}

impl DictPart {
    #[inline(always)]
    pub fn of(self, vm: &Vm, entry: DictEntry) -> Value {
        match self {
            Self::Keys => entry.key,
            Self::Values => entry.value,
            Self::Items => vm.tuple([entry.key, entry.value]).into(),
        }
    }
}

#[class("dict_keys")]
#[derive(Trace)]
pub struct DictView {
    pub dict: Ref<Dict>,
    pub part: DictPart,
}

#[class("dict_values", payload = DictView)]
pub struct DictValues;

#[class("dict_items", payload = DictView)]
pub struct DictItems;

#[class("dict_keyiterator")]
#[derive(Trace)]
pub struct DictIterator {
    /// Dropped at the end.
    dict: Field<Option<Ref<Dict>>>,
    position: Cell<usize>,
    /// The dict's length at the start, or an impossible one once that has changed.
    len: Cell<usize>,
    remaining: Cell<usize>,
    pub part: DictPart,
    is_reversed: bool,
}

impl Clone for DictIterator {
    fn clone(&self) -> Self {
        let (position, len, remaining) = (self.position.clone(), self.len.clone(), self.remaining.clone());
        Self { dict: self.dict.get().into(), position, len, remaining, ..*self }
    }
}

impl DictIterator {
    #[inline]
    pub fn new(dict: Ref<Dict>, part: DictPart, is_reversed: bool) -> Self {
        let (position, len) = (if is_reversed { dict.end() } else { 0 }, dict.len());
        let dict = Some(dict).into();
        Self { dict, position: position.into(), len: len.into(), remaining: len.into(), part, is_reversed }
    }

    pub fn remaining(&self) -> usize {
        self.dict.get().filter(|dict| dict.len() == self.len.get()).map_or(0, |_| self.remaining.get())
    }

    /// The next entry, unless this is the end or the dict has changed. `next_entry` tells which.
    #[inline(always)]
    fn advance(&self) -> Option<DictEntry> {
        // SAFETY: nothing here writes to the field.
        let dict = unsafe { self.dict.peek() }.as_ref().filter(|dict| dict.len() == self.len.get())?;
        let remaining = self.remaining.get().checked_sub(1)?;
        let entry = self.upcoming(dict)?;
        self.position.set(entry.position + usize::from(!self.is_reversed));
        self.remaining.set(remaining);
        Some(entry)
    }

    /// Like `advance` when the very next position has an entry. It lends the key and value to `take`.
    #[inline(always)]
    pub(crate) fn advance_with<R>(&self, take: impl FnOnce(&Value, &Value) -> R) -> Option<R> {
        // SAFETY: nothing here writes to the field.
        let dict = unsafe { self.dict.peek() }.as_ref().filter(|dict| dict.len() == self.len.get())?;
        let remaining = self.remaining.get().checked_sub(1).filter(|_| !self.is_reversed)?;
        dict.with(
            #[inline(always)]
            |table| {
                let entry = table.entries.get(self.position.get())?;
                let taken = take(entry.key.as_ref()?, &entry.value);
                self.position.set(self.position.get() + 1);
                self.remaining.set(remaining);
                Some(taken)
            },
        )
    }

    /// The next key, value or pair.
    #[inline(always)]
    pub fn next(&self, vm: &Vm) -> PyResult<Option<Value>> {
        #[inline(never)]
        fn in_general(this: &DictIterator, vm: &Vm) -> PyResult<Option<Value>> {
            Ok(this.next_entry(vm)?.map(|entry| this.part.of(vm, entry)))
        }
        let item = match self.part {
            DictPart::Keys => self.advance_with(|key, _| key.clone()),
            DictPart::Values => self.advance_with(|_, value| value.clone()),
            DictPart::Items => None,
        };
        item.map_or_else(|| in_general(self, vm), |item| Ok(Some(item)))
    }

    #[inline(always)]
    fn upcoming(&self, dict: &Dict) -> Option<DictEntry> {
        match self.position.get() {
            position if !self.is_reversed => dict.entry_from(position),
            position if position <= dict.end() => dict.entry_before(position),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn next_entry(&self, vm: &Vm) -> PyResult<Option<DictEntry>> {
        match self.advance() {
            Some(entry) => Ok(Some(entry)),
            None => self.finish(vm).map_or(Ok(None), Err),
        }
    }

    #[inline(never)]
    fn finish(&self, vm: &Vm) -> Option<Raised> {
        if self.dict.get()?.len() != self.len.get() {
            self.len.set(usize::MAX);
            return Some(vm.runtime_error("dictionary changed size during iteration"));
        }
        self.upcoming(&*self.dict.take()?).map(|_| vm.runtime_error("dictionary keys changed during iteration"))
    }
}
