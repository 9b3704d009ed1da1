//! Rounding, and making an exact result fit a format.

use super::coefficient::Excess;
use super::{Calculator, Coefficient, Kind, Number, Outcome, Status};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
    /// Down, unless that leaves 0 or 5 as the last digit.
    ZeroFiveUp,
}

impl Rounding {
    /// `is_odd` and `is_multiple_of_five` describe the digits that are kept.
    #[inline(always)]
    pub(super) fn goes_up(
        self,
        is_odd: bool,
        is_multiple_of_five: impl FnOnce() -> bool,
        excess: Excess,
        is_negative: bool,
    ) -> bool {
        match self {
            _ if excess == Excess::Nothing => false,
            Self::Up => true,
            Self::Down => false,
            Self::Ceiling => !is_negative,
            Self::Floor => is_negative,
            Self::HalfUp => excess >= Excess::Half,
            Self::HalfDown => excess > Excess::Half,
            Self::HalfEven => excess > Excess::Half || excess == Excess::Half && is_odd,
            Self::ZeroFiveUp => is_multiple_of_five(),
        }
    }
}

impl Number {
    /// A finite number with another exponent, and the conditions met on the way.
    #[inline]
    pub fn rescaled(&self, exponent: i64, rounding: Rounding) -> Outcome<(Self, Status)> {
        if exponent <= self.exponent || self.is_zero() {
            let longer = self.coefficient.with_zeros((self.exponent - exponent).max(0))?;
            return Ok((Self::new(self.is_negative, longer, exponent), Status::empty()));
        }
        let (kept, excess) = self.coefficient.cut(exponent - self.exponent);
        let goes_up = rounding.goes_up(kept.is_odd(), || kept.is_multiple_of_five(), excess, self.is_negative);
        let kept = if goes_up { kept.plus_one() } else { kept };
        let status = if excess == Excess::Nothing { Status::ROUNDED } else { Status::ROUNDED | Status::INEXACT };
        Ok((Self::new(self.is_negative, kept, exponent), status))
    }

    /// A finite number, other than zero, with just this many digits.
    #[inline]
    pub fn with_digits(&self, digits: i64, rounding: Rounding) -> Outcome<(Self, Status)> {
        let (mut result, status) = self.rescaled(self.adjusted() + 1 - digits, rounding)?;
        if result.digits() > digits {
            (result.coefficient, result.exponent) = (result.coefficient.cut(1).0, result.exponent + 1);
        }
        Ok((result, status))
    }
}

impl Calculator {
    /// Rounds a result to the precision, and brings its exponent within range.
    #[inline(always)]
    pub fn fit(&mut self, number: Number) -> Outcome {
        let format = &self.format;
        let fits = number.digits() <= format.precision && (format.emin..=format.etop()).contains(&number.exponent);
        if fits && number.is_finite() { Ok(number) } else { self.make_fit(number) }
    }

    fn make_fit(&mut self, mut number: Number) -> Outcome {
        let format = self.format;
        let highest = if format.clamps { format.etop() } else { format.emax };
        if !number.is_finite() {
            number.coefficient = number.coefficient.last(format.precision - i64::from(format.clamps));
            return Ok(number);
        } else if number.is_zero() {
            let exponent = number.exponent.min(highest).max(format.etiny());
            self.status |= if exponent == number.exponent { Status::empty() } else { Status::CLAMPED };
            return Ok(Number { exponent, ..number });
        } else if number.adjusted() < format.emin {
            number = self.fit_subnormal(number)?;
        } else if number.digits() > format.precision {
            let (rounded, status) = number.with_digits(format.precision, format.rounding)?;
            (number, self.status) = (rounded, self.status | status);
        }
        if number.adjusted() > format.emax {
            return self.overflow(number.is_negative);
        } else if number.exponent > highest {
            self.status |= Status::CLAMPED;
            number = number.rescaled(highest, format.rounding)?.0;
        }
        Ok(number)
    }

    #[cold]
    fn fit_subnormal(&mut self, number: Number) -> Outcome {
        let (result, status) = number.rescaled(number.exponent.max(self.format.etiny()), self.format.rounding)?;
        self.status |= Status::SUBNORMAL | status;
        if status.contains(Status::INEXACT) {
            self.status |= if result.is_zero() { Status::UNDERFLOW | Status::CLAMPED } else { Status::UNDERFLOW };
        }
        Ok(result)
    }

    #[cold]
    fn overflow(&mut self, is_negative: bool) -> Outcome {
        self.status |= Status::OVERFLOW | Status::INEXACT | Status::ROUNDED;
        if self.format.rounding.goes_up(true, || false, Excess::AboveHalf, is_negative) {
            return Ok(Number::special(Kind::Infinite, is_negative));
        }
        self.largest(is_negative)
    }

    pub(super) fn largest(&self, is_negative: bool) -> Outcome {
        Ok(Number::new(is_negative, Coefficient::nines(self.format.precision)?, self.format.etop()))
    }

    /// For the operations that ignore the context's own rounding.
    pub(super) fn fit_half_even(&mut self, number: Number) -> Outcome {
        let rounding = std::mem::replace(&mut self.format.rounding, Rounding::HalfEven);
        let result = self.fit(number);
        self.format.rounding = rounding;
        result
    }
}
