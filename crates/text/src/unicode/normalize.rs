//! The normal forms.
//!
//! Unicode never changes how assigned characters normalise, so a library for any later version gives our version's
//! answer once the characters that ours lacks are kept from it.

use std::borrow::Cow;

use unicode_normalization::char::{decompose_canonical, decompose_compatible};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick};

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
        match (self, form, crate::as_utf8(text.as_bytes())) {
            (Self::Current, Form::Nfc, Some(plain)) if is_nfc_quick(plain.chars()) == IsNormalized::Yes => {
                return Cow::Borrowed(text);
            }
            (Self::Current, Form::Nfkc, Some(plain)) if is_nfkc_quick(plain.chars()) == IsNormalized::Yes => {
                return Cow::Borrowed(text);
            }
            (Self::Current, Form::Nfd | Form::Nfkd, Some(plain))
                if let Some(out) = self.decomposed_in_order(form, plain) =>
            {
                return if out == plain { Cow::Borrowed(text) } else { Cow::Owned(out.into()) };
            }
            _ => {}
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

    /// Decomposes each character alone, unless that leaves marks to be reordered.
    fn decomposed_in_order(self, form: Form, text: &str) -> Option<String> {
        let (mut out, mut last_class, mut is_in_order) = (String::with_capacity(2 * text.len()), 0, true);
        let mut push = |c: char| {
            let class = if c < '\u{300}' { 0 } else { self.combining(c.into()) };
            is_in_order &= class == 0 || class >= last_class;
            last_class = class;
            out.push(c);
        };
        for c in text.chars() {
            match form {
                _ if c.is_ascii() || !self.is_assigned(c.into()) => push(c),
                Form::Nfd => decompose_canonical(c, &mut push),
                _ => decompose_compatible(c, &mut push),
            }
        }
        is_in_order.then_some(out)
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
