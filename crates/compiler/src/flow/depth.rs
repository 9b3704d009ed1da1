//! Works out the depth of the stack at the start of each block.

use keelback_bytecode::Opcode;
use keelback_syntax::{ErrorKind, SyntaxError};

use super::Graph;
use crate::Result;

fn malformed(problem: &str) -> SyntaxError {
    SyntaxError::of_kind(ErrorKind::Value, format!("Invalid CFG, {problem}"), None)
}

impl Graph {
    /// Returns the greatest depth. Only a malformed tree can make this fail.
    pub(super) fn compute_depths(&mut self) -> Result<u32> {
        let mut greatest = 0;
        let mut pending = vec![(0, 0)];
        while let Some((block, mut depth)) = pending.pop() {
            match self.blocks[block].entry_depth.replace(depth) {
                Some(known) if known == depth => continue,
                Some(_) => return Err(malformed("inconsistent stackdepth")),
                None => {}
            }
            for instruction in &self.blocks[block].code {
                greatest = greatest.max(depth);
                let after = |jump| {
                    let effect = instruction.opcode.stack_effect(instruction.arg, jump);
                    u32::try_from(i64::from(depth) + effect).map_err(|_| malformed("stack underflow"))
                };
                if let Some(target) = instruction.target().filter(|_| instruction.opcode != Opcode::EndAsyncFor) {
                    pending.push((target, after(true)?));
                }
                depth = after(false)?;
            }
            pending.extend(self.fallthrough(block).map(|next| (next, depth)));
        }
        Ok(greatest)
    }
}
