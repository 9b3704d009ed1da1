//! `pyexpat` and `_elementtree`, on one parser.

#![forbid(unsafe_code)]

mod driver;
mod expat;
mod pyexpat;
mod tree;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[&pyexpat::module::MODULE, &tree::module::MODULE];
