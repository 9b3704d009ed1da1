//! Converting between WTF-8 and 16-bit code points a block at a time, with no branch on the size of a character.

use crate::scan::run_without;
use crate::unicode::is_surrogate;
use crate::{Wtf8Buf, encode_unit};

const BLOCK: usize = 128;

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
    units: [u16; BLOCK],
    count: usize,
    /// How many bytes they take.
    pub size: usize,
}

impl Block {
    /// Stops short of U+D000 to U+DFFF, where the surrogates are, and of anything beyond U+FFFF.
    #[inline(always)]
    pub fn read(text: &[u8]) -> Self {
        let is_start = |byte: u8| byte as i8 >= -0x40;
        let mut size = run_without(&text[..text.len().min(BLOCK)], |byte| (byte == 0xed) | (byte >= 0xf0));
        while text.get(size).is_some_and(|&byte| !is_start(byte)) {
            size -= 1;
        }
        let mut padded = [0; 2 + BLOCK];
        padded[2..][..size].copy_from_slice(&text[..size]);
        // What each byte's character is if it ends there. This loop runs on vectors.
        let ends: [u16; BLOCK] = std::array::from_fn(|at| {
            let [first, second, last] = [at, at + 1, at + 2].map(|at| u16::from(padded[at]));
            let high = if second < 0xc0 { first << 12 } else { 0 };
            if last < 0x80 { last } else { high | (second & 0x3f) << 6 | last & 0x3f }
        });
        // Of the bytes that write to a character's place, its last comes last.
        let (mut units, mut place) = ([0; BLOCK], usize::MAX);
        for (&byte, unit) in text[..size].iter().zip(ends) {
            place = place.wrapping_add(is_start(byte).into());
            units[place % BLOCK] = unit;
        }
        Self { units, count: place.wrapping_add(1), size }
    }

    #[inline(always)]
    pub fn units(&self) -> &[u16] {
        &self.units[..self.count]
    }
}
