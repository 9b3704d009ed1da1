//! What each of CPython's instructions becomes.

mod access;
mod call;
mod control;
mod routine;

pub use control::loop_position;
use keelback_bytecode::{Opcode, SpecialMethod};

use super::emitter::{Emitter, Entry, Operands};
use super::flow::{Flow, Step};
use super::{Checked, ExceptionHandler, Lowered, Point};
use crate::interpreter::dispatch::Handler;
use crate::interpreter::entry::CLEARED_BLINDLY;
use crate::interpreter::handlers::{
    attributes, branches, calls, delegation, globals, items, iteration, moves, operators, returns,
};
use crate::interpreter::observe::{self, Probed, Switch};
use crate::interpreter::op::{Reg, mode};
use crate::interpreter::routines::{self, Routine};
use crate::interpreter::tier::{self, GateKind};
use crate::value::Word;
use crate::{BinaryOp, Code, CodeFlags, CompareOp, Slot, Str, Tuple, Value};

const NULL: Entry = Entry::Constant(Word::UNBOUND);

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Fast,
    /// The same instructions as `Fast`, noting where a frame could leave them.
    FastWithSwitches,
    Probed,
}

pub(super) fn lower(code: &Code, warm_up: u32) -> Checked<Lowered> {
    Ok(Translator::run(code, Form::Fast, warm_up)?.finish())
}

pub(super) fn lower_probed(code: &Code, warm_up: u32) -> Checked<Probed> {
    let Translator { switches, landmarks, .. } = Translator::run(code, Form::FastWithSwitches, warm_up)?;
    let probed = Translator::run(code, Form::Probed, 0)?;
    let points = probed.steps.iter().zip(&probed.positions).enumerate().map(|(index, (step, &position))| Point {
        opcode: step.opcode,
        offset: step.offset,
        depth: step.depth.unwrap_or(0) as usize,
        position,
        is_probed: probed.has_probe(index),
        landmark: landmarks.binary_search_by_key(&index, |&(step, _)| step).ok().map(|at| landmarks[at].1),
        operation: position,
        way_back: None,
    });
    let (mut points, lowered) = (points.collect::<Vec<_>>(), probed.finish());
    points.iter_mut().for_each(|point| point.operation = lowered.last_of(point.position, point.offset));
    let is_settled =
        |switch: &&Switch| (0..).zip(&switch.stack).all(|(at, entry)| *entry == Entry::Temp(Reg::temp(at)));
    switches.iter().filter(is_settled).for_each(|switch| points[switch.step].way_back = Some(switch.position));
    Ok(Probed { points, switches, lowered })
}

struct Translator<'a> {
    code: &'a Code,
    form: Form,
    handlers: Vec<keelback_bytecode::exceptions::Entry>,
    switches: Vec<Switch>,
    /// The steps that have a gate or suspend, with the positions of those instructions.
    landmarks: Vec<(usize, u32)>,
    warm_up: u32,
    /// The index of the first step that an observer may see.
    start: usize,
    steps: Vec<Step>,
    /// The index of the step after the one being translated.
    next: usize,
    positions: Vec<u32>,
    locals: usize,
    /// Loops at each of these depths of the stack share a hidden local, after the code's variables.
    loop_depths: Vec<u32>,
    deepest_yield: usize,
    out: Emitter,
}

impl<'a> Translator<'a> {
    fn run(code: &'a Code, form: Form, warm_up: u32) -> Checked<Self> {
        let Flow { steps, handlers, max_depth } = Flow::of(code)?;
        let loop_depths = control::loop_depths(&steps);
        let variables = code.local_names.len() + loop_depths.len();
        let locals = variables + usize::from(!code.flags.contains(CodeFlags::OPTIMIZED));
        // A register is an `i16`, and handlers count a few places past the lowest.
        if locals > 32_000 {
            return Err("it has more than 32,000 variables");
        }
        let mut this = Self {
            code,
            form,
            handlers,
            switches: Vec::new(),
            landmarks: Vec::new(),
            warm_up,
            start: steps.iter().position(|step| step.opcode == Opcode::Resume).unwrap_or(steps.len()),
            positions: vec![0; steps.len()],
            out: Emitter::new(Reg::temp(max_depth + 1), steps.len()),
            steps,
            next: 0,
            locals,
            loop_depths,
            deepest_yield: 0,
        };
        this.check_prologue()?;
        if form == Form::Probed {
            // Nothing is fused or left unmaterialised across a target. A call's keyword names must stay a constant.
            this.steps.iter_mut().for_each(|step| step.is_target |= step.opcode != Opcode::CallKw);
        }
        let uncleared = code.parameter_count() + CLEARED_BLINDLY;
        if variables > uncleared {
            let [a, b] = [uncleared, variables].map(|index| Reg(index as i16 - locals as i16));
            this.out.emit_quietly(moves::op_clear_locals, Operands { a, b, ..Operands::default() }, &[]);
        }
        this.mark_loop_bodies();
        this.translate_all()?;
        Ok(this)
    }

    fn finish(self) -> Lowered {
        let handlers = self.handlers.iter().map(|entry| ExceptionHandler {
            covers: entry.start..entry.end,
            target: self.positions[entry.target as usize],
            target_offset: self.steps[entry.target as usize].offset,
            depth: entry.depth as usize,
            push_lasti: entry.push_lasti,
        });
        let (locals, above_locals, warm_up) = (self.locals, self.out.scratch.0 as usize + 1, self.warm_up);
        let (handlers, (words, sites)) = (handlers.collect(), self.out.finish(&self.positions));
        Lowered {
            words,
            sites,
            recent_sites: Default::default(),
            handlers,
            locals,
            above_locals,
            saved_registers: locals + self.deepest_yield,
            warm_up,
        }
    }

    /// The halves of a superinstruction share a probe.
    fn has_probe(&self, index: usize) -> bool {
        let is_second_half = index > 0 && self.steps[index - 1].offset == self.steps[index].offset;
        index >= self.start && self.steps[index].depth.is_some() && !is_second_half
    }

    /// Prepares the way between the forms, at the start of a step.
    fn note_crossing(&mut self, index: usize) {
        let position = self.out.position();
        match self.form {
            Form::Probed if self.has_probe(index) => {
                let operands = self.none();
                self.out.emit(observe::op_probe, operands, &[index as u64, u64::MAX]);
            }
            Form::FastWithSwitches => {
                // Of the steps that begin at one position, control is at the first, unless it has jumped to another.
                let earlier =
                    self.switches.pop_if(|last| last.position == position).filter(|_| !self.steps[index].is_target);
                let displaced = (observe::op_probe as Handler).into();
                self.switches.push(earlier.unwrap_or(Switch {
                    position,
                    step: index,
                    stack: self.out.stack.clone(),
                    displaced,
                    is_pinned: false.into(),
                }));
            }
            _ => {}
        }
    }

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

    fn translate_all(&mut self) -> Checked<()> {
        let mut falls_in = true;
        while let Some(&step) = self.steps.get(self.next) {
            self.next += 1;
            let Some(depth) = step.depth else { continue };
            if step.is_target {
                if falls_in {
                    self.out.materialise_all();
                }
                if self.out.position() == self.positions[0] && self.next > 1 {
                    // A switch at the entry must not be mistaken for one at the top of a loop.
                    self.jump(branches::op_jump, self.next - 1);
                }
                self.out.reset(depth as usize);
            }
            self.positions[self.next - 1] = self.out.position();
            self.out.offset = step.offset;
            self.note_crossing(self.next - 1);
            self.out
                .materialise_bottom(step.handler.map_or(0, |handler| self.handlers[handler as usize].depth as usize));
            // Instructions that push no temporary can take swapped ones where they are.
            use Opcode::{LoadConst, LoadFast, LoadSmallInt, PopTop, StoreAttr, StoreFast, StoreSubscr, Swap};
            if !matches!(
                step.opcode,
                StoreFast | StoreAttr | StoreSubscr | PopTop | Swap | LoadFast | LoadConst | LoadSmallInt
            ) {
                self.out.put_back_swapped();
            }
            self.place_gate(step);
            self.translate(step)?;
            falls_in = step.opcode.falls_through() && step.opcode != Opcode::ForIter;
        }
        Ok(())
    }

    fn note_landmark(&mut self) {
        if self.form == Form::FastWithSwitches {
            self.landmarks.push((self.next - 1, self.out.position()));
        }
    }

    fn place_gate(&mut self, step: Step) {
        let (index, flags) = (self.next - 1, self.code.flags);
        let is_delegating =
            || index > 0 && self.steps[index - 1].opcode == Opcode::YieldValue && self.steps[index - 1].arg != 0;
        let (kind, start) = match step.opcode {
            _ if self.warm_up == 0 => return,
            Opcode::JumpBackward => (GateKind::Loop, step.arg as usize),
            Opcode::Resume if flags.contains(CodeFlags::GENERATOR) && !is_delegating() => (GateKind::Resume, index + 1),
            _ if index == 0
                && !step.is_target
                && flags & (CodeFlags::OPTIMIZED | CodeFlags::RESUMABLE) == CodeFlags::OPTIMIZED =>
            {
                (GateKind::Call, 0)
            }
            _ => return,
        };
        self.out.materialise_all();
        if kind != GateKind::Call {
            self.note_landmark();
        }
        let operands = Operands { aux: kind as u8, ..self.none() };
        self.out.emit(tier::op_cold_gate, operands, &tier::gate_words(self.warm_up, start));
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

    fn translate(&mut self, step: Step) -> Checked<()> {
        let Step { opcode, arg, .. } = step;
        let count = arg as usize;
        if let Some((routine, consumed)) = self.routine_for(opcode, arg)? {
            let popped = opcode.popped(arg) as usize;
            let kept = popped.checked_sub(consumed.unwrap_or(popped)).ok_or("an operand is out of range")?;
            self.routine(routine, arg, popped, kept, opcode.pushed(arg) as usize > kept);
            return Ok(());
        }
        match opcode {
            Opcode::Nop | Opcode::NotTaken | Opcode::Resume => {}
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
                self.call_in_place(2, 0, calls::op_call_unpacking, None);
            }
            Opcode::GetIter if let Some(position) = self.upcoming_loop() => {
                self.out.materialise_top(1);
                let operands = Operands { b: position, ..self.one() };
                let operands = Operands { dst: self.out.push_temp(), ..operands };
                self.out.emit(iteration::op_start_loop, operands, &[]);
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
                let operands = Operands { aux: arg as u8, ..self.range(1) };
                self.out.drop_top(1);
                let operands = Operands { dst: self.out.push_temp(), ..operands };
                self.out.push_temp();
                self.out.emit(
                    attributes::op_load_special,
                    operands,
                    &[routines::load_special as Routine as usize as u64, arg.into()],
                );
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

    fn binary(&mut self, op: BinaryOp) {
        let takes_left_constant = op != BinaryOp::Subscr && !matches!(self.out.peek(1), Entry::Constant(_));
        let operands = Operands { aux: op as u8, ..if takes_left_constant { self.any_two() } else { self.two() } };
        let operands = self.with_result(operands);
        let handler =
            if op == BinaryOp::Subscr { items::get_item(operands.mode) } else { operators::binary(op, operands.mode) };
        self.out.emit(handler, operands, &[operands.constant]);
    }
}
