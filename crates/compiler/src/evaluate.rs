//! Python's operators on constants, for folding.
//!
//! `None` leaves the work to run time: the operation would raise or warn, or its result would bloat the code.

use std::collections::HashSet;

use keelback_bytecode::{BinaryOp, Constant};
use keelback_numeric::complex::{self, Operand};
use keelback_numeric::float::{self, Power};
use keelback_numeric::{Complex, IBig, int};

const MAX_INT_BITS: usize = 128;
const MAX_TEXT_LEN: usize = 4096;
const MAX_TUPLE_LEN: usize = 256;
const MAX_NESTED_ITEMS: usize = 1024;
/// CPython has no such limit, and so a few kilobytes of `"a" * 4096 + ...` can take it gigabytes to compile.
const MAX_BYTES: usize = 64 * 1024;

fn as_int(value: &Constant) -> Option<IBig> {
    match value {
        Constant::Bool(value) => Some(u8::from(*value).into()),
        Constant::Int(value) => Some(value.clone()),
        _ => None,
    }
}

fn as_operand(value: &Constant) -> Option<Operand> {
    match *value {
        Constant::Float(value) => Some(Operand::Real(value)),
        Constant::Complex(re, im) => Some(Operand::Complex(Complex::new(re, im))),
        _ => int::to_float(&as_int(value)?).ok().map(Operand::Real),
    }
}

fn from_complex(value: Complex) -> Constant {
    Constant::Complex(value.re, value.im)
}

pub fn negative(value: &Constant) -> Option<Constant> {
    match *value {
        Constant::Float(value) => Some(Constant::Float(-value)),
        Constant::Complex(re, im) => Some(Constant::Complex(-re, -im)),
        _ => Some(Constant::Int(-as_int(value)?)),
    }
}

pub fn positive(value: &Constant) -> Option<Constant> {
    match value {
        Constant::Float(_) | Constant::Complex(..) => Some(value.clone()),
        _ => as_int(value).map(Constant::Int),
    }
}

/// `~True` is not folded, because it warns.
pub fn invert(value: &Constant) -> Option<Constant> {
    let Constant::Int(value) = value else { return None };
    Some(Constant::Int(!value))
}

pub fn not(value: &Constant) -> Option<Constant> {
    Some(Constant::Bool(!value.is_true()))
}

pub fn binary(left: &Constant, op: BinaryOp, right: &Constant) -> Option<Constant> {
    use Constant::{Bool, Bytes, Str, Tuple};
    match (left, op, right) {
        (_, BinaryOp::Subscr, _) => subscript(left, right),
        (Bool(a), BinaryOp::And, Bool(b)) => Some(Bool(a & b)),
        (Bool(a), BinaryOp::Or, Bool(b)) => Some(Bool(a | b)),
        (Bool(a), BinaryOp::Xor, Bool(b)) => Some(Bool(a ^ b)),
        (_, BinaryOp::Add, _) if footprint(left) + footprint(right) > MAX_BYTES => None,
        (Str(a), BinaryOp::Add, Str(b)) => Some(Str([a, b].into_iter().collect())),
        (Bytes(a), BinaryOp::Add, Bytes(b)) => Some(Bytes([&a[..], b].concat())),
        (Tuple(a), BinaryOp::Add, Tuple(b)) => Some(Tuple([&a[..], b].concat())),
        (Str(_) | Bytes(_) | Tuple(_), BinaryOp::Multiply, _) => repeat(left, right),
        (_, BinaryOp::Multiply, Str(_) | Bytes(_) | Tuple(_)) => repeat(right, left),
        _ => match as_int(left).zip(as_int(right)) {
            Some((a, b)) => on_ints(&a, op, &b),
            None => match (as_operand(left)?, as_operand(right)?) {
                (Operand::Real(a), Operand::Real(b)) => on_floats(a, op, b),
                (a, b) => on_complex(a, op, b).map(from_complex),
            },
        },
    }
}

fn on_ints(a: &IBig, op: BinaryOp, b: &IBig) -> Option<Constant> {
    let bits = int::bit_length(a);
    // `combine` gives a bound on the result's size from the left operand's size and the right operand's value.
    let too_big = |combine: fn(usize, usize) -> Option<usize>| {
        let bound = usize::try_from(b).ok().and_then(|count| combine(bits, count));
        !a.is_zero() && !b.is_zero() && bound.is_none_or(|bound| bound > MAX_INT_BITS)
    };
    Some(Constant::Int(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Multiply if a.is_zero() || b.is_zero() || bits + int::bit_length(b) <= MAX_INT_BITS => a * b,
        BinaryOp::FloorDivide => int::floor_div(a, b).ok()?,
        BinaryOp::Remainder => int::modulo(a, b).ok()?,
        BinaryOp::Rshift => int::shr(a, b).ok()?,
        BinaryOp::Lshift if !too_big(usize::checked_add) => int::shl(a, b, &|_| true).ok()?,
        BinaryOp::Power if int::is_negative(b) => return on_floats(int::to_float(a).ok()?, op, int::to_float(b).ok()?),
        BinaryOp::Power if !too_big(usize::checked_mul) => int::pow(a, b, &|_| true).ok()?,
        BinaryOp::TrueDivide => return int::true_div(a, b).ok().map(Constant::Float),
        _ => return None,
    }))
}

fn on_floats(a: f64, op: BinaryOp, b: f64) -> Option<Constant> {
    Some(Constant::Float(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::TrueDivide => float::true_div(a, b).ok()?,
        BinaryOp::FloorDivide => float::floor_div(a, b).ok()?,
        BinaryOp::Remainder => float::modulo(a, b).ok()?,
        BinaryOp::Power => match float::pow(a, b).ok()? {
            Power::Real(value) => value,
            Power::Complex(value) => return Some(from_complex(value)),
        },
        _ => return None,
    }))
}

fn on_complex(a: Operand, op: BinaryOp, b: Operand) -> Option<Complex> {
    match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Subtract => Some(a - b),
        BinaryOp::Multiply => Some(a * b),
        BinaryOp::TrueDivide => complex::div(a, b).ok(),
        BinaryOp::Power => complex::pow(a.into(), b.into()).ok(),
        _ => None,
    }
}

fn repeat(sequence: &Constant, count: &Constant) -> Option<Constant> {
    let count = isize::try_from(as_int(count)?).ok()?;
    if !sequence.is_true() {
        return Some(sequence.clone());
    }
    let count = usize::try_from(count).ok()?;
    let within = |len: usize, limit: usize| len.checked_mul(count).is_some_and(|total| total <= limit);
    match sequence {
        _ if !within(footprint(sequence), MAX_BYTES) => None,
        Constant::Str(text) if within(text.code_points().count(), MAX_TEXT_LEN) => {
            Some(Constant::Str(std::iter::repeat_n(text, count).collect()))
        }
        Constant::Bytes(bytes) if within(bytes.len(), MAX_TEXT_LEN) => Some(Constant::Bytes(bytes.repeat(count))),
        Constant::Tuple(items) if within(items.len(), MAX_TUPLE_LEN) && within(weight(sequence), MAX_NESTED_ITEMS) => {
            Some(Constant::Tuple(std::iter::repeat_n(items, count).flatten().cloned().collect()))
        }
        _ => None,
    }
}

/// The bytes that a sequence takes, with all that it holds.
fn footprint(value: &Constant) -> usize {
    match value {
        Constant::Str(text) => text.len(),
        Constant::Bytes(bytes) => bytes.len(),
        Constant::Tuple(items) => items.iter().map(|item| size_of::<Constant>() + footprint(item)).sum(),
        _ => 0,
    }
}

/// How many items a tuple holds, at every depth.
fn weight(value: &Constant) -> usize {
    let Constant::Tuple(items) = value else { return 0 };
    items.len() + items.iter().map(weight).sum::<usize>()
}

fn subscript(sequence: &Constant, key: &Constant) -> Option<Constant> {
    match (sequence, key) {
        (Constant::Str(text), _) => {
            let points: Vec<_> = text.code_points().collect();
            Some(Constant::Str(select(&points, key)?.into_iter().collect()))
        }
        (Constant::Bytes(bytes), Constant::Slice(_)) => select(bytes, key).map(Constant::Bytes),
        (Constant::Tuple(items), Constant::Slice(_)) => select(items, key).map(Constant::Tuple),
        (Constant::Bytes(bytes), _) => select(bytes, key)?.pop().map(|byte| Constant::Int(byte.into())),
        (Constant::Tuple(items), _) => select(items, key)?.pop(),
        _ => None,
    }
}

/// The items that an index or a slice picks.
fn select<T: Clone>(items: &[T], key: &Constant) -> Option<Vec<T>> {
    let len = items.len() as i64;
    let from_start = |index: i64| if index < 0 { index + len } else { index };
    let number = |value| i64::try_from(as_int(value)?.clamp((-i64::MAX).into(), i64::MAX.into())).ok();
    let Constant::Slice(parts) = key else {
        return Some(vec![items.get(usize::try_from(from_start(number(key)?)).ok()?)?.clone()]);
    };
    let part =
        |index: usize, default| if parts[index] == Constant::None { Some(default) } else { number(&parts[index]) };
    let step = part(2, 1).filter(|&step| step != 0)?;
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    // The picked items lie between two gaps. Going backwards, an index stands for the gap after its item.
    let gap = |index: i64| from_start(index).saturating_add((step < 0).into()).clamp(0, len) as usize;
    Some(if step > 0 {
        let between = items.get(gap(part(0, 0)?)..gap(part(1, i64::MAX)?)).unwrap_or_default();
        between.iter().step_by(stride).cloned().collect()
    } else {
        let between = items.get(gap(part(1, -i64::MAX)?)..gap(part(0, i64::MAX)?)).unwrap_or_default();
        between.iter().rev().step_by(stride).cloned().collect()
    })
}

/// Tells apart constants as Python's `==` does, for which `1`, `1.0` and `True` are the same.
#[derive(Default)]
pub struct Distinct(HashSet<Constant, foldhash::fast::RandomState>);

impl Distinct {
    /// Whether `value` differs from all that came before.
    pub fn insert(&mut self, value: &Constant) -> bool {
        representative(value).is_none_or(|value| self.0.insert(value))
    }
}

/// One constant that stands for all those equal to `value`. A NaN has none.
fn representative(value: &Constant) -> Option<Constant> {
    Some(match *value {
        Constant::Bool(value) => i64::from(value).into(),
        Constant::Float(value) | Constant::Complex(value, 0.0) => match value {
            _ if value.is_nan() => return None,
            _ if value.fract() == 0.0 => Constant::Int(int::from_float(value).ok()?),
            _ => Constant::Float(value),
        },
        // Adding zero turns -0.0 into 0.0.
        Constant::Complex(re, im) => (!re.is_nan() && !im.is_nan()).then_some(Constant::Complex(re + 0.0, im))?,
        Constant::Tuple(ref items) => Constant::Tuple(items.iter().map(representative).collect::<Option<_>>()?),
        _ => value.clone(),
    })
}
