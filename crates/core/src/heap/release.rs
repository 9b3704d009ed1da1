//! What happens when an object's count reaches zero.
//!
//! Releasing never runs Python code. An object is freed at once, unless it has a finaliser or weak references, or lies
//! too deep in a teardown: then it is deferred, and so are the releases that follow it. `run_deferred` takes them
//! depth first, which is the order in which CPython's recursion would have met them.

use std::cell::{Cell, RefCell};

use super::{Heap, Mark, weak};
use crate::class::{Shape, Slot};
use crate::object::{HEADER_SIZE, Header};
use crate::value::Word;
use crate::{Value, Vm};

const DEEPEST_TEARDOWN: u32 = 64;

/// It cannot unwind, which spares every function that drops a value its clean-up paths.
pub(crate) type Free = unsafe extern "C" fn(Word);

#[derive(Default)]
pub(crate) struct Deferred {
    /// The depth of the teardown under way, plus `DEEPEST_TEARDOWN` while anything is queued, so that one comparison
    /// tells whether to defer.
    depth: Cell<u32>,
    queue: RefCell<Vec<Value>>,
    /// Counts the times that freeing or polling may have run Python code.
    pub disturbances: Cell<u64>,
}

impl Deferred {
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.depth.get() != 0
    }

    #[inline(always)]
    pub fn is_deferring(&self) -> bool {
        self.depth.get() >= DEEPEST_TEARDOWN
    }

    pub fn note_disturbance(&self) {
        self.disturbances.update(|count| count + 1);
    }

    /// # Safety
    /// Each word is zero or an owned value.
    #[inline(always)]
    pub unsafe fn push_all(&self, words: impl Iterator<Item = Word>) {
        std::hint::cold_path();
        // SAFETY: the caller's promise.
        words.filter(|word| word.0 != 0 && word.is_object()).for_each(|word| self.push(unsafe { word.own() }));
    }

    #[cold]
    fn push(&self, object: Value) {
        let mut queue = self.queue.borrow_mut();
        if queue.is_empty() {
            self.depth.set(self.depth.get() + DEEPEST_TEARDOWN);
        }
        queue.push(object);
    }

    /// Moves the queue to the top of `stack`, with its first entry uppermost.
    fn move_onto(&self, stack: &mut Vec<Value>) {
        let mut queue = self.queue.borrow_mut();
        if !queue.is_empty() {
            self.depth.set(self.depth.get() - DEEPEST_TEARDOWN);
            stack.extend(queue.drain(..).rev());
        }
    }
}

/// # Safety
/// `word` is an object whose count has just reached zero.
#[inline(always)]
pub(crate) unsafe fn free(word: Word) {
    // SAFETY: the caller's promise, which is also what a shape's `free` needs.
    unsafe { (word.header().shape().free)(word) }
}

/// Releases references in order. Once a death has been deferred, so are the releases after it: a count that the
/// deferred object will lower must not be lowered early, or its owner would die out of turn.
///
/// # Safety
/// Each word is zero or an owned value.
#[inline(always)]
pub(crate) unsafe fn release_in_order(mut words: impl Iterator<Item = Word>) {
    // SAFETY: the caller's promise.
    unsafe {
        while let Some(word) = words.next() {
            if let Some(deferred) = release_and_ask(word) {
                return deferred.push_all(words);
            }
        }
    }
}

/// `release_in_order`, two at a time.
///
/// # Safety
/// As for `release_in_order`.
#[inline(always)]
pub(crate) unsafe fn release_pairs_in_order(mut pairs: impl Iterator<Item = [Word; 2]>) {
    // SAFETY: the caller's promise.
    unsafe {
        while let Some([first, second]) = pairs.next() {
            if let Some(deferred) = release_and_ask(first) {
                return deferred.push_all(std::iter::once(second).chain(pairs.flatten()));
            } else if let Some(deferred) = release_and_ask(second) {
                return deferred.push_all(pairs.flatten());
            }
        }
    }
}

/// Releases a reference, and gives the queue if those after it must go there.
///
/// # Safety
/// The word is zero or an owned value.
#[inline(always)]
unsafe fn release_and_ask<'a>(word: Word) -> Option<&'a Deferred> {
    // SAFETY: the caller's promise. An interpreter outlives its objects.
    unsafe {
        if word.0 == 0 || !word.is_object() || !word.header().release() {
            return None;
        }
        let deferred = &word.header().shape().vm().heap.deferred;
        free(word);
        Some(deferred).filter(|deferred| deferred.is_deferring())
    }
}

impl Heap {
    /// # Safety
    /// The object is untracked and empty.
    #[inline(always)]
    unsafe fn give_back(&self, object: &Header, mark: Mark) {
        // SAFETY: the mark tells where the block came from.
        unsafe { if mark.has(Mark::LARGE) { self.pages.free_large(object) } else { self.pages.free(object) } }
    }

    /// Frees an object, with `empty` to release what it holds.
    ///
    /// # Safety
    /// As for `free`.
    #[inline(always)]
    unsafe fn tear_down(&self, object: &Header, needs_python: bool, empty: impl FnOnce()) {
        let (mark, depth) = (object.mark.get(), &self.deferred.depth);
        if mark.has(Mark::PINNED) {
            return;
        }
        if needs_python || depth.get() >= DEEPEST_TEARDOWN {
            return self.deferred.push(object.to_value());
        }
        self.untrack(object);
        depth.set(depth.get() + 1);
        empty();
        depth.set(depth.get() - 1);
        // SAFETY: it has just been untracked and emptied.
        unsafe { self.give_back(object, mark) };
    }
}

/// `free` for a small object that holds no references, such as a string or a number.
///
/// # Safety
/// As for `free`.
pub(crate) unsafe extern "C" fn free_leaf<T>(word: Word) {
    // SAFETY: the caller's promise; this function is only installed in shapes with payload `T`.
    unsafe {
        let (object, mark) = (word.header(), word.header().mark.get());
        if !mark.has(Mark::PINNED) {
            object.at::<T>(HEADER_SIZE).drop_in_place();
            object.shape().vm().heap.give_back(object, mark);
        }
    }
}

/// `free` for an object that is only a payload: a native class's instance with no dict, slots or weak references.
///
/// # Safety
/// As for `free_leaf`.
pub(crate) unsafe extern "C" fn free_payload<T>(word: Word) {
    // SAFETY: the caller's promise; this function is only installed in shapes with payload `T`.
    unsafe {
        let object = word.header();
        object.shape().vm().heap.tear_down(object, false, || object.at::<T>(HEADER_SIZE).drop_in_place());
    }
}

/// `free` for a native class's instance that could have had attributes or weak references, as few do.
///
/// # Safety
/// As for `free_leaf`.
pub(crate) unsafe extern "C" fn free_extensible<T>(word: Word) {
    // SAFETY: the caller's promise; this function is only installed where the extra word follows a payload `T`.
    unsafe {
        let (object, shape) = (word.header(), word.header().shape());
        let is_extended = *object.at::<usize>(HEADER_SIZE + size_of::<T>().next_multiple_of(8)) != 0 || shape.len != 0;
        if is_extended || awaits_finalizer(object, shape) { free_instance(word) } else { free_payload::<T>(word) }
    }
}

/// `free` for an instance of a heap class with no payload, whose slots, extra word and attributes follow one another.
///
/// # Safety
/// As for `free`.
pub(crate) unsafe extern "C" fn free_plain_instance(word: Word) {
    // SAFETY: as in `free_instance`. With no extra, each of these words is a value or null.
    unsafe {
        let (object, shape) = (word.header(), &*word.header().shape.get().as_ptr());
        if shape.extra_offset != 0 && *object.at::<usize>(shape.extra_offset as usize) != 0
            || shape.class().has(Slot::Del)
        {
            return free_instance(word);
        }
        let (first, mut class) = (object.at::<Word>(HEADER_SIZE), None);
        shape.vm().heap.tear_down(object, false, || {
            class = Some(shape.class().as_value().word().own());
            release_in_order((0..shape.plain_words()).map(|index| first.add(index).read()));
        });
        drop(class);
    }
}

/// `free` for any object.
///
/// # Safety
/// As for `free`.
#[inline(never)]
pub(crate) unsafe extern "C" fn free_instance(word: Word) {
    // SAFETY: the caller's promise. The shape outlives the teardown, because the class is released last.
    unsafe {
        let (object, shape) = (word.header(), &*word.header().shape.get().as_ptr());
        let mut class = None;
        shape.vm().heap.tear_down(object, needs_python(object, shape), || {
            class = shape.owns_class().then(|| shape.class().as_value().word().own());
            shape.drop_instance(object);
        });
        drop(class);
    }
}

#[inline(always)]
fn needs_python(object: &Header, shape: &Shape) -> bool {
    awaits_finalizer(object, shape) || shape.extra(object).is_some_and(|extra| extra.is_weakly_referenced())
}

#[inline(always)]
pub(super) fn awaits_finalizer(object: &Header, shape: &Shape) -> bool {
    shape.class().has(Slot::Del) && !object.mark.get().has(Mark::FINALIZED) && crate::objects::needs_finalizer(object)
}

impl Vm {
    /// Runs the finalisers and weak-reference callbacks that releases have left behind.
    #[inline(always)]
    pub fn run_deferred(&self) {
        if self.heap.deferred.is_pending() {
            self.drain_deferred();
        }
    }

    #[cold]
    fn drain_deferred(&self) {
        self.heap.deferred.note_disturbance();
        let raised = self.thread.raised.take();
        let mut stack = Vec::new();
        self.heap.deferred.move_onto(&mut stack);
        while let Some(dying) = stack.pop() {
            if dying.reference_count() == Some(1) {
                self.finalize(&dying);
            }
            if dying.reference_count() == Some(1) {
                weak::clear_and_call_back(self, &dying);
            }
            drop(dying);
            self.heap.deferred.move_onto(&mut stack);
        }
        self.thread.raised.set(raised);
    }

    /// Runs the object's finaliser, unless it has run before.
    pub(crate) fn finalize(&self, value: &Value) {
        let Some(object) = value.header().filter(|object| awaits_finalizer(object, object.shape())) else { return };
        object.mark.set(object.mark.get().with(Mark::FINALIZED));
        if self.call_slot(Slot::Del, value, &[]).is_err() {
            let exception = self.take_exception();
            let method = self.type_of(value).lookup(self.slot_name(Slot::Del)).unwrap_or_default();
            let method = self.repr(&method).map_or_else(|_| "<object repr() failed>".into(), |text| text.to_string());
            self.restore_exception(exception).ignore(self, &format!("while calling deallocator {method}"), None);
        }
        self.run_deferred();
    }
}
