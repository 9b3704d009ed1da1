//! `bytearray`. Each method converts its arguments, which may resize the array, before it looks at the length.

use keelback_core::objects::SliceIndices;
use keelback_core::prelude::*;
use keelback_text::{ops, repr};

use super::binary::{self, byte_value, compare_bytes, gather, scatter, warn_of_mixing, with_addend};
use super::buffer::{self, Data, Store, View, has_buffer};
use super::bytes::{Source, collect_bytes, zeros};
use super::codecs::Name;
use super::iterators::{ByteArrayIterator, BytesIterator};
use super::shared;
use crate::containers::sequence::{Subscript, repetitions};

const NOT_A_BYTE: &str = "byte must be in range(0, 256)";

#[class(
    "bytearray",
    subclassable,
    match_self,
    methods = [bytearray_slots, bytearray_methods, binary::of_bytearray, shared::of_bytearray]
)]
/// bytearray(iterable_of_ints) -> bytearray
/// bytearray(string, encoding[, errors]) -> bytearray
/// bytearray(bytes_or_buffer) -> a mutable copy
/// bytearray(int) -> that many zero bytes
#[derive(Default, Trace)]
pub struct ByteArray {
    pub store: Store,
}

impl ByteArray {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { store: bytes.into().into() }
    }

    #[inline]
    pub fn data(&self) -> Data<'static> {
        Data::Shared(self.store.snapshot(), self.store.pin())
    }

    #[inline]
    fn position(&self, vm: &Vm, index: Index) -> PyResult<usize> {
        index.within(self.store.len()).ok_or_else(|| vm.index_error("bytearray index out of range"))
    }

    fn assign_slice(&self, vm: &Vm, slice: SliceIndices, new: &[u8]) -> PyResult<()> {
        let (adjusted, count) = slice.adjust(self.store.len());
        if slice.step == 1 {
            self.store.splice(vm, adjusted.start as usize..adjusted.start as usize + count, new)
        } else if new.is_empty() {
            self.store.delete_slice(vm, slice, 1)
        } else if new.len() == count {
            self.store.write(|bytes| scatter(bytes, slice, 1, new));
            Ok(())
        } else {
            let size = new.len();
            Err(vm.value_error(format!("attempt to assign bytes of size {size} to extended slice of size {count}")))
        }
    }
}

fn contents(vm: &Vm, source: &Value) -> PyResult<Vec<u8>> {
    let refusal = || vm.type_error(format!("cannot convert '{}' object to bytearray", vm.type_name(source)));
    collect_bytes(vm, source, NOT_A_BYTE)?.ok_or_else(refusal)
}

#[methods(ByteArray)]
mod bytearray_slots {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<ByteArray>> {
        vm.alloc_as(class, ByteArray::default())
    }

    #[init("source=?, encoding=?, errors=?")]
    fn init(
        vm: &Vm,
        this: &ByteArray,
        object: Option<&Value>,
        encoding: Option<Name>,
        errors: Option<Name>,
    ) -> PyResult<()> {
        this.store.resize(vm, 0)?;
        let bytes = match (Source { object, encoding, errors }.encoded(vm)?, object.unwrap_or(Value::NONE_REF)) {
            (Some(encoded), _) => encoded.as_slice().to_vec(),
            (None, object) => zeros(vm, object)?.map_or_else(|| contents(vm, object), Ok)?,
        };
        this.store.replace(vm, bytes)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<ByteArray>) -> PyResult<String> {
        vm.ensure_room(10 * this.store.len())?;
        let name = vm.type_name(this.as_value());
        Ok(format!("{}({})", name.rsplit('.').next().unwrap_or(&name), this.store.read(repr::quote_bytearray)))
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<ByteArray>) -> PyResult<String> {
        warn_of_mixing(vm, "str() on a bytearray instance").and_then(|()| repr(vm, this))
    }

    #[slot(len)]
    fn len(this: &ByteArray) -> usize {
        this.store.len()
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &ByteArray, other: &Value, op: CompareOp) -> PyResult {
        if other.is_a::<Str>() && matches!(op, CompareOp::Eq | CompareOp::Ne) {
            warn_of_mixing(vm, "Comparison between bytearray and string")?;
        }
        let (ours, theirs) = (this.data(), has_buffer(vm, other).then(|| Data::of(vm, other)).transpose());
        let theirs = vm.catch::<exc::Exception, _>(theirs)?.flatten();
        Ok(theirs.map_or(Value::NOT_IMPLEMENTED, |theirs| compare_bytes(op, &ours, theirs)))
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &ByteArray, key: &Value) -> PyResult {
        Ok(match Subscript::of(vm, key, "bytearray")?.with_room(vm, this.store.len(), 1)? {
            Subscript::Index(index) => {
                this.position(vm, index).map(|at| Value::small(this.store.read(|all| all[at]).into()))?
            }
            Subscript::Slice(slice) => vm.alloc(ByteArray::new(this.store.read(|all| gather(all, slice, 1)))).into(),
        })
    }

    #[slot(setitem)]
    fn set(vm: &Vm, this: &Ref<ByteArray>, key: &Value, value: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "bytearray")? {
            Subscript::Index(index) => {
                let byte = byte_value(vm, value)?;
                this.position(vm, index).map(|at| this.store.write(|bytes| bytes[at] = byte))
            }
            Subscript::Slice(slice) => match Data::of_builtin(value).filter(|_| !value.is(this.as_value())) {
                Some(data) => this.assign_slice(vm, slice, &data),
                None if value.is_a::<Str>()
                    || [Slot::Index, Slot::Int, Slot::Float].iter().any(|&slot| vm.has_slot(value, slot)) =>
                {
                    Err(vm.type_error("can assign only bytes, buffers, or iterables of ints in range(0, 256)"))
                }
                None => this.assign_slice(vm, slice, &contents(vm, value)?),
            },
        }
    }

    #[slot(delitem)]
    fn delete(vm: &Vm, this: &ByteArray, key: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "bytearray")? {
            Subscript::Index(index) => this.position(vm, index).and_then(|at| this.store.splice(vm, at..at + 1, &[])),
            Subscript::Slice(slice) => this.store.delete_slice(vm, slice, 1),
        }
    }

    #[slot(iconcat)]
    fn append_all(vm: &Vm, this: &Ref<ByteArray>, other: &Value) -> PyResult {
        with_addend(vm, this.as_value(), other, |more| this.store.extend(vm, more).map(|()| this.to_value()))
    }

    #[slot(irepeat)]
    fn repeat_in_place(vm: &Vm, this: &Ref<ByteArray>, times: &Value) -> PyResult {
        this.store.repeat(vm, repetitions(vm, times)?).map(|()| this.to_value())
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Value) -> PyResult<Ref<BytesIterator>> {
        vm.alloc_as(vm.class::<ByteArrayIterator>(), BytesIterator::new(this))
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &Ref<ByteArray>, flags: &Value) -> PyResult {
        buffer::export(vm, View::of_store(this.as_value(), &this.store, "B", 1), flags)
    }

    #[slot(release_buffer)]
    fn release_export(vm: &Vm, this: &Value, view: &Value) -> PyResult<()> {
        buffer::release(vm, this, view)
    }
}

#[methods(ByteArray)]
mod bytearray_methods {
    /// Add one byte at the end.
    #[method]
    fn append(vm: &Vm, this: &ByteArray, item: &Value) -> PyResult<()> {
        this.store.extend(vm, &[byte_value(vm, item)?])
    }

    /// Add the bytes of a buffer or an iterable at the end.
    #[method]
    fn extend(vm: &Vm, this: &Ref<ByteArray>, iterable_of_ints: &Value) -> PyResult<()> {
        let source = iterable_of_ints;
        if let Some(data) = Data::of_builtin(source).filter(|_| !source.is(this.as_value())) {
            return this.store.extend(vm, &data);
        } else if source.downcast::<Str>().is_some_and(|text| !text.is_empty()) {
            return Err(vm.type_error("expected iterable of integers; got: 'str'"));
        }
        let refusal = || vm.type_error(format!("can't extend bytearray with {}", vm.type_name(source)));
        let end = if has_buffer(vm, source) { this.store.len() } else { usize::MAX };
        let bytes = collect_bytes(vm, source, NOT_A_BYTE)?.ok_or_else(refusal)?;
        let end = end.min(this.store.len());
        this.store.splice(vm, end..end, &bytes)
    }

    /// Put one byte before `index`.
    #[method]
    fn insert(vm: &Vm, this: &ByteArray, index: isize, item: &Value) -> PyResult<()> {
        let (byte, at) = (byte_value(vm, item)?, Clamped(index).within(this.store.len()));
        this.store.splice(vm, at..at, &[byte])
    }

    /// Take the byte at `index` out and return it.
    #[method("index=-1, /")]
    fn pop(vm: &Vm, this: &ByteArray, index: Index) -> PyResult<u8> {
        let complaint = if this.store.is_empty() { "pop from empty bytearray" } else { "pop index out of range" };
        let at = index.within(this.store.len()).ok_or_else(|| vm.index_error(complaint))?;
        let byte = this.store.read(|bytes| bytes[at]);
        this.store.splice(vm, at..at + 1, &[]).map(|()| byte)
    }

    /// Take out the first byte that equals `value`.
    #[method]
    fn remove(vm: &Vm, this: &ByteArray, value: &Value) -> PyResult<()> {
        let byte = byte_value(vm, value)?;
        let at = this.store.read(|bytes| ops::find(bytes, &[byte]));
        let at = at.ok_or_else(|| vm.value_error("value not found in bytearray"))?;
        this.store.splice(vm, at..at + 1, &[])
    }

    /// Take out all the bytes.
    #[method]
    fn clear(vm: &Vm, this: &ByteArray) -> PyResult<()> {
        this.store.resize(vm, 0)
    }

    /// Cut to `size` bytes, or add zeros up to it.
    #[method]
    fn resize(vm: &Vm, this: &ByteArray, size: isize) -> PyResult<()> {
        let negative = |_| vm.value_error(format!("Can only resize to positive sizes, got {size}"));
        this.store.resize(vm, usize::try_from(size).map_err(negative)?)
    }

    /// A new bytearray with the same bytes.
    #[method]
    fn copy(vm: &Vm, this: &ByteArray) -> PyResult<Ref<ByteArray>> {
        vm.ensure_room(this.store.len()).map(|()| vm.alloc(ByteArray::new(&*this.store.snapshot())))
    }

    /// Reverse the bytes in place.
    #[method]
    fn reverse(this: &ByteArray) {
        this.store.write(<[u8]>::reverse);
    }

    /// How many bytes there is room for, counting a terminator as CPython does.
    #[method]
    fn __alloc__(this: &ByteArray) -> usize {
        this.store.capacity() + 1
    }

    /// The memory that the object takes, in bytes.
    #[method]
    fn __sizeof__(this: &Ref<ByteArray>) -> usize {
        this.as_value().block_size() + this.store.capacity()
    }

    /// How to pickle the object.
    #[method("proto=0, /")]
    fn __reduce_ex__(vm: &Vm, this: &Ref<ByteArray>, proto: i32) -> PyResult<(Ref<Class>, Value, Value)> {
        vm.ensure_room(this.store.len() * if proto < 3 { 4 } else { 1 })?;
        let state = vm.call_method(this.as_value(), name!(vm, "__getstate__"), &[])?;
        let arguments = match &*this.store.snapshot() {
            [] => vm.empty_tuple().to_value(),
            bytes if proto < 3 => (bytes.iter().copied().map(char::from).collect::<String>(), "latin-1").into_value(vm),
            bytes => (bytes,).into_value(vm),
        };
        Ok((vm.type_of(this.as_value()), arguments, state))
    }

    /// How to pickle the object.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<ByteArray>) -> PyResult<(Ref<Class>, Value, Value)> {
        __reduce_ex__(vm, this, 2)
    }
}
