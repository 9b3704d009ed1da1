//! The `regex` crate.
