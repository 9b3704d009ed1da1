//! What is outside the root element: the XML declaration, and all that lies between the declarations of the DTD.

use super::dtd::ExternalId;
use super::scan::{Instruction, is_space};
use super::tokens::Token;
use super::{Code, Event, ParameterEntities, Phase, Reply, Role, Run, Step, Stop, Text};

/// A name and a value in an XML declaration, with their offsets.
struct Setting<'a> {
    name: (&'a str, usize),
    value: (&'a str, usize),
}

/// Reads the next setting, unless only white space is left. An error is its offset.
fn setting<'a>(text: Text<'a>, at: &mut usize) -> Result<Option<Setting<'a>>, usize> {
    let (bytes, start) = (text.bytes(), text.spaces(*at));
    let skip =
        |from: usize, is_part: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|byte| is_part(byte)).count();
    if start == bytes.len() {
        return Ok(None);
    }
    let name_end = skip(start, |&byte| byte.is_ascii() && byte != b'=' && !is_space(byte));
    let equals = text.spaces(name_end);
    if start == *at || name_end == start || bytes.get(equals) != Some(&b'=') {
        return Err(if start == *at { start } else { equals });
    }
    let opening = text.spaces(equals + 1);
    let quote = bytes.get(opening).filter(|quote| matches!(quote, b'"' | b'\'')).ok_or(opening)?;
    let closing = skip(opening + 1, |byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
    *at = if bytes.get(closing) == Some(quote) { closing + 1 } else { return Err(closing) };
    Ok(Some(Setting {
        name: (&text.chars[start..name_end], start),
        value: (&text.chars[opening + 1..closing], opening + 1),
    }))
}

/// The version, encoding and standalone settings. An entity's declaration needs the second, and a document's the first.
fn settings(text: Text<'_>, mut at: usize, is_document: bool) -> Result<[Option<(&str, usize)>; 3], usize> {
    let is_version = |value: &str| value.strip_prefix("1.").is_some_and(|minor| minor.parse::<u64>().is_ok());
    let (mut found, mut next) = ([None; 3], setting(text, &mut at)?);
    for (index, name) in ["version", "encoding", "standalone"].into_iter().enumerate() {
        let is_required = index == usize::from(!is_document);
        match next.take_if(|next| next.name.0 == name && (is_document || name != "standalone")) {
            Some(Setting { value: (value, offset), .. }) => {
                let is_valid = match name {
                    "version" => is_version(value),
                    "encoding" => value.starts_with(|first: char| first.is_ascii_alphabetic()),
                    _ => matches!(value, "yes" | "no"),
                };
                found[index] = if is_valid { Some((value, offset)) } else { return Err(offset) };
                let rest = text.spaces(at);
                next = setting(text, &mut at).map_err(|offset| if name == "standalone" { rest } else { offset })?;
            }
            None if is_required => return Err(next.map_or(text.chars.len(), |next| next.name.1)),
            None => {}
        }
    }
    next.map_or(Ok(found), |next| Err(next.name.1))
}

impl Run<'_> {
    pub(super) fn start(&mut self, text: Text, at: usize) -> Step<usize> {
        const BYTE_ORDER_MARK: &str = "\u{feff}";
        if text.chars[at..].starts_with(BYTE_ORDER_MARK) && self.parser.position().byte == 0 {
            return Ok(at + BYTE_ORDER_MARK.len());
        }
        let instruction = text.has(at, "<?xml")?.then(|| text.instruction(at)).transpose()?;
        self.state.phase = match self.parser.role {
            Role::Document => Phase::BeforeDoctype,
            Role::Entity => Phase::Content,
            Role::Subset => Phase::Declarations,
        };
        let Some((Instruction::XmlDeclaration, end)) = instruction else { return Ok(at) };
        let is_document = self.parser.is_root();
        let [version, encoding, standalone] =
            settings(Text { chars: &text.chars[..end - 2], ..text }, at + 5, is_document)
                .map_err(|at| Stop::FaultAt(if is_document { Code::XmlDecl } else { Code::TextDecl }, at))?;
        let (standalone, reading) =
            (standalone.map(|(value, _)| value == "yes"), &self.parser.settings.parameter_entities);
        if standalone == Some(true) {
            self.parser.dtd.is_standalone.set(true);
            reading.update(|when| if when == ParameterEntities::Always { when } else { ParameterEntities::Never });
        }
        let event = Event::XmlDecl { version: version.map(|it| it.0), encoding: encoding.map(|it| it.0), standalone };
        self.report(event, &text.chars[at..end])?;
        let Some((name, offset)) = encoding else { return Ok(end) };
        self.state.decoder.declare(name, self.sink).map(|()| end).map_err(|stop| match stop {
            Stop::Fault(code) => Stop::FaultAt(code, offset),
            stop => stop,
        })
    }

    pub(super) fn outside_root(&mut self, text: Text, at: usize) -> Step<usize> {
        let ((token, end), phase) = (text.token(at)?, self.state.phase);
        let (source, is_external) = (&text.chars[at..end], self.parser.role == Role::Subset);
        match (phase, token) {
            (_, Token::Space) => self.pass(source)?,
            (Phase::ClosingDoctype, Token::Punctuation(b'>')) => {
                if !self.close_doctype()? {
                    self.pass(source)?;
                }
            }
            (Phase::ClosingDoctype, _) => return Err(Stop::Fault(Code::Syntax)),
            (_, Token::Comment) => return self.comment(text, at),
            (_, Token::Instruction) => return self.instruction(text, at),
            (Phase::Epilog, _) => return Err(Stop::Fault(Code::JunkAfterDocElement)),
            (Phase::BeforeDoctype | Phase::AfterDoctype, Token::StartTag) => {
                self.read_external_subset(&ExternalId::default())?;
                self.state.phase = Phase::Content;
                return Ok(at);
            }
            (Phase::BeforeDoctype, Token::Declaration) if source == "<!DOCTYPE" => return self.declaration(text, at),
            (Phase::Declarations, Token::Declaration) if source != "<!DOCTYPE" => return self.declaration(text, at),
            (Phase::Declarations, Token::Reference) => self.parameter_reference(source)?,
            (Phase::Declarations, Token::OpenSection) if is_external => return self.declaration(text, at),
            (Phase::Declarations, Token::CloseSection) if self.state.sections > 0 => {
                self.state.sections -= 1;
                self.pass(source)?;
            }
            (Phase::Declarations, Token::Punctuation(b']')) if !is_external && self.state.expansions.is_empty() => {
                self.state.phase = Phase::ClosingDoctype;
                if !self.state.reports_doctype {
                    self.pass(source)?;
                }
            }
            (_, Token::Reference) => return Err(Stop::Fault(Code::ParamEntityRef)),
            _ => return Err(Stop::Fault(Code::Syntax)),
        }
        Ok(end)
    }

    /// Tells whether a handler took the end.
    pub(super) fn close_doctype(&mut self) -> Step<bool> {
        self.state.phase = Phase::AfterDoctype;
        let id = std::mem::take(&mut self.state.doctype);
        self.read_external_subset(&id)?;
        self.offer(Event::EndDoctypeDecl)
    }

    pub(super) fn reads_parameter_entities(&self) -> bool {
        self.parser.settings.parameter_entities.get() != ParameterEntities::Never
    }

    /// Lets the handler refuse a document that depends on declarations from outside.
    pub(super) fn check_standalone(&mut self) -> Step {
        let is_refused =
            !self.parser.dtd.is_standalone.get() && self.sink.event(Event::NotStandalone)? == Reply::Refused;
        if is_refused { Err(Stop::Fault(Code::NotStandalone)) } else { Ok(()) }
    }

    fn read_external_subset(&mut self, id: &ExternalId) -> Step {
        let (parser, dtd) = (self.parser, &self.parser.dtd);
        if !parser.uses_foreign_dtd.take() && id.system.is_none() {
            return Ok(());
        }
        let had_references = dtd.has_references.replace(true);
        dtd.was_read.set(false);
        let id = ExternalId { base: parser.settings.base.borrow().clone(), ..id.clone() };
        if self.reads_parameter_entities() && self.fetch(None, &id)? {
            if dtd.was_read.get() {
                return self.check_standalone();
            }
            dtd.has_references.set(had_references);
        }
        Ok(())
    }

    /// Whether an entity that the DTD itself refers to must have been declared.
    pub(super) fn is_strict_in_dtd(&self) -> bool {
        let dtd = &self.parser.dtd;
        let is_plain =
            if dtd.is_standalone.get() { self.state.expansions.is_empty() } else { !dtd.has_references.get() };
        self.parser.is_root() && is_plain
    }

    /// A reference between declarations.
    fn parameter_reference(&mut self, source: &str) -> Step {
        let (dtd, name) = (&self.parser.dtd, &source[1..source.len() - 1]);
        dtd.has_references.set(true);
        if !self.reads_parameter_entities() {
            dtd.note_gap();
            return self.check_standalone().and_then(|()| self.pass(source));
        }
        let Some(entity) = dtd.parameter(name, self.is_strict_in_dtd())? else {
            dtd.note_gap();
            return self.report(Event::SkippedEntity { name, is_parameter: true }, source);
        };
        if entity.value.is_some() {
            return self.expand(entity);
        } else if entity.is_open.replace(true) {
            return Err(Stop::Fault(Code::RecursiveEntityRef));
        }
        dtd.was_read.set(false);
        let is_handled = self.fetch(None, &entity.id);
        entity.is_open.set(false);
        if !is_handled? {
            self.pass(source)?;
        }
        if !dtd.was_read.get() {
            dtd.note_gap();
            return Ok(());
        }
        self.check_standalone()
    }
}
