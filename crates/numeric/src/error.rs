//! What arithmetic can fail with, in CPython's words.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    DivisionByZero,
    ZeroToNegativePower,
    ZeroToComplexPower,
    NegativeShift,
    ZeroModulus,
    NotInvertible,
    NanToInt,
    InfinityToInt,
    IntTooLargeForFloat,
    QuotientTooLargeForFloat,
    TooManyDigits,
    NegativeToUnsigned,
    IntTooBigForBytes,
    RoundedTooLarge,
    AbsoluteValueTooLarge,
    ComplexPowerOverflow,
    /// CPython raises this one as `OverflowError(ERANGE, message)`.
    OutOfRange,
    OutOfMemory,
    /// A `Pace` said not to go on.
    Stopped,
}

/// The Python exception that an [`Error`] is raised as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    ZeroDivision,
    Value,
    Overflow,
    Memory,
}

impl Error {
    pub fn describe(self) -> (Exception, &'static str) {
        use Exception::{Memory, Overflow, Value, ZeroDivision};
        match self {
            Self::DivisionByZero => (ZeroDivision, "division by zero"),
            Self::ZeroToNegativePower => (ZeroDivision, "zero to a negative power"),
            Self::ZeroToComplexPower => (ZeroDivision, "zero to a negative or complex power"),
            Self::NegativeShift => (Value, "negative shift count"),
            Self::ZeroModulus => (Value, "pow() 3rd argument cannot be 0"),
            Self::NotInvertible => (Value, "base is not invertible for the given modulus"),
            Self::NanToInt => (Value, "cannot convert float NaN to integer"),
            Self::InfinityToInt => (Overflow, "cannot convert float infinity to integer"),
            Self::IntTooLargeForFloat => (Overflow, "int too large to convert to float"),
            Self::QuotientTooLargeForFloat => (Overflow, "integer division result too large for a float"),
            Self::TooManyDigits => (Overflow, "too many digits in integer"),
            Self::NegativeToUnsigned => (Overflow, "can't convert negative int to unsigned"),
            Self::IntTooBigForBytes => (Overflow, "int too big to convert"),
            Self::RoundedTooLarge => (Overflow, "rounded value too large to represent"),
            Self::AbsoluteValueTooLarge => (Overflow, "absolute value too large"),
            Self::ComplexPowerOverflow => (Overflow, "complex exponentiation"),
            Self::OutOfRange => (Overflow, "Numerical result out of range"),
            Self::OutOfMemory | Self::Stopped => (Memory, ""),
        }
    }
}
