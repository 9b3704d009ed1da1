//! Which instructions of a code object can give which events.

use keelback_bytecode::{Instruction, Opcode, decode, exceptions, locations};
use keelback_core::Code;

use super::Event;

/// A jump or a branch, between the offsets that tools are told.
#[derive(Clone, Copy)]
pub struct Leap {
    pub event: Event,
    pub from: u32,
    pub to: u32,
}

pub struct Landmark {
    pub instruction: Instruction,
    pub line: Option<i32>,
    /// Getting here from another line is an event.
    pub may_start_line: bool,
    pub leap: Option<Leap>,
    /// The `FOR_ITER` whose body begins here.
    pub loop_top: Option<u32>,
}

pub struct Landmarks {
    pub all: Vec<Landmark>,
    /// For each code unit, the index of the instruction that it is part of.
    indices: Vec<u32>,
}

impl Landmarks {
    pub fn of(code: &Code) -> Self {
        let lines: Vec<_> =
            locations::positions(code.line_table.as_slice(), code.first_line).map(|at| at.line).collect();
        let mut this = Self { all: Vec::new(), indices: Vec::new() };
        for instruction in decode(code.bytecode.as_slice()).map_while(Result::ok) {
            let line = lines.get(instruction.offset as usize).copied().flatten();
            this.indices.resize(instruction.next as usize, this.all.len() as u32);
            this.all.push(Landmark { instruction, line, may_start_line: false, leap: None, loop_top: None });
        }
        this.mark_lines(code);
        (0..this.all.len()).for_each(|index| this.mark_leap(index));
        this
    }

    pub fn index(&self, offset: u32) -> Option<usize> {
        self.indices.get(offset as usize).map(|&index| index as usize)
    }

    pub fn at(&self, offset: u32) -> Option<&Landmark> {
        self.all.get(self.index(offset)?)
    }

    fn at_mut(&mut self, offset: u32) -> Option<&mut Landmark> {
        self.index(offset).map(|index| &mut self.all[index])
    }

    /// A line can start where it differs from that of the instruction before, and wherever control can jump to.
    fn mark_lines(&mut self, code: &Code) {
        use Opcode::{EndAsyncFor, EndFor, EndSend, ForIter, PopIter, Resume, Send};
        let is_silent = |opcode| matches!(opcode, EndAsyncFor | EndFor | EndSend | PopIter | Resume);
        let mut line = None;
        let body = self.all.iter_mut().skip_while(|each| each.instruction.opcode != Resume);
        for each in body.filter(|each| !is_silent(each.instruction.opcode)) {
            each.may_start_line = std::mem::replace(&mut line, each.line) != each.line && each.line.is_some();
        }
        let jumps = self.all.iter().filter_map(|Landmark { instruction, .. }| {
            Some(instruction.jump_target()? + u32::from(matches!(instruction.opcode, ForIter | Send)))
        });
        let handlers = exceptions::decode(code.exception_table.as_slice()).map(|entry| entry.target);
        for target in jumps.chain(handlers).collect::<Vec<_>>() {
            if let Some(target) = self.at_mut(target).filter(|target| !is_silent(target.instruction.opcode)) {
                target.may_start_line = target.line.is_some();
            }
        }
    }

    fn mark_leap(&mut self, index: usize) {
        let instruction = self.all[index].instruction;
        let Instruction { offset, next, arg, .. } = instruction;
        let target = instruction.jump_target().unwrap_or(next);
        let (place, event, from, to) = match instruction.opcode {
            Opcode::JumpForward | Opcode::JumpBackward => (offset, Event::Jump, offset, target),
            Opcode::PopJumpIfTrue | Opcode::PopJumpIfFalse | Opcode::PopJumpIfNone | Opcode::PopJumpIfNotNone => {
                (offset, Event::BranchRight, offset, target)
            }
            Opcode::NotTaken => (offset, Event::BranchLeft, self.all[index.saturating_sub(1)].instruction.offset, next),
            Opcode::EndAsyncFor => (offset, Event::BranchRight, next.saturating_sub(arg), next),
            Opcode::ForIter => {
                self.at_mut(next).into_iter().for_each(|body| body.loop_top = Some(offset));
                // A loop that ends skips `END_FOR`, and is reported by the `POP_ITER` after it.
                (target.saturating_add(1), Event::BranchRight, offset, target.saturating_add(2))
            }
            _ => return,
        };
        self.at_mut(place).into_iter().for_each(|place| place.leap = Some(Leap { event, from, to }));
    }
}
