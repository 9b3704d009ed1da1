//! Operations on the digits of a coefficient, seen in a window as wide as the precision.

use super::{Calculator, Coefficient, Number, Outcome};

/// The digits from the right, if all are 0 or 1 and there is neither sign nor exponent.
fn bits(number: &Number) -> Option<Vec<bool>> {
    let bit = |digit| matches!(digit, b'0' | b'1').then_some(digit == b'1');
    let is_plain = number.is_finite() && !number.is_negative && number.exponent == 0;
    is_plain.then(|| number.coefficient.with_text(|digits| digits.bytes().rev().map(bit).collect()))?
}

impl Calculator {
    fn logical(&mut self, a: &Number, b: &Number, combine: fn(bool, bool) -> bool) -> Outcome {
        let (Some(a), Some(b)) = (bits(a), bits(b)) else { return self.invalid() };
        let at = |bits: &[bool], place| bits.get(place) == Some(&true);
        let places = (0..a.len().max(b.len()).min(self.format.precision as usize)).rev();
        let digits = places.map(|place| b'0' + u8::from(combine(at(&a, place), at(&b, place))));
        Ok(Number::new(false, Coefficient::parse(digits), 0))
    }

    pub fn logical_and(&mut self, a: &Number, b: &Number) -> Outcome {
        self.logical(a, b, |a, b| a & b)
    }

    pub fn logical_or(&mut self, a: &Number, b: &Number) -> Outcome {
        self.logical(a, b, |a, b| a | b)
    }

    pub fn logical_xor(&mut self, a: &Number, b: &Number) -> Outcome {
        self.logical(a, b, |a, b| a ^ b)
    }

    pub fn logical_invert(&mut self, a: &Number) -> Outcome {
        self.logical_xor(a, &Number::new(false, Coefficient::nines(self.format.precision)?.value() / 9u8, 0))
    }

    /// `rearrange` gets the window, its width, and how far to move it to the left.
    fn moved(
        &mut self,
        a: &Number,
        b: &Number,
        rearrange: fn(Coefficient, i64, i64) -> Outcome<Coefficient>,
    ) -> Outcome {
        let width = self.format.precision;
        self.propagate_nan([a, b]).unwrap_or_else(|| match b.as_count(width) {
            Some(count) => Ok(Number { coefficient: rearrange(a.coefficient.last(width), width, count)?, ..a.clone() }),
            None => self.invalid(),
        })
    }

    pub fn shift(&mut self, a: &Number, b: &Number) -> Outcome {
        self.moved(a, b, |window, width, count| window.last(width - count).shifted(count))
    }

    pub fn rotate(&mut self, a: &Number, b: &Number) -> Outcome {
        self.moved(a, b, |window, width, count| {
            let left = count.rem_euclid(width);
            Ok((window.last(width - left).shifted(left)?.value() + window.shifted(left - width)?.value()).into())
        })
    }
}
