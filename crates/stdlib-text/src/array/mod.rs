//! `array`. Each method converts its arguments, which may resize the array, before it trusts the length.

mod element;
mod methods;
mod pickle;

use std::cell::Cell;
use std::ops::Range;

use element::{Element, TYPECODES};
use keelback_builtins::containers::iterators::{builtin, reduce_at};
use keelback_builtins::text::ByteArray;
use keelback_builtins::text::buffer::{Data, Store};
use keelback_core::Numbers;
use keelback_core::prelude::*;
use keelback_text::Text;

use crate::character::Character;

#[class("array.array", subclassable, weakrefs, sequence, methods = [methods::slots, methods::named])]
/// array(typecode[, initializer]) -> array
///
/// A compact sequence of numbers or characters of one machine type:
///
///   b h i l q    signed char, short, int, long and long long; capitals are unsigned
///   f d    float and double
///   w    a Unicode character
#[derive(Trace)]
struct Array {
    #[trace(skip)]
    element: Element,
    store: Store,
}

/// The items of an exact `array` or `bytearray`, for compiled code to read and write in place.
pub fn numbers(value: &Value) -> Option<Numbers> {
    let (store, typecode, size) = match value.downcast_exact::<Array>() {
        Some(array) => (&array.store, array.element.code, array.element.size()),
        None => (&value.downcast_exact::<ByteArray>()?.store, b'B', 1),
    };
    let (address, bytes) = store.write(|bytes| (bytes.as_mut_ptr().expose_provenance(), bytes.len()));
    Some(Numbers { typecode, address, len: bytes >> size.trailing_zeros() })
}

impl Array {
    fn build(vm: &Vm, class: &Ref<Class>, element: Element, initial: Option<&Value>) -> PyResult<Ref<Self>> {
        let array = vm.alloc_as(class, Self { element, store: Store::default() })?;
        let Some(initial) = initial else { return Ok(array) };
        let refuse = |what| {
            Err(vm
                .type_error(format!("cannot use {what} to initialize an array with typecode '{}'", element.typecode())))
        };
        match (initial.downcast::<Str>(), initial.downcast::<Self>(), Data::of_builtin(initial)) {
            (Some(_), ..) if !element.is_text() => refuse("a str"),
            (_, Some(other), _) if other.element.is_text() && !element.is_text() => refuse("a unicode array"),
            (Some(text), ..) => array.extend_text(vm, text.as_wtf8()),
            (_, Some(other), _) if other.element == element => array.extend_bytes(vm, &other.store.snapshot()),
            (.., Some(bytes)) => array.extend_bytes(vm, &bytes),
            _ => vm.for_each(initial, |item| array.push(vm, &item)),
        }?;
        Ok(array)
    }

    fn with_bytes(&self, vm: &Vm, bytes: Vec<u8>) -> Ref<Self> {
        vm.alloc(Self { element: self.element, store: bytes.into() })
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.store.len() >> self.element.size().trailing_zeros()
    }

    #[inline(always)]
    fn get(&self, vm: &Vm, index: usize) -> Option<PyResult> {
        self.store.read(
            #[inline(always)]
            |bytes| {
                let rest = bytes.get(index.checked_mul(self.element.size())?..).filter(|rest| !rest.is_empty())?;
                Some(self.element.read(vm, rest))
            },
        )
    }

    /// The items, taken one at a time so that Python code may run in between.
    fn items(&self, vm: &Vm, range: Range<usize>) -> impl Iterator<Item = PyResult> {
        range.map_while(move |index| self.get(vm, index))
    }

    #[inline]
    fn check_resizable(&self, vm: &Vm) -> PyResult<()> {
        if self.store.is_pinned() {
            return Err(vm.raise::<exc::BufferError>("cannot resize an array that is exporting buffers"));
        }
        Ok(())
    }

    fn splice(&self, vm: &Vm, items: Range<usize>, new: &[u8]) -> PyResult<()> {
        let bytes = items.start * self.element.size()..items.end * self.element.size();
        if bytes.len() != new.len() {
            self.check_resizable(vm)?;
        }
        self.store.splice(vm, bytes, new)
    }

    /// An item's bytes, at the start of a word.
    #[inline]
    fn encode(&self, vm: &Vm, item: &Value) -> PyResult<[u8; 8]> {
        let mut word = [0; 8];
        self.element.scalar.write_bits(&mut word, self.element.bits(vm, item)?);
        Ok(word)
    }

    #[inline]
    fn push(&self, vm: &Vm, item: &Value) -> PyResult<()> {
        let word = self.encode(vm, item)?;
        self.check_resizable(vm)?;
        self.store.extend(vm, &word[..self.element.size()])
    }

    fn extend_bytes(&self, vm: &Vm, bytes: &[u8]) -> PyResult<()> {
        if !bytes.len().is_multiple_of(self.element.size()) {
            return Err(vm.value_error("bytes length not a multiple of item size"));
        } else if !bytes.is_empty() {
            self.check_resizable(vm)?;
        }
        self.store.extend(vm, bytes)
    }

    fn extend_text(&self, vm: &Vm, text: &Wtf8) -> PyResult<()> {
        vm.ensure_room(8 * text.len())?;
        self.extend_bytes(vm, &text.units().flat_map(u32::to_ne_bytes).collect::<Vec<_>>())
    }

    fn find(&self, vm: &Vm, wanted: &Value, range: Range<usize>) -> PyResult<Option<usize>> {
        for (index, item) in (range.start..).zip(self.items(vm, range)) {
            if vm.equal(&item?, wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

#[class("array.arrayiterator", methods = [iterator])]
#[derive(Trace)]
struct ArrayIterator {
    /// Dropped at the end.
    array: Field<Option<Ref<Array>>>,
    position: Cell<usize>,
}

#[methods(ArrayIterator)]
mod iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &ArrayIterator) -> PyResult<Option<Value>> {
        let item = this.array.get().and_then(|array| array.get(vm, this.position.replace(this.position.get() + 1)));
        item.or_else(|| this.array.take().and(None)).transpose()
    }

    /// How to pickle the iterator.
    #[method]
    fn __reduce__(vm: &Vm, this: &ArrayIterator) -> PyResult {
        let iter = builtin(vm, name!(vm, "iter"))?;
        Ok(reduce_at(vm, iter, this.array.get(), this.position.get() as isize, vm.empty_tuple()))
    }

    /// Restore the position after unpickling.
    #[method]
    fn __setstate__(this: &ArrayIterator, state: isize) {
        this.position.set((state.max(0) as usize).min(this.array.get().map_or(0, |array| array.len())));
    }
}

/// Compact arrays of numbers.
#[module("array", classes = [Array])]
pub mod module {
    /// Make an array from its pickle.
    #[function]
    fn _array_reconstructor(
        vm: &Vm,
        arraytype: &Value,
        typecode: Character,
        mformat_code: i32,
        items: &Value,
    ) -> PyResult<Ref<Array>> {
        pickle::reconstruct(vm, arraytype, typecode.0, mformat_code, items)
    }

    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "ArrayType", vm.class::<Array>());
        dict.define(vm, "typecodes", TYPECODES);
        let sequence = vm.import_attr("_collections_abc", "MutableSequence")?;
        vm.call_method(&sequence, name!(vm, "register"), &[vm.class::<Array>().to_value()]).map(drop)
    }
}
