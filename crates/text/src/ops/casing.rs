//! Changing case, and the `is…` predicates.

use crate::Text;
use crate::unicode::{self, Case};

/// Bytes beyond ASCII have no properties.
#[inline]
fn has<T: Text + ?Sized>(unit: u32, property: impl Fn(u32) -> bool) -> bool {
    (T::UNICODE || unit < 0x80) && property(unit)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recase {
    Lower,
    Upper,
    Fold,
    Swap,
    Capitalize,
    Title,
}

pub fn recase<T: Text + ?Sized>(text: &T, how: Recase) -> T::Owned {
    match how {
        _ if T::UNICODE && !crate::is_ascii(text.raw()) => match how {
            // The commonest get loops of their own.
            Recase::Lower => recase_unicode(text, Recase::Lower),
            Recase::Upper => recase_unicode(text, Recase::Upper),
            Recase::Fold => recase_unicode(text, Recase::Fold),
            Recase::Title => recase_unicode(text, Recase::Title),
            _ => recase_unicode(text, how),
        },
        Recase::Lower | Recase::Fold => text.to_ascii_lower(),
        Recase::Upper => text.to_ascii_upper(),
        Recase::Swap => recase_ascii(text, |byte, _| byte.is_ascii_lowercase()),
        Recase::Capitalize => recase_ascii(text, |_, previous| previous.is_none()),
        Recase::Title => recase_ascii(text, |_, previous| !previous.is_some_and(|byte| byte.is_ascii_alphabetic())),
    }
}

/// `is_capital` is given each byte and the one before it.
fn recase_ascii<T: Text + ?Sized>(text: &T, is_capital: impl Fn(u8, Option<u8>) -> bool) -> T::Owned {
    let mut previous = None;
    let recased = text.raw().iter().map(|&byte| match is_capital(byte, previous.replace(byte)) {
        true => byte.to_ascii_uppercase(),
        false => byte.to_ascii_lowercase(),
    });
    T::from_raw(recased.collect())
}

#[inline(always)]
fn recase_unicode<T: Text + ?Sized>(text: &T, how: Recase) -> T::Owned {
    let mut out = Vec::with_capacity(text.raw().len() + 8);
    let (mut offset, mut in_word) = (0, false);
    while offset < text.raw().len() {
        let (unit, size) = text.unit_at(offset);
        let case = match how {
            Recase::Upper => Some(Case::Upper),
            Recase::Fold => Some(Case::Folded),
            Recase::Swap if unicode::is_lower(unit) => Some(Case::Upper),
            Recase::Swap => unicode::is_upper(unit).then_some(Case::Lower),
            Recase::Capitalize if offset == 0 => Some(Case::Title),
            Recase::Title if !in_word => Some(Case::Title),
            Recase::Lower | Recase::Capitalize | Recase::Title => Some(Case::Lower),
        };
        let form = match case {
            Some(case) if size > 1 => unicode::case_form(unit, case),
            _ => None,
        };
        match form {
            Some(_) if unit == 'Σ'.into() && case == Some(Case::Lower) && ends_word(text, offset, size) => {
                out.extend_from_slice("ς".as_bytes());
            }
            Some(form) => push_short(&mut out, form.as_bytes()),
            None if size > 1 => push_short(&mut out, &text.raw()[offset..offset + size]),
            None if matches!(case, Some(Case::Upper | Case::Title)) => out.push((unit as u8).to_ascii_uppercase()),
            None => out.push((unit as u8).to_ascii_lowercase()),
        }
        in_word = how == Recase::Title && unicode::is_cased(unit);
        offset += size;
    }
    T::from_raw(out)
}

/// Spares the call of `memcpy` for a character or two.
#[inline(always)]
fn push_short(out: &mut Vec<u8>, bytes: &[u8]) {
    match *bytes {
        [first, second] => out.extend([first, second]),
        [first, second, third] => out.extend([first, second, third]),
        _ => out.extend_from_slice(bytes),
    }
}

/// Unicode's `Final_Sigma` condition for the unit at `offset`.
fn ends_word<T: Text + ?Sized>(text: &T, offset: usize, size: usize) -> bool {
    let counts = |unit: &u32| !unicode::is_case_ignorable(*unit);
    text[..offset].units().rfind(counts).is_some_and(unicode::is_cased)
        && !text[offset + size..].units().find(counts).is_some_and(unicode::is_cased)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Alnum,
    Alpha,
    Decimal,
    Digit,
    Numeric,
    Space,
    Lower,
    Upper,
    Title,
}

#[inline]
pub fn is_class<T: Text + ?Sized>(text: &T, class: Class) -> bool {
    match class {
        Class::Alnum => all(text, unicode::is_alnum),
        Class::Alpha => all(text, unicode::is_alpha),
        Class::Decimal => all(text, unicode::is_decimal),
        Class::Digit => all(text, unicode::is_digit),
        Class::Numeric => all(text, unicode::is_numeric),
        Class::Space => all(text, T::is_space),
        Class::Lower => has_only_case(text, unicode::is_lower),
        Class::Upper => has_only_case(text, unicode::is_upper),
        Class::Title => is_title(text),
    }
}

fn all<T: Text + ?Sized>(text: &T, property: impl Fn(u32) -> bool) -> bool {
    !text.raw().is_empty() && text.units().all(|unit| has::<T>(unit, &property))
}

fn has_only_case<T: Text + ?Sized>(text: &T, has_case: impl Fn(u32) -> bool) -> bool {
    let mut cased = text.units().filter(|&unit| has::<T>(unit, unicode::is_cased)).peekable();
    cased.peek().is_some() && cased.all(has_case)
}

fn is_title<T: Text + ?Sized>(text: &T) -> bool {
    let (mut any_cased, mut in_word) = (false, false);
    for unit in text.units() {
        let cased = has::<T>(unit, unicode::is_cased);
        if cased && unicode::is_lower(unit) != in_word {
            return false;
        }
        any_cased |= cased;
        in_word = cased;
    }
    any_cased
}
