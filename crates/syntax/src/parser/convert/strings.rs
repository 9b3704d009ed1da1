//! String literals, f-strings and t-strings.
//!
//! Their text is decoded from our own tokens, because Ruff's values lose surrogates and give no warnings.

use keelback_text::Wtf8Buf;
use ruff_python_ast as ruff;
use ruff_text_size::{Ranged, TextSize};

use super::{Converter, Result};
use crate::ast::{Constant, Expr, ExprKind};
use crate::literals::{self, Quoted, Suspect};
use crate::tokenizer::{Token, TokenKind};
use crate::{Span, Warning};

/// The string that some text or field is part of.
#[derive(Clone, Copy)]
struct Template {
    raw: bool,
    /// Its fields are the interpolations of a t-string.
    deferred: bool,
}

impl Converter<'_> {
    /// A run of adjacent literals.
    pub(super) fn strings(&mut self, node: &ruff::Expr) -> Result<ExprKind> {
        let mut parts = Vec::new();
        match node {
            ruff::Expr::FString(node) => {
                for part in &node.value {
                    match part {
                        ruff::FStringPart::Literal(part) => {
                            append(&mut parts, self.string(self.source.token_at(part.start()))?)
                        }
                        ruff::FStringPart::FString(part) => self.template(part.start(), &part.elements, &mut parts)?,
                    }
                }
                Ok(ExprKind::JoinedStr { values: without_empty(parts) })
            }
            ruff::Expr::TString(node) => {
                for part in &node.value {
                    self.template(part.start(), &part.elements, &mut parts)?;
                }
                Ok(ExprKind::TemplateStr { values: without_empty(parts) })
            }
            _ => {
                for &token in self.source.tokens_in(node.range()) {
                    append(&mut parts, self.string(token)?);
                }
                Ok(parts.swap_remove(0).kind)
            }
        }
    }

    /// Gives the warnings and errors of the plain strings among `tokens`, for a source that has no tree.
    pub fn check_strings(&mut self, tokens: &[Token]) -> Result<()> {
        tokens.iter().filter(|token| token.kind == TokenKind::Str).try_for_each(|&token| self.string(token).map(drop))
    }

    fn string(&mut self, token: Token) -> Result<Expr> {
        let Quoted { prefix, body, offset } = Quoted::new(self.source.text_of(token));
        let raw = prefix.contains(['r', 'R']);
        let decoded = match prefix.contains(['b', 'B']) {
            true => literals::bytes(body, raw).map(|(bytes, suspect)| (Constant::Bytes(bytes), suspect)),
            false => literals::text(body, raw).map(|(text, suspect)| (Constant::Str(text), suspect)),
        };
        let (value, suspect) = decoded.map_err(|message| self.source.error(message, token.span))?;
        self.warn(suspect, token.start + offset as u32);
        Ok(Expr { kind: ExprKind::Constant { value, kind: (prefix == "u").then(|| "u".into()) }, span: token.span })
    }

    fn warn(&mut self, suspect: Option<Suspect>, body_start: u32) {
        let Some(Suspect { offset, escape }) = suspect else { return };
        let start = body_start + offset as u32;
        let span = self.source.in_characters(self.source.span_between(start..start + 2));
        let (message, as_error) = literals::invalid_escape_words(&escape);
        self.warnings.push(Warning { message, span, as_error: Some(as_error) });
    }

    fn template(
        &mut self,
        start: TextSize,
        elements: &[ruff::InterpolatedStringElement],
        parts: &mut Vec<Expr>,
    ) -> Result<()> {
        let opening = self.source.token_at(start);
        let raw = self.source.text_of(opening).contains(['r', 'R']);
        self.elements(elements, Template { raw, deferred: opening.kind == TokenKind::TStringStart }, parts)
    }

    fn elements(
        &mut self,
        elements: &[ruff::InterpolatedStringElement],
        template: Template,
        parts: &mut Vec<Expr>,
    ) -> Result<()> {
        for element in elements {
            match element {
                ruff::InterpolatedStringElement::Interpolation(field) => self.field(field, template, parts)?,
                ruff::InterpolatedStringElement::Literal(text) => {
                    for &token in self.source.tokens_in(text.range) {
                        self.template_text(token, template, parts)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn template_text(&mut self, token: Token, template: Template, parts: &mut Vec<Expr>) -> Result<()> {
        let (text, suspect) = literals::text(self.source.text_of(token), template.raw)
            .map_err(|message| self.source.error(message, token.span))?;
        // The tokenizer has warned of a backslash before a brace.
        self.warn(suspect.filter(|suspect| !matches!(&*suspect.escape, "{" | "}")), token.start);
        if !text.is_empty() {
            append(parts, Expr::constant(Constant::Str(text), token.span));
        }
        Ok(())
    }

    fn field(&mut self, node: &ruff::InterpolatedElement, template: Template, parts: &mut Vec<Expr>) -> Result<()> {
        let after_value = &self.source.tokens[self.source.index_at(node.expression.end())..];
        let ends_value =
            |token: &&Token| matches!(token.kind, TokenKind::Exclamation | TokenKind::Colon | TokenKind::RightBrace);
        let written = node.start().to_u32() + 1..after_value.iter().find(ends_value).map_or(0, |token| token.start);
        let mut conversion = node.conversion as i32;
        if node.debug_text.is_some() {
            let text = Constant::Str(self.without_comments(written.clone()).into());
            append(parts, Expr::constant(text, self.source.span_between(written.clone())));
            if conversion < 0 && node.format_spec.is_none() {
                conversion = b'r'.into();
            }
        }
        let value = self.boxed(&node.expression)?;
        let format_spec = node.format_spec.as_deref().map(|spec| self.format_spec(spec, template)).transpose()?;
        let kind = if template.deferred {
            let text = self.without_comments(written);
            let str = text.trim_end_matches(|c: char| c == '=' || c.is_whitespace()).into();
            ExprKind::Interpolation { value, str, conversion, format_spec }
        } else {
            ExprKind::FormattedValue { value, conversion, format_spec }
        };
        parts.push(Expr { kind, span: self.span(node) });
        Ok(())
    }

    fn format_spec(&mut self, node: &ruff::InterpolatedStringFormatSpec, template: Template) -> Result<Box<Expr>> {
        let mut values = Vec::new();
        self.elements(&node.elements, Template { deferred: false, ..template }, &mut values)?;
        let span = self.span(node);
        // It starts at its colon.
        Ok(Box::new(Expr { kind: ExprKind::JoinedStr { values }, span: Span { column: span.column - 1, ..span } }))
    }

    fn without_comments(&self, offsets: std::ops::Range<u32>) -> String {
        let (mut start, end) = (offsets.start as usize, offsets.end as usize);
        let mut text = String::new();
        for comment in &self.source.tokenizer.template_comments {
            if (start..end).contains(&comment.start) {
                text += &self.source.text()[start..comment.start];
                start = comment.end;
            }
        }
        text + &self.source.text()[start..end]
    }
}

/// Adds a part to a string, joining it to the last if both are constant.
fn append(parts: &mut Vec<Expr>, part: Expr) {
    let (Some(Expr { kind: ExprKind::Constant { value: joined, .. }, span }), ExprKind::Constant { value, .. }) =
        (parts.last_mut(), &part.kind)
    else {
        return parts.push(part);
    };
    *span = span.to(part.span);
    match (joined, value) {
        (Constant::Str(joined), Constant::Str(more)) => Wtf8Buf::push_wtf8(joined, more),
        (Constant::Bytes(joined), Constant::Bytes(more)) => joined.extend(more),
        _ => unreachable!("the parser does not let bytes and text mix"),
    }
}

fn without_empty(mut parts: Vec<Expr>) -> Vec<Expr> {
    parts.retain(|part| !matches!(&part.kind, ExprKind::Constant { value, .. } if !value.is_true()));
    parts
}
