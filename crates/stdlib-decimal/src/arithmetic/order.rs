//! Comparisons, extremes and neighbours.

use std::cmp::Ordering;

use super::{Calculator, Coefficient, Format, Kind, Number, Outcome, Rounding, Status};

impl Number {
    /// Not for NaNs.
    #[inline]
    pub fn compare_magnitude(&self, other: &Self) -> Ordering {
        if self.exponent == other.exponent || self.coefficient.is_zero() || other.coefficient.is_zero() {
            return (self.kind, self.coefficient.value()).cmp(&(other.kind, other.coefficient.value()));
        }
        self.adjusted().cmp(&other.adjusted()).then_with(|| {
            let is_finer = self.exponent < other.exponent;
            let (fine, coarse) = if is_finer { (self, other) } else { (other, self) };
            let (kept, excess) = fine.coefficient.cut(coarse.exponent - fine.exponent);
            let order =
                (kept.value(), excess != super::coefficient::Excess::Nothing).cmp(&(coarse.coefficient.value(), false));
            if is_finer { order } else { order.reverse() }
        })
    }

    /// Puts the signs before an order of magnitudes.
    #[inline]
    fn with_signs(&self, other: &Self, magnitudes: impl FnOnce() -> Ordering) -> Ordering {
        other
            .is_negative
            .cmp(&self.is_negative)
            .then_with(|| if self.is_negative { magnitudes().reverse() } else { magnitudes() })
    }

    /// Not for NaNs.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        if self.is_zero() && other.is_zero() {
            return Ordering::Equal;
        }
        self.with_signs(other, || self.compare_magnitude(other))
    }

    /// Tells apart numbers that are equal but written differently, and NaNs too.
    pub fn compare_total_magnitude(&self, other: &Self) -> Ordering {
        self.compare_magnitude(other).then(self.exponent.cmp(&other.exponent))
    }

    pub fn compare_total(&self, other: &Self) -> Ordering {
        self.with_signs(other, || self.kind.cmp(&other.kind).then_with(|| self.compare_total_magnitude(other)))
    }
}

impl From<Ordering> for Number {
    fn from(order: Ordering) -> Self {
        (order as i64).into()
    }
}

impl Calculator {
    pub fn compare(&mut self, a: &Number, b: &Number) -> Outcome {
        self.propagate_nan([a, b]).unwrap_or_else(|| Ok(a.compare(b).into()))
    }

    pub fn compare_signal(&mut self, a: &Number, b: &Number) -> Outcome {
        self.status |= if a.is_nan() || b.is_nan() { Status::INVALID_OPERATION } else { Status::empty() };
        self.compare(a, b)
    }

    pub fn compare_total(&mut self, a: &Number, b: &Number) -> Outcome {
        Ok(a.compare_total(b).into())
    }

    pub fn compare_total_mag(&mut self, a: &Number, b: &Number) -> Outcome {
        Ok(a.with_sign(false).compare_total(&b.with_sign(false)).into())
    }

    /// A quiet NaN loses to any number.
    fn pick(&mut self, a: &Number, b: &Number, order: fn(&Number, &Number) -> Ordering, wanted: Ordering) -> Outcome {
        let chosen = match (a.kind, b.kind) {
            (Kind::QuietNan, _) if !b.is_nan() => b,
            (_, Kind::QuietNan) if !a.is_nan() => a,
            _ if a.is_nan() || b.is_nan() => return self.first_nan(&[a, b]),
            _ if order(a, b).then_with(|| a.compare_total(b)) == wanted => a,
            _ => b,
        };
        self.fit(chosen.clone())
    }

    pub fn max(&mut self, a: &Number, b: &Number) -> Outcome {
        self.pick(a, b, Number::compare, Ordering::Greater)
    }

    pub fn min(&mut self, a: &Number, b: &Number) -> Outcome {
        self.pick(a, b, Number::compare, Ordering::Less)
    }

    pub fn max_mag(&mut self, a: &Number, b: &Number) -> Outcome {
        self.pick(a, b, Number::compare_magnitude, Ordering::Greater)
    }

    pub fn min_mag(&mut self, a: &Number, b: &Number) -> Outcome {
        self.pick(a, b, Number::compare_magnitude, Ordering::Less)
    }

    fn neighbour(&mut self, a: &Number, is_below: bool) -> Outcome {
        if let Some(nan) = self.propagate_nan([a]) {
            return nan;
        } else if a.is_infinite() {
            return if a.is_negative == is_below { Ok(a.clone()) } else { self.largest(a.is_negative) };
        }
        let mut quiet =
            Self::new(Format { rounding: if is_below { Rounding::Floor } else { Rounding::Ceiling }, ..self.format });
        let fitted = quiet.fit(a.clone())?;
        if quiet.status.contains(Status::INEXACT) {
            return Ok(fitted);
        }
        quiet.add(a, &Number::new(is_below, Coefficient::ONE, self.format.etiny() - 1))
    }

    pub fn next_minus(&mut self, a: &Number) -> Outcome {
        self.neighbour(a, true)
    }

    pub fn next_plus(&mut self, a: &Number) -> Outcome {
        self.neighbour(a, false)
    }

    pub fn next_toward(&mut self, a: &Number, b: &Number) -> Outcome {
        if let Some(nan) = self.propagate_nan([a, b]) {
            return nan;
        }
        let order = a.compare(b);
        if order.is_eq() {
            return Ok(a.with_sign(b.is_negative));
        }
        let next = self.neighbour(a, order.is_gt())?;
        if next.is_infinite() {
            self.status |= Status::OVERFLOW | Status::INEXACT | Status::ROUNDED;
        } else if next.adjusted() < self.format.emin {
            self.status |= Status::UNDERFLOW | Status::SUBNORMAL | Status::INEXACT | Status::ROUNDED;
            self.status |= if next.is_zero() { Status::CLAMPED } else { Status::empty() };
        }
        Ok(next)
    }
}
