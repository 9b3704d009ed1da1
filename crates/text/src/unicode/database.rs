//! The properties that `unicodedata` reports, for both versions of Unicode that it offers.

use std::sync::LazyLock;

use unicode_normalization::char::decompose_canonical;

use super::tables::{NUMBERS, NUMBERS_3_2, Number, PROPERTIES, PROPERTIES_3_2, Properties, flag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Database {
    Current,
    /// The version on which IDNA is defined.
    V3_2,
}

static DECOMPOSITIONS: LazyLock<Vec<(u32, &str)>> = LazyLock::new(|| {
    let rows = include_str!("../../data/decompositions.txt").lines().filter_map(|line| line.split_once(';'));
    rows.filter_map(|(hex, mapping)| Some((u32::from_str_radix(hex, 16).ok()?, mapping))).collect()
});

fn unpadded(name: &'static [u8]) -> &'static str {
    str::from_utf8(name.trim_ascii_end()).expect("property names are ASCII")
}

impl Database {
    pub fn version(self) -> &'static str {
        match self {
            Self::Current => "16.0.0",
            Self::V3_2 => "3.2.0",
        }
    }

    #[inline(always)]
    fn properties(self, c: u32) -> &'static Properties {
        match self {
            Self::Current => PROPERTIES.get(c),
            Self::V3_2 => PROPERTIES_3_2.get(c),
        }
    }

    #[inline]
    pub fn is_assigned(self, c: u32) -> bool {
        self.properties(c).category != *b"Cn"
    }

    pub fn category(self, c: u32) -> &'static str {
        unpadded(&self.properties(c).category)
    }

    pub fn bidirectional(self, c: u32) -> &'static str {
        unpadded(&self.properties(c).bidirectional)
    }

    pub fn east_asian_width(self, c: u32) -> &'static str {
        unpadded(&self.properties(c).width)
    }

    #[inline]
    pub fn combining(self, c: u32) -> u8 {
        self.properties(c).combining
    }

    pub fn is_mirrored(self, c: u32) -> bool {
        self.properties(c).flags & flag::MIRRORED != 0
    }

    pub fn decimal(self, c: u32) -> Option<u8> {
        super::digit_value(c).filter(|_| self.properties(c).flags & flag::DECIMAL != 0)
    }

    /// As in CPython, the old database answers with the current value.
    pub fn digit(self, c: u32) -> Option<u8> {
        super::digit_value(c)
    }

    pub fn numeric(self, c: u32) -> Option<f64> {
        let changed = Number::find(NUMBERS_3_2, c).filter(|_| self == Self::V3_2);
        changed.or_else(|| Number::find(NUMBERS, c)).filter(|_| self.is_assigned(c))?.value
    }

    /// One step of decomposition, spelled as in `UnicodeData.txt`.
    pub fn decomposition(self, c: u32) -> String {
        if let Some(syllable @ '가'..='힣') = char::from_u32(c) {
            let mut parts = Vec::new();
            decompose_canonical(syllable, |jamo| parts.push(format!("{:04X}", u32::from(jamo))));
            return parts.join(" ");
        }
        match DECOMPOSITIONS.binary_search_by_key(&c, |row| row.0) {
            Ok(index) if self.is_assigned(c) => DECOMPOSITIONS[index].1.to_owned(),
            _ => String::new(),
        }
    }
}
