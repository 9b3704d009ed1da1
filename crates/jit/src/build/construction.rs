//! Calls of classes that are written in Python. The instance is not allocated unless it escapes.

use keelback_core::interpreter::tier::{Failures, Kinds, Link, Recipe, ShapeRef, Word};
use keelback_core::objects::NativeFunction;
use keelback_core::{Class, CodeFlags, Object, Ref, Slot, Tuple};

use super::calls::{Call, Target};
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::V;

impl<'a> Builder<'a, '_> {
    pub(super) fn construct(&mut self, class: &Ref<Class>, call: &Call) -> Option<Flow> {
        let Some((shape, init)) = self.oracle.construction(class) else { return self.construct_by_new(class, call) };
        let Some(init) = init else {
            let instance = call.arguments.is_empty().then(|| self.new_instance(shape))?;
            return Some(self.produce(call.operands, instance));
        };
        let (target, instance) = (self.inlinable_target(init)?, self.new_instance(shape));
        let Some(parameters) = self.bind(target.function, target.code, &call.with_receiver(instance)) else {
            return self.state.take_removed(instance).and(None);
        };
        Some(self.produce(call.operands, instance).and_then(|()| self.push_frame(target, &parameters, Link::Init)))
    }

    fn inlinable_target(&mut self, function: Word) -> Option<Target<'a>> {
        let function = self.constant(function);
        self.target_of(function)
            .filter(|it| !it.code.flags.intersects(CodeFlags::RESUMABLE) && self.is_worth_inlining(it.code))
    }

    fn new_instance(&mut self, shape: ShapeRef) -> V {
        let mut fields = vec![self.unbound(); 1 + shape.slot_count()];
        fields[0] = self.constant(Word::of(shape.class().as_value()));
        self.remove(Recipe::Instance(shape), &fields)
    }

    fn construct_by_new(&mut self, class: &Ref<Class>, call: &Call) -> Option<Flow> {
        let is_possible = call.layout != Word::OTHER && !self.has_failed(Failures::OVERFLOW);
        let new = self.oracle.sole_maker(class).filter(|_| is_possible)?;
        let (target, class) = (self.inlinable_target(new)?, self.constant(Word::of(class.as_value())));
        let parameters = self.bind(target.function, target.code, &call.with_receiver(class))?;
        let names = self.constant(if call.is_plain() { Word::NONE } else { call.layout });
        let held = self.remove(Recipe::Tuple, &[&[class, names], &call.arguments[..]].concat());
        Some(self.produce(call.operands, held).and_then(|()| self.push_frame(target, &parameters, Link::New)))
    }

    /// Guards that what `__new__` has returned is complete. It may be of a subclass that has an `__init__`.
    pub(super) fn require_no_init(&mut self, instance: V) {
        let object = self.vm.class::<Object>();
        let has_none = |shape: &ShapeRef| shape.class().shares_slot(object, Slot::Init);
        if !self.known_shapes(instance).is_some_and(|shapes| shapes.iter().all(has_none)) {
            let word = self.word(instance);
            self.try_leaf_for(leaf!(needs_no_init), &[word], Kinds::NONE, Failures::OVERFLOW);
        }
    }

    /// `object.__new__(cls)` and `tuple.__new__(cls, items)`.
    pub(super) fn allocate_natively(&mut self, new: &NativeFunction, arguments: &[V]) -> Option<V> {
        let owner = new.receiver.downcast::<Class>().filter(|_| new.def.name == "__new__")?;
        let class = self.known_word(*arguments.first()?)?.view::<Class>()?.to_ref();
        let shape = self.oracle.allocation(owner, &class)?;
        match *arguments {
            [_] if owner.is(self.vm.class::<Object>()) => Some(self.new_instance(shape)),
            [_, items] if owner.is(self.vm.class::<Tuple>()) => {
                self.parts_of(items, Recipe::Tuple).map(|items| self.remove(Recipe::Subtuple(shape), &items))
            }
            _ => None,
        }
    }
}
