//! The commonest operations on numbers of up to 38 digits, in registers. Each gives up on anything unusual.

use super::coefficient::{Excess, SMALL_DIGITS, SMALL_POWERS, count_digits, small_div_rem};
use super::{Format, Number, Rounding, Status};

/// A finite number.
#[derive(Clone, Copy)]
pub struct Small {
    magnitude: u128,
    digits: i64,
    exponent: i64,
    is_negative: bool,
}

impl From<i64> for Small {
    #[inline(always)]
    fn from(number: i64) -> Self {
        Self::new(number < 0, number.unsigned_abs().into(), 0)
    }
}

impl From<Small> for Number {
    #[inline(always)]
    fn from(small: Small) -> Self {
        Self::new(small.is_negative, small.magnitude, small.exponent)
    }
}

impl Number {
    #[inline(always)]
    pub fn small(&self) -> Option<Small> {
        let magnitude = self.coefficient.small().filter(|_| self.is_finite())?;
        Some(Small { magnitude, digits: self.digits(), exponent: self.exponent, is_negative: self.is_negative })
    }
}

/// Changes the last digit of a result that was cut short, if it would pass for an exact half or an exact whole.
#[inline(always)]
fn marked_inexact(magnitude: u128) -> u128 {
    magnitude + u128::from(is_multiple_of_five(magnitude))
}

#[inline(always)]
fn is_multiple_of_five(magnitude: u128) -> bool {
    // 2⁶⁴ leaves 1 when divided by 5.
    (magnitude as u64 % 5 + (magnitude >> 64) as u64 % 5).is_multiple_of(5)
}

/// The quotient of a 256-bit product and a word, which must fit, and whether anything is left over.
#[inline(always)]
fn divided_product(a: u128, b: u128, divisor: u64) -> (u128, bool) {
    let (low, high) = a.carrying_mul(b, 0);
    let (upper, rest) = small_div_rem(high << 64 | low >> 64, divisor.into());
    let (lower, rest) = small_div_rem(rest << 64 | u128::from(low as u64), divisor.into());
    (upper << 64 | lower, rest != 0)
}

impl Small {
    #[inline(always)]
    fn new(is_negative: bool, magnitude: u128, exponent: i64) -> Self {
        Self { magnitude, digits: count_digits(magnitude), exponent, is_negative }
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Self { is_negative: !self.is_negative, ..self }
    }

    #[inline(always)]
    fn scaled_to(self, exponent: i64) -> Option<u128> {
        let zeros = self.exponent - exponent;
        (self.digits + zeros <= SMALL_DIGITS).then(|| self.magnitude * SMALL_POWERS[zeros as usize])
    }

    /// Exact.
    #[inline(always)]
    pub fn sum(self, other: Self, format: &Format) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let (x, y) = (self.scaled_to(exponent)?, other.scaled_to(exponent)?);
        let (is_negative, magnitude) = match () {
            () if self.is_negative == other.is_negative => (self.is_negative, x + y),
            () if x == y => (format.rounding == Rounding::Floor, 0),
            () => (self.is_negative == (x > y), x.abs_diff(y)),
        };
        Some(Self::new(is_negative, magnitude, exponent))
    }

    /// Exact, or good for rounding to the format's precision.
    #[inline(always)]
    pub fn product(self, other: Self, format: &Format) -> Option<Self> {
        let (is_negative, exponent) = (self.is_negative != other.is_negative, self.exponent + other.exponent);
        match self.digits + other.digits - SMALL_DIGITS {
            ..=0 => Some(Self::new(is_negative, self.magnitude * other.magnitude, exponent)),
            cut @ ..=19 if format.precision < SMALL_DIGITS - 1 && self.magnitude != 0 && other.magnitude != 0 => {
                let (kept, is_inexact) =
                    divided_product(self.magnitude, other.magnitude, SMALL_POWERS[cut as usize] as u64);
                Some(Self::new(is_negative, if is_inexact { marked_inexact(kept) } else { kept }, exponent + cut))
            }
            _ => None,
        }
    }

    /// Good for rounding to the format's precision. An exact one, whose exponent needs care, is left alone.
    #[inline(always)]
    pub fn quotient(self, divisor: Self, format: &Format) -> Option<Self> {
        let shift = divisor.digits - self.digits + format.precision + 1;
        let scale = SMALL_POWERS.get(usize::try_from(shift).ok()?).filter(|_| format.precision < SMALL_DIGITS - 2)?;
        let word = u64::try_from(divisor.magnitude).ok().filter(|&word| word != 0)?;
        let (kept, true) = divided_product(self.magnitude, *scale, word) else { return None };
        let exponent = self.exponent - divisor.exponent - shift;
        Some(Self::new(self.is_negative != divisor.is_negative, marked_inexact(kept), exponent))
    }

    /// Rounds to the format's precision, unless the exponent is near either end of its range.
    #[inline(always)]
    pub fn fitted(mut self, format: &Format) -> Option<(Self, Status)> {
        let (cut, mut status) = (self.digits - format.precision, Status::empty());
        let is_normal = self.exponent >= format.emin;
        if cut > 0 {
            let unit = SMALL_POWERS[cut as usize];
            let (kept, rest) = small_div_rem(self.magnitude, unit);
            let excess = Excess::new(rest == 0, rest.cmp(&(unit / 2)));
            let goes_up =
                format.rounding.goes_up(kept & 1 == 1, || is_multiple_of_five(kept), excess, self.is_negative);
            self = Self::new(self.is_negative, kept + u128::from(goes_up), self.exponent + cut);
            status = if rest == 0 { Status::ROUNDED } else { Status::ROUNDED | Status::INEXACT };
        }
        (is_normal && self.digits <= format.precision && self.exponent <= format.etop()).then_some((self, status))
    }
}
