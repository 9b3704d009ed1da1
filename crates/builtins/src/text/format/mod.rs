//! Filling templates with Python values.

mod braces;
mod percent;

pub(super) use braces::Formatter;
pub(super) use percent::{fill_only_gap, interpolate};

/// Room for what a template's fields usually add to its length.
const ALLOWANCE: usize = 48;
