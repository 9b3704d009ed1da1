//! What each instruction becomes, with those that only move values, and names and cells.

use keelback_bytecode::{CommonConstant, FunctionAttribute, Opcode};
use keelback_core::interpreter::tier::{
    Delivery, Failures, GateKind, Kinds, Layout, Name, Operation, Recipe, Step, Word,
};
use keelback_core::native::Core;
use keelback_core::objects::NativeFunction;
use keelback_core::{BinaryOp, Code, CompareOp, Ref, Slot, Str, Tuple, Value, name};

use super::state::region;
use super::survey::is_supported;
use super::{Builder, Flow};
use crate::ir::{Condition, V};

impl<'a> Builder<'a, '_> {
    pub(super) fn build_step(&mut self) -> Flow {
        let step @ Step { opcode, arg, .. } = self.current();
        let count = arg as usize;
        match opcode {
            Opcode::Nop | Opcode::NotTaken => {}
            Opcode::Resume if self.gate.kind == GateKind::Call && self.place().caller.is_none() => self.poll(true),
            Opcode::Resume => {}
            Opcode::LoadFast => self.push(self.state.slots[self.local(arg)]),
            Opcode::LoadFastCheck => {
                self.require_bound(self.state.slots[self.local(arg)])?;
                self.push(self.state.slots[self.local(arg)]);
            }
            Opcode::LoadFastAndClear => {
                let unbound = self.unbound();
                let value = self.replace_local(arg, unbound);
                self.push(value);
            }
            Opcode::StoreFast => {
                let value = self.take();
                self.set_local(arg, value);
            }
            Opcode::DeleteFast => {
                self.require_bound(self.state.slots[self.local(arg)])?;
                let unbound = self.unbound();
                self.set_local(arg, unbound);
            }
            // A call takes its keyword names from here.
            Opcode::LoadConst if self.survey().steps[self.step as usize + 1].opcode == Opcode::CallKw => {}
            Opcode::LoadConst => self.push_constant(self.constant_at(arg)),
            Opcode::LoadSmallInt => self.push_constant(Word::small_int(arg.into())),
            Opcode::PushNull => self.push_constant(Word::UNBOUND),
            Opcode::PopTop | Opcode::PopIter | Opcode::EndFor => self.discard(1),
            Opcode::Copy => self.push(self.peek(count)),
            Opcode::Swap => {
                let len = self.state.slots.len();
                self.state.slots.swap(len - 1, len - count);
            }
            Opcode::JumpForward | Opcode::JumpBackward => return self.goto(arg),
            Opcode::JumpBackwardNoInterrupt if self.survey().precedes(self.step, arg) => return self.goto(arg),
            Opcode::JumpBackwardNoInterrupt => return self.exit(None),
            Opcode::PopJumpIfTrue | Opcode::PopJumpIfFalse | Opcode::PopJumpIfNone | Opcode::PopJumpIfNotNone => {
                return self.branch(step);
            }
            Opcode::IsOp => self.identity(arg == 1)?,
            Opcode::UnaryNot => self.negation()?,
            Opcode::ToBool if self.is(self.peek(1), Kinds::BOOL) => {}
            Opcode::ReturnValue => return self.return_value(),
            Opcode::ReturnGenerator => return self.return_generator(),
            Opcode::MakeCell => {
                let cell = self.remove(Recipe::Cell, &[self.state.slots[self.local(arg)]]);
                self.replace_local(arg, cell);
            }
            Opcode::CopyFreeVars => self.copy_closure(count)?,
            Opcode::BuildTuple if count > 0 => {
                let tuple = self.remove(Recipe::Tuple, &self.top(count));
                self.produce(count, tuple)?;
            }
            Opcode::BuildTuple => self.push_constant(Word::of(self.vm.empty_tuple().as_value())),
            _ => {
                self.require_feedback()?;
                return self.build_from_feedback(step);
            }
        }
        Ok(())
    }

    fn build_from_feedback(&mut self, step @ Step { opcode, arg, .. }: Step) -> Flow {
        let count = arg as usize;
        match opcode {
            _ if !is_supported(step) => self.exit(None),
            _ if let Some(outcome) = self.gather_arguments(step) => outcome,
            Opcode::RaiseVarargs => self.raise(step),
            Opcode::PushExcInfo => self.begin_handling(),
            Opcode::LoadGlobal => {
                self.load_name(arg >> 1).inspect(|()| (0..arg & 1).for_each(|_| self.push_constant(Word::UNBOUND)))
            }
            Opcode::LoadName if self.place().caller.is_none() => self.load_name(arg),
            Opcode::StoreGlobal | Opcode::StoreName => self.store_name(arg),
            Opcode::LoadDeref => self.load_cell(arg),
            Opcode::StoreDeref => self.store_cell(arg),
            Opcode::LoadAttr => self.load_attribute(self.name(arg >> 1), arg & 1 == 1),
            Opcode::StoreAttr => self.store_attribute(self.name(arg)),
            Opcode::LoadSuperAttr => self.load_super(arg),
            Opcode::LoadSpecial => self.load_special(arg),
            Opcode::BinaryOp if arg == BinaryOp::Subscr as u32 => self.get_item(),
            Opcode::BinaryOp => self.binary(BinaryOp::ALL[count]),
            Opcode::UnaryNegative => self.unary(Slot::Neg),
            Opcode::UnaryInvert => self.unary(Slot::Invert),
            Opcode::CompareOp => CompareOp::unpack(arg).map_or(Ok(()), |(op, as_bool)| self.comparison(op, as_bool)),
            Opcode::ContainsOp => self.membership(arg == 1),
            Opcode::ToBool => self.truth(),
            Opcode::StoreSubscr => self.set_item(),
            Opcode::BinarySlice => self.get_slice(),
            Opcode::StoreSlice => self.set_slice(),
            Opcode::BuildSlice => {
                let mut bounds = self.top(count);
                bounds.resize(3, self.none());
                let slice = self.remove(Recipe::Slice, &bounds);
                self.produce(count, slice)
            }
            Opcode::BuildList => self.build_list(count),
            Opcode::BuildString => self.build_string(count),
            Opcode::FormatSimple => self.format_simply(),
            Opcode::ListAppend => self.append_to_comprehension(count),
            Opcode::UnpackSequence => self.unpack_sequence(count),
            Opcode::UnpackEx => self.spread(Operation::UnpackStarred(arg), opcode.pushed(arg) as usize),
            Opcode::GetIter => self.get_iterator(),
            Opcode::ForIter => self.step_loop(),
            Opcode::YieldValue => self.yield_value(),
            Opcode::Call => self.call(count, None),
            Opcode::CallKw => self.call(count, Some(self.constant_at(self.survey().steps[self.step as usize - 1].arg))),
            Opcode::CallFunctionEx => self.call_unpacking(),
            Opcode::MakeFunction => self.make_function(),
            Opcode::SetFunctionAttribute if self.recipe_of(self.peek(1)) == Some(Recipe::Function) => {
                self.set_function_attribute(step)
            }
            Opcode::LoadCommonConstant if let Some(word) = self.common_constant(arg) => {
                self.push_constant(word);
                Ok(())
            }
            _ => self.shared_routine(step),
        }
    }

    pub(super) fn shared_routine(&mut self, Step { opcode, arg, .. }: Step) -> Flow {
        let Some((operation, consumed)) = Operation::shared(opcode, arg) else { return self.exit(None) };
        let operands = self.top(opcode.popped(arg) as usize);
        let consumed = consumed.unwrap_or(operands.len());
        let delivery =
            if opcode.pushed(arg) as usize > operands.len() - consumed { Delivery::Push } else { Delivery::Discard };
        let kinds = match opcode {
            Opcode::BuildMap => Kinds::DICT,
            Opcode::BuildString => Kinds::STR,
            Opcode::CheckExcMatch => Kinds::BOOL,
            Opcode::LoadCommonConstant => Kinds::all(),
            _ if delivery == Delivery::Discard => Kinds::NONE,
            _ => Kinds::VALUE,
        };
        let result = self.call_out(operation, &operands, consumed, delivery, kinds);
        self.discard(consumed);
        self.state.slots.extend((delivery == Delivery::Push).then_some(result));
        Ok(())
    }

    pub(super) fn push_constant(&mut self, word: Word) {
        let value = self.constant(word);
        self.push(value);
    }

    fn constant_at(&self, index: u32) -> Word {
        Word::of(&self.code().constants.items()[index as usize])
    }

    pub(super) fn name(&self, index: u32) -> &'a Ref<Str> {
        self.code().names.items()[index as usize].downcast().expect("a code object's names are strings")
    }

    fn require_bound(&mut self, value: V) -> Flow {
        let is_unbound = self.test(value, Kinds::UNBOUND);
        self.guard(is_unbound, false, Failures::KIND)
    }

    fn replace_local(&mut self, index: impl TryInto<usize>, value: V) -> V {
        let slot = self.local(index);
        self.is_under_way = true;
        std::mem::replace(&mut self.state.slots[slot], value)
    }

    pub(super) fn set_local(&mut self, index: impl TryInto<usize>, value: V) {
        let old = self.replace_local(index, value);
        self.dropped.push(old);
    }

    /// What the innermost frame's globals or else builtins have for a name, if they can be watched.
    fn find_name(&mut self, name: &Ref<Str>) -> Option<Name> {
        let [globals, builtins] = self.place().names;
        self.oracle
            .name(globals, name)
            .and_then(|found| if found == Name::Absent { self.oracle.name(builtins, name) } else { Some(found) })
    }

    pub(super) fn named_value(&mut self, found: Name) -> Option<V> {
        match found {
            Name::Absent => None,
            Name::Constant(word) => Some(self.constant(word)),
            Name::Place(address) => {
                let address = self.bare(address as i64);
                Some(self.load(address, 0, region::NAMES, Kinds::VALUE))
            }
        }
    }

    fn load_name(&mut self, index: u32) -> Flow {
        let ([globals, builtins], name) = (self.place().names, self.name(index));
        match self.find_name(name).and_then(|found| self.named_value(found)) {
            Some(value) => self.produce(0, value),
            // The general way cannot push the empty register of a call as well.
            None if self.current().opcode.pushed(self.current().arg) > 1 => self.exit(None),
            None => self.operate(
                Operation::GetName,
                0,
                &[globals, builtins, Word::of(name.as_value())],
                Delivery::Push,
                Kinds::VALUE,
            ),
        }
    }

    fn store_name(&mut self, index: u32) -> Flow {
        let (globals, name) = (self.place().names[0], self.name(index));
        if let Some(Name::Place(address)) = self.oracle.name(globals, name) {
            let address = self.bare(address as i64);
            return self.overwrite(address, 0, region::NAMES, 1, false);
        }
        self.operate(Operation::SetName, 1, &[globals, Word::of(name.as_value())], Delivery::Discard, Kinds::NONE)
    }

    fn common_constant(&mut self, arg: u32) -> Option<Word> {
        let name = match CommonConstant::from_arg(arg)? {
            CommonConstant::Tuple => return Some(Word::of(self.vm.class::<Tuple>().as_value())),
            CommonConstant::All => name!(self.vm, "all"),
            CommonConstant::Any => name!(self.vm, "any"),
            _ => return None,
        };
        let Name::Constant(word) = self.oracle.name(Word::of(self.vm.builtins().dict().as_value()), name)? else {
            return None;
        };
        word.view::<NativeFunction>()
            .filter(|native| self.is_builtin(native) && native.def.name.as_bytes() == name.as_bytes())
            .map(|_| word)
    }

    fn copy_closure(&mut self, count: usize) -> Flow {
        let function = self.state.slots[self.place().base];
        let closure =
            match (self.known_word(function).and_then(Word::view::<keelback_core::Function>), self.recipe_of(function))
            {
                (Some(known), _) => {
                    self.constant(known.closure.get().map_or(Word::NONE, |closure| Word::of(closure.as_value())))
                }
                (_, Some(_)) => self.fields_of(function)[4],
                _ => {
                    let closure = self.load(function, Layout::CLOSURE, region::NONE, Kinds::TUPLE);
                    self.require_present(closure)?;
                    closure
                }
            };
        self.require(closure, Kinds::TUPLE)?;
        for (index, cell) in self.items_of(closure, count)?.into_iter().enumerate() {
            self.replace_local(self.code().local_names.len() - count + index, cell);
        }
        Ok(())
    }

    /// Guards that a place which can be empty was not.
    pub(super) fn require_present(&mut self, loaded: V) -> Flow {
        if !matches!(self.graph[loaded].op, crate::ir::Op::Load(_)) {
            return Ok(());
        }
        let is_empty = self.compare_to(Condition::Equal, loaded, 0);
        self.guard(is_empty, false, Failures::KIND)
    }

    fn load_cell(&mut self, index: u32) -> Flow {
        let cell = self.state.slots[self.local(index)];
        let contents = if self.recipe_of(cell) == Some(Recipe::Cell) {
            self.require_bound(self.fields_of(cell)[0]).map(|()| self.fields_of(cell)[0])?
        } else {
            self.require_shapes(cell, &[self.oracle.core_shape(Core::Cell)])?;
            let contents = self.load(cell, Layout::CELL, region::CELLS, Kinds::VALUE);
            self.require_present(contents).map(|()| contents)?
        };
        self.produce(0, contents)
    }

    fn store_cell(&mut self, index: u32) -> Flow {
        let cell = self.state.slots[self.local(index)];
        if self.recipe_of(cell) == Some(Recipe::Cell) && !self.state.reaches(self.peek(1), cell) {
            let value = self.take();
            self.set_field(cell, 0, value);
            return Ok(());
        }
        let cell = self.word(cell);
        self.require_shapes(cell, &[self.oracle.core_shape(Core::Cell)])?;
        self.overwrite(cell, Layout::CELL, region::CELLS, 1, true)
    }

    pub(super) fn set_field(&mut self, removed: V, index: usize, value: V) {
        let old = std::mem::replace(&mut self.state.removed_mut(removed).fields[index], value);
        self.is_under_way = true;
        self.dropped.push(old);
    }

    fn make_function(&mut self) -> Flow {
        let ([globals, builtins], code) = (self.place().names, self.peek(1));
        let is_same = |chosen: Value| {
            chosen.downcast::<keelback_core::Module>().map_or(Word::of(&chosen), |it| Word::of(it.dict().as_value()))
                == builtins
        };
        let inherits_builtins = match self.oracle.name(globals, name!(self.vm, "__builtins__")) {
            Some(Name::Constant(chosen)) => is_same(chosen.to_value()),
            found => found == Some(Name::Absent),
        };
        if !inherits_builtins || self.known_word(code).and_then(Word::view::<Code>).is_none() {
            return self.exit(None);
        }
        let fields = [code, self.constant(globals), self.constant(builtins), self.none(), self.none()];
        let function = self.remove(Recipe::Function, &fields);
        self.produce(1, function)
    }

    fn set_function_attribute(&mut self, step: Step) -> Flow {
        let (value, function) = (self.peek(2), self.peek(1));
        let index = match FunctionAttribute::from_arg(step.arg)
            .filter(|_| self.is(value, Kinds::TUPLE) && !self.state.reaches(value, function))
        {
            Some(FunctionAttribute::Defaults) => 3,
            Some(FunctionAttribute::Closure) => 4,
            _ => return self.shared_routine(step),
        };
        self.set_field(function, index, value);
        self.produce(2, function)
    }
}
