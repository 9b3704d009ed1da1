//! What the compiler has to say about a program: errors and warnings.

use std::fmt;

use crate::ast::Span;

/// Which exception a [`SyntaxError`] becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Indentation,
    Tab,
    /// More lines could make the source valid.
    IncompleteInput,
    Recursion,
    Memory,
    Overflow,
    /// A tree that a program made is malformed.
    Value,
    /// A tree that a program made holds a value of the wrong type.
    Type,
    System,
}

/// Why a program cannot be compiled. It is one pointer, so that results stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError(Box<ErrorDetails>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorDetails {
    pub kind: ErrorKind,
    pub message: String,
    /// The exception's `offset` and `end_offset` are the columns here plus one.
    pub span: Option<Span>,
    /// The offending line, where the parser saw it. Later stages have no source.
    pub text: Option<String>,
    /// What was warned of before the error.
    pub warnings: Vec<Warning>,
}

impl SyntaxError {
    pub fn new(message: impl Into<String>, span: Span) -> Self {
        Self::of_kind(ErrorKind::Syntax, message, Some(span))
    }

    #[cold]
    pub fn of_kind(kind: ErrorKind, message: impl Into<String>, span: Option<Span>) -> Self {
        Self(Box::new(ErrorDetails { kind, message: message.into(), span, text: None, warnings: Vec::new() }))
    }

    /// The tree is nested too deeply to walk.
    pub fn too_deep() -> Self {
        Self::of_kind(ErrorKind::Recursion, "maximum recursion depth exceeded during compilation", None)
    }
}

impl std::ops::Deref for SyntaxError {
    type Target = ErrorDetails;

    fn deref(&self) -> &ErrorDetails {
        &self.0
    }
}

impl std::ops::DerefMut for SyntaxError {
    fn deref_mut(&mut self) -> &mut ErrorDetails {
        &mut self.0
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.span {
            Some(span) => write!(out, "{} (line {})", self.message, span.line),
            None => out.write_str(&self.message),
        }
    }
}

impl std::error::Error for SyntaxError {}

/// A `SyntaxWarning`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub message: String,
    pub span: Span,
    /// The words of the `SyntaxError` to raise when warnings are errors, if they differ.
    pub as_error: Option<String>,
}

impl Warning {
    pub fn new(message: impl Into<String>, span: Span) -> Self {
        Self { message: message.into(), span, as_error: None }
    }
}
