//! Python's numbers, without objects: the arithmetic, conversions and hashes of `int`, `float` and `complex`.
//!
//! [`small`] is for integers that fit a word and [`int`] for the rest. Nothing here panics on any operand.
#![forbid(unsafe_code)]

pub mod complex;
mod error;
pub mod float;
pub mod hash;
pub mod int;
pub mod small;
pub mod twister;

pub use complex::Complex;
pub use dashu_int::{IBig, Sign, UBig, ops};
pub use error::{Error, Exception, Result};
