//! Source text to tree.
//!
//! Ruff's parser knows the grammar, and its types stay inside this module. Our own tokenizer goes over the text
//! first, for Python's lexical errors, warnings and limits. Then Ruff's tree is either converted to ours, or used to
//! word the error as CPython would.

mod convert;
mod diagnose;
mod disguises;
mod extents;
mod flaws;
mod modes;
mod source;
mod versions;

use ruff_python_ast::{self as ruff, PythonVersion};
use ruff_python_parser::{Mode as RuffMode, ParseOptions as RuffOptions, Parsed};

use crate::ast::Mod;
use crate::tokenizer::TokenKind;
use crate::{ErrorKind, SyntaxError, Warning, check_stack};
use convert::Converter;
use extents::{is_closing, is_opening};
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
    check_stack()?;
    check_lambda_nesting(&source)?;
    let mut converter = Converter::new(&source, warnings);
    if options.mode == Mode::FuncType {
        return modes::function_type(&source, &mut converter);
    }
    let version = PythonVersion { major: 3, minor: options.feature_version.min(14) };
    let mode = if options.mode == Mode::Eval { RuffMode::Expression } else { RuffMode::Module };
    let settings = RuffOptions::from(mode).with_target_version(version);
    let parsed = ruff_python_parser::parse_unchecked(&disguises::text_for_ruff(&source)?, settings);
    let tree = check(&source, &parsed, &mut converter).and_then(|()| converter.module(parsed.syntax()));
    discard(parsed, source.tokens.len());
    tree
}

/// Fails with the first thing that is wrong with the source's syntax.
fn check(source: &Source, parsed: &Parsed<ruff::Mod>, converter: &mut Converter<'_>) -> Result<()> {
    let flaw = flaws::first(source, parsed);
    if let Some(flaw) = flaw {
        converter.check_strings(&source.tokens[..flaw.at])?;
    }
    if let (Mode::Single, ruff::Mod::Module(module)) = (source.options.mode, parsed.syntax()) {
        modes::check_single(source, &module.body, flaw.map(|flaw| flaw.at))?;
    }
    match flaw {
        Some(flaw) => Err(diagnose::explain(source, flaw)),
        None => versions::check(source, parsed.unsupported_syntax_errors()),
    }
}

/// Ruff guards its stack everywhere but among a lambda's parameters, so lambdas may nest only so deep there.
fn check_lambda_nesting(source: &Source) -> Result<()> {
    const LIMIT: usize = 20;
    // The bracket depth of each lambda whose colon is still to come.
    let (mut open, mut depth) = (Vec::new(), 0);
    for token in &source.tokens {
        match token.kind {
            TokenKind::Lambda if open.len() == LIMIT => return Err(too_complex()),
            TokenKind::Lambda => open.push(depth),
            TokenKind::Colon => drop(open.pop_if(|&mut at| at == depth)),
            kind => depth += i32::from(is_opening(kind)) - i32::from(is_closing(kind)),
        }
    }
    Ok(())
}

/// The source nests more deeply than the stack allows.
fn too_complex() -> SyntaxError {
    SyntaxError::of_kind(ErrorKind::Memory, "Parser stack overflowed - Python source too complex to parse", None)
}

/// Shows `inspect` the expression in `text`, as far as Ruff can make it out, and whether it is sound.
fn with_fragment<T>(text: &str, inspect: impl FnOnce(&ruff::Expr, bool) -> T) -> T {
    let parsed = ruff_python_parser::parse_unchecked(text, RuffMode::ParenthesizedExpression.into());
    let ruff::Mod::Expression(fragment) = parsed.syntax() else { unreachable!("an expression was asked for") };
    let result = inspect(&fragment.body, parsed.errors().is_empty());
    discard(parsed, text.len());
    result
}

/// Ruff's tree is dropped recursively, and may have a level for each of its `tokens`.
fn discard(parsed: Parsed<ruff::Mod>, tokens: usize) {
    let needed = tokens * 256;
    stacker::maybe_grow(needed, needed + (64 << 10), || drop(parsed));
}
