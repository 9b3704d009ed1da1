//! The backtracking machine.
//!
//! One stack holds both the choices still open and what must be undone to return to them. A failed attempt unwinds
//! all of it, which leaves the marks clear for the next.

use std::ops::Range;

use crate::Regex;
use crate::code::Fold;
use crate::program::{Anchor, Arm, FenceKind, Greed, Loop, Op, Pc, Program, Run, UNBOUNDED};

const UNSET: usize = usize::MAX;
/// Failures and turns of a loop between polls.
const POLL_INTERVAL: usize = 1 << 14;
/// Scanning this many bytes counts as one of those.
const BYTES_IN_A_STEP: usize = 32;
/// A stack that has grown past this many frames is not kept for the next query.
const KEPT_FRAMES: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Search,
    Match,
    FullMatch,
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// Everything up to `endpos`. Anchors and look-behinds see what precedes `start`.
    pub subject: &'a [u8],
    pub start: usize,
    pub mode: Mode,
    /// Refuses an empty match at `start`, as after an empty match in `findall`.
    pub must_advance: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The poll said to stop.
    Interrupted,
    OutOfMemory,
}

/// Runs queries, and holds the last match. Reusing one saves allocating.
#[derive(Default)]
pub struct Matcher {
    whole: Range<usize>,
    marks: Vec<usize>,
    last_group: u32,
    turns: Vec<Turn>,
    stack: Vec<Frame>,
    steps: usize,
}

/// How far a loop has got.
#[derive(Clone, Copy)]
struct Turn {
    count: usize,
    /// Where its latest optional turn began. A turn that consumed nothing ends the loop.
    began: usize,
}

impl Turn {
    const NONE: Self = Self { count: 0, began: UNSET };
}

#[derive(Clone, Copy)]
enum Frame {
    UndoMark {
        mark: u32,
        old: usize,
        last_group: u32,
    },
    UndoTurn {
        index: u32,
        old: Turn,
    },
    Resume {
        pc: Pc,
        at: usize,
    },
    /// The branch at `pc` has not yet tried `arm`.
    Arm {
        pc: Pc,
        arm: usize,
        at: usize,
    },
    /// The greedy run at `pc` can end anywhere from `floor` to before `at`.
    Shorten {
        pc: Pc,
        floor: usize,
        at: usize,
    },
    /// The lazy run at `pc` can take `allowance` more characters.
    Lengthen {
        pc: Pc,
        allowance: usize,
        at: usize,
    },
    /// The lazy loop at `pc` can take another turn.
    Turn {
        pc: Pc,
        at: usize,
    },
    /// If its body fails, a negative assertion goes on at `otherwise`.
    Fence {
        otherwise: Option<Pc>,
        at: usize,
    },
}

/// An instruction, and a position in the subject.
type State = (Pc, usize);

impl Matcher {
    /// Says whether there is a match. Now and then `poll` is told how many bytes the stack needs, and says whether
    /// to go on.
    pub fn run(&mut self, regex: &Regex, query: Query<'_>, poll: &mut dyn FnMut(usize) -> bool) -> Result<bool, Stop> {
        let program = &regex.program;
        if query.subject.len() < query.start.saturating_add(program.least_length) {
            return Ok(false);
        }
        self.marks.clear();
        self.marks.resize(2 * program.groups, UNSET);
        self.turns.resize(program.loops, Turn::NONE);
        self.last_group = 0;
        let found = self.find(regex, query, poll);
        self.stack.clear();
        if self.stack.capacity() > KEPT_FRAMES {
            self.stack.shrink_to(KEPT_FRAMES);
        }
        found
    }

    /// Where a group of the last match lies, if it took part. Group 0 is the whole match.
    #[inline]
    pub fn span(&self, group: usize) -> Option<Range<usize>> {
        let Some(index) = group.checked_sub(1) else { return Some(self.whole.clone()) };
        let (start, end) = (self.marks[2 * index], self.marks[2 * index + 1]);
        (start <= end && end != UNSET).then_some(start..end)
    }

    /// The group that closed last.
    pub fn last_group(&self) -> Option<usize> {
        (self.last_group != 0).then_some(self.last_group as usize)
    }

    fn find(&mut self, regex: &Regex, query: Query<'_>, poll: &mut dyn FnMut(usize) -> bool) -> Result<bool, Stop> {
        let (program, subject) = (&regex.program, query.subject);
        let prefilter = (query.mode == Mode::Search).then(|| regex.prefilter());
        let (mut next, mut passed) = (Some(query.start), 0);
        while let Some(start) =
            prefilter.map_or(next, |prefilter| prefilter.candidate(program, subject, next?, &mut passed))
        {
            if let Some(end) = self.attempt(program, &query, start, poll)? {
                self.whole = start..end;
                return Ok(true);
            }
            next = prefilter.and_then(|prefilter| prefilter.resume(program, subject, start));
        }
        Ok(false)
    }

    /// Where the match that begins at `start` ends.
    #[inline(always)]
    fn attempt(
        &mut self,
        program: &Program,
        query: &Query<'_>,
        start: usize,
        poll: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Option<usize>, Stop> {
        let (subject, alphabet) = (query.subject, &program.alphabet);
        let (mut pc, mut at) = (0, start);
        loop {
            let advance = |to: usize| (pc + 1, to);
            let state = match &program.ops[pc as usize] {
                Op::Accept => {
                    let too_short = query.mode == Mode::FullMatch && at != subject.len();
                    if !(too_short || query.must_advance && at == query.start) {
                        return Ok(Some(at));
                    }
                    None
                }
                Op::Fail => None,
                Op::Byte(byte) => (subject.get(at) == Some(byte)).then(|| advance(at + 1)),
                Op::Literal(literal) => starts_with(&subject[at..], literal).then(|| advance(at + literal.len())),
                Op::One(class) => class.step(subject, at, alphabet).map(advance),
                Op::Run(run) => self.begin_run(program, run, subject, pc, at),
                Op::At(anchor) => is_at(*anchor, subject, at).then(|| advance(at)),
                Op::Boundary { word, wanted } => {
                    let is_word = |at| word.step(subject, at, alphabet).is_some();
                    let is_boundary = alphabet.previous(subject, at).is_some_and(is_word) != is_word(at);
                    (is_boundary == *wanted).then(|| advance(at))
                }
                &Op::Mark(mark) => {
                    let old = std::mem::replace(&mut self.marks[mark as usize], at);
                    self.stack.push(Frame::UndoMark { mark, old, last_group: self.last_group });
                    if mark % 2 == 1 {
                        self.last_group = mark / 2 + 1;
                    }
                    Some(advance(at))
                }
                &Op::SameAs { group, fold } => self.same_as(program, group, fold, subject, at).map(advance),
                &Op::IfGroup { group, otherwise } => {
                    Some(if self.span(group as usize + 1).is_some() { advance(at) } else { (otherwise, at) })
                }
                &Op::Jump(target) => Some((target, at)),
                Op::Branch(arms) => self.choose(arms, 0, subject, pc, at),
                &Op::EnterLoop(index) => {
                    self.set_turn(index, Turn::NONE);
                    Some(advance(at))
                }
                Op::Loop(head) => {
                    self.step(poll)?;
                    self.repeat(head, subject, pc, at)
                }
                &Op::Fence { kind, after } => {
                    self.stack.push(Frame::Fence { otherwise: (kind == FenceKind::AssertNot).then_some(after), at });
                    Some(advance(at))
                }
                &Op::Cut(kind) => {
                    let began = self.cut();
                    (kind != FenceKind::AssertNot).then(|| advance(if kind == FenceKind::Atomic { at } else { began }))
                }
                &Op::Back(count) => alphabet.back(subject, at, count as usize).map(advance),
            };
            (pc, at) = match state {
                Some(state) => state,
                None => {
                    self.step(poll)?;
                    let Some(state) = self.backtrack(program, subject) else { return Ok(None) };
                    state
                }
            };
        }
    }

    #[inline(always)]
    fn step(&mut self, poll: &mut dyn FnMut(usize) -> bool) -> Result<(), Stop> {
        self.steps += 1;
        if self.steps < POLL_INTERVAL { Ok(()) } else { self.pause(poll) }
    }

    /// Polls, and grows a large stack ahead of need, since a push cannot report failure.
    #[cold]
    fn pause(&mut self, poll: &mut dyn FnMut(usize) -> bool) -> Result<(), Stop> {
        self.steps = 0;
        if !poll(2 * size_of_val(self.stack.as_slice())) {
            return Err(Stop::Interrupted);
        }
        self.stack.try_reserve(self.stack.len() / 4).map_err(|_| Stop::OutOfMemory)
    }

    /// Undoes everything since the latest open choice, and takes its next option.
    #[inline(always)]
    fn backtrack(&mut self, program: &Program, subject: &[u8]) -> Option<State> {
        loop {
            let op = |pc: Pc| &program.ops[pc as usize];
            let state = match self.stack.pop()? {
                Frame::UndoMark { mark, old, last_group } => {
                    (self.marks[mark as usize], self.last_group) = (old, last_group);
                    None
                }
                Frame::UndoTurn { index, old } => {
                    self.turns[index as usize] = old;
                    None
                }
                Frame::Resume { pc, at } => Some((pc, at)),
                Frame::Fence { otherwise, at } => otherwise.map(|pc| (pc, at)),
                Frame::Arm { pc, arm, at } if let Op::Branch(arms) = op(pc) => self.choose(arms, arm, subject, pc, at),
                Frame::Shorten { pc, floor, at } if let Op::Run(run) = op(pc) => {
                    self.shorten(run, subject, pc, floor, at)
                }
                Frame::Lengthen { pc, allowance, at } if let Op::Run(run) = op(pc) => {
                    let next = run.class.step(subject, at, &program.alphabet);
                    next.and_then(|next| self.lengthen(program, run, subject, pc, allowance - 1, next))
                }
                Frame::Turn { pc, at } if let Op::Loop(head) = op(pc) => Some(self.take_turn(head, pc, at)),
                _ => unreachable!("a frame names the instruction that pushed it"),
            };
            if state.is_some() {
                return state;
            }
        }
    }

    #[inline(always)]
    fn choose(&mut self, arms: &[Arm], from: usize, subject: &[u8], pc: Pc, at: usize) -> Option<State> {
        let mut viable = (from..).zip(&arms[from..]).filter(|(_, arm)| arm.guard.admits(subject, at));
        let (_, first) = viable.next()?;
        if let Some((arm, _)) = viable.next() {
            self.stack.push(Frame::Arm { pc, arm, at });
        }
        Some((first.start, at))
    }

    #[inline(always)]
    fn begin_run(&mut self, program: &Program, run: &Run, subject: &[u8], pc: Pc, at: usize) -> Option<State> {
        let step = |at| run.class.step(subject, at, &program.alphabet);
        self.steps += run.min / BYTES_IN_A_STEP;
        let floor = (0..run.min).try_fold(at, |at, _| step(at))?;
        let allowance = run.max - run.min;
        if run.greed == Greed::Lazy {
            return self.lengthen(program, run, subject, pc, allowance, floor);
        }
        let end = if run.max == UNBOUNDED {
            run.class.run(subject, floor, &program.alphabet)
        } else {
            (0..allowance).try_fold(floor, |at, _| step(at).ok_or(at)).unwrap_or_else(|end| end)
        };
        self.steps += (end - floor) / BYTES_IN_A_STEP;
        if run.greed == Greed::Greedy && end > floor {
            if !run.follow.admits(subject, end) {
                return self.shorten(run, subject, pc, floor, end);
            }
            self.stack.push(Frame::Shorten { pc, floor, at: end });
        }
        Some((pc + 1, end))
    }

    #[inline(always)]
    fn shorten(&mut self, run: &Run, subject: &[u8], pc: Pc, floor: usize, end: usize) -> Option<State> {
        let at = floor + subject[floor..end].iter().rposition(|&byte| run.follow.bytes.contains(byte))?;
        if at > floor {
            self.stack.push(Frame::Shorten { pc, floor, at });
        }
        Some((pc + 1, at))
    }

    #[inline(always)]
    fn lengthen(
        &mut self,
        program: &Program,
        run: &Run,
        subject: &[u8],
        pc: Pc,
        mut allowance: usize,
        mut at: usize,
    ) -> Option<State> {
        while !run.follow.admits(subject, at) {
            self.steps += usize::from(at.is_multiple_of(BYTES_IN_A_STEP));
            allowance = allowance.checked_sub(1)?;
            at = run.class.step(subject, at, &program.alphabet)?;
        }
        if allowance > 0 {
            self.stack.push(Frame::Lengthen { pc, allowance, at });
        }
        Some((pc + 1, at))
    }

    #[inline(always)]
    fn repeat(&mut self, head: &Loop, subject: &[u8], pc: Pc, at: usize) -> Option<State> {
        let turn = self.turns[head.index as usize];
        if turn.count < head.min {
            self.set_turn(head.index, Turn { count: turn.count + 1, ..turn });
            return Some((pc + 1, at));
        }
        let can_turn = turn.count < head.max && turn.began != at && head.body_guard.admits(subject, at);
        let can_exit = head.exit_guard.admits(subject, at);
        if can_turn && can_exit {
            self.stack.push(if head.lazy { Frame::Turn { pc, at } } else { Frame::Resume { pc: head.exit, at } });
        }
        if can_exit && (head.lazy || !can_turn) {
            return Some((head.exit, at));
        }
        can_turn.then(|| self.take_turn(head, pc, at))
    }

    #[inline(always)]
    fn take_turn(&mut self, head: &Loop, pc: Pc, at: usize) -> State {
        self.set_turn(head.index, Turn { count: self.turns[head.index as usize].count + 1, began: at });
        (pc + 1, at)
    }

    #[inline(always)]
    fn set_turn(&mut self, index: u32, turn: Turn) {
        let old = std::mem::replace(&mut self.turns[index as usize], turn);
        // With no choice made since the last turn, the frame for that one serves.
        if !matches!(self.stack.last(), Some(&Frame::UndoTurn { index: last, .. }) if last == index) {
            self.stack.push(Frame::UndoTurn { index, old });
        }
    }

    /// Drops the innermost fence and the choices above it, and says where it was set. Marks must still be undone.
    fn cut(&mut self) -> usize {
        let fences = self.stack.iter().enumerate().rev();
        let mut fences =
            fences.filter_map(|(i, frame)| if let Frame::Fence { at, .. } = frame { Some((i, *at)) } else { None });
        let (fence, began) = fences.next().expect("translation pairs each cut with a fence");
        self.stack.extract_if(fence.., |frame| !matches!(frame, Frame::UndoMark { .. })).for_each(drop);
        began
    }

    /// Where a repetition of what `group` matched ends.
    fn same_as(&mut self, program: &Program, group: u32, fold: Fold, subject: &[u8], mut at: usize) -> Option<usize> {
        let (captured, alphabet) = (&subject[self.span(group as usize + 1)?], &program.alphabet);
        self.steps += captured.len() / BYTES_IN_A_STEP;
        if fold == Fold::Exact {
            return subject[at..].starts_with(captured).then_some(at + captured.len());
        }
        let mut compared = 0;
        while let Some((wanted, next)) = alphabet.next(captured, compared) {
            let (found, after) = alphabet.next(subject, at)?;
            if alphabet.lower(fold, wanted) != alphabet.lower(fold, found) {
                return None;
            }
            (compared, at) = (next, after);
        }
        Some(at)
    }
}

/// Literals are short and mostly differ early, so this beats a call to `memcmp`.
#[inline(always)]
fn starts_with(subject: &[u8], literal: &[u8]) -> bool {
    subject.len() >= literal.len() && literal.iter().zip(subject).all(|(a, b)| a == b)
}

#[inline(always)]
fn is_at(anchor: Anchor, subject: &[u8], at: usize) -> bool {
    match anchor {
        Anchor::Start => at == 0,
        Anchor::LineStart => at == 0 || subject[at - 1] == b'\n',
        Anchor::LastLineEnd => matches!(subject[at..], [] | [b'\n']),
        Anchor::LineEnd => matches!(subject[at..], [] | [b'\n', ..]),
        Anchor::End => at == subject.len(),
    }
}
