//! Native modules for source code, with the way to the compiler.

#![forbid(unsafe_code)]

mod ast;
mod compile;
mod opcode;
mod report;
mod suggestions;
mod symtable;
mod tokenize;

pub use compile::{compile, compile_script, omit_columns};
use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[
    &ast::module::MODULE,
    &opcode::module::MODULE,
    &suggestions::module::MODULE,
    &symtable::module::MODULE,
    &tokenize::module::MODULE,
];
