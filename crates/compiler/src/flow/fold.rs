//! Constant folding: an instruction whose operands are all constants becomes a load of its result.
//!
//! The functions that fold take the code of a block up to and including the instruction in question.

use std::borrow::Cow;

use keelback_bytecode::{Constant, Opcode};

use super::opcode_at;
use crate::evaluate::Distinct;
use crate::instruction::{Instruction, NOWHERE, STACK_BUDGET};
use crate::tables::Constants;

/// Shorter lists and sets are quicker to build item by item than to copy from a constant.
const MIN_COPIED_DISPLAY: usize = 3;

fn is_constant(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::LoadConst | Opcode::LoadSmallInt)
}

/// The value that a [constant](is_constant) instruction loads.
fn value<'a>(load: &Instruction, constants: &'a Constants) -> Cow<'a, Constant> {
    match load.opcode {
        Opcode::LoadSmallInt => Cow::Owned(i64::from(load.arg).into()),
        _ => Cow::Borrowed(&constants[load.arg as usize]),
    }
}

fn small_int(value: &Constant) -> Option<u32> {
    let Constant::Int(value) = value else { return None };
    u8::try_from(value).ok().map(u32::from)
}

/// Where the last instruction's `count` operands start, if they are all constants.
fn operands_start(code: &[Instruction], count: usize) -> Option<usize> {
    let mut start = code.len() - 1;
    for _ in 0..count {
        start = code[..start].iter().rposition(|instruction| !instruction.is_nop())?;
        if !is_constant(&code[start]) {
            return None;
        }
    }
    Some(start)
}

fn values<'a>(code: &[Instruction], constants: &'a Constants) -> impl Iterator<Item = Cow<'a, Constant>> {
    code.iter().filter(|instruction| is_constant(instruction)).map(|load| value(load, constants))
}

fn owned_values(code: &[Instruction], constants: &Constants) -> Vec<Constant> {
    values(code, constants).map(Cow::into_owned).collect()
}

/// Replaces `code`, which computes `result`, by a load in the last instruction's place.
fn replace(code: &mut [Instruction], result: Constant, constants: &mut Constants) {
    let [operands @ .., last] = code else { return };
    for operand in operands.iter_mut().filter(|operand| !operand.is_nop()) {
        operand.erase();
        operand.span = NOWHERE;
    }
    match small_int(&result) {
        Some(number) => last.set(Opcode::LoadSmallInt, number),
        None => last.set(Opcode::LoadConst, constants.add(result)),
    }
}

/// Folds an operator that takes `N` operands.
pub fn operator<const N: usize>(
    code: &mut [Instruction],
    constants: &mut Constants,
    evaluate: impl FnOnce(&[Cow<Constant>; N]) -> Option<Constant>,
) {
    let Some(start) = operands_start(code, N) else { return };
    let operands: Vec<_> = values(&code[start..], constants).collect();
    if let Some(result) = operands.first_chunk().and_then(evaluate) {
        replace(&mut code[start..], result, constants);
    }
}

pub fn tuple(code: &mut [Instruction], len: usize, constants: &mut Constants) {
    if len <= STACK_BUDGET
        && let Some(start) = operands_start(code, len)
    {
        let items = owned_values(&code[start..], constants);
        replace(&mut code[start..], Constant::Tuple(items), constants);
    }
}

/// Folds a tuple that is too long for the stack, and so is built by appending to a list.
pub fn long_tuple(code: &mut [Instruction], constants: &mut Constants) {
    let mut earlier = code.iter().enumerate().rev().skip(1).filter(|(_, instruction)| !instruction.is_nop());
    let start = loop {
        let Some((index, instruction)) = earlier.next() else { return };
        if instruction.is(Opcode::BuildList, 0) {
            break index;
        }
        if !(instruction.is(Opcode::ListAppend, 1) && earlier.next().is_some_and(|(_, item)| is_constant(item))) {
            return;
        }
    };
    let items = owned_values(&code[start..], constants);
    replace(&mut code[start..], Constant::Tuple(items), constants);
}

/// Simplifies a `BUILD_LIST` or `BUILD_SET`. One that is only iterated over or searched need not be mutable.
pub fn display(code: &mut [Instruction], is_only_read: bool, constants: &mut Constants) {
    let last = code.len() - 1;
    let build = code[last];
    let (len, is_list) = (build.arg as usize, build.opcode == Opcode::BuildList);
    if len > STACK_BUDGET || len < MIN_COPIED_DISPLAY && !is_only_read {
        return;
    }
    let Some(start) = operands_start(code, len) else {
        if is_list && is_only_read {
            code[last].opcode = Opcode::BuildTuple;
        }
        return;
    };
    let mut items = owned_values(&code[start..], constants);
    let frozen = if is_list {
        Constant::Tuple(items)
    } else {
        let mut distinct = Distinct::default();
        items.retain(|item| distinct.insert(item));
        Constant::FrozenSet(items)
    };
    replace(&mut code[start..], frozen, constants);
    if let ([.., empty, load, fill], false) = (code, is_only_read) {
        empty.set(build.opcode, 0);
        empty.span = build.span;
        load.set(fill.opcode, fill.arg);
        fill.set(if is_list { Opcode::ListExtend } else { Opcode::SetUpdate }, 1);
    }
}

/// Picks the short form for small integers, and settles the tests that are made on constants.
pub fn constant_tests(code: &mut [Instruction], constants: &mut Constants) {
    // The load whose value is on top of the stack.
    let mut top: Option<Instruction> = None;
    for index in 0..code.len() {
        let instruction = &mut code[index];
        if instruction.opcode == Opcode::LoadConst
            && let Some(number) = small_int(&constants[instruction.arg as usize])
        {
            instruction.set(Opcode::LoadSmallInt, number);
        }
        top = match top {
            Some(load) if load.opcode == Opcode::LoadConst && instruction.is(Opcode::Copy, 1) => top,
            _ => is_constant(instruction).then_some(*instruction),
        };
        let (Some(load), [push, test, ..]) = (&top, &mut code[index..]) else { continue };
        match test.opcode {
            Opcode::PopJumpIfFalse | Opcode::PopJumpIfTrue | Opcode::JumpIfFalse | Opcode::JumpIfTrue => {
                if matches!(test.opcode, Opcode::PopJumpIfFalse | Opcode::PopJumpIfTrue) {
                    push.erase();
                }
                if value(load, constants).is_true() == matches!(test.opcode, Opcode::PopJumpIfTrue | Opcode::JumpIfTrue)
                {
                    test.opcode = Opcode::Jump;
                } else {
                    test.erase();
                }
            }
            Opcode::ToBool => {
                push.erase();
                let truth = Constant::Bool(value(load, constants).is_true());
                test.set(Opcode::LoadConst, constants.add(truth));
            }
            Opcode::IsOp if *value(load, constants) == Constant::None => none_test(&mut code[index..]),
            _ => {}
        }
    }
}

/// Fuses a load of `None` and an `IS_OP` into the branch that follows, if one does.
fn none_test(code: &mut [Instruction]) {
    let mut branch = 2;
    if opcode_at(code, branch) == Some(Opcode::ToBool) {
        code[branch].erase();
        branch += 1;
    }
    let is_negated = code[1].arg != 0;
    let jumps_if_none = match opcode_at(code, branch) {
        Some(Opcode::PopJumpIfTrue) => !is_negated,
        Some(Opcode::PopJumpIfFalse) => is_negated,
        _ => return,
    };
    code[0].erase();
    code[1].erase();
    code[branch].opcode = if jumps_if_none { Opcode::PopJumpIfNone } else { Opcode::PopJumpIfNotNone };
}
