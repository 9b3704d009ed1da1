//! `cmath`, on `pymath`.

use keelback_builtins::numbers::to_complex;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::objects::Complex;
use keelback_core::prelude::*;
use num_complex::Complex64;
use pymath::cmath;

use crate::math::{checked, checked_closeness, define_constants};

/// Any number, as a complex one.
struct Z(Complex64);

impl FromArg<'_> for Z {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        to_complex(vm, value).map(|z| Self(Complex64::new(z.re, z.im)))
    }
}

impl IntoValue for Z {
    fn into_value(self, vm: &Vm) -> Value {
        vm.alloc(Complex(keelback_numeric::Complex::new(self.0.re, self.0.im))).into()
    }
}

macro_rules! elementary {
    ($($(#[doc = $doc:tt])* $name:ident;)*) => {
        #[functions("cmath")]
        mod elementary {$(
            $(#[doc = $doc])*
            #[function]
            fn $name(vm: &Vm, z: Z) -> PyResult<Z> {
                checked(vm, cmath::$name(z.0)).map(Z)
            }
        )*}
    };
}

elementary! {
    /// The arc cosine of z.
    acos;
    /// The inverse hyperbolic cosine of z.
    acosh;
    /// The arc sine of z.
    asin;
    /// The inverse hyperbolic sine of z.
    asinh;
    /// The arc tangent of z.
    atan;
    /// The inverse hyperbolic tangent of z.
    atanh;
    /// The cosine of z.
    cos;
    /// The hyperbolic cosine of z.
    cosh;
    /// The exponential of z.
    exp;
    /// The base-10 logarithm of z.
    log10;
    /// The sine of z.
    sin;
    /// The hyperbolic sine of z.
    sinh;
    /// The square root of z.
    sqrt;
    /// The tangent of z.
    tan;
    /// The hyperbolic tangent of z.
    tanh;
}

/// Mathematical functions of complex numbers.
#[module("cmath", parts = [elementary])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_constants(vm, dict);
        dict.define(vm, "infj", Z(Complex64::new(0.0, f64::INFINITY)));
        dict.define(vm, "nanj", Z(Complex64::new(0.0, f64::NAN)));
        Ok(())
    }

    /// The logarithm of z, which is natural unless a base is given.
    #[function]
    fn log(vm: &Vm, z: Z, base: Option<Z>) -> PyResult<Z> {
        checked(vm, cmath::log(z.0, base.map(|base| base.0))).map(Z)
    }

    /// The angle of z from the positive real axis, in radians.
    #[function]
    fn phase(z: Z) -> f64 {
        z.0.im.atan2(z.0.re)
    }

    /// The distance of z from zero, and its phase.
    #[function]
    fn polar(vm: &Vm, z: Z) -> PyResult<(f64, f64)> {
        checked(vm, cmath::polar(z.0))
    }

    /// The number at distance r from zero with phase phi.
    #[function]
    fn rect(vm: &Vm, r: f64, phi: f64) -> PyResult<Z> {
        checked(vm, cmath::rect(r, phi)).map(Z)
    }

    /// Whether both parts of z are finite.
    #[function]
    fn isfinite(z: Z) -> bool {
        cmath::isfinite(z.0)
    }

    /// Whether either part of z is infinite.
    #[function]
    fn isinf(z: Z) -> bool {
        cmath::isinf(z.0)
    }

    /// Whether either part of z is a NaN.
    #[function]
    fn isnan(z: Z) -> bool {
        cmath::isnan(z.0)
    }

    /// Whether a and b differ by at most rel_tol times the larger magnitude, or by at most abs_tol.
    #[function("a, b, *, rel_tol=1e-09, abs_tol=0.0")]
    fn isclose(vm: &Vm, a: Z, b: Z, rel_tol: f64, abs_tol: f64) -> PyResult<bool> {
        checked_closeness(vm, cmath::isclose(a.0, b.0, Some(rel_tol), Some(abs_tol)))
    }
}
