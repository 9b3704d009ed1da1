//! Tracing, profiling and `sys.monitoring`: turns what the interpreter reports into events, and tells the tools.
//!
//! `sys.setprofile` and `sys.settrace` are two more tools, after the six that programs can claim.

mod jump;
mod landmarks;
pub mod monitoring;
pub mod tracing;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use keelback_bytecode::{Opcode, ResumePoint};
use keelback_core::interpreter::observe::{Moment, Stack};
use keelback_core::objects::{Frame, Generator, Method, Super};
use keelback_core::prelude::*;

pub use jump::set_line;
use landmarks::{Landmark, Landmarks};

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        /// In the order of their bits in `sys.monitoring.events`. Those up to `StopIteration` belong to an instruction.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd)]
        enum Event {
            $($event),*
        }

        const EVENTS: &[(Event, &str)] = &[$((Event::$event, $name)),*];
    };
}

events! {
    Start "PY_START" Resume "PY_RESUME" Return "PY_RETURN" Yield "PY_YIELD" Call "CALL" Line "LINE"
    Instruction "INSTRUCTION" Jump "JUMP" BranchLeft "BRANCH_LEFT" BranchRight "BRANCH_RIGHT"
    StopIteration "STOP_ITERATION" Raise "RAISE" Handled "EXCEPTION_HANDLED" Unwind "PY_UNWIND" Throw "PY_THROW"
    Reraise "RERAISE" NativeReturn "C_RETURN" NativeRaise "C_RAISE" Branch "BRANCH"
}

impl Event {
    const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The event whose switch also controls this one.
    fn leader(self) -> Self {
        if matches!(self, Self::NativeReturn | Self::NativeRaise) { Self::Call } else { self }
    }
}

const CLAIMABLE_TOOLS: usize = 6;
const PROFILER: usize = 6;
const TRACER: usize = 7;

#[derive(Default)]
struct Tool {
    name: Field<Option<Value>>,
    /// A bit for each event that it wants from all code.
    events: Cell<u32>,
    callbacks: [Field<Option<Value>>; EVENTS.len()],
    /// For each event, the time before which returning `DISABLE` no longer counts.
    enabled_at: [Cell<u64>; EVENTS.len()],
    /// The time before which its local events no longer count.
    cleared_at: Cell<u64>,
}

#[derive(Default)]
struct Tools {
    tools: [Tool; TRACER + 1],
    /// Advances with each change of settings.
    clock: Cell<u64>,
    /// Some frame has asked for `opcode` events.
    traces_opcodes: Cell<bool>,
    /// `DISABLE` and `MISSING`.
    sentinels: OnceCell<[Value; 2]>,
}

/// What is kept for each code object that is watched.
#[derive(Default)]
struct Notes {
    landmarks: OnceCell<Landmarks>,
    /// Each tool's local events, and when they were set.
    local_events: [Cell<(u32, u64)>; TRACER + 1],
    /// When a tool disabled an event at an offset.
    disabled: RefCell<HashMap<(usize, Event, u32), u64>>,
}

impl Notes {
    fn of(code: &Code) -> &Self {
        code.observer_notes(Self::default)
    }

    fn landmarks(code: &Code) -> &Landmarks {
        Self::of(code).landmarks.get_or_init(|| Landmarks::of(code))
    }
}

impl Tools {
    fn of(vm: &Vm) -> &Self {
        vm.state()
    }

    fn sentinels(&self, vm: &Vm) -> &[Value; 2] {
        self.sentinels.get_or_init(|| [(); 2].map(|()| vm.alloc_plain(vm.class::<Object>()).unwrap_or_default()))
    }

    /// Notes a change of settings, and gives the new time.
    fn tick(&self, vm: &Vm) -> u64 {
        vm.renew_interest(observe);
        self.clock.update(|time| time + 1);
        self.clock.get()
    }

    fn set_events(&self, vm: &Vm, tool: usize, events: u32) {
        let tool = &self.tools[tool];
        let old = tool.events.replace(events);
        if old != events {
            let now = self.tick(vm);
            let added = EVENTS.iter().filter(|(event, _)| events & !old & event.bit() != 0);
            added.for_each(|&(event, _)| tool.enabled_at[event as usize].set(now));
            vm.watch_all(self.tools.iter().any(|tool| tool.events.get() != 0));
        }
    }

    fn local_events(&self, notes: &Notes, tool: usize) -> u32 {
        let (events, set_at) = notes.local_events[tool].get();
        if set_at >= self.tools[tool].cleared_at.get() { events } else { 0 }
    }
}

/// One moment in one frame.
struct Report<'a> {
    vm: &'a Vm,
    frame: &'a Ref<Frame>,
    tools: &'a Tools,
    notes: &'a Notes,
    /// The events that some tool wants from this code.
    wanted: u32,
    /// Some tool may want to hear of this instruction again.
    is_of_interest: Cell<bool>,
}

fn observe(vm: &Vm, frame: &Ref<Frame>, moment: Moment) -> PyResult<bool> {
    let (tools, notes) = (Tools::of(vm), Notes::of(frame.code()));
    let wanted =
        (0..=TRACER).fold(0, |all, tool| all | tools.tools[tool].events.get() | tools.local_events(notes, tool));
    let report = Report { vm, frame, tools, notes, wanted, is_of_interest: Cell::new(false) };
    let about = |event, exception: &Value| report.tell(event, frame.offset(), std::slice::from_ref(exception));
    match moment {
        Moment::Instruction { offset, previous, stack } => report.instruction(offset, previous, stack),
        Moment::Called { callable, first_argument, has_raised } => {
            let event = if has_raised { Event::NativeRaise } else { Event::NativeReturn };
            report.call(event, frame.offset(), callable, first_argument)
        }
        Moment::GeneratorEnded(result) => report.stop(Event::StopIteration, frame.offset(), result),
        Moment::Raise(exception) => about(Event::Raise, exception),
        Moment::Reraise(exception) => about(Event::Reraise, exception),
        Moment::Throw(exception) => about(Event::Throw, exception),
        Moment::Unwind(exception) => about(Event::Unwind, exception),
        Moment::Handled { exception, target } => report.tell(Event::Handled, target, std::slice::from_ref(exception)),
    }?;
    Ok(report.is_of_interest.get())
}

impl Report<'_> {
    /// The tools that want an event at an offset, in the order in which they hear of it.
    fn listeners(&self, event: Event, offset: u32) -> impl Iterator<Item = usize> {
        let event = event.leader();
        let candidates = if self.wanted & event.bit() == 0 { 0 } else { TRACER + 1 };
        (0..candidates).rev().filter(move |&index| {
            let tool = &self.tools.tools[index];
            let is_disabled = || {
                let disabled_at = self.notes.disabled.borrow().get(&(index, event, offset)).copied();
                disabled_at.is_some_and(|time| time >= tool.enabled_at[event as usize].get())
            };
            (tool.events.get() | self.tools.local_events(self.notes, index)) & event.bit() != 0 && !is_disabled()
        })
    }

    /// Whether any tool wants an event, which may then keep the instruction under way interesting.
    fn wants(&self, event: Event, offset: u32) -> bool {
        let is_wanted = self.listeners(event, offset).next().is_some();
        self.is_of_interest.update(|so_far| so_far | is_wanted);
        is_wanted
    }

    /// `details` follow the code and the offset in a callback's arguments. A line's number replaces the offset.
    fn tell(&self, event: Event, offset: u32, details: &[Value]) -> PyResult<()> {
        for tool in self.listeners(event, offset) {
            self.is_of_interest.set(true);
            let outer = self.frame.event.replace(Some(event as u8));
            let result = match tool {
                TRACER => tracing::trace(self.vm, self.frame, event, offset, details),
                PROFILER => tracing::profile(self, event, details),
                _ => self.call_back(tool, event, offset, details),
            };
            self.frame.event.set(outer);
            result?;
        }
        Ok(())
    }

    fn call_back(&self, index: usize, event: Event, offset: u32, details: &[Value]) -> PyResult<()> {
        let (vm, callbacks) = (self.vm, &self.tools.tools[index].callbacks);
        let Some(callback) = callbacks[event as usize].get() else { return Ok(()) };
        let mut arguments = vec![self.frame.code().to_value()];
        arguments.extend((event != Event::Line).then(|| (2 * offset).into_value(vm)));
        arguments.extend_from_slice(details);
        if !vm.call(&callback, &arguments)?.is(&self.tools.sentinels(vm)[0]) {
            return Ok(());
        }
        if event > Event::StopIteration {
            callbacks[event as usize].set(None);
            return Err(
                vm.value_error(format!("Cannot disable {} events. Callback removed.", EVENTS[event as usize].1))
            );
        }
        let ways = [Event::BranchLeft, Event::BranchRight];
        let is_for_both = ways.contains(&event) && callbacks[Event::Branch as usize].is_set();
        for &event in if is_for_both { &ways[..] } else { std::slice::from_ref(&event) } {
            self.notes.disabled.borrow_mut().insert((index, event, offset), self.tools.clock.get());
        }
        Ok(())
    }

    fn call(&self, event: Event, offset: u32, callable: &Value, first: Option<&Value>) -> PyResult<()> {
        if !self.wants(event, offset) {
            return Ok(());
        }
        // As in CPython, a bound method is taken apart unless the call unpacks its arguments.
        let site = Notes::landmarks(self.frame.code()).at(offset).map(|site| site.instruction.opcode);
        let method = callable.downcast::<Method>().filter(|_| site != Some(Opcode::CallFunctionEx));
        let (callable, first) = method.map_or((callable, first), |method| (&method.function, Some(&method.receiver)));
        self.tell(event, offset, &[callable.clone(), first.unwrap_or(&self.tools.sentinels(self.vm)[1]).clone()])
    }

    /// An iterator has ended with a result, and the interpreter has made no exception of it.
    fn stop(&self, event: Event, offset: u32, result: &Value) -> PyResult<()> {
        if !self.wants(event, offset) {
            return Ok(());
        }
        let _ = self.vm.stop_iteration(result.clone());
        self.tell(event, offset, &[self.vm.take_exception().into()])
    }

    fn instruction(&self, offset: u32, previous: Option<u32>, stack: Stack) -> PyResult<()> {
        let landmarks = Notes::landmarks(self.frame.code());
        let Some(here) = landmarks.at(offset) else { return Ok(()) };
        let previous = previous.and_then(|previous| landmarks.at(previous));
        let has_jumped = || self.frame.destination.get().is_some();
        self.arrival(here, previous, stack)?;
        if !has_jumped() && here.instruction.opcode != Opcode::Resume {
            self.tell(Event::Instruction, offset, &[])?;
        }
        if !has_jumped() {
            self.departure(here, stack)?;
        }
        if has_jumped() {
            jump::leave_handlers(self.vm, self.frame, stack);
        }
        Ok(())
    }

    /// The events of getting to an instruction.
    fn arrival(&self, here: &Landmark, previous: Option<&Landmark>, stack: Stack) -> PyResult<()> {
        let (offset, came_from) = (here.instruction.offset, previous.map(|previous| previous.instruction.opcode));
        if let Some(top) = here.loop_top.filter(|&top| self.wants(Event::BranchLeft, top))
            && came_from == Some(Opcode::ForIter)
        {
            self.tell(Event::BranchLeft, top, &[(2 * here.instruction.start).into_value(self.vm)])?;
        }
        if here.instruction.opcode == Opcode::EndSend {
            self.is_of_interest.set(true);
            let [result, delegate] = [1, 2].map(|number| stack.peek(number).unwrap_or(Value::NONE_REF));
            // The iterators of built-in containers end without an exception.
            let has_raised = || {
                let class = self.vm.type_of(delegate);
                class.is_heap() || class.lookup(name!(self.vm, "send")).is_some()
            };
            if delegate.is_a::<Generator>() {
                self.stop(Event::StopIteration, offset, result)?;
            } else if let Some(send) = previous.filter(|_| came_from == Some(Opcode::Send) && has_raised()) {
                self.stop(Event::Raise, send.instruction.offset, result)?;
            }
        }
        // An exception that is thrown in comes from the `yield`.
        let has_resumed = matches!(came_from, Some(Opcode::Resume | Opcode::YieldValue));
        let is_new_line = has_resumed || previous.is_none_or(|previous| previous.line != here.line);
        if here.may_start_line && self.wants(Event::Line, offset) && is_new_line {
            self.tell(Event::Line, offset, &[here.line.into_value(self.vm)])?;
        }
        Ok(())
    }

    /// The events of what an instruction is about to do.
    fn departure(&self, here: &Landmark, stack: Stack) -> PyResult<()> {
        let keelback_bytecode::Instruction { opcode, arg, offset, .. } = here.instruction;
        let top = stack.peek(1).unwrap_or(Value::NONE_REF);
        if let Some(leap) = here.leap.filter(|leap| self.wants(leap.event, leap.from)) {
            let is_taken = match opcode {
                Opcode::PopJumpIfTrue => top.is(&Value::TRUE),
                Opcode::PopJumpIfFalse => top.is(&Value::FALSE),
                Opcode::PopJumpIfNone => top.is_none(),
                Opcode::PopJumpIfNotNone => !top.is_none(),
                _ => true,
            };
            if is_taken {
                self.tell(leap.event, leap.from, &[(2 * leap.to).into_value(self.vm)])?;
            }
        }
        match opcode {
            Opcode::Resume if arg & ResumePoint::MASK == 0 => self.tell(Event::Start, offset, &[]),
            Opcode::Resume => self.tell(Event::Resume, offset, &[]),
            Opcode::ReturnValue => self.tell(Event::Return, offset, std::slice::from_ref(top)),
            Opcode::YieldValue => self.tell(Event::Yield, offset, std::slice::from_ref(top)),
            Opcode::Call | Opcode::CallKw => {
                let [callable, receiver, first] = [2, 1, 0].map(|below| stack.peek(arg as usize + below));
                self.call(Event::Call, offset, callable.unwrap_or(Value::NONE_REF), receiver.or(first))
            }
            Opcode::CallFunctionEx => {
                let arguments = stack.peek(2).unwrap_or(Value::NONE_REF);
                let first = arguments.downcast::<Tuple>().and_then(|tuple| tuple.items().first().cloned());
                let first = first.or_else(|| arguments.downcast::<List>()?.get(0));
                self.call(Event::Call, offset, stack.peek(4).unwrap_or(Value::NONE_REF), first.as_ref())
            }
            Opcode::LoadSuperAttr if self.wants(Event::Call, offset) => self.super_call(offset, arg & 2 != 0, stack),
            _ => Ok(()),
        }
    }

    /// `super().name` makes no call of its own, and tools still expect to see one.
    fn super_call(&self, offset: u32, has_arguments: bool, stack: Stack) -> PyResult<()> {
        let vm = self.vm;
        let [callable, class, receiver] = [3, 2, 1].map(|number| stack.peek(number).cloned().unwrap_or_default());
        let first = has_arguments.then_some(&class);
        self.call(Event::Call, offset, &callable, first)?;
        let fails = callable.is(vm.class::<Super>().as_value())
            && vm.catch::<exc::TypeError, _>(vm.call(&callable, &[class.clone(), receiver]))?.is_none();
        self.call(if fails { Event::NativeRaise } else { Event::NativeReturn }, offset, &callable, first)
    }
}
