//! The cycle collector: trial deletion over three generations.
//!
//! A candidate whose count exceeds the references from other candidates is held from outside, so no roots are needed.
//! It runs only at polls. A full collection starts when the heap has doubled since the last one left it. While a program
//! is only building, young objects go to the middle generation unexamined.

use std::cell::{Cell, OnceCell};
use std::time::Instant;

use super::release::awaits_finalizer;
use super::weak::{self, WeakRef};
use super::{Mark, State, can_allocate};
use crate::object::Header;
use crate::trace::Visit;
use crate::{Class, IntoValue, List, Ref, Tuple, Value, Visitor, Vm, name};

/// A heap smaller than this is not worth a full collection, however fast it has grown.
const SMALL_HEAP: usize = 1 << 20;
const USUAL_THRESHOLDS: [usize; 3] = [2000, 10, 10];
// The flags of `gc.set_debug` that have an effect. Nothing is uncollectable.
const PRINT_STATISTICS: u32 = 1;
const PRINT_GARBAGE: u32 = 2;
const SAVE_ALL: u32 = 32;

#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub collections: usize,
    pub collected: usize,
}

pub struct Collector {
    enabled: Cell<bool>,
    running: Cell<bool>,
    thresholds: Cell<[usize; 3]>,
    /// How many collections of the generation below there have been since this one's last.
    ages: Cell<[usize; 3]>,
    bytes_after_full: Cell<usize>,
    /// The last collection was a young one that fell due, and it found next to no garbage.
    is_building: Cell<bool>,
    pub totals: Cell<[Outcome; 3]>,
    /// The flags of `gc.set_debug`.
    pub debug: Cell<u32>,
    garbage: OnceCell<Ref<List>>,
    callbacks: OnceCell<Ref<List>>,
}

impl Default for Collector {
    fn default() -> Self {
        Self {
            enabled: Cell::new(true),
            running: Cell::new(false),
            thresholds: Cell::new(USUAL_THRESHOLDS),
            ages: Cell::default(),
            bytes_after_full: Cell::new(0),
            is_building: Cell::new(false),
            totals: Cell::default(),
            debug: Cell::new(0),
            garbage: OnceCell::new(),
            callbacks: OnceCell::new(),
        }
    }
}

/// Live objects that no one has a counted reference to on the collector's behalf. Nothing is freed while one is in use.
type Objects = Vec<*const Header>;

fn each(objects: &[*const Header]) -> impl Iterator<Item = &Header> {
    // SAFETY: the invariant of `Objects`.
    objects.iter().map(|&object| unsafe { &*object })
}

/// Marks what is reachable from outside `candidates` as `Reached`. The collector itself holds `held` references to each.
fn find_reachable(candidates: &[*const Header], held: u32) {
    for object in each(candidates) {
        let mark = object.mark.get();
        let count = if mark.has(Mark::PINNED) { u32::MAX } else { object.count.get() - held };
        object.mark.set(mark.moved_to(State::Candidate, count.min(Mark::MAX_NUMBER)));
    }
    each(candidates).for_each(|object| object.trace_all(&mut Visitor(Visit::Subtract)));
    if each(candidates).all(|object| object.mark.get().number() > 0) {
        return each(candidates).for_each(|object| _ = object.rescue());
    }
    let mut reached = Objects::new();
    for root in each(candidates) {
        if root.mark.get().number() > 0 && root.rescue() {
            reached.push(root);
            while let Some(object) = reached.pop() {
                // SAFETY: the invariant of `Objects`.
                unsafe { &*object }.trace_all(&mut Visitor(Visit::Rescue(&mut reached)));
            }
        }
    }
}

/// The old generation, or as much of it as there is memory to collect. Any part of the heap can be collected alone.
fn old_objects(vm: &Vm) -> Objects {
    let (mut objects, mut has_room) = (Objects::new(), true);
    vm.heap.pages.for_each_object(true, |object| {
        if has_room && object.mark.get().is(State::Old) {
            has_room = objects.try_reserve(1).is_ok();
            objects.extend(has_room.then_some(std::ptr::from_ref(object)));
        }
    });
    // The younger ones join them, and a second list may grow as long.
    let younger = vm.heap.middle.len() + vm.heap.young.len();
    let is_metered = vm.supervision.account.get().is_some();
    while !objects.is_empty()
        && (objects.try_reserve_exact(younger).is_err() || !is_metered && !can_allocate(3 * size_of_val(&objects[..])))
    {
        objects.truncate(objects.len() / 2);
    }
    objects
}

/// A tuple that holds nothing tracked can never be in a cycle.
fn is_inert(object: &Header) -> bool {
    let can_cycle = |item: &Value| item.header().is_some_and(|item| !item.mark.get().is(State::Untracked));
    !object.shape().owns_class() && object.payload::<Tuple>().is_some_and(|tuple| !tuple.items().iter().any(can_cycle))
}

impl Collector {
    pub(crate) fn arm(&self, vm: &Vm) {
        let threshold = self.thresholds.get()[0];
        vm.heap.young_limit.set(if self.enabled.get() && threshold > 0 && !self.running.get() {
            threshold
        } else {
            usize::MAX
        });
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled.get()
    }

    pub fn set_enabled(&self, vm: &Vm, enabled: bool) {
        self.enabled.set(enabled);
        self.arm(vm);
    }

    pub fn thresholds(&self) -> [usize; 3] {
        self.thresholds.get()
    }

    pub fn set_thresholds(&self, vm: &Vm, thresholds: [usize; 3]) {
        self.thresholds.set(thresholds);
        self.arm(vm);
    }

    /// `gc.get_count()`.
    pub fn counts(&self, vm: &Vm) -> [usize; 3] {
        [vm.heap.young.len(), self.ages.get()[1], self.ages.get()[2]]
    }

    pub fn garbage(&self, vm: &Vm) -> &Ref<List> {
        self.garbage.get_or_init(|| vm.list(Vec::new()))
    }

    pub fn callbacks(&self, vm: &Vm) -> &Ref<List> {
        self.callbacks.get_or_init(|| vm.list(Vec::new()))
    }

    pub(crate) fn collect_if_due(&self, vm: &Vm) {
        let limit = vm.heap.young_limit.get();
        if vm.heap.young.len() > limit || cfg!(feature = "stress") && limit != usize::MAX && vm.heap.young.len() > 0 {
            let is_due = |generation: usize| self.ages.get()[generation] > self.thresholds.get()[generation];
            let has_doubled = vm.heap_bytes() > 2 * self.bytes_after_full.get().max(SMALL_HEAP);
            let generation = if is_due(2) && has_doubled { 2 } else { usize::from(is_due(1)) };
            if generation == 0 && self.is_building.get() && self.is_left_alone() {
                return self.promote_young(vm);
            }
            let collected = self.collect(vm, generation);
            self.is_building.set(generation == 0 && collected < limit / 64);
        }
    }

    /// Whether the program has neither tuned the collector nor asked to hear from it.
    fn is_left_alone(&self) -> bool {
        self.thresholds.get() == USUAL_THRESHOLDS
            && self.debug.get() == 0
            && self.callbacks.get().is_none_or(|callbacks| callbacks.is_empty())
            && !cfg!(feature = "stress")
    }

    fn promote_young(&self, vm: &Vm) {
        let mut young = Objects::new();
        vm.heap.young.drain_into(&mut young);
        each(&young).for_each(|object| vm.heap.middle.add(object, State::Middle));
        self.count_collection(0, 0);
    }

    fn count_collection(&self, generation: usize, collected: usize) {
        let (mut ages, mut totals) = (self.ages.get(), self.totals.get());
        ages[..=generation].fill(0);
        ages.iter_mut().skip(generation + 1).take(1).for_each(|age| *age += 1);
        totals[generation].collections += 1;
        totals[generation].collected += collected;
        self.ages.set(ages);
        self.totals.set(totals);
    }

    /// Collects a generation and the younger ones, and tells how many objects were garbage.
    pub fn collect(&self, vm: &Vm, generation: usize) -> usize {
        if self.running.replace(true) {
            return 0;
        }
        self.arm(vm);
        let raised = vm.thread.raised.take();
        self.announce(vm, "start", generation, 0);
        vm.run_deferred();
        let collected = if self.debug.get() & PRINT_STATISTICS == 0 {
            self.reclaim(vm, generation)
        } else {
            self.reclaim_aloud(vm, generation)
        };
        self.count_collection(generation, collected);
        self.is_building.set(false);
        if generation == 2 {
            self.bytes_after_full.set(vm.heap_bytes());
        }
        self.announce(vm, "stop", generation, collected);
        vm.thread.raised.set(raised);
        self.running.set(false);
        self.arm(vm);
        collected
    }

    fn announce(&self, vm: &Vm, phase: &str, generation: usize, collected: usize) {
        for callback in self.callbacks.get().iter().flat_map(|callbacks| callbacks.iter()) {
            vm.heap.deferred.note_disturbance();
            let info = vm.new_dict();
            [("generation", generation), ("collected", collected), ("uncollectable", 0)]
                .into_iter()
                .for_each(|(name, number)| info.define(vm, name, number));
            if let Err(raised) = vm.call(&callback, &[phase.into_value(vm), info.into()]) {
                raised.ignore(vm, "while calling GC callback", Some(&callback));
            }
        }
    }

    #[cold]
    fn reclaim_aloud(&self, vm: &Vm, generation: usize) -> usize {
        let [young, middle, old] = [0, 1, 2].map(|generation| self.objects(vm, Some(generation)).len());
        print(vm, format!("collecting generation {generation}..."));
        print(vm, format!("objects in each generation: {young} {middle} {old}"));
        print(vm, format!("objects in permanent generation: {}", self.frozen_count(vm)));
        let start = Instant::now();
        let (collected, seconds) = (self.reclaim(vm, generation), start.elapsed().as_secs_f64());
        print(vm, format!("done, {collected} unreachable, 0 uncollectable, {seconds:.4}s elapsed"));
        collected
    }

    fn reclaim(&self, vm: &Vm, generation: usize) -> usize {
        let mut candidates = if generation == 2 { old_objects(vm) } else { Objects::new() };
        if generation > 0 {
            vm.heap.middle.drain_into(&mut candidates);
        }
        vm.heap.young.drain_into(&mut candidates);
        find_reachable(&candidates, 0);
        let mut garbage = Vec::new();
        for object in each(&candidates) {
            if object.mark.get().is(State::Candidate) {
                garbage.push(object.to_value());
            } else if is_inert(object) {
                object.mark.set(object.mark.get().moved_to(State::Untracked, 0));
            } else if generation == 0 {
                vm.heap.middle.add(object, State::Middle);
            } else {
                object.mark.set(object.mark.get().moved_to(State::Old, 0));
            }
        }
        drop(candidates);
        // Compiled code may be running a method of one of these classes, without a reference until it is told.
        let is_in_use = |class: &&Value| class.downcast::<Class>().is_some_and(|class| class.note_change());
        if (garbage.iter().filter(is_in_use).count() > 0) | say_farewells(vm, &garbage) {
            forget_the_resurrected(&mut garbage);
        }
        let count = garbage.len();
        for object in garbage.iter().filter_map(Value::header) {
            object.mark.set(object.mark.get().moved_to(State::Old, 0));
        }
        if self.debug.get() & PRINT_GARBAGE != 0 {
            garbage.iter().for_each(|it| print(vm, format!("collectable <{} {:#x}>", vm.type_name(it), it.id())));
        }
        if self.debug.get() & SAVE_ALL != 0 {
            garbage.into_iter().for_each(|object| self.garbage(vm).push(object));
        } else {
            garbage.iter().filter_map(Value::header).for_each(Header::clear);
            drop(garbage);
            vm.run_deferred();
        }
        count
    }

    /// The tracked objects of one generation, or of all three.
    pub fn objects(&self, vm: &Vm, generation: Option<usize>) -> Vec<Value> {
        vm.rebuild_frames();
        let states = [State::Young, State::Middle, State::Old];
        let states = generation.map_or(&states[..], |generation| &states[generation..=generation]);
        let mut found = Vec::new();
        vm.heap.pages.for_each_object(true, |object| {
            if states.iter().any(|&state| object.mark.get().is(state)) {
                found.push(object.to_value());
            }
        });
        found
    }

    /// Whether any tracked object, frozen or not, passes a test that makes and frees no objects.
    pub fn any_object(&self, vm: &Vm, mut test: impl FnMut(&Value) -> bool) -> bool {
        let mut found = false;
        vm.heap.pages.for_each_object(true, |object| {
            found = found || !object.mark.get().is(State::Untracked) && test(&object.to_value());
        });
        found
    }

    /// Hides every tracked object from future collections.
    pub fn freeze(&self, vm: &Vm) {
        for object in self.objects(vm, None).iter().filter_map(Value::header) {
            vm.heap.untrack(object);
            object.mark.set(object.mark.get().moved_to(State::Frozen, 0));
        }
    }

    pub fn unfreeze(&self, vm: &Vm) {
        vm.heap.pages.for_each_object(true, |object| {
            if object.mark.get().is(State::Frozen) {
                object.mark.set(object.mark.get().moved_to(State::Old, 0));
            }
        });
    }

    pub fn frozen_count(&self, vm: &Vm) -> usize {
        let mut count = 0;
        vm.heap.pages.for_each_object(true, |object| count += usize::from(object.mark.get().is(State::Frozen)));
        count
    }
}

/// A line of debugging output on `sys.stderr`. As in CPython, a failure to write it is ignored.
fn print(vm: &Vm, line: String) {
    vm.heap.deferred.note_disturbance();
    let stream = vm.sys_attr(name!(vm, "stderr")).unwrap_or_default();
    if vm.call_method(&stream, name!(vm, "write"), &[format!("gc: {line}\n").into_value(vm)]).is_err() {
        vm.take_exception();
    }
}

/// Clears the weak references to garbage, then runs callbacks and finalisers. Tells whether any Python code ran.
fn say_farewells(vm: &Vm, garbage: &[Value]) -> bool {
    let objects = || garbage.iter().filter_map(Value::header);
    // A weak reference that is garbage itself must not call back: its callback may be garbage too.
    objects().filter_map(Header::payload::<WeakRef>).for_each(WeakRef::unlink);
    let links: Vec<_> = objects().flat_map(weak::clear).filter(|link| link.callback.is_set()).collect();
    let runs_python = !links.is_empty() || objects().any(|object| awaits_finalizer(object, object.shape()));
    if runs_python {
        vm.heap.deferred.note_disturbance();
        links.into_iter().for_each(|link| weak::call_back(vm, &link));
        garbage.iter().for_each(|object| vm.finalize(object));
        vm.run_deferred();
    }
    runs_python
}

fn forget_the_resurrected(garbage: &mut Vec<Value>) {
    find_reachable(&garbage.iter().filter_map(Value::header).map(std::ptr::from_ref).collect::<Objects>(), 1);
    for resurrected in garbage.extract_if(.., |object| object.header().is_some_and(|o| o.mark.get().is(State::Reached)))
    {
        resurrected.header().inspect(|object| object.mark.set(object.mark.get().moved_to(State::Old, 0)));
    }
    garbage.iter().filter_map(Value::header).for_each(|object| drop(weak::clear(object)));
}

impl Value {
    /// Which of the three generations the object is in.
    pub fn generation(&self) -> Option<usize> {
        let mark = self.header()?.mark.get();
        [State::Young, State::Middle, State::Old].into_iter().position(|state| mark.is(state))
    }
}

impl Vm {
    pub fn collector(&self) -> &Collector {
        &self.collector
    }
}
