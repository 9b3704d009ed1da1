//! What the builder knows at one point of one path: the interpreter's frames as values, and facts about those.

use std::rc::Rc;

use keelback_core::interpreter::tier::{Kinds, Recipe, ShapeRef};
use smallvec::SmallVec;

use super::scope::ScopeId;
use super::sites::Snapshot;
use crate::ir::{BlockId, Op, V};

pub type Shapes = SmallVec<[ShapeRef; 2]>;

/// Parts of memory that a store may change, as bits. What is in none of them never changes.
pub mod region {
    pub const NONE: u64 = 0;
    pub const LIST_ITEMS: u64 = 1;
    pub const LIST_STORAGE: u64 = 1 << 1;
    pub const CELLS: u64 = 1 << 2;
    pub const NAMES: u64 = 1 << 3;
    pub const ITERATORS: u64 = 1 << 4;
    pub const SHAPES: u64 = 1 << 5;
    /// Only other Python code changes this.
    pub const REST: u64 = 1 << 6;
    pub const ATTRIBUTES: u64 = !0 << 8;
    pub const ALL: u64 = !0;

    /// That of the attributes with some name or place.
    pub fn attribute(key: usize) -> u64 {
        1 << (8 + key % 53)
    }
}

/// An object that has not been allocated, and may never be. None can reach itself.
#[derive(Clone)]
pub struct Removed {
    pub value: V,
    pub recipe: Recipe,
    pub fields: SmallVec<[V; 6]>,
}

/// A computation that need not be repeated while its region is unchanged.
#[derive(Clone, Copy, PartialEq)]
pub struct Known {
    pub op: Op,
    pub arguments: [V; 3],
    pub value: V,
    pub region: u64,
}

const MOST_KNOWN: usize = 96;

#[derive(Clone)]
pub struct State {
    pub scope: ScopeId,
    pub block: BlockId,
    /// For each frame its function, its locals and its stack.
    pub slots: Vec<V>,
    /// The values that the code holds one reference to, however many slots have them. The rest are borrowed.
    pub owned: Vec<V>,
    pub removed: Vec<Removed>,
    /// Narrower than the nodes' own, in the order of the values.
    pub kinds: Vec<(V, Kinds)>,
    /// The shapes that a value may have, if it is an object.
    pub shapes: Vec<(V, Shapes)>,
    pub known: Vec<Known>,
    /// The frames as of a step since which nothing has had an effect. A failed guard goes back to it.
    pub checkpoint: Option<Rc<Snapshot>>,
    /// The loops that the path is in, outermost first.
    pub loops: SmallVec<[usize; 4]>,
}

impl State {
    pub fn new(scope: ScopeId, block: BlockId) -> Self {
        let (slots, owned, removed, kinds, shapes, known) = Default::default();
        Self { scope, block, slots, owned, removed, kinds, shapes, known, checkpoint: None, loops: SmallVec::new() }
    }

    /// The contents of the slots and of the removed objects' fields.
    pub fn held(&self) -> impl Iterator<Item = V> {
        self.slots.iter().chain(self.removed.iter().flat_map(|removed| &removed.fields)).copied()
    }

    pub fn holds(&self, value: V) -> bool {
        self.slots.contains(&value) || self.removed.iter().any(|removed| removed.fields.contains(&value))
    }

    pub fn holders(&self, value: V) -> usize {
        self.held().filter(|&held| held == value).count()
    }

    pub fn substitute(&mut self, old: V, new: V) {
        let fields = self.removed.iter_mut().flat_map(|removed| &mut removed.fields);
        self.slots.iter_mut().chain(fields).filter(|held| **held == old).for_each(|held| *held = new);
    }

    pub fn owns(&self, value: V) -> bool {
        self.owned.contains(&value)
    }

    /// Tells whether it was owned.
    pub fn disown(&mut self, value: V) -> bool {
        self.owned.iter().position(|&owned| owned == value).map(|index| self.owned.swap_remove(index)).is_some()
    }

    pub fn removed(&self, value: V) -> Option<&Removed> {
        self.removed.iter().find(|removed| removed.value == value)
    }

    pub fn removed_mut(&mut self, value: V) -> &mut Removed {
        self.removed.iter_mut().find(|removed| removed.value == value).expect("the object is removed")
    }

    pub fn take_removed(&mut self, value: V) -> Option<Removed> {
        self.removed.iter().position(|removed| removed.value == value).map(|index| self.removed.swap_remove(index))
    }

    /// Whether a removed object is `to`, or leads to it.
    pub fn reaches(&self, from: V, to: V) -> bool {
        from == to
            || self.removed(from).is_some_and(|removed| removed.fields.iter().any(|&field| self.reaches(field, to)))
    }

    pub fn narrowed_kinds(&self, value: V) -> Option<Kinds> {
        self.kinds.binary_search_by_key(&value, |&(known, _)| known).ok().map(|index| self.kinds[index].1)
    }

    pub fn set_kinds(&mut self, value: V, kinds: Kinds) {
        match self.kinds.binary_search_by_key(&value, |&(known, _)| known) {
            Ok(index) => self.kinds[index].1 = kinds,
            Err(index) => self.kinds.insert(index, (value, kinds)),
        }
    }

    pub fn shapes(&self, value: V) -> Option<&Shapes> {
        self.shapes.iter().rev().find(|(known, _)| *known == value).map(|(_, shapes)| shapes)
    }

    pub fn set_shapes(&mut self, value: V, shapes: Shapes) {
        self.shapes.retain(|(known, _)| *known != value);
        self.shapes.push((value, shapes));
    }

    pub fn recall(&self, op: Op, arguments: [V; 3]) -> Option<V> {
        self.known.iter().rev().find(|known| known.arguments == arguments && known.op == op).map(|known| known.value)
    }

    pub fn knows(&self, fact: &Known) -> bool {
        self.known.iter().any(|known| known.value == fact.value && known == fact)
    }

    pub fn remember(&mut self, known: Known) {
        if self.known.len() == MOST_KNOWN {
            self.known.drain(..MOST_KNOWN / 4);
        }
        self.known.push(known);
    }

    /// Drops the facts of values that nothing can come back to, since paths are copied at each branch.
    pub fn prune(&mut self) {
        let known = self.known.iter().flat_map(|known| [known.value, known.arguments[0]]);
        let mut needed: Vec<_> = self.held().chain(known).chain(self.owned.iter().copied()).collect();
        needed.sort_unstable();
        self.kinds.retain(|(value, _)| needed.binary_search(value).is_ok());
    }

    pub fn forget(&mut self, regions: u64) {
        self.known.retain(|known| known.region & regions == 0);
        if regions & region::SHAPES != 0 {
            self.shapes.retain(|(_, shapes)| shapes.iter().all(|shape| shape.is_permanent()));
        }
    }
}
