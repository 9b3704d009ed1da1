//! Native modules for the interpreter itself: `sys`, imports and `marshal`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
