//! What each of CPython's instructions becomes.

use keelback_bytecode::{Opcode, SpecialMethod};

use super::super::dispatch::Handler;
use super::super::handlers::{attributes, branches, calls, globals, items, iteration, moves, operators, returns};
use super::super::op::{Reg, mode};
use super::super::routines::{self, Routine};
use super::super::stack::HEADER_WORDS;
use super::emitter::{Emitter, Entry, Operands};
use super::flow::{Flow, Step};
use super::{Checked, ExceptionHandler, Lowered};
use crate::value::Word;
use crate::{BinaryOp, Code, CodeFlags, CompareOp, Slot, Str, Tuple, Value};

const NULL: Entry = Entry::Constant(Word::UNBOUND);

pub(super) fn lower(code: &Code) -> Checked<Lowered> {
    let flow = Flow::of(code)?;
    let locals = code.local_names.len() + usize::from(!code.flags.contains(CodeFlags::OPTIMIZED));
    if locals > i16::MAX as usize {
        return Err("it has more than 32,767 variables");
    }
    let Flow { steps, handlers, max_depth } = flow;
    let mut translator = Translator {
        code,
        positions: vec![0; steps.len()],
        steps,
        next: 0,
        locals,
        deepest_yield: 0,
        out: Emitter::default(),
    };
    translator.out.scratch = Reg::temp(max_depth + 1);
    translator.check_prologue()?;
    translator.mark_loop_bodies();
    translator.translate_all(&handlers)?;
    let Translator { out, positions, deepest_yield, .. } = translator;
    let handlers = handlers.iter().map(|entry| ExceptionHandler {
        covers: entry.start..entry.end,
        target: positions[entry.target as usize],
        depth: entry.depth as usize,
        push_lasti: entry.push_lasti,
    });
    let (words, sites) = out.finish(&positions);
    let (above_locals, saved_registers) = (HEADER_WORDS + max_depth + 2, locals + deepest_yield);
    Ok(Lowered { words, sites, handlers: handlers.collect(), locals, above_locals, saved_registers })
}

struct Translator<'a> {
    code: &'a Code,
    steps: Vec<Step>,
    /// The index of the step after the one being translated.
    next: usize,
    positions: Vec<u32>,
    locals: usize,
    deepest_yield: usize,
    out: Emitter,
}

impl Translator<'_> {
    /// A generator function must become a generator before anything can see its frame, and only then.
    fn check_prologue(&self) -> Checked<()> {
        let is_set_up =
            |step: &&Step| matches!(step.opcode, Opcode::MakeCell | Opcode::CopyFreeVars) && !step.is_target;
        let length = self.steps.iter().take_while(is_set_up).count();
        let (prologue, rest) = self.steps.split_at(length);
        let is_resumable = self.code.flags.intersects(CodeFlags::RESUMABLE);
        let starts = rest.first().is_some_and(|first| first.opcode == Opcode::ReturnGenerator && !first.is_target);
        let is_misplaced = |step: &Step| match step.opcode {
            Opcode::ReturnGenerator | Opcode::CopyFreeVars => true,
            Opcode::YieldValue => !is_resumable,
            _ => false,
        };
        let copies = prologue.iter().skip(1).any(|step| step.opcode == Opcode::CopyFreeVars);
        if starts != is_resumable || copies || rest[usize::from(starts)..].iter().any(is_misplaced) {
            return Err("its prologue does not fit its flags");
        }
        Ok(())
    }

    /// The step after a loop's own, and after the store of its variable if that is part of it.
    fn loop_body(&self, top: usize) -> usize {
        let store = self.steps[top + 1];
        top + 1 + usize::from(store.opcode == Opcode::StoreFast && !store.is_target)
    }

    fn mark_loop_bodies(&mut self) {
        for top in 0..self.steps.len() {
            if self.steps[top].opcode == Opcode::ForIter && self.steps[top].depth.is_some() {
                let body = self.loop_body(top);
                self.steps[body].is_target = true;
            }
        }
    }

    fn translate_all(&mut self, handlers: &[keelback_bytecode::exceptions::Entry]) -> Checked<()> {
        let mut falls_in = true;
        while let Some(&step) = self.steps.get(self.next) {
            self.next += 1;
            let Some(depth) = step.depth else { continue };
            if step.is_target {
                if falls_in {
                    self.out.materialise_all();
                }
                self.out.reset(depth as usize);
            }
            self.positions[self.next - 1] = self.out.position();
            self.out.offset = step.offset;
            self.out.materialise_bottom(step.handler.map_or(0, |handler| handlers[handler as usize].depth as usize));
            // Instructions that push no temporary can take swapped ones where they are.
            use Opcode::{LoadConst, LoadFast, LoadSmallInt, PopTop, StoreAttr, StoreFast, StoreSubscr, Swap};
            if !matches!(
                step.opcode,
                StoreFast | StoreAttr | StoreSubscr | PopTop | Swap | LoadFast | LoadConst | LoadSmallInt
            ) {
                self.out.put_back_swapped();
            }
            self.translate(step)?;
            falls_in = step.opcode.falls_through() && step.opcode != Opcode::ForIter;
        }
        Ok(())
    }

    /// The next step, if it is one of these and can only be reached from this one.
    fn upcoming(&self, opcodes: &[Opcode]) -> Option<Step> {
        self.steps.get(self.next).copied().filter(|step| !step.is_target && opcodes.contains(&step.opcode))
    }

    /// Makes the next step part of this one, if it can be.
    fn absorb(&mut self, opcodes: &[Opcode]) -> Option<Step> {
        self.upcoming(opcodes).inspect(|_| self.next += 1)
    }

    fn local(&self, index: u32) -> Checked<Reg> {
        let is_valid = (index as usize) < self.code.local_names.len();
        is_valid.then(|| Reg(index as i16 - self.locals as i16)).ok_or("a variable is out of range")
    }

    fn name(&self, index: u32) -> Checked<Word> {
        self.code.names.items().get(index as usize).map(Value::word).ok_or("a name is out of range")
    }

    fn has_namespace(&self) -> bool {
        !self.code.flags.contains(CodeFlags::OPTIMIZED)
    }

    /// Sends the result to a temporary, or straight to the local that the next step would store it in.
    fn with_result(&mut self, operands: Operands) -> Operands {
        let local = self.upcoming(&[Opcode::StoreFast]).and_then(|store| self.local(store.arg).ok());
        match local.filter(|&local| !self.out.borrows(local)) {
            Some(dst) => {
                self.next += 1;
                Operands { dst, ..operands }.with(mode::TO_LOCAL)
            }
            None => Operands { dst: self.out.push_temp(), ..operands },
        }
    }

    fn with_result_or_discard(&mut self, operands: Operands) -> Operands {
        if self.absorb(&[Opcode::PopTop]).is_some() { operands.with(mode::DISCARD) } else { self.with_result(operands) }
    }

    /// Pops an operand that must be in a register.
    fn one(&mut self) -> Operands {
        self.out.unconstant(1);
        self.out.note_live();
        Operands::of(self.out.pop())
    }

    /// Pops two operands, of which only the upper can be a constant.
    fn two(&mut self) -> Operands {
        self.out.unconstant(2);
        self.any_two()
    }

    fn any_two(&mut self) -> Operands {
        self.out.note_live();
        let upper = self.out.pop();
        Operands::of(self.out.pop()).and(upper)
    }

    fn none(&mut self) -> Operands {
        self.out.note_live();
        Operands::default()
    }

    /// The top `count` entries as a range of temporaries. They stay on the stack.
    fn range(&mut self, count: usize) -> Operands {
        self.out.materialise_top(count);
        self.out.note_live();
        Operands { a: Reg::temp(self.out.stack.len() - count), ..Operands::default() }.counting(count)
    }

    /// Calls a routine on the top `count` entries, of which the lowest `kept` stay.
    fn routine(&mut self, routine: Routine, arg: u32, count: usize, kept: usize, has_result: bool) {
        let operands = self.range(count);
        self.out.drop_top(count - kept);
        let operands = if has_result { self.with_result(operands) } else { operands.with(mode::DISCARD) };
        self.out.emit(routines::op_routine, operands, &[routine as usize as u64, u64::from(arg) | (kept as u64) << 32]);
    }

    fn translate(&mut self, step: Step) -> Checked<()> {
        let Step { opcode, arg, .. } = step;
        let (count, popped) = (arg as usize, opcode.popped(arg) as usize);
        if let Some((routine, consumed)) = self.routine_for(opcode, arg)? {
            let kept = popped.checked_sub(consumed.unwrap_or(popped)).ok_or("an operand is out of range")?;
            self.routine(routine, arg, popped, kept, opcode.pushed(arg) as usize > kept);
            return Ok(());
        }
        match opcode {
            Opcode::LoadFast => self.out.push(Entry::Borrowed(self.local(arg)?)),
            Opcode::LoadSmallInt => self.out.push(Entry::Constant(Word::small_int(arg.into()))),
            Opcode::PushNull => self.out.push(NULL),
            Opcode::LoadConst => {
                let constant = self.code.constants.items().get(count).ok_or("a constant is out of range")?;
                match self.absorb(&[Opcode::CallKw]) {
                    Some(call) => self.call_with_keywords(call, constant)?,
                    None => self.out.push(Entry::Constant(constant.word())),
                }
            }
            Opcode::LoadFastCheck => {
                self.require_bound(arg)?;
                self.out.push(Entry::Borrowed(self.local(arg)?));
            }
            Opcode::LoadFastAndClear => {
                let local = self.local(arg)?;
                self.out.detach(|reg| reg == local);
                let operands = Operands { dst: self.out.push_temp(), a: local, ..Operands::default() };
                self.out.emit_quietly(moves::op_take_local, operands, &[]);
            }
            Opcode::StoreFast => self.store_local(self.local(arg)?),
            Opcode::DeleteFast => {
                self.require_bound(arg)?;
                let local = self.local(arg)?;
                self.out.detach(|reg| reg == local);
                self.out.assign(local, NULL, mode::TO_LOCAL);
            }
            Opcode::PopTop | Opcode::PopIter | Opcode::EndFor => self.discard(),
            Opcode::Copy | Opcode::Swap if count == 0 => return Err("an operand is out of range"),
            Opcode::Copy => self.out.push(match self.out.peek(count) {
                Entry::Temp(reg) => Entry::Borrowed(reg),
                other => other,
            }),
            Opcode::Swap => self.out.swap(count),
            Opcode::EndSend => {
                self.out.swap(2);
                self.discard();
            }
            Opcode::MakeCell | Opcode::LoadDeref | Opcode::StoreDeref | Opcode::CopyFreeVars => {
                self.cell_access(opcode, arg)?
            }
            Opcode::LoadGlobal | Opcode::LoadName | Opcode::StoreGlobal | Opcode::StoreName => {
                self.name_access(opcode, arg)?
            }
            Opcode::LoadAttr | Opcode::StoreAttr | Opcode::LoadSuperAttr => self.attribute_access(opcode, arg)?,
            Opcode::BinaryOp => self.binary(BinaryOp::from_arg(arg).ok_or("there is an unknown operator")?),
            Opcode::UnaryNegative | Opcode::UnaryInvert => {
                let slot = if opcode == Opcode::UnaryNegative { Slot::Neg } else { Slot::Invert };
                let operands = Operands { aux: slot as u8, ..self.one() };
                let operands = self.with_result(operands);
                self.out.emit(operators::unary(slot, operands.mode), operands, &[]);
            }
            Opcode::StoreSubscr => self.store_item(),
            Opcode::BuildTuple | Opcode::BuildList => {
                let operands = self.range(count);
                self.out.drop_top(count);
                let operands = self.with_result(operands);
                self.out.emit(
                    if opcode == Opcode::BuildTuple { items::op_build_tuple } else { items::op_build_list },
                    operands,
                    &[],
                );
            }
            Opcode::ListAppend if count > 0 => {
                self.out.materialise_bottom(self.out.stack.len() - count);
                let list = Entry::Borrowed(Reg::temp(self.out.stack.len() - 1 - count));
                self.out.unconstant(1);
                self.out.note_live();
                let operands = Operands::of(list).and(self.out.pop()).with(mode::DISCARD);
                self.out.emit(items::append(operands.mode), operands, &[]);
            }
            Opcode::UnpackSequence => self.unpack(count),
            Opcode::UnpackEx => {
                let operands =
                    Operands { dst: Reg::temp(self.out.stack.len() - 1), ..self.one().counting(count & 0xff) };
                self.out.emit(items::op_unpack_starred, operands, &[(count >> 8) as u64]);
                (0..opcode.pushed(arg)).for_each(|_| _ = self.out.push_temp());
            }
            Opcode::Call => self.call(count, None),
            Opcode::CallFunctionEx => {
                self.out.materialise_top(4);
                self.call_in_place(2, 0, |_| calls::op_call_unpacking, None);
            }
            Opcode::GetIter => {
                let operands = self.one();
                let operands = self.with_result(operands);
                self.out.emit(iteration::op_get_iterator, operands, &[]);
            }
            Opcode::PushExcInfo => {
                let operands = self.range(1);
                self.plain_routine(routines::begin_handling, arg, operands, 1);
                self.out.swap(2);
            }
            Opcode::LoadSpecial => {
                SpecialMethod::from_arg(arg).ok_or("there is an unknown special method")?;
                let operands = self.range(1);
                self.plain_routine(routines::load_special, arg, operands, 0);
                self.out.push(NULL);
            }
            Opcode::CleanupThrow => {
                let operands = self.range(3);
                self.plain_routine(routines::clean_up_throw, arg, operands, 0);
                self.out.push(Entry::Constant(Word::NONE));
                self.out.swap(2);
            }
            Opcode::CheckEgMatch => {
                let operands = self.range(2);
                self.plain_routine(routines::match_exception_group, arg, operands, 0);
                self.unpack(2);
            }
            _ => self.control(step)?,
        }
        Ok(())
    }

    /// A routine whose result goes to a temporary, whatever comes next.
    fn plain_routine(&mut self, routine: Routine, arg: u32, operands: Operands, kept: usize) {
        self.out.drop_top(operands.b.0 as usize - kept);
        let operands = Operands { dst: self.out.push_temp(), ..operands };
        self.out.emit(routines::op_routine, operands, &[routine as usize as u64, u64::from(arg) | (kept as u64) << 32]);
    }

    /// The routine that is all of an instruction, and how many operands it consumes if not all.
    fn routine_for(&self, opcode: Opcode, arg: u32) -> Checked<Option<(Routine, Option<usize>)>> {
        use routines as r;
        let all = |routine: Routine| (routine, None);
        let top = |routine: Routine, count| (routine, Some(count));
        let found = match opcode {
            Opcode::LoadLocals
            | Opcode::LoadName
            | Opcode::StoreName
            | Opcode::DeleteName
            | Opcode::SetupAnnotations
                if !self.has_namespace() =>
            {
                all(r::no_namespace)
            }
            Opcode::LoadLocals => all(r::load_locals),
            Opcode::DeleteName => all(r::delete_name),
            Opcode::DeleteGlobal => all(r::delete_global),
            Opcode::DeleteDeref => all(r::delete_cell),
            Opcode::DeleteAttr => all(r::delete_attribute),
            Opcode::DeleteSubscr => all(r::delete_item),
            Opcode::LoadFromDictOrDeref => all(r::load_from_mapping_or_cell),
            Opcode::LoadFromDictOrGlobals => all(r::load_from_mapping_or_globals),
            Opcode::SetupAnnotations => all(r::set_up_annotations),
            Opcode::LoadBuildClass => all(r::load_build_class),
            Opcode::LoadCommonConstant => all(r::load_common_constant),
            Opcode::MakeFunction => all(r::make_function),
            Opcode::SetFunctionAttribute => all(r::set_function_attribute),
            Opcode::ImportName => all(r::import_name),
            Opcode::ImportFrom => top(r::import_from, 0),
            Opcode::BuildSlice => all(r::build_slice),
            Opcode::BinarySlice => all(r::get_slice),
            Opcode::StoreSlice => all(r::set_slice),
            Opcode::BuildSet => all(r::build_set),
            Opcode::BuildMap => all(r::build_map),
            Opcode::BuildString => all(r::build_string),
            Opcode::ConvertValue => all(r::convert_value),
            Opcode::FormatSimple | Opcode::FormatWithSpec => all(r::format),
            Opcode::BuildTemplate => all(r::build_template),
            Opcode::BuildInterpolation => all(r::build_interpolation),
            Opcode::ListExtend if arg > 0 => top(r::extend_list, 1),
            Opcode::SetAdd if arg > 0 => top(r::add_to_set, 1),
            Opcode::SetUpdate if arg > 0 => top(r::update_set, 1),
            Opcode::MapAdd if arg > 0 => top(r::add_to_map, 2),
            Opcode::DictUpdate if arg > 0 => top(r::update_map, 1),
            Opcode::DictMerge if arg > 0 => top(r::merge_keywords, 1),
            Opcode::GetLen => top(r::length, 0),
            Opcode::MatchSequence => top(r::match_sequence, 0),
            Opcode::MatchMapping => top(r::match_mapping, 0),
            Opcode::MatchKeys => top(r::match_keys, 0),
            Opcode::MatchClass => all(r::match_class),
            Opcode::CallIntrinsic1 => all(r::intrinsic_1),
            Opcode::CallIntrinsic2 => all(r::intrinsic_2),
            Opcode::RaiseVarargs => all(r::raise),
            Opcode::Reraise => top(r::reraise, 1),
            Opcode::PopExcept => all(r::end_handling),
            Opcode::CheckExcMatch => top(r::match_exception, 1),
            Opcode::WithExceptStart => top(r::call_exit, 0),
            Opcode::GetYieldFromIter => all(r::delegate_iterator),
            Opcode::GetAwaitable => all(r::awaitable),
            Opcode::GetAiter => all(r::async_iterator),
            Opcode::GetAnext => top(r::async_next, 0),
            Opcode::EndAsyncFor => all(r::end_async_for),
            _ => return Ok(None),
        };
        if opcode.has_name() {
            self.name(arg)?;
        } else if matches!(opcode, Opcode::DeleteDeref | Opcode::LoadFromDictOrDeref) {
            self.local(arg)?;
        }
        Ok(Some(found))
    }

    fn require_bound(&mut self, index: u32) -> Checked<()> {
        let operands = Operands { a: self.local(index)?, ..self.none() };
        self.out.emit(moves::op_require_bound, operands, &[]);
        Ok(())
    }

    fn store_local(&mut self, local: Reg) {
        self.out.detach(|reg| reg == local);
        let value = self.out.pop();
        self.out.assign(local, value, mode::TO_LOCAL);
    }

    fn discard(&mut self) {
        if let temp @ Entry::Temp(_) = self.out.pop() {
            self.out.assign(Reg(0), temp, mode::DISCARD);
        }
    }

    fn cell_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        if opcode == Opcode::CopyFreeVars {
            let first = (self.code.local_names.len() as u32)
                .checked_sub(arg)
                .filter(|&first| first as usize >= self.code.parameter_count());
            let operands =
                Operands { a: self.local(first.ok_or("a variable is out of range")?)?, ..Operands::default() };
            self.out.emit_quietly(moves::op_copy_closure, operands.counting(arg as usize), &[]);
            return Ok(());
        }
        let cell = self.local(arg)?;
        let (handler, operands): (Handler, _) = match opcode {
            Opcode::MakeCell => {
                self.out.detach(|reg| reg == cell);
                (moves::op_make_cell, self.none())
            }
            Opcode::LoadDeref => {
                let operands = self.none();
                let operands = self.with_result(operands);
                (moves::load_cell(operands.mode), operands)
            }
            _ => {
                self.range(1);
                (moves::op_store_cell, Operands::default().and(self.out.pop()))
            }
        };
        self.out.emit(handler, Operands { a: cell, ..operands }, &[]);
        Ok(())
    }

    fn name_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        let aux = if matches!(opcode, Opcode::LoadName | Opcode::StoreName) { globals::IN_NAMESPACE } else { 0 };
        let (index, pushes_null) = if opcode == Opcode::LoadGlobal { (arg >> 1, arg & 1 == 1) } else { (arg, false) };
        let words = globals::words(self.name(index)?);
        if matches!(opcode, Opcode::StoreGlobal | Opcode::StoreName) {
            self.out.materialise_top(1);
            let operands = Operands { aux, ..self.one() }.with(mode::DISCARD);
            self.out.emit(globals::op_store_name, operands, &words);
            return Ok(());
        }
        let operands = Operands { aux, ..self.none() };
        let operands =
            if pushes_null { Operands { dst: self.out.push_temp(), ..operands } } else { self.with_result(operands) };
        self.out.emit(globals::op_load_name, operands, &words);
        if pushes_null {
            self.out.push(NULL);
        }
        Ok(())
    }

    fn attribute_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        let wants_method = arg & 1 == 1;
        let (index, handler, operands): (_, Handler, _) = match opcode {
            Opcode::LoadAttr => {
                let operands = self.one();
                let operands = if wants_method { self.with_method(operands) } else { self.with_result(operands) };
                (arg >> 1, attributes::op_load_slowly, operands)
            }
            Opcode::StoreAttr => {
                self.out.unconstant(1);
                self.out.note_live();
                let owner = Operands::of(self.out.pop());
                (arg, attributes::op_store_slowly, owner.and(self.out.pop()).with(mode::DISCARD))
            }
            _ => {
                let first = self.out.stack.len() - 3;
                self.out.materialise(first..first + 2);
                self.out.unconstant(1);
                self.out.note_live();
                let operands = Operands { aux: (arg & 2) as u8, ..Operands::default().and(self.out.pop()) };
                self.out.drop_top(2);
                let operands = if wants_method {
                    self.with_method(operands)
                } else {
                    Operands { dst: self.out.push_temp(), ..operands }
                };
                (arg >> 2, attributes::super_attribute(operands.mode), operands)
            }
        };
        self.out.emit(handler, operands, &attributes::words(Word(operands.constant), self.name(index)?));
        Ok(())
    }

    fn with_method(&mut self, operands: Operands) -> Operands {
        let dst = self.out.push_temp();
        self.out.push_temp();
        Operands { dst, ..operands }.with(mode::METHOD)
    }

    fn binary(&mut self, op: BinaryOp) {
        let takes_left_constant = op != BinaryOp::Subscr && !matches!(self.out.peek(1), Entry::Constant(_));
        let operands = Operands { aux: op as u8, ..if takes_left_constant { self.any_two() } else { self.two() } };
        let operands = self.with_result(operands);
        let handler =
            if op == BinaryOp::Subscr { items::get_item(operands.mode) } else { operators::binary(op, operands.mode) };
        self.out.emit(handler, operands, &[operands.constant]);
    }

    fn store_item(&mut self) {
        self.out.unconstant(3);
        let operands = self.two();
        let value = Operands::of(self.out.pop());
        let operands =
            Operands { dst: value.a, ..operands }.with(if value.mode == mode::A_TEMP { 0 } else { mode::TO_LOCAL });
        self.out.emit(items::set_item(operands.mode), operands, &[operands.constant]);
    }

    fn unpack(&mut self, count: usize) {
        let operands = Operands { dst: Reg::temp(self.out.stack.len() - 1), ..self.one().counting(count) };
        let stores = self.steps[self.next..]
            .iter()
            .take(count)
            .take_while(|step| step.opcode == Opcode::StoreFast && !step.is_target);
        let targets: Vec<_> =
            stores.filter_map(|store| self.local(store.arg).ok()).filter(|&local| !self.out.borrows(local)).collect();
        if targets.len() == count {
            let pack = |four: &[Reg]| {
                u64::from_ne_bytes(std::array::from_fn(|byte| {
                    four.get(byte / 2).map_or(0, |reg| reg.0.to_ne_bytes()[byte % 2])
                }))
            };
            self.next += count;
            return self.out.emit(
                items::op_unpack_to_locals,
                operands,
                &targets.chunks(4).map(pack).collect::<Vec<_>>(),
            );
        }
        self.out.emit(items::unpack(operands.mode), operands, &[]);
        (0..count).for_each(|_| _ = self.out.push_temp());
    }

    fn call_with_keywords(&mut self, call: Step, names: &Value) -> Checked<()> {
        let is_valid = |names: &&crate::Ref<Tuple>| {
            names.len() <= call.arg as usize && names.items().iter().all(Value::is_a::<Str>)
        };
        let names = names.downcast::<Tuple>().filter(is_valid).ok_or("a call's keywords are not names")?;
        self.out.offset = call.offset;
        self.out.put_back_swapped();
        self.call(call.arg as usize, (!names.is_empty()).then(|| names.as_value().word()));
        Ok(())
    }

    fn call(&mut self, count: usize, names: Option<Word>) {
        let callable = self.out.stack.len() - count - 2;
        let has_no_receiver = self.out.stack[callable + 1] == NULL;
        if has_no_receiver {
            self.out.materialise(callable..callable + 1);
        }
        self.out.materialise_top(if has_no_receiver { count } else { count + 2 });
        self.call_in_place(
            count,
            if has_no_receiver { mode::NO_RECEIVER } else { 0 },
            |mode| calls::call(mode, names.is_some()),
            names,
        );
    }

    fn call_in_place(&mut self, count: usize, mode: u8, handler: impl FnOnce(u8) -> Handler, names: Option<Word>) {
        self.out.drop_top(count + 1);
        self.out.note_live();
        self.out.drop_top(1);
        let operands = Operands { a: Reg::temp(self.out.stack.len()), mode, ..Operands::default() }.counting(count);
        let operands = self.with_result_or_discard(operands);
        self.out.emit(handler(operands.mode), operands, &calls::words(names));
    }

    /// The instructions that test, jump, suspend or return.
    fn control(&mut self, step: Step) -> Checked<()> {
        let Step { opcode, arg, .. } = step;
        match opcode {
            Opcode::CompareOp => {
                let (op, as_bool) = CompareOp::unpack(arg).ok_or("there is an unknown comparison")?;
                let aux = op as u8 | if as_bool { branches::AS_BOOL } else { 0 };
                self.condition(2, true, aux, as_bool.then(|| self.upcoming_branch()).flatten(), |branches, mode| {
                    branches::compare(op, branches, mode)
                });
            }
            Opcode::IsOp => self.condition(2, arg == 0, 0, self.upcoming_branch(), branches::identity),
            Opcode::ContainsOp => self.condition(2, arg == 0, 0, self.upcoming_branch(), |_, _| branches::op_contains),
            Opcode::ToBool | Opcode::UnaryNot => {
                let is_negated = opcode == Opcode::UnaryNot || self.absorb(&[Opcode::UnaryNot]).is_some();
                self.condition(1, !is_negated, 0, self.upcoming_branch(), branches::truth);
            }
            Opcode::PopJumpIfTrue | Opcode::PopJumpIfFalse => {
                self.next -= 1;
                self.condition(1, true, 0, Some(step), branches::truth);
            }
            Opcode::PopJumpIfNone | Opcode::PopJumpIfNotNone => {
                self.next -= 1;
                self.out.stack.push(Entry::Constant(Word::NONE));
                let jump = Step {
                    opcode: if opcode == Opcode::PopJumpIfNone {
                        Opcode::PopJumpIfTrue
                    } else {
                        Opcode::PopJumpIfFalse
                    },
                    ..step
                };
                self.condition(2, true, 0, Some(jump), branches::identity);
            }
            Opcode::JumpBackward if self.steps[arg as usize].opcode == Opcode::ForIter => {
                self.loop_step(arg as usize)?
            }
            Opcode::JumpForward | Opcode::JumpBackward | Opcode::JumpBackwardNoInterrupt => {
                self.out.materialise_all();
                let operands = self.none();
                self.out.emit(
                    if opcode == Opcode::JumpBackward { branches::op_loop } else { branches::op_jump },
                    operands,
                    &[arg.into()],
                );
                self.out.jumps_from(0, 1);
            }
            Opcode::ForIter => {
                self.loop_step(self.next - 1)?;
                self.next = self.loop_body(self.next - 1);
            }
            Opcode::Send => {
                self.out.materialise_all();
                let operands = self.range(2);
                self.out.emit(iteration::op_send, Operands { dst: Reg(operands.a.0 + 1), ..operands }, &[arg.into()]);
                self.out.jumps_from(0, 1);
            }
            Opcode::ReturnGenerator => self.suspend(returns::op_return_generator, Operands::default()),
            Opcode::YieldValue => {
                self.out.materialise_bottom(self.out.stack.len() - 1);
                let operands = Operands { aux: u8::from(arg != 0), ..self.one() };
                self.suspend(returns::yield_value(operands.mode), operands);
            }
            Opcode::ReturnValue => {
                while self.out.stack.len() > 1 {
                    self.out.swap(2);
                    self.discard();
                }
                self.out.note_live();
                let operands = Operands::of(self.out.pop()).counting(self.locals);
                let is_generator = self.code.flags.intersects(CodeFlags::RESUMABLE);
                let handler = if is_generator {
                    returns::op_return_slowly
                } else {
                    returns::return_value(self.locals, operands.mode)
                };
                self.out.emit(handler, operands, &[operands.constant][..usize::from(operands.mode == mode::A_CONST)]);
            }
            _ => return Err("there is an instruction that only an interpreter may make"),
        }
        Ok(())
    }

    fn upcoming_branch(&self) -> Option<Step> {
        self.upcoming(&[Opcode::PopJumpIfTrue, Opcode::PopJumpIfFalse])
    }

    /// A test of `count` operands, whose result is negated unless `sense`. It absorbs `jump`, or else stores the result.
    fn condition(
        &mut self,
        count: usize,
        sense: bool,
        aux: u8,
        jump: Option<Step>,
        handler: impl FnOnce(bool, u8) -> Handler,
    ) {
        if jump.is_some() {
            self.next += 1;
            self.out.materialise_bottom(self.out.stack.len() - count);
        }
        let operands = if count == 2 { self.two() } else { self.one() };
        let sense = sense == jump.is_none_or(|jump| jump.opcode == Opcode::PopJumpIfTrue);
        let operands = match jump {
            Some(_) => Operands { aux: aux | branches::BRANCHES, ..operands },
            None => Operands { aux, dst: self.out.push_temp(), ..operands },
        };
        let operands = operands.with(if sense { mode::IF_TRUE } else { 0 });
        self.out.emit(
            handler(jump.is_some(), operands.mode),
            operands,
            &[operands.constant, jump.map_or(0, |jump| jump.arg.into())],
        );
        if jump.is_some() {
            self.out.jumps_from(branches::TARGET, branches::CONDITION_WORDS);
        }
    }

    /// One step of the loop whose `FOR_ITER` is at `top`.
    fn loop_step(&mut self, top: usize) -> Checked<()> {
        let (step, body) = (self.steps[top], self.loop_body(top));
        self.out.materialise_all();
        self.out.offset = step.offset;
        let operands = self.range(1);
        let operands = match body - top {
            1 => Operands { dst: Reg::temp(self.out.stack.len()), ..operands },
            _ => Operands { dst: self.local(self.steps[top + 1].arg)?, ..operands }.with(mode::TO_LOCAL),
        };
        self.out.emit(iteration::op_step_slowly, operands, &[body as u64, step.arg.into()]);
        self.out.jumps_from(iteration::BODY, 2);
        self.out.jumps_from(iteration::EXIT, 2);
        Ok(())
    }

    /// An exception thrown in at this instruction finds the value that was sent already on the stack.
    fn suspend(&mut self, handler: Handler, operands: Operands) {
        self.deepest_yield = self.deepest_yield.max(self.out.stack.len());
        let operands = Operands { dst: self.out.push_temp(), ..operands }.counting(self.locals);
        self.out.note_live();
        self.out.emit(handler, operands, &[]);
    }
}
