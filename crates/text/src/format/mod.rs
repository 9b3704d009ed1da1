//! The three formatting languages: format specs, `str.format` templates and `%` templates.

pub mod braces;
mod number;
pub mod percent;
mod spec;

pub use spec::{Align, Locale, Sign, Spec};
