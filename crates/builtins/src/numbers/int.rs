//! Making an `int`, and its named methods.

use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_numeric::int::{self, Endian};
use keelback_numeric::{hash, small};

use super::float::int_to_float;
use super::{construct, format_int, format_with, int_text, paced};
use crate::text::{ByteArray, to_bytes as to_bytes_object};

/// `int(value)`.
#[inline]
pub fn to_int(vm: &Vm, value: &Value) -> PyResult {
    match value.as_float() {
        Some(number) if vm.is_exactly::<Float>(value) => from_float(vm, number),
        _ if value.as_small_int().is_some() => Ok(value.clone()),
        _ => convert(vm, value),
    }
}

fn convert(vm: &Vm, value: &Value) -> PyResult {
    if let Some(result) = vm.try_unary_slot(Slot::Int, value) {
        let result = result?;
        if result.as_int().is_none() {
            return Err(vm.type_error(format!("__int__ returned non-int (type {})", vm.type_name(&result))));
        }
        vm.warn_of_subclass::<Int>("__int__", &result)?;
        return vm.index(&result);
    }
    if vm.has_slot(value, Slot::Index) {
        return vm.index(value);
    }
    int_text::parse(vm, value, 10)?.ok_or_else(|| {
        let kind = vm.type_name(value);
        vm.type_error(format!("int() argument must be a string, a bytes-like object or a real number, not '{kind}'"))
    })
}

fn parse_in_base(vm: &Vm, text: &Value, base: &Value) -> PyResult {
    let base @ (0 | 2..=36) = vm.to_saturated(base)? else {
        return Err(vm.value_error("int() base must be >= 2 and <= 36, or 0"));
    };
    let is_text = text.is_a::<Str>() || text.is_a::<Bytes>() || text.is_a::<ByteArray>();
    let number = if is_text { int_text::parse(vm, text, base as u32)? } else { None };
    number.ok_or_else(|| vm.type_error("int() can't convert non-string with explicit base"))
}

/// Truncates towards zero.
#[inline]
pub(super) fn from_float(vm: &Vm, number: f64) -> PyResult {
    match small::from_float(number) {
        Some(whole) => Ok(vm.int(whole)),
        None => Ok(vm.big(int::from_float(number).or_raise(vm)?)),
    }
}

fn endian(vm: &Vm, byteorder: &Wtf8) -> PyResult<Endian> {
    match byteorder.as_bytes() {
        b"little" => Ok(Endian::Little),
        b"big" => Ok(Endian::Big),
        _ => Err(vm.value_error("byteorder must be either 'little' or 'big'")),
    }
}

#[methods(Int)]
pub(super) mod methods {
    #[new("x=?, /, base=?")]
    fn new(vm: &Vm, class: &Ref<Class>, x: Option<&Value>, base: Option<&Value>) -> PyResult {
        let number = match (x, base) {
            (None, None) => Value::small(0),
            (None, Some(_)) => return Err(vm.type_error("int() missing string argument")),
            (Some(x), None) => to_int(vm, x)?,
            (Some(x), Some(base)) => parse_in_base(vm, x, base)?,
        };
        match number.as_int() {
            Some(number) if !class.is(vm.class::<Int>()) => {
                vm.ensure_room(crate::numbers::int_operators::bulk(number))?;
                Ok(vm.alloc_as(class, Int(number.to_big()))?.into())
            }
            _ => Ok(number),
        }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: Integer) -> PyResult<Ref<Str>> {
        int_text::repr(vm, this)
    }

    #[slot(hash)]
    fn hash(this: Integer) -> i64 {
        match this {
            Integer::Small(number) => hash::int(number),
            Integer::Big(number) => hash::big(number),
        }
    }

    #[slot(float)]
    fn float(vm: &Vm, this: Integer) -> PyResult<f64> {
        int_to_float(vm, this)
    }

    /// The number itself, as a plain int.
    #[slot(int, index, pos)]
    #[method(name = "conjugate")]
    #[method(name = "__trunc__")]
    #[method(name = "__floor__")]
    #[method(name = "__ceil__")]
    #[getter(name = "real")]
    #[getter(name = "numerator")]
    fn itself(vm: &Vm, this: &Value) -> PyResult {
        vm.index(this)
    }

    /// The imaginary part, which is 0.
    #[getter]
    fn imag(_this: &Value) -> i32 {
        0
    }

    /// The denominator in lowest terms, which is 1.
    #[getter]
    fn denominator(_this: &Value) -> i32 {
        1
    }

    /// Always True. It is here so that ints can stand in for floats.
    #[method]
    fn is_integer(_this: &Value) -> bool {
        true
    }

    /// The number as a numerator and a denominator, which is 1.
    ///
    /// >>> (-12).as_integer_ratio()
    /// (-12, 1)
    #[method]
    fn as_integer_ratio(vm: &Vm, this: &Value) -> PyResult<(Value, i32)> {
        Ok((vm.index(this)?, 1))
    }

    /// How many binary digits the absolute value has.
    ///
    /// >>> (255).bit_length(), (256).bit_length()
    /// (8, 9)
    #[method]
    fn bit_length(this: Integer) -> usize {
        match this {
            Integer::Small(number) => (u64::BITS - number.unsigned_abs().leading_zeros()) as usize,
            Integer::Big(number) => int::bit_length(number),
        }
    }

    /// How many ones the absolute value has in binary.
    ///
    /// >>> (0b1011).bit_count()
    /// 3
    #[method]
    fn bit_count(this: Integer) -> usize {
        int::bit_count(&this.as_big())
    }

    /// The number as `length` bytes, most significant first if `byteorder` is 'big' and last if it is 'little'.
    ///
    /// With `signed`, two's complement is used. Raises OverflowError if the number does not fit.
    #[method("length=1, byteorder='big', *, signed=False")]
    fn to_bytes(vm: &Vm, this: Integer, length: isize, byteorder: &Wtf8, signed: bool) -> PyResult<Vec<u8>> {
        let endian = endian(vm, byteorder)?;
        let length = usize::try_from(length).map_err(|_| vm.value_error("length argument must be non-negative"))?;
        vm.ensure_room(length.saturating_add(2 * crate::numbers::int_operators::bulk(this)))?;
        let mut bytes = vec![0; length];
        int::write_bytes(&this.as_big(), &mut bytes, endian, signed).or_raise(vm)?;
        Ok(bytes)
    }

    /// The number that some bytes stand for, most significant first if `byteorder` is 'big' and last if it is 'little'.
    ///
    /// With `signed`, they are read as two's complement.
    #[classmethod("bytes, byteorder='big', *, signed=False")]
    fn from_bytes(vm: &Vm, class: &Ref<Class>, bytes: &Value, byteorder: &Wtf8, signed: bool) -> PyResult {
        let endian = endian(vm, byteorder)?;
        let bytes =
            bytes.downcast_exact::<Bytes>().map_or_else(|| to_bytes_object(vm, bytes), |bytes| Ok(bytes.clone()))?;
        vm.ensure_room(2 * bytes.as_slice().len())?;
        let number = int::from_bytes(bytes.as_slice(), endian, signed);
        construct::<Int>(vm, class, vm.big(number))
    }

    /// The number itself or, if `ndigits` is negative, the nearest multiple of that power of ten. Ties go to even.
    #[method("ndigits=None, /")]
    fn __round__(vm: &Vm, this: &Value, ndigits: Option<&Value>) -> PyResult {
        match (ndigits.map(|ndigits| vm.to_saturated(ndigits)).transpose()?, this.as_int()) {
            (Some(ndigits @ ..0), Some(number)) => {
                Ok(vm.big(paced(vm, |pace| pace.round(&number.as_big(), ndigits as i64))?))
            }
            _ => vm.index(this),
        }
    }

    #[method]
    fn __getnewargs__(vm: &Vm, this: &Value) -> PyResult<(Value,)> {
        Ok((vm.index(this)?,))
    }

    /// The number as text, laid out as `format_spec` says.
    #[method]
    fn __format__(vm: &Vm, this: &Value, format_spec: &Wtf8) -> PyResult<Ref<Str>> {
        let number = keelback_core::native::receiver(vm, this)?;
        format_with::<Int>(vm, this, format_spec, |out, type_name| format_int(vm, out, number, format_spec, type_name))
    }

    /// The bytes of memory that the number takes.
    #[method]
    fn __sizeof__(this: &Value) -> usize {
        this.downcast::<Int>().map_or(size_of::<Value>(), |number| this.block_size() + int::heap_size(&number.0))
    }
}
