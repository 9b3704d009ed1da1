//! Python's syntax: from source text to a tree shaped like the `ast` module's. It knows nothing of objects.

#![forbid(unsafe_code)]

pub mod ast;
mod derive;
mod error;
mod literals;
mod parser;
pub mod reflect;
pub mod source;
mod stack;
pub mod tokenizer;
mod unparse;
mod validate;
pub mod visit;

pub use ast::Span;
pub use error::{ErrorDetails, ErrorKind, SyntaxError, Warning};
pub use parser::{Mode, ParseOptions, parse};
pub use stack::check_stack;
pub use unparse::unparse;
pub use validate::validate;
