//! Complex arithmetic, with C11 Annex G's treatment of infinities, as in Python 3.14.
//!
//! A real operand is not widened to a complex one first, which would spoil signed zeros and infinities.

use std::ops::{Add, Mul, Neg, Sub};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Complex {
    pub re: f64,
    pub im: f64,
}

/// Either side of a mixed operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Real(f64),
    Complex(Complex),
}

impl Complex {
    pub const ZERO: Self = Self::new(0.0, 0.0);
    pub const ONE: Self = Self::new(1.0, 0.0);

    pub const fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    pub fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub fn abs(self) -> Result<f64> {
        let length = self.re.hypot(self.im);
        if length.is_infinite() && self.is_finite() { Err(Error::AbsoluteValueTooLarge) } else { Ok(length) }
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn is_infinite(self) -> bool {
        self.re.is_infinite() || self.im.is_infinite()
    }

    fn is_all_nan(self) -> bool {
        self.re.is_nan() && self.im.is_nan()
    }

    fn map(self, f: impl Fn(f64) -> f64) -> Self {
        Self::new(f(self.re), f(self.im))
    }

    /// Where an infinite number points: each part becomes one if infinite and zero otherwise.
    fn direction(self) -> Self {
        self.map(|part| f64::from(u8::from(part.is_infinite())).copysign(part))
    }

    #[inline]
    fn plain_product(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

impl From<f64> for Complex {
    fn from(re: f64) -> Self {
        Self::new(re, 0.0)
    }
}

impl From<Operand> for Complex {
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::Real(re) => re.into(),
            Operand::Complex(z) => z,
        }
    }
}

impl Neg for Complex {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(f64::neg)
    }
}

impl Mul for Complex {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        let product = self.plain_product(other);
        if product.is_all_nan() { infinite_product(self, other).unwrap_or(product) } else { product }
    }
}

/// Recovers an infinity that the schoolbook product lost.
#[cold]
fn infinite_product(a: Complex, b: Complex) -> Option<Complex> {
    let overflowed = [a.re * b.re, a.im * b.im, a.re * b.im, a.im * b.re].into_iter().any(f64::is_infinite);
    let tame = |z: Complex| match z.is_infinite() {
        true => z.direction(),
        false => z.map(|part| if part.is_nan() { 0f64.copysign(part) } else { part }),
    };
    (a.is_infinite() || b.is_infinite() || overflowed)
        .then(|| tame(a).plain_product(tame(b)).map(|part| f64::INFINITY * part))
}

impl Add for Operand {
    type Output = Complex;
    #[inline]
    fn add(self, other: Self) -> Complex {
        match (self, other) {
            (Self::Complex(a), Self::Complex(b)) => Complex::new(a.re + b.re, a.im + b.im),
            (Self::Real(x), z) | (z, Self::Real(x)) => Complex { re: Complex::from(z).re + x, ..z.into() },
        }
    }
}

impl Sub for Operand {
    type Output = Complex;
    #[inline]
    fn sub(self, other: Self) -> Complex {
        match (self, other) {
            (Self::Complex(a), Self::Complex(b)) => Complex::new(a.re - b.re, a.im - b.im),
            (Self::Real(x), Self::Complex(z)) => Complex::new(x - z.re, -z.im),
            (z, Self::Real(x)) => Complex { re: Complex::from(z).re - x, ..z.into() },
        }
    }
}

impl Mul for Operand {
    type Output = Complex;
    #[inline]
    fn mul(self, other: Self) -> Complex {
        match (self, other) {
            (Self::Complex(a), Self::Complex(b)) => a * b,
            (Self::Real(x), z) | (z, Self::Real(x)) => Complex::from(z).map(|part| part * x),
        }
    }
}

/// Smith's division, which scales by the divisor's larger part to avoid overflow.
pub fn div(dividend: Operand, divisor: Operand) -> Result<Complex> {
    let (a, b) = (Complex::from(dividend), Complex::from(divisor));
    if b == Complex::ZERO {
        return Err(Error::DivisionByZero);
    }
    if let Operand::Real(x) = divisor {
        return Ok(a.map(|part| part / x));
    }
    // The dividend times the conjugate of `z`.
    let numerator = |z: Complex| match dividend {
        Operand::Real(x) => z.conjugate().map(|part| x * part),
        Operand::Complex(a) => a.plain_product(z.conjugate()),
    };
    let scaled = if b.re.abs() >= b.im.abs() { Complex::new(1.0, b.im / b.re) } else { Complex::new(b.re / b.im, 1.0) };
    let denominator = b.re * scaled.re + b.im * scaled.im;
    let quotient = numerator(scaled).map(|part| part / denominator);
    Ok(if !quotient.is_all_nan() {
        quotient
    } else if matches!(dividend, Operand::Complex(_)) && a.is_infinite() && b.is_finite() {
        a.direction().plain_product(b.conjugate()).map(|part| f64::INFINITY * part)
    } else if b.is_infinite() && a.is_finite() {
        numerator(b.direction()).map(|part| 0.0 * part)
    } else {
        quotient
    })
}

pub fn pow(base: Complex, exponent: Complex) -> Result<Complex> {
    let is_small_integer = exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= 100.0;
    let result = if is_small_integer { integer_power(base, exponent.re as i32) } else { polar_power(base, exponent) };
    match result {
        None => Err(Error::ZeroToComplexPower),
        Some(z) if z.is_infinite() => Err(Error::ComplexPowerOverflow),
        Some(z) => Ok(z),
    }
}

fn integer_power(base: Complex, exponent: i32) -> Option<Complex> {
    let (mut result, mut square, mut bits) = (Complex::ONE, base, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            result = result * square;
        }
        square = square * square;
        bits >>= 1;
    }
    if exponent > 0 { Some(result) } else { div(Operand::Complex(Complex::ONE), Operand::Complex(result)).ok() }
}

fn polar_power(base: Complex, exponent: Complex) -> Option<Complex> {
    if base == Complex::ZERO {
        return if exponent.im != 0.0 || exponent.re < 0.0 { None } else { Some(Complex::ZERO) };
    }
    let (radius, angle) = (base.re.hypot(base.im), base.im.atan2(base.re));
    let (mut length, mut phase) = (radius.powf(exponent.re), angle * exponent.re);
    if exponent.im != 0.0 {
        length *= (-angle * exponent.im).exp();
        phase += exponent.im * radius.ln();
    }
    // The sine of an infinite phase is a domain error, which CPython reports as it does a zero base.
    (!phase.is_infinite()).then(|| Complex::new(length * phase.cos(), length * phase.sin()))
}
