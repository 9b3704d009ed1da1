//! Finds the loads of locals that can borrow the variable's reference: `LOAD_FAST_BORROW`.
//!
//! A load can borrow if its value is used up within the block, before the variable changes, and is not itself stored
//! in a local. Handlers are left as they are.

use keelback_bytecode::Opcode::*;

use super::{Graph, Worklist};
use crate::instruction::Instruction;

/// What is known of a value on the stack.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// The index of the instruction that pushed it, if that is in this block.
    producer: Option<usize>,
    /// The local that it was loaded from.
    local: Option<u32>,
}

/// Runs one block over a stack of [`Entry`].
#[derive(Default)]
struct Simulation {
    stack: Vec<Entry>,
    /// For each instruction, whether what it pushes needs a reference of its own.
    must_own: Vec<bool>,
}

impl Simulation {
    fn run(&mut self, code: &[Instruction], entry_depth: u32) {
        self.stack.clear();
        self.stack.resize(entry_depth as usize, Entry::default());
        self.must_own.clear();
        self.must_own.resize(code.len(), false);
        for (index, instruction) in code.iter().enumerate() {
            self.step(index, instruction);
        }
        for producer in self.stack.iter().filter_map(|entry| entry.producer) {
            self.must_own[producer] = true;
        }
    }

    fn pop(&mut self) -> Entry {
        self.stack.pop().unwrap_or_default()
    }

    fn discard(&mut self, count: u64) {
        self.stack.truncate(self.stack.len().saturating_sub(count as usize));
    }

    fn load(&mut self, index: usize, local: u32) {
        self.stack.push(Entry { producer: Some(index), local: Some(local) });
    }

    fn overwrite(&mut self, local: u32) {
        for producer in self.stack.iter().filter(|entry| entry.local == Some(local)).filter_map(|entry| entry.producer)
        {
            self.must_own[producer] = true;
        }
    }

    fn store(&mut self, local: u32) {
        if let Some(producer) = self.pop().producer {
            self.must_own[producer] = true;
        }
        self.overwrite(local);
    }

    fn step(&mut self, index: usize, &Instruction { opcode, arg, .. }: &Instruction) {
        let result = Entry { producer: Some(index), local: None };
        let (high, low) = (arg >> 4, arg & 15);
        match opcode {
            LoadFast => self.load(index, arg),
            LoadFastLoadFast => {
                self.load(index, high);
                self.load(index, low);
            }
            LoadFastAndClear => {
                self.overwrite(arg);
                self.load(index, arg);
            }
            DeleteFast => self.overwrite(arg),
            StoreFast => self.store(arg),
            StoreFastLoadFast => {
                self.store(high);
                self.load(index, low);
            }
            StoreFastStoreFast => {
                self.store(high);
                self.store(low);
            }
            Copy | Swap => {
                let Some(deep) = self.stack.len().checked_sub(arg as usize) else { return };
                let top = self.stack.len() - 1;
                if opcode == Copy { self.stack.push(self.stack[deep]) } else { self.stack.swap(deep, top) }
            }
            // These may give back the operand itself.
            FormatSimple | GetYieldFromIter => {}
            // These leave their operands. CPython credits the result to the block's first instruction, so we do too.
            GetAnext | GetLen | ImportFrom | MatchKeys | MatchMapping | MatchSequence | WithExceptStart => {
                self.stack.push(Entry { producer: Some(0), local: None });
            }
            DictMerge | DictUpdate | ListAppend | ListExtend | MapAdd | Reraise | SetAdd | SetUpdate => {
                self.discard(opcode.popped(arg) - opcode.pushed(arg));
            }
            EndSend | SetFunctionAttribute => {
                let top = self.pop();
                self.discard(1);
                self.stack.push(top);
            }
            CheckExcMatch | Send => {
                self.discard(1);
                self.stack.push(result);
            }
            ForIter => self.stack.push(result),
            // Loading a method leaves the receiver above it.
            LoadAttr | LoadSuperAttr | LoadSpecial | PushExcInfo => {
                let receiver = self.pop();
                self.discard(opcode.popped(arg) - 1);
                self.stack.push(result);
                self.stack.extend((opcode.pushed(arg) == 2).then_some(receiver));
            }
            _ => {
                self.discard(opcode.popped(arg));
                self.stack.extend(std::iter::repeat_n(result, opcode.pushed(arg) as usize));
            }
        }
    }
}

impl Graph {
    pub(super) fn borrow_locals(&mut self) {
        let mut simulation = Simulation::default();
        let mut worklist = Worklist::from_entry(self, ());
        while let Some((index, ())) = worklist.pop() {
            // CPython's walk ends at an empty block, which leaves the loads beyond it as they are.
            let next = self.fallthrough(index).filter(|_| !self.blocks[index].code.is_empty());
            let block = &mut self.blocks[index];
            for successor in block.code.iter().filter_map(Instruction::target).chain(next) {
                worklist.push(successor, ());
            }
            simulation.run(&block.code, block.entry_depth.unwrap_or(0));
            for (instruction, must_own) in block.code.iter_mut().zip(&simulation.must_own) {
                match (instruction.opcode, must_own) {
                    (LoadFast, false) => instruction.opcode = LoadFastBorrow,
                    (LoadFastLoadFast, false) => instruction.opcode = LoadFastBorrowLoadFastBorrow,
                    _ => {}
                }
            }
        }
    }
}
