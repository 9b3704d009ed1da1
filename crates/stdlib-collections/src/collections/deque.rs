//! `collections.deque`, as a ring buffer.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use keelback_builtins::containers::iterators::self_iterating;
use keelback_builtins::containers::sequence::{self, class_name, is_equality, write_reprs};
use keelback_core::native::{Borrower, Shortcuts};
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_core::refusably;

/// A sequence that grows and shrinks quickly at both ends. With a maxlen, adding at one end discards at the other.
#[class("collections.deque", subclassable, weakrefs, sequence, methods = [methods], shortcuts = LENDING)]
#[derive(Trace)]
pub struct Deque {
    items: RefCell<VecDeque<Value>>,
    /// The greatest length, which is `UNBOUNDED` if there is no `maxlen`.
    bound: Cell<usize>,
    /// Counts the changes that move items.
    changes: Cell<usize>,
}

const UNBOUNDED: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
enum End {
    Left,
    Right,
}

impl End {
    #[inline(always)]
    fn push(self, items: &mut VecDeque<Value>, item: Value) {
        if self == Self::Left { items.push_front(item) } else { items.push_back(item) }
    }
}

const LENDING: Shortcuts = Shortcuts { lend_items: Some(lend_items), ..Shortcuts::NONE };

fn lend_items(value: &Value, borrower: Borrower) {
    if let Some(mut items) = value.downcast::<Deque>().and_then(|deque| deque.items.try_borrow_mut().ok()) {
        borrower(items.make_contiguous());
    }
}

impl Deque {
    fn new(items: VecDeque<Value>, bound: usize) -> Self {
        Self { items: items.into(), bound: bound.into(), changes: Cell::new(0) }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.items.borrow().len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<Value> {
        self.items.borrow().get(index).cloned()
    }

    fn maxlen(&self) -> Option<usize> {
        Some(self.bound.get()).filter(|&bound| bound != UNBOUNDED)
    }

    #[inline(always)]
    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<Value>) -> R) -> R {
        self.changes.set(self.changes.get() + 1);
        change(&mut self.items.borrow_mut())
    }

    #[inline(always)]
    fn push(&self, vm: &Vm, item: Value, end: End) -> PyResult<()> {
        self.change(
            #[inline(always)]
            |items| {
                if items.len() >= items.capacity().min(self.bound.get()) {
                    return self.push_on_full(vm, items, item, end);
                }
                end.push(items, item);
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn push_on_full(&self, vm: &Vm, items: &mut VecDeque<Value>, item: Value, end: End) -> PyResult<()> {
        refusably(|| items.try_reserve(1)).or_raise(vm)?;
        end.push(items, item);
        if items.len() > self.bound.get() {
            drop(if end == End::Left { items.pop_back() } else { items.pop_front() });
        }
        Ok(())
    }

    #[inline(always)]
    fn pop(&self, vm: &Vm, end: End) -> PyResult {
        if self.len() == 0 {
            return Err(vm.index_error("pop from an empty deque"));
        }
        self.change(
            #[inline(always)]
            |items| {
                if items.capacity() > 1024 && items.len() < items.capacity() / 8 {
                    items.shrink_to(items.capacity() / 4);
                }
                Ok(if end == End::Left { items.pop_front() } else { items.pop_back() }.unwrap_or_default())
            },
        )
    }

    fn clear(&self) {
        if self.len() > 0 {
            drop(self.change(std::mem::take));
        }
    }

    fn repeat(&self, vm: &Vm, times: usize) -> PyResult<()> {
        let (len, bound) = (self.len(), self.bound.get());
        let total = len.checked_mul(times).filter(|&total| isize::try_from(total).is_ok());
        let total = total.ok_or_else(|| vm.memory_error())?.min(bound);
        if total == 0 {
            self.clear();
        } else if times > 1 {
            // The last copy is whole, so the earlier ones are added backwards from it.
            self.change(|items| {
                refusably(|| items.try_reserve(total - len)).or_raise(vm)?;
                (len..total).for_each(|_| items.push_front(items[len - 1].clone()));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn candidate(&self, wanted: &Value, range: Range<usize>) -> Option<usize> {
        let items = self.items.borrow();
        let (front, back) = items.as_slices();
        let in_back = range.start.saturating_sub(front.len())..range.end.saturating_sub(front.len());
        wanted.first_candidate(front, range).or_else(|| Some(front.len() + wanted.first_candidate(back, in_back)?))
    }

    /// Raises `E` if a comparison changes the deque. A match that does so counts only when `is_lenient`.
    fn find<E: NativeType>(
        &self,
        vm: &Vm,
        wanted: &Value,
        mut range: Range<usize>,
        is_lenient: bool,
    ) -> PyResult<Option<usize>> {
        let changes = self.changes.get();
        while let Some(index) = self.candidate(wanted, range.clone()) {
            let is_equal = vm.equal(&self.get(index).unwrap_or_default(), wanted)?;
            if self.changes.get() != changes && !(is_equal && is_lenient) {
                return Err(vm.raise::<E>(MUTATED));
            }
            if is_equal {
                return Ok(Some(index));
            }
            range.start = index + 1;
        }
        Ok(None)
    }

    #[inline(always)]
    fn position(&self, vm: &Vm, key: &Value) -> PyResult<usize> {
        if key.as_small_int().is_none() && !vm.has_slot(key, Slot::Index) {
            return Err(vm.type_error(format!("sequence index must be integer, not '{}'", vm.type_name(key))));
        }
        let index = Index(vm.to_isize::<exc::IndexError>(key)?);
        index.within(self.len()).ok_or_else(|| vm.index_error("deque index out of range"))
    }
}

const MUTATED: &str = "deque mutated during iteration";

fn extend_at(vm: &Vm, deque: &Ref<Deque>, iterable: &Value, end: End) -> PyResult<()> {
    if iterable.is(deque.as_value()) {
        return vm.collect(iterable)?.into_iter().try_for_each(|item| deque.push(vm, item, end));
    }
    vm.for_each(iterable, |item| deque.push(vm, item, end))
}

/// A subclass's instance is copied by calling its class.
fn duplicate(vm: &Vm, deque: &Ref<Deque>) -> PyResult<Ref<Deque>> {
    if deque.as_value().is_exactly::<Deque>() {
        let len = deque.items.borrow().len();
        vm.ensure_room(len * size_of::<Value>())?;
        return Ok(vm.alloc(Deque::new(deque.items.borrow().clone(), deque.bound.get())));
    }
    let class = vm.type_of(deque.as_value());
    let arguments: Vec<_> = [deque.to_value()].into_iter().chain(deque.maxlen().map(|n| n.into_value(vm))).collect();
    vm.call(class.as_value(), &arguments)?
        .into_ref()
        .map_err(|other| vm.type_error(format!("{}() must return a deque, not {}", class.name(), vm.type_name(&other))))
}

#[methods(Deque)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Deque>> {
        vm.alloc_as(class, Deque::new(VecDeque::new(), UNBOUNDED))
    }

    #[init("iterable=?, maxlen=None")]
    fn init(vm: &Vm, this: &Ref<Deque>, iterable: Option<&Value>, maxlen: Option<&Value>) -> PyResult<()> {
        let bound = match maxlen {
            None => UNBOUNDED,
            Some(maxlen) if maxlen.as_int().is_none() => return Err(vm.type_error("an integer is required")),
            Some(maxlen) => usize::try_from(vm.to_i64(maxlen, "ssize_t")?)
                .map_err(|_| vm.value_error("maxlen must be non-negative"))?,
        };
        this.bound.set(bound);
        this.clear();
        iterable.map_or(Ok(()), |iterable| extend(vm, this, iterable))
    }

    /// The greatest length, or None.
    #[getter]
    fn maxlen(this: &Deque) -> Option<usize> {
        this.maxlen()
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Deque>) -> PyResult<Wtf8Buf> {
        let Some(_guard) = vm.repr_guard(this.as_value()) else { return Ok("[...]".into()) };
        let mut text = Wtf8Buf::from(format!("{}([", class_name(vm, this.as_value())));
        write_reprs(vm, &mut text, vm.collect(this.as_value())?.into_iter())?;
        text.push_str(&this.maxlen().map_or("])".into(), |maxlen| format!("], maxlen={maxlen})")));
        Ok(text)
    }

    #[slot(len)]
    fn len(this: &Deque) -> usize {
        this.len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Deque>) -> Ref<DequeIterator> {
        vm.alloc(DequeIterator::new(this, false, 0))
    }

    /// An iterator from the right end to the left.
    #[method]
    fn __reversed__(vm: &Vm, this: &Ref<Deque>) -> PyResult<Ref<DequeIterator>> {
        vm.alloc_as(vm.class::<ReversedDequeIterator>(), DequeIterator::new(this, true, 0))
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<Deque>, other: &Value, op: CompareOp) -> PyResult {
        let Some(theirs) = other.downcast::<Deque>() else { return Ok(Value::NOT_IMPLEMENTED) };
        if is_equality(op) && (this.is(theirs) || this.len() != theirs.len()) {
            return Ok((this.is(theirs) == (op == CompareOp::Eq)).into());
        }
        let (mut left, mut right) = (vm.iterate(this.as_value())?, vm.iterate(other)?);
        loop {
            match (left.next(vm)?, right.next(vm)?) {
                (Some(ours), Some(theirs)) if vm.equal(&ours, &theirs)? => {}
                (Some(ours), Some(theirs)) => return vm.compare(op, &ours, &theirs),
                (ours, theirs) => return Ok(holds(op, Some(ours.is_some().cmp(&theirs.is_some()))).into()),
            }
        }
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Deque, item: &Value) -> PyResult<bool> {
        Ok(this.find::<exc::RuntimeError>(vm, item, 0..usize::MAX, true)?.is_some())
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Deque, key: &Value) -> PyResult {
        Ok(this.get(this.position(vm, key)?).unwrap_or_default())
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &Deque, key: &Value, value: &Value) -> PyResult<()> {
        this.position(vm, key).map(|position| this.items.borrow_mut()[position] = value.clone())
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, this: &Deque, key: &Value) -> PyResult<()> {
        this.position(vm, key).map(|position| drop(this.change(|items| items.remove(position))))
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &Ref<Deque>, other: &Value) -> PyResult {
        if !other.is_a::<Deque>() {
            return Err(vm.type_error(format!("can only concatenate deque (not \"{}\") to deque", vm.type_name(other))));
        }
        iconcat(vm, &duplicate(vm, this)?, other)
    }

    #[slot(iconcat)]
    fn iconcat(vm: &Vm, this: &Ref<Deque>, iterable: &Value) -> PyResult {
        extend(vm, this, iterable).map(|()| this.to_value())
    }

    #[slot(repeat)]
    fn repeat(vm: &Vm, this: &Ref<Deque>, count: &Value) -> PyResult {
        irepeat(vm, &duplicate(vm, this)?, count)
    }

    #[slot(irepeat)]
    fn irepeat(vm: &Vm, this: &Ref<Deque>, count: &Value) -> PyResult {
        this.repeat(vm, sequence::repetitions(vm, count)?).map(|()| this.to_value())
    }

    /// Add an item at the right end.
    #[method]
    fn append(vm: &Vm, this: &Deque, item: Value) -> PyResult<()> {
        this.push(vm, item, End::Right)
    }

    /// Add an item at the left end.
    #[method]
    fn appendleft(vm: &Vm, this: &Deque, item: Value) -> PyResult<()> {
        this.push(vm, item, End::Left)
    }

    /// Take out the item at the right end, and return it.
    #[method]
    fn pop(vm: &Vm, this: &Deque) -> PyResult {
        this.pop(vm, End::Right)
    }

    /// Take out the item at the left end, and return it.
    #[method]
    fn popleft(vm: &Vm, this: &Deque) -> PyResult {
        this.pop(vm, End::Left)
    }

    /// Add each of an iterable's items at the right end.
    #[method]
    fn extend(vm: &Vm, this: &Ref<Deque>, iterable: &Value) -> PyResult<()> {
        extend_at(vm, this, iterable, End::Right)
    }

    /// Add each of an iterable's items at the left end.
    #[method]
    fn extendleft(vm: &Vm, this: &Ref<Deque>, iterable: &Value) -> PyResult<()> {
        extend_at(vm, this, iterable, End::Left)
    }

    /// Put a value before the item at an index.
    #[method]
    fn insert(vm: &Vm, this: &Deque, index: isize, value: Value) -> PyResult<()> {
        if this.len() == this.bound.get() {
            return Err(vm.index_error("deque already at its maximum size"));
        }
        this.change(|items| {
            refusably(|| items.try_reserve(1)).map(|()| items.insert(Clamped(index).within(items.len()), value))
        })
        .or_raise(vm)
    }

    /// Take out the first item that equals a value, or raise ValueError.
    #[method]
    fn remove(vm: &Vm, this: &Deque, value: &Value) -> PyResult<()> {
        let index = this.find::<exc::IndexError>(vm, value, 0..usize::MAX, false)?;
        let index = index.ok_or_else(|| vm.value_error("deque.remove(x): x not in deque"))?;
        this.change(|items| items.remove(index));
        Ok(())
    }

    /// The index of the first item that equals a value, or raise ValueError.
    #[method]
    fn index(vm: &Vm, this: &Deque, value: &Value, start: Option<&Value>, stop: Option<&Value>) -> PyResult<usize> {
        let range = sequence::search_range(vm, || this.len(), start, stop)?;
        let index = this.find::<exc::RuntimeError>(vm, value, range, true)?;
        index.ok_or_else(|| vm.value_error("deque.index(x): x not in deque"))
    }

    /// How many items equal a value.
    #[method]
    fn count(vm: &Vm, this: &Deque, value: &Value) -> PyResult<usize> {
        sequence::count_matches(|range| this.find::<exc::RuntimeError>(vm, value, range, false))
    }

    /// Take out all the items.
    #[method]
    fn clear(this: &Deque) {
        this.clear();
    }

    /// A new deque with the same items and maxlen.
    #[method]
    #[method(name = "__copy__")]
    fn copy(vm: &Vm, this: &Ref<Deque>) -> PyResult<Ref<Deque>> {
        duplicate(vm, this)
    }

    /// Reverse the order of the items, in place.
    #[method]
    fn reverse(this: &Deque) {
        this.change(|items| items.make_contiguous().reverse());
    }

    /// Move n items from the right end to the left, or the other way if n is negative.
    #[method("n=1, /")]
    fn rotate(this: &Deque, n: isize) {
        if this.len() > 1 {
            this.change(|items| items.rotate_right(n.rem_euclid(items.len() as isize) as usize));
        }
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Deque>) -> PyResult {
        let state = vm.call_method(this.as_value(), name!(vm, "__getstate__"), &[])?;
        let arguments = this.maxlen().map_or(vm.empty_tuple().to_value(), |n| (vm.empty_tuple(), n).into_value(vm));
        Ok((vm.type_of(this.as_value()), arguments, state, vm.iter(this.as_value())?).into_value(vm))
    }

    /// The bytes that the deque takes up, without its items.
    #[method]
    fn __sizeof__(this: &Ref<Deque>) -> usize {
        this.as_value().block_size() + this.items.borrow().capacity() * size_of::<Value>()
    }

    /// The generic alias, such as deque[int].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        keelback_builtins::classes::generic_alias(vm, class, item)
    }
}

#[class("collections._deque_iterator", methods = [self_iterating, iterator])]
#[derive(Trace)]
pub struct DequeIterator {
    deque: Ref<Deque>,
    changes: usize,
    remaining: Cell<usize>,
    is_reversed: bool,
}

#[class("collections._deque_reverse_iterator", payload = DequeIterator, methods = [self_iterating, iterator])]
pub struct ReversedDequeIterator;

impl DequeIterator {
    fn new(deque: &Ref<Deque>, is_reversed: bool, skipped: usize) -> Self {
        let remaining = deque.len().saturating_sub(skipped).into();
        Self { deque: deque.clone(), changes: deque.changes.get(), remaining, is_reversed }
    }
}

#[methods(DequeIterator)]
mod iterator {
    #[new("deque, index=0, /")]
    fn new(vm: &Vm, class: &Ref<Class>, deque: &Ref<Deque>, index: isize) -> PyResult<Ref<DequeIterator>> {
        vm.alloc_as(
            class,
            DequeIterator::new(deque, class.is(vm.class::<ReversedDequeIterator>()), index.max(0) as usize),
        )
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &DequeIterator) -> PyResult<Option<Value>> {
        let remaining = this.remaining.replace(0);
        if this.deque.changes.get() != this.changes && !(this.is_reversed && remaining == 0) {
            return Err(vm.runtime_error(MUTATED));
        }
        let Some(rest) = remaining.checked_sub(1) else { return Ok(None) };
        this.remaining.set(rest);
        Ok(this.deque.get(if this.is_reversed { rest } else { this.deque.len().wrapping_sub(remaining) }))
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &DequeIterator) -> usize {
        this.remaining.get()
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<DequeIterator>) -> Value {
        let passed = this.deque.len() as isize - this.remaining.get() as isize;
        (vm.type_of(this.as_value()), (&this.deque, passed)).into_value(vm)
    }
}
