//! CPython's `marshal` format, as far as it can be described without objects.
//!
//! An item is a tag and its contents. A tag with `REMEMBER` set gives its item the next number, by which a later
//! `REFERENCE` can repeat it.

#![forbid(unsafe_code)]

mod code;

pub use code::dump_code;
use dashu_int::{IBig, Sign, UBig};

pub const VERSION: i32 = 5;
pub const REMEMBER: u8 = 0x80;

pub mod tag {
    /// Ends a dict.
    pub const NULL: u8 = b'0';
    pub const NONE: u8 = b'N';
    pub const FALSE: u8 = b'F';
    pub const TRUE: u8 = b'T';
    pub const STOP_ITERATION: u8 = b'S';
    pub const ELLIPSIS: u8 = b'.';
    pub const INT: u8 = b'i';
    pub const INT64: u8 = b'I';
    pub const LONG: u8 = b'l';
    pub const TEXT_FLOAT: u8 = b'f';
    pub const FLOAT: u8 = b'g';
    pub const TEXT_COMPLEX: u8 = b'x';
    pub const COMPLEX: u8 = b'y';
    pub const BYTES: u8 = b's';
    pub const STR: u8 = b'u';
    pub const INTERNED: u8 = b't';
    pub const ASCII: u8 = b'a';
    pub const ASCII_INTERNED: u8 = b'A';
    pub const SHORT_ASCII: u8 = b'z';
    pub const SHORT_ASCII_INTERNED: u8 = b'Z';
    pub const TUPLE: u8 = b'(';
    pub const SHORT_TUPLE: u8 = b')';
    pub const LIST: u8 = b'[';
    pub const DICT: u8 = b'{';
    pub const SET: u8 = b'<';
    pub const FROZENSET: u8 = b'>';
    pub const SLICE: u8 = b':';
    pub const CODE: u8 = b'c';
    pub const REFERENCE: u8 = b'r';
}

/// A `LONG` is made of digits of this many bits, least significant first.
pub const DIGIT_BITS: u32 = 15;

/// Cuts a stream of numbers of `from` bits into numbers of `to` bits, least significant first.
fn regroup(input: impl Iterator<Item = u32>, from: u32, to: u32, mut emit: impl FnMut(u32)) {
    let (mut pending, mut bits) = (0, 0);
    for number in input {
        (pending, bits) = (pending | number << bits, bits + from);
        while bits >= to {
            emit(pending & ((1 << to) - 1));
            (pending, bits) = (pending >> to, bits - to);
        }
    }
    emit(pending);
}

pub fn int_from_digits(is_negative: bool, digits: &[u16]) -> IBig {
    let mut bytes = Vec::with_capacity(digits.len() * 2);
    regroup(digits.iter().map(|&digit| digit.into()), DIGIT_BITS, 8, |byte| bytes.push(byte as u8));
    IBig::from_parts(Sign::from(is_negative), UBig::from_le_bytes(&bytes))
}

/// Writes items in one version of the format. Callers check that lengths fit in 31 bits.
pub struct Output {
    pub bytes: Vec<u8>,
    pub version: i32,
}

impl Output {
    pub fn new(version: i32) -> Self {
        Self { bytes: Vec::new(), version }
    }

    pub fn tag(&mut self, tag: u8) {
        self.bytes.push(tag);
    }

    pub fn word(&mut self, word: i32) {
        self.bytes.extend(word.to_le_bytes());
    }

    pub fn counted(&mut self, tag: u8, count: usize) {
        self.tag(tag);
        self.word(count as i32);
    }

    pub fn block(&mut self, tag: u8, contents: &[u8]) {
        self.counted(tag, contents.len());
        self.bytes.extend(contents);
    }

    pub fn doubles(&mut self, tag: u8, numbers: &[f64]) {
        self.tag(tag);
        self.bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    pub fn int(&mut self, number: &IBig) {
        if let Ok(small) = i32::try_from(number) {
            self.tag(tag::INT);
            return self.word(small);
        }
        let (sign, magnitude) = number.clone().into_parts();
        let mut digits = Vec::new();
        regroup(magnitude.to_le_bytes().iter().map(|&byte| byte.into()), 8, DIGIT_BITS, |digit| digits.push(digit));
        while digits.pop_if(|digit| *digit == 0).is_some() {}
        self.tag(tag::LONG);
        self.word(if sign == Sign::Negative { -(digits.len() as i32) } else { digits.len() as i32 });
        self.bytes.extend(digits.iter().flat_map(|&digit| (digit as u16).to_le_bytes()));
    }

    /// `text` is UTF-8 that may hold surrogates.
    pub fn text(&mut self, text: &[u8], is_interned: bool) {
        let choose = |interned, plain| if is_interned && self.version >= 3 { interned } else { plain };
        if self.version < 4 || !text.is_ascii() {
            self.block(choose(tag::INTERNED, tag::STR), text);
        } else if let Ok(len) = u8::try_from(text.len()) {
            self.bytes.extend([choose(tag::SHORT_ASCII_INTERNED, tag::SHORT_ASCII), len]);
            self.bytes.extend(text);
        } else {
            self.block(choose(tag::ASCII_INTERNED, tag::ASCII), text);
        }
    }

    pub fn begin_tuple(&mut self, len: usize) {
        match u8::try_from(len) {
            Ok(len) if self.version >= 4 => self.bytes.extend([tag::SHORT_TUPLE, len]),
            _ => self.counted(tag::TUPLE, len),
        }
    }
}
