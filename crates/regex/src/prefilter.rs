//! Skips the places in a subject where no match can begin.

use std::rc::Rc;

use memchr::memmem;

use crate::class::{Class, find_any};
use crate::outlook::{Explorer, HORIZON};
use crate::program::{Anchor, Op, Program, UNBOUNDED};

pub(crate) struct Prefilter {
    scan: Scan,
    /// The pattern begins with an unbounded run of this class. An attempt that fails has then tried every way to go
    /// on from inside that run, so no later start inside it can succeed.
    leading_run: Option<Rc<Class>>,
    landmark: Option<Landmark>,
}

/// A literal that every match has in it, though not at a place that the scan knows.
struct Landmark {
    finder: memmem::Finder<'static>,
    /// The most bytes of a match that can come before it.
    lead: usize,
}

impl Landmark {
    /// The longest literal that no path through the program avoids.
    fn of(program: &Program) -> Option<Self> {
        let widest = if program.alphabet.is_text() { 4 } else { 1 };
        let (mut best, mut lead, mut furthest_jump) = (None::<(&[u8], usize)>, 0_usize, 0);
        for (pc, op) in program.ops.iter().enumerate() {
            let (literal, width, jump): (&[u8], _, _) = match op {
                Op::Byte(byte) => (std::slice::from_ref(byte), 1, 0),
                Op::Literal(literal) => (literal, literal.len(), 0),
                Op::One(_) => (&[], widest, 0),
                Op::Run(run) => (&[], run.max.saturating_mul(widest), 0),
                Op::SameAs { .. } => (&[], UNBOUNDED, 0),
                Op::Loop(head) => (&[], UNBOUNDED, head.exit),
                Op::Branch(arms) => (&[], 0, arms.iter().map(|arm| arm.start).max().unwrap_or(0)),
                Op::Jump(to) | Op::Fence { after: to, .. } | Op::IfGroup { otherwise: to, .. } => (&[], 0, *to),
                Op::Accept | Op::Fail | Op::At(_) | Op::Boundary { .. } | Op::Mark(_) => (&[], 0, 0),
                Op::EnterLoop(_) | Op::Cut(_) | Op::Back(_) => (&[], 0, 0),
            };
            if furthest_jump as usize <= pc && literal.len() > best.map_or(0, |(best, _)| best.len()) {
                best = Some((literal, lead));
            }
            (lead, furthest_jump) = (lead.saturating_add(width), furthest_jump.max(jump));
        }
        best.map(|(literal, lead)| Self { finder: memmem::Finder::new(literal).into_owned(), lead })
    }
}

enum Scan {
    Everywhere,
    SubjectStart,
    LineStarts,
    Literal(Box<memmem::Finder<'static>>),
    /// One of a few bytes stands at `offset`, and the window around it must fit.
    Rare {
        bytes: Box<[u8]>,
        offset: usize,
        window: Window,
    },
    Window(Window),
}

/// The bytes that can stand at each of a match's first offsets.
struct Window {
    /// For each byte, a bit for each offset at which it cannot stand.
    misfits: Box<[u8; 256]>,
    width: usize,
}

impl Prefilter {
    pub fn new(program: &Program) -> Self {
        let reads_groups = program.ops.iter().any(|op| matches!(op, Op::SameAs { .. } | Op::IfGroup { .. }));
        let leading_run = match program.ops.iter().find(|op| !matches!(op, Op::Mark(_))) {
            Some(Op::Run(run)) if run.max == UNBOUNDED && !reads_groups => Some(run.class.clone()),
            _ => None,
        };
        let scan = Scan::new(program);
        let is_useful = |landmark: &Landmark| match scan {
            Scan::SubjectStart | Scan::Literal(_) => false,
            Scan::Rare { .. } => landmark.finder.needle().len() > 2,
            Scan::Everywhere | Scan::LineStarts | Scan::Window(_) => true,
        };
        Self { landmark: Landmark::of(program).filter(is_useful), scan, leading_run }
    }

    /// The first place from `from` on at which a match may begin. `passed` belongs to one search, and starts as zero: it
    /// is one more than the offset of the last landmark found.
    #[inline]
    pub fn candidate(&self, program: &Program, subject: &[u8], mut from: usize, passed: &mut usize) -> Option<usize> {
        if let Some(landmark) = self.landmark.as_ref().filter(|_| *passed <= from) {
            let found = from + landmark.finder.find(subject.get(from..)?)?;
            let earliest = found.saturating_sub(landmark.lead);
            if earliest > from {
                from = program.alphabet.previous(subject, earliest + 1)?;
            }
            *passed = found + 1;
        }
        self.scan_from(subject, from)
    }

    #[inline(always)]
    fn scan_from(&self, subject: &[u8], from: usize) -> Option<usize> {
        let rest = subject.get(from..)?;
        let offset = match &self.scan {
            Scan::Everywhere => 0,
            Scan::SubjectStart => return (from == 0).then_some(0),
            Scan::LineStarts if from == 0 => 0,
            Scan::LineStarts => memchr::memchr(b'\n', &subject[from - 1..])?,
            Scan::Literal(finder) => finder.find(rest)?,
            Scan::Rare { bytes, offset, window } => window.find_around(bytes, *offset, rest)?,
            Scan::Window(window) => window.find(rest)?,
        };
        Some(from + offset)
    }

    /// Where to look next after the attempt at `start` has failed.
    #[inline]
    pub fn resume(&self, program: &Program, subject: &[u8], start: usize) -> Option<usize> {
        let tried = self.leading_run.as_ref().map_or(start, |class| class.run(subject, start, &program.alphabet));
        Some(program.alphabet.next(subject, tried)?.1)
    }
}

impl Scan {
    fn new(program: &Program) -> Self {
        let mut at_line_start = false;
        for op in &program.ops {
            match op {
                Op::At(Anchor::Start) => return Self::SubjectStart,
                Op::At(Anchor::LineStart) => at_line_start = true,
                Op::Mark(_) | Op::Boundary { .. } => {}
                Op::Literal(literal) if literal.len() > 2 => {
                    return Self::Literal(Box::new(memmem::Finder::new(literal).into_owned()));
                }
                _ => break,
            }
        }
        if at_line_start {
            return Self::LineStarts;
        }
        let outlook = Explorer::new(program).outlook(program, 0, HORIZON, usize::MAX);
        let sets = &outlook.bytes[..outlook.known.min(outlook.end)];
        if sets.is_empty() {
            return Self::Everywhere;
        }
        let misfits = |byte| sets.iter().rev().fold(0, |bits, set| bits << 1 | u8::from(!set.contains(byte)));
        let window = Window { misfits: Box::new(std::array::from_fn(|byte| misfits(byte as u8))), width: sets.len() };
        let choices = sets.iter().map(|set| set.iter().collect::<Box<[u8]>>()).enumerate();
        match choices.filter(|(_, bytes)| bytes.len() <= 3).min_by_key(|(_, bytes)| commonness(bytes)) {
            Some((offset, bytes)) => Self::Rare { bytes, offset, window },
            None => Self::Window(window),
        }
    }
}

/// A rough guess at how often these bytes turn up in text.
fn commonness(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .map(|byte| match byte {
            b'a'..=b'z' | b' ' => 4,
            // Every letter of a script begins with one of a few.
            0xc0.. => 8,
            _ => 1,
        })
        .sum()
}

impl Window {
    /// `memchr` loses to a plain scan if it stops this often, in bytes.
    const LEAST_USEFUL_SKIP: usize = 16;

    /// The shift-or algorithm: bit `n` of the state is clear if the last `n + 1` bytes fit.
    #[inline]
    fn find(&self, haystack: &[u8]) -> Option<usize> {
        let (mut state, full) = (u32::MAX, 1 << (self.width - 1));
        let last = haystack.iter().position(|&byte| {
            state = state << 1 | u32::from(self.misfits[usize::from(byte)]);
            state & full == 0
        })?;
        Some(last + 1 - self.width)
    }

    fn find_around(&self, rare: &[u8], offset: usize, haystack: &[u8]) -> Option<usize> {
        let (mut start, mut misses) = (0, 0);
        while misses <= 2 + start / Self::LEAST_USEFUL_SKIP {
            start += find_any(rare, haystack.get(start + offset..)?)?;
            if self.find(haystack.get(start..start + self.width)?).is_some() {
                return Some(start);
            }
            (start, misses) = (start + 1, misses + 1);
        }
        Some(start + self.find(&haystack[start..])?)
    }
}
