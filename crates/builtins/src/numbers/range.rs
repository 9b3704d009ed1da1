//! `range` and its iterators.

use std::cell::RefCell;

use keelback_core::native::receiver;
use keelback_core::objects::{Integer, RangeIterator, Slice, SliceIndices};
use keelback_core::prelude::*;

use super::{int_text, slice};
use crate::containers::iterators::builtin;

#[class("range", sequence, methods = [methods])]
/// range(stop) -> range object
/// range(start, stop[, step]) -> range object
///
/// The integers from start (0 by default) up to but not including stop, step apart.
#[derive(Trace)]
pub struct Range(#[trace(skip)] Form);

enum Form {
    Small(Progression<i64, u64>),
    Big(Box<Big>),
}

#[derive(Clone)]
struct Progression<N, Length> {
    start: N,
    stop: N,
    step: N,
    len: Length,
}

/// Any range can take this form. Only what loops do often has a version for words too.
type Big = Progression<IBig, IBig>;

impl Progression<i64, u64> {
    fn at(&self, index: i64) -> Option<i64> {
        self.start.checked_add(index.checked_mul(self.step)?)
    }

    fn reversed(&self) -> Option<RangeIterator> {
        RangeIterator::new(self.at(i64::try_from(self.len).ok()? - 1)?, self.step.checked_neg()?, self.len)
    }

    /// `None` unless the slice is plain and the result small.
    fn sliced(&self, slice: &Slice) -> Option<Range> {
        let read =
            |bound: &Value, default| bound.some().map_or(Some(default), |bound| Some(bound.as_small_int()? as isize));
        let step = read(&slice.step, 1).filter(|&step| step > 0)?;
        let bounds = SliceIndices { start: read(&slice.start, 0)?, stop: read(&slice.stop, isize::MAX)?, step };
        let (bounds, _) = bounds.adjust(isize::try_from(self.len).ok()?.unsigned_abs());
        Some(Range::small(
            self.at(bounds.start as i64)?,
            self.at(bounds.stop as i64)?,
            self.step.checked_mul(step as i64)?,
        ))
    }
}

/// Comes before any arithmetic on these numbers.
fn ensure_room<const N: usize>(vm: &Vm, numbers: [&IBig; N]) -> PyResult<()> {
    vm.ensure_room(numbers.into_iter().map(keelback_numeric::int::heap_size).sum::<usize>().saturating_mul(12))
}

impl Big {
    fn new(vm: &Vm, start: IBig, stop: IBig, step: IBig) -> PyResult<Self> {
        ensure_room(vm, [&start, &stop, &step])?;
        let len = ((&stop - &start + &step - step.signum()) / &step).max(IBig::ZERO);
        Ok(Self { start, stop, step, len })
    }

    /// Itself, with room left to work on it.
    fn workable(&self, vm: &Vm) -> PyResult<&Self> {
        ensure_room(vm, [&self.start, &self.stop, &self.step]).map(|()| self)
    }

    fn at(&self, index: &IBig) -> IBig {
        &self.start + index * &self.step
    }

    fn position(&self, number: &IBig) -> Option<IBig> {
        let index = (number - &self.start) / &self.step;
        (IBig::ZERO <= index && index < self.len && self.at(&index) == *number).then_some(index)
    }

    /// What tells one sequence of numbers from another.
    fn identity(self) -> (IBig, Option<IBig>, Option<IBig>) {
        let (start, step) =
            ((self.len > IBig::ZERO).then_some(self.start), (self.len > IBig::ONE).then_some(self.step));
        (self.len, start, step)
    }

    fn iterator(self, vm: &Vm) -> Value {
        let small = || {
            let (start, step) = (i64::try_from(&self.start).ok()?, i64::try_from(&self.step).ok()?);
            RangeIterator::new(start, step, u64::try_from(&self.len).ok()?)
        };
        match small() {
            Some(iterator) => vm.alloc(iterator).into(),
            None => vm.alloc(LongRangeIterator(RefCell::new(Box::new(self)))).into(),
        }
    }

    fn skip(&mut self, count: &IBig) {
        self.start = self.at(count);
        self.len -= count;
    }
}

impl Range {
    #[inline]
    fn small(start: i64, stop: i64, step: i64) -> Self {
        let span = if (start < stop) == (step > 0) { start.abs_diff(stop) } else { 0 };
        let len = if step == 1 { span } else { span.div_ceil(step.unsigned_abs()) };
        Self(Form::Small(Progression { start, stop, step, len }))
    }

    fn new(vm: &Vm, start: IBig, stop: IBig, step: IBig) -> PyResult<Ref<Self>> {
        Ok(vm.alloc(match [&start, &stop, &step].map(i64::try_from) {
            [Ok(start), Ok(stop), Ok(step)] => Self::small(start, stop, step),
            _ => Self(Form::Big(Box::new(Big::new(vm, start, stop, step)?))),
        }))
    }

    fn big(&self, vm: &Vm) -> PyResult<Big> {
        match self.0 {
            Form::Small(Progression { start, stop, step, len }) => {
                Ok(Big { start: start.into(), stop: stop.into(), step: step.into(), len: len.into() })
            }
            Form::Big(ref big) => big.workable(vm).cloned(),
        }
    }

    /// Where `item` first stands, and how often. Only plain integers can be found by arithmetic.
    fn search(this: &Ref<Self>, vm: &Vm, item: &Value, stop_at_first: bool) -> PyResult<(Option<IBig>, usize)> {
        if let Some(number) = plain_integer(vm, item) {
            vm.ensure_copies(12, item)?;
            let position = this.big(vm)?.position(&number.as_big());
            let count = position.iter().count();
            return Ok((position, count));
        }
        let (mut numbers, mut index, mut first, mut count) = (vm.iterate(this.as_value())?, 0usize, None, 0);
        while !(stop_at_first && count > 0)
            && let Some(number) = numbers.next(vm)?
        {
            if vm.equal(&number, item)? {
                first.get_or_insert(index.into());
                count += 1;
            }
            index += 1;
        }
        Ok((first, count))
    }
}

fn plain_integer<'a>(vm: &Vm, value: &'a Value) -> Option<Integer<'a>> {
    value.as_int().filter(|_| vm.is_exactly::<Int>(value) || value.as_bool().is_some())
}

/// How an iterator over the numbers still to come is pickled.
fn reduce_iterator(vm: &Vm, start: IBig, step: IBig, len: IBig) -> PyResult {
    let rest = Range::new(vm, start.clone(), start + len * &step, step)?;
    Ok((builtin(vm, name!(vm, "iter"))?, (rest,), ()).into_value(vm))
}

#[methods(Range)]
mod methods {
    #[new]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        first: &Value,
        stop: Option<&Value>,
        step: Option<&Value>,
    ) -> PyResult<Ref<Range>> {
        let (zero, one) = (Value::small(0), Value::small(1));
        let (start, stop) = stop.map_or((&zero, first), |stop| (first, stop));
        let bounds = [start, stop, step.unwrap_or(&one)];
        if let [Some(start), Some(stop), Some(step @ (..=-1 | 1..))] = bounds.map(Value::as_small_int) {
            return Ok(vm.alloc(Range::small(start, stop, step)));
        }
        let (start, stop, step): (_, _, IBig) = (receiver(vm, start)?, receiver(vm, stop)?, receiver(vm, bounds[2])?);
        if step.is_zero() {
            return Err(vm.value_error("range() arg 3 must not be zero"));
        }
        Range::new(vm, start, stop, step)
    }

    #[member]
    fn start(vm: &Vm, this: &Range) -> PyResult<IBig> {
        Ok(this.big(vm)?.start)
    }

    #[member]
    fn stop(vm: &Vm, this: &Range) -> PyResult<IBig> {
        Ok(this.big(vm)?.stop)
    }

    #[member]
    fn step(vm: &Vm, this: &Range) -> PyResult<IBig> {
        Ok(this.big(vm)?.step)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Range) -> PyResult<String> {
        let (range, show) = (this.big(vm)?, |number| int_text::repr(vm, Integer::Big(number)));
        let step = if range.step.is_one() { String::new() } else { format!(", {}", show(&range.step)?) };
        Ok(format!("range({}, {}{step})", show(&range.start)?, show(&range.stop)?))
    }

    #[slot(len)]
    fn len(vm: &Vm, this: &Range) -> PyResult<usize> {
        let len = match &this.0 {
            Form::Small(range) => isize::try_from(range.len).ok(),
            Form::Big(range) => isize::try_from(&range.len).ok(),
        };
        len.map(isize::unsigned_abs).ok_or_else(|| vm.overflow_error("Python int too large to convert to C ssize_t"))
    }

    #[slot(bool)]
    fn is_true(this: &Range) -> bool {
        match &this.0 {
            Form::Small(range) => range.len != 0,
            Form::Big(range) => !range.len.is_zero(),
        }
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Range) -> PyResult {
        if let Form::Small(range) = &this.0
            && let Some(iterator) = RangeIterator::new(range.start, range.step, range.len)
        {
            return Ok(vm.alloc(iterator).into());
        }
        Ok(this.big(vm)?.iterator(vm))
    }

    /// An iterator from the last number to the first.
    #[method]
    fn __reversed__(vm: &Vm, this: &Range) -> PyResult {
        if let Form::Small(range) = &this.0
            && let Some(iterator) = range.reversed()
        {
            return Ok(vm.alloc(iterator).into());
        }
        let range = this.big(vm)?;
        let (start, stop) = (range.at(&(&range.len - 1)), &range.start - &range.step);
        Ok(Big { start, stop, step: -range.step, len: range.len }.iterator(vm))
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Range, key: &Value) -> PyResult {
        if let Form::Small(range) = &this.0 {
            let index = key
                .as_small_int()
                .and_then(|index| if index < 0 { index.checked_add_unsigned(range.len) } else { Some(index) });
            let index = index.filter(|&index| index >= 0 && index.unsigned_abs() < range.len);
            if let Some(number) = index.and_then(|index| range.at(index)) {
                return Ok(vm.int(number));
            } else if let Some(part) = key.downcast::<Slice>().and_then(|slice| range.sliced(slice)) {
                return Ok(vm.alloc(part).into());
            }
        }
        let range = this.big(vm)?;
        if let Some(key) = key.downcast::<Slice>() {
            let [start, stop, step] = slice::clip(vm, key, &range.len)?;
            ensure_room(vm, [&step])?;
            return Ok(Range::new(vm, range.at(&start), range.at(&stop), range.step * step)?.into());
        }
        if !vm.has_slot(key, Slot::Index) {
            return Err(vm.type_error(format!("range indices must be integers or slices, not {}", vm.type_name(key))));
        }
        let index: IBig = receiver(vm, key)?;
        let index = if index < IBig::ZERO { index + &range.len } else { index };
        if index < IBig::ZERO || index >= range.len {
            return Err(vm.index_error("range object index out of range"));
        }
        Ok(vm.big(range.at(&index)))
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Ref<Range>, item: &Value) -> PyResult<bool> {
        if let (Form::Small(range @ Progression { step: 1, .. }), Some(number)) = (&this.0, item.as_small_int()) {
            return Ok((range.start..range.stop).contains(&number));
        }
        Ok(Range::search(this, vm, item, true)?.0.is_some())
    }

    /// How many of the numbers equal `value`.
    #[method]
    fn count(vm: &Vm, this: &Ref<Range>, value: &Value) -> PyResult<usize> {
        Ok(Range::search(this, vm, value, false)?.1)
    }

    /// Where `value` stands. Raises ValueError if it is absent.
    #[method]
    fn index(vm: &Vm, this: &Ref<Range>, value: &Value) -> PyResult<IBig> {
        Range::search(this, vm, value, true)?.0.ok_or_else(|| {
            let kind = if plain_integer(vm, value).is_some() { "range" } else { "sequence" };
            vm.value_error(format!("{kind}.index(x): x not in {kind}"))
        })
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Range, other: &Value, op: CompareOp) -> PyResult {
        Ok(match (other.downcast::<Range>(), op) {
            (Some(other), CompareOp::Eq | CompareOp::Ne) => {
                ((this.big(vm)?.identity() == other.big(vm)?.identity()) == (op == CompareOp::Eq)).into()
            }
            _ => Value::NOT_IMPLEMENTED,
        })
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Range) -> PyResult<i64> {
        vm.hash(&this.big(vm)?.identity().into_value(vm))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Range) -> PyResult {
        let Big { start, stop, step, .. } = this.big(vm)?;
        Ok((vm.class::<Range>(), (start, stop, step)).into_value(vm))
    }
}

#[methods(RangeIterator)]
pub(super) mod iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(this: &RangeIterator) -> Option<Value> {
        this.next()
    }

    /// How many numbers are left.
    #[method]
    fn __length_hint__(this: &RangeIterator) -> u64 {
        this.state().2
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &RangeIterator) -> PyResult {
        let (next, step, remaining) = this.state();
        reduce_iterator(vm, next.into(), step.into(), remaining.into())
    }

    #[method]
    fn __setstate__(this: &RangeIterator, state: i64) {
        this.skip(state.max(0).unsigned_abs());
    }
}

/// Iterates over a range with numbers too big for a word. It holds the part still to come.
#[class("longrange_iterator", methods = [long_iterator])]
#[derive(Trace)]
struct LongRangeIterator(#[trace(skip)] RefCell<Box<Big>>);

#[methods(LongRangeIterator)]
mod long_iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &LongRangeIterator) -> PyResult<Option<Value>> {
        let mut rest = this.0.borrow_mut();
        if rest.workable(vm)?.len.is_zero() {
            return Ok(None);
        }
        let number = rest.start.clone();
        rest.skip(&IBig::ONE);
        Ok(Some(vm.big(number)))
    }

    /// How many numbers are left.
    #[method]
    fn __length_hint__(vm: &Vm, this: &LongRangeIterator) -> PyResult<IBig> {
        Ok(this.0.borrow().workable(vm)?.len.clone())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &LongRangeIterator) -> PyResult {
        let Big { start, step, len, .. } = this.0.borrow().workable(vm)?.clone();
        reduce_iterator(vm, start, step, len)
    }

    #[method]
    fn __setstate__(vm: &Vm, this: &LongRangeIterator, state: &Value) -> PyResult<()> {
        let Some(count) = state.as_int().filter(|_| vm.is_exactly::<Int>(state)) else {
            return Err(vm.type_error(format!("state must be an int, not {}", vm.type_name(state))));
        };
        let mut rest = this.0.borrow_mut();
        vm.ensure_copies(1, state)?;
        let count = count.to_big().clamp(IBig::ZERO, rest.workable(vm)?.len.clone());
        rest.skip(&count);
        Ok(())
    }
}
