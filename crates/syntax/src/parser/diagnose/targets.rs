//! What an expression is called, and which part of it cannot be assigned to.

use std::ops::Range;

use ruff_python_ast::{self as ruff, CmpOp, Expr};
use ruff_text_size::{Ranged, TextSize};

use super::{Check, Doctor};
use crate::Span;
use crate::parser::with_fragment;

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Assign,
    /// The expression runs on into the `in` of its loop.
    Loop,
    Delete,
}

/// An expression, for a message.
pub struct Described {
    pub name: &'static str,
    /// Without any parentheses around it.
    pub span: Span,
}

impl Doctor<'_> {
    /// Describes the part of the expression in `tokens` that `choose` picks.
    fn pick(&self, tokens: Range<usize>, choose: impl FnOnce(&Expr) -> Option<&Expr>) -> Option<Described> {
        let start = self.token(tokens.start).start;
        with_fragment(self.fragment(tokens), |fragment, _| {
            let node = choose(fragment)?;
            Some(Described { name: name(node), span: self.source.span(node.range() + TextSize::new(start)) })
        })
    }

    fn fragment(&self, tokens: Range<usize>) -> &str {
        &self.source.text()[self.token(tokens.start).start as usize..self.token(tokens.end - 1).end as usize]
    }

    pub(super) fn describe(&self, tokens: Range<usize>) -> Described {
        self.pick(tokens, |whole| Some(whole)).expect("the whole was picked")
    }

    /// Reports the expression in `tokens`, in words that may use what it is called.
    pub(super) fn blame(&self, tokens: Range<usize>, words: impl FnOnce(&str) -> String) -> Check {
        let Described { name, span } = self.describe(tokens.clone());
        self.found_at(words(name), span, tokens.end)
    }

    /// Reports a mistake from the start of one expression to the end of another.
    pub(super) fn blame_both(&self, message: impl Into<String>, first: Range<usize>, last: Range<usize>) -> Check {
        self.found_at(message, self.describe(first).span.to(self.describe(last.clone()).span), last.end)
    }

    /// Whether what is between the brackets of an expression is right too.
    pub(super) fn is_sound(&self, tokens: Range<usize>) -> bool {
        with_fragment(self.fragment(tokens), |_, sound| sound)
    }

    pub(super) fn is_target(&self, tokens: Range<usize>) -> bool {
        self.target(tokens, Usage::Assign).is_ok()
    }

    pub(super) fn target(&self, tokens: Range<usize>, usage: Usage) -> Check {
        let verb = if usage == Usage::Delete { "delete" } else { "assign to" };
        match self.pick(tokens.clone(), |whole| invalid_part(whole, usage)) {
            Some(Described { name, span }) => self.found_at(format!("cannot {verb} {name}"), span, tokens.end),
            None => Ok(()),
        }
    }
}

fn invalid_part(node: &Expr, usage: Usage) -> Option<&Expr> {
    match node {
        Expr::List(ruff::ExprList { elts, .. }) | Expr::Tuple(ruff::ExprTuple { elts, .. }) => {
            elts.iter().find_map(|item| invalid_part(item, usage))
        }
        Expr::Starred(starred) if usage != Usage::Delete && !starred.value.is_starred_expr() => {
            invalid_part(&starred.value, usage)
        }
        Expr::Compare(compare) if usage == Usage::Loop => {
            (compare.ops[0] == CmpOp::In).then(|| invalid_part(&compare.left, usage))?
        }
        Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_) => None,
        _ => Some(node),
    }
}

fn name(node: &Expr) -> &'static str {
    match node {
        Expr::Attribute(_) => "attribute",
        Expr::Subscript(_) => "subscript",
        Expr::Starred(_) => "starred",
        Expr::Name(_) => "name",
        Expr::List(_) => "list",
        Expr::Tuple(_) => "tuple",
        Expr::Lambda(_) => "lambda",
        Expr::Call(_) => "function call",
        Expr::Generator(_) => "generator expression",
        Expr::Yield(_) | Expr::YieldFrom(_) => "yield expression",
        Expr::Await(_) => "await expression",
        Expr::ListComp(_) => "list comprehension",
        Expr::SetComp(_) => "set comprehension",
        Expr::DictComp(_) => "dict comprehension",
        Expr::Dict(_) => "dict literal",
        Expr::Set(_) => "set display",
        Expr::FString(_) => "f-string expression",
        Expr::TString(_) => "t-string expression",
        Expr::NoneLiteral(_) => "None",
        Expr::BooleanLiteral(literal) if literal.value => "True",
        Expr::BooleanLiteral(_) => "False",
        Expr::EllipsisLiteral(_) => "ellipsis",
        Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::NumberLiteral(_) => "literal",
        Expr::Compare(_) => "comparison",
        Expr::If(_) => "conditional expression",
        Expr::Named(_) => "named expression",
        _ => "expression",
    }
}
