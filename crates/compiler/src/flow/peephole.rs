//! Rewrites of neighbouring instructions.

use keelback_bytecode::{self as bytecode, Constant, Intrinsic1, Opcode, Opcode::*};

use super::{Graph, fold, opcode_at};
use crate::evaluate;
use crate::instruction::Instruction;
use crate::tables::Constants;

pub fn simplify(code: &mut [Instruction], constants: &mut Constants) {
    for index in 0..code.len() {
        if let [first, second, ..] = &mut code[index..]
            && fuse(first, second)
        {
            continue;
        }
        let next = opcode_at(code, index + 1);
        fold_last(&mut code[..=index], next, constants);
    }
}

/// Merges two instructions if it can.
fn fuse(first: &mut Instruction, second: &mut Instruction) -> bool {
    let arg = first.arg;
    match (first.opcode, second.opcode) {
        (BuildTuple, UnpackSequence) if arg == second.arg && arg == 1 => second.erase(),
        (BuildTuple, UnpackSequence) if arg == second.arg && (2..=3).contains(&arg) => second.opcode = Swap,
        (CompareOp, ToBool) => second.set(CompareOp, arg | bytecode::CompareOp::TO_BOOL),
        (ContainsOp | IsOp | UnaryNot | ToBool, ToBool) => second.set(first.opcode, arg),
        (ContainsOp | IsOp, UnaryNot) => second.set(first.opcode, arg ^ 1),
        (UnaryNot, UnaryNot) => second.erase(),
        (CallIntrinsic1, GetIter) if arg == Intrinsic1::ListToTuple.into() => {}
        (Swap, _) if arg == 1 => {}
        (LoadGlobal, PushNull) if arg & 1 == 0 => {
            first.arg |= 1;
            second.erase();
            return true;
        }
        (StoreFast, StoreFast) if arg == second.arg && first.span.line == second.span.line => {
            first.set(PopTop, 0);
            return true;
        }
        _ => return false,
    }
    first.erase();
    true
}

fn fold_last(code: &mut [Instruction], next: Option<Opcode>, constants: &mut Constants) {
    let Some(&Instruction { opcode, arg, .. }) = code.last() else { return };
    let mut unary = |evaluate: fn(&Constant) -> _| fold::operator(code, constants, |[operand]| evaluate(operand));
    match opcode {
        UnaryNot => unary(evaluate::not),
        UnaryInvert => unary(evaluate::invert),
        UnaryNegative => unary(evaluate::negative),
        CallIntrinsic1 if arg == Intrinsic1::UnaryPositive.into() => unary(evaluate::positive),
        CallIntrinsic1 if arg == Intrinsic1::ListToTuple.into() => fold::long_tuple(code, constants),
        BuildTuple => fold::tuple(code, arg as usize, constants),
        BuildList | BuildSet => fold::display(code, matches!(next, Some(GetIter | ContainsOp)), constants),
        BinaryOp => fold::operator(code, constants, |[left, right]| {
            evaluate::binary(left, bytecode::BinaryOp::from_arg(arg)?, right)
        }),
        _ => {}
    }
}

impl Graph {
    /// Joins two accesses to the first sixteen locals into one instruction, where they share a line.
    pub(super) fn pair_local_accesses(&mut self) {
        for block in &mut self.blocks {
            for index in 0..block.code.len() {
                let [first, second, ..] = &mut block.code[index..] else { break };
                let pair = match (first.opcode, second.opcode) {
                    (LoadFast, LoadFast) => LoadFastLoadFast,
                    (StoreFast, LoadFast) => StoreFastLoadFast,
                    (StoreFast, StoreFast) => StoreFastStoreFast,
                    _ => continue,
                };
                if first.arg < 16 && second.arg < 16 && first.line().zip(second.line()).is_none_or(|(a, b)| a == b) {
                    first.set(pair, first.arg << 4 | second.arg);
                    second.erase();
                }
            }
        }
        self.remove_nops();
    }
}
