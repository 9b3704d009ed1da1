//! Assigning to `f_lineno`: a debugger's jump, which is allowed wherever the values on the stack fit.

use keelback_bytecode::{Instruction, Opcode, exceptions};
use keelback_core::interpreter::observe::Stack;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::{EVENTS, Event, Notes};

/// What an entry of the stack is for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    Iterator,
    Exception,
    Object,
    Null,
    /// The offset at which an exception was raised.
    Location,
}

impl Kind {
    fn can_serve_as(self, wanted: Self) -> bool {
        self == wanted || wanted == Self::Null || wanted == Self::Object && self != Self::Null
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::Iterator => "can't jump into the body of a for loop",
            Self::Exception => "can't jump into an 'except' block as there's no exception",
            Self::Location => "can't jump into a re-raising block as there's no location",
            Self::Object | Self::Null => "incompatible stacks",
        }
    }
}

fn apply(Instruction { opcode, arg, .. }: Instruction, stack: &mut Vec<Kind>) {
    let (len, count) = (stack.len(), arg as usize);
    let mut replace =
        |popped: usize, pushed: &[Kind]| drop(stack.splice(len.saturating_sub(popped).., pushed.iter().copied()));
    match opcode {
        Opcode::GetIter | Opcode::GetAiter => replace(1, &[Kind::Iterator]),
        Opcode::PushExcInfo => replace(0, &[Kind::Exception]),
        Opcode::PushNull => replace(0, &[Kind::Null]),
        Opcode::LoadGlobal if arg & 1 == 1 => replace(0, &[Kind::Object, Kind::Null]),
        Opcode::LoadAttr if arg & 1 == 1 => replace(1, &[Kind::Object, Kind::Null]),
        Opcode::Swap if (1..=len).contains(&count) => stack.swap(len - count, len - 1),
        Opcode::Copy if (1..=len).contains(&count) => stack.push(stack[len - count]),
        _ => stack.resize((len as u64 + opcode.pushed(arg)).saturating_sub(opcode.popped(arg)) as usize, Kind::Object),
    }
}

/// The stack before each instruction that can be reached. The code has run, so its depths are known to be sound.
fn stacks(code: &Code) -> Vec<Option<Vec<Kind>>> {
    let landmarks = Notes::landmarks(code);
    let handlers: Vec<_> = exceptions::decode(code.exception_table.as_slice()).collect();
    let (mut stacks, mut pending) = (vec![None; landmarks.all.len()], vec![(0, Vec::new())]);
    while let Some((offset, mut stack)) = pending.pop() {
        let Some(index) = landmarks.index(offset).filter(|&index| stacks[index].is_none()) else { continue };
        stacks[index] = Some(stack.clone());
        let instruction = landmarks.all[index].instruction;
        if let Some(handler) = handlers.iter().find(|handler| (handler.start..handler.end).contains(&offset)) {
            let kept = stack.iter().copied().take(handler.depth as usize);
            let given = handler.push_lasti.then_some(Kind::Location).into_iter().chain([Kind::Exception]);
            pending.push((handler.target, kept.chain(given).collect()));
        }
        apply(instruction, &mut stack);
        pending.extend(instruction.jump_target().map(|target| (target, stack.clone())));
        pending.extend(instruction.opcode.falls_through().then_some((instruction.next, stack)));
    }
    stacks
}

/// The offset at which the line, or else the next one that has code, can be entered from `from`.
fn destination(code: &Code, from: u32, line: i32) -> Result<u32, String> {
    if line < code.first_line {
        return Err(format!("line {line} comes before the current code block"));
    }
    let (landmarks, stacks) = (Notes::landmarks(code), stacks(code));
    let mut last = None;
    let lined = landmarks.all.iter().enumerate().filter(|(_, each)| each.line.is_some());
    let starts: Vec<_> = lined.filter(|(_, each)| std::mem::replace(&mut last, each.line) != each.line).collect();
    let found = starts.iter().filter_map(|(_, each)| each.line).filter(|&found| found >= line).min();
    let found = found.ok_or_else(|| format!("line {line} comes after the current code block"))?;
    let present =
        landmarks.index(from).and_then(|index| stacks[index].as_ref()).ok_or("can't jump from unreachable code")?;
    let (mut best, mut complaint) = (None::<(&Vec<Kind>, u32)>, "cannot find bytecode for specified line");
    for &(index, start) in starts.iter().filter(|(_, each)| each.line == Some(found)) {
        let Some(wanted) = &stacks[index] else { continue };
        if wanted.len() > present.len() || present.iter().zip(wanted).any(|(ours, &theirs)| !ours.can_serve_as(theirs))
        {
            complaint = wanted.last().map_or(complaint, |kind| kind.complaint());
        } else if best.is_none_or(|(best, _)| (wanted.len(), wanted) > (best.len(), best)) {
            best = Some((wanted, start.instruction.start));
        }
    }
    Ok(best.ok_or(complaint)?.1)
}

/// `frame.f_lineno = line`.
pub fn set_line(vm: &Vm, frame: &Frame, line: &Value) -> PyResult<()> {
    let line = line.as_int().filter(|_| vm.is_exactly::<Int>(line));
    let line = line.ok_or_else(|| vm.value_error("lineno must be an integer"))?;
    let refusal = match frame.event.get().map(|event| EVENTS[usize::from(event)].0) {
        None if vm.thread().is_observing.get() => Some("can only jump from a 'line' trace event"),
        None => Some("f_lineno can only be set in a trace function"),
        Some(Event::Line | Event::Jump | Event::BranchLeft | Event::BranchRight | Event::Resume | Event::Yield) => None,
        Some(Event::Start) => Some("can't jump from the 'call' trace event of a new frame"),
        Some(Event::Call | Event::NativeReturn) => Some("can't jump during a call"),
        Some(_) => Some("can only jump from a 'line' trace event"),
    };
    refusal.map_or(Ok(()), |refusal| Err(vm.value_error(refusal)))?;
    let line = i32::try_from(line.saturated()).map_err(|_| vm.value_error("lineno out of range"))?;
    let offset = destination(frame.code(), frame.offset(), line).map_err(|complaint| vm.value_error(complaint))?;
    // The compiler may have proved them bound on every way that it knew of.
    let unbound: Vec<_> = (0..frame.code().local_names.len()).filter(|&index| !frame.has_register(index)).collect();
    if let count @ 1.. = unbound.len() {
        let plural = if count == 1 { "" } else { "s" };
        vm.warn::<exc::RuntimeWarning>(&format!("assigning None to {count} unbound local{plural}"), 0)?;
    }
    unbound.into_iter().for_each(|index| frame.set_variable(index, Value::NONE));
    frame.destination.set(Some(offset));
    Ok(())
}

/// Ends the handling of the exceptions whose `except` blocks the frame is about to jump out of.
pub(super) fn leave_handlers(vm: &Vm, frame: &Frame, values: Stack) {
    let (landmarks, stacks) = (Notes::landmarks(frame.code()), stacks(frame.code()));
    let [present, wanted] = [Some(frame.offset()), frame.destination.get()]
        .map(|offset| offset.and_then(|offset| stacks[landmarks.index(offset)?].as_deref()).unwrap_or_default());
    if let Some(outermost) = (wanted.len()..present.len()).find(|&depth| present[depth] == Kind::Exception) {
        vm.set_handled_exception(values.peek(values.depth().saturating_sub(outermost)).and_then(Value::some).cloned());
    }
}
