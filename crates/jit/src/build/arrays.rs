//! Items of `array` and `bytearray`, read and written in place.

use keelback_core::interpreter::tier::{Failures, Kinds};

use super::numbers::REALS;
use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Op, Repr, V};

const BARE: Kinds = Kinds::empty();

#[derive(Clone, Copy)]
pub struct Element {
    typecode: u8,
    bytes: u8,
    is_signed: bool,
}

impl Element {
    fn is_float(self) -> bool {
        self.typecode == b'd'
    }

    pub fn takes(self) -> Kinds {
        if self.is_float() { REALS } else { Kinds::INT }
    }
}

impl Builder<'_, '_> {
    /// What the step's array is likely to hold.
    pub(super) fn element(&self) -> Option<Element> {
        let typecode = Some(self.feedback().typecode).filter(|_| !self.has_failed(Failures::OVERFLOW))?;
        let bytes = match typecode {
            b'b' | b'B' => 1,
            b'h' | b'H' => 2,
            b'i' | b'I' => 4,
            b'l' | b'q' | b'd' => 8,
            _ => return None,
        };
        Some(Element { typecode, bytes, is_signed: typecode.is_ascii_lowercase() })
    }

    /// The address of the item that the two on top name.
    fn address_of_number(&mut self, element: Element) -> Flow<V> {
        let (array, typecode) = (self.word(self.peek(2)), self.bare(element.typecode.into()));
        let op = Op::Leaf(leaf!(numbers), 0);
        // The one call gives both, so they are remembered as one: the address is an argument of the length.
        let len = self.remembered(op, &[array, typecode], region::REST, |this| {
            let (site, second) =
                (this.guard_site(Failures::OVERFLOW), this.graph.add(Op::SecondResult, &[], Repr::Word, BARE));
            let first = this.emit(op, &[array, typecode, second], Repr::Word, BARE);
            this.attach(first, site);
            this.emit(Op::Load(0), &[second, first], Repr::Word, BARE)
        });
        let (first, position) = (self.graph[len].arguments[1], self.position_within(len)?);
        let bytes = self.alu_by(Alu::ShiftLeft, position, element.bytes.trailing_zeros().into(), BARE);
        Ok(self.alu(Alu::Add, first, bytes, BARE))
    }

    pub(super) fn get_number(&mut self, element: Element) -> Flow {
        let address = self.address_of_number(element)?;
        let item = if element.is_float() {
            self.emit(Op::Load(0), &[address], Repr::Float, Kinds::FLOAT)
        } else if element.bytes < 8 {
            let number = self.emit(Op::LoadNarrow(element.bytes, element.is_signed), &[address], Repr::Word, BARE);
            self.tag(number)
        } else {
            let number = self.emit(Op::Load(0), &[address], Repr::Word, BARE);
            let doubled = self.overflowing(Alu::Add, number, number, BARE);
            self.alu_by(Alu::Add, doubled, 1, Kinds::INT)
        };
        self.produce(2, item)
    }

    pub(super) fn set_number(&mut self, element: Element) -> Flow {
        let (value, address) = (self.peek(3), self.address_of_number(element)?);
        self.require(value, self.expected(value, 0))?;
        let number = if element.is_float() { self.as_float(value) } else { self.untag(self.tagged_part(value)) };
        if element.bytes < 8 {
            let count = 1 << (8 * element.bytes);
            let raised = self.alu_by(Alu::Add, number, if element.is_signed { count / 2 } else { 0 }, BARE);
            let fits = self.compare_to(Condition::Below, raised, count);
            self.guard(fits, true, Failures::OVERFLOW)?;
        }
        self.emit(
            if element.bytes < 8 { Op::StoreNarrow(element.bytes) } else { Op::Store(0) },
            &[address, number],
            Repr::Nothing,
            BARE,
        );
        self.note_effect(region::NONE);
        self.discard(3);
        Ok(())
    }
}
