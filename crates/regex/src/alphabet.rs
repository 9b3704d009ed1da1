//! What the subject's bytes mean: where its characters begin, and which are letters.

use keelback_text::unicode;

use crate::code::Fold;

pub enum Alphabet {
    /// WTF-8.
    Text,
    /// A character is a byte. The locale, if not the C locale, matters only under `re.LOCALE`.
    Bytes(Option<Box<Locale>>),
}

/// What the C library's `tolower`, `toupper` and `isalnum` say of each byte.
pub struct Locale {
    pub lower: [u8; 256],
    pub upper: [u8; 256],
    pub alphanumeric: [bool; 256],
}

impl Alphabet {
    #[inline(always)]
    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Text)
    }

    /// Whether `byte` is a whole character.
    #[inline(always)]
    pub(crate) fn is_whole(&self, byte: u8) -> bool {
        byte < 0x80 || !self.is_text()
    }

    #[inline(always)]
    pub(crate) fn begins_character(&self, byte: u8) -> bool {
        byte & 0xc0 != 0x80 || !self.is_text()
    }

    /// The character at `at`, and where the next begins.
    #[inline]
    pub(crate) fn next(&self, subject: &[u8], at: usize) -> Option<(u32, usize)> {
        let first = *subject.get(at)?;
        if self.is_whole(first) {
            return Some((first.into(), at + 1));
        }
        let width = first.leading_ones() as usize;
        let rest = subject.get(at + 1..at + width)?;
        Some((
            rest.iter().fold(u32::from(first) & 0x7f >> width, |c, &byte| c << 6 | u32::from(byte & 0x3f)),
            at + width,
        ))
    }

    /// Where the character before `at` begins.
    #[inline]
    pub(crate) fn previous(&self, subject: &[u8], at: usize) -> Option<usize> {
        subject.get(..at)?.iter().rposition(|&byte| self.begins_character(byte))
    }

    /// Where the character `count` before `at` begins.
    #[inline]
    pub(crate) fn back(&self, subject: &[u8], at: usize, count: usize) -> Option<usize> {
        let nearest = at.checked_sub(count)?;
        if !self.is_text() || subject[nearest..at].is_ascii() {
            return Some(nearest);
        }
        (0..count).try_fold(at, |at, _| self.previous(subject, at))
    }

    fn locale(&self) -> Option<&Locale> {
        match self {
            Self::Bytes(locale) => locale.as_deref(),
            Self::Text => None,
        }
    }

    pub(crate) fn lower(&self, fold: Fold, c: u32) -> u32 {
        match (fold, self.locale(), u8::try_from(c)) {
            (Fold::Unicode, ..) => unicode::simple_lower(c),
            (Fold::Exact, ..) | (.., Err(_)) => c,
            (Fold::Locale, Some(locale), Ok(byte)) => locale.lower[usize::from(byte)].into(),
            (.., Ok(byte)) => byte.to_ascii_lowercase().into(),
        }
    }

    pub(crate) fn locale_upper(&self, c: u32) -> u32 {
        let upper = |byte: u8| self.locale().map_or(byte.to_ascii_uppercase(), |it| it.upper[usize::from(byte)]);
        u8::try_from(c).map_or(c, |byte| upper(byte).into())
    }

    pub(crate) fn is_locale_alphanumeric(&self, byte: u8) -> bool {
        self.locale().map_or(byte.is_ascii_alphanumeric(), |locale| locale.alphanumeric[usize::from(byte)])
    }
}
