//! How control passes from one handler to the next.
//!
//! Optimised builds end each handler in a sibling call, which the compiler turns into a jump, and others return to a
//! loop. A handler's name starts with `op_`, and CI checks that none of them returns. It holds only a fast path over
//! raw words: a live `Drop` local, or a stack address passed on, would turn its jump back into a call. Everything else is
//! in a slow path, which is an ordinary function behind a shim.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::op::{Ip, Op, Reg, mode};
use super::stack::Fp;
use super::unwind::unwind;
use crate::value::Word;
use crate::{PyResult, Value, Vm, heap};

/// A word that some handlers pass to a continuation or a shim. The others leave its register alone.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Extra(MaybeUninit<Word>);

impl Extra {
    pub const NOTHING: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    pub fn of(word: Word) -> Self {
        Self(MaybeUninit::new(word))
    }

    #[inline(always)]
    pub fn word(self) -> Word {
        // SAFETY: a handler reads only the extras that those who jump to it pass.
        unsafe { self.0.assume_init() }
    }
}

pub(super) type Handler = fn(&Vm, Ip, Fp, Extra, Extra) -> Out;

#[cfg(sibling_calls)]
mod transfer {
    use super::{Extra, Fp, Handler, Ip, Vm, Word};

    pub type Out = Word;

    #[inline(always)]
    pub fn go(handler: Handler, vm: &Vm, ip: Ip, fp: Fp, x: Extra, y: Extra) -> Out {
        handler(vm, ip, fp, x, y)
    }

    #[inline(always)]
    pub fn leave(result: Word) -> Out {
        result
    }

    #[inline(always)]
    pub fn drive(_: &Vm, out: Out) -> Word {
        out
    }
}

#[cfg(not(sibling_calls))]
mod transfer {
    use super::{Extra, Fp, Handler, Ip, Vm, Word};

    pub enum Out {
        Go(Handler, Ip, Fp, Extra, Extra),
        Leave(Word),
    }

    #[inline(always)]
    pub fn go(handler: Handler, _: &Vm, ip: Ip, fp: Fp, x: Extra, y: Extra) -> Out {
        Out::Go(handler, ip, fp, x, y)
    }

    pub fn leave(result: Word) -> Out {
        Out::Leave(result)
    }

    pub fn drive(vm: &Vm, mut out: Out) -> Word {
        loop {
            match out {
                Out::Go(handler, ip, fp, x, y) => out = handler(vm, ip, fp, x, y),
                Out::Leave(result) => return result,
            }
        }
    }
}

pub(super) use transfer::{Out, go};

/// Where a slow path says to go on.
#[derive(Clone, Copy)]
pub(super) struct Resume(pub Ip, pub Fp);

impl Resume {
    /// Leaves `run` with the exception that is on its way up.
    pub fn with_error(fp: Fp) -> Self {
        fn leave_with_error(_: &Vm, _: Ip, _: Fp, _: Extra, _: Extra) -> Out {
            transfer::leave(Word(0))
        }
        static LEAVE: Op = Op { handler: leave_with_error, dst: Reg(0), a: Reg(0), b: Reg(0), mode: 0, aux: 0 };
        Self(Ip(NonNull::from(&LEAVE)), fp)
    }
}

/// The continuation of a frame that native code started.
pub(super) static TO_NATIVE: Handler = |_, _, _, result, _| transfer::leave(result.word());

/// Runs until a frame whose continuation is `TO_NATIVE` ends.
#[inline(always)]
pub(super) fn run(vm: &Vm, Resume(ip, fp): Resume) -> PyResult {
    let result = transfer::drive(vm, next(vm, ip, fp));
    if result.0 == 0 { Err(crate::Raised(())) } else { Ok(result.owned()) }
}

#[inline(always)]
pub(super) fn next(vm: &Vm, ip: Ip, fp: Fp) -> Out {
    go(ip.handler(), vm, ip, fp, Extra::NOTHING, Extra::NOTHING)
}

/// Hands the instruction to a shim.
#[inline(always)]
pub(super) fn slowly(shim: Handler, vm: &Vm, ip: Ip, fp: Fp) -> Out {
    std::hint::cold_path();
    go(shim, vm, ip, fp, Extra::NOTHING, Extra::NOTHING)
}

/// Defines handlers that are nothing but a slow path, `fn(vm, ip, fp) -> Resume`.
macro_rules! shims {
    ($($visibility:vis $shim:ident = $slow_path:path;)*) => {$(
        #[inline(never)]
        $visibility fn $shim(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
            fp.publish(vm, ip);
            let Resume(ip, fp) = $slow_path(vm, ip, fp);
            next(vm, ip, fp)
        }
    )*};
}

/// Defines continuations that are nothing but a slow path, `fn(vm, ip, fp, result) -> Resume`.
macro_rules! continuations {
    ($($visibility:vis $shim:ident = $slow_path:path;)*) => {$(
        $visibility fn $shim(vm: &Vm, _: Ip, fp: Fp, result: Extra, _: Extra) -> Out {
            vm.thread.frame.set(Some(fp));
            let Resume(ip, fp) = $slow_path(vm, fp.header().ip.get(), fp, result.word().owned());
            next(vm, ip, fp)
        }
    )*};
}

/// Picks the instance of a handler for a mode that is known only at run time. The last listed mode is the default.
macro_rules! pick {
    ($value:expr, $constant:ident in [$last:expr] => $handler:expr) => {{
        const $constant: u8 = $last;
        debug_assert_eq!($value, $constant);
        $handler as Handler
    }};
    ($value:expr, $constant:ident in [$first:expr, $($rest:expr),+] => $handler:expr) => {{
        const $constant: u8 = $first;
        if matches!($value, $constant) { $handler as Handler } else { pick!($value, $constant in [$($rest),+] => $handler) }
    }};
}

pub(super) use {continuations, pick, shims};

/// Releases up to two words, then goes to `to`. Pass `Word::NONE` for one that is not needed.
#[inline(always)]
pub(super) fn release_then(vm: &Vm, ip: Ip, fp: Fp, first: Word, second: Word, to: Ip) -> Out {
    let (dead, other) = if first.dies() {
        (first, second)
    } else if second.dies() {
        (second, Word::NONE)
    } else {
        return next(vm, to, fp);
    };
    std::hint::cold_path();
    fp.header().ip.set(ip);
    go(op_free, vm, to, fp, Extra::of(dead), Extra::of(other))
}

#[inline(never)]
fn op_free(vm: &Vm, to: Ip, fp: Fp, dead: Extra, other: Extra) -> Out {
    // SAFETY: its count has just reached zero.
    unsafe { heap::free(dead.word()) };
    drop(other.word().owned());
    run_deferred(vm, fp);
    next(vm, to, fp)
}

/// Runs any finalisers that are due, as if called from `fp`, whose instruction is recorded already.
#[inline(always)]
pub(super) fn run_deferred(vm: &Vm, fp: Fp) {
    if vm.heap.deferred.is_pending() {
        vm.thread.frame.set(Some(fp));
        vm.run_deferred();
    }
}

/// Ends a fast path: stores an owned result, releases a consumed operand, and goes to `to`.
#[inline(always)]
pub(super) fn produce<const MODE: u8>(vm: &Vm, ip: Ip, fp: Fp, result: Word, consumed: Word, to: Ip) -> Out {
    release_then(vm, ip, fp, consumed, store(ip, fp, MODE, result), to)
}

/// Stores a result, and gives the word that must now be released.
#[inline(always)]
pub(super) fn store(ip: Ip, fp: Fp, mode: u8, result: Word) -> Word {
    if mode & mode::TO_LOCAL != 0 {
        fp.replace(ip.dst(), result)
    } else if mode & mode::DISCARD != 0 {
        result
    } else {
        fp.set(ip.dst(), result);
        Word::NONE
    }
}

/// The operand if the instruction consumes it, and otherwise a word that needs no release.
#[inline(always)]
pub(super) fn consumed(operand: Word, is_temp: u8) -> Word {
    if is_temp != 0 { operand } else { Word::NONE }
}

/// A reference to the operand: its own if the instruction consumes it, and otherwise a new one.
#[inline(always)]
pub(super) fn take(operand: Word, is_temp: u8) -> Word {
    if is_temp != 0 { operand } else { operand.retained() }
}

/// The order of releases decides that of finalisers. CPython's tests and stores release from the top of its stack down,
/// and its operators from the left.
#[inline(always)]
pub(super) fn release_operands_from_top(ip: Ip, fp: Fp) {
    release_both(fp, [(ip.b(), ip.mode() & mode::B_TEMP), (ip.a(), ip.mode() & mode::A_TEMP)]);
}

#[inline(always)]
pub(super) fn release_operands(ip: Ip, fp: Fp) {
    release_both(fp, [(ip.a(), ip.mode() & mode::A_TEMP), (ip.b(), ip.mode() & mode::B_TEMP)]);
}

#[inline(always)]
fn release_both(fp: Fp, [first, second]: [(Reg, u8); 2]) {
    let owned = |(reg, is_temp)| if is_temp != 0 { fp.get(reg) } else { Word::NONE };
    // SAFETY: temporaries own their values.
    unsafe { crate::heap::release_in_order([owned(first), owned(second)].into_iter()) }
}

/// Ends a slow path whose operands are already released.
#[inline(always)]
pub(super) fn deliver(vm: &Vm, ip: Ip, fp: Fp, result: Value, to: Ip) -> Resume {
    let displaced = store(ip, fp, ip.mode(), result.into_word());
    if vm.heap.deferred.is_deferring() {
        // It waits its turn behind the operands, one of which may be the same object.
        // SAFETY: `store` gives an owned value.
        unsafe { vm.heap.deferred.push_all(std::iter::once(displaced)) }
    } else {
        drop(displaced.owned());
    }
    vm.run_deferred();
    Resume(to, fp)
}

/// Ends a slow path: raises, or consumes the operands, stores the result and goes past `words` words.
#[inline(always)]
pub(super) fn finish(vm: &Vm, ip: Ip, fp: Fp, words: usize, result: PyResult) -> Resume {
    let Ok(result) = result else { return unwind(vm, fp) };
    release_operands(ip, fp);
    deliver(vm, ip, fp, result, ip.after(words))
}
