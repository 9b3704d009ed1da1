//! Native modules for classes, types and object lifetimes.

#![forbid(unsafe_code)]

mod abc;
mod gc;
mod typing;
mod weakref;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] =
    &[&abc::module::MODULE, &gc::module::MODULE, &typing::module::MODULE, &weakref::module::MODULE];
