//! Runs the regular expression code that CPython 3.14's `re._compiler` emits.
//!
//! `translate` checks that code and turns it into a `program` over bytes. `outlook` then finds which bytes each
//! choice can lead to, so that `matcher` never tries or remembers a hopeless one and `prefilter` can skip to likely
//! starts. Positions are byte offsets. Nothing recurses, and a long match polls its caller.
#![forbid(unsafe_code)]

mod alphabet;
mod class;
mod code;
mod matcher;
mod outlook;
mod prefilter;
mod program;
mod translate;

use std::cell::OnceCell;

pub use alphabet::{Alphabet, Locale};
pub use code::{CODE_SIZE, InvalidCode, MAGIC, MAX_GROUPS, MAX_REPEAT};
pub use matcher::{Matcher, Mode, Query, Stop};

use prefilter::Prefilter;
use program::Program;

/// A pattern, compiled for one [`Alphabet`]. A [`Matcher`] runs it.
pub struct Regex {
    program: Program,
    /// Many patterns are only ever matched, never searched for.
    prefilter: OnceCell<Box<Prefilter>>,
}

impl Regex {
    pub fn new(code: &[u32], groups: usize, alphabet: Alphabet) -> Result<Self, InvalidCode> {
        let mut program = translate::translate(code, groups, alphabet)?;
        outlook::guard_choices(&mut program);
        Ok(Self { program, prefilter: OnceCell::new() })
    }

    /// Whether the pattern must be compiled again when the locale changes.
    pub fn uses_locale(&self) -> bool {
        self.program.uses_locale
    }

    fn prefilter(&self) -> &Prefilter {
        self.prefilter.get_or_init(|| Box::new(Prefilter::new(&self.program)))
    }
}
