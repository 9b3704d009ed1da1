//! Passes that shorten jumps and take out what does nothing.

use keelback_bytecode::{Constant, Opcode};

use super::{Graph, Worklist};
use crate::instruction::Instruction;
use crate::tables::Constants;

/// An exit with at most this many instructions is copied over the jumps to it.
const SMALL_EXIT: usize = 4;

impl Graph {
    /// Replaces a jump by a copy of its target, if that is a small exit or has no line of its own.
    pub(super) fn inline_small_targets(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 0..self.blocks.len() {
                let Some(target) = self.blocks[block].unconditional_target() else { continue };
                let target = &self.blocks[target];
                let is_anonymous = !target.falls_through() && !target.has_line();
                if !(is_anonymous || target.exits() && target.code.len() <= SMALL_EXIT) {
                    continue;
                }
                let mut copy = target.code.clone();
                let code = &mut self.blocks[block].code;
                if let (Some(jump), Some(last)) = (code.last_mut(), copy.last_mut()) {
                    // A loop must keep its check for interrupts.
                    if jump.opcode == Opcode::Jump && last.opcode == Opcode::JumpNoInterrupt {
                        last.opcode = Opcode::Jump;
                    }
                    jump.erase();
                }
                code.append(&mut copy);
                changed = true;
            }
        }
    }

    /// Empties the blocks that cannot run, and counts the ways into the others.
    pub(super) fn remove_unreachable(&mut self) {
        let mut predecessors = vec![0; self.blocks.len()];
        predecessors[0] = 1;
        let mut worklist = Worklist::from_entry(self, ());
        while let Some((block, ())) = worklist.pop() {
            let targets = self.blocks[block].code.iter().filter_map(Instruction::target);
            for successor in targets.chain(self.fallthrough(block)) {
                predecessors[successor] += 1;
                worklist.push(successor, ());
            }
        }
        for (block, count) in self.blocks.iter_mut().zip(predecessors) {
            block.predecessors = count;
            if count == 0 {
                block.code.clear();
                block.is_handler = false;
            }
        }
    }

    /// Points the jump that ends `block` past any jumps that it lands on.
    pub(super) fn thread_jump(&mut self, block: usize) {
        use Opcode::*;
        // Following more jumps than there are blocks means going round an empty loop.
        for _ in 0..self.blocks.len() {
            let Some(target) = self.blocks[block].jump_target() else { return };
            let Some(&second) = self.blocks[target].code.first() else { return };
            let code = &mut self.blocks[block].code;
            let Some(first) = code.last_mut() else { return };
            let opcode = match (first.opcode, second.opcode) {
                (JumpIfFalse, JumpIfTrue) | (JumpIfTrue, JumpIfFalse) => {
                    first.arg += 1;
                    continue;
                }
                (JumpNoInterrupt, Jump) => Jump,
                (Jump | JumpNoInterrupt, Jump | JumpNoInterrupt)
                | (PopJumpIfFalse | PopJumpIfTrue | PopJumpIfNone | PopJumpIfNotNone, Jump)
                | (JumpIfFalse, Jump | JumpIfFalse)
                | (JumpIfTrue, Jump | JumpIfTrue) => first.opcode,
                _ => return,
            };
            if first.arg == second.arg {
                return;
            }
            first.erase();
            code.push(Instruction::new(opcode, second.arg, second.span));
        }
    }

    /// Takes out the `NOP`s of a block whose lines show without them, and tells whether there were any.
    fn remove_nops_in(&mut self, block: usize) -> bool {
        let Some(first_nop) = self.blocks[block].code.iter().position(Instruction::is_nop) else { return false };
        let mut code = std::mem::take(&mut self.blocks[block].code);
        let mut kept = first_nop;
        for index in first_nop..code.len() {
            let instruction = code[index];
            let line = instruction.line();
            let is_redundant = instruction.is_nop()
                && (line.is_none()
                    || code[..kept].last().is_some_and(|previous| previous.line() == line)
                    || match code.get_mut(index + 1) {
                        Some(next) if next.line().is_none() => {
                            next.span = instruction.span;
                            true
                        }
                        Some(next) => next.line() == line,
                        None => self.first_line_from(block + 1) == line,
                    });
            if !is_redundant {
                code[kept] = instruction;
                kept += 1;
            }
        }
        let removed = kept < code.len();
        self.blocks[block].code = code;
        self.blocks[block].truncate(kept);
        removed
    }

    fn first_line_from(&self, block: usize) -> Option<i32> {
        let code = &self.blocks[self.first_with_code(block)?].code;
        code.iter().find(|instruction| !instruction.is_nop() || instruction.line().is_some())?.line()
    }

    pub(super) fn remove_nops(&mut self) -> bool {
        (0..self.blocks.len()).fold(false, |removed, block| self.remove_nops_in(block) | removed)
    }

    /// Erases the jumps to the very next instruction, and tells whether there were any.
    fn remove_empty_jumps(&mut self) -> bool {
        let mut removed = false;
        for block in 0..self.blocks.len() {
            if let Some(target) = self.blocks[block].unconditional_target()
                && self.first_with_code(target) == self.first_with_code(block + 1)
                && let Some(jump) = self.blocks[block].code.last_mut()
            {
                jump.erase();
                removed = true;
            }
        }
        removed
    }

    pub(super) fn remove_nops_and_jumps(&mut self) {
        while self.remove_nops() | self.remove_empty_jumps() {}
    }

    /// Takes out each constant or copy that is popped at once.
    pub(super) fn remove_unused_pushes(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            // The push that ran last, as its block and index. A pair can span blocks that nothing jumps between.
            let mut push: Option<(usize, usize)> = None;
            for block in 0..self.blocks.len() {
                self.remove_nops_in(block);
                push = push.filter(|_| !self.blocks[block].is_labelled);
                for index in 0..self.blocks[block].code.len() {
                    let instruction = self.blocks[block].code[index];
                    if let (Some((push_block, push_index)), Opcode::PopTop) = (push, instruction.opcode) {
                        self.blocks[push_block].code[push_index].erase();
                        self.blocks[block].code[index].erase();
                        changed = true;
                    }
                    let is_pure = matches!(instruction.opcode, Opcode::LoadConst | Opcode::LoadSmallInt);
                    push = (is_pure || instruction.is(Opcode::Copy, 1)).then_some((block, index));
                }
            }
        }
    }

    /// The constants that the code loads, renumbered. The first always stays, since it may be the docstring.
    pub(super) fn remove_unused_constants(&mut self, constants: Constants) -> Vec<Constant> {
        let mut used: Vec<bool> = (0..constants.len()).map(|index| index == 0).collect();
        for load in self.instructions_mut().filter(|instruction| instruction.opcode.has_const()) {
            used[load.arg as usize] = true;
        }
        let mut kept = Vec::with_capacity(used.len());
        let renumber = |(constant, used): (Constant, bool)| {
            let index = kept.len() as u32;
            kept.extend(used.then_some(constant));
            index
        };
        let new_index: Vec<u32> = constants.into_values().zip(used).map(renumber).collect();
        for load in self.instructions_mut().filter(|instruction| instruction.opcode.has_const()) {
            load.arg = new_index[load.arg as usize];
        }
        kept
    }
}
