//! `for` loops.
//!
//! A loop's step stands at its top and again at each back edge, so it has two targets and polls. A loop over an exact
//! list or tuple makes no iterator: the sequence stands in for it, and the position is in the hidden local `b`.

use super::super::entry::has_room;
use super::super::observe::Moment;
use super::super::{Generator, Step};
use super::items::{items, op_unpack_to_locals, target};
use super::prelude::*;
use crate::Payload;
use crate::objects::set::SetIterator;
use crate::objects::{DictIterator, DictPart, Enumerate, ListIterator, RangeIterator, TupleIterator, Zip};

pub const BODY: usize = 0;
pub const EXIT: usize = 1;

/// Tells a generator's continuation that its first extra word is a result, where `Word::FALSE` would mean a yield.
pub const RETURNED: Word = Word::TRUE;

const RANGE: u8 = 0;
const LIST: u8 = 1;
const TUPLE: u8 = 2;
const DICT: u8 = 3;
const SET: u8 = 4;

/// Starts a loop over temporary `a`.
pub fn op_start_loop(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if items(vm, fp.get(ip.a())).is_none() {
        return slowly(op_get_iterator, vm, ip, fp);
    }
    fp.set(ip.b(), Word::small_int(0));
    next(vm, ip.after(0), fp)
}

#[inline(always)]
fn item_in_place(ip: Ip, fp: Fp, items: &[Value]) -> Option<Word> {
    let position = fp.get(ip.b());
    let item = items.get(position.to_int() as usize)?;
    fp.set(ip.b(), Word::small_int(position.to_int() + 1));
    Some(item.word().retained())
}

fn op_step_in_place<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let Some(items) = items(vm, fp.get(ip.a())).filter(|_| !vm.wants_poll()) else {
        return slowly(op_step_slowly, vm, ip, fp);
    };
    match item_in_place(ip, fp, items) {
        Some(item) => produce::<M>(vm, ip, fp, item, Word::NONE, ip.read(BODY)),
        None => next(vm, ip.read(EXIT), fp),
    }
}

/// The step of a loop that has a sequence in place of an iterator. `aux` says that it may.
#[inline(always)]
fn step_in_place(vm: &Vm, ip: Ip, fp: Fp) -> Option<Option<Value>> {
    Some(item_in_place(ip, fp, items(vm, fp.get(ip.a())).filter(|_| ip.aux() != 0)?).map(Word::owned))
}

#[inline(always)]
fn key_or_value(iterator: Word) -> Option<Value> {
    let entries = iterator.downcast::<DictIterator>().filter(|entries| entries.part != DictPart::Items)?;
    entries.advance_with(
        #[inline(always)]
        |key, value| if entries.part == DictPart::Keys { key } else { value }.clone(),
    )
}

#[inline(always)]
fn next_in_set(iterator: Word) -> Option<Value> {
    iterator.downcast::<SetIterator>()?.advance()
}

/// The payload of an instance of `T` itself. A subclass may have a `__next__` of its own.
#[inline(always)]
fn exactly<'a, T: Payload>(iterator: Word) -> Option<&'a T> {
    iterator.value().is_exactly::<T>().then(|| iterator.payload())
}

fn gives_pairs(iterator: Word) -> bool {
    iterator.downcast::<DictIterator>().is_some_and(|entries| entries.part == DictPart::Items)
        || exactly::<Enumerate>(iterator).is_some()
        || exactly::<Zip>(iterator).is_some_and(|zip| zip.sources.iterators.len() == 2)
}

/// Whether the loop's body begins by unpacking the item into two locals.
fn unpacks_pairs(ip: Ip) -> bool {
    let body: Ip = ip.read(BODY);
    std::ptr::fn_addr_eq(body.handler(), op_unpack_to_locals as Handler)
        && (ip.mode(), body.mode(), body.a().0, body.b().0) == (0, A_TEMP, ip.dst().0, 2)
}

/// The next pair, if it needs no call.
#[inline(always)]
pub fn next_pair(vm: &Vm, iterator: Word) -> Option<(Word, Word)> {
    if let Some(enumerate) = exactly::<Enumerate>(iterator) {
        enumerate.advance(vm)
    } else if let Some(entries) = iterator.downcast::<DictIterator>().filter(|entries| entries.part == DictPart::Items)
    {
        entries.advance_with(
            #[inline(always)]
            |key, value| (key.word().retained(), value.word().retained()),
        )
    } else {
        exactly::<Zip>(iterator)?.advance(vm)
    }
}

/// A step together with the unpacking that follows it, so that no tuple is made.
fn op_step_pair(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (iterator, body) = (fp.get(ip.a()), ip.read::<Ip>(BODY));
    let pair = if vm.wants_poll() { None } else { next_pair(vm, iterator) };
    let Some((first, second)) = pair else { return slowly(op_step_pair_slowly, vm, ip, fp) };
    let (old_first, old_second) = (fp.replace(target(body, 0), first), fp.replace(target(body, 1), second));
    release_then(vm, body, fp, old_first, old_second, body.after(1))
}

#[inline(never)]
fn step_pair_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (iterator, body) = (fp.get(ip.a()), ip.read::<Ip>(BODY));
    let pair = match (exactly::<Enumerate>(iterator), exactly::<Zip>(iterator)) {
        _ if vm.wants_poll() || !gives_pairs(iterator) => return step_slowly(vm, ip, fp),
        (Some(enumerate), _) => enumerate.next_pair(vm),
        (_, Some(zip)) => zip.next_pair(vm),
        _ => iterator.payload::<DictIterator>().next_entry(vm).map(|entry| entry.map(|entry| (entry.key, entry.value))),
    };
    match vm.until_stopped(pair) {
        Ok(Some((first, second))) => {
            drop(fp.replace(target(body, 0), first.into_word()).owned());
            drop(fp.replace(target(body, 1), second.into_word()).owned());
            vm.run_deferred();
            Resume(body.after(1), fp)
        }
        ended => stepped(vm, ip, fp, ended.map(|_| None)),
    }
}

/// The next item of iterator `a`, which stays.
fn op_step<const KIND: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let iterator = fp.get(ip.a());
    let item = match KIND {
        _ if vm.wants_poll() => None,
        RANGE => iterator.exact(vm).and_then(RangeIterator::next),
        LIST => iterator.exact(vm).and_then(ListIterator::advance),
        TUPLE => iterator.exact(vm).and_then(TupleIterator::advance),
        DICT => key_or_value(iterator),
        _ => next_in_set(iterator),
    };
    match item.map(Value::into_word) {
        Some(item) => produce::<M>(vm, ip, fp, item, Word::NONE, ip.read(BODY)),
        None if KIND == RANGE && !vm.wants_poll() && iterator.exact::<RangeIterator>(vm).is_some() => {
            next(vm, ip.read(EXIT), fp)
        }
        None => slowly(op_step_slowly, vm, ip, fp),
    }
}

#[inline(always)]
pub fn can_resume(vm: &Vm, locals: Window, generator: &Generator, sent: Word) -> bool {
    generator.accepts(sent) && !generator.involves_exceptions(vm) && has_room(vm, Fp::after(locals, generator.locals()))
}

fn op_step_generator<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let above = fp.window(ip.a()).skip(2);
    match fp.get(ip.a()).exact::<Generator>(vm) {
        Some(generator) if can_resume(vm, above, generator, Word::NONE) => {
            fp.header().ip.set(ip);
            let Resume(ip, fp) = generator.restore(vm, Some(fp), above, Word::NONE, op_after_step::<M>);
            next(vm, ip, fp)
        }
        _ => slowly(op_step_slowly, vm, ip, fp),
    }
}

pub fn op_after_step<const M: u8>(vm: &Vm, _: Ip, fp: Fp, value: Extra, outcome: Extra) -> Out {
    let ip = fp.header().ip.get();
    if outcome.word() == RETURNED {
        return release_then(vm, ip, fp, value.word(), Word::NONE, ip.read(EXIT));
    }
    produce::<M>(vm, ip, fp, value.word(), Word::NONE, ip.read(BODY))
}

shims! {
    pub op_get_iterator = get_iterator;
    pub op_step_slowly = step_slowly;
    op_step_other = step_other;
    op_step_pair_slowly = step_pair_slowly;
    pub op_step_watched = step_watched;
}

#[inline(never)]
fn get_iterator(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    finish(vm, ip, fp, 0, vm.iter(&fp.get(ip.a()).value()))
}

#[inline(never)]
fn step_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    fn of<const KIND: u8>(mode: u8) -> Handler {
        pick!(mode, M in [0, TO_LOCAL] => op_step::<KIND, M>)
    }
    if vm.poll().is_err() {
        return unwind(vm, fp);
    }
    let (iterator, mode) = (fp.get(ip.a()), ip.mode());
    let (handler, item) = if let Some(item) = step_in_place(vm, ip, fp) {
        (pick!(mode, M in [0, TO_LOCAL] => op_step_in_place::<M>), Ok(item))
    } else if let Some(list) = iterator.exact::<ListIterator>(vm) {
        (of::<LIST>(mode), Ok(list.next()))
    } else if let Some(range) = iterator.exact::<RangeIterator>(vm) {
        (of::<RANGE>(mode), Ok(range.next()))
    } else if let Some(tuple) = iterator.exact::<TupleIterator>(vm) {
        (of::<TUPLE>(mode), Ok(tuple.next()))
    } else if let Some(generator) = iterator.exact::<Generator>(vm).filter(|generator| generator.is_waiting()) {
        ip.rewrite(pick!(mode, M in [0, TO_LOCAL] => op_step_generator::<M>));
        let then = pick!(mode, M in [0, TO_LOCAL] => op_after_step::<M>);
        return generator.resume(vm, Some(fp), Value::NONE_REF, then).unwrap_or_else(|_| unwind(vm, fp));
    } else {
        let handler = match iterator.downcast::<DictIterator>() {
            _ if gives_pairs(iterator) && unpacks_pairs(ip) => op_step_pair,
            Some(entries) if entries.part != DictPart::Items => of::<DICT>(mode),
            _ if iterator.downcast::<SetIterator>().is_some() => of::<SET>(mode),
            _ => op_step_other,
        };
        (handler, vm.next(&iterator.value()))
    };
    ip.rewrite(handler);
    stepped(vm, ip, fp, item)
}

/// For a site whose iterator has no fast path.
#[inline(never)]
fn step_other(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let iterator = fp.get(ip.a()).value();
    let is_known = vm.shape_of(&iterator).native.is_some_and(|class| class.core.is_some());
    if is_known || vm.wants_poll() {
        return step_slowly(vm, ip, fp);
    }
    if let Some(method) = vm.shape_of(&iterator).class().packed(Slot::Next).function() {
        return call_for_instruction(vm, fp, method, &[iterator.word()], op_after_next);
    }
    stepped(vm, ip, fp, vm.until_stopped(vm.next_by_slot(&iterator)))
}

continuations! {
    pub op_after_next = after_next;
}

#[inline(never)]
fn after_next(vm: &Vm, ip: Ip, fp: Fp, item: Value) -> Resume {
    stepped(vm, ip, fp, Ok(Some(item)))
}

/// Ends the loop, if what has come out of `__next__` is a `StopIteration`.
pub fn after_failed_next(vm: &Vm, fp: Fp, raised: crate::Raised) -> Option<Resume> {
    let has_stopped = vm.caught::<crate::exc::StopIteration>(raised).is_ok();
    has_stopped.then(|| stepped(vm, fp.header().ip.get(), fp, Ok(None)))
}

/// A step in probed code, which reports how the loop ends.
#[inline(never)]
fn step_watched(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (iterator, is_watched) = (fp.get(ip.a()).value(), vm.is_watching(fp));
    // A frame that is only being sampled must not report a step during which the watching began.
    let report = |moment: Moment| if is_watched { vm.report(fp, moment).map(|_| None) } else { Ok(None) };
    let step = || match iterator.downcast_exact::<Generator>() {
        Some(generator) => match generator.send(vm, Value::NONE)? {
            Step::Yield(item) => Ok(Some(item)),
            Step::Return(result) => report(Moment::GeneratorEnded(&result)),
        },
        None => vm.next_or_stop(&iterator).or_else(|raised| {
            let stop = vm.caught::<crate::exc::StopIteration>(raised)?;
            report(Moment::Raise(stop.as_value()))
        }),
    };
    stepped(vm, ip, fp, vm.poll().and_then(|()| step_in_place(vm, ip, fp).map_or_else(step, Ok)))
}

#[inline(always)]
fn stepped(vm: &Vm, ip: Ip, fp: Fp, item: PyResult<Option<Value>>) -> Resume {
    match item {
        Ok(Some(item)) => deliver(vm, ip, fp, item, ip.read(BODY)),
        Ok(None) => {
            vm.run_deferred();
            Resume(ip.read(EXIT), fp)
        }
        Err(_) => unwind(vm, fp),
    }
}
