//! Codecs with one byte for each character.

use super::blocks::{Block, push_basic};
use super::{Decoder, Encoder, Policy, Stop, fault, fault_run};
use crate::scan::run_without;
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
        let end = start + run_without(rest, |byte| u32::from(byte) >= limit);
        push_basic(out, &input[start..end], u32::from);
        if end < input.len() { fault(name, end..end + 1, reason) } else { Ok(end) }
    }
}

impl<E> Encoder<E> for Narrow {
    fn most(&self, len: usize) -> usize {
        len
    }

    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>> {
        let (name, limit, reason) = self.name_limit_and_reason();
        // These bytes start the characters at and above the limit.
        let least = if *self == Self::Ascii { 0x80 } else { 0xc4 };
        let end = run_without(text.raw(), |byte| byte >= least);
        let mut rest = &text.raw()[..end];
        while !rest.is_empty() {
            let (ascii, after) = rest.split_at(run_without(rest, |byte| !byte.is_ascii()));
            out.extend_from_slice(ascii);
            let Some(block) = (!after.is_empty()).then(|| Block::read(after)) else { break };
            out.extend(block.units().iter().map(|&unit| unit as u8));
            rest = &after[block.size..];
        }
        if end < text.len() { fault_run(name, text, end, reason, |unit| unit >= limit) } else { Ok(()) }
    }

    fn run_through_faults(&mut self, policy: Policy, text: &Wtf8, out: &mut Vec<u8>) -> bool {
        let limit = self.name_limit_and_reason().1;
        match policy {
            Policy::Ignore if *self == Self::Ascii => {
                let start = out.len();
                out.extend_from_slice(text.raw());
                let (bytes, mut kept) = (&mut out[start..], 0);
                for &byte in text.raw() {
                    bytes[kept] = byte;
                    kept += usize::from(byte.is_ascii());
                }
                out.truncate(start + kept);
            }
            Policy::Ignore => out.extend(text.units().filter_map(|unit| u8::try_from(unit).ok())),
            Policy::Replace => out.extend(text.units().map(|unit| if unit < limit { unit as u8 } else { b'?' })),
            _ => return false,
        }
        true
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
        let mut at = 0;
        while at < text.len() {
            let (unit, size) = text.unit_at(at);
            if !self.0(unit, out).map_err(Stop::Failed)? {
                break;
            }
            at += size;
        }
        if at == text.len() {
            return Ok(());
        }
        let mut end = at + text.unit_at(at).1;
        while let Some((unit, size)) = (end < text.len()).then(|| text.unit_at(end))
            && !self.0(unit, &mut Vec::new()).map_err(Stop::Failed)?
        {
            end += size;
        }
        fault("charmap", at..end, UNDEFINED)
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
}

impl<E> Decoder<E> for DecodingTable {
    fn run(&mut self, input: &[u8], mut at: usize, _last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        let unit_of = |byte: u8| self.0[usize::from(byte)];
        loop {
            at += push_basic(out, &input[at..], |byte| if unit_of(byte) == GAP { u32::MAX } else { unit_of(byte) });
            match input.get(at) {
                Some(&byte) if Self::push_defined(out, unit_of(byte)) => at += 1,
                Some(_) => return fault("charmap", at..at + 1, UNDEFINED),
                None => return Ok(at),
            }
        }
    }
}

/// The inverse of a [`DecodingTable`].
pub struct EncodingMap {
    /// For each page of code points, its place in `pages`. The first of those is empty.
    places: Vec<u16>,
    pages: Vec<[Option<u8>; Self::PAGE]>,
}

impl EncodingMap {
    const PAGE: usize = 128;

    pub fn new(table: &Wtf8) -> Self {
        let (mut places, mut pages) = (Vec::new(), vec![[None; Self::PAGE]]);
        for (unit, byte) in table.units().zip(0..=u8::MAX).filter(|&(unit, _)| unit != GAP) {
            let page = unit as usize / Self::PAGE;
            places.resize(places.len().max(page + 1), 0);
            if places[page] == 0 {
                places[page] = pages.len() as u16;
                pages.push([None; Self::PAGE]);
            }
            pages[usize::from(places[page])][unit as usize % Self::PAGE] = Some(byte);
        }
        Self { places, pages }
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.places[..]) + size_of_val(&self.pages[..])
    }

    #[inline(always)]
    pub fn get(&self, unit: u32) -> Option<u8> {
        self.pages[usize::from(*self.places.get(unit as usize / Self::PAGE)?)][unit as usize % Self::PAGE]
    }
}
