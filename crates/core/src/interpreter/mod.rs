//! The interpreter.
#![allow(unused)]

use std::cell::Cell;

use crate::object::Header;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct Fp;
#[derive(Default)]
pub(crate) struct Stack;
impl Stack {
    pub fn end(&self) -> usize {
        1
    }
    pub fn swap(&self, _: &Self) {}
}
#[derive(Default)]
pub(crate) struct Executable;
pub(crate) fn needs_finalizer(_: &Header) -> bool {
    true
}

#[class("frame")]
#[derive(Trace)]
pub struct Frame {
    code: Ref<Code>,
    function: Ref<Function>,
    pub trace: Field<Option<Value>>,
    pub trace_lines: Cell<bool>,
    pub trace_opcodes: Cell<bool>,
    /// Names stored through `f_locals` that are no variables of the code.
    pub extra_locals: Field<Option<Ref<Dict>>>,
}

impl Frame {
    pub fn code(&self) -> &Ref<Code> {
        &self.code
    }
    pub fn globals(&self) -> &Ref<Dict> {
        &self.function.globals
    }
    pub fn builtins(&self) -> &Value {
        &self.function.builtins
    }
    /// The mapping that a module, a class body or `exec` keeps its names in. Functions have none.
    pub fn namespace(&self) -> Option<Value> {
        None
    }
    pub fn back(&self, vm: &Vm) -> Option<Ref<Self>> {
        None
    }
    /// In bytes; -1 before the first instruction.
    pub fn lasti(&self) -> i32 {
        0
    }
    pub fn line(&self) -> Option<i32> {
        None
    }
    /// The value of the variable with this index in `code.variables()`, looking through its cell.
    pub fn variable(&self, index: usize) -> Option<Value> {
        None
    }
    pub fn set_variable(&self, index: usize, value: Value) {}
    pub fn generator(&self) -> Option<Ref<Generator>> {
        None
    }
    /// `frame.clear()`.
    pub fn clear_variables(&self, vm: &Vm) -> PyResult<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum GeneratorState {
    Created,
    Suspended,
    Running,
    Finished,
}

pub enum Step {
    Yield(Value),
    Return(Value),
}

#[class("generator", core = Generator, weakrefs)]
#[derive(Trace)]
pub struct Generator {
    code: Ref<Code>,
    pub name: Field<Ref<Str>>,
    pub qualname: Field<Ref<Str>>,
    /// A coroutine's `cr_origin`, or an asynchronous generator's finaliser hook.
    pub companion: Field<Option<Value>>,
    /// For asynchronous generators: the hooks have been called; it is closed; an `asend` or `athrow` is under way.
    pub is_hooked: Cell<bool>,
    pub is_closed: Cell<bool>,
    pub is_awaited: Cell<bool>,
}
#[class("coroutine", core = Coroutine, payload = Generator, weakrefs)]
pub struct Coroutine;
#[class("async_generator", payload = Generator, weakrefs)]
pub struct AsyncGenerator;
/// What an asynchronous generator yields, as opposed to what it passes on from an `await`.
#[class("async_generator_wrapped_value")]
#[derive(Trace)]
pub struct AsyncYield(pub Value);

impl Generator {
    pub fn code(&self) -> &Ref<Code> {
        &self.code
    }
    pub fn state(&self) -> GeneratorState {
        GeneratorState::Finished
    }
    /// What it is delegating to with `yield from` or `await`.
    pub fn delegate(&self) -> Option<Value> {
        None
    }
}

impl Ref<Generator> {
    pub fn frame(&self, vm: &Vm) -> Option<Ref<Frame>> {
        None
    }
    /// Checks the state with CPython's errors. A finished generator returns `None`.
    pub fn send(&self, vm: &Vm, value: Value) -> PyResult<Step> {
        Err(vm.system_error(""))
    }
    /// Raises `exception` where it is suspended, without asking its delegate.
    pub fn raise_inside(&self, vm: &Vm, exception: Ref<Exception>) -> PyResult<Step> {
        Err(vm.system_error(""))
    }
    /// Runs `work`, which throws into or closes the delegate, with this generator marked as running.
    pub fn while_running<R>(&self, vm: &Vm, work: impl FnOnce() -> R) -> R {
        work()
    }
    /// Finishes it without running it.
    pub fn abandon(&self, vm: &Vm) {}
}

impl Vm {
    pub fn call_function(&self, function: &Ref<Function>, receiver: Option<&Value>, args: Args) -> PyResult {
        Err(self.system_error(""))
    }
    /// Runs a module, a class body or `exec`'s code, wrapped in a function, with `namespace` as its locals.
    pub fn run_in_namespace(&self, function: &Ref<Function>, namespace: &Value) -> PyResult {
        Err(self.system_error(""))
    }
    pub fn current_frame(&self) -> Option<Ref<Frame>> {
        None
    }
    pub fn current_globals(&self) -> Option<Ref<Dict>> {
        None
    }
    pub fn current_code(&self) -> Option<Ref<Code>> {
        None
    }
    pub fn current_builtins(&self) -> Value {
        self.builtins().dict().to_value()
    }
    pub(crate) fn pin_frames_running(&self, code: &Ref<Code>) {}
    /// `iterator.send(value)` as `yield from` does it, for generators and anything else.
    pub fn send_into(&self, iterator: &Value, value: Value) -> PyResult<Step> {
        Err(self.system_error(""))
    }
    /// The iterator that `await value` drives.
    pub fn awaitable_iterator(&self, value: &Value) -> PyResult {
        Err(self.system_error(""))
    }
    /// Raises `StopIteration` carrying a generator's result.
    pub fn stop_iteration(&self, value: Value) -> Raised {
        self.system_error("")
    }
}
