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

#[derive(Default)]
pub(in crate::interpreter) struct Flow {
    pub steps: Vec<Step>,
    /// Their targets are indices of steps.
    pub handlers: Vec<exceptions::Entry>,
    pub max_depth: usize,
}

const MAX_DEPTH: u64 = 30_000;

#[inline(always)]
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

    /// For one that is kept.
    pub fn compacted(mut self) -> Self {
        self.steps.shrink_to_fit();
        self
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
    #[inline(always)]
    fn for_silent_successors(&self, index: usize, mut visit: impl FnMut(usize)) {
        let Step { opcode, arg, handler, depth, .. } = self.steps[index];
        if depth.is_none() || matches!(opcode, Opcode::JumpBackward | Opcode::YieldValue) {
            return;
        }
        if jumps(opcode) {
            visit(arg as usize);
        }
        if let Some(handler) = handler {
            visit(self.handlers[handler as usize].target as usize);
        }
        if opcode.falls_through() {
            visit(index + 1);
        }
    }

    fn loops_without_polling(&self) -> bool {
        let may_go_back = |step: &Step| step.opcode == Opcode::JumpBackwardNoInterrupt;
        let is_behind = |entry: &exceptions::Entry| self.steps[entry.target as usize].offset < entry.end;
        if !self.handlers.iter().any(is_behind) && !self.steps.iter().any(may_go_back) {
            return false;
        }
        // Steps that nothing leads to are taken away, until only loops are left.
        let (all, mut arrivals) = (0..self.steps.len(), vec![0u32; self.steps.len()]);
        all.clone().for_each(|index| self.for_silent_successors(index, |next| arrivals[next] += 1));
        let mut free: Vec<_> = all.filter(|&index| arrivals[index] == 0).collect();
        while let Some(index) = free.pop() {
            self.for_silent_successors(index, |next| {
                arrivals[next] -= 1;
                if arrivals[next] == 0 {
                    free.push(next);
                }
            });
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
                let (popped, pushed) = opcode.stack_use(arg);
                let after = depth.checked_sub(popped).ok_or("its stack underflows")? + pushed;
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
