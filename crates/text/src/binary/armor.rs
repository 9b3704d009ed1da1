//! Hexadecimal, base 64 and uuencoding. An error is the message of the exception.

use base64::Engine;

type Result<T> = std::result::Result<T, String>;

#[inline]
pub fn hex_pair(high: u8, low: u8) -> Option<u8> {
    // A table has no branch between figures and letters, which come in no order.
    static VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([u8::MAX; _], 0);
        while byte < values.len() {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    let [high, low] = [high, low].map(|digit| VALUES[usize::from(digit)]);
    (high | low < 16).then_some(high << 4 | low)
}

/// Puts `separator` after each `group` bytes, counting from the right, or from the left if `group` is negative.
pub fn encode_hex(data: &[u8], separator: Option<u8>, group: isize) -> Vec<u8> {
    // With no table, the loop runs on vectors.
    let digits = |byte: &u8| [byte >> 4, byte & 0xf].map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 });
    let Some(separator) = separator.filter(|_| group != 0) else {
        return data.iter().map(digits).collect::<Vec<_>>().into_flattened();
    };
    let mut out = Vec::with_capacity(data.len() * 3);
    for (index, byte) in data.iter().enumerate() {
        let counted = if group > 0 { data.len() - index } else { index };
        out.extend((index > 0 && counted % group.unsigned_abs() == 0).then_some(separator));
        out.extend(digits(byte));
    }
    out
}

/// `binascii.unhexlify`, which takes digits alone.
pub fn decode_hex(text: &[u8]) -> Result<Vec<u8>> {
    let (pairs, []) = text.as_chunks() else { return Err("Odd-length string".into()) };
    let bytes: Option<_> = pairs.iter().map(|&[high, low]| hex_pair(high, low)).collect();
    bytes.ok_or_else(|| "Non-hexadecimal digit found".into())
}

/// `bytes.fromhex`, which allows whitespace between bytes.
pub fn decode_spaced_hex(text: &[u8]) -> Result<Vec<u8>> {
    let bad = |at| format!("non-hexadecimal number found in fromhex() arg at position {at}");
    // Most text has no spaces.
    let (mut out, mut count) = (vec![0; text.len() / 2], 0);
    for (place, &[high, low]) in out.iter_mut().zip(text.as_chunks().0) {
        let Some(byte) = hex_pair(high, low) else { break };
        (*place, count) = (byte, count + 1);
    }
    out.truncate(count);
    let mut at = 2 * count;
    loop {
        at += match text[at..] {
            [] => return Ok(out),
            [high, low, ..] if let Some(byte) = hex_pair(high, low) => {
                out.push(byte);
                2
            }
            [b'\t'..=b'\r' | b' ', ..] => 1,
            [high, ..] if !high.is_ascii_hexdigit() => return Err(bad(at)),
            [_] => return Err("fromhex() arg must contain an even number of hexadecimal digits".into()),
            _ => return Err(bad(at + 1)),
        };
    }
}

pub fn encode_base64(data: &[u8]) -> Vec<u8> {
    base64::prelude::BASE64_STANDARD.encode(data).into_bytes()
}

/// The value of a base 64 digit.
pub(crate) fn sextet(byte: u8) -> Option<u8> {
    Some(match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' => 62,
        b'/' => 63,
        _ => return None,
    })
}

/// Packs six-bit values into bytes.
fn join_sextets(sextets: impl Iterator<Item = u8>) -> impl Iterator<Item = u8> {
    let (mut bits, mut count) = (0_u32, 0);
    sextets.filter_map(move |sextet| {
        (bits, count) = (bits << 6 | u32::from(sextet), count + 6);
        (count >= 8).then(|| {
            count -= 8;
            (bits >> count) as u8
        })
    })
}

/// Unless `strict`, skips whatever is not a digit.
pub fn decode_base64(text: &[u8], strict: bool) -> Result<Vec<u8>> {
    if let Ok(data) = base64::prelude::BASE64_STANDARD.decode(text) {
        return Ok(data);
    }
    let (mut digits, mut pads) = (0, 0);
    for &byte in text {
        let quad = digits % 4;
        let complaint = if byte == b'=' {
            pads += 1;
            match quad {
                1 if strict => break,
                0 if digits == 0 => Some("Leading padding not allowed"),
                _ => (quad == 0 || quad + pads > 4).then_some("Excess padding not allowed"),
            }
        } else if sextet(byte).is_some() {
            digits += 1;
            match std::mem::take(&mut pads) {
                0 => None,
                pads if quad + pads == 4 => Some("Excess data after padding"),
                _ => Some("Discontinuous padding not allowed"),
            }
        } else {
            Some("Only base64 data is allowed")
        };
        if let Some(complaint) = complaint.filter(|_| strict) {
            return Err(complaint.into());
        }
    }
    match digits % 4 {
        1 => Err(format!(
            "Invalid base64-encoded string: number of data characters ({digits}) cannot be 1 more than a multiple of 4"
        )),
        quad @ 2.. if quad + pads < 4 => Err("Incorrect padding".into()),
        _ => Ok(join_sextets(text.iter().copied().filter_map(sextet)).collect()),
    }
}

/// One line. With `backtick`, zero is spelled `` ` `` and not as a space.
pub fn encode_uu(data: &[u8], backtick: bool) -> Result<Vec<u8>> {
    if data.len() > 45 {
        return Err("At most 45 bytes at once".into());
    }
    let digits = encode_base64(data).into_iter().map(|digit| sextet(digit).unwrap_or(0));
    let spell = |value| if backtick && value == 0 { b'`' } else { b' ' + value };
    Ok([data.len() as u8].into_iter().chain(digits).map(spell).chain([b'\n']).collect())
}

/// One line, which may have lost its trailing spaces.
pub fn decode_uu(line: &[u8]) -> Result<Vec<u8>> {
    let Some((first, rest)) = line.split_first() else { return Err("Missing length byte".into()) };
    let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let value = |byte: &u8| if is_end(byte) { 0 } else { byte.wrapping_sub(b' ') & 0x3f };
    let size = usize::from(first.wrapping_sub(b' ') & 0x3f);
    let (digits, after) = rest.split_at((size * 4).div_ceil(3).min(rest.len()));
    if !digits.iter().all(|byte| is_end(byte) || matches!(byte, b' '..=b'`')) {
        return Err("Illegal char".into());
    } else if !after.iter().all(|byte| is_end(byte) || matches!(byte, b' ' | b'`')) {
        return Err("Trailing garbage".into());
    }
    Ok(join_sextets(digits.iter().map(value).chain(std::iter::repeat(0))).take(size).collect())
}

/// The CRC-CCITT of `data`, continuing from `crc`.
pub fn crc_hqx(data: &[u8], crc: u16) -> u16 {
    data.iter().fold(crc, |crc, &byte| {
        let high = (crc >> 8) ^ u16::from(byte);
        let high = high ^ (high >> 4);
        (crc << 8) ^ (high << 12) ^ (high << 5) ^ high
    })
}
