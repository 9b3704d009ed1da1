//! `exp` and `ln` on binary fixed-point numbers: integers with `bits` bits after the point.
//!
//! Each result is within a few units of its last place.

use std::sync::LazyLock;

use keelback_numeric::IBig;

use super::coefficient::power_of_ten;
use super::{Number, Outcome};

/// Spare bits, which soak up the errors of a series' terms.
const GUARD: usize = 24;

pub fn from_decimal(number: &Number, bits: usize) -> Outcome<IBig> {
    let (scaled, unit) = (number.signed_coefficient() << bits, power_of_ten(number.exponent.abs())?);
    Ok(if number.exponent < 0 { scaled / &*unit } else { scaled * &*unit })
}

/// For `x` below 4 in size. It is halved until the series is short, and the sum is squared as often.
pub fn exp(x: &IBig, bits: usize) -> IBig {
    let halvings = bits.isqrt();
    let working = bits + halvings + GUARD;
    let x = x << GUARD;
    let (mut sum, mut term) = (IBig::ONE << working, x.clone());
    for index in 2u64.. {
        sum += &term;
        term = ((term * &x) >> working) / index;
        if term.is_zero() {
            break;
        }
    }
    (0..halvings).fold(sum, |power, _| (&power * &power) >> working) >> (halvings + GUARD)
}

/// For `x` from a tenth to ten. A rough logarithm leaves a ratio so near to 1 that its own series is short.
fn ln_of_moderate(x: &IBig, bits: usize) -> IBig {
    let (x, working) = (x << GUARD, bits + GUARD);
    let rough = if working < 600 {
        let leading = i64::try_from(&x >> (working - 50)).unwrap_or_default() as f64 / 2f64.powi(50);
        IBig::from((leading.ln() * 2f64.powi(50)) as i64) << (working - 50)
    } else {
        let dropped = working - working / 6;
        ln_of_moderate(&(&x >> dropped), working / 6) << dropped
    };
    let estimate = exp(&rough, working);
    let mut power = ((&x - &estimate) << working) / (x + estimate);
    let (square, mut atanh) = ((&power * &power) >> working, IBig::ZERO);
    for odd in (1u64..).step_by(2) {
        let term = &power / odd;
        if term.is_zero() {
            break;
        }
        atanh += term;
        power = (power * &square) >> working;
    }
    (rough + (atanh << 1)) >> GUARD
}

pub fn ln_10(bits: usize) -> IBig {
    const KNOWN_BITS: usize = 1024;
    let compute = |bits| ln_of_moderate(&(IBig::from(10) << bits), bits);
    static KNOWN: LazyLock<IBig> = LazyLock::new(|| ln_of_moderate(&(IBig::from(10) << KNOWN_BITS), KNOWN_BITS));
    if bits <= KNOWN_BITS { &*KNOWN >> (KNOWN_BITS - bits) } else { compute(bits) }
}

/// Of the magnitude of a finite number other than zero.
pub fn ln(number: &Number, bits: usize) -> Outcome<IBig> {
    let tens = if number.adjusted() == -1 { 0 } else { number.adjusted() };
    let moderate = Number::new(false, number.coefficient.clone(), number.exponent - tens);
    let logarithm = ln_of_moderate(&from_decimal(&moderate, bits)?, bits);
    Ok(if tens == 0 { logarithm } else { logarithm + ((ln_10(bits + 64) * tens) >> 64) })
}
