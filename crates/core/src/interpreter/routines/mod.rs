//! The instructions that need no handler of their own. Each is a function of the top of CPython's stack.

use keelback_bytecode::{Conversion, FunctionAttribute, Intrinsic1, Intrinsic2};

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
use crate::{Str, Tuple, Value, Vm, Wtf8Buf, exc, name};

pub(super) struct Context {
    fp: Fp,
    arg: u32,
    origin: Origin,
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
    let mut context = Context { fp, arg: ip.read::<u64>(1) as u32, origin: Origin::Fresh };
    let Ok(result) = ip.read::<Routine>(0)(vm, &mut context, operands.values(count)) else {
        return unwind_from(vm, fp, context.origin);
    };
    operands.skip(kept).release(count - kept);
    deliver(vm, ip, fp, result, ip.after(2))
}

impl Context {
    fn name<'a>(&self) -> &'a Ref<Str> {
        let name = self.fp.code().names.items()[self.arg as usize].downcast();
        name.expect("a code object's names are strings")
    }

    fn namespace(&self) -> Value {
        self.fp.get(Reg::NAMESPACE).retained().owned()
    }

    fn cell<'a>(&self, vm: &Vm) -> PyResult<&'a ClosureCell> {
        self.fp.locals().get(self.arg as usize).downcast().ok_or_else(|| self.unbound(vm))
    }

    fn unbound(&self, vm: &Vm) -> Raised {
        moves::unbound(vm, self.fp, self.arg as usize)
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

fn done(result: PyResult<()>) -> PyResult {
    result.map(|()| Value::NONE)
}

mod flow;
mod names;
mod values;

pub(super) use flow::*;
pub(super) use names::*;
pub(super) use values::*;
