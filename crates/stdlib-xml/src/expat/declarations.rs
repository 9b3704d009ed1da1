//! The declarations of a DTD. Each is read whole before it has any effect.

use std::rc::Rc;

use super::attributes::collapsed;
use super::dtd::{Entity, ExternalId, Model};
use super::scan::{self, Reference};
use super::tokens::Token;
use super::{Code, Event, Phase, Run, Step, Stop, Text};

#[derive(Clone)]
struct Word {
    token: Token,
    text: Rc<str>,
    /// Its offset, unless it came from a parameter entity.
    at: Option<usize>,
}

impl Word {
    fn fault(&self, code: Code, offset: usize) -> Stop {
        self.at.map_or(Stop::Fault(code), |at| Stop::FaultAt(code, at + offset))
    }

    fn unexpected(&self) -> Stop {
        self.fault(Code::Syntax, 0)
    }

    fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// The text without its quantifier, and that quantifier's number.
    fn quantified(&self) -> (&str, u8) {
        let quantifier = ['?', '*', '+'].iter().position(|&mark| self.text.ends_with(mark));
        quantifier.map_or((&self.text, 0), |index| (&self.text[..self.text.len() - 1], index as u8 + 1))
    }

    fn name(&self) -> Step<&str> {
        if self.token == Token::Name && self.quantified().1 == 0 { Ok(&self.text) } else { Err(self.unexpected()) }
    }

    /// What is between the quotation marks.
    fn literal(&self) -> Step<&str> {
        if self.token == Token::Literal { Ok(&self.text[1..self.text.len() - 1]) } else { Err(self.unexpected()) }
    }

    /// Moves an error from the inside of a literal to its place in the text.
    fn locate(&self, stop: Stop) -> Stop {
        match stop {
            Stop::FaultAt(code, offset) => self.fault(code, offset + 1),
            Stop::Fault(code) => self.fault(code, 0),
            Stop::Incomplete => self.fault(Code::InvalidToken, 1),
            Stop::Aborted => stop,
        }
    }
}

struct Attribute {
    name: Word,
    kind: String,
    default: Option<Word>,
    is_required: bool,
    last: Option<usize>,
}

/// Reads the words of one declaration.
struct Reader<'r, 'a, 't> {
    run: &'r mut Run<'a>,
    text: Text<'t>,
    at: usize,
    /// The parameter entities that are being read, each with its offset.
    nested: Vec<(Rc<Entity>, usize)>,
    /// Every token so far, for the default handler.
    seen: Vec<Rc<str>>,
}

impl Drop for Reader<'_, '_, '_> {
    fn drop(&mut self) {
        self.nested.iter().for_each(|(entity, _)| entity.is_open.set(false));
    }
}

impl Run<'_> {
    /// From `<!`.
    pub(super) fn declaration(&mut self, text: Text, at: usize) -> Step<usize> {
        let mut reader = Reader { run: self, text, at, nested: Vec::new(), seen: Vec::new() };
        let opening = reader.next()?;
        let is_handled = match &*opening.text {
            "<!DOCTYPE" => reader.doctype()?,
            "<!ENTITY" => reader.entity()?,
            "<!ATTLIST" => reader.attribute_list()?,
            "<!ELEMENT" => reader.element()?,
            "<!NOTATION" => reader.notation()?,
            "<![" => reader.section()?,
            _ => return Err(opening.unexpected()),
        };
        if !is_handled {
            std::mem::take(&mut reader.seen).iter().try_for_each(|source| reader.run.pass(source))?;
        }
        let is_whole =
            reader.nested.iter().all(|(entity, at)| entity.value.iter().all(|value| value[*at..].trim().is_empty()));
        if is_whole { Ok(reader.at) } else { Err(Stop::Fault(Code::IncompletePe)) }
    }
}

/// Each declaration's method tells whether a handler took it.
impl Reader<'_, '_, '_> {
    /// The next token that is not white space.
    fn next(&mut self) -> Step<Word> {
        loop {
            let word = match self.nested.last_mut() {
                Some((entity, at)) => {
                    let chars = entity.value.as_deref().unwrap_or_default();
                    if *at == chars.len() {
                        entity.is_open.set(false);
                        self.nested.pop();
                        continue;
                    }
                    let scanned = Text { chars, is_final: true, ..self.text }.token(*at);
                    let (token, end) = scanned.map_err(|_| Stop::Fault(Code::InvalidToken))?;
                    Word { token, text: chars[std::mem::replace(at, end)..end].into(), at: None }
                }
                None => {
                    let (start, (token, end)) = (self.at, self.text.token(self.at).map_err(|stop| self.at_end(stop))?);
                    self.at = end;
                    Word { token, text: self.text.chars[start..end].into(), at: Some(start) }
                }
            };
            match word.token {
                Token::Reference => self.enter(&word)?,
                Token::Space => self.seen.push(word.text),
                _ => {
                    self.seen.push(word.text.clone());
                    return Ok(word);
                }
            }
        }
    }

    /// Says what is wrong with a source that ends inside a declaration.
    fn at_end(&self, stop: Stop) -> Stop {
        if !matches!(stop, Stop::Incomplete) || !self.text.is_final || !self.run.state.expansions.is_empty() {
            return stop;
        }
        let between_tokens = if self.run.parser.is_root() { Code::NoElements } else { Code::IncompletePe };
        Stop::FaultAt(if self.at == self.text.chars.len() { between_tokens } else { Code::UnclosedToken }, self.at)
    }

    /// The internal entity that a reference inside a declaration names, now open. Any other leaves a gap.
    fn open(&mut self, name: &str) -> Step<Option<Rc<Entity>>> {
        let dtd = &self.run.parser.dtd;
        let entity = dtd.parameter(name, false)?.filter(|entity| entity.value.is_some());
        match &entity {
            Some(entity) => self.run.open(entity)?,
            None => dtd.note_gap(),
        }
        Ok(entity)
    }

    fn enter(&mut self, reference: &Word) -> Step {
        if self.run.parser.is_root() {
            return Err(reference.fault(Code::ParamEntityRef, 0));
        }
        let entity = self.open(&reference.text[1..reference.text.len() - 1])?;
        self.nested.extend(entity.map(|entity| (entity, 0)));
        Ok(())
    }

    fn expect(&mut self, text: &str) -> Step<Word> {
        self.next().and_then(|word| if word.is(text) { Ok(word) } else { Err(word.unexpected()) })
    }

    /// Gives the next event this position.
    fn mark(&self, at: Option<usize>) {
        at.filter(|_| self.run.state.expansions.is_empty()).inspect(|&at| self.run.parser.source.event.set(at));
    }

    fn base(&self) -> ExternalId {
        ExternalId { base: self.run.parser.settings.base.borrow().clone(), ..ExternalId::default() }
    }

    /// From SYSTEM or PUBLIC. Gives the last word of the id and the word after it too.
    fn external_id(&mut self, keyword: &Word, needs_system: bool) -> Step<(ExternalId, Word, Word)> {
        if !keyword.is("SYSTEM") && !keyword.is("PUBLIC") {
            return Err(keyword.unexpected());
        }
        let (mut id, mut last) = (self.base(), self.next()?);
        if keyword.is("PUBLIC") {
            let is_allowed = |char: char| char.is_ascii_alphanumeric() || " \r\n-'()+,./:=?;!*#@$_%".contains(char);
            if let Some(offset) = last.literal()?.find(|char| !is_allowed(char)) {
                return Err(last.fault(Code::Publicid, offset + 1));
            }
            id.public = Some(collapsed(&last.literal()?.replace(['\r', '\n'], " ")));
            match self.next()? {
                next if next.token != Token::Literal && !needs_system => return Ok((id, last, next)),
                next => last = next,
            }
        }
        id.system = Some(last.literal()?.into());
        Ok((id, last, self.next()?))
    }

    /// Up to the `[` of the internal subset, or to the end.
    fn doctype(&mut self) -> Step<bool> {
        let name = self.next()?;
        let (name, mut next, mut id, mut system) = (name.name()?, self.next()?, ExternalId::default(), None);
        if next.token == Token::Name {
            let last;
            (id, last, next) = self.external_id(&next, true)?;
            system = Some(last);
        }
        let has_subset = if next.is("[") || next.is(">") { next.is("[") } else { return Err(next.unexpected()) };
        if let Some(system) = system {
            self.run.parser.dtd.has_references.set(true);
            self.mark(system.at);
            if !self.run.reads_parameter_entities() {
                self.run.check_standalone()?;
            }
        }
        self.mark(next.at);
        let is_handled = self.run.offer(Event::StartDoctypeDecl { name, id: &id, has_subset })?;
        (self.run.state.doctype, self.run.state.reports_doctype, self.run.state.phase) =
            (id, is_handled, Phase::Declarations);
        if has_subset {
            return Ok(is_handled);
        }
        let closing = self.seen.split_off(self.seen.len() - 1);
        let before = std::mem::replace(&mut self.seen, closing);
        before.iter().filter(|_| !is_handled).try_for_each(|source| self.run.pass(source))?;
        Ok(self.run.close_doctype()? || is_handled)
    }

    fn entity(&mut self) -> Step<bool> {
        let mut name = self.next()?;
        let is_parameter = name.is("%");
        if is_parameter {
            name = self.next()?;
        }
        if self.text.has_namespaces && name.text.contains(':') {
            return Err(name.unexpected());
        }
        let is_local = self.run.parser.is_root() && self.run.state.expansions.is_empty();
        let mut entity =
            Entity { name: name.name()?.into(), is_parameter, is_local, id: self.base(), ..Entity::default() };
        let mut last = self.next()?;
        if last.token == Token::Literal {
            entity.value = Some(self.entity_value(last.literal()?).map_err(|stop| last.locate(stop))?);
            self.expect(">")?;
        } else {
            (entity.id, _, last) = self.external_id(&last, true)?;
            if last.is("NDATA") && !is_parameter {
                last = self.next()?;
                entity.notation = Some(last.name()?.into());
                self.expect(">")?;
            } else if !last.is(">") {
                return Err(last.unexpected());
            }
        }
        let dtd = &self.run.parser.dtd;
        let counts = !dtd.has_gap.get() && (is_parameter || scan::predefined(&entity.name).is_none());
        let Some(entity) = counts.then(|| dtd.declare_entity(entity)).flatten() else { return Ok(false) };
        self.mark(last.at);
        let is_handled = entity.notation.is_some() && self.run.offer(Event::UnparsedEntityDecl(&entity))?;
        Ok(is_handled || self.run.offer(Event::EntityDecl(&entity))?)
    }

    /// Replaces the references to characters and parameter entities, and leaves those to general entities.
    fn entity_value(&mut self, chars: &str) -> Step<String> {
        let (text, mut value, mut at) = (Text { chars, is_final: true, ..self.text }, String::new(), 0);
        while let Some(found) = chars[at..].find(['&', '%', '\r']).map(|len| at + len) {
            value.push_str(&chars[at..found]);
            let unclosed = |stop| if matches!(stop, Stop::Incomplete) { scan::invalid(found) } else { stop };
            match text.byte(found)? {
                b'\r' => {
                    value.push('\n');
                    at = found + 1 + usize::from(text.has(found + 1, "\n")?);
                }
                b'&' => {
                    let reference;
                    (reference, at) = text.reference(found).map_err(unclosed)?;
                    match reference {
                        Reference::Char(char) => value.push(char.ok_or(Stop::FaultAt(Code::BadCharRef, found))?),
                        Reference::Entity(_) => value.push_str(&chars[found..at]),
                    }
                }
                _ => {
                    at = text.name(found + 1).and_then(|end| text.expect(end, b';')).map_err(unclosed)?;
                    if self.run.parser.is_root() && self.run.state.expansions.is_empty() {
                        return Err(Stop::FaultAt(Code::ParamEntityRef, found));
                    }
                    let Some(entity) = self.open(&chars[found + 1..at - 1])? else { continue };
                    let inner = self.entity_value(entity.value.as_deref().unwrap_or_default());
                    entity.is_open.set(false);
                    value.push_str(&inner.map_err(|stop| match stop {
                        Stop::FaultAt(code, _) => Stop::FaultAt(code, found),
                        stop => stop,
                    })?);
                }
            }
        }
        Ok(value + &chars[at..])
    }

    fn attribute_list(&mut self) -> Step<bool> {
        let element = self.next()?;
        let (element, mut attributes, mut is_handled) = (element.name()?, Vec::new(), false);
        while let Some(attribute) = self.attribute()? {
            attributes.push(attribute);
        }
        let dtd = &self.run.parser.dtd;
        for Attribute { name, kind, default, is_required, last } in attributes.iter().filter(|_| !dtd.has_gap.get()) {
            let (name, is_tokenised, is_required) = (name.name()?, kind != "CDATA", *is_required);
            let value = |word: &Word| {
                let literal = Text { chars: word.literal()?, ..self.text };
                let value =
                    self.run.default_value(literal, self.run.is_strict_in_dtd()).map_err(|stop| word.locate(stop));
                value.map(|value| if is_tokenised { collapsed(&value) } else { value })
            };
            let default = default.as_ref().map(value).transpose()?;
            dtd.declare_attribute(element, name, is_tokenised, default.as_deref());
            self.mark(*last);
            is_handled |=
                self.run.offer(Event::AttlistDecl { element, name, kind, default: default.as_deref(), is_required })?;
        }
        Ok(is_handled)
    }

    fn attribute(&mut self) -> Step<Option<Attribute>> {
        let name = self.next()?;
        if name.is(">") {
            return Ok(None);
        }
        name.name()?;
        let kind = self.next()?;
        let kind = match &*kind.text {
            "CDATA" | "ID" | "IDREF" | "IDREFS" | "ENTITY" | "ENTITIES" | "NMTOKEN" | "NMTOKENS" => {
                kind.text.to_string()
            }
            "NOTATION" => self.expect("(").and_then(|_| self.choices("NOTATION("))?,
            "(" => self.choices("(")?,
            _ => return Err(kind.unexpected()),
        };
        let mut last = self.next()?;
        let is_required = last.is("#REQUIRED") || last.is("#FIXED");
        let has_default = !last.is("#REQUIRED") && !last.is("#IMPLIED");
        if last.is("#FIXED") {
            last = self.next()?;
        }
        let default = has_default.then(|| last.literal().map(|_| last.clone())).transpose()?;
        Ok(Some(Attribute { name, kind, default, is_required, last: last.at }))
    }

    /// The rest of an enumeration, without its white space.
    fn choices(&mut self, opening: &str) -> Step<String> {
        let mut kind = String::from(opening);
        while !kind.ends_with(')') {
            let choice = self.next()?;
            kind += if choice.token == Token::LooseName && opening == "(" { &choice.text } else { choice.name()? };
            let next = self.next()?;
            kind += if next.is("|") || next.is(")") { &next.text } else { return Err(next.unexpected()) };
        }
        Ok(kind)
    }

    fn element(&mut self) -> Step<bool> {
        let name = self.next()?;
        let (name, first) = (name.name()?, self.next()?);
        let simple = |kind| Model { kind, quantifier: 0, name: None, children: Vec::new() };
        let (model, last) = match &*first.text {
            "EMPTY" => (simple(Model::EMPTY), first.at),
            "ANY" => (simple(Model::ANY), first.at),
            "(" => match self.next()? {
                word if word.is("#PCDATA") => self.mixed()?,
                word => self.group(word)?,
            },
            _ => return Err(first.unexpected()),
        };
        self.expect(">")?;
        self.mark(last);
        self.run.offer(Event::ElementDecl(name, &model))
    }

    fn leaf(word: &Word) -> Step<Model> {
        let (name, quantifier) =
            if word.token == Token::Name { word.quantified() } else { return Err(word.unexpected()) };
        Ok(Model { kind: Model::NAME, quantifier, name: Some(name.into()), children: Vec::new() })
    }

    /// After `#PCDATA`. It gives the offset of the closing bracket too, as `group` does.
    fn mixed(&mut self) -> Step<(Model, Option<usize>)> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                word if word.is("|") => children.push(self.next().and_then(|name| name.name().and(Self::leaf(&name)))?),
                word if word.is(")*") || word.is(")") && children.is_empty() => {
                    return Ok((
                        Model { kind: Model::MIXED, quantifier: word.quantified().1, name: None, children },
                        word.at,
                    ));
                }
                word => return Err(word.unexpected()),
            }
        }
    }

    /// From the first word inside the brackets.
    fn group(&mut self, mut word: Word) -> Step<(Model, Option<usize>)> {
        self.run.sink.check()?;
        let (mut children, mut connector) = (Vec::new(), None);
        loop {
            children.push(if word.is("(") {
                self.next().and_then(|first| self.group(first))?.0
            } else {
                Self::leaf(&word)?
            });
            let next = self.next()?;
            word = match next.token {
                Token::Punctuation(b')') => {
                    let kind = if connector == Some(b'|') { Model::CHOICE } else { Model::SEQUENCE };
                    return Ok((Model { kind, quantifier: next.quantified().1, name: None, children }, next.at));
                }
                Token::Punctuation(mark @ (b',' | b'|')) if *connector.get_or_insert(mark) == mark => self.next()?,
                _ => return Err(next.unexpected()),
            };
        }
    }

    fn notation(&mut self) -> Step<bool> {
        let name = self.next()?;
        let (name, keyword) = (name.name()?, self.next()?);
        let (id, last, next) = self.external_id(&keyword, false)?;
        if !next.is(">") {
            return Err(next.unexpected());
        }
        self.mark(if id.system.is_some() { last.at } else { next.at });
        self.run.offer(Event::NotationDecl(name, &id))
    }

    /// The start of a section that is included, or the whole of one that is ignored.
    fn section(&mut self) -> Step<bool> {
        let keyword = self.next()?;
        if !keyword.is("INCLUDE") && !keyword.is("IGNORE") {
            return Err(keyword.unexpected());
        }
        self.expect("[")?;
        if keyword.is("INCLUDE") {
            self.run.state.sections += 1;
        } else {
            let unclosed = |stop| if self.text.is_final { Stop::FaultAt(Code::Syntax, self.at) } else { stop };
            let end = self.text.ignored_section(self.at).map_err(unclosed)?;
            self.seen.push(self.text.chars[std::mem::replace(&mut self.at, end)..end].into());
        }
        Ok(false)
    }
}
