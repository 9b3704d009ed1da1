//! From finished blocks to bytes: the code itself, and its location and exception tables.

use keelback_bytecode::locations::{self, Position};
use keelback_bytecode::{Opcode, encode, encoded_len, exceptions};
use keelback_syntax::Span;

use crate::flow::Block;
use crate::instruction::{AS_NEXT, Instruction, NOWHERE};

/// `END_ASYNC_FOR` targets its loop's `SEND`, but its argument names the place this many code units later.
const SEND_LOOP_LEN: u32 = 5;

/// The code in its final order, with real opcodes and arguments.
pub struct Assembly<'a> {
    blocks: &'a [Block],
    instructions: Vec<Instruction>,
    /// The index of each block's first instruction.
    block_starts: Vec<usize>,
    /// Where each instruction starts, followed by where the last one ends.
    offsets: Vec<u32>,
}

impl<'a> Assembly<'a> {
    pub fn new(blocks: &'a [Block]) -> Self {
        let mut instructions = Vec::with_capacity(blocks.iter().map(|block| block.code.len()).sum());
        let mut block_starts = Vec::with_capacity(blocks.len());
        for block in blocks {
            block_starts.push(instructions.len());
            instructions.extend_from_slice(&block.code);
        }
        let offsets = vec![0; instructions.len() + 1];
        let mut assembly = Self { blocks, instructions, block_starts, offsets };
        assembly.resolve_jumps();
        assembly.resolve_spans();
        assembly
    }

    fn resolve_jumps(&mut self) {
        let mut jumps = Vec::new();
        for (index, instruction) in self.instructions.iter_mut().enumerate() {
            let Some(block) = instruction.jump_target() else { continue };
            let target = self.block_starts[block];
            let opcode = match instruction.opcode {
                Opcode::Jump | Opcode::JumpNoInterrupt if target > index => Opcode::JumpForward,
                Opcode::Jump => Opcode::JumpBackward,
                Opcode::JumpNoInterrupt => Opcode::JumpBackwardNoInterrupt,
                other => other,
            };
            // CPython's first guess, which decides the rare jump that could fit with or without a prefix.
            instruction.set(opcode, target as u32);
            jumps.push((index, target));
        }
        // A jump that gains or loses a prefix changes the length of the jumps across it.
        let mut settled = false;
        while !settled {
            for (index, instruction) in self.instructions.iter().enumerate() {
                self.offsets[index + 1] = self.offsets[index] + encoded_len(instruction.opcode, instruction.arg);
            }
            settled = true;
            for &(index, target) in &jumps {
                let (start, end, jump) = (self.offsets[index], self.offsets[index + 1], &mut self.instructions[index]);
                let skipped = if jump.opcode == Opcode::EndAsyncFor { SEND_LOOP_LEN } else { 0 };
                jump.arg = end.abs_diff(self.offsets[target] + skipped);
                settled &= encoded_len(jump.opcode, jump.arg) == end - start;
            }
        }
    }

    fn resolve_spans(&mut self) {
        let mut following = NOWHERE;
        for instruction in self.instructions.iter_mut().rev() {
            if instruction.span == AS_NEXT {
                instruction.span = if instruction.ends_block() { NOWHERE } else { following };
            }
            following = instruction.span;
        }
    }

    pub fn code(&self) -> Vec<u8> {
        let mut code = Vec::with_capacity(2 * self.offsets[self.instructions.len()] as usize);
        for instruction in &self.instructions {
            encode(&mut code, instruction.opcode, instruction.arg);
        }
        code
    }

    /// The longest runs of instructions that agree on `key`: its value, and where the run starts and ends.
    fn runs<K: PartialEq>(&self, key: fn(&Instruction) -> K) -> impl Iterator<Item = (K, u32, u32)> {
        let mut end = 0;
        self.instructions.chunk_by(move |a, b| key(a) == key(b)).map(move |run| {
            end += run.len();
            (key(&run[0]), self.offsets[end - run.len()], self.offsets[end])
        })
    }

    pub fn line_table(&self, first_line: i32) -> Vec<u8> {
        let mut table = locations::Encoder::new(first_line);
        for (span, start, end) in self.runs(|instruction| instruction.span) {
            table.push(position(span), end - start);
        }
        table.finish()
    }

    pub fn exception_table(&self) -> Vec<u8> {
        let mut table = Vec::new();
        for (handler, start, end) in self.runs(|instruction| instruction.handler) {
            let Some(handler) = handler.map(|block| block as usize) else { continue };
            let Block { entry_depth, wants_lasti: push_lasti, .. } = self.blocks[handler];
            let target = self.offsets[self.block_starts[handler]];
            let depth = entry_depth.unwrap_or(0).saturating_sub(1 + u32::from(push_lasti));
            exceptions::encode(&mut table, exceptions::Entry { start, end, target, depth, push_lasti });
        }
        table
    }
}

fn position(span: Span) -> Position {
    let line = |number: i32| (number >= 0).then_some(number);
    let column = |number: i32| u32::try_from(number).ok();
    Position {
        line: line(span.line),
        end_line: line(span.end_line),
        column: column(span.column),
        end_column: column(span.end_column),
    }
}
