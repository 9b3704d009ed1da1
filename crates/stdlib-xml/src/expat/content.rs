//! What is inside the root element.

use std::ops::Range;

use super::scan::{self, BRACKET, Instruction, MARKUP, NEWLINE, Reference, invalid, with_plain_newlines};
use super::{Code, Event, Phase, Reply, Role, Run, Step, Stop, Text};

struct OpenElement {
    written: Range<usize>,
    /// With its namespace in place of its prefix.
    reported: Range<usize>,
    /// How many bindings of prefixes there were before it.
    bindings: usize,
}

/// The elements that are open, with their names in one string.
#[derive(Default)]
pub struct Elements {
    names: String,
    open: Vec<OpenElement>,
}

impl Elements {
    pub fn depth(&self) -> usize {
        self.open.len()
    }
}

impl Run<'_> {
    #[inline]
    pub(super) fn content(&mut self, text: Text, at: usize) -> Step<usize> {
        match text.byte(at)? {
            b'<' => match text.byte(at + 1)? {
                b'/' => self.end_tag(text, at),
                b'?' => self.instruction(text, at),
                b'!' if text.byte(at + 2)? == b'-' => self.comment(text, at),
                b'!' => {
                    let end = b"[CDATA[".iter().try_fold(at + 2, |at, &byte| text.expect(at, byte))?;
                    self.state.phase = Phase::Cdata;
                    self.report(Event::StartCdataSection, &text.chars[at..end]).map(|()| end)
                }
                _ => self.start_tag(text, at),
            },
            b'&' => self.reference(text, at),
            b'\r' => self.carriage_return(text, at),
            _ => self.characters(text, at),
        }
    }

    fn carriage_return(&mut self, text: Text, at: usize) -> Step<usize> {
        // One in an entity came from a character reference, and stays.
        let is_literal = !self.state.expansions.is_empty();
        let end = at + 1 + usize::from(!is_literal && text.has(at + 1, "\n")?);
        self.report(Event::CharacterData(if is_literal { "\r" } else { "\n" }), &text.chars[at..end]).map(|()| end)
    }

    #[inline]
    fn report_characters(&mut self, text: Text, at: usize, end: usize) -> Step<usize> {
        // Expat hands over text that it has converted in pieces of this size.
        let most = if self.parser.source.is_converted() { 1024 } else { usize::MAX };
        let mut rest = if end > at { &text.chars[at..end] } else { return Err(invalid(at)) };
        while !rest.is_empty() {
            let data;
            (data, rest) = rest.split_at(rest.floor_char_boundary(most));
            self.report(Event::CharacterData(data), data)?;
        }
        Ok(end)
    }

    #[inline]
    fn characters(&mut self, text: Text, at: usize) -> Step<usize> {
        let stops = MARKUP | BRACKET | if self.sink.takes_lines_together() { 0 } else { NEWLINE };
        if stops & NEWLINE != 0 && text.byte(at)? == b'\n' {
            return self.report_characters(text, at, at + 1);
        }
        let mut end = text.until(at, stops);
        while text.bytes().get(end) == Some(&b']') {
            match text.has(end, "]]>") {
                Ok(true) => return Err(invalid(end + 2)),
                Ok(false) => end = text.until(end + 1, stops),
                Err(stop) if end == at => return Err(stop),
                Err(_) => break,
            }
        }
        self.report_characters(text, at, end)
    }

    pub(super) fn cdata(&mut self, text: Text, at: usize) -> Step<usize> {
        let mut end = match text.byte(at)? {
            b'\r' => return self.carriage_return(text, at),
            b'\n' => return self.report_characters(text, at, at + 1),
            b']' if text.has(at, "]]>")? => {
                self.state.phase = Phase::Content;
                return self.report(Event::EndCdataSection, "]]>").map(|()| at + 3);
            }
            b']' => at + 1,
            _ => at,
        };
        loop {
            end = text.until(end, MARKUP | BRACKET | NEWLINE);
            match text.bytes().get(end) {
                Some(b'<' | b'&') => end += 1,
                _ => return self.report_characters(text, at, end),
            }
        }
    }

    pub(super) fn comment(&mut self, text: Text, at: usize) -> Step<usize> {
        let (comment, end) = text.comment(at)?;
        self.report(Event::Comment(&with_plain_newlines(comment)), &text.chars[at..end]).map(|()| end)
    }

    pub(super) fn instruction(&mut self, text: Text, at: usize) -> Step<usize> {
        let (Instruction::Other { target, data }, end) = text.instruction(at)? else {
            let code = if self.state.phase == Phase::Epilog { Code::JunkAfterDocElement } else { Code::MisplacedXmlPi };
            return Err(Stop::Fault(code));
        };
        let data = &with_plain_newlines(data);
        self.report(Event::ProcessingInstruction { target, data }, &text.chars[at..end]).map(|()| end)
    }

    fn reference(&mut self, text: Text, at: usize) -> Step<usize> {
        let (reference, end) = text.reference(at)?;
        let source = &text.chars[at..end];
        let char = match reference {
            Reference::Char(char) => char.ok_or(Stop::Fault(Code::BadCharRef))?,
            Reference::Entity(name) => match scan::predefined(name) {
                Some(char) => char,
                None => return self.entity_reference(name, source).map(|()| end),
            },
        };
        self.report(Event::CharacterData(char.encode_utf8(&mut [0; 4])), source).map(|()| end)
    }

    fn entity_reference(&mut self, name: &str, source: &str) -> Step {
        let (parser, skipped) = (self.parser, Event::SkippedEntity { name, is_parameter: false });
        let Some(entity) = parser.dtd.general(name, parser.dtd.is_complete())? else {
            return self.report(skipped, source);
        };
        if entity.is_open.get() {
            Err(Stop::Fault(Code::RecursiveEntityRef))
        } else if entity.notation.is_some() {
            Err(Stop::Fault(Code::BinaryEntityRef))
        } else if entity.value.is_none() {
            let mut context = parser.namespaces.borrow().context();
            context.extend(self.state.expansions.iter().map(|open| format!("{}\x0c", open.entity.name)));
            entity.is_open.set(true);
            let is_handled = self.fetch(Some(&(context + name)), &entity.id);
            entity.is_open.set(false);
            if is_handled? { Ok(()) } else { self.pass(source) }
        } else if parser.settings.expands_entities.get() {
            self.expand(entity)
        } else {
            self.report(skipped, source)
        }
    }

    fn start_tag(&mut self, text: Text, at: usize) -> Step<usize> {
        let name_end = text.qualified_name(at + 1)?;
        let (is_empty, end) = self.state.attributes.scan(text, name_end)?;
        let (name, source) = (&text.chars[at + 1..name_end], &text.chars[at..end]);
        let bindings = self.parser.namespaces.borrow().len();
        self.gather_attributes(text, name)?;
        let Elements { names, open } = &mut self.state.elements;
        let written = names.len()..names.len() + name.len();
        names.push_str(name);
        let is_expanded = text.has_namespaces && self.parser.expand_name(name, true, names)?;
        let reported = if is_expanded { written.end..names.len() } else { written.clone() };
        open.push(OpenElement { written, reported: reported.clone(), bindings });
        let started = self.sink.event(Event::StartElement(&names[reported], &self.state.attributes))?;
        let unhandled = (started == Reply::Unhandled).then_some(source);
        if !is_empty {
            return unhandled.map_or(Ok(()), |source| self.pass(source)).map(|()| end);
        } else if unhandled.is_none() && self.state.expansions.is_empty() {
            self.parser.source.event.set(end);
        }
        self.close_element(unhandled).map(|()| end)
    }

    fn end_tag(&mut self, text: Text, at: usize) -> Step<usize> {
        let name_end = text.name_chars(text.name(at + 2)?, true);
        let end = text.expect(text.spaces(name_end), b'>')?;
        let (Elements { names, open }, floor) =
            (&self.state.elements, self.state.expansions.last().map_or(0, |it| it.depth));
        match open[floor..].last() {
            None => Err(Stop::Fault(Code::AsyncEntity)),
            Some(element) if names.as_bytes()[element.written.clone()] != text.bytes()[at + 2..name_end] => {
                Err(Stop::FaultAt(Code::TagMismatch, at + 2))
            }
            Some(_) => self.close_element(Some(&text.chars[at..end])).map(|()| end),
        }
    }

    /// `source` goes to the default handler if no other takes the end of the element.
    #[inline]
    fn close_element(&mut self, source: Option<&str>) -> Step {
        let Some(element) = self.state.elements.open.pop() else { return Ok(()) };
        let reply = self.sink.event(Event::EndElement(&self.state.elements.names[element.reported]))?;
        self.state.elements.names.truncate(element.written.start);
        source.filter(|_| reply == Reply::Unhandled).map_or(Ok(()), |source| self.pass(source))?;
        self.unbind(element.bindings)?;
        if self.state.elements.open.is_empty() && self.parser.role == Role::Document {
            self.state.phase = Phase::Epilog;
        }
        Ok(())
    }
}
