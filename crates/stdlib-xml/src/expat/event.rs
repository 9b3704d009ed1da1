//! What a parser reports, and to whom.

use super::attributes::Attributes;
use super::dtd::{Entity, ExternalId, Model};

/// The kinds of event, each of which has a handler of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    StartElement,
    EndElement,
    ProcessingInstruction,
    CharacterData,
    UnparsedEntityDecl,
    NotationDecl,
    StartNamespaceDecl,
    EndNamespaceDecl,
    Comment,
    StartCdataSection,
    EndCdataSection,
    NotStandalone,
    ExternalEntityRef,
    StartDoctypeDecl,
    EndDoctypeDecl,
    EntityDecl,
    XmlDecl,
    ElementDecl,
    AttlistDecl,
    SkippedEntity,
    /// Source text that no other handler has taken.
    Default,
}

impl Kind {
    pub const COUNT: usize = Self::Default as usize + 1;
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    StartElement(&'a str, &'a Attributes),
    EndElement(&'a str),
    ProcessingInstruction { target: &'a str, data: &'a str },
    CharacterData(&'a str),
    UnparsedEntityDecl(&'a Entity),
    NotationDecl(&'a str, &'a ExternalId),
    StartNamespaceDecl { prefix: Option<&'a str>, uri: Option<&'a str> },
    EndNamespaceDecl(Option<&'a str>),
    Comment(&'a str),
    StartCdataSection,
    EndCdataSection,
    NotStandalone,
    ExternalEntityRef { context: Option<&'a str>, id: &'a ExternalId },
    StartDoctypeDecl { name: &'a str, id: &'a ExternalId, has_subset: bool },
    EndDoctypeDecl,
    EntityDecl(&'a Entity),
    XmlDecl { version: Option<&'a str>, encoding: Option<&'a str>, standalone: Option<bool> },
    ElementDecl(&'a str, &'a Model),
    AttlistDecl { element: &'a str, name: &'a str, kind: &'a str, default: Option<&'a str>, is_required: bool },
    SkippedEntity { name: &'a str, is_parameter: bool },
    Default(&'a str),
}

/// What became of an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    Unhandled,
    Handled,
    /// The handler of `NotStandalone` or `ExternalEntityRef` says that parsing must fail.
    Refused,
}

/// The sink has stopped the parser, and knows why.
pub struct Abort;

/// An encoding that the parser does not know by its name.
pub enum Charset {
    Utf8,
    /// Each byte's character, with `None` for the bytes that have none.
    SingleByte(Box<[Option<char>; 256]>),
}

pub trait Sink {
    fn event(&mut self, event: Event) -> Result<Reply, Abort>;

    fn charset(&mut self, name: &str) -> Result<Charset, Abort>;

    /// Called in each step of work that the size of the input does not bound, and before each recursion.
    fn check(&mut self) -> Result<(), Abort>;

    /// Whether character data may come in runs of many lines.
    fn takes_lines_together(&self) -> bool;
}
