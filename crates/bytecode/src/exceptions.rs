//! `co_exceptiontable`: which handler covers each range of instructions.
//!
//! An entry is four numbers, each in six-bit groups with the highest first.

const FIRST_OF_ENTRY: u8 = 0x80;
const MORE: u8 = 0x40;
const GROUP: u8 = 0x3f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub start: u32,
    /// The first offset that is not covered.
    pub end: u32,
    pub target: u32,
    /// The stack is cut to this depth before the handler's values are pushed.
    pub depth: u32,
    /// Whether the offset of the raising instruction is pushed below the exception.
    pub push_lasti: bool,
}

/// Appends an entry. Entries go in order of their ranges, which do not overlap.
pub fn encode(table: &mut Vec<u8>, entry: Entry) {
    let first = table.len();
    for number in [entry.start, entry.end - entry.start, entry.target, entry.depth << 1 | u32::from(entry.push_lasti)] {
        for group in (1..=number.checked_ilog2().unwrap_or(0) / 6).rev() {
            table.push((number >> (6 * group)) as u8 & GROUP | MORE);
        }
        table.push(number as u8 & GROUP);
    }
    table[first] |= FIRST_OF_ENTRY;
}

/// The entries of `table`, up to the first that is malformed.
pub fn decode(table: &[u8]) -> impl Iterator<Item = Entry> {
    let mut bytes = table.iter();
    let mut number = move || {
        let mut value = 0u32;
        loop {
            let byte = bytes.next()?;
            value = value.checked_mul(64)? | u32::from(byte & GROUP);
            if byte & MORE == 0 {
                return Some(value);
            }
        }
    };
    std::iter::from_fn(move || {
        let (start, length, target, depth_and_lasti) = (number()?, number()?, number()?, number()?);
        let end = start.checked_add(length)?;
        Some(Entry { start, end, target, depth: depth_and_lasti >> 1, push_lasti: depth_and_lasti & 1 != 0 })
    })
    .fuse()
}

/// The entry that covers `offset`.
pub fn find(table: &[u8], offset: u32) -> Option<Entry> {
    decode(table).take_while(|entry| entry.start <= offset).find(|entry| offset < entry.end)
}
