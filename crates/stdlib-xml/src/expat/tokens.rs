//! The tokens of what is outside the root element.

use super::scan::{invalid, is_space};
use super::{Step, Stop, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Space,
    /// `<!` and a word.
    Declaration,
    /// These three cover only their first characters.
    Comment,
    Instruction,
    StartTag,
    /// `<![`
    OpenSection,
    /// `]]>`
    CloseSection,
    Literal,
    /// `%name;`
    Reference,
    /// `#` and a word.
    Keyword,
    /// It may end with a quantifier, as `)` may.
    Name,
    /// Like a name, but for how it begins or for its colons.
    LooseName,
    Punctuation(u8),
}

impl Text<'_> {
    /// Checks that a token which ends at `at` is followed by white space or by one of `followers`.
    fn followed(self, at: usize, followers: &[u8]) -> Step<usize> {
        match self.byte(at) {
            Ok(byte) if !is_space(byte) && !followers.contains(&byte) => Err(invalid(at)),
            Err(stop) if !self.is_final => Err(stop),
            _ => Ok(at),
        }
    }

    fn quantified(self, at: usize, followers: &[u8]) -> Step<usize> {
        if matches!(self.byte(at), Ok(b'?' | b'*' | b'+')) { Ok(at + 1) } else { self.followed(at, followers) }
    }

    pub fn token(self, at: usize) -> Step<(Token, usize)> {
        Ok(match self.byte(at)? {
            byte if is_space(byte) => (Token::Space, self.spaces(at)),
            b'<' => self.markup(at)?,
            quote @ (b'"' | b'\'') => {
                let len = memchr::memchr(quote, &self.bytes()[at + 1..]);
                let end = len.map_or(self.chars.len(), |len| at + 1 + len);
                let forbidden = Text { chars: &self.chars[..end], ..self }.until(at, 0);
                if forbidden < end {
                    return Err(invalid(forbidden));
                }
                (Token::Literal, self.followed(self.expect(end, quote)?, b">%[")?)
            }
            b']' if self.has(at, "]]>")? => (Token::CloseSection, at + 3),
            b')' => (Token::Punctuation(b')'), self.quantified(at + 1, b">,|)")?),
            b'%' if self.byte(at + 1).map(|next| is_space(next) || next == b'%')? => (Token::Punctuation(b'%'), at + 1),
            b'%' => (Token::Reference, self.expect(self.name(at + 1)?, b';')?),
            b'#' => (Token::Keyword, self.followed(self.name(at + 1)?, b")>%|")?),
            byte @ (b',' | b'[' | b']' | b'(' | b'|' | b'>') => (Token::Punctuation(byte), at + 1),
            _ => {
                let end = self.name_chars(at, true);
                let is_qualified =
                    || self.name(at).is_ok_and(|it| it == end) || self.qualified_name(at).is_ok_and(|it| it == end);
                match end > at && is_qualified() {
                    true => (Token::Name, self.quantified(end, b">),|[%")?),
                    false if end > at => (Token::LooseName, self.followed(end, b">),|[%")?),
                    false => return Err(invalid(at)),
                }
            }
        })
    }

    fn markup(self, at: usize) -> Step<(Token, usize)> {
        Ok(match self.byte(at + 1)? {
            b'?' => (Token::Instruction, at + 2),
            b'!' => match self.byte(at + 2)? {
                b'-' => (Token::Comment, at + 3),
                b'[' => (Token::OpenSection, at + 3),
                _ => {
                    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic() || **byte == b'_';
                    let end = at + 2 + self.bytes()[at + 2..].iter().take_while(is_letter).count();
                    let next = self.byte(end)?;
                    let declares_parameter = || self.byte(end + 1).map(|after| is_space(after) || after == b'%');
                    if end == at + 2 || !is_space(next) && (next != b'%' || declares_parameter()?) {
                        return Err(invalid(end));
                    }
                    (Token::Declaration, end)
                }
            },
            byte if byte >= 0x80 || self.starts_name(at + 1)? => (Token::StartTag, at + 1),
            _ => return Err(invalid(at + 1)),
        })
    }

    /// Skips the inside of an ignored section, and its end.
    pub fn ignored_section(self, mut at: usize) -> Step<usize> {
        let mut depth = 1;
        while depth > 0 {
            let rest = self.bytes().get(at..).filter(|rest| rest.len() >= 3).ok_or(Stop::Incomplete)?;
            let change = i64::from(rest.starts_with(b"<![")) - i64::from(rest.starts_with(b"]]>"));
            (depth, at) = (depth + change, at + if change == 0 { 1 } else { 3 });
        }
        Ok(at)
    }
}
