//! Raises the compiler's errors and warnings in Python.

use keelback_builtins::runtime::warn_explicit;
use keelback_core::prelude::*;
use keelback_syntax::ast::Mod;
use keelback_syntax::{ErrorKind, ParseOptions, SyntaxError, Warning};

/// The `end_line` of an error that says only where it starts.
pub const NO_END: i32 = i32::MIN;

#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    pub vm: &'a Vm,
    pub filename: &'a Ref<Str>,
    pub source: Option<&'a str>,
}

impl Reporter<'_> {
    pub fn parse(self, text: &str, options: &ParseOptions) -> PyResult<Mod> {
        let mut warnings = Vec::new();
        if text.len() > 1 << 20 || self.vm.supervision.account.get().is_some() {
            // The parser cannot be stopped, so its needs are estimated from the number of words and marks.
            const BYTES_FOR_A_TOKEN: usize = 200;
            let runs = text.as_bytes().chunk_by(|a, b| {
                !a.is_ascii_punctuation()
                    && a.is_ascii_whitespace() == b.is_ascii_whitespace()
                    && !b.is_ascii_punctuation()
            });
            let tokens = runs.filter(|run| run.iter().any(|&byte| byte != b' ')).count();
            self.vm.ensure_room(10 * text.len() + tokens * BYTES_FOR_A_TOKEN)?;
        }
        let result = self.vm.watching(|| keelback_syntax::parse(text, options, &mut warnings));
        self.warn(&warnings)?;
        result.map_err(|error| self.offer_source(self.raise(&error), text, &error))
    }

    pub fn check<T>(self, result: Result<T, SyntaxError>) -> PyResult<T> {
        result.or_else(|error| self.warn(&error.warnings).and_then(|()| Err(self.raise(&error))))
    }

    /// A warning that the filters turn into an error is raised as a `SyntaxError`, which can show its place.
    pub fn warn(self, warnings: &[Warning]) -> PyResult<()> {
        let vm = self.vm;
        for Warning { message, span, as_error } in warnings {
            let shown = warn_explicit(vm, message, vm.class::<exc::SyntaxWarning>(), self.filename, span.line);
            if vm.catch::<exc::SyntaxWarning, _>(shown)?.is_none() {
                let mut error = SyntaxError::new(as_error.as_ref().unwrap_or(message), *span);
                error.text = self.line(span.line).filter(|_| as_error.is_some());
                return Err(self.raise(&error));
            }
        }
        Ok(())
    }

    fn line(self, number: i32) -> Option<String> {
        Some(self.source?.lines().nth(usize::try_from(number - 1).ok()?)?.to_owned() + "\n")
    }

    pub fn raise(self, error: &SyntaxError) -> Raised {
        let vm = self.vm;
        let class = match error.kind {
            ErrorKind::Syntax => vm.class::<exc::SyntaxError>(),
            ErrorKind::Indentation => vm.class::<exc::IndentationError>(),
            ErrorKind::Tab => vm.class::<exc::TabError>(),
            ErrorKind::IncompleteInput => vm.class::<exc::IncompleteInputError>(),
            ErrorKind::Recursion => vm.class::<exc::RecursionError>(),
            ErrorKind::Memory => vm.class::<exc::MemoryError>(),
            ErrorKind::Overflow => vm.class::<exc::OverflowError>(),
            ErrorKind::Value => vm.class::<exc::ValueError>(),
            ErrorKind::Type => vm.class::<exc::TypeError>(),
            ErrorKind::System => vm.class::<exc::SystemError>(),
        };
        let mut arguments = vec![error.message.as_str().into_value(vm)];
        if let Some(span) = error.span {
            // After parsing, CPython can only show a line that is in a real file.
            let is_file = !self.filename.as_bytes().starts_with(b"<");
            let text = error.text.clone().or_else(|| self.line(span.line).filter(|_| is_file));
            let [line, offset, end_line, end_offset] =
                [(span.line, 0), (span.column, 1), (span.end_line, 0), (span.end_column, 1)]
                    .map(|(number, base)| vm.int(i64::from(number) + base));
            let place = [self.filename.to_value(), line, offset, text.into_value(vm), end_line, end_offset];
            arguments.push(vm.tuple_cloned(&place[..if span.end_line == NO_END { 4 } else { 6 }]).into());
        }
        vm.raise_class(class.as_value(), &arguments)
    }

    /// Gives a parser's error the source, in which `traceback` looks for a misspelt keyword.
    fn offer_source(self, raised: Raised, text: &str, error: &SyntaxError) -> Raised {
        let vm = self.vm;
        let Some(span) = error.span else { return raised };
        let exception = vm.take_exception();
        let metadata = (statement_start(text, span.line), 0, text).into_value(vm);
        match vm.set_attr(exception.as_value(), name!(vm, "_metadata"), &metadata) {
            Ok(()) => vm.restore_exception(exception),
            Err(raised) => raised,
        }
    }
}

/// The nearest line at or above `line` from which the source can be read without what comes before, or else zero.
fn statement_start(text: &str, line: i32) -> i32 {
    let lines: Vec<&str> = text.lines().take(line.max(0) as usize).collect();
    let mut least_indent = usize::MAX;
    let found = lines.iter().rposition(|line| {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty() || indent > least_indent {
            return false;
        }
        least_indent = indent;
        let keyword = code.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        matches!(keyword, "if" | "for" | "while" | "try" | "with" | "def" | "class" | "match" | "async")
    });
    found.map_or(0, |index| index as i32 + 1)
}
