//! The functions of `math` that combine many numbers.

use keelback_core::prelude::*;
use pymath::math;

use super::{checked, checked_as};

fn is_plain_int(vm: &Vm, value: &Value) -> bool {
    vm.is_exactly::<Int>(value) || value.as_bool().is_some()
}

/// Two factors whose product is a plain float.
fn float_factors(vm: &Vm, a: &Value, b: &Value) -> PyResult<Option<(f64, f64)>> {
    let is_float = |value| vm.is_exactly::<Float>(value);
    if !(is_float(a) && (is_float(b) || is_plain_int(vm, b)) || is_plain_int(vm, a) && is_float(b)) {
        return Ok(None);
    }
    Ok(Some((vm.to_f64(a)?, vm.to_f64(b)?)))
}

/// The length of the vector whose coordinates `coordinate` gives.
fn norm(count: usize, mut coordinate: impl FnMut(usize) -> PyResult<f64>) -> PyResult<f64> {
    if count == 2 {
        return Ok(math::hypot(&[coordinate(0)?, coordinate(1)?]));
    }
    let coordinates = (0..count).map(&mut coordinate).collect::<PyResult<Vec<f64>>>()?;
    Ok(math::hypot(&coordinates))
}

#[functions("math")]
pub(super) mod functions {
    /// The exact sum of the numbers, rounded once.
    #[function]
    fn fsum(vm: &Vm, seq: &Value) -> PyResult<f64> {
        let (mut items, mut outcome) = (vm.iterate(seq)?, Ok(()));
        let sum = math::fsum(std::iter::from_fn(|| {
            let next = items.next(vm).and_then(|item| item.map(|item| vm.to_f64(&item)).transpose());
            next.map_err(|raised| outcome = Err(raised)).ok()?
        }));
        outcome?;
        checked_as(vm, sum, "-inf + inf in fsum", "intermediate overflow in fsum")
    }

    /// start times the product of the items.
    #[function("iterable, /, *, start=1")]
    fn prod(vm: &Vm, iterable: &Value, mut start: Value) -> PyResult {
        let mut items = vm.iterate(iterable)?;
        while let Some(item) = items.next(vm)? {
            start = vm.binary(BinaryOp::Multiply, &start, &item)?;
        }
        Ok(start)
    }

    /// The sum of the products of the items of p and q, which must be equally long. Floats get extra precision.
    #[function]
    fn sumprod(vm: &Vm, p: &Value, q: &Value) -> PyResult {
        let (mut p, mut q) = (vm.iterate(p)?, vm.iterate(q)?);
        let mut next_pair = || match (p.next(vm)?, q.next(vm)?) {
            (Some(a), Some(b)) => Ok(Some((a, b))),
            (None, None) => Ok(None),
            _ => Err(vm.value_error("Inputs are not the same length")),
        };
        let add = |total: &Value, a: &Value, b: &Value| {
            vm.binary(BinaryOp::Add, total, &vm.binary(BinaryOp::Multiply, a, b)?)
        };
        let (mut total, mut pair) = (Value::small(0), next_pair()?);
        // As in CPython, the extra precision is for one stretch of floats, which only ints may precede.
        while let Some((a, b)) = pair.as_ref().filter(|(a, b)| vm.is_exactly::<Int>(a) && vm.is_exactly::<Int>(b)) {
            (total, pair) = (add(&total, a, b)?, next_pair()?);
        }
        let mut floats = (Vec::new(), Vec::new());
        while let Some((a, b)) = &pair
            && let Some(factors) = float_factors(vm, a, b)?
        {
            floats.extend([factors]);
            pair = next_pair()?;
        }
        if !floats.0.is_empty() {
            let stretch = checked(vm, math::sumprod(&floats.0, &floats.1))?;
            total = vm.binary(BinaryOp::Add, &total, &vm.float(stretch))?;
        }
        while let Some((a, b)) = &pair {
            (total, pair) = (add(&total, a, b)?, next_pair()?);
        }
        Ok(total)
    }

    /// The distance from the origin to a point.
    #[function]
    fn hypot(vm: &Vm, coordinates: &[Value]) -> PyResult<f64> {
        norm(coordinates.len(), |axis| vm.to_f64(&coordinates[axis]))
    }

    /// The distance between two points, each an iterable of coordinates.
    #[function]
    fn dist(vm: &Vm, p: &Value, q: &Value) -> PyResult<f64> {
        let (p, q) = (vm.to_tuple(p)?, vm.to_tuple(q)?);
        if p.len() != q.len() {
            return Err(vm.value_error("both points must have the same number of dimensions"));
        }
        vm.ensure_copies(2, p.as_value())?;
        norm(p.len(), |axis| Ok(vm.to_f64(&p.items()[axis])? - vm.to_f64(&q.items()[axis])?))
    }
}
