//! Python's integer semantics on [`IBig`].
//!
//! `+`, `-`, `*`, `&`, `|`, `^`, `!` and comparison on `IBig` are Python's already; its `/` and `%` are not.
//! An operation whose result can dwarf its operands asks a [`Reserve`] first, because `IBig` panics when it cannot
//! allocate.

mod bytes;
mod counting;
mod floats;
mod paced;
mod text;

pub use bytes::{Endian, from_bytes, write_bytes};
pub use counting::{combinations, permutations};
pub use floats::{compare_float, frexp, from_float, to_float, true_div};
pub use paced::Pace;
pub use text::{ParseError, parse, to_decimal, to_radix};

use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::{BitTest, DivRem, Gcd, SquareRoot, UnsignedAbs};

use crate::{Error, IBig, Result, Sign, UBig};

/// Says whether this many bytes may be allocated.
pub type Reserve<'a> = &'a dyn Fn(usize) -> bool;

/// Multiplying needs a few times the result's size as scratch space.
const SCRATCH_FACTOR: usize = 4;

#[inline]
pub fn is_negative(value: &IBig) -> bool {
    value.sign() == Sign::Negative
}

/// The number of bits in the magnitude.
#[inline]
pub fn bit_length(value: &IBig) -> usize {
    let words = value.as_sign_words().1;
    words.last().map_or(0, |top| words.len() * 64 - top.leading_zeros() as usize)
}

#[inline(always)]
pub fn to_i128(value: &IBig) -> Option<i128> {
    let (sign, magnitude) = match value.as_sign_words() {
        (_, []) => return Some(0),
        (sign, &[low]) => (sign, i128::from(low)),
        (sign, &[low, high]) => (sign, i128::from(i64::try_from(high).ok()?) << 64 | i128::from(low)),
        _ => return None,
    };
    Some(if sign == Sign::Negative { -magnitude } else { magnitude })
}

/// The number of ones in the magnitude.
pub fn bit_count(value: &IBig) -> usize {
    value.as_sign_words().1.iter().map(|word| word.count_ones() as usize).sum()
}

/// The bytes that `value` owns outside itself.
#[inline]
pub fn heap_size(value: &IBig) -> usize {
    let words = value.as_sign_words().1;
    if words.len() > 2 { size_of_val(words) } else { 0 }
}

/// Checks that a product of `bits` bits can be computed.
pub fn reserve_product(bits: usize, reserve: Reserve<'_>) -> Result<()> {
    if reserve(bits / 8 * SCRATCH_FACTOR) { Ok(()) } else { Err(Error::OutOfMemory) }
}

#[inline]
pub fn mul(a: &IBig, b: &IBig, reserve: Reserve<'_>) -> Result<IBig> {
    reserve_product(bit_length(a) + bit_length(b), reserve)?;
    Ok(a * b)
}

pub fn div_mod(a: &IBig, b: &IBig) -> Result<(IBig, IBig)> {
    let (quotient, remainder) = a.div_rem(divisor(b)?);
    Ok(if opposes(&remainder, b) { (quotient - IBig::ONE, remainder + b) } else { (quotient, remainder) })
}

pub fn floor_div(a: &IBig, b: &IBig) -> Result<IBig> {
    match quotient_from_leading_bits(a, b) {
        Some(quotient) if a.sign() == b.sign() => Ok(quotient.into()),
        Some(quotient) => Ok(!IBig::from(quotient)),
        None => Ok(div_mod(a, b)?.0),
    }
}

pub fn modulo(a: &IBig, b: &IBig) -> Result<IBig> {
    let remainder = a % divisor(b)?;
    Ok(if opposes(&remainder, b) { remainder + b } else { remainder })
}

fn divisor(value: &IBig) -> Result<&IBig> {
    if value.is_zero() { Err(Error::DivisionByZero) } else { Ok(value) }
}

fn opposes(remainder: &IBig, divisor: &IBig) -> bool {
    !remainder.is_zero() && remainder.sign() != divisor.sign()
}

/// The quotient of two long magnitudes, in constant time, if their leading bits settle it and show it inexact.
fn quotient_from_leading_bits(a: &IBig, b: &IBig) -> Option<u128> {
    let dropped = bit_length(a).max(bit_length(b)).checked_sub(127)?;
    let (a, b) = (bits_from(a, dropped), bits_from(b, dropped));
    let quotient = a.checked_div(b)?;
    // The true ratio lies strictly between a / (b + 1) and (a + 1) / b.
    (a > 0 && a - quotient * b >= quotient).then_some(quotient)
}

/// The 128 bits of the magnitude that start at bit `start`.
fn bits_from(value: &IBig, start: usize) -> u128 {
    let words = value.as_sign_words().1;
    let word = |index: usize| u128::from(words.get(start / 64 + index).copied().unwrap_or(0));
    let offset = (start % 64) as u32;
    (word(0) | word(1) << 64) >> offset | word(2).unbounded_shl(128 - offset)
}

/// `a / b` to the nearest integer, ties to even. `b` is positive.
pub fn div_nearest(a: &IBig, b: &IBig) -> IBig {
    let (quotient, remainder) = a.unsigned_abs().div_rem(b.unsigned_abs());
    let round_up = (remainder << 1) + UBig::from(quotient.bit(0)) > b.unsigned_abs();
    IBig::from_parts(a.sign(), quotient + UBig::from(round_up))
}

/// `round(value, digits)`.
pub fn round(value: &IBig, digits: i64) -> IBig {
    if digits >= 0 {
        return value.clone();
    }
    let zeros = digits.unsigned_abs() as usize;
    if zeros > bit_length(value) {
        return IBig::ZERO;
    }
    let unit = IBig::from(10).pow(zeros);
    div_nearest(value, &unit) * unit
}

pub fn shl(value: &IBig, count: &IBig, reserve: Reserve<'_>) -> Result<IBig> {
    let count = shift_count(count)?;
    if value.is_zero() {
        return Ok(IBig::ZERO);
    }
    let bits = count.checked_add(bit_length(value)).filter(|&bits| isize::try_from(bits).is_ok());
    if reserve(bits.ok_or(Error::TooManyDigits)? / 7) { Ok(value << count) } else { Err(Error::OutOfMemory) }
}

pub fn shr(value: &IBig, count: &IBig) -> Result<IBig> {
    Ok(value >> shift_count(count)?.min(bit_length(value)))
}

fn shift_count(count: &IBig) -> Result<usize> {
    if is_negative(count) { Err(Error::NegativeShift) } else { Ok(usize::try_from(count).unwrap_or(usize::MAX)) }
}

/// `base ** exponent` for an exponent that is not negative.
pub fn pow(base: &IBig, exponent: &IBig, reserve: Reserve<'_>) -> Result<IBig> {
    if bit_length(base) <= 1 && !exponent.is_zero() {
        return Ok(base.pow(if exponent.bit(0) { 1 } else { 2 }));
    }
    let exponent = usize::try_from(exponent).map_err(|_| Error::OutOfMemory)?;
    reserve_product(bit_length(base).saturating_mul(exponent), reserve)?;
    Ok(base.pow(exponent))
}

/// `pow(base, exponent, modulus)`. A negative exponent inverts the base.
pub fn pow_mod(base: &IBig, exponent: &IBig, modulus: &IBig) -> Result<IBig> {
    match bit_length(modulus) {
        0 => return Err(Error::ZeroModulus),
        1 => return Ok(IBig::ZERO),
        _ => {}
    }
    let ring = ConstDivisor::new(modulus.unsigned_abs());
    let mut base = ring.reduce(base.clone());
    if is_negative(exponent) {
        base = base.inv().ok_or(Error::NotInvertible)?;
    }
    let residue = IBig::from(base.pow(&exponent.unsigned_abs()).residue());
    Ok(if opposes(&residue, modulus) { residue + modulus } else { residue })
}

/// `None` for a negative value.
pub fn isqrt(value: &IBig) -> Option<IBig> {
    Some(value.as_ubig()?.sqrt().into())
}

pub fn gcd(a: &IBig, b: &IBig) -> IBig {
    if a.is_zero() && b.is_zero() { IBig::ZERO } else { a.gcd(b).into() }
}
