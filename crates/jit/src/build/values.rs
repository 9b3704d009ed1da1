//! Making nodes: constants, arithmetic that folds, loads that are remembered, and the forms that a value can take.

use keelback_core::interpreter::tier::{Failures, Kinds, Layout, Recipe, Word, leaves};

use super::Builder;
use super::state::{Known, Removed, region};
use crate::ir::{Alu, Arguments, Callee, Condition, Op, Repr, V};

/// Stands for an argument that a node does not have.
const ABSENT: V = V(u32::MAX);

macro_rules! leaf {
    ($name:ident) => {
        $crate::ir::Callee(stringify!($name), keelback_core::interpreter::tier::leaves::$name as *const () as usize)
    };
}

pub(super) use leaf;

fn padded(arguments: &[V]) -> [V; 3] {
    std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(ABSENT))
}

impl Builder<'_, '_> {
    fn intern(&mut self, bits: u64, repr: Repr, kinds: impl FnOnce() -> Kinds, family: u8) -> V {
        *self.constants.entry((bits, family)).or_insert_with(|| self.graph.add(Op::Constant(bits), &[], repr, kinds()))
    }

    pub(super) fn constant(&mut self, word: Word) -> V {
        self.intern(word.0, Repr::Word, || Kinds::of(word), 0)
    }

    /// A number or an address that is no Python value.
    pub(super) fn bare(&mut self, number: i64) -> V {
        self.intern(number as u64, Repr::Word, Kinds::empty, 1)
    }

    pub(super) fn float(&mut self, number: f64) -> V {
        self.intern(number.to_bits(), Repr::Float, || Kinds::FLOAT, 2)
    }

    pub(super) fn flag(&mut self, holds: bool) -> V {
        self.intern(holds.into(), Repr::Flag, || if holds { Kinds::TRUE } else { Kinds::FALSE }, 3)
    }

    pub(super) fn int(&mut self, number: i64) -> V {
        self.constant(Word::small_int(number))
    }

    pub(super) fn none(&mut self) -> V {
        self.constant(Word::NONE)
    }

    pub(super) fn unbound(&mut self) -> V {
        self.constant(Word::UNBOUND)
    }

    pub(super) fn bits_of(&self, value: V) -> Option<u64> {
        if let Op::Constant(bits) = self.graph[value].op { Some(bits) } else { None }
    }

    /// The Python value, if it is constant.
    pub(super) fn known_word(&self, value: V) -> Option<Word> {
        self.bits_of(value)
            .filter(|_| self.graph[value].repr == Repr::Word && !self.graph[value].kinds.is_empty())
            .map(Word)
    }

    pub(super) fn known_int(&self, value: V) -> Option<i64> {
        self.known_word(value).filter(|word| word.is_int()).map(Word::to_int)
    }

    pub(super) fn emit(&mut self, op: Op, arguments: &[V], repr: Repr, kinds: Kinds) -> V {
        let value = self.graph.add(op, arguments, repr, kinds);
        self.graph.block(self.state.block).nodes.push(value);
        value
    }

    pub(super) fn remembered(&mut self, op: Op, arguments: &[V], region: u64, make: impl FnOnce(&mut Self) -> V) -> V {
        self.state.recall(op, padded(arguments)).unwrap_or_else(|| {
            let value = make(self);
            self.state.remember(Known { op, arguments: padded(arguments), value, region });
            value
        })
    }

    pub(super) fn pure(&mut self, op: Op, arguments: &[V], repr: Repr, kinds: Kinds) -> V {
        let arguments: Arguments = arguments.iter().map(|&argument| self.original(argument)).collect();
        self.remembered(op, &arguments, region::NONE, |this| this.emit(op, &arguments, repr, kinds))
    }

    fn original(&self, value: V) -> V {
        let node = &self.graph[value];
        if node.op == Op::Copy && node.repr == Repr::Float { node.arguments[0] } else { value }
    }

    /// A step's result. A float that has been computed before is still a new object, as a NaN would show.
    pub(super) fn distinct(&mut self, value: V) -> V {
        let is_repeated =
            self.graph[value].repr == Repr::Float && self.bits_of(value).is_none() && self.state.holds(value);
        if is_repeated { self.emit(Op::Copy, &[self.original(value)], Repr::Float, Kinds::FLOAT) } else { value }
    }

    /// A computation that leaves if it fails.
    pub(super) fn checked(&mut self, op: Op, arguments: &[V], kinds: Kinds, failure: Failures) -> V {
        self.remembered(op, arguments, region::NONE, |this| {
            let site = this.guard_site(failure);
            let value = this.emit(op, arguments, Repr::Word, kinds);
            this.attach(value, site)
        })
    }

    pub(super) fn load(&mut self, base: V, offset: i32, region: u64, kinds: Kinds) -> V {
        self.remembered(Op::Load(offset), &[base], region, |this| {
            this.emit(Op::Load(offset), &[base], Repr::Word, kinds)
        })
    }

    /// Writes to memory that nothing can have read yet.
    pub(super) fn initialise(&mut self, base: V, offset: i32, word: V, region: u64) {
        self.emit(Op::Store(offset), &[base, word], Repr::Nothing, Kinds::empty());
        self.note_contents(base, offset, word, region);
    }

    pub(super) fn note_contents(&mut self, base: V, offset: i32, value: V, region: u64) {
        self.state.remember(Known { op: Op::Load(offset), arguments: padded(&[base]), value, region });
    }

    pub(super) fn store(&mut self, base: V, offset: i32, word: V, region: u64) {
        self.note_effect(region);
        self.initialise(base, offset, word, region);
    }

    pub(super) fn note_effect(&mut self, regions: u64) {
        self.state.forget(regions);
        self.state.checkpoint = None;
        self.is_under_way = true;
    }

    /// Arithmetic on the bits of words, which gives a word of these kinds.
    pub(super) fn alu(&mut self, op: Alu, left: V, right: V, kinds: Kinds) -> V {
        let (Some(a), Some(b)) = (self.bits_of(left), self.bits_of(right)) else {
            return self.pure(Op::Alu(op), &[left, right], Repr::Word, kinds);
        };
        let (a, b) = (a as i64, b as i64);
        let bits = match op {
            Alu::Add => a.wrapping_add(b),
            Alu::Subtract => a.wrapping_sub(b),
            Alu::Multiply => a.wrapping_mul(b),
            Alu::Divide => a.checked_div(b).unwrap_or(0),
            Alu::And => a & b,
            Alu::Or => a | b,
            Alu::Xor => a ^ b,
            Alu::ShiftLeft => a.wrapping_shl(b as u32),
            Alu::ShiftRight => a.wrapping_shr(b as u32),
        };
        if kinds.is_empty() { self.bare(bits) } else { self.constant(Word(bits as u64)) }
    }

    pub(super) fn alu_by(&mut self, op: Alu, left: V, right: i64, kinds: Kinds) -> V {
        let right = self.bare(right);
        self.alu(op, left, right, kinds)
    }

    pub(super) fn untag(&mut self, int: V) -> V {
        self.alu_by(Alu::ShiftRight, int, 1, Kinds::empty())
    }

    /// For a number that is known to fit.
    pub(super) fn tag(&mut self, number: V) -> V {
        let (doubled, one) = (self.alu(Alu::Add, number, number, Kinds::empty()), self.bare(1));
        let int = self.alu(Alu::Add, doubled, one, Kinds::INT);
        self.state.remember(Known {
            op: Op::Alu(Alu::ShiftRight),
            arguments: padded(&[int, one]),
            value: number,
            region: region::NONE,
        });
        int
    }

    pub(super) fn compare(&mut self, condition: Condition, left: V, right: V) -> V {
        let is_word = self.graph[left].repr == Repr::Word;
        let order = match (self.bits_of(left), self.bits_of(right)) {
            (Some(a), Some(b)) if is_word => {
                if condition == Condition::Below {
                    a.cmp(&b)
                } else {
                    (a as i64).cmp(&(b as i64))
                }
            }
            _ if is_word && left == right => std::cmp::Ordering::Equal,
            _ => return self.pure(Op::Compare(condition), &[left, right], Repr::Flag, Kinds::BOOL),
        };
        self.flag(match condition {
            Condition::Less | Condition::Below => order.is_lt(),
            Condition::LessOrEqual => order.is_le(),
            Condition::Equal => order.is_eq(),
            Condition::NotEqual => order.is_ne(),
            Condition::Greater => order.is_gt(),
            Condition::GreaterOrEqual => order.is_ge(),
        })
    }

    pub(super) fn compare_to(&mut self, condition: Condition, left: V, right: i64) -> V {
        let right = self.bare(right);
        self.compare(condition, left, right)
    }

    pub(super) fn not(&mut self, flag: V) -> V {
        match self.decided(flag) {
            Some(holds) => self.flag(!holds),
            None if self.graph[flag].op == Op::Not => self.graph[flag].arguments[0],
            None => self.pure(Op::Not, &[flag], Repr::Flag, Kinds::BOOL),
        }
    }

    /// `op` is `And` or `Or`.
    pub(super) fn logic(&mut self, op: Alu, left: V, right: V) -> V {
        match (self.decided(left), self.decided(right)) {
            (Some(holds), _) => {
                if holds == (op == Alu::And) {
                    right
                } else {
                    self.flag(holds)
                }
            }
            (_, Some(holds)) => {
                if holds == (op == Alu::And) {
                    left
                } else {
                    self.flag(holds)
                }
            }
            _ => self.pure(Op::Alu(op), &[left, right], Repr::Flag, Kinds::BOOL),
        }
    }

    pub(super) fn select(&mut self, flag: V, yes: V, no: V) -> V {
        match self.decided(flag) {
            Some(holds) => {
                if holds {
                    yes
                } else {
                    no
                }
            }
            None => self.pure(Op::Select, &[flag, yes, no], self.graph[yes].repr, self.kinds(yes) | self.kinds(no)),
        }
    }

    /// The float in an immediate. For any other word it is rubbish.
    pub(super) fn unpack(&mut self, word: V) -> V {
        match (self.known_word(word), &self.graph[word]) {
            (Some(known), _) => self.float(if known.is_float() { known.to_float() } else { 0.0 }),
            (_, node) if node.op == Op::Pack => node.arguments[0],
            _ => self.pure(Op::Unpack, &[word], Repr::Float, Kinds::FLOAT),
        }
    }

    pub(super) fn remove(&mut self, recipe: Recipe, fields: &[V]) -> V {
        let kinds = match recipe {
            Recipe::Tuple => Kinds::TUPLE,
            Recipe::List => Kinds::OBJECT,
            Recipe::Dict => Kinds::DICT,
            _ => Kinds::OTHER_OBJECT,
        };
        let value = self.graph.add(Op::Removed, &[], Repr::Removed, kinds);
        self.state.removed.push(Removed { value, recipe, fields: fields.into() });
        value
    }

    /// The selector and the alternative of a value that is one or the other.
    pub(super) fn either_parts(&self, value: V) -> Option<(V, V)> {
        let is_either = |removed: &&Removed| removed.recipe == Recipe::Either;
        Some(value)
            .filter(|&it| self.graph[it].repr == Repr::Removed)
            .and_then(|it| self.state.removed(it))
            .filter(is_either)
            .map(|it| (it.fields[0], it.fields[1]))
    }

    pub(super) fn recipe_of(&self, value: V) -> Option<Recipe> {
        (self.graph[value].repr == Repr::Removed).then(|| self.state.removed(value).map(|removed| removed.recipe))?
    }

    pub(super) fn fields_of(&self, value: V) -> smallvec::SmallVec<[V; 6]> {
        self.state.removed(value).map(|removed| removed.fields.clone()).unwrap_or_default()
    }

    fn forward(&mut self, old: V, new: V) -> V {
        self.state.substitute(old, new);
        self.dropped.iter_mut().filter(|dropped| **dropped == old).for_each(|dropped| *dropped = new);
        self.forwarded.push((old, new));
        new
    }

    /// What stands for a value that the step looked at earlier.
    pub(super) fn latest(&self, value: V) -> V {
        self.forwarded.iter().find(|(old, _)| *old == value).map_or(value, |&(_, new)| new)
    }

    /// The value as the interpreter has it. It may need a guard, so ask while the value is still in the frames.
    pub(super) fn word(&mut self, value: V) -> V {
        let value = self.latest(value);
        match self.graph[value].repr {
            Repr::Word | Repr::Nothing => value,
            Repr::Flag => {
                let (yes, no) = (self.constant(Word::TRUE), self.constant(Word::FALSE));
                self.select(value, yes, no)
            }
            Repr::Float => self.pack(value),
            Repr::Removed => self.allocate(value),
        }
    }

    fn pack(&mut self, number: V) -> V {
        if let Some(word) = self.bits_of(number).and_then(|bits| Word::float(f64::from_bits(bits))) {
            return self.constant(word);
        }
        if !self.has_failed(Failures::ODD_FLOAT) && !self.is_unwinding {
            return self.checked(Op::Pack, &[number], Kinds::FLOAT, Failures::ODD_FLOAT);
        }
        let word = self.emit(Op::Leaf(leaf!(new_float), 0), &[number], Repr::Word, Kinds::FLOAT | Kinds::ODD_FLOAT);
        self.state.owned.push(word);
        self.dropped.push(word);
        self.forward(number, word)
    }

    /// Makes a removed object real, because it is about to escape.
    fn allocate(&mut self, value: V) -> V {
        if let Some((selector, alternative)) = self.either_parts(value) {
            return self.choose(value, selector, alternative);
        }
        let words: smallvec::SmallVec<[V; 6]> =
            self.fields_of(value).into_iter().map(|field| self.word(field)).collect();
        let Removed { recipe, .. } = self.state.take_removed(value).expect("a removed object is in the state");
        let object = match recipe {
            Recipe::Instance(shape) => {
                let address = self.bare(shape.address() as i64);
                let object = self.emit(Op::Leaf(leaf!(new_instance), 0), &[address], Repr::Word, Kinds::OTHER_OBJECT);
                for (index, &word) in words[1..].iter().enumerate() {
                    if self.known_word(word) != Some(Word::UNBOUND) {
                        self.give_to_heap(word);
                        self.initialise(
                            object,
                            shape.field_offset(index),
                            word,
                            Self::field_region(shape.field_offset(index)),
                        );
                    }
                }
                self.state.set_shapes(object, [shape][..].into());
                self.state.owned.push(object);
                object
            }
            _ => self.make(recipe, &words),
        };
        self.forward(value, object)
    }

    /// A real object, which takes a reference to each word.
    pub(super) fn make(&mut self, recipe: Recipe, words: &[V]) -> V {
        words.iter().for_each(|&word| self.give_to_heap(word));
        self.most_operands = self.most_operands.max(words.len());
        // With no words there is no address of them, so any will do.
        let rest = if words.is_empty() { vec![self.bare(8), self.bare(0)] } else { words.to_vec() };
        let object = match recipe {
            Recipe::Tuple => {
                let tuple = self.emit(Op::Leaf(leaf!(new_tuple), words.len() as u16), words, Repr::Word, Kinds::TUPLE);
                let len = self.bare(words.len() as i64);
                self.note_contents(tuple, Layout::TUPLE_LEN, len, region::NONE);
                tuple
            }
            Recipe::List => self.emit(Op::Leaf(leaf!(new_list), words.len() as u16), &rest, Repr::Word, Kinds::LIST),
            Recipe::Dict => self.emit(Op::Leaf(leaf!(new_dict), words.len() as u16), &rest, Repr::Word, Kinds::DICT),
            _ => {
                self.recipes.push(Box::new(recipe));
                let address = self.bare(&raw const *self.recipes[self.recipes.len() - 1] as i64);
                self.emit(
                    Op::Leaf(leaf!(new_object), words.len() as u16),
                    &[&[address][..], &rest].concat(),
                    Repr::Word,
                    Kinds::OTHER_OBJECT,
                )
            }
        };
        self.state.owned.push(object);
        object
    }

    fn choose(&mut self, either: V, selector: V, alternative: V) -> V {
        // A merge may have made an optional object by now, although some paths have none.
        if self.graph[alternative].repr == Repr::Removed || !self.is(alternative, super::numbers::FLOATS) {
            (self.lessons.forbids_optional_objects, self.lessons.must_repeat) = (true, true);
            // This pass is lost, and only needs to end.
            return self.forward(either, selector);
        }
        let is_float = self.test(selector, Kinds::FLOAT);
        let word = if self.decided(is_float) == Some(false) {
            selector
        } else {
            // The alternative may be rubbish, which must not fail to pack.
            let (alternative, zero) = (self.as_float(alternative), self.float(0.0));
            let number = self.select(is_float, alternative, zero);
            let packed = self.pack(number);
            let word = self.select(is_float, packed, selector);
            if word != packed && self.state.owns(packed) {
                self.own(word);
            }
            word
        };
        self.state.take_removed(either);
        if word != selector && self.state.owns(selector) && !self.state.holds(selector) {
            // The word is the selector whenever that is an object.
            if self.state.owns(word) { self.dropped.push(selector) } else { self.transfer(selector, word) }
        }
        self.forward(either, word)
    }

    fn transfer(&mut self, from: V, to: V) {
        self.state.disown(from);
        self.state.owned.push(to);
    }

    /// Calls a leaf that may refuse. Its result is borrowed unless the caller says otherwise.
    pub(super) fn try_leaf(&mut self, callee: Callee, arguments: &[V], kinds: Kinds) -> V {
        self.try_leaf_for(callee, arguments, kinds, Failures::KIND)
    }

    pub(super) fn try_leaf_for(&mut self, callee: Callee, arguments: &[V], kinds: Kinds, failure: Failures) -> V {
        let site = self.guard_site(failure);
        let result = self.emit(Op::Leaf(callee, 0), arguments, Repr::Word, kinds);
        self.attach(result, site)
    }

    /// Calls a leaf that may refuse, unless the flag says that there is no need.
    pub(super) fn leaf_unless(&mut self, flag: V, callee: Callee, argument: V, failure: Failures) {
        let site = self.guard_site(failure);
        let node = self.emit(Op::LeafUnless(callee), &[argument, flag], Repr::Nothing, Kinds::empty());
        self.attach(node, site);
    }

    pub(super) fn try_owning_leaf(&mut self, callee: Callee, arguments: &[V], kinds: Kinds) -> V {
        let result = self.try_leaf(callee, arguments, kinds);
        self.adopt(result)
    }

    /// Calls a native as a leaf. The first word is its receiver.
    pub(super) fn call_as_leaf(
        &mut self,
        def: &'static keelback_core::native::NativeDef,
        words: &[V],
        kinds: Kinds,
    ) -> V {
        let address = self.bare(std::ptr::from_ref(def) as i64);
        self.try_leaf_on_all(Callee(def.name, leaves::call as *const () as usize), &[address], words, kinds)
    }

    /// `try_owning_leaf`, for one that takes its last arguments as an address and a count.
    pub(super) fn try_leaf_on_all(&mut self, callee: Callee, first: &[V], words: &[V], kinds: Kinds) -> V {
        let site = self.guard_site(Failures::KIND);
        self.most_operands = self.most_operands.max(words.len());
        let result = self.emit(Op::Leaf(callee, words.len() as u16), &[first, words].concat(), Repr::Word, kinds);
        self.attach(result, site);
        self.adopt(result)
    }
}
