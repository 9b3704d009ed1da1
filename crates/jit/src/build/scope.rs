//! A scope is one function's code as it is built at one place of the unit.

use std::collections::BTreeMap;
use std::rc::Rc;

use keelback_core::interpreter::tier::{Link, Word};

use super::state::State;
use super::survey::{Rank, Survey};

pub type ScopeId = usize;

/// The body of a loop over an inlined generator is built at each of the generator's yields, in a scope of its own.
#[derive(Clone, Copy)]
pub struct Body {
    /// The scope that has the loop, and the loop's `FOR_ITER`.
    pub owner: ScopeId,
    pub header: u32,
    pub generator: ScopeId,
    pub yield_step: u32,
}

/// Where a frame is in the unit.
#[derive(Clone)]
pub struct Place<'a> {
    pub survey: Rc<Survey<'a>>,
    /// The caller, and its step.
    pub caller: Option<(ScopeId, u32)>,
    pub link: Link,
    /// The slot of its function.
    pub base: usize,
    /// Its globals and builtins.
    pub names: [Word; 2],
    /// How many frames are below it, and the words from the root's header to its top.
    pub depth: usize,
    pub extent: usize,
    /// Tells it from other scopes, and is the same in each pass.
    pub key: u64,
}

pub struct Scope<'a> {
    pub place: Place<'a>,
    pub body: Option<Body>,
    /// Paths that wait to be merged at a step, those that go on alone, and those that have jumped back to a loop
    /// that the unit began inside.
    pub pending: BTreeMap<Rank, Vec<State>>,
    pub alone: Vec<(u32, State)>,
    pub postponed: BTreeMap<Rank, Vec<State>>,
}

impl<'a> Scope<'a> {
    pub fn new(place: Place<'a>, body: Option<Body>) -> Self {
        Self { place, body, pending: BTreeMap::new(), alone: Vec::new(), postponed: BTreeMap::new() }
    }

    /// The next paths to build, their step, and whether they are to be merged.
    pub fn next_paths(&mut self) -> Option<(u32, Vec<State>, bool)> {
        if let Some((step, state)) = self.alone.pop() {
            return Some((step, vec![state], false));
        }
        let (first, survey) = (self.pending.keys().next(), &self.place.survey);
        let is_due = |&(_, header): &Rank| {
            survey.end_of_loop(header).zip(first).is_none_or(|(last, &first)| survey.rank(last) < first)
        };
        let ((_, step), paths) = if self.postponed.keys().next_back().is_some_and(is_due) {
            self.postponed.pop_last()
        } else {
            self.pending.pop_first()
        }?;
        Some((step, paths, true))
    }
}
