//! Codecs with one byte for each character.

use super::{Decoder, Encoder, Stop, fault, fault_run};
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

const UNDEFINED: &str = "character maps to <undefined>";
/// Marks a byte that a table leaves undefined.
const GAP: u32 = 0xfffe;

/// The codecs whose bytes are their code points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrow {
    Ascii,
    Latin1,
}

impl Narrow {
    fn name_limit_and_reason(self) -> (&'static str, u32, &'static str) {
        match self {
            Self::Ascii => ("ascii", 128, "ordinal not in range(128)"),
            Self::Latin1 => ("latin-1", 256, "ordinal not in range(256)"),
        }
    }
}

impl<E> Decoder<E> for Narrow {
    fn most(&self, len: usize) -> usize {
        2 * len
    }

    fn run(&mut self, input: &[u8], start: usize, _last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        let (name, limit, reason) = self.name_limit_and_reason();
        let rest = &input[start..];
        if rest.is_ascii() {
            out.push_str(str::from_utf8(rest).unwrap_or_default());
            return Ok(input.len());
        }
        for (at, unit) in (start..).zip(rest.units()) {
            if unit >= limit {
                return fault(name, at..at + 1, reason);
            }
            out.push_unit(unit);
        }
        Ok(input.len())
    }
}

impl<E> Encoder<E> for Narrow {
    fn most(&self, len: usize) -> usize {
        len
    }

    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        let (name, limit, reason) = self.name_limit_and_reason();
        if text.is_ascii() {
            out.extend_from_slice(text.raw());
            return Ok(());
        }
        for (at, code_point) in text.code_point_indices() {
            if code_point.to_u32() >= limit {
                return fault_run(name, text, at, reason, |unit| unit >= limit);
            }
            out.push(code_point.to_u32() as u8);
        }
        Ok(())
    }
}

/// A codec made from a function that appends a unit's translation, or says that it has none.
pub struct Charmap<F>(pub F);

impl<E, F: FnMut(u8, &mut Wtf8Buf) -> Result<bool, E>> Decoder<E> for Charmap<F> {
    fn run(&mut self, input: &[u8], start: usize, _last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        for (at, &byte) in (start..).zip(&input[start..]) {
            if !self.0(byte, out).map_err(Stop::Failed)? {
                return fault("charmap", at..at + 1, UNDEFINED);
            }
        }
        Ok(input.len())
    }
}

impl<E, F: FnMut(u32, &mut Vec<u8>) -> Result<bool, E>> Encoder<E> for Charmap<F> {
    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        let mut run = None;
        let mut encoded = out.len();
        for (at, code_point) in text.code_point_indices() {
            let mapped = self.0(code_point.to_u32(), out).map_err(Stop::Failed)?;
            match (mapped, &run) {
                (true, None) => encoded = out.len(),
                (true, Some(_)) => break,
                (false, _) => run.get_or_insert(at..at).end = at + code_point.len_wtf8(),
            }
        }
        out.truncate(encoded);
        run.map_or(Ok(()), |run| fault("charmap", run, UNDEFINED))
    }
}

/// The character for each byte.
pub struct DecodingTable([u32; 256]);

impl DecodingTable {
    pub fn new(table: &Wtf8) -> Self {
        let mut units = table.units();
        Self(std::array::from_fn(|_| units.next().unwrap_or(GAP)))
    }

    /// Appends `unit`, unless it marks a gap.
    #[inline]
    pub fn push_defined(out: &mut Wtf8Buf, unit: u32) -> bool {
        (unit != GAP).then(|| out.push_unit(unit)).is_some()
    }

    #[inline]
    pub fn decode(&self, byte: u8, out: &mut Wtf8Buf) -> bool {
        Self::push_defined(out, self.0[usize::from(byte)])
    }
}

/// The inverse of a [`DecodingTable`].
pub struct EncodingMap {
    low: [Option<u8>; 256],
    /// Sorted by code point.
    high: Vec<(u32, u8)>,
}

impl EncodingMap {
    pub fn new(table: &Wtf8) -> Self {
        let mut map = Self { low: [None; 256], high: Vec::new() };
        for (unit, byte) in table.units().zip(0..=u8::MAX).filter(|&(unit, _)| unit != GAP) {
            match map.low.get_mut(unit as usize) {
                Some(slot) => *slot = Some(byte),
                None => map.high.push((unit, byte)),
            }
        }
        map.high.sort_by_key(|&(unit, byte)| (unit, !byte));
        map.high.dedup_by_key(|entry| entry.0);
        map
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.high[..])
    }

    #[inline]
    pub fn get(&self, unit: u32) -> Option<u8> {
        let search = || self.high.binary_search_by_key(&unit, |entry| entry.0).ok().map(|index| self.high[index].1);
        self.low.get(unit as usize).copied().unwrap_or_else(search)
    }
}
