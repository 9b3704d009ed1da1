//! `%` templates, for `str` and `bytes`.
//!
//! A conversion is read in steps, because the caller fetches arguments in between: [`Template::literal`],
//! [`Template::key`], [`Template::conversion`].

use super::Sign;
use super::number::{float_style, radix_prefix};
use crate::error::invalid;
use crate::scan::find_byte;
use crate::{Buffer, Error, Result, Text};

pub struct Template<'a, T: ?Sized> {
    text: &'a T,
    offset: usize,
}

/// `%[flags][width][.precision]type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub left: bool,
    pub zeros: bool,
    pub alternate: bool,
    pub sign: Sign,
    pub width: usize,
    pub precision: Option<usize>,
    pub kind: u32,
}

/// What a `*` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Star {
    Width,
    Precision,
}

impl<'a, T: Text + ?Sized> Template<'a, T> {
    pub fn new(text: &'a T) -> Self {
        Self { text, offset: 0 }
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.text.raw().get(self.offset).copied()
    }

    /// Reads a byte, if it is next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    /// Copies literal text, and says whether a conversion follows.
    #[inline(always)]
    pub fn literal(&mut self, out: &mut T::Owned) -> Result<bool> {
        loop {
            let rest = &self.text[self.offset..];
            let end = find_byte(rest.raw(), b'%').unwrap_or(rest.raw().len());
            out.try_grow(end + usize::from(end < rest.raw().len()))?;
            out.push_text(&rest[..end]);
            self.offset += end;
            if !self.eat(b'%') {
                return Ok(false);
            } else if !self.eat(b'%') {
                return Ok(true);
            }
            out.push_ascii("%");
        }
    }

    pub fn has_key(&self) -> bool {
        self.peek() == Some(b'(')
    }

    /// Reads `(key)`, once [`Self::has_key`] has seen its start.
    pub fn key(&mut self) -> Result<&'a T> {
        let (start, mut depth) = (self.offset + 1, 0);
        while let Some(byte) = self.peek() {
            depth += i64::from(byte == b'(') - i64::from(byte == b')');
            self.offset += 1;
            if depth == 0 {
                return Ok(&self.text[start..self.offset - 1]);
            }
        }
        invalid("incomplete format key")
    }

    /// Reads the rest of a conversion. `star` fetches the argument for a `*`, and `fail` converts an error.
    #[inline(always)]
    pub fn conversion<E>(
        &mut self,
        mut star: impl FnMut(Star) -> std::result::Result<isize, E>,
        fail: impl Fn(Error) -> E,
    ) -> std::result::Result<Conversion, E> {
        let (mut left, mut zeros, mut alternate, mut sign) = (false, false, false, Sign::Minus);
        loop {
            match self.peek() {
                Some(b'-') => left = true,
                Some(b'0') => zeros = true,
                Some(b'#') => alternate = true,
                Some(b'+') => sign = Sign::Plus,
                Some(b' ') if sign == Sign::Plus => {}
                Some(b' ') => sign = Sign::Space,
                _ => break,
            }
            self.offset += 1;
        }
        let width =
            if self.eat(b'*') { star(Star::Width)? } else { self.number(isize::MAX, "width").map_err(&fail)? };
        let precision = match self.eat(b'.') {
            true if self.eat(b'*') => Some(star(Star::Precision)?.max(0) as usize),
            true => {
                let what = if T::UNICODE { "precision" } else { "prec" };
                Some(self.number(i32::MAX as isize, what).map_err(&fail)? as usize)
            }
            false => None,
        };
        self.offset += usize::from(matches!(self.peek(), Some(b'h' | b'l' | b'L')));
        if self.peek().is_none() {
            return invalid("incomplete format").map_err(fail);
        }
        let (kind, size) = self.text.unit_at(self.offset);
        self.offset += size;
        Ok(Conversion { left: left || width < 0, zeros, alternate, sign, width: width.unsigned_abs(), precision, kind })
    }

    fn number(&mut self, max: isize, what: &str) -> Result<isize> {
        let mut total = 0_isize;
        while let Some(digit @ b'0'..=b'9') = self.peek() {
            let next = total.checked_mul(10).and_then(|total| total.checked_add((digit - b'0').into()));
            let Some(next) = next.filter(|&next| next <= max) else { return invalid(format!("{what} too big")) };
            total = next;
            self.offset += 1;
        }
        Ok(total)
    }

    /// The error for a conversion, just read, whose type is unknown.
    pub fn unsupported(&self) -> Error {
        let kind = self.text.unit_before(self.offset).0;
        let shown = if !T::UNICODE || (31..=126).contains(&kind) { kind as u8 as char } else { '?' };
        let index = self.text[..self.offset].count_units() - 1;
        Error::Value(format!("unsupported format character '{shown}' ({kind:#x}) at index {index}"))
    }
}

impl Conversion {
    /// The conversion type, with U+FFFD for a surrogate.
    #[inline]
    pub fn code(&self) -> char {
        char::from_u32(self.kind).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// Whether the value is written as it is.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.width == 0 && self.precision.is_none() && self.sign == Sign::Minus && !self.alternate
    }

    pub fn write_text<T: Text + ?Sized>(&self, out: &mut T::Owned, text: &T) -> Result<()> {
        let text = self.precision.filter(|_| self.code() != 'c').map_or(text, |count| text.first_units(count));
        let margin = if self.width == 0 { 0 } else { self.width.saturating_sub(text.count_units()) };
        self.pad(out, margin, text.raw().len(), |out| {
            out.push_text(text);
            Ok(())
        })
    }

    /// `digits` spell the magnitude in lower case.
    pub fn write_int(&self, out: &mut impl Buffer, negative: bool, digits: &str) -> Result<()> {
        if self.is_plain() && !negative && self.code() != 'X' {
            out.try_grow(digits.len())?;
            out.push_ascii(digits);
            return Ok(());
        }
        let precision = self.precision.unwrap_or(0);
        if precision > i32::MAX as usize - 3 {
            return Err(Error::Overflow("precision too large"));
        }
        let prefix = if self.alternate { radix_prefix(self.code()) } else { "" };
        let zeros = precision.saturating_sub(digits.len());
        if self.code() == 'X' {
            return self.write_number(out, negative, prefix, zeros, &digits.to_ascii_uppercase());
        }
        self.write_number(out, negative, prefix, zeros, digits)
    }

    pub fn write_float(&self, out: &mut impl Buffer, value: f64) -> Result<()> {
        let text = float_style(self.code(), self.precision, self.alternate).magnitude(value)?;
        self.write_number(out, value.is_sign_negative() && !value.is_nan(), "", 0, &text)
    }

    fn write_number(
        &self,
        out: &mut impl Buffer,
        negative: bool,
        prefix: &str,
        zeros: usize,
        text: &str,
    ) -> Result<()> {
        let sign = self.sign.text(negative);
        let size = sign.len() + prefix.len() + zeros + text.len();
        let margin = self.width.saturating_sub(size);
        let (margin, zeros) = if self.zeros && !self.left { (0, zeros + margin) } else { (margin, zeros) };
        self.pad(out, margin, size, |out| {
            [sign, prefix].into_iter().filter(|part| !part.is_empty()).for_each(|part| out.push_ascii(part));
            out.push_repeated(b'0'.into(), zeros)?;
            out.push_ascii(text);
            Ok(())
        })
    }

    fn pad<B: Buffer>(
        &self,
        out: &mut B,
        margin: usize,
        size: usize,
        body: impl Fn(&mut B) -> Result<()>,
    ) -> Result<()> {
        out.try_grow(margin.saturating_add(size))?;
        out.push_repeated(b' '.into(), if self.left { 0 } else { margin })?;
        body(out)?;
        out.push_repeated(b' '.into(), if self.left { margin } else { 0 })
    }
}
