//! Native modules for text, binary data and regular expressions.

mod json;
mod sre;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[&json::module::MODULE, &sre::module::MODULE];
