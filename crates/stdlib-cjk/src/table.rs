//! A mapping between characters and codes of one, two or three bytes. A code is its bytes as a big-endian number.

use std::collections::HashMap;

/// The first byte of every code that has three.
pub const THIRD_SET: u8 = 0x8f;

/// What a code means: a character, and sometimes a second that combines with it.
pub type Meaning = (char, Option<char>);

const PAIR: u32 = 1 << 31;

/// Codes and their meanings.
#[derive(Clone)]
pub struct Meanings {
    /// By `place`: 0 for nothing, one more than a code point, or `PAIR` and an index of `pairs`.
    entries: Vec<u32>,
    pairs: Vec<(char, char)>,
}

/// A code of two bytes begins with one that is not ASCII, which leaves room for those of three.
#[inline]
fn place(code: u32) -> usize {
    code as usize & 0xffff ^ (code as usize >> 16 & 0x80) << 8
}

impl Meanings {
    pub fn ascii() -> Self {
        let mut meanings = Self { entries: vec![0; 1 << 16], pairs: Vec::new() };
        (0..0x80u8).for_each(|byte| meanings.set(byte.into(), Some((byte.into(), None))));
        meanings
    }

    #[inline]
    pub fn get(&self, code: u32) -> Option<Meaning> {
        match *self.entries.get(place(code))? {
            entry @ ..PAIR => char::from_u32(entry.checked_sub(1)?).map(|char| (char, None)),
            entry => self.pairs.get((entry - PAIR) as usize).map(|&(first, second)| (first, Some(second))),
        }
    }

    #[inline]
    fn single(&self, code: u16) -> Option<char> {
        char::from_u32(self.entries[usize::from(code)].wrapping_sub(1))
    }

    pub fn set(&mut self, code: u32, meaning: Option<Meaning>) {
        self.entries[place(code)] = match meaning {
            None => 0,
            Some((char, None)) => u32::from(char) + 1,
            Some((first, Some(second))) => {
                self.pairs.push((first, second));
                PAIR + self.pairs.len() as u32 - 1
            }
        };
    }

    /// In the order of the codes.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u32, Meaning)> {
        let codes = (0..0x100).chain(0x8000..0x1_0000).chain(0x8f_a100..0x90_0000);
        codes.filter_map(|code| Some((code, self.get(code)?)))
    }
}

pub struct Table {
    pub meanings: Meanings,
    /// By code point: 0 for nothing, or one more than the code.
    basic: Vec<u32>,
    supplementary: HashMap<char, u32>,
    pairs: Vec<(char, char, u32)>,
}

impl Table {
    /// A character gets its first code, unless that one `is_spare` or `preferences` say otherwise.
    pub fn new(meanings: Meanings, is_spare: fn(u32) -> bool, preferences: &[(char, Option<u32>)]) -> Self {
        let (mut basic, mut supplementary, mut pairs) = (vec![0; 1 << 16], HashMap::new(), Vec::new());
        let ranked = |spares| meanings.iter().rev().filter(move |&(code, _)| is_spare(code) == spares);
        for (code, meaning) in ranked(true).chain(ranked(false)) {
            match meaning {
                (first, Some(second)) => pairs.push((first, second, code)),
                (char @ ..='\u{ffff}', None) => basic[char as usize] = code + 1,
                (char, None) => _ = supplementary.insert(char, code),
            }
        }
        preferences.iter().for_each(|&(char, code)| basic[char as usize] = code.map_or(0, |code| code + 1));
        Self { meanings, basic, supplementary, pairs }
    }

    #[inline]
    pub fn code(&self, char: char) -> Option<u32> {
        match self.basic.get(char as usize) {
            Some(entry) => entry.checked_sub(1),
            None => self.supplementary.get(&char).copied(),
        }
    }

    /// Decodes for as long as there is only ASCII and codes of two bytes for single characters. Gives the length used.
    #[inline]
    pub fn decode_plain(&self, input: &[u8], out: &mut String) -> usize {
        let mut rest = input;
        loop {
            rest = match *rest {
                [byte @ ..0x80, ref rest @ ..] => {
                    out.push(byte.into());
                    rest
                }
                [lead, trail, ref rest @ ..]
                    if let Some(char) = self.meanings.single(u16::from_be_bytes([lead, trail])) =>
                {
                    out.push(char);
                    rest
                }
                _ => return input.len() - rest.len(),
            };
        }
    }

    pub fn has_pairs(&self) -> bool {
        !self.pairs.is_empty()
    }

    /// The reverse of `decode_plain`, from WTF-8, for a table that has no pairs.
    #[inline]
    pub fn encode_plain(&self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let (mut rest, mut piece, mut len) = (text, [0; 512], 0);
        let bits = |byte: u8| usize::from(byte & 0x3f);
        loop {
            if len + 2 > piece.len() {
                out.extend_from_slice(&piece[..std::mem::take(&mut len)]);
            }
            let (point, after) = match *rest {
                [byte @ ..0x80, ref after @ ..] => {
                    (piece[len], len, rest) = (byte, len + 1, after);
                    continue;
                }
                [a @ 0xe0..0xf0, b, c, ref after @ ..] => (bits(a & 0xf) << 12 | bits(b) << 6 | bits(c), after),
                _ => break,
            };
            let Ok(code @ 0x100..) = u16::try_from(self.basic[point].wrapping_sub(1)) else { break };
            [piece[len], piece[len + 1]] = code.to_be_bytes();
            (len, rest) = (len + 2, after);
        }
        out.extend_from_slice(&piece[..len]);
        text.len() - rest.len()
    }

    pub fn begins_pair(&self, char: char) -> bool {
        self.pairs.iter().any(|pair| pair.0 == char)
    }

    #[inline]
    pub fn pair(&self, first: char, second: Option<char>) -> Option<u32> {
        // Tone letters and combining marks.
        let second = second.filter(|second| matches!(second, '\u{2e5}'..='\u{30c}' | '\u{309a}'))?;
        self.pairs.iter().find(|pair| (pair.0, pair.1) == (first, second)).map(|pair| pair.2)
    }
}
