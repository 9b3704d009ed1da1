//! Native modules for source code, with the way to the compiler.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
