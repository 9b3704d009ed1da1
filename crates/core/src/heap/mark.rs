//! The collector's word in each header.

use crate::object::Header;

/// Three bits of state, three flags, and a number: a young object's place in its generation's vector, or during a
/// collection the references that come from outside it.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct Mark(u32);

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum State {
    Untracked,
    Young,
    Middle,
    Old,
    Frozen,
    /// Being collected, and not yet known to be reachable.
    Candidate,
    /// Being collected, and reachable.
    Reached,
}

impl Mark {
    pub const UNTRACKED: Self = Self(0);
    pub const FINALIZED: u32 = 8;
    pub const LARGE: u32 = 16;
    pub const PINNED: u32 = 32;
    const STATE: u32 = 7;
    const FLAGS: u32 = Self::FINALIZED | Self::LARGE | Self::PINNED;
    const SHIFT: u32 = 6;
    pub const MAX_NUMBER: u32 = u32::MAX >> Self::SHIFT;

    #[inline(always)]
    pub fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }

    #[inline(always)]
    pub fn with(self, flag: u32) -> Self {
        Self(self.0 | flag)
    }

    #[inline(always)]
    pub fn is(self, state: State) -> bool {
        self.0 & Self::STATE == state as u32
    }

    #[inline(always)]
    pub fn number(self) -> u32 {
        self.0 >> Self::SHIFT
    }

    #[inline(always)]
    pub fn moved_to(self, state: State, number: u32) -> Self {
        Self(self.0 & Self::FLAGS | state as u32 | number << Self::SHIFT)
    }
}

impl Header {
    /// Notes references from another candidate. A saturated number stays so, which keeps the object alive.
    #[inline(always)]
    pub fn subtract_internal_references(&self, count: u32) {
        let mark = self.mark.get();
        if mark.is(State::Candidate) && (count..Mark::MAX_NUMBER).contains(&mark.number()) {
            self.mark.set(Mark(mark.0 - (count << Mark::SHIFT)));
        }
    }

    /// Marks a candidate as reachable, and tells whether that is news.
    #[inline(always)]
    pub fn rescue(&self) -> bool {
        let is_candidate = self.mark.get().is(State::Candidate);
        if is_candidate {
            self.mark.set(self.mark.get().moved_to(State::Reached, 0));
        }
        is_candidate
    }
}
