//! What Ruff has no mode for: one interactive statement, and the type comment of a function.

use ruff_python_ast as ruff;
use ruff_text_size::Ranged;

use super::extents::{Extents, repeat};
use super::{Converter, Result, Source, diagnose, with_fragment};
use crate::ast::{Expr, Mod};
use crate::tokenizer::TokenKind::*;

/// Checks that the source, which is sound as far as the token at `flaw`, is one whole statement.
pub fn check_single(source: &Source, body: &[ruff::Stmt], flaw: Option<usize>) -> Result<()> {
    let extents = Extents { tokens: &source.tokens, flaw: None };
    let Some(first) = body.first() else {
        return if flaw.is_some() { Ok(()) } else { Err(diagnose::at_token(source, source.tokens.len() - 1)) };
    };
    let newline = repeat(source.index_at(first.end()), |at| {
        (!matches!(extents.kind(at), Newline | End | Error)).then_some(at + 1)
    });
    let next = repeat(newline + 1, |at| extents.take(at, Dedent));
    if flaw.is_some_and(|flaw| flaw <= newline) {
        return Ok(());
    }
    if !is_compound(first) {
        let rest = &source.text()[extents.token(newline).end as usize..];
        if rest.lines().all(|line| matches!(line.trim_ascii_start().as_bytes(), [] | [b'#', ..])) {
            return Ok(());
        }
        let message = "multiple statements found while compiling a single statement";
        return Err(source.error(message, extents.token(newline).span));
    }
    let count = |kind| source.tokens[..next.min(source.tokens.len())].iter().filter(|token| token.kind == kind).count();
    if extents.kind(next) == Newline && count(Indent) == count(Dedent) {
        return Ok(());
    }
    if flaw.is_some_and(|flaw| flaw <= next) { Ok(()) } else { Err(diagnose::at_token(source, next)) }
}

fn is_compound(statement: &ruff::Stmt) -> bool {
    use ruff::Stmt::*;
    matches!(statement, FunctionDef(_) | ClassDef(_) | If(_) | For(_) | While(_) | With(_) | Try(_) | Match(_))
}

/// Parses `(int, *str, **float) -> bool`.
pub fn function_type(source: &Source, converter: &mut Converter<'_>) -> Result<Mod> {
    let extents = Extents { tokens: &source.tokens, flaw: None };
    let stuck = |at: usize| diagnose::at_token(source, at);
    let expect = |at, kind| extents.take(at, kind).ok_or_else(|| stuck(at));
    let mut expression = |at: usize| -> Result<(Expr, usize)> {
        let end = extents.expression(at).ok_or_else(|| stuck(at))?;
        let (from, to) = (extents.token(at).start as usize, extents.token(end - 1).end as usize);
        // The padding keeps the offsets those of the source.
        let text = " ".repeat(from) + &source.text()[from..to];
        let convert = |node: &ruff::Expr, sound| if sound { converter.expression(node) } else { Err(stuck(at)) };
        Ok((with_fragment(&text, convert)?, end))
    };

    let mut at = expect(0, LeftParen)?;
    let mut argtypes = Vec::new();
    let mut last_stars = 0;
    while extents.kind(at) != RightParen {
        if last_stars == 2 {
            return Err(stuck(at));
        } else if !argtypes.is_empty() {
            at = expect(at, Comma)?;
        }
        let stars = [Star, DoubleStar].iter().position(|&kind| kind == extents.kind(at)).map_or(0, |index| index + 1);
        if last_stars > 0 && stars <= last_stars {
            return Err(stuck(at));
        }
        let (argument, end) = expression(at + stars.min(1))?;
        argtypes.push(argument);
        (at, last_stars) = (end, stars);
    }
    let (returns, end) = expression(expect(at + 1, Arrow)?)?;
    expect(repeat(end, |at| extents.take(at, Newline)), End)?;
    Ok(Mod::FunctionType { argtypes, returns: returns.into() })
}
