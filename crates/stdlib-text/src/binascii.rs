//! `binascii`.

use keelback_builtins::text::binary::HexSeparator;
use keelback_builtins::text::buffer::Data;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_text::binary::{armor, quoted_printable};

#[class("binascii.Error", base = exc::ValueError, subclassable, weakrefs)]
/// The data is not in the form that was expected.
struct Error;

#[class("binascii.Incomplete", base = exc::Exception, subclassable, weakrefs)]
/// The data stops too early.
struct Incomplete;

/// Bytes, or text that is ASCII.
struct Ascii<'a>(Data<'a>);

impl<'a> FromArg<'a> for Ascii<'a> {
    fn from_arg(vm: &Vm, value: &'a Value, _: Parameter) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(text) if text.is_ascii() => Ok(Self(Data::Borrowed(text.as_bytes()))),
            Some(_) => Err(vm.value_error("string argument should contain only ASCII characters")),
            None => Data::of(vm, value).map(Self).map_err(|_| {
                vm.type_error(format!(
                    "argument should be bytes, buffer or ASCII string, not '{}'",
                    vm.type_name(value)
                ))
            }),
        }
    }
}

fn checked(vm: &Vm, result: Result<Vec<u8>, String>) -> PyResult<Vec<u8>> {
    result.map_err(|message| vm.raise::<Error>(message))
}

fn low_bits(number: IBig) -> u32 {
    u32::try_from(number & IBig::from(u32::MAX)).unwrap_or_default()
}

/// Conversions between binary data and ASCII.
#[module("binascii", classes = [Error, Incomplete])]
pub mod module {
    /// Decode one uuencoded line.
    #[function]
    fn a2b_uu(vm: &Vm, string: Ascii) -> PyResult<Vec<u8>> {
        checked(vm, armor::decode_uu(&string.0))
    }

    /// Uuencode up to 45 bytes as one line.
    #[function("data, /, *, backtick=False")]
    fn b2a_uu(vm: &Vm, data: Data, backtick: bool) -> PyResult<Vec<u8>> {
        checked(vm, armor::encode_uu(&data, backtick))
    }

    /// Decode base 64. Unless in `strict_mode`, other characters are skipped.
    #[function("data, /, *, strict_mode=False")]
    fn a2b_base64(vm: &Vm, data: Ascii, strict_mode: bool) -> PyResult<Vec<u8>> {
        vm.ensure_room(data.0.len())?;
        checked(vm, armor::decode_base64(&data.0, strict_mode))
    }

    /// Encode as one line of base 64.
    #[function("data, /, *, newline=True")]
    fn b2a_base64(vm: &Vm, data: Data, newline: bool) -> PyResult<Vec<u8>> {
        vm.ensure_room(3 * data.len())?;
        let mut line = armor::encode_base64(&data);
        line.reserve_exact(newline.into());
        line.extend(newline.then_some(b'\n'));
        Ok(line)
    }

    /// Decode pairs of hexadecimal digits.
    #[function]
    #[function(name = "a2b_hex")]
    fn unhexlify(vm: &Vm, hexstr: Ascii) -> PyResult<Vec<u8>> {
        vm.ensure_room(hexstr.0.len())?;
        checked(vm, armor::decode_hex(&hexstr.0))
    }

    /// Encode in hexadecimal, with `sep` between groups of `bytes_per_sep`, counted from the right if positive.
    #[function("data, sep=?, bytes_per_sep=1")]
    #[function("data, sep=?, bytes_per_sep=1", name = "b2a_hex")]
    fn hexlify(vm: &Vm, data: Data, sep: Option<&Value>, bytes_per_sep: i32) -> PyResult<Vec<u8>> {
        vm.ensure_room(3 * data.len())?;
        Ok(armor::encode_hex(&data, HexSeparator::new(vm, sep)?.0, bytes_per_sep as isize))
    }

    /// Decode quoted-printable.
    #[function("data, header=False")]
    fn a2b_qp(vm: &Vm, data: Ascii, header: bool) -> PyResult<Vec<u8>> {
        vm.ensure_room(data.0.len())?;
        Ok(quoted_printable::decode(&data.0, header))
    }

    /// Encode as quoted-printable.
    #[function("data, quotetabs=False, istext=True, header=False")]
    fn b2a_qp(vm: &Vm, data: Data, quote_tabs: bool, is_text: bool, header: bool) -> PyResult<Vec<u8>> {
        vm.ensure_room(8 * data.len())?;
        Ok(quoted_printable::encode(&data, quoted_printable::Options { quote_tabs, is_text, header }))
    }

    /// The 16-bit CRC-CCITT of `data`, continuing from `crc`.
    #[function]
    fn crc_hqx(data: Data, crc: IBig) -> u16 {
        armor::crc_hqx(&data, low_bits(crc) as u16)
    }

    /// The CRC-32 of `data`, continuing from `crc`.
    #[function("data, crc=0, /")]
    fn crc32(data: Data, crc: IBig) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(low_bits(crc));
        hasher.update(&data);
        hasher.finalize()
    }
}
