//! The `compiler` crate.

pub mod scopes;
pub mod simplify;
