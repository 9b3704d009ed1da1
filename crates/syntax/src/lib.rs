//! Python's syntax: from source text to a tree shaped like the `ast` module's. It knows nothing of objects.

pub mod ast;
mod derive;
mod error;
pub mod reflect;
mod stack;
pub mod visit;

pub use ast::Span;
pub use error::{ErrorDetails, ErrorKind, SyntaxError, Warning};
pub use stack::check_stack;
