//! The built-in types' methods, the class mechanism and the built-in functions, in safe Rust that knows no OS.

#![forbid(unsafe_code)]

pub mod classes;
pub mod containers;
pub mod locale;
pub mod numbers;
pub mod runtime;
pub mod text;

use keelback_core::native::Members;

/// The methods of the types that the core lays out, for `Hooks::members`.
pub static MEMBERS: &[&[&Members]] =
    &[classes::MEMBERS, containers::MEMBERS, numbers::MEMBERS, runtime::MEMBERS, text::MEMBERS];
