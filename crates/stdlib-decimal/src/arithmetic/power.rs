//! Powers, plain and modular.

use keelback_numeric::ops::{BitTest, UnsignedAbs};
use keelback_numeric::{IBig, int};

use super::coefficient::{TooLarge, reserve};
use super::elementary::{bits_for, estimate_exp, zeros_in_logarithm};
use super::{Calculator, Coefficient, Format, Number, Outcome, Rounding, Status, VAST_EXPONENT, fixed_point};

impl Calculator {
    pub fn power(&mut self, base: &Number, exponent: &Number) -> Outcome {
        if let Some(nan) = self.propagate_nan([base, exponent]) {
            return nan;
        }
        let is_whole = exponent.is_integer();
        if base.is_zero() && exponent.is_zero() || base.is_negative && !base.is_zero() && !is_whole {
            return self.invalid();
        } else if exponent.is_zero() {
            return Ok(Number::ONE);
        }
        let is_negative = base.is_negative && is_whole && exponent.is_odd();
        let beside_one = base.compare_magnitude(&Number::ONE);
        let shrinks = beside_one.is_lt() != exponent.is_negative;
        if beside_one.is_eq() {
            return self.power_of_one(base, exponent, is_negative);
        } else if base.coefficient.is_zero() || exponent.is_infinite() {
            return Ok(if shrinks { Number::zero(is_negative, 0) } else { Number::infinity(is_negative) });
        }
        // Both logarithms of the base lie within a factor of 1,000 above 10 to this power.
        let scale = match base.adjusted() {
            tens @ (-1 | 0) => -1 - tens - zeros_in_logarithm(base)?,
            tens => (tens + i64::from(tens < 0)).abs().ilog10().into(),
        };
        let size = scale + exponent.adjusted();
        let limit = if shrinks { -self.format.etiny() } else { self.format.emax };
        if size > i64::from(limit.max(1).ilog10()) + 1 {
            return self.fit(Number::new(
                is_negative,
                Coefficient::ONE,
                if shrinks { -VAST_EXPONENT } else { VAST_EXPONENT },
            ));
        } else if is_whole {
            return self.whole_power(base, exponent, is_negative);
        }
        let estimate = |digits| {
            let (bits, spare) = (bits_for(digits)?, bits_for((exponent.adjusted() + 1).max(0))?);
            let fraction = bits + 80;
            let product = fixed_point::ln(base, bits + spare)? * fixed_point::from_decimal(exponent, fraction)?;
            estimate_exp(&(product >> (spare + fraction)), bits, digits)
        };
        let patience = self.format.precision + base.digits() + exponent.digits() + 20;
        let result = self.extreme_exp(shrinks, size, size + 4)?.map_or_else(|| self.refine(patience, estimate), Ok)?;
        let result = self.fit(Number { is_negative, ..result })?;
        self.status |= Status::INEXACT | Status::ROUNDED;
        self.status |= if self.status.contains(Status::SUBNORMAL) { Status::UNDERFLOW } else { Status::empty() };
        Ok(result)
    }

    /// One, with as many zeros as multiplying out would give it.
    fn power_of_one(&mut self, base: &Number, exponent: &Number, is_negative: bool) -> Outcome {
        let most = self.format.precision - 1;
        let zeros = if !exponent.is_integer() {
            self.status |= Status::INEXACT;
            i64::MAX
        } else if exponent.is_negative || base.exponent == 0 {
            0
        } else if exponent.adjusted() >= 18 {
            i64::MAX
        } else {
            i64::try_from(exponent.to_integer(Rounding::Down)?).unwrap_or(i64::MAX).saturating_mul(-base.exponent)
        };
        self.status |= if zeros > most { Status::ROUNDED } else { Status::empty() };
        Ok(Number::new(is_negative, Coefficient::ONE.with_zeros(zeros.min(most))?, -zeros.min(most)))
    }

    /// Squares and multiplies with the few spare digits that the specification asks for.
    fn whole_power(&mut self, base: &Number, exponent: &Number, is_negative: bool) -> Outcome {
        let precision = self.format.precision + exponent.adjusted() + 3 + i64::from(exponent.is_negative);
        let mut working = Self::new(Format { precision, rounding: Rounding::HalfEven, clamps: false, ..self.format });
        let factor = if exponent.is_negative { &working.divide(&Number::ONE, base)? } else { base };
        let (count, mut result) = (exponent.to_integer(Rounding::Down)?.unsigned_abs(), factor.clone());
        if count.bit_len() > 64 {
            reserve(precision.saturating_mul(count.bit_len() as i64 / 64))?;
        }
        for bit in (0..count.bit_len() - 1).rev() {
            result = working.multiply(&result, &result)?;
            if count.bit(bit) {
                result = working.multiply(&result, factor)?;
            }
            if result.coefficient.is_zero() {
                break;
            }
        }
        self.status |= working.status;
        let result = if result.is_infinite() { Number::new(false, Coefficient::ONE, VAST_EXPONENT) } else { result };
        self.fit(Number { is_negative, ..result })
    }

    pub fn modular_power(&mut self, base: &Number, exponent: &Number, modulus: &Number) -> Outcome {
        if let Some(nan) = self.propagate_nan([base, exponent, modulus]) {
            return nan;
        }
        let has_no_power = if exponent.is_zero() { base.is_zero() } else { exponent.is_negative };
        let has_no_modulus = modulus.is_zero() || modulus.adjusted() >= self.format.precision;
        if has_no_power || has_no_modulus || ![base, exponent, modulus].iter().all(|operand| operand.is_integer()) {
            return self.invalid();
        }
        reserve((modulus.adjusted() + 1).saturating_mul(exponent.adjusted() / 16 + 1))?;
        let modulus = modulus.with_sign(false).to_integer(Rounding::Down)?;
        let power = |base: &IBig, exponent: &IBig| int::pow_mod(base, exponent, &modulus).map_err(|_| TooLarge);
        let digits = IBig::from(base.coefficient.shifted(base.exponent.min(0))?.value().clone());
        let residue = digits * power(&10.into(), &base.exponent.max(0).into())?;
        let result = power(&residue, &exponent.to_integer(Rounding::Down)?)?;
        Ok(Number { is_negative: base.is_negative && exponent.is_odd(), ..Number::from(&result) })
    }
}
