//! `exp`, `ln` and `log10`, correctly rounded: an estimate gets more digits until it is clear which way it rounds.

use keelback_numeric::IBig;

use super::coefficient::{power_of_ten, reserve};
use super::{Calculator, Coefficient, Format, Number, Outcome, Status, VAST_EXPONENT, fixed_point};

/// Enough bits after the point for this many decimal places, with errors well below the last of them.
pub fn bits_for(places: i64) -> Outcome<usize> {
    reserve(places.saturating_mul(8)).map(|()| places as usize * 10 / 3 + 30)
}

fn to_decimal(fixed: IBig, bits: usize, places: i64) -> Outcome {
    Ok(Number { exponent: -places, ..Number::from(&((fixed * &*power_of_ten(places)?) >> bits)) })
}

/// e to the power of a fixed-point number below 10²⁴, to about this many digits.
pub fn estimate_exp(x: &IBig, bits: usize, digits: i64) -> Outcome {
    const SPARE: usize = 96;
    let (x, ln_10) = (x << SPARE, fixed_point::ln_10(bits + SPARE));
    let tens = &x / &ln_10;
    let mantissa = to_decimal(fixed_point::exp(&((x - &tens * ln_10) >> SPARE), bits), bits, digits)?;
    let tens = i64::try_from(tens.clamp((-VAST_EXPONENT).into(), VAST_EXPONENT.into())).unwrap_or_default();
    Ok(Number { exponent: mantissa.exponent + tens, ..mantissa })
}

/// How many zeros, at most, follow the point in the logarithm of a finite number that is neither 0 nor 1 in size.
pub fn zeros_in_logarithm(a: &Number) -> Outcome<i64> {
    if !(-1..=0).contains(&a.adjusted()) {
        return Ok(0);
    }
    Ok(1 - Calculator::new(Format::WIDEST).subtract(&a.with_sign(false), &Number::ONE)?.adjusted())
}

impl Calculator {
    /// A number that rounds as the true result does. `estimate` gives so many digits, the last off by one at most.
    /// A result that still lies on a boundary with `patience` extra digits is taken to be exactly there.
    pub(super) fn refine(&self, patience: i64, estimate: impl Fn(i64) -> Outcome) -> Outcome {
        let mut extra = 6;
        loop {
            let number = estimate(self.format.precision + extra)?;
            let half_unit = &*power_of_ten(number.digits() - self.format.precision - 1)? * 5u8;
            let above = number.coefficient.value() + 2u8;
            let past_boundary = &above % &half_unit;
            if past_boundary > 4u8.into() {
                return Ok(number);
            } else if extra >= patience {
                return Ok(Number::new(number.is_negative, above - past_boundary, number.exponent));
            }
            extra = (extra * 8).min(patience);
        }
    }

    /// What stands for e to a power that is below 10 to the `size`, if that is too far from 1 or too near to work out.
    pub(super) fn extreme_exp(&self, is_negative: bool, least_size: i64, size: i64) -> Outcome<Option<Number>> {
        let places = self.format.precision + 2;
        Ok(if least_size >= 19 {
            Some(Number::new(false, Coefficient::ONE, if is_negative { -VAST_EXPONENT } else { VAST_EXPONENT }))
        } else if size > -places {
            None
        } else if is_negative {
            Some(Number::new(false, Coefficient::nines(places)?, -places))
        } else {
            Some(Number::new(false, Coefficient::ONE.with_zeros(places)?.plus_one(), -places))
        })
    }

    pub fn exp(&mut self, a: &Number) -> Outcome {
        if let Some(nan) = self.propagate_nan([a]) {
            return nan;
        } else if a.is_infinite() {
            return Ok(if a.is_negative { Number::zero(false, 0) } else { a.clone() });
        } else if a.is_zero() {
            return Ok(Number::ONE);
        }
        let estimate = |digits| {
            let bits = bits_for(digits)?;
            estimate_exp(&fixed_point::from_decimal(a, bits)?, bits, digits)
        };
        let extreme = self.extreme_exp(a.is_negative, a.adjusted(), a.adjusted() + 1)?;
        self.fit_half_even(extreme.map_or_else(|| self.refine(i64::MAX / 16, estimate), Ok)?)
    }

    fn logarithm(&mut self, a: &Number, is_decimal: bool) -> Outcome {
        if let Some(nan) = self.propagate_nan([a]) {
            return nan;
        } else if a.is_negative && !a.is_zero() {
            return self.invalid();
        } else if a.coefficient.is_zero() {
            return Ok(Number::infinity(a.is_zero()));
        } else if a.coefficient == Coefficient::ONE.with_zeros(a.digits() - 1)? && (is_decimal || a.adjusted() == 0) {
            return if is_decimal { self.fit_half_even(a.adjusted().into()) } else { Ok(Number::zero(false, 0)) };
        }
        let zeros = zeros_in_logarithm(a)?;
        let estimate = |digits| {
            let bits = bits_for(digits + zeros)?;
            let ln = fixed_point::ln(a, bits)?;
            to_decimal(
                if is_decimal { (ln << (bits + 64)) / fixed_point::ln_10(bits + 64) } else { ln },
                bits,
                digits + zeros,
            )
        };
        self.status |= Status::INEXACT | Status::ROUNDED;
        self.fit_half_even(self.refine(i64::MAX / 16, estimate)?)
    }

    pub fn ln(&mut self, a: &Number) -> Outcome {
        self.logarithm(a, false)
    }

    pub fn log10(&mut self, a: &Number) -> Outcome {
        self.logarithm(a, true)
    }
}
