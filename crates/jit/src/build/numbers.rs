//! Operators. Ints stay tagged, and floats are unpacked.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{Delivery, Failures, Kinds, Layout, Link, Operation, Word};
use keelback_core::{BinaryOp, Object, Slot};

use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Callee, Condition, Op, Repr, V};

pub const FLOATS: Kinds = Kinds::FLOAT.union(Kinds::ODD_FLOAT);
pub const REALS: Kinds = FLOATS.union(Kinds::INT);

const BARE: Kinds = Kinds::empty();

extern "C" fn power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

impl Builder<'_, '_> {
    pub(super) fn binary(&mut self, op: BinaryOp) -> Flow {
        let (left, right, plain) = (self.peek(2), self.peek(1), op.plain());
        let kinds = [self.expected(left, 0), self.expected(right, 1)];
        let (all, suits_ints) = (kinds[0] | kinds[1], !self.has_failed(Failures::OVERFLOW));
        let has_one_bool =
            kinds == [Kinds::INT, kinds[1] & Kinds::BOOL] || kinds == [kinds[0] & Kinds::BOOL, Kinds::INT];
        let has_int_path = !matches!(plain, BinaryOp::MatrixMultiply | BinaryOp::Power)
            || plain == BinaryOp::Power && self.known_int(right) == Some(2);
        if (all == Kinds::INT || has_one_bool) && suits_ints && has_int_path {
            let (left, right) = (self.as_int(left, kinds[0])?, self.as_int(right, kinds[1])?);
            return self.on_ints(plain, left, right).and_then(|result| self.produce(2, result));
        }
        let has_float_path = matches!(
            plain,
            BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::TrueDivide | BinaryOp::Power
        );
        if REALS.contains(all)
            && all != Kinds::INT
            && suits_ints
            && has_float_path
            && (has_int_path || !self.feedback().has_two_ints)
        {
            self.require(left, kinds[0]).and_then(|()| self.require(right, kinds[1]))?;
            let is_mixed = self.with_two_ints(|this| {
                this.on_ints(plain, this.tagged_part(left), this.tagged_part(right)).and_then(|it| this.produce(2, it))
            })?;
            let (left, right) = (self.as_float(left), self.as_float(right));
            self.on_floats(plain, left, right).and_then(|result| self.produce(2, result))?;
            return if is_mixed { self.goto(self.step + 1) } else { Ok(()) };
        }
        let numbers = REALS | Kinds::BIG_INT;
        if numbers.contains(all) && !self.has_failed(Failures::KIND) && !self.feedback().has_long_int {
            self.require(left, kinds[0]).and_then(|()| self.require(right, kinds[1]))?;
            let arguments = [self.word(left), self.word(right), self.bare(plain as i64)];
            let ints = Kinds::INT | Kinds::BIG_INT;
            let stays_whole = ints.contains(all) && !matches!(plain, BinaryOp::Power | BinaryOp::TrueDivide);
            let result =
                self.try_owning_leaf(leaf!(arithmetic), &arguments, if stays_whole { ints } else { Kinds::VALUE });
            return self.produce(2, result);
        }
        if all == Kinds::STR && plain == BinaryOp::Add {
            return self.concatenate(left, right);
        }
        if plain == BinaryOp::Add
            && let Some(outcome) = self.concatenate_bytes(left, right)
        {
            return outcome;
        }
        self.overloaded(op)
            .or_else(|| self.reflected(plain, kinds[0]))
            .unwrap_or_else(|| self.operate(Operation::Binary(op), 2, &[], Delivery::Push, Kinds::VALUE))
    }

    /// Of two numbers on the stack that may both be ints, builds that case if it has been seen, and else guards against
    /// it. Tells whether it built it.
    pub(super) fn with_two_ints(&mut self, path: impl FnOnce(&mut Self) -> Flow) -> Flow<bool> {
        let [left, right] = [2, 1].map(|number| self.test(self.peek(number), Kinds::INT));
        let are_ints = self.logic(Alu::And, left, right);
        if self.decided(are_ints) != Some(false) && (self.feedback().has_two_ints || self.has_failed(Failures::KIND)) {
            return self.fork(are_ints, true, [false; 2], path).map(|()| true);
        }
        self.guard(are_ints, false, Failures::KIND).map(|()| false)
    }

    /// For an int, or a bool.
    pub(super) fn as_int(&mut self, value: V, kinds: Kinds) -> Flow<V> {
        self.require(value, if kinds == Kinds::INT { kinds } else { Kinds::BOOL })?;
        if kinds == Kinds::INT {
            return Ok(self.tagged_part(value));
        }
        let (is_true, one, zero) = (self.test(value, Kinds::TRUE), self.int(1), self.int(0));
        Ok(self.select(is_true, one, zero))
    }

    /// For a value that is known to be among `REALS`.
    pub(super) fn as_float(&mut self, value: V) -> V {
        if self.graph[value].repr == Repr::Float {
            return value;
        }
        let (word, kinds, parts) = (self.tagged_part(value), self.kinds(value), self.either_parts(value));
        if let Some(number) = self.known_int(word) {
            return self.float(number as f64);
        }
        let mut number =
            kinds.contains(Kinds::FLOAT).then(|| parts.map_or_else(|| self.unpack(word), |(_, number)| number));
        for kind in [Kinds::INT, Kinds::ODD_FLOAT].into_iter().filter(|&kind| kinds.contains(kind)) {
            let (op, input, test) = if kind == Kinds::INT {
                (Op::ToFloat, self.untag(word), kind)
            } else {
                (Op::LoadIfObject(Layout::FLOAT), word, Kinds::OBJECT)
            };
            let this = self.pure(op, &[input], Repr::Float, Kinds::FLOAT);
            let is_this = self.test(word, test);
            number = Some(number.map_or(this, |other| self.select(is_this, this, other)));
        }
        number.expect("the value is a number")
    }

    /// `as_float`, where an int must not be rounded.
    pub(super) fn as_exact_float(&mut self, value: V) -> Flow<V> {
        if self.kinds(value).contains(Kinds::INT) {
            let word = self.tagged_part(value);
            let raised = self.alu_by(Alu::Add, word, 1 << (f64::MANTISSA_DIGITS + 1), BARE);
            let (is_small, is_float) = (
                self.compare_to(Condition::Below, raised, 1 << (f64::MANTISSA_DIGITS + 2)),
                self.test(word, !Kinds::INT),
            );
            let is_exact = self.logic(Alu::Or, is_small, is_float);
            self.guard(is_exact, true, Failures::OVERFLOW)?;
        }
        Ok(self.as_float(value))
    }

    pub(super) fn overflowing(&mut self, op: Alu, left: V, right: V, kinds: Kinds) -> V {
        let folded = self.bits_of(left).zip(self.bits_of(right)).and_then(|(a, b)| match op {
            Alu::Add => (a as i64).checked_add(b as i64),
            Alu::Subtract => (a as i64).checked_sub(b as i64),
            _ => (a as i64).checked_mul(b as i64),
        });
        if folded.is_some() {
            self.alu(op, left, right, kinds)
        } else {
            self.checked(Op::Checked(op), &[left, right], kinds, Failures::OVERFLOW)
        }
    }

    pub(super) fn on_ints(&mut self, op: BinaryOp, left: V, right: V) -> Flow<V> {
        let commutes = matches!(op, BinaryOp::Add | BinaryOp::Multiply) && self.bits_of(left).is_some();
        let (left, right) =
            if commutes { (right, left) } else { (left, if op == BinaryOp::Power { left } else { right }) };
        let doubled = self.alu_by(Alu::Subtract, right, 1, BARE);
        Ok(match op {
            BinaryOp::Add => self.overflowing(Alu::Add, left, doubled, Kinds::INT),
            BinaryOp::Subtract => self.overflowing(Alu::Subtract, left, doubled, Kinds::INT),
            BinaryOp::Multiply | BinaryOp::Power => {
                let number = self.untag(left);
                let product = self.overflowing(Alu::Multiply, number, doubled, BARE);
                self.alu_by(Alu::Add, product, 1, Kinds::INT)
            }
            BinaryOp::And => self.alu(Alu::And, left, right, Kinds::INT),
            BinaryOp::Or => self.alu(Alu::Or, left, right, Kinds::INT),
            BinaryOp::Xor => self.alu(Alu::Xor, left, doubled, Kinds::INT),
            BinaryOp::Lshift | BinaryOp::Rshift => self.shift(op == BinaryOp::Lshift, left, right)?,
            BinaryOp::TrueDivide => {
                let (left, right) = (self.as_exact_float(left)?, self.as_exact_float(right)?);
                self.on_floats(op, left, right)?
            }
            _ => self.divide(left, right)?[usize::from(op == BinaryOp::Remainder)],
        })
    }

    fn shift(&mut self, is_left: bool, int: V, count: V) -> Flow<V> {
        let count = self.untag(count);
        let is_short = self.compare_to(Condition::Below, count, 64);
        self.guard(is_short, true, Failures::OVERFLOW)?;
        if !is_left {
            let shifted = self.alu(Alu::ShiftRight, int, count, BARE);
            return Ok(self.alu_by(Alu::Or, shifted, 1, Kinds::INT));
        }
        let doubled = self.alu_by(Alu::Subtract, int, 1, BARE);
        let shifted = self.alu(Alu::ShiftLeft, doubled, count, BARE);
        let undone = self.alu(Alu::ShiftRight, shifted, count, BARE);
        let fits = self.compare(Condition::Equal, undone, doubled);
        self.guard(fits, true, Failures::OVERFLOW)?;
        Ok(self.alu_by(Alu::Add, shifted, 1, Kinds::INT))
    }

    /// The floor of the quotient and the remainder, for a divisor above zero.
    pub(super) fn divide(&mut self, dividend: V, divisor: V) -> Flow<[V; 2]> {
        if let Some(power) = self.known_int(divisor).filter(|&number| number > 0 && number.count_ones() == 1) {
            let shifted = self.alu_by(Alu::ShiftRight, dividend, power.trailing_zeros().into(), BARE);
            return Ok([
                self.alu_by(Alu::Or, shifted, 1, Kinds::INT),
                self.alu_by(Alu::And, dividend, 2 * power - 1, Kinds::INT),
            ]);
        }
        let (number, divisor) = (self.untag(dividend), self.untag(divisor));
        let is_positive = self.compare_to(Condition::Greater, divisor, 0);
        self.guard(is_positive, true, Failures::OVERFLOW)?;
        let quotient = self.alu(Alu::Divide, number, divisor, BARE);
        let product = self.alu(Alu::Multiply, quotient, divisor, BARE);
        let remainder = self.alu(Alu::Subtract, number, product, BARE);
        // All ones if truncating rounded up.
        let excess = self.alu_by(Alu::ShiftRight, remainder, 63, BARE);
        let correction = self.alu(Alu::And, divisor, excess, BARE);
        Ok([(quotient, excess), (remainder, correction)].map(|(value, more)| {
            let corrected = self.alu(Alu::Add, value, more, BARE);
            self.tag(corrected)
        }))
    }

    fn on_floats(&mut self, op: BinaryOp, left: V, right: V) -> Flow<V> {
        let alu = match op {
            BinaryOp::Add => Alu::Add,
            BinaryOp::Subtract => Alu::Subtract,
            BinaryOp::Multiply => Alu::Multiply,
            BinaryOp::Power => {
                return self.finite(Op::Math(Callee("power", power as *const () as usize)), &[left, right]);
            }
            _ => Alu::Divide,
        };
        if alu == Alu::Divide && self.bits_of(right).is_none_or(|bits| f64::from_bits(bits) == 0.0) {
            let zero = self.float(0.0);
            let is_zero = self.compare(Condition::Equal, right, zero);
            self.guard(is_zero, false, Failures::OVERFLOW)?;
        }
        let result = self.pure(Op::Alu(alu), &[left, right], Repr::Float, Kinds::FLOAT);
        Ok(self.distinct(result))
    }

    /// A function of floats that gives an infinity or a NaN wherever Python would do anything special.
    pub(super) fn finite(&mut self, op: Op, arguments: &[V]) -> Flow<V> {
        let result = self.pure(op, arguments, Repr::Float, Kinds::FLOAT);
        self.require_smaller(result, f64::INFINITY).map(|()| result)
    }

    pub(super) fn require_smaller(&mut self, number: V, bound: f64) -> Flow {
        let (size, bound) = (self.pure(Op::Absolute, &[number], Repr::Float, Kinds::FLOAT), self.float(bound));
        let is_smaller = self.compare(Condition::Less, size, bound);
        self.guard(is_smaller, true, Failures::OVERFLOW)
    }

    pub(super) fn is_surely_immediate(&mut self, number: V) -> V {
        let size = self.pure(Op::Absolute, &[number], Repr::Float, Kinds::FLOAT);
        let [is_zero, is_above, is_below] =
            [(Condition::Equal, 0.0), (Condition::Greater, 1e-37), (Condition::Less, 1e37)].map(
                |(condition, bound)| {
                    let bound = self.float(bound);
                    self.compare(condition, size, bound)
                },
            );
        let is_between = self.logic(Alu::And, is_above, is_below);
        self.logic(Alu::Or, is_zero, is_between)
    }

    pub(super) fn unary(&mut self, slot: Slot) -> Flow {
        let (operand, kinds) = (self.peek(1), self.expected(self.peek(1), 0));
        let result = if kinds == Kinds::INT && !self.has_failed(Failures::OVERFLOW) {
            let (int, from) = (self.as_int(operand, kinds)?, self.int(if slot == Slot::Neg { 0 } else { -1 }));
            self.on_ints(BinaryOp::Subtract, from, int)?
        } else if FLOATS.contains(kinds) && slot == Slot::Neg {
            self.require(operand, kinds)?;
            let number = self.as_float(operand);
            let negated = self.pure(Op::Negate, &[number], Repr::Float, Kinds::FLOAT);
            self.distinct(negated)
        } else {
            let inlined = self.inline_slot(&[operand], 0, &[(slot, Link::Unary)]);
            return inlined
                .unwrap_or_else(|| self.operate(Operation::Unary(slot), 1, &[], Delivery::Push, Kinds::VALUE));
        };
        self.produce(1, result)
    }

    /// `s += x` must grow the string in place when the interpreter would, or a loop of it takes quadratic time.
    fn concatenate(&mut self, left: V, right: V) -> Flow {
        self.require(left, Kinds::STR).and_then(|()| self.require(right, Kinds::STR))?;
        let next = self.survey().steps[self.step as usize + 1];
        let (left, right) = (self.word(left), self.word(right));
        let is_replaced = next.opcode == Opcode::StoreFast && self.state.slots[self.local(next.arg)] == left;
        let may_grow = self.state.owns(left) && self.state.holders(left) == 1 + usize::from(is_replaced);
        if self.has_failed(Failures::KIND) && !may_grow {
            return self.operate(Operation::Binary(BinaryOp::Add), 2, &[], Delivery::Push, Kinds::STR);
        }
        if may_grow {
            self.borrowed(region::NONE).into_iter().for_each(|value| self.own(value));
        }
        let flag = self.constant(Word::bool(may_grow));
        let joined = self.try_owning_leaf(leaf!(concatenate), &[left, right, flag], Kinds::STR);
        if may_grow {
            self.note_effect(region::NONE);
        }
        self.produce(2, joined)
    }

    /// Inlines the right operand's method, if the left is a number that would only decline.
    fn reflected(&mut self, op: BinaryOp, kinds: Kinds) -> Option<Flow> {
        let (left, right) = (self.peek(2), self.peek(1));
        self.expected_object(right, 1)
            .filter(|shapes| REALS.contains(kinds) && shapes.iter().all(|shape| shape.has_payload::<Object>()))?;
        let cases =
            self.methods_of(&[right, left], 1, &[(Slot::of_operator(op).reflected(), Link::ReflectedOperator)])?;
        Some(self.require(left, kinds).and_then(|()| {
            self.by_shape(right, cases, |this, (method, link)| this.inline_special(method, link, &[right, left]))
        }))
    }

    /// Inlines the left operand's method, if nothing can come before it.
    fn overloaded(&mut self, op: BinaryOp) -> Option<Flow> {
        let (left, right, plain) = (self.peek(2), self.peek(1), Slot::of_operator(op.plain()));
        let mut cases = Vec::new();
        for shape in self.expected_object(left, 0)? {
            self.oracle.trust_class(shape.class());
            let is_inplace = op.is_inplace() && shape.class().has(Slot::of_operator(op));
            let method =
                self.oracle.special_method(shape.class(), if is_inplace { Slot::of_operator(op) } else { plain })?;
            cases.push((
                shape,
                (self.inlinable(method, 2)?, if is_inplace { Link::InplaceOperator } else { Link::Operator }),
            ));
        }
        let (immediates, others) = (self.expected(right, 1), self.expected_shapes(right, 1)?);
        let goes_first = |theirs: &keelback_core::Class| {
            theirs.has(plain.reflected())
                && cases
                    .iter()
                    .any(|(ours, _)| !std::ptr::eq(&**ours.class(), theirs) && theirs.is_subclass(ours.class()))
        };
        if cases.len() > 3 || others.iter().any(|shape| goes_first(shape.class())) {
            return None;
        }
        let guarded = self.require_among(right, immediates, &others, Failures::KIND);
        Some(guarded.and_then(|()| {
            self.by_shape(left, cases, |this, (method, link)| this.inline_special(method, link, &[left, right]))
        }))
    }
}
