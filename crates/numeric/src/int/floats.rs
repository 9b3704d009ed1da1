//! Between integers and floats. Every result is correctly rounded.

use std::cmp::Ordering;

use dashu_int::ops::{DivRem, UnsignedAbs};

use super::{bit_length, bits_from, is_negative};
use crate::{Error, IBig, Result, float, small};

pub fn to_float(value: &IBig) -> Result<f64> {
    let (mantissa, exponent) = leading_word(value);
    signed(float::compose(mantissa, exponent as i64), is_negative(value)).ok_or(Error::IntTooLargeForFloat)
}

/// A nonzero magnitude as `fraction * 2 ** exponent`, with the fraction from a half up to but not including one.
pub fn frexp(value: &IBig) -> (f64, usize) {
    let (mantissa, dropped) = leading_word(value);
    let bits = bit_length(value);
    let fraction = float::compose(mantissa, -((bits - dropped) as i64));
    if fraction == 1.0 { (0.5, bits + 1) } else { (fraction, bits) }
}

/// The top 64 bits, the last of them set if any below it is, and how many were dropped.
fn leading_word(value: &IBig) -> (u64, usize) {
    let dropped = bit_length(value).saturating_sub(64);
    let inexact = value.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    (bits_from(value, dropped) as u64 | u64::from(inexact), dropped)
}

fn signed(magnitude: f64, negative: bool) -> Option<f64> {
    magnitude.is_finite().then_some(if negative { -magnitude } else { magnitude })
}

/// Truncates towards zero.
pub fn from_float(value: f64) -> Result<IBig> {
    match small::from_float(value) {
        Some(small) => Ok(small.into()),
        None if value.is_nan() => Err(Error::NanToInt),
        None if value.is_infinite() => Err(Error::InfinityToInt),
        None => Ok(float::as_ratio(value).0),
    }
}

/// Compares exactly; `None` if `b` is a NaN.
pub fn compare_float(a: &IBig, b: f64) -> Option<Ordering> {
    match from_float(b) {
        Ok(whole) => Some(a.cmp(&whole).then(0f64.partial_cmp(&b.fract())?)),
        Err(_) => 0f64.partial_cmp(&b),
    }
}

pub fn true_div(a: &IBig, b: &IBig) -> Result<f64> {
    if b.is_zero() {
        return Err(Error::DivisionByZero);
    }
    // Scale so that the quotient has 63 or 64 bits.
    let exponent = bit_length(a) as i64 - bit_length(b) as i64 - 63;
    let dividend = a.unsigned_abs() << (-exponent).max(0) as usize;
    let (quotient, remainder) = dividend.div_rem(b.unsigned_abs() << exponent.max(0) as usize);
    let mantissa = quotient.as_words().first().copied().unwrap_or(0) | u64::from(!remainder.is_zero());
    signed(float::compose(mantissa, exponent), a.sign() != b.sign()).ok_or(Error::QuotientTooLargeForFloat)
}
