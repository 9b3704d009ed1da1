//! Between Python values and the machine types of `struct`, `array` and `memoryview`.

use keelback_core::objects::Complex;
use keelback_core::prelude::*;
use keelback_text::binary::{Kind, Scalar};

/// The value of the item at the start of `bytes`. For the string types, `bytes` is the whole item.
#[inline(always)]
pub fn unpack(vm: &Vm, scalar: Scalar, bytes: &[u8]) -> Value {
    match scalar.kind {
        Kind::Signed => vm.int(scalar.read_signed(bytes)),
        Kind::Unsigned => scalar.read_bits(bytes).into_value(vm),
        Kind::Float => vm.float(scalar.read_float(bytes)),
        _ => unpack_rare(vm, scalar, bytes),
    }
}

fn unpack_rare(vm: &Vm, scalar: Scalar, bytes: &[u8]) -> Value {
    match (scalar.kind, bytes) {
        (Kind::Bool, _) => Value::bool(bytes[0] != 0),
        (Kind::Char, _) => bytes[..1].into_value(vm),
        (Kind::Pascal, [len, rest @ ..]) => rest[..rest.len().min((*len).into())].into_value(vm),
        (Kind::Complex, _) => {
            let [real, imag] = [0, scalar.part().size()].map(|at| scalar.part().read_float(&bytes[at..]));
            vm.alloc(Complex(keelback_numeric::Complex::new(real, imag))).into()
        }
        _ => bytes.into_value(vm),
    }
}

/// A value's `__index__`, saturated far beyond the range of any machine type.
#[inline(always)]
pub fn wide_index(vm: &Vm, value: &Value) -> PyResult<i128> {
    if let Some(number) = value.as_small_int() {
        return Ok(number.into());
    }
    let number = vm.copy_of_int(&vm.index(value)?)?;
    Ok(i128::try_from(&number).unwrap_or(if number < IBig::ZERO { i128::MIN } else { i128::MAX }))
}
