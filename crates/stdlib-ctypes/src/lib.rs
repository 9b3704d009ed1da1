//! `_ctypes`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
