//! The places where compiled code may hand its frames to the interpreter, and the unit that describes them.

use std::cell::Cell;
use std::rc::Rc;

use keelback_core::interpreter::tier::{
    self, Blame, Delivery, Failures, FrameOutline, Kinds, Operation, Site, Source, Then, Word,
};

use super::exceptions::Catcher;
use super::scope::{Scope, ScopeId};
use super::state::{Removed, region};
use super::{Builder, Built, Ended, Flow, Map};
use crate::emit::Plan;
use crate::ir::{Callee, Condition, End, Graph, Homes, Op, Repr, SiteId, V};

/// The frames at some step. Once the root has ended there are none, and the one slot is its result.
pub struct Snapshot {
    place: Option<(ScopeId, u32)>,
    slots: Vec<V>,
    removed: Vec<Removed>,
}

/// A site, in terms of the graph's values.
pub struct Draft {
    snapshot: Rc<Snapshot>,
    then: Then,
    owned: Vec<V>,
    dying: Vec<(V, bool)>,
    borrowed: Vec<V>,
    blame: Option<Blame>,
}

/// Fails every fifth time.
extern "C" fn sometimes_fails(_: usize) -> u64 {
    thread_local!(static CALLS: Cell<u64> = const { Cell::new(0) });
    CALLS.replace(CALLS.get() + 1) % 5
}

impl Builder<'_, '_> {
    pub(super) fn snapshot(&self) -> Rc<Snapshot> {
        let place = (!self.has_ended).then_some((self.state.scope, self.step));
        Rc::new(Snapshot { place, slots: self.state.slots.clone(), removed: self.state.removed.clone() })
    }

    pub(super) fn add_site(
        &mut self,
        snapshot: Rc<Snapshot>,
        then: Then,
        failure: Option<Failures>,
        borrowed: Vec<V>,
        dying: Vec<(V, bool)>,
    ) -> SiteId {
        let blame = failure.map(|failure| Blame {
            code: self.code().into(),
            step: self.step,
            failure,
            breadth: self.feedback().breadth(),
        });
        self.drafts.push(Draft { snapshot, then, owned: self.state.owned.clone(), dying, borrowed, blame });
        SiteId(self.drafts.len() as u32 - 1)
    }

    pub(super) fn attach(&mut self, node: V, site: SiteId) -> V {
        self.graph.nodes[node.0 as usize].site = Some(site);
        node
    }

    pub(super) fn checkpoint(&mut self) -> Rc<Snapshot> {
        if self.state.checkpoint.is_none() {
            assert!(!self.is_under_way, "{:?} has a guard after its effects", self.current().opcode);
            self.state.checkpoint = Some(self.snapshot());
        }
        self.state.checkpoint.clone().expect("it has just been set")
    }

    /// Where a guard goes when it fails. The guards of one step share a site.
    pub(super) fn guard_site(&mut self, failure: Failures) -> SiteId {
        let checkpoint = self.checkpoint();
        let is_same_guess =
            |blame: Blame| blame.step == self.step && blame.failure == failure && blame.code == self.code().into();
        let fits = |last: &Draft| {
            Rc::ptr_eq(&last.snapshot, &checkpoint)
                && last.owned == self.state.owned
                && last.blame.is_some_and(is_same_guess)
        };
        if self.drafts.last().is_some_and(|last| matches!(last.then, Then::Run) && fits(last)) {
            return SiteId(self.drafts.len() as u32 - 1);
        }
        self.add_site(checkpoint, Then::Run, Some(failure), Vec::new(), Vec::new())
    }

    pub(super) fn end_path<T>(&mut self, end: End) -> Flow<T> {
        self.graph.block(self.state.block).end = end;
        self.dropped.clear();
        Err(Ended)
    }

    /// Leaves the step to the interpreter. Without a failure, that is the plan.
    pub(super) fn exit<T>(&mut self, failure: Option<Failures>) -> Flow<T> {
        if failure.is_none() && self.is_busy() {
            self.tally.busy_exits += 1;
            self.tally.busy_sends += usize::from(self.current().opcode == keelback_bytecode::Opcode::Send);
        }
        if failure.is_none() && self.survey().is_frequent(self.step, 16) && self.can_hand_back() {
            return self.hand_back();
        }
        let snapshot = if self.is_under_way { self.checkpoint() } else { self.snapshot() };
        let site = self.add_site(snapshot, Then::Run, failure, Vec::new(), Vec::new());
        self.end_path(End::Exit(site))
    }

    /// Leaves, if the step has never run and so there is nothing to go by.
    pub(super) fn require_feedback(&mut self) -> Flow {
        if self.feedback().count == 0 { self.exit(Some(Failures::UNREACHED)) } else { Ok(()) }
    }

    pub(super) fn force_an_exit(&mut self) {
        if (self.graph.nodes.len() + self.step as usize).is_multiple_of(5) {
            let checkpoint = self.checkpoint();
            let site = self.add_site(checkpoint, Then::Run, None, Vec::new(), Vec::new());
            let callee = Callee("sometimes_fails", sometimes_fails as *const () as usize);
            let check = self.emit(Op::Leaf(callee, 0), &[], Repr::Word, Kinds::empty());
            self.attach(check, site);
        }
    }

    pub(super) fn poll(&mut self, checks_room: bool) {
        if self.has_failed(Failures::BORROW) {
            self.borrowed(region::NONE).into_iter().for_each(|value| self.own(value));
        }
        let snapshot = self.snapshot();
        let site = self.add_site(
            snapshot.clone(),
            Then::Poll,
            Some(Failures::BORROW),
            self.borrowed(region::NONE),
            Vec::new(),
        );
        let poll = self.emit(Op::Poll(checks_room), &[], Repr::Nothing, Kinds::empty());
        self.attach(poll, site);
        self.state.checkpoint = Some(snapshot);
    }

    /// Emits a node during which any Python code may run, with the frames as they now are.
    pub(super) fn run_python(&mut self, op: Op, words: &[V], then: Then, kinds: Kinds) -> V {
        let catcher = self.catcher();
        let result = self.emit_call(op, words, then, kinds, catcher);
        if let Some(catcher) = catcher.filter(|catcher| catcher.is_known) {
            let has_raised = self.compare_to(Condition::Equal, result, 0);
            let _ = self.fork(has_raised, true, [true, false], |this| this.catch(catcher));
        }
        self.adopt(result)
    }

    pub(super) fn emit_call(&mut self, op: Op, words: &[V], then: Then, kinds: Kinds, catcher: Option<Catcher>) -> V {
        self.tally.busy_calls += usize::from(self.is_busy() && !matches!(op, Op::CallDirect { .. }));
        self.own_everything();
        let could_learn = catcher.is_some_and(|catcher| !catcher.is_known) && !self.has_failed(Failures::RAISE);
        let site = self.add_site(self.snapshot(), then, could_learn.then_some(Failures::RAISE), Vec::new(), Vec::new());
        self.most_operands = self.most_operands.max(words.len());
        let result = self.emit(op, words, Repr::Word, kinds);
        self.graph.nodes[result.0 as usize].is_caught = catcher.is_some_and(|catcher| catcher.is_known);
        self.note_effect(region::ALL);
        self.attach(result, site)
    }

    pub(super) fn prepare_operation(
        &mut self,
        operation: Operation,
        operands: &[V],
        consumed: usize,
        delivery: Delivery,
    ) -> (Vec<V>, Then) {
        let words: Vec<_> = operands.iter().map(|&operand| self.word(operand)).collect();
        let (operands, consumed) = (words.len() as u16, consumed as u16);
        (words, Then::Operated { operation: operation.route(), operands, consumed, delivery })
    }

    /// Does a step in the general way. The operands are in the frames, or constant. The caller delivers the result.
    pub(super) fn call_out(
        &mut self,
        operation: Operation,
        operands: &[V],
        consumed: usize,
        delivery: Delivery,
        kinds: Kinds,
    ) -> V {
        let (words, then) = self.prepare_operation(operation, operands, consumed, delivery);
        self.run_python(Op::CallOut(operation), &words, then, kinds)
    }

    /// Does the whole of a step in the general way, on the top of the stack and then some constants.
    pub(super) fn operate(
        &mut self,
        operation: Operation,
        consumed: usize,
        constants: &[Word],
        delivery: Delivery,
        kinds: Kinds,
    ) -> Flow {
        let mut operands = self.top(consumed);
        operands.extend(constants.iter().map(|&word| self.constant(word)));
        let result = self.call_out(operation, &operands, consumed, delivery, kinds);
        self.discard(consumed);
        if delivery == Delivery::Discard {
            self.dropped.push(result);
            return Ok(());
        }
        self.push(result);
        if delivery == Delivery::Pair {
            let second = self.second_result(Kinds::all());
            self.push(second);
        }
        Ok(())
    }

    pub(super) fn second_result(&mut self, kinds: Kinds) -> V {
        let address = self.graph.add(Op::SecondResult, &[], Repr::Word, Kinds::empty());
        let second = self.emit(Op::Load(0), &[address], Repr::Word, kinds);
        self.adopt(second)
    }

    /// `None` if a class changed during the walk, as finding the shape after a store can make it do.
    pub(super) fn finish(mut self) -> Option<Built> {
        self.graph.sites = self.drafts.iter().map(|draft| draft.values(&self.graph)).collect();
        let places = || self.scopes.iter().map(|scope| &scope.place);
        let homes = Homes::assign(&self.graph, places().map(|place| place.extent).max().unwrap_or(0) as i32);
        let (activation, deepest) =
            (homes.end + self.most_operands as i32, places().map(|place| place.depth + 1).max().unwrap_or(1) as i32);
        let mut describer = Describer {
            graph: &self.graph,
            homes: &homes,
            activation,
            scopes: &self.scopes,
            constants: Vec::new(),
            indices: Map::default(),
            states: Map::default(),
        };
        let (mut sites, mut site_indices) = (Vec::new(), Vec::new());
        for (draft, &is_live) in self.drafts.iter().zip(&homes.live_sites) {
            site_indices.push(sites.len() as u32);
            sites.extend(is_live.then(|| describer.site(draft)));
        }
        let constants = describer.constants.into();
        let unit = self.oracle.conclude(self.gate, sites.into(), constants, activation as usize)?;
        let plan = Plan {
            graph: self.graph,
            homes,
            layout: self.layout,
            activation,
            deepest,
            first_site: unit.sites.as_ptr() as usize,
            site_indices,
        };
        Some(Built { unit, plan, recipes: self.recipes, tally: self.tally })
    }
}

impl Draft {
    /// Those that need a home.
    fn values(&self, graph: &Graph) -> Vec<V> {
        let held = self.snapshot.slots.iter().chain(self.snapshot.removed.iter().flat_map(|removed| &removed.fields));
        let all = held.chain(&self.owned).chain(self.dying.iter().map(|(value, _)| value)).copied();
        let mut values: Vec<_> = all.filter(|&value| !graph[value].op.is_floating()).collect();
        values.sort_unstable();
        values.dedup();
        values
    }
}

struct Describer<'a, 'b> {
    graph: &'a Graph,
    homes: &'a Homes,
    activation: i32,
    scopes: &'a [Scope<'b>],
    constants: Vec<Word>,
    indices: Map<V, u32>,
    states: Map<*const Snapshot, Rc<tier::State>>,
}

impl Describer<'_, '_> {
    fn source(&mut self, value: V, removed: &[Removed]) -> Source {
        let (node, home) = (&self.graph[value], self.homes.offsets[value.0 as usize]);
        match (node.op, node.repr) {
            (Op::Constant(bits), repr) => Source::Constant(*self.indices.entry(value).or_insert_with(|| {
                self.constants.push(match repr {
                    Repr::Float => Word::float(f64::from_bits(bits)).expect("only ordinary floats are constants"),
                    Repr::Flag => Word::bool(bits != 0),
                    _ => Word(bits),
                });
                self.constants.len() as u32 - 1
            })),
            (Op::Register(offset), _) => Source::Word(offset),
            (Op::Removed, _) => {
                Source::Removed(removed.iter().position(|it| it.value == value).expect("it is in the snapshot") as u32)
            }
            (_, Repr::Float) => Source::Float(home),
            (_, Repr::Flag) => Source::Flag(home),
            _ => Source::Word(home),
        }
    }

    fn sources(&mut self, values: &[V], removed: &[Removed]) -> Box<[Source]> {
        values.iter().map(|&value| self.source(value, removed)).collect()
    }

    fn state(&mut self, snapshot: &Snapshot) -> tier::State {
        let (mut frames, mut end) = (Vec::new(), snapshot.slots.len());
        for (scope, step) in std::iter::successors(snapshot.place, |&(scope, _)| self.scopes[scope].place.caller) {
            let place = &self.scopes[scope].place;
            frames.push(FrameOutline {
                code: place.survey.code.into(),
                step,
                slots: (end - place.base) as u32,
                link: place.link,
            });
            end = place.base;
        }
        frames.reverse();
        let describe = |removed: &Removed| tier::Removed {
            recipe: removed.recipe,
            fields: self.sources(&removed.fields, &snapshot.removed),
        };
        let removed = snapshot.removed.iter().map(describe).collect();
        tier::State { frames: frames.into(), slots: self.sources(&snapshot.slots, &snapshot.removed), removed }
    }

    fn site(&mut self, draft: &Draft) -> Site {
        let key = Rc::as_ptr(&draft.snapshot);
        let state = self.states.get(&key).cloned().unwrap_or_else(|| Rc::new(self.state(&draft.snapshot)));
        self.states.insert(key, state.clone());
        let activation = self.activation;
        let distance =
            |source: &Source| if let Source::Word(offset) = source { Some((activation - offset) as u32) } else { None };
        Site {
            inlined: state.frames.len().saturating_sub(1) as i32,
            state,
            then: draft.then,
            owned: self.sources(&draft.owned, &[]),
            dying: draft.dying.iter().map(|&(value, is_owned)| (self.source(value, &[]), is_owned)).collect(),
            borrowed: self.sources(&draft.borrowed, &[]).iter().filter_map(distance).collect(),
            blame: draft.blame,
            exits: Cell::new(0),
            unit: Cell::new(std::ptr::null()),
        }
    }
}
