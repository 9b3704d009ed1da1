//! `CField`: the descriptor of a field of a structure or a union.

use std::cell::Cell;

use keelback_core::prelude::*;

use crate::array::{write_string, write_wide_string};
use crate::data::{CData, Part, fundamental};
use crate::info::{Kind, TypeInfo};
use crate::memory::WIDE_SIZE;
use crate::scalar::{Bits, Scalar};

/// A field of a structure or a union.
#[class("ctypes.CField", methods = [methods])]
#[derive(Clone, Trace)]
pub struct CField {
    pub name: Ref<Str>,
    pub class: Ref<Class>,
    pub info: Ref<TypeInfo>,
    pub offset: usize,
    pub index: isize,
    bits: Option<(Scalar, Bits)>,
    pub is_anonymous: Cell<bool>,
}

impl CField {
    fn part<'a>(&'a self, vm: &Vm, instance: &'a Value) -> PyResult<Part<'a>> {
        let whole = instance.downcast::<CData>().filter(|whole| self.offset + self.info.size.get() <= whole.size());
        let whole = whole.ok_or_else(|| vm.type_error("not a ctype instance"))?;
        let address = whole.address().plus(self.offset);
        Ok(Part { whole, index: self.index, address, class: &self.class, info: &self.info })
    }

    /// The letter of its characters, if the field is an array of them. Such a field reads as a string.
    fn text_code(&self) -> Option<u8> {
        (self.info.kind == Kind::Array).then(|| self.info.item_code())?
    }
}

fn bit_field(vm: &Vm, name: &str, class: &Class, info: &TypeInfo, place: [isize; 2]) -> PyResult<(Scalar, Bits)> {
    let scalar = info.scalar().filter(|scalar| scalar.allows_bits());
    let scalar = scalar.ok_or_else(|| vm.type_error(format!("bit fields not allowed for type {}", class.name())))?;
    let room = 8 * scalar.size() as isize;
    Err(vm.value_error(match place {
        [_, size] if !(1..256).contains(&size) => format!("number of bits invalid for bit field {name}"),
        [offset, _] if offset < 0 => format!("bit offset of field {name} must not be negative"),
        [offset, _] if offset > 255 => format!("bit offset of field {name} too large"),
        [offset, size] if offset + size > room => {
            format!("bit field {name} overflows its type ({offset} + {size} > {room})")
        }
        [offset, size] => return Ok((scalar, Bits { offset: offset as usize, size: size as usize })),
    }))
}

#[methods(CField)]
mod methods {
    #[new("*, name, type, byte_size, byte_offset, index, _internal_use, bit_size=None, bit_offset=None")]
    #[expect(clippy::too_many_arguments)]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        name: &Ref<Str>,
        class: &Value,
        size: isize,
        offset: isize,
        index: isize,
        is_internal: bool,
        bit_size: Option<isize>,
        bit_offset: Option<isize>,
    ) -> PyResult<Ref<CField>> {
        if !is_internal {
            let advice = "CField is not intended to be used directly; use it via Structure or Union fields instead.";
            return Err(vm.type_error(advice));
        }
        let (name, shown) = (vm.intern(name.as_wtf8()), vm.repr(name.as_value())?.to_string());
        let Some((class, info)) = class.downcast::<Class>().cloned().zip(TypeInfo::of(class)) else {
            return Err(vm.type_error(format!("type of field {shown} must be a C type")));
        };
        if usize::try_from(size) != Ok(info.size.get()) {
            let expected = info.size.get();
            let message = format!("byte size of field {shown} ({size}) does not match type size ({expected})");
            return Err(vm.value_error(message));
        }
        let negative = |_| vm.value_error(format!("byte offset of field {shown} must not be negative"));
        let offset = usize::try_from(offset).map_err(negative)?;
        let bits = match (bit_offset, bit_size) {
            (None, None) => None,
            (Some(offset), Some(size)) => Some(bit_field(vm, &shown, &class, &info, [offset, size])?),
            _ => return Err(vm.value_error(format!("field {shown}: bit_offset must be specified if bit_size is"))),
        };
        Ok(vm.alloc(CField { name, class, info, offset, index, bits, is_anonymous: false.into() }))
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<CField>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        let (part, size) = (this.part(vm, instance)?, this.info.size.get());
        match (this.bits, this.text_code()) {
            (Some((scalar, bits)), _) if fundamental(vm, &this.class, &this.info).is_some() => {
                Ok(scalar.get_bits(vm, part.address, bits))
            }
            (_, Some(b'c')) => Ok(part.address.string(vm, size)?.into_value(vm)),
            (_, Some(b'u')) => part.address.wide_string(vm, size / WIDE_SIZE),
            _ => part.get(vm),
        }
    }

    #[slot(set)]
    fn set(vm: &Vm, this: &CField, instance: &Value, value: &Value) -> PyResult<()> {
        let (part, size) = (this.part(vm, instance)?, this.info.size.get());
        let too_long = |what, len, most| vm.value_error(format!("{what} too long ({len}, maximum length {most})"));
        match (this.bits, this.text_code()) {
            (Some((scalar, bits)), _) => {
                let _memory = part.whole.region();
                let given = value.downcast::<CData>().filter(|data| data.info.scalar() == Some(scalar));
                let value = given.map_or_else(|| Ok(value.clone()), |data| scalar.get(vm, data.address()))?;
                scalar.set_bits(vm, part.address, bits, &value)
            }
            (_, Some(b'c')) => {
                let wrong = || vm.type_error(format!("expected bytes, {} found", vm.type_name(value)));
                let bytes = value.downcast::<Bytes>().ok_or_else(wrong)?.as_slice();
                let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                if text.len() > size {
                    return Err(too_long("bytes", text.len(), size));
                }
                write_string(part.address, size, text);
                Ok(())
            }
            (_, Some(b'u')) => write_wide_string(vm, part.address, size, value)?
                .map_err(|len| too_long("string", len, size / WIDE_SIZE)),
            _ => part.set(vm, value),
        }
    }

    #[slot(delete)]
    fn delete(vm: &Vm, _this: &CField, _instance: &Value) -> PyResult<()> {
        Err(vm.type_error("can't delete attribute"))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &CField) -> PyResult<String> {
        let extent = match this.bits {
            Some((_, Bits { offset, size })) => format!("bit_size={size}, bit_offset={offset}"),
            None => format!("size={}", this.info.size.get()),
        };
        let name = vm.repr(this.name.as_value())?;
        Ok(format!("<ctypes.CField {name} type={}, ofs={}, {extent}>", this.class.name(), this.offset))
    }

    /// The field's name.
    #[member]
    fn name(this: &CField) -> &Ref<Str> {
        &this.name
    }

    /// The field's C type.
    #[member(name = "type")]
    fn class(this: &CField) -> &Ref<Class> {
        &this.class
    }

    /// Where the field starts, in bytes. For a bit field, where the integer that holds it starts.
    #[member]
    #[member(name = "byte_offset")]
    fn offset(this: &CField) -> usize {
        this.offset
    }

    /// The size of the field, or of the integer that holds it.
    #[member]
    fn byte_size(this: &CField) -> usize {
        this.info.size.get()
    }

    /// Where a bit field starts within its integer.
    #[member]
    fn bit_offset(this: &CField) -> usize {
        this.bits.map_or(0, |(_, bits)| bits.offset)
    }

    /// The size in bits.
    #[getter]
    fn bit_size(this: &CField) -> i128 {
        this.bits.map_or(8 * this.info.size.get() as i128, |(_, bits)| bits.size as i128)
    }

    /// The size in bytes. A bit field packs its size and its offset into this number.
    #[getter]
    fn size(this: &CField) -> usize {
        this.bits.map_or(this.info.size.get(), |(_, bits)| (bits.size << 16) | bits.offset)
    }

    /// Whether this is a bit field.
    #[getter]
    fn is_bitfield(this: &CField) -> bool {
        this.bits.is_some()
    }

    /// Whether the field's own fields are reached directly.
    #[getter]
    fn is_anonymous(this: &CField) -> bool {
        this.is_anonymous.get()
    }
}
