//! CPython's numeric hashes. Equal numbers hash alike because each is reduced modulo the prime 2⁶¹ − 1.

use crate::{IBig, Sign, float as floats};

pub const BITS: u32 = 61;
pub const MODULUS: u64 = (1 << BITS) - 1;
pub const INFINITY: i64 = 314_159;
pub const IMAGINARY: i64 = 1_000_003;

#[inline]
pub fn int(value: i64) -> i64 {
    if (value as u64) < MODULUS { value } else { signed(value.unsigned_abs() % MODULUS, value < 0) }
}

pub fn big(value: &IBig) -> i64 {
    let (sign, words) = value.as_sign_words();
    let residue = words.iter().rev().fold(0, |high, &word| (times_power_of_two(high, 64) + word % MODULUS) % MODULUS);
    signed(residue, sign == Sign::Negative)
}

/// `None` for a NaN, which hashes by identity.
pub fn float(value: f64) -> Option<i64> {
    if !value.is_finite() {
        return value.is_infinite().then_some(if value < 0.0 { -INFINITY } else { INFINITY });
    }
    let (mantissa, exponent) = floats::decompose(value);
    Some(signed(times_power_of_two(mantissa, exponent), value < 0.0))
}

/// Combines the hashes of a complex number's parts.
pub fn complex(real: i64, imaginary: i64) -> i64 {
    not_minus_one(real.wrapping_add(IMAGINARY.wrapping_mul(imaginary)))
}

/// Modulo 2⁶¹ − 1, doubling is a rotation of 61 bits.
fn times_power_of_two(residue: u64, exponent: i32) -> u64 {
    let turn = exponent.rem_euclid(BITS as i32) as u32;
    ((residue << turn) & MODULUS) | (residue >> (BITS - turn))
}

#[inline]
fn signed(residue: u64, negative: bool) -> i64 {
    not_minus_one(if negative { -(residue as i64) } else { residue as i64 })
}

#[inline]
fn not_minus_one(hash: i64) -> i64 {
    if hash == -1 { -2 } else { hash }
}
