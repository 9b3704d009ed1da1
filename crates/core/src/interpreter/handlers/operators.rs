//! Binary and unary operators. `aux` is the operator, and the one word is a constant operand if there is one.

use super::calls::is_shared;
use super::prelude::*;
use crate::BinaryOp;
use crate::ops::arithmetic;

pub const WORDS: usize = 1;

pub fn binary(op: BinaryOp, mode: u8) -> Handler {
    fn of<const OP: u8>(mode: u8) -> Handler {
        let mode = mode & !(A_TEMP | B_TEMP);
        pick!(mode, M in [0, A_CONST, B_CONST, TO_LOCAL, TO_LOCAL | A_CONST, TO_LOCAL | B_CONST] => op_binary::<OP, M>)
    }
    macro_rules! among {
        ($($op:ident)*) => {
            match op.plain() {
                $(BinaryOp::$op => of::<{ BinaryOp::$op as u8 }>(mode),)*
                _ => op_binary_slowly,
            }
        };
    }
    among!(Add Subtract Multiply TrueDivide FloorDivide Remainder And Or Xor Lshift Rshift)
}

/// Immediates need no release, so it does not matter here which operands are temporaries.
fn op_binary<const OP: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (op, left, right) = (const { BinaryOp::ALL[OP as usize] }, ip.left(fp, M), ip.right(fp, M));
    if !Word(left.0 & right.0).is_int() {
        if const { arithmetic::has_float_path(BinaryOp::ALL[OP as usize]) } {
            ip.rewrite(op_binary_on_floats::<OP, M>);
            return slowly(op_binary_on_floats::<OP, M>, vm, ip, fp);
        }
    } else if let Some(result) = arithmetic::on_ints(op, left, right) {
        return produce::<M>(vm, ip, fp, result, Word::NONE, ip.after(WORDS));
    }
    slowly(op_binary_slowly, vm, ip, fp)
}

/// The same, for a site that has met something other than ints.
#[inline(never)]
fn op_binary_on_floats<const OP: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (op, left, right) = (const { BinaryOp::ALL[OP as usize] }, ip.left(fp, M), ip.right(fp, M));
    if Word::are_floats(left, right) {
        if let Some(result) = arithmetic::on_floats(op, left.to_float(), right.to_float()).and_then(Word::float) {
            return produce::<M>(vm, ip, fp, result, Word::NONE, ip.after(WORDS));
        }
    } else {
        return slowly(op_binary_on_either::<OP, M>, vm, ip, fp);
    }
    slowly(op_binary_slowly, vm, ip, fp)
}

#[inline(never)]
fn op_binary_on_either<const OP: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    match arithmetic::binary(const { BinaryOp::ALL[OP as usize] }, ip.left(fp, M), ip.right(fp, M)) {
        Some(result) => produce::<M>(vm, ip, fp, result, Word::NONE, ip.after(WORDS)),
        None => slowly(op_binary_slowly, vm, ip, fp),
    }
}

shims! {
    op_binary_slowly = binary_slowly;
    op_add_strings = add_strings;
    op_unary_slowly = unary_slowly;
}

continuations! {
    pub op_after_plain_method = after_plain_method;
    pub op_after_inplace_method = after_inplace_method;
    pub op_after_reflected_method = after_reflected_method;
    pub op_after_unary = after_unary;
}

fn operator(ip: Ip) -> BinaryOp {
    BinaryOp::ALL[usize::from(ip.aux())]
}

#[inline(never)]
fn binary_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (op, (left, right)) = (operator(ip), ip.operands(fp));
    let (class, plain) = (vm.shape_of(&left).class(), Slot::of_operator(op.plain()));
    if plain == Slot::Add && left.is_exactly::<Str>() && right.is_exactly::<Str>() {
        ip.rewrite(op_add_strings);
        return add_strings(vm, ip, fp);
    }
    if let Some(result) = vm.binary_on_numbers(plain, &left, &right) {
        return finish(vm, ip, fp, WORDS, result);
    }
    let is_inplace = op.is_inplace() && class.has(Slot::of_operator(op));
    if let Some(method) = class.packed(if is_inplace { Slot::of_operator(op) } else { plain }).function()
        && (is_inplace || !vm.right_goes_first(plain.reflected(), &left, &right))
    {
        let then = if is_inplace { op_after_inplace_method } else { op_after_plain_method };
        return call_for_instruction(vm, fp, method, &[left.word(), right.word()], then);
    }
    finish(vm, ip, fp, WORDS, vm.binary_by_slots(op, &left, &right))
}

/// `+`, for a site that last met two strings.
#[inline(never)]
fn add_strings(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (left, right) = ip.operands(fp);
    let (Some(left), Some(right)) = (left.downcast_exact::<Str>(), right.downcast_exact::<Str>()) else {
        ip.rewrite(binary(operator(ip), ip.mode()));
        return Resume(ip, fp);
    };
    finish(vm, ip, fp, WORDS, concatenate(vm, ip, fp, left, right))
}

/// `s += x` grows the string in place when the result is about to replace the only reference to it.
#[inline(always)]
fn concatenate(vm: &Vm, ip: Ip, fp: Fp, left: &Ref<Str>, right: &Str) -> PyResult {
    let (word, is_temp) = (left.as_value().word(), ip.mode() & A_TEMP != 0);
    let is_last_use = is_temp || ip.mode() & (TO_LOCAL | A_CONST) == TO_LOCAL && ip.a() == ip.dst();
    // The probed form has a copy in a temporary, so the local's own reference is set aside.
    let has_twin =
        is_temp && left.len() > 256 && is_shared(word) && fp.code().executable.replaces_after(ip, fp) == Some(word);
    let _ = has_twin && word.object_dies();
    // SAFETY: if the register has the only reference, only this instruction can be using the string.
    let has_grown = is_last_use && unsafe { left.append_in_place(right) };
    let _ = has_twin.then(|| word.retained_object());
    if has_grown { Ok(left.to_value()) } else { vm.concat_all([left, right]).map(Value::from) }
}

/// Ends an operator with a method's result, or with `rest` if that has declined.
#[inline(always)]
fn after_method(vm: &Vm, ip: Ip, fp: Fp, result: Value, rest: fn(&Vm, BinaryOp, &Value, &Value) -> PyResult) -> Resume {
    let (left, right) = ip.operands(fp);
    finish(
        vm,
        ip,
        fp,
        WORDS,
        if result.is_not_implemented() { rest(vm, operator(ip), &left, &right) } else { Ok(result) },
    )
}

#[inline(never)]
fn after_plain_method(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    after_method(vm, ip, fp, result, Vm::binary_after_left)
}

#[inline(never)]
fn after_inplace_method(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    after_method(vm, ip, fp, result, Vm::binary_after_inplace)
}

#[inline(never)]
fn after_reflected_method(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    after_method(vm, ip, fp, result, Vm::binary_on_sequences)
}

/// `aux` is the slot. There are no words.
pub fn unary(slot: Slot, mode: u8) -> Handler {
    if slot == Slot::Neg { pick!(mode & TO_LOCAL, M in [0, TO_LOCAL] => op_negate::<M>) } else { op_unary_slowly }
}

fn op_negate<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let operand = fp.get(ip.a());
    let result = match operand {
        _ if operand.is_int() => Word::int(-operand.to_int()),
        _ if operand.is_float() => Word::float(-operand.to_float()),
        _ => None,
    };
    match result {
        Some(result) => produce::<M>(vm, ip, fp, result, Word::NONE, ip.after(0)),
        None => slowly(op_unary_slowly, vm, ip, fp),
    }
}

#[inline(never)]
fn unary_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    finish(vm, ip, fp, 0, vm.unary(Slot::ALL[usize::from(ip.aux())], &fp.get(ip.a()).value()))
}

#[inline(never)]
fn after_unary(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    finish(vm, ip, fp, 0, Ok(result))
}
