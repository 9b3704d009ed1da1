//! `sum`: machine integers, then floats, then complex numbers, each for as long as the items allow.

use keelback_core::objects::Complex;
use keelback_core::ops::Iter;
use keelback_core::prelude::*;
use keelback_numeric::complex;

/// A sum that keeps its rounding errors apart, after Neumaier.
#[derive(Clone, Copy)]
struct Compensated {
    high: f64,
    low: f64,
}

impl Compensated {
    fn new(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    #[inline(always)]
    fn add(&mut self, number: f64) {
        let sum = self.high + number;
        let (large, small) = if self.high.abs() >= number.abs() { (self.high, number) } else { (number, self.high) };
        self.low += (large - sum) + small;
        self.high = sum;
    }

    /// The correction must not turn an infinity into NaN, or lose the sign of a zero.
    fn total(self) -> f64 {
        if self.low != 0.0 && self.low.is_finite() { self.high + self.low } else { self.high }
    }
}

/// Feeds items to `absorb`, and gives the first that it refuses.
#[inline(always)]
fn absorb_run(vm: &Vm, items: &mut Iter, mut absorb: impl FnMut(&Value) -> PyResult<bool>) -> PyResult<Option<Value>> {
    while let Some(item) = items.next(vm)? {
        if !absorb(&item)? {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

/// An item that adds to a float as a float would.
#[inline(always)]
fn as_real(vm: &Vm, item: &Value) -> PyResult<Option<f64>> {
    match item.as_float() {
        Some(number) => Ok(vm.is_exactly::<Float>(item).then_some(number)),
        None => item
            .as_int()
            .map(|number| match number.small() {
                Some(number) => Ok(number as f64),
                None => keelback_numeric::int::to_float(&number.as_big()).or_raise(vm),
            })
            .transpose(),
    }
}

/// The total so far and the item that a stage could not add, or nothing if the start is not of its type.
type Partial = PyResult<Option<(Value, Option<Value>)>>;

fn sum_integers(vm: &Vm, items: &mut Iter, start: &Value) -> Partial {
    let Some(start) = start.as_small_int() else { return Ok(None) };
    // No run of 63-bit numbers is long enough to overflow this.
    let mut total = i128::from(start);
    let refused = absorb_run(vm, items, |item| {
        let number = item.as_small_int().or_else(|| item.as_bool().map(i64::from));
        Ok(number.map(|number| total += i128::from(number)).is_some())
    })?;
    Ok(Some((total.into_value(vm), refused)))
}

fn sum_floats(vm: &Vm, items: &mut Iter, start: &Value) -> Partial {
    let Some(start) = start.as_float().filter(|_| vm.is_exactly::<Float>(start)) else { return Ok(None) };
    let mut total = Compensated::new(start);
    let refused = absorb_run(vm, items, |item| Ok(as_real(vm, item)?.map(|number| total.add(number)).is_some()))?;
    Ok(Some((vm.float(total.total()), refused)))
}

fn sum_complex(vm: &Vm, items: &mut Iter, start: &Value) -> Partial {
    let Some(start) = start.downcast_exact::<Complex>().map(|start| start.0) else { return Ok(None) };
    let (mut real, mut imaginary) = (Compensated::new(start.re), Compensated::new(start.im));
    let refused = absorb_run(vm, items, |item| {
        let number = item.downcast_exact::<Complex>().inspect(|number| imaginary.add(number.0.im));
        Ok(number.map(|number| number.0.re).or(as_real(vm, item)?).map(|number| real.add(number)).is_some())
    })?;
    Ok(Some((vm.alloc(Complex(complex::Complex::new(real.total(), imaginary.total()))).into(), refused)))
}

pub fn sum(vm: &Vm, iterable: &Value, mut total: Value) -> PyResult {
    let mut items = vm.iterate(iterable)?;
    let refuse = |what, empty| Err(vm.type_error(format!("sum() can't sum {what} [use {empty}.join(seq) instead]")));
    if total.is_a::<Str>() {
        return refuse("strings", "''");
    } else if total.is_a::<Bytes>() {
        return refuse("bytes", "b''");
    } else if total.is_a::<crate::text::ByteArray>() {
        return refuse("bytearray", "b''");
    }
    // Each stage runs at most once, as in CPython: which items are compensated shows in the result.
    for stage in [sum_integers, sum_floats, sum_complex] {
        match stage(vm, &mut items, &total)? {
            Some((whole, None)) => return Ok(whole),
            Some((part, Some(item))) => total = vm.binary(BinaryOp::Add, &part, &item)?,
            None => {}
        }
    }
    while let Some(item) = items.next(vm)? {
        total = vm.binary(BinaryOp::Add, &total, &item)?;
    }
    Ok(total)
}
