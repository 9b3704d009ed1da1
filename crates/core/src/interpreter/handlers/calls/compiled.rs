//! The calls that compiled code leaves to the interpreter.

use super::*;
use crate::interpreter::dispatch::{TO_NATIVE, run};
use crate::interpreter::handlers::iteration::RETURNED;
use crate::interpreter::tier;
use crate::objects::set::Set;
use crate::objects::{MethodDescriptor, NativeFunction};
use crate::{BinaryOp, List};

/// The stack has slack for so many arguments beyond a frame that fits.
const MOST_IN_PLACE: usize = 256;

/// Makes the call that a site would. It owns the callable, the receiver or `UNBOUND`, and `count` arguments.
#[inline(always)]
pub fn call_for_compiled_code(vm: &Vm, caller: Fp, site: Window, count: usize, names: Option<&Ref<Tuple>>) -> PyResult {
    let callable = site.get(0);
    let (first, count) = if has_receiver(site, 0) { (site.skip(1), count + 1) } else { (site.skip(2), count) };
    if callable.downcast::<Function>().is_some() {
        return call_python(vm, caller, callable, first, count, names);
    }
    let args = Args::with_names(first.values(count), names);
    let result = if let Some(native) = callable.exact::<NativeFunction>(vm) {
        (native.def.call)(vm, &native.receiver, args)
    } else if let Some((method, receiver)) = callable.downcast::<MethodDescriptor>().zip(args.positional().first()) {
        method.call(vm, receiver, args.skip(1))
    } else if let Some(class) = vm.as_native_maker(&callable.value()) {
        vm.instantiate(class, args)
    } else if !has_receiver(site, 0)
        && let Some(result) = call_with_receiver(vm, caller, site, count, names)
    {
        return result;
    } else {
        vm.call_with(&callable.value(), args)
    };
    first.release(count);
    drop(callable.owned());
    result
}

/// Calls a bound method, a class or an instance, if that comes down to a Python function.
#[inline(never)]
fn call_with_receiver(vm: &Vm, caller: Fp, site: Window, count: usize, names: Option<&Ref<Tuple>>) -> Option<PyResult> {
    let (callable, mut instance) = (site.get(0).value(), None);
    let (function, receiver) = if let Some(method) = callable.downcast::<Method>() {
        (method.function.is_a::<Function>().then(|| method.function.word())?, method.receiver.clone())
    } else if let Some(class) = callable.downcast::<Class>().filter(|class| class.is_heap())
        && let Some(Some(init)) = plain_initialiser(vm, class)
    {
        (init, instance.insert(vm.alloc_plain(class).ok()?).clone())
    } else {
        (vm.shape_of(&callable).class().packed(Slot::Call).function()?, callable.clone())
    };
    let function = function.retained_object();
    site.set(1, receiver.into_word());
    drop(site.get(0).owned());
    let result = call_python(vm, caller, function, site.skip(1), count + 1, names);
    Some(match instance {
        Some(instance) => result.and_then(|result| vm.check_init_result(&result)).map(|()| instance),
        None => result,
    })
}

/// Takes over the function and the arguments.
#[inline(always)]
fn call_python(
    vm: &Vm,
    caller: Fp,
    function: Word,
    first: Window,
    count: usize,
    names: Option<&Ref<Tuple>>,
) -> PyResult {
    let payload: &Function = function.payload();
    let (code, locals) = (payload.current_code(), caller.above());
    let callee = Fp::after(locals, code.executable.locals());
    if code.executable.takes_only_named()
        && count < MOST_IN_PLACE
        && vm.thread.has_stack_to_spare()
        && has_room(vm, callee)
    {
        first.copy_to(locals, count);
        let is_exact = names.is_none() && code.executable.takes_exactly(count);
        if is_exact || arrange(payload, code, locals, Args::with_names(locals.values(count), names)) {
            let result = tier::call_directly(vm, caller, callee, function);
            vm.thread.frame.set(Some(caller));
            return result;
        }
    }
    call_python_slowly(vm, caller, function, first, Args::with_names(first.values(count), names))
}

#[inline(never)]
fn call_python_slowly(vm: &Vm, caller: Fp, function: Word, first: Window, args: Args) -> PyResult {
    let start = vm.before_nesting().and_then(|()| push_frame(vm, Some(caller), function, None, args, TO_NATIVE));
    first.release(args.values().len());
    drop(function.owned());
    let result = run(vm, start?);
    vm.thread.frame.set(Some(caller));
    result
}

/// The same, for the operands of `CALL_FUNCTION_EX`.
pub fn unpack_for_compiled_code(vm: &Vm, caller: Fp, site: Window) -> PyResult {
    let start = vm.before_nesting().and_then(|()| start_unpacking(vm, caller, site, TO_NATIVE));
    site.release(4);
    let result = start?.or_else(|inside| run(vm, inside));
    vm.thread.frame.set(Some(caller));
    result
}

/// Takes what a generator gives, in the middle of a fold that compiled code had inlined.
pub fn op_after_folding(vm: &Vm, _: Ip, fp: Fp, value: Extra, outcome: Extra) -> Out {
    let Resume(ip, fp) = after_folding(vm, fp, value.word(), outcome.word() == RETURNED);
    next(vm, ip, fp)
}

#[inline(never)]
fn after_folding(vm: &Vm, fp: Fp, value: Word, has_ended: bool) -> Resume {
    vm.thread.frame.set(Some(fp));
    let (ip, item) = (fp.header().ip.get(), Some(value.owned()).filter(|_| !has_ended));
    let result = finish_fold(vm, fp.get(ip.a()).payload::<Tuple>().items(), item);
    called(vm, ip, fp, (fp.window(ip.a()), 0), result)
}

/// What has been gathered is a list, a set, a total, or the best so far or else `UNBOUND`.
fn finish_fold(vm: &Vm, fold: &[Value], mut item: Option<Value>) -> PyResult {
    let (generator, builtin, mut gathered) = (&fold[0], &fold[1], fold[2].clone());
    if builtin.downcast::<NativeFunction>().is_some_and(|native| native.def.name == "sum") {
        let start = item.map_or(Ok(gathered.clone()), |item| vm.binary(BinaryOp::Add, &gathered, &item))?;
        return vm.call(builtin, &[generator.clone(), start]);
    }
    while let Some(value) = item {
        match (builtin.is_a::<Class>(), gathered.downcast::<List>(), gathered.downcast::<Set>()) {
            (true, Some(list), _) => list.append(vm, value)?,
            (true, _, Some(set)) => set.add(vm, &value)?,
            _ if gathered.word() == Word::UNBOUND => gathered = value,
            _ => gathered = vm.call(builtin, &[gathered.clone(), value])?,
        }
        vm.poll()?;
        item = vm.next(generator)?;
    }
    if gathered.word() == Word::UNBOUND { vm.call(builtin, std::slice::from_ref(generator)) } else { Ok(gathered) }
}

continuations! {
    pub op_after_length = after_length;
    pub op_after_new = after_new;
}

#[inline(never)]
fn after_length(vm: &Vm, ip: Ip, fp: Fp, result: Value) -> Resume {
    called(vm, ip, fp, (fp.window(ip.a()), 0), vm.checked_len(result).map(|len| vm.int(len as i64)))
}

#[inline(never)]
fn after_new(vm: &Vm, ip: Ip, fp: Fp, instance: Value) -> Resume {
    let call = fp.get(ip.a()).payload::<Tuple>().items();
    let (class, args) = (call[0].word().payload::<Class>().to_ref(), Args::with_names(&call[2..], call[1].downcast()));
    called(vm, ip, fp, (fp.window(ip.a()), 0), vm.initialise(&class, instance, args))
}
