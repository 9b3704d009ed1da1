//! Closures as Python functions.

use keelback_core::native::{NativeDef, receiver};
use keelback_core::{PyResult, Raised, Value, Vm};

use super::adapter::guarded;
use super::class::Hosted;
use crate::{FromPython, IntoPython, Trace, class};

/// A closure that [`Interpreter::function`](crate::Interpreter::function) takes.
#[diagnostic::on_unimplemented(
    message = "this cannot be a Python function",
    note = "it must be `Fn + Send + 'static`, with up to eight `FromPython` parameters (`String`, not `&str`) and an `IntoPython` result"
)]
pub trait HostFunction<Parameters>: Send + 'static {
    #[doc(hidden)]
    fn invoke(&self, vm: &Vm, arguments: &[Value]) -> PyResult;
}

type Erased = Box<dyn Fn(&Vm, &[Value]) -> PyResult + Send>;

#[class("keelback.Closure")]
#[derive(Trace)]
struct Closure(#[trace(skip)] Erased);

pub(super) fn wrap<Parameters>(vm: &Vm, function: impl HostFunction<Parameters>) -> Value {
    static CALL: NativeDef = NativeDef {
        name: "host_function",
        doc: "A function of the host's.",
        text_signature: "($module, /, *args)",
        call: |vm, this, args| {
            let closure = receiver::<&Hosted<Closure>>(vm, this)?.borrow(vm)?;
            (closure.0)(vm, args.reject_keywords(vm, "host_function")?)
        },
    };
    let closure = Closure(Box::new(move |vm, arguments| guarded(vm, || function.invoke(vm, arguments))));
    vm.native_function(&CALL, vm.alloc(Hosted::new(vm, Some(closure))).into()).into()
}

#[cold]
fn wrong_count(vm: &Vm, wanted: usize, given: usize) -> Raised {
    vm.type_error(format!(
        "host_function() takes {wanted} argument{} ({given} given)",
        if wanted == 1 { "" } else { "s" }
    ))
}

#[inline(always)]
fn argument<T: FromPython>(vm: &Vm, arguments: &[Value], index: usize, wanted: usize) -> PyResult<T> {
    match arguments.get(index) {
        Some(value) => T::from_value(vm, value),
        None => T::absent().ok_or_else(|| wrong_count(vm, wanted, arguments.len())),
    }
}

macro_rules! functions {
    ($($count:literal: $($parameter:ident $index:literal)*;)*) => {$(
        impl<Function, Output, $($parameter: FromPython),*> HostFunction<($($parameter,)*)> for Function
        where
            Function: Fn($($parameter),*) -> Output + Send + 'static,
            Output: IntoPython,
        {
            #[inline(always)]
            fn invoke(&self, vm: &Vm, arguments: &[Value]) -> PyResult {
                if arguments.len() > $count {
                    return Err(wrong_count(vm, $count, arguments.len()));
                }
                self($(argument::<$parameter>(vm, arguments, $index, $count)?),*).into_value(vm)
            }
        }
    )*};
}

functions! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
    7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    8: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}
