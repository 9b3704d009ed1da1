//! What is known of a value's kind and shape, and the guards and branches that teach more.

use keelback_core::Class;
use keelback_core::interpreter::tier::{Failures, Kinds, Layout, Recipe, Seen, ShapeRef, Word};
use keelback_core::native::Core;

use super::loops::Claim;
use super::state::{Shapes, region};
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, End, Op, Repr, V};

/// The kinds of object that have one shape.
const CORE_KINDS: [(Kinds, Core); 6] = [
    (Kinds::BIG_INT, Core::Int),
    (Kinds::ODD_FLOAT, Core::Float),
    (Kinds::STR, Core::Str),
    (Kinds::LIST, Core::List),
    (Kinds::TUPLE, Core::Tuple),
    (Kinds::DICT, Core::Dict),
];

impl Builder<'_, '_> {
    /// An unpacked float counts as `FLOAT`, whatever its size.
    pub(super) fn kinds(&self, value: V) -> Kinds {
        if self.graph[value].repr != Repr::Removed && !self.graph[value].is_narrowed {
            return self.graph[value].kinds;
        }
        match self.either_parts(value) {
            Some((selector, alternative)) if self.graph[alternative].repr == Repr::Float => self.kinds(selector),
            Some(_) => Kinds::all(),
            None => self.state.narrowed_kinds(value).unwrap_or(self.graph[value].kinds),
        }
    }

    pub(super) fn is(&self, value: V, kinds: Kinds) -> bool {
        kinds.contains(self.kinds(value))
    }

    /// The word whose tag tells the value's kind, if one does.
    pub(super) fn tagged_part(&self, value: V) -> V {
        self.either_parts(value).map_or(value, |(selector, _)| selector)
    }

    /// A fact that contradicts what is known is ignored: the path never runs, and every value must keep some kind.
    pub(super) fn narrow(&mut self, value: V, kinds: Kinds) {
        let (value, before) = (self.tagged_part(value), self.kinds(value));
        if !kinds.contains(before) && kinds.intersects(before) && self.bits_of(value).is_none() {
            self.state.set_kinds(value, before & kinds);
            self.graph.nodes[value.0 as usize].is_narrowed = true;
            if !(before & kinds).intersects(Kinds::OBJECT) {
                self.state.disown(value);
            }
        }
    }

    pub(super) fn decided(&self, flag: V) -> Option<bool> {
        let kinds = self.kinds(flag);
        (kinds != Kinds::BOOL).then_some(kinds == Kinds::TRUE)
    }

    /// Whether the value is of these kinds, which have all objects or none.
    pub(super) fn test(&mut self, value: V, kinds: Kinds) -> V {
        let (within, word) = (self.kinds(value), self.tagged_part(value));
        if kinds.contains(within) || !kinds.intersects(within) {
            return self.flag(kinds.intersects(within));
        }
        if self.graph[word].repr == Repr::Flag {
            return if kinds.contains(Kinds::TRUE) { word } else { self.not(word) };
        }
        self.pure(Op::Test(kinds & within, within), &[word], Repr::Flag, Kinds::BOOL)
    }

    /// Notes how a flag has turned out on this path.
    pub(super) fn learn(&mut self, flag: V, holds: bool) {
        self.narrow(flag, if holds { Kinds::TRUE } else { Kinds::FALSE });
        match (self.graph[flag].op, self.graph[flag].arguments.clone()) {
            (Op::Not, inner) => self.learn(inner[0], !holds),
            (Op::Test(kinds, _), word) => self.narrow(word[0], if holds { kinds } else { !kinds }),
            (Op::Alu(op), parts) if holds == (op == Alu::And) => {
                parts.into_iter().for_each(|part| self.learn(part, holds))
            }
            _ => {}
        }
    }

    pub(super) fn guard(&mut self, flag: V, expected: bool, failure: Failures) -> Flow {
        match (self.decided(flag), self.graph[flag].op, self.graph[flag].arguments.clone()) {
            (Some(holds), ..) if holds == expected => {}
            (Some(_), ..) => return self.exit(Some(failure)),
            (_, Op::Not, inner) => self.guard(inner[0], !expected, failure)?,
            _ => {
                let site = self.guard_site(failure);
                let guard = self.emit(Op::Guard(expected), &[flag], Repr::Nothing, Kinds::empty());
                self.attach(guard, site);
                self.learn(flag, expected);
            }
        }
        Ok(())
    }

    /// Builds the path on which the flag is `when`, which must end. Then it goes on with the other, if there is one.
    pub(super) fn fork(
        &mut self,
        flag: V,
        when: bool,
        coldness: [bool; 2],
        path: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let finish = |this: &mut Self| path(this).and_then(|()| this.goto(this.step + 1));
        match self.decided(flag) {
            Some(holds) if holds == when => return finish(self),
            Some(_) => return Ok(()),
            None => {}
        }
        let (tested, when_set) =
            if self.graph[flag].op == Op::Not { (self.graph[flag].arguments[0], !when) } else { (flag, when) };
        let is_cold = self.graph.block(self.state.block).is_cold;
        let [ours, other] = coldness.map(|is_rare| self.graph.add_block(is_cold || is_rare));
        self.graph.block(self.state.block).end =
            if when_set { End::Branch(tested, ours, other) } else { End::Branch(tested, other, ours) };
        let saved = (self.state.clone(), self.step, self.is_under_way, self.dropped.clone(), self.forwarded.clone());
        self.state.block = ours;
        self.learn(flag, when);
        let _ = finish(self);
        (self.state, self.step, self.is_under_way, self.dropped, self.forwarded) = saved;
        self.state.block = other;
        self.learn(flag, !when);
        Ok(())
    }

    /// The kinds that one of the step's operands is likely to have.
    pub(super) fn expected(&self, value: V, operand: usize) -> Kinds {
        let (known, seen) = (self.kinds(value), self.feedback().kinds[operand]);
        if self.has_failed(Failures::KIND) || !known.intersects(seen) { known } else { known & seen }
    }

    pub(super) fn expects(&self, value: V, operand: usize, kinds: Kinds) -> bool {
        kinds.contains(self.expected(value, operand))
    }

    /// Guards that the value is of these kinds. With `OTHER_OBJECT`, any object will do.
    pub(super) fn require(&mut self, value: V, kinds: Kinds) -> Flow {
        self.require_for(value, kinds, Failures::KIND)
    }

    pub(super) fn require_for(&mut self, value: V, kinds: Kinds, failure: Failures) -> Flow {
        if self.is(value, kinds) {
            return Ok(());
        }
        if !self.kinds(value).intersects(kinds) {
            return self.exit(Some(failure));
        }
        self.note_claim(value, || Claim::Kinds(kinds));
        let fits = self.test(value, if kinds.intersects(Kinds::OBJECT) { kinds | Kinds::OBJECT } else { kinds });
        self.guard(fits, true, failure)?;
        if !self.is(value, kinds) && !kinds.contains(Kinds::OTHER_OBJECT) {
            let shapes = CORE_KINDS
                .iter()
                .filter(|(kind, _)| kinds.contains(*kind))
                .map(|&(_, core)| self.oracle.core_shape(core));
            let fits = self.has_shape_if_object(value, &shapes.collect::<Shapes>());
            self.guard(fits, true, failure)?;
            self.narrow(value, kinds);
        }
        Ok(())
    }

    pub(super) fn require_same(&mut self, value: V, word: Word) -> Flow {
        let constant = self.constant(word);
        let is_same = self.identical(value, constant);
        self.guard(is_same, true, Failures::KIND)
    }

    /// The shapes that the value is sure to have one of, if it is an object.
    pub(super) fn known_shapes(&self, value: V) -> Option<Shapes> {
        let objects = self.kinds(value) & Kinds::OBJECT;
        let of_removed = |recipe| match recipe {
            Recipe::Instance(shape) | Recipe::Subtuple(shape) => Some(shape),
            _ => None,
        };
        let of_constant = self.known_word(value).filter(|word| word.is_object()).map(|word| self.oracle.shape_of(word));
        if let Some(shape) =
            self.recipe_of(value).and_then(of_removed).or(of_constant.filter(|shape| shape.is_permanent()))
        {
            return Some([shape][..].into());
        }
        if !objects.contains(Kinds::OTHER_OBJECT) {
            return Some(
                CORE_KINDS
                    .iter()
                    .filter(|(kind, _)| objects.contains(*kind))
                    .map(|&(_, core)| self.oracle.core_shape(core))
                    .collect(),
            );
        }
        self.state.shapes(self.tagged_part(value)).cloned()
    }

    /// What an operand has met that is still alive, unless it met too much or guessing has failed.
    pub(super) fn seen(&self, operand: usize) -> Option<Vec<Seen>> {
        let is_reliable = self.feedback().is_complete(operand) && !self.has_failed(Failures::KIND);
        is_reliable
            .then(|| self.feedback().examples(operand).into_iter().filter(|&seen| self.oracle.is_alive(seen)).collect())
    }

    /// The shapes that an operand is likely to have when it is an object, the commonest first.
    pub(super) fn expected_shapes(&self, value: V, operand: usize) -> Option<Shapes> {
        let known = self.known_shapes(value);
        if known.as_ref().is_some_and(|known| known.len() <= 1)
            || self.graph[self.tagged_part(value)].repr == Repr::Removed
        {
            return known;
        }
        let shape = |seen| match seen {
            Seen::Instance { shape, .. } => Some(shape),
            Seen::Class(class) => Some(self.oracle.shape_of(class)),
            _ => None,
        };
        let Some(all) = self.seen(operand).and_then(|seen| seen.into_iter().map(shape).collect::<Option<Vec<_>>>())
        else {
            return known;
        };
        let present = self.known_word(value).map(|word| self.oracle.shape_of(word));
        let is_possible = |shape: &ShapeRef| {
            known.as_ref().is_none_or(|known| known.contains(shape))
                && present.is_none_or(|present| present.class().is(shape.class()))
        };
        let mut shapes = Shapes::new();
        for shape in present.into_iter().chain(all).filter(is_possible) {
            shapes.extend(Some(shape).filter(|shape| !shapes.contains(shape)));
        }
        if shapes.is_empty() && self.expected(value, operand).intersects(Kinds::OBJECT) { known } else { Some(shapes) }
    }

    /// `expected_shapes`, for an operand that is expected to be an object.
    pub(super) fn expected_object(&self, value: V, operand: usize) -> Option<Shapes> {
        self.expected_shapes(value, operand)
            .filter(|shapes| !shapes.is_empty() && self.expects(value, operand, Kinds::OBJECT))
    }

    /// The one class that an operand is likely to be. It is not yet guarded.
    pub(super) fn expected_class(&mut self, value: V, operand: usize) -> Option<Word> {
        let class = match (self.known_word(value), self.seen(operand).as_deref()) {
            (Some(word), _) => word.view::<Class>().map(|_| word),
            (_, Some(&[Seen::Class(class)]))
                if self.graph[value].repr == Repr::Word && self.expects(value, operand, Kinds::OBJECT) =>
            {
                Some(class)
            }
            _ => None,
        }?;
        self.oracle.trust_class(&class.view::<Class>()?.to_ref());
        Some(class)
    }

    pub(super) fn shape_word(&mut self, object: V) -> V {
        let op = if self.is(object, Kinds::OBJECT) { Op::Load(Layout::SHAPE) } else { Op::LoadIfObject(Layout::SHAPE) };
        self.remembered(op, &[object], region::SHAPES, |this| this.emit(op, &[object], Repr::Word, Kinds::empty()))
    }

    pub(super) fn has_shape_if_object(&mut self, value: V, shapes: &[ShapeRef]) -> V {
        shapes.iter().for_each(|shape| self.oracle.trust_class(shape.class()));
        let (known, word) = (self.known_shapes(value), self.tagged_part(value));
        let is_possible = |shape: &&ShapeRef| known.as_ref().is_none_or(|known| known.contains(shape));
        if known.as_ref().is_some_and(|known| known.iter().all(|shape| shapes.contains(shape))) {
            return self.flag(true);
        }
        let mut fits = self.test(word, Kinds::IMMEDIATE);
        for shape in
            shapes.iter().filter(is_possible).filter(|_| self.graph[word].repr == Repr::Word).collect::<Vec<_>>()
        {
            let actual = self.shape_word(word);
            let is_this = self.compare_to(Condition::Equal, actual, shape.address() as i64);
            fits = self.logic(Alu::Or, fits, is_this);
        }
        fits
    }

    pub(super) fn note_shapes(&mut self, value: V, shapes: &[ShapeRef]) {
        let (known, word) = (self.known_shapes(value), self.tagged_part(value));
        let shapes: Shapes =
            shapes.iter().filter(|shape| known.as_ref().is_none_or(|known| known.contains(shape))).copied().collect();
        self.narrow(word, shapes.iter().fold(Kinds::IMMEDIATE, |kinds, shape| kinds | shape.kinds()));
        if self.kinds(word).contains(Kinds::OTHER_OBJECT) && self.graph[word].repr == Repr::Word {
            self.state.set_shapes(word, shapes);
        }
    }

    /// Guards that the value is one of these immediates, or an object of one of these shapes.
    pub(super) fn require_among(
        &mut self,
        value: V,
        immediates: Kinds,
        shapes: &[ShapeRef],
        failure: Failures,
    ) -> Flow {
        let immediates = immediates & Kinds::IMMEDIATE;
        self.require_for(value, if shapes.is_empty() { immediates } else { immediates | Kinds::OBJECT }, failure)?;
        let fits = self.has_shape_if_object(value, shapes);
        if self.decided(fits).is_none() && immediates.is_empty() {
            self.note_claim(value, || Claim::Shapes(shapes.into()));
        }
        self.guard(fits, true, failure)?;
        self.note_shapes(value, shapes);
        Ok(())
    }

    pub(super) fn require_shapes(&mut self, value: V, shapes: &[ShapeRef]) -> Flow {
        self.require_among(value, Kinds::empty(), shapes, Failures::KIND)
    }

    /// Builds a step for each way that an object's shape can make it go. Shapes that go the same way share a path.
    pub(super) fn by_shape<T: PartialEq>(
        &mut self,
        object: V,
        cases: Vec<(ShapeRef, T)>,
        mut build: impl FnMut(&mut Self, T) -> Flow,
    ) -> Flow {
        let mut groups: Vec<(Shapes, T)> = Vec::new();
        for (shape, case) in cases {
            match groups.iter_mut().find(|(_, known)| *known == case) {
                Some((shapes, _)) => shapes.push(shape),
                None => groups.push(([shape][..].into(), case)),
            }
        }
        let (last_shapes, last) = groups.pop().expect("there is a case");
        let is_polymorphic = !groups.is_empty();
        self.require(object, Kinds::OBJECT)?;
        for (shapes, case) in groups {
            let fits = self.has_shape_if_object(object, &shapes);
            self.fork(fits, true, [false; 2], |this| {
                this.note_shapes(object, &shapes);
                build(this, case)
            })?;
            if let Some(rest) = self.state.shapes(object).cloned() {
                self.state.set_shapes(object, rest.into_iter().filter(|shape| !shapes.contains(shape)).collect());
            }
        }
        self.require_shapes(object, &last_shapes)?;
        build(self, last)?;
        if is_polymorphic { self.goto(self.step + 1) } else { Ok(()) }
    }
}
