//! `_ast`: a Python class for each node of the syntax tree, and the way to and from instances of them.

mod classes;
mod export;
mod import;
mod node;

use keelback_core::prelude::*;
use keelback_syntax::ast::NODE_TYPES;

use crate::compile::{ONLY_AST, OPTIMIZED_AST, TOP_LEVEL_AWAIT, TYPE_COMMENTS};
use classes::Classes;
pub use export::export;
pub use import::import;
pub use node::Node;

/// The classes of the syntax tree.
#[module("_ast", classes = [Node])]
pub mod module {
    #[setup]
    fn contents(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let classes = Classes::of(vm)?;
        for ty in NODE_TYPES {
            dict.define(vm, ty.name, &classes[ty].base);
            for (described, made) in ty.classes.iter().zip(&classes[ty].variants) {
                dict.define(vm, described.name, &made.class);
            }
        }
        dict.define(vm, "PyCF_ALLOW_TOP_LEVEL_AWAIT", TOP_LEVEL_AWAIT);
        dict.define(vm, "PyCF_ONLY_AST", ONLY_AST);
        dict.define(vm, "PyCF_TYPE_COMMENTS", TYPE_COMMENTS);
        dict.define(vm, "PyCF_OPTIMIZED_AST", OPTIMIZED_AST);
        Ok(())
    }
}
