//! Native modules for classes, types and object lifetimes.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
