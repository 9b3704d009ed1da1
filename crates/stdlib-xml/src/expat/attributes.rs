//! The attributes of a start tag: finding them, normalising their values, and adding the defaults.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::dtd::Entity;
use super::scan::{self, IN_ATTRIBUTE, MARKUP, NEWLINE, Reference, invalid};
use super::{Code, Run, Step, Stop, Text};

/// An attribute in the text of its tag.
#[derive(Clone)]
struct Written {
    name: Range<usize>,
    value: Range<usize>,
    /// Its value has no references, and no white space but spaces.
    is_plain: bool,
}

/// The names and values for one element, in one string.
#[derive(Default)]
pub struct Attributes {
    written: Vec<Written>,
    text: String,
    pairs: Vec<(Range<usize>, Range<usize>)>,
    /// How many were in the tag. The rest are defaults.
    specified: usize,
}

/// The first of `count` names that has occurred before.
fn repeated<'a>(count: usize, name: impl Fn(usize) -> &'a str) -> Option<usize> {
    if count <= 16 {
        return (1..count).find(|&later| (0..later).any(|earlier| name(earlier) == name(later)));
    }
    let mut seen = HashSet::new();
    (0..count).find(|&index| !seen.insert(name(index)))
}

impl Attributes {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    pub fn specified(&self) -> usize {
        self.specified
    }

    pub fn size(&self) -> usize {
        self.text.capacity()
    }

    /// Reads the rest of a start tag, after its name. Tells whether the element is empty too.
    #[inline]
    pub(super) fn scan(&mut self, text: Text, mut at: usize) -> Step<(bool, usize)> {
        self.written.clear();
        loop {
            let start = text.spaces(at);
            match text.byte(start)? {
                b'>' => return Ok((false, start + 1)),
                b'/' => return Ok((true, text.expect(start + 1, b'>')?)),
                _ if start == at => return Err(invalid(at)),
                _ => {}
            }
            let name = start..text.qualified_name(start)?;
            let opening = text.spaces(text.expect(text.spaces(name.end), b'=')?);
            let (quote @ (b'"' | b'\''), mut is_plain) = (text.byte(opening)?, true) else {
                return Err(invalid(opening));
            };
            at = opening + 1;
            loop {
                let (found, byte) = text.find(at, MARKUP | NEWLINE | IN_ATTRIBUTE)?;
                at = if byte == b'&' { text.reference(found)?.1 } else { found + 1 };
                match byte {
                    _ if byte == quote => break,
                    b'<' => return Err(invalid(found)),
                    b'"' | b'\'' => {}
                    _ => is_plain = false,
                }
            }
            self.written.push(Written { name, value: opening + 1..at - 1, is_plain });
        }
    }

    #[inline]
    fn add(&mut self, piece: &str) -> Range<usize> {
        self.text.push_str(piece);
        self.text.len() - piece.len()..self.text.len()
    }
}

/// Trims spaces and merges their runs, as is done for every type of attribute but CDATA.
pub fn collapsed(value: &str) -> String {
    value.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Run<'_> {
    /// Fills in `state.attributes` for the tag that has just been scanned, and binds the prefixes that it declares.
    #[inline]
    pub(super) fn gather_attributes(&mut self, text: Text, element: &str) -> Step {
        let (declared, attributes) = (self.parser.dtd.attributes_of(element), &mut self.state.attributes);
        attributes.text.clear();
        attributes.pairs.clear();
        attributes.specified = 0;
        let written = &attributes.written;
        if written.is_empty() && declared.is_none() {
            return Ok(());
        } else if let Some(index) = repeated(written.len(), |index| &text.chars[written[index].name.clone()]) {
            return Err(Stop::FaultAt(Code::DuplicateAttribute, written[index].name.start));
        }
        for index in 0..written.len() {
            let Written { name, value, is_plain } = self.state.attributes.written[index].clone();
            let (name, start) = (&text.chars[name], self.state.attributes.text.len());
            if is_plain {
                self.state.attributes.add(&text.chars[value]);
            } else {
                self.normalise(
                    Text { chars: &text.chars[..value.end], ..text },
                    value.start,
                    self.parser.dtd.is_complete(),
                )?;
            }
            if declared.as_ref().is_some_and(|declared| declared.is_tokenised(name)) {
                let value = collapsed(&self.state.attributes.text.split_off(start));
                self.state.attributes.add(&value);
            }
            self.keep(name, start)?;
        }
        self.state.attributes.specified = self.state.attributes.pairs.len();
        if let Some(declared) = declared.filter(|declared| !declared.defaults.is_empty()) {
            self.sink.check()?;
            let given: HashSet<_> =
                self.state.attributes.written.iter().map(|it| &text.chars[it.name.clone()]).collect();
            for (name, value) in declared.defaults.iter().filter(|(name, _)| !given.contains(name.as_str())) {
                let start = self.state.attributes.add(value).start;
                self.keep(name, start)?;
            }
        }
        if text.has_namespaces { self.expand_attribute_names() } else { Ok(()) }
    }

    /// Takes the text from `start` on as an attribute's value, or as the namespace that it declares.
    #[inline]
    fn keep(&mut self, name: &str, start: usize) -> Step {
        let attributes = &mut self.state.attributes;
        let declaration = name.strip_prefix("xmlns").filter(|_| self.parser.separator.is_some());
        if let Some(prefix) =
            declaration.and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix(':') })
        {
            let uri = attributes.text.split_off(start);
            return self.bind(prefix, &uri);
        }
        let value = start..attributes.text.len();
        let name = attributes.add(name);
        attributes.pairs.push((name, value));
        Ok(())
    }

    fn expand_attribute_names(&mut self) -> Step {
        let (Attributes { text, pairs, .. }, mut expanded) = (&mut self.state.attributes, String::new());
        // Without their prefixes, which do not tell names apart.
        let mut identities = Vec::new();
        for (name, _) in pairs {
            let Some(colon) = text[name.clone()].bytes().position(|byte| byte == b':') else { continue };
            expanded.clear();
            self.parser.expand_name(&text[name.clone()], false, &mut expanded)?;
            *name = text.len()..text.len() + expanded.len();
            text.push_str(&expanded);
            self.parser.hold(text.len())?;
            identities.push(name.start..name.end - self.parser.prefix_separator().map_or(0, |it| it.len() + colon));
        }
        repeated(identities.len(), |index| &text[identities[index].clone()])
            .map_or(Ok(()), |_| Err(Stop::Fault(Code::DuplicateAttribute)))
    }

    /// The value of a default in the DTD.
    pub(super) fn default_value(&mut self, literal: Text, must_be_declared: bool) -> Step<String> {
        self.state.attributes.text.clear();
        self.normalise(literal, 0, must_be_declared).map(|()| std::mem::take(&mut self.state.attributes.text))
    }

    /// Adds the value that is the rest of `outer`, with references replaced and each white space as a space.
    fn normalise(&mut self, outer: Text, mut outer_at: usize, must_be_declared: bool) -> Step {
        let mut nested: Vec<(Rc<Entity>, usize)> = Vec::new();
        loop {
            let (entity, at) = match nested.last_mut() {
                Some((entity, at)) => (Some(entity.clone()), at),
                None => (None, &mut outer_at),
            };
            let chars = entity.as_ref().and_then(|entity| entity.value.as_deref()).unwrap_or(outer.chars);
            let (text, out) = (Text { chars, is_final: true, ..outer }, &mut self.state.attributes.text);
            let found = text.until(*at, MARKUP | NEWLINE | IN_ATTRIBUTE);
            keelback_core::refusably(|| out.try_reserve(found - *at + 4)).map_err(|_| Stop::Fault(Code::NoMemory))?;
            out.push_str(&chars[*at..found]);
            *at = found + 1;
            let fault = |code| if entity.is_none() { Stop::FaultAt(code, found) } else { Stop::Fault(code) };
            match text.bytes()[found..] {
                [] => match nested.pop() {
                    Some((entity, _)) => entity.is_open.set(false),
                    None => return Ok(()),
                },
                [b'\r', b'\n', ..] if entity.is_none() => {}
                [b'\t' | b'\n' | b'\r', ..] => out.push(' '),
                [quote @ (b'"' | b'\''), ..] => out.push(quote.into()),
                [b'&', ..] => {
                    let reference;
                    (reference, *at) = text.reference(found).map_err(|stop| match stop {
                        Stop::FaultAt(..) if entity.is_none() => stop,
                        _ => fault(Code::InvalidToken),
                    })?;
                    match reference {
                        Reference::Char(char) => out.push(char.ok_or_else(|| fault(Code::BadCharRef))?),
                        Reference::Entity(name) if let Some(char) = scan::predefined(name) => out.push(char),
                        Reference::Entity(name) => match self.parser.dtd.general(name, must_be_declared)? {
                            None => {}
                            Some(inner) if inner.is_open.get() => return Err(fault(Code::RecursiveEntityRef)),
                            Some(inner) if inner.notation.is_some() => return Err(fault(Code::BinaryEntityRef)),
                            Some(inner) if inner.value.is_none() => {
                                return Err(fault(Code::AttributeExternalEntityRef));
                            }
                            Some(inner) => {
                                self.open(&inner)?;
                                nested.push((inner, 0));
                            }
                        },
                    }
                }
                _ => return Err(fault(Code::InvalidToken)),
            }
        }
    }
}
