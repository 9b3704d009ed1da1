//! The `%` operator of `str`, `bytes` and `bytearray`.

use std::slice::from_ref;

use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_core::{CodePoint, ToException};
use keelback_text::format::percent::{Conversion, Star, Template};
use keelback_text::scan::find_byte;
use keelback_text::{Buffer, Text};

use crate::numbers::{digits, to_int};
use crate::text::buffer::{Data, View, flags, has_buffer};
use crate::text::bytes::by_special_method;

/// The conversions in which text and bytes differ.
pub(in crate::text) trait Target: Text {
    const NAME: &str;

    /// Reads and writes the next conversion, if it is one of the commonest and has no flags.
    fn write_bare(_vm: &Vm, _out: &mut Self::Owned, _template: &mut Template<Self>, _value: &Value) -> PyResult<bool> {
        Ok(false)
    }

    fn key(vm: &Vm, key: &Self) -> Value;

    /// `%s` and its kin, and `%c`. Gives `false` for any other conversion.
    fn write(vm: &Vm, out: &mut Self::Owned, conversion: &Conversion, value: &Value) -> PyResult<bool>;

    fn write_float(vm: &Vm, out: &mut Self::Owned, conversion: &Conversion, value: &Value) -> PyResult<()> {
        let number = vm.to_f64(value).map_err(|raised| match Self::UNICODE {
            true => raised,
            false => vm.type_error(format!("float argument required, not {}", vm.type_name(value))),
        })?;
        conversion.write_float(out, number).or_raise(vm)
    }
}

impl Target for Wtf8 {
    const NAME: &str = "string";

    #[inline(always)]
    fn write_bare(vm: &Vm, out: &mut Wtf8Buf, template: &mut Template<Self>, value: &Value) -> PyResult<bool> {
        match value.as_small_int() {
            Some(number) if template.eat(b'd') || template.eat(b's') => {
                out.push_str(itoa::Buffer::new().format(number))
            }
            _ if template.eat(b's') => {
                let text = vm.to_str(value)?;
                out.try_grow(text.as_bytes().len()).or_raise(vm)?;
                out.push_text(text.as_wtf8());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn key(vm: &Vm, key: &Self) -> Value {
        key.into_value(vm)
    }

    #[inline]
    fn write(vm: &Vm, out: &mut Wtf8Buf, conversion: &Conversion, value: &Value) -> PyResult<bool> {
        let text = match conversion.code() {
            's' => vm.to_str(value),
            'r' => vm.repr(value),
            'a' => vm.ascii(value),
            'c' => character(vm, value),
            _ => return Ok(false),
        };
        conversion.write_text(out, text?.as_wtf8()).or_raise(vm).map(|()| true)
    }
}

impl Target for [u8] {
    const NAME: &str = "bytes";

    fn key(vm: &Vm, key: &Self) -> Value {
        key.into_value(vm)
    }

    fn write(vm: &Vm, out: &mut Vec<u8>, conversion: &Conversion, value: &Value) -> PyResult<bool> {
        let mut write = |bytes: &[u8]| conversion.write_text(out, bytes).or_raise(vm).map(|()| true);
        match conversion.code() {
            's' | 'b' if let Some(data) = Data::of_builtin(value) => write(&data),
            's' | 'b' if let Some(bytes) = by_special_method(vm, value)? => write(bytes.as_slice()),
            's' | 'b' if has_buffer(vm, value) => write(&View::request(vm, value, flags::FULL_RO)?.to_vec()),
            's' | 'b' => Err(vm.type_error(format!(
                "%b requires a bytes-like object, or an object that implements __bytes__, not '{}'",
                vm.type_name(value)
            ))),
            'r' | 'a' => write(vm.ascii(value)?.as_bytes()),
            'c' => write(&[byte(vm, value)?]),
            _ => Ok(false),
        }
    }
}

fn character(vm: &Vm, value: &Value) -> PyResult<Ref<Str>> {
    let instead = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.clone()),
        Some(text) => format!("a string of length {}", text.len()),
        None => match vm.catch::<exc::TypeError, _>(vm.to_saturated(value))? {
            Some(number) => {
                let code_point = u32::try_from(number).ok().and_then(CodePoint::from_u32);
                return Ok(vm.char(code_point.ok_or_else(|| vm.overflow_error("%c arg not in range(0x110000)"))?));
            }
            None => vm.qualified_type_name(value),
        },
    };
    Err(vm.type_error(format!("%c requires an int or a unicode character, not {instead}")))
}

fn byte(vm: &Vm, value: &Value) -> PyResult<u8> {
    let instead = match Data::of_builtin(value).as_deref() {
        Some(&[byte]) => return Ok(byte),
        Some(bytes) => {
            format!("a {} object of length {}", if value.is_a::<Bytes>() { "bytes" } else { "bytearray" }, bytes.len())
        }
        None if vm.has_slot(value, Slot::Index) => {
            return u8::try_from(vm.to_saturated(value)?).map_err(|_| vm.overflow_error("%c arg not in range(256)"));
        }
        None => vm.qualified_type_name(value),
    };
    Err(vm.type_error(format!("%c requires an integer in range(256) or a single byte, not {instead}")))
}

fn write_integer(vm: &Vm, out: &mut impl Buffer, conversion: &Conversion, value: &Value) -> PyResult<()> {
    let (code, radix) = match conversion.code() {
        code @ ('x' | 'X') => (code, 16),
        'o' => ('o', 8),
        code => (code, 10),
    };
    let mut write = |number: Integer| match number.small() {
        Some(small) if radix == 10 => {
            let mut buffer = itoa::Buffer::new();
            conversion.write_int(out, small < 0, buffer.format(small.unsigned_abs())).or_raise(vm)
        }
        _ => conversion.write_int(out, number.saturated() < 0, &digits(vm, number, radix)?).or_raise(vm),
    };
    if let Some(number) = value.as_int() {
        return write(number);
    }
    let is_number = vm.has_slot(value, Slot::Int) || vm.has_slot(value, Slot::Index);
    let number = is_number.then(|| if radix == 10 { to_int(vm, value) } else { vm.index(value) }).transpose();
    match vm.catch::<exc::TypeError, _>(number)?.flatten().as_ref().and_then(Value::as_int) {
        Some(number) => write(number),
        None => {
            let wanted = if radix == 10 { "a real number" } else { "an integer" };
            Err(vm.type_error(format!("%{code} format: {wanted} is required, not {}", vm.type_name(value))))
        }
    }
}

fn star(vm: &Vm, value: &Value, role: Star) -> PyResult<isize> {
    match role {
        _ if value.as_int().is_none() => Err(vm.type_error("* wants int")),
        Star::Width => Ok(vm.to_i64(value, "ssize_t")? as isize),
        Star::Precision => Ok(vm.to_i32(value)? as isize),
    }
}

/// `template % argument`, for the commonest kind of both: one bare `%s` or `%d`, and a string or a small int.
#[inline]
pub(in crate::text) fn fill_only_gap(vm: &Vm, template: &Value, argument: &Value) -> Option<PyResult<Ref<Str>>> {
    let is_number = argument.as_small_int().is_some();
    let template =
        template.downcast::<Str>().filter(|text| text.is_ascii() && (is_number || argument.is_exactly::<Str>()))?;
    let start = find_byte(template.as_bytes(), b'%')?;
    let (&code, rest) = template.as_bytes()[start + 1..].split_first()?;
    ((code == b's' || code == b'd' && is_number) && find_byte(rest, b'%').is_none())
        .then(|| vm.fill_gap(template, start..start + 2, &*vm.to_str(argument)?))
}

/// `template % arguments`.
pub(in crate::text) fn interpolate<T: Target + ?Sized>(vm: &Vm, template: &T, arguments: &Value) -> PyResult<T::Owned> {
    let tuple = arguments.downcast::<Tuple>();
    let is_text = || arguments.is_a::<Str>() || !T::UNICODE && Data::of_builtin(arguments).is_some();
    let is_mapping = tuple.is_none() && vm.has_slot(arguments, Slot::GetItem) && !is_text();
    let mut unused = tuple.map_or(from_ref(arguments), |tuple| tuple.items());
    let mut out = T::Owned::with_room(template.raw().len() + super::ALLOWANCE).or_raise(vm)?;
    let mut template = Template::new(template);
    while template.literal(&mut out).or_raise(vm)? {
        if let [value, rest @ ..] = unused
            && T::write_bare(vm, &mut out, &mut template, value)?
        {
            unused = rest;
            continue;
        } else if template.has_key() && !is_mapping {
            return Err(vm.type_error("format requires a mapping"));
        }
        let keyed = template.has_key().then(|| vm.get_item(arguments, &T::key(vm, template.key().or_raise(vm)?)));
        let keyed = keyed.transpose()?;
        let mut supply = keyed.as_ref().map_or(unused, from_ref);
        let mut next =
            || supply.split_off_first().ok_or_else(|| vm.type_error("not enough arguments for format string"));
        let conversion = template.conversion(|role| star(vm, next()?, role), |error| error.raise(vm))?;
        let value = next()?;
        unused = if keyed.is_some() { &[] } else { &unused[unused.len() - supply.len()..] };
        match conversion.code() {
            's' | 'r' if T::UNICODE && conversion.is_plain() && value.as_small_int().is_some() => {
                write_integer(vm, &mut out, &conversion, value)?;
            }
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => write_integer(vm, &mut out, &conversion, value)?,
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => T::write_float(vm, &mut out, &conversion, value)?,
            _ if T::write(vm, &mut out, &conversion, value)? => {}
            _ => return Err(template.unsupported().raise(vm)),
        }
    }
    if !unused.is_empty() && !is_mapping {
        return Err(vm.type_error(format!("not all arguments converted during {} formatting", T::NAME)));
    }
    Ok(out)
}
