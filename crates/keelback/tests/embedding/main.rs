//! The library, as a host uses it.

mod classes;
mod grants;
mod lifetime;
mod limits;
mod memory;
mod values;

use keelback::{Allocator, Interpreter};

#[global_allocator]
static ALLOCATOR: Allocator<memory::Counting> = Allocator::wrapping(memory::Counting);

fn python() -> Interpreter {
    Interpreter::new().unwrap()
}

/// The one line that describes how `source` fails.
fn failure(python: &Interpreter, source: &str) -> String {
    python.exec(source).expect_err(source).to_string()
}
