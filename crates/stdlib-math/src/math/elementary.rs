//! The functions of one real number that can fail only on their domain or by overflowing.

use keelback_core::prelude::*;

use super::{checked, checked_in_domain};

macro_rules! elementary {
    ($($(#[doc = $doc:tt])* $name:ident $(expects $domain:literal)?;)*) => {
        #[functions("math")]
        pub(super) mod functions {$(
            $(#[doc = $doc])*
            #[function]
            fn $name(vm: &Vm, x: f64) -> PyResult<f64> {
                let result = pymath::math::$name(x);
                $(let result = Ok(checked_in_domain(vm, result, x, $domain)?);)?
                checked(vm, result)
            }
        )*}
    };
}

elementary! {
    /// The arc cosine of x, in radians from 0 to pi.
    acos expects "a number in range from -1 up to 1";
    /// The inverse hyperbolic cosine of x.
    acosh expects "argument value not less than 1";
    /// The arc sine of x, in radians from -pi/2 to pi/2.
    asin expects "a number in range from -1 up to 1";
    /// The inverse hyperbolic sine of x.
    asinh;
    /// The arc tangent of x, in radians from -pi/2 to pi/2.
    atan;
    /// The inverse hyperbolic tangent of x.
    atanh expects "a number between -1 and 1";
    /// The cube root of x.
    cbrt;
    /// The cosine of x radians.
    cos expects "a finite input";
    /// The hyperbolic cosine of x.
    cosh;
    /// The error function at x.
    erf;
    /// The complementary error function at x.
    erfc;
    /// e to the power x.
    exp;
    /// 2 to the power x.
    exp2;
    /// exp(x) - 1, accurate even for small x.
    expm1;
    /// The gamma function at x.
    gamma expects "a noninteger or positive integer";
    /// The natural logarithm of the absolute value of the gamma function at x.
    lgamma expects "a noninteger or positive integer";
    /// The natural logarithm of 1 + x, accurate even for small x.
    log1p expects "argument value > -1";
    /// The sine of x radians.
    sin expects "a finite input";
    /// The hyperbolic sine of x.
    sinh;
    /// The tangent of x radians.
    tan expects "a finite input";
    /// The hyperbolic tangent of x.
    tanh;
}
