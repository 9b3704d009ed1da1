//! Gives positions to the instructions that the compiler made up.
//!
//! A frame's line must be right after it exits and wherever it can be interrupted (PEP 626). So a made-up block that
//! does either is copied for each jump to it, and every copy takes the position of its one predecessor.

use keelback_bytecode::Opcode;
use keelback_syntax::Span;

use super::{Block, Graph};
use crate::instruction::{Instruction, NOWHERE};

impl Block {
    fn needs_line(&self) -> bool {
        let polls = |instruction: &Instruction| {
            matches!(instruction.opcode, Opcode::Jump | Opcode::Call | Opcode::CallFunctionEx | Opcode::Resume)
        };
        !self.has_line() && (self.exits() || self.code.iter().any(polls))
    }

    /// Offers a position to the block's first instruction, if there is one way in.
    fn inherit(&mut self, span: Span) {
        if let (1, Some(first)) = (self.predecessors, self.code.first_mut())
            && first.span.line == NOWHERE.line
        {
            first.span = span;
        }
    }
}

impl Graph {
    pub(super) fn resolve_lines(&mut self) {
        self.duplicate_shared_exits();
        for block in 0..self.blocks.len() {
            if let Some(next) = self.fallthrough(block)
                && let Some(&last) = self.blocks[block].code.last()
                && self.blocks[next].needs_line()
            {
                self.blocks[next].code[0].span = last.span;
            }
        }
        for block in 0..self.blocks.len() {
            self.propagate_from(block);
        }
    }

    fn duplicate_shared_exits(&mut self) {
        let count = self.blocks.len();
        // The copies of a block go right after it, the newest first.
        let mut copies = vec![Vec::new(); count];
        for original in 0..count {
            self.duplicate_target_of(original, &mut copies);
            for index in (0..copies[original].len()).rev() {
                self.duplicate_target_of(copies[original][index], &mut copies);
            }
        }
        if self.blocks.len() > count {
            let with_copies =
                |(original, copies): (usize, Vec<usize>)| [original].into_iter().chain(copies.into_iter().rev());
            self.reorder(&copies.into_iter().enumerate().flat_map(with_copies).collect::<Vec<_>>());
        }
    }

    fn duplicate_target_of(&mut self, block: usize, copies: &mut [Vec<usize>]) {
        let Some(target) = self.blocks[block].jump_target().and_then(|target| self.first_with_code(target)) else {
            return;
        };
        let shared = &mut self.blocks[target];
        if shared.predecessors <= 1 || shared.falls_through() || !shared.needs_line() {
            return;
        }
        shared.predecessors -= 1;
        let mut code = shared.code.clone();
        let copy = self.blocks.len();
        if let Some(jump) = self.blocks[block].code.last_mut() {
            code[0].span = jump.span;
            jump.arg = copy as u32;
        }
        copies[target].push(self.add_block(Block { code, predecessors: 1, is_labelled: true, ..Block::default() }));
    }

    fn propagate_from(&mut self, block: usize) {
        if self.blocks[block].code.is_empty() {
            return;
        }
        let mut span = NOWHERE;
        for instruction in &mut self.blocks[block].code {
            if instruction.span.line == NOWHERE.line {
                instruction.span = span;
            }
            span = instruction.span;
        }
        if let Some(next) = self.fallthrough(block) {
            self.blocks[next].inherit(span);
        }
        if let Some(target) = self.blocks[block].jump_target() {
            let is_passage = |block: &Block| block.code.is_empty() && block.predecessors == 1;
            if let Some(target) = self.blocks[target..].iter_mut().find(|block| !is_passage(block)) {
                target.inherit(span);
            }
        }
    }
}
