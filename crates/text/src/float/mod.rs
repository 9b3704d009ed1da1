//! Floats and complex numbers as text.

mod hex;
mod parse;
mod print;

pub use hex::{from_hex, to_hex};
pub use parse::{parse, parse_complex};
pub use print::{Notation, Style, complex_repr, repr};
