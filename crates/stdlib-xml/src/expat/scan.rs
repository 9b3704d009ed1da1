//! The pieces of XML's syntax that occur in many places. Each function gives the offset after what it has read.

use std::borrow::Cow;

use super::{Code, Step, Stop, Text};

/// A class of bytes, as a bit in `CLASSES`.
pub type Class = u8;

const NAME: Class = 1;
const NAME_START: Class = 2;
/// Control characters, and the first byte of U+FFFE and U+FFFF.
const SUSPECT: Class = 4;
/// `<`, `&` and carriage return.
pub const MARKUP: Class = 8;
pub const NEWLINE: Class = 16;
pub const BRACKET: Class = 32;
/// Quotation marks and tab.
pub const IN_ATTRIBUTE: Class = 64;
/// `-` and `?`.
const CLOSER: Class = 128;

static CLASSES: [Class; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => NAME | NAME_START,
            b'0'..=b'9' | b'.' => NAME,
            b'-' => NAME | CLOSER,
            b'?' => CLOSER,
            b'<' | b'&' | b'\r' => MARKUP,
            b'\n' => NEWLINE,
            b']' => BRACKET,
            b'"' | b'\'' | b'\t' => IN_ATTRIBUTE,
            0..0x20 | 0xef => SUSPECT,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn is(class: Class, byte: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn starts_name(char: char) -> bool {
    matches!(
        u32::from(char),
        0xc0..=0xd6 | 0xd8..=0xf6 | 0xf8..=0x2ff | 0x370..=0x37d | 0x37f..=0x1fff | 0x200c..=0x200d | 0x2070..=0x218f
            | 0x2c00..=0x2fef | 0x3001..=0xd7ff | 0xf900..=0xfdcf | 0xfdf0..=0xfefe | 0xff00..=0xfffd | 0x10000..=0xeffff
    )
}

fn continues_name(char: char) -> bool {
    starts_name(char) || matches!(u32::from(char), 0xb7 | 0x300..=0x36f | 0x203f..=0x2040)
}

#[cold]
pub fn invalid(at: usize) -> Stop {
    Stop::FaultAt(Code::InvalidToken, at)
}

/// Turns each carriage return, with any line feed after it, into a line feed.
pub fn with_plain_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

pub enum Reference<'a> {
    /// `None` for a number that is no character of XML.
    Char(Option<char>),
    Entity(&'a str),
}

pub fn predefined(name: &str) -> Option<char> {
    Some(match name {
        "lt" => '<',
        "gt" => '>',
        "amp" => '&',
        "quot" => '"',
        "apos" => '\'',
        _ => return None,
    })
}

pub enum Instruction<'a> {
    XmlDeclaration,
    Other { target: &'a str, data: &'a str },
}

impl<'a> Text<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.chars.as_bytes()
    }

    #[inline]
    pub fn byte(self, at: usize) -> Step<u8> {
        self.bytes().get(at).copied().ok_or(Stop::Incomplete)
    }

    #[inline]
    pub fn expect(self, at: usize, byte: u8) -> Step<usize> {
        if self.byte(at)? == byte { Ok(at + 1) } else { Err(invalid(at)) }
    }

    /// Whether `word` is here. Text that could still become it is incomplete.
    pub fn has(self, at: usize, word: &str) -> Step<bool> {
        let rest = &self.bytes()[at..];
        let may_become = !self.is_final && rest.len() < word.len() && word.as_bytes().starts_with(rest);
        if may_become { Err(Stop::Incomplete) } else { Ok(rest.starts_with(word.as_bytes())) }
    }

    #[inline]
    pub fn spaces(self, at: usize) -> usize {
        at + self.bytes()[at..].iter().take_while(|&&byte| is_space(byte)).count()
    }

    /// Goes up to a byte of the class, a character that XML forbids, or the end.
    #[inline]
    pub fn until(self, mut at: usize, class: Class) -> usize {
        loop {
            at += self.bytes()[at..].iter().take_while(|&&byte| !is(class | SUSPECT, byte)).count();
            match self.bytes()[at..] {
                [0xef, 0xbf, 0xbe..=0xbf, ..] => return at,
                [0xef, ..] => at += 3,
                _ => return at,
            }
        }
    }

    /// Like `until`, and a forbidden character is an error.
    #[inline]
    pub fn find(self, at: usize, class: Class) -> Step<(usize, u8)> {
        let at = self.until(at, class);
        self.byte(at).and_then(|byte| if is(class, byte) { Ok((at, byte)) } else { Err(invalid(at)) })
    }

    fn char(self, at: usize) -> char {
        self.chars[at..].chars().next().unwrap_or_default()
    }

    #[inline]
    pub fn starts_name(self, at: usize) -> Step<bool> {
        let byte = self.byte(at)?;
        Ok(is(NAME_START, byte) || byte == b':' && !self.has_namespaces || byte >= 0x80 && starts_name(self.char(at)))
    }

    /// Skips the characters of a name, and colons too if they are wanted.
    #[inline]
    pub fn name_chars(self, mut at: usize, takes_colons: bool) -> usize {
        loop {
            at += self.bytes()[at..].iter().take_while(|&&byte| is(NAME, byte)).count();
            at += match self.bytes().get(at) {
                Some(b':') if takes_colons => 1,
                Some(0x80..) if continues_name(self.char(at)) => self.char(at).len_utf8(),
                _ => return at,
            };
        }
    }

    /// A name with no prefix.
    #[inline]
    pub fn name(self, at: usize) -> Step<usize> {
        if self.starts_name(at)? { Ok(self.name_chars(at, !self.has_namespaces)) } else { Err(invalid(at)) }
    }

    /// A name that may have a prefix.
    #[inline]
    pub fn qualified_name(self, at: usize) -> Step<usize> {
        let end = self.name(at)?;
        if self.byte(end)? == b':' { self.name(end + 1) } else { Ok(end) }
    }

    /// From `&`.
    pub fn reference(self, at: usize) -> Step<(Reference<'a>, usize)> {
        if self.byte(at + 1)? != b'#' {
            let end = self.name(at + 1)?;
            return Ok((Reference::Entity(&self.chars[at + 1..end]), self.expect(end, b';')?));
        }
        let (start, radix) = if self.byte(at + 2)? == b'x' { (at + 3, 16) } else { (at + 2, 10) };
        let end = start + self.bytes()[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
        if self.byte(end)? != b';' || end == start {
            return Err(invalid(end));
        }
        let char = u32::from_str_radix(&self.chars[start..end], radix).ok().and_then(char::from_u32);
        let is_allowed = |char: &char| matches!(char, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
        Ok((Reference::Char(char.filter(is_allowed)), end + 1))
    }

    /// Gives the offset of `pair`, which begins with `-` or `?`.
    fn until_pair(self, mut at: usize, pair: [u8; 2]) -> Step<usize> {
        loop {
            let (found, byte) = self.find(at, CLOSER)?;
            if byte == pair[0] && self.byte(found + 1)? == pair[1] {
                return Ok(found);
            }
            at = found + 1;
        }
    }

    /// From `<!-`.
    pub fn comment(self, at: usize) -> Step<(&'a str, usize)> {
        let start = self.expect(at + 3, b'-')?;
        let end = self.until_pair(start, *b"--")?;
        Ok((&self.chars[start..end], self.expect(end + 2, b'>')?))
    }

    /// From `<?`.
    pub fn instruction(self, at: usize) -> Step<(Instruction<'a>, usize)> {
        let name_end = self.name(at + 2)?;
        let (target, next) = (&self.chars[at + 2..name_end], self.byte(name_end)?);
        if next != b'?' && !is_space(next) || target.eq_ignore_ascii_case("xml") && target != "xml" {
            return Err(invalid(name_end));
        }
        let start = self.spaces(name_end);
        let end = if next == b'?' {
            self.expect(name_end + 1, b'>').map(|_| name_end)?
        } else {
            self.until_pair(start, *b"?>")?
        };
        let data = &self.chars[start..end];
        Ok((if target == "xml" { Instruction::XmlDeclaration } else { Instruction::Other { target, data } }, end + 2))
    }
}
