//! The flow graph of one code object, and the passes that turn it into final code.
//!
//! Tools and books show CPython's bytecode, so the passes give exactly its result, in its order, even where another
//! would do as well. Blocks are always stored in layout order: a block falls through to the next index. A block that
//! loses its code stays behind, empty.

mod borrow;
mod cleanup;
mod depth;
mod fold;
mod handlers;
mod layout;
mod lines;
mod locals;
mod peephole;
mod swaps;

use keelback_bytecode::{Constant, Opcode};

use crate::Result;
use crate::instruction::{Instruction, Item};
use crate::tables::{Constants, Slots, Variables};

#[derive(Default)]
pub struct Block {
    pub code: Vec<Instruction>,
    /// The depth of the stack on entry, once known.
    pub entry_depth: Option<u32>,
    /// Whether this handler gets the raising instruction's offset below the exception.
    pub wants_lasti: bool,
    is_handler: bool,
    /// Whether something has ever jumped here.
    is_labelled: bool,
    predecessors: u32,
    /// The handlers that were in the places past the end of `code` before it shrank, nearest last.
    ///
    /// In CPython, a `NOT_TAKEN` that is appended keeps the handler that its place last had. That cannot matter to a
    /// program, as it never raises, but it decides where the exception table's ranges end.
    vacated: Vec<Option<u32>>,
}

impl Block {
    fn truncate(&mut self, len: usize) {
        self.vacated.extend(self.code.drain(len..).rev().map(|instruction| instruction.handler));
    }

    fn insert(&mut self, index: usize, instructions: &[Instruction]) {
        self.vacated.truncate(self.vacated.len().saturating_sub(instructions.len()));
        self.code.splice(index..index, instructions.iter().copied());
    }

    fn falls_through(&self) -> bool {
        self.code.last().is_none_or(|last| last.opcode.falls_through())
    }

    fn exits(&self) -> bool {
        self.code.last().is_some_and(|last| last.opcode.is_scope_exit())
    }

    fn has_line(&self) -> bool {
        self.code.iter().any(|instruction| instruction.line().is_some())
    }

    fn jump_target(&self) -> Option<usize> {
        self.code.last()?.jump_target()
    }

    fn unconditional_target(&self) -> Option<usize> {
        self.code.last().filter(|last| last.opcode.is_unconditional_jump())?.jump_target()
    }
}

pub struct Graph {
    pub blocks: Vec<Block>,
}

impl Graph {
    /// Splits `items`, which must end with a return, after each jump and exit and at each label that is used.
    pub fn new(items: &[Item], label_count: u32) -> Self {
        let mut used = vec![false; label_count as usize];
        for item in items {
            if let Item::Instruction(instruction) = item
                && let Some(label) = instruction.target()
            {
                used[label] = true;
            }
        }
        let mut block_of_label = vec![0; used.len()];
        let mut blocks = Vec::new();
        // Gathering a block's code here first lets it be allocated once, at its size.
        let mut code = Vec::new();
        let mut is_labelled = false;
        for item in items {
            let (ends_block, label) = match *item {
                Item::Instruction(instruction) => {
                    code.push(instruction);
                    (instruction.ends_block(), None)
                }
                Item::Label(label) if used[label.0 as usize] => (!code.is_empty(), Some(label)),
                Item::Label(_) => continue,
            };
            if ends_block {
                let mut block = Block { code: Vec::with_capacity(code.len() + 1), is_labelled, ..Block::default() };
                block.code.append(&mut code);
                blocks.push(block);
                is_labelled = false;
            }
            if let Some(label) = label {
                block_of_label[label.0 as usize] = blocks.len() as u32;
                is_labelled = true;
            }
        }
        let mut graph = Self { blocks };
        graph.retarget(&block_of_label);
        graph
    }

    /// Simplifies the code, and returns the constants that it still uses.
    pub fn optimise(&mut self, mut constants: Constants, variables: &Variables) -> Vec<Constant> {
        self.assign_handlers();
        self.inline_small_targets();
        self.remove_unreachable();
        self.resolve_lines();
        for block in &mut self.blocks {
            fold::constant_tests(&mut block.code, &mut constants);
        }
        for block in 0..self.blocks.len() {
            peephole::simplify(&mut self.blocks[block].code, &mut constants);
            self.thread_jump(block);
            swaps::simplify(&mut self.blocks[block].code);
        }
        self.remove_unused_pushes();
        self.remove_unreachable();
        self.remove_nops_and_jumps();
        let constants = self.remove_unused_constants(constants);
        self.check_unbound_loads(variables);
        self.pair_local_accesses();
        self.move_handlers_to_end();
        self.resolve_lines();
        constants
    }

    /// Adds the prologue and replaces the pseudo-instructions, except plain jumps. Returns the size of the stack.
    ///
    /// `resumable_at` is the first line of a generator or coroutine.
    pub fn finish(&mut self, slots: &Slots, resumable_at: Option<i32>) -> Result<u32> {
        self.expand_short_circuits();
        let stack_size = self.compute_depths()?;
        self.lower_pseudo_instructions(slots);
        self.add_prologue(slots, resumable_at);
        self.remove_nops_and_jumps();
        self.normalise_branches();
        self.borrow_locals();
        Ok(stack_size)
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.code)
    }

    /// The block that `block` falls into, if it does.
    fn fallthrough(&self, block: usize) -> Option<usize> {
        (self.blocks[block].falls_through() && block + 1 < self.blocks.len()).then_some(block + 1)
    }

    /// The first block from `start` on that has any code.
    fn first_with_code(&self, start: usize) -> Option<usize> {
        (start..self.blocks.len()).find(|&block| !self.blocks[block].code.is_empty())
    }

    /// Adds a block, which has no place in the layout until the next [`reorder`](Self::reorder).
    fn add_block(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    /// Lays the blocks out in this order, which names each of them once.
    fn reorder(&mut self, order: &[usize]) {
        let mut new_index = vec![0; order.len()];
        for (new, &old) in (0..).zip(order) {
            new_index[old] = new;
        }
        self.blocks = order.iter().map(|&old| std::mem::take(&mut self.blocks[old])).collect();
        self.retarget(&new_index);
    }

    fn retarget(&mut self, new_index: &[u32]) {
        let renumber = |block: &mut u32| *block = new_index[*block as usize];
        for block in &mut self.blocks {
            block.vacated.iter_mut().flatten().for_each(renumber);
            for instruction in &mut block.code {
                instruction.handler.iter_mut().for_each(renumber);
                if instruction.target().is_some() {
                    renumber(&mut instruction.arg);
                }
            }
        }
    }
}

fn opcode_at(code: &[Instruction], index: usize) -> Option<Opcode> {
    code.get(index).map(|instruction| instruction.opcode)
}

/// The blocks that a walk has yet to visit. Each enters at most once, with the state that first reached it.
struct Worklist<S> {
    seen: Vec<bool>,
    pending: Vec<(usize, S)>,
}

impl<S> Worklist<S> {
    fn new(graph: &Graph) -> Self {
        Self { seen: vec![false; graph.blocks.len()], pending: Vec::new() }
    }

    fn from_entry(graph: &Graph, state: S) -> Self {
        let mut worklist = Self::new(graph);
        worklist.push(0, state);
        worklist
    }

    fn push(&mut self, block: usize, state: S) {
        if !std::mem::replace(&mut self.seen[block], true) {
            self.pending.push((block, state));
        }
    }

    fn pop(&mut self) -> Option<(usize, S)> {
        self.pending.pop()
    }
}
