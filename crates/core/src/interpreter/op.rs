//! An instruction of register code: a handler, three registers, and then words of constants, targets and caches.

use std::ptr::NonNull;

use super::dispatch::Handler;
use super::stack::{Fp, HEADER_WORDS};
use crate::value::{Borrowed, Word};

/// A place in a frame, in words from its header. Locals lie below the header and temporaries above it.
#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub(super) struct Reg(pub i16);

impl Reg {
    /// A temporary's register is its depth on CPython's stack.
    #[inline(always)]
    pub const fn temp(depth: usize) -> Self {
        Self((HEADER_WORDS + depth) as i16)
    }

    /// The hidden last local of code that keeps its names in a mapping.
    pub const NAMESPACE: Self = Self(-1);
}

/// How an instruction treats its operands and its result. Handlers are specialised on these bits.
pub(super) mod mode {
    /// The operand is a temporary, which the instruction consumes if it succeeds. Others are borrowed.
    pub const A_TEMP: u8 = 1;
    pub const B_TEMP: u8 = 2;
    /// The operand is the instruction's first word.
    pub const A_CONST: u8 = 4;
    pub const B_CONST: u8 = 8;
    /// The result replaces a local's value. Otherwise it goes to a dead temporary.
    pub const TO_LOCAL: u8 = 16;
    pub const DISCARD: u8 = 32;
    /// The result is a callable and its receiver, or `UNBOUND`, in two registers.
    pub const METHOD: u8 = 64;
    /// For calls: the receiver's register is known to be empty.
    pub const NO_RECEIVER: u8 = 64;
    /// For branches: the jump is taken when the condition holds.
    pub const IF_TRUE: u8 = 128;
}

#[repr(C)]
pub(super) struct Op {
    pub handler: Handler,
    pub dst: Reg,
    pub a: Reg,
    pub b: Reg,
    pub mode: u8,
    /// An operator, a small count, or how often a cache has missed.
    pub aux: u8,
}

pub(super) const OP_WORDS: usize = size_of::<Op>() / 8;
const _: () = assert!(OP_WORDS == 2);

/// Points to an instruction of code that a frame keeps alive. Instructions rewrite themselves, so it lends nothing out.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Ip(pub NonNull<Op>);

macro_rules! fields {
    ($($field:ident: $type:ty),*) => {$(
        #[inline(always)]
        pub fn $field(self) -> $type {
            // SAFETY: the instruction is alive.
            unsafe { (*self.0.as_ptr()).$field }
        }
    )*};
}

impl Ip {
    fields!(handler: Handler, dst: Reg, a: Reg, b: Reg, mode: u8, aux: u8);

    #[inline(always)]
    pub fn rewrite(self, handler: Handler) {
        // SAFETY: the instruction is alive, and nothing borrows it.
        unsafe { (*self.0.as_ptr()).handler = handler };
    }

    #[inline(always)]
    pub fn set_aux(self, aux: u8) {
        // SAFETY: as in `rewrite`.
        unsafe { (*self.0.as_ptr()).aux = aux };
    }

    /// The next instruction, given how many words this one has.
    #[inline(always)]
    pub fn after(self, words: usize) -> Self {
        // SAFETY: lowering ends all code with an instruction that does not fall through.
        Self(unsafe { self.0.byte_add(8 * (OP_WORDS + words)) })
    }

    /// The previous instruction, given how many words it has.
    #[inline(always)]
    pub fn before(self, words: usize) -> Self {
        // SAFETY: lowering has said that there is one.
        Self(unsafe { self.0.byte_sub(8 * (OP_WORDS + words)) })
    }

    /// One of the words that follow the instruction, as the type that was stored there.
    #[inline(always)]
    pub fn read<T: Copy>(self, index: usize) -> T {
        // SAFETY: lowering gives each instruction the words that its handlers use.
        unsafe { self.after(index).0.cast().read() }
    }

    #[inline(always)]
    pub fn write<T: Copy>(self, index: usize, word: T) {
        const { assert!(size_of::<T>() == 8) };
        // SAFETY: as in `read`.
        unsafe { self.after(index).0.cast().write(word) };
    }

    #[inline(always)]
    pub fn left(self, fp: Fp, mode: u8) -> Word {
        if mode & mode::A_CONST != 0 { self.read(0) } else { fp.get(self.a()) }
    }

    #[inline(always)]
    pub fn right(self, fp: Fp, mode: u8) -> Word {
        if mode & mode::B_CONST != 0 { self.read(0) } else { fp.get(self.b()) }
    }

    /// Both operands, for a slow path.
    #[inline(always)]
    pub fn operands<'a>(self, fp: Fp) -> (Borrowed<'a>, Borrowed<'a>) {
        (self.left(fp, self.mode()).value(), self.right(fp, self.mode()).value())
    }
}
