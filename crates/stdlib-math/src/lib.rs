//! Native modules for numbers and hashes.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
