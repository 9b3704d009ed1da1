//! UTF-7 (RFC 2152): ASCII, with runs of UTF-16 in base 64 between `+` and `-`.

use super::utf::{is_high_surrogate, join_surrogates};
use super::{Decoder, Stop, fault};
use crate::binary::armor::sextet;
use crate::{Buffer, Text, Wtf8, Wtf8Buf};

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub struct Utf7;

impl<E> Decoder<E> for Utf7 {
    fn run(&mut self, input: &[u8], mut at: usize, last: bool, out: &mut Wtf8Buf) -> Result<usize, Stop<E>> {
        loop {
            at += match input[at..] {
                [] => return Ok(at),
                [0x80..=0xff, ..] => return fault("utf7", at..at + 1, "unexpected special character"),
                [b'+', b'-', ..] => {
                    out.push_char('+');
                    2
                }
                [b'+', next, ..] if sextet(next).is_none() => return fault("utf7", at..at + 2, "ill-formed sequence"),
                [b'+', ref rest @ ..] => {
                    let (run, after) = rest.split_at(rest.iter().map_while(|&byte| sextet(byte)).count());
                    if after.is_empty() && !last {
                        return Ok(at);
                    }
                    let whole = at..input.len().min(at + run.len() + 2);
                    if let Err(reason) = decode_run(run, after.first().copied(), out) {
                        return fault("utf7", whole, reason);
                    }
                    1 + run.len() + usize::from(after.starts_with(b"-"))
                }
                [byte, ..] => {
                    out.push_unit(byte.into());
                    1
                }
            };
        }
    }
}

/// `next` is the byte that ended the run.
fn decode_run(run: &[u8], next: Option<u8>, out: &mut Wtf8Buf) -> Result<(), &'static str> {
    let (mut bits, mut count, mut high) = (0_u32, 0, None);
    for value in run.iter().filter_map(|&byte| sextet(byte)) {
        (bits, count) = (bits << 6 | u32::from(value), count + 6);
        if count >= 16 {
            count -= 16;
            let mut unit = bits >> count;
            bits &= (1 << count) - 1;
            if let Some(high) = high.take() {
                match join_surrogates(high, unit) {
                    Some(joined) => unit = joined,
                    None => out.push_unit(high),
                }
            }
            if is_high_surrogate(unit) { high = Some(unit) } else { out.push_unit(unit) }
        }
    }
    match (next, high) {
        (None, _) if high.is_some() || count >= 6 || bits != 0 => return Err("unterminated shift sequence"),
        _ if count >= 6 => return Err("partial character in shift sequence"),
        _ if bits != 0 => return Err("non-zero padding bits in shift sequence"),
        (Some(..0x80), Some(high)) => out.push_unit(high),
        _ => {}
    }
    Ok(())
}

fn is_direct(unit: u32) -> bool {
    matches!(u8::try_from(unit), Ok(b'\t' | b'\n' | b'\r' | b' '..=b'*' | b','..=b'[' | b']'..=b'}'))
}

pub fn encode_utf7(text: &Wtf8) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut at = 0;
    while let Some(&byte) = text.raw().get(at) {
        if is_direct(byte.into()) || byte == b'+' {
            out.push(byte);
            out.extend((byte == b'+').then_some(b'-'));
            at += 1;
            continue;
        }
        let end = at + text.raw()[at..].units().take_while(|&byte| !is_direct(byte)).count();
        out.push(b'+');
        let (mut bits, mut count) = (0_usize, 0);
        for unit in text[at..end].encode_wide() {
            (bits, count) = (bits << 16 | usize::from(unit), count + 16);
            while count >= 6 {
                count -= 6;
                out.push(BASE64[bits >> count & 0x3f]);
            }
        }
        out.extend((count > 0).then(|| BASE64[bits << (6 - count) & 0x3f]));
        let needs_end = text.raw().get(end).is_none_or(|&next| next == b'-' || sextet(next).is_some());
        out.extend(needs_end.then_some(b'-'));
        at = end;
    }
    out
}
