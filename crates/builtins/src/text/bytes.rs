//! `bytes`.

use keelback_core::prelude::*;
use keelback_text::repr;

use super::ByteArray;
use super::binary::{compare_bytes, gather, warn_of_mixing};
use super::buffer::{self, Data, View, flags, has_buffer};
use super::codecs::{self, Name};
use super::iterators::BytesIterator;
use crate::containers::sequence::Subscript;

/// The bytes of a buffer or of an iterable of integers, or `None` for any other object. `complaint` is for bad integers.
pub(super) fn collect_bytes(vm: &Vm, source: &Value, complaint: &str) -> PyResult<Option<Vec<u8>>> {
    if let Some(data) = Data::of_builtin(source).filter(|_| !vm.type_of(source).is_heap()) {
        return vm.ensure_room(data.len()).map(|()| Some(data.to_vec()));
    } else if has_buffer(vm, source) {
        let view = View::request(vm, source, flags::FULL_RO)?;
        return vm.ensure_room(view.byte_count()).map(|()| Some(view.to_vec()));
    }
    let Some(mut items) = vm.catch::<exc::TypeError, _>(vm.iterate(source))? else { return Ok(None) };
    let mut bytes = Vec::new();
    bytes.make_room(vm, vm.length_hint(source, 0)?)?;
    while let Some(item) = items.next(vm)? {
        bytes.make_room(vm, 1)?;
        bytes.push(u8::try_from(vm.to_saturated(&item)?).map_err(|_| vm.value_error(complaint))?);
    }
    Ok(Some(bytes))
}

/// `bytes(source)` for a buffer or an iterable of integers.
pub fn bytes_from_object(vm: &Vm, source: &Value) -> PyResult<Ref<Bytes>> {
    if let Some(bytes) = source.downcast_exact::<Bytes>() {
        return Ok(bytes.clone());
    }
    let bytes = if source.is_a::<Str>() { None } else { collect_bytes(vm, source, "bytes must be in range(0, 256)")? };
    let refusal = || vm.type_error(format!("cannot convert '{}' object to bytes", vm.type_name(source)));
    Ok(vm.bytes(bytes.ok_or_else(refusal)?))
}

/// The result of `__bytes__`, if there is such a method.
pub(super) fn by_special_method(vm: &Vm, source: &Value) -> PyResult<Option<Ref<Bytes>>> {
    let refusal = |other| vm.type_error(format!("__bytes__ returned non-bytes (type {})", vm.type_name(&other)));
    vm.call_special(source, name!(vm, "__bytes__"), &[])?.map(|result| result.into_ref().map_err(refusal)).transpose()
}

/// `bytes(source)`, except that an integer is not taken for a size.
pub fn to_bytes(vm: &Vm, source: &Value) -> PyResult<Ref<Bytes>> {
    by_special_method(vm, source)?.map_or_else(|| bytes_from_object(vm, source), Ok)
}

/// The arguments of `bytes` and `bytearray`.
pub(super) struct Source<'a> {
    pub object: Option<&'a Value>,
    pub encoding: Option<Name<'a>>,
    pub errors: Option<Name<'a>>,
}

impl Source<'_> {
    /// The result if the object is text or absent, which are the cases that the codec arguments bear on.
    pub fn encoded(&self, vm: &Vm) -> PyResult<Option<Ref<Bytes>>> {
        match (self.object.and_then(Value::downcast::<Str>), self.encoding, self.errors) {
            (Some(text), Some(encoding), errors) => codecs::encode(vm, text, &*encoding, errors.as_deref()).map(Some),
            (None, Some(_), _) => Err(vm.type_error("encoding without a string argument")),
            (Some(_), None, Some(_)) => Err(vm.type_error("string argument without an encoding")),
            (None, None, Some(_)) => Err(vm.type_error("errors without a string argument")),
            (_, None, None) => Ok(self.object.is_none().then(|| vm.bytes([]))),
        }
    }
}

/// Zeros, if `source` is their number.
pub(super) fn zeros(vm: &Vm, source: &Value) -> PyResult<Option<Vec<u8>>> {
    if source.is_a::<Str>() {
        return Err(vm.type_error("string argument without an encoding"));
    } else if !vm.has_slot(source, Slot::Index) {
        return Ok(None);
    }
    let Some(count) = vm.catch::<exc::TypeError, _>(vm.to_isize::<exc::OverflowError>(source))? else {
        return Ok(None);
    };
    let count = usize::try_from(count).map_err(|_| vm.value_error("negative count"))?;
    // Trying first makes failure an exception; `vec!` then gets pages that are zero without touching them.
    if count > 1 << 16 {
        vm.ensure_room(count)?;
        Vec::<u8>::new().try_reserve_exact(count).or_raise(vm)?;
    }
    Ok(Some(vec![0; count]))
}

fn construct(vm: &Vm, source: &Source) -> PyResult<Ref<Bytes>> {
    let object = source.object.unwrap_or(Value::NONE_REF);
    if let Some(bytes) = source.encoded(vm)? {
        return Ok(bytes);
    } else if let Some(array) = object.downcast_exact::<ByteArray>() {
        return vm.ensure_room(array.store.len()).map(|()| array.store.read(|all| vm.bytes(all)));
    } else if let Some(bytes) = by_special_method(vm, object)? {
        return Ok(bytes);
    }
    zeros(vm, object)?.map_or_else(|| bytes_from_object(vm, object), |zeros| Ok(vm.bytes(zeros)))
}

#[methods(Bytes)]
pub(super) mod bytes_methods {
    #[new("source=?, encoding=?, errors=?")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        object: Option<&Value>,
        encoding: Option<Name>,
        errors: Option<Name>,
    ) -> PyResult<Ref<Bytes>> {
        let bytes = construct(vm, &Source { object, encoding, errors })?;
        if class.is(vm.class::<Bytes>()) { Ok(bytes) } else { vm.alloc_as(class, Bytes::new(bytes.as_slice())) }
    }

    /// These bytes as an exact bytes object.
    #[method]
    fn __bytes__(vm: &Vm, this: &Ref<Bytes>) -> Ref<Bytes> {
        if this.as_value().is_exactly::<Bytes>() { this.clone() } else { vm.bytes(this.as_slice()) }
    }

    #[method]
    fn __getnewargs__<'a>(vm: &Vm, this: &'a Bytes) -> PyResult<(&'a [u8],)> {
        vm.ensure_room(this.as_slice().len())?;
        Ok((this.as_slice(),))
    }

    /// The memory that the object takes, in bytes.
    #[method]
    fn __sizeof__(vm: &Vm, this: &Bytes) -> usize {
        vm.bytes([]).as_value().block_size() + this.as_slice().len()
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Bytes) -> PyResult<String> {
        vm.ensure_room(4 * this.as_slice().len()).map(|()| repr::quote_bytes(this.as_slice()))
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Bytes) -> PyResult<String> {
        warn_of_mixing(vm, "str() on a bytes instance").and_then(|()| repr(vm, this))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Bytes) -> i64 {
        this.hash(vm)
    }

    #[slot(len)]
    fn len(this: &Bytes) -> usize {
        this.as_slice().len()
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Bytes, other: &Value, op: CompareOp) -> PyResult {
        match other.downcast::<Bytes>() {
            Some(other) => return Ok(compare_bytes(op, this.as_slice(), other.as_slice())),
            None if !matches!(op, CompareOp::Eq | CompareOp::Ne) => {}
            None if other.is_a::<Str>() => warn_of_mixing(vm, "Comparison between bytes and string")?,
            None if other.as_int().is_some() => warn_of_mixing(vm, "Comparison between bytes and int")?,
            None => {}
        }
        Ok(Value::NOT_IMPLEMENTED)
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Ref<Bytes>, key: &Value) -> PyResult {
        let bytes = this.as_slice();
        match Subscript::of(vm, key, "byte")?.with_room(vm, bytes.len(), 1)? {
            Subscript::Index(index) => {
                let byte = index.within(bytes.len()).map(|at| Value::small(bytes[at].into()));
                byte.ok_or_else(|| vm.index_error("index out of range"))
            }
            Subscript::Slice(slice) if slice.step == 1 => Ok(match slice.adjust(bytes.len()) {
                (_, count) if count == bytes.len() => __bytes__(vm, this).into(),
                (slice, count) => vm.part_of_bytes(this, &bytes[slice.start as usize..][..count]).into(),
            }),
            Subscript::Slice(slice) => Ok(gather(bytes, slice, 1).into_value(vm)),
        }
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Value) -> Ref<BytesIterator> {
        vm.alloc(BytesIterator::new(this))
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &Ref<Bytes>, flags: &Value) -> PyResult {
        buffer::export(vm, View::of_bytes(this), flags)
    }
}
