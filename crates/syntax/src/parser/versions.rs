//! Refuses the syntax that is newer than the `feature_version`, as far as CPython does.

use ruff_python_parser::{UnsupportedSyntaxError, UnsupportedSyntaxErrorKind as Feature};

use super::extents::is_layout;
use super::{Result, Source};
use crate::Span;
use crate::tokenizer::TokenKind::*;

pub fn check(source: &Source, found: &[UnsupportedSyntaxError]) -> Result<()> {
    let recent = found.iter().filter_map(|error| Some((describe(error.kind)?, source.span(error.range))));
    // Ruff knows no version before 3.7.
    let tokens = if source.options.feature_version < 7 { 0..source.tokens.len() } else { 0..0 };
    let old = tokens.filter_map(|at| Some((describe_token(source, at)?, source.tokens[at].span)));
    old.chain(recent).try_for_each(|(feature, span)| require(source, feature, span))
}

pub fn require(source: &Source, (subject, minor): (&str, u8), span: Span) -> Result<()> {
    if minor <= source.options.feature_version {
        return Ok(());
    }
    Err(source.error(format!("{subject} only supported in Python 3.{minor} and greater"), span))
}

/// What a feature is called, and the minor version that brought it.
fn describe(feature: Feature) -> Option<(&'static str, u8)> {
    Some(match feature {
        Feature::Walrus => ("Assignment expressions are", 8),
        Feature::PositionalOnlyParameter => ("Positional-only parameters are", 8),
        Feature::Match => ("Pattern matching is", 10),
        Feature::ExceptStar => ("Except* expressions are", 11),
        Feature::TypeParameterList => ("Type parameter lists are", 12),
        Feature::TypeAliasStatement => ("Type statement is", 12),

        Feature::UnparenthesizedExceptionTypes => ("except expressions without parentheses are", 14),
        Feature::TemplateStrings => ("t-strings are", 14),
        _ => return None,
    })
}

fn describe_token(source: &Source, at: usize) -> Option<(&'static str, u8)> {
    let token = source.tokens[at];
    let starts_line = at == 0 || is_layout(source.tokens[at - 1].kind);
    Some(match (token.kind, source.tokens.get(at + 1)?.kind) {
        (Async, Def) => ("Async functions are", 5),
        (Async, With) => ("Async with statements are", 5),
        (Async, _) if starts_line => ("Async for loops are", 5),
        (Async, _) => ("Async comprehensions are", 6),
        (Await, _) => ("Await expressions are", 5),
        (At | AtEqual, _) if !starts_line => ("The '@' operator is", 5),
        (Number, _) if source.text_of(token).contains('_') => ("Underscores in numeric literals are", 6),
        _ => return None,
    })
}
