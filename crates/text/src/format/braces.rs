//! `str.format` templates. Parsing is lazy, so errors come in the order of the text.

use super::spec::push_digit;
use crate::error::invalid;
use crate::{Result, Text, Wtf8, unicode};

/// Literal text and the field that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    pub literal: &'a Wtf8,
    pub field: Option<Field<'a>>,
}

/// `{name!conversion:spec}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: &'a Wtf8,
    pub conversion: Option<u32>,
    pub spec: &'a Wtf8,
}

impl Field<'_> {
    #[inline(always)]
    pub fn spec_has_fields(&self) -> bool {
        crate::scan::find_byte(self.spec.raw(), b'{').is_some()
    }
}

/// Takes literal text and a bare `{}` off the front of `template`, if those come next.
#[inline(always)]
pub fn next_bare_field<'a>(template: &mut &'a Wtf8) -> Option<&'a Wtf8> {
    let text = *template;
    let at = text.raw().iter().position(|byte| matches!(byte, b'{' | b'}'))?;
    *template = text.raw()[at..].starts_with(b"{}").then(|| &text[at + 2..])?;
    Some(&text[..at])
}

/// Takes the next piece off the front of `template`.
#[inline(always)]
pub fn next_piece<'a>(template: &mut &'a Wtf8) -> Result<Option<Piece<'a>>> {
    let text = std::mem::take(template);
    let Some(at) = text.raw().iter().position(|byte| matches!(byte, b'{' | b'}')) else {
        return Ok((!text.is_empty()).then_some(Piece { literal: text, field: None }));
    };
    match text.raw()[at..] {
        [first, second, ..] if first == second => {
            *template = &text[at + 2..];
            Ok(Some(Piece { literal: &text[..at + 1], field: None }))
        }
        [b'}', ..] => invalid("Single '}' encountered in format string"),
        [_] => invalid("Single '{' encountered in format string"),
        _ => {
            let (field, rest) = field(&text[at + 1..])?;
            *template = rest;
            Ok(Some(Piece { literal: &text[..at], field: Some(field) }))
        }
    }
}

#[inline(always)]
fn field(text: &Wtf8) -> Result<(Field<'_>, &Wtf8)> {
    let bytes = text.raw();
    let mut at = 0;
    loop {
        match bytes.get(at) {
            None => return invalid("expected '}' before end of string"),
            Some(b'{') => return invalid("unexpected '{' in field name"),
            Some(b'[') => at += bytes[at..].iter().take_while(|&&byte| byte != b']').count(),
            Some(b'}' | b':' | b'!') => break,
            Some(_) => at += 1,
        }
    }
    let mut field = Field { name: &text[..at], conversion: None, spec: Wtf8::new("") };
    if bytes[at] == b'!' {
        if at + 1 == bytes.len() {
            return invalid("end of string while looking for conversion specifier");
        }
        let (conversion, size) = text.unit_at(at + 1);
        field.conversion = Some(conversion).filter(|&unit| unit != 0);
        at += 1 + size;
        if !matches!(bytes.get(at), None | Some(b'}' | b':')) {
            return invalid("expected ':' after conversion specifier");
        }
    }
    let mut depth = 1;
    for end in at..bytes.len() {
        depth += i64::from(bytes[end] == b'{') - i64::from(bytes[end] == b'}');
        if depth == 0 {
            field.spec = &text[end.min(at + 1)..end];
            return Ok((field, &text[end + 1..]));
        }
    }
    invalid("unmatched '{' in format spec")
}

/// What selects an argument or an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Index(usize),
    Name(&'a Wtf8),
}

impl<'a> Key<'a> {
    #[inline(always)]
    fn new(text: &'a Wtf8) -> Result<Self> {
        let mut index = 0;
        for unit in text.units() {
            let Some(digit) = unicode::decimal_value(unit) else { return Ok(Self::Name(text)) };
            index = push_digit(index, digit)?;
        }
        Ok(if text.is_empty() { Self::Name(text) } else { Self::Index(index) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accessor<'a> {
    Attribute(&'a Wtf8),
    Item(Key<'a>),
}

#[inline(always)]
fn split_at_accessor(text: &Wtf8) -> (&Wtf8, &Wtf8) {
    let end = text.raw().iter().take_while(|byte| !matches!(byte, b'.' | b'[')).count();
    (&text[..end], &text[end..])
}

/// Splits a field name into the argument's key, which may be an empty name, and its accessors.
#[inline(always)]
pub fn split_name(name: &Wtf8) -> Result<(Key<'_>, &Wtf8)> {
    let (first, accessors) = split_at_accessor(name);
    Ok((Key::new(first)?, accessors))
}

/// Takes the next `.attribute` or `[key]` off the front of `accessors`.
#[inline(always)]
pub fn next_accessor<'a>(accessors: &mut &'a Wtf8) -> Result<Option<Accessor<'a>>> {
    let text = std::mem::take(accessors);
    let (name, rest) = match text.raw().first() {
        None => return Ok(None),
        Some(b'.') => split_at_accessor(&text[1..]),
        Some(b'[') => match memchr::memchr(b']', text.raw()) {
            Some(end) => (&text[1..end], &text[end + 1..]),
            None => return invalid("Missing ']' in format string"),
        },
        Some(_) => return invalid("Only '.' or '[' may follow ']' in format field specifier"),
    };
    if name.is_empty() {
        return invalid("Empty attribute in format string");
    }
    *accessors = rest;
    Ok(Some(if text.raw()[0] == b'.' { Accessor::Attribute(name) } else { Accessor::Item(Key::new(name)?) }))
}
