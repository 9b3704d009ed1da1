//! Turns the bytes of a source file into text, by the rules of PEP 263.

use std::borrow::Cow;

use crate::{Span, SyntaxError};

pub enum Decoded<'a> {
    Text(Cow<'a, str>),
    /// The source declares this encoding, which takes one of Python's codecs.
    Foreign(&'a str),
}

pub fn decode(source: &[u8]) -> Result<Decoded<'_>, SyntaxError> {
    let after_mark = source.strip_prefix(b"\xef\xbb\xbf");
    let source = after_mark.unwrap_or(source);
    let Some((index, line, declared)) = declaration(source).filter(|&(_, _, name)| !is_spelling_of(name, "utf-8"))
    else {
        return utf8(source).map(|text| Decoded::Text(text.into()));
    };
    if after_mark.is_some() {
        let span = Span { line: index + 1, column: -1, end_line: index + 1, end_column: line.len() as i32 - 1 };
        let mut error = SyntaxError::new(format!("encoding problem: {} with BOM", normal_name(declared)), span);
        error.text = Some(String::from_utf8_lossy(line).into());
        return Err(error);
    }
    Ok(match normal_name(declared) {
        LATIN_1 => Decoded::Text(source.iter().copied().map(char::from).collect()),
        name => Decoded::Foreign(name),
    })
}

/// Finds the faults of a script's bytes that are worded differently than when `compile()` is given them.
pub fn check_file(source: &[u8], filename: &str) -> Result<(), SyntaxError> {
    let with_null = (1..)
        .zip(lines(source))
        .find_map(|(number, line)| Some((number, &line[..line.iter().position(|&byte| byte == 0)?])));
    if let Some((line, before)) = with_null {
        let span = Span { line, column: -1, end_line: line, end_column: -1 };
        let mut error = SyntaxError::new("source code cannot contain null bytes", span);
        error.text = Some(String::from_utf8_lossy(before).into());
        return Err(error);
    }
    decode(source).map(drop).map_err(|mut error| {
        error.message = error.message.replacen(" on line ", &format!(" in file {filename} on line "), 1);
        error
    })
}

const LATIN_1: &str = "iso-8859-1";

fn normal_name(name: &str) -> &str {
    let is_latin_1 = ["latin-1", LATIN_1, "iso-latin-1"].iter().any(|known| is_spelling_of(name, known));
    if is_latin_1 { LATIN_1 } else { name }
}

/// Editors add suffixes, as in `utf-8-unix`.
fn is_spelling_of(name: &str, known: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "-");
    name.strip_prefix(known).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('-'))
}

/// The lines of `source`, whichever way they end.
fn lines(mut source: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = source.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(source.len());
        let (line, rest) = (!source.is_empty()).then(|| source.split_at(end))?;
        source = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
        Some(line)
    })
}

/// The index and text of the line that declares an encoding, and the name that it gives.
fn declaration(source: &[u8]) -> Option<(i32, &[u8], &str)> {
    let is_comment_or_blank = |line: &&[u8]| matches!(line.trim_ascii_start(), [] | [b'#', ..]);
    let mut candidates = (0..2).zip(lines(source).take_while(is_comment_or_blank));
    candidates.find_map(|(index, line)| Some((index, line, (0..line.len()).find_map(|at| named_at(&line[at..]))?)))
}

fn named_at(text: &[u8]) -> Option<&str> {
    let [b':' | b'=', rest @ ..] = text.strip_prefix(b"coding")? else { return None };
    let name = rest.trim_ascii_start().split(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte)).next()?;
    str::from_utf8(name).ok().filter(|name| !name.is_empty())
}

fn utf8(source: &[u8]) -> Result<&str, SyntaxError> {
    str::from_utf8(source).map_err(|_| {
        let (line, text, valid) = (1..)
            .zip(lines(source))
            .find_map(|(number, line)| Some((number, line, str::from_utf8(line).err()?.valid_up_to())))
            .expect("a line holds the bad byte");
        let message = format!(
            "Non-UTF-8 code starting with '\\x{:02x}' on line {line}, but no encoding declared; see \
             https://peps.python.org/pep-0263/ for details",
            text[valid]
        );
        let column = String::from_utf8_lossy(&text[..valid]).chars().count() as i32;
        let mut error = SyntaxError::new(message, Span { line, column, end_line: line, end_column: column });
        error.text = Some(String::from_utf8_lossy(text).into());
        error
    })
}
