//! `*args` and `**kwargs`. Where they are only passed on, no tuple, list or dict is made.

use keelback_bytecode::{Intrinsic1, Opcode};
use keelback_core::interpreter::tier::{Kinds, Recipe, Step, Word};
use keelback_core::{Str, Tuple};

use super::calls::Call;
use super::{Builder, Flow};
use crate::ir::V;

/// In steps, from a list's making to its turning into a tuple.
const FURTHEST_USE: usize = 24;
const MOST_UNPACKED: usize = 12;

fn makes_tuple(step: &Step) -> bool {
    step.opcode == Opcode::CallIntrinsic1 && Intrinsic1::from_arg(step.arg) == Some(Intrinsic1::ListToTuple)
}

impl Builder<'_, '_> {
    /// Whether the keys are interned constants that differ.
    pub(super) fn are_names(&self, keys: &[V]) -> bool {
        let is_name = |key: V| self.known_word(key).and_then(Word::view::<Str>).is_some_and(Str::is_interned);
        keys.len() <= MOST_UNPACKED
            && keys.iter().enumerate().all(|(at, key)| is_name(*key) && !keys[..at].contains(key))
    }

    fn has_names(&self, pairs: &[V]) -> bool {
        self.are_names(&pairs.iter().copied().step_by(2).collect::<Vec<_>>())
    }

    pub(super) fn parts_of(&self, value: V, recipe: Recipe) -> Option<Vec<V>> {
        (self.recipe_of(value) == Some(recipe)).then(|| self.fields_of(value).to_vec())
    }

    fn known_items(&mut self, tuple: V) -> Option<Vec<V>> {
        let constants = self.known_word(tuple).filter(|_| self.is(tuple, Kinds::TUPLE)).and_then(Word::view::<Tuple>);
        let constants = constants.filter(|all| all.len() <= MOST_UNPACKED);
        let items = constants.map(|all| all.items().iter().map(|item| self.constant(Word::of(item))).collect());
        items.or_else(|| self.parts_of(tuple, Recipe::Tuple))
    }

    /// Builds a step that gathers arguments, if what they are is known.
    pub(super) fn gather_arguments(&mut self, step @ Step { opcode, arg, depth, .. }: Step) -> Option<Flow> {
        let count = arg as usize;
        let (recipe, fields, consumed) = match opcode {
            Opcode::BuildMap if self.has_names(&self.top(2 * count)) => (Recipe::Dict, self.top(2 * count), 2 * count),
            Opcode::BuildList => {
                let (later, depth) = (&self.survey().steps[self.step as usize + 1..], depth? + 1 - arg);
                let mut uses = later.iter().take(FURTHEST_USE).take_while(|step| step.depth >= Some(depth));
                uses.find(|step| makes_tuple(step) && step.depth == Some(depth))?;
                (Recipe::List, self.top(count), count)
            }
            _ if makes_tuple(&step) => {
                (Recipe::Tuple, self.parts_of(self.peek(1), Recipe::List).filter(|items| !items.is_empty())?.into(), 1)
            }
            Opcode::ListAppend | Opcode::ListExtend | Opcode::DictMerge if count == 1 => {
                return self.extend_arguments(opcode);
            }
            _ => return None,
        };
        let object = self.remove(recipe, &fields);
        Some(self.produce(consumed, object))
    }

    fn extend_arguments(&mut self, opcode: Opcode) -> Option<Flow> {
        let (whole, part) = (self.peek(2), self.peek(1));
        let (mut fields, more) = match opcode {
            _ if self.state.reaches(part, whole) => return None,
            Opcode::ListAppend => (self.parts_of(whole, Recipe::List)?, vec![part]),
            Opcode::ListExtend => (self.parts_of(whole, Recipe::List)?, self.known_items(part)?),
            _ => (self.parts_of(whole, Recipe::Dict)?, self.parts_of(part, Recipe::Dict)?),
        };
        fields.extend(more);
        (opcode != Opcode::DictMerge || self.has_names(&fields)).then(|| {
            self.state.removed_mut(whole).fields = fields.into();
            self.discard(1);
            Ok(())
        })
    }

    /// The call that `CALL_FUNCTION_EX` comes down to, if that is known.
    pub(super) fn unpacked_call(&mut self) -> Option<Call> {
        let has_keywords = !self.is(self.peek(1), Kinds::UNBOUND);
        let pairs = if has_keywords { self.parts_of(self.peek(1), Recipe::Dict)? } else { Vec::new() };
        let mut arguments = self.known_items(self.peek(2))?;
        arguments.extend(pairs.iter().skip(1).step_by(2));
        let names = pairs.into_iter().step_by(2).collect();
        Some(Call { arguments, names, operands: 4, layout: Word::OTHER })
    }

    /// What a dict that has not been made has for a name, or `UNBOUND`.
    pub(super) fn look_up_removed(&mut self, dict: V, key: V) -> Option<V> {
        let pairs = self.parts_of(dict, Recipe::Dict).filter(|_| self.are_names(&[key]))?;
        Some(pairs.chunks(2).find(|pair| pair[0] == key).map_or_else(|| self.unbound(), |pair| pair[1]))
    }
}
