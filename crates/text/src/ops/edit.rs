//! Making new text from old. A borrowed result means that nothing changed.

use std::borrow::Cow;

use super::search::{count, find, for_each_occurrence};
use crate::scan::same_bytes;
use crate::{Buffer, Error, Result, Text};

/// A size in bytes, unless computing it overflowed or no object could have it.
fn checked_size(size: Option<usize>, complaint: &'static str) -> Result<usize> {
    size.filter(|&size| size <= isize::MAX as usize).ok_or(Error::Overflow(complaint))
}

pub fn repeat<T: Text + ?Sized>(text: &T, times: usize) -> Result<T::Owned> {
    const CHUNK: usize = 256;
    if let (&[byte], ..=0x1000) = (text.raw(), times) {
        return Ok(T::from_raw(vec![byte; times]));
    }
    let len = text.raw().len();
    let complaint = if T::UNICODE { "repeated string is too long" } else { "repeated bytes are too long" };
    checked_size(len.checked_mul(times), complaint)
        .or_else(|_| checked_size(text.count_units().checked_mul(times), complaint))?;
    let mut out = T::Owned::with_room(len.saturating_mul(times))?;
    let mut left = if len == 0 { 0 } else { times };
    if len < CHUNK && left > 2 * CHUNK {
        let chunk = repeat(text, CHUNK)?;
        (0..left / CHUNK).for_each(|_| out.push_text(&chunk));
        left %= CHUNK;
    }
    (0..left).for_each(|_| out.push_text(text));
    Ok(out)
}

/// Replaces the first `limit` occurrences of `old`.
pub fn replace<'a, T: Text + ?Sized>(text: &'a T, old: &T, new: &T, limit: usize) -> Result<Cow<'a, T>> {
    /// For such text, the worst case is cheaper to allow for than the real one is to count.
    const SHORT: usize = 60;
    let (len, old_len) = (text.raw().len(), old.raw().len());
    let Some(first) = find(text.raw(), old.raw()).filter(|_| limit > 0 && !same_bytes(old.raw(), new.raw())) else {
        return Ok(Cow::Borrowed(text));
    };
    if let (&[old], &[new], true) = (old.raw(), new.raw(), limit >= len) {
        return Ok(Cow::Owned(T::from_raw(
            text.raw().iter().map(|&byte| if byte == old { new } else { byte }).collect(),
        )));
    }
    let size = match new.raw().len().saturating_sub(old_len) {
        0 => Some(len),
        growth if len < SHORT && growth < SHORT => Some(len + (len + 1) * growth),
        growth => count(text, old).min(limit).checked_mul(growth).and_then(|growth| growth.checked_add(len)),
    };
    let complaint = if T::UNICODE { "replace string is too long" } else { "replace bytes is too long" };
    let mut out = T::Owned::with_room(checked_size(size, complaint)?)?;
    let mut copied = 0;
    let mut substitute = |start| {
        out.push_text(&text[copied..start]);
        out.push_text(new);
        copied = start + old_len;
    };
    if old_len == 0 {
        let boundaries = std::iter::successors(Some(0), |&at| (at < len).then(|| at + text.unit_at(at).1));
        boundaries.take(limit).for_each(&mut substitute);
    } else if let (&[byte], SHORT..) = (old.raw(), len) {
        memchr::memchr_iter(byte, text.raw()).take(limit).for_each(substitute);
    } else {
        substitute(first);
        let rest = first + old_len;
        for_each_occurrence(&text.raw()[rest..], old.raw(), limit - 1, |start| substitute(rest + start));
    }
    out.push_text(&text[copied..]);
    Ok(Cow::Owned(out))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Justify {
    Left,
    Right,
    Center,
}

impl Justify {
    /// The padding before and after text of `len` units.
    #[inline]
    pub fn margins(self, len: usize, width: usize) -> (usize, usize) {
        let margin = width.saturating_sub(len);
        let left = match self {
            Self::Left => 0,
            Self::Right => margin,
            Self::Center => margin / 2 + (margin & width & 1),
        };
        (left, margin - left)
    }
}

pub fn justify<T: Text + ?Sized>(text: &T, width: usize, fill: u32, how: Justify) -> Result<Cow<'_, T>> {
    let (left, right) = how.margins(text.count_units(), width);
    let margin = left + right;
    if margin == 0 {
        return Ok(Cow::Borrowed(text));
    }
    let mut out = T::Owned::with_room(margin + text.raw().len())?;
    out.push_repeated(fill, left)?;
    out.push_text(text);
    out.push_repeated(fill, right)?;
    Ok(Cow::Owned(out))
}

/// Pads with zeros after any sign.
pub fn zero_fill<T: Text + ?Sized>(text: &T, width: usize) -> Result<Cow<'_, T>> {
    let margin = width.saturating_sub(text.count_units());
    if margin == 0 {
        return Ok(Cow::Borrowed(text));
    }
    let sign = usize::from(matches!(text.raw(), [b'+' | b'-', ..]));
    let mut out = T::Owned::with_room(margin + text.raw().len())?;
    out.push_text(&text[..sign]);
    out.push_repeated(b'0'.into(), margin)?;
    out.push_text(&text[sign..]);
    Ok(Cow::Owned(out))
}

pub fn expand_tabs<T: Text + ?Sized>(text: &T, tab_size: usize) -> Result<Cow<'_, T>> {
    if !text.raw().contains(&b'\t') {
        return Ok(Cow::Borrowed(text));
    }
    let mut out = T::Owned::with_room(text.raw().len())?;
    let mut column = 0_usize;
    for unit in text.units() {
        if unit == u32::from(b'\t') {
            let spaces = column.checked_rem(tab_size).map_or(0, |past| tab_size - past);
            out.push_repeated(b' '.into(), spaces)?;
            column += spaces;
        } else {
            out.try_grow(4)?;
            out.push_unit(unit);
            column = if matches!(unit, 0x0a | 0x0d) { 0 } else { column + 1 };
        }
    }
    Ok(Cow::Owned(out))
}
