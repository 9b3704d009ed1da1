//! Which bytes can come next if matching is to succeed from some instruction.
//!
//! The answer may admit too much, but never too little. It never looks past the end of an atomic group or an
//! assertion from inside: a choice there stands even if what follows the group then fails.

use crate::class::Class;
use crate::program::{Anchor, ByteSet, FenceKind, Greed, Guard, Op, Pc, Program};

/// The furthest that an outlook can see.
pub(crate) const HORIZON: usize = 8;

/// Instructions visited for one guard, so that compiling stays linear.
const GUARD_BUDGET: usize = 400;

pub(crate) struct Outlook {
    /// The bytes that can stand at each offset.
    pub bytes: [ByteSet; HORIZON],
    /// Nothing is known from this offset on.
    pub known: usize,
    /// The first offset at which the subject may end.
    pub end: usize,
}

pub(crate) struct Explorer {
    /// For each instruction, a bit for each offset at which it has been reached.
    seen: Vec<u8>,
    queue: Vec<(Pc, usize)>,
}

impl Explorer {
    pub fn new(program: &Program) -> Self {
        Self { seen: vec![0; program.ops.len()], queue: Vec::new() }
    }

    pub fn outlook(&mut self, program: &Program, start: Pc, depth: usize, budget: usize) -> Outlook {
        let mut outlook = Outlook { bytes: [ByteSet::default(); HORIZON], known: depth, end: depth };
        self.reach(start, 0);
        let mut visited = 0;
        while let Some(&(pc, offset)) = self.queue.get(visited) {
            visited += 1;
            if visited > budget {
                outlook.known = 0;
                break;
            }
            if offset < outlook.known {
                self.visit(program, pc, offset, &mut outlook);
            }
        }
        for (pc, _) in self.queue.drain(..) {
            self.seen[pc as usize] = 0;
        }
        outlook
    }

    fn reach(&mut self, pc: Pc, offset: usize) {
        if offset < HORIZON && self.seen[pc as usize] & 1 << offset == 0 {
            self.seen[pc as usize] |= 1 << offset;
            self.queue.push((pc, offset));
        }
    }

    fn visit(&mut self, program: &Program, pc: Pc, offset: usize, outlook: &mut Outlook) {
        let admit = |outlook: &mut Outlook, class: &Class, offset: usize| {
            outlook.bytes[offset].extend(&class.firsts);
            if program.alphabet.is_text() && !class.firsts.is_ascii() {
                outlook.known = outlook.known.min(offset + 1);
            }
        };
        match &program.ops[pc as usize] {
            Op::Fail => {}
            Op::Accept | Op::Cut(_) | Op::Back(_) | Op::SameAs { .. } => outlook.known = offset,
            Op::Byte(byte) => {
                outlook.bytes[offset].insert(*byte);
                self.reach(pc + 1, offset + 1);
            }
            Op::Literal(literal) => {
                outlook.bytes[offset..].iter_mut().zip(literal).for_each(|(set, &byte)| set.insert(byte));
                self.reach(pc + 1, offset + literal.len());
            }
            Op::One(class) => {
                admit(outlook, class, offset);
                self.reach(pc + 1, offset + 1);
            }
            Op::Run(run) => {
                let most = run.max.min(outlook.known - offset);
                (0..most).for_each(|count| admit(outlook, &run.class, offset + count));
                (run.min..=most).for_each(|count| self.reach(pc + 1, offset + count));
            }
            Op::At(Anchor::LastLineEnd | Anchor::LineEnd | Anchor::End) => {
                outlook.bytes[offset].insert(b'\n');
                outlook.end = outlook.end.min(offset);
                outlook.known = offset + 1;
            }
            Op::At(_) | Op::Boundary { .. } | Op::Mark(_) | Op::Fence { kind: FenceKind::Atomic, .. } => {
                self.reach(pc + 1, offset);
            }
            Op::Jump(target) | Op::Fence { after: target, .. } => self.reach(*target, offset),
            Op::IfGroup { otherwise, .. } => [pc + 1, *otherwise].into_iter().for_each(|pc| self.reach(pc, offset)),
            Op::Branch(arms) => arms.iter().for_each(|arm| self.reach(arm.start, offset)),
            Op::EnterLoop(_) => {
                let body_is_certain = matches!(&program.ops[pc as usize + 1], Op::Loop(head) if head.min > 0);
                self.reach(pc + 1 + Pc::from(body_is_certain), offset);
            }
            Op::Loop(head) => [pc + 1, head.exit].into_iter().for_each(|pc| self.reach(pc, offset)),
        }
    }
}

/// Gives every choice in `program` its guards.
pub(crate) fn guard_choices(program: &mut Program) {
    let mut explorer = Explorer::new(program);
    let high = if program.alphabet.is_text() { ByteSet::LEADS } else { u128::MAX };
    let anything = Guard { bytes: ByteSet::from_halves(u128::MAX, high), end: true };
    for pc in 0..program.ops.len() {
        let next = pc as Pc + 1;
        let mut guard = |start| {
            let outlook = explorer.outlook(program, start, 1, GUARD_BUDGET);
            if outlook.known == 0 { anything } else { Guard { bytes: outlook.bytes[0], end: outlook.end == 0 } }
        };
        let guards = match &program.ops[pc] {
            Op::Run(_) => vec![guard(next)],
            Op::Loop(head) => vec![guard(next), guard(head.exit)],
            Op::Branch(arms) => arms.iter().map(|arm| guard(arm.start)).collect(),
            _ => continue,
        };
        match &mut program.ops[pc] {
            Op::Run(run) => {
                run.follow = guards[0];
                // What follows cannot begin inside the run, so only the longest can succeed.
                if !run.follow.bytes.overlaps(&run.class.firsts) {
                    run.greed = Greed::Possessive;
                }
            }
            Op::Loop(head) => (head.body_guard, head.exit_guard) = (guards[0], guards[1]),
            Op::Branch(arms) => arms.iter_mut().zip(guards).for_each(|(arm, guard)| arm.guard = guard),
            _ => {}
        }
    }
}
