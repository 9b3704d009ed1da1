//! Calls of native functions, methods and classes, with fast paths for the commonest few.

use super::*;
use crate::List;
use crate::interpreter::handlers::items::push_if_room;
use crate::interpreter::handlers::iteration::op_start_loop;
use crate::native::NativeDef;
use crate::objects::{MethodDescriptor, NativeFunction, RangeIterator, SlotWrapper};

shims! {
    op_call_native = call_native;
    op_call_range = call_range;
}

#[inline(always)]
fn calls_known_native(vm: &Vm, ip: Ip, callable: Word) -> bool {
    callable.exact::<NativeFunction>(vm).is_some_and(|native| ptr::eq(native.def, ip.read::<*const NativeDef>(KEY)))
}

/// Ends the fast path of a native. The callable is not about to die: the fast paths check that.
#[inline(always)]
fn answer<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, result: Word, argument: Word) -> Out {
    fp.get(ip.a()).object_dies();
    produce::<M>(vm, ip, fp, result, argument, ip.after(WORDS))
}

fn op_call_len<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let site = fp.window(ip.a());
    let sized = site.get(2);
    if calls_known_native(vm, ip, site.get(0)) && is_shared(site.get(0)) && !has_receiver(site, M) {
        let len = sized.exact(vm).map(List::len).or_else(|| sized.exact(vm).map(Tuple::len));
        if let Some(len) = len.or_else(|| sized.exact(vm).map(Str::len)).or_else(|| sized.exact(vm).map(Dict::len)) {
            return answer::<M>(vm, ip, fp, Word::small_int(len as i64), sized);
        }
    }
    slowly(op_call_native_function::<M>, vm, ip, fp)
}

/// Answers when the second argument is a class with no metaclass to ask, or a tuple of such.
fn op_call_isinstance<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let site = fp.window(ip.a());
    let (subject, class) = (site.get(2), site.get(3));
    if calls_known_native(vm, ip, site.get(0)) && is_shared(site.get(0)) && !has_receiver(site, M) && is_shared(class) {
        let subject = subject.value();
        let actual = vm.shape_of(&subject).class();
        let choices = class.exact::<Tuple>(vm).map_or(site.skip(3).values(1), Tuple::items);
        let mut answers = choices.iter().map(|choice| match choice.word() {
            choice if choice == actual.as_value().word() => Some(true),
            choice if !choice.object()?.shape().class().is_known_not_to_check() => None,
            choice if actual.has_on_mro(choice) => Some(true),
            _ => actual.is_known_to_tell_itself().then_some(false),
        });
        if let Some(holds) = answers.find(|&answer| answer != Some(false)).unwrap_or(Some(false)) {
            class.object_dies();
            return answer::<M>(vm, ip, fp, Word::bool(holds), subject.word());
        }
    }
    slowly(op_call_native_function::<M>, vm, ip, fp)
}

/// `type(x)`.
fn op_call_type<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let site = fp.window(ip.a());
    if site.get(0) == vm.class::<Class>().as_value().word() && !has_receiver(site, M) {
        let class = vm.shape_of(&site.get(2).value()).class().as_value().word();
        return answer::<M>(vm, ip, fp, class.retained_object(), site.get(2));
    }
    slowly(op_call_slowly, vm, ip, fp)
}

fn op_call_append<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let site = fp.window(ip.a());
    if site
        .get(0)
        .downcast::<MethodDescriptor>()
        .is_some_and(|method| ptr::eq(method.def, ip.read::<*const NativeDef>(KEY)))
        && is_shared(site.get(0))
        && has_receiver(site, M)
        && site.get(1).downcast().is_some_and(|list| push_if_room(list, || site.get(2)))
    {
        return answer::<M>(vm, ip, fp, Word::NONE, site.get(1));
    }
    slowly(op_call_native_method::<M>, vm, ip, fp)
}

/// Ends a call of a native from a handler.
#[inline(always)]
fn after_native<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, (first, count): (Window, usize), result: PyResult) -> Out {
    let result = result.map_or(Word(0), Value::into_word);
    // A handler can release two words, and a local or a discarded result is one of them.
    let has_too_many = count > 2
        || count == 2 && M & (TO_LOCAL | DISCARD) != 0 && first.get(1).is_object() && !is_shared(first.get(1));
    if result.0 == 0 || has_too_many || vm.heap.deferred.is_pending() || !is_shared(fp.get(ip.a())) {
        return go(op_after_native_slowly, vm, ip, fp, Extra::of(result), Extra::NOTHING);
    }
    fp.get(ip.a()).object_dies();
    let argument = |index| if index < count { first.get(index) } else { Word::NONE };
    let (second, first) = (argument(1), argument(0));
    if M & (TO_LOCAL | DISCARD) == 0 {
        fp.set(ip.dst(), result);
        return release_then(vm, ip, fp, second, first, ip.after(WORDS));
    }
    second.dies();
    produce::<M>(vm, ip, fp, result, first, ip.after(WORDS))
}

#[inline(never)]
fn op_after_native_slowly(vm: &Vm, ip: Ip, fp: Fp, result: Extra, _: Extra) -> Out {
    let Resume(ip, fp) = after_native_slowly(vm, ip, fp, result.word());
    next(vm, ip, fp)
}

#[inline(never)]
fn after_native_slowly(vm: &Vm, ip: Ip, fp: Fp, result: Word) -> Resume {
    called(
        vm,
        ip,
        fp,
        arguments(ip, fp, ip.mode()),
        if result.0 == 0 { Err(crate::Raised(())) } else { Ok(result.owned()) },
    )
}

#[inline(never)]
fn op_call_native_function<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let Some(native) = fp.get(ip.a()).exact::<NativeFunction>(vm) else { return slowly(op_call_native, vm, ip, fp) };
    let (first, count) = arguments(ip, fp, M);
    fp.publish(vm, ip);
    after_native::<M>(
        vm,
        ip,
        fp,
        (first, count),
        (native.def.call)(vm, &native.receiver, Args::new(first.values(count))),
    )
}

#[inline(never)]
fn op_call_native_method<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (site, count) = (fp.window(ip.a()), ip.b().0 as usize);
    if has_receiver(site, M)
        && let Some(method) = site.get(0).downcast::<MethodDescriptor>()
        && site
            .get(1)
            .object()
            .map(|receiver| receiver.shape().class())
            .is_some_and(|class| class.is(&method.owner) || class.has_on_mro(method.owner.as_value().word()))
    {
        fp.publish(vm, ip);
        let result = (method.def.call)(vm, &site.values(2)[1], Args::new(site.skip(2).values(count)));
        return after_native::<M>(vm, ip, fp, (site.skip(1), count + 1), result);
    }
    slowly(op_call_native, vm, ip, fp)
}

#[inline(never)]
fn call_native(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (callable, (first, count)) = (fp.get(ip.a()), arguments(ip, fp, ip.mode()));
    let args = args(ip, first, count);
    let result = if let Some(native) = callable.exact::<NativeFunction>(vm) {
        (native.def.call)(vm, &native.receiver, args)
    } else if let Some((method, receiver)) = callable.downcast::<MethodDescriptor>().zip(args.positional().first()) {
        method.call(vm, receiver, args.skip(1))
    } else if let Some(receiver) = args.positional().first().filter(|_| callable.value().is_a::<SlotWrapper>()) {
        vm.call_with_receiver(&callable.value(), receiver, args.skip(1))
    } else if is_native_class(vm, callable) {
        vm.check_stack(" while calling a Python object")
            .and_then(|()| vm.instantiate(&callable.payload::<Class>().to_ref(), args))
    } else {
        return call_slowly(vm, ip, fp);
    };
    called(vm, ip, fp, (first, count), result)
}

/// Whether the call's result is only ever iterated over.
fn starts_loop(ip: Ip) -> bool {
    let after = ip.after(WORDS);
    ip.mode() == NO_RECEIVER && ptr::fn_addr_eq(after.handler(), op_start_loop as Handler) && after.a() == ip.dst()
}

/// `for x in range(...)`, which needs the iterator and not the range. The key is the class.
#[inline(never)]
fn call_range(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let site = fp.window(ip.a());
    let number = |index| site.get(index).is_int().then(|| site.get(index).to_int());
    let bounds = match ip.b().0 {
        _ if site.get(0) != ip.read(KEY) || !starts_loop(ip) => None,
        1 => Some(0).zip(number(2)),
        2 => number(2).zip(number(3)),
        _ => None,
    };
    let Some(iterator) = bounds.and_then(|(start, stop)| RangeIterator::new(start, 1, (stop - start).max(0) as u64))
    else {
        return call_native(vm, ip, fp);
    };
    // The interpreter keeps every native class alive.
    site.get(0).object_dies();
    site.set(0, Value::from(vm.alloc(iterator)).into_word());
    Resume(ip.after(WORDS).after(0), fp)
}

/// A class whose call is `__new__` and `__init__`, both native. `type` itself can be called in another way.
#[inline(always)]
fn is_native_class(vm: &Vm, callable: Word) -> bool {
    callable.exact::<Class>(vm).is_some_and(|class| !class.is_heap())
        && callable != vm.class::<Class>().as_value().word()
}

fn learn_described(vm: &Vm, ip: Ip, def: &'static NativeDef, owner: &Value, is_method: bool) -> Handler {
    let takes_one = ip.b().0 == 1 && ip.read::<u64>(NAMES) == 0;
    ip.write(KEY, ptr::from_ref(def));
    match def.name {
        "len" if takes_one && owner.is(vm.builtins().as_value()) => for_mode!(ip.mode(), op_call_len),
        "isinstance" if ip.b().0 == 2 && ip.read::<u64>(NAMES) == 0 && owner.is(vm.builtins().as_value()) => {
            for_mode!(ip.mode(), op_call_isinstance)
        }
        "append" if takes_one && owner.is(vm.class::<List>().as_value()) => for_mode!(ip.mode(), op_call_append),
        _ if ip.read::<u64>(NAMES) != 0 => op_call_native,
        _ if is_method => for_mode!(ip.mode(), op_call_native_method),
        _ => for_mode!(ip.mode(), op_call_native_function),
    }
}

/// The handler for a site that calls something native, if this is.
pub fn learn(vm: &Vm, ip: Ip, callable: Word, has_receiver: bool) -> Option<Handler> {
    let is_plain = ip.read::<u64>(NAMES) == 0;
    let is_range = || callable.downcast::<Class>().and_then(Class::native).is_some_and(|class| class.name == "range");
    Some(if let Some(native) = callable.downcast::<NativeFunction>() {
        learn_described(vm, ip, native.def, &native.receiver, false)
    } else if let Some(method) = callable.downcast::<MethodDescriptor>() {
        learn_described(vm, ip, method.def, method.owner.as_value(), true)
    } else if is_plain && is_range() && starts_loop(ip) {
        ip.write(KEY, callable);
        op_call_range
    } else if callable == vm.class::<Class>().as_value().word() && ip.b().0 == 1 && is_plain {
        for_mode!(ip.mode(), op_call_type)
    } else if is_native_class(vm, callable) || callable.value().is_a::<SlotWrapper>() && has_receiver {
        op_call_native
    } else {
        return None;
    })
}
