//! The instructions that test, jump, suspend or return.

use super::*;
use crate::interpreter::generator;
use crate::interpreter::op::OP_WORDS;

/// The `FOR_ITER` that is the only user of the iterator that a step makes.
fn loop_after(steps: &[Step], maker: usize) -> Option<usize> {
    use Opcode::{BuildList, BuildMap, BuildSet, ForIter, LoadFastAndClear, MakeCell, Swap};
    let is_set_up = |step: &Step| {
        matches!(step.opcode, LoadFastAndClear | MakeCell | Swap)
            || matches!(step.opcode, BuildList | BuildSet | BuildMap) && step.arg == 0
    };
    let user = (maker + 1..steps.len()).find(|&index| !is_set_up(&steps[index]))?;
    (steps[user].opcode == ForIter && steps[user].depth.is_some()).then_some(user)
}

/// A generator expression's outermost loop takes an iterator that was made elsewhere.
fn may_loop_in_place(steps: &[Step], top: usize) -> bool {
    top == 0 || steps[top - 1].opcode != Opcode::LoadFast
}

/// The depths of the stack at which there are loops. Each has a hidden local, after the code's variables.
pub(super) fn loop_depths(steps: &[Step]) -> Vec<u32> {
    let mut depths: Vec<_> =
        steps.iter().filter(|step| step.opcode == Opcode::ForIter).filter_map(|step| step.depth).collect();
    depths.sort_unstable();
    depths.dedup();
    depths
}

/// The index of the hidden local that a `GET_ITER` or a `FOR_ITER` uses for a list or a tuple, if it does.
pub fn loop_position(code: &Code, steps: &[Step], index: usize) -> Option<usize> {
    let is_top = steps[index].opcode == Opcode::ForIter;
    let top = if is_top { may_loop_in_place(steps, index).then_some(index) } else { loop_after(steps, index) }?;
    Some(code.local_names.len() + loop_depths(steps).partition_point(|&depth| Some(depth) < steps[top].depth))
}

impl Translator<'_> {
    /// The instructions that test, jump, suspend or return.
    pub(super) fn control(&mut self, step: Step) -> Checked<()> {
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
            Opcode::ContainsOp => self.condition(2, arg == 0, 0, self.upcoming_branch(), branches::membership),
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
            Opcode::JumpBackward if self.steps[arg as usize].opcode == Opcode::ForIter && self.form != Form::Probed => {
                self.loop_step(arg as usize)?
            }
            Opcode::JumpBackward => self.jump(branches::op_loop, arg as usize),
            Opcode::JumpForward | Opcode::JumpBackwardNoInterrupt => self.jump(branches::op_jump, arg as usize),
            Opcode::ForIter => {
                self.loop_step(self.next - 1)?;
                self.next = self.loop_body(self.next - 1);
            }
            Opcode::Send => {
                self.out.materialise_all();
                let operands = self.range(2);
                self.out.emit(delegation::op_send, Operands { dst: Reg(operands.a.0 + 1), ..operands }, &[arg.into()]);
                self.out.jumps_from(0, 1);
            }
            Opcode::ReturnGenerator if self.form != Form::Probed && self.code.flags.contains(CodeFlags::COROUTINE) => {
                self.suspend(delegation::op_start_coroutine, Operands::default())
            }
            Opcode::ReturnGenerator => self.suspend(returns::op_return_generator, Operands::default()),
            Opcode::YieldValue => {
                self.out.materialise_bottom(self.out.stack.len() - 1);
                let is_bare = self.steps.get(self.next).is_some_and(|resume| {
                    resume.opcode == Opcode::Resume && resume.arg & keelback_bytecode::ResumePoint::OUTSIDE_TRY != 0
                });
                let aux = match arg {
                    0 if is_bare && self.code.flags.contains(CodeFlags::GENERATOR) => generator::NOTHING_TO_CLEAN_UP,
                    0 => 0,
                    _ if self.only_relays() => generator::DELEGATES | generator::RELAYS,
                    _ => generator::DELEGATES,
                };
                let operands = Operands { aux, ..self.one() };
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
                    returns::finish_with(operands.mode)
                } else {
                    returns::return_value(self.locals, operands.mode)
                };
                self.out.emit(handler, operands, &[operands.constant][..usize::from(operands.mode == mode::A_CONST)]);
            }
            _ => return Err("there is an instruction that only an interpreter may make"),
        }
        Ok(())
    }

    /// Puts a shortcut to the `SEND` before an `await`'s routine.
    pub(super) fn before_await(&mut self) {
        let Some(&[none, send]) = self.steps[self.next..].first_chunk() else { return };
        let is_none = none.opcode == Opcode::LoadConst
            && self.code.constants.items().get(none.arg as usize).is_some_and(Value::is_none);
        if self.form != Form::Probed && is_none && send.opcode == Opcode::Send && send.is_target {
            self.out.materialise_all();
            let operands = self.range(1);
            self.out.emit(delegation::op_await, operands, &[self.next as u64 + 1]);
            self.out.jumps_from(0, 1);
        }
    }

    /// Whether the yield being translated comes straight after a `SEND`, and leads straight back to it.
    fn only_relays(&self) -> bool {
        let Some(at) = self.next.checked_sub(2) else { return false };
        let Some([send, this, resume, back]) = self.steps[at..].first_chunk() else { return false };
        self.form != Form::Probed
            && [send.opcode, resume.opcode, back.opcode]
                == [Opcode::Send, Opcode::Resume, Opcode::JumpBackwardNoInterrupt]
            && back.arg as usize == at
            && !this.is_target
            && self.out.position() == self.positions[at] + (OP_WORDS + delegation::SEND_WORDS) as u32
    }

    pub(super) fn jump(&mut self, handler: Handler, target: usize) {
        self.out.materialise_all();
        let operands = self.none();
        self.out.emit(handler, operands, &[target as u64]);
        self.out.jumps_from(0, 1);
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

    /// The step after a loop's own, and after the store of its variable if that is part of it.
    pub(super) fn loop_body(&self, top: usize) -> usize {
        let store = self.steps[top + 1];
        top + 1 + usize::from(store.opcode == Opcode::StoreFast && !store.is_target)
    }

    pub(super) fn mark_loop_bodies(&mut self) {
        for top in 0..self.steps.len() {
            if self.steps[top].opcode == Opcode::ForIter && self.steps[top].depth.is_some() {
                let body = self.loop_body(top);
                self.steps[body].is_target = true;
            }
        }
    }

    /// The hidden local that counts for the loop whose `FOR_ITER` is this step.
    fn loop_position(&self, step: &Step) -> Reg {
        let index = self.loop_depths.partition_point(|&depth| Some(depth) < step.depth);
        Reg((self.code.local_names.len() + index) as i16 - self.locals as i16)
    }

    /// `loop_position`, if a loop or a comprehension is all that will use the iterator being made.
    pub(super) fn upcoming_loop(&self) -> Option<Reg> {
        Some(self.loop_position(&self.steps[loop_after(&self.steps, self.next - 1)?]))
    }

    /// One step of the loop whose `FOR_ITER` is at `top`.
    fn loop_step(&mut self, top: usize) -> Checked<()> {
        let (step, body) = (self.steps[top], self.loop_body(top));
        self.out.materialise_all();
        self.out.offset = step.offset;
        let is_in_place = may_loop_in_place(&self.steps, top);
        let operands = Operands { b: self.loop_position(&step), aux: is_in_place.into(), ..self.range(1) };
        let operands = match body - top {
            1 => Operands { dst: Reg::temp(self.out.stack.len()), ..operands },
            _ => Operands { dst: self.local(self.steps[top + 1].arg)?, ..operands }.with(mode::TO_LOCAL),
        };
        let handler = if self.form == Form::Probed { iteration::op_step_watched } else { iteration::op_step_slowly };
        self.out.emit(handler, operands, &[body as u64, step.arg.into()]);
        self.out.jumps_from(iteration::BODY, 2);
        self.out.jumps_from(iteration::EXIT, 2);
        Ok(())
    }

    /// An exception thrown in at this instruction finds the value that was sent already on the stack.
    fn suspend(&mut self, handler: Handler, operands: Operands) {
        self.deepest_yield = self.deepest_yield.max(self.out.stack.len());
        let operands = Operands { dst: self.out.push_temp(), ..operands }.counting(self.locals);
        self.out.note_live();
        self.note_landmark();
        self.out.emit(handler, operands, &[]);
    }
}
