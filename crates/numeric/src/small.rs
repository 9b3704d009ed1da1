//! Integer operations on one word. `None` means that the general path in [`crate::int`] must decide.

use std::cmp::Ordering;

/// Integers up to this magnitude are exact as floats.
const EXACT_IN_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

#[inline(always)]
pub fn div_mod(a: i64, b: i64) -> Option<(i64, i64)> {
    let (quotient, remainder) = (a.checked_div(b)?, a.checked_rem(b)?);
    Some(if remainder != 0 && (remainder ^ b) < 0 { (quotient - 1, remainder + b) } else { (quotient, remainder) })
}

#[inline(always)]
pub fn floor_div(a: i64, b: i64) -> Option<i64> {
    Some(div_mod(a, b)?.0)
}

#[inline(always)]
pub fn modulo(a: i64, b: i64) -> Option<i64> {
    Some(div_mod(a, b)?.1)
}

#[inline(always)]
pub fn true_div(a: i64, b: i64) -> Option<f64> {
    (b != 0 && a.unsigned_abs() <= EXACT_IN_FLOAT && b.unsigned_abs() <= EXACT_IN_FLOAT).then(|| a as f64 / b as f64)
}

#[inline(always)]
pub fn shl(a: i64, count: i64) -> Option<i64> {
    let shifted = a.checked_shl(u32::try_from(count).ok()?)?;
    (shifted >> count == a).then_some(shifted)
}

#[inline(always)]
pub fn shr(a: i64, count: i64) -> Option<i64> {
    (count >= 0).then(|| a >> count.min(63))
}

#[inline]
pub fn pow(base: i64, exponent: i64) -> Option<i64> {
    base.checked_pow(u32::try_from(exponent).ok()?)
}

/// Compares exactly; `None` if `b` is a NaN.
#[inline]
pub fn compare_float(a: i64, b: f64) -> Option<Ordering> {
    // Rounding is monotonic, so it can only blur a difference into a tie.
    match (a as f64).partial_cmp(&b)? {
        Ordering::Equal => Some(i128::from(a).cmp(&(b as i128))),
        unequal => Some(unequal),
    }
}

/// Truncates towards zero.
#[inline]
pub fn from_float(value: f64) -> Option<i64> {
    (value.abs() < i64::MAX as f64).then_some(value as i64)
}

/// `n! / (n - k)!`, for `0 <= k <= n`.
#[inline]
pub fn permutations(n: i64, k: i64) -> Option<i64> {
    (0..=n).contains(&k).then(|| (0..k).try_fold(1i64, |product, i| product.checked_mul(n - i)))?
}

#[inline]
pub fn combinations(n: i64, k: i64) -> Option<i64> {
    let k = k.min(n.checked_sub(k)?);
    if !(0..64).contains(&k) {
        return None;
    }
    // Each partial result is itself a binomial coefficient, so the divisions are exact, and one serves several factors.
    let (mut ways, mut divisor) = (1_u128, 1_u64);
    for (above, below) in (1..=k).map(|i| ((n - k + i) as u128, i as u64)) {
        if ways >> 64 != 0 || divisor >> 57 != 0 {
            (ways, divisor) = (u64::try_from(ways / u128::from(divisor)).ok()?.into(), 1);
        }
        (ways, divisor) = (ways * above, divisor * below);
    }
    (ways / u128::from(divisor)).try_into().ok()
}

#[inline]
pub fn isqrt(n: i64) -> Option<i64> {
    // Below 2⁵², a correctly rounded root never rounds up to the next integer.
    if (0..1 << 52).contains(&n) { Some((n as f64).sqrt() as i64) } else { n.checked_isqrt() }
}

pub fn gcd(a: i64, b: i64) -> u64 {
    if a == 0 && b == 0 { 0 } else { crate::ops::Gcd::gcd(a.unsigned_abs(), b.unsigned_abs()) }
}

#[inline]
pub fn lcm(a: i64, b: i64) -> Option<i64> {
    (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs())?.try_into().ok()
}
