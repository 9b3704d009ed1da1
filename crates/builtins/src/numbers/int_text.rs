//! Integers to and from text, within `sys.get_int_max_str_digits()`.

use std::cell::Cell;

use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_numeric::int::{self, ParseError};
use keelback_text::Text;
use keelback_text::format::Spec;

use super::float::int_to_float;
use super::{localised, paced, parse_text};

pub const DEFAULT_MAX_STR_DIGITS: usize = 4300;
/// The limit cannot be set below this.
const ALWAYS_ALLOWED_DIGITS: usize = 640;

struct DigitLimit(Cell<usize>);

impl Default for DigitLimit {
    fn default() -> Self {
        Self(Cell::new(DEFAULT_MAX_STR_DIGITS))
    }
}

/// The most digits that a conversion to or from decimal may have. Zero means no limit.
pub fn max_str_digits(vm: &Vm) -> &Cell<usize> {
    &vm.state::<DigitLimit>().0
}

#[cold]
fn over_the_limit(vm: &Vm, detail: &str) -> Raised {
    let limit = max_str_digits(vm).get();
    vm.value_error(format!(
        "Exceeds the limit ({limit} digits) for integer string conversion{detail}; use sys.set_int_max_str_digits() \
         to increase the limit"
    ))
}

fn big_decimal(vm: &Vm, number: &IBig) -> PyResult<String> {
    paced(vm, |pace| pace.to_decimal(number, max_str_digits(vm).get()))?.ok_or_else(|| over_the_limit(vm, ""))
}

pub(super) fn repr(vm: &Vm, number: Integer) -> PyResult<Ref<Str>> {
    Ok(match number {
        Integer::Small(number) => vm.decimal(number),
        Integer::Big(number) => vm.str_from(big_decimal(vm, number)?),
    })
}

/// In a radix that is a power of two.
fn binary_digits(number: u64, radix: u32, buffer: &mut [u8; 64]) -> &str {
    let (bits, count) = (radix.ilog2(), (number | 1).ilog2() / radix.ilog2() + 1);
    for place in 0..count {
        buffer[(count - 1 - place) as usize] =
            b"0123456789abcdef"[(number >> (place * bits)) as usize & (radix as usize - 1)];
    }
    str::from_utf8(&buffer[..count as usize]).unwrap_or_default()
}

/// The magnitude's digits, in lower case.
pub fn digits(vm: &Vm, number: Integer, radix: u32) -> PyResult<String> {
    let mut text = match (number, radix) {
        (Integer::Small(number), 10) => return Ok(itoa::Buffer::new().format(number.unsigned_abs()).into()),
        (Integer::Small(number), 2 | 8 | 16) => {
            return Ok(binary_digits(number.unsigned_abs(), radix, &mut [0; 64]).into());
        }
        (Integer::Big(number), 10) => big_decimal(vm, number)?,
        _ => {
            // Callers go on to copy the digits, and to group them.
            vm.ensure_room(5 * 8 * super::int_operators::bulk(number) / radix.ilog2() as usize)?;
            int::to_radix(&number.as_big(), radix as u8, "")
        }
    };
    if text.starts_with('-') {
        text.remove(0);
    }
    Ok(text)
}

pub fn format_int(vm: &Vm, out: &mut Wtf8Buf, number: Integer, spec: &Wtf8, type_name: &str) -> PyResult<()> {
    if let (Integer::Small(number), [] | [b'd']) = (number, spec.as_bytes()) {
        out.push_str(itoa::Buffer::new().format(number));
        return Ok(());
    }
    let spec = Spec::for_int(spec, type_name);
    let spec = super::parsed(vm, &spec)?;
    if spec.wants_float() {
        return spec.write_float(out, int_to_float(vm, number)?).or_raise(vm);
    }
    let written = match (spec.int_radix().or_raise(vm)?, number) {
        (Some(radix), Integer::Small(number)) => {
            let (mut decimal, mut binary) = (itoa::Buffer::new(), [0; 64]);
            let digits = match radix {
                10 => decimal.format(number.unsigned_abs()),
                _ => binary_digits(number.unsigned_abs(), radix, &mut binary),
            };
            localised(vm, spec, |spec| spec.write_int(out, number < 0, digits))
        }
        (Some(radix), _) => {
            let digits = digits(vm, number, radix)?;
            localised(vm, spec, |spec| spec.write_int(out, number.saturated() < 0, &digits))
        }
        (None, Integer::Small(code)) => spec.write_char(out, code),
        (None, Integer::Big(_)) => return Err(vm.overflow_error("Python int too large to convert to C long")),
    };
    written.or_raise(vm)
}

/// `int(text, base)`, or `None` if `text` is neither a string nor bytes-like.
pub(super) fn parse(vm: &Vm, text: &Value, base: u32) -> PyResult<Option<Value>> {
    if base == 10
        && let Some(number) =
            text.downcast::<Str>().filter(|text| text.len() < 20).and_then(|text| text.as_str()?.parse().ok())
    {
        return Ok(Some(vm.int(number)));
    }
    let parse = |ascii: &[u8]| {
        let limit = if ascii.len() <= ALWAYS_ALLOWED_DIGITS { 0 } else { max_str_digits(vm).get() };
        paced(vm, |pace| pace.parse(ascii, base, limit))
    };
    match parse_text(vm, text, parse)?.transpose()?.transpose() {
        Ok(number) => Ok(number.map(|number| vm.big(number))),
        Err(ParseError::TooManyDigits(count)) => Err(over_the_limit(vm, &format!(": value has {count} digits"))),
        Err(ParseError::Invalid) => {
            const SHOWN: usize = 200;
            let as_bytes = |bytes: &[u8]| bytes.first_units(SHOWN).into_value(vm);
            let bytes = if text.is_a::<Str>() { None } else { parse_text(vm, text, as_bytes)? };
            let shown = vm.repr(bytes.as_ref().unwrap_or(text))?;
            Err(vm.value_error(format!("invalid literal for int() with base {base}: {shown:.SHOWN$}")))
        }
    }
}
