//! Chooses between what the rules found and what stopped the tokenizer, and makes the error.

use super::{Check, Doctor, Finding};
use crate::parser::extents::is_opening;
use crate::tokenizer::{LexError, TokenKind};
use crate::{ErrorKind, Span, SyntaxError};

impl Doctor<'_> {
    pub(super) fn conclude(&self, check: Check) -> SyntaxError {
        let finding = check.err().unwrap_or_else(|| Finding {
            kind: ErrorKind::Syntax,
            message: "invalid syntax".into(),
            span: self.token(self.flaw).span,
            reach: self.reach_of_flaw(),
        });
        if self.source.options.allow_incomplete && self.ran_out() {
            let mut error = self.source.error("incomplete input", self.token(self.flaw).span);
            error.kind = ErrorKind::IncompleteInput;
            return error;
        }
        match &self.source.failure {
            Some(failure) if self.outranks(failure, &finding) => {
                self.lexical_error(failure, self.meets_failure(&finding))
            }
            _ => self.error(finding),
        }
    }

    /// CPython reads what starts at the flaw as an expression, in search of a missing comma.
    fn reach_of_flaw(&self) -> usize {
        match self.kind(self.flaw) {
            kind if is_opening(kind) && self.closing(self.flaw).is_none() => {
                self.items(self.flaw + 1).unwrap_or(self.flaw + 1)
            }
            TokenKind::Pass | TokenKind::Break | TokenKind::Continue | TokenKind::Lambda => self.flaw + 1,
            _ => self.flaw,
        }
    }

    /// Whether the tokenizer had come to the end of the source when the flaw showed.
    fn ran_out(&self) -> bool {
        let token = self.token(self.flaw);
        match token.kind {
            TokenKind::Error => self.source.tokenizer.is_exhausted() && !self.is_plainly_wrong(),
            TokenKind::Newline if token.start < token.end => false,
            TokenKind::Str => false,
            _ => token.end as usize == self.source.text().len(),
        }
    }

    fn is_plainly_wrong(&self) -> bool {
        matches!(
            self.source.failure,
            Some(LexError::Dedent | LexError::Tabs | LexError::TooDeep | LexError::Continuation)
        )
    }

    fn meets_failure(&self, finding: &Finding) -> bool {
        self.kind(finding.reach.max(self.flaw)) == TokenKind::Error
    }

    /// A bad token is reported even from far below a lesser mistake, which it may well explain.
    fn outranks(&self, failure: &LexError, finding: &Finding) -> bool {
        let tokenizer = &self.source.tokenizer;
        let reached = self.token(finding.reach);
        match failure {
            _ if finding.message.starts_with("unexpected") => false,
            _ if self.meets_failure(finding) => true,
            _ if tokenizer.in_template() => false,
            LexError::Invalid(_) => true,
            _ => tokenizer.open_bracket().is_some_and(|bracket| reached.span.line > bracket.line),
        }
    }

    fn lexical_error(&self, failure: &LexError, reached: bool) -> SyntaxError {
        let tokenizer = &self.source.tokenizer;
        let at = tokenizer.position();

        let on_line = |line, column, end_column| Span { line, column, end_line: line, end_column };
        let (here, line_start) = (on_line(at.line, at.column() - 1, -2), on_line(at.line, 0, -1));
        let (kind, message, span) = match (failure, tokenizer.open_bracket()) {
            (LexError::Invalid(error), _) => return error.clone(),
            (LexError::Continuation, bracket) if reached || bracket.is_none() => {
                let span = Span { end_column: -1, ..here };
                (ErrorKind::Syntax, failure.to_string(), span)
            }
            (_, Some(bracket)) => {
                let message = format!("'{}' was never closed", &self.source.text()[bracket.offset..][..1]);
                (ErrorKind::Syntax, message, on_line(bracket.line, bracket.column(), -1))
            }
            (LexError::Dedent, _) => (failure.kind(), failure.to_string(), here),
            (LexError::Tabs | LexError::TooDeep, _) => (failure.kind(), failure.to_string(), line_start),
            _ => (ErrorKind::Syntax, "unexpected EOF while parsing".into(), here),
        };
        self.error(Finding { kind, message, span, reach: self.tokens.len() })
    }

    fn error(&self, finding: Finding) -> SyntaxError {
        let mut error = self.source.error(finding.message, finding.span);
        error.kind = finding.kind;
        // Only the line that was being read keeps its newline.
        if self.token(finding.reach).span.end_line > finding.span.line {
            error.text = error.text.take().map(|text| text.trim_end_matches('\n').into());
        }
        error
    }
}
