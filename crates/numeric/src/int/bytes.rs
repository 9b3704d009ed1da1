//! `int.from_bytes` and `int.to_bytes`.

use super::{bit_length, is_negative};
use crate::{Error, IBig, Result, UBig};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

#[inline]
pub fn from_bytes(bytes: &[u8], endian: Endian, signed: bool) -> IBig {
    if bytes.len() <= size_of::<u64>() && !signed {
        let append = |high: u64, &byte: &u8| high << 8 | u64::from(byte);
        return if endian == Endian::Big { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }.into();
    }
    match (endian, signed) {
        (Endian::Little, true) => IBig::from_le_bytes(bytes),
        (Endian::Big, true) => IBig::from_be_bytes(bytes),
        (Endian::Little, false) => UBig::from_le_bytes(bytes).into(),
        (Endian::Big, false) => UBig::from_be_bytes(bytes).into(),
    }
}

/// Fills `out` with `value` in two's complement.
pub fn write_bytes(value: &IBig, out: &mut [u8], endian: Endian, signed: bool) -> Result<()> {
    let negative = is_negative(value);
    if negative && !signed {
        return Err(Error::NegativeToUnsigned);
    }
    let (complement, flip) = if negative { (&!value, u64::MAX) } else { (value, 0) };
    if !value.is_zero() && (bit_length(complement) + usize::from(signed)).div_ceil(8) > out.len() {
        return Err(Error::IntTooBigForBytes);
    }
    let mut words = complement.as_sign_words().1.iter();
    let mut next = || (words.next().unwrap_or(&0) ^ flip).to_le_bytes();
    let (whole, rest) = out.as_chunks_mut();
    whole.fill_with(&mut next);
    rest.iter_mut().zip(next()).for_each(|(place, byte)| *place = byte);
    if endian == Endian::Big {
        out.reverse();
    }
    Ok(())
}
