//! What a document type declares. A document shares it with its external entities.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::{Code, Step, Stop};

#[derive(Clone, Default)]
pub struct ExternalId {
    pub base: Option<Rc<str>>,
    pub system: Option<String>,
    pub public: Option<String>,
}

#[derive(Default)]
pub struct Entity {
    pub name: String,
    pub is_parameter: bool,
    /// `None` for an external entity.
    pub value: Option<String>,
    pub id: ExternalId,
    /// Set for an unparsed entity.
    pub notation: Option<String>,
    /// It was declared in the document itself, and not in a parameter entity.
    pub(super) is_local: bool,
    pub(super) is_open: Cell<bool>,
}

/// What an element may contain. The numbers are those of `pyexpat.model`.
pub struct Model {
    pub kind: u8,
    pub quantifier: u8,
    pub name: Option<String>,
    pub children: Vec<Self>,
}

impl Model {
    pub const KINDS: [&str; 6] = ["EMPTY", "ANY", "MIXED", "NAME", "CHOICE", "SEQ"];
    pub const QUANTIFIERS: [&str; 4] = ["NONE", "OPT", "REP", "PLUS"];
    pub(super) const EMPTY: u8 = 1;
    pub(super) const ANY: u8 = 2;
    pub(super) const MIXED: u8 = 3;
    pub(super) const NAME: u8 = 4;
    pub(super) const CHOICE: u8 = 5;
    pub(super) const SEQUENCE: u8 = 6;
}

/// The declared attributes of one type of element.
#[derive(Clone, Default)]
pub struct AttributeList {
    /// Whether each has a type other than CDATA.
    tokenised: HashMap<String, bool>,
    pub defaults: Vec<(String, String)>,
}

impl AttributeList {
    pub fn is_tokenised(&self, name: &str) -> bool {
        self.tokenised.get(name) == Some(&true)
    }
}

#[derive(Default)]
pub struct Dtd {
    general: RefCell<HashMap<String, Rc<Entity>>>,
    parameter: RefCell<HashMap<String, Rc<Entity>>>,
    attributes: RefCell<HashMap<String, Rc<AttributeList>>>,
    pub is_standalone: Cell<bool>,
    /// There is an external subset, or a reference to a parameter entity.
    pub has_references: Cell<bool>,
    /// Something was left unread, which might have overridden the declarations that follow. So they are ignored.
    pub has_gap: Cell<bool>,
    /// The handler has parsed the external entity that it was last asked for.
    pub was_read: Cell<bool>,
    /// The bytes of its values.
    pub size: Cell<usize>,
}

impl Dtd {
    /// Whether every entity must have been declared where the parser has seen it.
    pub fn is_complete(&self) -> bool {
        !self.has_references.get() || self.is_standalone.get()
    }

    pub fn note_gap(&self) {
        self.has_gap.set(!self.is_standalone.get());
    }

    fn checked(entity: Option<&Rc<Entity>>, must_be_declared: bool) -> Step<Option<Rc<Entity>>> {
        match entity {
            None if must_be_declared => Err(Stop::Fault(Code::UndefinedEntity)),
            Some(entity) if must_be_declared && !entity.is_local => Err(Stop::Fault(Code::EntityDeclaredInPe)),
            entity => Ok(entity.cloned()),
        }
    }

    pub fn general(&self, name: &str, must_be_declared: bool) -> Step<Option<Rc<Entity>>> {
        Self::checked(self.general.borrow().get(name), must_be_declared)
    }

    pub fn parameter(&self, name: &str, must_be_declared: bool) -> Step<Option<Rc<Entity>>> {
        Self::checked(self.parameter.borrow().get(name), must_be_declared)
    }

    /// The first declaration of a name is the one that counts.
    pub fn declare_entity(&self, entity: Entity) -> Option<Rc<Entity>> {
        let mut table = if entity.is_parameter { &self.parameter } else { &self.general }.borrow_mut();
        if table.contains_key(&entity.name) {
            return None;
        }
        self.size.update(|size| size + entity.value.as_ref().map_or(0, String::len));
        Some(table.entry(entity.name.clone()).or_insert(Rc::new(entity)).clone())
    }

    pub fn declare_attribute(&self, element: &str, name: &str, is_tokenised: bool, default: Option<&str>) {
        let mut lists = self.attributes.borrow_mut();
        let list = Rc::make_mut(lists.entry(element.into()).or_default());
        if !list.tokenised.contains_key(name) {
            list.tokenised.insert(name.into(), is_tokenised);
            list.defaults.extend(default.map(|default| (name.into(), default.into())));
            self.size.update(|size| size + default.map_or(0, str::len));
        }
    }

    #[inline]
    pub fn attributes_of(&self, element: &str) -> Option<Rc<AttributeList>> {
        self.attributes.borrow().get(element).cloned()
    }
}
