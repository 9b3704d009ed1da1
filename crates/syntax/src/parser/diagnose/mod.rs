//! Words a syntax error as CPython does.
//!
//! Ruff says where the source goes wrong. The rules here look at the brackets around that place, innermost first, and
//! then at its statement, for a mistake that CPython has words for. Without one the error is "invalid syntax".

mod brackets;
mod expressions;
mod fields;
mod lexical;
mod parameters;
mod statements;
mod targets;

use std::ops::{Deref, Range};

use super::Source;
use super::extents::{Extents, is_closing, is_layout};
use super::flaws::{Flaw, Hint};
use crate::tokenizer::{TokenKind, TokenKind::*};
use crate::{ErrorKind, Span, SyntaxError};

pub fn explain(source: &Source, flaw: Flaw) -> SyntaxError {
    let extents = Extents { tokens: &source.tokens, flaw: (flaw.hint != Hint::Target).then_some(flaw.at) };
    let mut doctor = Doctor { source, extents, flaw: flaw.at, line: 0 };
    doctor.line = doctor.line_start(flaw.at);
    doctor.conclude(doctor.follow(flaw.hint).and_then(|()| doctor.examine()))
}

/// The error for a source that cannot go on with the token at index `at`.
pub fn at_token(source: &Source, at: usize) -> SyntaxError {
    explain(source, Flaw::at(at.min(source.tokens.len() - 1)))
}

struct Doctor<'a> {
    source: &'a Source,
    extents: Extents<'a>,
    /// The index of the token that the source cannot go on with.
    flaw: usize,
    /// The index of the first token of its logical line.
    line: usize,
}

impl<'a> Deref for Doctor<'a> {
    type Target = Extents<'a>;

    fn deref(&self) -> &Extents<'a> {
        &self.extents
    }
}

/// A mistake that has its own words.
struct Finding {
    kind: ErrorKind,
    message: String,
    span: Span,
    /// The index of the last token that it took to see it.
    reach: usize,
}

/// A rule stops the search by failing with what it found.
type Check<T = ()> = Result<T, Finding>;

/// A bracket that is open at the flaw.
#[derive(Clone, Copy)]
enum Open {
    Bracket(usize),
    /// An f-string or t-string, or the format spec of one of its fields.
    Text(char),
    Field(usize, char),
}

impl<'a> Doctor<'a> {
    fn line_start(&self, at: usize) -> usize {
        self.tokens[..at].iter().rposition(|token| is_layout(token.kind)).map_or(0, |index| index + 1)
    }

    fn text(&self, at: usize) -> &'a str {
        self.source.text_of(self.token(at))
    }

    fn follow(&self, hint: Hint) -> Check {
        match hint {
            Hint::Nothing | Hint::Target => Ok(()),
            Hint::UnfinishedTry => self.unfinished_try(),
            Hint::MixedHandlers => self.mixed_handlers(),
            Hint::LatePositional(at) => self.late_positional_patterns(at),
            Hint::Number(at, kind) => self.found(format!("{kind} number required in complex literal"), at..at + 1),
        }
    }

    fn examine(&self) -> Check {
        if self.flaw == self.line {
            self.block_structure()?;
        }
        self.string_mixtures()?;
        let open = self.open_brackets();
        for &bracket in open.iter().rev() {
            match bracket {
                Open::Bracket(at) => self.bracket(at)?,
                Open::Field(at, letter) => self.field(at, letter)?,
                Open::Text(_) => {}
            }
        }
        self.logical_line()
    }

    fn open_brackets(&self) -> Vec<Open> {
        let mut open = Vec::new();
        for at in self.line..self.flaw {
            match (self.kind(at), open.last().copied()) {
                (FStringStart, _) => open.push(Open::Text('f')),
                (TStringStart, _) => open.push(Open::Text('t')),
                (LeftBrace, Some(Open::Text(letter))) => open.push(Open::Field(at, letter)),
                (Colon, Some(Open::Field(_, letter))) => open.push(Open::Text(letter)),
                (LeftParen | LeftBracket | LeftBrace, _) => open.push(Open::Bracket(at)),
                (RightBrace, Some(Open::Text(_))) => open.truncate(open.len().saturating_sub(2)),
                (kind, _) if is_closing(kind) => drop(open.pop()),
                _ => {}
            }
        }
        open
    }

    /// Whether the token at `at` is between brackets.
    fn is_nested(&self, at: usize) -> bool {
        let count = |kinds: [TokenKind; 3]| (self.line..at).filter(|&index| kinds.contains(&self.kind(index))).count();
        count([LeftParen, LeftBracket, LeftBrace]) > count([RightParen, RightBracket, RightBrace])
    }

    /// Reports a mistake that covers `tokens`.
    fn found<T>(&self, message: impl Into<String>, tokens: Range<usize>) -> Check<T> {
        let span = self.token(tokens.start).span.to(self.token(tokens.end - 1).span);
        self.found_at(message, span, tokens.end)
    }

    fn found_at<T>(&self, message: impl Into<String>, span: Span, reach: usize) -> Check<T> {
        Err(Finding { kind: ErrorKind::Syntax, message: message.into(), span, reach: reach.max(self.flaw) })
    }

    /// Reports a mistake at one token, which is the last that it took to see it.
    fn found_on<T>(&self, message: impl Into<String>, at: usize) -> Check<T> {
        let token = self.token(at);
        let span = match token.span.column {
            // A token with no place stands where the tokenizer was.
            -1 => Span { column: self.source.column_of(token) - 1, end_column: -2, ..token.span },
            _ => token.span,
        };
        self.found_at(message, span, at)
    }

    /// Reports a mistake from the token at `start` up to the last character of the one at `reach`.
    fn found_from<T>(&self, message: impl Into<String>, start: usize, reach: usize) -> Check<T> {
        let span = self.token(start).span.to(self.token(reach).span);
        self.found_at(message, Span { end_column: span.end_column - 1, ..span }, reach)
    }
}
