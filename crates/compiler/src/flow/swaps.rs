//! Gets rid of `SWAP`s, which unpacking and patterns produce in long runs.

use keelback_bytecode::Opcode;

use crate::instruction::Instruction;

pub fn simplify(code: &mut [Instruction]) {
    let mut index = 0;
    while index < code.len() {
        if code[index].opcode == Opcode::Swap {
            let len = code[index..].iter().take_while(|it| matches!(it.opcode, Opcode::Swap | Opcode::Nop)).count();
            shorten_run(&mut code[index..index + len]);
            index += len;
            reorder_consumers(code, index);
        } else {
            index += 1;
        }
    }
}

/// Rewrites a run of `SWAP`s and `NOP`s with the fewest swaps that shuffle the stack in the same way.
fn shorten_run(run: &mut [Instruction]) {
    let swaps = || run.iter().filter(|instruction| !instruction.is_nop()).map(|swap| swap.arg as usize - 1);
    let Some(deepest) = swaps().max().filter(|_| swaps().count() > 1) else { return };
    // Which entry ends up at each depth.
    let mut source: Vec<usize> = (0..=deepest).collect();
    swaps().for_each(|depth| source.swap(0, depth));
    // Walking a cycle of the permutation through the top of the stack undoes it, so the run is filled backwards.
    let mut slots = run.iter_mut().rev();
    for start in 0..source.len() {
        if source[start] == start {
            continue;
        }
        let mut cycle = vec![start];
        let mut depth = start;
        while source[depth] != depth {
            depth = std::mem::replace(&mut source[depth], depth);
            cycle.push(depth);
        }
        for (depth, slot) in cycle.into_iter().filter(|&depth| depth != 0).zip(&mut slots) {
            slot.set(Opcode::Swap, depth as u32 + 1);
        }
    }
    slots.for_each(Instruction::erase);
}

fn stored_local(instruction: &Instruction) -> Option<u32> {
    matches!(instruction.opcode, Opcode::StoreFast | Opcode::StoreFastMaybeNull).then_some(instruction.arg)
}

/// Whether the instruction only disposes of the top of the stack, so that the order of two such does not show.
fn is_consumer(instruction: &Instruction) -> bool {
    instruction.opcode == Opcode::PopTop || stored_local(instruction).is_some()
}

/// Works back from `end`, replacing each swap by an exchange of the two instructions that consume its values.
fn reorder_consumers(code: &mut [Instruction], end: usize) {
    for index in (0..end).rev() {
        let instruction = code[index];
        if instruction.is_nop() || is_consumer(&instruction) {
            continue;
        }
        if instruction.opcode != Opcode::Swap {
            return;
        }
        let Some((first, last)) = consumers_of(code, index) else { return };
        code[index].erase();
        code.swap(first, last);
    }
}

/// The instructions that consume the two values of the swap at `swap`, if they can safely change places.
fn consumers_of(code: &[Instruction], swap: usize) -> Option<(usize, usize)> {
    let first = (swap + 1..code.len()).find(|&index| !code[index].is_nop())?;
    // A debugger would see the names bound in another order if the stores were on different lines.
    let line = code[first].line();
    let last = (first..code.len())
        .take_while(|&index| line.is_none() || code[index].line() == line)
        .filter(|&index| !code[index].is_nop())
        .take_while(|&index| is_consumer(&code[index]))
        .nth(code[swap].arg as usize - 1)?;
    let clashes = |moved: usize| {
        let local = stored_local(&code[moved]);
        local.is_some() && (first..=last).any(|index| index != moved && stored_local(&code[index]) == local)
    };
    (!clashes(first) && !clashes(last)).then_some((first, last))
}
