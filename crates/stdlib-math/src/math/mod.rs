//! `math`. The floating-point algorithms are `pymath`'s.

mod elementary;
mod integers;
mod sums;

use std::f64::consts;

use keelback_core::objects::Integer;
use keelback_core::prelude::*;
use keelback_numeric::{float, int, small};
use pymath::{Error, math};

#[inline(always)]
pub(crate) fn checked<T>(vm: &Vm, result: pymath::Result<T>) -> PyResult<T> {
    checked_as(vm, result, "math domain error", "math range error")
}

#[inline(always)]
fn checked_as<T>(vm: &Vm, result: pymath::Result<T>, domain: &str, range: &str) -> PyResult<T> {
    result.map_err(|error| if error == Error::EDOM { vm.value_error(domain) } else { vm.overflow_error(range) })
}

#[inline(always)]
fn checked_in_domain(vm: &Vm, result: pymath::Result<f64>, x: f64, domain: &str) -> PyResult<f64> {
    if result == Err(Error::EDOM) { Err(outside(vm, x, domain)) } else { checked(vm, result) }
}

#[cold]
fn outside(vm: &Vm, x: f64, domain: &str) -> Raised {
    vm.value_error(format!("expected {domain}, got {}", keelback_text::float::repr(x)))
}

pub(crate) fn checked_closeness(vm: &Vm, result: pymath::Result<bool>) -> PyResult<bool> {
    result.map_err(|_| vm.value_error("tolerances must be non-negative"))
}

pub(crate) fn define_constants(vm: &Vm, dict: &Dict) {
    let constants =
        [("pi", consts::PI), ("e", consts::E), ("tau", consts::TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];
    constants.into_iter().for_each(|(name, value)| dict.define(vm, name, value));
}

/// Integers of any size have logarithms.
#[inline(always)]
fn logarithm(vm: &Vm, x: &Value, log: impl Fn(f64) -> f64) -> PyResult<f64> {
    match x.as_int() {
        Some(number) if number.saturated() <= 0 => Err(vm.value_error("expected a positive input")),
        Some(Integer::Big(number)) => Ok(int::to_float(number).map(&log).unwrap_or_else(|_| {
            let (fraction, exponent) = int::frexp(number);
            log(fraction) + log(2.0) * exponent as f64
        })),
        Some(Integer::Small(number)) => Ok(log(number as f64)),
        None => match vm.to_f64(x)? {
            x if x <= 0.0 => Err(outside(vm, x, "a positive input")),
            x => Ok(log(x)),
        },
    }
}

/// `floor`, `ceil` or `trunc`, through the special method unless `x` is a plain number. `None` if there is none.
#[inline(always)]
fn to_integer(vm: &Vm, x: &Value, method: &Ref<Str>, round: impl Fn(f64) -> f64) -> PyResult<Option<Value>> {
    match x.as_float() {
        Some(number) if vm.is_exactly::<Float>(x) => whole(vm, round(number)).map(Some),
        _ if x.as_small_int().is_some() => Ok(Some(x.clone())),
        _ => vm.call_special(x, method, &[]),
    }
}

#[inline(always)]
fn whole(vm: &Vm, x: f64) -> PyResult {
    small::from_float(x).map_or_else(|| Ok(vm.big(int::from_float(x).or_raise(vm)?)), |number| Ok(vm.int(number)))
}

/// Mathematical functions of real numbers.
#[module("math", parts = [elementary::functions, integers::functions, sums::functions])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_constants(vm, dict);
        Ok(())
    }

    /// The square root of x.
    #[function]
    fn sqrt(vm: &Vm, x: f64) -> PyResult<f64> {
        if x < 0.0 { Err(outside(vm, x, "a nonnegative input")) } else { Ok(x.sqrt()) }
    }

    /// The logarithm of x, which is natural unless a base is given.
    #[function]
    fn log(vm: &Vm, x: &Value, base: Option<&Value>) -> PyResult<f64> {
        let natural = logarithm(vm, x, f64::ln)?;
        base.map_or(Ok(natural), |base| float::true_div(natural, logarithm(vm, base, f64::ln)?).or_raise(vm))
    }

    /// The base-2 logarithm of x.
    #[function]
    fn log2(vm: &Vm, x: &Value) -> PyResult<f64> {
        logarithm(vm, x, f64::log2)
    }

    /// The base-10 logarithm of x.
    #[function]
    fn log10(vm: &Vm, x: &Value) -> PyResult<f64> {
        logarithm(vm, x, f64::log10)
    }

    /// The greatest integer that is not above x.
    #[function]
    fn floor(vm: &Vm, x: &Value) -> PyResult {
        to_integer(vm, x, name!(vm, "__floor__"), f64::floor)?.map_or_else(|| whole(vm, vm.to_f64(x)?.floor()), Ok)
    }

    /// The least integer that is not below x.
    #[function]
    fn ceil(vm: &Vm, x: &Value) -> PyResult {
        to_integer(vm, x, name!(vm, "__ceil__"), f64::ceil)?.map_or_else(|| whole(vm, vm.to_f64(x)?.ceil()), Ok)
    }

    /// The nearest integer to x towards zero.
    #[function]
    fn trunc(vm: &Vm, x: &Value) -> PyResult {
        to_integer(vm, x, name!(vm, "__trunc__"), |x| x)?
            .ok_or_else(|| vm.type_error(format!("type {} doesn't define __trunc__ method", vm.type_name(x))))
    }

    /// The angle of the point (x, y) from the positive x axis, in radians from -pi to pi.
    #[function]
    fn atan2(y: f64, x: f64) -> f64 {
        y.atan2(x)
    }

    /// The magnitude of x with the sign of y.
    #[function]
    fn copysign(x: f64, y: f64) -> f64 {
        x.copysign(y)
    }

    /// The absolute value of x, as a float.
    #[function]
    fn fabs(x: f64) -> f64 {
        x.abs()
    }

    /// x radians in degrees.
    #[function]
    fn degrees(x: f64) -> f64 {
        math::degrees(x)
    }

    /// x degrees in radians.
    #[function]
    fn radians(x: f64) -> f64 {
        math::radians(x)
    }

    /// x to the power y, as a float.
    #[function]
    fn pow(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        checked(vm, math::pow(x, y))
    }

    /// x * y + z, rounded only once.
    #[function]
    fn fma(vm: &Vm, x: f64, y: f64, z: f64) -> PyResult<f64> {
        checked_as(vm, math::fma(x, y, z), "invalid operation in fma", "overflow in fma")
    }

    /// The remainder of x / y, with the sign of x.
    #[function]
    fn fmod(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        checked(vm, math::fmod(x, y))
    }

    /// x minus the nearest multiple of y. Ties go to the even multiple.
    #[function]
    fn remainder(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        checked(vm, math::remainder(x, y))
    }

    /// The pair (m, e) for which x == m * 2 ** e and, unless x is zero, 0.5 <= abs(m) < 1.
    #[function]
    fn frexp(x: f64) -> (f64, i32) {
        math::frexp(x)
    }

    /// x * 2 ** i.
    #[function]
    fn ldexp(vm: &Vm, x: f64, i: &Value) -> PyResult<f64> {
        let exponent = i.as_int().ok_or_else(|| vm.type_error("Expected an int as second argument to ldexp."))?;
        checked(vm, math::ldexp(x, exponent.saturated().clamp(i32::MIN.into(), i32::MAX.into()) as i32))
    }

    /// The fractional and whole parts of x, both floats with its sign.
    #[function]
    fn modf(x: f64) -> (f64, f64) {
        math::modf(x)
    }

    /// Whether x is neither infinite nor a NaN.
    #[function]
    fn isfinite(x: f64) -> bool {
        x.is_finite()
    }

    /// Whether x is infinite.
    #[function]
    fn isinf(x: f64) -> bool {
        x.is_infinite()
    }

    /// Whether x is a NaN.
    #[function]
    fn isnan(x: f64) -> bool {
        x.is_nan()
    }

    /// Whether a and b differ by at most rel_tol times the larger magnitude, or by at most abs_tol.
    #[function("a, b, *, rel_tol=1e-09, abs_tol=0.0")]
    fn isclose(vm: &Vm, a: f64, b: f64, rel_tol: f64, abs_tol: f64) -> PyResult<bool> {
        checked_closeness(vm, math::isclose(a, b, Some(rel_tol), Some(abs_tol)))
    }

    /// The float that comes one step, or that many steps, after x on the way to y.
    #[function("x, y, /, *, steps=None")]
    fn nextafter(vm: &Vm, x: f64, y: f64, steps: Option<IBig>) -> PyResult<f64> {
        if steps.as_ref().is_some_and(int::is_negative) {
            return Err(vm.value_error("steps must be a non-negative integer"));
        }
        Ok(math::nextafter(x, y, steps.map(|steps| u64::try_from(steps).unwrap_or(u64::MAX))))
    }

    /// The value of the last bit of x.
    #[function]
    fn ulp(x: f64) -> f64 {
        math::ulp(x)
    }
}
