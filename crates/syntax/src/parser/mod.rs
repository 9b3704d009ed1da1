//! Source text to tree.
//!
//! Ruff's parser knows the grammar, and its types stay inside this module. Our own tokenizer goes over the text
//! first, for Python's lexical errors, warnings and limits. Then Ruff's tree is either converted to ours, or used to
//! word the error as CPython would.

mod convert;
mod source;

use ruff_python_ast::{self as ruff, PythonVersion};
use ruff_python_parser::Parsed;

use crate::ast::Mod;
use crate::{ErrorKind, SyntaxError, Warning};
use convert::Converter;
use source::Source;

type Result<T> = std::result::Result<T, SyntaxError>;

/// What the source is, in the words of `compile()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Exec,
    Eval,
    Single,
    FuncType,
}

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    pub mode: Mode,
    pub type_comments: bool,
    /// Source that more lines could mend fails with [`ErrorKind::IncompleteInput`].
    pub allow_incomplete: bool,
    /// The end of a `Single` source does not close its blocks.
    pub dont_imply_dedent: bool,
    /// `<>` takes the place of `!=`.
    pub barry_as_flufl: bool,
    /// The minor version of Python 3 whose syntax is allowed.
    pub feature_version: u8,
    /// The most digits that a decimal integer may have, or zero for any number.
    pub max_int_digits: usize,
}

impl Default for ParseOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Exec,
            type_comments: false,
            allow_incomplete: false,
            dont_imply_dedent: false,
            barry_as_flufl: false,
            feature_version: 14,
            max_int_digits: 4300,
        }
    }
}

/// Parses `text`, whose lines may end in any way. Warnings are given even if it fails.
pub fn parse(text: &str, options: &ParseOptions, warnings: &mut Vec<Warning>) -> Result<Mod> {
    if text.contains('\0') {
        return Err(SyntaxError::of_kind(ErrorKind::Syntax, "source code string cannot contain null bytes", None));
    } else if text.len() >= i32::MAX as usize {
        return Err(SyntaxError::of_kind(ErrorKind::Overflow, "source code is too long", None));
    }
    let source = Source::new(text, options);
    warnings.extend_from_slice(source.warnings());
    let mode = if options.mode == Mode::Eval {
        ruff_python_parser::Mode::Expression
    } else {
        ruff_python_parser::Mode::Module
    };
    let settings = ruff_python_parser::ParseOptions::from(mode).with_target_version(PythonVersion::PY314);
    let parsed = ruff_python_parser::parse_unchecked(source.text(), settings);
    let tree = match parsed.errors().first() {
        Some(error) => Err(source.error(error.error.to_string(), source.span(error.location))),
        None => Converter::new(&source, warnings).module(parsed.syntax()),
    };
    discard(parsed, &source);
    tree
}

/// Ruff's tree is dropped recursively, and may have a level for each token.
fn discard(parsed: Parsed<ruff::Mod>, source: &Source) {
    let needed = source.tokens.len() * 256;
    stacker::maybe_grow(needed, needed + (64 << 10), || drop(parsed));
}
