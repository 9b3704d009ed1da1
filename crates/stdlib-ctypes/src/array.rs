//! `Array`, and the runs of items that pointers have too.

use keelback_builtins::classes::generic_alias;
use keelback_builtins::text::buffer::Data;
use keelback_core::native::{GetterDef, Setter, receiver};
use keelback_core::objects::{GetSet, Slice};
use keelback_core::prelude::*;

use crate::data::{CData, Part};
use crate::info::{Kind, TypeInfo};
use crate::memory::{Address, WIDE_SIZE, wide_text};
use crate::meta::CType;

/// The metaclass of the array types.
#[class("_ctypes.PyCArrayType", base = CType, subclassable, methods = [metaclass])]
pub struct ArrayType;

/// The base of the array types, each of which has `_length_` items of its `_type_`.
#[class("_ctypes.Array", base = CData, subclassable, methods = [methods])]
pub struct Array;

/// Items that lie side by side.
pub struct Items<'a> {
    whole: &'a Ref<CData>,
    start: Address,
    class: Ref<Class>,
    info: Ref<TypeInfo>,
}

impl<'a> Items<'a> {
    pub fn new(vm: &Vm, whole: &'a Ref<CData>, start: Address) -> PyResult<Self> {
        let class = whole.info.item.get().ok_or_else(|| vm.type_error("abstract class"))?;
        Ok(Self { whole, start, info: TypeInfo::require(vm, class.as_value())?, class })
    }

    fn of_array(vm: &Vm, array: &'a Ref<CData>) -> PyResult<Self> {
        Self::new(vm, array, array.address())
    }

    pub fn at(&self, index: isize) -> Part<'_> {
        let address = self.start.item(index, self.info.size.get());
        Part { whole: self.whole, index, address, class: &self.class, info: &self.info }
    }

    /// Characters come as a string, and other items as a list.
    pub fn slice(&self, vm: &Vm, start: isize, step: isize, count: usize) -> PyResult {
        let parts = (0..count as isize).map(|nth| self.at(start.wrapping_add(nth.wrapping_mul(step))));
        match self.info.code() {
            Some(b'c') if step == 1 => Ok(self.at(start).address.to_vec(vm, count)?.into_value(vm)),
            Some(b'c') => Ok(gather(vm, count, parts.map(|part| Ok(part.address.read::<1>()[0])))?.into_value(vm)),
            Some(b'u') => wide_text(vm, parts.map(|part| part.address.wide_char())),
            _ => Ok(gather(vm, count, parts.map(|part| part.get(vm)))?.into_value(vm)),
        }
    }
}

fn gather<T>(vm: &Vm, count: usize, items: impl Iterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    let mut all = Vec::new();
    all.make_exact_room(vm, count)?;
    for item in items {
        all.push(item?);
    }
    Ok(all)
}

/// Writes a string, and a zero after it if there is room.
pub fn write_string(at: Address, size: usize, text: &[u8]) {
    at.write(text);
    if text.len() < size {
        at.plus(text.len()).write(&[0]);
    }
}

/// `write_string` for wide characters. The error is the text's length, when that is too much.
pub fn write_wide_string(vm: &Vm, at: Address, size: usize, value: &Value) -> PyResult<Result<(), usize>> {
    let wrong = || vm.type_error(format!("unicode string expected instead of {} instance", vm.type_name(value)));
    let text = value.downcast::<Str>().ok_or_else(wrong)?;
    if text.len() > size / WIDE_SIZE {
        return Ok(Err(text.len()));
    } else if text.len() < size / WIDE_SIZE {
        at.plus(text.len() * WIDE_SIZE).write(&[0; WIDE_SIZE]);
    }
    at.write_wide(text);
    Ok(Ok(()))
}

/// The attributes of arrays of characters.
mod text {
    use super::*;

    pub static RAW: GetterDef = GetterDef {
        name: "raw",
        doc: "All the bytes.",
        get: |vm, this| memory(vm, this).and_then(|(at, size)| Ok(at.to_vec(vm, size)?.into_value(vm))),
    };
    pub static VALUE: GetterDef = GetterDef {
        name: "value",
        doc: "The bytes before the first zero.",
        get: |vm, this| memory(vm, this).and_then(|(at, size)| Ok(at.string(vm, size)?.into_value(vm))),
    };
    pub static WIDE_VALUE: GetterDef = GetterDef {
        name: "value",
        doc: "The characters before the first zero.",
        get: |vm, this| memory(vm, this).and_then(|(at, size)| at.wide_string(vm, size / WIDE_SIZE)),
    };

    fn memory(vm: &Vm, this: &Value) -> PyResult<(Address, usize)> {
        receiver::<&CData>(vm, this).map(|array| (array.address(), array.size()))
    }

    fn fitting(vm: &Vm, this: &Value, bytes: &[u8]) -> PyResult<(Address, usize)> {
        let (at, size) = memory(vm, this)?;
        if bytes.len() > size { Err(vm.value_error("byte string too long")) } else { Ok((at, size)) }
    }

    pub fn set_raw(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let bytes = Data::of(vm, value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?)?;
        fitting(vm, this, &bytes).map(|(at, _)| at.write(&bytes))
    }

    pub fn set_value(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete attribute"))?;
        let wrong = || vm.type_error(format!("bytes expected instead of {} instance", vm.type_name(value)));
        let bytes = value.downcast::<Bytes>().ok_or_else(wrong)?.as_slice();
        fitting(vm, this, bytes).map(|(at, size)| write_string(at, size, bytes))
    }

    pub fn set_wide_value(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let (value, (at, size)) = (value.ok_or_else(|| vm.type_error("can't delete attribute"))?, memory(vm, this)?);
        write_wide_string(vm, at, size, value)?.map_err(|_| vm.value_error("string too long"))
    }
}

fn declared(vm: &Vm, class: &Ref<Class>, name: &Ref<Str>) -> PyResult {
    let value = vm.find_attr(class.as_value(), name)?;
    value.ok_or_else(|| vm.attribute_error(format!("class must define a '{name}' attribute")))
}

#[methods(ArrayType)]
mod metaclass {
    #[init]
    fn init(vm: &Vm, this: &Ref<Class>, _args: Args) -> PyResult<()> {
        let length = declared(vm, this, name!(vm, "_length_"))?;
        let length = length.as_int().ok_or_else(|| vm.type_error("The '_length_' attribute must be an integer"))?;
        if length.saturated() < 0 {
            return Err(vm.value_error("The '_length_' attribute must not be negative"));
        }
        let length = isize::try_from(length.to_big());
        let length = length.map_err(|_| vm.overflow_error("The '_length_' attribute is too large"))? as usize;
        let item_class = declared(vm, this, name!(vm, "_type_"))?;
        let item = TypeInfo::of(&item_class).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
        let size = item.size.get().checked_mul(length).filter(|&size| isize::try_from(size).is_ok());
        let size = size.ok_or_else(|| vm.overflow_error("array too large"))?;
        let info = TypeInfo::new(Kind::Array, size, item.alignment.get(), length, item.format.borrow().clone());
        info.item.set(item_class.into_ref().ok());
        info.has_pointer.set(item.has_pointer.get());
        info.shape.replace([&[length], &item.shape.borrow()[..]].concat());
        // The size is fixed now, so the items cannot be allowed to grow.
        item.is_final.set(true);
        info.install(vm, this)?;
        let add = |def: &'static GetterDef, set: Setter| {
            this.dict().define(vm, def.name, vm.alloc(GetSet { def, set: Some(set), owner: this.clone() }));
        };
        if item.code() == Some(b'c') {
            add(&text::RAW, text::set_raw);
            add(&text::VALUE, text::set_value);
        } else if item.code() == Some(b'u') {
            add(&text::WIDE_VALUE, text::set_wide_value);
        }
        Ok(())
    }
}

fn length_of(array: &CData) -> usize {
    if array.info.kind == Kind::Array { array.info.length.get() } else { 0 }
}

/// `None` when the key is no integer.
fn position(vm: &Vm, array: &CData, key: &Value) -> PyResult<Option<isize>> {
    if !vm.has_slot(key, Slot::Index) {
        return Ok(None);
    }
    let index = Index(vm.to_isize::<exc::IndexError>(key)?).within(length_of(array));
    index.map(|index| Some(index as isize)).ok_or_else(|| vm.index_error("invalid index"))
}

#[methods(Array)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<CData>> {
        CData::zeroed(vm, class)
    }

    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        (0..).zip(args.positional()).try_for_each(|(index, item)| vm.set_item(this, &vm.int(index), item))
    }

    #[slot(len)]
    fn len(this: &CData) -> usize {
        length_of(this)
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Ref<CData>, key: &Value) -> PyResult {
        if let Some(index) = position(vm, this, key)? {
            return Items::of_array(vm, this)?.at(index).get(vm);
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("indices must be integers"))?;
        let (bounds, count) = slice.unpack(vm)?.adjust(length_of(this));
        Items::of_array(vm, this)?.slice(vm, bounds.start, bounds.step, count)
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &Ref<CData>, key: &Value, value: &Value) -> PyResult<()> {
        if let Some(index) = position(vm, this, key)? {
            return Items::of_array(vm, this)?.at(index).set(vm, value);
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("indices must be integer"))?;
        let positions = slice.unpack(vm)?.positions(length_of(this));
        if vm.catch::<exc::TypeError, _>(vm.len(value))? != Some(positions.len()) {
            return Err(vm.value_error("Can only assign sequence of same size"));
        }
        for (nth, index) in (0..).zip(positions) {
            vm.poll()?;
            let item = vm.get_item(value, &vm.int(nth))?;
            Items::of_array(vm, this)?.at(index as isize).set(vm, &item)?;
        }
        Ok(())
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, _this: &Value, _key: &Value) -> PyResult<()> {
        Err(vm.type_error("Array does not support item deletion"))
    }

    /// The class with the type of its items, for annotations.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}
