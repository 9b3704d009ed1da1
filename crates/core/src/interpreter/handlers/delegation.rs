//! `yield from` and `await`.
//!
//! A send goes straight to the end of a chain of delegates. The generators on the way get hollow frames: a place on the
//! stack and part of a header. One is filled only if its delegate ends or something looks at it.
//!
//! A coroutine that is awaited as soon as it is called runs like a function. It gets its object only if it suspends or
//! something looks at its frame.

use super::super::entry::has_room;
use super::super::stack::UNMADE;
use super::super::{AsyncGenerator, Coroutine, Generator, GeneratorState, Step};
use super::calls;
use super::iteration::{RETURNED, can_resume};
use super::prelude::*;
use super::returns::{exit_of, op_return_generator};

pub const SEND_WORDS: usize = 1;

#[inline(always)]
fn as_generator<'a>(vm: &Vm, delegate: Word) -> Option<&'a Generator> {
    let is_coroutine = || Some(std::ptr::eq(delegate.object()?.shape(), vm.native_shape::<Coroutine>()));
    delegate.exact::<Generator>(vm).or_else(|| is_coroutine()?.then(|| delegate.payload()))
}

/// Sends temporary `dst` into `a`. What that yields or returns replaces it; a return jumps to the one word.
pub fn op_send(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (sent, above) = (fp.get(ip.dst()), fp.window(ip.a()).skip(2));
    let Some(generator) = as_generator(vm, fp.get(ip.a())).filter(|it| can_resume(vm, above, it, sent)) else {
        return slowly(op_send_slowly, vm, ip, fp);
    };
    fp.header().ip.set(ip);
    fp.set(ip.dst(), Word::NONE);
    if generator.relays() {
        return go(op_send_through, vm, ip, fp, Extra::of(sent), Extra::NOTHING);
    }
    let Resume(ip, fp) = generator.restore(vm, Some(fp), above, sent, op_after_send);
    next(vm, ip, fp)
}

/// Goes on with a send, past the delegates that would only pass it on.
#[inline(never)]
fn op_send_through(vm: &Vm, ip: Ip, mut caller: Fp, sent: Extra, _: Extra) -> Out {
    let (mut generator, mut above) = (caller.get(ip.a()).payload::<Generator>(), caller.window(ip.a()).skip(2));
    let (mut then, mut frames_left) = (op_after_send as Handler, vm.thread.frames_left.get());
    while frames_left > 1
        && let Some(inner) = generator.relays_to().and_then(|delegate| as_generator(vm, delegate))
        && let fp = Fp::after(above, generator.locals())
        && let beyond = fp.window(Reg::temp(generator.depth() + 1))
        && inner.is_plainly_suspended()
        && !std::ptr::eq(inner, generator)
        && has_room(vm, Fp::after(beyond, inner.locals()))
    {
        generator.run_hollow(caller, fp, then);
        (generator, above, caller, then, frames_left) = (inner, beyond, fp, op_after_relay, frames_left - 1);
    }
    vm.thread.frames_left.set(frames_left);
    let Resume(ip, fp) = generator.restore(vm, Some(caller), above, sent.word(), then);
    next(vm, ip, fp)
}

/// The continuation of a send that `op_send_through` made for a generator. A yield goes back up the chain.
#[inline(never)]
fn op_after_relay(vm: &Vm, ip: Ip, mut fp: Fp, value: Extra, outcome: Extra) -> Out {
    let mut frames_left = vm.thread.frames_left.get();
    while outcome.word() != RETURNED && fp.is_hollow() && !fp.code().executable.is_watched.get() {
        fp.header().generator.get().payload::<Generator>().mark_suspended();
        frames_left += 1;
        let (then, caller) = exit_of(fp);
        if !std::ptr::fn_addr_eq(then, op_after_relay as Handler) {
            vm.thread.frames_left.set(frames_left);
            return go(then, vm, ip, caller, value, outcome);
        }
        fp = caller;
    }
    vm.thread.frames_left.set(frames_left);
    go(op_after_send, vm, ip, fp.filled(), value, outcome)
}

/// Stands before the routine of `await a`, which has nothing to do for a coroutine that has not started. Its word is the
/// `SEND`. It is never copied, since coroutines recognise it by its address.
#[inline(never)]
pub fn op_await(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let is_fresh = |object: &crate::object::Header| {
        std::ptr::eq(object.shape(), vm.native_shape::<Coroutine>())
            && object.word().payload::<Generator>().state() == GeneratorState::Created
    };
    if fp.get(ip.a()).object().is_some_and(is_fresh) {
        fp.window(ip.a()).set(1, Word::NONE);
        return next(vm, ip.read(0), fp);
    }
    next(vm, ip.after(1), fp)
}

/// The instruction that follows a call, if it awaits the result.
#[inline(always)]
fn awaiting(then: Handler, caller: Fp) -> Option<Ip> {
    let (result, after) = calls::result_and_successor(then, caller)?;
    (std::ptr::fn_addr_eq(after.handler(), op_await as Handler) && after.a() == result).then_some(after)
}

/// The start of a coroutine function. It has the number of locals in `b`.
pub fn op_start_coroutine(vm: &Vm, ip: Ip, mut fp: Fp, _: Extra, _: Extra) -> Out {
    let (then, caller) = exit_of(fp);
    let is_plain = !vm.thread.handled.is_set() && vm.thread.coroutine_origin_depth.get() == 0;
    let Some(wait) = awaiting(then, caller).filter(|_| is_plain) else {
        return go(op_return_generator, vm, ip, fp, Extra::NOTHING, Extra::NOTHING);
    };
    let (site, locals, count) = (caller.window(wait.a()), fp.window(Reg(-ip.b().0)), ip.b().0 as usize);
    if locals.0 == site.skip(1).0 {
        // The receiver lies where the `SEND` has its second operand.
        let (function, code) = (fp.header().function.get(), fp.code());
        (0..count).rev().for_each(|index| locals.set(index + 1, locals.get(index)));
        fp = Fp::after(locals, count + 1);
        fp.link(Some(caller), then, function, code);
    }
    site.set(1, Word::NONE);
    caller.header().ip.set(wait.read(0));
    fp.header().continuation.set(op_after_awaited_call);
    fp.header().generator.set(UNMADE);
    fp.set(ip.dst(), Word::NONE);
    next(vm, ip.after(0), fp)
}

/// Takes the result of a coroutine that never needed its object.
fn op_after_awaited_call(vm: &Vm, _: Ip, fp: Fp, result: Extra, _: Extra) -> Out {
    let ip = fp.header().ip.get();
    fp.set(ip.dst(), result.word());
    next(vm, ip.read(0), fp)
}

/// Gives such a coroutine its object after all, and puts that where the awaiting frame would have had it.
#[inline(never)]
pub fn make_coroutine(fp: Fp) {
    let caller = fp.header().caller.get().expect("a frame awaits it");
    caller.set(caller.header().ip.get().a(), Generator::around(fp).into_word());
    fp.header().continuation.set(op_after_send);
}

fn op_after_send(vm: &Vm, _: Ip, fp: Fp, value: Extra, outcome: Extra) -> Out {
    let ip = fp.header().ip.get();
    fp.set(ip.dst(), value.word());
    if outcome.word() == RETURNED { next(vm, ip.read(0), fp) } else { next(vm, ip.after(SEND_WORDS), fp) }
}

shims! {
    op_send_slowly = send_slowly;
}

#[inline(never)]
fn send_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (iterator, sent) = (fp.get(ip.a()).value(), fp.replace(ip.dst(), Word::NONE).owned());
    let step = vm.poll().and_then(|()| match iterator.downcast::<Generator>() {
        Some(generator) if generator.accepts(sent.word()) && !iterator.is_exactly::<AsyncGenerator>() => {
            generator.resume(vm, Some(fp), &sent, op_after_send).map(Err)
        }
        _ => vm.send_into(&iterator, sent).map(Ok),
    });
    match step {
        Ok(Err(inside)) => inside,
        Ok(Ok(Step::Yield(value))) => deliver(vm, ip, fp, value, ip.after(SEND_WORDS)),
        Ok(Ok(Step::Return(value))) => deliver(vm, ip, fp, value, ip.read(0)),
        Err(_) => unwind(vm, fp),
    }
}
