//! The instructions that need no handler of their own. Each is a function of the top of CPython's stack.

use std::cell::Cell;

use keelback_bytecode::{Conversion, FunctionAttribute, Intrinsic1, Intrinsic2, Opcode};

use super::dispatch::{Extra, Out, Resume, deliver, next, shims};
use super::handlers::{globals, moves};
use super::op::{Ip, Reg};
use super::stack::Fp;
use super::unwind::{Origin, unwind_from};
use super::{AsyncYield, Coroutine, Generator};
use crate::class::Flags;
use crate::native::Payload;
use crate::objects::set::Set;
use crate::objects::{ClosureCell, NativeFunction, Slice};
use crate::value::Word;
use crate::{Class, Code, CodeFlags, Dict, Exception, Function, IntoValue, List, PyResult, Raised, Ref, Service, Slot};
use crate::{Str, Tuple, Value, Vm, exc, name};

pub(super) struct Context<'s> {
    fp: Option<Fp>,
    pub arg: u32,
    origin: Origin,
    second: Option<&'s Cell<Word>>,
}

pub(super) type Routine = fn(&Vm, &mut Context, &[Value]) -> PyResult;

shims! {
    pub(super) op_routine = run_routine;
}

/// Its operands are `b` temporaries from `a` on. Its words are the routine, and its argument under
/// the number of operands that stay.
#[inline(never)]
pub(super) fn run_routine(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (operands, count, kept) = (fp.window(ip.a()), ip.b().0 as usize, ip.read::<u64>(1) as usize >> 32);
    let mut context = Context { fp: Some(fp), arg: ip.read::<u64>(1) as u32, origin: Origin::Fresh, second: None };
    let Ok(result) = ip.read::<Routine>(0)(vm, &mut context, operands.values(count)) else {
        return unwind_from(vm, fp, context.origin);
    };
    operands.skip(kept).release(count - kept);
    deliver(vm, ip, fp, result, ip.after(2))
}

/// The routine of an instruction that makes no use of its frame, and how many operands it consumes if not all.
pub(super) fn without_frame(opcode: Opcode, arg: u32) -> Option<(Routine, Option<usize>)> {
    let all = |routine: Routine| (routine, None);
    let top = |routine: Routine, count| (routine, Some(count));
    Some(match opcode {
        Opcode::DeleteSubscr => all(delete_item),
        Opcode::LoadCommonConstant => all(load_common_constant),
        Opcode::SetFunctionAttribute => all(set_function_attribute),
        Opcode::BuildSlice => all(build_slice),
        Opcode::BinarySlice => all(get_slice),
        Opcode::StoreSlice => all(set_slice),
        Opcode::BuildSet => all(build_set),
        Opcode::BuildMap => all(build_map),
        Opcode::BuildString => all(build_string),
        Opcode::ConvertValue => all(convert_value),
        Opcode::FormatSimple | Opcode::FormatWithSpec => all(format),
        Opcode::BuildTemplate => all(build_template),
        Opcode::BuildInterpolation => all(build_interpolation),
        Opcode::ListExtend if arg > 0 => top(extend_list, 1),
        Opcode::SetAdd if arg > 0 => top(add_to_set, 1),
        Opcode::SetUpdate if arg > 0 => top(update_set, 1),
        Opcode::MapAdd if arg > 0 => top(add_to_map, 2),
        Opcode::DictUpdate if arg > 0 => top(update_map, 1),
        Opcode::DictMerge if arg > 0 => top(merge_keywords, 1),
        Opcode::GetLen => top(length, 0),
        Opcode::MatchSequence => top(match_sequence, 0),
        Opcode::MatchMapping => top(match_mapping, 0),
        Opcode::MatchKeys => top(match_keys, 0),
        Opcode::MatchClass => all(match_class),
        Opcode::CallIntrinsic2 => all(intrinsic_2),
        Opcode::GetAwaitable => all(awaitable),
        Opcode::GetAiter => all(async_iterator),
        Opcode::GetAnext => top(async_next, 0),
        Opcode::RaiseVarargs if arg > 0 => all(raise),
        Opcode::PopExcept => all(end_handling),
        Opcode::CheckExcMatch => top(match_exception, 1),
        Opcode::WithExceptStart => top(call_exit, 0),
        Opcode::CallIntrinsic1 if Intrinsic1::from_arg(arg) != Some(Intrinsic1::StopIterationError) => all(intrinsic_1),
        _ => return None,
    })
}

impl<'s> Context<'s> {
    #[inline(always)]
    pub fn without_frame(arg: u32, second: &'s Cell<Word>) -> Self {
        Self { fp: None, arg, origin: Origin::Fresh, second: Some(second) }
    }

    /// Gives compiled code a second result, owned.
    pub fn give_second(&self, word: Word) {
        self.second.inspect(|second| second.set(word));
    }

    fn fp(&self) -> Fp {
        self.fp.expect("only routines that need no frame run without one")
    }

    fn name<'a>(&self) -> &'a Ref<Str> {
        let name = self.fp().code().names.items()[self.arg as usize].downcast();
        name.expect("a code object's names are strings")
    }

    fn namespace(&self) -> Value {
        self.fp().get(Reg::NAMESPACE).retained().owned()
    }

    fn cell<'a>(&self, vm: &Vm) -> PyResult<&'a ClosureCell> {
        self.fp().locals().get(self.arg as usize).downcast().ok_or_else(|| self.unbound(vm))
    }

    fn unbound(&self, vm: &Vm) -> Raised {
        moves::unbound(vm, self.fp(), self.arg as usize)
    }

    /// Raises an exception that is already on its way, without another traceback entry.
    fn raise_again(&mut self, vm: &Vm, exception: &Value, offset: Option<u32>) -> PyResult {
        let exception = expect::<Exception>(vm, exception)?.clone();
        self.origin = Origin::Again(offset);
        Err(vm.restore_exception(exception))
    }
}

/// An operand whose type the compiler guarantees, though handmade bytecode may not.
#[inline]
pub(super) fn expect<'a, T: Payload>(vm: &Vm, operand: &'a Value) -> PyResult<&'a Ref<T>> {
    operand.downcast().ok_or_else(|| vm.system_error(format!("bad bytecode: expected {}", T::def().name)))
}

fn last(operands: &[Value]) -> &Value {
    &operands[operands.len() - 1]
}

pub(super) fn done(result: PyResult<()>) -> PyResult {
    result.map(|()| Value::NONE)
}

mod flow;
mod names;
mod values;

pub(super) use flow::*;
pub(super) use names::*;
pub(super) use values::*;
