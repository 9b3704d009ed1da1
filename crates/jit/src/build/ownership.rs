//! Reference counts.
//!
//! The code holds at most one reference to a value, and gives it up when the value leaves its last slot. What it loads
//! it only borrows. A free that would take a borrowed value with it is caught when it happens, so borrowing costs
//! nothing until other Python code is to run.

use keelback_core::interpreter::tier::{Failures, Kinds, Recipe, Then};

use super::Builder;
use super::state::{Removed, region};
use crate::ir::{Alu, Op, Repr, V};

impl Builder<'_, '_> {
    /// Whether the value may be an object that nothing but counting keeps alive.
    pub(super) fn is_counted(&self, value: V) -> bool {
        let node = &self.graph[value];
        node.repr == Repr::Word
            && !matches!(node.op, Op::Constant(_))
            && self.kinds(value).intersects(Kinds::OBJECT)
            && self.pinned != Some(value)
    }

    /// Notes that a node gives a reference.
    pub(super) fn adopt(&mut self, value: V) -> V {
        if self.is_counted(value) {
            self.state.owned.push(value);
        }
        value
    }

    pub(super) fn retain(&mut self, word: V, is_for_heap: bool) {
        if self.kinds(word).intersects(Kinds::OBJECT) && self.graph[word].repr == Repr::Word {
            self.emit(Op::Retain(is_for_heap), &[word], Repr::Nothing, self.kinds(word));
        }
    }

    pub(super) fn own(&mut self, word: V) {
        if self.is_counted(word) && !self.state.owns(word) {
            self.retain(word, false);
            self.state.owned.push(word);
        }
    }

    fn give(&mut self, word: V, is_for_heap: bool) {
        let is_last_use = !self.state.holds(word);
        if is_last_use {
            self.dropped.retain(|&dropped| dropped != word);
        }
        if !(is_last_use && self.state.disown(word)) {
            self.retain(word, is_for_heap);
        }
    }

    /// Makes a reference for another owner: the code's own, if the value has left the frames.
    pub(super) fn give_to_heap(&mut self, word: V) {
        self.give(word, true);
    }

    pub(super) fn give_to_frame(&mut self, word: V) {
        self.give(word, false);
    }

    /// Whether something that the frames hold is known to hold the value, in memory that is outside these regions.
    fn is_anchored(&self, value: V, changing: u64) -> bool {
        let is_safe = |base: V| match self.graph[base].op {
            Op::Constant(_) => true,
            Op::Alu(Alu::Add) => self.is_anchored(self.graph[base].arguments[0], changing),
            _ => self.state.holds(base) || self.is_anchored(base, changing),
        };
        let mut loads = self.state.known.iter().filter(|known| known.value == value && known.region & changing == 0);
        loads.any(|load| matches!(load.op, Op::Load(_)) && load.arguments[0] < value && is_safe(load.arguments[0]))
    }

    /// The values in the frames that could be freed under the code, if these regions change.
    pub(super) fn borrowed(&self, changing: u64) -> Vec<V> {
        let mut borrowed: Vec<_> =
            self.state.held().filter(|&held| self.is_counted(held) && !self.state.owns(held)).collect();
        borrowed.sort_unstable();
        borrowed.dedup();
        borrowed.retain(|&value| !self.is_anchored(value, changing));
        borrowed
    }

    /// Makes sure of everything in the frames, before other Python code can run.
    pub(super) fn own_everything(&mut self) {
        self.borrowed(region::ALL).into_iter().for_each(|value| self.own(value));
    }

    /// What has left its last slot, in the order in which the interpreter would let go of it.
    pub(super) fn dying(&mut self) -> Vec<V> {
        let (mut stack, mut dying): (Vec<_>, _) = (self.dropped.drain(..).rev().collect(), Vec::new());
        while let Some(value) = stack.pop() {
            let matters = self.graph[value].repr == Repr::Removed || self.is_counted(value);
            if !matters || stack.contains(&value) || self.state.holds(value) {
                continue;
            }
            match self.state.take_removed(value) {
                Some(Removed { recipe: Recipe::Tuple | Recipe::Subtuple(_), fields, .. }) => stack.extend(fields),
                Some(Removed { recipe: Recipe::Generator(_), fields, .. }) => {
                    stack.extend(fields[1..].iter().chain(&fields[..1]))
                }
                Some(Removed { fields, .. }) => stack.extend(fields.into_iter().rev()),
                None if self.graph[value].repr == Repr::Removed => {}
                None => dying.push(value),
            }
        }
        dying
    }

    /// Ends a step by releasing what it has dropped. The frames are as the step at `next` will find them.
    pub(super) fn settle(&mut self, next: u32) {
        if self.dropped.is_empty() {
            return;
        }
        let dying = self.dying();
        let Some(first) = dying.iter().position(|&value| self.state.owns(value)) else { return };
        if self.has_failed(Failures::BORROW) {
            self.borrowed(region::NONE).into_iter().chain(dying[first..].to_vec()).for_each(|value| self.own(value));
        }
        let dying: Vec<_> = dying[first..].iter().map(|&value| (value, self.state.disown(value))).collect();
        let (snapshot, borrowed) = (self.snapshot(), self.borrowed(region::NONE));
        for (index, &(value, _)) in dying.iter().enumerate().filter(|(_, (_, is_owned))| *is_owned) {
            let rest = &dying[index + 1..];
            let borrowed =
                borrowed.iter().copied().chain(rest.iter().filter(|(_, is_owned)| !is_owned).map(|&(value, _)| value));
            let site = self.add_site(
                snapshot.clone(),
                Then::Release { next },
                Some(Failures::BORROW),
                borrowed.collect(),
                rest.into(),
            );
            let release = self.emit(Op::Release, &[value], Repr::Nothing, self.kinds(value));
            self.attach(release, site);
        }
        self.state.checkpoint = None;
    }
}
