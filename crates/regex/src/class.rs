//! Whatever matches exactly one character: a set, a category, `.`, or a literal that ignores case.
//!
//! A class is reduced to a table of bytes. Its members are consulted again only for text beyond ASCII.

use std::sync::LazyLock;

use keelback_text::scan::find_byte;
use keelback_text::unicode;

use crate::alphabet::Alphabet;
use crate::code::{Fold, InvalidCode, Reader, Result, opcode, require, split_fold};
use crate::program::ByteSet;

/// Words of code in a bitmap of 256 characters.
const BLOCK: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Category {
    Digit,
    Space,
    Word,
    Linebreak,
    LocaleWord,
    UnicodeDigit,
    UnicodeSpace,
    UnicodeWord,
    UnicodeLinebreak,
}

impl Category {
    /// In the order of their codes, which come in pairs: a category, then its complement.
    const ALL: [Self; 9] = [
        Self::Digit,
        Self::Space,
        Self::Word,
        Self::Linebreak,
        Self::LocaleWord,
        Self::UnicodeDigit,
        Self::UnicodeSpace,
        Self::UnicodeWord,
        Self::UnicodeLinebreak,
    ];

    fn contains(self, c: u32, alphabet: &Alphabet) -> bool {
        match (self, u8::try_from(c)) {
            (Self::Word | Self::LocaleWord | Self::UnicodeWord, Ok(b'_')) => true,
            (Self::UnicodeDigit, _) => unicode::is_decimal(c),
            (Self::UnicodeSpace, _) => unicode::is_space(c),
            (Self::UnicodeWord, _) => unicode::is_alnum(c),
            (Self::UnicodeLinebreak, _) => unicode::is_linebreak(c),
            (_, Err(_)) => false,
            (Self::Digit, Ok(byte)) => byte.is_ascii_digit(),
            (Self::Space, Ok(byte)) => matches!(byte, b' ' | b'\t'..=b'\r'),
            (Self::Word, Ok(byte)) => byte.is_ascii_alphanumeric(),
            (Self::Linebreak, Ok(byte)) => byte == b'\n',
            (Self::LocaleWord, Ok(byte)) => alphabet.is_locale_alphanumeric(byte),
        }
    }
}

/// The code of a class of word characters, for `\b` in ASCII, the locale and Unicode.
pub(crate) const WORD_CLASSES: [[u32; 2]; 3] = [
    [opcode::CATEGORY, 2 * Category::Word as u32],
    [opcode::CATEGORY, 2 * Category::LocaleWord as u32],
    [opcode::CATEGORY, 2 * Category::UnicodeWord as u32],
];

enum Member {
    Range(u32, u32),
    /// Holds a character if it holds its upper case.
    CaselessRange(u32, u32),
    Category {
        category: Category,
        wanted: bool,
    },
    Bitmap(Box<[u32]>),
    /// The high byte of a 16-bit character picks one of the bitmaps.
    Blocks {
        index: Box<[u8]>,
        bitmaps: Box<[u32]>,
    },
}

impl Member {
    fn read(op: u32, code: &mut Reader<'_>) -> Result<Self> {
        Ok(match op {
            opcode::LITERAL => code.word().map(|c| Self::Range(c, c))?,
            opcode::RANGE => Self::Range(code.word()?, code.word()?),
            opcode::RANGE_UNI_IGNORE => Self::CaselessRange(code.word()?, code.word()?),
            opcode::CATEGORY => {
                let number = code.word()? as usize;
                Self::Category { category: *Category::ALL.get(number / 2).ok_or(InvalidCode)?, wanted: number & 1 == 0 }
            }
            opcode::CHARSET => Self::Bitmap(code.words(BLOCK)?.into()),
            opcode::BIGCHARSET => {
                let count = code.word()? as usize;
                let index: Box<[u8]> = code.words(64)?.iter().flat_map(|word| word.to_ne_bytes()).collect();
                require(index.iter().all(|&block| usize::from(block) < count))?;
                Self::Blocks { index, bitmaps: code.words(count * BLOCK)?.into() }
            }
            _ => return Err(InvalidCode),
        })
    }

    fn contains(&self, c: u32, alphabet: &Alphabet) -> bool {
        let bit = |bitmap: &[u32], bit: usize| bitmap.get(bit / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1);
        match self {
            &Self::Range(low, high) => (low..=high).contains(&c),
            &Self::CaselessRange(low, high) => [c, unicode::simple_upper(c)].iter().any(|c| (low..=high).contains(c)),
            Self::Category { category, wanted } => category.contains(c, alphabet) == *wanted,
            Self::Bitmap(bitmap) => bit(bitmap, c as usize),
            Self::Blocks { index, bitmaps } => index
                .get(c as usize >> 8)
                .is_some_and(|&block| bit(bitmaps, usize::from(block) << 8 | c as usize & 0xff)),
        }
    }

    /// The characters below 128 that it holds.
    fn ascii(&self, alphabet: &Alphabet) -> u128 {
        let below = |limit: u32| 1_u128.checked_shl(limit).unwrap_or(0).wrapping_sub(1);
        match self {
            &Self::Range(low, high) => below(high.saturating_add(1)) & !below(low),
            Self::Bitmap(bitmap) => bitmap[..BLOCK / 2].iter().rfold(0, |bits, &word| bits << 32 | u128::from(word)),
            Self::Category { category, wanted } if *category != Category::LocaleWord => {
                static KNOWN: LazyLock<[u128; 9]> = LazyLock::new(|| {
                    Category::ALL.map(|category| ascii_where(|c| category.contains(c, &Alphabet::Text)))
                });
                KNOWN[*category as usize] ^ if *wanted { 0 } else { u128::MAX }
            }
            _ => ascii_where(|c| self.contains(c, alphabet)),
        }
    }

    /// Whether it treats all text beyond ASCII alike.
    fn is_ascii(&self) -> bool {
        match self {
            Self::Range(_, high) => *high < 0x80,
            Self::Category { category, .. } => (*category as u8) < Category::UnicodeDigit as u8,
            Self::Bitmap(bitmap) => bitmap[BLOCK / 2..].iter().all(|&word| word == 0),
            Self::CaselessRange(..) | Self::Blocks { .. } => false,
        }
    }
}

/// A bit for each character below 128 that passes a test.
fn ascii_where(test: impl Fn(u32) -> bool) -> u128 {
    (0..128).fold(0, |bits, c| bits | u128::from(test(c)) << c)
}

/// A class as the code spells it.
pub(crate) struct Members {
    members: Vec<Member>,
    negated: bool,
    fold: Fold,
    /// A set is negated before the locale's two cases are tried, but a literal after.
    is_set: bool,
}

impl Members {
    /// Reads one instruction that matches one character.
    pub fn read(code: &mut Reader<'_>) -> Result<Self> {
        let (op, fold) = split_fold(code.word()?);
        let (mut members, mut negated) =
            (Vec::new(), matches!(op, opcode::ANY | opcode::ANY_ALL | opcode::NOT_LITERAL));
        match op {
            opcode::ANY_ALL => {}
            opcode::ANY => members.push(Member::Range(b'\n'.into(), b'\n'.into())),
            opcode::LITERAL | opcode::NOT_LITERAL => members.push(Member::read(opcode::LITERAL, code)?),
            opcode::CATEGORY => members.push(Member::read(op, code)?),
            // An empty set compiles to this.
            opcode::FAILURE => {}
            opcode::IN => {
                let end = code.target()?;
                loop {
                    match code.word()? {
                        opcode::FAILURE => break require(code.at == end)?,
                        opcode::NEGATE => negated = !negated,
                        op => members.push(Member::read(op, code)?),
                    }
                }
            }
            _ => return Err(InvalidCode),
        }
        Ok(Self { members, negated, fold, is_set: op == opcode::IN })
    }

    pub fn uses_locale(&self) -> bool {
        let is_local = |member: &Member| matches!(member, Member::Category { category: Category::LocaleWord, .. });
        self.fold == Fold::Locale || self.members.iter().any(is_local)
    }

    /// What `contains` says of each character below 128, as bits.
    fn ascii(&self, alphabet: &Alphabet) -> u128 {
        const CAPITALS: u128 = ((1 << 26) - 1) << b'A';
        let listed = self.members.iter().fold(0, |bits, member| bits | member.ascii(alphabet));
        let listed = match self.fold {
            Fold::Locale => return ascii_where(|c| self.contains(c, alphabet)),
            Fold::Exact => listed,
            _ => listed & !CAPITALS | listed >> (b'a' - b'A') & CAPITALS,
        };
        if self.negated { !listed } else { listed }
    }

    fn contains(&self, c: u32, alphabet: &Alphabet) -> bool {
        let listed = |c| self.members.iter().any(|member| member.contains(c, alphabet));
        let lower = alphabet.lower(self.fold, c);
        match self.fold {
            Fold::Locale if self.is_set => [lower, alphabet.locale_upper(c)].iter().any(|&c| listed(c) != self.negated),
            Fold::Locale => [c, lower, alphabet.locale_upper(c)].into_iter().any(listed) != self.negated,
            _ => listed(lower) != self.negated,
        }
    }
}

/// What a byte tells of the character that it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Out,
    In,
    Undecided,
}

pub(crate) struct Class {
    table: [Verdict; 256],
    /// The only bytes that end a run, if they are few enough for `memchr`.
    stops: Option<Box<[u8]>>,
    members: Members,
    /// The bytes that its characters can begin with.
    pub firsts: ByteSet,
}

impl Class {
    pub fn new(members: Members, alphabet: &Alphabet) -> Self {
        let verdict = |c: u8| if members.contains(c.into(), alphabet) { Verdict::In } else { Verdict::Out };
        let is_ascii = members.fold != Fold::Unicode && members.members.iter().all(Member::is_ascii);
        let beyond_ascii = if is_ascii { verdict(0x80) } else { Verdict::Undecided };
        let (ascii, mut table) = (members.ascii(alphabet), [beyond_ascii; 256]);
        for (half, bits) in table.as_chunks_mut::<64>().0.iter_mut().zip([ascii as u64, (ascii >> 64) as u64]) {
            *half = std::array::from_fn(|bit| if bits >> bit & 1 == 1 { Verdict::In } else { Verdict::Out });
        }
        let high = match beyond_ascii {
            _ if !alphabet.is_text() => {
                (0x80..=u8::MAX).for_each(|byte| table[usize::from(byte)] = verdict(byte));
                ascii_where(|c| table[0x80 + c as usize] == Verdict::In)
            }
            Verdict::Out => 0,
            Verdict::In | Verdict::Undecided => ByteSet::LEADS,
        };
        let stops: Vec<u8> = (0..=u8::MAX).filter(|&byte| table[usize::from(byte)] != Verdict::In).take(4).collect();
        let firsts = ByteSet::from_halves(ascii, high);
        Self { table, firsts, stops: (stops.len() <= 3).then(|| stops.into()), members }
    }

    /// Where the character at `at` ends, if it is in the class.
    #[inline(always)]
    pub fn step(&self, subject: &[u8], at: usize, alphabet: &Alphabet) -> Option<usize> {
        let byte = *subject.get(at)?;
        match self.table[usize::from(byte)] {
            Verdict::Out => None,
            _ if alphabet.is_whole(byte) => Some(at + 1),
            _ => self.step_wide(subject, at, alphabet),
        }
    }

    #[inline(never)]
    fn step_wide(&self, subject: &[u8], at: usize, alphabet: &Alphabet) -> Option<usize> {
        let (c, next) = alphabet.next(subject, at)?;
        self.members.contains(c, alphabet).then_some(next)
    }

    /// Where the run of the class's characters that begins at `at` ends.
    #[inline(always)]
    pub fn run(&self, subject: &[u8], mut at: usize, alphabet: &Alphabet) -> usize {
        if let Some(stops) = &self.stops {
            return find_any(stops, &subject[at..]).map_or(subject.len(), |offset| at + offset);
        }
        while let Some(&byte) = subject.get(at) {
            match self.table[usize::from(byte)] {
                Verdict::In => at += 1,
                Verdict::Out => break,
                Verdict::Undecided => match self.step_wide(subject, at, alphabet) {
                    Some(next) => at = next,
                    None => break,
                },
            }
        }
        at
    }
}

/// Finds the first of up to three bytes.
#[inline]
pub(crate) fn find_any(bytes: &[u8], haystack: &[u8]) -> Option<usize> {
    match *bytes {
        [] => None,
        [a] => find_byte(haystack, a),
        [a, b] => memchr::memchr2(a, b, haystack),
        [a, b, c, ..] => memchr::memchr3(a, b, c, haystack),
    }
}
