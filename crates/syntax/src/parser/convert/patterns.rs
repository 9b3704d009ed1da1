//! The patterns of a `match` statement.

use ruff_python_ast as ruff;
use ruff_text_size::{Ranged, TextRange};

use super::{Converter, Result, too_complex};
use crate::ast::{Constant, Expr, Identifier, Pattern, PatternKind};
use crate::stack;
use crate::tokenizer::TokenKind;

impl Converter<'_> {
    pub(super) fn pattern(&mut self, node: &ruff::Pattern) -> Result<Pattern> {
        use ruff::Pattern as In;
        if stack::is_low() {
            return Err(too_complex());
        }
        let kind = match node {
            In::MatchValue(node) => PatternKind::MatchValue { value: self.literal(&node.value)?.into() },
            In::MatchSingleton(node) => PatternKind::MatchSingleton {
                value: match node.value {
                    ruff::Singleton::None => Constant::None,
                    ruff::Singleton::True => Constant::Bool(true),
                    ruff::Singleton::False => Constant::Bool(false),
                },
            },
            In::MatchSequence(node) => PatternKind::MatchSequence { patterns: self.patterns(&node.patterns)? },
            In::MatchMapping(node) => PatternKind::MatchMapping {
                keys: self.each(&node.keys, Self::literal)?,
                patterns: self.patterns(&node.patterns)?,
                rest: self.capture(&node.rest),
            },
            In::MatchClass(node) => PatternKind::MatchClass {
                cls: self.boxed(&node.cls)?,
                patterns: self.patterns(&node.arguments.patterns)?,
                kwd_attrs: node.arguments.keywords.iter().map(|keyword| self.identifier(&keyword.attr)).collect(),
                kwd_patterns: self.each(&node.arguments.keywords, |this, keyword| this.pattern(&keyword.pattern))?,
            },
            In::MatchStar(node) => PatternKind::MatchStar { name: self.capture(&node.name) },
            In::MatchAs(node) => PatternKind::MatchAs {
                pattern: node.pattern.as_deref().map(|inner| self.pattern(inner).map(Box::new)).transpose()?,
                name: self.capture(&node.name),
            },
            In::MatchOr(node) => PatternKind::MatchOr { patterns: self.patterns(&node.patterns)? },
        };
        Ok(Pattern { kind, span: self.span(node) })
    }

    /// Ruff takes more arithmetic here than a complex number needs.
    fn literal(&mut self, node: &ruff::Expr) -> Result<Expr> {
        let tokens = self.source.tokens_in(node.range());
        let is_arithmetic = node.is_bin_op_expr() || node.is_unary_op_expr();
        let is_literal = |kind| matches!(kind, TokenKind::Number | TokenKind::Plus | TokenKind::Minus);
        match tokens.iter().find(|token| is_arithmetic && !is_literal(token.kind)) {
            Some(token) => self.invalid(TextRange::empty(token.start.into())),
            None => self.expression(node),
        }
    }

    fn patterns(&mut self, nodes: &[ruff::Pattern]) -> Result<Vec<Pattern>> {
        self.each(nodes, Self::pattern)
    }

    fn capture(&self, name: &Option<ruff::Identifier>) -> Option<Identifier> {
        name.as_ref().map(|name| self.identifier(name))
    }
}
