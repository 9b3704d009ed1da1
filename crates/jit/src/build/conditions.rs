//! Tests and branches.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{Delivery, Failures, Kinds, Link, Operation, Seen, ShapeRef, Step, Word};
use keelback_core::objects::set::Set;
use keelback_core::{CompareOp, Slot, Tuple};

use super::numbers::{FLOATS, REALS};
use super::state::Shapes;
use super::strings::ATOMS;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Repr, V};

pub fn condition(op: CompareOp) -> Condition {
    match op {
        CompareOp::Lt => Condition::Less,
        CompareOp::Le => Condition::LessOrEqual,
        CompareOp::Eq => Condition::Equal,
        CompareOp::Ne => Condition::NotEqual,
        CompareOp::Gt => Condition::Greater,
        CompareOp::Ge => Condition::GreaterOrEqual,
    }
}

/// A constant tuple of up to this many ints is searched without a loop.
const MOST_UNROLLED: usize = 6;

impl Builder<'_, '_> {
    pub(super) fn branch(&mut self, Step { opcode, arg, .. }: Step) -> Flow {
        let tests_none = matches!(opcode, Opcode::PopJumpIfNone | Opcode::PopJumpIfNotNone);
        if !tests_none {
            // Handmade bytecode need not have asked for a bool first.
            self.require(self.peek(1), Kinds::BOOL)?;
        }
        let holds = self.test(self.peek(1), if tests_none { Kinds::NONE } else { Kinds::TRUE });
        let coldness = [arg, self.step + 1].map(|step| self.survey().feedback(step).count == 0);
        self.discard(1);
        self.fork(holds, matches!(opcode, Opcode::PopJumpIfTrue | Opcode::PopJumpIfNone), coldness, |this| {
            this.goto(arg)
        })?;
        self.goto(self.step + 1)
    }

    pub(super) fn negation(&mut self) -> Flow {
        self.require(self.peek(1), Kinds::BOOL)?;
        let is_false = self.test(self.peek(1), Kinds::FALSE);
        self.produce(1, is_false)
    }

    /// `left is right`.
    pub(super) fn identical(&mut self, left: V, right: V) -> V {
        let is_new = |value: V| self.graph[self.tagged_part(value)].repr == Repr::Removed;
        let widened =
            |value: V| self.kinds(value) | if self.kinds(value).intersects(FLOATS) { FLOATS } else { Kinds::empty() };
        if left == right || is_new(left) || is_new(right) || !widened(left).intersects(widened(right)) {
            return self.flag(left == right);
        }
        let singleton = |value: V| {
            Some(self.kinds(value)).filter(|&kinds| [Kinds::NONE, Kinds::TRUE, Kinds::FALSE].contains(&kinds))
        };
        if let Some((value, kinds)) =
            singleton(right).map(|kinds| (left, kinds)).or(singleton(left).map(|kinds| (right, kinds)))
        {
            return self.test(value, kinds);
        }
        let are_floats = widened(left).contains(FLOATS) && widened(right).contains(FLOATS);
        let [left, right] =
            [left, right].map(|value| self.word(if are_floats { value } else { self.tagged_part(value) }));
        self.compare(Condition::Equal, left, right)
    }

    fn produce_flag(&mut self, flag: V, is_negated: bool) -> Flow {
        let flag = if is_negated { self.not(flag) } else { flag };
        self.produce(2, flag)
    }

    pub(super) fn identity(&mut self, is_negated: bool) -> Flow {
        let is_same = self.identical(self.peek(2), self.peek(1));
        self.produce_flag(is_same, is_negated)
    }

    pub(super) fn comparison(&mut self, op: CompareOp, as_bool: bool) -> Flow {
        let (left, right) = (self.peek(2), self.peek(1));
        let kinds = [self.expected(left, 0), self.expected(right, 1)];
        let (all, is_equality) = (kinds[0] | kinds[1], matches!(op, CompareOp::Eq | CompareOp::Ne));
        let on_ints = |this: &mut Self| {
            let holds = this.compare(condition(op), this.tagged_part(left), this.tagged_part(right));
            this.produce(2, holds)
        };
        let require_both = |this: &mut Self| this.require(left, kinds[0]).and_then(|()| this.require(right, kinds[1]));
        if all == Kinds::INT {
            return require_both(self).and_then(|()| on_ints(self));
        }
        if REALS.contains(all) && !self.has_failed(Failures::OVERFLOW) {
            require_both(self)?;
            let (left, right) = (self.as_exact_float(left)?, self.as_exact_float(right)?);
            let holds = self.compare(condition(op), left, right);
            return self.produce(2, holds);
        }
        if is_equality && let Some(outcome) = self.by_identity(kinds) {
            let is_same = outcome.map(|()| self.identical(left, right))?;
            return self.produce_flag(is_same, op == CompareOp::Ne);
        }
        if is_equality && ATOMS.contains(all) {
            let are_equal = require_both(self).map(|()| self.are_equal_atoms(left, right))?;
            return self.produce_flag(are_equal, op == CompareOp::Ne);
        }
        let is_plain =
            [Kinds::STR, Kinds::TUPLE, Kinds::INT | Kinds::BIG_INT].iter().any(|family| family.contains(all));
        if is_plain && !self.has_failed(Failures::KIND) {
            require_both(self)?;
            let arguments = [self.word(left), self.word(right), self.bare(op as i64)];
            let holds = self.try_leaf(leaf!(compare), &arguments, Kinds::BOOL);
            return self.produce(2, holds);
        }
        let kinds = if as_bool { Kinds::BOOL } else { Kinds::VALUE };
        self.overloaded_comparison(op)
            .unwrap_or_else(|| self.operate(Operation::Compare(op, as_bool), 2, &[], Delivery::Push, kinds))
    }

    /// Guards that the two on top are equal only if they are the same, if that is likely.
    fn by_identity(&mut self, kinds: [Kinds; 2]) -> Option<Flow> {
        let (operands, all) = ([self.peek(2), self.peek(1)], kinds[0] | kinds[1]);
        let has_none = kinds.contains(&Kinds::NONE);
        let is_unique = |family: Kinds| (family | Kinds::NONE | Kinds::OTHER_OBJECT).contains(all);
        if !has_none && !is_unique(Kinds::INT) && !is_unique(Kinds::BOOL) {
            return None;
        }
        let shapes = [self.expected_shapes(operands[0], 0)?, self.expected_shapes(operands[1], 1)?];
        let is_suitable = shapes.iter().flatten().all(|shape| {
            shape.kinds() != Kinds::OTHER_OBJECT && has_none || self.oracle.compares_by_identity(shape.class())
        });
        is_suitable.then(|| {
            (0..2)
                .try_for_each(|index| self.require_among(operands[index], kinds[index], &shapes[index], Failures::KIND))
        })
    }

    fn overloaded_comparison(&mut self, op: CompareOp) -> Option<Flow> {
        let (left, right) = (self.peek(2), self.peek(1));
        let mut cases = Vec::new();
        for shape in self.expected_object(left, 0)? {
            let method = self.oracle.special_method(shape.class(), Slot::of_comparison(op))?;
            cases.push((shape, self.inlinable(method, 2)?));
        }
        let (immediates, others) = (self.expected(right, 1), self.expected_shapes(right, 1)?);
        let goes_first =
            |theirs| cases.iter().any(|(ours, _)| !ours.class().is(theirs) && theirs.is_subclass(ours.class()));
        if cases.len() > 2 || others.iter().any(|shape| goes_first(shape.class())) {
            return None;
        }
        let guarded = self.require_among(right, immediates, &others, Failures::KIND);
        Some(guarded.and_then(|()| {
            self.by_shape(left, cases, |this, method| this.inline_special(method, Link::Comparison, &[left, right]))
        }))
    }

    pub(super) fn truth(&mut self) -> Flow {
        match self.plain_truth(self.peek(1), 0) {
            Some(holds) => holds.and_then(|holds| self.produce(1, holds)),
            None if !self.has_failed(Failures::BOUNDS) && self.seems_plainly_true_or_false() => {
                let word = self.word(self.peek(1));
                let holds = self.try_leaf_for(leaf!(truth), &[word], Kinds::BOOL, Failures::BOUNDS);
                self.produce(1, holds)
            }
            None => self
                .inline_slot(&[self.peek(1)], 0, &[(Slot::Bool, Link::Truth), (Slot::Len, Link::TruthByLength)])
                .unwrap_or_else(|| self.operate(Operation::Truth, 1, &[], Delivery::Push, Kinds::BOOL)),
        }
    }

    fn seems_plainly_true_or_false(&self) -> bool {
        self.feedback().examples(0).into_iter().filter(|&seen| self.oracle.is_alive(seen)).all(|seen| match seen {
            Seen::Instance { shape, .. }
                if shape.kinds() == Kinds::OTHER_OBJECT && shape.class().native().is_none_or(|it| it.name != "set") =>
            {
                !shape.class().has(Slot::Bool) && !shape.class().has(Slot::Len)
            }
            _ => true,
        })
    }

    /// Whether an operand is likely to be a key whose hash and equality need no Python code.
    pub(super) fn seems_plain_key(&self, operand: usize) -> bool {
        let object = self.vm.class::<keelback_core::Object>();
        !self.has_failed(Failures::KIND)
            && self.feedback().examples(operand).into_iter().filter(|&seen| self.oracle.is_alive(seen)).all(|seen| {
                match seen {
                    Seen::Instance { shape, .. } if shape.kinds() == Kinds::OTHER_OBJECT => {
                        shape.class().shares_slot(object, Slot::Hash)
                    }
                    _ => true,
                }
            })
    }

    pub(super) fn plain_truth(&mut self, value: V, operand: usize) -> Option<Flow<V>> {
        let kinds = self.expected(value, operand);
        if REALS.contains(kinds) && kinds != Kinds::INT {
            return Some(self.require(value, kinds).map(|()| {
                let (number, zero) = (self.as_float(value), self.float(0.0));
                self.compare(Condition::NotEqual, number, zero)
            }));
        }
        if Kinds::OBJECT.contains(kinds)
            && let Some(len) = self.plain_len(value, operand, Some(Slot::Bool))
        {
            let zero = self.int(0);
            return Some(len.map(|len| self.compare(Condition::NotEqual, len, zero)));
        }
        let shapes = self.expected_shapes(value, operand)?;
        let has_say = shapes.iter().any(|shape| shape.class().has(Slot::Bool) || shape.class().has(Slot::Len));
        if has_say || kinds.intersects(Kinds::FLOAT | Kinds::OTHER_CONSTANT) {
            return None;
        }
        let immediates = if kinds.intersects(Kinds::BOOL) { kinds | Kinds::BOOL } else { kinds };
        Some(self.require_among(value, immediates, &shapes, Failures::KIND).map(|()| {
            let mut holds = self.test(value, !(Kinds::NONE | Kinds::FALSE));
            if self.kinds(value).contains(Kinds::INT) {
                let zero = self.int(0);
                let is_nonzero = self.compare(Condition::NotEqual, self.tagged_part(value), zero);
                holds = self.logic(Alu::And, holds, is_nonzero);
            }
            holds
        }))
    }

    pub(super) fn membership(&mut self, is_negated: bool) -> Flow {
        let (item, container) = (self.peek(2), self.peek(1));
        let constants = self
            .known_word(container)
            .and_then(Word::view::<Tuple>)
            .filter(|_| self.is(container, Kinds::TUPLE))
            .map(Tuple::items);
        if let Some(ints) =
            constants.filter(|all| all.len() <= MOST_UNROLLED && all.iter().all(|it| it.as_small_int().is_some()))
            && self.expects(item, 0, Kinds::INT)
        {
            let (item, mut is_found) = (self.as_int(item, Kinds::INT)?, self.flag(false));
            for int in ints {
                let int = self.constant(Word::of(int));
                let is_this = self.compare(Condition::Equal, item, int);
                is_found = self.logic(Alu::Or, is_found, is_this);
            }
            return self.produce_flag(is_found, is_negated);
        }
        if let Some(members) = self.ascii_members(container).filter(|_| self.expects(item, 0, Kinds::STR)) {
            self.require(item, Kinds::STR)?;
            let len = self.byte_count(item);
            let is_character = self.compare_to(Condition::Equal, len, 1);
            self.fork(is_character, true, [false, !self.feedback().has_wide_text], |this| {
                let is_found = this.is_among(item, members);
                this.produce_flag(is_found, is_negated)
            })?;
            return self.general_membership(is_negated).and_then(|()| self.goto(self.step + 1));
        }
        self.general_membership(is_negated)
    }

    fn general_membership(&mut self, is_negated: bool) -> Flow {
        let (item, container) = (self.peek(2), self.peek(1));
        let leaf_for = |shape: &ShapeRef| match shape.kinds() {
            Kinds::LIST | Kinds::TUPLE | Kinds::STR => Some(leaf!(contains)),
            Kinds::DICT => Some(leaf!(has_key)),
            _ => (shape.is_permanent() && shape.has_payload::<Set>()).then_some(leaf!(has_member)),
        };
        let with_leaf = |shapes: Shapes| {
            let callee =
                leaf_for(&shapes[0]).filter(|&callee| shapes.iter().all(|shape| leaf_for(shape) == Some(callee)));
            callee.map(|callee| (shapes, callee))
        };
        match self.expected_object(container, 1).filter(|_| self.seems_plain_key(0)).and_then(with_leaf) {
            Some((shapes, callee)) => {
                self.require_shapes(container, &shapes)?;
                let arguments = [self.word(container), self.word(item)];
                let answer = self.try_leaf(callee, &arguments, Kinds::BOOL);
                let is_found = self.test(answer, Kinds::TRUE);
                self.produce_flag(is_found, is_negated)
            }
            None => self
                .inline_slot(&[container, item], 1, &[(Slot::Contains, Link::Contains)])
                .unwrap_or_else(|| self.operate(Operation::Contains(is_negated), 2, &[], Delivery::Push, Kinds::BOOL)),
        }
    }
}
