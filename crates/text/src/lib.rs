//! Text algorithms that need no Python objects: Unicode, searching and splitting, number formatting and codecs.
//!
//! Results and messages are those of CPython 3.14. A size that a program chooses is reserved fallibly.

#![deny(unsafe_code)]

pub mod binary;
pub mod codec;
mod error;
pub mod float;
pub mod format;
pub mod ops;
pub mod repr;
pub mod scan;
mod text;
pub mod unicode;

pub use error::{Error, Result};
pub use rustpython_wtf8::{CodePoint, Wtf8, Wtf8Buf};
pub use scan::{as_utf8, count_code_points, is_ascii};
pub use text::{Buffer, Text, encode_unit};
