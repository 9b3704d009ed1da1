//! `_codecs`.

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::{self, Direction, Name, decode_with, encode_with};
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_text::codec::ByteOrder::{Big, Little};
use keelback_text::codec::{
    self, ByteOrder, Charmap, Decoder, DecodingTable, Encoder, InvalidEscape, Narrow, RawUnicodeEscape, UnicodeEscape,
    Utf7, Utf8, Wide,
};

/// The output, and how much of the input it stands for.
type Encoded = PyResult<(Vec<u8>, usize)>;
type Decoded = PyResult<(Ref<Str>, usize)>;

/// Bytes, or text taken as its UTF-8.
struct Input<'a>(Data<'a>);

impl<'a> FromArg<'a> for Input<'a> {
    fn from_arg(vm: &Vm, value: &'a Value, _: Parameter) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(text) => Ok(Self(Data::Borrowed(text.to_utf8(vm)?.as_bytes()))),
            None => Data::of(vm, value).map(Self),
        }
    }
}

fn encoded(vm: &Vm, mut encoder: impl Encoder<Raised>, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
    Ok((encode_with(vm, &mut encoder, text, errors.as_deref(), Vec::new())?, text.len()))
}

fn decoded(vm: &Vm, mut decoder: impl Decoder<Raised>, data: &[u8], errors: Option<Name>, last: bool) -> Decoded {
    decode_with(vm, &mut decoder, (data, 0), errors.as_deref(), last)
}

fn order_of(number: i32) -> Option<ByteOrder> {
    (number != 0).then_some(if number < 0 { Little } else { Big })
}

fn encoded_wide(vm: &Vm, wide: Wide, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
    Ok((encode_with(vm, &mut { wide }, text, errors.as_deref(), wide.mark())?, text.len()))
}

/// Also gives the byte order that was given or found.
fn decoded_wide(
    vm: &Vm,
    mut wide: Wide,
    data: &[u8],
    errors: Option<Name>,
    last: bool,
) -> PyResult<(Ref<Str>, usize, i32)> {
    let start = wide.read_mark(data);
    let (text, used) = decode_with(vm, &mut wide, (data, start), errors.as_deref(), last)?;
    Ok((text, used, wide.order.map_or(0, |order| if order == Little { -1 } else { 1 })))
}

fn warn_of_escape(vm: &Vm, escape: Option<InvalidEscape>, prefix: &str) -> PyResult<()> {
    escape.map_or(Ok(()), |escape| vm.warn::<exc::DeprecationWarning>(&escape.warning(prefix), 1))
}

macro_rules! wide_codecs {
    ($($module:ident, $size:literal: $encode:ident $decode:ident $decode_ex:ident, $($order:ident $to:ident $from:ident),*;)*) => {$(
        #[functions("_codecs")]
        mod $module {
            #[function("str, errors=None, byteorder=0, /")]
            fn $encode(vm: &Vm, text: &Ref<Str>, errors: Option<Name>, order: i32) -> Encoded {
                encoded_wide(vm, Wide { size: $size, order: order_of(order) }, text, errors)
            }

            #[function("data, errors=None, final=False, /")]
            fn $decode(vm: &Vm, data: Data, errors: Option<Name>, last: bool) -> Decoded {
                $decode_ex(vm, data, errors, 0, last).map(|(text, used, _)| (text, used))
            }

            #[function("data, errors=None, byteorder=0, final=False, /")]
            fn $decode_ex(
                vm: &Vm,
                data: Data,
                errors: Option<Name>,
                order: i32,
                last: bool,
            ) -> PyResult<(Ref<Str>, usize, i32)> {
                decoded_wide(vm, Wide { size: $size, order: order_of(order) }, &data, errors, last)
            }

            $(
                #[function("str, errors=None, /")]
                fn $to(vm: &Vm, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
                    encoded(vm, Wide { size: $size, order: Some($order) }, text, errors)
                }

                #[function("data, errors=None, final=False, /")]
                fn $from(vm: &Vm, data: Data, errors: Option<Name>, last: bool) -> Decoded {
                    decoded(vm, Wide { size: $size, order: Some($order) }, &data, errors, last)
                }
            )*
        }
    )*};
}

wide_codecs! {
    utf_16, 2: utf_16_encode utf_16_decode utf_16_ex_decode,
        Little utf_16_le_encode utf_16_le_decode, Big utf_16_be_encode utf_16_be_decode;
    utf_32, 4: utf_32_encode utf_32_decode utf_32_ex_decode,
        Little utf_32_le_encode utf_32_le_decode, Big utf_32_be_encode utf_32_be_decode;
}

#[class("EncodingMap", methods = [encoding_map])]
#[derive(Trace)]
struct EncodingMap(#[trace(skip)] Box<codec::EncodingMap>);

#[methods(EncodingMap)]
mod encoding_map {
    /// The memory that the map takes, in bytes.
    #[method]
    fn size(this: &EncodingMap) -> usize {
        this.0.size()
    }
}

/// What a mapping has for a unit, unless that is nothing or `None`.
fn mapped(vm: &Vm, mapping: &Value, unit: u32) -> PyResult<Option<Value>> {
    let found = vm.catch::<exc::LookupError, _>(vm.find_item(mapping, &unit.into_value(vm)))?;
    Ok(found.flatten().filter(|found| !found.is_none()))
}

fn encode_by_mapping(vm: &Vm, mapping: &Value, unit: u32, out: &mut Vec<u8>) -> PyResult<bool> {
    let Some(found) = mapped(vm, mapping, unit)? else { return Ok(false) };
    match (found.as_int(), found.downcast::<Bytes>()) {
        (Some(number), _) => {
            out.push(
                number.saturated().try_into().map_err(|_| vm.type_error("character mapping must be in range(256)"))?,
            );
        }
        (_, Some(bytes)) => out.extend_from_slice(bytes.as_slice()),
        _ => {
            let kind = vm.type_name(&found);
            return Err(vm.type_error(format!("character mapping must return integer, bytes or None, not {kind}")));
        }
    }
    Ok(true)
}

fn decode_by_mapping(vm: &Vm, mapping: &Value, byte: u8, out: &mut Wtf8Buf) -> PyResult<bool> {
    let Some(found) = mapped(vm, mapping, byte.into())? else { return Ok(false) };
    match (found.as_int().map(|number| number.saturated()), found.downcast::<Str>()) {
        (Some(unit @ 0..=0x10_ffff), _) => Ok(DecodingTable::push_defined(out, unit as u32)),
        (Some(_), _) => Err(vm.type_error("character mapping must be in range(0x110000)")),
        (_, Some(text)) => Ok((text.as_wtf8() != "\u{fffe}").then(|| out.push_wtf8(text.as_wtf8())).is_some()),
        _ => Err(vm.type_error("character mapping must return integer, None or str")),
    }
}

#[functions("_codecs")]
mod plain {
    #[function("str, errors=None, /")]
    fn utf_8_encode(vm: &Vm, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
        encoded(vm, Utf8, text, errors)
    }

    #[function("data, errors=None, final=False, /")]
    fn utf_8_decode(vm: &Vm, data: Data, errors: Option<Name>, last: bool) -> Decoded {
        decoded(vm, Utf8, &data, errors, last)
    }

    #[function("str, errors=None, /")]
    fn utf_7_encode(vm: &Vm, text: &Str, _errors: Option<Name>) -> Encoded {
        vm.ensure_room(8 * text.len())?;
        Ok((codec::encode_utf7(text.as_wtf8()), text.len()))
    }

    #[function("data, errors=None, final=False, /")]
    fn utf_7_decode(vm: &Vm, data: Data, errors: Option<Name>, last: bool) -> Decoded {
        decoded(vm, Utf7, &data, errors, last)
    }

    #[function("str, errors=None, /")]
    fn latin_1_encode(vm: &Vm, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
        encoded(vm, Narrow::Latin1, text, errors)
    }

    #[function("data, errors=None, /")]
    fn latin_1_decode(vm: &Vm, data: Data, errors: Option<Name>) -> Decoded {
        decoded(vm, Narrow::Latin1, &data, errors, true)
    }

    #[function("str, errors=None, /")]
    fn ascii_encode(vm: &Vm, text: &Ref<Str>, errors: Option<Name>) -> Encoded {
        encoded(vm, Narrow::Ascii, text, errors)
    }

    #[function("data, errors=None, /")]
    fn ascii_decode(vm: &Vm, data: Data, errors: Option<Name>) -> Decoded {
        decoded(vm, Narrow::Ascii, &data, errors, true)
    }

    #[function("str, errors=None, mapping=None, /")]
    fn charmap_encode(vm: &Vm, text: &Ref<Str>, errors: Option<Name>, mapping: Option<&Value>) -> Encoded {
        let Some(mapping) = mapping else { return latin_1_encode(vm, text, errors) };
        let table = mapping.downcast::<EncodingMap>();
        let encode = |unit, out: &mut Vec<u8>| match table {
            Some(table) => Ok(table.0.get(unit).map(|byte| out.push(byte)).is_some()),
            None => encode_by_mapping(vm, mapping, unit, out),
        };
        encoded(vm, Charmap(encode), text, errors)
    }

    #[function("data, errors=None, mapping=None, /")]
    fn charmap_decode(vm: &Vm, data: Data, errors: Option<Name>, mapping: Option<&Value>) -> Decoded {
        let Some(mapping) = mapping else { return latin_1_decode(vm, data, errors) };
        if let Some(table) = mapping.downcast_exact::<Str>() {
            return decoded(vm, DecodingTable::new(table.as_wtf8()), &data, errors, true);
        }
        let decode = |byte, out: &mut Wtf8Buf| decode_by_mapping(vm, mapping, byte, out);
        decoded(vm, Charmap(decode), &data, errors, true)
    }

    /// The map for charmap_encode() that inverts a table for charmap_decode().
    #[function]
    fn charmap_build(vm: &Vm, map: &Wtf8) -> PyResult<Ref<EncodingMap>> {
        if map.is_empty() {
            return Err(vm.type_error("bad argument type for built-in operation"));
        }
        Ok(vm.alloc(EncodingMap(Box::new(codec::EncodingMap::new(map)))))
    }

    #[function("str, errors=None, /")]
    fn unicode_escape_encode(vm: &Vm, text: &Str, _errors: Option<Name>) -> Encoded {
        vm.ensure_room(8 * text.as_bytes().len())?;
        Ok((UnicodeEscape::encode(text.as_wtf8()), text.len()))
    }

    #[function("data, errors=None, final=True, /")]
    fn unicode_escape_decode(vm: &Vm, data: Input, errors: Option<Name>, last: bool) -> Decoded {
        let mut decoder = UnicodeEscape::default();
        let result = decode_with(vm, &mut decoder, (&data.0, 0), errors.as_deref(), last)?;
        warn_of_escape(vm, decoder.first_invalid, "").map(|()| result)
    }

    #[function("str, errors=None, /")]
    fn raw_unicode_escape_encode(vm: &Vm, text: &Str, _errors: Option<Name>) -> Encoded {
        vm.ensure_room(4 * text.as_bytes().len())?;
        Ok((RawUnicodeEscape::encode(text.as_wtf8()), text.len()))
    }

    #[function("data, errors=None, final=True, /")]
    fn raw_unicode_escape_decode(vm: &Vm, data: Input, errors: Option<Name>, last: bool) -> Decoded {
        decoded(vm, RawUnicodeEscape, &data.0, errors, last)
    }

    #[function("data, errors=None, /")]
    fn escape_encode(vm: &Vm, data: &Bytes, _errors: Option<Name>) -> Encoded {
        vm.ensure_room(4 * data.as_slice().len())?;
        Ok((codec::escape_bytes(data.as_slice()), data.as_slice().len()))
    }

    #[function("data, errors=None, /")]
    fn escape_decode(vm: &Vm, data: Input, errors: Option<Name>) -> Encoded {
        vm.ensure_room(data.0.len())?;
        let (bytes, invalid) = codec::unescape_bytes(&data.0, errors.as_deref().unwrap_or("strict")).or_raise(vm)?;
        warn_of_escape(vm, invalid, "b").map(|()| (bytes, data.0.len()))
    }

    #[function("data, errors=None, /")]
    fn readbuffer_encode(vm: &Vm, data: Input, _errors: Option<Name>) -> Encoded {
        vm.ensure_room(data.0.len())?;
        Ok((data.0.to_vec(), data.0.len()))
    }
}

fn convert(vm: &Vm, direction: Direction, input: &Value, encoding: Name, errors: Option<Name>) -> PyResult {
    let codec = codecs::lookup(vm, &encoding)?;
    codecs::run(vm, &codec, direction, input, &encoding, errors.as_deref())
}

/// The codec registry and the built-in codecs. Programs use them through the codecs module.
#[module("_codecs", parts = [plain, utf_16, utf_32])]
pub mod module {
    /// Add a function that takes the name of an encoding, and returns a CodecInfo or None.
    #[function]
    fn register(vm: &Vm, search_function: &Value) -> PyResult<()> {
        codecs::register(vm, search_function)
    }

    /// Remove a search function, and forget the codecs found so far.
    #[function]
    fn unregister(vm: &Vm, search_function: &Value) {
        codecs::unregister(vm, search_function);
    }

    /// The CodecInfo of an encoding.
    #[function]
    fn lookup(vm: &Vm, encoding: Name) -> PyResult<Ref<Tuple>> {
        codecs::lookup(vm, &encoding)
    }

    /// Encode `obj` with any codec, whatever types it takes and gives.
    #[function("obj, encoding='utf-8', errors='strict'")]
    fn encode(vm: &Vm, obj: &Value, encoding: Name, errors: Option<Name>) -> PyResult {
        convert(vm, Direction::Encode, obj, encoding, errors)
    }

    /// Decode `obj` with any codec, whatever types it takes and gives.
    #[function("obj, encoding='utf-8', errors='strict'")]
    fn decode(vm: &Vm, obj: &Value, encoding: Name, errors: Option<Name>) -> PyResult {
        convert(vm, Direction::Decode, obj, encoding, errors)
    }

    /// Name a handler, which takes an exception and returns a replacement and the position to go on from.
    #[function]
    fn register_error(vm: &Vm, errors: Name, handler: &Value) -> PyResult<()> {
        codecs::register_error(vm, &errors, handler)
    }

    /// Remove a handler that is not built in, and tell whether there was one.
    #[function]
    fn _unregister_error(vm: &Vm, errors: Name) -> PyResult<bool> {
        codecs::unregister_error(vm, &errors)
    }

    /// The error handler with this name.
    #[function]
    fn lookup_error(vm: &Vm, name: Name) -> PyResult {
        codecs::lookup_error(vm, &name)
    }
}
