//! Binary and unary operators: which operand is asked, in what order, and what is said when both decline.

use std::slice::from_ref;

use super::arithmetic;
use crate::class::{Resolved, SlotFn};
use crate::{BinaryOp, PyResult, Raised, Slot, Value, Vm};

/// A result, unless it is `NotImplemented`.
#[inline(always)]
pub(super) fn answered(result: PyResult) -> Option<PyResult> {
    Some(result).filter(|result| !matches!(result, Ok(value) if value.is_not_implemented()))
}

impl Vm {
    /// Any operator of `BINARY_OP`, subscripts and in-place ones among them.
    #[inline]
    pub fn binary(&self, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
        match arithmetic::binary(op.plain(), left.word(), right.word()) {
            Some(result) => Ok(Value::immediate(result)),
            None => self.binary_by_slots(op, left, right),
        }
    }

    pub(crate) fn binary_by_slots(&self, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
        if op == BinaryOp::Subscr {
            return self.get_item(left, right);
        }
        let (ours, theirs) = (self.shape_of(left).class(), self.shape_of(right).class());
        let (slot, plain) = (Slot::of_operator(op), Slot::of_operator(op.plain()));
        if !ours.has(slot) && !ours.has(plain) && !theirs.has(plain.reflected()) {
            return self.binary_on_sequences(op, left, right);
        }
        // Unless the right operand is of a subclass, a native method of the left one has the first word.
        if let Some(SlotFn::Operator(operator)) = ours.native_slot(plain)
            && (slot == plain || !ours.has(slot))
            && (ours.is(theirs) || !theirs.is_subclass(ours))
        {
            let is_shared = ours.packed(plain) == theirs.packed(plain.reflected());
            return answered(operator(self, left, right)).unwrap_or_else(|| match is_shared {
                true => self.binary_on_sequences(op, left, right),
                false => self.binary_after_left(op, left, right),
            });
        }
        if op.is_inplace()
            && let Some(result) = self.ask(Slot::of_operator(op), left, right, Value::NONE_REF)
        {
            return result;
        }
        self.binary_after_inplace(op, left, right)
    }

    /// Goes straight to the one slot that will answer when both operands are exact ints or floats.
    #[inline(always)]
    pub(crate) fn binary_on_numbers(&self, slot: Slot, left: &Value, right: &Value) -> Option<PyResult> {
        let is_int = |value: &Value| value.word().is_int() || value.is_exactly::<crate::Int>();
        let is_number = |value: &Value| is_int(value) || value.word().is_float();
        let class = match is_int(left) && is_int(right) {
            true => self.class::<crate::Int>(),
            false if is_number(left) && is_number(right) => self.class::<crate::Float>(),
            false => return None,
        };
        answered(match class.native_slot(slot)? {
            SlotFn::Operator(operator) => operator(self, left, right),
            SlotFn::Power(power) => power(self, left, right, Value::NONE_REF),
            _ => return None,
        })
    }

    /// The rest of `binary`, once any in-place method has declined.
    pub(crate) fn binary_after_inplace(&self, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
        // An int would only decline.
        if op.plain() == BinaryOp::Multiply
            && right.word().is_int()
            && !self.has_slot(left, Slot::of_operator(op.plain()))
            && self.has_slot(left, Slot::Repeat)
        {
            return self.binary_on_sequences(op, left, right);
        }
        let result = self.ask_both(Slot::of_operator(op.plain()), left, right, Value::NONE_REF);
        result.unwrap_or_else(|| self.binary_on_sequences(op, left, right))
    }

    /// The rest of `binary`, once the left operand's plain method has declined.
    pub(crate) fn binary_after_left(&self, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
        let differ = !self.shape_of(left).class().is(self.shape_of(right).class());
        let result = differ.then(|| self.ask(Slot::of_operator(op.plain()).reflected(), right, left, Value::NONE_REF));
        result.flatten().unwrap_or_else(|| self.binary_on_sequences(op, left, right))
    }

    #[inline(always)]
    fn ask(&self, slot: Slot, this: &Value, other: &Value, modulus: &Value) -> Option<PyResult> {
        let (left, right) = if slot.is_reflected() { (other, this) } else { (this, other) };
        answered(match self.shape_of(this).class().slot(slot) {
            Resolved::Absent => return None,
            Resolved::Native(SlotFn::Operator(operator) | SlotFn::Binary(operator)) => operator(self, left, right),
            Resolved::Native(SlotFn::Power(power)) => power(self, left, right, modulus),
            _ if modulus.is_none() => self.call_slot(slot, this, from_ref(other)),
            _ => self.call_slot(slot, this, &[other.clone(), modulus.clone()]),
        })
    }

    #[inline(always)]
    fn ask_both(&self, slot: Slot, left: &Value, right: &Value, modulus: &Value) -> Option<PyResult> {
        let (ours, theirs, reflected) = (self.shape_of(left).class(), self.shape_of(right).class(), slot.reflected());
        let is_one_native = ours.native_slot(slot).is_some() && ours.packed(slot) == theirs.packed(reflected);
        if ours.is(theirs) || is_one_native || !theirs.has(reflected) {
            return self.ask(slot, left, right, modulus);
        }
        let (ask_left, ask_right) =
            (|| self.ask(slot, left, right, modulus), || self.ask(reflected, right, left, modulus));
        if self.right_goes_first(reflected, left, right) {
            ask_right().or_else(ask_left)
        } else {
            ask_left().or_else(ask_right)
        }
    }

    /// A subclass that overrides the reflected method is asked first.
    pub(crate) fn right_goes_first(&self, reflected: Slot, left: &Value, right: &Value) -> bool {
        let (ours, theirs) = (self.shape_of(left).class(), self.shape_of(right).class());
        let method = |class: &crate::Class| class.lookup(self.slot_name(reflected)).map(|method| method.id());
        !ours.is(theirs)
            && theirs.is_subclass(ours)
            && !theirs.shares_slot(ours, reflected)
            && method(theirs) != method(ours)
    }

    /// The rest of `binary`, once both operands have declined.
    pub(crate) fn binary_on_sequences(&self, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
        let native = |value, slot| match self.shape_of(value).class().native_slot(slot) {
            Some(SlotFn::Binary(function)) => Some(*function),
            _ => None,
        };
        let either = |inplace, plain| native(left, inplace).filter(|_| op.is_inplace()).or_else(|| native(left, plain));
        match op.plain() {
            BinaryOp::Add if let Some(concat) = either(Slot::InplaceConcat, Slot::Concat) => {
                return concat(self, left, right);
            }
            BinaryOp::Multiply => {
                let forwards = either(Slot::InplaceRepeat, Slot::Repeat).map(|repeat| (repeat, left, right));
                if let Some((repeat, sequence, count)) =
                    forwards.or_else(|| Some((native(right, Slot::ReflectedRepeat)?, right, left)))
                {
                    if !self.has_slot(count, Slot::Index) {
                        let kind = self.type_name(count);
                        return Err(self.type_error(format!("can't multiply sequence by non-int of type '{kind}'")));
                    }
                    return repeat(self, sequence, count);
                }
            }
            _ => {}
        }
        Err(self.unsupported(if op == BinaryOp::Power { "** or pow()" } else { op.text() }, left, right))
    }

    #[cold]
    fn unsupported(&self, symbol: &str, left: &Value, right: &Value) -> Raised {
        let (left, right) = (self.type_name(left), self.type_name(right));
        self.type_error(format!("unsupported operand type(s) for {symbol}: '{left}' and '{right}'"))
    }

    pub fn divmod(&self, left: &Value, right: &Value) -> PyResult {
        self.ask_both(Slot::DivMod, left, right, Value::NONE_REF)
            .unwrap_or_else(|| Err(self.unsupported("divmod()", left, right)))
    }

    /// `pow` with a modulus, which may be `None`.
    pub fn power(&self, base: &Value, exponent: &Value, modulus: &Value) -> PyResult {
        if modulus.is_none() {
            return self.binary(BinaryOp::Power, base, exponent);
        }
        let ask_modulus = || match self.shape_of(modulus).class().native_slot(Slot::Pow) {
            Some(SlotFn::Power(power)) => answered(power(self, base, exponent, modulus)),
            _ => None,
        };
        self.ask_both(Slot::Pow, base, exponent, modulus).or_else(ask_modulus).unwrap_or_else(|| {
            let [a, b, c] = [base, exponent, modulus].map(|operand| self.type_name(operand));
            Err(self.type_error(format!("unsupported operand type(s) for ** or pow(): '{a}', '{b}', '{c}'")))
        })
    }

    /// `slot` is `Neg`, `Pos`, `Invert` or `Abs`.
    pub fn unary(&self, slot: Slot, operand: &Value) -> PyResult {
        self.try_unary_slot(slot, operand).unwrap_or_else(|| {
            let symbol = match slot {
                Slot::Neg => "unary -",
                Slot::Pos => "unary +",
                Slot::Invert => "unary ~",
                _ => "abs()",
            };
            Err(self.type_error(format!("bad operand type for {symbol}: '{}'", self.type_name(operand))))
        })
    }

    /// Calls a slot that takes no arguments and gives a value, if the class has it.
    #[inline]
    pub fn try_unary_slot(&self, slot: Slot, this: &Value) -> Option<PyResult> {
        let class = self.shape_of(this).class();
        match class.native_slot(slot) {
            Some(SlotFn::Unary(unary)) => Some(unary(self, this)),
            _ => class.has(slot).then(|| self.call_slot(slot, this, &[])),
        }
    }
}
