//! `sys.settrace` and `sys.setprofile`: each thread's own functions, which hear of events under older names.

use keelback_core::ThreadState;
use keelback_core::objects::{Frame, MethodDescriptor, NativeFunction};
use keelback_core::prelude::*;

use super::{Event, Notes, PROFILER, Report, TRACER, Tools};
use crate::runtime::audit;

type Hook = fn(&ThreadState) -> &Field<Option<Value>>;

const TRACE: Hook = |thread| &thread.trace_function;
const PROFILE: Hook = |thread| &thread.profile_function;

/// Makes the two tools want their events for as long as some thread has a function.
fn update_events(vm: &Vm) {
    let tools = Tools::of(vm);
    let bits = |events: &[Event]| events.iter().fold(0, |bits, event| bits | event.bit());
    let calls = bits(&[Event::Start, Event::Resume, Event::Throw, Event::Return, Event::Yield, Event::Unwind]);
    let opcodes = if tools.traces_opcodes.get() { Event::Instruction.bit() } else { 0 };
    let steps = bits(&[Event::Line, Event::Jump, Event::Raise, Event::StopIteration]) | opcodes;
    for (tool, hook, events) in [(TRACER, TRACE, calls | steps), (PROFILER, PROFILE, calls | Event::Call.bit())] {
        let mut is_used = false;
        vm.for_each_thread(|thread| is_used |= hook(thread).is_set());
        tools.set_events(vm, tool, if is_used { events } else { 0 });
    }
}

/// `frame.f_trace_opcodes = flag`.
pub fn trace_opcodes(vm: &Vm, frame: &Frame, flag: bool) {
    frame.trace_opcodes.set(flag);
    if flag && !Tools::of(vm).traces_opcodes.replace(true) {
        update_events(vm);
    }
}

fn install(vm: &Vm, hook: Hook, function: Option<&Value>) {
    hook(vm.thread()).set(function.cloned());
    update_events(vm);
}

fn install_everywhere(vm: &Vm, hook: Hook, function: Option<&Value>) {
    vm.for_each_thread(|thread| hook(thread).set(function.cloned()));
    update_events(vm);
}

/// A function that raises is removed.
fn invoke(vm: &Vm, hook: Hook, function: &Value, frame: &Ref<Frame>, what: &Ref<Str>, argument: Value) -> PyResult {
    vm.call(function, &[frame.to_value(), what.to_value(), argument]).inspect_err(|_| install(vm, hook, None))
}

/// The name and argument of the events that both kinds of function hear of.
fn call_or_return<'a>(vm: &'a Vm, event: Event, details: &[Value]) -> Option<(&'a Ref<Str>, Value)> {
    match (event, details) {
        (Event::Start | Event::Resume | Event::Throw, _) => Some((name!(vm, "call"), Value::NONE)),
        (Event::Return | Event::Yield, [result]) => Some((name!(vm, "return"), result.clone())),
        (Event::Unwind, _) => Some((name!(vm, "return"), Value::NONE)),
        _ => None,
    }
}

/// A loop that lies on one line gives a `line` event each time round.
fn repeats_line(frame: &Frame, from: u32) -> bool {
    let landmarks = Notes::landmarks(frame.code());
    let ends = landmarks.at(from).and_then(|jump| Some((jump, landmarks.at(jump.leap?.to)?)));
    ends.is_some_and(|(jump, top)| top.instruction.offset <= from && top.line == jump.line && top.line.is_some())
}

pub(super) fn trace(vm: &Vm, frame: &Ref<Frame>, event: Event, offset: u32, details: &[Value]) -> PyResult<()> {
    let Some(global) = TRACE(vm.thread()).get() else { return Ok(()) };
    let is_call = matches!(event, Event::Start | Event::Resume | Event::Throw);
    let Some(function) = (if is_call { Some(global) } else { frame.trace.get() }) else { return Ok(()) };
    let told = match (event, details) {
        (Event::Line | Event::Jump, _) => {
            let is_line = frame.trace_lines.get() && (event == Event::Line || repeats_line(frame, offset));
            is_line.then(|| (name!(vm, "line"), Value::NONE))
        }
        (Event::Instruction, _) => frame.trace_opcodes.get().then(|| (name!(vm, "opcode"), Value::NONE)),
        (Event::Raise | Event::StopIteration, [exception]) => {
            let traceback = exception.downcast::<Exception>().and_then(|exception| exception.traceback.get());
            Some((name!(vm, "exception"), (vm.type_of(exception), exception, traceback).into_value(vm)))
        }
        _ => call_or_return(vm, event, details),
    };
    let Some((what, argument)) = told else { return Ok(()) };
    let local = invoke(vm, TRACE, &function, frame, what, argument).inspect_err(|_| frame.trace.set(None))?;
    if !local.is_none() {
        frame.trace.set(Some(local));
    }
    Ok(())
}

pub(super) fn profile(report: &Report, event: Event, details: &[Value]) -> PyResult<()> {
    let vm = report.vm;
    let Some(function) = PROFILE(vm.thread()).get() else { return Ok(()) };
    let told = if let [callable, first] = details {
        let what = match event {
            Event::Call => name!(vm, "c_call"),
            Event::NativeReturn => name!(vm, "c_return"),
            _ => name!(vm, "c_exception"),
        };
        if callable.is_a::<MethodDescriptor>() && !first.is(&report.tools.sentinels(vm)[1]) {
            Some((what, vm.get_through(callable, first)?))
        } else {
            callable.is_a::<NativeFunction>().then(|| (what, callable.clone()))
        }
    } else {
        call_or_return(vm, event, details)
    };
    told.map_or(Ok(()), |(what, argument)| invoke(vm, PROFILE, &function, report.frame, what, argument).map(drop))
}

#[functions("sys")]
pub mod functions {
    /// Set the function that this thread calls as each frame starts. What it returns hears of that frame's lines.
    #[function]
    fn settrace(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.settrace", &[]).map(|()| install(vm, TRACE, function.some()))
    }

    /// Set the trace function of every running thread.
    #[function]
    fn _settraceallthreads(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.settrace", &[]).map(|()| install_everywhere(vm, TRACE, function.some()))
    }

    /// This thread's trace function.
    #[function]
    fn gettrace(vm: &Vm) -> Option<Value> {
        TRACE(vm.thread()).get()
    }

    /// Set the function that this thread calls at each call and return.
    #[function]
    fn setprofile(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.setprofile", &[]).map(|()| install(vm, PROFILE, function.some()))
    }

    /// Set the profile function of every running thread.
    #[function]
    fn _setprofileallthreads(vm: &Vm, function: &Value) -> PyResult<()> {
        audit(vm, "sys.setprofile", &[]).map(|()| install_everywhere(vm, PROFILE, function.some()))
    }

    /// This thread's profile function.
    #[function]
    fn getprofile(vm: &Vm) -> Option<Value> {
        PROFILE(vm.thread()).get()
    }

    /// Call `func(*args)` with tracing on, even from inside a trace function.
    #[function]
    fn call_tracing(vm: &Vm, func: &Value, args: &Tuple) -> PyResult {
        let was_observing = vm.thread().is_observing.replace(false);
        let result = vm.call(func, args.items());
        vm.thread().is_observing.set(was_observing);
        result
    }
}
