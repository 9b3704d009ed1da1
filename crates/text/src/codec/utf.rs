//! UTF-8, UTF-16 and UTF-32.

use super::blocks::{Block, push_basic};
use super::{Decoder, Encoder, FAULTY_STRETCH, Policy, Replacement, Stop, fault, fault_run};
use crate::scan::find_surrogate;
use crate::unicode::is_surrogate;
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

const NO_SURROGATES: &str = "surrogates not allowed";
const BYTE_ORDER_MARK: u32 = 0xfeff;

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
        let error = match simdutf8::compat::from_utf8(&input[start..]) {
            Ok(text) => {
                out.push_str(text);
                return Ok(input.len());
            }
            Err(error) => error,
        };
        let at = start + error.valid_up_to();
        out.push_str(crate::as_utf8(&input[start..at]).unwrap_or_default());
        match (error.error_len(), &input[at..]) {
            // The start of a surrogate waits too, since `surrogatepass` may want the whole of it.
            (None, _) | (_, [0xed, 0xa0..=0xbf]) if !last => Ok(at),
            (None, _) => fault("utf-8", at..input.len(), "unexpected end of data"),
            (Some(size), [0xc2..=0xf4, ..]) => fault("utf-8", at..at + size, "invalid continuation byte"),
            (Some(size), _) => fault("utf-8", at..at + size, "invalid start byte"),
        }
    }

    fn run_through_faults(&mut self, policy: Policy, input: &[u8], mut at: usize, out: &mut Wtf8Buf) -> usize {
        let stretch = &input[at..input.len().min(at + FAULTY_STRETCH)];
        // A sequence near the end may only be unfinished.
        let end = (at + stretch.len()).saturating_sub(4);
        for chunk in stretch.utf8_chunks() {
            out.push_text(Wtf8::new(chunk.valid()));
            at += chunk.valid().len();
            match policy {
                _ if at >= end => break,
                Policy::Ignore => {}
                Policy::Replace => out.push_str("\u{fffd}"),
                Policy::SurrogateEscape => chunk.invalid().units().for_each(|byte| out.push_unit(0xdc00 + byte)),
                _ => break,
            }
            at += chunk.invalid().len();
        }
        at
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
            at += self.decode_basic(&input[at..], out);
            if at == input.len() {
                break;
            }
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
    /// Decodes up to the first surrogate or character beyond U+FFFF, and gives the size of that input.
    fn decode_basic(self, input: &[u8], out: &mut Wtf8Buf) -> usize {
        let (pairs, fours) = (input.as_chunks().0, input.as_chunks().0);
        self.size
            * match (self.size, self.order()) {
                _ if self.read(input).is_none_or(|unit| unit > 0xffff || is_surrogate(unit)) => 0,
                (2, ByteOrder::Little) => push_basic(out, pairs, |pair| u16::from_le_bytes(pair).into()),
                (2, ByteOrder::Big) => push_basic(out, pairs, |pair| u16::from_be_bytes(pair).into()),
                (_, ByteOrder::Little) => push_basic(out, fours, u32::from_le_bytes),
                (_, ByteOrder::Big) => push_basic(out, fours, u32::from_be_bytes),
            }
    }

    fn encode_units<const SIZE: usize, const IS_BIG: bool, E>(
        self,
        text: &Wtf8,
        out: &mut Vec<u8>,
    ) -> Result<(), Stop<E>> {
        /// Less text than this is not worth a block.
        const SHORT: usize = 24;
        let bytes_of = |unit: u32| {
            std::array::from_fn::<u8, SIZE, _>(|index| {
                (unit >> (8 * if IS_BIG { SIZE - 1 - index } else { index })) as u8
            })
        };
        if crate::is_ascii(text.raw()) {
            extend_with(out, text.raw(), |byte| bytes_of(byte.into()));
            return Ok(());
        }
        let mut at = 0;
        while at < text.len() {
            if text.len() - at >= SHORT {
                let block = Block::read(&text.raw()[at..]);
                extend_with(out, block.units(), |unit| bytes_of(unit.into()));
                at += block.size;
                if block.size >= SHORT {
                    continue;
                }
            }
            let end = text.len().min(at + 4 * SHORT);
            while at < end {
                let (mut unit, size) = text.unit_at(at);
                if is_surrogate(unit) {
                    return fault(self.name(self.order), at..at + size, NO_SURROGATES);
                } else if SIZE == 2 && unit > 0xffff {
                    out.extend_from_slice(&bytes_of(0xd7c0 + (unit >> 10)));
                    unit = 0xdc00 | unit & 0x3ff;
                }
                out.extend_from_slice(&bytes_of(unit));
                at += size;
            }
        }
        Ok(())
    }
}

/// Appends the bytes of each item, in a loop that can run on vectors.
#[inline(always)]
fn extend_with<T: Copy, const SIZE: usize>(out: &mut Vec<u8>, items: &[T], bytes_of: impl Fn(T) -> [u8; SIZE]) {
    out.extend(items.iter().flat_map(|&item| bytes_of(item)));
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
