//! `float.hex` and `float.fromhex`.

use crate::ops::{Ends, strip};
use crate::{Error, Result};

const FRACTION_BITS: u32 = 52;
/// The power of two of the smallest subnormal.
const MIN_EXPONENT: i64 = -1074;

pub fn to_hex(value: f64) -> String {
    if !value.is_finite() {
        return super::repr(value);
    }
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let bits = value.abs().to_bits();
    match (bits >> FRACTION_BITS, bits & ((1 << FRACTION_BITS) - 1)) {
        (0, 0) => format!("{sign}0x0.0p+0"),
        (0, fraction) => format!("{sign}0x0.{fraction:013x}p-1022"),
        (biased, fraction) => format!("{sign}0x1.{fraction:013x}p{:+}", biased as i64 - 1023),
    }
}

pub fn from_hex(text: &[u8]) -> Result<f64> {
    let (negative, text) = split_sign(strip(text, None, Ends::Both));
    let magnitude = match &text.to_ascii_lowercase()[..] {
        b"inf" | b"infinity" => f64::INFINITY,
        b"nan" => f64::NAN,
        text => {
            let number = read(text).ok_or_else(|| Error::Value("invalid hexadecimal floating-point string".into()))?;
            number.round().ok_or(Error::Overflow("hexadecimal value too large to represent as a float"))?
        }
    };
    Ok(if negative { -magnitude } else { magnitude })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// `mantissa × 2^exponent`. The lowest bit of a full mantissa is set if any dropped bit was.
struct Binary {
    mantissa: u64,
    exponent: i64,
}

fn read(text: &[u8]) -> Option<Binary> {
    let mut parts = text.strip_prefix(b"0x").unwrap_or(text).splitn(2, |&byte| byte == b'p');
    let mut digits = parts.next()?.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (digits.next()?, digits.next().unwrap_or_default());
    let exponent = parts.next().map_or(Some(0), read_exponent)? - 4 * fraction.len() as i64;
    let mut number = Binary { mantissa: 0, exponent };
    for &byte in whole.iter().chain(fraction) {
        let digit = u64::from(char::from(byte).to_digit(16)?);
        if number.mantissa >> 60 == 0 {
            number.mantissa = number.mantissa << 4 | digit;
        } else {
            number.mantissa |= u64::from(digit != 0);
            number.exponent += 4;
        }
    }
    (whole.len() + fraction.len() > 0).then_some(number)
}

fn read_exponent(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    let push =
        |total: i64, &byte: &u8| byte.is_ascii_digit().then(|| (total * 10 + i64::from(byte & 0xf)).min(1 << 56));
    let size = digits.iter().try_fold(0, push).filter(|_| !digits.is_empty())?;
    Some(if negative { -size } else { size })
}

impl Binary {
    /// Rounds half to even, or gives `None` on overflow.
    fn round(self) -> Option<f64> {
        let Some(top_bit) = self.mantissa.checked_ilog2() else { return Some(0.0) };
        let top = self.exponent + i64::from(top_bit);
        if top > 1023 {
            return None;
        }
        let last = (top - i64::from(FRACTION_BITS)).max(MIN_EXPONENT);
        let wide = u128::from(self.mantissa);
        let kept = match (last - self.exponent).min(100) {
            dropped @ ..=0 => wide << -dropped,
            dropped => (wide + (1 << (dropped - 1)) - 1 + (wide >> dropped & 1)) >> dropped,
        };
        // The leading bit, and any carry from rounding, add to the exponent field.
        let value = f64::from_bits((((last - MIN_EXPONENT) as u64) << FRACTION_BITS) + kept as u64);
        value.is_finite().then_some(value)
    }
}
