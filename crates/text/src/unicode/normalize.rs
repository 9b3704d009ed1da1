//! The normal forms.
//!
//! Unicode never changes how assigned characters normalise, so a library for any later version gives our version's
//! answer once the characters that ours lacks are kept from it.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::Database;
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

impl Form {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "NFC" => Self::Nfc,
            "NFD" => Self::Nfd,
            "NFKC" => Self::Nfkc,
            "NFKD" => Self::Nfkd,
            _ => return None,
        })
    }

    fn append(self, run: &str, out: &mut Wtf8Buf) {
        match self {
            Self::Nfc => out.extend(run.nfc()),
            Self::Nfd => out.extend(run.nfd()),
            Self::Nfkc => out.extend(run.nfkc()),
            Self::Nfkd => out.extend(run.nfkd()),
        }
    }
}

impl Database {
    /// Borrows exactly when `text` is already normal.
    pub fn normalize(self, form: Form, text: &Wtf8) -> Cow<'_, Wtf8> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let (mut out, mut run) = (Wtf8Buf::with_capacity(text.len()), String::new());
        for unit in text.units() {
            if let Some(c) = char::from_u32(unit).filter(|&c| self.normalizes(c)) {
                run.push(self.before_corrections(c));
            } else {
                form.append(&run, &mut out);
                run.clear();
                out.push_unit(unit);
            }
        }
        form.append(&run, &mut out);
        if *out == *text { Cow::Borrowed(text) } else { Cow::Owned(out) }
    }

    /// As in CPython, the old database composes and reorders newer characters, but does not decompose them.
    fn normalizes(self, c: char) -> bool {
        self.is_assigned(c.into()) || Self::Current.is_assigned(c.into()) && c.nfkd().eq([c])
    }

    /// The exception to the rule above: five mappings that Unicode 4.0 corrected.
    fn before_corrections(self, c: char) -> char {
        match c {
            _ if self == Self::Current => c,
            '\u{2f868}' => '\u{2136a}',
            '\u{2f874}' => '\u{5f33}',
            '\u{2f91f}' => '\u{43ab}',
            '\u{2f95f}' => '\u{7aae}',
            '\u{2f9bf}' => '\u{4d57}',
            _ => c,
        }
    }
}
