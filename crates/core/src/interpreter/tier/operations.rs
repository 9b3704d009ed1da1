//! The general operations that compiled code calls out for. They borrow their operands, and may run any Python code.

use std::cell::Cell;

use keelback_bytecode::Opcode;

use super::super::access::read;
use super::super::handlers::{attributes, globals, items};
use super::super::routines::{self, Context, Routine};
use super::activation::call_out;
use super::{Activation, Site, Word};
use crate::objects::{MethodDescriptor, NativeFunction};
use crate::{Args, BinaryOp, CompareOp, Dict, PyResult, Ref, Slot, Str, Value, Vm};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operation {
    /// The owner and the name. A method's receiver, or `UNBOUND`, is the second result.
    GetAttribute,
    GetMethod,
    /// The value, the owner and the name.
    SetAttribute,
    /// The manager. There are two results, as for a method.
    GetSpecial(u8),
    /// `super`, the class, the receiver and the name, with the instruction's argument.
    GetSuper(u8),
    /// The value, the dict and the name.
    SetName,
    /// The globals, the builtins and the name.
    GetName,
    Binary(BinaryOp),
    Unary(Slot),
    /// With whether the result is turned into a bool.
    Compare(CompareOp, bool),
    /// With whether the answer is negated.
    Contains(bool),
    Truth,
    /// The value, the container and the key.
    SetItem,
    Append,
    Iterate,
    /// Gives `UNBOUND` at the end.
    Next,
    /// Gives a tuple. With a star, the argument is that of `UNPACK_EX`.
    Unpack(u32),
    UnpackStarred(u32),
    /// A native function and its positional arguments.
    CallNative,
    /// A native method, a receiver of its class, and positional arguments.
    CallNativeMethod,
    /// A native class other than `type`, or anything else that is no Python function, and positional arguments.
    Instantiate,
    Call,
    /// What the interpreter does for an instruction that needs no frame.
    Shared(Opcode, u32),
}

/// An operation that is ready to run.
#[derive(Clone, Copy)]
pub struct Routed {
    routine: Routine,
    arg: u32,
}

/// The commonest routines, each of which is inlined in a helper of its own.
pub(super) const INLINED: [Routine; 9] = [
    call_native,
    call_native_method,
    get_attribute::<false>,
    get_attribute::<true>,
    get_item,
    set_item,
    next,
    instantiate,
    call,
];

impl Routed {
    pub(super) const fn of(routine: Routine) -> Self {
        Self { routine, arg: 0 }
    }
    #[inline(always)]
    pub(super) fn run(self, vm: &Vm, operands: &[Value], second: &Cell<Word>) -> PyResult {
        (self.routine)(vm, &mut Context::without_frame(self.arg, second), operands)
    }
}

fn name(operand: &Value) -> &Ref<Str> {
    operand.downcast().expect("a code object's names are strings")
}

impl Operation {
    /// The operation that is all of an instruction, with how many of its operands it consumes if not all.
    pub fn shared(opcode: Opcode, arg: u32) -> Option<(Self, Option<usize>)> {
        routines::without_frame(opcode, arg).map(|(_, consumed)| (Self::Shared(opcode, arg), consumed))
    }

    /// What compiled code calls for it.
    pub fn helper(self) -> unsafe extern "C" fn(&Vm, &Activation, &Site) -> Word {
        match self {
            Self::CallNative => call_out::<0>,
            Self::CallNativeMethod => call_out::<1>,
            Self::GetAttribute => call_out::<2>,
            Self::GetMethod => call_out::<3>,
            Self::Binary(BinaryOp::Subscr) => call_out::<4>,
            Self::SetItem => call_out::<5>,
            Self::Next => call_out::<6>,
            Self::Instantiate => call_out::<7>,
            Self::Call => call_out::<8>,
            _ => call_out::<{ INLINED.len() }>,
        }
    }

    pub fn route(self) -> Routed {
        let (routine, arg): (Routine, u32) = match self {
            Self::GetAttribute => (get_attribute::<false>, 0),
            Self::GetMethod => (get_attribute::<true>, 0),
            Self::SetAttribute => (set_attribute, 0),
            Self::GetSpecial(index) => (get_special, index.into()),
            Self::GetSuper(arg) => (get_super, arg.into()),
            Self::SetName => (set_name, 0),
            Self::GetName => (|vm, _, it| globals::search(vm, &it[0], &it[1], name(&it[2])), 0),
            Self::Binary(BinaryOp::Subscr) => (get_item, 0),
            Self::Binary(op) => (|vm, cx, it| vm.binary(BinaryOp::ALL[cx.arg as usize], &it[0], &it[1]), op as u32),
            Self::Unary(slot) => (|vm, cx, it| vm.unary(Slot::ALL[cx.arg as usize], &it[0]), slot as u32),
            Self::Compare(op, false) => {
                (|vm, cx, it| vm.compare(CompareOp::ALL[cx.arg as usize], &it[0], &it[1]), op as u32)
            }
            Self::Compare(op, true) => (compare_as_bool, op as u32),
            Self::Contains(is_negated) => {
                (|vm, cx, it| Ok((items::contains(vm, &it[1], &it[0])? == (cx.arg == 0)).into()), is_negated.into())
            }
            Self::Truth => (|vm, _, it| vm.is_true(&it[0]).map(Value::from), 0),
            Self::SetItem => (set_item, 0),
            Self::Append => {
                (|vm, _, it| routines::done(routines::expect::<crate::List>(vm, &it[0])?.append(vm, it[1].clone())), 0)
            }
            Self::Iterate => (|vm, _, it| vm.iter(&it[0]), 0),
            Self::Next => (next, 0),
            Self::Unpack(count) => {
                (|vm, cx, it| Ok(vm.tuple_from(items::unpacked(vm, &it[0], cx.arg as usize, None)?).into()), count)
            }
            Self::UnpackStarred(arg) => (unpack_starred, arg),
            Self::CallNative => (call_native, 0),
            Self::CallNativeMethod => (call_native_method, 0),
            Self::Instantiate => (instantiate, 0),
            Self::Call => (call, 0),
            Self::Shared(opcode, arg) => (routines::without_frame(opcode, arg).expect("`shared` has checked").0, arg),
        };
        Routed { routine, arg }
    }
}

#[inline(always)]
fn get_attribute<const WANTS_METHOD: bool>(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let (owner, name) = (&operands[0], name(&operands[1]));
    let (access, key) = (vm.accesses.load(vm, owner, name), name.as_value().word());
    cx.give_second(Word::UNBOUND);
    if let Some(word) = owner.header().and_then(|object| read(object, key, access)) {
        return Ok(word.retained().owned());
    }
    if WANTS_METHOD && let Some(method) = access.method(vm, owner, name) {
        cx.give_second(owner.word().retained());
        return Ok(method.retained().owned());
    }
    if WANTS_METHOD && let Some((function, class)) = access.class_method(vm, owner) {
        cx.give_second(class.into_word());
        return Ok(function);
    }
    attributes::load_by(vm, access, owner, name)
}

fn set_attribute(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let (value, owner, name) = (&operands[0], &operands[1], name(&operands[2]));
    if attributes::store_plainly(owner, name, vm.accesses.store(vm, owner, name), value) {
        return Ok(Value::NONE);
    }
    routines::done(vm.set_attr(owner, name, value))
}

fn get_special(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let method = attributes::special_method(vm, &operands[0], cx.arg as usize);
    cx.give_second(if method.is_some() { operands[0].word().retained() } else { Word::UNBOUND });
    method.map_or_else(|| routines::load_special(vm, cx, operands), Ok)
}

fn get_super(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    let [callable, class, receiver, wanted] = operands else { return Ok(Value::NONE) };
    let (value, receiver) =
        attributes::find_super(vm, [callable, class, receiver], name(wanted), cx.arg & 1 != 0, cx.arg & 2 != 0)?;
    cx.give_second(receiver);
    Ok(value)
}

fn set_name(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    routines::expect::<Dict>(vm, &operands[1])?.set_str(name(&operands[2]), operands[0].clone());
    Ok(Value::NONE)
}

#[inline(always)]
fn get_item(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    items::get_plainly(vm, &operands[0], &operands[1]).unwrap_or_else(|| vm.get_item(&operands[0], &operands[1]))
}

#[inline(always)]
fn set_item(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let [value, container, key] = operands else { return Ok(Value::NONE) };
    routines::done(items::set_plainly(vm, container, key, value).unwrap_or_else(|| vm.set_item(container, key, value)))
}

fn compare_as_bool(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    vm.is_true(&vm.compare(CompareOp::ALL[cx.arg as usize], &operands[0], &operands[1])?).map(Value::from)
}

fn unpack_starred(vm: &Vm, cx: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.tuple_from(items::unpacked(vm, &operands[0], cx.arg as usize & 0xff, Some(cx.arg as usize >> 8))?).into())
}

#[inline(always)]
fn call_native(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    let native: &NativeFunction = operands[0].word().payload();
    (native.def.call)(vm, &native.receiver, Args::new(&operands[1..]))
}

#[inline(always)]
fn call_native_method(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    (operands[0].word().payload::<MethodDescriptor>().def.call)(vm, &operands[1], Args::new(&operands[2..]))
}

/// Compiled code steps through lists, tuples and ranges by itself.
#[inline(always)]
fn next(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    Ok(vm.until_stopped(vm.next_by_slot(&operands[0]))?.unwrap_or(Word::UNBOUND.owned()))
}

#[inline(always)]
fn call(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    vm.call_in_loop(&operands[0], &operands[1..])
}

#[inline(always)]
fn instantiate(vm: &Vm, _: &mut Context, operands: &[Value]) -> PyResult {
    vm.check_stack(" while calling a Python object")?;
    vm.instantiate(routines::expect(vm, &operands[0])?, Args::new(&operands[1..]))
}
