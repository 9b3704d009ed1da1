//! Finds where a string ends, and splits f-strings and t-strings into text and replacement fields.

use super::{END, Feed, LexError, Position, Result, Token, TokenKind, Tokenizer};
use crate::literals::invalid_escape_words;

const MAX_TEMPLATES: usize = 150;
/// How deep replacement fields may nest through their format specs.
const MAX_FIELDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
struct Quote {
    byte: u8,
    len: usize,
}

/// An open f-string or t-string.
#[derive(Clone, Copy)]
pub(super) struct Template {
    /// `f` or `t`.
    pub letter: char,
    /// The brackets open within it, the braces of fields included.
    pub brackets: usize,
    /// The replacement fields open within it.
    fields: usize,
    quote: Quote,
    raw: bool,
    start: Position,
    in_text: bool,
    in_format_spec: bool,
}

impl Template {
    pub fn in_text(&self) -> bool {
        self.in_text
    }

    /// Whether the innermost bracket is the brace of a replacement field.
    pub fn directly_in_field(&self) -> bool {
        self.fields > 0 && self.brackets == self.fields
    }

    /// Takes a colon as the start of a format spec, if it is one.
    pub fn begin_format_spec(&mut self) -> bool {
        let begins = self.directly_in_field();
        self.in_text = begins;
        self.in_format_spec |= begins;
        begins
    }

    pub fn close_bracket(&mut self, closing: char) {
        if closing == '}' && self.directly_in_field() {
            self.fields -= 1;
            self.in_text = true;
            self.in_format_spec = false;
        }
        self.brackets -= 1;
    }

    fn pick(&self, formatted: TokenKind, template: TokenKind) -> TokenKind {
        if self.letter == 'f' { formatted } else { template }
    }
}

impl Tokenizer {
    /// The string that follows the word just read, if that word is a prefix.
    pub(super) fn prefixed_string(&mut self, feed: Feed<'_>) -> Result<Option<TokenKind>> {
        let word = &self.text.as_bytes()[self.start.offset..self.at.offset];
        let has = |letter: char| word.iter().any(|byte| char::from(*byte).eq_ignore_ascii_case(&letter));
        if "bfrtu".chars().filter(|&letter| has(letter)).count() != word.len() {
            return Ok(None);
        }
        let clashes = [('u', 'b'), ('u', 'r'), ('u', 'f'), ('u', 't'), ('b', 'f'), ('b', 't'), ('f', 't')];
        if let Some((first, second)) = clashes.into_iter().find(|&(first, second)| has(first) && has(second)) {
            let message = format!("'{first}' and '{second}' prefixes are incompatible");
            return Err(self.invalid_between(self.at, self.start.column(), self.at.column(), message));
        }
        let raw = has('r');
        match ['f', 't'].into_iter().find(|&letter| has(letter)) {
            Some(letter) => self.open_template(letter, raw).map(Some),
            None => self.string(feed).map(Some),
        }
    }

    fn opening_quote(&mut self) -> Quote {
        let triple = Quote { byte: self.peek(), len: 3 };
        let quote = if self.is_at(triple) { triple } else { Quote { len: 1, ..triple } };
        self.at.offset += quote.len;
        quote
    }

    fn is_at(&self, quote: Quote) -> bool {
        (0..quote.len).all(|ahead| self.peek_at(ahead) == quote.byte)
    }

    /// Steps over the character that a backslash escapes.
    fn skip_escaped(&mut self) {
        self.eat(|byte| byte == b'\r');
        self.eat(|byte| byte != END);
    }

    pub(super) fn string(&mut self, feed: Feed<'_>) -> Result {
        let quote = self.opening_quote();
        let mut escaped_quote = false;
        loop {
            self.skip_while(|byte| byte != quote.byte && byte != b'\\' && byte != b'\n');
            let byte = self.peek_across(feed);
            if byte == END || (byte == b'\n' && quote.len == 1) {
                if let Some(template) = self.templates.last().filter(|template| template.quote == quote) {
                    return Err(self.invalid_string(self.start, format!("{}-string: expecting '}}'", template.letter)));
                }
                let hint = if escaped_quote && quote.len == 1 { "; perhaps you escaped the end quote?" } else { "" };
                return Err(self.unterminated(self.start, quote, "string", hint));
            }
            if self.is_at(quote) {
                self.at.offset += quote.len;
                return Ok(TokenKind::Str);
            }
            self.at.offset += 1;
            if byte == b'\\' {
                escaped_quote |= self.peek() == quote.byte;
                self.skip_escaped();
            }
        }
    }

    fn unterminated(&self, start: Position, quote: Quote, name: &str, hint: &str) -> LexError {
        let size = if quote.len == 3 { "triple-quoted " } else { "" };
        let line = self.at.line;
        self.invalid_string(start, format!("unterminated {size}{name} literal (detected at line {line}){hint}"))
    }

    fn invalid_string(&self, start: Position, message: String) -> LexError {
        self.invalid_at(Position { offset: start.offset + 1, ..start }, message)
    }

    fn open_template(&mut self, letter: char, raw: bool) -> Result {
        let quote = self.opening_quote();
        if self.templates.len() + 1 >= MAX_TEMPLATES {
            return Err(self.invalid("too many nested f-strings or t-strings"));
        }
        let start = self.start;
        let template =
            Template { letter, brackets: 0, fields: 0, quote, raw, start, in_text: true, in_format_spec: false };
        self.templates.push(template);
        Ok(template.pick(TokenKind::FStringStart, TokenKind::TStringStart))
    }

    fn template_mut(&mut self) -> &mut Template {
        self.templates.last_mut().expect("a template is open")
    }

    /// The next run of a template's text, or its end. There is none if a replacement field comes first.
    pub(super) fn template_text(&mut self, feed: Feed<'_>) -> Result<Option<Token>> {
        let template = *self.template_mut();
        self.start = self.at;
        if self.peek() == b'{' && self.peek_at(1) != b'{' {
            self.begin_field()?;
            return Ok(None);
        }
        if self.is_at(template.quote) {
            self.at.offset += template.quote.len;
            self.templates.pop();
            return Ok(Some(self.token(template.pick(TokenKind::FStringEnd, TokenKind::TStringEnd))));
        }
        let doubled_brace = self.skip_template_text(template, feed)?;
        let mut token = self.token(template.pick(TokenKind::FStringMiddle, TokenKind::TStringMiddle));
        token.end -= u32::from(doubled_brace);
        Ok(Some(token))
    }

    /// Reads up to the next field or quote, or through a doubled brace, and says whether it was the last.
    fn skip_template_text(&mut self, template: Template, feed: Feed<'_>) -> Result<bool> {
        let Template { letter, quote, .. } = template;
        let mut in_character_name = false;
        loop {
            let byte = self.peek_across(feed);
            let doubled = self.peek_at(1) == byte && !template.in_format_spec;
            match byte {
                b'\n' if quote.len == 1 && template.in_format_spec => {
                    self.at.offset += 1;
                    return Err(self.invalid(format!(
                        "{letter}-string: newlines are not allowed in format specifiers for single quoted \
                         {letter}-strings"
                    )));
                }
                END | b'\n' if byte == END || quote.len == 1 => {
                    return Err(self.unterminated(template.start, quote, &format!("{letter}-string"), ""));
                }
                _ if self.is_at(quote) => return Ok(false),
                b'}' if in_character_name => {
                    self.at.offset += 1;
                    return Ok(false);
                }
                b'{' | b'}' if doubled && (byte == b'{' || template.fields == 0) => {
                    self.at.offset += 2;
                    return Ok(true);
                }
                b'{' => return self.begin_field().map(|()| false),
                b'}' => {
                    self.leave_text();
                    return Ok(false);
                }
                b'\\' => in_character_name |= self.template_escape(template.raw),
                _ => self.at.offset += 1,
            }
        }
    }

    /// Steps over an escape, and says whether it opens a `\N{name}`.
    fn template_escape(&mut self, raw: bool) -> bool {
        self.at.offset += 1;
        let escaped = self.peek();
        if !matches!(escaped, b'{' | b'}') {
            self.skip_escaped();
            return !raw && escaped == b'N' && self.eat(|byte| byte == b'{');
        }
        if !raw {
            let (message, as_error) = invalid_escape_words(&char::from(escaped).to_string());
            self.at.offset += 1;
            self.warn(message, Some(as_error));
            self.at.offset -= 1;
        }
        false
    }

    fn begin_field(&mut self) -> Result<()> {
        let template = self.template_mut();
        template.fields += 1;
        if template.fields > MAX_FIELDS {
            let letter = template.letter;
            return Err(self.invalid(format!("{letter}-string: expressions nested too deeply")));
        }
        self.leave_text();
        Ok(())
    }

    fn leave_text(&mut self) {
        let template = self.template_mut();
        template.in_text = false;
        template.in_format_spec = false;
    }
}
