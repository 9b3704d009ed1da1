//! The instructions that the matcher runs. Every jump is in range, and the last instruction is `Accept`.

use std::rc::Rc;

use crate::alphabet::Alphabet;
use crate::class::Class;
use crate::code::Fold;

/// An index into [`Program::ops`].
pub(crate) type Pc = u32;

pub(crate) const UNBOUNDED: usize = usize::MAX;

pub(crate) struct Program {
    pub ops: Vec<Op>,
    pub alphabet: Alphabet,
    pub groups: usize,
    pub loops: usize,
    /// No match has fewer bytes than this.
    pub least_length: usize,
    pub uses_locale: bool,
}

pub(crate) enum Op {
    Accept,
    Fail,
    Byte(u8),
    Literal(Box<[u8]>),
    One(Rc<Class>),
    /// A repeat of one character.
    Run(Box<Run>),
    At(Anchor),
    /// `\b` if `wanted`, otherwise `\B`.
    Boundary {
        word: Rc<Class>,
        wanted: bool,
    },
    /// Records the position: a group's start if even, its end if odd.
    Mark(u32),
    SameAs {
        group: u32,
        fold: Fold,
    },
    IfGroup {
        group: u32,
        otherwise: Pc,
    },
    Jump(Pc),
    Branch(Box<[Arm]>),
    /// Resets the loop whose head is the next instruction.
    EnterLoop(u32),
    /// Chooses between the body, which comes next, and the exit.
    Loop(Box<Loop>),
    /// Begins an atomic group or an assertion.
    Fence {
        kind: FenceKind,
        after: Pc,
    },
    /// Ends one: the choices made since its fence are forgotten.
    Cut(FenceKind),
    /// Moves back this many characters.
    Back(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor {
    Start,
    LineStart,
    /// At the end, or before a final newline.
    LastLineEnd,
    LineEnd,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FenceKind {
    Atomic,
    Assert,
    AssertNot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

pub(crate) struct Run {
    pub class: Rc<Class>,
    pub min: usize,
    pub max: usize,
    pub greed: Greed,
    pub follow: Guard,
}

pub(crate) struct Arm {
    pub guard: Guard,
    pub start: Pc,
}

pub(crate) struct Loop {
    pub index: u32,
    pub min: usize,
    pub max: usize,
    pub lazy: bool,
    pub exit: Pc,
    pub body_guard: Guard,
    pub exit_guard: Guard,
}

/// What may come next in the subject if some path is to succeed. It never admits the middle of a character.
#[derive(Clone, Copy, Default)]
pub(crate) struct Guard {
    pub bytes: ByteSet,
    pub end: bool,
}

impl Guard {
    #[inline(always)]
    pub fn admits(&self, subject: &[u8], at: usize) -> bool {
        subject.get(at).map_or(self.end, |&byte| self.bytes.contains(byte))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    /// Of the bytes from 128 on, those that can begin a character of text.
    pub const LEADS: u128 = u128::MAX << 64;

    /// From a bit for each byte below 128, and one for each of the others.
    pub fn from_halves(low: u128, high: u128) -> Self {
        Self([low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64])
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    pub fn extend(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|i| self.0[i] | other.0[i]);
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(a, b)| a & b != 0)
    }

    pub fn is_ascii(&self) -> bool {
        self.0[2..] == [0, 0]
    }

    pub fn iter(&self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(|&byte| self.contains(byte))
    }
}
