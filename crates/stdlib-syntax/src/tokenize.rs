//! `_tokenize`: the tokenizer, for `tokenize`.

use std::cell::RefCell;
use std::mem;

use keelback_builtins::text::codecs;
use keelback_core::prelude::*;
use keelback_syntax::tokenizer::{LexError, Token, TokenKind, Tokenizer, TokenizerOptions};
use keelback_syntax::{Span, SyntaxError};

use crate::report::{NO_END, Reporter};

/// Gives the tokens of the lines that `readline` returns.
#[class("_tokenize.TokenizerIter", methods = [tokenizer_iter])]
#[derive(Trace)]
struct TokenizerIter {
    readline: Value,
    /// Set if the lines are bytes.
    #[trace(skip)]
    encoding: Option<String>,
    lossless: bool,
    /// It is taken out while `readline` may run, and not put back after the last token.
    #[trace(skip)]
    progress: RefCell<Option<Box<Progress>>>,
}

struct Progress {
    tokenizer: Tokenizer,
    /// The newline of the last line read is one that was added.
    added_newline: bool,
    /// The `line` of the last token, which the next ones share, and where it is in the source.
    line: (std::ops::Range<usize>, Value),
    /// An offset in the source and its column in characters, from which to count on.
    counted: (usize, usize),
}

impl TokenizerIter {
    /// Appends the next line, and says whether it needed a newline.
    fn read_line(&self, vm: &Vm, text: &mut String) -> PyResult<Option<bool>> {
        let Some(line) = vm.catch::<exc::StopIteration, _>(vm.call(&self.readline, &[]))? else { return Ok(None) };
        let line = match (&self.encoding, line.downcast::<Bytes>()) {
            (Some(encoding), Some(bytes)) => codecs::decode(vm, bytes.as_slice(), encoding.as_str(), "replace")?,
            (Some(_), None) => return Err(vm.type_error("readline() returned a non-bytes object")),
            (None, _) => line.into_ref().map_err(|_| vm.type_error("readline() returned a non-string object"))?,
        };
        let line = line.to_utf8(vm)?;
        if line.is_empty() {
            return Ok(None);
        } else if text.len() + line.len() >= i32::MAX as usize {
            return Err(vm.overflow_error("source code is too long"));
        }
        text.push_str(line);
        let unfinished = !line.ends_with('\n');
        text.extend(unfinished.then_some('\n'));
        Ok(Some(unfinished))
    }

    fn advance(&self, vm: &Vm, progress: &mut Progress) -> PyResult<Token> {
        let mut failure = None;
        let mut null_byte = false;
        let result = progress.tokenizer.next(&mut |text| {
            let known = text.len();
            match self.read_line(vm, text) {
                Ok(added) => progress.added_newline = added.unwrap_or(progress.added_newline),
                Err(raised) => failure = Some(raised),
            }
            null_byte = text[known..].contains('\0');
            if null_byte {
                text.truncate(known);
            }
        });
        failure.map_or(Ok(()), Err)?;
        let reporter = Reporter { vm, filename: name!(vm, "<string>"), source: None };
        if null_byte {
            let line = progress.tokenizer.position().line + 1;
            let span = Span { line, column: -1, end_line: line, end_column: -1 };
            return Err(reporter.raise(&SyntaxError::new("source code cannot contain null bytes", span)));
        }
        reporter.warn(&mem::take(&mut progress.tokenizer.warnings))?;
        result.map_err(|error| reporter.raise(&describe(&progress.tokenizer, error)))
    }
}

fn describe(tokenizer: &Tokenizer, error: LexError) -> SyntaxError {
    let at = tokenizer.position();
    let line = tokenizer.text()[at.line_start..tokenizer.line_end()].trim_end_matches('\n');
    let column = match error {
        LexError::Invalid(error) => return error,
        LexError::Eof => -1,
        _ => line.chars().count() as i32,
    };
    let span = Span { line: at.line, column, end_line: NO_END, end_column: 0 };
    let mut described = SyntaxError::of_kind(error.kind(), error.to_string(), Some(span));
    described.text = Some(line.into());
    described
}

impl Progress {
    /// The column, in characters, of an offset in the line that starts at `line_start`.
    fn column(&mut self, line_start: usize, offset: usize) -> i64 {
        let (from, column) =
            Some(self.counted).filter(|(from, _)| (line_start + 1..=offset).contains(from)).unwrap_or((line_start, 0));
        self.counted = (offset, column + self.tokenizer.text()[from..offset].chars().count());
        let counted = self.counted.1;
        if self.tokenizer.text()[..offset].ends_with('\n') {
            self.counted = (0, 0);
        }
        counted as i64
    }

    /// The lines that the last token is on.
    fn lines(&mut self, vm: &Vm) -> Value {
        let range =
            self.tokenizer.token_start().line_start..self.tokenizer.line_end() - usize::from(self.added_newline);
        if range != self.line.0 {
            self.line = (range.clone(), self.tokenizer.text()[range].into_value(vm));
        }
        self.line.1.clone()
    }

    /// `(type, string, start, end, line)`
    fn tuple(&mut self, vm: &Vm, token: Token, lossless: bool) -> Value {
        let (mut start, mut end) = (token.start as usize, token.end as usize);
        let (first_line, last_line) = (self.tokenizer.token_start().line_start, self.tokenizer.position().line_start);
        let Span { line, end_line, .. } = token.span;
        let is_trailing = matches!(token.kind, TokenKind::End | TokenKind::Dedent) && self.tokenizer.is_exhausted();
        match token.kind {
            _ if is_trailing && lossless => {
                return (token.kind.number(), "", (line + 1, 0), (line + 1, 0), "").into_value(vm);
            }
            TokenKind::Indent if lossless => start = first_line,
            TokenKind::Newline if !lossless => end -= 1,
            _ => {}
        }
        let (column, end_column) = match token.span.column {
            -1 if !lossless => (-1, -1),
            _ => (self.column(first_line, start), self.column(last_line, end)),
        };
        if self.added_newline && lossless && matches!(token.kind, TokenKind::Newline | TokenKind::BlankNewline) {
            end = start;
        }

        let kind = if lossless && token.kind.is_operator() { TokenKind::Unknown } else { token.kind };
        let text = vm.str(&self.tokenizer.text()[start..end]);
        (kind.number(), text, (line, column), (end_line, end_column), self.lines(vm)).into_value(vm)
    }
}

#[methods(TokenizerIter)]
mod tokenizer_iter {
    #[new("readline, /, *, extra_tokens, encoding=?")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        readline: Value,
        extra_tokens: bool,
        encoding: Option<&str>,
    ) -> PyResult<Ref<TokenizerIter>> {
        let tokenizer =
            Tokenizer::new(String::new(), TokenizerOptions { lossless: extra_tokens, type_comments: false });
        let progress =
            Progress { tokenizer, added_newline: false, line: (0..0, vm.empty_str().to_value()), counted: (0, 0) };
        let progress = RefCell::new(Some(progress.into()));
        vm.alloc_as(
            class,
            TokenizerIter { readline, encoding: encoding.map(str::to_owned), lossless: extra_tokens, progress },
        )
    }

    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &TokenizerIter) -> PyResult<Option<Value>> {
        let Some(mut progress) = this.progress.take() else { return Ok(None) };
        let token = this.advance(vm, &mut progress)?;
        let tuple = progress.tuple(vm, token, this.lossless);
        this.progress.replace((token.kind != TokenKind::End).then_some(progress));
        Ok(Some(tuple))
    }
}

/// Splits source into tokens.
#[module("_tokenize", classes = [TokenizerIter])]
pub mod module {}
