//! Calls: finding out what is called, and binding its arguments.

use keelback_core::interpreter::tier::{Failures, Kinds, Layout, Link, Name, Operation, Recipe, Seen, Then, Word};
use keelback_core::objects::{ClosureCell, Method};
use keelback_core::{Class, Code, CodeFlags, Function, Slot, Tuple};

use super::items::Sequence;
use super::state::region;
use super::{Builder, Flow};
use crate::ir::{Alu, Condition, Op, V};

/// A Python function whose code is known.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub function: V,
    pub code: &'a Code,
    /// Its globals and builtins.
    pub names: [Word; 2],
}

/// A call instruction's operands.
#[derive(Clone)]
pub struct Call {
    /// With the receiver, and last the keywords' values.
    pub arguments: Vec<V>,
    pub names: Vec<V>,
    /// How many slots it has on the stack.
    pub operands: usize,
    /// As `Then::Called` has its names.
    pub layout: Word,
}

impl Call {
    pub fn with_receiver(&self, receiver: V) -> Self {
        Self { arguments: [&[receiver], &self.arguments[..]].concat(), ..self.clone() }
    }

    /// Its arguments are positional, and lie on the stack, so the feedback is of them.
    pub fn is_plain(&self) -> bool {
        self.layout == Word(0)
    }
}

const MOST_CALLEES: usize = 3;

impl<'a> Builder<'a, '_> {
    pub(super) fn call(&mut self, count: usize, names: Option<Word>) -> Flow {
        let (callable, receiver, layout) = (self.peek(count + 2), self.peek(count + 1), names.unwrap_or(Word(0)));
        let names = names.and_then(Word::view::<Tuple>).map_or(&[][..], Tuple::items);
        let names: Vec<_> = names.iter().map(|name| self.constant(Word::of(name))).collect();
        let has_receiver = self.test(receiver, Kinds::VALUE);
        let outcome = self.decided(has_receiver).filter(|_| self.are_names(&names)).and_then(|has_receiver| {
            let arguments = self.top(count + usize::from(has_receiver)).to_vec();
            self.call_known(callable, &Call { arguments, names, operands: count + 2, layout })
        });
        outcome.unwrap_or_else(|| self.call_generally(count, layout))
    }

    pub(super) fn call_unpacking(&mut self) -> Flow {
        let outcome = self.unpacked_call().and_then(|call| self.call_known(self.peek(4), &call));
        outcome.unwrap_or_else(|| self.call_generally(2, Word::OTHER))
    }

    fn call_generally(&mut self, count: usize, names: Word) -> Flow {
        let words = self.hand_over(&self.top(count + 2), count + 2);
        let result =
            self.run_python(Op::CallOwning, &words, Then::Called { arguments: count as u16, names }, Kinds::VALUE);
        self.produce(1, result)
    }

    /// Gives references to a callee. Of the call's operands only the callable's slot stays, with nothing in it.
    pub(super) fn hand_over(&mut self, values: &[V], operands: usize) -> Vec<V> {
        let words: Vec<_> = values.iter().map(|&value| self.word(value)).collect();
        self.discard(operands);
        // What the call has taken apart, such as a bound method, goes when it is over.
        let wholes: Vec<_> = self.dying().into_iter().filter(|value| !words.contains(value)).collect();
        words.iter().for_each(|&word| self.give_to_frame(word));
        self.dropped = wholes.into_iter().filter(|&whole| self.state.owns(whole)).collect();
        self.push_constant(Word::NONE);
        words
    }

    /// `None` if the call is best made in the general way. Then nothing but guards has been emitted.
    fn call_known(&mut self, callable: V, call: &Call) -> Option<Flow> {
        if self.recipe_of(callable) == Some(Recipe::Method) {
            let parts = self.fields_of(callable);
            return self.call_known(parts[0], &call.with_receiver(parts[1]));
        }
        if let Some(target) = self.target_of(callable) {
            return self.call_function(target, call);
        }
        let known = self.known_word(callable).filter(|word| word.is_object());
        if let Some(method) = known.and_then(Word::view::<Method>) {
            let [function, receiver] = [&method.function, &method.receiver].map(|part| self.constant(Word::of(part)));
            return self
                .target_of(function)
                .and_then(|target| self.call_function(target, &call.with_receiver(receiver)));
        }
        if let Some(class) = self.expected_class(callable, 0) {
            if let Err(ended) = self.require_same(callable, class) {
                return Some(Err(ended));
            }
            let class = class.view::<Class>()?.to_ref();
            if class.is_heap() {
                return self.construct(&class, call);
            }
            let is_plain =
                call.is_plain() && class.as_value().is_exactly::<Class>() && !class.is(self.vm.class::<Class>());
            let outcome = self.call_native_class(&class, call);
            return outcome.or_else(|| is_plain.then(|| self.call_by(Operation::Instantiate, callable, call)));
        }
        known
            .and_then(|word| self.call_native(word, call))
            .or_else(|| self.call_instance(callable, call))
            .or_else(|| self.call_as_seen(callable, call))
            .or_else(|| self.call_native_object(callable, call))
    }

    /// For a function that is constant or removed.
    pub(super) fn target_of(&self, function: V) -> Option<Target<'a>> {
        if self.recipe_of(function) == Some(Recipe::Function) {
            let [code, globals, builtins] =
                std::array::from_fn(|index| self.known_word(self.fields_of(function)[index]));
            return Some(Target { function, code: code?.view()?, names: [globals?, builtins?] });
        }
        let known = self.known_word(function)?.view::<Function>()?;
        Some(Target {
            function,
            code: known.code().word().view()?,
            names: [Word::of(known.globals.as_value()), Word::of(&known.builtins)],
        })
    }

    fn call_instance(&mut self, callable: V, call: &Call) -> Option<Flow> {
        let shapes = self
            .expected_object(callable, 0)
            .filter(|shapes| shapes.iter().all(|shape| shape.class().is(shapes[0].class())))?;
        let method = self.oracle.special_method(shapes.first()?.class(), Slot::Call)?;
        let method = self.constant(method);
        if let Err(ended) = self.require_shapes(callable, &shapes) {
            return Some(Err(ended));
        }
        self.call_function(self.target_of(method)?, &call.with_receiver(callable))
    }

    /// The function that a constant cell holds at present. A decorator's site has met those of all its closures.
    fn enclosed(&self, callable: V) -> Option<Seen> {
        let load = Some(&self.graph[callable]).filter(|node| node.op == Op::Load(Layout::CELL))?;
        let contents = self.known_word(load.arguments[0])?.view::<ClosureCell>()?.contents.get()?;
        Some(Seen::Function { code: contents.downcast::<Function>()?.code().word() })
            .filter(|_| !self.has_failed(Failures::KIND))
    }

    /// Tells the functions that the site has called apart by their code.
    fn call_as_seen(&mut self, callable: V, call: &Call) -> Option<Flow> {
        let seen = self.enclosed(callable).map(|only| vec![only]).or_else(|| self.seen(0)).filter(|seen| {
            (1..=MOST_CALLEES).contains(&seen.len()) && self.graph[callable].repr == crate::ir::Repr::Word
        })?;
        let is_bound = matches!(seen[0], Seen::BoundFunction { .. });
        let mut cases = Vec::new();
        for seen in seen {
            let (Seen::Function { code } | Seen::BoundFunction { code }) = seen else { return None };
            let code = code.view::<Code>().filter(|_| is_bound == matches!(seen, Seen::BoundFunction { .. }))?;
            self.survey_of(code).filter(|_| code.flags.contains(CodeFlags::OPTIMIZED))?;
            cases.push((code, self.oracle.usual_scopes(code)));
        }
        Some(self.dispatch(callable, call, is_bound, cases))
    }

    fn dispatch(
        &mut self,
        callable: V,
        call: &Call,
        is_bound: bool,
        cases: Vec<(&'a Code, Option<[Word; 2]>)>,
    ) -> Flow {
        let (mut function, mut call) = (callable, call.clone());
        if is_bound {
            self.require_shapes(callable, &[self.oracle.native_shape::<Method>()])?;
            let [inner, receiver] = [Layout::METHOD_FUNCTION, Layout::METHOD_RECEIVER]
                .map(|offset| self.load(callable, offset, region::NONE, Kinds::VALUE));
            (function, call) = (inner, call.with_receiver(receiver));
        }
        // A function's shape changes with its attributes.
        self.require(function, Kinds::OBJECT)?;
        let shape = self.shape_word(function);
        let class = self.load(shape, Layout::SHAPE_CLASS, region::NONE, Kinds::empty());
        let is_function =
            self.compare_to(Condition::Equal, class, Word::of(self.vm.class::<Function>().as_value()).0 as i64);
        self.guard(is_function, true, Failures::KIND)?;
        let actual = self.load(function, Layout::CODE, region::REST, Kinds::empty());
        for (code, names) in cases {
            let is_this = self.compare_to(Condition::Equal, actual, code.word().0 as i64);
            self.fork(is_this, true, [false; 2], |this| {
                let names = names.filter(|_| this.is_worth_inlining(code));
                // The method would have to be released first, and there are no frames to describe that by.
                let is_last_use = is_bound && this.state.owns(callable) && this.state.holders(callable) == 1;
                names.map_or(Ok(()), |names| this.require_names(function, names))?;
                match (names, (names.is_some() || !is_last_use).then(|| this.bind(function, code, &call)).flatten()) {
                    (_, None) => this.call_generally(call.operands - 2, call.layout),
                    (Some(names), Some(parameters)) => {
                        this.enter(Target { function, code, names }, &parameters, call.operands)
                    }
                    (None, Some(parameters)) => this.call_directly(function, code, &parameters, call.operands),
                }
            })?;
        }
        self.graph.block(self.state.block).is_cold = true;
        self.exit(Some(Failures::KIND))
    }

    pub(super) fn require_names(&mut self, function: V, names: [Word; 2]) -> Flow {
        for (offset, dict) in [Layout::GLOBALS, Layout::BUILTINS].into_iter().zip(names) {
            let actual = self.load(function, offset, region::NONE, Kinds::empty());
            let is_same = self.compare_to(Condition::Equal, actual, dict.0 as i64);
            self.guard(is_same, true, Failures::KIND)?;
        }
        Ok(())
    }

    fn call_function(&mut self, target: Target<'a>, call: &Call) -> Option<Flow> {
        self.survey_of(target.code)?;
        let parameters = self.bind(target.function, target.code, call)?;
        Some(if self.is_worth_inlining(target.code) {
            self.enter(target, &parameters, call.operands)
        } else {
            self.call_directly(target.function, target.code, &parameters, call.operands)
        })
    }

    fn enter(&mut self, target: Target<'a>, parameters: &[V], operands: usize) -> Flow {
        self.discard(operands);
        self.push_constant(Word::NONE);
        self.push_frame(target, parameters, Link::Call)
    }

    /// A value for each parameter, unless the call is an error or a default is out of reach.
    pub(super) fn bind(&mut self, function: V, code: &Code, call: &Call) -> Option<Vec<V>> {
        let code = Some(code).filter(|code| code.flags.contains(CodeFlags::OPTIMIZED))?;
        let (positional, keywords) = call.arguments.split_at(call.arguments.len() - call.names.len());
        let (wanted, has_star) = (code.arg_count as usize, code.flags.contains(CodeFlags::VARARGS));
        let (taken, surplus) = positional.split_at(positional.len().min(wanted));
        let names = &code.local_names.items()[..wanted + code.keyword_only_count as usize];
        let mut given: Vec<_> = (0..names.len()).map(|index| taken.get(index).copied()).collect();
        let (mut others, has_stars) = (Vec::new(), code.flags.contains(CodeFlags::VARKEYWORDS));
        for (&name, &value) in call.names.iter().zip(keywords) {
            let index = names.iter().position(|known| self.known_word(name) == Some(Word::of(known)));
            match index.filter(|&index| index >= code.positional_only_count as usize) {
                Some(index) => given[index].replace(value).is_none().then_some(())?,
                None => has_stars.then(|| others.extend([name, value]))?,
            }
        }
        let mut parameters = Vec::new();
        for (index, value) in given.into_iter().enumerate() {
            parameters.push(value.or_else(|| self.default_of(function, code, index))?);
        }
        match surplus {
            [] if has_star => parameters.push(self.constant(Word::of(self.vm.empty_tuple().as_value()))),
            [] => {}
            _ => parameters.push(has_star.then(|| self.remove(Recipe::Tuple, surplus))?),
        }
        parameters.extend(has_stars.then(|| self.remove(Recipe::Dict, &others)));
        Some(parameters)
    }

    /// One of the defaults of a function of which only the code is known, counting from the last.
    fn load_default(&mut self, function: V, from_end: usize) -> Flow<V> {
        let defaults = self.load(function, Layout::DEFAULTS, region::REST, Kinds::TUPLE);
        self.require_present(defaults)?;
        let len = self.len_of(defaults, Sequence::Tuple);
        let index = self.alu_by(Alu::Subtract, len, from_end as i64 + 1, Kinds::empty());
        let is_there = self.compare(Condition::Below, index, len);
        self.guard(is_there, true, Failures::KIND).map(|()| self.item_at(defaults, Sequence::Tuple, index))
    }

    fn default_of(&mut self, function: V, code: &Code, index: usize) -> Option<V> {
        let known = self.known_word(function).and_then(Word::view::<Function>);
        let Some(from_end) = (code.arg_count as usize).checked_sub(index + 1) else {
            let (defaults, name) = (known?.keyword_defaults.get()?, code.local_names.items()[index].downcast()?);
            let found = self.oracle.name(Word::of(defaults.as_value()), name).filter(|found| *found != Name::Absent)?;
            return self.named_value(found);
        };
        let defaults = match known {
            Some(function) => self.constant(Word::of(function.defaults.get()?.as_value())),
            None if self.recipe_of(function).is_some() => self.fields_of(function)[3],
            // Nothing has branched on what these guards test, so they cannot end the path.
            None => return self.load_default(function, from_end).ok(),
        };
        let constant = self
            .known_word(defaults)
            .and_then(Word::view::<Tuple>)
            .and_then(|all| all.items().iter().nth_back(from_end));
        constant
            .map(|value| self.constant(Word::of(value)))
            .or_else(|| self.fields_of(defaults).into_iter().nth_back(from_end))
    }
}
