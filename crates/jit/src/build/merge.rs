//! Where paths meet.
//!
//! A form says how the merged state keeps a slot's value. Each path is fitted to the forms, widening them or allocating
//! its removed objects, until all fit. Then the values at the forms' leaves become block parameters where they differ.

use keelback_core::interpreter::tier::{Failures, Kinds, Recipe, Word};

use super::state::{Shapes, State};
use super::{Builder, Flow};
use crate::ir::{BlockId, End, Op, Repr, V};

#[derive(Clone, Copy, PartialEq, Default)]
pub struct Leaf {
    pub varies: bool,
    is_owned: bool,
    kinds: Kinds,
    /// Some path has an unpacked float, and some has what may be no float.
    has_float: bool,
    has_other: bool,
    /// Removed objects have been tried here, and did not fit.
    is_final: bool,
}

#[derive(Clone, PartialEq)]
pub enum Form {
    /// No path has been fitted yet.
    Blank,
    Leaf(Leaf),
    Object(Recipe, Vec<Form>),
    /// The object that is first met at this address among the forms.
    Alias(u64),
    /// A word, or else a float or an object that only some paths have.
    Either(Leaf, Box<Form>),
}

const MOST_FACTS: usize = 200;

const FINAL: Form = Form::Leaf(Leaf {
    varies: false,
    is_owned: false,
    kinds: Kinds::empty(),
    has_float: false,
    has_other: false,
    is_final: true,
});

fn address(parent: u64, index: usize) -> u64 {
    (parent ^ index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// The leaves in the order in which `gather` meets their values.
pub fn leaves<'f>(forms: &'f mut [Form], found: &mut Vec<&'f mut Leaf>) {
    for form in forms {
        match form {
            Form::Leaf(leaf) => found.push(leaf),
            Form::Object(_, fields) => leaves(fields, found),
            Form::Either(selector, alternative) => {
                found.push(selector);
                leaves(std::slice::from_mut(alternative), found);
            }
            Form::Blank | Form::Alias(_) => {}
        }
    }
}

#[derive(Default)]
struct Fitting {
    /// The removed objects met so far, and where.
    met: Vec<(V, u64)>,
    has_changed: bool,
}

/// The values that a path has at the leaves. `None` is for a part of something that the path does not have.
pub type Row = Vec<Option<V>>;

impl Builder<'_, '_> {
    /// Makes one state of the paths that have reached a step.
    pub(super) fn join(&mut self, step: u32, mut paths: Vec<State>, is_join: bool) -> Flow {
        self.resume(step, paths.pop().expect("there is a path"));
        if !paths.is_empty() {
            paths.push(self.take_state());
            self.merge(step, paths);
        }
        if self.state.kinds.len() > MOST_FACTS {
            self.state.prune();
        }
        self.leave_finished_loops();
        if is_join && self.survey().end_of_loop(step).is_some() { self.open_loop() } else { Ok(()) }
    }

    pub(super) fn resume(&mut self, step: u32, state: State) {
        (self.state, self.step, self.is_under_way, self.has_ended) = (state, step, false, false);
        self.forwarded.clear();
    }

    fn on_each<R>(&mut self, step: u32, paths: &mut [State], mut work: impl FnMut(&mut Self, usize) -> R) -> Vec<R> {
        let each = paths.iter_mut().enumerate().map(|(index, path)| {
            self.resume(step, std::mem::replace(path, State::new(0, BlockId(0))));
            let result = work(self, index);
            *path = self.take_state();
            result
        });
        each.collect()
    }

    fn merge(&mut self, step: u32, mut paths: Vec<State>) {
        let mut forms = vec![Form::Blank; paths[0].slots.len()];
        while self.on_each(step, &mut paths, |this, _| this.fit(&mut forms)).contains(&true) {}
        let rows = self.on_each(step, &mut paths, |this, _| this.gather(&mut forms));
        self.on_each(step, &mut paths, |this, index| this.widen(&mut forms, &rows[index], &rows[0]));
        let is_cold = paths.iter().all(|path| self.graph.block(path.block).is_cold);
        let block = self.graph.add_block(is_cold);
        let merged = self.parameters(&mut forms, &rows[0], block);
        let shapes = self.on_each(step, &mut paths, |this, index| {
            let shapes = |value: &Option<V>| value.map_or(Some(Shapes::new()), |value| this.known_shapes(value));
            let shapes: Vec<_> = rows[index]
                .iter()
                .zip(&merged)
                .map(|(value, &it)| (Some(it) != *value || this.is_counted(it)).then(|| shapes(value)).flatten())
                .collect();
            this.jump(&mut forms, &rows[index], &merged, block);
            shapes
        });
        let (first, others) = paths.split_first_mut().expect("there are paths");
        let mut state = State { block, ..std::mem::replace(first, State::new(0, block)) };
        for other in others {
            state.known.retain(|known| other.knows(known));
            state
                .kinds
                .retain_mut(|(value, kinds)| other.narrowed_kinds(*value).inspect(|&more| *kinds |= more).is_some());
            state
                .shapes
                .retain_mut(|(value, shapes)| other.shapes(*value).inspect(|more| unite(shapes, more)).is_some());
            state
                .checkpoint
                .take_if(|ours| !other.checkpoint.as_ref().is_some_and(|theirs| std::rc::Rc::ptr_eq(ours, theirs)));
            state.loops.retain(|open| other.loops.contains(open));
        }
        self.resume(step, state);
        self.assemble(&mut forms, &merged);
        for (index, &value) in merged.iter().enumerate() {
            let all = shapes.iter().try_fold(Shapes::new(), |mut all, path| {
                path[index].as_ref().map(|more| unite(&mut all, more)).map(|()| all)
            });
            if let Some(all) = all.filter(|all| all.len() <= 8 && self.kinds(value).contains(Kinds::OTHER_OBJECT)) {
                self.state.set_shapes(value, all);
            }
        }
    }

    /// Tells whether the forms or the path had to change, so that all paths need fitting again.
    pub(super) fn fit(&mut self, forms: &mut [Form]) -> bool {
        let mut fitting = Fitting::default();
        if self.has_failed(Failures::ODD_FLOAT) {
            let floats: Vec<_> = self.state.held().filter(|&held| self.is_shared_float(held)).collect();
            floats.into_iter().for_each(|number| _ = self.word(number));
        }
        let (base, locals) = (self.place().base + 1, self.code().frame_locals());
        // A generator that is the root writes its dead variables back when it yields.
        let allows_optional = !self.lessons.forbids_optional_objects && (self.pinned.is_none() || base > 1);
        for (index, form) in forms.iter_mut().enumerate() {
            let is_dead = allows_optional && self.is_dead(index, base, locals);
            self.fit_value(form, self.state.slots[index], address(0, index), is_dead, &mut fitting);
        }
        self.settle(self.step);
        fitting.has_changed
    }

    /// Whether a slot is a variable that compiled code will not read before it writes it.
    fn is_dead(&self, slot: usize, base: usize, locals: usize) -> bool {
        if slot >= base {
            return slot < base + locals && !self.survey().is_live(self.step, slot - base);
        }
        let frames = std::iter::successors(self.place().caller, |&(scope, _)| self.scopes[scope].place.caller);
        let mut frames = frames.map(|(scope, step)| (&self.scopes[scope].place, step));
        frames.find(|(place, _)| place.base <= slot).is_some_and(|(place, step)| {
            slot > place.base
                && !place.survey.is_live(step, slot - place.base - 1)
                && (self.pinned.is_none() || place.base > 0)
        })
    }

    fn is_shared_float(&self, value: V) -> bool {
        self.graph[value].repr == Repr::Float && self.bits_of(value).is_none() && self.state.holders(value) > 1
    }

    fn fit_value(&mut self, form: &mut Form, value: V, at: u64, is_dead: bool, fitting: &mut Fitting) {
        let parts = self.either_parts(value);
        let inner = parts.map_or(value, |(_, alternative)| alternative);
        let (recipe, fields) = (self.recipe_of(inner), self.fields_of(inner));
        let first_at = fitting.met.iter().find(|(met, _)| *met == inner).map(|&(_, at)| at);
        let is_float = self.graph[inner].repr == Repr::Float;
        let may_be_optional =
            (is_dead || parts.is_some()) && !self.lessons.forbids_optional_objects && first_at.is_none();
        let either = |alternative: Form| Form::Either(Leaf::default(), Box::new(alternative));
        let wider = match (&mut *form, recipe) {
            (Form::Blank, None) => Form::Leaf(Leaf::default()),
            (Form::Blank, Some(recipe)) => {
                first_at.map_or(Form::Object(recipe, vec![Form::Blank; fields.len()]), Form::Alias)
            }
            // A leaf that does not vary would keep this value, which the merged state knows nothing of.
            (Form::Leaf(_), None) if parts.is_some() && !is_float => {
                self.word(value);
                return fitting.has_changed = true;
            }
            (Form::Leaf(leaf), None) => {
                leaf.has_float |= is_float;
                leaf.has_other |= parts.is_some() || !self.is(value, Kinds::FLOAT);
                if !(leaf.has_float && leaf.has_other) {
                    return;
                }
                either(Form::Leaf(Leaf { has_float: true, ..Leaf::default() }))
            }
            (Form::Leaf(leaf), Some(_)) if may_be_optional && !leaf.is_final && !leaf.has_float => either(Form::Blank),
            (Form::Alias(known), Some(_)) if first_at == Some(*known) && parts.is_none() => return,
            (Form::Object(known, forms), Some(recipe))
                if *known == recipe && forms.len() == fields.len() && first_at.is_none() && parts.is_none() =>
            {
                fitting.met.push((value, at));
                for (index, form) in forms.iter_mut().enumerate() {
                    // An earlier field may have taken this very object with it into the heap.
                    if let Some(field) = self.state.removed(value).map(|removed| removed.fields[index]) {
                        self.fit_value(form, field, address(at, index), false, fitting);
                    }
                }
                return;
            }
            (Form::Object(..), _) if may_be_optional && !is_float && (recipe.is_none() || parts.is_some()) => {
                either(form.clone())
            }
            (Form::Object(..) | Form::Alias(_), _) => FINAL,
            (Form::Either(_, alternative), _) => match &**alternative {
                Form::Leaf(leaf) if leaf.has_float && recipe.is_none() => return,
                Form::Leaf(leaf) if leaf.has_float => {
                    self.word(value);
                    return fitting.has_changed = true;
                }
                Form::Blank | Form::Object(..) if recipe.is_some() => {
                    self.fit_value(alternative, inner, at, false, fitting);
                    if matches!(**alternative, Form::Object(..)) {
                        return;
                    }
                    FINAL
                }
                // An alternative that has been made real through an alias no longer has fields.
                Form::Object(..) if !is_float && parts.is_none() => return,
                _ => FINAL,
            },
            (Form::Leaf(_), Some(_)) => {
                self.word(value);
                return fitting.has_changed = true;
            }
        };
        fitting.has_changed |= *form != Form::Blank;
        *form = wider;
        self.fit_value(form, value, at, is_dead, fitting);
    }

    pub(super) fn gather(&mut self, forms: &mut [Form]) -> Row {
        let mut row = Row::new();
        forms
            .iter()
            .enumerate()
            .for_each(|(index, form)| self.gather_value(form, Some(self.state.slots[index]), &mut row));
        row
    }

    fn gather_value(&mut self, form: &Form, value: Option<V>, row: &mut Row) {
        match form {
            Form::Blank | Form::Alias(_) => {}
            Form::Leaf(_) => row.push(value),
            Form::Object(_, forms) => {
                let fields = value.map(|value| self.fields_of(value));
                forms
                    .iter()
                    .enumerate()
                    .for_each(|(index, form)| self.gather_value(form, fields.as_ref().map(|it| it[index]), row));
            }
            Form::Either(_, form) => {
                let parts = value.map(|value| match (self.either_parts(value), self.graph[value].repr) {
                    (Some((selector, alternative)), _) => (selector, Some(alternative)),
                    (_, Repr::Removed) => (self.constant(Word::OTHER), Some(value)),
                    (_, Repr::Float) => (self.constant(Word::float(0.0).expect("zero is ordinary")), Some(value)),
                    _ => (
                        value,
                        (matches!(**form, Form::Leaf(_)) && self.kinds(value).contains(Kinds::FLOAT))
                            .then(|| self.unpack(value)),
                    ),
                });
                row.push(parts.map(|(selector, _)| selector));
                self.gather_value(form, parts.and_then(|(_, alternative)| alternative), row);
            }
        }
    }

    /// Lets the leaves allow for a path's values, given those that the merged state would otherwise keep.
    pub(super) fn widen(&mut self, forms: &mut [Form], row: &Row, kept: &Row) {
        let mut found = Vec::new();
        leaves(forms, &mut found);
        for ((leaf, &value), &kept) in found.into_iter().zip(row).zip(kept) {
            leaf.varies |= value != kept || value.is_none();
            leaf.kinds |= value.map_or(Kinds::NONE, |value| self.kinds(value));
            leaf.is_owned |= value.is_some_and(|value| self.state.owns(value));
        }
    }

    /// The merged state's value at each leaf.
    pub(super) fn parameters(&mut self, forms: &mut [Form], row: &Row, block: BlockId) -> Vec<V> {
        let mut found = Vec::new();
        leaves(forms, &mut found);
        let merged = found.into_iter().zip(row).map(|(leaf, value)| {
            value.filter(|_| !leaf.varies).unwrap_or_else(|| {
                let (repr, kinds) = if leaf.has_float { (Repr::Float, Kinds::FLOAT) } else { (Repr::Word, leaf.kinds) };
                let parameter = self.graph.add(Op::Parameter, &[], repr, kinds);
                self.graph.block(block).parameters.push(parameter);
                parameter
            })
        });
        merged.collect()
    }

    fn owned_after(&self, forms: &mut [Form], merged: &[V]) -> Vec<V> {
        let mut found = Vec::new();
        leaves(forms, &mut found);
        let is_object = |value: V| self.graph[value].repr == Repr::Word && self.bits_of(value).is_none();
        let owners = found
            .into_iter()
            .zip(merged)
            .filter(|(leaf, value)| leaf.is_owned && leaf.kinds.intersects(Kinds::OBJECT) && is_object(**value));
        let mut owned: Vec<_> = owners.map(|(_, &value)| value).collect();
        owned.sort_unstable();
        owned.dedup();
        owned
    }

    /// Ends the path with a jump, which gives the merged state the references that it owns.
    pub(super) fn jump(&mut self, forms: &mut [Form], row: &Row, merged: &[V], block: BlockId) {
        let (parameters, mut arguments) = (self.graph.block(block).parameters.clone(), Vec::new());
        for (&value, parameter) in row.iter().zip(merged).filter(|(_, merged)| parameters.contains(merged)) {
            arguments.push(match (value, self.graph[*parameter].repr) {
                (None, Repr::Float) => self.float(0.0),
                (None, _) => self.none(),
                (Some(word), Repr::Float) if self.graph[word].repr == Repr::Word => self.unpack(word),
                (Some(number), Repr::Float) => {
                    if self.is_shared_float(number) {
                        // Two copies of a float that needs a box would become two objects.
                        let is_ordinary = self.is_surely_immediate(number);
                        let _ = self.guard(is_ordinary, true, Failures::ODD_FLOAT);
                    }
                    number
                }
                (Some(value), _) => self.word(value),
            });
        }
        for owner in self.owned_after(forms, merged) {
            let word =
                parameters.iter().position(|&parameter| parameter == owner).map_or(owner, |index| arguments[index]);
            if !self.state.disown(word) {
                self.retain(word, false);
            }
        }
        let _ = self.end_path::<()>(End::Jump(block, arguments));
    }

    /// Puts the merged values in the frames.
    pub(super) fn assemble(&mut self, forms: &mut [Form], merged: &[V]) {
        self.state.owned = self.owned_after(forms, merged);
        self.state.removed.clear();
        let (mut values, mut objects) = (merged.iter().copied(), Vec::new());
        for (index, form) in forms.iter().enumerate() {
            self.state.slots[index] = self.assemble_value(form, address(0, index), &mut values, &mut objects);
        }
        let mut found = Vec::new();
        leaves(forms, &mut found);
        for (leaf, &value) in found.into_iter().zip(merged).filter(|(leaf, _)| !leaf.varies) {
            self.narrow(value, leaf.kinds);
        }
    }

    fn assemble_value(
        &mut self,
        form: &Form,
        at: u64,
        values: &mut impl Iterator<Item = V>,
        objects: &mut Vec<(u64, V)>,
    ) -> V {
        match form {
            Form::Blank => unreachable!("the forms have been fitted"),
            Form::Leaf(_) => values.next().expect("each leaf has a value"),
            Form::Alias(first) if let Some(&(_, object)) = objects.iter().find(|(at, _)| at == first) => object,
            Form::Alias(_) => {
                // An optional object refers to one that a path without it has made real. This pass only needs to end.
                (self.lessons.forbids_optional_objects, self.lessons.must_repeat) = (true, true);
                self.none()
            }
            Form::Either(_, alternative) => {
                let selector = values.next().expect("each leaf has a value");
                let alternative = self.assemble_value(alternative, at, values, objects);
                self.remove(Recipe::Either, &[selector, alternative])
            }
            Form::Object(recipe, forms) => {
                let fields = forms
                    .iter()
                    .enumerate()
                    .map(|(index, form)| self.assemble_value(form, address(at, index), values, objects));
                let fields: Vec<_> = fields.collect();
                let object = self.remove(*recipe, &fields);
                objects.push((at, object));
                object
            }
        }
    }
}

fn unite(shapes: &mut Shapes, more: &Shapes) {
    for shape in more {
        shapes.extend(Some(*shape).filter(|shape| !shapes.contains(shape)));
    }
}
