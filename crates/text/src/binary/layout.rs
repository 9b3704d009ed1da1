//! `struct` format strings.

use super::{Kind, Scalar};
use crate::codec::ByteOrder;

/// One value within a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub scalar: Scalar,
    pub offset: usize,
    pub size: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The first field of each run, and how many there are in it.
    runs: Vec<(Field, usize)>,
    pub size: usize,
    pub field_count: usize,
}

impl Layout {
    /// An error is the message of a `struct.error`.
    pub fn parse(format: &[u8]) -> Result<Self, &'static str> {
        let fits =
            |size: Option<usize>| size.filter(|&size| size <= isize::MAX as usize).ok_or("total struct size too long");
        let (order, mut rest) = match format {
            _ if format.contains(&0) => return Err("embedded null character"),
            [b'<', rest @ ..] => (Some(ByteOrder::Little), rest),
            [b'>' | b'!', rest @ ..] => (Some(ByteOrder::Big), rest),
            [b'=', rest @ ..] => (Some(ByteOrder::NATIVE), rest),
            [b'@', rest @ ..] | rest => (None, rest),
        };
        let mut layout = Self { runs: Vec::new(), size: 0, field_count: 0 };
        while let [first, after @ ..] = rest {
            if first.is_ascii_whitespace() || *first == 0x0b {
                rest = after;
                continue;
            }
            let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let push = |total: usize, digit: &u8| total.checked_mul(10)?.checked_add((digit - b'0').into());
            let count = if digits.is_empty() { 1 } else { fits(digits.iter().try_fold(0, push))? };
            let (&code, after) = after.split_first().ok_or("repeat count given without format specifier")?;
            rest = after;

            let scalar = order.map_or(Scalar::native(code), |order| Scalar::standard(code, order));
            let scalar = scalar.ok_or("bad char in struct format")?;
            let offset = layout.size.next_multiple_of(if order.is_none() { scalar.part().size() } else { 1 });
            layout.size = fits(count.checked_mul(scalar.size()).and_then(|size| size.checked_add(offset)))?;
            let (size, count) = match scalar.kind {
                Kind::Padding => continue,
                Kind::Bytes | Kind::Pascal => (count, 1),
                _ => (scalar.size(), count),
            };
            layout.field_count = fits(layout.field_count.checked_add(count))?;
            layout.runs.push((Field { scalar, offset, size }, count));
        }
        Ok(layout)
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let run = |&(first, count): &(Field, usize)| {
            (0..count).map(move |index| Field { offset: first.offset + index * first.size, ..first })
        };
        self.runs.iter().flat_map(run)
    }
}
