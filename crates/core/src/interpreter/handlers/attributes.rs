//! Attribute loads and stores, and `super()`.
//!
//! A site holds one `Access` and the ids of up to four shapes that it is right for, as with the subclasses of one base.
//! `aux` counts its misses. Past a limit it stops learning, and asks the shared table about other shapes.

use super::super::access::{Access, Kind, field, is_same_class, read, word_at};
use super::super::entry::enter_above;
use super::EMPTY_CACHE;
use super::prelude::*;
use crate::class::Shape;
use crate::object::Header;
use crate::objects::{ClassMethod, Property, Super};
use crate::ops::is_unbound_method;
use crate::{Class, Function};

/// For a store, a constant value comes first.
const NAME: usize = 1;
const NUMBER: usize = 2;
const TARGET: usize = 3;
/// Two words of short ids, newest first.
const IDS: usize = 4;
const WORDS: usize = 6;

const MOST_MISSES: u8 = 16;
/// Added to a `Kind`: the handler compares all the site's ids, and not just the first.
const SEVERAL: u8 = 0x40;
/// Added to a `Kind`: as `SEVERAL`, and then it asks the shared table for an access of that kind.
const SHARED: u8 = 0x80;
/// In place of a `Kind`: the handler asks the shared table for any.
const ANY: u8 = u8::MAX;

pub fn words(constant: Word, name: Word) -> [u64; WORDS] {
    [constant.0, name.0, 0, 0, EMPTY_CACHE, EMPTY_CACHE]
}

#[inline(always)]
fn knows(ip: Ip, shape: &Shape) -> bool {
    ip.read::<[u32; 4]>(IDS).iter().fold(false, |found, &id| found | (id == shape.short_id.get()))
}

/// The access for an object, from the site or from the table.
#[inline(always)]
fn cached<const KIND: u8>(ip: Ip, object: &Header, table: &super::super::access::Table) -> Option<Access> {
    if KIND == ANY {
        return table.get(object.shape(), ip.read(NAME));
    }
    let kind = const { Kind::numbered(if KIND == ANY { 0 } else { KIND % SEVERAL }) };
    let is_known =
        if KIND < SEVERAL { object.shape().short_id.get() == ip.read::<u32>(IDS) } else { knows(ip, object.shape()) };
    if is_known {
        return Some(Access { kind, number: ip.read(NUMBER), target: ip.read(TARGET) });
    }
    if KIND & SHARED != 0 { table.get_if(kind, object.shape(), ip.read(NAME)) } else { None }
}

#[inline(never)]
fn op_load<const KIND: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let owner = fp.get(ip.a());
    if let Some(object) = owner.object()
        && let Some(access) = cached::<KIND>(ip, object, &vm.accesses.loads)
    {
        if M & METHOD != 0 && access.kind == Kind::Method {
            let (method, to) = (Word(access.target as u64), fp.window(ip.dst()));
            to.set(1, take(owner, M & A_TEMP));
            to.set(0, method.retained_object());
            return next(vm, ip.after(WORDS), fp);
        }
        if KIND % SEVERAL == Kind::Property as u8
            && let Some(getter) = python_function(&Word(access.target as u64).payload::<Property>().getter)
            && let Some(Resume(entry, callee)) = enter_above(vm, fp, getter, [owner], op_after_property::<M>)
        {
            fp.header().ip.set(ip);
            return next(vm, entry, callee);
        }
        if KIND == Kind::WrappedOnClass as u8
            && is_same_class(object, access)
            && let Some(wrapper) = word_at(access.target).get().downcast::<ClassMethod>()
        {
            let to = fp.window(ip.dst());
            to.set(1, take(owner, M & A_TEMP));
            to.set(0, wrapper.function.get().into_word());
            return next(vm, ip.after(WORDS), fp);
        }
        if let Some(value) = read(object, ip.read(NAME), access) {
            if M & METHOD != 0 {
                fp.window(ip.dst()).set(1, Word::UNBOUND);
            }
            return produce::<M>(vm, ip, fp, value.retained(), consumed(owner, M & A_TEMP), ip.after(WORDS));
        }
    }
    slowly(if KIND != ANY && KIND & SHARED != 0 { op_load::<ANY, M> } else { op_load_slowly }, vm, ip, fp)
}

fn op_after_property<const M: u8>(vm: &Vm, _: Ip, fp: Fp, value: Extra, _: Extra) -> Out {
    let ip = fp.header().ip.get();
    let owner = fp.get(ip.a());
    if M & METHOD != 0 {
        fp.window(ip.dst()).set(1, Word::UNBOUND);
    }
    produce::<M>(vm, ip, fp, value.word(), consumed(owner, M & A_TEMP), ip.after(WORDS))
}

#[inline(always)]
fn add(object: &Header, access: Access, value: Word) {
    field(object, access).set(value);
    // SAFETY: the target is a shape of the object's class.
    object.shape.set(unsafe { &*(access.target as *const Shape) }.into());
}

/// Stores `b` in an attribute of `a`.
#[inline(never)]
fn op_store<const KIND: u8, const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (owner, value) = (fp.get(ip.a()), ip.right(fp, M));
    if let Some(object) = owner.object()
        && let Some(access) = cached::<KIND>(ip, object, &vm.accesses.stores)
    {
        if access.kind == Kind::Field {
            let old = field(object, access).replace(take(value, M & B_TEMP));
            let old = if old.0 == 0 { Word::NONE } else { old };
            return release_then(vm, ip, fp, old, consumed(owner, M & A_TEMP), ip.after(WORDS));
        }
        if access.kind == Kind::Add && (KIND < SEVERAL || access.number != 0) {
            add(object, access, take(value, M & B_TEMP));
            return release_then(vm, ip, fp, consumed(owner, M & A_TEMP), Word::NONE, ip.after(WORDS));
        }
    }
    slowly(if KIND != ANY && KIND & SHARED != 0 { op_store::<ANY, M> } else { op_store_slowly }, vm, ip, fp)
}

/// `reach` is zero, `SEVERAL` or `SHARED`.
fn load_handler(kind: Kind, reach: u8, mode: u8) -> Handler {
    fn of<const KIND: u8>(mode: u8) -> Handler {
        pick!(mode, M in [0, A_TEMP, TO_LOCAL, TO_LOCAL | A_TEMP, METHOD, METHOD | A_TEMP] => op_load::<KIND, M>)
    }
    fn of_method<const KIND: u8>(mode: u8) -> Handler {
        pick!(mode, M in [METHOD, METHOD | A_TEMP] => op_load::<KIND, M>)
    }
    const FIELD: u8 = Kind::Field as u8;
    const FUNCTION: u8 = Kind::Method as u8;
    match (kind, reach) {
        (Kind::Field, 0) => of::<FIELD>(mode),
        (Kind::Field, SEVERAL) => of::<{ FIELD | SEVERAL }>(mode),
        (Kind::Field, _) => of::<{ FIELD | SHARED }>(mode),
        (Kind::Method, 0) if mode & METHOD != 0 => of_method::<FUNCTION>(mode),
        (Kind::Method, SEVERAL) if mode & METHOD != 0 => of_method::<{ FUNCTION | SEVERAL }>(mode),
        (Kind::Method, _) if mode & METHOD != 0 => of_method::<{ FUNCTION | SHARED }>(mode),
        (Kind::Overflow, 0) => of::<{ Kind::Overflow as u8 }>(mode),
        (Kind::WrappedOnClass, 0) if mode & METHOD != 0 => of_method::<{ Kind::WrappedOnClass as u8 }>(mode),
        (Kind::Property, 0 | SEVERAL) => of::<{ Kind::Property as u8 | SEVERAL }>(mode),
        (Kind::InDict, 0) => of::<{ Kind::InDict as u8 }>(mode),
        (Kind::ClassValue, 0) => of::<{ Kind::ClassValue as u8 }>(mode),
        (Kind::OnClass, 0) => of::<{ Kind::OnClass as u8 }>(mode),
        (_, 0) => op_load_slowly,
        _ => of::<ANY>(mode),
    }
}

fn store_handler(access: Access, reach: u8, mode: u8) -> Handler {
    fn of<const KIND: u8>(mode: u8) -> Handler {
        pick!(mode & !DISCARD, M in [0, B_TEMP, B_CONST, A_TEMP, A_TEMP | B_TEMP, A_TEMP | B_CONST] => op_store::<KIND, M>)
    }
    const FIELD: u8 = Kind::Field as u8;
    match (access.kind, reach) {
        (Kind::Field, 0) => of::<FIELD>(mode),
        (Kind::Field, SEVERAL) => of::<{ FIELD | SEVERAL }>(mode),
        (Kind::Field, _) => of::<{ FIELD | SHARED }>(mode),
        (Kind::Add, 0) if access.number != 0 => of::<{ Kind::Add as u8 }>(mode),
        (Kind::Add, SHARED) if access.number != 0 => of::<{ Kind::Add as u8 | SHARED }>(mode),
        (_, 0) => op_store_slowly,
        _ => of::<ANY>(mode),
    }
}

/// Lets the site keep an access. `handler` is told how far the site must now look.
#[inline(always)]
fn learn(ip: Ip, shape: &Shape, mut access: Access, handler: impl FnOnce(u8) -> Handler) {
    if ip.aux() > MOST_MISSES {
        return;
    }
    // The kind shares the target's word where there is no target, so that equal words mean equal accesses.
    access.target = access.target.max(access.kind as usize);
    let is_same = ip.read::<u64>(NUMBER) == access.number && ip.read::<usize>(TARGET) == access.target;
    if !(is_same && knows(ip, shape)) {
        // Other kinds meet the same access again mostly when their one shape has been given a new id.
        let is_shareable = is_same && matches!(access.kind, Kind::Field | Kind::Method | Kind::Property);
        let [first, second, third, _] = if is_shareable { ip.read::<[u32; 4]>(IDS) } else { [u32::MAX; 4] };
        let id = Some(shape.short_id.get()).filter(|&id| id != 0).unwrap_or(u32::MAX);
        ip.write(IDS, [id, first]);
        ip.write(IDS + 1, [second, third]);
        ip.write(NUMBER, access.number);
        ip.write(TARGET, access.target);
        ip.set_aux(ip.aux() + 1);
        ip.rewrite(handler(if ip.aux() > MOST_MISSES {
            SHARED
        } else if first == u32::MAX {
            0
        } else {
            SEVERAL
        }));
    }
}

shims! {
    pub op_load_slowly = load_slowly;
    pub op_store_slowly = store_slowly;
    op_super_slowly = super_slowly;
    pub op_load_special = load_special;
}

continuations! {
    pub op_after_getter = after_getter;
    pub op_after_setter = after_store;
}

/// Ends a load. `receiver` is set only for a site that wants a method.
#[inline(always)]
fn loaded(vm: &Vm, ip: Ip, fp: Fp, value: PyResult, receiver: Option<Value>) -> Resume {
    let Ok(value) = value else { return unwind(vm, fp) };
    release_operands(ip, fp);
    if ip.mode() & METHOD != 0 {
        fp.window(ip.dst()).set(1, receiver.map_or(Word::UNBOUND, Value::into_word));
    }
    deliver(vm, ip, fp, value, ip.after(WORDS))
}

#[inline(always)]
fn python_function(function: &crate::Field<Option<Value>>) -> Option<Word> {
    // SAFETY: the borrow ends at once.
    unsafe { function.peek() }.as_ref().filter(|function| function.is_a::<Function>()).map(Value::word)
}

#[inline(never)]
fn load_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (owner, name) = (fp.get(ip.a()).value(), ip.name(NAME));
    let shape = vm.shape_of(&owner);
    let access = vm.accesses.load(vm, &owner, name);
    learn(ip, shape, access, |reach| load_handler(access.kind, reach, ip.mode()));
    let target = Word(access.target as u64);
    match access.kind {
        _ if let Some(method) = access.method(vm, &owner, name).filter(|_| ip.mode() & METHOD != 0) => {
            loaded(vm, ip, fp, Ok(method.retained_object().owned()), Some(owner.clone()))
        }
        _ if ip.mode() & METHOD != 0
            && let Some((function, class)) = access.class_method(vm, &owner) =>
        {
            loaded(vm, ip, fp, Ok(function), Some(class))
        }
        Kind::Property if let Some(getter) = python_function(&target.payload::<Property>().getter) => {
            call_for_instruction(vm, fp, getter, &[owner.word()], op_after_getter)
        }
        Kind::Descriptor
            if let Some(get) = vm.shape_of(&target.value()).class().packed(Slot::Get).function()
                && vm.overrides_instances(&target.value()) =>
        {
            call_for_instruction(vm, fp, get, &[target, owner.word(), shape.class().as_value().word()], op_after_getter)
        }
        _ => loaded(vm, ip, fp, load_by(vm, access, &owner, name), None),
    }
}

/// `get_attr`, for a caller that has the access already.
#[inline(always)]
pub fn load_by(vm: &Vm, access: Access, owner: &Value, name: &Ref<Str>) -> PyResult {
    match access.follow(vm, owner, name) {
        Some(found) => found.map_err(|raised| vm.blame_attribute(raised, owner, name)),
        None => vm.get_attr(owner, name),
    }
}

#[inline(never)]
fn after_getter(vm: &Vm, ip: Ip, fp: Fp, value: Value) -> Resume {
    loaded(vm, ip, fp, Ok(value), None)
}

/// Names the attribute in an error that has come out of an inlined `__getattr__`. Its class has no other getters inlined.
pub fn after_failed_getter(vm: &Vm, fp: Fp, raised: crate::Raised) {
    let ip = fp.header().ip.get();
    let owner = fp.get(ip.a()).value();
    if vm.has_slot(&owner, Slot::GetAttr) {
        let _ = vm.blame_attribute(raised, &owner, ip.name(NAME));
    }
}

/// Tells whether the store was one that runs no Python code, and so is done.
#[inline(always)]
pub fn store_plainly(owner: &Value, name: &Ref<Str>, access: Access, value: &Value) -> bool {
    match (access.kind, owner.header()) {
        (Kind::Field, Some(object)) => {
            drop(Some(field(object, access).replace(value.word().retained())).filter(|old| old.0 != 0).map(Word::owned))
        }
        // SAFETY: the target is a shape of the object's class.
        (Kind::Add, Some(object)) => object.add_attribute(unsafe { &*(access.target as *const Shape) }, value.clone()),
        (Kind::InDict, Some(object)) if let Some(dict) = object.dict() => dict.set_str(name, value.clone()),
        (Kind::Overflow, Some(object)) if let Some(extra) = object.shape().extra(object) => {
            extra.overflow.borrow_mut()[access.number as usize] = value.clone()
        }
        _ => return false,
    }
    true
}

#[inline(never)]
fn store_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let ((owner, value), name) = (ip.operands(fp), ip.name(NAME));
    let shape = vm.shape_of(&owner);
    let access = vm.accesses.store(vm, &owner, name);
    learn(ip, shape, access, |reach| store_handler(access, reach, ip.mode()));
    match access.kind {
        _ if store_plainly(&owner, name, access, &value) => {}
        Kind::Property
            if let Some(setter) = python_function(&Word(access.target as u64).payload::<Property>().setter) =>
        {
            return call_for_instruction(vm, fp, setter, &[owner.word(), value.word()], op_after_setter);
        }
        _ if vm.set_attr(&owner, name, &value).is_err() => return unwind(vm, fp),
        _ => {}
    }
    after_store(vm, ip, fp, Value::NONE)
}

/// The owner is above the value on CPython's stack, so it goes first.
#[inline]
fn after_store(vm: &Vm, ip: Ip, fp: Fp, ignored: Value) -> Resume {
    drop((ignored, consumed(fp.get(ip.a()), ip.mode() & A_TEMP).owned()));
    deliver(vm, ip, fp, consumed(ip.right(fp, ip.mode()), ip.mode() & B_TEMP).owned(), ip.after(WORDS))
}

#[inline]
pub fn special_method(vm: &Vm, manager: &Value, index: usize) -> Option<Value> {
    vm.shape_of(manager).class().lookup(super::super::routines::special_name(vm, index)).filter(is_unbound_method)
}

/// Replaces the context manager in temporary `a` with its method and receiver. It is otherwise a routine, which binds.
#[inline(never)]
fn load_special(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let site = fp.window(ip.a());
    match special_method(vm, &site.get(0).value(), ip.aux().into()) {
        Some(method) => {
            site.set(1, site.get(0));
            site.set(0, method.into_word());
            Resume(ip.after(2), fp)
        }
        None => {
            site.set(1, Word::UNBOUND);
            super::super::routines::run_routine(vm, ip, fp)
        }
    }
}

/// `super` and the class are in temporaries from `dst` on, and the receiver is `b`. `aux` is set if the source gave the
/// arguments. The site keeps `super` itself as its constant, the class as its number, and one whole id.
pub fn super_attribute(mode: u8) -> Handler {
    if mode == METHOD { op_super_method } else { op_super_slowly }
}

fn op_super_method(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (to, receiver) = (fp.window(ip.dst()), fp.get(ip.b()));
    let (callable, class) = (to.get(0), to.get(1));
    if receiver.object().is_some_and(|object| object.shape().id.get() == ip.read::<u64>(IDS))
        && callable == ip.read(0)
        && class == ip.read(NUMBER)
    {
        to.set(0, ip.read::<Word>(TARGET).retained_object());
        to.set(1, receiver.retained());
        return release_then(vm, ip, fp, class, callable, ip.after(WORDS));
    }
    slowly(op_super_slowly, vm, ip, fp)
}

/// What `callable(class, receiver).name` gives, and the receiver again if that is a method left unbound.
pub fn find_super(
    vm: &Vm,
    [callable, class, receiver]: [&Value; 3],
    name: &Ref<Str>,
    wants_method: bool,
    has_arguments: bool,
) -> PyResult<(Value, Word)> {
    let is_real = callable.is(vm.class::<Super>().as_value());
    if let Some(class) = class.downcast::<Class>().filter(|_| is_real) {
        let derived = receiver.downcast::<Class>().filter(|derived| derived.is_subclass(class));
        let start = derived.unwrap_or(vm.shape_of(receiver).class());
        // A class that is not on the MRO has nothing after it.
        match vm.lookup_after(start, class, name) {
            Some(method) if wants_method && derived.is_none() && is_unbound_method(&method) => {
                return Ok((method, receiver.word().retained()));
            }
            Some(found) if !name.is(crate::name!(vm, "__class__")) && !vm.observes_classes() => {
                let instance = Some(receiver).filter(|_| derived.is_none());
                return Ok((vm.descriptor_get(&found, instance, &start.to_value())?, Word::UNBOUND));
            }
            _ => {}
        }
    }
    let arguments = [class.clone(), receiver.clone()];
    let proxy = vm.call(callable, if is_real && class.is_a::<Class>() || has_arguments { &arguments } else { &[] })?;
    Ok((vm.get_attr(&proxy, name)?, Word::UNBOUND))
}

#[inline(never)]
fn super_slowly(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (to, receiver, name) = (fp.window(ip.dst()), fp.get(ip.b()).value(), ip.name(NAME));
    let (callable, class) = (to.get(0).value(), to.get(1).value());
    let found = find_super(vm, [&callable, &class, &receiver], name, ip.mode() & METHOD != 0, ip.aux() != 0);
    let Ok((value, bound_to)) = found else { return unwind(vm, fp) };
    if bound_to != Word::UNBOUND && !receiver.is_a::<Class>() {
        ip.write(0, callable.word());
        ip.write(IDS, vm.shape_of(&receiver).ensure_id());
        ip.write(NUMBER, class.word());
        ip.write(TARGET, value.word());
    }
    release_operands(ip, fp);
    to.release(2);
    to.set(1, bound_to);
    deliver(vm, ip, fp, value, ip.after(WORDS))
}
