//! Codecs.
//!
//! A codec converts until it meets a fault, and stops. [`decode`] and [`encode`] then ask the error handler what to
//! put there and where to go on, so no codec knows about handlers.

mod blocks;
mod charmap;
mod escape;
mod policy;
mod utf;
mod utf7;
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod vectors;

use std::borrow::Cow;
use std::ops::Range;

pub use charmap::{Charmap, DecodingTable, EncodingMap, Narrow};
pub use escape::{InvalidEscape, RawUnicodeEscape, UnicodeEscape, escape_bytes, unescape_bytes};
pub use policy::Policy;
pub use utf::{ByteOrder, Utf8, Wide};
pub use utf7::{Utf7, encode_utf7};

use crate::{Text, Wtf8, Wtf8Buf};

/// The most input that [`Decoder::run_through_faults`] takes at once.
const FAULTY_STRETCH: usize = 512;

/// Input that a codec cannot convert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub encoding: &'static str,
    /// Codecs count bytes. A handler is told units: bytes when decoding, code points when encoding.
    pub range: Range<usize>,
    pub reason: &'static str,
}

/// Why a codec stopped early.
pub enum Stop<E> {
    Fault(Fault),
    /// A mapping that the caller supplied has failed.
    Failed(E),
}

fn fault<T, E>(encoding: &'static str, range: Range<usize>, reason: &'static str) -> Result<T, Stop<E>> {
    Err(Stop::Fault(Fault { encoding, range, reason }))
}

/// A fault that covers the unit at `start` and the `bad` ones after it.
fn fault_run<T, E>(
    encoding: &'static str,
    text: &Wtf8,
    start: usize,
    reason: &'static str,
    mut bad: impl FnMut(u32) -> bool,
) -> Result<T, Stop<E>> {
    let run = text[start..].code_points().take_while(|c| bad(c.to_u32()));
    fault(encoding, start..start + run.map(|c| c.len_wtf8()).sum::<usize>(), reason)
}

pub trait Decoder<E> {
    /// Decodes from `start` on, and says where it ended. Unless the input is the `last`, an unfinished sequence at its
    /// end is left alone.
    fn run(&mut self, input: &[u8], start: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>>;

    /// The most text that so many bytes give.
    fn most(&self, len: usize) -> usize {
        3 * len
    }

    /// Goes on after a fault for as long as more come close together, if it can apply the policy to them itself.
    fn run_through_faults(&mut self, _: Policy, _input: &[u8], start: usize, _out: &mut Wtf8Buf) -> usize {
        start
    }
}

pub trait Encoder<E> {
    fn run(&mut self, text: &Wtf8, out: &mut Vec<u8>) -> Result<(), Stop<E>>;

    /// The most bytes that so many bytes of text give.
    fn most(&self, len: usize) -> usize {
        4 * len
    }

    /// Encodes all of the text and says so, if it can apply the policy itself.
    fn run_through_faults(&mut self, _: Policy, _text: &Wtf8, _out: &mut Vec<u8>) -> bool {
        false
    }

    /// Whether this codec takes a handler's replacement.
    fn accepts(&self, _replacement: &Replacement) -> bool {
        true
    }
}

/// What stands in for text that cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Replacement {
    Text(Wtf8Buf),
    Bytes(Vec<u8>),
}

impl Replacement {
    fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }
}

/// A handler's answer to a decoding fault.
pub struct Recovery {
    pub replacement: Wtf8Buf,
    /// Other input to go on with.
    pub input: Option<Vec<u8>>,
    /// Where to go on, within the input.
    pub position: usize,
}

/// The `errors` argument of a codec.
pub trait Handler {
    type Error;

    /// The built-in policy to try before the methods below.
    fn policy(&self) -> Option<Policy>;

    /// Comes before a large allocation, and may refuse it.
    fn ensure_room(&mut self, bytes: usize) -> Result<(), Self::Error>;

    fn decoding_fault(&mut self, input: &[u8], fault: &Fault) -> Result<Recovery, Self::Error>;

    /// Gives a replacement and the index, within the text, of the code point to go on from.
    fn encoding_fault(&mut self, fault: &Fault) -> Result<(Replacement, usize), Self::Error>;

    /// The error for a fault whose replacement cannot be encoded either.
    fn unencodable(&mut self, fault: &Fault) -> Self::Error;
}

/// A codec cannot fail for want of memory, so large output gets all the room that it could need beforehand.
#[inline]
fn growth<E>((len, capacity): (usize, usize), more: usize, handler: &mut dyn Handler<Error = E>) -> Result<usize, E> {
    const LARGE: usize = 64 << 10;
    if len + more <= capacity.max(LARGE) {
        return Ok(0);
    }
    // A vector at least doubles.
    handler.ensure_room((len + more).max(2 * capacity)).map(|()| more)
}

/// Decodes `input` from `start` on. Gives the text, and how much of the input is used up.
pub fn decode<E>(
    decoder: &mut dyn Decoder<E>,
    input: &[u8],
    mut start: usize,
    last: bool,
    handler: &mut dyn Handler<Error = E>,
) -> Result<(Wtf8Buf, usize), E> {
    let mut out = Wtf8Buf::with_capacity(growth((0, 0), decoder.most(input.len()), handler)?.max(input.len()));
    let mut input = Cow::Borrowed(input);
    loop {
        let fault = match decoder.run(&input, start, last, &mut out) {
            Ok(end) => return Ok((out, end)),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Fault(fault)) => fault,
        };
        // No policy makes more than four bytes of one.
        let most = decoder.most(input.len().saturating_sub(fault.range.end)) + 4 * (fault.range.len() + FAULTY_STRETCH);
        out.reserve(growth((out.len(), out.capacity()), most, handler)?);
        let repaired =
            handler.policy().and_then(|policy| policy.decode(fault.encoding, &input, &fault.range, &mut out));
        start = match repaired {
            Some(position) => handler
                .policy()
                .map_or(position, |policy| decoder.run_through_faults(policy, &input, position, &mut out)),
            None => {
                let recovery = handler.decoding_fault(&input, &fault)?;
                input = recovery.input.map_or(input, Cow::Owned);
                let most = recovery.replacement.len() + decoder.most(input.len().saturating_sub(recovery.position));
                out.reserve(growth((out.len(), out.capacity()), most, handler)?);
                out.push_wtf8(&recovery.replacement);
                recovery.position
            }
        };
    }
}

/// Appends the encoded `text` to `out`.
pub fn encode<E>(
    encoder: &mut dyn Encoder<E>,
    text: &Wtf8,
    out: &mut Vec<u8>,
    handler: &mut dyn Handler<Error = E>,
) -> Result<(), E> {
    out.reserve(growth((out.len(), out.capacity()), encoder.most(text.len()), handler)?.max(text.len()));
    // `rest` starts at code point `index`.
    let (mut rest, mut index) = (text, 0);
    loop {
        let mut fault = match encoder.run(rest, out) {
            Ok(()) => return Ok(()),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Fault(fault)) => fault,
        };
        if handler.policy().is_some_and(|policy| encoder.run_through_faults(policy, &rest[fault.range.start..], out)) {
            return Ok(());
        }
        let mut bad = &rest[fault.range.clone()];
        index += rest[..fault.range.start].count_units();
        rest = &rest[fault.range.start..];
        if handler.policy() == Some(Policy::SurrogateEscape) && matches!(fault.encoding, "utf-8" | "ascii" | "latin-1")
        {
            // The fault starts only where escaped bytes end.
            let before = out.len();
            out.extend(bad.units().map_while(policy::escaped_byte));
            let escaped = bad.first_units(out.len() - before).len();
            (bad, rest, index) = (&bad[escaped..], &rest[escaped..], index + out.len() - before);
            if bad.is_empty() {
                continue;
            }
        }
        fault.range = index..index + bad.count_units();
        let escape_len = match handler.policy() {
            Some(Policy::NameReplace) => 100,
            Some(Policy::BackslashReplace | Policy::XmlCharRefReplace) => 20,
            _ => 3,
        };
        handler.ensure_room(escape_len * fault.range.len())?;
        let (replacement, position) = match handler.policy().and_then(|policy| policy.encode(fault.encoding, bad)) {
            Some(replacement) => (replacement, fault.range.end),
            None => handler.encoding_fault(&fault)?,
        };
        let (from, skip) = position.checked_sub(index).map_or((text, position), |ahead| (rest, ahead));
        (rest, index) = (&from[from.first_units(skip).len()..], position);
        out.reserve(growth((out.len(), out.capacity()), encoder.most(replacement.size() + rest.len()), handler)?);
        match &replacement {
            _ if !encoder.accepts(&replacement) => return Err(handler.unencodable(&fault)),
            Replacement::Bytes(bytes) => out.extend_from_slice(bytes),
            Replacement::Text(text) => encoder.run(text, out).map_err(|stop| match stop {
                Stop::Fault(_) => handler.unencodable(&fault),
                Stop::Failed(error) => error,
            })?,
        }
    }
}
