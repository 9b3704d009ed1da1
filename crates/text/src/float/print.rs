//! Decimal output. Digits come correctly rounded from `zmij` (the shortest) and `std` (a given number).

use keelback_meter::refusably;

use crate::Result;

/// No double has a non-zero digit beyond this place.
const EXACT_DIGITS: usize = 1100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// The fewest digits that read back as the same number.
    #[default]
    Shortest,
    /// `%f`, with this many decimals.
    Fixed(usize),
    /// `%e`, with this many decimals.
    Exponent(usize),
    /// `%g`, with this many significant digits.
    General(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub notation: Notation,
    /// Keep the point, and `General`'s trailing zeros.
    pub alternate: bool,
    /// Add `.0` to what would look like an integer.
    pub point_zero: bool,
    pub upper_case: bool,
}

impl Style {
    /// Spells `value` without its sign.
    pub fn magnitude(self, value: f64) -> Result<String> {
        let digits = match self.notation {
            Notation::Fixed(digits) | Notation::Exponent(digits) => digits,
            Notation::General(digits) if self.alternate => digits,
            _ => 0,
        };
        let mut out = String::with_capacity(32);
        refusably(|| out.try_reserve(digits.saturating_add(16)))?;
        self.append(&mut out, value.abs());
        Ok(out)
    }

    fn append(self, out: &mut String, value: f64) {
        if !value.is_finite() {
            out.push_str(if value.is_nan() { "nan" } else { "inf" });
        } else {
            match self.notation {
                Notation::Shortest => {
                    let decimal = Decimal::read(zmij::Buffer::new().format_finite(value));
                    self.either(out, &decimal, 16, 0);
                }
                Notation::Fixed(decimals) => {
                    push_fixed(out, value, decimals);
                    out.extend((decimals == 0 && self.alternate).then_some('.'));
                }
                Notation::Exponent(decimals) => {
                    self.scientific(out, &Decimal::rounded(value, decimals + 1), decimals + 1);
                }
                Notation::General(digits) => {
                    let digits = digits.max(1);
                    let widest = digits - usize::from(self.point_zero);
                    self.either(out, &Decimal::rounded(value, digits), widest, if self.alternate { digits } else { 0 });
                }
            }
        }
        if self.upper_case {
            out.make_ascii_uppercase();
        }
    }

    /// Positional notation, unless the number is tiny or has more than `widest` digits before the point.
    fn either(self, out: &mut String, decimal: &Decimal, widest: usize, min_digits: usize) {
        let Decimal { digits, point } = decimal;
        let whole = usize::try_from(*point).unwrap_or(0);
        if *point <= -4 || whole > widest {
            return self.scientific(out, decimal, min_digits);
        }
        let (before, after) = digits.split_at(whole.min(digits.len()));
        out.push_str(before);
        push_zeros(out, whole.max(1) - before.len());
        let trailing = min_digits.saturating_sub(digits.len().max(whole));
        if !after.is_empty() || self.alternate || self.point_zero {
            out.push('.');
            push_zeros(out, usize::try_from(-point).unwrap_or(0));
            out.push_str(after);
            push_zeros(out, trailing.max(usize::from(after.is_empty() && self.point_zero)));
        }
    }

    fn scientific(self, out: &mut String, decimal: &Decimal, min_digits: usize) {
        let (first, rest) = decimal.digits.split_at(1);
        out.push_str(first);
        out.extend((!rest.is_empty() || min_digits > 1 || self.alternate).then_some('.'));
        out.push_str(rest);
        push_zeros(out, min_digits.saturating_sub(decimal.digits.len()));
        let exponent = decimal.point - 1;
        out.push_str(if exponent < 0 { "e-" } else { "e+" });
        push_zeros(out, usize::from(exponent.abs() < 10));
        out.push_str(itoa::Buffer::new().format(exponent.unsigned_abs()));
    }
}

fn push_fixed(out: &mut String, value: f64, decimals: usize) {
    let Some(scaled) = scaled_to_integer(value, decimals) else {
        let exact = decimals.min(EXACT_DIGITS);
        out.push_str(&format!("{value:.exact$}"));
        return push_zeros(out, decimals - exact);
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(scaled);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    out.push_str(if whole.is_empty() { "0" } else { whole });
    out.extend((decimals > 0).then_some('.'));
    push_zeros(out, decimals - fraction.len());
    out.push_str(fraction);
}

/// `value × 10^decimals`, rounded half to even, where 128 bits are enough to find it exactly.
fn scaled_to_integer(value: f64, decimals: usize) -> Option<u64> {
    let bits = value.to_bits();
    let shift = 1075_u64.checked_sub(bits >> 52).filter(|shift| (1..120).contains(shift))?;
    let mantissa = bits & ((1 << 52) - 1) | 1 << 52;
    let product = u128::from(mantissa) * u128::from(10_u64.checked_pow(decimals.try_into().ok()?)?);
    ((product + (1 << (shift - 1)) - 1 + (product >> shift & 1)) >> shift).try_into().ok()
}

fn push_zeros(out: &mut String, count: usize) {
    out.extend(std::iter::repeat_n('0', count));
}

/// `0.digits × 10^point`. The digits have no zeros at either end, except that zero is `0` with its point at 1.
struct Decimal {
    digits: String,
    point: i32,
}

impl Decimal {
    fn rounded(value: f64, digits: usize) -> Self {
        let is_coarse = value.is_normal() && digits <= f64::DIGITS as usize;
        let quick = is_coarse.then(|| Self::read(zmij::Buffer::new().format_finite(value)).shortened(digits)).flatten();
        quick.unwrap_or_else(|| Self::read(&format!("{value:.*e}", digits.min(EXACT_DIGITS) - 1)))
    }

    /// Rounds a number's shortest digits. They lie on the same side of a halfway point as it does, unless they are one.
    fn shortened(mut self, count: usize) -> Option<Self> {
        let last = match self.digits.as_bytes().get(count..).unwrap_or_default() {
            [] => return Some(self),
            [b'5'] => return None,
            [..b'5', ..] => self.digits[..count].trim_end_matches('0').len(),
            _ => {
                self.digits.truncate(self.digits[..count].trim_end_matches('9').len());
                self.point += i32::from(self.digits.is_empty());
                let raised = self.digits.pop().map_or(b'1', |digit| digit as u8 + 1);
                self.digits.push(raised.into());
                return Some(self);
            }
        };
        self.digits.truncate(last);
        Some(self)
    }

    fn read(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = [whole, fraction].concat();
        let Some(first) = digits.find(|digit| digit != '0') else { return Self { digits: "0".into(), point: 1 } };
        digits.truncate(digits.trim_end_matches('0').len());
        digits.drain(..first);
        let exponent: i32 = exponent.parse().expect("a printed float has a decimal exponent");
        Self { digits, point: exponent + whole.len() as i32 - first as i32 }
    }
}

fn append_signed(out: &mut String, value: f64, style: Style, plus: bool) {
    out.extend(if value.is_sign_negative() && !value.is_nan() { Some('-') } else { plus.then_some('+') });
    style.append(out, value.abs());
}

/// `repr(value)`.
pub fn repr(value: f64) -> String {
    let mut buffer = zmij::Buffer::new();
    if (1e-4..1e15).contains(&value.abs()) {
        return buffer.format_finite(value).to_owned();
    }
    let mut out = String::new();
    append_signed(&mut out, value, Style { point_zero: true, ..Style::default() }, false);
    out
}

/// `repr(complex(real, imag))`.
pub fn complex_repr(real: f64, imag: f64) -> String {
    let show_real = real.to_bits() != 0;
    let mut out = String::new();
    if show_real {
        out.push('(');
        append_signed(&mut out, real, Style::default(), false);
    }
    append_signed(&mut out, imag, Style::default(), show_real);
    out.push_str(if show_real { "j)" } else { "j" });
    out
}
