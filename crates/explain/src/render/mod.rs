//! Shows a report to people: as a story in the terminal, or as a page to step through.

mod page;
mod terminal;
mod text;

pub use self::page::page;
pub use self::terminal::terminal;
pub(crate) use self::text::visible;
