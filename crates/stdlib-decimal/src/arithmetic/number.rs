//! A decimal number, and its exact conversions.

use keelback_numeric::hash::{self, MODULUS};
use keelback_numeric::ops::UnsignedAbs;
use keelback_numeric::{IBig, Sign, UBig, int};

use super::coefficient::{Excess, SMALL_POWERS};
use super::{Coefficient, Format, Outcome, Rounding};

/// In the order in which `compare_total` ranks them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Finite,
    Infinite,
    SignallingNan,
    QuietNan,
}

#[derive(Clone)]
pub struct Number {
    /// A NaN's payload. Zero for an infinity.
    pub coefficient: Coefficient,
    /// Zero unless the number is finite.
    pub exponent: i64,
    pub is_negative: bool,
    pub kind: Kind,
}

impl From<i64> for Number {
    #[inline]
    fn from(number: i64) -> Self {
        Self::new(number < 0, u128::from(number.unsigned_abs()), 0)
    }
}

impl From<&IBig> for Number {
    fn from(number: &IBig) -> Self {
        Self::new(int::is_negative(number), number.unsigned_abs(), 0)
    }
}

impl From<f64> for Number {
    fn from(number: f64) -> Self {
        let is_negative = number.is_sign_negative();
        if number.is_nan() {
            return Self::special(Kind::QuietNan, false);
        } else if number.is_infinite() {
            return Self::infinity(is_negative);
        } else if number == 0.0 {
            return Self::zero(is_negative, 0);
        }
        let (mantissa, twos) = keelback_numeric::float::decompose(number);
        let odd = UBig::from(mantissa >> mantissa.trailing_zeros());
        match i64::from(twos) + i64::from(mantissa.trailing_zeros()) {
            twos @ 0.. => Self::new(is_negative, odd << twos as usize, 0),
            twos => Self::new(is_negative, odd * UBig::from(5u8).pow(-twos as usize), twos),
        }
    }
}

impl Number {
    pub const ONE: Self = Self { coefficient: Coefficient::ONE, exponent: 0, is_negative: false, kind: Kind::Finite };

    #[inline(always)]
    pub fn new(is_negative: bool, coefficient: impl Into<Coefficient>, exponent: i64) -> Self {
        Self { coefficient: coefficient.into(), exponent, is_negative, kind: Kind::Finite }
    }

    pub fn zero(is_negative: bool, exponent: i64) -> Self {
        Self::new(is_negative, Coefficient::ZERO, exponent)
    }

    pub fn special(kind: Kind, is_negative: bool) -> Self {
        Self { kind, ..Self::zero(is_negative, 0) }
    }

    pub fn infinity(is_negative: bool) -> Self {
        Self::special(Kind::Infinite, is_negative)
    }

    pub fn with_sign(&self, is_negative: bool) -> Self {
        Self { is_negative, ..self.clone() }
    }

    #[inline(always)]
    pub fn is_finite(&self) -> bool {
        self.kind == Kind::Finite
    }

    #[inline(always)]
    pub fn is_infinite(&self) -> bool {
        self.kind == Kind::Infinite
    }

    #[inline(always)]
    pub fn is_nan(&self) -> bool {
        self.kind >= Kind::SignallingNan
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.coefficient.is_zero()
    }

    #[inline(always)]
    pub fn digits(&self) -> i64 {
        self.coefficient.digits()
    }

    /// The exponent of the first digit.
    #[inline(always)]
    pub fn adjusted(&self) -> i64 {
        self.exponent + self.digits() - 1
    }

    pub fn is_integer(&self) -> bool {
        self.is_finite() && (self.exponent >= 0 || self.coefficient.cut(-self.exponent).1 == Excess::Nothing)
    }

    /// For an integer.
    pub fn is_odd(&self) -> bool {
        self.exponent <= 0 && self.coefficient.shifted(self.exponent).is_ok_and(|whole| whole.is_odd())
    }

    pub fn is_normal(&self, format: &Format) -> bool {
        self.is_finite() && !self.is_zero() && self.adjusted() >= format.emin
    }

    pub fn is_subnormal(&self, format: &Format) -> bool {
        self.is_finite() && !self.is_zero() && self.adjusted() < format.emin
    }

    pub fn class(&self, format: &Format) -> String {
        let size = match self.kind {
            Kind::QuietNan => return "NaN".into(),
            Kind::SignallingNan => return "sNaN".into(),
            Kind::Infinite => "Infinity",
            Kind::Finite if self.is_zero() => "Zero",
            Kind::Finite if self.is_subnormal(format) => "Subnormal",
            Kind::Finite => "Normal",
        };
        format!("{}{size}", if self.is_negative { '-' } else { '+' })
    }

    pub fn signed_coefficient(&self) -> IBig {
        IBig::from_parts(Sign::from(self.is_negative), self.coefficient.value().clone())
    }

    /// For a finite number.
    pub fn to_integer(&self, rounding: Rounding) -> Outcome<IBig> {
        Ok(self.rescaled(0, rounding)?.0.signed_coefficient())
    }

    /// For a finite number: the fraction in its lowest terms.
    pub fn to_ratio(&self) -> Outcome<(IBig, IBig)> {
        if self.exponent >= 0 || self.is_zero() {
            return Ok((self.to_integer(Rounding::Down)?, IBig::ONE));
        }
        let numerator = self.signed_coefficient();
        let denominator = IBig::from(super::coefficient::power_of_ten(-self.exponent)?.into_owned());
        let common = int::gcd(&numerator, &denominator);
        Ok((numerator / &common, denominator / common))
    }

    /// The nearest float.
    pub fn to_float(&self) -> f64 {
        let magnitude = match (self.kind, self.coefficient.small(), self.exponent) {
            // Both operands are exact, so there is one rounding.
            (Kind::Finite, Some(small @ ..0x20_0000_0000_0000), exponent @ -19..=0) => {
                small as u64 as f64 / SMALL_POWERS[-exponent as usize] as u64 as f64
            }
            (Kind::Finite, _, exponent) => {
                self.coefficient.with_text(|digits| format!("{digits}e{exponent}")).parse().unwrap_or(f64::NAN)
            }
            (Kind::Infinite, ..) => f64::INFINITY,
            _ => f64::NAN,
        };
        if self.is_negative { -magnitude } else { magnitude }
    }

    /// The hash of an equal int, float or fraction. It is not for NaNs.
    pub fn hash(&self) -> i64 {
        const TENTH: u64 = 2_075_258_708_292_324_556;
        let times = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(MODULUS)) as u64;
        let mut residue = if self.is_infinite() { hash::INFINITY as u64 } else { self.coefficient.value() % MODULUS };
        let (mut factor, mut count) = (if self.exponent < 0 { TENTH } else { 10 }, self.exponent.unsigned_abs());
        while count > 0 {
            residue = if count % 2 == 1 { times(residue, factor) } else { residue };
            (factor, count) = (times(factor, factor), count / 2);
        }
        hash::int(if self.is_negative { -(residue as i64) } else { residue as i64 })
    }
}
