//! A natural number, seen as decimal digits.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;
use std::f64::consts::LOG10_2;
use std::sync::OnceLock;

use keelback_builtins::numbers::can_allocate;
use keelback_numeric::UBig;
use keelback_numeric::ops::{BitTest, DivRem};

use super::Outcome;

/// Every number of this many digits fits a `u128`, and so does the sum of two.
pub const SMALL_DIGITS: i64 = 38;

pub static SMALL_POWERS: [u128; SMALL_DIGITS as usize + 1] = {
    let (mut powers, mut index) = ([1; _], 1);
    while index <= SMALL_DIGITS as usize {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// There is not the memory for a result.
pub struct TooLarge;

thread_local! {
    static MOST_DIGITS: Cell<i64> = const { Cell::new(i64::MAX) };
}

/// An operation cannot be interrupted, so a caller that must be able to stop has long ones refused instead.
#[inline(always)]
pub fn limit_digits(is_limited: bool) {
    MOST_DIGITS.set(if is_limited { 1 << 17 } else { i64::MAX });
}

/// Checks that there is room, and time, to work on numbers of this many digits.
pub fn reserve(digits: i64) -> Outcome<()> {
    let has_room = || can_allocate((digits as usize).saturating_mul(3));
    if digits < 1 << 17 || digits < MOST_DIGITS.get() && has_room() { Ok(()) } else { Err(TooLarge) }
}

fn known_power(exponent: usize) -> Cow<'static, UBig> {
    static POWERS: [OnceLock<UBig>; 1100] = [const { OnceLock::new() }; _];
    let compute = || UBig::from(5u8).pow(exponent) << exponent;
    POWERS.get(exponent).map_or_else(|| Cow::Owned(compute()), |power| Cow::Borrowed(power.get_or_init(compute)))
}

pub fn power_of_ten(exponent: i64) -> Outcome<Cow<'static, UBig>> {
    reserve(exponent).map(|()| known_power(exponent as usize))
}

#[inline(always)]
pub fn small_div_rem(dividend: u128, divisor: u128) -> (u128, u128) {
    let quotient = match (u64::try_from(dividend), u64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) => (dividend / divisor).into(),
        _ => dividend / divisor,
    };
    (quotient, dividend - quotient * divisor)
}

#[inline(always)]
pub fn count_digits(value: u128) -> i64 {
    let estimate = ((128 - (value | 1).leading_zeros() as usize) * 1233) >> 12;
    estimate as i64 + i64::from((value | 1) >= SMALL_POWERS[estimate])
}

/// What was cut off a number, beside half a unit in the last place that is left.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Excess {
    Nothing,
    BelowHalf,
    Half,
    AboveHalf,
}

impl Excess {
    #[inline(always)]
    pub fn new(is_zero: bool, beside_half: Ordering) -> Self {
        match beside_half {
            _ if is_zero => Self::Nothing,
            Ordering::Less => Self::BelowHalf,
            Ordering::Equal => Self::Half,
            Ordering::Greater => Self::AboveHalf,
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Coefficient {
    value: UBig,
    /// One for zero.
    digits: i64,
}

impl From<u128> for Coefficient {
    #[inline(always)]
    fn from(value: u128) -> Self {
        Self { value: value.into(), digits: count_digits(value) }
    }
}

impl From<UBig> for Coefficient {
    #[inline]
    fn from(value: UBig) -> Self {
        match *value.as_words() {
            [.., _, low, high] => {
                let shift = (value.as_words().len() - 2) * 64;
                let logarithm = (high as f64 * 2f64.powi(64) + low as f64).log10() + shift as f64 * LOG10_2;
                // Only a number very near a power of ten needs to be compared with it.
                let nearest = (logarithm + 0.5) as i64;
                let is_near = (logarithm - nearest as f64).abs() < 1e-13 * logarithm;
                let reaches =
                    if is_near { value >= *known_power(nearest as usize) } else { logarithm > nearest as f64 };
                Self { value, digits: nearest + i64::from(reaches) }
            }
            _ => u128::try_from(&value).unwrap_or_default().into(),
        }
    }
}

impl Coefficient {
    pub const ZERO: Self = Self { value: UBig::ZERO, digits: 1 };
    pub const ONE: Self = Self { value: UBig::ONE, digits: 1 };

    pub fn nines(count: i64) -> Outcome<Self> {
        Ok(Self { value: &*power_of_ten(count)? - UBig::ONE, digits: count })
    }

    /// `digits` are ASCII.
    pub fn parse(digits: impl Iterator<Item = u8> + Clone) -> Self {
        let push = |total: u128, digit| (total < SMALL_POWERS[37]).then(|| total * 10 + u128::from(digit - b'0'));
        digits.clone().try_fold(0, push).map_or_else(
            || digits.map(char::from).collect::<String>().parse::<UBig>().unwrap_or_default().into(),
            Self::from,
        )
    }

    #[inline]
    pub fn with_text<R>(&self, read: impl FnOnce(&str) -> R) -> R {
        match self.small().map(|small| u64::try_from(small).map_err(|_| small)) {
            Some(Ok(word)) => read(itoa::Buffer::new().format(word)),
            Some(Err(small)) => read(itoa::Buffer::new().format(small)),
            None => read(&self.value.to_string()),
        }
    }

    #[inline(always)]
    pub fn value(&self) -> &UBig {
        &self.value
    }

    #[inline(always)]
    pub fn digits(&self) -> i64 {
        self.digits
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.value.is_zero()
    }

    pub fn is_odd(&self) -> bool {
        self.value.bit(0)
    }

    pub fn is_multiple_of_five(&self) -> bool {
        // 2⁶⁴ leaves 1 when divided by 5.
        self.value.as_words().iter().map(|word| word % 5).sum::<u64>() % 5 == 0
    }

    #[inline(always)]
    pub fn small(&self) -> Option<u128> {
        self.small_with_zeros(0)
    }

    #[inline(always)]
    pub fn small_with_zeros(&self, count: i64) -> Option<u128> {
        let value = u128::try_from(&self.value).ok().filter(|_| self.digits + count <= SMALL_DIGITS)?;
        Some(if count == 0 { value } else { value * SMALL_POWERS[count as usize] })
    }

    /// Times a power of ten.
    #[inline]
    pub fn with_zeros(&self, count: i64) -> Outcome<Self> {
        let value = match self.small_with_zeros(count) {
            _ if self.is_zero() || count == 0 => return Ok(self.clone()),
            Some(small) => small.into(),
            None => &self.value * &*power_of_ten(count)?,
        };
        Ok(Self { value, digits: self.digits + count })
    }

    #[inline]
    pub fn plus_one(self) -> Self {
        self.small().map_or_else(|| (self.value + UBig::ONE).into(), |small| (small + 1).into())
    }

    /// Drops the last `count` digits, of which there is at least one.
    #[inline]
    pub fn cut(&self, count: i64) -> (Self, Excess) {
        if count > self.digits {
            return (Self::ZERO, Excess::new(self.is_zero(), Ordering::Less));
        }
        let (value, excess) = if let Some(small) = self.small() {
            let unit = SMALL_POWERS[count as usize];
            let (kept, rest) = small_div_rem(small, unit);
            (kept.into(), Excess::new(rest == 0, rest.cmp(&(unit / 2))))
        } else {
            let unit = known_power(count as usize);
            let (kept, rest) = (&self.value).div_rem(&*unit);
            (kept, Excess::new(rest.is_zero(), (rest << 1).cmp(&unit)))
        };
        (Self { value, digits: (self.digits - count).max(1) }, excess)
    }

    /// Adds zeros, or drops digits if `count` is negative.
    pub fn shifted(&self, count: i64) -> Outcome<Self> {
        if count < 0 { Ok(self.cut(-count).0) } else { self.with_zeros(count) }
    }

    pub fn last(&self, count: i64) -> Self {
        if count >= self.digits { self.clone() } else { (&self.value % &*known_power(count as usize)).into() }
    }

    /// Drops up to `most` zeros from the end, and counts them.
    pub fn trim(&mut self, most: i64) -> i64 {
        let most = most.min(self.value.trailing_zeros().unwrap_or(0) as i64);
        let (mut dropped, mut step) = (0, most);
        while step > 0 {
            if let (shorter, Excess::Nothing) = self.cut(step) {
                (*self, dropped) = (shorter, dropped + step);
                step = step.min(most - dropped);
            } else {
                step /= 2;
            }
        }
        dropped
    }
}
