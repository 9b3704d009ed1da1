//! Arithmetic that can be stopped.
//!
//! `IBig`'s operations cannot, so long ones are put together from pieces of a few milliseconds. That gives up its
//! fastest algorithms, which is why only an interpreter that a host can stop has a pace.

use dashu_int::ops::{Abs, BitTest, DivRem};

use super::{ParseError, Reserve, bit_length, is_negative, opposes, reserve_product};
use crate::{Error, IBig, Result};

#[derive(Clone, Copy)]
pub struct Pace<'a> {
    /// Says whether to go on.
    pub check: &'a dyn Fn() -> bool,
    pub reserve: Reserve<'a>,
    /// The most bits that are multiplied or divided in one go.
    pub piece: usize,
}

/// The low `bits` bits of a number that is not negative, and the rest.
fn split(value: &IBig, bits: usize) -> (IBig, IBig) {
    let high = value >> bits;
    (value - (&high << bits), high)
}

impl Pace<'_> {
    pub const WHOLE: usize = usize::MAX;
    pub const PIECE: usize = 1 << 19;

    fn step(self) -> Result<()> {
        if (self.check)() { Ok(()) } else { Err(Error::Stopped) }
    }

    #[inline]
    fn is_short(self, value: &IBig) -> bool {
        bit_length(value) <= self.piece
    }

    /// For algorithms whose time is quadratic.
    fn is_very_short(self, value: &IBig) -> bool {
        bit_length(value) <= self.piece / 8
    }

    #[inline]
    pub fn mul(self, a: &IBig, b: &IBig) -> Result<IBig> {
        reserve_product(bit_length(a) + bit_length(b), self.reserve)?;
        if self.is_short(a) && self.is_short(b) { Ok(a * b) } else { self.product(a, b) }
    }

    /// Karatsuba's method.
    fn product(self, a: &IBig, b: &IBig) -> Result<IBig> {
        self.step()?;
        let (long, short) = if bit_length(a) >= bit_length(b) { (a, b) } else { (b, a) };
        if self.is_short(long) || bit_length(short) <= 128 {
            return Ok(a * b);
        }
        let half = bit_length(long) / 2;
        let (a0, a1) = split(long, half);
        if bit_length(short) <= half {
            return Ok((self.product(&a1, short)? << half) + self.product(&a0, short)?);
        }
        let (b0, b1) = split(short, half);
        let (low, high) = (self.product(&a0, &b0)?, self.product(&a1, &b1)?);
        let middle = self.product(&(a0 + a1), &(b0 + b1))? - &low - &high;
        Ok((((high << half) + middle) << half) + low)
    }

    /// Divides numbers that are not negative.
    fn div_rem(self, a: &IBig, b: &IBig) -> Result<(IBig, IBig)> {
        self.step()?;
        let quotient_bits = bit_length(a).saturating_sub(bit_length(b));
        if self.is_short(a) || quotient_bits <= 256 || bit_length(b) <= 128 {
            return Ok(a.div_rem(b));
        }
        let Some(dropped @ 1..) = bit_length(b).checked_sub(quotient_bits + 64) else {
            let half = quotient_bits / 2;
            let (low, high) = split(a, half);
            let (upper, rest) = self.div_rem(&high, b)?;
            let (lower, rest) = self.div_rem(&((rest << half) + low), b)?;
            return Ok(((upper << half) + lower, rest));
        };
        // The leading bits give the quotient, or one more.
        let quotient = self.div_rem(&(a >> dropped), &(b >> dropped))?.0;
        let rest = a - self.product(&quotient, b)?;
        Ok(if is_negative(&rest) { (quotient - IBig::ONE, rest + b) } else { (quotient, rest) })
    }

    pub fn div_mod(self, a: &IBig, b: &IBig) -> Result<(IBig, IBig)> {
        if self.is_short(a) || b.is_zero() {
            return super::div_mod(a, b);
        }
        reserve_product(bit_length(a), self.reserve)?;
        let (quotient, rest) = self.div_rem(&a.abs(), &b.abs())?;
        let (quotient, rest) = (quotient * (a.sign() * b.sign()), rest * a.sign());
        Ok(if opposes(&rest, b) { (quotient - IBig::ONE, rest + b) } else { (quotient, rest) })
    }

    #[inline]
    pub fn floor_div(self, a: &IBig, b: &IBig) -> Result<IBig> {
        if self.is_short(a) { super::floor_div(a, b) } else { Ok(self.div_mod(a, b)?.0) }
    }

    #[inline]
    pub fn modulo(self, a: &IBig, b: &IBig) -> Result<IBig> {
        if self.is_short(a) { super::modulo(a, b) } else { Ok(self.div_mod(a, b)?.1) }
    }

    /// Squares and multiplies, passing each product through `reduce`.
    fn raise(self, base: &IBig, exponent: &IBig, reduce: impl Fn(IBig) -> Result<IBig>) -> Result<IBig> {
        (0..bit_length(exponent)).rev().try_fold(IBig::ONE, |power, bit| {
            let square = reduce(self.product(&power, &power)?)?;
            if exponent.bit(bit) { reduce(self.product(&square, base)?) } else { Ok(square) }
        })
    }

    /// For an exponent that is not negative.
    pub fn pow(self, base: &IBig, exponent: &IBig) -> Result<IBig> {
        let bits = bit_length(base).saturating_mul(exponent.try_into().unwrap_or(usize::MAX));
        if bits <= self.piece || bit_length(base) <= 1 {
            return super::pow(base, exponent, self.reserve);
        }
        reserve_product(bits, self.reserve)?;
        let zeros = base.trailing_zeros().unwrap_or(0);
        Ok(self.raise(&(base >> zeros), exponent, Ok)? << (bits / bit_length(base) * zeros))
    }

    pub fn pow_mod(self, base: &IBig, exponent: &IBig, modulus: &IBig) -> Result<IBig> {
        let words = bit_length(modulus) / 64 + 4;
        let work = (words * words).saturating_mul(bit_length(exponent) + 64);
        if work / 8 <= self.piece && self.is_short(base) || bit_length(modulus) <= 1 {
            return super::pow_mod(base, exponent, modulus);
        }
        let mut base = self.modulo(base, &modulus.abs())?;
        if is_negative(exponent) {
            base = self.inverse(&base, &modulus.abs())?;
        }
        self.modulo(&self.raise(&base, &exponent.abs(), |product| self.modulo(&product, modulus))?, modulus)
    }

    fn inverse(self, value: &IBig, modulus: &IBig) -> Result<IBig> {
        if self.is_very_short(modulus) {
            return super::pow_mod(value, &IBig::NEG_ONE, modulus);
        }
        let (mut a, mut b, mut x, mut y) = (value.clone(), modulus.clone(), IBig::ONE, IBig::ZERO);
        while !b.is_zero() {
            let (quotient, rest) = self.div_rem(&a, &b)?;
            let next = x - self.product(&quotient, &y)?;
            (a, b, x, y) = (b, rest, y, next);
        }
        if a.is_one() { Ok(x) } else { Err(Error::NotInvertible) }
    }

    /// Lehmer's method: Euclid's steps on the leading bits, applied to the whole numbers all at once.
    pub fn gcd(self, a: &IBig, b: &IBig) -> Result<IBig> {
        const LEADING: usize = 2048;
        const SETTLED: usize = LEADING / 2 + 64;
        if self.is_very_short(a) && self.is_very_short(b) {
            return Ok(super::gcd(a, b));
        }
        let (mut a, mut b) = (a.abs(), b.abs());
        loop {
            if a < b {
                (a, b) = (b, a);
            }
            if b.is_zero() || self.is_very_short(&a) {
                return Ok(super::gcd(&a, &b));
            }
            let dropped = bit_length(&a).saturating_sub(LEADING);
            let (mut upper, mut lower) =
                ([&a >> dropped, IBig::ONE, IBig::ZERO], [&b >> dropped, IBig::ZERO, IBig::ONE]);
            if bit_length(&lower[0]) <= SETTLED + 64 {
                a = self.div_rem(&a, &b)?.1;
                continue;
            }
            while bit_length(&lower[0]) > SETTLED {
                let quotient = &upper[0] / &lower[0];
                let next = std::array::from_fn(|index| &upper[index] - &quotient * &lower[index]);
                upper = std::mem::replace(&mut lower, next);
            }
            let apply = |[_, x, y]: [IBig; 3]| Ok::<_, Error>((self.product(&x, &a)? + self.product(&y, &b)?).abs());
            (a, b) = (apply(upper)?, apply(lower)?);
        }
    }

    /// `None` for a negative value.
    pub fn isqrt(self, value: &IBig) -> Result<Option<IBig>> {
        if self.is_short(value) || is_negative(value) {
            return Ok(super::isqrt(value));
        }
        // Newton's method comes down from just above the root.
        let quarter = bit_length(value) / 4;
        let mut root = (self.isqrt(&(value >> (2 * quarter)))?.unwrap_or_default() + IBig::ONE) << quarter;
        loop {
            let next = (&root + self.floor_div(value, &root)?) >> 1;
            if next >= root {
                return Ok(Some(root));
            }
            root = next;
        }
    }

    /// `round(value, digits)`.
    pub fn round(self, value: &IBig, digits: i64) -> Result<IBig> {
        if self.is_very_short(value) || digits >= 0 || digits.unsigned_abs() > bit_length(value) as u64 {
            return Ok(super::round(value, digits));
        }
        let unit = self.pow(&10.into(), &digits.unsigned_abs().into())?;
        let (quotient, rest) = self.div_mod(value, &unit)?;
        let rounds_up = (&rest << 1) + IBig::from(quotient.bit(0)) > unit;
        Ok(if rounds_up { value - rest + unit } else { value - rest })
    }

    /// `n! / (n - k)!`, where `k` is at most `n`.
    pub fn permutations(self, n: &IBig, k: u64) -> Result<IBig> {
        let bits = bit_length(n).saturating_mul(k as usize);
        if bits <= self.piece || k < 2 {
            return super::permutations(n, k, self.reserve);
        }
        reserve_product(bits, self.reserve)?;
        self.product(&self.permutations(n, k / 2)?, &self.permutations(&(n - k / 2), k - k / 2)?)
    }

    /// `n! / (k! * (n - k)!)`, where `k` is at most `n`.
    pub fn combinations(self, n: &IBig, k: u64) -> Result<IBig> {
        if bit_length(n).saturating_mul(k as usize) <= self.piece {
            return super::combinations(n, k, self.reserve);
        }
        self.floor_div(&self.permutations(n, k)?, &self.permutations(&k.into(), k)?)
    }

    /// `None` if there would be more than `max_digits` digits. Zero means no limit.
    pub fn to_decimal(self, value: &IBig, max_digits: usize) -> Result<Option<String>> {
        let least_digits = bit_length(value) / 1000 * 301;
        if bit_length(value) <= self.piece / 2 || (1..least_digits).contains(&max_digits) {
            return Ok(super::to_decimal(value, max_digits));
        }
        let count = least_digits / 2;
        let (high, low) = self.div_mod(&value.abs(), &self.pow(&10.into(), &count.into())?)?;
        let high = self.to_decimal(&(high * value.sign()), 0)?.unwrap_or_default();
        let low = self.to_decimal(&low, 0)?.unwrap_or_default();
        let text = high + &"0".repeat(count - low.len()) + &low;
        Ok((max_digits == 0 || text.len() - usize::from(is_negative(value)) <= max_digits).then_some(text))
    }

    /// `int(text, base)`.
    pub fn parse(self, text: &[u8], base: u32, max_digits: usize) -> Result<std::result::Result<IBig, ParseError>> {
        let mut outcome = Ok(());
        let parsed = super::text::parse_with(text, base, max_digits, |digits, radix| {
            let number = match digits.len() <= self.piece / 8 || radix.is_power_of_two() {
                true => return super::text::read_digits(digits, radix),
                false => self.read_digits(&digits.replace('_', ""), radix),
            };
            number.map_err(|error| outcome = Err(error)).ok()?.try_into().ok()
        });
        outcome.map(|()| parsed)
    }

    fn read_digits(self, digits: &str, radix: u32) -> Result<IBig> {
        if digits.len() <= self.piece / 8 {
            return Ok(super::text::read_digits(digits, radix).unwrap_or_default().into());
        }
        let (high, low) = digits.split_at(digits.len() / 2);
        let scale = self.pow(&radix.into(), &low.len().into())?;
        Ok(self.product(&self.read_digits(high, radix)?, &scale)? + self.read_digits(low, radix)?)
    }
}
