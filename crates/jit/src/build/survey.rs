//! What can be told of a code object before building it.

use std::cell::Ref;

use keelback_bytecode::Opcode;
use keelback_bytecode::exceptions::Entry;
use keelback_core::Code;
use keelback_core::interpreter::tier::{Feedback, Operation, Profile, Step};

/// A step's place in the order of building.
pub type Rank = (u32, u32);

pub struct Survey<'a> {
    pub code: &'a Code,
    pub profile: &'a Profile,
    pub steps: &'a [Step],
    feedback: Ref<'a, [Feedback]>,
    unseen: Feedback,
    /// How many of its steps have run, and the most that any has.
    pub size: usize,
    pub busiest: u32,
    /// Every step that has run can be compiled, or raises.
    pub is_whole: bool,
    /// One of its handlers has run.
    pub catches: bool,
    /// The first and last step of each loop.
    pub loops: Vec<(u32, u32)>,
    /// For each step, the step after which it is built.
    anchors: Vec<u32>,
    /// For each step, the first 64 locals that compiled code may yet read.
    live: Vec<u64>,
}

/// Whether the builder has a way with the instruction.
pub fn is_supported(Step { opcode, arg, .. }: Step) -> bool {
    use Opcode::*;
    let delegates = matches!(opcode, Send | EndSend | CleanupThrow | GetYieldFromIter | EndAsyncFor);
    let defines = matches!(opcode, ImportName | ImportFrom | LoadBuildClass | BuildClass | SetupAnnotations);
    let uses_frame =
        matches!(opcode, LoadLocals | LoadFromDictOrDeref | LoadFromDictOrGlobals | Reraise | CheckEgMatch)
            || matches!(opcode, DeleteName | DeleteGlobal | DeleteDeref | DeleteAttr)
            || opcode == CallIntrinsic1 && Operation::shared(opcode, arg).is_none();
    !(delegates || defines || uses_frame)
}

impl<'a> Survey<'a> {
    pub fn of(code: &'a Code) -> Option<Self> {
        let profile = code.profile().filter(|_| code.may_be_compiled())?;
        let (steps, feedback) = (profile.steps(), profile.feedback());
        let seen = || steps.iter().zip(feedback.iter()).filter(|(_, feedback)| feedback.count > 0);
        let mut survey = Self {
            code,
            profile,
            steps,
            size: seen().count(),
            busiest: seen().map(|(_, feedback)| feedback.count).max().unwrap_or(0),
            is_whole: seen().all(|(&step, _)| is_supported(step)),
            catches: seen().any(|(step, _)| step.opcode == Opcode::PushExcInfo),
            loops: Vec::new(),
            anchors: Vec::new(),
            live: Vec::new(),
            unseen: Feedback::default(),
            feedback,
        };
        survey.anchors = survey.find_anchors();
        (survey.loops, survey.live) = (survey.find_loops(), survey.find_live_locals());
        Some(survey)
    }

    pub fn feedback(&self, step: u32) -> &Feedback {
        self.feedback.get(step as usize).unwrap_or(&self.unseen)
    }

    pub fn handler(&self, step: u32) -> Option<Entry> {
        self.steps[step as usize].handler.map(|index| self.profile.handlers()[index as usize])
    }

    pub fn rank(&self, step: u32) -> Rank {
        (self.anchors[step as usize], step)
    }

    pub fn precedes(&self, step: u32, other: u32) -> bool {
        self.rank(step) < self.rank(other)
    }

    pub fn end_of_loop(&self, header: u32) -> Option<u32> {
        self.loops.iter().find(|&&(first, _)| first == header).map(|&(_, last)| last)
    }

    pub fn is_in_loop(&self, header: u32, step: u32) -> bool {
        self.end_of_loop(header).is_some_and(|last| !self.precedes(step, header) && !self.precedes(last, step))
    }

    /// The steps of a loop that have run.
    pub fn seen_in_loop(&self, header: u32) -> impl Iterator<Item = u32> {
        (header..self.steps.len() as u32)
            .filter(move |&step| self.feedback(step).count > 0 && self.is_in_loop(header, step))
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

    fn successors(&self, index: u32) -> impl Iterator<Item = u32> + use<> {
        let Step { opcode, arg, depth, .. } = self.steps[index as usize];
        let jumps = opcode.has_jump() && opcode != Opcode::EndAsyncFor;
        [opcode.falls_through().then_some(index + 1), jumps.then_some(arg)]
            .into_iter()
            .flatten()
            .filter(move |_| depth.is_some())
    }

    /// Handlers lie at the end of the code, and jump back into it. They are built straight after the last step that
    /// they cover, so that those jumps lead onwards. Other steps are their own anchors.
    fn find_anchors(&self) -> Vec<u32> {
        let all = 0..self.steps.len() as u32;
        let (mut is_plain, mut pending) = (vec![false; all.len()], vec![0]);
        while let Some(step) = pending.pop() {
            if !std::mem::replace(&mut is_plain[step as usize], true) {
                pending.extend(self.successors(step));
            }
        }
        let mut anchors = vec![None; all.len()];
        for step in all {
            let anchor = *anchors[step as usize].get_or_insert(step);
            for next in self.successors(step).chain(self.handler(step).map(|handler| handler.target)) {
                if next > step && !is_plain[next as usize] {
                    anchors[next as usize] = anchors[next as usize].max(Some(anchor));
                }
            }
        }
        anchors.into_iter().flatten().collect()
    }

    fn find_loops(&self) -> Vec<(u32, u32)> {
        let goes_round =
            |&(index, step): &(u32, &Step)| step.opcode == Opcode::JumpBackward && !self.precedes(index, step.arg);
        let mut loops: Vec<_> = (0..)
            .zip(self.steps)
            .filter(goes_round)
            .map(|(index, step)| (self.rank(step.arg), self.rank(index)))
            .collect();
        loops.sort_unstable();
        // A `break` can jump straight to the top of the loop around, from before the inner loop's own last step.
        for index in (0..loops.len()).rev() {
            loops[index].1 = loops[index..]
                .iter()
                .fold(loops[index].1, |end, &(first, last)| if first <= end { end.max(last) } else { end });
        }
        loops.dedup_by_key(|(first, _)| *first);
        loops.into_iter().map(|((_, first), (_, last))| (first, last)).collect()
    }

    fn find_live_locals(&self) -> Vec<u64> {
        let (mut live, mut has_changed) = (vec![0u64; self.steps.len()], true);
        while std::mem::take(&mut has_changed) {
            for index in (0..self.steps.len() as u32).rev() {
                let Step { opcode, arg, .. } = self.steps[index as usize];
                let handler = self.handler(index).filter(|_| self.feedback(index).has_raised);
                let next = self.successors(index).chain(handler.map(|handler| handler.target));
                let (after, bit) =
                    (next.fold(0, |after, next| after | live[next as usize]), 1u64.checked_shl(arg).unwrap_or(0));
                let before = match opcode {
                    Opcode::StoreFast => after & !bit,
                    Opcode::LoadFast | Opcode::LoadFastCheck | Opcode::LoadFastAndClear | Opcode::DeleteFast => {
                        after | bit
                    }
                    Opcode::MakeCell | Opcode::LoadDeref | Opcode::StoreDeref => after | bit,
                    _ => after,
                };
                has_changed |= std::mem::replace(&mut live[index as usize], before) != before;
            }
        }
        live
    }
}
