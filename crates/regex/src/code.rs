//! The numbers in `re._constants`, and a checked cursor over code.

pub const MAGIC: u32 = 20_230_612;
pub const CODE_SIZE: usize = size_of::<u32>();
/// As a repeat's maximum, this means "no limit".
pub const MAX_REPEAT: u32 = u32::MAX;
pub const MAX_GROUPS: usize = i32::MAX as usize / 2;

/// The code is not something that `re._compiler` could have emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidCode;

pub(crate) type Result<T> = std::result::Result<T, InvalidCode>;

pub(crate) fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(InvalidCode) }
}

pub(crate) mod opcode {
    pub const FAILURE: u32 = 0;
    pub const SUCCESS: u32 = 1;
    pub const ANY: u32 = 2;
    pub const ANY_ALL: u32 = 3;
    pub const ASSERT: u32 = 4;
    pub const ASSERT_NOT: u32 = 5;
    pub const AT: u32 = 6;
    pub const BRANCH: u32 = 7;
    pub const CATEGORY: u32 = 8;
    pub const CHARSET: u32 = 9;
    pub const BIGCHARSET: u32 = 10;
    pub const GROUPREF: u32 = 11;
    pub const GROUPREF_EXISTS: u32 = 12;
    pub const IN: u32 = 13;
    pub const INFO: u32 = 14;
    pub const JUMP: u32 = 15;
    pub const LITERAL: u32 = 16;
    pub const MARK: u32 = 17;
    pub const MAX_UNTIL: u32 = 18;
    pub const MIN_UNTIL: u32 = 19;
    pub const NOT_LITERAL: u32 = 20;
    pub const NEGATE: u32 = 21;
    pub const RANGE: u32 = 22;
    pub const REPEAT: u32 = 23;
    pub const REPEAT_ONE: u32 = 24;
    pub const MIN_REPEAT_ONE: u32 = 26;
    pub const ATOMIC_GROUP: u32 = 27;
    pub const POSSESSIVE_REPEAT: u32 = 28;
    pub const POSSESSIVE_REPEAT_ONE: u32 = 29;
    /// Then come `GROUPREF`, `IN`, `LITERAL` and `NOT_LITERAL` for each of three ways of ignoring case.
    pub const GROUPREF_IGNORE: u32 = 30;
    pub const NOT_LITERAL_UNI_IGNORE: u32 = 41;
    pub const RANGE_UNI_IGNORE: u32 = 42;
}

/// How case is ignored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Exact,
    Ascii,
    Locale,
    Unicode,
}

/// Splits an opcode into its case-sensitive form and its way of ignoring case.
pub(crate) fn split_fold(op: u32) -> (u32, Fold) {
    use opcode::{GROUPREF, GROUPREF_IGNORE, IN, LITERAL, NOT_LITERAL, NOT_LITERAL_UNI_IGNORE};
    if !(GROUPREF_IGNORE..=NOT_LITERAL_UNI_IGNORE).contains(&op) {
        return (op, Fold::Exact);
    }
    let index = (op - GROUPREF_IGNORE) as usize;
    ([GROUPREF, IN, LITERAL, NOT_LITERAL][index % 4], [Fold::Ascii, Fold::Locale, Fold::Unicode][index / 4])
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub code: &'a [u32],
    pub at: usize,
}

impl<'a> Reader<'a> {
    pub fn word(&mut self) -> Result<u32> {
        Ok(self.words(1)?[0])
    }

    pub fn words(&mut self, count: usize) -> Result<&'a [u32]> {
        let words = self.code.get(self.at..self.at + count).ok_or(InvalidCode)?;
        self.at += count;
        Ok(words)
    }

    pub fn expect(&mut self, word: u32) -> Result<()> {
        require(self.word()? == word)
    }

    /// Reads a forward offset, which counts from its own word, and gives the place that it names.
    pub fn target(&mut self) -> Result<usize> {
        let target = self.at + self.word()? as usize;
        require((self.at..=self.code.len()).contains(&target))?;
        Ok(target)
    }
}
