//! Finds where a number ends, and what is wrong with a bad one.

use super::{Result, TokenKind, Tokenizer, is_name_byte};

impl Tokenizer {
    pub(super) fn number(&mut self) -> Result {
        let name = match (self.peek(), self.peek_at(1).to_ascii_lowercase()) {
            (b'0', b'x') => self.prefixed_integer(16, "hexadecimal")?,
            (b'0', b'o') => self.prefixed_integer(8, "octal")?,
            (b'0', b'b') => self.prefixed_integer(2, "binary")?,
            _ => self.decimal()?,
        };
        self.end_number(name)?;
        Ok(TokenKind::Number)
    }

    fn prefixed_integer(&mut self, radix: u32, name: &'static str) -> Result<&'static str> {
        self.at.offset += 2;
        loop {
            self.eat(|byte| byte == b'_');
            let before = self.at.offset;
            self.skip_while(|byte| char::from(byte).is_digit(radix));
            let next = char::from(self.peek());
            if self.eat(|byte| byte.is_ascii_digit()) {
                return Err(self.invalid(format!("invalid digit '{next}' in {name} literal")));
            } else if self.at.offset == before {
                return Err(self.invalid(format!("invalid {name} literal")));
            } else if next != '_' {
                return Ok(name);
            }
        }
    }

    fn decimal(&mut self) -> Result<&'static str> {
        if self.peek() != b'.' {
            self.digits()?;
        }
        let integer_end = self.at.offset;
        if self.eat(|byte| byte == b'.') && self.peek().is_ascii_digit() {
            self.digits()?;
        }
        if matches!(self.peek(), b'e' | b'E') {
            if !matches!(self.peek_at(1), b'+' | b'-' | b'0'..=b'9') {
                return Ok("decimal");
            }
            self.at.offset += 1;
            self.eat(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        if self.eat(|byte| matches!(byte, b'j' | b'J')) {
            return Ok("imaginary");
        }
        let text = &self.text[self.start.offset..self.at.offset];
        let significant = text.trim_start_matches(['0', '_']).len();
        if self.at.offset == integer_end && (1..text.len()).contains(&significant) && !self.options.lossless {
            let message =
                "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers";
            let zeros_end = self.at.column() - significant as i32;
            return Err(self.invalid_between(self.at, self.start.column(), zeros_end, message));
        }
        Ok("decimal")
    }

    /// One or more digits, with single underscores between them.
    fn digits(&mut self) -> Result<()> {
        loop {
            if !self.peek().is_ascii_digit() {
                return Err(self.invalid("invalid decimal literal"));
            }
            self.skip_while(|byte| byte.is_ascii_digit());
            if !self.eat(|byte| byte == b'_') {
                return Ok(());
            }
        }
    }

    /// A name cannot touch a number, though a keyword that can follow one gets away with a warning.
    fn end_number(&mut self, name: &str) -> Result<()> {
        let next = self.peek();
        if self.options.lossless || !next.is_ascii() || !is_name_byte(next) {
            return Ok(());
        }
        let word = self.rest().split(|&byte| !is_name_byte(byte)).next().unwrap_or_default();
        let message = format!("invalid {name} literal");
        if !matches!(word, b"and" | b"else" | b"for" | b"or" | b"not" | [b'i', b'f' | b'n' | b's', ..]) {
            return Err(self.invalid(message));
        }
        self.warn(message, None);
        Ok(())
    }
}
