//! The handlers, by topic. Each file also says which handler an instruction of a given mode starts with.

pub mod attributes;
pub mod branches;
pub mod calls;
pub mod delegation;
pub mod globals;
pub mod items;
pub mod iteration;
pub mod moves;
pub mod operators;
pub mod returns;

mod prelude {
    pub(super) use super::super::dispatch::{
        Extra, Handler, Out, Resume, consumed, continuations, deliver, finish, go, next, pick, produce,
        release_operands, release_operands_from_top, release_then, shims, slowly, take,
    };
    pub(super) use super::super::entry::call_for_instruction;
    pub(super) use super::super::op::mode::*;
    pub(super) use super::super::op::{Ip, Reg};
    pub(super) use super::super::stack::{Fp, Window};
    pub(super) use super::super::unwind::unwind;
    pub(super) use crate::value::Word;
    pub(super) use crate::{PyResult, Ref, Slot, Str, Value, Vm};
}

/// A cache word that matches no id or version, not even the zero of an invalidated one.
pub const EMPTY_CACHE: u64 = u64::MAX;

impl super::op::Ip {
    /// An interned name of the code's, stored in one of the instruction's words.
    #[inline(always)]
    pub(super) fn name<'a>(self, index: usize) -> &'a crate::Ref<crate::Str> {
        // SAFETY: the word is such a name, is never rewritten, and lives as long as the code.
        unsafe { self.after(index).0.cast().as_ref() }
    }
}
