//! The patterns of a `match` statement.

use ruff_python_ast as ruff;

use super::{Converter, Result, too_complex};
use crate::ast::{Constant, Identifier, Pattern, PatternKind};
use crate::stack;

impl Converter<'_> {
    pub(super) fn pattern(&mut self, node: &ruff::Pattern) -> Result<Pattern> {
        use ruff::Pattern as In;
        if stack::is_low() {
            return Err(too_complex());
        }
        let kind = match node {
            In::MatchValue(node) => PatternKind::MatchValue { value: self.boxed(&node.value)? },
            In::MatchSingleton(node) => PatternKind::MatchSingleton {
                value: match node.value {
                    ruff::Singleton::None => Constant::None,
                    ruff::Singleton::True => Constant::Bool(true),
                    ruff::Singleton::False => Constant::Bool(false),
                },
            },
            In::MatchSequence(node) => PatternKind::MatchSequence { patterns: self.patterns(&node.patterns)? },
            In::MatchMapping(node) => PatternKind::MatchMapping {
                keys: self.expressions(&node.keys)?,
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

    fn patterns(&mut self, nodes: &[ruff::Pattern]) -> Result<Vec<Pattern>> {
        self.each(nodes, Self::pattern)
    }

    fn capture(&self, name: &Option<ruff::Identifier>) -> Option<Identifier> {
        name.as_ref().map(|name| self.identifier(name))
    }
}
