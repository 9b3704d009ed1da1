//! Finds the loads of locals that may be unbound. Only those need `LOAD_FAST_CHECK`.

use keelback_bytecode::Opcode;

use super::Graph;
use crate::instruction::Instruction;
use crate::tables::Variables;

/// This many locals are followed from block to block, in one word. Doing so for all could take quadratic time.
const TRACKED: u32 = u64::BITS;

/// Whether the instruction's local is bound after it. `None` if it does not touch one.
fn binds(instruction: &Instruction) -> Option<bool> {
    match instruction.opcode {
        Opcode::StoreFast | Opcode::LoadFast | Opcode::LoadFastCheck => Some(true),
        Opcode::DeleteFast | Opcode::LoadFastAndClear | Opcode::StoreFastMaybeNull => Some(false),
        _ => None,
    }
}

fn check_if_load(instruction: &mut Instruction) {
    if instruction.opcode == Opcode::LoadFast {
        instruction.opcode = Opcode::LoadFastCheck;
    }
}

impl Graph {
    pub(super) fn check_unbound_loads(&mut self, variables: &Variables) {
        let count = variables.locals.len();
        if count > TRACKED as usize {
            self.check_untracked_loads(count);
        }
        if count > 0 {
            let first = |count: usize| !u64::MAX.unbounded_shl(count as u32);
            self.check_tracked_loads(first(count) & !first(variables.parameter_count));
        }
    }

    fn check_tracked_loads(&mut self, unbound_on_entry: u64) {
        // For each block, the locals that may be unbound when it starts.
        let mut unbound_at = vec![0; self.blocks.len()];
        unbound_at[0] = unbound_on_entry;
        let mut is_pending = vec![true; self.blocks.len()];
        let mut pending: Vec<usize> = (0..self.blocks.len()).rev().collect();
        while let Some(block) = pending.pop() {
            is_pending[block] = false;
            let mut unbound = unbound_at[block];
            let mut flow_to = |successor: usize, unbound: u64| {
                if unbound & !unbound_at[successor] != 0 {
                    unbound_at[successor] |= unbound;
                    if !std::mem::replace(&mut is_pending[successor], true) {
                        pending.push(successor);
                    }
                }
            };
            for instruction in &mut self.blocks[block].code {
                if let Some(handler) = instruction.handler {
                    flow_to(handler as usize, unbound);
                }
                if let (Some(is_bound), ..TRACKED) = (binds(instruction), instruction.arg) {
                    let bit = 1 << instruction.arg;
                    if unbound & bit != 0 {
                        check_if_load(instruction);
                    }
                    unbound = if is_bound { unbound & !bit } else { unbound | bit };
                }
            }
            for successor in self.fallthrough(block).into_iter().chain(self.blocks[block].jump_target()) {
                flow_to(successor, unbound);
            }
        }
    }

    /// The other locals count as bound only after a store or a load in the same block.
    fn check_untracked_loads(&mut self, count: usize) {
        let mut bound_in = vec![None; count];
        for (index, block) in self.blocks.iter_mut().enumerate() {
            for instruction in &mut block.code {
                if let (Some(is_bound), TRACKED..) = (binds(instruction), instruction.arg)
                    && std::mem::replace(&mut bound_in[instruction.arg as usize], is_bound.then_some(index))
                        != Some(index)
                {
                    check_if_load(instruction);
                }
            }
        }
    }
}
