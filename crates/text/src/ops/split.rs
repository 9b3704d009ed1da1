//! Cutting text into pieces, which are handed to `emit` in the order in which they are found.

use super::search::{find, for_each_occurrence, rfind};
use crate::error::invalid;
use crate::scan::{Lanes, run_without, scan_each};
use crate::{Result, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ends {
    Left,
    Right,
    Both,
}

/// The offset of the first unit from `offset` on that `skip` refuses.
#[inline(always)]
fn skip_forward<T: Text + ?Sized>(text: &T, mut offset: usize, skip: impl Fn(u32) -> bool) -> usize {
    while offset < text.raw().len() {
        let (unit, size) = text.unit_at(offset);
        if !skip(unit) {
            break;
        }
        offset += size;
    }
    offset
}

#[inline(always)]
fn split_at_spaces<'a, T: Text + ?Sized>(text: &'a T, mut limit: usize, mut emit: impl FnMut(&'a T)) {
    // Every space starts with one of these.
    let is_suspect = |lanes: Lanes| {
        lanes.below(b'!') | if T::UNICODE { lanes.equal(0xc2) | lanes.masked(0xfc).equal(0xe0) } else { 0 }
    };
    let mut start = 0;
    scan_each(
        if limit > 0 { text.raw() } else { &[] },
        is_suspect,
        #[inline(always)]
        |offset| {
            let (unit, size) = text.unit_at(offset);
            if T::is_space(unit) {
                if start < offset {
                    emit(&text[start..offset]);
                    limit -= 1;
                }
                start = offset + size;
            }
            limit > 0
        },
    );
    let rest = &text[skip_forward(text, start, T::is_space)..];
    if !rest.raw().is_empty() {
        emit(rest);
    }
}

#[inline]
fn skip_back<T: Text + ?Sized>(text: &T, mut offset: usize, skip: impl Fn(u32) -> bool) -> usize {
    while offset > 0 {
        let (unit, size) = text.unit_before(offset);
        if !skip(unit) {
            break;
        }
        offset -= size;
    }
    offset
}

/// Removes the units of `set`, or whitespace.
pub fn strip<'a, T: Text + ?Sized>(text: &'a T, set: Option<&T>, ends: Ends) -> &'a T {
    match set {
        None => strip_by(text, ends, T::is_space),
        Some(set) if set.raw().len() > 128 => {
            let mut members = std::collections::BTreeSet::new();
            members.extend(set.units());
            strip_by(text, ends, |unit| members.contains(&unit))
        }
        Some(set) => strip_by(text, ends, |unit| set.units().any(|member| member == unit)),
    }
}

fn strip_by<T: Text + ?Sized>(text: &T, ends: Ends, skip: impl Fn(u32) -> bool) -> &T {
    let text = if ends == Ends::Right { text } else { &text[skip_forward(text, 0, &skip)..] };
    if ends == Ends::Left { text } else { &text[..skip_back(text, text.raw().len(), skip)] }
}

fn non_empty<T: Text + ?Sized>(separator: &T) -> Result<&[u8]> {
    if separator.raw().is_empty() { invalid("empty separator") } else { Ok(separator.raw()) }
}

/// Cuts at most `limit` times, at `separator` or at runs of whitespace.
pub fn split<'a, T: Text + ?Sized>(
    text: &'a T,
    separator: Option<&T>,
    limit: usize,
    mut emit: impl FnMut(&'a T),
) -> Result<()> {
    let Some(separator) = separator else {
        split_at_spaces(text, limit, emit);
        return Ok(());
    };
    let separator = non_empty(separator)?;
    let mut start = 0;
    for_each_occurrence(
        text.raw(),
        separator,
        limit,
        #[inline(always)]
        |end| {
            emit(&text[start..end]);
            start = end + separator.len();
        },
    );
    emit(&text[start..]);
    Ok(())
}

/// Like [`split`], from the right: the last piece comes first.
pub fn rsplit<'a, T: Text + ?Sized>(
    text: &'a T,
    separator: Option<&T>,
    limit: usize,
    mut emit: impl FnMut(&'a T),
) -> Result<()> {
    let Some(separator) = separator else {
        let (mut end, mut cuts) = (skip_back(text, text.raw().len(), T::is_space), 0);
        while end > 0 {
            let start = if cuts == limit { 0 } else { skip_back(text, end, |c| !T::is_space(c)) };
            emit(&text[start..end]);
            (end, cuts) = (skip_back(text, start, T::is_space), cuts + 1);
        }
        return Ok(());
    };
    let separator = non_empty(separator)?;
    let mut rest = text;
    for _ in 0..limit {
        let Some(at) = rfind(rest.raw(), separator) else { break };
        emit(&rest[at + separator.len()..]);
        rest = &rest[..at];
    }
    emit(rest);
    Ok(())
}

fn end_of_line<T: Text + ?Sized>(text: &T, mut offset: usize) -> usize {
    loop {
        // Every line break starts with one of these.
        offset += run_without(&text.raw()[offset..], |byte| (byte < 0x1f) | (byte | 0x20 == 0xe2));
        match (offset < text.raw().len()).then(|| text.unit_at(offset)) {
            Some((unit, size)) if !T::is_linebreak(unit) => offset += size,
            _ => return offset,
        }
    }
}

pub fn split_lines<'a, T: Text + ?Sized>(text: &'a T, keep_ends: bool, mut emit: impl FnMut(&'a T)) {
    let mut start = 0;
    while start < text.raw().len() {
        let end = end_of_line(text, start);
        let next = match text.raw()[end..] {
            [] => end,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + text.unit_at(end).1,
        };
        emit(&text[start..if keep_ends { next } else { end }]);
        start = next;
    }
}

pub fn partition<'a, T: Text + ?Sized>(text: &'a T, separator: &T) -> Result<[&'a T; 3]> {
    let (separator, len) = (non_empty(separator)?, text.raw().len());
    let (start, end) = find(text.raw(), separator).map_or((len, len), |at| (at, at + separator.len()));
    Ok([&text[..start], &text[start..end], &text[end..]])
}

pub fn rpartition<'a, T: Text + ?Sized>(text: &'a T, separator: &T) -> Result<[&'a T; 3]> {
    let separator = non_empty(separator)?;
    let (start, end) = rfind(text.raw(), separator).map_or((0, 0), |at| (at, at + separator.len()));
    Ok([&text[..start], &text[start..end], &text[end..]])
}
