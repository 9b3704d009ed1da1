//! Leaving a frame by `return` or `yield`. The result goes to the frame's continuation, with the caller as its frame.

use super::super::Generator;
use super::super::stack::UNMADE;
use super::super::unwind::leave;
use super::iteration::RETURNED;
use super::prelude::*;
use crate::heap;

/// In place of a number of locals: the instruction's `b` has it.
const MANY: u8 = u8::MAX;

/// Returns `a`. A constant takes one word.
pub fn return_value(locals: usize, mode: u8) -> Handler {
    fn of<const LOCALS: u8>(mode: u8) -> Handler {
        pick!(mode, M in [0, A_TEMP, A_CONST] => op_return::<LOCALS, M>)
    }
    [of::<0>, of::<1>, of::<2>, of::<3>, of::<4>, of::<5>, of::<6>].get(locals).map_or(of::<MANY>(mode), |of| of(mode))
}

/// The caller of a frame that native code started may be absent, but then its continuation does not look.
#[inline(always)]
pub fn exit_of(fp: Fp) -> (Handler, Fp) {
    (fp.header().continuation.get(), fp.header().caller.get().unwrap_or(fp))
}

fn op_return<const LOCALS: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if fp.header().object.is_set() {
        return slowly(op_return_slowly, vm, ip, fp);
    }
    let result = Extra::of(take(ip.left(fp, M), M & A_TEMP));
    let count = if LOCALS == MANY { ip.b().0 } else { LOCALS.into() };
    let mut below = 0;
    while below < count {
        below += 1;
        if fp.get(Reg(-below)).dies() {
            return go(op_return_freeing, vm, ip, fp, result, Extra::of(Word(below as u64)));
        }
    }
    if fp.header().function.get().object_dies() {
        return go(op_return_freeing, vm, ip, fp, result, Extra::of(Word(0)));
    }
    vm.thread.frames_left.set(vm.thread.frames_left.get() + 1);
    let (then, caller) = exit_of(fp);
    go(then, vm, ip, caller, result, Extra::NOTHING)
}

/// Goes on with a return that has brought a count to zero: that of the local so far `below` the header, or for zero the function's.
#[inline(never)]
fn op_return_freeing(vm: &Vm, ip: Ip, fp: Fp, result: Extra, below: Extra) -> Out {
    let (then, caller) = exit_of(fp);
    free_the_rest(vm, fp, ip.b().0, below.word().0 as i16);
    go(then, vm, ip, caller, result, Extra::NOTHING)
}

#[inline(never)]
fn free_the_rest(vm: &Vm, fp: Fp, count: i16, below: i16) {
    let function = fp.header().function.get();
    // SAFETY: its count has just reached zero.
    unsafe { heap::free(if below == 0 { function } else { fp.get(Reg(-below)) }) };
    if below != 0 {
        let (rest, left) = (fp.window(Reg(-count)), (count - below) as usize);
        if vm.heap.deferred.is_deferring() {
            // SAFETY: the locals own their values.
            unsafe { vm.heap.deferred.push_all((0..left).rev().map(|index| rest.get(index))) };
        } else {
            rest.release(left);
        }
        drop(function.owned());
    }
    after_frame(vm, fp);
}

/// For a frame that has an object.
#[inline(never)]
fn op_return_slowly(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let ((then, caller), result) = (exit_of(fp), take(ip.left(fp, ip.mode()), ip.mode() & A_TEMP));
    leave(vm, fp, move || fp.code().executable.offset(ip), Vm::frame_object);
    go(then, vm, ip, caller, Extra::of(result), Extra::of(RETURNED))
}

/// `return_value`, in a generator.
pub fn finish_with(mode: u8) -> Handler {
    pick!(mode, M in [0, A_TEMP, A_CONST] => op_finish_generator::<M>)
}

fn op_finish_generator<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if fp.header().generator.get() == UNMADE {
        return go(op_return::<MANY, M>, vm, ip, fp, Extra::NOTHING, Extra::NOTHING);
    }
    let generator: &Generator = fp.header().generator.get().payload();
    if generator.has_frame_object() || generator.involves_exceptions(vm) {
        return slowly(op_return_slowly, vm, ip, fp);
    }
    let ((then, caller), result) = (exit_of(fp), take(ip.left(fp, M), M & A_TEMP));
    finish_generator(vm, ip, fp, generator);
    go(then, vm, ip, caller, Extra::of(result), Extra::of(RETURNED))
}

#[inline(never)]
fn finish_generator(vm: &Vm, ip: Ip, fp: Fp, generator: &Generator) {
    drop(generator.mark_finished());
    fp.window(Reg(-ip.b().0)).release(ip.b().0 as usize);
    after_frame(vm, fp);
}

#[inline(always)]
fn after_frame(vm: &Vm, fp: Fp) {
    vm.thread.frames_left.set(vm.thread.frames_left.get() + 1);
    vm.thread.frame.set(fp.header().caller.get());
    vm.run_deferred();
}

/// The whole of a call to a generator function. Like a yield, it has the number of locals in `b`.
pub fn op_return_generator(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (then, caller) = exit_of(fp);
    go(then, vm, ip, caller, Extra::of(capture(vm, ip, fp)), Extra::NOTHING)
}

#[inline(never)]
fn capture(vm: &Vm, ip: Ip, fp: Fp) -> Word {
    vm.thread.frames_left.set(vm.thread.frames_left.get() + 1);
    let generator = Generator::capture(vm, ip, fp).into_word();
    if vm.thread.coroutine_origin_depth.get() > 0 {
        generator.payload::<Generator>().note_origin(vm, fp.header().caller.get());
    }
    generator
}

/// Yields `a`; what is sent back lands in `dst`. `aux` is set within `yield from` and `await`.
pub fn yield_value(mode: u8) -> Handler {
    pick!(mode, M in [0, A_TEMP] => op_yield::<M>)
}

#[inline(always)]
fn suspend(vm: &Vm, ip: Ip, fp: Fp, generator: &Generator, value: Word) -> Out {
    generator.suspend(vm, ip, fp);
    let (then, caller) = exit_of(fp);
    go(then, vm, ip, caller, Extra::of(value), Extra::of(Word::FALSE))
}

fn op_yield<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (generator, value) = (fp.header().generator.get(), take(fp.get(ip.a()), M & A_TEMP));
    if generator == UNMADE || generator.payload::<Generator>().involves_exceptions(vm) {
        std::hint::cold_path();
        return go(op_yield_value, vm, ip, fp, Extra::of(value), Extra::NOTHING);
    }
    suspend(vm, ip, fp, generator.payload(), value)
}

/// Yields the first extra word, which is owned.
#[inline(never)]
pub fn op_yield_value(vm: &Vm, ip: Ip, fp: Fp, value: Extra, _: Extra) -> Out {
    let generator = fp.own_generator();
    if generator.involves_exceptions(vm) {
        generator.swap_exceptions_out(vm);
    }
    suspend(vm, ip, fp, generator, value.word())
}
