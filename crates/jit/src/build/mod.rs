//! Builds the graph for a gate, by running the bytecode on descriptions of values.
//!
//! One walk does it all: it inlines, keeps floats unpacked and objects unallocated, drops repeated loads and guards, and
//! counts a reference only where something could free its object. At a loop's header it guesses what will hold all the
//! way round. If the guess is too bold it is widened, and the walk starts again. No Python code runs meanwhile.

mod arrays;
mod attributes;
mod calls;
mod conditions;
mod construction;
mod exceptions;
mod facts;
mod frames;
mod generators;
mod items;
mod iteration;
mod keywords;
mod loops;
mod merge;
mod natives;
mod numbers;
mod ownership;
mod protocols;
mod scope;
mod sites;
mod state;
mod steps;
mod strings;
mod survey;
mod values;

use std::collections::HashMap;
use std::rc::Rc;

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{
    Failures, Feedback, Gate, GateKind, Kinds, Layout, Link, Oracle, Recipe, Step, Unit,
};
use keelback_core::{Code, CodeFlags, Vm};
use loops::{Guess, Loop};
use scope::{Place, Scope, ScopeId};
use sites::Draft;
use state::State;
pub use survey::Survey;

use crate::emit::Plan;
use crate::ir::{Graph, Op, Repr, V};

/// The path has left the unit, or has been handed on to be continued later.
struct Ended;

type Flow<T = ()> = Result<T, Ended>;

type Map<K, T> = HashMap<K, T, foldhash::fast::FixedState>;

const MOST_PASSES: usize = 14;
const MOST_NODES: usize = 8_000;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Adds guards that fail now and then, to test the exits.
    pub forces_exits: bool,
    /// Inlines what would be slower for it, to test that too.
    pub is_reckless: bool,
}

pub struct Built {
    pub unit: Rc<Unit>,
    pub plan: Plan,
    /// The machine code points to these.
    #[expect(clippy::vec_box)]
    pub recipes: Vec<Box<Recipe>>,
    pub tally: Tally,
}

/// What went into a unit.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub passes: usize,
    pub steps: usize,
    pub inlined: usize,
    /// The steps that run often, and those among them that call out, or give the frame to the interpreter.
    pub busy_steps: usize,
    pub busy_calls: usize,
    pub busy_exits: usize,
    /// The exits that are for `await` or `yield from`, which the interpreter does faster if it has made the call too.
    pub busy_sends: usize,
}

/// What one pass leaves to the next.
#[derive(Default)]
struct Lessons<'a> {
    surveys: Map<u64, Option<Rc<Survey<'a>>>>,
    guesses: Map<(u64, u32), Guess>,
    /// An object that is there on only some paths turned out to be needed.
    forbids_optional_objects: bool,
    must_repeat: bool,
}

struct Builder<'a, 'b> {
    vm: &'a Vm,
    gate: &'a Gate,
    options: Options,
    layout: Layout,
    oracle: Oracle<'a>,
    lessons: &'b mut Lessons<'a>,
    graph: Graph,
    constants: Map<(u64, u8), V>,
    drafts: Vec<Draft>,
    #[expect(clippy::vec_box)]
    recipes: Vec<Box<Recipe>>,
    scopes: Vec<Scope<'a>>,
    loops: Vec<Loop>,
    /// The headers of the loops whose first round has been built.
    peeled: Vec<(ScopeId, u32)>,
    state: State,
    /// The step being built, in the state's scope.
    step: u32,
    /// The step has changed the frames, so that it is too late for a checkpoint.
    is_under_way: bool,
    /// The root frame has ended on this path.
    has_ended: bool,
    /// An exception is on its way to a handler, so nothing may leave.
    is_unwinding: bool,
    /// What the step has taken out of the frames, in the order of its release.
    dropped: Vec<V>,
    /// What has taken the place of a value during the step.
    forwarded: Vec<(V, V)>,
    /// A value that something outside the frames keeps alive.
    pinned: Option<V>,
    most_operands: usize,
    /// The sizes of the functions inlined so far.
    planned_steps: usize,
    tally: Tally,
}

/// Gives the reason if there is to be no unit.
pub fn build(vm: &Vm, gate: &Gate, options: Options) -> Result<Built, &'static str> {
    let mut lessons = Lessons::default();
    for passes in 1..=MOST_PASSES {
        lessons.must_repeat = false;
        let mut builder = Builder {
            vm,
            gate,
            options,
            layout: Layout::of(vm),
            oracle: Oracle::new(vm),
            lessons: &mut lessons,
            state: State::new(0, crate::ir::BlockId(0)),
            graph: Graph::default(),
            constants: Map::default(),
            drafts: Vec::new(),
            recipes: Vec::new(),
            scopes: Vec::new(),
            loops: Vec::new(),
            peeled: Vec::new(),
            step: gate.start,
            is_under_way: false,
            has_ended: false,
            is_unwinding: false,
            dropped: Vec::new(),
            forwarded: Vec::new(),
            pinned: None,
            most_operands: 0,
            planned_steps: 0,
            tally: Tally { passes, ..Tally::default() },
        };
        builder.walk()?;
        if !builder.lessons.must_repeat
            && let Some(built) = builder.finish()
        {
            return Ok(built);
        }
    }
    Err("its loops do not settle")
}

impl<'a> Builder<'a, '_> {
    fn walk(&mut self) -> Result<(), &'static str> {
        let code = self.gate.code();
        let survey = self.survey_of(code).ok_or("it is being traced")?;
        let names = self.oracle.usual_scopes(code).ok_or("its globals are no plain dict")?;
        let extent = code.frame_extent();
        self.scopes.push(Scope::new(
            Place { survey, caller: None, link: Link::Call, base: 0, names, depth: 0, extent, key: 0 },
            None,
        ));
        self.graph.add_block(false);
        let _ = self.enter_root().and_then(|()| self.goto(self.gate.start));
        while let Some((step, paths, is_join)) = self.scopes.iter_mut().rev().find_map(Scope::next_paths) {
            let _ = self.join(step, paths, is_join).and_then(|()| self.follow_path());
            if self.graph.nodes.len() > MOST_NODES {
                return Err("it is too large");
            }
        }
        Ok(())
    }

    /// Describes the frame as the gate finds it, and checks that it is the kind that the feedback came from.
    fn enter_root(&mut self) -> Flow {
        let (code, is_call) = (self.gate.code(), self.gate.kind == GateKind::Call);
        let (locals, depth) = (code.frame_locals() as i32, self.current().depth.unwrap_or(0) as i32);
        let function = self.graph.add(Op::Register(Layout::FRAME_FUNCTION / 8), &[], Repr::Word, Kinds::OTHER_OBJECT);
        self.state.slots.push(function);
        if code.flags.intersects(CodeFlags::RESUMABLE) {
            self.pinned = Some(function);
        } else {
            self.state.owned.push(function);
        }
        for (index, offset) in (-locals..0).chain((0..depth).map(|depth| Layout::HEADER_WORDS + depth)).enumerate() {
            let value = if is_call && index >= code.parameter_count() {
                self.unbound()
            } else {
                let is_parameter = is_call && index < code.parameter_count();
                let value = self.graph.add(
                    Op::Register(offset),
                    &[],
                    Repr::Word,
                    if is_parameter { Kinds::VALUE } else { Kinds::all() },
                );
                self.state.owned.push(value);
                value
            };
            self.state.slots.push(value);
        }
        self.require_names(function, self.place().names)?;
        if !code.flags.contains(CodeFlags::OPTIMIZED) {
            self.require_same(self.state.slots[locals as usize], self.place().names[0])?;
        }
        if !is_call {
            self.poll(true);
        }
        Ok(())
    }

    fn follow_path(&mut self) -> Flow {
        loop {
            self.tally.steps += 1;
            self.tally.busy_steps += usize::from(self.is_busy());
            if self.options.forces_exits {
                self.force_an_exit();
            }
            self.build_step()?;
            let next = self.step + 1;
            if self.survey().steps[next as usize].is_target
                || matches!(self.current().opcode, Opcode::Call | Opcode::CallKw)
            {
                return self.goto(next);
            }
            self.arrive_at(next);
        }
    }

    /// Ends the step under way, and starts another in the same path.
    fn arrive_at(&mut self, next: u32) {
        self.settle(next);
        (self.step, self.is_under_way) = (next, false);
        self.forwarded.clear();
    }

    /// Ends the step under way, and leaves the path to be merged with the others that reach `target`.
    fn goto(&mut self, target: u32) -> Flow {
        let is_backwards = self.current().opcode == Opcode::JumpBackward && !self.survey().precedes(self.step, target);
        if is_backwards && self.is_outside_unit(target) {
            return self.exit(None);
        }
        self.arrive_at(target);
        while let Some(body) = self.scopes[self.state.scope].body {
            if target == body.header {
                return self.resume_generator(body);
            }
            let survey = self.survey();
            if survey.precedes(body.header, target) && survey.precedes(target, survey.steps[body.header as usize].arg) {
                break;
            }
            self.state.scope = body.owner;
        }
        if is_backwards {
            return self.jump_back();
        }
        let (rank, state) = (self.survey().rank(target), self.take_state());
        self.scopes[state.scope].pending.entry(rank).or_default().push(state);
        Err(Ended)
    }

    /// Like `goto`, for a path that knows too much to be merged just yet.
    fn go_alone(&mut self, target: u32) -> Flow {
        if self.survey().steps[target as usize].is_target {
            return self.goto(target);
        }
        self.arrive_at(target);
        let state = self.take_state();
        self.scopes[state.scope].alone.push((target, state));
        Err(Ended)
    }

    fn take_state(&mut self) -> State {
        let empty = State::new(self.state.scope, self.state.block);
        std::mem::replace(&mut self.state, empty)
    }

    fn survey_of(&mut self, code: &'a Code) -> Option<Rc<Survey<'a>>> {
        self.oracle.trust_code(code);
        self.lessons.surveys.entry(code.word().0).or_insert_with(|| Survey::of(code).map(Rc::new)).clone()
    }

    fn place(&self) -> &Place<'a> {
        &self.scopes[self.state.scope].place
    }

    fn survey(&self) -> &Survey<'a> {
        &self.place().survey
    }

    fn code(&self) -> &'a Code {
        self.survey().code
    }

    fn current(&self) -> Step {
        self.survey().steps[self.step as usize]
    }

    fn feedback(&self) -> &Feedback {
        self.survey().feedback(self.step)
    }

    fn has_failed(&self, failure: Failures) -> bool {
        self.feedback().failures.intersects(failure)
    }

    fn is_busy(&self) -> bool {
        self.survey().is_frequent(self.step, 4)
    }

    /// The slot of a local of the innermost frame.
    fn local(&self, index: impl TryInto<usize>) -> usize {
        self.place().base + 1 + index.try_into().unwrap_or(0)
    }

    /// The value so many from the top of the stack, which is number one.
    fn peek(&self, number: usize) -> V {
        self.state.slots[self.state.slots.len() - number]
    }

    fn top(&self, count: usize) -> smallvec::SmallVec<[V; 6]> {
        self.state.slots[self.state.slots.len() - count..].into()
    }

    fn push(&mut self, value: V) {
        self.is_under_way = true;
        self.state.slots.push(value);
    }

    /// Pops a value that is going elsewhere.
    fn take(&mut self) -> V {
        self.is_under_way = true;
        self.state.slots.pop().expect("depths were checked")
    }

    /// Pops values, to be released from the top down when the step is over.
    fn discard(&mut self, count: usize) {
        for _ in 0..count {
            let value = self.take();
            self.dropped.push(value);
        }
        // An operator's go from the left.
        if count == 2 && self.current().opcode == Opcode::BinaryOp {
            self.dropped.last_chunk_mut::<2>().into_iter().for_each(|operands| operands.reverse());
        }
    }

    /// Replaces the top values with a step's result.
    fn produce(&mut self, consumed: usize, result: V) -> Flow {
        self.discard(consumed);
        self.push(result);
        Ok(())
    }

    fn new_scope(&mut self, place: Place<'a>, body: Option<scope::Body>) -> ScopeId {
        self.scopes.push(Scope::new(place, body));
        self.scopes.len() - 1
    }
}
