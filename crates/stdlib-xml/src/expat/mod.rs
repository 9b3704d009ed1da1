//! An XML parser that is fed in pieces, and that behaves as Expat does: in its events, its errors and their positions,
//! and its limits on amplification. It knows no objects.
//!
//! Each step reads one token or declaration. If the input ends first it has no effect, and is tried again with more.

mod attributes;
mod budget;
mod code;
mod content;
mod declarations;
mod dtd;
mod event;
mod namespaces;
mod prolog;
mod scan;
mod source;
mod tokens;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use self::attributes::Attributes;
pub use self::budget::Limit;
pub use self::code::Code;
pub use self::dtd::{ExternalId, Model};
pub use self::event::{Abort, Charset, Event, Kind, Reply, Sink};
pub use self::source::Position;

use self::budget::Budget;
use self::content::Elements;
use self::dtd::{Dtd, Entity};
use self::namespaces::Namespaces;
use self::source::{Decoder, Source};

/// Why a step could not be completed.
enum Stop {
    /// The text ends in the middle of it.
    Incomplete,
    /// At this offset in the text that is being read.
    FaultAt(Code, usize),
    /// At the start of the current token.
    Fault(Code),
    Aborted,
}

type Step<T = ()> = Result<T, Stop>;

impl From<Abort> for Stop {
    fn from(_: Abort) -> Self {
        Self::Aborted
    }
}

pub enum Failure {
    Fault(Code),
    Aborted,
    /// A handler has called the parser that called it.
    Busy,
}

/// When external parameter entities and the external subset are read.
#[derive(Clone, Copy, PartialEq)]
pub enum ParameterEntities {
    Never,
    UnlessStandalone,
    Always,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Document,
    /// An external general entity.
    Entity,
    /// An external subset or parameter entity.
    Subset,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// Before the byte order mark and the XML declaration.
    #[default]
    Start,
    BeforeDoctype,
    Declarations,
    /// After the `]` of the internal subset.
    ClosingDoctype,
    AfterDoctype,
    Content,
    Cdata,
    Epilog,
}

/// An internal entity whose text is being read.
struct Expansion {
    entity: Rc<Entity>,
    at: usize,
    /// How many elements were open when it began.
    depth: usize,
}

/// What only a running parser touches.
#[derive(Default)]
struct State {
    phase: Phase,
    decoder: Decoder,
    knows_encoding: bool,
    /// How far the source has been read.
    at: usize,
    /// How much unread text there was when the parser last got nowhere.
    stalled_at: usize,
    expansions: Vec<Expansion>,
    elements: Elements,
    attributes: Attributes,
    doctype: ExternalId,
    /// A handler has taken the start of the document type declaration.
    reports_doctype: bool,
    /// How many conditional sections are open.
    sections: usize,
}

/// What a handler may change while the parser runs.
#[derive(Clone)]
pub struct Settings {
    pub base: RefCell<Option<Rc<str>>>,
    /// Whether names that have a prefix end with it.
    pub reports_prefixes: Cell<bool>,
    /// If not, references to internal entities are reported as skipped.
    pub expands_entities: Cell<bool>,
    /// Whether a long token waits until the input has doubled, so that it is not scanned again and again.
    pub defers: Cell<bool>,
    pub parameter_entities: Cell<ParameterEntities>,
}

pub struct Parser {
    role: Role,
    /// Set when namespaces are processed.
    separator: Option<String>,
    pub settings: Settings,
    /// It overrides what the document declares.
    encoding: RefCell<Option<String>>,
    pub uses_foreign_dtd: Cell<bool>,
    has_started: Cell<bool>,
    /// What any further input gets.
    error: Cell<Option<Code>>,
    is_finished: Cell<bool>,
    source: Source,
    namespaces: RefCell<Namespaces>,
    dtd: Rc<Dtd>,
    pub budget: Rc<Budget>,
    state: RefCell<State>,
}

impl Parser {
    pub fn new(encoding: Option<&str>, separator: Option<&str>) -> Self {
        let settings = Settings {
            base: None.into(),
            reports_prefixes: false.into(),
            expands_entities: true.into(),
            defers: true.into(),
            parameter_entities: ParameterEntities::Never.into(),
        };
        Self {
            role: Role::Document,
            separator: separator.map(String::from),
            settings,
            encoding: encoding.map(String::from).into(),
            uses_foreign_dtd: false.into(),
            has_started: false.into(),
            error: None.into(),
            is_finished: false.into(),
            source: Source::default(),
            namespaces: Namespaces::new(separator.is_some()).into(),
            dtd: Rc::default(),
            budget: Rc::default(),
            state: RefCell::default(),
        }
    }

    /// A parser for an external entity. Only general entities have a context.
    pub fn for_entity(&self, context: Option<&str>, encoding: Option<&str>) -> Self {
        let child = Self {
            role: if context.is_some() { Role::Entity } else { Role::Subset },
            settings: Settings { base: None.into(), ..self.settings.clone() },
            dtd: self.dtd.clone(),
            budget: self.budget.clone(),
            ..Self::new(encoding, self.separator.as_deref())
        };
        child.namespaces.borrow_mut().adopt(context.unwrap_or_default());
        child
    }

    pub fn is_root(&self) -> bool {
        self.role == Role::Document
    }

    pub fn has_started(&self) -> bool {
        self.has_started.get()
    }

    /// Whether it is in a call of `parse`.
    pub fn is_busy(&self) -> bool {
        self.state.try_borrow().is_err()
    }

    /// Whether it is too late for the settings that affect the DTD.
    pub fn is_under_way(&self) -> bool {
        self.has_started.get() && !self.is_finished.get()
    }

    /// It has no effect once parsing has begun.
    pub fn set_encoding(&self, name: &str) {
        if !self.has_started.get() {
            self.encoding.replace(Some(name.into()));
        }
    }

    pub fn error(&self) -> Option<Code> {
        self.error.get()
    }

    /// Of the current event, or of the error.
    pub fn position(&self) -> Position {
        self.source.position()
    }

    /// The input from the current event on, while a handler runs.
    pub fn input_context(&self) -> Option<Vec<u8>> {
        self.is_busy().then(|| self.source.rest())
    }

    fn count_direct(&self) {
        if self.is_root() {
            self.budget.direct.set(self.source.bytes_read());
        }
    }

    /// Checks that there may be `size` bytes of names or values, beside what else the parser holds.
    fn hold(&self, size: usize) -> Step {
        self.count_direct();
        self.budget.hold(size_of::<Self>() + self.source.capacity() + self.dtd.size.get() + size)
    }

    pub fn parse(&self, input: &[u8], is_final: bool, sink: &mut dyn Sink) -> Result<(), Failure> {
        let mut state = self.state.try_borrow_mut().map_err(|_| Failure::Busy)?;
        if self.is_finished.get() {
            self.error.set(Some(Code::Finished));
        }
        if let Some(code) = self.error.get() {
            return Err(Failure::Fault(code));
        }
        let code = match (Run { parser: self, state: &mut state, sink }).feed(input, is_final) {
            Ok(()) => {
                self.is_finished.set(is_final);
                return Ok(());
            }
            Err(Stop::Aborted) => Code::Aborted,
            Err(Stop::Incomplete) => Code::UnclosedToken,
            Err(Stop::Fault(code) | Stop::FaultAt(code, _)) => code,
        };
        self.error.set(Some(code));
        self.is_finished.set(code == Code::Aborted);
        Err(if code == Code::Aborted { Failure::Aborted } else { Failure::Fault(code) })
    }
}

/// One call of [`Parser::parse`].
struct Run<'a> {
    parser: &'a Parser,
    state: &'a mut State,
    sink: &'a mut dyn Sink,
}

/// The text that is being read: the source, or an entity's.
#[derive(Clone, Copy)]
struct Text<'a> {
    chars: &'a str,
    /// No more will follow.
    is_final: bool,
    /// Colons in names are special.
    has_namespaces: bool,
}

impl Run<'_> {
    fn feed(&mut self, mut input: &[u8], is_final: bool) -> Step {
        let parser = self.parser;
        if !parser.has_started.replace(true) {
            let given = parser.encoding.borrow().clone();
            given.map_or(Ok(()), |name| self.state.decoder.prescribe(&name, self.sink))?;
            parser.dtd.was_read.update(|was_read| was_read || parser.role == Role::Subset);
        }
        if !parser.is_root() {
            parser.budget.expand(input.len())?;
        }
        parser.source.discard(std::mem::take(&mut self.state.at));
        loop {
            // An XML declaration ends at the first `>`, and can change the encoding of what follows it.
            let end = if self.state.knows_encoding { None } else { memchr::memchr(b'>', input) };
            self.state.knows_encoding |= end.is_some();
            let (piece, rest) = input.split_at(end.map_or(input.len(), |end| end + 1));
            let is_last = is_final && rest.is_empty();
            self.state.decoder.decode(piece, is_last, parser.role == Role::Entity, &parser.source)?;
            let leftover = self.state.decoder.leftover().filter(|_| is_last);
            let (chars, start) = (parser.source.text.borrow(), self.state.at);
            let unread = chars.len() - start;
            if is_last
                || !parser.settings.defers.get()
                || end.is_some() && self.state.phase == Phase::Start
                || unread >= 2 * self.state.stalled_at
            {
                self.read(&chars, is_last && leftover.is_none())?;
                self.state.stalled_at = if self.state.at == start { unread } else { 0 };
            }
            if let Some(code) = leftover {
                return Err(Stop::Fault(code));
            } else if rest.is_empty() {
                return if is_final { self.finish() } else { Ok(()) };
            }
            input = rest;
        }
    }

    /// Takes every step that the source allows.
    fn read(&mut self, chars: &str, is_final: bool) -> Step {
        let source = Text { chars, is_final, has_namespaces: self.parser.separator.is_some() };
        loop {
            let at = self.state.at;
            self.parser.source.event.set(at);
            if at == chars.len() {
                return Ok(());
            }
            match self.step(source, at) {
                Ok(next) => self.state.at = next,
                Err(Stop::Incomplete) if !is_final => return Ok(()),
                Err(Stop::FaultAt(code, at)) => {
                    self.parser.source.event.set(at);
                    return Err(Stop::Fault(code));
                }
                Err(stop) => return Err(stop),
            }
            while !self.state.expansions.is_empty() {
                self.step_in_entity(source)?;
            }
        }
    }

    /// Gives the offset after what it has read.
    #[inline]
    fn step(&mut self, text: Text, at: usize) -> Step<usize> {
        match self.state.phase {
            Phase::Content => self.content(text, at),
            Phase::Cdata => self.cdata(text, at),
            Phase::Start => self.start(text, at),
            _ => self.outside_root(text, at),
        }
    }

    /// All that happens in an entity has the position of the reference to it.
    fn step_in_entity(&mut self, source: Text) -> Step {
        let level = self.state.expansions.len() - 1;
        let Expansion { entity, at, depth } = &self.state.expansions[level];
        let (entity, at, depth) = (entity.clone(), *at, *depth);
        let chars = entity.value.as_deref().unwrap_or_default();
        if at == chars.len() {
            entity.is_open.set(false);
            self.state.expansions.pop();
            return match self.state.phase {
                Phase::Cdata => Err(Stop::Fault(Code::UnclosedCdataSection)),
                _ if self.state.elements.depth() != depth => Err(Stop::Fault(Code::AsyncEntity)),
                _ => Ok(()),
            };
        }
        let next = self.step(Text { chars, is_final: true, ..source }, at).map_err(|stop| match stop {
            Stop::FaultAt(code, _) => Stop::Fault(code),
            Stop::Incomplete if entity.is_parameter => Stop::Fault(Code::IncompletePe),
            stop => stop,
        })?;
        self.state.expansions[level].at = next;
        Ok(())
    }

    fn finish(&self) -> Step {
        Err(Stop::Fault(match (self.state.phase, self.parser.role) {
            (Phase::Cdata, _) => Code::UnclosedCdataSection,
            (Phase::Epilog, _) => return Ok(()),
            (_, Role::Document) => Code::NoElements,
            (_, Role::Entity) if self.state.elements.depth() > 0 => Code::AsyncEntity,
            (_, Role::Subset) if self.state.sections > 0 => Code::IncompletePe,
            _ => return Ok(()),
        }))
    }

    /// Accounts for the text of an internal entity, and marks it as being read.
    fn open(&mut self, entity: &Entity) -> Step {
        self.sink.check()?;
        if entity.is_open.replace(true) {
            return Err(Stop::Fault(Code::RecursiveEntityRef));
        }
        let (parser, len) = (self.parser, entity.value.as_ref().map_or(0, String::len));
        parser.count_direct();
        parser.budget.expand(len)?;
        parser.hold(self.state.attributes.size())
    }

    /// The following steps read the entity's text.
    fn expand(&mut self, entity: Rc<Entity>) -> Step {
        self.open(&entity)?;
        self.state.expansions.push(Expansion { entity, at: 0, depth: self.state.elements.depth() });
        Ok(())
    }

    /// Tells whether a handler took the event.
    #[inline]
    fn offer(&mut self, event: Event) -> Step<bool> {
        Ok(self.sink.event(event)? != Reply::Unhandled)
    }

    /// `source` goes to the default handler if no other takes the event.
    #[inline]
    fn report(&mut self, event: Event, source: &str) -> Step {
        if self.offer(event)? { Ok(()) } else { self.pass(source) }
    }

    fn pass(&mut self, source: &str) -> Step {
        self.offer(Event::Default(source)).map(drop)
    }

    /// Has the handler read an external entity. Tells whether there is a handler.
    fn fetch(&mut self, context: Option<&str>, id: &ExternalId) -> Step<bool> {
        self.parser.count_direct();
        match self.sink.event(Event::ExternalEntityRef { context, id })? {
            Reply::Refused => Err(Stop::Fault(Code::ExternalEntityHandling)),
            reply => Ok(reply == Reply::Handled),
        }
    }
}
