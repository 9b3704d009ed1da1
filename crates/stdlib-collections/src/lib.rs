//! Native modules for containers, iterators and functions.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
