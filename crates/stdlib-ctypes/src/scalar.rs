//! The fundamental C types, and their values in Python.

use keelback_builtins::numbers::to_complex;
use keelback_builtins::text::ByteArray;
use keelback_builtins::text::buffer::Data;
use keelback_core::objects::{Complex, Integer};
use keelback_core::prelude::*;

use crate::ffi::Abi;
use crate::memory::{Address, POINTER_SIZE, WIDE_SIZE, terminated, wide_copy, wide_text};

/// The letters that `_type_` may be.
pub const CODES: &str = "cbBhHiIlLdDFGfuzZqQPOv?g";

#[derive(Clone, Copy, PartialEq, Trace)]
pub struct Scalar {
    pub code: u8,
    /// Its bytes are in the order that this machine does not use.
    pub is_swapped: bool,
}

/// Which bits of an integer a bit field is.
#[derive(Clone, Copy, Trace)]
pub struct Bits {
    pub offset: usize,
    pub size: usize,
}

impl Scalar {
    pub const INT: Self = Self::native(b'i');
    pub const POINTER: Self = Self::native(b'P');
    pub const OBJECT: Self = Self::native(b'O');

    pub const fn native(code: u8) -> Self {
        Self { code, is_swapped: false }
    }

    pub fn size(self) -> usize {
        match self.code {
            b'c' | b'b' | b'B' | b'?' => 1,
            b'h' | b'H' | b'v' => 2,
            b'i' | b'I' | b'f' => 4,
            b'u' => WIDE_SIZE,
            b'l' | b'L' | b'q' | b'Q' | b'd' => 8,
            b'g' => 16,
            b'F' | b'D' | b'G' => 2 * self.part().size(),
            _ => POINTER_SIZE,
        }
    }

    /// The type of each half of a complex number. Any other type is its own only part.
    pub fn part(self) -> Self {
        Self { code: if b"FDG".contains(&self.code) { self.code.to_ascii_lowercase() } else { self.code }, ..self }
    }

    pub fn is_real(self) -> bool {
        b"fdg".contains(&self.code)
    }

    pub fn is_pointer(self) -> bool {
        b"zZPO".contains(&self.code)
    }

    pub fn is_signed(self) -> bool {
        b"cbhilqvu".contains(&self.code)
    }

    pub fn allows_bits(self) -> bool {
        b"bBhHiIlLqQ?v".contains(&self.code)
    }

    pub fn can_be_swapped(self) -> bool {
        b"hHiIlLqQfdFD?".contains(&self.code)
    }

    pub fn abi(self) -> Abi {
        match self.code {
            b'f' | b'd' | b'g' => Abi::Real(self.size()),
            b'F' | b'D' | b'G' => Abi::Complex(self.part().size()),
            _ if self.is_pointer() => Abi::Pointer,
            _ => Abi::Integer { size: self.size(), is_signed: self.is_signed() },
        }
    }

    /// In the syntax of `struct`, where a `long` has four bytes once the byte order is named.
    pub fn format(self) -> String {
        let code = match self.code {
            b'l' => 'q',
            b'L' => 'Q',
            code => code.into(),
        };
        format!("{}{code}", if self.is_big_endian() { '>' } else { '<' })
    }

    fn is_big_endian(self) -> bool {
        self.is_swapped != cfg!(target_endian = "big")
    }

    fn load(self, at: Address) -> u128 {
        let mut bytes = [0; 16];
        at.read_into(&mut bytes[..self.size()]);
        if self.is_big_endian() {
            bytes[..self.size()].reverse();
        }
        u128::from_le_bytes(bytes)
    }

    fn store(self, at: Address, bits: u128) {
        let bytes = &mut bits.to_le_bytes()[..self.size()];
        if self.is_big_endian() {
            bytes.reverse();
        }
        at.write(bytes);
    }

    fn load_real(self, at: Address) -> f64 {
        match (self.code, self.load(at)) {
            (b'f', bits) => f32::from_bits(bits as u32).into(),
            (b'd', bits) => f64::from_bits(bits as u64),
            (_, bits) => long_double::narrow(bits),
        }
    }

    fn store_real(self, at: Address, number: f64) {
        let bits = match self.code {
            b'f' => (number as f32).to_bits().into(),
            b'd' => number.to_bits().into(),
            _ => long_double::widen(number),
        };
        self.store(at, bits);
    }

    fn whole(self) -> Bits {
        Bits { offset: 0, size: 8 * self.size() }
    }

    fn load_integer(self, at: Address, Bits { offset, size }: Bits) -> i128 {
        let at_top = self.load(at) << (128 - offset - size);
        if self.is_signed() { at_top.cast_signed() >> (128 - size) } else { (at_top >> (128 - size)).cast_signed() }
    }

    /// An integer or a pointer, extended as it is in a register.
    pub fn widened(self, at: Address) -> i128 {
        self.load_integer(at, self.whole())
    }

    pub fn get_bits(self, vm: &Vm, at: Address, bits: Bits) -> Value {
        let number = self.load_integer(at, bits);
        if b"?v".contains(&self.code) { Value::bool(number != 0) } else { number.into_value(vm) }
    }

    pub fn set_bits(self, vm: &Vm, at: Address, bits: Bits, value: &Value) -> PyResult<()> {
        let number = match self.code {
            b'?' => vm.is_true(value)?.into(),
            b'v' => u64::from(vm.is_true(value)?).wrapping_neg(),
            _ => low_bits(vm, value)?,
        };
        let mask = ((1 << bits.size) - 1) << bits.offset;
        self.store(at, (self.load(at) & !mask) | ((u128::from(number) << bits.offset) & mask));
        Ok(())
    }

    pub fn get(self, vm: &Vm, at: Address) -> PyResult {
        Ok(match self.code {
            b'c' => at.read::<1>()[..].into_value(vm),
            b'u' => wide_text(vm, [at.wide_char()].into_iter())?,
            b'f' | b'd' | b'g' => vm.float(self.load_real(at)),
            b'F' | b'D' | b'G' => {
                let [real, imaginary] = [0, self.part().size()].map(|offset| self.part().load_real(at.plus(offset)));
                vm.alloc(Complex(keelback_numeric::Complex::new(real, imaginary))).into()
            }
            b'O' => at.follow().object().ok_or_else(|| vm.value_error("PyObject is NULL"))?,
            b'z' | b'Z' | b'P' if at.follow().is_null() => Value::NONE,
            b'z' => at.follow().string(vm, usize::MAX)?.into_value(vm),
            b'Z' => at.follow().wide_string(vm, usize::MAX)?,
            _ => self.get_bits(vm, at, self.whole()),
        })
    }

    /// Gives the object that must live for as long as the memory holds this value, or `None`.
    pub fn set(self, vm: &Vm, at: Address, value: &Value) -> PyResult {
        match self.code {
            b'c' => at.write(&[character(vm, value)?]),
            b'u' => at.write_wide(wide_character(vm, value)?),
            b'f' | b'd' | b'g' => self.store_real(at, vm.to_f64(value)?),
            b'F' | b'D' | b'G' => {
                let number = to_complex(vm, value)?;
                self.part().store_real(at, number.re);
                self.part().store_real(at.plus(self.part().size()), number.im);
            }
            b'z' | b'Z' | b'P' | b'O' => {
                let (target, kept) = self.target(vm, value)?;
                at.point_to(target);
                return Ok(kept);
            }
            _ => self.set_bits(vm, at, self.whole(), value)?,
        }
        Ok(Value::NONE)
    }

    fn target(self, vm: &Vm, value: &Value) -> PyResult<(Address, Value)> {
        let expected = |what| format!("{what} or integer address expected instead of {} instance", vm.type_name(value));
        match (self.code, value.downcast(), value.downcast::<Str>()) {
            (b'O', ..) => Ok((Address(value.id()), value.clone())),
            _ if value.is_none() => Ok((Address::NULL, Value::NONE)),
            _ if value.as_int().is_some() => Ok((Address(low_bits(vm, value)? as usize), Value::NONE)),
            (b'z', Some(bytes), _) => Ok((terminated(vm, bytes)?, value.clone())),
            (b'Z', _, Some(text)) => wide_copy(vm, text),
            (b'z', ..) => Err(vm.type_error(expected("bytes"))),
            (b'Z', ..) => Err(vm.type_error(expected("unicode string"))),
            _ => Err(vm.type_error("cannot be converted to pointer")),
        }
    }
}

/// An integer, wrapped as C would.
fn low_bits(vm: &Vm, value: &Value) -> PyResult<u64> {
    Ok(match vm.index(value)?.as_int() {
        Some(Integer::Small(number)) => number.cast_unsigned(),
        big => u64::try_from(big.map(Integer::to_big).unwrap_or_default() & IBig::from(u64::MAX)).unwrap_or_default(),
    })
}

fn character(vm: &Vm, value: &Value) -> PyResult<u8> {
    let found = match (Data::of_builtin(value).as_deref(), value.as_int()) {
        (Some(&[byte]), _) => return Ok(byte),
        (Some(bytes), _) => {
            format!("{} of length {}", if value.is_a::<ByteArray>() { "bytearray" } else { "bytes" }, bytes.len())
        }
        (_, Some(number)) => {
            return u8::try_from(number.saturated()).map_err(|_| vm.type_error("integer not in range(256)"));
        }
        _ => vm.qualified_type_name(value),
    };
    Err(vm.type_error(format!("one character bytes, bytearray, or an integer in range(256) expected, not {found}")))
}

fn wide_character<'a>(vm: &Vm, value: &'a Value) -> PyResult<&'a Str> {
    let found = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text),
        Some(text) => format!("a string of length {}", text.len()),
        None => format!("instance of {}", vm.qualified_type_name(value)),
    };
    Err(vm.type_error(format!("a unicode character expected, not {found}")))
}

/// The x87's 80 bits on x86-64, and IEEE's 128 elsewhere. Both have a sign and 15 bits of exponent.
mod long_double {
    const IS_X87: bool = cfg!(target_arch = "x86_64");
    const EXPONENT_AT: u32 = if IS_X87 { 64 } else { 112 };
    const BIAS: i32 = 16383;
    const SPECIAL: i32 = 0x7fff;
    const LEADING_BIT: u64 = 1 << 63;

    unsafe extern "C" {
        safe fn ldexp(number: f64, exponent: i32) -> f64;
        safe fn ilogb(number: f64) -> i32;
    }

    pub fn widen(number: f64) -> u128 {
        let (exponent, significand) = if !number.is_finite() {
            (SPECIAL, LEADING_BIT | (number.to_bits() << 11))
        } else if number == 0.0 {
            (0, 0)
        } else {
            (ilogb(number) + BIAS, ldexp(number.abs(), 63 - ilogb(number)) as u64)
        };
        let head = (u128::from(number.is_sign_negative()) << 15) | exponent as u128;
        (head << EXPONENT_AT) | if IS_X87 { significand.into() } else { u128::from(significand << 1) << 48 }
    }

    pub fn narrow(bits: u128) -> f64 {
        let head = (bits >> EXPONENT_AT) as i32;
        let significand = if IS_X87 { bits as u64 } else { LEADING_BIT | (bits >> 49) as u64 };
        let magnitude = match head & SPECIAL {
            SPECIAL if significand << 1 != 0 => f64::NAN,
            exponent => ldexp(significand as f64, exponent - BIAS - 63),
        };
        if head & (SPECIAL + 1) == 0 { magnitude } else { -magnitude }
    }
}
