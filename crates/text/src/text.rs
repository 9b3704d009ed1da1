//! What `str` and `bytes` have in common, so that each algorithm is written once.
//!
//! A *unit* is one element as Python counts them: a code point or a byte. Offsets are always in bytes. No WTF-8
//! sequence occurs inside another, so searching the bytes finds only whole code points.

use std::hint::select_unpredictable;
use std::ops::{Deref, Index, Range, RangeFrom, RangeTo};

use keelback_meter::refusably;

use crate::{CodePoint, Result, Wtf8, Wtf8Buf, unicode};

/// Borrowed text: [`Wtf8`] or `[u8]`.
pub trait Text:
    ToOwned<Owned: Buffer<Target = Self>>
    + Index<Range<usize>, Output = Self>
    + Index<RangeFrom<usize>, Output = Self>
    + Index<RangeTo<usize>, Output = Self>
    + 'static
{
    /// Whether units beyond ASCII have Unicode's properties, or none.
    const UNICODE: bool;

    fn raw(&self) -> &[u8];

    fn units(&self) -> impl DoubleEndedIterator<Item = u32>;

    fn count_units(&self) -> usize;

    /// The unit that starts at `offset`, and its size.
    fn unit_at(&self, offset: usize) -> (u32, usize);

    /// The unit that ends at `offset`, and its size.
    fn unit_before(&self, offset: usize) -> (u32, usize);

    fn is_space(unit: u32) -> bool;

    fn is_linebreak(unit: u32) -> bool;

    /// Takes over bytes that are the raw form of such text.
    fn from_raw(bytes: Vec<u8>) -> Self::Owned;

    fn to_ascii_lower(&self) -> Self::Owned;

    fn to_ascii_upper(&self) -> Self::Owned;

    /// The first `count` units, or all if there are fewer.
    fn first_units(&self, count: usize) -> &Self {
        let mut end = 0;
        for _ in 0..count {
            if end == self.raw().len() {
                break;
            }
            end += self.unit_at(end).1;
        }
        &self[..end]
    }
}

/// Growable text: [`Wtf8Buf`] or `Vec<u8>`.
pub trait Buffer: Default + Deref {
    /// Spares the call of `memcpy` for the commonest lengths.
    fn push_text(&mut self, text: &Self::Target);

    fn push_ascii(&mut self, ascii: &str);

    fn push_unit(&mut self, unit: u32);

    fn try_grow(&mut self, bytes: usize) -> Result<()>;

    fn with_capacity(bytes: usize) -> Self;

    #[inline]
    fn with_room(bytes: usize) -> Result<Self> {
        const SURELY_AVAILABLE: usize = 4096;
        if bytes <= SURELY_AVAILABLE {
            return Ok(Self::with_capacity(bytes));
        }
        let mut buffer = Self::default();
        buffer.try_grow(bytes)?;
        Ok(buffer)
    }

    #[inline(always)]
    fn push_repeated(&mut self, unit: u32, count: usize) -> Result<()> {
        if count == 0 { Ok(()) } else { self.push_run(unit, count) }
    }

    fn push_run(&mut self, unit: u32, count: usize) -> Result<()> {
        const SPACES: &str = "                                                                ";
        self.try_grow(count.saturating_mul(if unit < 0x80 { 1 } else { 4 }))?;
        if unit == u32::from(b' ') {
            (0..count)
                .step_by(SPACES.len())
                .for_each(|done| self.push_ascii(&SPACES[..SPACES.len().min(count - done)]));
        } else {
            (0..count).for_each(|_| self.push_unit(unit));
        }
        Ok(())
    }
}

#[inline]
fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

#[inline(always)]
fn wide_unit(bytes: &[u8]) -> (u32, usize) {
    let (first, tail) = (u32::from(bytes[0]), |index: usize| u32::from(bytes[index] & 0x3f));
    if first >= 0xf0 {
        return ((first & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4);
    }
    // Text mixes sequences of two and three bytes, so they share a path that has no branch.
    let extra = (first >> 5 & 1) as usize;
    (((first & 0x1f) << 6 | tail(1)) << (6 * extra) | tail(1 + extra), 2 + extra)
}

/// A code point in WTF-8, followed by padding, and its size. Only those beyond U+FFFF take a branch.
#[inline(always)]
pub fn encode_unit(unit: u32) -> ([u8; 4], usize) {
    let tail = |shift: u32| unit >> shift & 0x3f;
    if unit > 0xffff {
        return ((0x8080_80f0 | unit >> 18 | tail(12) << 8 | tail(6) << 16 | tail(0) << 24).to_le_bytes(), 4);
    }
    let (two, three) = (0x80c0 | unit >> 6 | tail(0) << 8, 0x80_80e0 | unit >> 12 | tail(6) << 8 | tail(0) << 16);
    let word = select_unpredictable(unit < 0x80, unit, select_unpredictable(unit < 0x800, two, three));
    (word.to_le_bytes(), 1 + usize::from(unit >= 0x80) + usize::from(unit >= 0x800))
}

impl Text for Wtf8 {
    const UNICODE: bool = true;

    #[inline]
    fn raw(&self) -> &[u8] {
        self.as_bytes()
    }

    #[inline]
    fn units(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.code_points().map(CodePoint::to_u32)
    }

    #[inline]
    fn count_units(&self) -> usize {
        crate::count_code_points(self.raw())
    }

    #[inline(always)]
    fn unit_at(&self, offset: usize) -> (u32, usize) {
        match self.raw()[offset] {
            byte @ ..0x80 => (byte.into(), 1),
            _ => wide_unit(&self.raw()[offset..]),
        }
    }

    #[inline]
    fn unit_before(&self, offset: usize) -> (u32, usize) {
        let mut start = offset - 1;
        while is_continuation(self.raw()[start]) {
            start -= 1;
        }
        self.unit_at(start)
    }

    #[inline]
    fn is_space(unit: u32) -> bool {
        unicode::is_space(unit)
    }

    #[inline]
    fn is_linebreak(unit: u32) -> bool {
        unicode::is_linebreak(unit)
    }

    fn from_raw(bytes: Vec<u8>) -> Wtf8Buf {
        match (!crate::is_ascii(&bytes)).then(|| crate::as_utf8(&bytes)) {
            Some(Some(text)) => text.into(),
            _ => Wtf8Buf::from_bytes(bytes).expect("the bytes are WTF-8"),
        }
    }

    fn to_ascii_lower(&self) -> Wtf8Buf {
        self.to_ascii_lowercase()
    }

    fn to_ascii_upper(&self) -> Wtf8Buf {
        self.to_ascii_uppercase()
    }
}

impl Text for [u8] {
    const UNICODE: bool = false;

    #[inline]
    fn raw(&self) -> &[u8] {
        self
    }

    #[inline]
    fn units(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.iter().map(|&byte| byte.into())
    }

    #[inline]
    fn count_units(&self) -> usize {
        self.len()
    }

    #[inline]
    fn unit_at(&self, offset: usize) -> (u32, usize) {
        (self[offset].into(), 1)
    }

    #[inline]
    fn unit_before(&self, offset: usize) -> (u32, usize) {
        self.unit_at(offset - 1)
    }

    #[inline]
    fn is_space(unit: u32) -> bool {
        matches!(unit, 0x09..=0x0d | 0x20)
    }

    #[inline]
    fn is_linebreak(unit: u32) -> bool {
        matches!(unit, 0x0a | 0x0d)
    }

    fn from_raw(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }

    fn to_ascii_lower(&self) -> Vec<u8> {
        self.to_ascii_lowercase()
    }

    fn to_ascii_upper(&self) -> Vec<u8> {
        self.to_ascii_uppercase()
    }
}

impl Buffer for Wtf8Buf {
    #[inline]
    fn with_capacity(bytes: usize) -> Self {
        Self::with_capacity(bytes)
    }

    #[inline(always)]
    fn push_text(&mut self, text: &Wtf8) {
        match text.len() {
            0 => {}
            1 => self.push_unit(u32::from(text.raw()[0] & 0x7f)),
            _ => self.push_wtf8(text),
        }
    }

    #[inline]
    fn push_ascii(&mut self, ascii: &str) {
        self.push_str(ascii);
    }

    #[inline(always)]
    fn push_unit(&mut self, unit: u32) {
        // Each arm knows its size, and so needs no `memcpy`.
        match char::from_u32(unit) {
            _ if unit < 0x80 => self.push_str((unit as u8 as char).encode_utf8(&mut [0; 4])),
            Some(short @ '\u{80}'..='\u{7ff}') => self.push_str(short.encode_utf8(&mut [0; 4])),
            Some(basic @ '\u{800}'..='\u{ffff}') => self.push_str(basic.encode_utf8(&mut [0; 4])),
            _ => self.push(CodePoint::from_u32(unit).expect("a unit of a string is a code point")),
        }
    }

    #[inline]
    fn try_grow(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.capacity() - self.len() { Ok(()) } else { Ok(refusably(|| self.try_reserve(bytes))?) }
    }
}

impl Buffer for Vec<u8> {
    #[inline]
    fn with_capacity(bytes: usize) -> Self {
        Self::with_capacity(bytes)
    }

    #[inline(always)]
    fn push_text(&mut self, text: &[u8]) {
        match *text {
            [] => {}
            [byte] => self.push(byte),
            _ => self.extend_from_slice(text),
        }
    }

    #[inline]
    fn push_ascii(&mut self, ascii: &str) {
        self.extend_from_slice(ascii.as_bytes());
    }

    #[inline]
    fn push_unit(&mut self, unit: u32) {
        self.push(unit as u8);
    }

    #[inline]
    fn try_grow(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.capacity() - self.len() { Ok(()) } else { Ok(refusably(|| self.try_reserve(bytes))?) }
    }
}
