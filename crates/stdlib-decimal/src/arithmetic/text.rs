//! Reading and writing numbers.

use super::coefficient::TooLarge;
use super::{Coefficient, Kind, Number, Outcome, Rounding, VAST_EXPONENT};

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn after_word<'a>(text: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (is_negative, digits) = split_sign(after_word(text, b"e")?);
    let ([_, ..], []) = split_digits(digits) else { return None };
    let push = |size: i64, digit: &u8| size.saturating_mul(10).saturating_add((digit - b'0').into());
    let size = digits.iter().fold(0, push).min(VAST_EXPONENT);
    Some(if is_negative { -size } else { size })
}

fn parse_special(text: &[u8], is_negative: bool) -> Option<Number> {
    if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") {
        return Some(Number::infinity(is_negative));
    }
    let (kind, text) = after_word(text, b"s").map_or((Kind::QuietNan, text), |rest| (Kind::SignallingNan, rest));
    let (payload, []) = split_digits(after_word(text, b"nan")?) else { return None };
    Some(Number { kind, ..Number::new(is_negative, Coefficient::parse(payload.iter().copied()), 0) })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// Plain if that needs few zeros, and otherwise with one digit before the point.
    General,
    /// The same, but the exponent is a multiple of three.
    Engineering,
    Scientific,
    Fixed,
}

impl Number {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (is_negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return parse_special(text, is_negative);
        }
        let exponent = if rest.is_empty() { 0 } else { parse_exponent(rest)? };
        let coefficient = Coefficient::parse(whole.iter().chain(fraction).copied());
        Some(Self::new(is_negative, coefficient, exponent - fraction.len() as i64))
    }

    /// How many digits go before the point, and whether an exponent follows.
    #[inline]
    pub fn point(&self, notation: Notation) -> (i64, bool) {
        let plain = self.adjusted() + 1;
        let point = match notation {
            Notation::Scientific => return (1, true),
            Notation::Fixed => plain,
            _ if self.exponent <= 0 && plain > -6 => plain,
            Notation::General => 1,
            Notation::Engineering if self.is_zero() => (plain + 1).rem_euclid(3) - 1,
            Notation::Engineering => (plain - 1).rem_euclid(3) + 1,
        };
        (point, point != plain)
    }

    /// Writes all but the sign. `marker` goes before an exponent, and `keeps_point` even where no digit follows.
    pub fn write_magnitude(
        &self,
        out: &mut String,
        notation: Notation,
        marker: char,
        keeps_point: bool,
    ) -> Outcome<()> {
        if !self.is_finite() {
            out.push_str(match self.kind {
                Kind::Infinite => "Infinity",
                Kind::SignallingNan => "sNaN",
                _ => "NaN",
            });
            self.coefficient.with_text(|payload| out.push_str(payload.trim_start_matches('0')));
            return Ok(());
        }
        let ((point, has_exponent), count) = (self.point(notation), self.digits());
        out.try_reserve((count + point.abs() + 3) as usize).map_err(|_| TooLarge)?;
        self.coefficient.with_text(|digits| {
            let (whole, fraction) = digits.split_at(point.clamp(0, count) as usize);
            let pad = |out: &mut String, count: i64| (0..count).for_each(|_| out.push('0'));
            out.push_str(if whole.is_empty() { "0" } else { whole });
            pad(out, point - count);
            if keeps_point || !fraction.is_empty() {
                out.push('.');
                pad(out, -point);
                out.push_str(fraction);
            }
        });
        if has_exponent {
            let exponent = self.adjusted() + 1 - point;
            out.extend([marker, if exponent < 0 { '-' } else { '+' }]);
            out.push_str(itoa::Buffer::new().format(exponent.unsigned_abs()));
        }
        Ok(())
    }

    pub fn to_text(&self, notation: Notation, marker: char) -> Outcome<String> {
        let mut text = String::with_capacity(48);
        if self.is_negative {
            text.push('-');
        }
        self.write_magnitude(&mut text, notation, marker, false).map(|()| text)
    }

    /// Rounds a finite number as a format's precision asks.
    pub fn for_display(&self, notation: Notation, precision: Option<i64>, rounding: Rounding) -> Outcome<Self> {
        let (result, _) = match (notation, precision) {
            (Notation::Fixed, Some(places)) => self.rescaled(-places, rounding)?,
            (Notation::Fixed, None) if self.is_zero() => self.rescaled(self.exponent.min(0), rounding)?,
            (Notation::Scientific, Some(places)) if !self.is_zero() => self.with_digits(places + 1, rounding)?,
            (Notation::General, Some(digits)) if self.digits() > digits.max(1) => {
                self.with_digits(digits.max(1), rounding)?
            }
            _ => return Ok(self.clone()),
        };
        Ok(result)
    }
}
