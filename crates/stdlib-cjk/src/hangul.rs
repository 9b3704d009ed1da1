//! The syllables of Korean, and how EUC-KR spells out those that it has no code for.

use std::ops::RangeInclusive;

pub const SYLLABLES: RangeInclusive<char> = '\u{ac00}'..='\u{d7a3}';

/// The row of KS X 1001 that has the letters. A spelled syllable is the filler and three of its codes.
const ROW: u8 = 0xa4;
const FILLER: u8 = 0xd4;
pub const SPELLING_START: [u8; 2] = [ROW, FILLER];

const FIRSTS: &[u8; 19] = b"\xa1\xa2\xa4\xa7\xa8\xa9\xb1\xb2\xb3\xb5\xb6\xb7\xb8\xb9\xba\xbb\xbc\xbd\xbe";
const VOWELS: &[u8; 21] = b"\xbf\xc0\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1\xd2\xd3";
const LASTS: &[u8; 28] =
    b"\xd4\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa9\xaa\xab\xac\xad\xae\xaf\xb0\xb1\xb2\xb4\xb5\xb6\xb7\xb8\xba\xbb\xbc\xbd\xbe";

/// The numbers of a syllable's first consonant, vowel and last consonant.
pub fn parts(syllable: char) -> Option<[usize; 3]> {
    let index = SYLLABLES.contains(&syllable).then(|| syllable as usize - *SYLLABLES.start() as usize)?;
    Some([index / LASTS.len() / VOWELS.len(), index / LASTS.len() % VOWELS.len(), index % LASTS.len()])
}

pub fn spell(syllable: char) -> Option<[u8; 8]> {
    parts(syllable).map(|[first, vowel, last]| [ROW, FILLER, ROW, FIRSTS[first], ROW, VOWELS[vowel], ROW, LASTS[last]])
}

pub fn read(spelling: &[u8; 8]) -> Option<char> {
    let [ROW, FILLER, ROW, first, ROW, vowel, ROW, last] = *spelling else { return None };
    let number = |letters: &[u8], letter| letters.iter().position(|&it| it == letter);
    let index = (number(FIRSTS, first)? * VOWELS.len() + number(VOWELS, vowel)?) * LASTS.len() + number(LASTS, last)?;
    char::from_u32(u32::from(*SYLLABLES.start()) + index as u32)
}
