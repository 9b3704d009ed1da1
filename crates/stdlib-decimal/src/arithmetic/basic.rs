//! Sums, products, quotients and square roots.

use std::cmp::Ordering;

use keelback_numeric::UBig;
use keelback_numeric::ops::{BitTest, DivRem, SquareRootRem};

use super::coefficient::{reserve, small_div_rem};
use super::{Calculator, Coefficient, Kind, Number, Outcome, Rounding, Status};

#[inline(always)]
fn exact_product(a: &Number, b: &Number) -> Outcome {
    let coefficient = match a.coefficient.small().zip(b.coefficient.small()).and_then(|(a, b)| a.checked_mul(b)) {
        Some(small) => Coefficient::from(small),
        None => reserve(a.digits() + b.digits()).map(|()| a.coefficient.value() * b.coefficient.value())?.into(),
    };
    Ok(Number::new(a.is_negative != b.is_negative, coefficient, a.exponent + b.exponent))
}

/// Divides `a` times a power of ten, which may be negative, by `b`.
#[inline]
fn scaled_div_rem(a: &Coefficient, shift: i64, b: &Coefficient) -> Outcome<(Coefficient, UBig)> {
    let (up, down) = (shift.max(0), (-shift).max(0));
    if let Some((a, b)) = a.small_with_zeros(up).zip(b.small_with_zeros(down)) {
        let (quotient, remainder) = small_div_rem(a, b);
        return Ok((quotient.into(), remainder.into()));
    }
    let (quotient, remainder) = a.with_zeros(up)?.value().div_rem(b.with_zeros(down)?.value());
    Ok((quotient.into(), remainder))
}

impl Calculator {
    pub fn plus(&mut self, a: &Number) -> Outcome {
        self.resigned(a, a.is_negative)
    }

    pub fn minus(&mut self, a: &Number) -> Outcome {
        self.resigned(a, !a.is_negative)
    }

    pub fn abs(&mut self, a: &Number) -> Outcome {
        self.resigned(a, false)
    }

    fn resigned(&mut self, a: &Number, is_negative: bool) -> Outcome {
        let is_negative = is_negative && (!a.is_zero() || self.format.rounding == Rounding::Floor);
        self.propagate_nan([a]).unwrap_or_else(|| self.fit(a.with_sign(is_negative)))
    }

    #[inline]
    pub fn add(&mut self, a: &Number, b: &Number) -> Outcome {
        self.sum(a, b, b.is_negative)
    }

    #[inline]
    pub fn subtract(&mut self, a: &Number, b: &Number) -> Outcome {
        self.sum(a, b, !b.is_negative)
    }

    fn sum(&mut self, a: &Number, b: &Number, b_is_negative: bool) -> Outcome {
        if let Some(nan) = self.propagate_nan([a, b]) {
            return nan;
        }
        match (a.is_infinite(), b.is_infinite()) {
            (true, true) if a.is_negative != b_is_negative => return self.invalid(),
            (true, _) => return Ok(a.clone()),
            (_, true) => return Ok(Number::infinity(b_is_negative)),
            _ => {}
        }
        let mut terms = [(a, a.is_negative), (b, b_is_negative)];
        terms.sort_by_key(|(term, _)| term.exponent);
        let [(low, low_is_negative), (high, high_is_negative)] = terms;
        // A term far below the last digit that will be kept only steers the rounding, as any tiny one would.
        let floor = high.exponent + (high.digits() - self.format.precision - 2).min(-1);
        let (y, exponent) = if low.adjusted() < floor && !high.is_zero() {
            (&UBig::from(!low.is_zero()), floor)
        } else {
            (low.coefficient.value(), low.exponent)
        };
        let widened = (high.exponent > exponent).then(|| high.coefficient.with_zeros(high.exponent - exponent));
        let widened = widened.transpose()?;
        let x = widened.as_ref().unwrap_or(&high.coefficient).value();
        let (is_negative, magnitude) = match x.cmp(y) {
            _ if low_is_negative == high_is_negative => (low_is_negative, x + y),
            Ordering::Equal => (self.format.rounding == Rounding::Floor, UBig::ZERO),
            Ordering::Less => (low_is_negative, y - x),
            Ordering::Greater => (high_is_negative, x - y),
        };
        self.fit(Number::new(is_negative, magnitude, exponent))
    }

    #[inline]
    pub fn multiply(&mut self, a: &Number, b: &Number) -> Outcome {
        if a.is_finite() && b.is_finite() { self.fit(exact_product(a, b)?) } else { self.special_product(a, b) }
    }

    #[cold]
    fn special_product(&mut self, a: &Number, b: &Number) -> Outcome {
        self.propagate_nan([a, b]).unwrap_or_else(|| {
            if a.is_zero() || b.is_zero() {
                self.invalid()
            } else {
                Ok(Number::infinity(a.is_negative != b.is_negative))
            }
        })
    }

    pub fn fma(&mut self, a: &Number, b: &Number, c: &Number) -> Outcome {
        let product = if a.is_finite() && b.is_finite() { exact_product(a, b) } else { self.special_product(a, b) }?;
        if self.status.intersects(Status::INVALID) { Ok(product) } else { self.add(&product, c) }
    }

    /// The quotient, if an operand is not finite or the divisor is zero. `tiny` is the exponent for a vanishing one.
    #[inline]
    fn special_quotient(&mut self, a: &Number, b: &Number, tiny: i64) -> Option<Outcome> {
        let is_negative = a.is_negative != b.is_negative;
        Some(match (a.kind, b.kind) {
            (Kind::Finite, Kind::Finite) if !b.is_zero() => return None,
            (Kind::Finite, Kind::Finite) if a.is_zero() => self.fail(Status::DIVISION_UNDEFINED),
            (Kind::Finite, Kind::Finite) => {
                self.status |= Status::DIVISION_BY_ZERO;
                Ok(Number::infinity(is_negative))
            }
            (Kind::Infinite, Kind::Infinite) => self.invalid(),
            (Kind::Infinite, Kind::Finite) => Ok(Number::infinity(is_negative)),
            (Kind::Finite, Kind::Infinite) => Ok(Number::zero(is_negative, tiny)),
            _ => self.first_nan(&[a, b]),
        })
    }

    pub fn divide(&mut self, a: &Number, b: &Number) -> Outcome {
        if let Some(special) = self.special_quotient(a, b, self.format.etiny()) {
            self.status |= if a.is_finite() && b.is_infinite() { Status::CLAMPED } else { Status::empty() };
            return special;
        }
        let mut shift = b.digits() - a.digits() + self.format.precision + 1;
        // A quotient that ends at all does so within as many places as the divisor has bits.
        let ending = b.coefficient.value().bit_len() as i64;
        if shift > 4 * ending + 64 && scaled_div_rem(&a.coefficient, ending, &b.coefficient)?.1.is_zero() {
            shift = ending;
        }
        let (mut quotient, remainder) = scaled_div_rem(&a.coefficient, shift, &b.coefficient)?;
        if remainder.is_zero() {
            shift -= if quotient.is_zero() { shift } else { quotient.trim(shift) };
        } else if quotient.is_multiple_of_five() {
            // The spare last digit must not look like an exact half or an exact whole.
            quotient = quotient.plus_one();
        }
        self.fit(Number::new(a.is_negative != b.is_negative, quotient, a.exponent - b.exponent - shift))
    }

    /// The exact whole quotient and remainder of finite numbers, unless the quotient has too many digits.
    fn long_division(&self, a: &Number, b: &Number) -> Outcome<Option<(Number, Number)>> {
        let (gap, exponent) = (a.adjusted() - b.adjusted(), a.exponent.min(b.exponent));
        let (quotient, remainder) = if a.is_zero() || gap < 0 {
            (Coefficient::ZERO, a.coefficient.with_zeros(a.exponent - exponent)?)
        } else if gap > self.format.precision {
            return Ok(None);
        } else {
            let (quotient, remainder) = scaled_div_rem(&a.coefficient, a.exponent - b.exponent, &b.coefficient)?;
            (quotient, remainder.into())
        };
        Ok((quotient.digits() <= self.format.precision).then(|| {
            (Number::new(a.is_negative != b.is_negative, quotient, 0), Number::new(a.is_negative, remainder, exponent))
        }))
    }

    pub fn divide_int(&mut self, a: &Number, b: &Number) -> Outcome {
        self.special_quotient(a, b, 0).unwrap_or_else(|| match self.long_division(a, b)? {
            Some((quotient, _)) => self.fit(quotient),
            None => self.fail(Status::DIVISION_IMPOSSIBLE),
        })
    }

    fn special_remainder(&mut self, a: &Number, b: &Number) -> Option<Outcome> {
        self.propagate_nan([a, b]).or_else(|| match () {
            () if a.is_zero() && b.is_zero() => Some(self.fail(Status::DIVISION_UNDEFINED)),
            () if a.is_infinite() || b.is_zero() => Some(self.invalid()),
            () => b.is_infinite().then(|| self.fit(a.clone())),
        })
    }

    pub fn remainder(&mut self, a: &Number, b: &Number) -> Outcome {
        self.special_remainder(a, b).unwrap_or_else(|| match self.long_division(a, b)? {
            Some((_, remainder)) => self.fit(remainder),
            None => self.fail(Status::DIVISION_IMPOSSIBLE),
        })
    }

    pub fn divmod(&mut self, a: &Number, b: &Number) -> Outcome<(Number, Number)> {
        if let Some(quotient) = self.special_quotient(a, b, 0) {
            return Ok((quotient?, self.remainder(a, b)?));
        }
        match self.long_division(a, b)? {
            Some((quotient, remainder)) => Ok((self.fit(quotient)?, self.fit(remainder)?)),
            None => self.fail(Status::DIVISION_IMPOSSIBLE).map(|nan| (nan.clone(), nan)),
        }
    }

    pub fn remainder_near(&mut self, a: &Number, b: &Number) -> Outcome {
        if let Some(special) = self.special_remainder(a, b) {
            return special;
        }
        let Some((quotient, rest)) = self.long_division(a, b)? else { return self.fail(Status::DIVISION_IMPOSSIBLE) };
        let order = Number::new(false, rest.coefficient.value() << 1, rest.exponent).compare_magnitude(b);
        if order.is_lt() || order.is_eq() && !quotient.is_odd() {
            return self.fit(rest);
        } else if quotient.coefficient.plus_one().digits() > self.format.precision {
            return self.fail(Status::DIVISION_IMPOSSIBLE);
        }
        self.sum(&rest, b, !rest.is_negative)
    }

    pub fn sqrt(&mut self, a: &Number) -> Outcome {
        if let Some(nan) = self.propagate_nan([a]) {
            return nan;
        } else if a.is_negative && !a.is_zero() {
            return self.invalid();
        } else if a.is_infinite() {
            return Ok(a.clone());
        }
        let (square, exponent) = (a.coefficient.with_zeros(a.exponent & 1)?, a.exponent >> 1);
        let (root, rest) = square.value().sqrt_rem();
        if rest.is_zero() {
            return self.fit_half_even(Number::new(a.is_negative, root, exponent));
        }
        let more = (self.format.precision + 1 - (square.digits() + 1) / 2).max(0);
        let root = Coefficient::from(square.with_zeros(2 * more)?.value().sqrt_rem().0);
        let root = if root.is_multiple_of_five() { root.plus_one() } else { root };
        self.fit_half_even(Number::new(false, root, exponent - more))
    }
}
