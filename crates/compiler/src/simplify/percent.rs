//! Turns `"%s and %r" % (a, b)` into the f-string that does the same.

use std::iter::Peekable;
use std::mem;

use keelback_syntax::Span;
use keelback_syntax::ast::{Constant, Expr, ExprKind};
use rustpython_wtf8::{CodePoint, Wtf8, Wtf8Buf};

/// The pieces of a format have no place of their own in the source.
const NOWHERE: Span = Span { line: -1, column: -1, end_line: -1, end_column: -1 };

/// The parts of the f-string for `format % arguments`, if there is one. The arguments are then moved into it.
pub(super) fn as_joined_string(format: &Expr, arguments: &mut Expr) -> Option<Vec<Expr>> {
    let ExprKind::Constant { value: Constant::Str(format), .. } = &format.kind else { return None };
    let ExprKind::Tuple { elts, .. } = &mut arguments.kind else { return None };
    let (conversions, tail) = split(format)?;
    if conversions.len() != elts.len() || elts.iter().any(|item| matches!(item.kind, ExprKind::Starred { .. })) {
        return None;
    }
    let mut parts = Vec::new();
    for (conversion, value) in conversions.into_iter().zip(mem::take(elts)) {
        parts.extend(literal(conversion.before));
        let span = value.span;
        let format_spec = literal(conversion.spec.into()).map(Box::new);
        let kind = ExprKind::FormattedValue { value: value.into(), conversion: conversion.letter as i32, format_spec };
        parts.push(Expr { kind, span });
    }
    parts.extend(literal(tail));
    Some(parts)
}

fn literal(text: Wtf8Buf) -> Option<Expr> {
    (!text.is_empty()).then(|| Expr::constant(Constant::Str(text), NOWHERE))
}

struct Conversion {
    /// The plain text since the previous conversion.
    before: Wtf8Buf,
    letter: char,
    spec: String,
}

/// The conversions of a format and the text after the last, if each is `%s`, `%r` or `%a`.
fn split(format: &Wtf8) -> Option<(Vec<Conversion>, Wtf8Buf)> {
    let mut input = format.code_points().peekable();
    let mut conversions = Vec::new();
    let mut text = Wtf8Buf::new();
    while let Some(point) = input.next() {
        if point != '%' || take(&mut input, "%").is_some() {
            text.push(point);
            continue;
        }
        let mut left_aligned = false;
        while let Some(flag) = take(&mut input, "-+ #0") {
            left_aligned |= flag == '-';
        }
        let mut spec = match small_number(&mut input)? {
            0 => String::new(),
            width if left_aligned => width.to_string(),
            width => format!(">{width}"),
        };
        if take(&mut input, ".").is_some() {
            spec += &format!(".{}", small_number(&mut input)?);
        }
        conversions.push(Conversion { before: mem::take(&mut text), letter: take(&mut input, "sra")?, spec });
    }
    Some((conversions, text))
}

fn take(input: &mut Peekable<impl Iterator<Item = CodePoint>>, wanted: &str) -> Option<char> {
    input.next_if(|point| wanted.contains(point.to_char_lossy()))?.to_char()
}

/// A number of up to two digits.
fn small_number(input: &mut Peekable<impl Iterator<Item = CodePoint>>) -> Option<u32> {
    let digits: Vec<u32> = std::iter::from_fn(|| take(input, "0123456789")?.to_digit(10)).collect();
    (digits.len() <= 2).then(|| digits.iter().fold(0, |number, digit| number * 10 + digit))
}
