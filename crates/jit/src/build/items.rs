//! Subscripts, lengths, and building and unpacking sequences.

use keelback_core::interpreter::tier::{Delivery, Failures, Kinds, Layout, Link, Operation, Recipe, ShapeRef, Word};
use keelback_core::native::NativeType;
use keelback_core::objects::Slice;
use keelback_core::objects::set::Set;
use keelback_core::{BinaryOp, Bytes, List, Slot, Tuple};

use super::numbers::REALS;
use super::state::{Shapes, region};
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Op, Repr, V};

const BARE: Kinds = Kinds::empty();
const SLICEABLE: Kinds = Kinds::LIST.union(Kinds::TUPLE).union(Kinds::STR);

#[derive(Clone, Copy, PartialEq)]
pub enum Sequence {
    List,
    Tuple,
    /// An exact list, or else a tuple.
    Either,
}

fn native_name(shape: ShapeRef) -> Option<&'static str> {
    shape.class().native().map(|class| class.name)
}

/// Whether the class's subscripts by an int deal in plain numbers or characters.
fn holds_no_objects(shape: ShapeRef) -> bool {
    matches!(native_name(shape), Some("str" | "bytes" | "bytearray" | "array.array" | "range"))
}

impl Builder<'_, '_> {
    fn leaves_to<T: NativeType>(&self, shape: ShapeRef, slot: Slot) -> bool {
        shape.has_payload::<T>() && shape.class().shares_slot(self.vm.class::<T>(), slot)
    }

    /// Guards that an operand is a list, or that it is a tuple, with the built-in's own way for a slot, if that is likely.
    pub(super) fn sequence(&mut self, value: V, operand: usize, slot: Slot) -> Option<Flow<Sequence>> {
        let shapes = self.expected_object(value, operand)?;
        let sequence = match () {
            () if shapes.iter().all(|&shape| self.leaves_to::<List>(shape, slot)) => Sequence::List,
            () if shapes.iter().all(|&shape| self.leaves_to::<Tuple>(shape, slot)) => Sequence::Tuple,
            () if shapes.iter().all(|&shape| shape.kinds() == Kinds::LIST || self.leaves_to::<Tuple>(shape, slot)) => {
                Sequence::Either
            }
            () => return None,
        };
        Some(self.require_shapes(value, &shapes).map(|()| sequence))
    }

    fn constant_items(&self, value: V) -> Option<&'static [keelback_core::Value]> {
        self.known_word(value).and_then(Word::view::<Tuple>).map(Tuple::items)
    }

    /// A bare number.
    pub(super) fn len_of(&mut self, value: V, sequence: Sequence) -> V {
        let word = self.tagged_part(value);
        match (sequence, self.constant_items(word)) {
            _ if self.recipe_of(word).is_some() => self.bare(self.fields_of(word).len() as i64),
            (_, Some(items)) => self.bare(items.len() as i64),
            (Sequence::List, _) => self.load(word, self.layout.list_len, region::LIST_STORAGE, BARE),
            (Sequence::Tuple, _) => self.load(word, Layout::TUPLE_LEN, region::NONE, BARE),
            (Sequence::Either, _) => self.list_field_or(word, self.layout.list_len),
        }
    }

    fn is_list(&mut self, word: V) -> V {
        self.has_shape_if_object(word, &[self.oracle.core_shape(keelback_core::native::Core::List)])
    }

    /// A field of a list, or else a tuple's length.
    fn list_field_or(&mut self, word: V, offset: i32) -> V {
        let (is_list, ours, theirs) =
            (self.is_list(word), self.bare(offset.into()), self.bare(Layout::TUPLE_LEN.into()));
        let offset = self.select(is_list, ours, theirs);
        let address = self.pure(Op::Alu(Alu::Add), &[word, offset], Repr::Word, BARE);
        self.load(address, 0, region::LIST_STORAGE, BARE)
    }

    /// The base, offset and region of an item, by a bare index that is in range.
    fn place_of_item(&mut self, word: V, sequence: Sequence, index: V) -> (V, i32, u64) {
        let (first, offset, region) = match sequence {
            Sequence::List => {
                (self.load(word, self.layout.list_items, region::LIST_STORAGE, BARE), 0, region::LIST_ITEMS)
            }
            Sequence::Tuple => (word, Layout::TUPLE_ITEMS, region::NONE),
            Sequence::Either => {
                let (is_list, items) = (self.is_list(word), self.list_field_or(word, self.layout.list_items));
                let inline = self.alu_by(Alu::Add, word, Layout::TUPLE_ITEMS.into(), BARE);
                (self.select(is_list, items, inline), 0, region::LIST_ITEMS)
            }
        };
        if let Some(index) = self.bits_of(index).filter(|&index| index < 1 << 20) {
            return (first, offset + 8 * index as i32, region);
        }
        let bytes = self.alu_by(Alu::ShiftLeft, index, 3, BARE);
        (self.pure(Op::Alu(Alu::Add), &[first, bytes], Repr::Word, BARE), offset, region)
    }

    pub(super) fn item_at(&mut self, value: V, sequence: Sequence, index: V) -> V {
        let (word, position) = (self.tagged_part(value), self.bits_of(index).map(|index| index as usize));
        if let Some(&field) = position.and_then(|position| self.state.removed(word)?.fields.get(position)) {
            return field;
        }
        if let Some(item) = position.and_then(|position| self.constant_items(word)?.get(position)) {
            return self.constant(Word::of(item));
        }
        let word = self.word(word);
        let (base, offset, region) = self.place_of_item(word, sequence, index);
        self.load(base, offset, region, Kinds::VALUE)
    }

    /// The bare position that the step's last operand names, guarded to be in range.
    fn position(&mut self, container: V, sequence: Sequence) -> Flow<V> {
        let len = self.len_of(container, sequence);
        self.position_within(len)
    }

    pub(super) fn position_within(&mut self, len: V) -> Flow<V> {
        let index = self.as_int(self.peek(1), Kinds::INT)?;
        let mut position = self.untag(index);
        if self.known_int(index).map_or(self.feedback().has_negative_index, |index| index < 0) {
            let sign = self.alu_by(Alu::ShiftRight, position, 63, BARE);
            let wrap = if self.bits_of(sign).is_some() { len } else { self.alu(Alu::And, len, sign, BARE) };
            position = self.alu(Alu::Add, position, wrap, BARE);
        }
        let is_in_range = self.compare(Condition::Below, position, len);
        self.guard(is_in_range, true, Failures::BOUNDS).map(|()| position)
    }

    fn takes_int(&self, operand: usize) -> bool {
        self.expects(self.peek(1), operand, Kinds::INT) && !self.has_failed(Failures::BOUNDS)
    }

    /// The shapes of an operand, if they all pass a test and leaves have not failed here.
    fn shapes_for_leaf(&self, value: V, operand: usize, suits: impl Fn(ShapeRef) -> bool) -> Option<Shapes> {
        self.expected_object(value, operand)
            .filter(|shapes| shapes.iter().all(|&shape| suits(shape)) && !self.has_failed(Failures::KIND))
    }

    pub(super) fn get_item(&mut self) -> Flow {
        let (container, key) = (self.peek(2), self.peek(1));
        if self.takes_int(1)
            && let Some(sequence) = self.sequence(container, 0, Slot::GetItem)
        {
            let (sequence, position) =
                sequence.and_then(|sequence| Ok((sequence, self.position(container, sequence)?)))?;
            let item = self.item_at(container, sequence, position);
            return self.produce(2, item);
        }
        if self.expects(container, 0, Kinds::DICT) && self.seems_plain_key(1) {
            let value = self.look_up(container, key)?;
            if !self.feedback().has_raised {
                return self.require(value, Kinds::VALUE).and_then(|()| self.produce(2, value));
            }
            let is_absent = self.test(value, Kinds::UNBOUND);
            self.fork(is_absent, true, [true, false], Self::get_item_generally)?;
            return self.produce(2, value).and_then(|()| self.goto(self.step + 1));
        }
        if self.takes_int(1) && self.seems_ascii(container, 0) {
            return self.get_character();
        }
        if self.takes_int(1)
            && let Some(element) = self.element()
        {
            return self.get_number(element);
        }
        if self.takes_int(1)
            && let Some(shapes) = self.shapes_for_leaf(container, 0, holds_no_objects)
        {
            self.require_shapes(container, &shapes)?;
            let arguments = [self.word(container), self.as_int(key, Kinds::INT)?];
            let (callee, kinds) = match native_name(shapes[0]).filter(|_| shapes.len() == 1) {
                Some("str") => (leaf!(character), Kinds::STR),
                Some("bytes" | "bytearray") => (leaf!(item), Kinds::INT),
                _ => (leaf!(item), Kinds::VALUE),
            };
            let item = self.try_owning_leaf(callee, &arguments, kinds);
            return self.produce(2, item);
        }
        let constant_bounds =
            self.known_word(key).and_then(Word::view::<Slice>).map(|it| [&it.start, &it.stop, &it.step].map(Word::of));
        let bounds = match constant_bounds {
            Some(bounds) => Some(bounds.map(|bound| self.constant(bound))),
            None => (self.recipe_of(key) == Some(Recipe::Slice))
                .then(|| std::array::from_fn(|index| self.fields_of(key)[index])),
        };
        let sliced = bounds.and_then(|bounds| self.slice(container, bounds, 2));
        let overloaded =
            sliced.or_else(|| self.special_item(container, 0, Slot::GetItem, Link::GetItem, &[container, key]));
        overloaded.unwrap_or_else(|| self.get_item_generally())
    }

    fn get_item_generally(&mut self) -> Flow {
        self.operate(Operation::Binary(BinaryOp::Subscr), 2, &[], Delivery::Push, Kinds::VALUE)
    }

    /// Borrowed, or `UNBOUND`.
    pub(super) fn look_up(&mut self, dict: V, key: V) -> Flow<V> {
        if let Some(value) = self.look_up_removed(dict, key) {
            return Ok(value);
        }
        self.require(dict, Kinds::DICT)?;
        let arguments = [self.word(dict), self.word(key)];
        Ok(self.try_leaf(leaf!(look_up), &arguments, Kinds::all()))
    }

    fn slice(&mut self, container: V, bounds: [V; 3], consumed: usize) -> Option<Flow> {
        let kinds = Some(self.expected(container, 0))
            .filter(|&kinds| SLICEABLE.contains(kinds) && !self.has_failed(Failures::KIND))?;
        Some(self.require(container, kinds).and_then(|()| {
            let arguments = [container, bounds[0], bounds[1], bounds[2]].map(|value| self.word(value));
            let part = self.try_owning_leaf(leaf!(slice), &arguments, kinds);
            self.produce(consumed, part)
        }))
    }

    pub(super) fn get_slice(&mut self) -> Flow {
        let bounds = [self.peek(2), self.peek(1), self.none()];
        self.slice(self.peek(3), bounds, 3).unwrap_or_else(|| self.shared_routine(self.current()))
    }

    pub(super) fn set_slice(&mut self) -> Flow {
        let operands = self.top(4);
        let words: Vec<_> = operands.into_iter().map(|operand| self.word(operand)).collect();
        if !self.expects(words[1], 1, Kinds::LIST) || self.has_failed(Failures::BOUNDS | Failures::KIND) {
            return self.shared_routine(self.current());
        }
        self.require(words[1], Kinds::LIST)?;
        self.try_leaf_for(leaf!(assign_slice), &words, Kinds::NONE, Failures::BOUNDS);
        self.note_effect(region::LIST_ITEMS);
        self.discard(4);
        Ok(())
    }

    fn special_item(&mut self, container: V, operand: usize, slot: Slot, link: Link, arguments: &[V]) -> Option<Flow> {
        let mut cases = Vec::new();
        for shape in self.expected_object(container, operand).filter(|shapes| shapes.len() <= 3)? {
            let method = self.oracle.special_method(shape.class(), slot)?;
            cases.push((shape, self.inlinable(method, arguments.len())?));
        }
        Some(self.by_shape(container, cases, |this, method| this.inline_special(method, link, arguments)))
    }

    pub(super) fn set_item(&mut self) -> Flow {
        let (value, container, key) = (self.peek(3), self.peek(2), self.peek(1));
        if self.takes_int(2)
            && let Some(shapes) = self
                .expected_object(container, 1)
                .filter(|all| all.iter().all(|&it| self.leaves_to::<List>(it, Slot::SetItem)))
        {
            self.require_shapes(container, &shapes)?;
            let position = self.position(container, Sequence::List)?;
            let (base, offset, region) = self.place_of_item(self.tagged_part(container), Sequence::List, position);
            return self.overwrite(base, offset, region, 3, false);
        }
        if self.takes_int(2)
            && let Some(element) = self.element().filter(|element| self.expects(value, 0, element.takes()))
        {
            return self.set_number(element);
        }
        let is_number = self.takes_int(2) && self.expects(value, 0, REALS);
        let (callee, kinds) = if self.expects(container, 1, Kinds::DICT) && self.seems_plain_key(2) {
            self.require(container, Kinds::DICT)?;
            (leaf!(store), Kinds::all())
        } else if let Some(shapes) = self.shapes_for_leaf(container, 1, holds_no_objects).filter(|_| is_number) {
            self.require_shapes(container, &shapes)?;
            self.require(key, Kinds::INT).and_then(|()| self.require(value, self.expected(value, 0)))?;
            (leaf!(set_number), Kinds::NONE)
        } else {
            let overloaded = self.special_item(container, 1, Slot::SetItem, Link::SetItem, &[container, key, value]);
            return overloaded
                .unwrap_or_else(|| self.operate(Operation::SetItem, 3, &[], Delivery::Discard, Kinds::NONE));
        };
        let arguments = [container, key, value].map(|operand| self.word(operand));
        let old = self.try_owning_leaf(callee, &arguments, kinds);
        self.note_effect(region::NONE);
        self.dropped.push(old);
        self.discard(3);
        Ok(())
    }

    /// An operand's length as an int, if it is likely to be a built-in's. It must have no other way for `unless`.
    pub(super) fn plain_len(&mut self, value: V, operand: usize, unless: Option<Slot>) -> Option<Flow<V>> {
        if let Some(recipe @ (Recipe::Tuple | Recipe::Dict)) = self.recipe_of(value) {
            return Some(Ok(self.int(self.fields_of(value).len() as i64 / if recipe == Recipe::Dict { 2 } else { 1 })));
        }
        if unless == Some(Slot::Bool) && self.expects(value, operand, Kinds::STR) {
            return Some(self.require(value, Kinds::STR).map(|()| self.byte_count(value)).map(|len| self.tag(len)));
        }
        if self.seems_ascii(value, operand) {
            return Some(self.ascii_len(value).map(|len| self.tag(len)));
        }
        let shapes = self.expected_object(value, operand)?;
        if shapes.iter().any(|shape| shape.class().is_heap() && unless.is_some_and(|slot| shape.class().has(slot))) {
            return None;
        }
        if let Some(sequence) = self.sequence(value, operand, Slot::Len) {
            return Some(sequence.map(|sequence| self.len_of(value, sequence)).map(|len| self.tag(len)));
        }
        let is_sized = |shape: &ShapeRef| {
            (Kinds::STR | Kinds::DICT).contains(shape.kinds())
                || native_name(*shape) == Some(Set::def().name)
                || native_name(*shape) == Some(Bytes::def().name)
        };
        shapes.iter().all(is_sized).then(|| {
            self.require_shapes(value, &shapes)?;
            Ok(self.emit(Op::Leaf(leaf!(len), 0), &[self.tagged_part(value)], Repr::Word, Kinds::INT))
        })
    }

    pub(super) fn build_list(&mut self, count: usize) -> Flow {
        let words: Vec<_> = self.top(count).into_iter().map(|item| self.word(item)).collect();
        self.discard(count);
        let (list, len) = (self.make(Recipe::List, &words), self.bare(count as i64));
        self.note_contents(list, self.layout.list_len, len, region::LIST_STORAGE);
        self.produce(0, list)
    }

    /// Appends to what is known to be a list. `before_giving` takes the item out of the frames.
    pub(super) fn append(&mut self, list: V, item: V, before_giving: impl FnOnce(&mut Self)) {
        let (list, word) = (self.word(list), self.word(item));
        let len = self.len_of(list, Sequence::List);
        let capacity = self.emit(Op::Load(self.layout.list_capacity), &[list], Repr::Word, BARE);
        let has_room = self.compare(Condition::NotEqual, len, capacity);
        self.leaf_unless(has_room, leaf!(reserve), list, Failures::OVERFLOW);
        before_giving(self);
        self.give_to_heap(word);
        self.note_effect(region::LIST_STORAGE | region::LIST_ITEMS);
        let (base, offset, region) = self.place_of_item(list, Sequence::List, len);
        self.initialise(base, offset, word, region);
        let len = self.alu_by(Alu::Add, len, 1, BARE);
        self.initialise(list, self.layout.list_len, len, region::LIST_STORAGE);
    }

    pub(super) fn append_to_comprehension(&mut self, distance: usize) -> Flow {
        self.require(self.peek(distance + 1), Kinds::LIST)?;
        self.append(self.peek(distance + 1), self.peek(1), |this| this.discard(1));
        Ok(())
    }

    /// The items of a tuple, guarded to be so many.
    pub(super) fn items_of(&mut self, tuple: V, count: usize) -> Flow<Vec<V>> {
        self.exact_items(tuple, Sequence::Tuple, count)
    }

    fn exact_items(&mut self, value: V, sequence: Sequence, count: usize) -> Flow<Vec<V>> {
        let len = self.len_of(value, sequence);
        let fits = self.compare_to(Condition::Equal, len, count as i64);
        self.guard(fits, true, Failures::BOUNDS)?;
        let indices: Vec<_> = (0..count).map(|index| self.bare(index as i64)).collect();
        Ok(indices.into_iter().map(|index| self.item_at(value, sequence, index)).collect())
    }

    pub(super) fn unpack_sequence(&mut self, count: usize) -> Flow {
        let source = self.peek(1);
        let sequence = if self.has_failed(Failures::BOUNDS) { None } else { self.sequence(source, 0, Slot::Iter) };
        let Some(sequence) = sequence else { return self.spread(Operation::Unpack(count as u32), count) };
        let items = self.exact_items(source, sequence?, count)?;
        self.replace_with(items)
    }

    /// Unpacks in the general way, through a tuple of so many.
    pub(super) fn spread(&mut self, operation: Operation, count: usize) -> Flow {
        let tuple = self.call_out(operation, &[self.peek(1)], 1, Delivery::Spread, Kinds::TUPLE);
        let indices: Vec<_> = (0..count).map(|index| self.bare(index as i64)).collect();
        let items = indices.into_iter().map(|index| self.item_at(tuple, Sequence::Tuple, index)).collect();
        self.dropped.push(tuple);
        self.replace_with(items)
    }

    fn replace_with(&mut self, items: Vec<V>) -> Flow {
        let source = self.peek(1);
        self.discard(1);
        self.state.slots.extend(items.iter().rev());
        // A temporary is most likely about to be freed.
        if !self.state.holds(source) && self.state.owns(source) || self.dropped.len() > 1 {
            items.into_iter().for_each(|item| self.own(item));
        }
        Ok(())
    }
}
