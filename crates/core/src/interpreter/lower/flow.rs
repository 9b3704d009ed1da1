//! Decodes bytecode into simple steps, and finds the depth of the stack at each one that can be reached.

use keelback_bytecode::{Opcode, decode, exceptions};

use super::Checked;
use crate::Code;

/// An instruction, or half of a superinstruction.
#[derive(Clone, Copy)]
pub struct Step {
    pub opcode: Opcode,
    /// For a jump, the index of its target.
    pub arg: u32,
    pub offset: u32,
    /// `None` if it cannot be reached.
    pub depth: Option<u32>,
    /// Control can arrive here other than from the step before.
    pub is_target: bool,
    /// The index of the entry that handles its exceptions.
    pub handler: Option<u32>,
}

pub(in crate::interpreter) struct Flow {
    pub steps: Vec<Step>,
    /// Their targets are indices of steps.
    pub handlers: Vec<exceptions::Entry>,
    pub max_depth: usize,
}

const MAX_DEPTH: u64 = 30_000;

fn jumps(opcode: Opcode) -> bool {
    opcode.has_jump() && opcode != Opcode::EndAsyncFor
}

impl Flow {
    pub fn of(code: &Code) -> Checked<Self> {
        let bytecode = code.bytecode.as_slice();
        let mut handlers: Vec<_> = exceptions::decode(code.exception_table.as_slice()).collect();
        if handlers.iter().any(|entry| entry.start > entry.end)
            || handlers.windows(2).any(|pair| pair[0].end > pair[1].start)
        {
            return Err("the exception table is out of order");
        }
        let (mut steps, mut index_at) = (Vec::with_capacity(bytecode.len() / 4), vec![u32::MAX; bytecode.len() / 2]);
        let mut covering = 0;
        for instruction in decode(bytecode) {
            let instruction = instruction.map_err(|_| "there is an unknown opcode")?;
            let (offset, arg) = (instruction.offset, instruction.arg);
            index_at[instruction.start as usize] = steps.len() as u32;
            covering += handlers[covering..].iter().take_while(|entry| entry.end <= offset).count();
            let handler = handlers.get(covering).filter(|entry| entry.start <= offset).map(|_| covering as u32);
            let mut push =
                |opcode, arg| steps.push(Step { opcode, arg, offset, depth: None, is_target: false, handler });
            let mut pair = |first, second| {
                [(first, arg >> 4), (second, arg & 15)].into_iter().for_each(|(opcode, arg)| push(opcode, arg))
            };
            match instruction.opcode {
                Opcode::LoadFastLoadFast | Opcode::LoadFastBorrowLoadFastBorrow => {
                    pair(Opcode::LoadFast, Opcode::LoadFast)
                }
                Opcode::StoreFastLoadFast => pair(Opcode::StoreFast, Opcode::LoadFast),
                Opcode::StoreFastStoreFast => pair(Opcode::StoreFast, Opcode::StoreFast),
                Opcode::LoadFastBorrow => push(Opcode::LoadFast, arg),
                opcode if jumps(opcode) => push(opcode, instruction.jump_target().unwrap_or(u32::MAX)),
                opcode => push(opcode, arg),
            }
        }
        let count = steps.len();
        let index_of = |offset: u32| index_at.get(offset as usize).copied().filter(|&index| (index as usize) < count);
        for step in steps.iter_mut().filter(|step| jumps(step.opcode)) {
            // A loop that ends skips its `END_FOR`.
            let skipped = u32::from(step.opcode == Opcode::ForIter);
            step.arg = index_of(step.arg).ok_or("a jump has no target")? + skipped;
        }
        for entry in &mut handlers {
            entry.target = index_of(entry.target).ok_or("an exception handler is missing")?;
        }
        let mut flow = Self { steps, handlers, max_depth: 0 };
        flow.find_depths()?;
        flow.make_loops_poll()?;
        Ok(flow)
    }

    /// Handmade bytecode can loop through handlers or jumps that never poll, and nothing could stop it.
    fn make_loops_poll(&mut self) -> Checked<()> {
        if self.loops_without_polling() {
            let silent = self.steps.iter_mut().filter(|step| step.opcode == Opcode::JumpBackwardNoInterrupt);
            silent.for_each(|step| step.opcode = Opcode::JumpBackward);
            if self.loops_without_polling() {
                return Err("its exception handlers form a loop");
            }
        }
        Ok(())
    }

    /// Where control can go from a step without polling or leaving the frame.
    fn silent_successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let Step { opcode, arg, handler, depth, .. } = self.steps[index];
        let handler = handler.map(|handler| self.handlers[handler as usize].target as usize);
        let all = [opcode.falls_through().then_some(index + 1), jumps(opcode).then_some(arg as usize), handler];
        let is_silent = depth.is_some() && !matches!(opcode, Opcode::JumpBackward | Opcode::YieldValue);
        all.into_iter().flatten().filter(move |_| is_silent)
    }

    fn loops_without_polling(&self) -> bool {
        let all = 0..self.steps.len();
        if all.clone().all(|index| self.silent_successors(index).all(|next| next > index)) {
            return false;
        }
        // Steps that nothing leads to are taken away, until only loops are left.
        let mut arrivals = vec![0u32; all.len()];
        all.clone().flat_map(|index| self.silent_successors(index)).for_each(|next| arrivals[next] += 1);
        let mut free: Vec<_> = all.filter(|&index| arrivals[index] == 0).collect();
        while let Some(index) = free.pop() {
            for next in self.silent_successors(index) {
                arrivals[next] -= 1;
                free.extend((arrivals[next] == 0).then_some(next));
            }
        }
        arrivals.iter().any(|&count| count > 0)
    }

    fn find_depths(&mut self) -> Checked<()> {
        let mut pending = vec![(0, 0)];
        let mut handler_is_pending = vec![false; self.handlers.len()];
        while let Some((mut index, mut depth)) = pending.pop() {
            self.steps.get_mut(index).ok_or("it runs off its end")?.is_target |= index > 0;
            loop {
                let step = self.steps.get_mut(index).ok_or("it runs off its end")?;
                if depth > MAX_DEPTH {
                    return Err("its stack is too deep");
                }
                match step.depth.replace(depth as u32) {
                    Some(known) if u64::from(known) == depth => break,
                    Some(_) => return Err("the depth of its stack is inconsistent"),
                    None => {}
                }
                let Step { opcode, arg, handler, .. } = *step;
                let after = depth.checked_sub(opcode.popped(arg)).ok_or("its stack underflows")? + opcode.pushed(arg);
                self.max_depth = self.max_depth.max(depth.max(after) as usize);
                if let Some(handler) =
                    handler.filter(|&handler| !std::mem::replace(&mut handler_is_pending[handler as usize], true))
                {
                    let entry = &self.handlers[handler as usize];
                    pending.push((entry.target as usize, u64::from(entry.depth) + 1 + u64::from(entry.push_lasti)));
                }
                if jumps(opcode) {
                    pending.push((arg as usize, if opcode == Opcode::ForIter { depth } else { after }));
                    self.steps[0].is_target |= arg == 0;
                }
                if !opcode.falls_through() {
                    break;
                }
                (index, depth) = (index + 1, after);
            }
        }
        if self.max_depth as u64 > MAX_DEPTH { Err("its stack is too deep") } else { Ok(()) }
    }
}
