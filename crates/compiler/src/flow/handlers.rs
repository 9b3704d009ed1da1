//! Finds the handler that covers each instruction, from the `SETUP_*` and `POP_BLOCK` pairs around it.

use keelback_bytecode::{Opcode, ResumePoint};

use super::{Graph, Worklist};

/// An open `SETUP_*`. Each links to the one around it, so a stack of them is copied as one index.
#[derive(Clone, Copy)]
struct Region {
    handler: Option<u32>,
    outer: usize,
    depth: u32,
}

impl Graph {
    pub(super) fn assign_handlers(&mut self) {
        let mut regions = vec![Region { handler: None, outer: 0, depth: 0 }];
        let mut worklist = Worklist::from_entry(self, 0);
        while let Some((block, mut current)) = worklist.pop() {
            let mut depth_at_yield = 0;
            for index in 0..self.blocks[block].code.len() {
                let instruction = &mut self.blocks[block].code[index];
                let (opcode, region) = (instruction.opcode, regions[current]);
                if let Some(target) = instruction.target() {
                    worklist.push(target, current);
                }
                match opcode {
                    Opcode::SetupFinally | Opcode::SetupCleanup | Opcode::SetupWith => {
                        let handler = instruction.arg;
                        regions.push(Region { handler: Some(handler), outer: current, depth: region.depth + 1 });
                        current = regions.len() - 1;
                        let handler = &mut self.blocks[handler as usize];
                        handler.is_handler = true;
                        handler.wants_lasti = opcode != Opcode::SetupFinally;
                        continue;
                    }
                    Opcode::PopBlock => {
                        instruction.erase();
                        current = region.outer;
                        continue;
                    }
                    Opcode::YieldValue => depth_at_yield = region.depth,
                    // The only region is then the one that turns `StopIteration` into `RuntimeError`.
                    Opcode::Resume if depth_at_yield == 1 => instruction.arg |= ResumePoint::OUTSIDE_TRY,
                    _ => {}
                }
                instruction.handler = region.handler;
            }
            if let Some(next) = self.fallthrough(block) {
                worklist.push(next, current);
            }
        }
    }
}
