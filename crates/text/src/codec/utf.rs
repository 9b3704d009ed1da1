//! UTF-8, UTF-16 and UTF-32.

use std::hint::select_unpredictable;

use super::{Decoder, Encoder, Replacement, Stop, fault, fault_run};
use crate::scan::{find_surrogate, run_without};
use crate::unicode::is_surrogate;
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

const NO_SURROGATES: &str = "surrogates not allowed";
const BYTE_ORDER_MARK: u32 = 0xfeff;
/// By its top two bits, the bits that a byte gives to a character of at most three bytes.
const PAYLOAD: [u8; 4] = [0x7f, 0x7f, 0x3f, 0x1f];

pub(super) fn is_high_surrogate(unit: u32) -> bool {
    matches!(unit, 0xd800..0xdc00)
}

pub(super) fn join_surrogates(high: u32, low: u32) -> Option<u32> {
    (is_high_surrogate(high) && matches!(low, 0xdc00..0xe000)).then(|| 0x1_0000 + ((high & 0x3ff) << 10 | low & 0x3ff))
}

pub struct Utf8;

impl<E> Decoder<E> for Utf8 {
    fn most(&self, len: usize) -> usize {
        len
    }

    fn run(&mut self, input: &[u8], start: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        // The quick check reads to the end whatever it finds, so it is not repeated after each fault.
        let whole = (start == 0).then(|| crate::as_utf8(input)).flatten();
        let error = match whole.map_or_else(|| str::from_utf8(&input[start..]), Ok) {
            Ok(text) => {
                out.push_str(text);
                return Ok(input.len());
            }
            Err(error) => error,
        };
        let at = start + error.valid_up_to();
        out.push_str(str::from_utf8(&input[start..at]).unwrap_or_default());
        match (error.error_len(), &input[at..]) {
            // The start of a surrogate waits too, since `surrogatepass` may want the whole of it.
            (None, _) | (_, [0xed, 0xa0..=0xbf]) if !last => Ok(at),
            (None, _) => fault("utf-8", at..input.len(), "unexpected end of data"),
            (Some(size), [0xc2..=0xf4, ..]) => fault("utf-8", at..at + size, "invalid continuation byte"),
            (Some(size), _) => fault("utf-8", at..at + size, "invalid start byte"),
        }
    }
}

impl<E> Encoder<E> for Utf8 {
    fn most(&self, len: usize) -> usize {
        len
    }

    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        let bytes = text.raw();
        let surrogate = find_surrogate(bytes);
        out.extend_from_slice(&bytes[..surrogate.unwrap_or(bytes.len())]);
        surrogate.map_or(Ok(()), |at| fault_run("utf-8", text, at, NO_SURROGATES, is_surrogate))
    }

    fn accepts(&self, replacement: &Replacement) -> bool {
        !matches!(replacement, Replacement::Text(text) if !text.is_ascii())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "little") { Self::Little } else { Self::Big };
}

/// UTF-16 or UTF-32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wide {
    /// Of a code unit: 2 or 4.
    pub size: usize,
    /// Without an order, the machine's is used.
    pub order: Option<ByteOrder>,
}

impl Wide {
    /// If there is no order yet, takes it from a byte order mark. Gives the number of bytes to skip.
    pub fn read_mark(&mut self, input: &[u8]) -> usize {
        if self.order.is_some() {
            return 0;
        }
        let marked = |order: &ByteOrder| Self { order: Some(*order), ..*self }.read(input) == Some(BYTE_ORDER_MARK);
        self.order = [ByteOrder::Little, ByteOrder::Big].into_iter().find(marked);
        self.order.map_or(0, |_| self.size)
    }

    /// The byte order mark, if the order is not given.
    pub fn mark(self) -> Vec<u8> {
        self.mark_with_room(0)
    }

    /// The same, with room after it for `count` code units.
    #[inline]
    pub fn mark_with_room(self, count: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size * (count + 1));
        if self.order.is_none() {
            self.write(&mut out, BYTE_ORDER_MARK);
        }
        out
    }

    fn order(self) -> ByteOrder {
        self.order.unwrap_or(ByteOrder::NATIVE)
    }

    fn name(self, order: Option<ByteOrder>) -> &'static str {
        let names = match order {
            None => ["utf-16", "utf-32"],
            Some(ByteOrder::Little) => ["utf-16-le", "utf-32-le"],
            Some(ByteOrder::Big) => ["utf-16-be", "utf-32-be"],
        };
        names[self.size / 4]
    }

    #[inline(always)]
    pub(super) fn read(self, input: &[u8]) -> Option<u32> {
        Some(match (self.size, self.order()) {
            (2, ByteOrder::Little) => u16::from_le_bytes(*input.first_chunk()?).into(),
            (2, ByteOrder::Big) => u16::from_be_bytes(*input.first_chunk()?).into(),
            (_, ByteOrder::Little) => u32::from_le_bytes(*input.first_chunk()?),
            (_, ByteOrder::Big) => u32::from_be_bytes(*input.first_chunk()?),
        })
    }

    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>, unit: u32) {
        match self.order() {
            ByteOrder::Little => out.extend_from_slice(&unit.to_le_bytes()[..self.size]),
            ByteOrder::Big => out.extend_from_slice(&unit.to_be_bytes()[4 - self.size..]),
        }
    }
}

impl<E> Decoder<E> for Wide {
    fn most(&self, len: usize) -> usize {
        len + len / 2
    }

    fn run(&mut self, input: &[u8], mut at: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        let name = self.name(Some(self.order()));
        let unfinished = |at, reason| if last { fault(name, at..input.len(), reason) } else { Ok(at) };
        while at < input.len() {
            let Some(unit) = self.read(&input[at..]) else { return unfinished(at, "truncated data") };
            let bad = |reason| fault(name, at..at + self.size, reason);
            let (code_point, size) = match unit {
                0x11_0000.. => return bad("code point not in range(0x110000)"),
                _ if !is_surrogate(unit) => (unit, self.size),
                _ if self.size == 4 => return bad("code point in surrogate code point range(0xd800, 0xe000)"),
                _ if !is_high_surrogate(unit) => return bad("illegal encoding"),
                _ => match self.read(&input[at + 2..]).map(|low| join_surrogates(unit, low)) {
                    None => return unfinished(at, "unexpected end of data"),
                    Some(None) => return bad("illegal UTF-16 surrogate"),
                    Some(Some(code_point)) => (code_point, 4),
                },
            };
            out.push_unit(code_point);
            at += size;
        }
        Ok(at)
    }
}

impl Wide {
    fn encode_units<const SIZE: usize, const IS_BIG: bool, E>(
        self,
        text: &Wtf8,
        out: &mut Vec<u8>,
    ) -> Result<(), Stop<E>> {
        let bytes_of = |unit: u32| {
            std::array::from_fn::<u8, SIZE, _>(|index| {
                (unit >> (8 * if IS_BIG { SIZE - 1 - index } else { index })) as u8
            })
        };
        if crate::is_ascii(text.raw()) {
            out.extend(text.raw().iter().flat_map(|&byte| bytes_of(byte.into())));
            return Ok(());
        }
        // No character has more code units than bytes.
        let start = out.len();
        out.resize(start + SIZE * text.len(), 0);
        let (units, mut at, mut count) = (out[start..].as_chunks_mut::<SIZE>().0, 0, 0);
        loop {
            let run = &text.raw()[at..][..run_without(&text.raw()[at..], |byte| (byte == 0xed) | (byte >= 0xf0))];
            // Each byte rewrites the unit that it is part of, so no branch depends on the lengths of the characters.
            let mut unit = 0;
            for &byte in run {
                let is_start = byte as i8 >= -0x40;
                unit = select_unpredictable(is_start, 0, unit << 6) | u32::from(byte & PAYLOAD[usize::from(byte >> 6)]);
                count += usize::from(is_start);
                units[count - 1] = bytes_of(unit);
            }
            at += run.len();
            let next = (at < text.len()).then(|| text.unit_at(at));
            let Some((mut unit, size)) = next.filter(|&(unit, _)| !is_surrogate(unit)) else { break };
            if SIZE == 2 && unit > 0xffff {
                units[count] = bytes_of(0xd7c0 + (unit >> 10));
                (unit, count) = (0xdc00 | unit & 0x3ff, count + 1);
            }
            units[count] = bytes_of(unit);
            (at, count) = (at + size, count + 1);
        }
        out.truncate(start + SIZE * count);
        if at < text.len() { fault(self.name(self.order), at..at + 3, NO_SURROGATES) } else { Ok(()) }
    }
}

impl<E> Encoder<E> for Wide {
    fn most(&self, len: usize) -> usize {
        self.size * len
    }

    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        match (self.size, self.order()) {
            (2, ByteOrder::Little) => self.encode_units::<2, false, E>(text, out),
            (2, ByteOrder::Big) => self.encode_units::<2, true, E>(text, out),
            (_, ByteOrder::Little) => self.encode_units::<4, false, E>(text, out),
            (_, ByteOrder::Big) => self.encode_units::<4, true, E>(text, out),
        }
    }

    fn accepts(&self, replacement: &Replacement) -> bool {
        match replacement {
            Replacement::Text(text) => text.is_ascii(),
            Replacement::Bytes(bytes) => bytes.len().is_multiple_of(self.size),
        }
    }
}
