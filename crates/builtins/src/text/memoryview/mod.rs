//! `memoryview`.
//!
//! A method works on its own copy of the [`View`], so Python code that releases the object meanwhile does no harm.

mod item;

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use keelback_core::objects::{Slice, SliceIndices};
use keelback_core::prelude::*;

use super::binary::{HexSeparator, hex_text};
use super::buffer::{self, Axis, View, flags};

const MAX_AXES: usize = 64;

#[class("memoryview", weakrefs, sequence, methods = [view_methods, view_items, view_attributes])]
/// A window on the memory of another object, which it does not copy.
#[derive(Trace)]
pub struct MemoryView {
    /// `None` once released. While it is borrowed, it cannot be released.
    view: RefCell<Option<View>>,
    hash: Cell<Option<i64>>,
    /// No new views can be made from it.
    restricted: Cell<bool>,
}

#[cold]
fn released(vm: &Vm) -> Raised {
    vm.value_error("operation forbidden on released memoryview object")
}

impl MemoryView {
    pub fn new(view: View) -> Self {
        Self { view: RefCell::new(Some(view)), hash: Cell::new(None), restricted: Cell::new(false) }
    }

    /// A view of its own, which outlives a release of this object.
    #[inline(always)]
    pub fn view(&self, vm: &Vm) -> PyResult<View> {
        if self.restricted.get() && !self.is_released() {
            return Err(vm.value_error("cannot create new views on a restricted memoryview"));
        }
        self.current(vm)
    }

    #[inline(always)]
    fn current(&self, vm: &Vm) -> PyResult<View> {
        self.inspect(vm, View::clone)
    }

    #[inline]
    fn inspect<R>(&self, vm: &Vm, read: impl FnOnce(&View) -> R) -> PyResult<R> {
        self.view.borrow().as_ref().map(read).ok_or_else(|| released(vm))
    }

    fn check(&self, vm: &Vm) -> PyResult<()> {
        self.inspect(vm, |_| ())
    }

    pub fn is_released(&self) -> bool {
        self.view.borrow().is_none()
    }

    pub fn release(&self, vm: &Vm) -> PyResult<()> {
        let view = self.view.try_borrow_mut().map(|mut view| view.take());
        view.map(drop).map_err(|_| vm.raise::<exc::BufferError>("memoryview has 1 exported buffer"))
    }

    pub(super) fn restrict(&self) {
        self.restricted.set(true);
    }

    pub(super) fn exporter(&self) -> Value {
        self.view.borrow().as_ref().map(|view| view.exporter.clone()).unwrap_or_default()
    }

    /// The length of a view that can be iterated over.
    fn iterable_len(&self, vm: &Vm) -> PyResult<usize> {
        self.inspect(vm, |view| match view.axes() {
            [] => Err(vm.type_error("invalid indexing of 0-dim memory")),
            [axis] => Ok(axis.len),
            _ => Err(not_implemented(vm, "multi-dimensional sub-views are not implemented")),
        })?
    }

    /// For a view of one dimension, and an exact `int`.
    #[inline]
    fn item(&self, vm: &Vm, index: &Value) -> PyResult {
        self.inspect(vm, |view| view.item(vm, view.locate(vm, from_ref(index))?))?
    }

    fn nth(&self, vm: &Vm, index: usize) -> PyResult {
        self.item(vm, &index.into_value(vm))
    }
}

fn not_implemented(vm: &Vm, message: &str) -> Raised {
    vm.raise::<exc::NotImplementedError>(message)
}

#[inline(always)]
fn derive(vm: &Vm, view: View) -> Value {
    vm.alloc(MemoryView::new(view)).into()
}

fn from_object(vm: &Vm, object: &Value, request: i32) -> PyResult {
    if !buffer::has_buffer(vm, object) {
        let kind = vm.type_name(object);
        return Err(vm.type_error(format!("memoryview: a bytes-like object is required, not '{kind}'")));
    }
    let request = if object.is_a::<MemoryView>() { flags::FULL_RO } else { request };
    Ok(derive(vm, View::request(vm, object, request)?))
}

/// Dense axes for a shape that the program gave.
fn axes_for(vm: &Vm, shape: &[Value], item_size: usize) -> PyResult<(Vec<Axis>, usize)> {
    let (mut axes, mut size) = (Vec::new(), item_size as isize);
    for len in shape.iter().rev() {
        if len.as_int().is_none() {
            return Err(vm.type_error("memoryview.cast(): elements of shape must be integers"));
        }
        let len = vm.to_i64(len, "ssize_t")? as isize;
        if len <= 0 {
            return Err(vm.value_error("memoryview.cast(): elements of shape must be integers > 0"));
        }
        axes.insert(0, Axis { len: len as usize, stride: size });
        size = size.checked_mul(len).ok_or_else(|| vm.value_error("memoryview.cast(): product(shape) > SSIZE_MAX"))?;
    }
    Ok((axes, size as usize))
}

#[methods(MemoryView)]
mod view_methods {
    #[new("object")]
    fn new(vm: &Vm, _class: &Ref<Class>, object: &Value) -> PyResult {
        from_object(vm, object, flags::FULL_RO)
    }

    /// A view of an object, asked for with the given buffer flags.
    #[classmethod("object, flags")]
    fn _from_flags(vm: &Vm, _class: &Ref<Class>, object: &Value, flags: i32) -> PyResult {
        from_object(vm, object, flags)
    }

    /// The class with type arguments, for annotations.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        crate::classes::generic_alias(vm, class, item)
    }

    /// Let go of the underlying buffer.
    #[method]
    fn release(vm: &Vm, this: &MemoryView) -> PyResult<()> {
        this.release(vm)
    }

    #[method]
    fn __enter__(vm: &Vm, this: &Ref<MemoryView>) -> PyResult {
        this.check(vm).map(|()| this.to_value())
    }

    /// Let go of the underlying buffer.
    #[method("*exc_info")]
    fn __exit__(vm: &Vm, this: &MemoryView, _exc_info: &[Value]) -> PyResult<()> {
        this.release(vm)
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &MemoryView, flags: &Value) -> PyResult {
        buffer::export(vm, this.view(vm)?, flags)
    }

    #[slot(release_buffer)]
    fn release_export(vm: &Vm, this: &MemoryView, view: &Value) -> PyResult<()> {
        buffer::release(vm, &this.exporter(), view)
    }

    #[slot(repr)]
    fn repr(this: &Ref<MemoryView>) -> String {
        format!("<{}memory at {:#x}>", if this.is_released() { "released " } else { "" }, this.as_value().id())
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &MemoryView) -> PyResult<i64> {
        let compute = |view: &View| {
            if !view.readonly {
                return Err(vm.value_error("cannot hash writable memoryview object"));
            } else if !view.has_byte_format() {
                return Err(vm.value_error("memoryview: hashing is restricted to formats 'B', 'b' or 'c'"));
            }
            vm.hash(view.visible_exporter()).map(|_| vm.hash_bytes(&view.to_vec()))
        };
        let hash = this.hash.get().map_or_else(|| this.inspect(vm, compute)?, Ok)?;
        this.hash.set(Some(hash));
        Ok(hash)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<MemoryView>, other: &Value, op: CompareOp) -> PyResult {
        if !matches!(op, CompareOp::Eq | CompareOp::Ne) {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        let equal = if this.is_released() || other.downcast::<MemoryView>().is_some_and(|other| other.is_released()) {
            other.is(this.as_value())
        } else {
            let view = this.current(vm)?;
            match vm.catch::<exc::Exception, _>(View::request(vm, other, flags::FULL_RO))? {
                Some(other) => view.equals(vm, &other)?,
                None => return Ok(Value::NOT_IMPLEMENTED),
            }
        };
        Ok(Value::bool(equal == (op == CompareOp::Eq)))
    }

    /// A copy of the data as bytes, in the order of C ('C'), of Fortran ('F') or of memory ('A').
    #[method("order='C'")]
    fn tobytes(vm: &Vm, this: &MemoryView, order: Option<&Value>) -> PyResult<Ref<Bytes>> {
        let copy = |view: &View| {
            vm.ensure_room(view.byte_count())?;
            Ok(if view.is_c_contiguous() { vm.bytes(&*view.read(view.span())) } else { vm.bytes(view.to_vec()) })
        };
        if order.is_none() {
            return this.inspect(vm, copy)?;
        }
        let mut view = this.current(vm)?;
        if let Some(order) = order.and_then(Value::some) {
            let wrong_type = || format!("tobytes() argument 'order' must be str or None, not {}", vm.type_name(order));
            match order.downcast::<Str>().ok_or_else(|| vm.type_error(wrong_type()))?.as_bytes() {
                b"C" | b"A" => {}
                b"F" => view.set_axes(&view.axes().iter().rev().copied().collect::<Vec<_>>()),
                _ => return Err(vm.value_error("order must be 'C', 'F' or 'A'")),
            }
        }
        copy(&view)
    }

    /// The data in hexadecimal, with `sep` between groups of `bytes_per_sep` bytes.
    ///
    /// >>> memoryview(b'AB').hex(' ')
    /// '41 42'
    #[method("sep=?, bytes_per_sep=1")]
    fn hex(vm: &Vm, this: &MemoryView, sep: Option<&Value>, bytes_per_sep: i32) -> PyResult<Ref<Str>> {
        vm.ensure_room(this.inspect(vm, |view| view.byte_count())?)?;
        this.inspect(vm, |view| hex_text(vm, &view.to_vec(), HexSeparator::new(vm, sep)?, bytes_per_sep))?
    }

    /// The items as a list, nested if there are several dimensions.
    #[method]
    fn tolist(vm: &Vm, this: &MemoryView) -> PyResult {
        this.inspect(vm, |view| view.scalar(vm).and_then(|_| view.nested_list(vm, view.offset, view.axes())))?
    }

    /// A view of the same memory that cannot be written to.
    #[method]
    fn toreadonly(vm: &Vm, this: &MemoryView) -> PyResult {
        let mut view = this.view(vm)?;
        view.readonly = true;
        Ok(derive(vm, view))
    }

    /// A view of the same memory with another format or shape.
    #[method("format, shape=?")]
    fn cast(vm: &Vm, this: &MemoryView, format: &Ref<Str>, shape: Option<&Value>) -> PyResult {
        let mut view = this.view(vm)?;
        let refuse = |why: &str| Err(vm.type_error(format!("memoryview: {why}")));
        if !view.is_c_contiguous() {
            return refuse("casts are restricted to C-contiguous views");
        } else if (shape.is_some() || view.axes().len() != 1) && !view.axes().is_empty() && view.byte_count() == 0 {
            return refuse("cannot cast view with zeros in shape or strides");
        } else if shape.is_some_and(|shape| !shape.is_a::<List>() && !shape.is_a::<Tuple>()) {
            return Err(vm.type_error("shape must be a list or a tuple"));
        }
        let shape = shape.map(|shape| vm.collect(shape)).transpose()?;
        match shape.as_ref().map_or(1, Vec::len) {
            1 => {}
            count if count > MAX_AXES => {
                return Err(vm.value_error("memoryview: number of dimensions must not exceed 64"));
            }
            _ if view.axes().len() != 1 => return refuse("cast must be 1D -> ND or ND -> 1D"),
            _ => {}
        }
        let Some((format, scalar)) = format.as_str().and_then(item::native_format) else {
            return Err(vm.value_error(
                "memoryview: destination format must be a native single character format prefixed with an optional '@'",
            ));
        };
        let (size, from_bytes) = (view.byte_count(), view.has_byte_format());
        (view.format, view.item_size) = (format, scalar.size());
        if !from_bytes && !view.has_byte_format() {
            return refuse("cannot cast between two non-byte formats");
        } else if size % view.item_size != 0 {
            return refuse("length is not a multiple of itemsize");
        }
        match shape.map(|shape| axes_for(vm, &shape, view.item_size)).transpose()? {
            None => view.set_axes(&[Axis { len: size / view.item_size, stride: view.item_size as isize }]),
            Some((axes, needed)) if needed == size => view.set_axes(&axes),
            Some(_) => return refuse("product(shape) * itemsize != buffer size"),
        }
        Ok(derive(vm, view))
    }
}

/// What a subscript selects.
enum Selection {
    Item(usize),
    Slice(SliceIndices),
}

#[inline(always)]
fn select(vm: &Vm, view: &View, key: &Value) -> PyResult<Selection> {
    let (dimensions, keys) = (view.axes().len(), key.downcast::<Tuple>().map(|tuple| tuple.items()));
    let is_index = |key: &Value| vm.has_slot(key, Slot::Index);
    match (keys, key.downcast::<Slice>()) {
        (Some([]), _) if dimensions == 0 => Ok(Selection::Item(view.offset)),
        _ if dimensions == 0 => Err(vm.type_error("invalid indexing of 0-dim memory")),
        (_, Some(slice)) => slice.unpack(vm).map(Selection::Slice),
        (None, _) if is_index(key) && dimensions == 1 => view.locate(vm, from_ref(key)).map(Selection::Item),
        (None, _) if is_index(key) => Err(not_implemented(vm, "multi-dimensional sub-views are not implemented")),
        (Some(keys), _) if keys.iter().all(is_index) => match keys.len() {
            count if count < dimensions => Err(not_implemented(vm, "sub-views are not implemented")),
            count if count > dimensions => {
                Err(vm.type_error(format!("cannot index {dimensions}-dimension view with {count}-element tuple")))
            }
            _ => view.locate(vm, keys).map(Selection::Item),
        },
        (Some(keys), _) if keys.iter().all(Value::is_a::<Slice>) => {
            Err(not_implemented(vm, "multi-dimensional slicing is not implemented"))
        }
        _ => Err(vm.type_error("memoryview: invalid slice key")),
    }
}

fn writable(vm: &Vm, this: &MemoryView) -> PyResult<View> {
    let view = this.current(vm)?;
    if view.readonly { Err(vm.type_error("cannot modify read-only memory")) } else { Ok(view) }
}

#[methods(MemoryView)]
mod view_items {
    #[slot(len)]
    fn len(vm: &Vm, this: &MemoryView) -> PyResult<usize> {
        let len = this.inspect(vm, |view| view.axes().first().map(|axis| axis.len))?;
        len.ok_or_else(|| vm.type_error("0-dim memory has no length"))
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &MemoryView, key: &Value) -> PyResult {
        if key.as_small_int().is_some() && this.inspect(vm, |view| view.axes().len() == 1)? {
            return this.item(vm, key);
        }
        let view = if key.is_a::<Slice>() { this.view(vm) } else { this.current(vm) }?;
        if view.axes().is_empty() && key.is(&Value::ELLIPSIS) {
            return Ok(derive(vm, view));
        }
        match select(vm, &view, key)? {
            Selection::Item(offset) => this.check(vm).and_then(|()| view.item(vm, offset)),
            Selection::Slice(slice) => Ok(derive(vm, view.sliced(slice))),
        }
    }

    #[slot(setitem)]
    fn set(vm: &Vm, this: &MemoryView, key: &Value, value: &Value) -> PyResult<()> {
        let view = writable(vm, this)?;
        let whole = view.axes().is_empty() && key.is(&Value::ELLIPSIS);
        match if whole { Selection::Item(view.offset) } else { select(vm, &view, key)? } {
            Selection::Item(offset) => {
                let (scalar, bits) = (view.scalar(vm)?, view.pack(vm, value)?);
                this.check(vm).map(|()| view.write(|memory| scalar.write_bits(&mut memory[offset..], bits)))
            }
            Selection::Slice(slice) if view.axes().len() == 1 => {
                let source = View::request(vm, value, flags::FULL_RO)?;
                this.check(vm).and_then(|()| view.sliced(slice).assign(vm, &source))
            }
            Selection::Slice(_) => {
                Err(not_implemented(vm, "memoryview slice assignments are currently restricted to ndim = 1"))
            }
        }
    }

    #[slot(delitem)]
    fn delete(vm: &Vm, this: &MemoryView, _key: &Value) -> PyResult<()> {
        writable(vm, this).and_then(|_| Err(vm.type_error("cannot delete memory")))
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<MemoryView>) -> PyResult<Ref<MemoryIterator>> {
        let len = this.iterable_len(vm)?;
        Ok(vm.alloc(MemoryIterator { memory: Some(this.clone()).into(), position: Cell::new(0), len }))
    }

    /// How many items equal `value`.
    #[method]
    fn count(vm: &Vm, this: &MemoryView, value: &Value) -> PyResult<usize> {
        (0..this.iterable_len(vm)?)
            .try_fold(0, |count, at| Ok(count + usize::from(vm.equal(&this.nth(vm, at)?, value)?)))
    }

    /// The index of the first item that equals `value`.
    #[method("value, start=0, stop=sys.maxsize, /")]
    fn index(vm: &Vm, this: &MemoryView, value: &Value, start: Clamped, stop: Clamped) -> PyResult<usize> {
        let len = this.iterable_len(vm)?;
        for at in start.within(len)..stop.within(len) {
            if vm.equal(&this.nth(vm, at)?, value)? {
                return Ok(at);
            }
        }
        Err(vm.value_error("memoryview.index(x): x not found"))
    }
}

macro_rules! attributes {
    ($vm:ident, $view:ident; $($doc:literal $name:ident: $value:expr;)*) => {
        #[methods(MemoryView)]
        mod view_attributes {$(
            #[doc = $doc]
            #[getter]
            fn $name($vm: &Vm, this: &MemoryView) -> PyResult {
                this.inspect($vm, |$view| IntoValue::into_value($value, $vm))
            }
        )*}
    };
}

attributes! {
    vm, view;
    "The object whose memory this is." obj: view.visible_exporter();
    "The size of all the items together." nbytes: view.byte_count();
    "Whether writing is forbidden." readonly: view.readonly;
    "The size of one item." itemsize: view.item_size;
    "The type of an item, in the syntax of the struct module." format: view.format;
    "The number of dimensions." ndim: view.axes().len();
    "The length of each dimension." shape: vm.tuple_from(view.axes().iter().map(|axis| axis.len.into_value(vm)).collect());
    "The bytes from one item to the next in each dimension."
        strides: vm.tuple_from(view.axes().iter().map(|axis| axis.stride.into_value(vm)).collect());
    "Empty, since no dimension holds pointers." suboffsets: { let _ = view; vm.empty_tuple() };
    "Whether the items lie side by side in C's order." c_contiguous: view.is_c_contiguous();
    "Whether the items lie side by side in Fortran's order." f_contiguous: view.is_fortran_contiguous();
    "Whether the items lie side by side." contiguous: view.is_c_contiguous() || view.is_fortran_contiguous();
}

#[class("memory_iterator", methods = [memory_iterator])]
#[derive(Trace)]
struct MemoryIterator {
    memory: Field<Option<Ref<MemoryView>>>,
    position: Cell<usize>,
    len: usize,
}

#[methods(MemoryIterator)]
mod memory_iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &MemoryIterator) -> PyResult<Option<Value>> {
        match this.memory.get().filter(|_| this.position.get() < this.len) {
            Some(memory) => memory.nth(vm, this.position.replace(this.position.get() + 1)).map(Some),
            None => Ok(this.memory.take().and(None)),
        }
    }
}
