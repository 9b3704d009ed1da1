//! Native modules for text, binary data and regular expressions.

mod sre;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[&sre::module::MODULE];
