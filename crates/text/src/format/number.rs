//! Applying a format spec to integers, floats and complex numbers.

use std::borrow::Cow;

use super::{Align, Locale, Sign, Spec};
use keelback_meter::refusably;

use crate::error::invalid;
use crate::float::{Notation, Style};
use crate::{CodePoint, Error, Result, Wtf8, Wtf8Buf};

/// The size in `lconv` that ends grouping.
const NO_MORE_GROUPS: u8 = 127;

pub(super) fn radix_prefix(code: char) -> &'static str {
    match code {
        'b' => "0b",
        'o' => "0o",
        'x' => "0x",
        'X' => "0X",
        _ => "",
    }
}

/// The style that `e`, `f`, `g` and their capitals ask for.
pub(super) fn float_style(code: char, precision: Option<usize>, alternate: bool) -> Style {
    let precision = precision.unwrap_or(6);
    let notation = match code {
        'e' | 'E' => Notation::Exponent(precision),
        'f' | 'F' | '%' => Notation::Fixed(precision),
        _ => Notation::General(precision),
    };
    Style { notation, alternate, point_zero: false, upper_case: code.is_ascii_uppercase() }
}

impl Spec<'_> {
    /// Whether an integer is to be converted and given to [`Self::write_float`].
    pub fn wants_float(&self) -> bool {
        matches!(self.code(), 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')
    }

    /// Checks the spec for an integer. Gives the radix for [`Self::write_int`], or `None` for [`Self::write_char`].
    pub fn int_radix(&self) -> Result<Option<u32>> {
        let radix = match self.code() {
            'b' => Some(2),
            'o' => Some(8),
            'd' | 'n' => Some(10),
            'x' | 'X' => Some(16),
            'c' => None,
            _ => return self.unknown_code(),
        };
        match radix {
            _ if self.precision.is_some() => invalid("Precision not allowed in integer format specifier"),
            _ if self.no_negative_zero => invalid("Negative zero coercion (z) not allowed in integer format specifier"),
            None if self.sign.is_some() => invalid("Sign not allowed with integer format specifier 'c'"),
            None if self.alternate => invalid("Alternate form (#) not allowed with integer format specifier 'c'"),
            _ => Ok(radix),
        }
    }

    pub fn write_char(&self, out: &mut Wtf8Buf, value: i64) -> Result<()> {
        let code_point = u32::try_from(value).ok().and_then(CodePoint::from_u32);
        let code_point = code_point.ok_or(Error::Overflow("%c arg not in range(0x110000)"))?;
        self.write_padded(out, "", code_point.encode_wtf8(&mut [0; 4]))
    }

    /// `digits` spell the magnitude in lower case.
    pub fn write_int(&self, out: &mut Wtf8Buf, negative: bool, digits: &str) -> Result<()> {
        let digits = if self.code() == 'X' { Cow::Owned(digits.to_ascii_uppercase()) } else { Cow::Borrowed(digits) };
        let sign = self.sign_text(negative);
        if self.alternate {
            return self.write_number(out, &[sign, radix_prefix(self.code())].concat(), &digits, "");
        }
        self.write_number(out, sign, &digits, "")
    }

    pub fn write_float(&self, out: &mut Wtf8Buf, value: f64) -> Result<()> {
        let style = Style { point_zero: self.kind == 0, ..self.style()? };
        let percent = self.code() == '%';
        let (negative, mut text) = self.spell(style, if percent { value * 100.0 } else { value })?;
        text.extend(percent.then_some('%'));
        self.write_spelled(out, negative, &text)
    }

    /// Signs, groups and pads a magnitude that is already in digits.
    pub fn write_spelled(&self, out: &mut Wtf8Buf, negative: bool, magnitude: &str) -> Result<()> {
        self.write_decimal(out, self.sign_text(negative), magnitude)
    }

    pub fn write_complex(&self, out: &mut Wtf8Buf, real: f64, imag: f64) -> Result<()> {
        let style = if self.code() == '%' { self.unknown_code() } else { self.style() }?;
        if self.fill == '0'.into() {
            return invalid("Zero padding is not allowed in complex format specifier");
        } else if self.align == Align::AfterSign {
            return invalid("'=' alignment flag is not allowed in complex format specifier");
        }
        let show_real = self.kind != 0 || real.to_bits() != 0;
        let brackets = self.kind == 0 && show_real;
        let write_part = |body: &mut Wtf8Buf, value, sign| {
            let part = Spec { width: 0, sign, ..*self };
            let (negative, text) = part.spell(style, value)?;
            part.write_decimal(body, part.sign_text(negative), &text)
        };
        let mut body = Wtf8Buf::from(if brackets { "(" } else { "" });
        if show_real {
            write_part(&mut body, real, self.sign)?;
        }
        write_part(&mut body, imag, if show_real { Some(Sign::Plus) } else { self.sign })?;
        body.push_str(if brackets { "j)" } else { "j" });
        self.write_padded(out, "", &body)
    }

    fn sign_text(&self, negative: bool) -> &'static str {
        self.sign.unwrap_or(Sign::Minus).text(negative)
    }

    fn style(&self) -> Result<Style> {
        if !self.wants_float() && !matches!(self.code(), '\0' | 'n') {
            return self.unknown_code();
        }
        match self.precision {
            Some(precision) if precision > i32::MAX as usize => invalid("precision too big"),
            None if self.kind == 0 => Ok(Style { alternate: self.alternate, ..Style::default() }),
            precision => Ok(float_style(self.code(), precision, self.alternate)),
        }
    }

    /// Whether to show a minus, and the magnitude.
    fn spell(&self, style: Style, value: f64) -> Result<(bool, String)> {
        let text = style.magnitude(value)?;
        let shows_zero = || value.is_finite() && !text.contains(|digit| matches!(digit, '1'..='9'));
        Ok((value.is_sign_negative() && !value.is_nan() && !(self.no_negative_zero && shows_zero()), text))
    }

    fn write_decimal(&self, out: &mut Wtf8Buf, sign: &str, text: &str) -> Result<()> {
        if self.separator.or(self.fraction_separator).is_none() && self.code() != 'n' {
            return self.write_padded(out, sign, Wtf8::new(text));
        }
        let (whole, rest) = split_digits(text);
        let point = self.punctuation().decimal_point;
        let Some(rest) = rest.strip_prefix('.').filter(|_| point != "." || self.fraction_separator.is_some()) else {
            return self.write_number(out, sign, whole, rest);
        };
        let (fraction, suffix) = split_digits(rest);
        let mut tail = point.to_owned();
        refusably(|| tail.try_reserve(rest.len() + rest.len() / 3))?;
        for (index, digit) in fraction.char_indices() {
            tail.extend(self.fraction_separator.filter(|_| index > 0 && index % 3 == 0));
            tail.push(digit);
        }
        tail.push_str(suffix);
        self.write_number(out, sign, whole, &tail)
    }

    fn punctuation(&self) -> Locale<'_> {
        match (self.separator, self.code()) {
            (_, 'n') => self.locale,
            (None, _) => Locale::C,
            (Some(_), 'b' | 'o' | 'x' | 'X') => Locale { separator: "_", grouping: &[4], ..Locale::C },
            (Some(mark), _) => Locale { separator: if mark == ',' { "," } else { "_" }, grouping: &[3], ..Locale::C },
        }
    }

    fn write_number(&self, out: &mut Wtf8Buf, lead: &str, digits: &str, tail: &str) -> Result<()> {
        let locale = self.punctuation();
        let mut body = if !locale.grouping.is_empty() && !digits.is_empty() {
            // Zeros that pad a number are grouped with its digits.
            let pads_with_zeros = self.fill == '0'.into() && self.align == Align::AfterSign;
            let width = self.width.saturating_sub(lead.len() + tail.chars().count());
            Cow::Owned(group(digits, if pads_with_zeros { width } else { 0 }, locale)?)
        } else {
            Cow::Borrowed(digits)
        };
        if !tail.is_empty() {
            body.to_mut().try_reserve(tail.len())?;
            body.to_mut().push_str(tail);
        }
        self.write_padded(out, lead, Wtf8::new(&*body))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Separates `digits` into groups, adding zeros until the result is `width` characters long.
fn group(digits: &str, width: usize, locale: Locale) -> Result<String> {
    let mut reversed = String::new();
    refusably(|| {
        reversed.try_reserve(width.max(digits.len()).saturating_add(1).saturating_mul(1 + locale.separator.len()))
    })?;
    let mut sizes = locale.grouping.iter().copied().take_while(|&size| size != 0);
    let mut digits = digits.bytes().rev().map(char::from).peekable();
    let (mut size, mut written) = (NO_MORE_GROUPS, 0);
    loop {
        size = sizes.next().unwrap_or(size);
        for _ in 0..if size >= NO_MORE_GROUPS { usize::MAX } else { size.into() } {
            reversed.push(digits.next().unwrap_or('0'));
            written += 1;
            if digits.peek().is_none() && written >= width {
                let mut grouped = String::with_capacity(reversed.len());
                reversed.chars().rev().for_each(|character| grouped.push(character));
                return Ok(grouped);
            }
        }
        for character in locale.separator.chars().rev() {
            reversed.push(character);
            written += 1;
        }
    }
}
