//! `co_linetable`: the source position of each instruction.
//!
//! An entry covers up to eight code units. Its first byte holds a form and that length; the form says how the rest
//! is packed. Lines are relative to the previous entry's, and numbers are in six-bit groups with the lowest first.

use std::ops::Range;

const FIRST_OF_ENTRY: u8 = 0x80;
const MORE: u8 = 0x40;
const GROUP: u8 = 0x3f;
const MAX_ENTRY_UNITS: u32 = 8;

/// Forms below this one stay on the line and pack both columns into one byte. It and the next two move by 0 to 2
/// lines and have a byte for each column.
const ONE_LINE: u8 = 10;
const NO_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const NOWHERE: u8 = 15;

/// A stretch of source, as `co_positions` gives it. Columns count bytes of UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub line: Option<i32>,
    pub end_line: Option<i32>,
    pub column: Option<u32>,
    pub end_column: Option<u32>,
}

/// Builds a table from the positions of consecutive runs of code units.
pub struct Encoder {
    table: Vec<u8>,
    line: i32,
}

impl Encoder {
    pub fn new(first_line: i32) -> Self {
        Self { table: Vec::new(), line: first_line }
    }

    pub fn push(&mut self, position: Position, mut units: u32) {
        while units > 0 {
            let covered = units.min(MAX_ENTRY_UNITS);
            self.entry(position, covered as u8);
            units -= covered;
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.table
    }

    fn entry(&mut self, position: Position, units: u8) {
        let header = |form: u8| FIRST_OF_ENTRY | form << 3 | (units - 1);
        let Some(line) = position.line else {
            return self.table.push(header(NOWHERE));
        };
        let moved = line.wrapping_sub(std::mem::replace(&mut self.line, line));
        let one_line = position.end_line == Some(line);
        match position.column.zip(position.end_column) {
            None if one_line || position.end_line.is_none() => {
                self.table.push(header(NO_COLUMNS));
                self.signed(moved);
            }
            Some((start @ ..80, end)) if one_line && moved == 0 && (start..start + 16).contains(&end) => {
                self.table.extend([header(start as u8 >> 3), (start as u8 & 7) << 4 | (end - start) as u8]);
            }
            Some((start @ ..128, end @ ..128)) if one_line && (0..3).contains(&moved) => {
                self.table.extend([header(ONE_LINE + moved as u8), start as u8, end as u8]);
            }
            _ => {
                self.table.push(header(LONG));
                self.signed(moved);
                self.unsigned(position.end_line.unwrap_or(line).wrapping_sub(line) as u32);
                for column in [position.column, position.end_column] {
                    self.unsigned(column.map_or(0, |column| column.wrapping_add(1)));
                }
            }
        }
    }

    fn unsigned(&mut self, mut number: u32) {
        while number > u32::from(GROUP) {
            self.table.push(number as u8 & GROUP | MORE);
            number >>= 6;
        }
        self.table.push(number as u8);
    }

    fn signed(&mut self, number: i32) {
        self.unsigned(number.unsigned_abs() << 1 | u32::from(number < 0));
    }
}

struct Decoder<'a> {
    bytes: std::slice::Iter<'a, u8>,
    line: i32,
    offset: u32,
}

impl Decoder<'_> {
    /// A table that ends too soon reads as zeros.
    fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or(0)
    }

    fn unsigned(&mut self) -> u32 {
        let (mut number, mut shift) = (0, 0u32);
        loop {
            let byte = self.byte();
            number |= u32::from(byte & GROUP).unbounded_shl(shift);
            if byte & MORE == 0 {
                return number;
            }
            shift = shift.saturating_add(6);
        }
    }

    fn signed(&mut self) -> i32 {
        let number = self.unsigned();
        let magnitude = (number >> 1) as i32;
        if number & 1 == 0 { magnitude } else { -magnitude }
    }

    #[inline(always)]
    fn position(&mut self, form: u8) -> Position {
        let (moved, more_lines, column, end_column) = match form {
            NOWHERE => return Position::default(),
            LONG => (self.signed(), self.unsigned(), self.unsigned().checked_sub(1), self.unsigned().checked_sub(1)),
            NO_COLUMNS => (self.signed(), 0, None, None),
            ONE_LINE.. => ((form - ONE_LINE).into(), 0, Some(self.byte().into()), Some(self.byte().into())),
            _ => {
                let byte = self.byte();
                let column = u32::from(form << 3 | byte >> 4);
                (0, 0, Some(column), Some(column + u32::from(byte & 15)))
            }
        };
        self.line = self.line.wrapping_add(moved);
        Position {
            line: Some(self.line),
            end_line: Some(self.line.wrapping_add_unsigned(more_lines)),
            column,
            end_column,
        }
    }
}

impl Iterator for Decoder<'_> {
    type Item = (Range<u32>, Position);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let header = *self.bytes.next()?;
        let start = self.offset;
        self.offset = start.saturating_add(u32::from(header & 7) + 1);
        Some((start..self.offset, self.position(header >> 3 & 15)))
    }
}

/// The table's entries: consecutive ranges of offsets, each with its position.
pub fn decode(table: &[u8], first_line: i32) -> impl Iterator<Item = (Range<u32>, Position)> {
    Decoder { bytes: table.iter(), line: first_line, offset: 0 }
}

/// The position of each code unit: `co_positions`.
pub fn positions(table: &[u8], first_line: i32) -> impl Iterator<Item = Position> {
    decode(table, first_line).flat_map(|(range, position)| range.map(move |_| position))
}

/// The longest ranges of offsets that share a line: `co_lines`, which counts in bytes instead.
pub fn lines(table: &[u8], first_line: i32) -> impl Iterator<Item = (Range<u32>, Option<i32>)> {
    let mut entries = decode(table, first_line).peekable();
    std::iter::from_fn(move || {
        let (mut range, Position { line, .. }) = entries.next()?;
        while let Some((more, _)) = entries.next_if(|(_, position)| position.line == line) {
            range.end = more.end;
        }
        Some((range, line))
    })
}

#[inline(always)]
pub fn position_at(table: &[u8], first_line: i32, offset: u32) -> Position {
    decode(table, first_line).find(|(range, _)| offset < range.end).map(|(_, position)| position).unwrap_or_default()
}

pub fn line_at(table: &[u8], first_line: i32, offset: u32) -> Option<i32> {
    position_at(table, first_line, offset).line
}
