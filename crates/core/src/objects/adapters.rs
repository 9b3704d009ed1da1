//! The payloads of `enumerate` and `zip`, whose pairs a loop can unpack without making tuples.

use std::cell::Cell;

use crate::value::Word;
use crate::{BinaryOp, Field, IntoValue, PyResult, Trace, Value, Vm, class};

/// Pairs of a count, from start upwards, and an item of the iterable.
#[class("enumerate", subclassable)]
#[derive(Trace)]
pub struct Enumerate {
    pub iterator: Value,
    pub count: Field,
}

impl Enumerate {
    #[inline(always)]
    pub fn next_pair(&self, vm: &Vm) -> PyResult<Option<(Value, Value)>> {
        let Some(item) = vm.next_or_stop(&self.iterator)? else { return Ok(None) };
        Ok(Some((self.count.replace(vm.binary(BinaryOp::Add, &self.count.get(), &Value::small(1))?), item)))
    }

    /// The next pair, if it needs no call.
    #[inline(always)]
    pub(crate) fn advance(&self, vm: &Vm) -> Option<(Word, Word)> {
        // SAFETY: the borrow ends at once.
        let count = unsafe { self.count.peek() }.as_small_int()?;
        let following = Word::int(count + 1)?;
        let item = vm.advance(&self.iterator)?.into_word();
        Some((self.count.replace(Value::immediate(following)).into_word(), item))
    }
}

/// Tuples of one item from each iterable, until the shortest ends. With strict, unequal lengths raise ValueError.
///
/// >>> list(zip('xy', range(5)))
/// [('x', 0), ('y', 1)]
#[class("zip", subclassable)]
#[derive(Trace)]
pub struct Zip {
    pub sources: Lockstep,
}

impl Zip {
    /// For a zip of two iterators.
    #[inline(always)]
    pub fn next_pair(&self, vm: &Vm) -> PyResult<Option<(Value, Value)>> {
        let sources = &self.sources;
        let ended = |index| sources.check_end(vm, "zip", index).map(|()| None);
        let Some(first) = sources.next_of(vm, &sources.iterators[0])? else { return ended(0) };
        let Some(second) = sources.next_of(vm, &sources.iterators[1])? else { return ended(1) };
        Ok(Some((first, second)))
    }

    /// The next pair, if it needs no call.
    #[inline(always)]
    pub(crate) fn advance(&self, vm: &Vm) -> Option<(Word, Word)> {
        let [first, second] = &*self.sources.iterators else { return None };
        if first.is(second) || !vm.can_advance(second) {
            return None;
        }
        Some((vm.advance(first)?.into_word(), vm.advance(second)?.into_word()))
    }
}

/// Iterators that are advanced together.
#[derive(Trace)]
pub struct Lockstep {
    pub iterators: Box<[Value]>,
    /// Whether it is an error for them to differ in length.
    pub is_strict: Cell<bool>,
}

impl Lockstep {
    pub fn new(vm: &Vm, iterables: &[Value], is_strict: bool) -> PyResult<Self> {
        let mut iterators = Vec::with_capacity(iterables.len());
        for iterable in iterables {
            iterators.push(vm.iter(iterable)?);
        }
        Ok(Self { iterators: iterators.into(), is_strict: is_strict.into() })
    }

    /// Gives `consume` the next item of each.
    #[inline(always)]
    pub fn step(&self, vm: &Vm, owner: &str, consume: impl FnOnce(&[Value]) -> PyResult) -> PyResult<Option<Value>> {
        const FEW: usize = 4;
        let (mut few, mut many) = ([Value::NONE; FEW], Vec::new());
        let items = match self.iterators.len() {
            0 => return Ok(None),
            count @ ..=FEW => &mut few[..count],
            count => {
                many.resize(count, Value::NONE);
                &mut many[..]
            }
        };
        for (index, (item, iterator)) in items.iter_mut().zip(&self.iterators).enumerate() {
            match self.next_of(vm, iterator)? {
                Some(next) => *item = next,
                None => return self.check_end(vm, owner, index).map(|()| None),
            }
        }
        consume(items).map(Some)
    }

    #[inline(always)]
    pub fn next_of(&self, vm: &Vm, iterator: &Value) -> PyResult<Option<Value>> {
        if self.is_strict.get() { vm.next(iterator) } else { vm.next_or_stop(iterator) }
    }

    /// If strict, makes sure that the others end where the iterator at `ended` did.
    #[inline(never)]
    fn check_end(&self, vm: &Vm, owner: &str, ended: usize) -> PyResult<()> {
        let mismatch = |index: usize, how: &str| {
            let others = if index == 1 { "argument 1".into() } else { format!("arguments 1-{index}") };
            Err(vm.value_error(format!("{owner}() argument {} is {how} than {others}", index + 1)))
        };
        if !self.is_strict.get() {
            return Ok(());
        }
        if ended > 0 {
            return mismatch(ended, "shorter");
        }
        for (index, iterator) in self.iterators.iter().enumerate().skip(1) {
            if vm.next(iterator)?.is_some() {
                return mismatch(index, "longer");
            }
        }
        Ok(())
    }

    pub fn reduce(&self, vm: &Vm, owner: &Value, leading: &[Value]) -> Value {
        let (class, arguments) = (vm.type_of(owner), vm.tuple_from([leading, &self.iterators].concat()));
        if self.is_strict.get() { (class, arguments, true).into_value(vm) } else { (class, arguments).into_value(vm) }
    }
}
