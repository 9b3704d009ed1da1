//! Unicode 16 as Python 3.14 sees it. Code points are plain `u32`s, so surrogates are welcome.

mod database;
mod names;
mod normalize;
mod tables;

use std::borrow::Cow;

pub use database::Database;
pub use names::{character, name, named_sequence};
pub use normalize::Form;
use tables::{CASE_FORMS, CASING, NUMBERS, Number, PROPERTIES, flag};

use crate::{Text, Wtf8};

#[inline]
fn has(c: u32, flags: u16) -> bool {
    PROPERTIES.get(c).flags & flags != 0
}

macro_rules! predicates {
    ($($name:ident: $ascii:pat, $flags:expr;)*) => {$(
        #[inline]
        pub fn $name(c: u32) -> bool {
            if c < 0x80 { matches!(c as u8, $ascii) } else { has(c, $flags) }
        }
    )*};
}

predicates! {
    is_alpha: b'a'..=b'z' | b'A'..=b'Z', flag::ALPHA;
    is_alnum: b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9', flag::ALPHA | flag::NUMERIC;
    is_decimal: b'0'..=b'9', flag::DECIMAL;
    is_numeric: b'0'..=b'9', flag::NUMERIC;
    is_space: b'\t'..=b'\r' | 0x1c..=b' ', flag::SPACE;
    is_lower: b'a'..=b'z', flag::LOWER;
    is_upper: b'A'..=b'Z', flag::UPPER;
    is_printable: b' '..=b'~', flag::PRINTABLE;
    is_identifier_start: b'a'..=b'z' | b'A'..=b'Z' | b'_', flag::IDENTIFIER_START;
    is_identifier_continue: b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_', flag::IDENTIFIER_CONTINUE;
}

#[inline]
pub fn is_digit(c: u32) -> bool {
    is_numeric(c) && digit_value(c).is_some()
}

#[inline]
pub fn is_linebreak(c: u32) -> bool {
    matches!(c, 0x0a..=0x0d | 0x1c..=0x1e | 0x85 | 0x2028 | 0x2029)
}

#[inline]
pub fn is_surrogate(c: u32) -> bool {
    matches!(c, 0xd800..=0xdfff)
}

#[inline]
pub fn is_title(c: u32) -> bool {
    c >= 0x80 && PROPERTIES.get(c).category == *b"Lt"
}

#[inline]
pub fn is_cased(c: u32) -> bool {
    is_lower(c) || is_upper(c) || is_title(c)
}

pub fn is_case_ignorable(c: u32) -> bool {
    has(c, flag::CASE_IGNORABLE)
}

pub fn is_identifier(text: &Wtf8) -> bool {
    let mut units = text.units();
    units.next().is_some_and(is_identifier_start) && units.all(is_identifier_continue)
}

#[inline]
pub fn digit_value(c: u32) -> Option<u8> {
    if c < 0x80 { is_decimal(c).then(|| c as u8 - b'0') } else { Number::find(NUMBERS, c)?.digit }
}

#[inline]
pub fn decimal_value(c: u32) -> Option<u8> {
    if is_decimal(c) { digit_value(c) } else { None }
}

/// Prepares text for `int`, `float` and `complex`: any script's digits and spaces become ASCII's, and other characters
/// beyond ASCII become `?`, which no number contains.
pub fn number_to_ascii(text: &Wtf8) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return Cow::Borrowed(text.as_bytes());
    }
    let ascii = |c| match c {
        ..0x80 => c as u8,
        _ if is_space(c) => b' ',
        _ => decimal_value(c).map_or(b'?', |digit| b'0' + digit),
    };
    text.units().map(ascii).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Title,
    Folded,
}

/// The full mapping of `c`, or `None` if it is the same in every case.
#[inline(always)]
pub fn case_form(c: u32, case: Case) -> Option<&'static str> {
    let bounds = CASING.get(c);
    let form = usize::from(bounds[case as usize])..usize::from(bounds[case as usize + 1]);
    if form.is_empty() { None } else { Some(&CASE_FORMS[form]) }
}

fn first_of_form(c: u32, case: Case) -> u32 {
    case_form(c, case).and_then(|form| form.chars().next()).map_or(c, u32::from)
}

/// The first character of the lower-case form, which is what regular expressions compare.
#[inline]
pub fn simple_lower(c: u32) -> u32 {
    if c < 0x80 { (c as u8).to_ascii_lowercase().into() } else { first_of_form(c, Case::Lower) }
}

/// The first character of the upper-case form.
#[inline]
pub fn simple_upper(c: u32) -> u32 {
    if c < 0x80 { (c as u8).to_ascii_uppercase().into() } else { first_of_form(c, Case::Upper) }
}
