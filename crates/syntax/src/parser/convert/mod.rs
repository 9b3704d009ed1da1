//! Turns Ruff's tree into ours, with the positions that CPython gives.

mod expressions;
mod patterns;
mod statements;
mod strings;

use ruff_python_ast as ruff;
use ruff_text_size::{Ranged, TextSize};

use super::{Mode, Result, Source, diagnose, too_complex};
use crate::ast::{Identifier, Mod, TypeIgnore};
use crate::tokenizer::{Token, TokenKind};
use crate::{Span, Warning, literals};

pub struct Converter<'a> {
    source: &'a Source,
    warnings: &'a mut Vec<Warning>,
    /// The type comments that no node has taken yet.
    type_comments: Vec<Token>,
}

impl<'a> Converter<'a> {
    pub fn new(source: &'a Source, warnings: &'a mut Vec<Warning>) -> Self {
        Self { source, warnings, type_comments: source.type_comments.clone() }
    }

    pub fn module(mut self, module: &ruff::Mod) -> Result<Mod> {
        let tree = match module {
            ruff::Mod::Expression(node) => Mod::Expression { body: self.boxed(&node.body)? },
            ruff::Mod::Module(node) if self.source.options.mode == Mode::Single => {
                Mod::Interactive { body: self.block(&node.body)? }
            }
            ruff::Mod::Module(node) => {
                let ignore =
                    |&token: &Token| TypeIgnore { lineno: token.span.line, tag: self.source.text_of(token).into() };
                let type_ignores = self.source.type_ignores.iter().map(ignore).collect();
                Mod::Module { body: self.block(&node.body)?, type_ignores }
            }
        };
        match self.type_comments.first() {
            Some(misplaced) => {
                let before = &self.source.tokens[..self.source.index_at(misplaced.start.into())];
                let after_star = matches!(before, [.., star, comma] if (star.kind, comma.kind) == (TokenKind::Star, TokenKind::Comma));
                Err(self.source.error(
                    if after_star { "bare * has associated type comment" } else { "invalid syntax" },
                    misplaced.span,
                ))
            }
            None => Ok(tree),
        }
    }

    fn span(&self, node: impl Ranged) -> Span {
        self.source.span(node)
    }

    fn invalid<T>(&self, node: impl Ranged) -> Result<T> {
        Err(diagnose::at_token(self.source, self.source.index_at(node.start())))
    }

    /// Fails at the token after the parentheses that a name may not have.
    fn invalid_after<T>(&self, name: impl Ranged) -> Result<T> {
        let mut following = self.source.index_at(name.end())..;
        let at = following.find(|&at| self.source.tokens[at].kind != TokenKind::RightParen);
        Err(diagnose::at_token(self.source, at.unwrap_or_default()))
    }

    fn each<'n, N: 'n, T>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n N>,
        convert: impl Fn(&mut Self, &'n N) -> Result<T>,
    ) -> Result<Vec<T>> {
        let nodes = nodes.into_iter();
        let mut converted = Vec::with_capacity(nodes.size_hint().0);
        for node in nodes {
            converted.push(convert(self, node)?);
        }
        Ok(converted)
    }

    fn identifier(&self, name: impl Ranged) -> Identifier {
        literals::identifier(&self.source.text()[name.range()])
    }

    /// The name of a module, whose dots may have spaces around them.
    fn dotted_name(&self, name: &ruff::Identifier) -> Identifier {
        literals::identifier(&self.source.text()[name.range()].replace([' ', '\t', '\x0c', '\\', '\n'], ""))
    }

    /// Takes the type comment that comes straight after `offset`, or after the `skipped` tokens there.
    fn type_comment(&mut self, offset: TextSize, skipped: &[TokenKind]) -> Option<String> {
        let index = self.type_comments.iter().position(|comment| comment.start >= offset.to_u32())?;
        let following = &self.source.tokens[self.source.index_at(offset)..];
        let next = following.iter().find(|token| !skipped.contains(&token.kind))?;
        (self.type_comments[index].end <= next.start)
            .then(|| self.source.text_of(self.type_comments.remove(index)).into())
    }
}
