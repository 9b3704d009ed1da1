//! Arithmetic and comparison on immediates, which is all that handlers attempt. `None` means "ask the slots".

use keelback_numeric::small;

use crate::value::Word;
use crate::{BinaryOp, CompareOp};

/// `op` is not an in-place operator. With a constant `op`, this compiles to a few instructions and calls nothing.
#[inline(always)]
pub(crate) fn on_ints(op: BinaryOp, left: Word, right: Word) -> Option<Word> {
    let (tagged, doubled) = (left.0 as i64, right.0 as i64 ^ 1);
    let (a, b) = (left.to_int(), right.to_int());
    match op {
        BinaryOp::Add => tagged.checked_add(doubled).map(|sum| Word(sum as u64)),
        BinaryOp::Subtract => tagged.checked_sub(doubled).map(|difference| Word(difference as u64)),
        BinaryOp::Multiply => a.checked_mul(doubled).map(|product| Word(product as u64 | 1)),
        BinaryOp::And => Some(Word(left.0 & right.0)),
        BinaryOp::Or => Some(Word(left.0 | right.0)),
        BinaryOp::Xor => Some(Word(left.0 ^ right.0 | 1)),
        BinaryOp::FloorDivide => Word::int(small::floor_div(a, b)?),
        BinaryOp::Remainder => Some(Word::small_int(small::modulo(a, b)?)),
        BinaryOp::Lshift => Word::int(small::shl(a, b)?),
        BinaryOp::Rshift => Some(Word::small_int(small::shr(a, b)?)),
        BinaryOp::TrueDivide => Word::float(small::true_div(a, b)?),
        _ => None,
    }
}

pub(crate) const fn has_float_path(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::TrueDivide)
}

#[inline(always)]
pub(crate) fn on_floats(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Subtract => Some(a - b),
        BinaryOp::Multiply => Some(a * b),
        BinaryOp::TrueDivide if b != 0.0 => Some(a / b),
        _ => None,
    }
}

/// An immediate float, or an int that converts to one exactly.
#[inline(always)]
pub(crate) fn exact_float(word: Word) -> Option<f64> {
    if word.is_float() {
        Some(word.to_float())
    } else {
        (word.is_int() && (word.to_int() + (1 << f64::MANTISSA_DIGITS)) >> (f64::MANTISSA_DIGITS + 1) == 0)
            .then(|| word.to_int() as f64)
    }
}

#[inline(always)]
pub(crate) fn binary(op: BinaryOp, left: Word, right: Word) -> Option<Word> {
    if Word(left.0 & right.0).is_int() {
        return on_ints(op, left, right);
    }
    Word::float(on_floats(op, exact_float(left)?, exact_float(right)?)?)
}

#[inline(always)]
pub(crate) fn ordered<T: PartialOrd>(op: CompareOp, a: T, b: T) -> bool {
    match op {
        CompareOp::Lt => a < b,
        CompareOp::Le => a <= b,
        CompareOp::Eq => a == b,
        CompareOp::Ne => a != b,
        CompareOp::Gt => a > b,
        CompareOp::Ge => a >= b,
    }
}

#[inline(always)]
pub(crate) fn compare(op: CompareOp, left: Word, right: Word) -> Option<bool> {
    if Word(left.0 & right.0).is_int() {
        return Some(ordered(op, left.0 as i64, right.0 as i64));
    }
    if Word::are_floats(left, right) {
        return Some(ordered(op, left.to_float(), right.to_float()));
    }
    Some(ordered(op, exact_float(left)?, exact_float(right)?))
}
