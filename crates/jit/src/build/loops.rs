//! Loops: the guess that a header makes of what holds all the way round, and how a jump back corrects it.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{Failures, GateKind, Kinds, Recipe, Seen};

use super::merge::{Form, Row};
use super::scope::ScopeId;
use super::state::{Known, Shapes, State, region};
use super::{Builder, Ended, Flow};
use crate::ir::{BlockId, End, V};

/// Something that the body guards, and that can be guarded once before the loop instead.
#[derive(Clone, PartialEq)]
pub enum Claim {
    Kinds(Kinds),
    Shapes(Shapes),
}

#[derive(Clone, Default)]
pub struct Guess {
    forms: Vec<Form>,
    /// The regions that the body changes.
    changes: u64,
    /// By slot.
    claims: Vec<(usize, Claim)>,
    has_new_claims: bool,
}

pub struct Loop {
    scope: ScopeId,
    header: u32,
    key: (u64, u32),
    block: BlockId,
    forms: Vec<Form>,
    merged: Vec<V>,
    /// As the body starts.
    state: State,
}

/// Claims that come up in later passes are not worth another.
const LAST_PASS_FOR_CLAIMS: usize = 2;

const LARGEST_PEELED: usize = 60;
const MOST_STEPS_TO_PEEL: usize = 1200;

impl Builder<'_, '_> {
    pub(super) fn leave_finished_loops(&mut self) {
        let is_over = |open: &Loop| {
            let is_inside = |(scope, step): (ScopeId, u32)| {
                scope == open.scope && self.scopes[scope].place.survey.is_in_loop(open.header, step)
            };
            // The body of a loop over an inlined generator is inside the generator's loops too.
            let outer = |&(scope, _): &(ScopeId, u32)| {
                self.scopes[scope]
                    .body
                    .map(|body| (body.generator, body.yield_step))
                    .or(self.scopes[scope].place.caller)
            };
            !std::iter::successors(Some((self.state.scope, self.step)), outer).any(is_inside)
        };
        let open = self.state.loops.iter().take_while(|&&open| !is_over(&self.loops[open])).count();
        self.state.loops.truncate(open);
    }

    pub(super) fn open_loop(&mut self) -> Flow {
        let is_generator =
            matches!(self.state.slots.last().and_then(|&top| self.recipe_of(top)), Some(Recipe::Generator(_)));
        if self.current().opcode == Opcode::ForIter && is_generator && self.can_inline_generator(self.peek(1)) {
            return Ok(());
        }
        self.require_feedback()?;
        if self.should_peel() {
            self.peeled.push((self.state.scope, self.step));
            return Ok(());
        }
        let visits =
            self.loops.iter().filter(|other| other.scope == self.state.scope && other.header == self.step).count();
        let key = (self.place().key.wrapping_add(visits as u64), self.step);
        let mut guess = self.lessons.guesses.remove(&key).unwrap_or_default();
        let is_first = std::mem::take(&mut guess.has_new_claims) || guess.forms.len() != self.state.slots.len();
        if is_first {
            guess.forms = vec![Form::Blank; self.state.slots.len()];
        }
        let outcome =
            guess.claims.clone().into_iter().try_for_each(|(slot, claim)| self.hoist(slot, claim, guess.changes));
        if outcome.is_ok() {
            self.start_body(key, &mut guess, is_first);
        }
        self.lessons.guesses.insert(key, guess);
        outcome
    }

    fn hoist(&mut self, slot: usize, claim: Claim, changes: u64) -> Flow {
        let Some(&value) = self.state.slots.get(slot) else { return Ok(()) };
        match claim {
            Claim::Kinds(kinds) if self.kinds(value).intersects(kinds) => {
                self.require_for(value, kinds, Failures::HOIST)
            }
            Claim::Shapes(shapes)
                if changes & region::SHAPES == 0
                    && self.known_shapes(value).is_none()
                    && self.recipe_of(value).is_none() =>
            {
                self.require_among(value, Kinds::empty(), &shapes, Failures::HOIST)
            }
            _ => Ok(()),
        }
    }

    fn start_body(&mut self, key: (u64, u32), guess: &mut Guess, is_first: bool) {
        while self.fit(&mut guess.forms) {}
        if is_first {
            self.foresee_changes(&mut guess.forms);
        }
        let row = self.gather(&mut guess.forms);
        self.widen(&mut guess.forms, &row, &row);
        let is_cold = self.graph.block(self.state.block).is_cold;
        let block = self.graph.add_block(is_cold);
        let merged = self.parameters(&mut guess.forms, &row, block);
        self.jump(&mut guess.forms, &row, &merged, block);
        (self.state.block, self.state.checkpoint) = (block, None);
        self.state.forget(guess.changes);
        self.assemble(&mut guess.forms, &merged);
        self.state.loops.push(self.loops.len());
        self.poll(false);
        let (scope, header, forms, state) = (self.state.scope, self.step, guess.forms.clone(), self.state.clone());
        self.loops.push(Loop { scope, header, key, block, forms, merged, state });
    }

    /// Marks what is sure to vary, so that the first pass does not fold it away and miss the rest.
    fn foresee_changes(&self, forms: &mut [Form]) {
        let steps = self.survey().seen_in_loop(self.step).map(|step| self.survey().steps[step as usize]);
        let stored = steps.filter(|step| step.opcode == Opcode::StoreFast);
        for slot in stored.map(|step| self.local(step.arg)).chain(self.position_slot()) {
            if let Form::Leaf(leaf) = &mut forms[slot] {
                leaf.varies = true;
            }
        }
        if let Some(Form::Object(recipe, fields)) =
            forms.last_mut().filter(|_| self.current().opcode == Opcode::ForIter)
            && let Some(Form::Leaf(position)) = fields.get_mut(usize::from(*recipe != Recipe::RangeIterator))
        {
            position.varies = true;
        }
    }

    /// Takes the path back to the header of the loop at the present step.
    pub(super) fn jump_back(&mut self) -> Flow {
        let is_ours =
            |open: &&usize| self.loops[**open].scope == self.state.scope && self.loops[**open].header == self.step;
        let Some(&open) = self.state.loops.iter().find(is_ours) else { return self.jump_back_outside() };
        let Loop { key, block, .. } = self.loops[open];
        let (mut forms, merged) = (self.loops[open].forms.clone(), self.loops[open].merged.clone());
        let mut widened = self.lessons.guesses[&key].forms.clone();
        while self.fit(&mut widened) {}
        let row = self.gather(&mut widened);
        let kept: Row = if same_outline(&widened, &forms) {
            merged.iter().copied().map(Some).collect()
        } else {
            // The leaves no longer line up, so compare slot by slot where that can be done.
            self.kept_by_slot(&mut widened, open, &row)
        };
        self.widen(&mut widened, &row, &kept);
        let header = &self.loops[open].state;
        let is_lost = |known: &&Known| known.region != region::NONE && !self.state.knows(known);
        let mut changes = header.known.iter().filter(is_lost).fold(0, |changes, known| changes | known.region);
        let still_has = |(value, shapes): &(V, Shapes)| {
            let is_among = |now: &Shapes| now.iter().all(|shape| shapes.contains(shape));
            shapes.iter().all(|shape| shape.is_permanent()) || self.state.shapes(*value).is_some_and(is_among)
        };
        changes |= if header.shapes.iter().all(still_has) { 0 } else { region::SHAPES };
        let is_as_guessed = widened == forms && changes == 0;
        let guess = self.lessons.guesses.get_mut(&key).expect("an open loop has a guess");
        (guess.forms, guess.changes) = (widened, guess.changes | changes);
        if !is_as_guessed {
            self.lessons.must_repeat = true;
            return self.end_path(End::Open);
        }
        self.jump(&mut forms, &row, &merged, block);
        Err(Ended)
    }

    /// The header's values at the leaves of wider forms. Where it has none, the path's own stand in, and the next pass tells.
    fn kept_by_slot(&mut self, forms: &mut [Form], open: usize, row: &Row) -> Row {
        let (mut kept, mut rest) = (Row::new(), &row[..]);
        for (form, &value) in forms.iter_mut().zip(&self.loops[open].state.slots) {
            let is_leaf = matches!(form, Form::Leaf(_));
            let mut found = Vec::new();
            super::merge::leaves(std::slice::from_mut(form), &mut found);
            let own = rest.split_off(..found.len()).unwrap_or_default();
            if is_leaf && self.graph[value].repr != crate::ir::Repr::Removed {
                kept.push(Some(value))
            } else {
                kept.extend(own)
            }
        }
        kept
    }

    /// Whether a loop's unit has come to the end of a loop around it, which has a gate of its own.
    pub(super) fn is_outside_unit(&self, header: u32) -> bool {
        self.gate.kind == GateKind::Loop
            && self.place().caller.is_none()
            && self.survey().precedes(header, self.gate.start)
    }

    /// Whether to build the loop's first round apart. What that loads and guards need not be done again in the others.
    fn should_peel(&mut self) -> bool {
        let (survey, header) = (self.survey(), self.step);
        let is_innermost = survey.loops.iter().all(|&(first, _)| first == header || !survey.is_in_loop(header, first));
        let size = survey.seen_in_loop(header).map(|step| self.weight_of(step)).sum::<usize>();
        let is_new = !self.peeled.contains(&(self.state.scope, header));
        is_new
            && is_innermost
            && size <= LARGEST_PEELED
            && self.tally.steps < MOST_STEPS_TO_PEEL
            && survey.is_frequent(header, 2)
    }

    /// A rough size of a step once its callee is inlined.
    fn weight_of(&self, step: u32) -> usize {
        let callee = self.survey().feedback(step).examples(0).into_iter().filter(|&seen| self.oracle.is_alive(seen));
        1 + callee
            .map(|seen| match seen {
                Seen::Function { code } | Seen::BoundFunction { code } => {
                    code.view::<keelback_core::Code>().map_or(0, |code| code.bytecode.as_slice().len() / 3)
                }
                _ => 0,
            })
            .sum::<usize>()
    }

    /// The loop began before the unit did, or this is its first round.
    fn jump_back_outside(&mut self) -> Flow {
        let (rank, state) = (self.survey().rank(self.step), self.take_state());
        self.scopes[state.scope].postponed.entry(rank).or_default().push(state);
        Err(Ended)
    }

    /// Notes that the body is about to guard something of a value that it had at the header.
    pub(super) fn note_claim(&mut self, value: V, claim: impl FnOnce() -> Claim) {
        let Some(open) = self.state.loops.last().map(|&open| &self.loops[open]) else { return };
        let has_failed = self.scopes[open.scope].place.survey.feedback(open.header).failures.contains(Failures::HOIST);
        if self.tally.passes > LAST_PASS_FOR_CLAIMS
            || has_failed
            || !self.is_busy()
            || self.graph.blocks[self.state.block.0 as usize].is_cold
        {
            return;
        }
        let selector = |value: V| {
            open.state.removed(value).filter(|it| it.recipe == Recipe::Either).map_or(value, |it| it.fields[0])
        };
        let (word, claim) = (self.tagged_part(value), claim());
        let Some(slot) = open.state.slots.iter().position(|&held| selector(held) == word) else { return };
        let varies = self.graph.blocks[open.block.0 as usize].parameters.contains(&word);
        let at_header = open.state.narrowed_kinds(word).unwrap_or(self.graph[word].kinds);
        // What the body has found out by a branch may not hold before it.
        let is_untested = self.kinds(word) == at_header || matches!(claim, Claim::Shapes(_)) && !varies;
        let Some(guess) = self.lessons.guesses.get_mut(&open.key).filter(|_| is_untested) else { return };
        let is_new = guess
            .claims
            .iter()
            .all(|(known, other)| *known != slot || std::mem::discriminant(other) != std::mem::discriminant(&claim));
        let has_kinds = guess.claims.iter().any(|(known, _)| *known == slot) || Kinds::OBJECT.contains(at_header);
        if is_new && (matches!(claim, Claim::Kinds(_)) || has_kinds) {
            guess.claims.push((slot, claim));
            guess.has_new_claims |= varies;
            self.lessons.must_repeat = true;
        }
    }
}

fn same_outline(ours: &[Form], theirs: &[Form]) -> bool {
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|pair| match pair {
            (Form::Leaf(_), Form::Leaf(_)) | (Form::Alias(_), Form::Alias(_)) => true,
            (Form::Object(_, ours), Form::Object(_, theirs)) => same_outline(ours, theirs),
            (Form::Either(_, ours), Form::Either(_, theirs)) => {
                same_outline(std::slice::from_ref(ours), std::slice::from_ref(theirs))
            }
            _ => false,
        })
}
