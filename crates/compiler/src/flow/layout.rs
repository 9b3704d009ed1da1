//! Settles the order of the blocks, and rewrites what the real instruction set cannot say.

use keelback_bytecode::Opcode::*;
use keelback_syntax::Span;

use super::{Block, Graph, Worklist};
use crate::instruction::{Instruction, NOWHERE};
use crate::tables::Slots;

impl Graph {
    /// Which blocks can be reached from `roots` without an exception.
    fn reachable_from(&self, roots: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut worklist = Worklist::new(self);
        roots.for_each(|root| worklist.push(root, ()));
        while let Some((block, ())) = worklist.pop() {
            for successor in self.fallthrough(block).into_iter().chain(self.blocks[block].jump_target()) {
                worklist.push(successor, ());
            }
        }
        worklist.seen
    }

    /// Moves the code that runs only after an exception out of the way of the rest.
    pub(super) fn move_handlers_to_end(&mut self) {
        if !self.blocks.iter().any(|block| block.is_handler) {
            return;
        }
        let count = self.blocks.len();
        let is_warm = self.reachable_from(0..1);
        let follows_handler = self.reachable_from((0..count).filter(|&block| self.blocks[block].is_handler));
        let (mut order, mut cold) = (Vec::with_capacity(count), Vec::new());
        for block in 0..count {
            if is_warm[block] || !follows_handler[block] {
                order.push(block);
                continue;
            }
            cold.push(block);
            if let Some(next) = self.fallthrough(block).filter(|&next| is_warm.get(next) == Some(&true)) {
                let code = vec![Instruction::new(JumpNoInterrupt, next as u32, NOWHERE)];
                cold.push(self.add_block(Block { code, predecessors: 1, ..Block::default() }));
            }
        }
        order.append(&mut cold);
        self.reorder(&order);
        self.remove_nops_and_jumps();
    }

    /// Spells out the jumps of `and` and `or`, which leave their operand on the stack.
    pub(super) fn expand_short_circuits(&mut self) {
        for block in &mut self.blocks {
            if let Some(jump) = block.code.last_mut().filter(|last| matches!(last.opcode, JumpIfFalse | JumpIfTrue)) {
                jump.opcode = if jump.opcode == JumpIfFalse { PopJumpIfFalse } else { PopJumpIfTrue };
                let test = [(Copy, 1), (ToBool, 0)].map(|(opcode, arg)| Instruction { opcode, arg, ..*jump });
                block.insert(block.code.len() - 1, &test);
            }
        }
    }

    pub(super) fn lower_pseudo_instructions(&mut self, slots: &Slots) {
        for instruction in self.instructions_mut() {
            match instruction.opcode {
                SetupFinally | SetupCleanup | SetupWith => instruction.erase(),
                StoreFastMaybeNull => instruction.opcode = StoreFast,
                LoadClosure => instruction.set(LoadFast, slots.resolve(instruction.arg)),
                MakeCell | LoadDeref | StoreDeref | DeleteDeref | LoadFromDictOrDeref => {
                    instruction.arg = slots.resolve(instruction.arg);
                }
                _ => {}
            }
        }
    }

    /// Sets up the closure and the cells, and for a generator or coroutine returns the object that runs the rest.
    pub(super) fn add_prologue(&mut self, slots: &Slots, resumable_at: Option<i32>) {
        let mut prologue = Vec::new();
        if slots.free_count() > 0 {
            prologue.push(Instruction::new(CopyFreeVars, slots.free_count(), NOWHERE));
        }
        prologue.extend(slots.cells().map(|slot| Instruction::new(MakeCell, slot, NOWHERE)));
        if let Some(line) = resumable_at {
            let span = Span { line, end_line: line, ..NOWHERE };
            prologue.extend([ReturnGenerator, PopTop].map(|opcode| Instruction::new(opcode, 0, span)));
        }
        self.blocks[0].insert(0, &prologue);
    }

    /// Makes every branch go forward, and follows it with the `NOT_TAKEN` that monitoring reports.
    pub(super) fn normalise_branches(&mut self) {
        let count = self.blocks.len();
        let mut order = Vec::with_capacity(count);
        for block in 0..count {
            order.push(block);
            let Some(branch) = self.blocks[block].code.last_mut() else { continue };
            let opposite = match branch.opcode {
                PopJumpIfFalse => PopJumpIfTrue,
                PopJumpIfTrue => PopJumpIfFalse,
                PopJumpIfNone => PopJumpIfNotNone,
                PopJumpIfNotNone => PopJumpIfNone,
                _ => continue,
            };
            let (target, not_taken) = (branch.arg, Instruction::new(NotTaken, 0, branch.span));
            if target as usize > block {
                let handler = self.blocks[block].vacated.pop().flatten();
                self.blocks[block].code.push(Instruction { handler, ..not_taken });
            } else {
                branch.set(opposite, block as u32 + 1);
                let code = vec![not_taken, Instruction::new(Jump, target, branch.span)];
                let entry_depth = self.blocks[target as usize].entry_depth;
                order.push(self.add_block(Block { code, entry_depth, ..Block::default() }));
            }
        }
        if order.len() > count {
            self.reorder(&order);
        }
    }
}
