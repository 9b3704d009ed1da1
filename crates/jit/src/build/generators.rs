//! Generators. One that is made and used up within the unit is inlined: the loop that takes its items, or the built-in
//! that folds them, is built at each of its yields.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{Failures, Kinds, Link, Recipe, Word};
use keelback_core::objects::NativeFunction;
use keelback_core::{BinaryOp, List};

use super::calls::{Call, Target};
use super::scope::Body;
use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Condition, End, Op, Repr, V};

/// A loop's body is built this many times at most.
const MOST_YIELDS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Sum,
    Min,
    Max,
    List,
    Set,
}

impl<'a> Builder<'a, '_> {
    pub(super) fn return_generator(&mut self) -> Flow {
        let recipe = Recipe::Generator(self.step);
        let registers = self.close_frame();
        let generator = self.remove(recipe, &registers);
        self.produce(1, generator)?;
        self.goto(self.step + 1)
    }

    /// A removed generator that has not started, with the step that it starts at.
    fn unstarted(&mut self, generator: V) -> Option<(Target<'a>, u32)> {
        let Recipe::Generator(step) = self.recipe_of(generator)? else { return None };
        let target = self.target_of(self.fields_of(generator)[0])?;
        let survey = self
            .survey_of(target.code)
            .filter(|survey| survey.steps[step as usize].opcode == Opcode::ReturnGenerator)?;
        let yields: Vec<_> = (0..)
            .zip(survey.steps)
            .filter(|(_, step)| step.opcode == Opcode::YieldValue && step.depth.is_some())
            .map(|(index, _)| index)
            .collect();
        let is_simple =
            yields.len() <= MOST_YIELDS && yields.iter().all(|&index| target.code.has_nothing_to_clean_up(index));
        let is_seen = yields.iter().any(|&index| survey.feedback(index).count > 0);
        (is_simple && is_seen && self.state.holders(generator) == 1 && self.has_budget_for(&survey))
            .then_some((target, step + 1))
    }

    pub(super) fn can_inline_generator(&mut self, generator: V) -> bool {
        !self.has_failed(Failures::OVERFLOW) && self.unstarted(generator).is_some()
    }

    /// Moves a generator's registers into a frame, with `None` as what was sent.
    fn start_generator(&mut self, generator: V, link: Link) -> Flow {
        let (target, start) = self.unstarted(generator).expect("that has been checked");
        let registers: Vec<_> = self.state.removed_mut(generator).fields.drain(1..).collect();
        self.open_frame(target, &registers, link);
        self.push_constant(Word::NONE);
        self.step = start - 1;
        self.goto(start)
    }

    pub(super) fn inline_generator_loop(&mut self) -> Flow {
        self.require_no_handling()?;
        self.start_generator(self.peek(1), Link::Step)
    }

    pub(super) fn fold(&mut self, fold: Fold, call: &Call) -> Option<Flow> {
        let generator = Some(call.arguments[0]).filter(|_| !self.has_failed(Failures::OVERFLOW))?;
        let (target, _) = self.unstarted(generator)?;
        let survey = self.survey_of(target.code)?;
        let yields = || {
            (0..)
                .zip(survey.steps)
                .filter(|(_, step)| step.opcode == Opcode::YieldValue)
                .map(|(index, _)| survey.feedback(index))
        };
        let takes_all = matches!(fold, Fold::List | Fold::Set);
        if yields().any(|seen| {
            !takes_all && !Kinds::INT.contains(seen.kinds[0])
                || seen.failures.intersects(Failures::KIND | Failures::OVERFLOW)
        }) {
            return None;
        }
        if let Err(ended) = self.require_no_handling() {
            return Some(Err(ended));
        }
        let gathered = match fold {
            Fold::Sum => self.int(0),
            Fold::Min | Fold::Max => self.unbound(),
            Fold::List => self.make(Recipe::List, &[]),
            Fold::Set => {
                let set = self.emit(Op::Leaf(leaf!(new_set), 0), &[], Repr::Word, Kinds::OTHER_OBJECT);
                self.adopt(set)
            }
        };
        let builtin = self.peek(call.operands);
        self.state.slots.truncate(self.state.slots.len() - call.operands);
        let state = self.remove(Recipe::Tuple, &[generator, builtin, gathered]);
        self.push(state);
        Some(self.start_generator(generator, Link::Fold))
    }

    /// The slot before the innermost frame has the generator, or the state of its fold.
    fn holder(&self) -> V {
        self.state.slots[self.place().base - 1]
    }

    fn fold_of(&self, builtin: V) -> Option<Fold> {
        let word = self.known_word(builtin)?;
        Some(match word.view::<NativeFunction>().map(|native| native.def.name) {
            Some("sum") => Fold::Sum,
            Some("min") => Fold::Min,
            Some(_) => Fold::Max,
            None if word == Word::of(self.vm.class::<List>().as_value()) => Fold::List,
            None => Fold::Set,
        })
    }

    pub(super) fn yield_value(&mut self) -> Flow {
        match (self.place().caller, self.place().link) {
            (None, _) => self.yield_from_root(),
            (_, Link::Fold) => self.gather_item(),
            (Some((owner, header)), _) => {
                let (generator, item, body) = (
                    self.holder(),
                    self.take(),
                    Body { owner, header, generator: self.state.scope, yield_step: self.step },
                );
                let registers = self.close_frame();
                let removed = self.state.removed_mut(generator);
                (removed.recipe, removed.fields) = (Recipe::Generator(body.yield_step), registers.into());
                let place = super::scope::Place {
                    key: self.scopes[body.generator].place.key ^ u64::from(body.yield_step),
                    ..self.place().clone()
                };
                self.state.scope = self.new_scope(place, Some(body));
                self.push(item);
                self.goto(header + 1)
            }
        }
    }

    /// Goes on with the generator after a run of its loop's body.
    pub(super) fn resume_generator(&mut self, body: Body) -> Flow {
        let (generator, start) = (
            self.peek(1),
            self.scopes[body.generator]
                .place
                .survey
                .steps
                .iter()
                .position(|step| step.opcode == Opcode::ReturnGenerator),
        );
        if self.recipe_of(generator) != Some(Recipe::Generator(body.yield_step)) {
            return self.exit(None);
        }
        let removed = self.state.removed_mut(generator);
        removed.recipe = Recipe::Generator(start.expect("it is a generator") as u32);
        let registers = removed.fields.clone();
        removed.fields.truncate(1);
        self.state.slots.extend(registers);
        self.push_constant(Word::NONE);
        (self.state.scope, self.step) = (body.generator, body.yield_step);
        self.goto(self.step + 1)
    }

    fn gather_item(&mut self) -> Flow {
        let (state, item) = (self.holder(), self.peek(1));
        let [_, builtin, gathered] = self.fields_of(state)[..] else { return self.exit(None) };
        let Some(fold) = self.fold_of(builtin) else { return self.exit(None) };
        match fold {
            Fold::List => self.append(gathered, item, |this| this.discard(1)),
            Fold::Set => {
                let word = self.word(item);
                self.try_leaf(leaf!(add), &[gathered, word], Kinds::NONE);
                self.note_effect(region::NONE);
                self.discard(1);
            }
            Fold::Sum => {
                let total =
                    self.as_int(item, Kinds::INT).and_then(|item| self.on_ints(BinaryOp::Add, gathered, item))?;
                self.set_field(state, 2, total);
                self.discard(1);
            }
            Fold::Min | Fold::Max => {
                let item = self.as_int(item, Kinds::INT)?;
                let is_better =
                    self.compare(if fold == Fold::Min { Condition::Less } else { Condition::Greater }, item, gathered);
                let is_first = self.test(gathered, Kinds::UNBOUND);
                let is_better = self.logic(crate::ir::Alu::Or, is_first, is_better);
                let best = self.select(is_better, item, gathered);
                self.set_field(state, 2, best);
                self.discard(1);
            }
        }
        self.push_constant(Word::NONE);
        Ok(())
    }

    pub(super) fn finish_generator(&mut self) -> Flow {
        let (holder, is_fold) = (self.holder(), self.place().link == Link::Fold);
        let result = if is_fold {
            let Some(&gathered) = self.fields_of(holder).get(2) else { return self.exit(None) };
            self.require(gathered, Kinds::VALUE).map(|()| gathered)?
        } else {
            self.none()
        };
        let (returned, frame) = (self.take(), self.close_frame());
        self.dropped.extend(frame.into_iter().rev().chain([returned]));
        self.produce(1, result)?;
        self.goto(if is_fold { self.step + 1 } else { self.current().arg })
    }

    /// Leaves the frame for the interpreter to suspend.
    fn yield_from_root(&mut self) -> Flow {
        if self.current().arg != 0 {
            return self.exit(None);
        }
        let mut words = self.surrender_root();
        let item = words.pop().expect("there is an item");
        // The item may be in a register that is about to be written.
        let item = self.emit(Op::Copy, &[item], Repr::Word, Kinds::VALUE);
        self.write_back(&words, self.code().yield_address(self.step));

        self.end_path(End::Return(item, false))
    }
}
