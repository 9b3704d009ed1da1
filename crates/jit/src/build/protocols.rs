//! Special methods that the interpreter calls through their slots, and that compiled code inlines all the same.

use keelback_core::Slot;
use keelback_core::interpreter::tier::{Delivery, Failures, Kinds, Link, Operation, ShapeRef, Word};

use super::calls::Call;
use super::{Builder, Flow};
use crate::ir::{Condition, V};

const MOST_METHODS: usize = 3;

type Cases = Vec<(ShapeRef, (Word, Link))>;

impl Builder<'_, '_> {
    /// For each likely shape of the first argument, the method in the first of these slots that its class fills.
    pub(super) fn methods_of(&mut self, arguments: &[V], operand: usize, slots: &[(Slot, Link)]) -> Option<Cases> {
        let shapes = self.expected_object(arguments[0], operand).filter(|shapes| shapes.len() <= MOST_METHODS)?;
        let case = |shape: ShapeRef| {
            let &(slot, link) = slots.iter().find(|(slot, _)| shape.class().has(*slot))?;
            let method = self.oracle.special_method(shape.class(), slot)?;
            Some((shape, (self.inlinable(method, arguments.len())?, link)))
        };
        shapes.into_iter().map(case).collect()
    }

    /// `None` if the step is best done in the general way. Then nothing has been emitted.
    pub(super) fn inline_slot(&mut self, arguments: &[V], operand: usize, slots: &[(Slot, Link)]) -> Option<Flow> {
        let cases = self.methods_of(arguments, operand, slots)?;
        Some(self.by_shape(arguments[0], cases, |this, (method, link)| this.inline_special(method, link, arguments)))
    }

    pub(super) fn inline_len(&mut self, call: &Call) -> Option<Flow> {
        let cases = self.methods_of(&call.arguments, 1, &[(Slot::Len, Link::Length)])?;
        Some(self.by_shape(call.arguments[0], cases, |this, (method, link)| {
            this.produce(call.operands, this.peek(1))?;
            this.inline_special(method, link, &[this.peek(1)])
        }))
    }

    /// Guards that what `__len__` has returned is not negative.
    pub(super) fn require_length(&mut self, result: V) -> Flow {
        let zero = self.int(0);
        let is_negative = self.compare(Condition::Less, self.tagged_part(result), zero);
        self.guard(is_negative, false, Failures::OVERFLOW)
    }

    /// Replaces a context manager with one of its methods and itself.
    pub(super) fn load_special(&mut self, index: u32) -> Flow {
        let manager = self.peek(1);
        let cases = self.expected_object(manager, 0).filter(|shapes| shapes.len() <= MOST_METHODS).and_then(|shapes| {
            shapes.into_iter().map(|shape| Some((shape, self.oracle.context_method(shape, index)?))).collect()
        });
        let Some(cases) = cases else {
            return self.operate(Operation::GetSpecial(index as u8), 1, &[], Delivery::Pair, Kinds::VALUE);
        };
        self.by_shape(manager, cases, |this, method| {
            let method = this.constant(method);
            this.loaded(method, Some(this.peek(1)), true)
        })
    }
}
