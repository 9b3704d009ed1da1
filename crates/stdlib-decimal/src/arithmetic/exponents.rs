//! Operations that read or set a number's exponent.

use super::{Calculator, Kind, Number, Outcome, Status, VAST_EXPONENT};

impl Number {
    pub fn same_quantum(&self, other: &Self) -> bool {
        self.is_nan() && other.is_nan() || (self.kind, self.exponent) == (other.kind, other.exponent)
    }

    /// An integer written with no exponent and at most `limit` in size.
    pub(super) fn as_count(&self, limit: i64) -> Option<i64> {
        let size = self.coefficient.small().filter(|&size| size <= limit as u128)? as i64;
        (self.is_finite() && self.exponent == 0).then_some(if self.is_negative { -size } else { size })
    }
}

impl Calculator {
    pub fn quantize(&mut self, a: &Number, model: &Number) -> Outcome {
        let (format, exponent) = (self.format, model.exponent);
        match (a.kind, model.kind) {
            (Kind::Finite, Kind::Finite) => {}
            (Kind::Infinite, Kind::Infinite) => return Ok(a.clone()),
            _ => return self.propagate_nan([a, model]).unwrap_or_else(|| self.invalid()),
        }
        if !(format.etiny()..=format.emax).contains(&exponent)
            || !a.is_zero() && a.adjusted() - exponent >= format.precision
        {
            return self.invalid();
        }
        let (result, status) = a.rescaled(exponent, format.rounding)?;
        if result.digits() > format.precision || result.adjusted() > format.emax {
            return self.invalid();
        }
        self.status |= status;
        self.fit(result)
    }

    #[expect(clippy::wrong_self_convention, reason = "the specification names it")]
    pub fn to_integral_exact(&mut self, a: &Number) -> Outcome {
        self.propagate_nan([a]).unwrap_or_else(|| {
            if a.exponent >= 0 {
                return Ok(a.clone());
            }
            let (result, status) = a.rescaled(0, self.format.rounding)?;
            self.status |= status;
            Ok(result)
        })
    }

    #[expect(clippy::wrong_self_convention, reason = "the specification names it")]
    pub fn to_integral_value(&mut self, a: &Number) -> Outcome {
        self.to_integral_exact(a).inspect(|_| self.status -= Status::INEXACT | Status::ROUNDED)
    }

    pub fn normalize(&mut self, a: &Number) -> Outcome {
        let mut result = self.propagate_nan([a]).unwrap_or_else(|| self.fit(a.clone()))?;
        if result.is_zero() {
            result.exponent = 0;
        } else if result.is_finite() {
            let highest = if self.format.clamps { self.format.etop() } else { self.format.emax };
            result.exponent += result.coefficient.trim(highest - result.exponent);
        }
        Ok(result)
    }

    pub fn logb(&mut self, a: &Number) -> Outcome {
        self.propagate_nan([a]).unwrap_or_else(|| {
            self.status |= if a.is_zero() { Status::DIVISION_BY_ZERO } else { Status::empty() };
            if a.coefficient.is_zero() { Ok(Number::infinity(a.is_zero())) } else { self.fit(a.adjusted().into()) }
        })
    }

    pub fn scaleb(&mut self, a: &Number, b: &Number) -> Outcome {
        self.propagate_nan([a, b]).unwrap_or_else(|| match b.as_count(2 * (self.format.emax + self.format.precision)) {
            None => self.invalid(),
            Some(_) if a.is_infinite() => Ok(a.clone()),
            Some(count) => {
                self.fit(Number { exponent: (a.exponent + count).clamp(-VAST_EXPONENT, VAST_EXPONENT), ..a.clone() })
            }
        })
    }
}
