//! Text algorithms that need no Python objects.

pub use rustpython_wtf8::{CodePoint, Wtf8, Wtf8Buf};
