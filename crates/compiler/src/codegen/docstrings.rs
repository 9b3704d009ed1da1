//! Docstrings, which lose their indentation when they are compiled.

use keelback_bytecode::Constant;
use keelback_syntax::Span;
use keelback_syntax::ast::{self, ExprKind, Stmt};
use rustpython_wtf8::{Wtf8, Wtf8Buf};

use super::Generator;

const TAB_WIDTH: usize = 8;

impl Generator<'_> {
    /// Takes the docstring off the front of the current scope's `body`, if it has one.
    pub(super) fn take_docstring(&self, body: &mut &[Stmt]) -> Option<(Constant, Span)> {
        let docstring = ast::docstring(body).filter(|_| self.unit.scope.has_docstring)?;
        let ExprKind::Constant { value: Constant::Str(text), .. } = &docstring.kind else { return None };
        *body = &body[1..];
        let cleaned = if text.as_bytes().contains(&b'\t') { dedent(&expand_tabs(text)) } else { dedent(text) };
        Some((Constant::Str(cleaned), docstring.span))
    }
}

fn expand_tabs(text: &Wtf8) -> Wtf8Buf {
    let mut expanded = Wtf8Buf::with_capacity(text.len());
    let mut column = 0;
    for point in text.code_points() {
        if point == '\t' {
            expanded.extend(std::iter::repeat_n(' ', TAB_WIDTH - column % TAB_WIDTH));
        } else {
            expanded.push(point);
        }
        column = if point == '\t' || point == '\n' || point == '\r' { 0 } else { column + 1 };
    }
    expanded
}

/// As `inspect.cleandoc`, but blank lines at either end stay, so that `doctest` can count lines.
fn dedent(text: &Wtf8) -> Wtf8Buf {
    let lines = || text.as_bytes().split_inclusive(|&byte| byte == b'\n');
    let indent = |line: &[u8]| line.iter().take_while(|&&byte| byte == b' ').count();
    let margin = lines()
        .skip(1)
        .filter(|line| line.get(indent(line)).is_some_and(|&byte| byte != b'\n'))
        .map(indent)
        .min()
        .unwrap_or(0);
    let mut dedented = Wtf8Buf::with_capacity(text.len());
    let mut start = 0;
    for line in lines() {
        let removed = if start == 0 { indent(line) } else { indent(line).min(margin) };
        dedented.push_wtf8(&text[start + removed..start + line.len()]);
        start += line.len();
    }
    dedented
}
