//! The element types of arrays.

use std::ffi::c_long;

use keelback_builtins::text::scalar::{unpack, wide_index};
use keelback_core::CodePoint;
use keelback_core::prelude::*;
use keelback_text::Text;
use keelback_text::binary::{Kind, Scalar};

pub const TYPECODES: &str = "bBuwhHiIlLqQfd";

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub code: u8,
    /// Characters are kept as their code points.
    pub scalar: Scalar,
}

impl Element {
    pub fn new(code: u32) -> Option<Self> {
        let code = u8::try_from(code).ok().filter(|code| TYPECODES.as_bytes().contains(code))?;
        Some(Self { code, scalar: Scalar::native(if matches!(code, b'u' | b'w') { b'I' } else { code })? })
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.scalar.size()
    }

    #[inline(always)]
    pub fn is_text(self) -> bool {
        matches!(self.code, b'u' | b'w')
    }

    pub fn typecode(self) -> &'static str {
        let at = TYPECODES.find(char::from(self.code)).unwrap_or_default();
        &TYPECODES[at..=at]
    }

    /// What the buffer protocol calls it.
    pub fn format(self) -> &'static str {
        if self.is_text() { "w" } else { self.typecode() }
    }

    pub fn code_point(self, vm: &Vm, bytes: &[u8]) -> PyResult<CodePoint> {
        let unit = self.scalar.read_bits(bytes) as u32;
        let refusal = || vm.value_error(format!("character U+{unit:x} is not in range [U+0000; U+10ffff]"));
        CodePoint::from_u32(unit).ok_or_else(refusal)
    }

    /// The item at the start of `bytes`.
    #[inline(always)]
    pub fn read(self, vm: &Vm, bytes: &[u8]) -> PyResult {
        if self.is_text() {
            Ok(vm.char(self.code_point(vm, bytes)?).into())
        } else {
            Ok(unpack(vm, self.scalar, bytes))
        }
    }

    /// May run Python code.
    #[inline(always)]
    pub fn bits(self, vm: &Vm, value: &Value) -> PyResult<u64> {
        if self.scalar.kind == Kind::Float {
            return Ok(self.scalar.float_bits(vm.to_f64(value)?).0);
        } else if self.is_text() {
            return character(vm, value);
        }
        let number = wide_index(vm, value)?;
        if self.scalar.range().contains(&number) { Ok(number as u64) } else { Err(self.overflow(vm, number)) }
    }

    #[cold]
    fn overflow(self, vm: &Vm, number: i128) -> Raised {
        let beyond =
            |kind| format!("{kind} is {}", if number < 0 { "less than minimum" } else { "greater than maximum" });
        vm.overflow_error(match self.code {
            b'Q' if number < 0 => "can't convert negative int to unsigned".into(),
            b'q' | b'Q' => "int too big to convert".into(),
            b'I' | b'L' if number < 0 => "can't convert negative value to unsigned int".into(),
            b'I' if u64::try_from(number).is_ok() => beyond("unsigned int"),
            b'I' | b'L' => "Python int too large to convert to C unsigned long".into(),
            _ if c_long::try_from(number).is_err() => "Python int too large to convert to C long".into(),
            b'b' if i16::try_from(number).is_ok() => beyond("signed char"),
            b'b' | b'h' => beyond("signed short integer"),
            b'B' => beyond("unsigned byte integer"),
            b'H' if i32::try_from(number).is_ok() => beyond("unsigned short"),
            _ => beyond("signed integer"),
        })
    }
}

fn character(vm: &Vm, value: &Value) -> PyResult<u64> {
    let instead = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.as_wtf8().unit_at(0).0.into()),
        Some(text) => format!("a string of length {}", text.len()),
        None => vm.qualified_type_name(value),
    };
    Err(vm.type_error(format!("array item must be a unicode character, not {instead}")))
}
