//! `pyexpat` and `_elementtree`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
