//! The tables that instructions index: constants, names and variables.

use std::hash::Hash;

use keelback_bytecode::{Constant, LocalKind};
use keelback_syntax::ast::Identifier;

type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Distinct values, numbered in the order of their first use.
pub struct Table<T>(IndexSet<T>);

pub type Constants = Table<Constant>;
pub type Names = Table<Identifier>;

impl<T: Hash + Eq + Clone> Table<T> {
    pub fn add(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    /// As [`add`](Self::add), but copies the value only if it is new.
    pub fn intern(&mut self, value: &T) -> u32 {
        self.0.get_index_of(value).map_or_else(|| self.add(value.clone()), |index| index as u32)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T> std::ops::Deref for Table<T> {
    type Target = IndexSet<T>;

    fn deref(&self) -> &IndexSet<T> {
        &self.0
    }
}

impl<T: Hash + Eq> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

/// How many parameters of each kind a function has.
#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub positional_only: usize,
    /// Those that can be passed either by position or by name.
    pub either: usize,
    pub keyword_only: usize,
    pub varargs: bool,
    pub varkeywords: bool,
}

impl Signature {
    pub fn positional(&self) -> usize {
        self.positional_only + self.either
    }

    fn kinds(&self) -> impl Iterator<Item = LocalKind> {
        let groups = [
            (LocalKind::ARG_POSITIONAL, self.positional_only),
            (LocalKind::ARG_POSITIONAL | LocalKind::ARG_KEYWORD, self.either),
            (LocalKind::ARG_KEYWORD, self.keyword_only),
            (LocalKind::ARG_POSITIONAL | LocalKind::ARG_VARIADIC, self.varargs.into()),
            (LocalKind::ARG_KEYWORD | LocalKind::ARG_VARIADIC, self.varkeywords.into()),
        ];
        groups.into_iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, count))
    }
}

/// The variables that live in a frame.
///
/// Cells and free variables go after the locals, whose number is known only at the end. Until then instructions name
/// them by a provisional number, which [`Slots`] translates.
#[derive(Default)]
pub struct Variables {
    pub signature: Signature,
    /// How many of the locals are bound on entry.
    pub parameter_count: usize,
    pub locals: Names,
    pub cells: Names,
    pub free: Names,
    /// Locals of a module or class body, which only its inlined comprehensions see.
    pub hidden: Names,
}

/// Marks the provisional number of a free variable.
const FREE: u32 = 1 << 31;

impl Variables {
    pub fn cell(&mut self, name: &Identifier) -> u32 {
        self.cells.intern(name)
    }

    pub fn free(&mut self, name: &Identifier) -> u32 {
        self.free.intern(name) | FREE
    }

    pub fn lay_out(&self) -> Slots {
        let mut names: Vec<String> = self.locals.iter().map(|name| name.to_string()).collect();
        let mut parameters = self.signature.kinds();
        let kind_of = |name| {
            let hidden = if self.hidden.contains(name) { LocalKind::HIDDEN } else { LocalKind::empty() };
            LocalKind::LOCAL | parameters.next().unwrap_or_default() | hidden
        };
        let mut kinds: Vec<LocalKind> = self.locals.iter().map(kind_of).collect();
        let mut cells = Vec::with_capacity(self.cells.len());
        for name in self.cells.iter() {
            let slot = self.locals.get_index_of(name).unwrap_or_else(|| {
                names.push(name.to_string());
                kinds.push(LocalKind::empty());
                names.len() - 1
            });
            kinds[slot] |= LocalKind::CELL;
            cells.push(slot as u32);
        }
        let first_free = names.len() as u32;
        names.extend(self.free.iter().map(|name| name.to_string()));
        kinds.resize(names.len(), LocalKind::FREE);
        Slots { names, kinds, cells, first_free }
    }
}

/// The final layout of a frame's variables.
pub struct Slots {
    pub names: Vec<String>,
    pub kinds: Vec<LocalKind>,
    cells: Vec<u32>,
    first_free: u32,
}

impl Slots {
    /// The slot of the cell or free variable with this provisional number.
    pub fn resolve(&self, provisional: u32) -> u32 {
        if provisional & FREE == 0 { self.cells[provisional as usize] } else { self.first_free + (provisional & !FREE) }
    }

    pub fn free_count(&self) -> u32 {
        self.names.len() as u32 - self.first_free
    }

    /// The slots that hold this code's own cells, in order.
    pub fn cells(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.kinds).filter(|(_, kind)| kind.contains(LocalKind::CELL)).map(|(slot, _)| slot)
    }
}
