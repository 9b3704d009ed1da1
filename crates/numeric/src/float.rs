//! Float operations where Python asks for more than IEEE 754 gives.

use crate::{Complex, Error, IBig, Result, complex};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The exponent of the smallest subnormal.
pub(crate) const LEAST_EXPONENT: i32 = f64::MIN_EXP - f64::MANTISSA_DIGITS as i32;

#[inline]
pub fn true_div(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 { Err(Error::DivisionByZero) } else { Ok(a / b) }
}

#[inline]
pub fn floor_div(a: f64, b: f64) -> Result<f64> {
    Ok(div_mod(a, b)?.0)
}

/// The remainder has the sign of `b`.
#[inline]
pub fn modulo(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 {
        return Err(Error::DivisionByZero);
    }
    Ok(towards_divisor(a % b, b).0)
}

pub fn div_mod(a: f64, b: f64) -> Result<(f64, f64)> {
    let truncated = a % b;
    let (remainder, borrow) = towards_divisor(truncated, b);
    let quotient = true_div(a - truncated, b)? - borrow;
    if quotient == 0.0 {
        return Ok((0f64.copysign(a / b), remainder));
    }
    // The quotient is an integer but for rounding, so take the nearest.
    let floor = quotient.floor();
    Ok((if quotient - floor > 0.5 { floor + 1.0 } else { floor }, remainder))
}

/// Gives a truncated remainder the divisor's sign, and says what that takes from the quotient.
#[inline]
fn towards_divisor(remainder: f64, divisor: f64) -> (f64, f64) {
    if remainder == 0.0 {
        (0f64.copysign(divisor), 0.0)
    } else if (remainder < 0.0) != (divisor < 0.0) {
        (remainder + divisor, 1.0)
    } else {
        (remainder, 0.0)
    }
}

/// A negative number to a fractional power is complex.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    Real(f64),
    Complex(Complex),
}

#[inline]
pub fn pow(base: f64, exponent: f64) -> Result<Power> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(Power::Real(result))
    } else if base == 0.0 {
        Err(Error::ZeroToNegativePower)
    } else if result.is_nan() {
        complex::pow(base.into(), exponent.into()).map(Power::Complex)
    } else {
        Err(Error::OutOfRange)
    }
}

/// `round(value, digits)`: the exact value, rounded half to even in decimal.
pub fn round(value: f64, digits: i64) -> Result<f64> {
    if !value.is_finite() || digits > 323 {
        return Ok(value);
    }
    if digits < -308 {
        return Ok(0.0 * value);
    }
    if let Some(rounded) = round_by_scaling(value, digits) {
        return Ok(rounded);
    }
    let (numerator, denominator) = as_ratio(value);
    let scale = IBig::from(10).pow(digits.unsigned_abs() as usize);
    let rounded = if digits >= 0 {
        crate::int::true_div(&crate::int::div_nearest(&(numerator * &scale), &denominator), &scale)
    } else {
        crate::int::to_float(&(crate::int::div_nearest(&numerator, &(denominator * &scale)) * scale))
    };
    rounded.map(|rounded| rounded.copysign(value)).map_err(|_| Error::RoundedTooLarge)
}

/// Scaling by an exact power of ten errs by half an ulp, which matters only if it lands on a tie.
fn round_by_scaling(value: f64, digits: i64) -> Option<f64> {
    let scale = (0..=15).contains(&digits).then(|| 10u64.pow(digits as u32) as f64)?;
    let scaled = value * scale;
    let nearest = scaled.round_ties_even();
    (scaled.abs() < (1u64 << FRACTION_BITS) as f64 && (scaled - nearest).abs() != 0.5).then(|| nearest / scale)
}

/// A finite `value` as a fraction in lowest terms.
pub fn as_ratio(value: f64) -> (IBig, IBig) {
    let (mantissa, exponent) = decompose(value);
    if mantissa == 0 {
        return (IBig::ZERO, IBig::ONE);
    }
    let zeros = mantissa.trailing_zeros();
    let (odd, exponent) = ((mantissa >> zeros) as i64, exponent + zeros as i32);
    let numerator = IBig::from(if value < 0.0 { -odd } else { odd });
    (numerator << exponent.max(0) as usize, IBig::ONE << (-exponent).max(0) as usize)
}

/// The magnitude of a finite `value` as `mantissa * 2 ** exponent`.
pub fn decompose(value: f64) -> (u64, i32) {
    let bits = value.abs().to_bits();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    match (bits >> FRACTION_BITS) as i32 {
        0 => (fraction, LEAST_EXPONENT),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1 + LEAST_EXPONENT),
    }
}

/// `mantissa * 2 ** exponent`, rounded once, half to even. Infinite if it is too large.
pub fn compose(mantissa: u64, exponent: i64) -> f64 {
    if mantissa == 0 {
        return 0.0;
    }
    let top = exponent.saturating_add(i64::from(u64::BITS - mantissa.leading_zeros()));
    if top > i64::from(f64::MAX_EXP) {
        return f64::INFINITY;
    }
    if top < i64::from(LEAST_EXPONENT) {
        return 0.0;
    }
    let unit = (top - i64::from(f64::MANTISSA_DIGITS)).max(LEAST_EXPONENT.into());
    // Fixed point, with the bits to drop in the low word.
    let fixed = u128::from(mantissa) << (64 + exponent - unit);
    let (kept, dropped) = ((fixed >> 64) as u64, fixed as u64);
    let rounded = kept + u64::from(dropped > (1 << 63) - (kept & 1));
    // The leading bit, and any carry from rounding, add themselves to the exponent field.
    f64::from_bits((((unit - i64::from(LEAST_EXPONENT)) as u64) << FRACTION_BITS) + rounded)
}
