//! Quoted-printable (RFC 1521). In a `header`, `_` stands for a space.

use memchr::memchr;

use super::armor::hex_pair;

const LINE_WIDTH: usize = 76;

pub fn decode(mut text: &[u8], header: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    loop {
        let (byte, size) = match *text {
            [] | [b'='] => return out,
            [b'=', b'\n' | b'\r', ..] => (None, memchr(b'\n', text).map_or(text.len(), |end| end + 1)),
            [b'=', b'=', ..] => (Some(b'='), 2),
            [b'=', high, low, ..] => hex_pair(high, low).map_or((Some(b'='), 1), |byte| (Some(byte), 3)),
            [b'_', ..] if header => (Some(b' '), 1),
            [byte, ..] => (Some(byte), 1),
        };
        out.extend(byte);
        text = &text[size..];
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub quote_tabs: bool,
    /// Line endings are kept, all in the style of the first.
    pub is_text: bool,
    pub header: bool,
}

fn push_quoted(out: &mut Vec<u8>, byte: u8) {
    out.extend_from_slice(format!("={byte:02X}").as_bytes());
}

pub fn encode(mut data: &[u8], options: Options) -> Vec<u8> {
    let crlf = memchr(b'\n', data).is_some_and(|end| data[..end].ends_with(b"\r"));
    let newline: &[u8] = if crlf { b"\r\n" } else { b"\n" };
    let (mut out, mut column) = (Vec::with_capacity(data.len()), 0);
    while let [byte, rest @ ..] = data {
        let next = rest.first();
        let quoted = match byte {
            b'_' => options.header,
            b'.' => column == 0 && matches!(next, None | Some(b'\n' | b'\r' | 0)),
            b'\n' | b'\r' => !options.is_text,
            b' ' | b'\t' => options.quote_tabs || next.is_none(),
            _ => *byte == b'=' || !byte.is_ascii_graphic(),
        };
        if let (false, [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..]) = (quoted, data) {
            if let Some(space) = out.pop_if(|last| matches!(last, b' ' | b'\t')) {
                push_quoted(&mut out, space);
            }
            out.extend_from_slice(newline);
            (data, column) = (rest, 0);
            continue;
        }
        let width = if quoted { 3 } else { 1 };
        if column + width >= LINE_WIDTH && (quoted || next.is_some_and(|&next| next != b'\n')) {
            out.push(b'=');
            out.extend_from_slice(newline);
            column = 0;
        }
        match byte {
            _ if quoted => push_quoted(&mut out, *byte),
            b' ' if options.header => out.push(b'_'),
            _ => out.push(*byte),
        }
        (data, column) = (rest, column + width);
    }
    out
}
