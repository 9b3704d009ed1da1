//! The codes of four bytes in GB 18030. They count through all the characters that have no shorter code.

use std::sync::LazyLock;

use crate::recipes::GB18030;

/// The number of the code for U+10000.
const SUPPLEMENTARY: u32 = 189_000;

static BASIC: LazyLock<Vec<char>> =
    LazyLock::new(|| ('\0'..='\u{ffff}').filter(|&it| GB18030.code(it).is_none()).collect());

pub fn encode(char: char) -> Option<[u8; 4]> {
    let beyond = u32::from(char).checked_sub(0x1_0000).map(|beyond| SUPPLEMENTARY + beyond);
    let number = beyond.or_else(|| BASIC.binary_search(&char).ok().map(|index| index as u32))?;
    Some(
        [0x81 + number / 12600, 0x30 + number / 1260 % 10, 0x81 + number / 10 % 126, 0x30 + number % 10]
            .map(|it| it as u8),
    )
}

pub fn decode(code: &[u8; 4]) -> Option<char> {
    let [a @ 0x81..=0xfe, b @ 0x30..=0x39, c @ 0x81..=0xfe, d @ 0x30..=0x39] = code.map(u32::from) else { return None };
    let number = (a - 0x81) * 12600 + (b - 0x30) * 1260 + (c - 0x81) * 10 + (d - 0x30);
    number
        .checked_sub(SUPPLEMENTARY)
        .map_or_else(|| BASIC.get(number as usize).copied(), |it| char::from_u32(0x1_0000 + it))
}
