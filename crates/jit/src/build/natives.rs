//! Calls of built-in functions, methods and classes. The common ones become a few nodes, and many others are leaves.

use keelback_bytecode::{Conversion, Opcode};
use keelback_core::interpreter::tier::{Delivery, Failures, Kinds, Layout, Operation, Recipe, ShapeRef, Word};
use keelback_core::native::{Member, NativeDef};
use keelback_core::objects::{Method, MethodDescriptor, NativeFunction, SlotWrapper};
use keelback_core::{BinaryOp, Class, Function, List, Object, Ref, Slot, Tuple, name};

use super::calls::Call;
use super::generators::Fold;
use super::numbers::{FLOATS, REALS};
use super::state::{Shapes, region};
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Alu, Callee, Condition, Op, Repr, V};

macro_rules! math_functions {
    ($($name:literal => $method:ident),*) => {
        /// The functions of `math` that are the C library's wherever their result is finite.
        fn math_function(name: &str) -> Option<Callee> {
            $(extern "C" fn $method(number: f64) -> f64 {
                number.$method()
            })*
            match name {
                $($name => Some(Callee($name, $method as *const () as usize)),)*
                _ => None,
            }
        }
    };
}

math_functions!("sin" => sin, "cos" => cos, "tan" => tan, "exp" => exp, "log" => ln, "atan" => atan, "asin" => asin, "acos" => acos);

/// Arguments that no native can turn into a call of Python code.
const INERT: Kinds = REALS.union(Kinds::STR).union(Kinds::BOOL).union(Kinds::NONE);

/// The methods of `str` that may import, or look at more than their arguments' text.
const BUSY_STRING_METHODS: [&str; 7] =
    ["encode", "format", "format_map", "join", "translate", "__format__", "__reduce_ex__"];

impl Builder<'_, '_> {
    pub(super) fn is_builtin(&self, native: &NativeFunction) -> bool {
        native.receiver.is(self.vm.builtins().as_value())
    }

    fn is_from_math(&self, def: &NativeDef) -> bool {
        let modules = self.vm.hooks.modules.iter().flat_map(|list| list.iter()).filter(|module| module.name == "math");
        let mut members = modules.flat_map(|module| module.parts).flat_map(|part| part.members);
        members.any(|member| matches!(member, Member::Function(known) if std::ptr::eq(known, def)))
    }

    pub(super) fn call_native(&mut self, callable: Word, call: &Call) -> Option<Flow> {
        let call = Some(call).filter(|call| call.is_plain())?;
        let (this, arguments) = (self.constant(callable), &call.arguments[..]);
        let (operation, result) = if let Some(native) = callable.view::<NativeFunction>() {
            let fold = [("sum", Fold::Sum), ("min", Fold::Min), ("max", Fold::Max)]
                .into_iter()
                .find(|(name, _)| *name == native.def.name);
            if let Some(outcome) = fold
                .filter(|_| self.is_builtin(native) && arguments.len() == 1)
                .and_then(|(_, fold)| self.fold(fold, call))
            {
                return Some(outcome);
            }
            if (native.def.name, arguments.len()) == ("len", 1)
                && self.is_builtin(native)
                && let Some(outcome) = self.inline_len(call)
            {
                return Some(outcome);
            }
            if self.is_builtin(native)
                && let Some(outcome) = self.ask_for_attribute(native.def.name, this, call)
            {
                return Some(outcome);
            }
            (Operation::CallNative, self.native_function(native, arguments))
        } else if let Some(method) = callable.view::<MethodDescriptor>() {
            if let Err(ended) = self.require_receiver(*arguments.first()?, &method.owner)? {
                return Some(Err(ended));
            }
            if (method.owner.native()?.name, method.def.name, arguments.len()) == ("list", "append", 2)
                && !self.has_failed(Failures::OVERFLOW)
            {
                self.call_append(arguments[0], arguments[1], call);
                return Some(Ok(()));
            }
            (Operation::CallNativeMethod, self.native_method(method.owner.native()?.name, method.def, arguments))
        } else {
            let wrapper =
                callable.view::<SlotWrapper>().filter(|wrapper| wrapper.owner.is(self.vm.class::<Object>()))?;
            match (wrapper.slot, arguments) {
                (Slot::Init, [_]) => {}
                (Slot::SetAttr, &[owner, name, value]) => self.store_in_new_instance(owner, name, value)?,
                _ => return None,
            }
            let none = self.none();
            return Some(self.produce(call.operands, none));
        };
        Some(match result {
            Some(result) => result.and_then(|result| self.produce(call.operands, result)),
            None => self.call_by(operation, this, call),
        })
    }

    /// Calls something that is no Python function, which only borrows its arguments.
    pub(super) fn call_by(&mut self, operation: Operation, callable: V, call: &Call) -> Flow {
        let operands = [&[callable], &call.arguments[..]].concat();
        let result = self.call_out(operation, &operands, call.operands, Delivery::Push, Kinds::VALUE);
        self.produce(call.operands, result)
    }

    /// For a callable that is likely to be of one native class, such as a native method that has been bound.
    pub(super) fn call_native_object(&mut self, callable: V, call: &Call) -> Option<Flow> {
        let [shape] = self.expected_object(callable, 0).filter(|_| call.is_plain())?[..] else { return None };
        if let Some(outcome) = self.call_bound_append(callable, shape, call) {
            return Some(outcome);
        }
        let operation = if shape.has_payload::<NativeFunction>() { Operation::CallNative } else { Operation::Call };
        // A frame takes over its arguments, and may be the last to hold them.
        let starts_frame =
            shape.has_payload::<Function>() || shape.has_payload::<Method>() || shape.has_payload::<Class>();
        (!shape.class().is_heap() && !starts_frame)
            .then(|| self.require_shapes(callable, &[shape]).and_then(|()| self.call_by(operation, callable, call)))
    }

    /// Templates and serialisers keep `append = parts.append` in a variable.
    fn call_bound_append(&mut self, callable: V, shape: ShapeRef, call: &Call) -> Option<Flow> {
        let is_likely = self.feedback().has_called_append && !self.has_failed(Failures::KIND | Failures::OVERFLOW);
        let (&[item], true) = (&call.arguments[..], is_likely && shape.has_payload::<NativeFunction>()) else {
            return None;
        };
        let append = self.vm.class::<List>().lookup(name!(self.vm, "append"))?.downcast::<MethodDescriptor>()?.def;
        Some(self.require_shapes(callable, &[shape]).and_then(|()| {
            let native = self.tagged_part(callable);
            let def = self.load(native, Layout::NATIVE_DEF, region::NONE, Kinds::empty());
            let is_append = self.compare_to(Condition::Equal, def, std::ptr::from_ref(append) as i64);
            self.guard(is_append, true, Failures::KIND)?;
            let list = self.load(native, Layout::NATIVE_RECEIVER, region::NONE, Kinds::LIST | Kinds::OTHER_OBJECT);
            self.require(list, Kinds::LIST).map(|()| self.call_append(list, item, call))
        }))
    }

    fn call_append(&mut self, list: V, item: V, call: &Call) {
        self.append(list, item, |this| this.discard(call.operands));
        self.push_constant(Word::NONE);
    }

    fn require_receiver(&mut self, receiver: V, owner: &Ref<Class>) -> Option<Flow> {
        let exact = [(Kinds::INT, Word::small_int(0)), (Kinds::FLOAT, Word::float(0.0)?)]
            .into_iter()
            .find(|&(kinds, _)| self.is(receiver, kinds));
        if let Some((_, example)) = exact {
            return self.oracle.shape_of(example).class().is(owner).then_some(Ok(()));
        }
        let shapes = self
            .expected_object(receiver, 1)
            .filter(|shapes| shapes.iter().all(|shape| shape.class().is_subclass(owner)))?;
        Some(self.require_shapes(receiver, &shapes))
    }

    /// The kinds that each argument is likely to have. Only the first two have feedback.
    fn argument_kinds(&self, arguments: &[V]) -> Vec<Kinds> {
        arguments
            .iter()
            .enumerate()
            .map(|(index, &argument)| if index < 2 { self.expected(argument, index + 1) } else { self.kinds(argument) })
            .collect()
    }

    fn require_all(&mut self, arguments: &[V], kinds: &[Kinds]) -> Flow {
        arguments.iter().zip(kinds).try_for_each(|(&argument, &kinds)| self.require(argument, kinds))
    }

    /// Calls a native as a leaf, if its arguments are likely to be inert.
    fn inert_call(
        &mut self,
        def: &'static NativeDef,
        receiver: V,
        arguments: &[V],
        kinds: &[Kinds],
        result: Kinds,
    ) -> Option<Flow<V>> {
        (kinds.iter().all(|&kinds| INERT.contains(kinds)) && !self.has_failed(Failures::KIND)).then(|| {
            self.require_all(arguments, kinds)?;
            let words: Vec<_> = [&[receiver], arguments].concat().into_iter().map(|value| self.word(value)).collect();
            Ok(self.call_as_leaf(def, &words, result))
        })
    }

    fn native_function(&mut self, native: &NativeFunction, arguments: &[V]) -> Option<Flow<V>> {
        let (def, kinds, receiver) =
            (native.def, self.argument_kinds(arguments), self.constant(Word::of(&native.receiver)));
        if let Some(object) = self.allocate_natively(native, arguments) {
            return Some(Ok(object));
        }
        if self.is_builtin(native) {
            let leaf_result = match (def.name, arguments) {
                ("len", &[sized]) => return self.plain_len(sized, 1, None),
                ("isinstance", &[subject, classes]) => return self.is_instance(subject, classes),
                ("issubclass", &[derived, class]) => return self.is_subclass(derived, class).map(Ok),
                ("abs" | "min" | "max" | "divmod", _)
                    if let Some(result) = self.on_numbers(def.name, arguments, &kinds) =>
                {
                    return Some(result);
                }
                ("id", &[object]) if !self.has_failed(Failures::KIND) => {
                    let word = self.word(object);
                    return Some(Ok(self.try_leaf(leaf!(identity), &[word], Kinds::INT)));
                }
                ("callable", &[object]) => {
                    let words = [receiver, self.word(object)];
                    return Some(Ok(self.call_as_leaf(def, &words, Kinds::BOOL)));
                }
                ("ord", _) => Kinds::INT,
                ("chr" | "repr" | "hex" | "bin", _) => Kinds::STR,
                ("abs" | "min" | "max" | "divmod" | "round" | "hash", _) => Kinds::VALUE,
                _ => return None,
            };
            return self.inert_call(def, receiver, arguments, &kinds, leaf_result);
        }
        if self.is_from_math(def) {
            return self
                .math(def.name, arguments, &kinds)
                .or_else(|| self.inert_call(def, receiver, arguments, &kinds, Kinds::VALUE));
        }
        // A native method that has been bound, as those of `random` are.
        let owner = self.oracle.shape_of(Word::of(&native.receiver)).class().payload_def().name;
        let outcome = self.draw(owner, def, receiver, arguments, &kinds);
        outcome.or_else(|| {
            (owner == "str" && native.receiver.is_exactly::<keelback_core::Str>())
                .then(|| self.string_method(def, receiver, arguments, &kinds))?
        })
    }

    fn draw(
        &mut self,
        owner: &str,
        def: &'static NativeDef,
        receiver: V,
        arguments: &[V],
        kinds: &[Kinds],
    ) -> Option<Flow<V>> {
        let result = match (owner, def.name) {
            ("_random.Random", "random") => Kinds::FLOAT,
            ("_random.Random", "getrandbits") => Kinds::INT | Kinds::BIG_INT,
            _ => return None,
        };
        Some(self.inert_call(def, receiver, arguments, kinds, result)?.inspect(|_| self.note_effect(region::NONE)))
    }

    fn string_method(
        &mut self,
        def: &'static NativeDef,
        receiver: V,
        arguments: &[V],
        kinds: &[Kinds],
    ) -> Option<Flow<V>> {
        let result = if def.name.starts_with("is") || def.name.ends_with("swith") { Kinds::BOOL } else { Kinds::VALUE };
        (!BUSY_STRING_METHODS.contains(&def.name)).then(|| self.inert_call(def, receiver, arguments, kinds, result))?
    }

    /// The first argument is known to be of the owner.
    fn native_method(&mut self, owner: &str, def: &'static NativeDef, all: &[V]) -> Option<Flow<V>> {
        let (kinds, (&receiver, arguments)) =
            (self.argument_kinds(all), all.split_first().filter(|_| !self.has_failed(Failures::KIND))?);
        let kinds = &kinds[1..];
        match (owner, def.name, arguments) {
            ("list", "pop", [] | [_]) if kinds.iter().all(|&kinds| kinds == Kinds::INT) => {
                Some(self.pop(receiver, arguments.first().copied()))
            }
            ("dict", "get", [_] | [_, _]) if self.is(receiver, Kinds::DICT) && self.seems_plain_key(2) => {
                Some(self.look_up(receiver, arguments[0]).map(|found| {
                    let default = arguments.get(1).copied().unwrap_or_else(|| self.none());
                    self.or_default(found, default)
                }))
            }
            ("dict", "items" | "keys" | "values", []) => {
                self.inert_call(def, receiver, arguments, kinds, Kinds::OTHER_OBJECT)
            }
            ("set", "add", &[item]) if self.seems_plain_key(2) => {
                let words = [self.word(receiver), self.word(item)];
                let result = self.try_leaf(leaf!(add), &words, Kinds::NONE);
                self.note_effect(region::NONE);
                Some(Ok(result))
            }
            ("str", "replace", &[old, new]) if let Some(text) = self.escape(def, receiver, old, new) => Some(Ok(text)),
            ("str", ..) if self.is(receiver, Kinds::STR) => self.string_method(def, receiver, arguments, kinds),
            ("int", "bit_length" | "bit_count", []) => self.inert_call(def, receiver, arguments, kinds, Kinds::INT),
            _ => self.draw(owner, def, receiver, arguments, kinds),
        }
    }

    /// A borrowed value, or the default in place of `UNBOUND`.
    pub(super) fn or_default(&mut self, found: V, default: V) -> V {
        let is_absent = self.test(found, Kinds::UNBOUND);
        if let Some(is_absent) = self.decided(is_absent) {
            return if is_absent { default } else { found };
        }
        let default = self.word(default);
        let value = self.select(is_absent, default, found);
        self.narrow(value, Kinds::VALUE);
        // The default may be about to be released.
        if self.state.owns(default) {
            self.own(value);
        }
        value
    }

    fn pop(&mut self, list: V, index: Option<V>) -> Flow<V> {
        let index = match index {
            Some(index) => self.as_int(index, Kinds::INT)?,
            None => self.int(-1),
        };
        let list = self.word(list);
        let item = self.try_owning_leaf(leaf!(pop), &[list, index], Kinds::VALUE);
        self.note_effect(region::LIST_ITEMS | region::LIST_STORAGE);
        Ok(item)
    }

    fn on_numbers(&mut self, name: &str, arguments: &[V], kinds: &[Kinds]) -> Option<Flow<V>> {
        let all = kinds.iter().fold(Kinds::empty(), |all, &kinds| all | kinds);
        let is_whole = all == Kinds::INT;
        let fits = arguments.len() == if name == "abs" { 1 } else { 2 }
            && (is_whole || name != "divmod" && all == Kinds::FLOAT);
        (fits && !self.has_failed(Failures::OVERFLOW)).then(|| {
            self.require_all(arguments, kinds)?;
            let numbers: Vec<_> = arguments
                .iter()
                .map(|&argument| if is_whole { self.tagged_part(argument) } else { self.as_float(argument) })
                .collect();
            Ok(match (name, &numbers[..]) {
                ("abs", &[int]) if is_whole => {
                    let zero = self.int(0);
                    let (negated, is_negative) =
                        (self.on_ints(BinaryOp::Subtract, zero, int)?, self.compare(Condition::Less, int, zero));
                    self.select(is_negative, negated, int)
                }
                ("abs", _) => self.emit(Op::Absolute, &numbers, Repr::Float, Kinds::FLOAT),
                ("divmod", _) => self.divide(numbers[0], numbers[1]).map(|parts| self.remove(Recipe::Tuple, &parts))?,
                _ => {
                    let is_second = self.compare(
                        if name == "min" { Condition::Less } else { Condition::Greater },
                        numbers[1],
                        numbers[0],
                    );
                    if !is_whole {
                        // A NaN would have to be the very object that was passed.
                        self.require_smaller(numbers[0], f64::INFINITY)?;
                    }
                    self.select(is_second, numbers[1], numbers[0])
                }
            })
        })
    }

    fn math(&mut self, name: &str, arguments: &[V], kinds: &[Kinds]) -> Option<Flow<V>> {
        let (&[argument], true) =
            (arguments, kinds.iter().all(|&kinds| REALS.contains(kinds)) && !self.has_failed(Failures::OVERFLOW))
        else {
            return None;
        };
        let op = match name {
            "sqrt" => Op::SquareRoot,
            "fabs" => Op::Absolute,
            "floor" if FLOATS.contains(kinds[0]) => Op::Floor,
            _ => Op::Math(math_function(name)?),
        };
        Some(self.require(argument, kinds[0]).and_then(|()| {
            let number = self.as_float(argument);
            let result = self.finite(op, &[number])?;
            if op == Op::Floor { self.truncate(result) } else { Ok(result) }
        }))
    }

    fn truncate(&mut self, number: V) -> Flow<V> {
        self.require_smaller(number, 2f64.powi(62))?;
        let whole = self.emit(Op::ToInt, &[number], Repr::Word, Kinds::empty());
        Ok(self.tag(whole))
    }

    fn is_instance(&mut self, subject: V, classes: V) -> Option<Flow<V>> {
        let choices: Vec<_> = match (self.known_word(classes).and_then(Word::view::<Tuple>), self.recipe_of(classes)) {
            (Some(all), _) => all.items().iter().map(Word::of).collect(),
            (_, Some(Recipe::Tuple)) => {
                self.fields_of(classes).into_iter().map(|class| self.known_word(class)).collect::<Option<_>>()?
            }
            _ => vec![self.expected_class(classes, 2)?],
        };
        let all: Vec<_> = choices
            .iter()
            .map(|class| {
                Some(class.to_value()).filter(|class| self.vm.leaves_checks_to_type(class))?.into_ref::<Class>().ok()
            })
            .collect::<Option<_>>()?;
        choices.iter().for_each(|&class| self.oracle.trust_class(self.oracle.shape_of(class).class()));
        all.iter().for_each(|class| self.oracle.trust_class(class));
        let (kinds, shapes) = (self.expected(subject, 1), self.expected_shapes(subject, 1));
        let is_truthful = |shapes: &Shapes| shapes.iter().all(|shape| self.vm.tells_its_class(shape.class()));
        let shapes = shapes.filter(|shapes| is_truthful(shapes) && !kinds.contains(Kinds::OTHER_CONSTANT));
        if shapes.is_none() && self.has_failed(Failures::KIND) {
            return None;
        }
        let is_single = self.recipe_of(classes).is_none() && self.known_word(classes).is_none();
        Some((if is_single { self.require_same(classes, choices[0]) } else { Ok(()) }).and_then(|()| {
            let Some(shapes) = shapes else { return Ok(self.ask_each_class(subject, &choices)) };
            let holds = |shape: &ShapeRef| all.iter().any(|class| shape.class().is_subclass(class));
            let examples = [
                (Kinds::INT, Word::small_int(0)),
                (Kinds::FLOAT, Word(2)),
                (Kinds::BOOL, Word::TRUE),
                (Kinds::NONE, Word::NONE),
            ];
            let immediates = examples
                .into_iter()
                .filter(|&(_, word)| holds(&self.oracle.shape_of(word)))
                .fold(Kinds::empty(), |all, (kinds, _)| all | kinds);
            self.require_among(subject, kinds, &shapes, Failures::KIND)?;
            let instances: Shapes = shapes.iter().copied().filter(holds).collect();
            let (is_immediate, is_object) = (self.test(subject, immediates), self.test(subject, Kinds::OBJECT));
            let fits = self.has_shape_if_object(subject, &instances);
            let is_object = self.logic(Alu::And, is_object, fits);
            Ok(self.logic(Alu::Or, is_immediate, is_object))
        }))
    }

    fn is_subclass(&mut self, derived: V, class: V) -> Option<V> {
        let is_plain = self.known_word(class)?.to_value().is_exactly::<Class>() && !self.has_failed(Failures::KIND);
        is_plain.then(|| {
            let arguments = [self.word(derived), self.word(class)];
            self.try_leaf(leaf!(is_subclass), &arguments, Kinds::BOOL)
        })
    }

    fn ask_each_class(&mut self, subject: V, classes: &[Word]) -> V {
        let word = self.word(subject);
        classes.iter().fold(self.flag(false), |any, &class| {
            let class = self.constant(class);
            let answer = self.try_leaf(leaf!(is_instance), &[word, class], Kinds::BOOL);
            let holds = self.test(answer, Kinds::TRUE);
            self.logic(Alu::Or, any, holds)
        })
    }

    pub(super) fn call_native_class(&mut self, class: &Ref<Class>, call: &Call) -> Option<Flow> {
        let (name, arguments) = (class.native().filter(|_| call.is_plain())?.name, &call.arguments[..]);
        let kinds = self.argument_kinds(arguments);
        let is_iterated = self.survey().steps[self.step as usize + 1].opcode == Opcode::GetIter
            && !self.has_failed(Failures::OVERFLOW);
        let result = match (name, arguments) {
            ("list" | "set", [_]) if self.bits_of(self.peek(call.operands)).is_some() => {
                return self.fold(if name == "list" { Fold::List } else { Fold::Set }, call);
            }
            ("range", [_] | [_, _] | [_, _, _])
                if kinds.iter().take(2).all(|&kinds| kinds == Kinds::INT)
                    && !self.has_failed(Failures::KIND | Failures::OVERFLOW) =>
            {
                self.range(class, arguments)
            }
            ("reversed", &[range]) if is_iterated => self.reversed_range(range)?,
            ("enumerate", &[iterable]) if is_iterated => self.removed_iterator(iterable, 1)?.map(|iterator| {
                let zero = self.int(0);
                self.remove(Recipe::Enumerate, &[iterator, zero])
            }),
            ("zip", &[first, second]) if is_iterated => self.zip(first, second)?,
            ("int", &[number]) if kinds[0] == Kinds::INT => self.as_int(number, Kinds::INT),
            ("int" | "float", &[number]) if REALS.contains(kinds[0]) && !self.has_failed(Failures::OVERFLOW) => {
                self.convert(number, kinds[0], name == "int")
            }
            ("weakref.ReferenceType", &[referent]) if !self.has_failed(Failures::KIND) => {
                let words = [self.constant(Word::of(class.as_value())), self.word(referent)];
                Ok(self.try_owning_leaf(leaf!(weak_reference), &words, Kinds::OTHER_OBJECT))
            }
            ("bool", &[value]) => self.plain_truth(value, 1)?,
            ("type", &[value]) => self.class_of(value, kinds[0])?,
            ("str", &[value]) if kinds[0] == Kinds::STR => self.require(value, Kinds::STR).map(|()| value),
            ("str", [_]) => {
                let operation = Operation::Shared(Opcode::ConvertValue, Conversion::Str as u32);
                Ok(self.call_out(operation, arguments, call.operands, Delivery::Push, Kinds::OBJECT))
            }
            _ => return None,
        };
        Some(result.and_then(|result| self.produce(call.operands, result)))
    }

    fn range(&mut self, class: &Ref<Class>, arguments: &[V]) -> Flow<V> {
        let mut fields =
            arguments.iter().map(|&argument| self.as_int(argument, Kinds::INT)).collect::<Flow<Vec<_>>>()?;
        let zero = self.int(0);
        fields.splice(..0, (fields.len() == 1).then_some(zero));
        fields.resize(3, self.int(1));
        let is_still = self.compare(Condition::Equal, fields[2], zero);
        fields.insert(0, self.constant(Word::of(class.as_value())));
        self.guard(is_still, false, Failures::OVERFLOW).map(|()| self.remove(Recipe::Range, &fields))
    }

    fn reversed_range(&mut self, range: V) -> Option<Flow<V>> {
        let [_, start, stop, step] = self.parts_of(range, Recipe::Range)?[..] else { return None };
        let back = -self.known_int(step).filter(|step| step.abs() == 1)?;
        Some(self.on_ints(BinaryOp::Subtract, stop, step).and_then(|last| {
            let fields = [last, self.on_ints(BinaryOp::Subtract, start, step)?, self.int(back)];
            Ok(self.remove(Recipe::RangeIterator, &fields))
        }))
    }

    fn zip(&mut self, first: V, second: V) -> Option<Flow<V>> {
        let Ok(ours) = self.removed_iterator(first, 1)? else { return Some(Err(super::Ended)) };
        let Some(theirs) = self.removed_iterator(self.latest(second), 2) else {
            return Some(ours).filter(|&ours| ours != first).and_then(|ours| self.state.take_removed(ours)).and(None);
        };
        Some(theirs.map(|theirs| self.remove(Recipe::Zip, &[ours, theirs])))
    }

    fn convert(&mut self, number: V, kinds: Kinds, to_int: bool) -> Flow<V> {
        self.require(number, kinds)?;
        match () {
            () if to_int => self.as_exact_float(number).and_then(|number| self.truncate(number)),
            () if FLOATS.contains(kinds) => Ok(number),
            // A NaN would have to be the very object that was passed.
            () => self.require(number, Kinds::NUMBER).map(|()| self.as_float(number)),
        }
    }

    fn class_of(&mut self, value: V, kinds: Kinds) -> Option<Flow<V>> {
        let example = [(Kinds::INT, Word::small_int(0)), (Kinds::FLOAT, Word(2)), (Kinds::NONE, Word::NONE)]
            .into_iter()
            .find(|&(known, _)| known == kinds);
        let shape = example.map(|(_, word)| self.oracle.shape_of(word));
        let shape = shape.or_else(|| {
            self.known_shapes(value)
                .filter(|shapes| shapes.len() == 1 && self.is(value, Kinds::OBJECT))
                .map(|shapes| shapes[0])
        });
        if let Some(shape) = shape {
            return Some(self.require(value, kinds).map(|()| self.constant(Word::of(shape.class().as_value()))));
        }
        let word = self.word(value);
        if !Kinds::OBJECT.contains(kinds) {
            return Some(Ok(self.emit(Op::Leaf(leaf!(class_of), 0), &[word], Repr::Word, Kinds::OTHER_OBJECT)));
        }
        Some(self.require(word, Kinds::OBJECT).map(|()| {
            let shape = self.shape_word(word);
            self.emit(Op::Load(Layout::SHAPE_CLASS), &[shape], Repr::Word, Kinds::OTHER_OBJECT)
        }))
    }
}
