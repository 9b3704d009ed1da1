//! The text being parsed, with its tokens and lines.

use std::ops::Range;

use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Mode, ParseOptions};
use crate::tokenizer::{LexError, Token, TokenKind, Tokenizer, TokenizerOptions};
use crate::{Span, SyntaxError, Warning};

pub struct Source {
    pub options: ParseOptions,
    /// They end with `End`, or with `Error` if there is a `failure`.
    pub tokens: Vec<Token>,
    pub failure: Option<LexError>,
    pub type_comments: Vec<Token>,
    pub type_ignores: Vec<Token>,
    /// As it was after the last token.
    pub tokenizer: Tokenizer,
    line_starts: Vec<u32>,
}

impl Source {
    pub fn new(text: &str, options: &ParseOptions) -> Self {
        let mut text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() };
        if options.mode == Mode::Exec && !text.ends_with('\n') {
            text.push('\n');
        }
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        let settings = TokenizerOptions { type_comments: options.type_comments, lossless: false };
        let mut source = Self {
            options: *options,
            tokens: Vec::with_capacity(text.len() / 8),
            failure: None,
            type_comments: Vec::new(),
            type_ignores: Vec::new(),
            tokenizer: Tokenizer::new(text, settings),
            line_starts,
        };
        source.tokenize();
        source
    }

    fn tokenize(&mut self) {
        loop {
            let mut token = self.tokenizer.next(&mut |_| {}).unwrap_or_else(|failure| {
                self.failure = Some(failure);
                self.tokenizer.placeless(TokenKind::Error)
            });
            // The end of interactive input ends a line, and then perhaps the blocks that the line is in.
            let ends_line =
                self.tokens.last().is_some_and(|last| last.kind != TokenKind::Newline || last.start < last.end);
            if token.kind == TokenKind::End && self.options.mode == Mode::Single && ends_line {
                token.kind = TokenKind::Newline;
                if !self.options.dont_imply_dedent {
                    self.tokenizer.dedent_fully();
                }
            }
            match token.kind {
                TokenKind::TypeComment => self.type_comments.push(token),
                TokenKind::TypeIgnore => self.type_ignores.push(token),
                TokenKind::End | TokenKind::Error => return self.tokens.push(token),
                _ => self.tokens.push(token),
            }
        }
    }

    pub fn text(&self) -> &str {
        self.tokenizer.text()
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.tokenizer.warnings
    }

    pub fn text_of(&self, token: Token) -> &str {
        &self.text()[token.start as usize..token.end as usize]
    }

    /// The index of the first token that starts at or after `offset`.
    pub fn index_at(&self, offset: TextSize) -> usize {
        self.index_after(|token| token.start < offset.to_u32())
    }

    /// The index of the token that `offset` is in, or else of the next.
    pub fn index_covering(&self, offset: TextSize) -> usize {
        self.index_after(|token| token.end <= offset.to_u32() && token.start < offset.to_u32())
    }

    /// Indents and dedents are passed over, since they share their offset with the token that follows.
    fn index_after(&self, is_before: impl Fn(&Token) -> bool) -> usize {
        let last = self.tokens.len() - 1;
        let is_dent = |at: usize| matches!(self.tokens[at].kind, TokenKind::Indent | TokenKind::Dedent);
        (self.tokens.partition_point(is_before)..last).find(|&at| !is_dent(at)).unwrap_or(last)
    }

    pub fn column_of(&self, token: Token) -> i32 {
        (token.start - self.line_starts[token.span.line.max(1) as usize - 1]) as i32
    }

    /// The first token that starts at or after `offset`.
    pub fn token_at(&self, offset: TextSize) -> Token {
        self.tokens[self.index_at(offset)]
    }

    pub fn tokens_in(&self, range: TextRange) -> &[Token] {
        &self.tokens[self.index_at(range.start())..self.index_at(range.end())]
    }

    pub fn span(&self, node: impl Ranged) -> Span {
        self.span_between(node.start().to_u32()..node.end().to_u32())
    }

    pub fn span_between(&self, offsets: Range<u32>) -> Span {
        let place = |offset: u32| {
            let line = self.line_starts.partition_point(|&start| start <= offset);
            (line as i32, (offset - self.line_starts[line - 1]) as i32)
        };
        let ((line, column), (end_line, end_column)) = (place(offsets.start), place(offsets.end));
        Span { line, column, end_line, end_column }
    }

    /// A line, with its newline.
    pub fn line(&self, number: i32) -> &str {
        let start = usize::try_from(number - 1).ok().and_then(|index| self.line_starts.get(index));
        start.and_then(|&start| self.text()[start as usize..].split_inclusive('\n').next()).unwrap_or_default()
    }

    /// Counts the columns of `span` in characters of its first line, as exceptions do.
    pub fn in_characters(&self, span: Span) -> Span {
        let line = self.line(span.line);
        let count = |column: i32| match usize::try_from(column) {
            Ok(column) => line.char_indices().take_while(|&(at, _)| at < column).count() as i32,
            Err(_) => column,
        };
        Span { column: count(span.column), end_column: count(span.end_column), ..span }
    }

    pub fn error(&self, message: impl Into<String>, span: Span) -> SyntaxError {
        let mut error = SyntaxError::new(message, self.in_characters(span));
        error.text = Some(self.line(span.line).into());
        error
    }
}
