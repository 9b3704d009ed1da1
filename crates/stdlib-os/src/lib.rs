//! Native modules for files, processes, time and threads.

mod signal;

use keelback_core::native::ModuleDef;

pub use crate::signal::delivery::signals;

pub static MODULES: &[&ModuleDef] = &[];
