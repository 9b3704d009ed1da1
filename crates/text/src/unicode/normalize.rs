//! The normal forms.
//!
//! Unicode never changes how assigned characters normalise, so a library for any later version gives our version's
//! answer once the characters that ours lacks are kept from it.

use std::borrow::Cow;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use unicode_normalization::char::{canonical_combining_class, decompose_canonical, decompose_compatible};
use unicode_normalization::{
    IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfd_quick, is_nfkc_quick, is_nfkd_quick,
};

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

    fn composes(self) -> bool {
        matches!(self, Self::Nfc | Self::Nfkc)
    }

    fn surely_holds(self, text: impl Iterator<Item = char>) -> bool {
        IsNormalized::Yes
            == match self {
                Self::Nfc => is_nfc_quick(text),
                Self::Nfd => is_nfd_quick(text),
                Self::Nfkc => is_nfkc_quick(text),
                Self::Nfkd => is_nfkd_quick(text),
            }
    }

    /// Whether a character is normal, and is affected by nothing before it.
    #[inline(always)]
    fn is_stable(self, unit: u32) -> bool {
        const KNOWN: u8 = 0x80;
        /// The library is slow to answer, so its answers are kept: a bit for each form.
        static ANSWERS: [AtomicU8; 0x1_0000] = [const { AtomicU8::new(0) }; _];
        #[cold]
        fn ask(unit: u32) -> u8 {
            let is_stable = |form: Form, c| canonical_combining_class(c) == 0 && form.surely_holds([c].into_iter());
            let bit = |form| u8::from(char::from_u32(unit).is_none_or(|c| is_stable(form, c))) << form as u8;
            let bits = KNOWN | bit(Form::Nfc) | bit(Form::Nfd) | bit(Form::Nfkc) | bit(Form::Nfkd);
            ANSWERS.get(unit as usize).inspect(|answer| answer.store(bits, Relaxed));
            bits
        }
        let known = ANSWERS.get(unit as usize).map_or(0, |answer| answer.load(Relaxed));
        (if known == 0 { ask(unit) } else { known }) >> self as u8 & 1 == 1
    }

    fn append(self, run: &str, out: &mut Wtf8Buf) {
        let push = |c: char| out.push_unit(c.into());
        match self {
            Self::Nfc => run.nfc().for_each(push),
            Self::Nfd => run.nfd().for_each(push),
            Self::Nfkc => run.nfkc().for_each(push),
            Self::Nfkd => run.nfkd().for_each(push),
        }
    }
}

impl Database {
    /// Borrows exactly when `text` is already normal.
    pub fn normalize(self, form: Form, text: &Wtf8) -> Cow<'_, Wtf8> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let (mut out, mut run) = (Wtf8Buf::new(), String::new());
        let (mut copied, mut last_stable, mut at) = (0, 0, 0);
        while at < text.len() {
            let (unit, size) = text.unit_at(at);
            if form.is_stable(unit) {
                (last_stable, at) = (at, at + size);
                continue;
            }
            // Only the stretch up to the next stable character can change.
            let start = if form.composes() { last_stable } else { at };
            at += size;
            while let Some((unit, size)) = (at < text.len()).then(|| text.unit_at(at))
                && !form.is_stable(unit)
            {
                at += size;
            }
            let stretch = &text[start..at];
            if !(form.composes() && form.surely_holds(stretch.units().filter_map(char::from_u32))) {
                out.reserve(if copied == 0 { text.len() + text.len() / 4 } else { 0 });
                out.push_text(&text[copied..start]);
                self.append_normal(form, stretch, &mut run, &mut out);
                copied = at;
            }
        }
        if copied > 0 {
            out.push_text(&text[copied..]);
        }
        if copied == 0 || *out == *text { Cow::Borrowed(text) } else { Cow::Owned(out) }
    }

    /// `run` is room to work in.
    fn append_normal(self, form: Form, text: &Wtf8, run: &mut String, out: &mut Wtf8Buf) {
        if self == Self::Current && !form.composes() && self.decomposes_in_order(form, text, out) {
            return;
        }
        for unit in text.units() {
            if let Some(c) = char::from_u32(unit).filter(|&c| self.normalizes(c)) {
                run.push(self.before_corrections(c));
            } else {
                form.append(run, out);
                run.clear();
                out.push_unit(unit);
            }
        }
        form.append(run, out);
        run.clear();
    }

    /// Appends each character's own decomposition, unless that would leave marks to be reordered.
    #[inline(always)]
    fn decomposes_in_order(self, form: Form, text: &Wtf8, out: &mut Wtf8Buf) -> bool {
        let (len, mut last_class, mut is_in_order) = (out.len(), 0, true);
        let mut push = |c: char| {
            let class = self.combining(c.into());
            is_in_order &= class == 0 || class >= last_class;
            last_class = class;
            out.push_unit(c.into());
        };
        // A surrogate is stable, so none is here.
        for c in text.units().filter_map(char::from_u32) {
            match form {
                _ if !self.is_assigned(c.into()) => push(c),
                Form::Nfd => decompose_canonical(c, &mut push),
                _ => decompose_compatible(c, &mut push),
            }
        }
        if !is_in_order {
            out.truncate(len);
        }
        is_in_order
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
