//! `_decimal`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
