//! Quoting and escaping, as `repr` and `ascii` do them.

use memchr::memchr;

use crate::{Text, Wtf8, unicode};

/// `repr(text)`.
pub fn quote_str(text: &Wtf8) -> String {
    quoted("", text, false)
}

/// `repr(bytes)`.
pub fn quote_bytes(bytes: &[u8]) -> String {
    quoted("b", bytes, false)
}

/// The part of a `bytearray`'s `repr` between the brackets. It escapes `'` whichever quote it uses.
pub fn quote_bytearray(bytes: &[u8]) -> String {
    quoted("b", bytes, true)
}

/// Whether the text needs no escape between apostrophes.
#[inline]
pub fn needs_no_escape(text: &Wtf8) -> bool {
    let is_itself = |unit| !matches!(unit, 0x27 | 0x5c) && unicode::is_printable(unit);
    is_plain(text.raw()) || !crate::is_ascii(text.raw()) && text.units().all(is_itself)
}

/// Whether it is all ASCII that needs no escape between apostrophes.
#[inline]
fn is_plain(bytes: &[u8]) -> bool {
    // Without an early exit, this test uses whole vectors.
    let is_special = |byte: u8| (byte.wrapping_sub(b' ') > b'~' - b' ') | (byte == b'\'') | (byte == b'\\');
    !bytes.iter().fold(false, |any, &byte| any | is_special(byte))
}

fn quoted<T: Text + ?Sized>(prefix: &str, text: &T, escape_apostrophe: bool) -> String {
    let raw = text.raw();
    let quote = if memchr(b'\'', raw).is_some() && memchr(b'"', raw).is_none() { '"' } else { '\'' };
    let mut out = String::with_capacity(raw.len() + raw.len() / 8 + 8);
    out.push_str(prefix);
    out.push(quote);
    let whole = is_plain(raw).then(|| crate::as_utf8(raw)).flatten();
    out.push_str(whole.unwrap_or_default());
    for unit in text.units().take_while(|_| whole.is_none()) {
        match char::from_u32(unit) {
            Some(c) if c == quote || (escape_apostrophe && c == '\'') => out.extend(['\\', c]),
            Some(c) if T::UNICODE && unit >= 0x80 && unicode::is_printable(unit) => out.push(c),
            _ => push_escaped(&mut out, unit),
        }
    }
    out.push(quote);
    out
}

/// Appends `unit` as it would stand in an ASCII literal, quotes aside.
#[inline]
pub fn push_escaped(out: &mut String, unit: u32) {
    match unit {
        0x09 => out.push_str("\\t"),
        0x0a => out.push_str("\\n"),
        0x0d => out.push_str("\\r"),
        0x5c => out.push_str("\\\\"),
        0x20..0x7f => out.push(unit as u8 as char),
        _ => push_hex_escape(out, unit),
    }
}

/// Appends the shortest of `\xNN`, `\uNNNN` and `\UNNNNNNNN`.
pub fn push_hex_escape(out: &mut String, unit: u32) {
    match unit {
        ..0x100 => push_hex_digits(out, "\\x", unit, 2),
        0x100..0x1_0000 => push_hex_digits(out, "\\u", unit, 4),
        _ => push_hex_digits(out, "\\U", unit, 8),
    }
}

#[inline(always)]
fn push_hex_digits(out: &mut String, prefix: &str, unit: u32, digits: u32) {
    out.push_str(prefix);
    for place in (0..digits).rev() {
        out.push(char::from(b"0123456789abcdef"[(unit >> (4 * place) & 0xf) as usize] & 0x7f));
    }
}

/// Escapes everything beyond ASCII, which turns a `repr` into the result of `ascii`.
pub fn escape_non_ascii(text: &Wtf8) -> String {
    let mut out = String::with_capacity(text.len());
    for unit in text.units() {
        if unit < 0x80 { out.push(unit as u8 as char) } else { push_hex_escape(&mut out, unit) }
    }
    out
}
