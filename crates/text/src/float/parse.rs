//! Decimal input, from ASCII. See [`crate::unicode::number_to_ascii`] for other digits.

use std::borrow::Cow;

use crate::ops::{Ends, strip};

/// Trims whitespace, and drops underscores if each stands between two digits.
fn clean(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let text = strip(text, None, Ends::Both);
    if !text.contains(&b'_') {
        return Some(Cow::Borrowed(text));
    }
    let is_digit = |index: usize| text.get(index).is_some_and(u8::is_ascii_digit);
    let valid = (0..text.len()).all(|at| text[at] != b'_' || (is_digit(at.wrapping_sub(1)) && is_digit(at + 1)));
    valid.then(|| text.iter().copied().filter(|&byte| byte != b'_').collect())
}

/// Rust's grammar for floats is Python's.
fn read(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// `float(text)`.
pub fn parse(text: &[u8]) -> Option<f64> {
    read(&clean(text)?)
}

/// `complex(text)`, as its real and imaginary parts.
pub fn parse_complex(text: &[u8]) -> Option<(f64, f64)> {
    let text = clean(text)?;
    let text = match &*text {
        [b'(', inner @ .., b')'] => strip(inner, None, Ends::Both),
        bare => bare,
    };
    let [parts @ .., b'j' | b'J'] = text else { return Some((read(text)?, 0.0)) };
    let starts_part = |at: &usize| matches!(parts[*at], b'+' | b'-') && !matches!(parts[at - 1], b'e' | b'E');
    let (real, imag) = parts.split_at((1..parts.len()).rfind(starts_part).unwrap_or(0));
    let imag = match imag {
        b"" | b"+" => 1.0,
        b"-" => -1.0,
        _ => read(imag)?,
    };
    Some((if real.is_empty() { 0.0 } else { read(real)? }, imag))
}
