//! `list`, `tuple`, `dict`, `set` and the built-in iterators.

use keelback_core::native::{Members, TypeDef};

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[];
