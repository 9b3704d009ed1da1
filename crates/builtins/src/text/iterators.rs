//! The iterators of `str`, `bytes` and `bytearray`. Each lets go of its sequence at the end.

use std::cell::Cell;

use keelback_core::native::Shortcuts;
use keelback_core::prelude::*;

use super::ByteArray;
use crate::containers::iterators::builtin;

#[class("str_iterator", methods = [of_str], shortcuts = BY_CHARACTER)]
#[derive(Trace)]
pub(super) struct StrIterator {
    text: Field<Option<Ref<Str>>>,
    /// In bytes.
    offset: Cell<usize>,
}

#[class("str_ascii_iterator", payload = StrIterator, methods = [of_ascii], shortcuts = BY_CHARACTER)]
pub(super) struct AsciiIterator;

#[class("bytes_iterator", methods = [of_bytes], shortcuts = BY_BYTE)]
#[derive(Trace)]
pub(super) struct BytesIterator {
    bytes: Field<Option<Value>>,
    position: Cell<usize>,
}

#[class("bytearray_iterator", payload = BytesIterator, methods = [of_bytearray], shortcuts = BY_BYTE)]
pub(super) struct ByteArrayIterator;

const BY_CHARACTER: Shortcuts =
    Shortcuts { advance: Some(|vm, this| this.downcast::<StrIterator>()?.advance(vm)), ..Shortcuts::NONE };
const BY_BYTE: Shortcuts =
    Shortcuts { advance: Some(|vm, this| this.downcast::<BytesIterator>()?.advance(vm)), ..Shortcuts::NONE };

impl StrIterator {
    pub fn new(text: &Ref<Str>) -> Self {
        Self { text: Some(text.clone()).into(), offset: Cell::new(0) }
    }

    #[inline(always)]
    fn advance(&self, vm: &Vm) -> Option<Value> {
        let (text, offset) = (self.text.get()?, self.offset.get());
        if offset >= text.as_bytes().len() {
            return None;
        }
        let (character, size) = vm.character_at(text.as_wtf8(), offset);
        self.offset.set(offset + size);
        Some(character.into())
    }

    fn finish(&self) {
        self.text.take();
    }

    /// The sequence, the position in it and its length.
    fn state(&self) -> Option<(Value, usize, usize)> {
        self.text.get().map(|text| (text.to_value(), text.index_of_offset(self.offset.get()), text.len()))
    }

    fn seek(&self, position: usize) {
        self.offset.set(self.text.get().map_or(0, |text| text.byte_offset(position)));
    }

    fn spent(vm: &Vm) -> Value {
        vm.empty_str().to_value()
    }
}

#[inline(always)]
fn with_bytes<R>(sequence: &Value, read: impl FnOnce(&[u8]) -> R) -> R {
    #[inline(never)]
    fn of_array<R>(sequence: &Value, read: impl FnOnce(&[u8]) -> R) -> R {
        sequence.downcast::<ByteArray>().expect("it is one or the other").store.read(read)
    }
    match sequence.downcast::<Bytes>() {
        Some(bytes) => read(bytes.as_slice()),
        None => of_array(sequence, read),
    }
}

impl BytesIterator {
    pub fn new(bytes: &Value) -> Self {
        Self { bytes: Some(bytes.clone()).into(), position: Cell::new(0) }
    }

    #[inline(always)]
    fn advance(&self, _: &Vm) -> Option<Value> {
        let position = self.position.get();
        let byte = with_bytes(&self.bytes.get()?, |bytes| bytes.get(position).copied())?;
        self.position.set(position + 1);
        Some(Value::small(byte.into()))
    }

    fn finish(&self) {
        self.bytes.take();
    }

    fn state(&self) -> Option<(Value, usize, usize)> {
        self.bytes.get().map(|bytes| (bytes.clone(), self.position.get(), with_bytes(&bytes, <[u8]>::len)))
    }

    fn seek(&self, position: usize) {
        self.position.set(position);
    }

    fn spent(vm: &Vm) -> Value {
        vm.empty_tuple().to_value()
    }
}

macro_rules! iterator_methods {
    ($($module:ident for $class:ty: $payload:ty;)*) => {$(#[methods($class)] mod $module {
        #[slot(iter)]
        fn iter(this: &Value) -> &Value {
            this
        }

        #[slot(next)]
        fn next(vm: &Vm, this: &$payload) -> Option<Value> {
            let item = this.advance(vm);
            if item.is_none() {
                this.finish();
            }
            item
        }

        /// How many items are left.
        #[method]
        fn __length_hint__(this: &$payload) -> usize {
            this.state().map_or(0, |(_, position, len)| len.saturating_sub(position))
        }

        /// How to pickle the iterator.
        #[method]
        fn __reduce__(vm: &Vm, this: &$payload) -> PyResult {
            let iter = builtin(vm, name!(vm, "iter"))?;
            Ok(match this.state() {
                Some((sequence, position, _)) => (iter, (sequence,), position).into_value(vm),
                None => (iter, (<$payload>::spent(vm),)).into_value(vm),
            })
        }

        /// Restore the position after unpickling.
        #[method]
        fn __setstate__(this: &$payload, state: isize) {
            this.seek((state.max(0) as usize).min(this.state().map_or(0, |(.., len)| len)));
        }
    })*};
}

iterator_methods! {
    of_str for StrIterator: StrIterator;
    of_ascii for AsciiIterator: StrIterator;
    of_bytes for BytesIterator: BytesIterator;
    of_bytearray for ByteArrayIterator: BytesIterator;
}
