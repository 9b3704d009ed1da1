//! Native modules for files, processes, time and threads.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
