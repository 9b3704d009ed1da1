//! Strings: their length and characters where they are ASCII, equality, and making new ones.

use keelback_core::interpreter::tier::{Failures, Kinds, Layout, Word};
use keelback_core::native::NativeDef;
use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::{Bytes, Str};

use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Op, Repr, V};

const BARE: Kinds = Kinds::empty();
/// Two of these are equal if they are the same, or strings with the same text.
pub const ATOMS: Kinds = Kinds::STR.union(Kinds::INT).union(Kinds::NONE);
const MOST_MEMBERS: usize = 256;
const TEXT: i32 = Layout::STR[0];
const BYTES: i32 = Layout::STR[1];
const FLAGS: i32 = Layout::STR[2];

impl Builder<'_, '_> {
    pub(super) fn seems_ascii(&self, value: V, operand: usize) -> bool {
        self.expects(value, operand, Kinds::STR) && !self.feedback().has_wide_text && !self.has_failed(Failures::KIND)
    }

    /// A bare number, for what is known to be a string.
    pub(super) fn byte_count(&mut self, text: V) -> V {
        self.load(self.tagged_part(text), BYTES, region::REST, BARE)
    }

    /// Guards that the value is an ASCII string, and gives its length as a bare number.
    pub(super) fn ascii_len(&mut self, text: V) -> Flow<V> {
        self.require(text, Kinds::STR)?;
        let flags = self.load(self.tagged_part(text), FLAGS, region::REST, BARE);
        let bit = self.alu_by(Alu::And, flags, 1, BARE);
        let is_wide = self.compare_to(Condition::Equal, bit, 0);
        self.guard(is_wide, false, Failures::KIND).map(|()| self.byte_count(text))
    }

    /// The subscript of the two on top. The result is borrowed from the interpreter.
    pub(super) fn get_character(&mut self) -> Flow {
        let len = self.ascii_len(self.peek(2))?;
        let position = self.position_within(len)?;
        let first = self.load(self.tagged_part(self.peek(2)), TEXT, region::REST, BARE);
        let address = self.alu(Alu::Add, first, position, BARE);
        let byte = self.emit(Op::LoadNarrow(1, false), &[address], Repr::Word, BARE);
        let offset = self.alu_by(Alu::ShiftLeft, byte, 3, BARE);
        let place = self.alu_by(Alu::Add, offset, self.layout.characters as i64, BARE);
        let character = self.load(place, 0, region::NONE, Kinds::STR);
        self.produce(2, character)
    }

    /// For two values that are known to be among `ATOMS`.
    pub(super) fn are_equal_atoms(&mut self, left: V, right: V) -> V {
        let (left, right) = (self.word(left), self.word(right));
        let short = |(text, constant): (V, V)| {
            let bytes = self.known_word(constant).and_then(Word::view::<Str>)?.as_bytes();
            (self.is(text, Kinds::STR) && bytes.len() <= 16).then_some((text, bytes))
        };
        if let Some((text, bytes)) = [(left, right), (right, left)].into_iter().find_map(short) {
            return self.has_text(text, bytes);
        }
        let answer = self.emit(Op::Leaf(leaf!(equal_atoms), 0), &[left, right], Repr::Word, Kinds::BOOL);
        self.test(answer, Kinds::TRUE)
    }

    /// Compares both ends of the text, which overlap, without a branch.
    fn has_text(&mut self, text: V, bytes: &[u8]) -> V {
        let len = self.byte_count(text);
        let mut holds = self.compare_to(Condition::Equal, len, bytes.len() as i64);
        let Some(width) = bytes.len().checked_ilog2().map(|power| 1usize << power.min(3)) else { return holds };
        // Shorter text must not be read, but the object itself is long enough.
        let first = self.load(text, TEXT, region::REST, BARE);
        let first = self.pure(Op::Select, &[holds, first, text], Repr::Word, BARE);
        for start in [0, bytes.len() - width].into_iter().take(1 + usize::from(bytes.len() > width)) {
            let address = self.alu_by(Alu::Add, first, start as i64, BARE);
            let actual = self.emit(Op::LoadNarrow(width as u8, false), &[address], Repr::Word, BARE);
            let wanted = bytes[start..start + width].iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte));
            let is_same = self.compare_to(Condition::Equal, actual, wanted);
            holds = self.logic(Alu::And, holds, is_same);
        }
        holds
    }

    /// A bit for each ASCII character in a constant string, or in a constant frozen set of single characters.
    pub(super) fn ascii_members(&self, container: V) -> Option<u128> {
        let bit = |byte: u8| 1u128.checked_shl(byte.into()).unwrap_or(0);
        let container = self.known_word(container)?.to_value();
        if let Some(text) = container.downcast_exact::<Str>().filter(|text| text.len() <= MOST_MEMBERS) {
            return Some(text.as_bytes().iter().fold(0, |members, &byte| members | bit(byte)));
        }
        let set = container
            .downcast::<Set>()
            .filter(|set| container.is_exactly::<FrozenSet>() && set.len() <= MOST_MEMBERS)?;
        set.iter().try_fold(0, |members, member| {
            let character = member.downcast_exact::<Str>().filter(|text| text.len() <= 1)?;
            Some(members | character.as_bytes().first().copied().map_or(0, bit))
        })
    }

    /// For a string of one byte.
    pub(super) fn is_among(&mut self, character: V, members: u128) -> V {
        let first = self.load(self.tagged_part(character), TEXT, region::REST, BARE);
        let byte = self.emit(Op::LoadNarrow(1, false), &[first], Repr::Word, BARE);
        let [low, high] = [members as i64, (members >> 64) as i64].map(|half| self.bare(half));
        let is_low = self.compare_to(Condition::Below, byte, 64);
        let half = self.pure(Op::Select, &[is_low, low, high], Repr::Word, BARE);
        // A shift takes only the low six bits of its count.
        let shifted = self.alu(Alu::ShiftRight, half, byte, BARE);
        let bit = self.alu_by(Alu::And, shifted, 1, BARE);
        self.compare_to(Condition::NotEqual, bit, 0)
    }

    /// `text.replace(old, new)`, if all three are known to be strings and `old` is a constant that escaping replaces.
    pub(super) fn escape(&mut self, def: &'static NativeDef, text: V, old: V, new: V) -> Option<V> {
        self.known_word(old)?.view::<Str>().filter(|old| old.as_bytes().len() == 1 && !old.is_tame())?;
        [text, old, new].into_iter().all(|part| self.is(part, Kinds::STR)).then(|| {
            let (def, words) = (self.bare(std::ptr::from_ref(def) as i64), [text, old, new].map(|it| self.word(it)));
            self.try_leaf_on_all(leaf!(escape), &[def], &words, Kinds::STR)
        })
    }

    /// `left + right`, if both are likely to be exact `bytes`.
    pub(super) fn concatenate_bytes(&mut self, left: V, right: V) -> Option<Flow> {
        let exact = [self.oracle.native_shape::<Bytes>()];
        let is_likely = |value, operand| self.expected_object(value, operand).is_some_and(|shapes| shapes[..] == exact);
        (is_likely(left, 0) && is_likely(right, 1) && !self.has_failed(Failures::KIND)).then(|| {
            self.require_shapes(left, &exact).and_then(|()| self.require_shapes(right, &exact))?;
            let words = [left, right].map(|part| self.word(part));
            let joined = self.try_owning_leaf(leaf!(concatenate_bytes), &words, Kinds::OTHER_OBJECT);
            self.produce(2, joined)
        })
    }

    pub(super) fn format_simply(&mut self) -> Flow {
        if self.expects(self.peek(1), 0, Kinds::STR) {
            self.require(self.peek(1), Kinds::STR)
        } else {
            self.shared_routine(self.current())
        }
    }

    pub(super) fn build_string(&mut self, count: usize) -> Flow {
        if count == 0 || self.has_failed(Failures::KIND) {
            return self.shared_routine(self.current());
        }
        let words: Vec<_> = self.top(count).into_iter().map(|part| self.word(part)).collect();
        let text = self.try_leaf_on_all(leaf!(join), &[], &words, Kinds::STR);
        self.produce(count, text)
    }
}
