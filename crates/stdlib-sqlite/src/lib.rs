//! `_sqlite3`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
