//! Calls.
//!
//! The callable is in temporary `a`, the receiver or `UNBOUND` after it, and then `b` arguments. A call owns its receiver
//! and arguments from the start. The callable's register stays live to the end, so it is overwritten when its value
//! moves on. A site rewrites itself for the kind of callable that it last met.

use std::ptr::{self, NonNull};

use super::super::bind::{append_defaults, arrange, bind_unpacked};
use super::super::entry::{enter, has_room, open_frame, push_frame, push_frame_with};
use super::super::observe::Moment;
use super::EMPTY_CACHE;
use super::prelude::*;
use crate::class::{Flags, Shape};
use crate::objects::Method;
use crate::{Args, Class, Dict, Function, Object, Tuple};

/// The keyword names, or zero.
const NAMES: usize = 0;
/// What the site's handler is for: a native's description, a class's version, or the id of a function's code.
const KEY: usize = 1;
const METACLASS_ID: usize = 2;
const SHAPE: usize = 3;
const INIT: usize = 4;
/// For known code: where it starts, and the registers of its header and of its first local that is no argument.
const ENTRY: usize = 2;
const PLACES: usize = 3;
const WORDS: usize = 5;

/// After calling this many different functions, a site stops remembering them. `aux` counts.
const MOST_FUNCTIONS: u8 = 4;

pub fn words(names: Option<Word>) -> [u64; WORDS] {
    [names.map_or(0, |names| names.0), EMPTY_CACHE, EMPTY_CACHE, 0, 0]
}

macro_rules! for_mode {
    ($mode:expr, $handler:ident) => {{
        const N: u8 = NO_RECEIVER;
        pick!($mode, M in [0, TO_LOCAL, DISCARD, N, N | TO_LOCAL, N | DISCARD] => $handler::<M>)
    }};
}

// After the macro, which it uses.
mod compiled;
mod natives;

pub use compiled::{call_for_compiled_code, op_after_folding, op_after_length, op_after_new, unpack_for_compiled_code};

/// The receiver, if there is one, and the arguments.
#[inline(always)]
fn arguments(ip: Ip, fp: Fp, mode: u8) -> (Window, usize) {
    let (site, count) = (fp.window(ip.a()), ip.b().0 as usize);
    if has_receiver(site, mode) { (site.skip(1), count + 1) } else { (site.skip(2), count) }
}

#[inline(always)]
fn has_receiver(site: Window, mode: u8) -> bool {
    mode & NO_RECEIVER == 0 && site.get(1) != Word::UNBOUND
}

#[inline(always)]
fn can_enter(vm: &Vm, function: &Function, locals: Window, count: usize) -> bool {
    let executable = &function.current_code().executable;
    executable.takes_exactly(count) && has_room(vm, Fp::after(locals, executable.locals()))
}

#[inline(always)]
fn jump_into(vm: &Vm, ip: Ip, fp: Fp, function: Word, (locals, count): (Window, usize), then: Handler) -> Out {
    fp.header().ip.set(ip);
    let Resume(ip, fp) =
        enter(vm, Some(fp), locals, count, function, function.payload::<Function>().current_code(), then);
    next(vm, ip, fp)
}

/// Everything that the callee's frame depends on comes from the site, so the processor need not wait for the checks.
fn op_call_known<const RECEIVER: bool, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (site, [header, unfilled, ..]) = (fp.window(ip.a()), ip.read::<[u16; 4]>(PLACES));
    let (callable, callee) = (site.get(0), Fp::after(fp.window(Reg(0)), header.into()));
    if let Some(code) = callable.downcast().map(Function::current_code)
        && code.executable.id.get() == ip.read::<u64>(KEY)
        && has_receiver(site, M) == RECEIVER
        && has_room(vm, callee)
    {
        let entry = ip.read(ENTRY);
        site.set(0, Word::NONE);
        fp.header().ip.set(ip);
        open_frame(vm, Some(fp), callee, fp.window(Reg(0)).skip(unfilled.into()), callable, code, op_after_call::<M>);
        return next(vm, entry, callee);
    }
    slowly(op_call_slowly, vm, ip, fp)
}

/// Picks the handler for a site that calls a Python function with `count` positional arguments.
fn learn_function(ip: Ip, code: &crate::Code, count: usize) {
    fn known<const RECEIVER: bool>(mode: u8) -> Handler {
        const N: u8 = NO_RECEIVER;
        pick!(mode, M in [0, TO_LOCAL, DISCARD, N, N | TO_LOCAL, N | DISCARD] => op_call_known::<RECEIVER, M>)
    }
    let executable = &code.executable;
    if ip.read::<u64>(NAMES) != 0 || !executable.takes_exactly(code.arg_count as usize) {
        return ip.rewrite(op_call_slowly);
    }
    if !executable.takes_exactly(count) {
        return ip.rewrite(for_mode!(ip.mode(), op_call_adjusting));
    }
    let has_receiver = count > ip.b().0 as usize;
    ip.set_aux(ip.aux().saturating_add(u8::from(ip.read::<u64>(KEY) != executable.id.get())));
    if ip.aux() > MOST_FUNCTIONS {
        return ip.rewrite(for_mode!(ip.mode(), op_call_function));
    }
    let first = ip.a().0 as usize + 2 - usize::from(has_receiver);
    ip.write(KEY, executable.id.get());
    ip.write(ENTRY, executable.entry());
    ip.write(PLACES, [first + executable.locals(), first + count, 0, 0].map(|register| register as u16));
    ip.rewrite(if has_receiver { known::<true>(ip.mode()) } else { known::<false>(ip.mode()) });
}

/// A function that takes defaults for its last parameters, or a bound method of one.
fn op_call_adjusting<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (site, (mut locals, mut count)) = (fp.window(ip.a()), arguments(ip, fp, M));
    let method = site.get(0).exact::<Method>(vm).filter(|_| !has_receiver(site, M) && is_shared(site.get(0)));
    if method.is_some() {
        (locals, count) = (site.skip(1), count + 1);
    }
    let callable = method.map_or(site.get(0), |method| method.function.word());
    if let Some(function) = callable.downcast::<Function>()
        && let wanted = function.current_code().arg_count as usize
        && can_enter(vm, function, locals, wanted)
        && append_defaults(function, function.current_code(), locals, count)
    {
        if let Some(method) = method {
            site.set(1, method.receiver.word().retained());
            callable.retained_object();
            site.get(0).object_dies();
        }
        site.set(0, Word::NONE);
        return jump_into(vm, ip, fp, callable, (locals, wanted), op_after_call::<M>);
    }
    slowly(op_call_slowly, vm, ip, fp)
}

fn op_call_function<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (callable, (locals, count)) = (fp.get(ip.a()), arguments(ip, fp, M));
    if callable.downcast().is_some_and(|function| can_enter(vm, function, locals, count)) {
        fp.set(ip.a(), Word::NONE);
        return jump_into(vm, ip, fp, callable, (locals, count), op_after_call::<M>);
    }
    slowly(op_call_slowly, vm, ip, fp)
}

/// It is never copied, since coroutines recognise it by its address.
#[inline(never)]
fn op_after_call<const M: u8>(vm: &Vm, _: Ip, fp: Fp, result: Extra, _: Extra) -> Out {
    let ip = fp.header().ip.get();
    produce::<M>(vm, ip, fp, result.word(), Word::NONE, ip.after(WORDS))
}

/// A class with `object`'s `__new__` and a Python `__init__`. The instance waits in the callable's register.
fn op_call_class<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (site, count, init) = (fp.window(ip.a()), ip.b().0 as usize + 1, ip.read::<Word>(INIT));
    if site.get(0).object().is_some_and(|class| class.shape().id.get() == ip.read::<u64>(METACLASS_ID))
        && site.get(0).payload::<Class>().version.get() == ip.read::<u64>(KEY)
        && !has_receiver(site, M)
        && can_enter(vm, init.payload(), site.skip(1), count)
        // SAFETY: the class is unchanged, so this is still the shape of its instances, which have no payload.
        && let Some(instance) = unsafe { vm.instantiate_quickly(ip.read::<NonNull<Shape>>(SHAPE).as_ref()) }
    {
        // The register's reference to the class has become the instance's.
        instance.count.set(2);
        site.set(0, instance.word());
        site.set(1, instance.word());
        return jump_into(vm, ip, fp, init.retained_object(), (site.skip(1), count), op_after_init::<M>);
    }
    slowly(op_call_slowly, vm, ip, fp)
}

fn op_after_init<const M: u8>(vm: &Vm, _: Ip, fp: Fp, result: Extra, _: Extra) -> Out {
    let ip = fp.header().ip.get();
    if result.word() != Word::NONE {
        return go(op_after_bad_init, vm, ip, fp, result, Extra::NOTHING);
    }
    produce::<M>(vm, ip, fp, fp.get(ip.a()), Word::NONE, ip.after(WORDS))
}

#[inline(always)]
pub fn is_shared(word: Word) -> bool {
    word.object().is_some_and(|object| object.count.get() > 1)
}

shims! {
    pub op_call_slowly = call_slowly;
    pub op_call_unpacking = call_unpacking;
    pub op_call_watched = call_watched;
}

continuations! {
    op_after_bad_init = after_bad_init;
}

#[inline(never)]
fn after_bad_init(vm: &Vm, _: Ip, fp: Fp, result: Value) -> Resume {
    drop((vm.check_init_result(&result), result));
    unwind(vm, fp)
}

#[inline(always)]
fn args<'a>(ip: Ip, first: Window, count: usize) -> Args<'a> {
    // SAFETY: the word is zero or one of the code's constants, a tuple, and is never rewritten.
    let names = unsafe { ip.after(NAMES).0.cast::<Option<Ref<Tuple>>>().as_ref() };
    Args::with_names(first.values(count), names.as_ref())
}

/// Ends a call that did not enter a frame.
#[inline(always)]
fn called(vm: &Vm, ip: Ip, fp: Fp, (first, count): (Window, usize), result: PyResult) -> Resume {
    first.release(count);
    let Ok(result) = result else { return unwind(vm, fp) };
    drop(fp.get(ip.a()).owned());
    deliver(vm, ip, fp, result, ip.after(WORDS))
}

#[inline(never)]
fn call_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (site, given) = (fp.window(ip.a()), arguments(ip, fp, ip.mode()));
    if let Err(raised) = vm.poll() {
        return called(vm, ip, fp, given, Err(raised));
    }
    let (callable, is_plain) = (site.get(0), ip.read::<u64>(NAMES) == 0);
    // Puts a receiver in front of the arguments, and a value in place of the callable.
    let with_receiver = |receiver: Value, replacement: Value| {
        site.set(1, receiver.into_word());
        drop(fp.replace(ip.a(), replacement.into_word()).owned());
        (site.skip(1), given.1 + 1)
    };
    let (after_call, has_spare) = (after_call(ip), !has_receiver(site, ip.mode()));
    if let Some(function) = callable.downcast::<Function>() {
        learn_function(ip, function.current_code(), given.1);
        return enter_function(vm, ip, fp, fp.replace(ip.a(), Word::NONE).owned(), given, after_call);
    }
    if let Some(method) = callable.downcast::<Method>().filter(|method| has_spare && method.function.is_a::<Function>())
    {
        ip.rewrite(if is_plain { for_mode!(ip.mode(), op_call_adjusting) } else { op_call_slowly });
        let function = method.function.clone();
        return enter_function(vm, ip, fp, function, with_receiver(method.receiver.clone(), Value::NONE), after_call);
    }
    if let Some(handler) = natives::learn(vm, ip, callable, given.1 > ip.b().0 as usize) {
        ip.rewrite(handler);
    } else if let Some(class) = callable.value().downcast::<Class>().filter(|_| has_spare)
        && let Some(Some(init)) = plain_initialiser(vm, class)
        && let Ok(instance) = vm.alloc_plain(class)
    {
        if is_plain && class.is_heap() && class.root_shape().bin.is_some() {
            ip.write(KEY, class.ensure_version());
            ip.write(METACLASS_ID, class.header().shape().ensure_id());
            ip.write(SHAPE, ptr::from_ref(class.root_shape()));
            ip.write(INIT, init);
            ip.rewrite(for_mode!(ip.mode(), op_call_class));
        }
        let (init, then) = (init.retained().owned(), after_init(ip));
        return enter_function(vm, ip, fp, init, with_receiver(instance.clone(), instance), then);
    } else if let Some(method) =
        vm.shape_of(&callable.value()).class().packed(Slot::Call).function().filter(|_| has_spare)
    {
        let function = method.retained().owned();
        return enter_function(
            vm,
            ip,
            fp,
            function,
            with_receiver(callable.retained().owned(), Value::NONE),
            after_call,
        );
    }
    called(vm, ip, fp, given, vm.call_with(&callable.value(), args(ip, given.0, given.1)))
}

/// Whether calling the class does nothing but call `__new__` and `__init__`.
#[inline]
pub fn is_called_plainly(vm: &Vm, class: &Ref<Class>) -> bool {
    class.header().shape().class().shares_slot(vm.class::<Class>(), Slot::Call) && !vm.observes_classes()
}

/// For a class whose call does nothing but allocate and initialise: its `__init__`, if that is in Python.
#[inline]
pub fn plain_initialiser(vm: &Vm, class: &Ref<Class>) -> Option<Option<Word>> {
    let is_plain = class.shares_slot(vm.class::<Object>(), Slot::New)
        && ptr::eq(class.payload_def(), <Object as crate::NativeType>::def())
        && !class.flags().contains(Flags::ABSTRACT)
        && is_called_plainly(vm, class);
    is_plain.then(|| class.packed(Slot::Init).function())
}

/// The continuations of a call instruction.
pub fn after_call(ip: Ip) -> Handler {
    for_mode!(ip.mode(), op_after_call)
}

/// If a continuation only puts a call's result in a temporary: that temporary, and the instruction that comes next.
#[inline(always)]
pub fn result_and_successor(then: Handler, caller: Fp) -> Option<(Reg, Ip)> {
    let is = |known: Handler| ptr::fn_addr_eq(then, known);
    let call = (is(op_after_call::<0>) || is(op_after_call::<NO_RECEIVER>)).then(|| caller.header().ip.get())?;
    Some((call.dst(), call.after(WORDS)))
}

pub fn after_init(ip: Ip) -> Handler {
    for_mode!(ip.mode(), op_after_init)
}

/// Starts a Python function on arguments that the call owns: where they are, if they only need arranging.
#[inline(always)]
fn enter_function(vm: &Vm, ip: Ip, fp: Fp, function: Value, (first, count): (Window, usize), then: Handler) -> Resume {
    let payload: &Function = function.word().payload();
    let code = payload.current_code();
    let wanted = code.parameter_count();
    if code.executable.takes_only_named()
        && has_room(vm, Fp::after(first, code.executable.locals()))
        && arrange(payload, code, first, args(ip, first, count))
    {
        return enter(vm, Some(fp), first, wanted, function.into_word(), code, then);
    }
    let start = push_frame(vm, Some(fp), function.word(), None, args(ip, first, count), then);
    first.release(count);
    drop(function);
    start.unwrap_or_else(|_| unwind(vm, fp))
}

/// The positional arguments of `f(*args, **kwargs)`, whose site has the callable, a spare register, an iterable, and a dict
/// or `UNBOUND`.
#[inline(always)]
fn unpack_positional(vm: &Vm, site: Window) -> PyResult<Ref<Tuple>> {
    let (callable, positional) = (site.get(0).value(), site.get(2).value());
    vm.poll()?;
    if let Some(tuple) = positional.downcast_exact::<Tuple>() {
        return Ok(tuple.clone());
    }
    if !vm.is_iterable(&positional) {
        let (callable, kind) = (vm.describe_callable(&callable)?, vm.type_name(&positional));
        return Err(vm.type_error(format!("{callable} argument after * must be an iterable, not {kind}")));
    }
    let items = vm.to_tuple(&positional)?;
    site.set(2, items.to_value().into_word());
    drop(positional.word().owned());
    vm.run_deferred();
    Ok(items)
}

/// Gives the result, or else the frame that it has started.
fn start_unpacking(vm: &Vm, fp: Fp, site: Window, then: Handler) -> PyResult<Result<Value, Resume>> {
    let (positional, callable, keywords) = (unpack_positional(vm, site)?, site.get(0).value(), site.get(3).value());
    let (function, receiver) =
        callable.downcast::<Method>().map_or((&*callable, None), |m| (&m.function, Some(&m.receiver)));
    if !function.is_a::<Function>() {
        return vm.call_with_dict(&callable, positional.items(), keywords.word().downcast()).map(Ok);
    }
    let start = match keywords.downcast_exact::<Dict>().filter(|keywords| keywords.has_only_names()) {
        Some(keywords) => {
            vm.ensure_room(size_of_val(positional.items()))?;
            push_frame_with(vm, Some(fp), function.word(), then, |function, code, locals| {
                bind_unpacked(vm, function, code, receiver, (positional.items(), keywords), locals)
            })
        }
        None => vm.with_keywords(positional.items(), keywords.word().downcast(), |args| {
            push_frame(vm, Some(fp), function.word(), receiver, args, then)
        }),
    };
    start.map(Err)
}

#[inline(never)]
fn call_unpacking(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let site = fp.window(ip.a());
    match start_unpacking(vm, fp, site, after_call(ip)) {
        Ok(Err(inside)) => {
            site.release(4);
            site.set(0, Word::NONE);
            inside
        }
        Ok(Ok(result)) => called(vm, ip, fp, (site.skip(1), 3), Ok(result)),
        Err(raised) => called(vm, ip, fp, (site.skip(1), 3), Err(raised)),
    }
}

/// Stands before each call in probed code, with the same operands, and `aux` set if the call unpacks. It makes the calls
/// that start no Python frame itself, in order to report how they end.
#[inline(never)]
fn call_watched(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (site, call) = (fp.window(ip.a()), ip.after(WORDS));
    let callable = site.get(0).value();
    if !vm.is_watching(fp)
        || callable.downcast::<Method>().map_or(&*callable, |method| &method.function).is_a::<Function>()
    {
        return Resume(call, fp);
    }
    let given = if ip.aux() == 0 { arguments(ip, fp, ip.mode()) } else { (site.skip(1), 3) };
    let call_and_report = |args: Args| {
        let result = vm.call_with(&callable, args);
        let raised = result.is_err().then(|| vm.take_exception());
        vm.report(
            fp,
            Moment::Called { callable: &callable, first_argument: args.values().first(), has_raised: raised.is_some() },
        )?;
        raised.map_or(result, |exception| Err(vm.restore_exception(exception)))
    };
    let result = if ip.aux() == 0 {
        call_and_report(args(ip, given.0, given.1))
    } else {
        unpack_positional(vm, site)
            .and_then(|positional| vm.with_keywords(positional.items(), site.get(3).downcast(), call_and_report))
    };
    called(vm, call, fp, given, result)
}
