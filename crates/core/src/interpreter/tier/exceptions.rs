//! Exceptions that pass through compiled code.
//!
//! A traceback needs a frame object for each frame, and compiled code has no frames. So it is given one that is only
//! promised. Rebuilding keeps the promise, and whoever looks into the object has that done. Most die unseen.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::ptr::NonNull;

use super::super::Frame;
use super::super::stack::{Fp, Window};
use super::{Activation, GateKind, Word};
use crate::{CodeFlags, Ref, Value, Vm};

/// One of an activation's frames, counting from its root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Promise(NonNull<Activation>, usize);

#[derive(Clone, Copy)]
struct Promised {
    /// It withdraws the promise before it is freed.
    object: NonNull<Frame>,
    /// The frame has caught an exception, so compiled code asks before it ends the frame. Other promises must be gone
    /// or kept by the end of the call that made them.
    is_guarded: bool,
}

#[derive(Default)]
pub(crate) struct Promises {
    /// Sorted, so that on one thread they come and go at the end.
    all: RefCell<Vec<(Promise, Promised)>>,
    pub(super) count: Cell<usize>,
    unguarded: Cell<usize>,
}

impl Promise {
    pub(in crate::interpreter) fn keep(self) {
        // SAFETY: no frame of an activation ends while it is promised.
        unsafe { self.0.as_ref() }.rebuild();
    }
}

impl Promises {
    /// Where the promise is, or else where it belongs.
    #[inline(always)]
    fn search(&self, promise: Promise) -> Result<usize, usize> {
        let all = self.all.borrow();
        match all.last().map(|(last, _)| promise.cmp(last)) {
            None | Some(Ordering::Greater) => Err(all.len()),
            Some(Ordering::Equal) => Ok(all.len() - 1),
            Some(Ordering::Less) => all.binary_search_by_key(&promise, |&(known, _)| known),
        }
    }

    fn get(&self, promise: Promise) -> Option<Promised> {
        self.search(promise).ok().map(|index| self.all.borrow()[index].1)
    }

    #[inline(always)]
    fn insert(&self, promise: Promise, object: &Frame, is_guarded: bool) {
        let (Ok(index) | Err(index)) = self.search(promise);
        let (mut all, entry) = (self.all.borrow_mut(), (promise, Promised { object: object.into(), is_guarded }));
        if index == all.len() {
            all.push(entry)
        } else {
            all.insert(index, entry)
        }
        self.count.update(|count| count + 1);
        self.unguarded.update(|count| count + usize::from(!is_guarded));
    }

    #[inline(always)]
    fn remove(&self, promise: Promise) -> Option<Promised> {
        let (index, mut all) = (self.search(promise).ok()?, self.all.borrow_mut());
        let (_, promised) = if index + 1 == all.len() { all.pop()? } else { all.remove(index) };
        self.count.update(|count| count - 1);
        self.unguarded.update(|count| count - usize::from(!promised.is_guarded));
        Some(promised)
    }

    pub(in crate::interpreter) fn withdraw(&self, promise: Promise) {
        self.remove(promise);
    }

    #[inline(always)]
    pub(super) fn has_unguarded(&self) -> bool {
        self.unguarded.get() != 0
    }
}

impl Promised {
    fn to_ref(self) -> Ref<Frame> {
        // SAFETY: the object is alive, and frame objects exist only in the heap.
        unsafe { Ref::from_payload(self.object.as_ref()) }
    }
}

impl Activation {
    fn promise(&self, depth: usize) -> Promise {
        Promise(self.into(), depth)
    }

    /// The object of a frame that runs `function`. The root of a loop or a generator has a real header to keep it in.
    fn frame_object(&self, vm: &Vm, depth: usize, function: Word, is_guarded: bool) -> Ref<Frame> {
        if depth == 0 && self.unit().gate().is_some_and(|gate| gate.kind != GateKind::Call) {
            return vm.frame_object_for_traceback(self.root());
        }
        let (promise, promises) = (self.promise(depth), &vm.tier.promises);
        let known = promises.remove(promise);
        let object = known.map_or_else(|| vm.alloc(Frame::promised(promise, function.payload())), Promised::to_ref);
        promises.insert(promise, &object, is_guarded || known.is_some_and(|known| known.is_guarded));
        object
    }

    /// Gives a rebuilt frame the object that was promised for it.
    pub(super) fn keep_promise(&self, vm: &Vm, depth: usize, fp: Fp) {
        if let Some(promised) = vm.tier.promises.remove(self.promise(depth)) {
            promised.to_ref().move_to(fp);
        }
    }

    /// For the end of a call that has not raised: native code may have caught an exception and kept it.
    #[cold]
    pub(super) fn keep_unguarded_promise(&self, vm: &Vm) {
        let promise = self.promise(self.site().inlined as usize);
        if vm.tier.promises.get(promise).is_some_and(|promised| !promised.is_guarded) {
            self.rebuild();
        }
    }
}

impl Vm {
    /// The object for the caller of a frame that an exception has ended.
    pub(in crate::interpreter) fn caller_object_for_traceback(&self, caller: Fp) -> Ref<Frame> {
        let promise = |activation: &Activation| {
            let (function, depth) = (activation.innermost_function()?, activation.site().inlined as usize);
            // A coroutine may have no object yet, and only a rebuilt frame can be given one.
            let is_coroutine =
                function.payload::<crate::Function>().current_code().flags.contains(CodeFlags::COROUTINE);
            (!is_coroutine).then(|| activation.frame_object(self, depth, function, false))
        };
        let promised = caller.activation().filter(|activation| !activation.has_left()).and_then(promise);
        promised.unwrap_or_else(|| self.frame_object_for_traceback(caller))
    }

    fn innermost_activation(&self) -> &Activation {
        // SAFETY: only compiled code asks, and its own is the innermost.
        unsafe { &*self.thread.activation.get() }
    }
}

/// After a call has given zero: whether it raised, with nothing else to see to. Then the call is over.
///
/// # Safety
/// Only compiled code calls these functions.
pub unsafe extern "C" fn may_catch(vm: &Vm, activation: &Activation) -> u64 {
    let has_only_raised = activation.result.get().0 == 0 && !activation.has_left() && !vm.heap.deferred.is_pending();
    let may_catch = has_only_raised && vm.termination().is_none();
    if may_catch {
        activation.withdraw(vm, activation.site());
    }
    may_catch.into()
}

/// Lets the exception end an inlined frame at an offset. The words are its caller's function, its own, and its locals,
/// of which it takes over the last.
///
/// # Safety
/// As for `may_catch`.
pub unsafe extern "C" fn abandon_frame(vm: &Vm, depth: usize, offset: u32, words: NonNull<Word>, _: usize) -> Word {
    let (activation, words) = (vm.innermost_activation(), Window(words));
    let object = activation.frame_object(vm, depth, words.get(1), false);
    vm.tier.promises.withdraw(activation.promise(depth));
    object.outlive(words.skip(2), offset, Some(activation.frame_object(vm, depth - 1, words.get(0), false)));
    vm.extend_traceback(object, offset);
    Word::NONE
}

/// Gives the exception to a frame's handler.
///
/// # Safety
/// As for `may_catch`.
pub unsafe extern "C" fn catch(vm: &Vm, depth: usize, offset: u32, function: Word) -> Word {
    vm.extend_traceback(vm.innermost_activation().frame_object(vm, depth, function, true), offset);
    Value::from(vm.take_exception()).into_word()
}

/// `PUSH_EXC_INFO`.
///
/// # Safety
/// As for `may_catch`.
pub unsafe extern "C" fn begin_handling(vm: &Vm, exception: Word) -> Word {
    vm.begin_handling(&exception.value()).into_word()
}

/// Gives zero if a frame that is about to end is still promised.
///
/// # Safety
/// As for `may_catch`.
pub unsafe extern "C" fn may_end_frame(vm: &Vm, depth: usize) -> Word {
    let promise = vm.innermost_activation().promise(depth);
    if vm.tier.promises.search(promise).is_ok() { Word(0) } else { Word::NONE }
}
