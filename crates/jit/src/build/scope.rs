//! A scope is one function's code as it is built at one place of the unit.

use std::cell::Ref;
use std::collections::BTreeMap;
use std::rc::Rc;

use keelback_bytecode::Opcode;
use keelback_core::Code;
use keelback_core::interpreter::tier::{Feedback, Link, Operation, Step, Word};

use super::state::State;

pub type ScopeId = usize;

/// What can be told of a code object before building it.
pub struct Survey<'a> {
    pub code: &'a Code,
    pub steps: &'a [Step],
    feedback: Ref<'a, [Feedback]>,
    unseen: Feedback,
    /// How many of its steps have run, and the most that any has.
    pub size: usize,
    pub busiest: u32,
    /// Every step that has run can be compiled, or raises.
    pub is_whole: bool,
    /// The first and last step of each loop.
    pub loops: Vec<(u32, u32)>,
    /// For each step, the first 64 locals that compiled code may yet read.
    live: Vec<u64>,
}

/// Whether the builder has a way with the instruction.
pub fn is_supported(Step { opcode, arg, .. }: Step) -> bool {
    use Opcode::*;
    let is_left_to_the_interpreter = matches!(
        opcode,
        Send | EndSend
            | CleanupThrow
            | GetYieldFromIter
            | EndAsyncFor
            | PushExcInfo
            | PopExcept
            | CheckExcMatch
            | CheckEgMatch
    ) || matches!(
        opcode,
        RaiseVarargs | Reraise | WithExceptStart | ImportName | ImportFrom | LoadBuildClass | BuildClass
    ) || matches!(
        opcode,
        LoadLocals | SetupAnnotations | LoadFromDictOrDeref | LoadFromDictOrGlobals | JumpBackwardNoInterrupt
    ) || matches!(opcode, DeleteName | DeleteGlobal | DeleteDeref | DeleteAttr)
        || opcode == CallIntrinsic1 && Operation::shared(opcode, arg).is_none();
    !is_left_to_the_interpreter
}

impl<'a> Survey<'a> {
    pub fn of(code: &'a Code) -> Option<Self> {
        let profile = code.profile().filter(|_| code.may_be_compiled())?;
        let (steps, feedback) = (profile.steps(), profile.feedback());
        let seen = || steps.iter().zip(feedback.iter()).filter(|(_, feedback)| feedback.count > 0);
        let mut loops = BTreeMap::new();
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.opcode == Opcode::JumpBackward) {
            loops.insert(step.arg, index as u32);
        }
        // A `break` can jump straight to the top of the loop around, from before the inner loop's own last step.
        let mut loops: Vec<_> = loops.into_iter().collect();
        for index in (0..loops.len()).rev() {
            loops[index].1 = loops[index..]
                .iter()
                .fold(loops[index].1, |end, &(first, last)| if first <= end { end.max(last) } else { end });
        }
        Some(Self {
            code,
            steps,
            size: seen().count(),
            busiest: seen().map(|(_, feedback)| feedback.count).max().unwrap_or(0),
            is_whole: seen().all(|(&step, _)| is_supported(step) || step.opcode == Opcode::RaiseVarargs),
            loops,
            live: liveness(steps),
            unseen: Feedback::default(),
            feedback,
        })
    }

    pub fn feedback(&self, step: u32) -> &Feedback {
        self.feedback.get(step as usize).unwrap_or(&self.unseen)
    }

    pub fn end_of_loop(&self, header: u32) -> Option<u32> {
        self.loops.iter().find(|&&(first, _)| first == header).map(|&(_, last)| last)
    }

    pub fn is_live(&self, step: u32, local: usize) -> bool {
        local >= self.code.local_names.len().min(64) || self.live[step as usize] >> local & 1 == 1
    }

    pub fn has_been_entered(&self) -> bool {
        // The steps that set up cells come first, and are never sampled.
        let first = self.steps.iter().position(|step| step.opcode == Opcode::Resume);
        first.is_some_and(|step| self.feedback(step as u32).count > 0)
    }

    /// Whether a step runs at least once in so many runs of the busiest.
    pub fn is_frequent(&self, step: u32, once_in: u32) -> bool {
        self.feedback(step).count.saturating_mul(once_in) >= self.busiest.max(1)
    }
}

fn liveness(steps: &[Step]) -> Vec<u64> {
    let (mut live, mut has_changed) = (vec![0u64; steps.len() + 1], true);
    while std::mem::take(&mut has_changed) {
        for (index, &Step { opcode, arg, .. }) in steps.iter().enumerate().rev() {
            let jumped = live.get(arg as usize).filter(|_| opcode.has_jump()).copied().unwrap_or(0);
            let (after, bit) =
                (jumped | if opcode.falls_through() { live[index + 1] } else { 0 }, 1u64.checked_shl(arg).unwrap_or(0));
            let before = match opcode {
                Opcode::StoreFast => after & !bit,
                Opcode::LoadFast
                | Opcode::LoadFastCheck
                | Opcode::LoadFastAndClear
                | Opcode::DeleteFast
                | Opcode::MakeCell => after | bit,
                Opcode::LoadDeref | Opcode::StoreDeref => after | bit,
                _ => after,
            };
            has_changed |= std::mem::replace(&mut live[index], before) != before;
        }
    }
    live
}

/// The body of a loop over an inlined generator is built at each of the generator's yields, in a scope of its own.
#[derive(Clone, Copy)]
pub struct Body {
    /// The scope that has the loop, and the loop's `FOR_ITER`.
    pub owner: ScopeId,
    pub header: u32,
    pub generator: ScopeId,
    pub yield_step: u32,
}

/// Where a frame is in the unit.
#[derive(Clone)]
pub struct Place<'a> {
    pub survey: Rc<Survey<'a>>,
    /// The caller, and its step.
    pub caller: Option<(ScopeId, u32)>,
    pub link: Link,
    /// The slot of its function.
    pub base: usize,
    /// Its globals and builtins.
    pub names: [Word; 2],
    /// How many frames are below it, and the words from the root's header to its top.
    pub depth: usize,
    pub extent: usize,
    /// Tells it from other scopes, and is the same in each pass.
    pub key: u64,
}

pub struct Scope<'a> {
    pub place: Place<'a>,
    pub body: Option<Body>,
    /// Paths that wait to be merged at a step, those that go on alone, and those that have jumped back to a loop
    /// that the unit began inside.
    pub pending: BTreeMap<u32, Vec<State>>,
    pub alone: Vec<(u32, State)>,
    pub postponed: BTreeMap<u32, Vec<State>>,
}

impl<'a> Scope<'a> {
    pub fn new(place: Place<'a>, body: Option<Body>) -> Self {
        Self { place, body, pending: BTreeMap::new(), alone: Vec::new(), postponed: BTreeMap::new() }
    }

    /// The next paths to build, their step, and whether they are to be merged.
    pub fn next_paths(&mut self) -> Option<(u32, Vec<State>, bool)> {
        if let Some((step, state)) = self.alone.pop() {
            return Some((step, vec![state], false));
        }
        let first = self.pending.keys().next().copied().unwrap_or(u32::MAX);
        let is_due = |header: &u32| self.place.survey.end_of_loop(*header).is_none_or(|last| last < first);
        let (step, paths) = if self.postponed.keys().next_back().is_some_and(is_due) {
            self.postponed.pop_last()
        } else {
            self.pending.pop_first()
        }?;
        Some((step, paths, true))
    }
}
