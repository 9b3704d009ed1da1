//! Splits source into tokens, on demand and a line at a time.
//!
//! A line is asked for only when a token needs it, so `tokenize` and interactive input never read ahead. Only the
//! methods that take a [`Feed`] move to another line.

mod numbers;
mod strings;
mod token;

use std::fmt;
use std::ops::Range;

use keelback_text::unicode;

use crate::{ErrorKind, Span, SyntaxError, Warning};
use strings::Template;
pub use token::{Token, TokenKind};

const MAX_INDENTS: usize = 100;
const MAX_BRACKETS: usize = 200;

/// What [`Tokenizer::peek`] gives past the end of the line. Source never holds this byte.
const END: u8 = 0;

/// Appends the next line of source, or nothing at the end. Only the last line may lack its newline.
pub type Feed<'a> = &'a mut dyn FnMut(&mut String);

#[derive(Clone, Copy, Debug, Default)]
pub struct TokenizerOptions {
    /// Give comments and blank lines too, and let pass what only a parser would mind.
    pub lossless: bool,
    pub type_comments: bool,
}

/// Why there is no next token. The parser and `tokenize` place all but the last of these differently.
#[derive(Clone, Debug)]
pub enum LexError {
    /// The source ends inside brackets or after a backslash.
    Eof,
    Dedent,
    Tabs,
    TooDeep,
    /// Something follows a backslash on its line.
    Continuation,
    Invalid(SyntaxError),
}

impl LexError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Dedent | Self::TooDeep => ErrorKind::Indentation,
            Self::Tabs => ErrorKind::Tab,
            _ => ErrorKind::Syntax,
        }
    }
}

impl fmt::Display for LexError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Eof => "unexpected EOF in multi-line statement",
            Self::Dedent => "unindent does not match any outer indentation level",
            Self::Tabs => "inconsistent use of tabs and spaces in indentation",
            Self::TooDeep => "too many levels of indentation",
            Self::Continuation => "unexpected character after line continuation character",
            Self::Invalid(error) => &error.message,
        })
    }
}

type Result<T = TokenKind> = std::result::Result<T, LexError>;

/// An indentation, measured with tabs of 8 and of 1. It is ambiguous if the two order lines differently.
#[derive(Clone, Copy, Default, PartialEq)]
struct Indentation {
    wide: usize,
    narrow: usize,
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub offset: usize,
    pub line: i32,
    pub line_start: usize,
}

impl Position {
    pub fn column(self) -> i32 {
        (self.offset - self.line_start) as i32
    }
}

#[derive(Default)]
pub struct Tokenizer {
    options: TokenizerOptions,
    /// All the source read so far.
    text: String,
    at: Position,
    line_end: usize,
    /// Where the current token starts.
    start: Position,
    exhausted: bool,
    /// The current line has had its indentation measured.
    mid_line: bool,
    /// The current line has nothing but a comment.
    blank: bool,
    indents: Vec<Indentation>,
    /// Indents (or, below zero, dedents) still to give.
    pending: i32,
    brackets: Vec<Position>,
    /// The f-strings and t-strings that are open, outermost first.
    templates: Vec<Template>,
    /// The comments inside those strings, which the text of a replacement field leaves out.
    pub(crate) template_comments: Vec<Range<usize>>,
    pub warnings: Vec<Warning>,
}

impl Tokenizer {
    /// `text` is the source, or as much of it as is known.
    pub fn new(text: String, options: TokenizerOptions) -> Self {
        Self { text, options, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn position(&self) -> Position {
        self.at
    }

    /// Where the last token started.
    pub fn token_start(&self) -> Position {
        self.start
    }

    /// Where the current line ends, after its newline.
    pub fn line_end(&self) -> usize {
        self.line_end
    }

    /// Whether it has looked for more source and found none.
    pub fn is_exhausted(&self) -> bool {
        self.exhausted
    }

    /// The innermost bracket that is not yet closed.
    pub fn open_bracket(&self) -> Option<Position> {
        self.brackets.last().copied()
    }

    pub fn bracket_depth(&self) -> usize {
        self.brackets.len()
    }

    pub fn in_template(&self) -> bool {
        !self.templates.is_empty()
    }

    /// Closes every open block, as the end of an interactive statement does.
    pub fn dedent_fully(&mut self) {
        self.pending -= self.indents.drain(..).len() as i32;
    }

    pub fn next(&mut self, feed: Feed<'_>) -> Result<Token> {
        if self.templates.last().is_some_and(Template::in_text)
            && let Some(token) = self.template_text(feed)?
        {
            return Ok(token);
        }
        loop {
            if !self.mid_line {
                self.indentation(feed)?;
            }
            if self.pending != 0 {
                let kind = if self.pending > 0 { TokenKind::Indent } else { TokenKind::Dedent };
                self.pending -= self.pending.signum();
                return Ok(self.placeless(kind));
            }
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c'));
            self.start = self.at;
            if self.peek() == b'#'
                && let Some(token) = self.comment()
            {
                return Ok(token);
            }
            if self.peek() == b'\r' {
                self.at.offset += 1;
            }
            let kind = match self.peek() {
                END => return self.end_of_source(),
                b'\n' => match self.newline() {
                    Some(kind) => kind,
                    None => continue,
                },
                b'\\' => {
                    self.continuation(feed)?;
                    continue;
                }
                b'0'..=b'9' => self.number()?,
                b'.' if self.peek_at(1).is_ascii_digit() => self.number()?,
                b'"' | b'\'' => self.string(feed)?,
                byte if is_name_byte(byte) => self.word(feed)?,
                _ => self.operator()?,
            };
            return Ok(self.token(kind));
        }
    }

    fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> u8 {
        self.rest().get(ahead).copied().unwrap_or(END)
    }

    /// What is left of the current line.
    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at.offset..self.line_end]
    }

    fn eat(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = wanted(self.peek());
        self.at.offset += usize::from(found);
        found
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.at.offset += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
    }

    /// The next byte, which may be the first of a new line.
    fn peek_across(&mut self, feed: Feed<'_>) -> u8 {
        if self.at.offset == self.line_end && !self.exhausted {
            if self.line_end == self.text.len() {
                feed(&mut self.text);
            }
            let rest = &self.text[self.line_end..];
            if rest.is_empty() {
                self.exhausted = true;
            } else {
                self.at = Position { offset: self.line_end, line: self.at.line + 1, line_start: self.line_end };
                self.line_end += rest.find('\n').map_or(rest.len(), |newline| newline + 1);
            }
        }
        self.peek()
    }

    fn token(&self, kind: TokenKind) -> Token {
        let (start, end) = (self.start, self.at);
        let span = Span { line: start.line, column: start.column(), end_line: end.line, end_column: end.column() };
        Token { kind, start: start.offset as u32, end: end.offset as u32, span }
    }

    pub(crate) fn placeless(&mut self, kind: TokenKind) -> Token {
        self.start = self.at;
        let token = self.token(kind);
        Token { span: Span { column: -1, end_column: -1, ..token.span }, ..token }
    }

    /// An error at the last character read.
    fn invalid(&self, message: impl Into<String>) -> LexError {
        self.invalid_at(self.at, message)
    }

    fn invalid_at(&self, at: Position, message: impl Into<String>) -> LexError {
        let column = self.text[at.line_start..self.text.ceil_char_boundary(at.offset)].chars().count() as i32 - 1;
        self.invalid_between(at, column, column, message)
    }

    fn invalid_between(&self, at: Position, column: i32, end_column: i32, message: impl Into<String>) -> LexError {
        let span = Span { line: at.line, column, end_line: at.line, end_column };
        let mut error = SyntaxError::of_kind(ErrorKind::Syntax, message, Some(span));
        error.text = self.text[at.line_start..].split('\n').next().map(str::to_owned);
        LexError::Invalid(error)
    }

    fn warn(&mut self, message: String, as_error: Option<String>) {
        let column = self.text[self.at.line_start..self.at.offset].chars().count() as i32 - 1;
        let span = Span { line: self.at.line, column, end_line: self.at.line, end_column: column };
        self.warnings.push(Warning { message, span, as_error });
    }

    /// Measures the start of a line, and opens or closes blocks to suit.
    fn indentation(&mut self, feed: Feed<'_>) -> Result<()> {
        self.mid_line = true;
        let mut found = Indentation::default();
        let mut before_backslash = 0;
        loop {
            found = match self.peek_across(feed) {
                b' ' => Indentation { wide: found.wide + 1, narrow: found.narrow + 1 },
                b'\t' => Indentation { wide: (found.wide / 8 + 1) * 8, narrow: found.narrow + 1 },
                b'\x0c' => Indentation::default(),
                b'\\' => {
                    if before_backslash == 0 {
                        before_backslash = found.wide;
                    }
                    self.continuation(feed)?;
                    continue;
                }
                _ => break,
            };
            self.at.offset += 1;
        }
        self.blank = matches!(self.peek(), b'#' | b'\n' | b'\r');
        if self.blank || !self.brackets.is_empty() {
            return Ok(());
        }
        if before_backslash != 0 {
            found = Indentation { wide: before_backslash, narrow: before_backslash };
        }
        self.indent_to(found).inspect_err(|_| self.at.offset = self.line_end)
    }

    fn indent_to(&mut self, found: Indentation) -> Result<()> {
        let current = self.indents.last().copied().unwrap_or_default();
        if found.wide > current.wide {
            if self.indents.len() + 1 >= MAX_INDENTS {
                return Err(LexError::TooDeep);
            } else if found.narrow <= current.narrow {
                return Err(LexError::Tabs);
            }
            self.indents.push(found);
            self.pending += 1;
            return Ok(());
        }
        while self.indents.pop_if(|open| found.wide < open.wide).is_some() {
            self.pending -= 1;
        }
        match self.indents.last().copied().unwrap_or_default() {
            open if open.wide != found.wide => Err(LexError::Dedent),
            open if open.narrow != found.narrow => Err(LexError::Tabs),
            _ => Ok(()),
        }
    }

    fn continuation(&mut self, feed: Feed<'_>) -> Result<()> {
        self.at.offset += 1;
        self.eat(|byte| byte == b'\r');
        let follows = self.peek();
        self.exhausted |= follows == END;
        self.at.offset = self.text.ceil_char_boundary(self.at.offset + 1);
        if follows != b'\n' {
            return Err(LexError::Continuation);
        }
        if self.peek_across(feed) == END { Err(LexError::Eof) } else { Ok(()) }
    }

    fn newline(&mut self) -> Option<TokenKind> {
        self.at.offset += 1;
        self.mid_line = false;
        if self.blank || !self.brackets.is_empty() {
            return self.options.lossless.then_some(TokenKind::BlankNewline);
        }
        Some(TokenKind::Newline)
    }

    fn end_of_source(&mut self) -> Result<Token> {
        self.exhausted = true;
        if self.brackets.is_empty() { Ok(self.placeless(TokenKind::End)) } else { Err(LexError::Eof) }
    }

    fn comment(&mut self) -> Option<Token> {
        self.skip_while(|byte| !matches!(byte, b'\n' | b'\r'));
        if self.in_template() {
            self.template_comments.push(self.start.offset..self.at.offset);
        }
        if self.options.type_comments
            && let Some(token) = self.type_comment()
        {
            return Some(token);
        }
        self.options.lossless.then(|| self.token(TokenKind::Comment))
    }

    /// The token is what follows `# type:`, or `# type: ignore`.
    fn type_comment(&mut self) -> Option<Token> {
        let comment = &self.text[self.start.offset + 1..self.at.offset];
        let body = comment.trim_start_matches([' ', '\t']).strip_prefix("type:")?.trim_start_matches([' ', '\t']);
        let is_word = |first: char| first.is_ascii_alphanumeric() || !first.is_ascii();
        let tag = body.strip_prefix("ignore").filter(|tag| !tag.starts_with(is_word));
        self.start.offset = self.at.offset - tag.unwrap_or(body).len();
        let kind = if tag.is_some() { TokenKind::TypeIgnore } else { TokenKind::TypeComment };
        // A type comment on a line of its own is followed by a newline token.
        self.blank &= kind == TokenKind::TypeIgnore;
        Some(self.token(kind))
    }

    /// A name, a keyword, or a string with a prefix.
    fn word(&mut self, feed: Feed<'_>) -> Result {
        self.skip_while(is_name_byte);
        if matches!(self.peek(), b'"' | b'\'')
            && let Some(kind) = self.prefixed_string(feed)?
        {
            return Ok(kind);
        }
        let word = &self.text[self.start.offset..self.at.offset];
        if word.is_ascii() || self.options.lossless {
            return Ok(TokenKind::word(word.as_bytes()));
        }
        let allowed = |index, c: char| match index {
            0 => unicode::is_identifier_start(c.into()),
            _ => unicode::is_identifier_continue(c.into()),
        };
        let Some((index, character)) = word.char_indices().find(|&(index, c)| !allowed(index, c)) else {
            return Ok(TokenKind::Name);
        };
        self.at.offset = self.start.offset + index + character.len_utf8();
        Err(self.invalid_character(character))
    }

    fn invalid_character(&self, character: char) -> LexError {
        let code = u32::from(character);
        self.invalid(if unicode::is_printable(code) {
            format!("invalid character '{character}' (U+{code:04X})")
        } else {
            format!("invalid non-printable character U+{code:04X}")
        })
    }

    fn operator(&mut self) -> Result {
        let first = self.peek();
        if first == b':' && self.templates.last_mut().is_some_and(Template::begin_format_spec) {
            self.at.offset += 1;
            return Ok(TokenKind::Colon);
        }
        let longest = (1..=3).rev().find_map(|len| Some((len, TokenKind::operator(self.rest().get(..len)?)?)));
        let (len, kind) = longest.unwrap_or((1, TokenKind::Unknown));
        self.at.offset += len;
        match first {
            b'(' | b'[' | b'{' => self.open()?,
            b')' | b']' | b'}' => self.close(first.into())?,
            _ if first.is_ascii_control() => return Err(self.invalid_character(first.into())),
            _ => {}
        }
        Ok(kind)
    }

    fn open(&mut self) -> Result<()> {
        if self.brackets.len() >= MAX_BRACKETS {
            return Err(self.invalid("too many nested parentheses"));
        }
        self.brackets.push(self.start);
        if let Some(template) = self.templates.last_mut() {
            template.brackets += 1;
        }
        Ok(())
    }

    fn close(&mut self, closing: char) -> Result<()> {
        let template = self.templates.last().copied();
        let unmatched_in = |template: Template| format!("{}-string: unmatched '{closing}'", template.letter);
        if let Some(template) = template.filter(|template| template.brackets == 0 && closing == '}') {
            return Err(self.invalid(format!("{}-string: single '}}' is not allowed", template.letter)));
        }
        match self.brackets.pop().map(|at| (at.line, char::from(self.text.as_bytes()[at.offset]))) {
            _ if self.options.lossless => {}
            None => return Err(self.invalid(format!("unmatched '{closing}'"))),
            Some((_, opening)) if matches!((opening, closing), ('(', ')') | ('[', ']') | ('{', '}')) => {}
            Some((line, opening)) => {
                if let Some(template) = template.filter(|template| opening == '{' && template.directly_in_field()) {
                    return Err(self.invalid(unmatched_in(template)));
                }
                let place = if line == self.at.line { String::new() } else { format!(" on line {line}") };
                return Err(self.invalid(format!(
                    "closing parenthesis '{closing}' does not match opening parenthesis '{opening}'{place}"
                )));
            }
        }
        match self.templates.last_mut() {
            Some(&mut template) if template.brackets == 0 => return Err(self.invalid(unmatched_in(template))),
            Some(template) => template.close_bracket(closing),
            None => {}
        }
        Ok(())
    }
}

/// Whether the byte can be part of a name. Characters beyond ASCII are checked once the name is whole.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
