//! Native modules for source code, with the way to the compiler.

#![forbid(unsafe_code)]

mod ast;
mod compile;
mod listing;
mod opcode;
mod report;
mod suggestions;
mod symtable;
mod tokenize;

pub use compile::{compile, compile_script, omit_columns};
use keelback_core::native::ModuleDef;
pub use keelback_listings::Version as ListingVersion;
pub use listing::print_listing;

pub static MODULES: &[&ModuleDef] = &[
    &ast::module::MODULE,
    &opcode::module::MODULE,
    &suggestions::module::MODULE,
    &symtable::module::MODULE,
    &tokenize::module::MODULE,
];
