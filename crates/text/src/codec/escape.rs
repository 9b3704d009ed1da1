//! The backslash escapes of Python's literals.

use super::{Decoder, Stop, fault};
use crate::error::invalid;
use crate::repr::{push_escaped, push_hex_escape};
use crate::{Buffer, Text, Wtf8, Wtf8Buf, unicode};

/// An escape that is accepted with a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidEscape {
    Unknown(u8),
    /// Above `0o377`.
    Octal(u32),
}

impl InvalidEscape {
    /// `prefix` is that of the literal: `b` or nothing.
    pub fn warning(self, prefix: &str) -> String {
        let (escape, kind) = match self {
            Self::Unknown(byte) => (char::from(byte).to_string(), ""),
            Self::Octal(value) => (format!("{value:o}"), "octal "),
        };
        format!(
            "{prefix}\"\\{escape}\" is an invalid {kind}escape sequence. Such sequences will not work in the future. "
        )
    }
}

/// Reads the escapes that strings and bytes share, from just after the backslash. Gives the bytes used.
fn shared_escape(rest: &[u8], out: &mut impl Buffer, first_invalid: &mut Option<InvalidEscape>) -> usize {
    let unit = match rest[0] {
        b'\n' => return 1,
        same @ (b'\\' | b'\'' | b'"') => same,
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'0'..=b'7' => {
            let (value, size) = digits(rest, 8, 3);
            if value > 0o377 {
                first_invalid.get_or_insert(InvalidEscape::Octal(value));
            }
            out.push_unit(value);
            return size;
        }
        unknown => {
            first_invalid.get_or_insert(InvalidEscape::Unknown(unknown));
            out.push_ascii("\\");
            unknown
        }
    };
    out.push_unit(unit.into());
    1
}

/// The value and number of the leading digits, of which at most `limit` are read.
fn digits(text: &[u8], radix: u32, limit: usize) -> (u32, usize) {
    let digits = text.iter().take(limit).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}

/// What went wrong in an escape, and the size of its bad part after the backslash.
enum Flaw {
    /// More input could mend it.
    Unfinished(&'static str),
    Bad(usize, &'static str),
}

/// Reads `xNN`, `uNNNN` or `UNNNNNNNN`.
fn hex_escape(rest: &[u8], too_large: &'static str, out: &mut Wtf8Buf) -> Result<usize, Flaw> {
    let (wanted, truncated) = match rest[0] {
        b'x' => (2, "truncated \\xXX escape"),
        b'u' => (4, "truncated \\uXXXX escape"),
        _ => (8, "truncated \\UXXXXXXXX escape"),
    };
    let (value, count) = digits(&rest[1..], 16, wanted);
    if count < wanted {
        return Err(if 1 + count == rest.len() {
            Flaw::Unfinished(truncated)
        } else {
            Flaw::Bad(1 + count, truncated)
        });
    } else if value > char::MAX.into() {
        return Err(Flaw::Bad(1 + count, too_large));
    }
    out.push_unit(value);
    Ok(1 + count)
}

/// Reads `N{name}`.
fn named_escape(rest: &[u8], out: &mut Wtf8Buf) -> Result<usize, Flaw> {
    const MALFORMED: &str = "malformed \\N character escape";
    if rest.get(1).is_some_and(|&byte| byte != b'{') {
        return Err(Flaw::Bad(1, MALFORMED));
    }
    let end = memchr::memchr(b'}', rest).ok_or(Flaw::Unfinished(MALFORMED))?;
    if end == 2 {
        return Err(Flaw::Bad(end, MALFORMED));
    }
    let character = str::from_utf8(&rest[2..end]).ok().and_then(unicode::character);
    out.push_char(character.ok_or(Flaw::Bad(end + 1, "unknown Unicode character name"))?);
    Ok(end + 1)
}

/// Decodes Latin-1, and gives what follows each backslash to `escape`, which says how much of it is used.
fn unescape<E>(
    name: &'static str,
    (input, mut at, last): (&[u8], usize, bool),
    out: &mut Wtf8Buf,
    mut escape: impl FnMut(&[u8], &mut Wtf8Buf) -> Result<usize, Flaw>,
) -> Result<usize, Stop<E>> {
    while let [byte, rest @ ..] = &input[at..] {
        if *byte != b'\\' {
            out.push_unit((*byte).into());
            at += 1;
            continue;
        }
        match escape(rest, out) {
            Ok(size) => at += 1 + size,
            Err(Flaw::Unfinished(_)) if !last => break,
            Err(Flaw::Unfinished(reason)) => return fault(name, at..input.len(), reason),
            Err(Flaw::Bad(size, reason)) => return fault(name, at..at + 1 + size, reason),
        }
    }
    Ok(at)
}

#[derive(Default)]
pub struct UnicodeEscape {
    pub first_invalid: Option<InvalidEscape>,
}

impl UnicodeEscape {
    pub fn encode(text: &Wtf8) -> Vec<u8> {
        let mut out = String::with_capacity(text.len());
        text.units().for_each(|unit| push_escaped(&mut out, unit));
        out.into_bytes()
    }
}

impl<E> Decoder<E> for UnicodeEscape {
    fn run(&mut self, input: &[u8], start: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        unescape("unicodeescape", (input, start, last), out, |rest, out| match rest.first() {
            None => Err(Flaw::Unfinished("\\ at end of string")),
            Some(b'x' | b'u' | b'U') => hex_escape(rest, "illegal Unicode character", out),
            Some(b'N') => named_escape(rest, out),
            Some(_) => Ok(shared_escape(rest, out, &mut self.first_invalid)),
        })
    }
}

pub struct RawUnicodeEscape;

impl RawUnicodeEscape {
    pub fn encode(text: &Wtf8) -> Vec<u8> {
        let (mut out, mut escape) = (Vec::with_capacity(text.len()), String::new());
        for unit in text.units() {
            if let Ok(byte) = u8::try_from(unit) {
                out.push(byte);
            } else {
                escape.clear();
                push_hex_escape(&mut escape, unit);
                out.push_ascii(&escape);
            }
        }
        out
    }
}

impl<E> Decoder<E> for RawUnicodeEscape {
    fn run(&mut self, input: &[u8], start: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        unescape("rawunicodeescape", (input, start, last), out, |rest, out| match rest.first() {
            None if !last => Err(Flaw::Unfinished("\\ at end of string")),
            Some(b'u' | b'U') => hex_escape(rest, "\\Uxxxxxxxx out of range", out),
            next => {
                out.push_char('\\');
                out.extend(next.map(|&byte| char::from(byte)));
                Ok(rest.len().min(1))
            }
        })
    }
}

/// The inside of a bytes literal in single quotes.
pub fn escape_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut out = String::with_capacity(bytes.len());
    for &byte in bytes {
        if byte == b'\'' { out.push_str("\\'") } else { push_escaped(&mut out, byte.into()) }
    }
    out.into_bytes()
}

/// Reads the inside of a bytes literal.
pub fn unescape_bytes(input: &[u8], errors: &str) -> crate::Result<(Vec<u8>, Option<InvalidEscape>)> {
    let (mut out, mut first_invalid) = (Vec::with_capacity(input.len()), None);
    let mut at = 0;
    loop {
        at += match &input[at..] {
            [] => return Ok((out, first_invalid)),
            [b'\\'] => return invalid("Trailing \\ in string"),
            [b'\\', b'x', rest @ ..] => {
                let (value, count) = digits(rest, 16, 2);
                match errors {
                    _ if count == 2 => out.push_unit(value),
                    "strict" => return invalid(format!("invalid \\x escape at position {at}")),
                    "replace" => out.push(b'?'),
                    "ignore" => {}
                    _ => return invalid(format!("decoding error; unknown error handling code: {errors}")),
                }
                2 + count
            }
            [b'\\', rest @ ..] => 1 + shared_escape(rest, &mut out, &mut first_invalid),
            [byte, ..] => {
                out.push(*byte);
                1
            }
        };
    }
}
