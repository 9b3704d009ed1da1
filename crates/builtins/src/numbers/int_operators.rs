//! The operators of `int` and `bool`.
//!
//! The interpreter handles immediates itself, so most operands here are a little too big for one: hashes, masks and
//! products of words. Each operator therefore tries 128 bits before it turns to [`IBig`].

use std::hint::black_box;

use keelback_core::objects::{Bool, Integer};
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_core::refusably;
use keelback_numeric::int::Pace;
use keelback_numeric::ops::Abs;
use keelback_numeric::{self as numeric, int as big, small};

use super::float::{int_to_float, power};

/// Whether a result of this size may be computed. The allocator is asked about large ones.
#[inline]
pub fn can_allocate(bytes: usize) -> bool {
    bytes < 1 << 20 || refusably(|| black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok())
}

/// Does arithmetic on big integers, in pieces if a host may want to stop it.
#[inline]
pub fn paced<T>(vm: &Vm, work: impl FnOnce(Pace) -> numeric::Result<T>) -> PyResult<T> {
    let piece = if vm.is_supervised() { Pace::PIECE } else { Pace::WHOLE };
    work(Pace { check: &|| vm.check_limits().is_ok(), reserve: &can_allocate, piece }).or_raise(vm)
}

#[inline(always)]
fn wide(value: &Value) -> Option<i128> {
    match value.as_small_int() {
        Some(number) => Some(number.into()),
        None => big::to_i128(&value.downcast::<Int>()?.0),
    }
}

/// Builds a big result in place, since copying a fresh `IBig` stalls the processor.
#[inline(always)]
fn from_wide(vm: &Vm, number: i128) -> Value {
    if number.unsigned_abs() <= 1 << 62 {
        return vm.int(number as i64);
    }
    vm.alloc(Int(IBig::from_parts_const((number < 0).into(), number.unsigned_abs()))).into()
}

#[inline(always)]
fn operate(
    vm: &Vm,
    left: &Value,
    right: &Value,
    on_wide: impl FnOnce(i128, i128) -> Option<i128>,
    on_big: fn(Pace, &IBig, &IBig) -> numeric::Result<IBig>,
) -> PyResult {
    match wide(left).zip(wide(right)).and_then(|(a, b)| on_wide(a, b)) {
        Some(result) => Ok(from_wide(vm, result)),
        None => operate_on_big(vm, left, right, on_big),
    }
}

#[inline(never)]
fn operate_on_big(
    vm: &Vm,
    left: &Value,
    right: &Value,
    on_big: fn(Pace, &IBig, &IBig) -> numeric::Result<IBig>,
) -> PyResult {
    let (Some(a), Some(b)) = (left.as_int(), right.as_int()) else { return Ok(Value::NOT_IMPLEMENTED) };
    let (a, b) = (a.as_big(), b.as_big());
    vm.ensure_room(big::heap_size(&a).max(big::heap_size(&b)))?;
    paced(vm, |pace| on_big(pace, &a, &b).map(|result| vm.big(result)))
}

/// An integer's payload, or for an immediate its value in `spare`.
#[inline(always)]
fn as_big<'a>(value: &'a Value, spare: &'a mut Option<IBig>) -> Option<&'a IBig> {
    match value.downcast::<Int>() {
        Some(number) => Some(&number.0),
        None => Some(spare.insert(value.as_int()?.small()?.into())),
    }
}

/// For the operations that take linear time, and so need no pacing.
#[inline(always)]
fn operate_linearly(
    vm: &Vm,
    left: &Value,
    right: &Value,
    on_wide: impl FnOnce(i128, i128) -> Option<i128>,
    on_big: impl FnOnce(&IBig, &IBig) -> IBig,
) -> PyResult {
    #[inline(never)]
    fn slowly(vm: &Vm, left: &Value, right: &Value, on_big: impl FnOnce(&IBig, &IBig) -> IBig) -> PyResult {
        let mut spares = [None, None];
        let [left_spare, right_spare] = &mut spares;
        let (Some(a), Some(b)) = (as_big(left, left_spare), as_big(right, right_spare)) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        vm.ensure_room(big::heap_size(a).max(big::heap_size(b)))?;
        Ok(vm.big(on_big(a, b)))
    }
    match wide(left).zip(wide(right)).and_then(|(a, b)| on_wide(a, b)) {
        Some(result) => Ok(from_wide(vm, result)),
        None => slowly(vm, left, right, on_big),
    }
}

/// Whether a product with this factor takes time that is linear in the other.
#[inline(always)]
fn is_short(factor: &Value) -> bool {
    factor.downcast::<Int>().is_none_or(|number| big::heap_size(&number.0) <= 64)
}

#[inline(always)]
pub(super) fn bulk(number: Integer) -> usize {
    if let Integer::Big(number) = number { big::heap_size(number) } else { 0 }
}

fn shift_count(count: i128) -> Option<u32> {
    u32::try_from(count).ok().filter(|&count| count < i128::BITS)
}

#[methods(Int)]
pub(super) mod int {
    #[slot(add)]
    fn add(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate_linearly(vm, left, right, i128::checked_add, |a, b| a + b)
    }

    #[slot(sub)]
    fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate_linearly(vm, left, right, i128::checked_sub, |a, b| a - b)
    }

    #[slot(mul)]
    fn mul(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        if is_short(left) || is_short(right) {
            return operate_linearly(vm, left, right, i128::checked_mul, |a, b| a * b);
        }
        operate(vm, left, right, i128::checked_mul, |pace, a, b| pace.mul(a, b))
    }

    #[slot(floordiv)]
    fn floordiv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, |a, b| (b > 0).then(|| a.div_euclid(b)), |pace, a, b| pace.floor_div(a, b))
    }

    #[slot(mod_)]
    fn modulo(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, |a, b| (b > 0).then(|| a.rem_euclid(b)), |pace, a, b| pace.modulo(a, b))
    }

    #[slot(lshift)]
    fn lshift(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let exact =
            |a: i128, b| shift_count(b).and_then(|count| Some(a << count).filter(|shifted| shifted >> count == a));
        operate(vm, left, right, exact, |pace, a, b| big::shl(a, b, pace.reserve))
    }

    #[slot(rshift)]
    fn rshift(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        if let (Some(number), Some(count @ 0..128)) = (left.downcast::<Int>(), right.as_small_int())
            && wide(left).is_none()
        {
            return vm.ensure_room(big::heap_size(&number.0)).map(|()| vm.big(&number.0 >> count as usize));
        }
        operate(vm, left, right, |a, b| Some(a >> shift_count(b)?), |_, a, b| big::shr(a, b))
    }

    #[slot(and)]
    pub(super) fn and(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate_linearly(vm, left, right, |a, b| Some(a & b), |a, b| a & b)
    }

    #[slot(or)]
    pub(super) fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate_linearly(vm, left, right, |a, b| Some(a | b), |a, b| a | b)
    }

    #[slot(xor)]
    pub(super) fn xor(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate_linearly(vm, left, right, |a, b| Some(a ^ b), |a, b| a ^ b)
    }

    #[slot(truediv)]
    fn truediv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let (Some(a), Some(b)) = (left.as_int(), right.as_int()) else { return Ok(Value::NOT_IMPLEMENTED) };
        Ok(vm.float(match a.small().zip(b.small()).and_then(|(a, b)| small::true_div(a, b)) {
            Some(quotient) => quotient,
            None => {
                vm.ensure_room(4 * bulk(a).max(bulk(b)))?;
                big::true_div(&a.as_big(), &b.as_big()).or_raise(vm)?
            }
        }))
    }

    #[slot(divmod)]
    fn divmod(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let (Some(a), Some(b)) = (left.as_int(), right.as_int()) else { return Ok(Value::NOT_IMPLEMENTED) };
        Ok(match a.small().zip(b.small()).and_then(|(a, b)| small::div_mod(a, b)) {
            Some(pair) => pair.into_value(vm),
            None => {
                vm.ensure_room(2 * (bulk(a) + bulk(b)))?;
                paced(vm, |pace| pace.div_mod(&a.as_big(), &b.as_big()))?.into_value(vm)
            }
        })
    }

    #[slot(pow)]
    fn pow(vm: &Vm, left: &Value, right: &Value, modulus: &Value) -> PyResult {
        let (Some(base), Some(exponent)) = (left.as_int(), right.as_int()) else { return Ok(Value::NOT_IMPLEMENTED) };
        let result = if !modulus.is_none() {
            let Some(modulus) = modulus.as_int() else { return Ok(Value::NOT_IMPLEMENTED) };
            vm.ensure_room(2 * (bulk(base) + bulk(exponent)) + 10 * bulk(modulus))?;
            paced(vm, |pace| pace.pow_mod(&base.as_big(), &exponent.as_big(), &modulus.as_big()))
        } else if let Some(result) = base.small().zip(exponent.small()).and_then(|(a, b)| small::pow(a, b)) {
            return Ok(vm.int(result));
        } else if exponent.saturated() < 0 {
            return power(vm, int_to_float(vm, base)?, int_to_float(vm, exponent)?);
        } else {
            paced(vm, |pace| pace.pow(&base.as_big(), &exponent.as_big()))
        };
        Ok(vm.big(result?))
    }

    #[slot(neg)]
    fn neg(vm: &Vm, this: Integer) -> PyResult {
        vm.ensure_room(bulk(this))?;
        Ok(this.small().and_then(i64::checked_neg).map_or_else(|| vm.big(-this.to_big()), |number| vm.int(number)))
    }

    #[slot(abs)]
    fn abs(vm: &Vm, this: Integer) -> PyResult {
        vm.ensure_room(bulk(this))?;
        Ok(this.small().and_then(i64::checked_abs).map_or_else(|| vm.big(this.to_big().abs()), |number| vm.int(number)))
    }

    #[slot(invert)]
    pub(super) fn invert(vm: &Vm, this: Integer) -> PyResult {
        vm.ensure_room(bulk(this))?;
        Ok(this.small().map_or_else(|| vm.big(!this.to_big()), |number| vm.int(!number)))
    }

    #[slot(bool)]
    fn is_true(this: Integer) -> bool {
        this.small() != Some(0)
    }

    #[slot(compare)]
    fn compare(this: &Value, other: &Value, op: CompareOp) -> Value {
        let ordering = match wide(this).zip(wide(other)) {
            Some((a, b)) => a.cmp(&b),
            None if let Some((a, b)) = this.as_int().zip(other.as_int()) => a.as_big().cmp(&b.as_big()),
            None => return Value::NOT_IMPLEMENTED,
        };
        holds(op, Some(ordering)).into()
    }
}

#[methods(Bool)]
pub(super) mod boolean {
    #[new("object=False, /")]
    fn new(_class: &Ref<Class>, object: bool) -> bool {
        object
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: bool) -> &Ref<Str> {
        if this { name!(vm, "True") } else { name!(vm, "False") }
    }

    #[slot(and)]
    fn and(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        left.as_bool().zip(right.as_bool()).map_or_else(|| int::and(vm, left, right), |(a, b)| Ok((a & b).into()))
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        left.as_bool().zip(right.as_bool()).map_or_else(|| int::or(vm, left, right), |(a, b)| Ok((a | b).into()))
    }

    #[slot(xor)]
    fn xor(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        left.as_bool().zip(right.as_bool()).map_or_else(|| int::xor(vm, left, right), |(a, b)| Ok((a ^ b).into()))
    }

    #[slot(invert)]
    fn invert(vm: &Vm, this: Integer) -> PyResult {
        let message = "Bitwise inversion '~' on bool is deprecated and will be removed in Python 3.16. This returns the \
            bitwise inversion of the underlying int object and is usually not what you expect from negating a bool. \
            Use the 'not' operator for boolean negation or ~int(x) if you really want the bitwise inversion of the \
            underlying int.";
        vm.warn::<exc::DeprecationWarning>(message, 1)?;
        int::invert(vm, this)
    }
}
