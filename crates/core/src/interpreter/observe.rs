//! Watching code run, for tracing, profiling and `sys.monitoring`. It costs nothing when off.
//!
//! Watched code is lowered a second time, with a probe before each instruction and every value in its own temporary.
//! Each instruction of the fast form is then overwritten by a switch, which moves the frame to the same point of the
//! probed form. So running frames and suspended generators cross over as soon as they go on.

use std::any::Any;
use std::cell::Cell;
use std::ptr::fn_addr_eq;

use keelback_bytecode::Opcode;

use super::Frame;
use super::dispatch::{Extra, Handler, Out, Resume, next};
use super::lower::{Entry, Lowered, Point};
use super::op::{Ip, Reg};
use super::stack::Fp;
use super::unwind::unwind;
use crate::value::Word;
use crate::{Code, PyResult, Ref, ThreadState, Value, Vm};

/// Something that is happening in a frame. Offsets are in code units.
#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// An instruction is about to run. The stack of a `CALL_KW` lacks the tuple of names.
    ///
    /// The observer may set the frame's `destination`, to an instruction whose stack is no deeper than this one.
    Instruction {
        offset: u32,
        previous: Option<u32>,
        stack: Stack<'a>,
    },
    /// A call of something other than a Python function has ended.
    Called {
        callable: &'a Value,
        first_argument: Option<&'a Value>,
        has_raised: bool,
    },
    /// A loop has taken this result from a generator that ended.
    GeneratorEnded(&'a Value),
    Raise(&'a Value),
    Reraise(&'a Value),
    /// An exception is thrown into a generator.
    Throw(&'a Value),
    /// The handler at `target` takes an exception.
    Handled {
        exception: &'a Value,
        target: u32,
    },
    /// An exception is leaving the frame.
    Unwind(&'a Value),
}

/// CPython's value stack.
#[derive(Clone, Copy)]
pub struct Stack<'a>(&'a [Value]);

impl<'a> Stack<'a> {
    pub fn depth(self) -> usize {
        self.0.len()
    }

    /// The entry so many below the top, which is number one. `None` stands for CPython's `NULL`.
    pub fn peek(self, number: usize) -> Option<&'a Value> {
        self.0.get(self.0.len().checked_sub(number)?).filter(|value| value.word() != Word::UNBOUND)
    }
}

/// Tells whether it wants to hear of this instruction again before `renew_interest`. An error from it replaces any
/// exception that the moment is about.
pub type Observer = fn(&Vm, &Ref<Frame>, Moment) -> PyResult<bool>;

/// A second watcher, which only looks, and which the observer and its program know nothing of.
#[derive(Clone, Copy)]
pub struct Recorder {
    /// Asked once for each code object, when it first runs.
    pub wants: fn(&Vm, &Code) -> bool,
    /// Answers as an `Observer` does. It runs no Python code.
    pub see: fn(&Vm, &Ref<Frame>, Moment) -> bool,
}

#[derive(Default)]
pub(crate) struct Observation {
    pub(super) recorder: Cell<Option<Recorder>>,
    observer: Cell<Option<Observer>>,
    pub(super) watches_all: Cell<bool>,
    /// Counts the changes in what the observer wants.
    era: Cell<u64>,
}

impl Code {
    /// What the observer keeps for this code object. It always asks for the same type.
    pub fn observer_notes<T: Any>(&self, make: impl FnOnce() -> T) -> &T {
        self.executable.notes.get_or_init(|| Box::new(Box::new(make()))).downcast_ref().expect("there is one observer")
    }
}

/// The probed form of a code object, and the ways into it.
pub(super) struct Probed {
    pub lowered: Lowered,
    /// One for each step.
    pub points: Vec<Point>,
    /// In the order of their positions in the fast form.
    pub switches: Vec<Switch>,
}

pub(super) struct Switch {
    pub position: u32,
    pub step: usize,
    /// Where the fast form has the stack's values at this point.
    pub stack: Vec<Entry>,
    pub displaced: Cell<Handler>,
    /// It stays on in unwatched code, since a frame may have saved operands for it.
    pub is_pinned: Cell<bool>,
}

static SWITCH: Handler = op_switch;

impl Switch {
    fn set(&self, fast: &Lowered, on: bool) {
        let ip = fast.at(self.position);
        // An instruction that was under way may have rewritten itself since.
        if fn_addr_eq(ip.handler(), SWITCH) != on {
            let displaced = self.displaced.replace(ip.handler());
            ip.rewrite(if on { SWITCH } else { displaced });
        }
    }
}

/// If the stack borrows a local after this instruction, has frames cross over there, where an older value can be put in.
pub(super) fn pin_switch_if_borrowed(code: &Code, ip: Ip, local: usize) -> bool {
    let fast = code.executable.lowered();
    if !fast.contains(ip) {
        return false;
    }
    let switches = &code.executable.ensure_probed(code).switches;
    let borrowed = Entry::Borrowed(Reg(local as i16 - code.executable.locals() as i16));
    let next = switches.get(switches.partition_point(|switch| fast.at(switch.position).0 <= ip.0));
    let Some(switch) = next.filter(|switch| switch.stack.contains(&borrowed)) else { return false };
    switch.is_pinned.set(true);
    switch.set(fast, true);
    true
}

impl Probed {
    fn point_at(&self, offset: u32) -> Option<&Point> {
        self.points[self.points.partition_point(|point| point.offset < offset)..].iter().find(|point| point.is_probed)
    }

    pub fn start_of(&self, step: u32) -> Ip {
        self.lowered.at(self.points[step as usize].position)
    }

    /// The instruction that does a step's work.
    pub fn operation_of(&self, step: u32) -> Ip {
        self.lowered.at(self.points[step as usize].operation)
    }

    /// The fast form's instruction for a step that suspends.
    pub fn suspension(&self, fast: &Lowered, step: u32) -> Ip {
        fast.at(self.points[step as usize].landmark.expect("the step suspends"))
    }

    pub fn set_switches(&self, fast: &Lowered, on: bool) {
        self.switches.iter().for_each(|switch| switch.set(fast, on || switch.is_pinned.get()));
    }
}

impl Vm {
    /// Sets the observer, and brings back the instructions that it has lost interest in.
    pub fn renew_interest(&self, observer: Observer) {
        self.observation.observer.set(Some(observer));
        self.observation.era.update(|era| era + 1);
    }

    pub fn set_recorder(&self, recorder: Recorder) {
        self.observation.recorder.set(Some(recorder));
        self.observation.era.update(|era| era + 1);
    }

    /// Shows the state of each thread. `visit` runs no Python code.
    pub fn for_each_thread(&self, mut visit: impl FnMut(&ThreadState)) {
        // SAFETY: a parked state stays where it is until its thread has the lock again.
        self.lock.parked.borrow().iter().for_each(|&thread| visit(unsafe { &*thread }));
        visit(&self.thread);
    }

    /// Starts or stops watching all code.
    pub fn watch_all(&self, on: bool) {
        if self.observation.watches_all.replace(on) != on {
            let mut all = Vec::new();
            self.heap
                .pages
                .for_each_object(false, |object| all.extend(object.payload::<Code>().map(|_| object.to_value())));
            all.iter().filter_map(Value::downcast::<Code>).for_each(|code| code.executable.update_watch(self, code));
        }
    }

    /// Starts or stops watching one code object, whatever `watch_all` says.
    pub fn watch_code(&self, code: &Code, on: bool) {
        code.executable.is_chosen.set(on);
        code.executable.update_watch(self, code);
    }

    #[inline]
    pub(super) fn is_watching(&self, fp: Fp) -> bool {
        fp.code().executable.is_watched.get() && !self.thread.is_observing.get()
    }

    /// Tells the observer, if the frame is watched. The observer's own Python code is not.
    #[inline]
    pub(super) fn report(&self, fp: Fp, moment: Moment) -> PyResult<bool> {
        if !self.is_watching(fp) {
            return Ok(true);
        }
        let (executable, Observation { observer, recorder, watches_all, .. }) =
            (&fp.code().executable, &self.observation);
        let recorder = recorder.get().filter(|_| executable.is_recorded.get());
        let is_recorded = recorder.is_some_and(|recorder| (recorder.see)(self, &self.frame_object(fp), moment));
        let observer = observer.get().filter(|_| executable.is_chosen.get() || watches_all.get());
        let Some(observer) = observer else { return Ok(is_recorded) };
        self.thread.is_observing.set(true);
        let answer = observer(self, &self.frame_object(fp), moment);
        self.thread.is_observing.set(false);
        answer.map(|is_interested| is_interested || is_recorded)
    }

    /// Makes a watched frame seem to be at the instruction where a re-raised exception first came from.
    pub(super) fn rewind(&self, fp: Fp, offset: u32) {
        if self.is_watching(fp) {
            let probed = fp.code().executable.probed();
            probed.point_at(offset).inspect(|point| fp.publish(self, probed.lowered.at(point.position)));
        }
    }

    /// Reports the exception that is on its way up, which an error in the observer replaces.
    #[inline]
    pub(super) fn report_exception(&self, fp: Fp, moment: impl for<'a> FnOnce(&'a Value) -> Moment<'a>) {
        if self.is_watching(fp) {
            let exception = self.take_exception();
            drop(self.report(fp, moment(exception.as_value())).map(|_| self.restore_exception(exception)));
        }
    }
}

/// Does not publish, so that the first probe sees which instruction ran last.
fn op_switch(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    next(vm, cross_over(vm, ip, fp), fp)
}

#[inline(never)]
fn cross_over(vm: &Vm, ip: Ip, fp: Fp) -> Ip {
    let (fast, probed) = (fp.code().executable.lowered(), fp.code().executable.probed());
    let switch = &probed.switches[probed.switches.partition_point(|switch| fast.at(switch.position).0 < ip.0)];
    let saved = if switch.is_pinned.get() { vm.frame_object_for_traceback(fp).take_operands() } else { Vec::new() };
    let saved_of = |reg: Reg| saved.get(saved.len().checked_add_signed(reg.0.into())?)?.as_ref().map(Value::word);
    let values = switch.stack.iter().map(|entry| match *entry {
        Entry::Temp(reg) => fp.get(reg),
        Entry::Borrowed(reg) => saved_of(reg).unwrap_or(fp.get(reg)).retained(),
        Entry::Constant(word) => word.retained(),
    });
    values.collect::<Vec<_>>().into_iter().enumerate().for_each(|(depth, word)| fp.set(Reg::temp(depth), word));
    // A call that turned watching on has discarded its own result, and `breakpoint()` is to stop at that instruction.
    if let [.., call, discard] = probed.points[..switch.step]
        && discard.opcode == Opcode::PopTop
        && matches!(call.opcode, Opcode::Call | Opcode::CallKw | Opcode::CallFunctionEx)
        && discard.depth == switch.stack.len() + 1
        && fp.code().executable.known_offset(fp.header().ip.get()) == Some(call.offset)
    {
        fp.set(Reg::temp(switch.stack.len()), Word::NONE);
        return probed.lowered.at(discard.position);
    }
    probed.lowered.at(probed.points[switch.step].position)
}

/// Its words are the index of its step, and the era in which the observer had no interest in it.
pub(super) fn op_probe(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if ip.read::<u64>(1) == vm.observation.era.get() || vm.thread.is_observing.get() {
        fp.header().ip.set(ip);
        return next(vm, ip.after(2), fp);
    }
    let Resume(ip, fp) = probe(vm, ip, fp);
    next(vm, ip, fp)
}

#[inline(never)]
fn probe(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let executable = &fp.code().executable;
    let (probed, index) = (executable.probed(), ip.read::<usize>(0));
    let Point { opcode, offset, depth, landmark, way_back, .. } = probed.points[index];
    if !executable.is_watched.get() {
        // Warm code gathers feedback as far as the next gate.
        let is_sampled = vm.tier.is_sampling.get() && executable.profile.get().is_some();
        if is_sampled {
            super::tier::record(vm, fp.code(), index, fp.window(Reg::temp(0)).values(depth));
        }
        if let Some(gate) = landmark.filter(|_| opcode != Opcode::YieldValue) {
            return Resume(executable.lowered().at(gate), fp);
        }
        // The way back at the first step is through its gate, which may have just sent the frame here.
        if is_sampled && opcode != Opcode::Send || index == 0 {
            return Resume(ip.after(2), fp);
        }
        return Resume(way_back.map_or(ip.after(2), |position| executable.lowered().at(position)), fp);
    }
    // A frame that has just started or resumed has published nothing yet.
    let previous = (opcode != Opcode::Resume).then(|| executable.known_offset(fp.header().ip.get())).flatten();
    fp.publish(vm, ip);
    let (temps, era) = (fp.window(Reg::temp(0)), vm.observation.era.get());
    let answer = vm.report(fp, Moment::Instruction { offset, previous, stack: Stack(temps.values(depth)) });
    let destination = vm.frame_object(fp).destination.take();
    match answer {
        Ok(true) => {}
        Ok(false) => ip.write(1, era),
        Err(_) => return unwind(vm, fp),
    }
    let Some(destination) = destination else { return Resume(ip.after(2), fp) };
    let Some(target) = probed.point_at(destination).filter(|point| point.depth <= depth) else {
        let _ = vm.value_error("can't jump there");
        return unwind(vm, fp);
    };
    temps.skip(target.depth).release(depth - target.depth);
    fp.publish(vm, probed.lowered.at(target.position));
    vm.run_deferred();
    Resume(probed.lowered.at(target.position), fp)
}
