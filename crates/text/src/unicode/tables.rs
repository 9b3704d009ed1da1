//! The tables that `build.rs` makes from `data/`.

/// A record for each code point, found in two steps.
pub(super) struct Table<R: 'static> {
    block_numbers: &'static [[u8; 2]],
    blocks: &'static [[u8; 2]],
    records: &'static [R],
}

impl<R> Table<R> {
    /// Values beyond Unicode get the record of U+10FFFF, which is unassigned.
    #[inline]
    pub fn get(&self, code_point: u32) -> &'static R {
        let code_point = code_point.min(char::MAX as u32) as usize;
        let block = u16::from_le_bytes(self.block_numbers[code_point / BLOCK]) as usize;
        &self.records[u16::from_le_bytes(self.blocks[block * BLOCK + code_point % BLOCK]) as usize]
    }
}

/// The names are padded with spaces.
pub(super) struct Properties {
    pub category: [u8; 2],
    pub bidirectional: [u8; 3],
    pub width: [u8; 2],
    pub combining: u8,
    pub flags: u16,
}

pub(super) mod flag {
    pub const ALPHA: u16 = 1 << 0;
    pub const NUMERIC: u16 = 1 << 1;
    pub const SPACE: u16 = 1 << 2;
    pub const LOWER: u16 = 1 << 3;
    pub const UPPER: u16 = 1 << 4;
    pub const CASE_IGNORABLE: u16 = 1 << 5;
    pub const PRINTABLE: u16 = 1 << 6;
    pub const IDENTIFIER_START: u16 = 1 << 7;
    pub const IDENTIFIER_CONTINUE: u16 = 1 << 8;
    pub const MIRRORED: u16 = 1 << 9;
    pub const DECIMAL: u16 = 1 << 10;
}

pub(super) struct Number {
    code_point: u32,
    pub digit: Option<u8>,
    pub value: Option<f64>,
}

impl Number {
    pub fn find(table: &'static [Number], code_point: u32) -> Option<&'static Number> {
        table.binary_search_by_key(&code_point, |number| number.code_point).ok().map(|index| &table[index])
    }
}

include!(concat!(env!("OUT_DIR"), "/tables.rs"));
