//! The built-in error handlers.

use std::ops::Range;

use super::{ByteOrder, Replacement, Wide};
use crate::repr::push_hex_escape;
use crate::unicode::{self, is_surrogate};
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Strict,
    Ignore,
    Replace,
    BackslashReplace,
    XmlCharRefReplace,
    NameReplace,
    SurrogateEscape,
    SurrogatePass,
}

/// The byte that `surrogateescape` hid in `unit`.
pub(super) fn escaped_byte(unit: u32) -> Option<u8> {
    matches!(unit, 0xdc80..=0xdcff).then_some(unit as u8)
}

/// The encodings through which a surrogate can be passed.
enum Utf {
    Eight,
    Wide(Wide),
}

impl Utf {
    fn named(encoding: &str) -> Option<Self> {
        let name = encoding.to_ascii_lowercase().replace(['-', '_'], "");
        let (size, order) = match name.as_bytes() {
            b"utf8" | b"cp65001" => return Some(Self::Eight),
            [b'u', b't', b'f', b'1', b'6', order @ ..] => (2, order),
            [b'u', b't', b'f', b'3', b'2', order @ ..] => (4, order),
            _ => return None,
        };
        let order = match order {
            b"" if !encoding.ends_with(['-', '_']) => None,
            b"le" => Some(ByteOrder::Little),
            b"be" => Some(ByteOrder::Big),
            _ => return None,
        };
        Some(Self::Wide(Wide { size, order }))
    }
}

impl Policy {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "strict" => Self::Strict,
            "ignore" => Self::Ignore,
            "replace" => Self::Replace,
            "backslashreplace" => Self::BackslashReplace,
            "xmlcharrefreplace" => Self::XmlCharRefReplace,
            "namereplace" => Self::NameReplace,
            "surrogateescape" => Self::SurrogateEscape,
            "surrogatepass" => Self::SurrogatePass,
            _ => return None,
        })
    }

    /// Appends what stands for `input[bad]`, and says where to go on. `None` leaves the fault standing.
    pub fn decode(self, encoding: &str, input: &[u8], bad: &Range<usize>, out: &mut Wtf8Buf) -> Option<usize> {
        let bytes = input.get(bad.clone()).unwrap_or_default();
        match self {
            Self::Strict | Self::XmlCharRefReplace | Self::NameReplace => return None,
            Self::Ignore => {}
            Self::Replace => out.push_char(char::REPLACEMENT_CHARACTER),
            Self::BackslashReplace => out.push_str(&hex_escapes(bytes)),
            Self::SurrogateEscape => {
                let count = bytes.iter().take(4).take_while(|byte| !byte.is_ascii()).count();
                bytes[..count].units().for_each(|byte| out.push_unit(0xdc00 + byte));
                return (count > 0).then_some(bad.start + count);
            }
            Self::SurrogatePass => {
                let rest = input.get(bad.start..)?;
                let (unit, size) = match Utf::named(encoding)? {
                    Utf::Wide(wide) => (wide.read(rest)?, wide.size),
                    Utf::Eight if matches!(rest, [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..]) => {
                        Wtf8::from_bytes(&rest[..3])?.unit_at(0)
                    }
                    Utf::Eight => return None,
                };
                return is_surrogate(unit).then(|| out.push_unit(unit)).map(|()| bad.start + size);
            }
        }
        Some(bad.end)
    }

    /// What stands for the `bad` text. `None` leaves the fault standing.
    pub fn encode(self, encoding: &str, bad: &Wtf8) -> Option<Replacement> {
        let text: String = match self {
            Self::Strict => return None,
            Self::Ignore => String::new(),
            Self::Replace => "?".repeat(bad.count_units()),
            Self::BackslashReplace => hex_escapes(bad),
            Self::XmlCharRefReplace => {
                let mut out = String::with_capacity(4 * bad.len());
                bad.units().for_each(|unit| out.extend(["&#", itoa::Buffer::new().format(unit), ";"]));
                out
            }
            Self::NameReplace => {
                let mut out = String::new();
                for unit in bad.units() {
                    match unicode::name(unit) {
                        Some(name) => out.extend(["\\N{", &name, "}"]),
                        None => push_hex_escape(&mut out, unit),
                    }
                }
                out
            }
            Self::SurrogateEscape => {
                return bad.units().map(escaped_byte).collect::<Option<_>>().map(Replacement::Bytes);
            }
            Self::SurrogatePass => {
                let mut bytes = Vec::new();
                match Utf::named(encoding).filter(|_| bad.units().all(is_surrogate))? {
                    Utf::Eight => bytes.extend_from_slice(bad.raw()),
                    Utf::Wide(wide) => bad.units().for_each(|unit| wide.write(&mut bytes, unit)),
                }
                return Some(Replacement::Bytes(bytes));
            }
        };
        Some(Replacement::Text(text.into()))
    }
}

fn hex_escapes<T: Text + ?Sized>(text: &T) -> String {
    let mut out = String::new();
    text.units().for_each(|unit| push_hex_escape(&mut out, unit));
    out
}
