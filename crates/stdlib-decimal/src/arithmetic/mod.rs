//! The General Decimal Arithmetic specification, without objects.
//!
//! A coefficient is a binary integer that knows how many decimal digits it has. Up to 38 of them fit a `u128`, which
//! the common operations work on directly.

mod basic;
mod coefficient;
mod digitwise;
mod elementary;
mod exponents;
mod fixed_point;
mod number;
mod order;
mod power;
mod rounding;
mod small;
mod text;

pub use coefficient::{Coefficient, TooLarge, limit_digits};
pub use number::{Kind, Number};
pub use rounding::Rounding;
pub use small::Small;
pub use text::Notation;

pub const MAX_PRECISION: i64 = 999_999_999_999_999_999;
pub const MAX_EMAX: i64 = MAX_PRECISION;
/// Beyond every context's range, and yet two of them can be added.
pub const VAST_EXPONENT: i64 = 4 * MAX_EMAX;

pub type Outcome<T = Number> = Result<T, TooLarge>;

bitflags::bitflags! {
    /// The conditions that operations meet.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct Status: u16 {
        const INVALID_OPERATION = 1;
        const CONVERSION_SYNTAX = 1 << 1;
        const DIVISION_IMPOSSIBLE = 1 << 2;
        const DIVISION_UNDEFINED = 1 << 3;
        const FLOAT_OPERATION = 1 << 4;
        const DIVISION_BY_ZERO = 1 << 5;
        const OVERFLOW = 1 << 6;
        const UNDERFLOW = 1 << 7;
        const SUBNORMAL = 1 << 8;
        const INEXACT = 1 << 9;
        const ROUNDED = 1 << 10;
        const CLAMPED = 1 << 11;
        /// The conditions that make up the signal of an invalid operation.
        const INVALID = 0b1111;
    }
}

/// What results must fit.
#[derive(Clone, Copy)]
pub struct Format {
    pub precision: i64,
    pub emin: i64,
    pub emax: i64,
    pub rounding: Rounding,
    pub clamps: bool,
}

impl Format {
    pub const WIDEST: Self =
        Self { precision: MAX_PRECISION, emin: -MAX_EMAX, emax: MAX_EMAX, rounding: Rounding::HalfEven, clamps: false };

    /// The least exponent, which only subnormal numbers have.
    pub const fn etiny(&self) -> i64 {
        self.emin - self.precision + 1
    }

    /// The greatest exponent of a number with full precision.
    pub const fn etop(&self) -> i64 {
        self.emax - self.precision + 1
    }
}

/// Does operations in one format, and gathers their conditions.
pub struct Calculator {
    pub format: Format,
    pub status: Status,
}

impl Calculator {
    #[inline(always)]
    pub fn new(format: Format) -> Self {
        Self { format, status: Status::empty() }
    }

    #[cold]
    pub fn fail(&mut self, condition: Status) -> Outcome {
        self.status |= condition;
        Ok(Number::special(Kind::QuietNan, false))
    }

    fn invalid(&mut self) -> Outcome {
        self.fail(Status::INVALID_OPERATION)
    }

    /// The result of any operation on these operands, if one is a NaN.
    #[inline(always)]
    fn propagate_nan<const N: usize>(&mut self, operands: [&Number; N]) -> Option<Outcome> {
        operands.iter().any(|operand| operand.is_nan()).then(|| self.first_nan(&operands))
    }

    #[cold]
    fn first_nan(&mut self, operands: &[&Number]) -> Outcome {
        let first = |kind| operands.iter().find(|operand| operand.kind == kind);
        let signalling = first(Kind::SignallingNan).inspect(|_| self.status |= Status::INVALID_OPERATION);
        let nan = signalling.or_else(|| first(Kind::QuietNan)).unwrap_or(&operands[0]);
        self.fit(Number { kind: Kind::QuietNan, ..(*nan).clone() })
    }
}
