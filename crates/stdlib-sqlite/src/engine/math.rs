//! SQL's mathematical functions, which the bundled build of SQLite leaves out.

use std::ffi::{CStr, c_void};
use std::ptr;

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::Session;

enum Formula {
    Constant(f64),
    Unary(fn(f64) -> f64),
    /// It leaves an integer as it is.
    Rounding(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

/// NaN becomes NULL.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

static FUNCTIONS: &[(&CStr, Formula)] = &[
    (c"pi", Formula::Constant(std::f64::consts::PI)),
    (c"ceil", Formula::Rounding(f64::ceil)),
    (c"ceiling", Formula::Rounding(f64::ceil)),
    (c"floor", Formula::Rounding(f64::floor)),
    (c"trunc", Formula::Rounding(f64::trunc)),
    (c"ln", Formula::Unary(|x| positive(x).ln())),
    (c"log", Formula::Unary(|x| positive(x).log10())),
    (c"log10", Formula::Unary(|x| positive(x).log10())),
    (c"log2", Formula::Unary(|x| positive(x).log2())),
    (c"log", Formula::Binary(|base, x| positive(x).ln() / positive(base.ln()))),
    (c"exp", Formula::Unary(f64::exp)),
    (c"pow", Formula::Binary(f64::powf)),
    (c"power", Formula::Binary(f64::powf)),
    (c"mod", Formula::Binary(|x, y| x % y)),
    (c"sqrt", Formula::Unary(f64::sqrt)),
    (c"sin", Formula::Unary(f64::sin)),
    (c"cos", Formula::Unary(f64::cos)),
    (c"tan", Formula::Unary(f64::tan)),
    (c"asin", Formula::Unary(f64::asin)),
    (c"acos", Formula::Unary(f64::acos)),
    (c"atan", Formula::Unary(f64::atan)),
    (c"atan2", Formula::Binary(f64::atan2)),
    (c"sinh", Formula::Unary(f64::sinh)),
    (c"cosh", Formula::Unary(f64::cosh)),
    (c"tanh", Formula::Unary(f64::tanh)),
    (c"asinh", Formula::Unary(|x| asinh(x))),
    (c"acosh", Formula::Unary(|x| acosh(x))),
    (c"atanh", Formula::Unary(|x| atanh(x))),
    (c"radians", Formula::Unary(f64::to_radians)),
    (c"degrees", Formula::Unary(f64::to_degrees)),
];

// Rust's own versions of these differ from the C library's in the last digit.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

unsafe extern "C" fn evaluate(context: *mut ffi::sqlite3_context, _: i32, arguments: *mut *mut ffi::sqlite3_value) {
    // SAFETY: `define` gave a formula as the user data, and asked for as many arguments as that takes.
    unsafe {
        let kind = |index| ffi::sqlite3_value_numeric_type(*arguments.add(index));
        let number = |index| {
            let is_number = matches!(kind(index), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT);
            is_number.then(|| ffi::sqlite3_value_double(*arguments.add(index)))
        };
        let result = match &*ffi::sqlite3_user_data(context).cast::<Formula>() {
            Formula::Rounding(_) if kind(0) == ffi::SQLITE_INTEGER => {
                return ffi::sqlite3_result_int64(context, ffi::sqlite3_value_int64(*arguments));
            }
            Formula::Constant(constant) => Some(*constant),
            Formula::Unary(formula) | Formula::Rounding(formula) => number(0).map(formula),
            Formula::Binary(formula) => number(0).zip(number(1)).map(|(x, y)| formula(x, y)),
        };
        ffi::sqlite3_result_double(context, result.unwrap_or(f64::NAN));
    }
}

pub fn define(session: &Session) -> PyResult<()> {
    const FLAGS: i32 = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
    FUNCTIONS.iter().try_for_each(|(name, formula)| {
        let arity = match formula {
            Formula::Constant(_) => 0,
            Formula::Unary(_) | Formula::Rounding(_) => 1,
            Formula::Binary(_) => 2,
        };
        let (raw, name, data) = (session.raw(), name.as_ptr(), ptr::from_ref(formula).cast::<c_void>().cast_mut());
        // SAFETY: the formula is static, and is only read.
        session.check(unsafe {
            ffi::sqlite3_create_function_v2(raw, name, arity, FLAGS, data, Some(evaluate), None, None, None)
        })
    })
}
