//! Binary data: machine numbers, `struct` layouts, and the ways of carrying bytes in ASCII.

pub mod armor;
mod layout;
pub mod quoted_printable;
mod scalar;

pub use layout::{Field, Layout};
pub use scalar::{Kind, Scalar};
