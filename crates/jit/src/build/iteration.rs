//! `for` loops. An iterator that only its loop can see is never allocated.

use keelback_core::interpreter::tier::{
    Delivery, Failures, Kinds, Layout, Link, Operation, Oracle, Recipe, ShapeRef, Word,
};
use keelback_core::native::Core;
use keelback_core::objects::RangeIterator;
use keelback_core::{BinaryOp, Slot};

use super::items::Sequence;
use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Op, Repr, V};

const BARE: Kinds = Kinds::empty();

fn is_called(shape: ShapeRef, names: &[&str]) -> bool {
    shape.class().native().is_some_and(|class| names.contains(&class.name))
}

fn sequence_of(recipe: Recipe) -> Sequence {
    if recipe == Recipe::ListIterator { Sequence::List } else { Sequence::Tuple }
}

impl Builder<'_, '_> {
    /// The slot of the hidden local that the present step's loop counts in.
    pub(super) fn position_slot(&self) -> Option<usize> {
        let is_loop =
            matches!(self.current().opcode, keelback_bytecode::Opcode::GetIter | keelback_bytecode::Opcode::ForIter);
        is_loop.then(|| Oracle::loop_position(self.code(), self.step))?.map(|local| self.local(local))
    }

    fn is_removed_iterator(&self, value: V) -> bool {
        use Recipe::{Enumerate, ListIterator, RangeIterator, TupleIterator, Zip};
        matches!(self.recipe_of(value), Some(RangeIterator | ListIterator | TupleIterator | Enumerate | Zip))
    }

    /// `iter` of an operand, if it is likely to need no allocation.
    pub(super) fn removed_iterator(&mut self, iterable: V, operand: usize) -> Option<Flow<V>> {
        if self.is_removed_iterator(iterable) {
            return Some(Ok(iterable));
        }
        if let Some(range) = self.parts_of(iterable, Recipe::Range) {
            return Some(Ok(self.remove(Recipe::RangeIterator, &range[1..])));
        }
        if let Some(range) = self
            .known_word(iterable)
            .filter(|&word| word.is_object() && is_called(self.oracle.shape_of(word), &["range"]))
        {
            let (next, step, count) = self.vm.iter(&range.to_value()).ok()?.downcast::<RangeIterator>()?.state();
            let stop = Word::int(next.checked_add(step.checked_mul(count.try_into().ok()?)?)?)?;
            let fields = [self.int(next), self.constant(stop), self.int(step)];
            return Some(Ok(self.remove(Recipe::RangeIterator, &fields)));
        }
        let sequence = self
            .sequence(iterable, operand, Slot::Iter)
            .filter(|sequence| !matches!(sequence, Ok(Sequence::Either)))?;
        Some(sequence.map(|sequence| {
            let fields = [self.word(iterable), self.int(0)];
            self.remove(if sequence == Sequence::List { Recipe::ListIterator } else { Recipe::TupleIterator }, &fields)
        }))
    }

    pub(super) fn get_iterator(&mut self) -> Flow {
        let (iterable, kinds) = (self.peek(1), self.expected(self.peek(1), 0));
        if matches!(self.recipe_of(iterable), Some(Recipe::Generator(_))) {
            return Ok(());
        }
        if let Some(slot) = self.position_slot().filter(|_| (Kinds::LIST | Kinds::TUPLE).contains(kinds)) {
            self.require(iterable, kinds)?;
            self.word(iterable);
            self.state.slots[slot] = self.int(0);
            return Ok(());
        }
        // The loop's feedback is of sequences in place, so those must stay so.
        if let Some(slot) = self.position_slot().filter(|_| kinds.intersects(Kinds::LIST | Kinds::TUPLE)) {
            let word = self.word(iterable);
            let shapes = [Core::List, Core::Tuple].map(|core| self.oracle.core_shape(core));
            let (is_object, fits) = (self.test(word, Kinds::OBJECT), self.has_shape_if_object(word, &shapes));
            let is_in_place = self.logic(Alu::And, is_object, fits);
            self.fork(is_in_place, true, [false; 2], |this| {
                this.state.slots[slot] = this.int(0);
                Ok(())
            })?;
            self.operate(Operation::Iterate, 1, &[], Delivery::Push, Kinds::OTHER_OBJECT)?;
            return self.goto(self.step + 1);
        }
        let plain = [
            "range",
            "str",
            "bytes",
            "dict",
            "set",
            "frozenset",
            "dict_keys",
            "dict_values",
            "dict_items",
            "list",
            "tuple",
        ];
        let iterator = if let Some(iterator) = self.removed_iterator(iterable, 0) {
            iterator?
        } else if let Some(shapes) = self
            .expected_object(iterable, 0)
            .filter(|all| all.iter().all(|&it| is_called(it, &plain)) && !self.has_failed(Failures::KIND))
        {
            self.require_shapes(iterable, &shapes)?;
            let word = self.word(iterable);
            self.try_owning_leaf(leaf!(iterate), &[word], Kinds::OTHER_OBJECT)
        } else {
            return self.operate(Operation::Iterate, 1, &[], Delivery::Push, Kinds::OBJECT);
        };
        self.produce(1, iterator)
    }

    /// Ends the loop on the path where the flag is clear.
    fn continue_if(&mut self, has_next: V, at_end: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let end = self.current().arg;
        self.fork(has_next, false, [false; 2], |this| at_end(this).and_then(|()| this.goto(end)))
    }

    pub(super) fn step_loop(&mut self) -> Flow {
        let iterator = self.peek(1);
        if self.can_inline_generator(iterator) {
            return self.inline_generator_loop();
        }
        if self.can_step_removed(iterator, true) && !self.has_failed(Failures::OVERFLOW) {
            let has_next = self.has_next(iterator);
            self.continue_if(has_next, |this| {
                if matches!(this.recipe_of(iterator), Some(Recipe::ListIterator | Recipe::TupleIterator)) {
                    let none = this.none();
                    this.set_field(iterator, 0, none);
                }
                Ok(())
            })?;
            self.checkpoint();
            let item = self.advance(iterator)?;
            return self.produce(0, item);
        }
        let iterator = self.word(iterator);
        match self.expected_object(iterator, 0).filter(|shapes| shapes.len() <= 3) {
            Some(shapes) => {
                self.by_shape(iterator, shapes.into_iter().map(|shape| (shape, shape)).collect(), Self::step_by)
            }
            None => self.step_anything(),
        }
    }

    fn can_step_removed(&self, iterator: V, is_outermost: bool) -> bool {
        let (fields, is_private) = (self.fields_of(iterator), self.state.holders(iterator) == 1);
        match self.recipe_of(iterator) {
            Some(Recipe::RangeIterator) => is_outermost || is_private,
            Some(Recipe::ListIterator | Recipe::TupleIterator) => {
                (is_outermost || is_private) && self.is(fields[0], Kinds::OBJECT)
            }
            Some(Recipe::Enumerate) => is_private && self.can_step_removed(fields[0], false),
            Some(Recipe::Zip) => is_private && fields.iter().all(|&field| self.can_step_removed(field, false)),
            _ => false,
        }
    }

    fn has_next(&mut self, iterator: V) -> V {
        let fields = self.fields_of(iterator);
        match self.recipe_of(iterator).expect("the iterator is removed") {
            Recipe::RangeIterator if self.known_int(fields[2]).is_some_and(|step| step < 0) => {
                self.compare(Condition::Greater, fields[0], fields[1])
            }
            Recipe::RangeIterator if self.known_int(fields[2]).is_some() => {
                self.compare(Condition::Less, fields[0], fields[1])
            }
            Recipe::RangeIterator => {
                let zero = self.int(0);
                let is_rising = self.compare(Condition::Greater, fields[2], zero);
                let (low, high) =
                    (self.select(is_rising, fields[0], fields[1]), self.select(is_rising, fields[1], fields[0]));
                self.compare(Condition::Less, low, high)
            }
            Recipe::Enumerate => self.has_next(fields[0]),
            Recipe::Zip => fields.into_iter().fold(self.flag(true), |all, field| {
                let has_next = self.has_next(field);
                self.logic(Alu::And, all, has_next)
            }),
            recipe => self.has_item(fields[0], sequence_of(recipe), fields[1]),
        }
    }

    fn has_item(&mut self, value: V, sequence: Sequence, position: V) -> V {
        let (position, len) = (self.untag(position), self.len_of(value, sequence));
        self.compare(Condition::Less, position, len)
    }

    /// The item at a position, and the position after.
    fn take_item(&mut self, value: V, sequence: Sequence, position: V) -> (V, V) {
        let index = self.untag(position);
        (self.item_at(value, sequence, index), self.alu_by(Alu::Add, position, 2, Kinds::INT))
    }

    fn advance(&mut self, iterator: V) -> Flow<V> {
        let fields = self.fields_of(iterator);
        let (item, index, after) = match self.recipe_of(iterator).expect("the iterator is removed") {
            Recipe::RangeIterator => match self.known_int(fields[2]) {
                // The end is an int, so one step towards it gives one too.
                Some(step @ (1 | -1)) => (fields[0], 0, self.alu_by(Alu::Add, fields[0], 2 * step, Kinds::INT)),
                _ => (fields[0], 0, self.on_ints(BinaryOp::Add, fields[0], fields[2])?),
            },
            Recipe::Enumerate => {
                let one = self.int(1);
                let (after, item) = (self.on_ints(BinaryOp::Add, fields[1], one)?, self.advance(fields[0])?);
                (self.remove(Recipe::Tuple, &[fields[1], item]), 1, after)
            }
            Recipe::Zip => {
                let items = fields.into_iter().map(|field| self.advance(field)).collect::<Flow<Vec<_>>>()?;
                return Ok(self.remove(Recipe::Tuple, &items));
            }
            recipe => {
                let (item, after) = self.take_item(fields[0], sequence_of(recipe), fields[1]);
                (item, 1, after)
            }
        };
        self.set_field(iterator, index, after);
        Ok(item)
    }

    fn step_by(&mut self, shape: ShapeRef) -> Flow {
        let iterator = self.peek(1);
        let is = |core| shape == self.oracle.core_shape(core);
        let sequence = if is(Core::List) || is(Core::ListIterator) { Sequence::List } else { Sequence::Tuple };
        let may_use_leaf = !self.has_failed(Failures::BOUNDS);
        let item = if let Some(slot) = self.position_slot().filter(|_| is(Core::List) || is(Core::Tuple)) {
            let position = self.as_int(self.state.slots[slot], Kinds::INT)?;
            let has_next = self.has_item(iterator, sequence, position);
            self.continue_if(has_next, |_| Ok(()))?;
            let item;
            (item, self.state.slots[slot]) = self.take_item(iterator, sequence, position);
            item
        } else if is(Core::RangeIterator) {
            let [next, step, left] =
                Layout::RANGE_ITERATOR.map(|offset| self.load(iterator, offset, region::ITERATORS, BARE));
            let has_next = self.compare_to(Condition::NotEqual, left, 0);
            self.continue_if(has_next, |_| Ok(()))?;
            let (after, left) = (self.alu(Alu::Add, next, step, BARE), self.alu_by(Alu::Subtract, left, 1, BARE));
            self.store(iterator, Layout::RANGE_ITERATOR[0], after, region::ITERATORS);
            self.initialise(iterator, Layout::RANGE_ITERATOR[2], left, region::ITERATORS);
            self.tag(next)
        } else if (is(Core::ListIterator) || is(Core::TupleIterator)) && may_use_leaf {
            let offsets = if sequence == Sequence::List { Layout::LIST_ITERATOR } else { Layout::TUPLE_ITERATOR };
            let (source, index) = (
                self.load(iterator, offsets[0], region::ITERATORS, Kinds::OBJECT),
                self.load(iterator, offsets[1], region::ITERATORS, BARE),
            );
            let has_ended = self.compare_to(Condition::Equal, source, 0);
            self.guard(has_ended, false, Failures::BOUNDS)?;
            let len = self.len_of(source, sequence);
            let has_next = self.compare(Condition::Below, index, len);
            self.continue_if(has_next, Self::exhaust)?;
            let (item, after) = (self.item_at(source, sequence, index), self.alu_by(Alu::Add, index, 1, BARE));
            self.store(iterator, offsets[1], after, region::ITERATORS);
            item
        } else if may_use_leaf && is_called(shape, &["dict_keyiterator", "dict_valueiterator", "set_iterator"]) {
            self.advance_by_leaf(leaf!(advance), &[iterator])?
        } else if may_use_leaf
            && let Some(advance) = shape.class().native().and_then(|it| it.shortcuts.advance.as_ref())
        {
            let advance = self.bare(std::ptr::from_ref(advance) as i64);
            self.advance_by_leaf(leaf!(advance_by), &[advance, iterator])?
        } else if may_use_leaf && is_called(shape, &["dict_itemiterator", "enumerate", "zip"]) {
            let second = self.graph.add(Op::SecondResult, &[], Repr::Word, BARE);
            let pair =
                [self.advance_by_leaf(leaf!(advance_pair), &[iterator, second])?, self.second_result(Kinds::VALUE)];
            self.remove(Recipe::Tuple, &pair)
        } else if let Some(next) =
            self.oracle.special_method(shape.class(), Slot::Next).and_then(|next| self.inlinable(next, 1))
        {
            return self.inline_special(next, Link::Next, &[iterator]);
        } else {
            return self.step_generally();
        };
        self.produce(0, item)
    }

    fn advance_by_leaf(&mut self, callee: crate::ir::Callee, arguments: &[V]) -> Flow<V> {
        let item = self.emit(Op::Leaf(callee, 0), arguments, Repr::Word, Kinds::VALUE);
        let has_next = self.compare_to(Condition::NotEqual, item, 0);
        self.continue_if(has_next, Self::exhaust)?;
        self.note_effect(region::ITERATORS);
        Ok(self.adopt(item))
    }

    /// Lets an iterator that seems to be at its end find that out for itself.
    fn exhaust(&mut self) -> Flow {
        let (busy_calls, step) = (self.tally.busy_calls, self.step);
        let item = self.call_out(Operation::Next, &[self.peek(1)], 0, Delivery::Item, Kinds::all());
        self.tally.busy_calls = busy_calls;
        let has_ended = self.test(item, Kinds::UNBOUND);
        self.fork(has_ended, false, [true, false], |this| {
            this.push(item);
            this.arrive_at(step + 1);
            let snapshot = this.snapshot();
            (this.step, this.state.checkpoint, this.is_under_way) = (step, Some(snapshot), true);
            this.exit(Some(Failures::BOUNDS))
        })
    }

    /// For a value of unknown shape, which may be a sequence in place of an iterator.
    fn step_anything(&mut self) -> Flow {
        let iterator = self.peek(1);
        if self.position_slot().is_some() {
            self.require(iterator, Kinds::OBJECT)?;
            for shape in [Core::List, Core::Tuple].map(|core| self.oracle.core_shape(core)) {
                let is_this = self.has_shape_if_object(iterator, &[shape]);
                let is_unseen = !self.feedback().kinds[0].contains(shape.kinds());
                self.fork(is_this, true, [is_unseen, false], |this| this.step_by(shape))?;
            }
        }
        self.step_generally().and_then(|()| self.goto(self.step + 1))
    }

    fn step_generally(&mut self) -> Flow {
        let item = self.call_out(Operation::Next, &[self.peek(1)], 0, Delivery::Item, Kinds::all());
        let has_next = self.test(item, Kinds::VALUE);
        self.continue_if(has_next, |_| Ok(()))?;
        self.produce(0, item)
    }
}
