//! Encoding and decoding by name: the common codecs directly, and the rest through the registry.

mod errors;
mod registry;

pub use errors::{Errors, lookup_error, register_error, unregister_error};
use keelback_core::CodePoint;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_text::codec::{self, Decoder, Encoder, Narrow, Utf8, Wide};
use keelback_text::scan::find_byte;
pub use registry::{Direction, lookup, lookup_text, register, run, unregister};

use super::{ByteArray, sys_flag};

/// An argument that names an encoding or an error handler.
#[derive(Clone, Copy)]
pub struct Name<'a>(&'a str);

impl<'a> FromArg<'a> for Name<'a> {
    #[inline]
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self> {
        let name = <&str>::from_arg(vm, value, parameter)?;
        if find_byte(name.as_bytes(), 0).is_some() {
            Err(vm.value_error("embedded null character"))
        } else {
            Ok(Self(name))
        }
    }
}

impl std::ops::Deref for Name<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

/// The codecs that need no lookup.
enum Common {
    Utf8,
    Narrow(Narrow),
    Wide(Wide),
}

impl Common {
    #[inline]
    fn named(name: Option<&str>) -> Option<Self> {
        let Some(name) = name else { return Some(Self::Utf8) };
        Self::spelt(name.as_bytes()).or_else(|| {
            let mut buffer = [0; 10];
            let normal = buffer.get_mut(..name.len())?;
            for (normal, byte) in normal.iter_mut().zip(name.bytes()) {
                *normal = if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
            }
            Self::spelt(normal)
        })
    }

    /// By a name as it is usually written.
    #[inline(always)]
    fn spelt(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"utf-8" | b"utf8" => Self::Utf8,
            b"ascii" | b"us-ascii" => Self::Narrow(Narrow::Ascii),
            b"latin1" | b"latin-1" | b"iso-8859-1" | b"iso8859-1" => Self::Narrow(Narrow::Latin1),
            b"utf-16" | b"utf16" => Self::Wide(Wide { size: 2, order: None }),
            b"utf-32" | b"utf32" => Self::Wide(Wide { size: 4, order: None }),
            _ => return None,
        })
    }
}

/// Runs a native encoder, after the bytes already in `out`.
pub fn encode_with(
    vm: &Vm,
    encoder: &mut dyn Encoder<Raised>,
    text: &Ref<Str>,
    errors: Option<&str>,
    mut out: Vec<u8>,
) -> PyResult<Vec<u8>> {
    codec::encode(encoder, text.as_wtf8(), &mut out, &mut Errors::new(vm, errors, Some(text))).map(|()| out)
}

/// Runs a native decoder from `start` on. Gives the text and the number of bytes used.
pub fn decode_with(
    vm: &Vm,
    decoder: &mut dyn Decoder<Raised>,
    (data, start): (&[u8], usize),
    errors: Option<&str>,
    last: bool,
) -> PyResult<(Ref<Str>, usize)> {
    let (text, used) = codec::decode(decoder, data, start, last, &mut Errors::new(vm, errors, None))?;
    Ok((vm.str_from(text), if last { data.len() } else { used }))
}

/// Development mode refuses an unknown handler even when nothing needs it.
#[inline]
fn check_handler(vm: &Vm, errors: Option<&str>) -> PyResult<()> {
    match errors {
        Some(name) if codec::Policy::from_name(name).is_none() && sys_flag(vm, "dev_mode") => {
            lookup_error(vm, name).map(drop)
        }
        _ => Ok(()),
    }
}

/// `text.encode(encoding, errors)`.
#[inline]
pub fn encode<'a>(
    vm: &Vm,
    text: &Ref<Str>,
    encoding: impl Into<Option<&'a str>>,
    errors: impl Into<Option<&'a str>>,
) -> PyResult<Ref<Bytes>> {
    vm.ensure_room(text.as_bytes().len())?;
    encode_by_name(vm, text, encoding.into(), errors.into())
}

fn encode_by_name(vm: &Vm, text: &Ref<Str>, encoding: Option<&str>, errors: Option<&str>) -> PyResult<Ref<Bytes>> {
    check_handler(vm, errors)?;
    let bytes = match Common::named(encoding) {
        Some(Common::Utf8 | Common::Narrow(_)) if text.is_ascii() => return Ok(vm.bytes(text.as_bytes())),
        Some(Common::Utf8) if text.as_str().is_some() => return Ok(vm.bytes(text.as_bytes())),
        Some(Common::Utf8) => encode_with(vm, &mut Utf8, text, errors, Vec::new())?,
        Some(Common::Narrow(mut narrow)) => encode_with(vm, &mut narrow, text, errors, Vec::new())?,
        Some(Common::Wide(wide)) => {
            vm.ensure_room(wide.size * text.as_bytes().len())?;
            encode_with(vm, &mut { wide }, text, errors, wide.mark_with_room(text.as_bytes().len()))?
        }
        None => return encode_by_registry(vm, text, encoding.unwrap_or_default(), errors),
    };
    Ok(vm.bytes(bytes))
}

fn encode_by_registry(vm: &Vm, text: &Ref<Str>, encoding: &str, errors: Option<&str>) -> PyResult<Ref<Bytes>> {
    let codec = lookup_text(vm, encoding, Some("codecs.encode()"))?;
    let result = run(vm, &codec, Direction::Encode, text.as_value(), encoding, errors)?;
    if let Some(array) = result.downcast::<ByteArray>() {
        let advice = "use codecs.encode() to encode to arbitrary types";
        vm.warn::<exc::RuntimeWarning>(
            &format!("encoder {encoding} returned bytearray instead of bytes; {advice}"),
            1,
        )?;
        return Ok(vm.bytes(&*array.data()));
    }
    result.into_ref().map_err(|other| {
        vm.type_error(format!(
            "'{encoding}' encoder returned '{}' instead of 'bytes'; use codecs.encode() to encode to arbitrary types",
            vm.type_name(&other)
        ))
    })
}

/// `data.decode(encoding, errors)`.
#[inline]
pub fn decode<'a>(
    vm: &Vm,
    data: &[u8],
    encoding: impl Into<Option<&'a str>>,
    errors: impl Into<Option<&'a str>>,
) -> PyResult<Ref<Str>> {
    vm.ensure_room(data.len())?;
    decode_by_name(vm, data, encoding.into(), errors.into())
}

fn decode_by_name(vm: &Vm, data: &[u8], encoding: Option<&str>, errors: Option<&str>) -> PyResult<Ref<Str>> {
    check_handler(vm, errors)?;
    let decoded = match Common::named(encoding) {
        Some(Common::Utf8) if let Some(text) = vm.str_from_utf8(data) => return Ok(text),
        Some(Common::Narrow(_))
            if data.is_ascii()
                && let Some(text) = vm.str_from_utf8(data) =>
        {
            return Ok(text);
        }
        Some(Common::Utf8) => decode_with(vm, &mut Utf8, (data, 0), errors, true),
        Some(Common::Narrow(mut narrow)) => decode_with(vm, &mut narrow, (data, 0), errors, true),
        Some(Common::Wide(mut wide)) => {
            let start = wide.read_mark(data);
            decode_with(vm, &mut wide, (data, start), errors, true)
        }
        None => return decode_by_registry(vm, data, encoding.unwrap_or_default(), errors),
    };
    Ok(decoded?.0)
}

fn decode_by_registry(vm: &Vm, data: &[u8], encoding: &str, errors: Option<&str>) -> PyResult<Ref<Str>> {
    if data.is_empty() && !sys_flag(vm, "dev_mode") {
        return Ok(vm.empty_str().clone());
    }
    let codec = lookup_text(vm, encoding, Some("codecs.decode()"))?;
    let view = vm.alloc(super::MemoryView::new(super::buffer::View::of_bytes(&vm.bytes(data))));
    run(vm, &codec, Direction::Decode, view.as_value(), encoding, errors)?.into_ref().map_err(|other| {
        vm.type_error(format!(
            "'{encoding}' decoder returned '{}' instead of 'str'; use codecs.decode() to decode to arbitrary types",
            vm.type_name(&other)
        ))
    })
}

/// A file name or the like, as the operating system takes it.
pub fn fs_encode(vm: &Vm, text: &Str) -> PyResult<Vec<u8>> {
    // Callers add a terminator, and may copy it again.
    vm.ensure_room(3 * text.as_bytes().len())?;
    match text.as_str() {
        Some(text) => Ok(text.into()),
        None => encode_with(vm, &mut Utf8, &vm.str(text.as_wtf8()), Some("surrogateescape"), Vec::new()),
    }
}

pub fn fs_decode(vm: &Vm, data: &[u8]) -> Ref<Str> {
    vm.str_from_utf8(data).unwrap_or_else(|| {
        let mut text = Wtf8Buf::new();
        for chunk in data.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().filter_map(|&byte| CodePoint::from_u32(0xdc00 + u32::from(byte))));
        }
        vm.str_from(text)
    })
}
