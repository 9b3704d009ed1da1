//! When to sample, what to compile, and when to compile it again.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::{Duration, Instant};

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{
    Compiler, Crossing, Failures, Feedback, Gate, GateKind, MachineCode, Site, Step, Unit,
};
use keelback_core::{Code, CodeFlags, Vm};

use crate::build::{self, Built, Options, Survey, Tally};
use crate::report::{self, Report, milliseconds};
use crate::worker::Worker;
use crate::{Mode, Settings};

/// Counts of a gate's crossings, unless they say otherwise.
#[derive(Clone, Copy)]
pub struct Pace {
    pub warm_up: u32,
    /// How many crossings are sampled closely, and the most that lie between two of those.
    samples: u32,
    spacing: u32,
    /// After the warm-up.
    hot: u32,
    /// How many exits from a unit make it due to be compiled again.
    exits: u32,
}

const NORMAL: Pace = Pace { warm_up: 60, samples: 60, spacing: 12, hot: 3000, exits: 30 };
const STRESS: Pace = Pace { warm_up: 1, samples: 2, spacing: 1, hot: 2, exits: 2 };

const FREQUENT: Duration = Duration::from_micros(8);
const A_GREAT_MANY: u32 = 40_000;
/// In steps.
const USUAL_LOOP: u32 = 100;

/// In samples.
const WEIGHED_AFTER: u32 = 6;
/// Between crossings, on average. The second is enough while the warm code is not much.
const BRISK: Duration = Duration::from_nanos(1500);
const STEADY: Duration = Duration::from_micros(9);
const MOST_SLOW_LAPS: u8 = 24;
const FEW_GATES: u32 = 24;
const FEW_UNITS: u32 = 10;
const MOST_HEAT: u32 = 30;

const LOOKS_IN_A_LAP: u32 = 1000;
/// On average. It is a few times what leaving and entering again costs.
const BETWEEN_LOOKS: Duration = Duration::from_nanos(200);

const MOST_ATTEMPTS: u8 = 10;
const FEW_SHAPES: usize = 4;
/// The largest function, in steps that have run, that is better compiled as part of its caller.
const LARGEST_INLINED: usize = 80;

/// A unit that the worker has.
struct Job {
    unit: Rc<Unit>,
    keepsakes: Box<dyn std::any::Any>,
    title: String,
    tally: Tally,
    nodes: usize,
    building: Duration,
}

pub struct Policy {
    settings: Settings,
    pub pace: Pace,
    pub report: Rc<Report>,
    worker: RefCell<Worker>,
    job: RefCell<Option<Job>>,
    random: Cell<u32>,
    start: Instant,
    /// The time that building has taken from the program.
    building: Cell<Duration>,
    /// How many gates have been sampled, and how many compiled.
    sampled: Cell<u32>,
    compiled: Cell<u32>,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        let pace = if settings.mode == Mode::Normal { NORMAL } else { STRESS };
        let (report, worker, job, building, sampled, compiled) = Default::default();
        Self {
            settings,
            pace,
            report,
            worker,
            job,
            random: Cell::new(0x9e37_79b9),
            start: Instant::now(),
            building,
            sampled,
            compiled,
        }
    }

    /// From one up to a bound. Samples at a fixed stride would miss whatever has the same period.
    fn jitter(&self, bound: u32) -> u32 {
        self.random.update(|state| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        1 + (self.random.get() >> 8) % bound
    }

    /// The more code is warm, the flatter the program's profile is, and the hotter a unit must be to repay its cost.
    fn flatness(&self) -> u32 {
        (self.compiled.get() / FEW_UNITS).max(self.sampled.get() / (2 * FEW_GATES))
    }

    fn note(&self, line: impl FnOnce() -> String) {
        if self.settings.keeps_record {
            self.report.lines.borrow_mut().push(line());
        }
    }

    /// Code that keeps exiting is slower than none, so mending it may go over the budget.
    fn is_ready(&self, is_urgent: bool) -> bool {
        let has_time = || self.building.get() < Duration::from_millis(12) + self.start.elapsed() / 50;
        self.job.borrow().is_none() && (self.settings.mode != Mode::Normal || is_urgent || has_time())
    }

    fn decline(&self, gate: &Gate, reason: &str) {
        gate.is_declined.set(true);
        self.note(|| format!("declined {}: {reason}", report::title(gate)));
    }

    fn compile(&self, vm: &Vm, gate: &Gate) {
        vm.reclaim_units();
        let (start, is_stressed) = (Instant::now(), self.settings.mode != Mode::Normal);
        self.compiled.update(|count| count + u32::from(gate.attempts.get() == 0 && !is_stressed));
        gate.attempts.update(|attempts| attempts + 1);
        gate.crossings.set(0);
        let options = Options { forces_exits: self.settings.mode == Mode::Exits, is_reckless: is_stressed };
        let build = || stacker::maybe_grow(256 << 10, 1 << 20, || build::build(vm, gate, options));
        // Building changes nothing that the program sees, so a fault in it need cost only speed.
        let built = match is_stressed {
            true => build(),
            false => panic::catch_unwind(AssertUnwindSafe(build)).unwrap_or(Err("the compiler panicked")),
        };
        self.building.update(|time| time + start.elapsed());
        let Built { unit, plan, recipes, tally } = match built {
            Ok(built) => built,
            Err(reason) => return self.decline(gate, reason),
        };
        let title = report::title(gate);
        if self.settings.keeps_listings {
            *self.report.listings.borrow_mut() += &format!("{title}\n{}\n", plan.graph.listing(&plan.homes));
        }
        if is_stressed && let Err(fault) = plan.graph.verify() {
            panic!("{title}: {fault}\n{}", plan.graph.listing(&plan.homes));
        }
        if !is_stressed && !is_profitable(gate, tally) {
            gate.retire_unit();
            return self.decline(gate, "it would gain too little");
        }
        let nodes = plan.graph.nodes.len();
        self.job.replace(Some(Job {
            unit,
            keepsakes: Box::new(recipes),
            title,
            tally,
            nodes,
            building: start.elapsed(),
        }));
        if is_stressed {
            self.worker.borrow_mut().run_here(&plan, self.settings.mode == Mode::Stress)
        } else {
            self.worker.borrow_mut().start(plan)
        }
        self.install();
    }

    /// Opens the gate that the worker has finished with, if it has.
    fn install(&self) {
        let Some(outcome) = self.worker.borrow_mut().take_outcome() else { return };
        let Some(Job { unit, keepsakes, title, tally, nodes, building }) = self.job.take() else { return };
        let compiled = match outcome.compiled {
            Ok(compiled) => compiled,
            Err(reason) => {
                assert!(self.settings.mode == Mode::Normal || self.worker.borrow().is_unavailable, "{title}: {reason}");
                return unit.gate().into_iter().for_each(|gate| self.decline(gate, &reason));
            }
        };
        self.note(|| {
            let (size, times) = (
                format!("{} inlined, {nodes} nodes, {} bytes", tally.inlined, compiled.code.len),
                [building, outcome.time, self.start.elapsed()].map(milliseconds),
            );
            format!(
                "compiled {title}: {size}; built in {} ({} passes), emitted in {}, ready at {}",
                times[0], tally.passes, times[1], times[2]
            )
        });
        if self.settings.writes_perf_map {
            report::tell_perf(&compiled.code, &title);
        }
        // SAFETY: the code was emitted for this unit with that signature, and stays mapped while the unit lives.
        unsafe {
            unit.install(
                std::mem::transmute::<usize, MachineCode>(compiled.code.address()),
                Box::new((compiled, keepsakes)),
            )
        };
    }

    /// Each crossing of a gate before much code stands for much time.
    fn pace_of(&self, gate: &Gate) -> Pace {
        let weight = u32::from(gate.weight.get());
        Pace { samples: self.pace.samples / weight, hot: self.pace.hot / weight.pow(2).min(30), ..self.pace }
    }

    /// Times a stretch of crossings. A gate that is crossed seldom must be crossed a great many times to matter.
    fn is_worth_sampling(&self, gate: &Gate) -> bool {
        let (window, now) =
            (self.pace.warm_up * (1 + self.sampled.get() / FEW_GATES).pow(2).min(MOST_HEAT), Instant::now());
        let stretch = gate.window_start.replace(Some(now)).map(|start| now - start);
        if stretch.is_some_and(|time| time < FREQUENT * window) || gate.crossings.get() > A_GREAT_MANY {
            self.sampled.update(|count| count + 1);
            gate.crossings.set(0);
            return true;
        }
        gate.crossings.update(|crossings| crossings + window);
        gate.countdown.set(window);
        false
    }

    /// Times a lap of crossings. In a flat profile most gates grow hot slowly, and must last longer to repay their cost.
    fn is_brisk(&self, gate: &Gate) -> bool {
        let now = Instant::now();
        let between = if self.sampled.get() < 3 * FEW_GATES { STEADY } else { BRISK };
        let is_slow = gate.window_start.replace(Some(now)).is_some_and(|start| now - start > between * NORMAL.hot);
        if !is_slow || self.settings.mode != Mode::Normal || gate.slow_laps.get() >= MOST_SLOW_LAPS {
            return true;
        }
        gate.slow_laps.update(|laps| laps + 1);
        gate.crossings.update(|crossings| crossings.saturating_sub(self.pace_of(gate).hot));
        false
    }

    /// Whether many of a function's calls would end in the interpreter all the same.
    fn would_be_rebuilt(&self, gate: &Gate) -> bool {
        let profile =
            gate.code().profile().filter(|_| gate.kind == GateKind::Call && self.settings.mode == Mode::Normal);
        profile.is_some_and(|profile| profile.is_often_looked_at() || profile.often_raises())
    }

    /// Times a lap of the exits that rebuilt frames caused. A loop that does little else is better interpreted.
    fn weigh_looks(&self, unit: &Unit) {
        if unit.looks.get() >= LOOKS_IN_A_LAP
            && self.settings.mode == Mode::Normal
            && let Some(gate) = unit.gate().filter(|gate| gate.leads_to(unit))
        {
            unit.looks.set(0);
            let now = Instant::now();
            if gate.window_start.replace(Some(now)).is_some_and(|start| now - start < BETWEEN_LOOKS * LOOKS_IN_A_LAP) {
                gate.retire_unit();
                self.decline(gate, "its frames are often needed");
            }
        }
    }

    fn is_candidate(&self, gate: &Gate) -> bool {
        !gate.is_open()
            && !gate.is_declined.get()
            && !self.would_be_rebuilt(gate)
            && gate.attempts.get() < MOST_ATTEMPTS
            && gate.samples.get() > self.pace_of(gate).samples / 4
    }

    /// The outermost gate that has been crossed often enough, of those that lead to an offset of some code.
    fn gate_before<'a>(&self, code: &'a Code, offset: u32) -> Option<&'a Gate> {
        let survey = Survey::of(code)?;
        let (profile, step) = (code.profile()?, survey.steps.partition_point(|step| step.offset < offset) as u32);
        let encloses = |gate: &&Gate| gate.kind == GateKind::Loop && survey.is_in_loop(gate.start, step);
        let mut gates: Vec<_> = profile.inner_gates().into_iter().filter(encloses).collect();
        gates.sort_by_key(|gate| gate.start);
        [&profile.entry]
            .into_iter()
            .chain(gates)
            .take_while(|gate| !gate.is_open())
            .find(|gate| self.is_candidate(gate))
    }

    /// A small function is best compiled where it is called from, and a loop as part of the one around it.
    fn choose_root<'a>(&self, crossing: &'a Crossing) -> &'a Gate {
        let (gate, code) = (crossing.gate, crossing.gate.code());
        if self.settings.mode != Mode::Normal && self.jitter(2) == 1 || gate.attempts.get() > 0 {
            return gate;
        }
        let offset = code.profile().map_or(0, |profile| profile.steps()[gate.start as usize].offset);
        let (mut root, mut size) = (self.gate_before(code, offset).unwrap_or(gate), 0);
        for (caller, offset) in crossing.callers().take(4) {
            size +=
                Survey::of(root.code()).filter(|survey| survey.is_whole).map_or(usize::MAX / 8, |survey| survey.size);
            let is_whole = root.kind == GateKind::Call || root.code().flags.contains(CodeFlags::GENERATOR);
            match self.gate_before(caller, offset) {
                Some(outer) if is_whole && size <= LARGEST_INLINED => root = outer,
                _ => break,
            }
        }
        root
    }

    /// Takes back the guesses that keep failing although feedback has learnt nothing since.
    fn note_failures(unit: &Unit, attempts: u8) {
        for site in unit.sites.iter().filter(|site| site.exits.get() > 0 && site.exits.get() >= unit.exits.get() / 8) {
            let Some((blame, profile)) =
                site.blame.and_then(|blame| Some((blame, unit.blamed_code(blame)?.profile()?)))
            else {
                continue;
            };
            // A step that goes on meeting new shapes is best given up on early.
            let has_learnt = |seen: &Feedback| seen.breadth() != blame.breadth && seen.examples(0).len() <= FEW_SHAPES;
            let has_learnt = profile.feedback().get(blame.step as usize).is_some_and(has_learnt);
            if !has_learnt
                || attempts > MOST_ATTEMPTS / 2
                || !(Failures::KIND | Failures::BOUNDS).contains(blame.failure)
            {
                profile.note_failure(blame.step, blame.failure);
            }
        }
    }
}

/// How many usual loops' worth of steps a round has taken so far.
fn weight_of(gate: &Gate) -> Option<u8> {
    let profile = gate.code().profile().filter(|_| gate.kind == GateKind::Loop)?;
    let goes_round = |step: &Step| step.opcode == Opcode::JumpBackward && step.arg == gate.start;
    let body = &profile.feedback()[gate.start as usize..=profile.steps().iter().rposition(goes_round)?];
    let rounds = body.iter().map(|step| step.count).find(|&count| count > 0)?;
    let steps = body.iter().map(|step| step.count.min(rounds)).sum::<u32>() / rounds;
    Some((steps / USUAL_LOOP).clamp(1, NORMAL.samples / WEIGHED_AFTER) as u8)
}

/// Code that mostly calls out runs no faster than the interpreter, and entering it costs a little.
fn is_profitable(gate: &Gate, tally: Tally) -> bool {
    let entering = match gate.kind {
        GateKind::Call => 6,
        GateKind::Loop => 0,
        GateKind::Resume => 14,
    };
    let dear_exits = if gate.kind == GateKind::Loop { tally.busy_sends } else { tally.busy_exits };
    tally.busy_steps >= entering + 4 * tally.busy_calls + 60 * dear_exits
}

impl Compiler for Policy {
    fn at_gate(&self, vm: &Vm, crossing: &Crossing) -> bool {
        self.install();
        let (gate, Pace { samples, spacing, hot, .. }) = (crossing.gate, self.pace_of(crossing.gate));
        if gate.is_open() || gate.is_declined.get() || self.worker.borrow().is_unavailable {
            return false;
        }
        let hot = hot.saturating_mul(1 + self.flatness().saturating_pow(2).min(MOST_HEAT));
        if gate.samples.get() == 0 && self.settings.mode == Mode::Normal && !self.is_worth_sampling(gate) {
            return false;
        }
        if gate.crossings.get() >= hot.saturating_mul(1 << gate.attempts.get())
            && gate.samples.get() >= samples
            && self.is_ready(false)
            && self.is_brisk(gate)
        {
            match self.choose_root(crossing) {
                root if root.attempts.get() >= MOST_ATTEMPTS => self.decline(root, "what it assumes keeps changing"),
                root if self.would_be_rebuilt(root) => self.decline(root, "its frames are often needed"),
                root => self.compile(vm, root),
            }
            // It is probably part of that unit, and should not be compiled again until it is seen to be hot still.
            gate.crossings.update(|crossings| crossings / 2);
            gate.countdown.set(spacing);
            return false;
        }
        let is_close = gate.samples.get() < samples;
        let interval = self.jitter(if is_close { spacing } else { (hot / 16).max(1) });
        gate.countdown.set(interval);
        // While the worker is busy, a gate that is part of its unit would only seem to grow hotter.
        if gate.crossings.get() < hot / 2 || self.job.borrow().is_none() {
            gate.crossings.update(|crossings| crossings.saturating_add(interval));
        }
        gate.samples.update(|count| count.saturating_add(1));

        if gate.samples.get() == WEIGHED_AFTER && self.settings.mode == Mode::Normal {
            gate.weight.set(weight_of(gate).unwrap_or(1));
        }
        gate.samples.get() <= 3 * samples
    }

    fn after_exit(&self, vm: &Vm, unit: &Unit, site: &Site, is_to_blame: bool) -> bool {
        if self.settings.keeps_record {
            self.report.note_exit(unit, site, is_to_blame);
        }
        if !is_to_blame {
            self.weigh_looks(unit);
            return false;
        }
        let wants_sample = site.exits.get() <= self.pace.samples / 2;
        let Some(code) = site.blame.and_then(|blame| unit.blamed_code(blame)) else {
            return wants_sample;
        };

        // The step at fault may be in a call that the interpreter has yet to make, and must be seen.
        if let Some(entry) =
            code.profile().map(|profile| &profile.entry).filter(|entry| wants_sample && entry.samples.get() > 0)
        {
            entry.countdown.set(1);
            entry.samples.update(|count| count.min(2 * self.pace.samples));
        }
        unit.exits.update(|exits| exits.saturating_add(1));
        self.install();
        let Some(gate) = unit.gate().filter(|gate| gate.leads_to(unit)) else { return wants_sample };
        // In a flat profile a large unit's exits must first cost about what building it again would.
        let flatness = self.flatness();
        let first_due = self.pace.exits.max(flatness.min(1) * unit.sites.len() as u32);
        let due = (first_due << gate.attempts.get().saturating_sub(1)) * (1 + flatness);
        if unit.exits.get() >= due && self.is_ready(unit.exits.get() >= due + 20 * first_due) {
            if gate.attempts.get() < MOST_ATTEMPTS {
                Self::note_failures(unit, gate.attempts.get());
                unit.exits.set(0);
                self.compile(vm, gate);
            } else {
                gate.retire_unit();
                self.decline(gate, "it keeps exiting");
            }
        }
        wants_sample
    }

    fn quiesce(&self) {
        self.worker.borrow_mut().wait();
    }
}
