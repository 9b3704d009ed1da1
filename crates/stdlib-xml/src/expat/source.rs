//! The input as text, and positions in it.
//!
//! Bytes that cannot be decoded become a null character, which the scanner refuses when it gets there.

use std::cell::{Cell, RefCell};

use super::{Charset, Code, Sink, Step, Stop};

#[derive(Clone, Copy, Default)]
pub struct Position {
    /// From 0.
    pub line: u64,
    /// In characters, from 0.
    pub column: u64,
    /// In the input's own encoding.
    pub byte: u64,
    follows_return: bool,
}

/// How many bytes of the input a character stands for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Width {
    #[default]
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    Single,
}

#[derive(Default)]
pub struct Source {
    pub text: RefCell<String>,
    /// The offset of the current event.
    pub event: Cell<usize>,
    /// Positions are worked out on demand, from the last offset whose position is known.
    known: Cell<(usize, Position)>,
    width: Cell<Width>,
}

impl Source {
    pub fn position(&self) -> Position {
        let (text, (start, mut position)) = (self.text.borrow(), self.known.get());
        let Some(passed) = text.get(start..self.event.get()).filter(|passed| !passed.is_empty()) else {
            return position;
        };
        let bytes = passed.as_bytes();
        let is_break = |&at: &usize| if at == 0 { !position.follows_return } else { bytes[at - 1] != b'\r' };
        let returns = memchr::memchr_iter(b'\r', bytes).count();
        let feeds = memchr::memchr_iter(b'\n', bytes);
        position.line += (returns
            + if returns > 0 || position.follows_return { feeds.filter(is_break).count() } else { feeds.count() })
            as u64;
        position.column = match memchr::memrchr2(b'\n', b'\r', bytes) {
            Some(end) => passed[end + 1..].chars().count() as u64,
            None => position.column + passed.chars().count() as u64,
        };
        position.byte += match self.width.get() {
            Width::Utf8 => passed.len(),
            Width::Utf16 { .. } => 2 * passed.encode_utf16().count(),
            Width::Single => passed.chars().count(),
        } as u64;
        position.follows_return = passed.ends_with('\r');
        self.known.set((self.event.get(), position));
        position
    }

    /// Roughly, and without the cost of a position.
    pub fn bytes_read(&self) -> u64 {
        let (offset, position) = self.known.get();
        position.byte + self.event.get().saturating_sub(offset) as u64
    }

    #[inline]
    pub fn is_converted(&self) -> bool {
        self.width.get() != Width::Utf8
    }

    pub fn capacity(&self) -> usize {
        self.text.borrow().capacity()
    }

    /// Forgets the text that has been read.
    pub fn discard(&self, len: usize) {
        self.event.set(len);
        self.known.set((0, self.position()));
        self.event.set(0);
        self.text.borrow_mut().drain(..len);
    }

    /// The text from the current event on. It is UTF-8, unless the input is UTF-16.
    pub fn rest(&self) -> Vec<u8> {
        let rest = &self.text.borrow()[self.event.get()..];
        match self.width.get() {
            Width::Utf16 { is_big_endian: true } => rest.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Width::Utf16 { .. } => rest.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => rest.into(),
        }
    }
}

#[derive(Default)]
pub struct Decoder {
    width: Width,
    /// For `Width::Single`.
    table: Option<Box<[Option<char>; 256]>>,
    has_sniffed: bool,
    /// The caller has named the encoding, so a declaration cannot.
    is_prescribed: bool,
    /// The start of a character.
    pending: Vec<u8>,
}

/// Whether an encoding must agree with ASCII about this character.
fn is_markup(char: char) -> bool {
    matches!(char, '\t' | '\n' | '\r' | ' '..='|') && !"$@\\^`{".contains(char)
}

impl Decoder {
    fn choose(&mut self, name: &str, sink: &mut dyn Sink) -> Step {
        let below = |limit: usize| {
            Charset::SingleByte(Box::new(std::array::from_fn(|byte| (byte < limit).then_some(byte as u8 as char))))
        };
        let is_little_endian = self.width == Width::Utf16 { is_big_endian: false };
        let charset = match name.to_ascii_uppercase().as_str() {
            "UTF-8" => Charset::Utf8,
            "ISO-8859-1" => below(256),
            "US-ASCII" => below(128),
            name @ ("UTF-16" | "UTF-16BE" | "UTF-16LE") => {
                self.width =
                    Width::Utf16 { is_big_endian: name == "UTF-16BE" || name == "UTF-16" && !is_little_endian };
                return Ok(());
            }
            _ => sink.charset(name)?,
        };
        (self.width, self.table) = match charset {
            Charset::Utf8 => (Width::Utf8, None),
            Charset::SingleByte(table) => {
                let agrees = |(byte, char): (u8, &Option<char>)| {
                    *char == Some(byte.into()) || !is_markup(byte.into()) && !char.is_some_and(is_markup)
                };
                if !(0..=u8::MAX).zip(table.iter()).all(agrees) {
                    return Err(Stop::Fault(Code::UnknownEncoding));
                }
                (Width::Single, Some(table))
            }
        };
        Ok(())
    }

    pub fn prescribe(&mut self, name: &str, sink: &mut dyn Sink) -> Step {
        self.is_prescribed = true;
        self.choose(name, sink)
    }

    /// Follows an XML declaration.
    pub fn declare(&mut self, name: &str, sink: &mut dyn Sink) -> Step {
        if self.is_prescribed {
            return Ok(());
        }
        let seen = self.width;
        self.choose(name, sink)?;
        let is_compatible = seen == self.width || (seen, self.width) == (Width::Utf8, Width::Single);
        if is_compatible { Ok(()) } else { Err(Stop::Fault(Code::IncorrectEncoding)) }
    }

    /// The error for input that ends here, if it ends inside a character.
    pub fn leftover(&self) -> Option<Code> {
        let is_half_unit = matches!(self.width, Width::Utf16 { .. }) && self.pending.len() == 1;
        (!self.pending.is_empty()).then_some(if is_half_unit { Code::UnclosedToken } else { Code::PartialChar })
    }

    /// Recognises UTF-16 and byte order marks. An entity may begin with any text, so less can be assumed of it.
    fn sniff(&mut self, start: &[u8], is_entity: bool) {
        self.has_sniffed = true;
        self.width = match start {
            _ if is_entity && self.width == Width::Single => return,
            [0xfe, 0xff, ..] | [0, _, ..] => Width::Utf16 { is_big_endian: true },
            [0xff, 0xfe, ..] | [b'<', 0, ..] => Width::Utf16 { is_big_endian: false },
            [_, 0, ..] if !is_entity => Width::Utf16 { is_big_endian: false },
            [0xef, 0xbb, ..] => Width::Utf8,
            _ => return,
        };
    }

    pub fn decode(&mut self, input: &[u8], is_final: bool, is_entity: bool, source: &Source) -> Step {
        let mut joined = std::mem::take(&mut self.pending);
        let mut input = if joined.is_empty() {
            input
        } else {
            joined.extend_from_slice(input);
            &joined
        };
        if !self.has_sniffed && (input.len() >= 2 || is_final) {
            self.sniff(input, is_entity);
        }
        source.width.set(self.width);
        let mut text = source.text.borrow_mut();
        keelback_core::refusably(|| text.try_reserve(input.len())).map_err(|_| Stop::Fault(Code::NoMemory))?;
        match (self.width, &self.table) {
            _ if !self.has_sniffed => {}
            (Width::Single, Some(table)) => {
                text.extend(std::mem::take(&mut input).iter().map(|&byte| table[usize::from(byte)].unwrap_or('\0')));
            }
            (Width::Utf16 { is_big_endian }, _) => {
                let unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let mut units = input.as_chunks().0;
                units =
                    units.split_last().filter(|(last, _)| unit(**last) >> 10 == 0xd800 >> 10).map_or(units, |it| it.1);
                text.extend(char::decode_utf16(units.iter().map(|&pair| unit(pair))).map(|char| char.unwrap_or('\0')));
                input = &input[2 * units.len()..];
            }
            _ => match str::from_utf8(input) {
                Ok(all) => {
                    text.push_str(all);
                    input = &[];
                }
                Err(error) => {
                    text.extend(input.utf8_chunks().next().map(|chunk| chunk.valid()));
                    text.extend(error.error_len().map(|_| '\0'));
                    input = if error.error_len().is_some() { &[] } else { &input[error.valid_up_to()..] };
                }
            },
        }
        self.pending = input.to_vec();
        Ok(())
    }
}
