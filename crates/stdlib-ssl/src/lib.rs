//! `_ssl` and `_hashlib`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
