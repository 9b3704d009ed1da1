//! Jumps and conditions.
//!
//! A condition either branches or stores a value. Its words are a constant operand and the branch's target.

use super::prelude::*;
use crate::CompareOp;
use crate::ops::{arithmetic, plain_truth};

pub const CONDITION_WORDS: usize = 2;
pub const TARGET: usize = 1;

/// Bits of a condition's `aux`, above a comparison's operator.
pub const BRANCHES: u8 = 8;
/// The stored value is the result's truth, and `IF_TRUE` clear negates it.
pub const AS_BOOL: u8 = 16;

/// Its one word is the target.
pub fn op_jump(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    next(vm, ip.read(0), fp)
}

pub fn op_loop(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if vm.wants_poll() { slowly(op_poll_and_loop, vm, ip, fp) } else { next(vm, ip.read(0), fp) }
}

/// Ends a fast path. Each arm has a dispatch of its own, for the branch predictor's sake.
#[inline(always)]
fn decide<const BRANCH: bool, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, holds: bool, first: Word, second: Word) -> Out {
    let outcome = holds == (M & IF_TRUE != 0);
    if !BRANCH {
        fp.set(ip.dst(), Word::bool(outcome));
    } else if outcome {
        return release_then(vm, ip, fp, first, second, ip.read(TARGET));
    }
    release_then(vm, ip, fp, first, second, ip.after(CONDITION_WORDS))
}

pub fn compare(op: CompareOp, branches: bool, mode: u8) -> Handler {
    fn of<const OP: u8>(branches: bool, mode: u8) -> Handler {
        match mode & (B_CONST | IF_TRUE) {
            mode if branches => pick!(mode, M in [0, B_CONST, IF_TRUE, IF_TRUE | B_CONST] => op_compare::<OP, true, M>),
            mode => pick!(mode, M in [IF_TRUE, IF_TRUE | B_CONST] => op_compare::<OP, false, M>),
        }
    }
    [of::<0>, of::<1>, of::<2>, of::<3>, of::<4>, of::<5>][op as usize](branches, mode)
}

fn op_compare<const OP: u8, const BRANCH: bool, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    match arithmetic::compare(const { CompareOp::ALL[OP as usize] }, fp.get(ip.a()), ip.right(fp, M)) {
        Some(holds) => decide::<BRANCH, M>(vm, ip, fp, holds, Word::NONE, Word::NONE),
        None if OP == CompareOp::Eq as u8 || OP == CompareOp::Ne as u8 => {
            slowly(op_compare_objects::<BRANCH>, vm, ip, fp)
        }
        None => slowly(op_compare_slowly, vm, ip, fp),
    }
}

/// `==` and `!=`, where the answer lies in identity.
#[inline(never)]
fn op_compare_objects<const BRANCH: bool>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (left, right) = (fp.get(ip.a()), ip.right(fp, ip.mode()));
    match (left.exact::<Str>(vm), right.exact::<Str>(vm)) {
        (Some(_), Some(_)) if left == right => {}
        (Some(a), Some(b)) if a.is_interned() && b.is_interned() || a.as_bytes().len() != b.as_bytes().len() => {}
        (Some(_), Some(_)) => return slowly(op_compare_texts::<BRANCH>, vm, ip, fp),
        _ if vm.compares_by_identity(&left.value()) && vm.compares_by_identity(&right.value()) => {}
        _ => return slowly(op_compare_slowly, vm, ip, fp),
    }
    decide_equality::<BRANCH>(vm, ip, fp, left == right)
}

/// `==` and `!=` on exact strings.
#[inline(never)]
fn op_compare_texts<const BRANCH: bool>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let is_equal = fp.get(ip.a()).payload::<Str>() == ip.right(fp, ip.mode()).payload::<Str>();
    decide_equality::<BRANCH>(vm, ip, fp, is_equal)
}

#[inline(always)]
fn decide_equality<const BRANCH: bool>(vm: &Vm, ip: Ip, fp: Fp, is_equal: bool) -> Out {
    let (mode, holds) = (ip.mode(), is_equal == (ip.aux() % BRANCHES == CompareOp::Eq as u8));
    let (left, right) = (consumed(fp.get(ip.a()), mode & A_TEMP), consumed(ip.right(fp, mode), mode & B_TEMP));
    decide::<BRANCH, IF_TRUE>(vm, ip, fp, holds == (mode & IF_TRUE != 0), right, left)
}

/// `a in b`.
pub fn membership(branches: bool, _: u8) -> Handler {
    if branches { op_contains::<true> } else { op_contains::<false> }
}

/// Answers for an int among ints.
fn op_contains<const BRANCH: bool>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (mode, item) = (ip.mode(), fp.get(ip.a()));
    let container = ip.right(fp, mode);
    if item.is_int()
        && let Some(items) = super::items::items(vm, container)
    {
        let stop = items.iter().map(Value::word).find(|&other| other == item || !other.is_int());
        if stop.is_none_or(Word::is_int) {
            let outcome = stop.is_some() == (mode & IF_TRUE != 0);
            return decide::<BRANCH, IF_TRUE>(vm, ip, fp, outcome, consumed(container, mode & B_TEMP), Word::NONE);
        }
    }
    go(op_contains_slowly, vm, ip, fp, Extra::NOTHING, Extra::NOTHING)
}

/// `a is b`.
pub fn identity(branches: bool, mode: u8) -> Handler {
    fn of<const BRANCH: bool>(mode: u8) -> Handler {
        const T: u8 = IF_TRUE;
        const BOTH: u8 = A_TEMP | B_TEMP;
        const FIXED: u8 = A_TEMP | B_CONST;
        pick!(mode, M in [0, A_TEMP, B_TEMP, BOTH, B_CONST, FIXED, T, T | A_TEMP, T | B_TEMP, T | BOTH, T | B_CONST, T | FIXED]
            => op_identity::<BRANCH, M>)
    }
    if branches { of::<true>(mode) } else { of::<false>(mode) }
}

fn op_identity<const BRANCH: bool, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (left, right) = (fp.get(ip.a()), ip.right(fp, M));
    decide::<BRANCH, M>(vm, ip, fp, left == right, consumed(right, M & B_TEMP), consumed(left, M & A_TEMP))
}

/// The truth of `a`.
pub fn truth(branches: bool, mode: u8) -> Handler {
    fn of<const BRANCH: bool>(mode: u8) -> Handler {
        pick!(mode, M in [0, A_TEMP, IF_TRUE, IF_TRUE | A_TEMP] => op_truth::<BRANCH, M>)
    }
    if branches { of::<true>(mode) } else { of::<false>(mode) }
}

fn op_truth<const BRANCH: bool, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let operand = fp.get(ip.a());
    let plainly = |holds| decide::<BRANCH, M>(vm, ip, fp, holds, Word::NONE, Word::NONE);
    let holds = match operand.object() {
        _ if operand == Word::TRUE => return plainly(true),
        _ if operand == Word::FALSE || operand == Word::NONE => return plainly(false),
        _ if operand.is_int() => return plainly(operand != Word::small_int(0)),
        Some(_) if let Some(holds) = plain_truth(&operand.value()) => holds,
        Some(object) if !object.shape().class().has(Slot::Bool) && !object.shape().class().has(Slot::Len) => true,
        _ => return slowly(op_truth_slowly, vm, ip, fp),
    };
    decide::<BRANCH, M>(vm, ip, fp, holds, consumed(operand, M & A_TEMP), Word::NONE)
}

shims! {
    op_poll_and_loop = poll_and_loop;
    op_compare_slowly = compare_slowly;
    op_truth_slowly = truth_slowly;
    op_contains_slowly = contains;
}

continuations! {
    pub op_after_comparison = after_comparison;
    pub op_after_contains = after_contains;
    pub op_after_truth = after_truth;
    pub op_after_truth_by_length = after_truth_by_length;
}

#[inline(never)]
fn poll_and_loop(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    vm.poll().map_or_else(|_| unwind(vm, fp), |()| Resume(ip.read(0), fp))
}

#[inline(always)]
fn conclude(vm: &Vm, ip: Ip, fp: Fp, holds: PyResult<bool>) -> Resume {
    let Ok(holds) = holds else { return unwind(vm, fp) };
    let outcome = holds == (ip.mode() & IF_TRUE != 0);
    release_operands_from_top(ip, fp);
    if ip.aux() & BRANCHES == 0 {
        return deliver(vm, ip, fp, Value::bool(outcome), ip.after(CONDITION_WORDS));
    }
    vm.run_deferred();
    Resume(if outcome { ip.read(TARGET) } else { ip.after(CONDITION_WORDS) }, fp)
}

fn comparison(ip: Ip) -> CompareOp {
    CompareOp::ALL[usize::from(ip.aux() % BRANCHES)]
}

#[inline(always)]
fn conclude_comparison(vm: &Vm, ip: Ip, fp: Fp, result: PyResult) -> Resume {
    if ip.aux() & (BRANCHES | AS_BOOL) == 0 {
        let Ok(result) = result else { return unwind(vm, fp) };
        release_operands_from_top(ip, fp);
        return deliver(vm, ip, fp, result, ip.after(CONDITION_WORDS));
    }
    conclude(vm, ip, fp, result.and_then(|result| vm.is_true(&result)))
}

#[inline(never)]
fn compare_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (op, (left, right)) = (comparison(ip), ip.operands(fp));
    match vm.shape_of(&left).class().packed(Slot::of_comparison(op)).function() {
        Some(method) if !vm.right_compares_first(&left, &right) => {
            call_for_instruction(vm, fp, method, &[left.word(), right.word()], op_after_comparison)
        }
        _ => conclude_comparison(vm, ip, fp, vm.compare(op, &left, &right)),
    }
}

#[inline(never)]
fn after_comparison(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    let (left, right) = ip.operands(fp);
    let result =
        if result.is_not_implemented() { vm.compare_after_left(comparison(ip), &left, &right) } else { Ok(result) };
    conclude_comparison(vm, ip, fp, result)
}

#[inline(never)]
fn truth_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    conclude(vm, ip, fp, vm.is_true(&fp.get(ip.a()).value()))
}

#[inline(never)]
fn contains(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (item, container) = ip.operands(fp);
    conclude(vm, ip, fp, super::items::contains(vm, &container, &item))
}

#[inline(never)]
fn after_contains(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    let holds = vm.is_true(&result);
    drop(result);
    conclude(vm, ip, fp, holds)
}

#[inline(never)]
fn after_truth(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    conclude(vm, ip, fp, vm.checked_truth(result))
}

#[inline(never)]
fn after_truth_by_length(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    conclude(vm, ip, fp, vm.checked_len(result).map(|len| len != 0))
}
