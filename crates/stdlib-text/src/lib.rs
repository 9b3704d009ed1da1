//! Native modules for text, binary data and regular expressions.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
