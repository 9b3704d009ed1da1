//! Integers to and from text. `max_digits` is `sys.get_int_max_str_digits()`, where zero means no limit.

use super::{bit_length, is_negative};
use crate::{IBig, Sign, UBig};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    Invalid,
    /// The text has this many digits, which is over the limit.
    TooManyDigits(usize),
}

/// `int(text, base)`, for a base of 2 to 36, or 0 to read it from the prefix.
pub fn parse(text: &[u8], base: u32, max_digits: usize) -> Result<IBig, ParseError> {
    parse_with(text, base, max_digits, read_digits)
}

pub(super) fn read_digits(digits: &str, radix: u32) -> Option<UBig> {
    UBig::from_str_radix(digits, radix).ok()
}

/// `read_long` reads digits that have been checked, and do not fit a word.
pub(super) fn parse_with(
    text: &[u8],
    base: u32,
    max_digits: usize,
    read_long: impl FnOnce(&str, u32) -> Option<UBig>,
) -> Result<IBig, ParseError> {
    let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().take_while(is_space).count()..];
    let text = &text[..text.len() - text.iter().rev().take_while(is_space).count()];
    let (sign, text) = match text {
        [b'-', rest @ ..] => (Sign::Negative, rest),
        [b'+', rest @ ..] => (Sign::Positive, rest),
        _ => (Sign::Positive, text),
    };
    let (radix, digits) = match (base, text) {
        (0 | 2, [b'0', b'b' | b'B', rest @ ..]) => (2, after_prefix(rest)),
        (0 | 8, [b'0', b'o' | b'O', rest @ ..]) => (8, after_prefix(rest)),
        (0 | 16, [b'0', b'x' | b'X', rest @ ..]) => (16, after_prefix(rest)),
        // A leading zero once meant octal.
        (0, [b'0', rest @ ..]) if rest.iter().any(|byte| !b"0_".contains(byte)) => return Err(ParseError::Invalid),
        (0, _) => (10, text),
        (2..=36, _) => (base, text),
        _ => return Err(ParseError::Invalid),
    };
    Ok(IBig::from_parts(sign, parse_magnitude(digits, radix, max_digits, read_long)?))
}

fn after_prefix(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"_").unwrap_or(text)
}

/// So many decimal digits are read on the stack.
const SHORT_DIGITS: usize = 152;

/// Joins neighbouring digits, then pairs and then fours, all within one word.
#[inline(always)]
fn eight_digits(digits: [u8; 8]) -> u64 {
    let digits = u64::from_le_bytes(digits) & 0x0f0f_0f0f_0f0f_0f0f;
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0xffff_0000_ffff;
    (fours * 10_000 + (fours >> 32)) & 0xffff_ffff
}

fn short_magnitude(digits: &[u8]) -> UBig {
    let (mut words, mut used) = ([0u64; SHORT_DIGITS.div_ceil(16)], 0);
    for chunk in digits.rchunks(16).rev() {
        let (odd, eights) = chunk.as_rchunks();
        let odd = odd.iter().fold(0, |total, digit| total * 10 + u64::from(digit - b'0'));
        let mut carry = eights.iter().fold(odd, |total, &eight| total * 100_000_000 + eight_digits(eight));
        words[..used].iter_mut().for_each(|word| (*word, carry) = word.carrying_mul(10u64.pow(16), carry));
        words[used] = carry;
        used += 1;
    }
    UBig::from_words(&words[..used])
}

fn parse_magnitude(
    text: &[u8],
    radix: u32,
    max_digits: usize,
    read_long: impl FnOnce(&str, u32) -> Option<UBig>,
) -> Result<UBig, ParseError> {
    let limit = if max_digits == 0 || radix.is_power_of_two() { usize::MAX } else { max_digits };
    if radix == 10
        && (1..=limit.min(SHORT_DIGITS)).contains(&text.len())
        && text.iter().fold(true, |all, byte| all & byte.is_ascii_digit())
    {
        return Ok(short_magnitude(text));
    }
    let (mut count, mut word, mut after_digit) = (0, Some(0u64), false);
    for &byte in text {
        let digit = char::from(byte).to_digit(radix);
        match digit {
            Some(digit) => {
                count += 1;
                if count > limit {
                    return Err(ParseError::TooManyDigits(text.len() - memchr::memchr_iter(b'_', text).count()));
                }
                word = word.and_then(|word| word.checked_mul(radix.into())?.checked_add(digit.into()));
            }
            None if byte == b'_' && after_digit => {}
            None => return Err(ParseError::Invalid),
        }
        after_digit = digit.is_some();
    }
    if !after_digit {
        return Err(ParseError::Invalid);
    }
    let long = || read_long(str::from_utf8(text).ok()?, radix);
    word.map(UBig::from).or_else(long).ok_or(ParseError::Invalid)
}

/// `None` if there would be more than `max_digits` digits.
pub fn to_decimal(value: &IBig, max_digits: usize) -> Option<String> {
    let limit = if max_digits == 0 { usize::MAX } else { max_digits };
    // A bit is worth over 0.301 digits, so a hopeless case is refused without converting it.
    let text =
        (bit_length(value) / 1000 * 301 <= limit).then(|| short_decimal(value).unwrap_or_else(|| value.to_string()))?;
    (text.len() - usize::from(is_negative(value)) <= limit).then_some(text)
}

/// For a few words, dividing on the stack beats setting up the general conversion.
fn short_decimal(value: &IBig) -> Option<String> {
    const CHUNK: u64 = 10u64.pow(19);
    let (mut words, mut digits) = ([0; 8], [b'0'; 9 * 19 + 1]);
    let mut words = words.get_mut(..value.as_sign_words().1.len())?;
    words.copy_from_slice(value.as_sign_words().1);
    let mut start = 0;
    for end in (19..=digits.len()).rev().step_by(19) {
        let chunk = words.iter_mut().rfold(0, |rest, word| {
            let wide = u128::from(rest) << 64 | u128::from(*word);
            *word = (wide / u128::from(CHUNK)) as u64;
            (wide as u64).wrapping_sub(word.wrapping_mul(CHUNK))
        });
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(chunk).as_bytes();
        start = end - text.len();
        digits[start..end].copy_from_slice(text);
        let used = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        words = &mut words[..used];
        if used == 0 {
            break;
        }
    }
    if is_negative(value) {
        start -= 1;
        digits[start] = b'-';
    }
    str::from_utf8(&digits[start..]).ok().map(str::to_owned)
}

/// The sign, then `prefix`, then lower-case digits in a radix of 2 to 36.
pub fn to_radix(value: &IBig, radix: u8, prefix: &str) -> String {
    let mut text = value.in_radix(radix).to_string();
    text.insert_str(usize::from(is_negative(value)), prefix);
    text
}
