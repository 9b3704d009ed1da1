//! Compiles Python to the code objects that CPython 3.14 would make. It knows nothing of objects.
//!
//! ```text
//! tree ─ simplify ─ scopes ─ codegen ─▶ instructions ─ flow ─▶ blocks ─ assemble ─▶ CodeData
//! ```
//!
//! Every recursion over the tree checks the native stack, so input that is too deep gives an error.

mod assemble;
mod codegen;
pub mod evaluate;
mod flow;
mod instruction;
pub mod scopes;
pub mod simplify;
mod tables;

use keelback_bytecode::{CodeData, CodeFlags};
use keelback_syntax::ast::Mod;
pub use keelback_syntax::{Mode, ParseOptions, SyntaxError, Warning};

type Result<T, E = SyntaxError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How to read source, including its mode. A tree needs none of this.
    pub parsing: ParseOptions,
    /// The number of `-O` flags: one drops assertions, and two drop docstrings too.
    pub optimize: u8,
    /// The `__future__` features that are on without being imported. Other flags are ignored.
    pub futures: CodeFlags,
    pub top_level_await: bool,
    /// Class statements follow Python 2's protocol.
    pub python2_classes: bool,
}

impl From<Mode> for Options {
    fn from(mode: Mode) -> Self {
        Self { parsing: ParseOptions { mode, ..ParseOptions::default() }, ..Self::default() }
    }
}

#[derive(Debug)]
pub struct Compiled {
    pub code: CodeData,
    /// In the order in which to raise them. If compiling fails, the error holds those that came before it.
    pub warnings: Vec<Warning>,
}

pub fn compile_source(text: &str, options: &Options) -> Result<Compiled> {
    gather_warnings(|warnings| {
        let mut parsing = options.parsing;
        parsing.barry_as_flufl |= options.futures.contains(CodeFlags::FUTURE_BARRY_AS_BDFL);
        compile(keelback_syntax::parse(text, &parsing, warnings)?, options, warnings)
    })
}

/// Compiles a tree that was parsed, or that has passed [`keelback_syntax::validate`].
pub fn compile_tree(tree: Mod, options: &Options) -> Result<Compiled> {
    gather_warnings(|warnings| compile(tree, options, warnings))
}

fn gather_warnings(compile: impl FnOnce(&mut Vec<Warning>) -> Result<CodeData>) -> Result<Compiled> {
    let mut warnings = Vec::new();
    match compile(&mut warnings) {
        Ok(code) => Ok(Compiled { code, warnings }),
        Err(mut error) => {
            error.warnings = warnings;
            Err(error)
        }
    }
}

/// Simplifies a tree as `ast.parse` shows it, and gives the `__future__` features that are on.
pub fn prepare(tree: &mut Mod, options: &Options, fold: bool, warnings: &mut Vec<Warning>) -> Result<CodeFlags> {
    let futures = simplify::futures(tree)?.flags | options.futures & CodeFlags::FUTURES;
    let future_annotations = futures.contains(CodeFlags::FUTURE_ANNOTATIONS);
    simplify::simplify(tree, simplify::Settings { optimize: options.optimize, future_annotations, fold }, warnings)?;
    Ok(futures)
}

fn compile(mut tree: Mod, options: &Options, warnings: &mut Vec<Warning>) -> Result<CodeData> {
    let &Options { optimize, top_level_await, python2_classes, .. } = options;
    let futures = prepare(&mut tree, options, true, warnings)?;
    let future_annotations = futures.contains(CodeFlags::FUTURE_ANNOTATIONS);
    let table = scopes::analyse(&tree, scopes::Settings { future_annotations, top_level_await })?;
    codegen::generate(
        &tree,
        &table,
        codegen::Settings { futures, keep_asserts: optimize == 0, python2_classes },
        warnings,
    )
}
