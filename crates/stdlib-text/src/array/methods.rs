//! What Python sees of an array.

use std::cell::Cell;

use keelback_builtins::classes::generic_alias;
use keelback_builtins::containers::sequence::{Subscript, class_name, is_equality, repetitions};
use keelback_builtins::runtime::audit;
use keelback_builtins::text::binary::{gather, scatter};
use keelback_builtins::text::buffer::{self, View};
use keelback_core::objects::SliceIndices;
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_text::binary::Kind;

use super::element::Element;
use super::{Array, ArrayIterator, pickle};
use crate::character::Character;

const ASSIGNMENT_OUT_OF_RANGE: &str = "array assignment index out of range";
const FILE_BLOCK: usize = 64 * 1024;

/// An array of the same type. `complaint` is given the name of another class.
fn same_kind<'a>(vm: &Vm, this: &Array, other: &'a Value, complaint: fn(String) -> String) -> PyResult<&'a Array> {
    let other = other.downcast::<Array>().ok_or_else(|| vm.type_error(complaint(vm.type_name(other))))?;
    if other.element == this.element {
        Ok(other)
    } else {
        Err(vm.type_error("bad argument type for built-in operation"))
    }
}

fn assign_slice(vm: &Vm, this: &Array, slice: SliceIndices, new: &[u8]) -> PyResult<()> {
    let ((adjusted, count), size) = (slice.adjust(this.len()), this.element.size());
    if new.is_empty() {
        this.check_resizable(vm)?;
        this.store.delete_slice(vm, slice, size)
    } else if slice.step == 1 {
        this.splice(vm, adjusted.start as usize..adjusted.start as usize + count, new)
    } else if new.len() == count * size {
        this.store.write(|bytes| scatter(bytes, slice, size, new));
        Ok(())
    } else {
        let given = new.len() / size;
        Err(vm.value_error(format!("attempt to assign array of size {given} to extended slice of size {count}")))
    }
}

fn to_list(vm: &Vm, this: &Array) -> PyResult {
    let (bytes, mut items) = (this.store.snapshot(), Vec::new());
    keelback_core::refusably(|| items.try_reserve_exact(this.len())).or_raise(vm)?;
    for item in bytes.chunks_exact(this.element.size()) {
        items.push(this.element.read(vm, item)?);
    }
    Ok(items.into_value(vm))
}

fn check_text(vm: &Vm, this: &Array, method: &str) -> PyResult<()> {
    let refusal = || vm.value_error(format!("{method}() may only be called on unicode type arrays ('u' or 'w')"));
    this.element.is_text().then_some(()).ok_or_else(refusal)
}

fn to_text(vm: &Vm, this: &Array) -> PyResult {
    let bytes = this.store.snapshot();
    let text = bytes.chunks(this.element.size()).map(|item| this.element.code_point(vm, item));
    Ok(text.collect::<PyResult<Wtf8Buf>>()?.into_value(vm))
}

#[methods(Array)]
pub(super) mod slots {
    #[new("typecode, initializer=?, /, **kwargs")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        typecode: Character,
        initial: Option<&Value>,
        keywords: Keywords,
    ) -> PyResult<Ref<Array>> {
        if !keywords.is_empty() && class.shares_slot(vm.class::<Array>(), Slot::Init) {
            return Err(vm.type_error("array.array() takes no keyword arguments"));
        } else if typecode.0 == 'u'.into() {
            vm.warn::<exc::DeprecationWarning>(
                "The 'u' type code is deprecated and will be removed in Python 3.16",
                1,
            )?;
        }
        let refusal = || vm.value_error("bad typecode (must be b, B, u, w, h, H, i, I, l, L, q, Q, f or d)");
        let element = Element::new(typecode.0).ok_or_else(refusal)?;
        audit(vm, "array.__new__", &[element.typecode().into_value(vm), initial.into_value(vm)])?;
        Array::build(vm, class, element, initial)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Array>) -> PyResult<String> {
        let start = format!("{}('{}'", class_name(vm, this.as_value()), this.element.typecode());
        if this.store.is_empty() {
            return Ok(format!("{start})"));
        }
        let items = if this.element.is_text() { to_text(vm, this) } else { to_list(vm, this) }?;
        Ok(format!("{start}, {})", vm.repr(&items)?))
    }

    #[slot(len)]
    fn len(this: &Array) -> usize {
        this.len()
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Array, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Array>() else { return Ok(Value::NOT_IMPLEMENTED) };
        let by_bytes = this.element == other.element && this.element.scalar.kind != Kind::Float;
        if is_equality(op) && (by_bytes || this.len() != other.len()) {
            let equal = by_bytes && *this.store.snapshot() == *other.store.snapshot();
            return Ok(Value::bool(equal == (op == CompareOp::Eq)));
        }
        for (ours, theirs) in this.items(vm, 0..this.len()).zip(other.items(vm, 0..other.len())) {
            let (ours, theirs) = (ours?, theirs?);
            if !vm.equal(&ours, &theirs)? {
                return vm.compare(op, &ours, &theirs);
            }
        }
        Ok(holds(op, Some(this.len().cmp(&other.len()))).into())
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Array, key: &Value) -> PyResult {
        match Subscript::of(vm, key, "array")? {
            Subscript::Index(index) => {
                let item = index.within(this.len()).and_then(|index| this.get(vm, index));
                item.unwrap_or_else(|| Err(vm.index_error("array index out of range")))
            }
            Subscript::Slice(slice) => {
                vm.ensure_room(slice.adjust(this.len()).1 * this.element.size())?;
                Ok(this.with_bytes(vm, this.store.read(|bytes| gather(bytes, slice, this.element.size()))).into())
            }
        }
    }

    #[slot(setitem)]
    fn set(vm: &Vm, this: &Array, key: &Value, value: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "array")? {
            Subscript::Index(index) => {
                let within =
                    |index: Index| index.within(this.len()).ok_or_else(|| vm.index_error(ASSIGNMENT_OUT_OF_RANGE));
                let (index, bits) = (within(index)?, this.element.bits(vm, value)?);
                let offset = within(Index(index as isize))? * this.element.size();
                this.store.write(|bytes| this.element.scalar.write_bits(&mut bytes[offset..], bits));
                Ok(())
            }
            Subscript::Slice(slice) => {
                let other = same_kind(vm, this, value, |kind| {
                    format!("can only assign array (not \"{kind}\") to array slice")
                })?;
                assign_slice(vm, this, slice, &other.store.snapshot())
            }
        }
    }

    #[slot(delitem)]
    fn delete(vm: &Vm, this: &Array, key: &Value) -> PyResult<()> {
        match Subscript::of(vm, key, "array")? {
            Subscript::Index(index) => {
                let index = index.within(this.len()).ok_or_else(|| vm.index_error(ASSIGNMENT_OUT_OF_RANGE))?;
                this.splice(vm, index..index + 1, &[])
            }
            Subscript::Slice(slice) => assign_slice(vm, this, slice, &[]),
        }
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Array, item: &Value) -> PyResult<bool> {
        Ok(this.find(vm, item, 0..usize::MAX)?.is_some())
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &Array, other: &Value) -> PyResult<Ref<Array>> {
        let other = same_kind(vm, this, other, |kind| format!("can only append array (not \"{kind}\") to array"))?;
        let sum = named::__copy__(vm, this)?;
        sum.extend_bytes(vm, &other.store.snapshot()).map(|()| sum)
    }

    #[slot(iconcat)]
    fn append_all(vm: &Vm, this: &Ref<Array>, other: &Value) -> PyResult {
        if !other.is_a::<Array>() {
            return Err(vm.type_error(format!("can only extend array with array (not \"{}\")", vm.type_name(other))));
        }
        named::extend(vm, this, other).map(|()| this.to_value())
    }

    #[slot(repeat)]
    fn repeat(vm: &Vm, this: &Array, times: &Value) -> PyResult {
        let (times, product) = (repetitions(vm, times)?, named::__copy__(vm, this)?);
        product.store.repeat(vm, times).map(|()| product.into())
    }

    #[slot(irepeat)]
    fn repeat_in_place(vm: &Vm, this: &Ref<Array>, times: &Value) -> PyResult {
        let times = repetitions(vm, times)?;
        if times != 1 && !this.store.is_empty() {
            this.check_resizable(vm)?;
        }
        this.store.repeat(vm, times).map(|()| this.to_value())
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Array>) -> Ref<ArrayIterator> {
        vm.alloc(ArrayIterator { array: Some(this.clone()).into(), position: Cell::new(0) })
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &Ref<Array>, flags: &Value) -> PyResult {
        let view = View::of_store(this.as_value(), &this.store, this.element.format(), this.element.size());
        buffer::export(vm, view, flags)
    }

    #[slot(release_buffer)]
    fn release_export(vm: &Vm, this: &Value, view: &Value) -> PyResult<()> {
        buffer::release(vm, this, view)
    }
}

#[methods(Array)]
pub(super) mod named {
    /// The character that names the type of the items.
    #[getter]
    fn typecode(this: &Array) -> &'static str {
        this.element.typecode()
    }

    /// The size of one item, in bytes.
    #[getter]
    fn itemsize(this: &Array) -> usize {
        this.element.size()
    }

    /// Add one item at the end.
    #[method]
    fn append(vm: &Vm, this: &Array, v: &Value) -> PyResult<()> {
        this.push(vm, v)
    }

    /// Add the items of an iterable, or of an array of the same type, at the end.
    #[method]
    pub fn extend(vm: &Vm, this: &Array, bb: &Value) -> PyResult<()> {
        match bb.downcast::<Array>() {
            Some(other) if other.element == this.element => this.extend_bytes(vm, &other.store.snapshot()),
            Some(_) => Err(vm.type_error("can only extend with array of same kind")),
            None => vm.for_each(bb, |item| this.push(vm, &item)),
        }
    }

    /// Put `v` before index `i`.
    #[method]
    fn insert(vm: &Vm, this: &Array, i: isize, v: &Value) -> PyResult<()> {
        let (word, index) = (this.encode(vm, v)?, Clamped(i).within(this.len()));
        this.splice(vm, index..index, &word[..this.element.size()])
    }

    /// Take the item at index `i` out and return it.
    #[method("i=-1, /")]
    fn pop(vm: &Vm, this: &Array, i: Index) -> PyResult {
        let complaint = if this.store.is_empty() { "pop from empty array" } else { "pop index out of range" };
        let found = i.within(this.len()).and_then(|index| Some((index, this.get(vm, index)?)));
        let (index, item) = found.ok_or_else(|| vm.index_error(complaint))?;
        item.and_then(|item| this.splice(vm, index..index + 1, &[]).map(|()| item))
    }

    /// Take out the first item that equals `v`.
    #[method]
    fn remove(vm: &Vm, this: &Array, v: &Value) -> PyResult<()> {
        let index =
            this.find(vm, v, 0..usize::MAX)?.ok_or_else(|| vm.value_error("array.remove(x): x not in array"))?;
        this.splice(vm, index.min(this.len())..(index + 1).min(this.len()), &[])
    }

    /// Take out all the items.
    #[method]
    fn clear(vm: &Vm, this: &Array) -> PyResult<()> {
        this.splice(vm, 0..this.len(), &[])
    }

    /// How many items equal `v`.
    #[method]
    fn count(vm: &Vm, this: &Array, v: &Value) -> PyResult<usize> {
        this.items(vm, 0..usize::MAX).try_fold(0, |count, item| Ok(count + usize::from(vm.equal(&item?, v)?)))
    }

    /// The index of the first item that equals `v`.
    #[method("v, start=0, stop=sys.maxsize, /")]
    fn index(vm: &Vm, this: &Array, v: &Value, start: Clamped, stop: Clamped) -> PyResult<usize> {
        let found = this.find(vm, v, start.within(this.len())..stop.within(this.len()))?;
        found.ok_or_else(|| vm.value_error("array.index(x): x not in array"))
    }

    /// Reverse the items in place.
    #[method]
    fn reverse(this: &Array) {
        this.store.write(<[u8]>::reverse);
        byteswap(this);
    }

    /// Reverse the bytes of each item.
    #[method]
    fn byteswap(this: &Array) {
        fn swap<const SIZE: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|item| item.reverse());
        }
        this.store.write(|bytes| match this.element.size() {
            1 => {}
            2 => swap::<2>(bytes),
            4 => swap::<4>(bytes),
            _ => swap::<8>(bytes),
        });
    }

    /// The address of the items, and their number.
    #[method]
    fn buffer_info(this: &Array) -> (usize, usize) {
        (this.store.read(|bytes| if bytes.is_empty() { 0 } else { bytes.as_ptr().addr() }), this.len())
    }

    /// Add items from their machine representation.
    #[method]
    fn frombytes(vm: &Vm, this: &Array, buffer: &Value) -> PyResult<()> {
        if View::request(vm, buffer, buffer::flags::SIMPLE)?.item_size != 1 {
            return Err(vm.type_error("a bytes-like object is required"));
        }
        this.extend_bytes(vm, &buffer::Data::of(vm, buffer)?)
    }

    /// Add the items of a list, or none of them if any is wrong.
    #[method]
    fn fromlist(vm: &Vm, this: &Array, list: &Value) -> PyResult<()> {
        let list = list.downcast::<List>().ok_or_else(|| vm.type_error("arg must be list"))?;
        let (len, staged) = (list.len(), this.with_bytes(vm, Vec::new()));
        for item in list.iter() {
            staged.push(vm, &item)?;
            if list.len() != len {
                return Err(vm.runtime_error("list changed size during iteration"));
            }
        }
        this.extend_bytes(vm, &staged.store.snapshot())
    }

    /// Add the characters of a string.
    #[method]
    fn fromunicode(vm: &Vm, this: &Array, ustr: &Wtf8) -> PyResult<()> {
        check_text(vm, this, "fromunicode").and_then(|()| this.extend_text(vm, ustr))
    }

    /// Add `n` items read from the binary file `f`.
    #[method]
    fn fromfile(vm: &Vm, this: &Array, f: &Value, n: isize) -> PyResult<()> {
        let count = usize::try_from(n).map_err(|_| vm.value_error("negative count"))?;
        let size = n.checked_mul(this.element.size() as isize).ok_or_else(|| vm.memory_error())?;
        let bytes = vm.call_method(f, name!(vm, "read"), &[size.into_value(vm)])?.into_ref::<Bytes>();
        let bytes = bytes.map_err(|_| vm.type_error("read() didn't return bytes"))?;
        this.extend_bytes(vm, bytes.as_slice())?;
        if bytes.as_slice().len() != count * this.element.size() {
            return Err(vm.raise::<exc::EOFError>("read() didn't return enough bytes"));
        }
        Ok(())
    }

    /// Write the machine representation of the items to the binary file `f`.
    #[method]
    fn tofile(vm: &Vm, this: &Array, f: &Value) -> PyResult<()> {
        let write = |block: &[u8]| vm.call_method(f, name!(vm, "write"), &[block.into_value(vm)]).map(drop);
        this.store.snapshot().chunks(FILE_BLOCK).try_for_each(write)
    }

    /// The machine representation of the items.
    #[method]
    fn tobytes(vm: &Vm, this: &Array) -> PyResult<Vec<u8>> {
        vm.ensure_room(this.store.len()).map(|()| this.store.read(<[u8]>::to_vec))
    }

    /// The items, as a list.
    #[method]
    fn tolist(vm: &Vm, this: &Array) -> PyResult {
        to_list(vm, this)
    }

    /// The characters, as a string.
    #[method]
    fn tounicode(vm: &Vm, this: &Array) -> PyResult {
        check_text(vm, this, "tounicode").and_then(|()| to_text(vm, this))
    }

    /// A new array with the same items.
    #[method]
    pub fn __copy__(vm: &Vm, this: &Array) -> PyResult<Ref<Array>> {
        Ok(this.with_bytes(vm, tobytes(vm, this)?))
    }

    /// A new array with the same items.
    #[method]
    fn __deepcopy__(vm: &Vm, this: &Array, _memo: &Value) -> PyResult<Ref<Array>> {
        __copy__(vm, this)
    }

    /// The memory that the object takes, in bytes.
    #[method]
    fn __sizeof__(this: &Ref<Array>) -> usize {
        this.as_value().block_size() + this.store.capacity()
    }

    /// How to pickle the array.
    #[method]
    fn __reduce_ex__(vm: &Vm, this: &Ref<Array>, protocol: &Value) -> PyResult {
        let protocol = protocol.as_int().ok_or_else(|| vm.type_error("__reduce_ex__ argument should be an integer"))?;
        let (class, state) = (vm.type_of(this.as_value()), vm.find_attr(this.as_value(), name!(vm, "__dict__"))?);
        if protocol.saturated() < 3 {
            return Ok((class, (typecode(this), to_list(vm, this)?), state).into_value(vm));
        }
        let arguments = (class, typecode(this), pickle::machine_format(this.element), tobytes(vm, this)?);
        Ok((vm.import_attr("array", "_array_reconstructor")?, arguments, state).into_value(vm))
    }

    /// The class with type arguments, for annotations.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}
