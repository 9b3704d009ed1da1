//! A run of a unit, and the functions through which it reaches the rest of the interpreter.
//!
//! While compiled code calls out, its activation stands in the chain of frames. Whoever wants to look at the frames has
//! them rebuilt, and the compiled code then leaves as soon as the call is over.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use smallvec::SmallVec;

use super::super::dispatch::{Resume, run};
use super::super::handlers::calls::{call_for_compiled_code, unpack_for_compiled_code};
use super::super::op::{Ip, Reg};
use super::super::stack::{Fp, Window};
use super::super::unwind::unwind;
use super::operations::INLINED;
use super::{Delivery, LEFT, Routed, Site, Then, Unit, Word};
use crate::{Function, PyResult, Ref, Str, Tuple, Value, Vm};

/// Set in the first word, where a frame has the address of an instruction.
pub(super) const IS_ACTIVATION: usize = 1;
/// The first word of a frame that may be looked at from outside, while a unit runs it.
pub(super) const IS_ROOT: usize = 2;

#[repr(C)]
pub struct Activation {
    /// The site under way, with `IS_ACTIVATION`, and with `LEFT` once the frames are rebuilt.
    pub(super) site: Cell<usize>,
    pub(super) previous: Cell<*const Activation>,
    /// What the call at the site gave, owned, or zero if it raised.
    pub(super) result: Cell<Word>,
    pub(super) second: Cell<Word>,
    /// Takes the counting of values that are no objects, which spares a branch.
    pub(super) sink: Cell<u64>,
    /// These are set with `LEFT`.
    pub(super) innermost: Cell<Option<Fp>>,
    pub(super) dying: Cell<Option<NonNull<Vec<Value>>>>,
}

impl Activation {
    #[inline(always)]
    pub(super) fn site<'a>(&self) -> &'a Site {
        // SAFETY: nothing asks before compiled code has called out, and a running unit is not freed.
        unsafe { &*((self.site.get() & !7) as *const Site) }
    }

    #[inline(always)]
    pub(super) fn unit<'a>(&self) -> &'a Unit {
        // SAFETY: a unit owns its sites.
        unsafe { &*self.site().unit.get() }
    }

    #[inline(always)]
    pub(super) fn has_left(&self) -> bool {
        self.site.get() & LEFT != 0
    }

    #[inline(always)]
    fn below(&self, words: usize) -> Window {
        Window(NonNull::from(self).cast()).skip(words.wrapping_neg())
    }

    #[inline(always)]
    pub(super) fn root(&self) -> Fp {
        Fp::after(self.below(self.unit().activation), 0)
    }

    #[inline(always)]
    fn as_frame(&self) -> Fp {
        Fp::after(self.below(0), 0)
    }

    /// Stands in the chain of frames, and counts the inlined ones.
    #[inline(always)]
    fn publish(&self, vm: &Vm, site: &Site) {
        self.site.set(ptr::from_ref(site) as usize | IS_ACTIVATION);
        vm.thread.frame.set(Some(self.as_frame()));
        vm.thread.frames_left.update(|left| left - site.inlined);
    }

    #[inline(always)]
    pub(super) fn withdraw(&self, vm: &Vm, site: &Site) {
        if !self.has_left() {
            vm.thread.frames_left.update(|left| left + site.inlined);
        }
    }

    /// Gives compiled code a result, or zero if it must leave.
    #[inline(always)]
    fn conclude(&self, vm: &Vm, site: &Site, result: PyResult) -> Word {
        let result = result.map_or(Word(0), Value::into_word);
        if result.0 != 0 && vm.tier.promises.has_unguarded() {
            self.keep_unguarded_promise(vm);
        }
        if result.0 == 0 || self.has_left() || vm.heap.deferred.is_pending() {
            self.result.set(result);
            return Word(0);
        }
        self.withdraw(vm, site);
        result
    }

    /// Runs `work`, which may free objects, and leaves if a borrowed value would not have survived it.
    #[inline(always)]
    fn protecting(&self, site: &Site, work: impl FnOnce() -> bool) {
        if site.borrowed.is_empty() {
            return if !work() {
                _ = self.rebuild()
            };
        }
        // Rebuilding overwrites the root's registers, and those are among the sources.
        let mut protected = SmallVec::<[Word; 24]>::new();
        for &distance in &site.borrowed {
            let word = self.below(distance as usize).get(0);
            if word.is_object() {
                protected.push(word.retained_object());
            }
        }
        if !work() {
            self.rebuild();
        }
        for &word in &protected {
            if word.object().is_some_and(|object| object.count.get() == 1) && !self.has_left() {
                self.rebuild();
                self.second.set(Word::TRUE);
            }
            drop(word.owned());
        }
    }
}

impl Fp {
    #[inline(always)]
    fn first_word(self) -> usize {
        self.header().ip.get().0.as_ptr() as usize
    }

    /// For a member of the chain of frames, whose first word is up to date.
    #[inline(always)]
    pub(super) fn activation<'a>(self) -> Option<&'a Activation> {
        // SAFETY: only an activation has that bit.
        (self.first_word() & IS_ACTIVATION != 0).then(|| unsafe { &*(self.address() as *const Activation) })
    }

    /// The frame that a member of the chain is, or stands for.
    #[inline(always)]
    pub(crate) fn real(self) -> Self {
        self.activation().and_then(Activation::rebuild).unwrap_or(self).filled()
    }

    /// The function of `real`, which seldom needs the frames rebuilt.
    pub(in crate::interpreter) fn real_function<'a>(self) -> &'a Function {
        let known =
            self.activation().filter(|activation| !activation.has_left()).and_then(Activation::innermost_function);
        known.map_or_else(|| self.real().function(), Word::payload)
    }

    /// `top`, for a member of the chain.
    #[inline(always)]
    pub(in crate::interpreter) fn above(self) -> Window {
        if self.activation().is_some() { self.window(Reg(0)).skip(size_of::<Activation>() / 8) } else { self.top() }
    }

    /// Brings a running frame's registers up to date.
    #[inline]
    pub(in crate::interpreter) fn settled(self) -> Self {
        if self.first_word() == IS_ROOT {
            self.function().globals.header().shape().vm().for_each_activation(|activation| {
                if activation.root() == self {
                    activation.rebuild();
                }
            });
        }
        self
    }
}

impl Vm {
    pub(super) fn for_each_activation(&self, mut visit: impl FnMut(&Activation)) {
        self.for_each_thread(|thread| {
            // SAFETY: an activation leaves the list before its unit returns.
            let follow = |next: *const Activation| unsafe { next.as_ref() };
            std::iter::successors(follow(thread.activation.get()), |it| follow(it.previous.get())).for_each(&mut visit);
        });
    }

    /// Makes real whatever compiled code has left out: frames, objects and references.
    pub fn rebuild_frames(&self) {
        self.for_each_activation(|activation| _ = activation.rebuild());
    }
}

/// Runs a site's operation on the operands below the activation. It is the one with this index in `INLINED`, if any is.
///
/// # Safety
/// Only compiled code calls these functions, with its own activation and one of its sites.
pub(super) unsafe extern "C" fn call_out<const INDEX: usize>(vm: &Vm, activation: &Activation, site: &Site) -> Word {
    let Then::Operated { operation, operands, .. } = site.then else { return Word(0) };
    let (count, operation) =
        (operands.into(), if INDEX < INLINED.len() { Routed::of(INLINED[INDEX]) } else { operation });
    activation.publish(vm, site);
    activation.conclude(vm, site, operation.run(vm, activation.below(count).values(count), &activation.second))
}

/// Makes a call whose callable, receiver and arguments are below the activation, and takes over their references.
///
/// # Safety
/// As for `call_out`.
pub unsafe extern "C" fn call_owning(vm: &Vm, activation: &Activation, site: &Site) -> Word {
    let Then::Called { arguments, names } = &site.then else { return Word(0) };
    let count = usize::from(*arguments);
    activation.publish(vm, site);
    let (caller, window) = (activation.as_frame(), activation.below(count + 2));
    if *names == Word::OTHER {
        return activation.conclude(vm, site, unpack_for_compiled_code(vm, caller, window));
    }
    // SAFETY: the word is zero or one of the code's constants, a tuple.
    let names = unsafe { &*ptr::from_ref(names).cast::<Option<Ref<Tuple>>>() };
    activation.conclude(vm, site, call_for_compiled_code(vm, caller, window, count, names.as_ref()))
}

/// Frees a value whose count has just reached zero. Compiled code then tests `LEFT`.
///
/// # Safety
/// As for `call_out`.
pub unsafe extern "C" fn release(vm: &Vm, activation: &Activation, site: &Site, dead: Word) {
    // A string takes nothing with it, so no one needs to know of the frames.
    if dead.exact::<Str>(vm).is_some() && site.borrowed.iter().all(|&it| activation.below(it as usize).get(0) != dead) {
        activation.site.set(ptr::from_ref(site) as usize | IS_ACTIVATION);
        // SAFETY: the caller's promise.
        return unsafe { crate::heap::free_leaf::<Str>(dead) };
    }
    release_any(vm, activation, site, dead);
}

#[inline(never)]
extern "C" fn release_any(vm: &Vm, activation: &Activation, site: &Site, dead: Word) {
    activation.publish(vm, site);
    activation.second.set(Word::FALSE);
    // The sink can reach zero too.
    if let Some(object) = dead.object() {
        object.count.set(1);
        activation.protecting(
            site,
            #[inline(always)]
            || {
                drop(dead.owned());
                !vm.heap.deferred.is_pending()
            },
        );
    }
    activation.withdraw(vm, site);
}

/// Serves a poll, and leaves if that ran Python code or the unit lacks the room that it needs.
/// Compiled code then tests `LEFT`.
///
/// # Safety
/// As for `call_out`.
pub unsafe extern "C" fn poll(vm: &Vm, activation: &Activation, site: &Site, has_room: u64) {
    activation.publish(vm, site);
    activation.second.set(Word::FALSE);
    activation.result.set(Word::NONE);
    activation.protecting(site, || {
        let disturbances = vm.heap.deferred.disturbances.get();
        let outcome = vm.poll().inspect_err(|_| activation.result.set(Word(0)));
        let has_room = has_room != 0 && activation.as_frame().address() < vm.stack_end();
        outcome.is_ok() && has_room && vm.heap.deferred.disturbances.get() == disturbances
    });
    activation.withdraw(vm, site);
}

/// Hands the frames to the interpreter, and gives what the unit is to return.
///
/// # Safety
/// As for `call_out`.
pub unsafe extern "C" fn leave(vm: &Vm, activation: &Activation, site: &Site) -> Word {
    if matches!(site.then, Then::Run) {
        activation.publish(vm, site);
    }
    // Whatever runs from here on may retire the unit, but the caller is still its machine code.
    let (unit, root) = (activation.unit().keep(), activation.root());
    let is_direct = activation.is_called_directly();
    let innermost = activation.rebuild();
    let (result, second) = (activation.result.get(), activation.second.get());
    // SAFETY: `rebuild` made the box, and this is its one use.
    let dying = activation.dying.get().map_or(Vec::new(), |dying| *unsafe { Box::from_raw(dying.as_ptr()) });
    vm.thread.activation.set(activation.previous.get());
    vm.thread.frame.set(innermost.or(root.header().caller.get()));
    let is_to_blame = match site.then {
        Then::Run => true,
        Then::Release { .. } | Then::Poll => second == Word::TRUE,
        _ => result.0 == 0 && site.blame.is_some(),
    };
    site.exits.update(|exits| exits.saturating_add(is_to_blame.into()));
    let was_looked_at = matches!(site.then, Then::Operated { .. } | Then::Called { .. }) && result.0 != 0;
    unit.looks.update(|looks| looks.wrapping_add(was_looked_at.into()));
    let compiler = vm.tier.compiler.get();
    vm.tier.is_sampling.set(compiler.is_some_and(|compiler| compiler.after_exit(vm, &unit, site, is_to_blame)));
    let dying = dying.into_iter().map(Value::into_word);
    // SAFETY: each word was an owned value.
    unsafe {
        if vm.heap.deferred.is_deferring() {
            vm.heap.deferred.push_all(dying)
        } else {
            crate::heap::release_in_order(dying)
        }
    }
    let Some(fp) = innermost else {
        vm.thread.frames_left.update(|left| left + 1);
        vm.run_deferred();
        return result;
    };
    let resume = finish_step(vm, site, fp, result, second);
    if is_direct {
        return run(vm, resume).map_or(Word(0), Value::into_word);
    }
    vm.tier.resume.set(Some(resume));
    Word(0)
}

fn finish_step(vm: &Vm, site: &Site, fp: Fp, result: Word, second: Word) -> Resume {
    let (frame, probed) = (site.state.frames[site.state.frames.len() - 1], fp.code().executable.probed());
    let depth = frame.slots as usize - 1 - fp.code().executable.locals();
    let (consumed, delivery) = match site.then {
        Then::Run => return Resume(probed.start_of(frame.step), fp),
        Then::Release { next } => {
            vm.run_deferred();
            return Resume(probed.start_of(next), fp);
        }
        _ if result.0 == 0 => return unwind(vm, fp),
        Then::Poll => return Resume(probed.start_of(frame.step), fp),
        Then::Operated { consumed, delivery, .. } => (usize::from(consumed), delivery),
        Then::Called { .. } => (1, Delivery::Push),
    };
    let (top, step) =
        (fp.window(Reg::temp(depth - consumed)), fp.code().executable.profile().steps()[frame.step as usize]);
    if step.opcode == keelback_bytecode::Opcode::BinaryOp {
        (0..consumed).for_each(|index| drop(top.get(index).owned()));
    } else {
        top.release(consumed);
    }
    let mut next: Ip = probed.start_of(frame.step + 1);
    match delivery {
        Delivery::Item if result == Word::UNBOUND => next = probed.start_of(step.arg),
        Delivery::Push | Delivery::Item => top.set(0, result),
        Delivery::Discard => drop(result.owned()),
        Delivery::Pair => [result, second].into_iter().enumerate().for_each(|(index, word)| top.set(index, word)),
        Delivery::Spread => {
            let items = result.payload::<Tuple>().items().iter().rev();
            items.enumerate().for_each(|(index, item)| top.set(index, item.word().retained()));
            drop(result.owned());
        }
    }
    vm.run_deferred();
    Resume(next, fp)
}

impl Unit {
    fn keep(&self) -> std::rc::Rc<Self> {
        // SAFETY: units exist only in an `Rc`.
        unsafe {
            std::rc::Rc::increment_strong_count(self);
            std::rc::Rc::from_raw(self)
        }
    }
}
