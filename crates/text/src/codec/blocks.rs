//! Converting between WTF-8 and 16-bit code points a block at a time, which spares a check of the output's room
//! for each character.

use crate::unicode::is_surrogate;
use crate::{Wtf8Buf, encode_unit};

const BLOCK: usize = 128;
const READ_AT_ONCE: usize = 256;

/// Appends the code point that `unit_of` gives for each item, up to the first that is a surrogate or beyond U+FFFF.
/// Says how many that was.
#[inline(always)]
pub(super) fn push_basic<T: Copy>(out: &mut Wtf8Buf, items: &[T], unit_of: impl Fn(T) -> u32) -> usize {
    const ROOM: usize = (3 * BLOCK).next_power_of_two();
    let (mut bytes, mut count) = ([0; ROOM + 8], 0);
    for block in items.chunks(BLOCK) {
        let (mut len, end) = (0, count + block.len());
        'block: for group in block.chunks(8) {
            if let Ok(units) = <[T; 8]>::try_from(group).map(|group| group.map(&unit_of))
                && units.iter().fold(0, |all, unit| all | unit) < 0x80
            {
                bytes[len % ROOM..][..8].copy_from_slice(&units.map(|unit| unit as u8));
                (len, count) = (len + 8, count + 8);
                continue;
            }
            for unit in group.iter().map(|&item| unit_of(item)) {
                if unit > 0xffff || is_surrogate(unit) {
                    break 'block;
                }
                let (encoded, size) = encode_unit(unit);
                bytes[len % ROOM..][..4].copy_from_slice(&encoded);
                (len, count) = (len + size, count + 1);
            }
        }
        out.push_str(crate::as_utf8(&bytes[..len]).expect("scalar values were encoded"));
        if count < end {
            break;
        }
    }
    count
}

/// The code points at the start of some WTF-8.
pub(super) struct Block {
    units: [u16; READ_AT_ONCE],
    count: usize,
    /// How many bytes they take.
    pub size: usize,
}

impl Block {
    /// Stops short of a surrogate, and of anything beyond U+FFFF.
    #[inline(always)]
    pub fn read(text: &[u8]) -> Self {
        let bits = |byte: u8| u16::from(byte & 0x3f);
        let mut units = [0; READ_AT_ONCE];
        let (mut count, size) = std::cfg_select! {
            target_arch = "x86_64" => super::vectors::read_basic(text, &mut units),
            _ => (0, 0),
        };
        let mut rest = &text[size..];
        for place in &mut units[count..] {
            (*place, rest) = match *rest {
                [byte @ ..0x80, ref after @ ..] => (byte.into(), after),
                [lead @ ..0xe0, last, ref after @ ..] => (bits(lead) << 6 | bits(last), after),
                [0xed, 0xa0..=0xbf, ..] => break,
                [lead @ ..0xf0, middle, last, ref after @ ..] => {
                    (u16::from(lead) << 12 | bits(middle) << 6 | bits(last), after)
                }
                _ => break,
            };
            count += 1;
        }
        Self { units, count, size: text.len() - rest.len() }
    }

    #[inline(always)]
    pub fn units(&self) -> &[u16] {
        &self.units[..self.count]
    }
}
