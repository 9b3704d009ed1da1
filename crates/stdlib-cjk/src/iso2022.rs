//! ISO 2022: text in seven bits, with escape sequences that choose among character sets.
//!
//! The state has the marks of the sets that are designated as G0, G1 and G2, and then some flags.

use crate::codec::{Flaw, Read, State};
use crate::recipes::{self, Lazy, is_jis_x_0212};
use crate::table::Meaning;

const ESCAPE: u8 = 0x1b;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;

const FLAGS: usize = 4;
/// G1 is in use.
const SHIFTED: u8 = 1;
/// An escape sequence that is not ISO 2022's is being passed on as text.
const PASSING: u8 = 2;

/// A set's mark is the last byte of its escape sequence, with this bit if its codes have two bytes.
const DOUBLE: u8 = 0x80;
const ASCII: u8 = b'B';
const LATIN: u8 = b'A';
const GREEK: u8 = b'F';

/// In EUC, this code of JIS X 0213 is set apart from ASCII's tilde. Here it is not.
const WIDE_TILDE: (u32, char) = (0xa2b2, '\u{ff5e}');

#[derive(Clone, Copy)]
enum Source {
    /// The codes of two bytes in an EUC table.
    Main(&'static Lazy),
    /// Only its codes for pairs of characters.
    Pairs(&'static Lazy),
    /// Its codes of three bytes: either those of JIS X 0212, or the others.
    Third(&'static Lazy, bool),
    Roman,
    Katakana,
    /// Only for single shifts, and never written.
    UpperHalf,
}

struct Set(u8, Source);

const JIS_X_0208: Set = Set(b'B' | DOUBLE, Source::Main(&recipes::EUC_JP));
const JIS_C_6226: Set = Set(b'@' | DOUBLE, Source::Main(&recipes::EUC_JP));
const JIS_X_0212: Set = Set(b'D' | DOUBLE, Source::Third(&recipes::EUC_JP, true));
const KS_X_1001: Set = Set(b'C' | DOUBLE, Source::Main(&recipes::CP949));
const GB_2312: Set = Set(b'A' | DOUBLE, Source::Main(&recipes::GB2312));
const ROMAN: Set = Set(b'J', Source::Roman);

const fn jis_x_0213(mark: u8, table: &'static Lazy) -> [Set; 4] {
    let first = mark | DOUBLE;
    [
        Set(first, Source::Pairs(table)),
        JIS_X_0208,
        Set(first, Source::Main(table)),
        Set(b'P' | DOUBLE, Source::Third(table, false)),
    ]
}

/// The sets of one codec, in the order in which the encoder tries them.
pub struct Profile {
    sets: &'static [Set],
    /// The sets are used as G1, between shifts.
    shifts: bool,
}

pub static KR: Profile = Profile { sets: &[KS_X_1001], shifts: true };
pub static JP: Profile = Profile { sets: &[JIS_X_0208, ROMAN, JIS_C_6226], shifts: false };
pub static JP_1: Profile = Profile { sets: &[JIS_X_0208, JIS_X_0212, ROMAN, JIS_C_6226], shifts: false };
pub static JP_2: Profile = Profile {
    sets: &[
        JIS_X_0208,
        JIS_X_0212,
        KS_X_1001,
        GB_2312,
        ROMAN,
        JIS_C_6226,
        Set(LATIN, Source::UpperHalf),
        Set(GREEK, Source::UpperHalf),
    ],
    shifts: false,
};
pub static JP_2004: Profile = Profile { sets: &jis_x_0213(b'Q', &recipes::EUC_JIS_2004), shifts: false };
pub static JP_3: Profile = Profile { sets: &jis_x_0213(b'O', &recipes::EUC_JIS_2000), shifts: false };
pub static JP_EXT: Profile =
    Profile { sets: &[JIS_X_0208, JIS_X_0212, ROMAN, Set(b'I', Source::Katakana), JIS_C_6226], shifts: false };

impl Source {
    /// The code in seven bits, and whether it is for both characters.
    #[inline]
    fn code(self, char: char, next: Option<char>) -> Option<(u16, bool)> {
        let code = match (self, char) {
            (Self::Pairs(table), _) => return table.pair(char, next).map(|code| (code as u16 & 0x7f7f, true)),
            (Self::Main(table), _) => {
                table.code(char).filter(|code| (0xa1a1..=0xfefe).contains(code) && code & 0xff > 0xa0)?
            }
            (Self::Third(table, is_0212), _) => {
                table.code(char).filter(|&it| it > 0xffff && is_jis_x_0212(it) == is_0212)?
            }
            (Self::Roman, '¥') => 0x5c,
            (Self::Roman, '‾') => 0x7e,
            (Self::Katakana, '\u{ff61}'..='\u{ff9f}') => u32::from(char) - 0xff40,
            _ => return None,
        };
        ((code, char) != WIDE_TILDE).then_some((code as u16 & 0x7f7f, false))
    }

    #[inline]
    fn meaning(self, code: &[u8]) -> Option<Meaning> {
        let char = match (self, code) {
            (Self::Main(table) | Self::Pairs(table), &[row @ 0x21..=0x7e, cell @ 0x21..=0x7e]) => {
                let code = u32::from_be_bytes([0, 0, row, cell]) | 0x8080;
                return table.meanings.get(code).map(|it| if (code, it.0) == WIDE_TILDE { ('~', None) } else { it });
            }
            // CPython reads this code as the edition of 2004 does, even for that of 2000.
            (Self::Third(_, false), [0x7d, 0x3b]) => '\u{9b1c}',
            (Self::Third(table, is_0212), &[row @ 0x21..=0x7e, cell @ 0x21..=0x7e]) => {
                let code = u32::from_be_bytes([0, 0, row, cell]) | 0x8f_8080;
                return table.meanings.get(code).filter(|_| is_jis_x_0212(code) == is_0212);
            }
            (Self::Roman, [0x5c]) => '¥',
            (Self::Roman, [0x7e]) => '‾',
            (Self::Roman, &[byte]) => byte.into(),
            (Self::Katakana, &[byte @ 0x21..=0x5f]) => char::from_u32(0xff40 + u32::from(byte))?,
            _ => return None,
        };
        Some((char, None))
    }
}

pub fn initial(decodes: bool) -> State {
    [ASCII, ASCII, if decodes { ASCII } else { 0 }, 0, 0, 0, 0, 0]
}

#[inline]
fn shift(state: &mut State, is_out: bool, out: &mut Vec<u8>) {
    if (state[FLAGS] & SHIFTED != 0) != is_out {
        state[FLAGS] ^= SHIFTED;
        out.push(if is_out { SHIFT_OUT } else { SHIFT_IN });
    }
}

#[inline]
fn designate(state: &mut State, slot: usize, mark: u8, out: &mut Vec<u8>) {
    if std::mem::replace(&mut state[slot], mark) != mark {
        out.push(ESCAPE);
        out.extend((mark & DOUBLE != 0).then_some(b'$'));
        out.extend((mark != JIS_X_0208.0).then_some(b"()"[slot]));
        out.push(mark & !DOUBLE);
    }
}

pub fn reset(state: &mut State, out: &mut Vec<u8>) {
    shift(state, false, out);
    designate(state, 0, ASCII, out);
}

fn ends_escape(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte == b'@'
}

/// ISO 8859-7 as it was in 1987.
fn greek(byte: u8) -> Option<char> {
    let bytes = [byte];
    let text = encoding_rs::ISO_8859_7.decode_without_bom_handling_and_without_replacement(&bytes)?;
    text.chars().next().filter(|_| !matches!(byte, 0xa4 | 0xa5 | 0xaa))
}

impl Profile {
    /// Tells whether the next character was used as well, or gives `None` if there is no code.
    #[inline]
    pub fn write(&self, state: &mut State, char: char, next: Option<char>, out: &mut Vec<u8>) -> Option<bool> {
        if char.is_ascii() {
            reset(state, out);
            out.push(char as u8);
            return Some(false);
        }
        let (mark, (code, is_pair)) = self.sets.iter().find_map(|set| Some((set.0, set.1.code(char, next)?)))?;
        designate(state, self.shifts.into(), mark, out);
        shift(state, self.shifts, out);
        if mark & DOUBLE == 0 {
            out.push(code as u8)
        } else {
            out.extend_from_slice(&code.to_be_bytes())
        }
        Some(is_pair)
    }

    #[inline]
    fn source(&self, mark: u8) -> Option<Source> {
        self.sets.iter().find(|set| set.0 == mark).map(|set| set.1)
    }

    fn has_single_shifts(&self) -> bool {
        self.source(LATIN).is_some()
    }

    #[inline]
    pub fn read(&self, state: &mut State, input: &[u8]) -> Read {
        let (byte, mark) = (input[0], state[usize::from(state[FLAGS] & SHIFTED)]);
        match *input {
            _ if state[FLAGS] & PASSING != 0 => state[FLAGS] &= if ends_escape(byte) { !PASSING } else { u8::MAX },
            [ESCAPE] => return Err(Flaw::Incomplete),
            [ESCAPE, b'(' | b')' | b'$' | b'.' | b'&', ..] => return self.read_designation(state, input),
            [ESCAPE, b'N', ..] if self.has_single_shifts() => {
                let char = match (state[2], *input.get(2).ok_or(Flaw::Incomplete)?) {
                    (LATIN, byte @ ..0x80) => Some((byte | 0x80).into()),
                    (ASCII, byte @ ..0x80) => Some(byte.into()),
                    (GREEK, byte) => greek(byte ^ 0x80),
                    _ => None,
                };
                return char.map(|char| (3, Some((char, None)))).ok_or(Flaw::Illegal(3));
            }
            [ESCAPE, ..] => state[FLAGS] |= PASSING,
            [SHIFT_IN | SHIFT_OUT, ..] if self.shifts => {
                state[FLAGS] = state[FLAGS] & !SHIFTED | u8::from(byte == SHIFT_OUT);
                return Ok((1, None));
            }
            [b'\n', ..] => state[FLAGS] &= !SHIFTED,
            [0x80..=0xff, ..] => return Err(Flaw::Illegal(1)),
            [0x20..=0x7f, ..] if mark != ASCII => {
                let source = self.source(mark).ok_or(Flaw::Illegal(1))?;
                let code = input.get(..if mark & DOUBLE == 0 { 1 } else { 2 }).ok_or(Flaw::Incomplete)?;
                return source
                    .meaning(code)
                    .map(|meaning| (code.len(), Some(meaning)))
                    .ok_or(Flaw::Illegal(code.len()));
            }
            _ => {}
        }
        Ok((1, Some((byte.into(), None))))
    }

    fn read_designation(&self, state: &mut State, input: &[u8]) -> Read {
        const LONGEST: usize = 16;
        let mut last = 1;
        while !ends_escape(*input.get(last).ok_or(Flaw::Incomplete)?) {
            // The revision of 1990 announces itself with `ESC & @` before its designation.
            last += if !self.shifts && input[last..].starts_with(b"&@") { 3 } else { 1 };
            if last >= LONGEST {
                return Err(Flaw::Illegal(1));
            }
        }
        let (slot, mark) = match input[1..=last] {
            [b'$', mark] | [b'$', b'(', mark] => (0, mark | DOUBLE),
            [b'$', b')', mark] => (1, mark | DOUBLE),
            [b'(', mark] => (0, mark),
            [b')', mark] => (1, mark),
            [b'.', mark] if self.has_single_shifts() => (2, mark),
            [_, _, ESCAPE, b'$', b'B'] if !self.shifts => (0, JIS_X_0208.0),
            _ => return Err(Flaw::Illegal(last + 1)),
        };
        if mark != ASCII && self.source(mark).is_none() {
            return Err(Flaw::Illegal(last + 1));
        }
        state[slot] = mark;
        Ok((last + 1, None))
    }
}
