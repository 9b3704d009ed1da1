//! The values of numbers, strings and names, from their text. An `Err` is the message of a syntax error.

use std::convert::Infallible;
use std::fmt::Write;

use keelback_numeric::int;
use keelback_text::codec::{Decoder, InvalidEscape, Stop, UnicodeEscape, unescape_bytes};
use keelback_text::unicode::{Database, Form};
use keelback_text::{Error, Wtf8Buf, float};

use crate::ast::{Constant, Identifier};

pub fn identifier(text: &str) -> Identifier {
    if text.is_ascii() {
        return text.into();
    }
    Database::Current.normalize(Form::Nfkc, text.as_ref()).to_string_lossy().into()
}

/// The value of a number token. A decimal integer may have `max_digits` digits, or any number if that is zero.
pub fn number(text: &str, max_digits: usize) -> Result<Constant, String> {
    if let Ok(small) = text.parse::<i64>() {
        return Ok(small.into());
    }
    let real = |text: &str| float::parse(text.as_bytes()).expect("the tokenizer checked the number");
    if let Some(imaginary) = text.strip_suffix(['j', 'J']) {
        return Ok(Constant::Complex(0.0, real(imaginary)));
    }
    if text.contains(['.', 'e', 'E']) && !text.contains(['x', 'X']) {
        return Ok(Constant::Float(real(text)));
    }
    int::parse(text.as_bytes(), 0, max_digits).map(Constant::Int).map_err(|_| {
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        format!(
            "Exceeds the limit ({max_digits} digits) for integer string conversion: value has {digits} digits; use \
             sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal for huge integer literals to \
             avoid decimal conversion limits."
        )
    })
}

/// A string token, taken apart.
pub struct Quoted<'a> {
    pub prefix: &'a str,
    pub body: &'a str,
    /// Where the body starts in the token.
    pub offset: usize,
}

impl<'a> Quoted<'a> {
    pub fn new(token: &'a str) -> Self {
        let (prefix, quoted) = token.split_at(token.find(['"', '\'']).expect("a string has quotes"));
        let quotes = if quoted.starts_with("'''") || quoted.starts_with("\"\"\"") { 3 } else { 1 };
        Self { prefix, body: &quoted[quotes..quoted.len() - quotes], offset: prefix.len() + quotes }
    }
}

/// An escape that is accepted with a warning.
pub struct Suspect {
    /// Where its backslash is in the body.
    pub offset: usize,
    /// What follows the backslash.
    pub escape: String,
}

impl Suspect {
    fn find(body: &str, invalid: InvalidEscape) -> Self {
        let escape = match invalid {
            InvalidEscape::Unknown(byte) => char::from(byte).to_string(),
            InvalidEscape::Octal(value) => format!("{value:o}"),
        };
        let mut bytes = body.bytes().enumerate();
        // The step past each backslash keeps the second of a pair from starting an escape.
        let mut escapes = std::iter::from_fn(|| bytes.find(|&(_, byte)| byte == b'\\').and(bytes.next()));
        let found = escapes.find(|&(after, _)| body.as_bytes()[after..].starts_with(escape.as_bytes()));
        Self { offset: found.map_or(0, |(after, _)| after - 1), escape }
    }
}

/// The words for a suspect escape: as a warning, and as an error.
pub fn invalid_escape_words(escape: &str) -> (String, String) {
    let kind = if escape.len() == 3 { "octal " } else { "" };
    let problem = format!("\"\\{escape}\" is an invalid {kind}escape sequence.");
    let advice = format!("Did you mean \"\\\\{escape}\"? A raw string is also an option.");
    (format!("{problem} Such sequences will not work in the future. {advice}"), format!("{problem} {advice}"))
}

pub fn text(body: &str, raw: bool) -> Result<(Wtf8Buf, Option<Suspect>), String> {
    if raw || !body.contains('\\') {
        return Ok((body.into(), None));
    }
    let mut decoder = UnicodeEscape::default();
    let mut out = Wtf8Buf::with_capacity(body.len());
    match Decoder::<Infallible>::run(&mut decoder, as_ascii(body).as_bytes(), 0, true, &mut out) {
        Ok(_) => Ok((out, decoder.first_invalid.map(|invalid| Suspect::find(body, invalid)))),
        Err(Stop::Fault(fault)) => Err(format!(
            "(unicode error) 'unicodeescape' codec can't decode bytes in position {}-{}: {}",
            fault.range.start,
            fault.range.end - 1,
            fault.reason
        )),
    }
}

/// Escapes all that the `unicode_escape` codec would misread. Positions in its errors count in this form.
fn as_ascii(body: &str) -> String {
    let mut out = String::with_capacity(body.len());
    let mut characters = body.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\\' {
            out.push('\\');
            match characters.next_if(char::is_ascii) {
                Some(escaped) => out.push(escaped),
                None => out.push_str("u005c"),
            }
        } else if character.is_ascii() {
            out.push(character);
        } else {
            write!(out, "\\U{:08x}", u32::from(character)).expect("a string takes any text");
        }
    }
    out
}

pub fn bytes(body: &str, raw: bool) -> Result<(Vec<u8>, Option<Suspect>), String> {
    if !body.is_ascii() {
        return Err("bytes can only contain ASCII literal characters".into());
    } else if raw {
        return Ok((body.into(), None));
    }
    match unescape_bytes(body.as_bytes(), "strict") {
        Ok((bytes, invalid)) => Ok((bytes, invalid.map(|invalid| Suspect::find(body, invalid)))),
        Err(Error::Value(message)) => Err(format!("(value error) {message}")),
        Err(other) => unreachable!("unescaping gave {other:?}"),
    }
}
