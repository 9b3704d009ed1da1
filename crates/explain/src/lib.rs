//! Shows what the class mechanism does: it records the steps that the real machinery reports, and renders them.
//!
//! Watching changes nothing. No code here runs a program's `__repr__` or any other hook, or keeps its objects alive.

#![forbid(unsafe_code)]

pub mod hints;
pub mod live;
pub mod record;
pub mod render;
pub mod story;
pub mod words;
