//! Attribute loads and stores, and `super()`.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{
    Attribute, Delivery, Failures, Kinds, Link, Operation, Recipe, Seen, ShapeRef, Word,
};
use keelback_core::objects::Super;
use keelback_core::{Class, Module, Ref, Str};

use super::calls::Call;
use super::items::Sequence;
use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Callee, Condition, Op, Repr, V};

/// More ways than this cost more to tell apart than the general way does.
const MOST_WAYS: usize = 6;
/// The paths of a method's shapes stay apart for this many steps, to reach the call.
const NEAREST_CALL: usize = 8;

impl Builder<'_, '_> {
    pub(super) fn field_region(offset: i32) -> u64 {
        region::attribute(offset as usize / 8)
    }

    /// How each likely shape goes, unless one needs the general way.
    fn ways(
        &mut self,
        owner: V,
        operand: usize,
        ask: impl Fn(&mut Self, ShapeRef) -> Attribute,
    ) -> Option<Vec<(ShapeRef, Attribute)>> {
        let mut ways = Vec::new();
        for shape in self.expected_object(owner, operand)? {
            let way = ask(self, shape);
            let is_general = match way {
                Attribute::Property(function) => self.inlinable(function, operand + 1).is_none(),
                Attribute::Fallback(method) => self.inlinable(method, 2).is_none(),
                Attribute::Descriptor { method, .. } => {
                    self.inlinable(method, 3).is_none() || self.has_failed(Failures::KIND)
                }
                Attribute::InDict | Attribute::ShadowableMethod | Attribute::Item(_) => {
                    self.has_failed(Failures::BOUNDS)
                }
                Attribute::Field { is_slot: true, .. } => self.has_failed(Failures::KIND),
                _ => way == Attribute::General,
            };
            ways.push((shape, (!is_general).then_some(way)?));
        }
        let distinct = (0..ways.len()).filter(|&index| ways[..index].iter().all(|(_, way)| *way != ways[index].1));
        (distinct.count() <= MOST_WAYS).then_some(ways)
    }

    pub(super) fn load_attribute(&mut self, name: &Ref<Str>, wants_method: bool) -> Flow {
        let owner = self.peek(1);
        if let Some(value) = self.module_attribute(owner, name) {
            return value.and_then(|value| self.loaded(value, None, wants_method));
        }
        if let Some(class) = self.expected_class(owner, 0).and_then(Word::view::<Class>).map(Class::to_ref)
            && let way @ (Attribute::Place(_) | Attribute::Constant(_) | Attribute::ClassMethod(_)) =
                self.oracle.load_from_class(&class, name)
        {
            self.require_same(owner, Word::of(class.as_value()))?;
            return self.load_by(way, Some(Word::of(class.as_value())), name, wants_method);
        }
        if let Some(method) = self.method_of_immediate(owner, name).filter(|_| wants_method) {
            self.require(owner, self.expected(owner, 0))?;
            return self.load_by(method, None, name, true);
        }
        let Some(ways) = self.ways(owner, 0, |this, shape| this.oracle.load(shape, name)) else {
            return match self.is_usually(owner, 0, |this, shape| this.oracle.load(shape, name), wants_method) {
                true => self.load_by(
                    if wants_method { Attribute::ShadowableMethod } else { Attribute::InDict },
                    None,
                    name,
                    wants_method,
                ),
                false => self.load_generally(name, wants_method),
            };
        };
        let next_steps = self.survey().steps[self.step as usize..].iter().take(NEAREST_CALL);
        let is_call_near = wants_method
            && next_steps
                .take_while(|step| !step.opcode.has_jump())
                .any(|step| matches!(step.opcode, Opcode::Call | Opcode::CallKw));
        let stays_apart = is_call_near && ways.iter().any(|(_, way)| *way != ways[0].1);
        let class = |(shape, way): (ShapeRef, _)| {
            (
                shape,
                (
                    way,
                    matches!(way, Attribute::ClassMethod(_) | Attribute::Descriptor { .. })
                        .then(|| Word::of(shape.class().as_value())),
                ),
            )
        };
        self.by_shape(owner, ways.into_iter().map(class).collect(), |this, (way, class)| {
            this.load_by(way, class, name, wants_method)?;
            if stays_apart { this.go_alone(this.step + 1) } else { Ok(()) }
        })
    }

    /// Whether the shapes that a site with too many has met are all ones that the shared table can serve without a call.
    fn is_usually(
        &mut self,
        owner: V,
        operand: usize,
        ask: impl Fn(&mut Self, ShapeRef) -> Attribute,
        wants_method: bool,
    ) -> bool {
        let is_possible = self.graph[owner].repr == Repr::Word && !self.has_failed(Failures::BOUNDS);
        let examples = self.feedback().examples(operand);
        is_possible
            && self.feedback().kinds[operand] == Kinds::OTHER_OBJECT
            && examples.into_iter().all(|seen| match seen {
                Seen::Instance { shape, .. } if self.oracle.is_alive(seen) => match ask(self, shape) {
                    Attribute::Method(_) | Attribute::ShadowableMethod => wants_method,
                    Attribute::Field { .. } => !wants_method,
                    Attribute::Overflow { .. } | Attribute::InDict | Attribute::Place(_) => {
                        !wants_method && operand == 0
                    }
                    _ => false,
                },
                seen => !self.oracle.is_alive(seen),
            })
    }

    fn load_generally(&mut self, name: &Ref<Str>, wants_method: bool) -> Flow {
        let (operation, delivery) = if wants_method {
            (Operation::GetMethod, Delivery::Pair)
        } else {
            (Operation::GetAttribute, Delivery::Push)
        };
        self.operate(operation, 1, &[Word::of(name.as_value())], delivery, Kinds::VALUE)
    }

    /// Calls a leaf that asks the shared table.
    fn ask_table(&mut self, callee: Callee, owner: V, name: &Ref<Str>, kinds: Kinds) -> V {
        let name = self.constant(Word::of(name.as_value()));
        self.try_leaf_for(callee, &[owner, name], kinds, Failures::BOUNDS)
    }

    /// `hasattr`, and `getattr` with a default. The function is called only if the shared table cannot answer.
    pub(super) fn ask_for_attribute(&mut self, function: &str, callable: V, call: &Call) -> Option<Flow> {
        let (owner, name, default) = match (function, &call.arguments[..]) {
            ("hasattr", &[owner, name]) => (owner, name, None),
            ("getattr", &[owner, name, default]) => (owner, name, Some(default)),
            _ => return None,
        };
        self.are_names(&[name]).then(|| {
            let default = default.map(|default| self.word(default));
            let words = [self.word(owner), name, self.constant(Word::bool(default.is_none()))];
            let found = self.emit(Op::Leaf(leaf!(optional_attribute), 0), &words, Repr::Word, Kinds::all());
            let is_unknown = self.compare_to(Condition::Equal, found, 0);
            self.fork(is_unknown, true, [false; 2], |this| this.call_by(Operation::CallNative, callable, call))?;
            let answer = match default {
                Some(default) => self.or_default(found, default),
                None => self.test(found, Kinds::VALUE),
            };
            self.produce(call.operands, answer).and_then(|()| self.goto(self.step + 1))
        })
    }

    fn module_attribute(&mut self, owner: V, name: &Ref<Str>) -> Option<Flow<V>> {
        let module = self.known_word(owner).filter(|word| word.to_value().is_exactly::<Module>())?;
        let shape = self.oracle.shape_of(module);
        let found = shape
            .class()
            .lookup(name)
            .is_none()
            .then(|| self.oracle.name(Word::of(module.view::<Module>()?.dict().as_value()), name))??;
        let value = self.named_value(found)?;
        // A module can be given another class.
        Some(self.require_shapes(owner, &[shape]).map(|()| value))
    }

    fn method_of_immediate(&mut self, owner: V, name: &Ref<Str>) -> Option<Attribute> {
        let example = match self.expected(owner, 0) {
            Kinds::INT => Word::small_int(0),
            Kinds::FLOAT => Word::float(0.0)?,
            _ => return None,
        };
        Some(self.oracle.load(self.oracle.shape_of(example), name)).filter(|way| matches!(way, Attribute::Method(_)))
    }

    /// Replaces the owner with a value, or with a callable and its receiver.
    pub(super) fn loaded(&mut self, value: V, receiver: Option<V>, wants_method: bool) -> Flow {
        match receiver {
            Some(receiver) if !wants_method => {
                let method = self.remove(Recipe::Method, &[value, receiver]);
                self.produce(1, method)
            }
            _ => {
                let second = wants_method.then(|| receiver.unwrap_or_else(|| self.unbound()));
                self.produce(1, value).inspect(|()| self.state.slots.extend(second))
            }
        }
    }

    /// The index among a removed instance's fields of what would lie at an offset.
    fn field_index(&self, owner: V, offset: i32) -> Option<usize> {
        let Recipe::Instance(shape) = self.recipe_of(owner)? else { return None };
        (0..).find(|&index| shape.field_offset(index) >= offset).map(|index| index + 1)
    }

    fn overflow_items(&mut self, owner: V, extra: i32) -> V {
        let extra = self.load(owner, extra, region::REST, Kinds::empty());
        self.load(extra, self.layout.overflow_items, region::REST, Kinds::empty())
    }

    fn load_by(&mut self, way: Attribute, class: Option<Word>, name: &Ref<Str>, wants_method: bool) -> Flow {
        let (owner, mut receiver) = (self.tagged_part(self.peek(1)), None);
        let value = match way {
            Attribute::Field { offset, .. } if let Some(index) = self.field_index(owner, offset) => {
                let value = self.fields_of(owner)[index];
                let is_empty = self.test(value, Kinds::UNBOUND);
                self.guard(is_empty, false, Failures::KIND).map(|()| value)?
            }
            Attribute::Field { offset, is_slot } => {
                let value = self.load(owner, offset, Self::field_region(offset), Kinds::VALUE);
                if is_slot { self.require_present(value) } else { Ok(()) }.map(|()| value)?
            }
            Attribute::Overflow { extra, index } => {
                let items = self.overflow_items(owner, extra);
                self.load(items, 8 * index, region::attribute(index as usize), Kinds::VALUE)
            }
            Attribute::InDict => self.ask_table(leaf!(attribute), owner, name, Kinds::VALUE),
            Attribute::ShadowableMethod if wants_method => {
                receiver = Some(self.peek(1));
                self.narrow(owner, Kinds::VALUE);
                self.ask_table(leaf!(method), owner, name, Kinds::OTHER_OBJECT)
            }
            Attribute::ShadowableMethod => return self.load_generally(name, false),
            Attribute::Item(index) => {
                let (index, len) = (self.bare(index as i64), self.len_of(owner, Sequence::Tuple));
                let is_there = self.compare(Condition::Below, index, len);
                self.guard(is_there, true, Failures::BOUNDS).map(|()| self.item_at(owner, Sequence::Tuple, index))?
            }
            Attribute::Place(address) => {
                let address = self.bare(address as i64);
                self.load(address, 0, region::REST, Kinds::VALUE)
            }
            Attribute::Constant(word) => self.constant(word),
            Attribute::Method(method) if !wants_method && method.view::<keelback_core::Function>().is_none() => {
                return self.load_generally(name, false);
            }
            Attribute::Method(function) | Attribute::ClassMethod(function) => {
                receiver = Some(class.map_or(self.peek(1), |class| self.constant(class)));
                self.constant(function)
            }
            Attribute::Property(getter) => return self.inline_special(getter, Link::Getter, &[owner]),
            Attribute::Fallback(method) => {
                let name = self.constant(Word::of(name.as_value()));
                return self.inline_special(method, Link::Fallback, &[owner, name]);
            }
            Attribute::Descriptor { descriptor, method } => {
                let class = self.constant(class.expect("it is read through an instance"));
                let descriptor = self.unchanged_descriptor(descriptor)?;
                return self.inline_special(method, Link::Getter, &[descriptor, owner, class]);
            }
            Attribute::General | Attribute::Add { .. } => unreachable!("a load does not go that way"),
        };
        self.loaded(value, receiver, wants_method)
    }

    /// A descriptor can be given another class.
    fn unchanged_descriptor(&mut self, descriptor: Word) -> Flow<V> {
        let (value, shape) = (self.constant(descriptor), self.oracle.shape_of(descriptor));
        self.require_shapes(value, &[shape]).map(|()| value)
    }

    pub(super) fn store_attribute(&mut self, name: &Ref<Str>) -> Flow {
        if self.state.reaches(self.peek(2), self.peek(1)) {
            self.word(self.peek(1));
        }
        match self.ways(self.peek(1), 1, |this, shape| this.oracle.store(shape, name)) {
            Some(ways) => self.by_shape(self.peek(1), ways, Self::store_by),
            None if self.is_usually(self.peek(1), 1, |this, shape| this.oracle.store(shape, name), false) => {
                let address = self.ask_table(leaf!(field), self.peek(1), name, Kinds::empty());
                self.overwrite(address, 0, region::ATTRIBUTES, 2, true)
            }
            None => {
                self.operate(Operation::SetAttribute, 2, &[Word::of(name.as_value())], Delivery::Discard, Kinds::NONE)
            }
        }
    }

    /// `object.__setattr__`, as the `__init__` of a frozen dataclass calls it.
    pub(super) fn store_in_new_instance(&mut self, owner: V, name: V, value: V) -> Option<()> {
        let Recipe::Instance(shape) = self.recipe_of(owner).filter(|_| !self.state.reaches(value, owner))? else {
            return None;
        };
        let way = self.oracle.store_generically(shape, self.known_word(name)?);
        self.store_in_removed(owner, way, value).then_some(())
    }

    /// Tells whether the owner is removed and the way one that needs no code.
    fn store_in_removed(&mut self, owner: V, way: Attribute, value: V) -> bool {
        match way {
            Attribute::Field { offset, .. } if let Some(index) = self.field_index(owner, offset) => {
                self.set_field(owner, index, value)
            }
            Attribute::Add { shape, .. } if matches!(self.recipe_of(owner), Some(Recipe::Instance(_))) => {
                let removed = self.state.removed_mut(owner);
                removed.recipe = Recipe::Instance(shape);
                removed.fields.push(value);
            }
            _ => return false,
        }
        true
    }

    fn store_by(&mut self, way: Attribute) -> Flow {
        let (value, owner) = (self.peek(2), self.tagged_part(self.peek(1)));
        match way {
            _ if self.store_in_removed(owner, way, value) => {}
            Attribute::Field { offset, is_slot } => {
                return self.overwrite(owner, offset, Self::field_region(offset), 2, is_slot);
            }
            Attribute::Overflow { extra, index } => {
                let items = self.overflow_items(owner, extra);
                return self.overwrite(items, 8 * index, region::attribute(index as usize), 2, false);
            }
            Attribute::Add { offset, shape } => {
                let (word, address) = (self.word(value), self.bare(shape.address() as i64));
                self.discard(2);
                self.give_to_heap(word);
                self.initialise(owner, offset, word, Self::field_region(offset));
                // Another value may be this very object, but not if it is of another class.
                let others = self
                    .state
                    .shapes
                    .iter()
                    .filter(|(_, shapes)| shapes.iter().all(|other| !other.class().is(shape.class())));
                let unchanged = others.cloned().collect();
                self.store(owner, keelback_core::interpreter::tier::Layout::SHAPE, address, region::SHAPES);
                self.state.shapes = unchanged;
                self.state.set_shapes(owner, [shape][..].into());
                return Ok(());
            }
            Attribute::Property(setter) => return self.inline_special(setter, Link::Setter, &[owner, value]),
            Attribute::Descriptor { descriptor, method } => {
                let descriptor = self.unchanged_descriptor(descriptor)?;
                return self.inline_special(method, Link::Setter, &[descriptor, owner, value]);
            }
            _ => unreachable!("a store does not go that way"),
        }
        self.discard(2);
        Ok(())
    }

    /// Stores the deepest of the step's operands in memory, and lets go of them and of what was there.
    pub(super) fn overwrite(&mut self, base: V, offset: i32, region: u64, operands: usize, may_be_empty: bool) -> Flow {
        let word = self.word(self.peek(operands));
        let mut old = self.load(base, offset, region, Kinds::VALUE);
        if may_be_empty && matches!(self.graph[old].op, Op::Load(_)) {
            let (is_empty, none) = (self.compare_to(Condition::Equal, old, 0), self.none());
            old = self.select(is_empty, none, old);
        }
        let seen = if operands > 1 { self.feedback().kinds[operands] } else { Kinds::all() };
        if Kinds::IMMEDIATE.contains(seen)
            && self.kinds(old).intersects(Kinds::IMMEDIATE)
            && !self.has_failed(Failures::all())
        {
            self.require(old, Kinds::IMMEDIATE)?;
        }
        self.discard(operands);
        self.give_to_heap(word);
        self.store(base, offset, word, region);
        if self.kinds(old).intersects(Kinds::OBJECT) {
            if self.state.owns(old) || !self.is_counted(old) {
                // This is one reference more, so it needs a name of its own.
                old = self.emit(Op::Copy, &[old], Repr::Word, self.kinds(old));
            }
            self.adopt(old);
            self.dropped.insert(0, old);
        }
        Ok(())
    }

    pub(super) fn load_super(&mut self, arg: u32) -> Flow {
        let (name, wants_method) = (self.name(arg >> 2), arg & 1 == 1);
        let (callable, class, receiver) = (self.peek(3), self.peek(2), self.peek(1));
        let is_real = self.known_word(callable) == Some(Word::of(self.vm.class::<Super>().as_value()));
        if let Some(start) = self.expected_class(class, 1).filter(|_| is_real && wants_method)
            && let Some(derived) = self.known_word(receiver).and_then(Word::view::<Class>)
            && let Some(way @ (Attribute::Constant(function) | Attribute::ClassMethod(function))) = start
                .view::<Class>()
                .and_then(|start| self.oracle.super_on_class(&derived.to_ref(), &start.to_ref(), name))
        {
            self.require_same(class, start)?;
            let (function, second) =
                (self.constant(function), if way == Attribute::Constant(function) { self.unbound() } else { receiver });
            return self.produce(3, function).inspect(|()| self.push(second));
        }
        if let Some(start) = self.expected_class(class, 1).filter(|_| is_real && wants_method)
            && let (Some(shapes), Some(after)) =
                (self.expected_object(receiver, 2), start.view::<Class>().map(Class::to_ref))
            && let Some(cases) =
                shapes.into_iter().map(|shape| Some((shape, self.oracle.super_method(shape, &after, name)?))).collect()
        {
            self.require_same(class, start)?;
            return self.by_shape(receiver, cases, |this, method| {
                let method = this.constant(method);
                this.produce(3, method).inspect(|()| this.push(receiver))
            });
        }
        let delivery = if wants_method { Delivery::Pair } else { Delivery::Push };
        self.operate(Operation::GetSuper(arg as u8 & 3), 3, &[Word::of(name.as_value())], delivery, Kinds::VALUE)
    }
}
