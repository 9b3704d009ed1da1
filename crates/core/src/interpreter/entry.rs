//! Starting frames, from the interpreter and from native code.

use std::sync::atomic::Ordering::Relaxed;

use super::bind::bind;
use super::dispatch::{Handler, Resume, TO_NATIVE, run};
use super::op::Reg;
use super::stack::{Fp, Window};
use super::unwind::unwind;
use crate::value::Word;
use crate::{Args, Code, CodeFlags, Function, PyResult, Ref, Value, Vm};

/// How many locals a call clears without asking whether they exist. A frame with more clears the rest itself.
pub(super) const CLEARED_BLINDLY: usize = 4;

impl Function {
    /// The code, for use before anything else can run.
    #[inline(always)]
    pub(super) fn current_code<'a>(&self) -> &'a Code {
        // SAFETY: the borrow of the field ends at once, and `set_code` keeps the code alive for frames that run it.
        unsafe { self.code.peek() }.as_value().word().payload()
    }
}

/// Whether a frame can start with no more ado.
#[inline(always)]
pub(super) fn has_room(vm: &Vm, callee: Fp) -> bool {
    !cfg!(feature = "stress") && callee.address() < vm.stack_limit.load(Relaxed) && vm.thread.frames_left.get() > 0
}

/// Lowers the code if need be, and checks both limits on depth.
#[inline(always)]
pub(super) fn make_room(vm: &Vm, locals: Window, code: &Code) -> PyResult<()> {
    code.executable.ensure_lowered(vm, code)?;
    let fits = Fp::after(locals, code.executable.locals()).address() < vm.stack_end();
    if fits && vm.thread.frames_left.get() > 0 { Ok(()) } else { Err(vm.too_deep()) }
}

/// Starts a frame whose first `filled` locals are in place. It takes over the reference to `function`.
#[inline(always)]
pub(super) fn enter(
    vm: &Vm,
    caller: Option<Fp>,
    locals: Window,
    filled: usize,
    function: Word,
    code: &Code,
    then: Handler,
) -> Resume {
    let fp = Fp::after(locals, code.executable.locals());
    open_frame(vm, caller, fp, locals.skip(filled), function, code, then);
    Resume(code.executable.entry(), fp)
}

/// `enter`, for a caller that knows where the header goes and where the locals that are no parameters begin.
#[inline(always)]
pub(super) fn open_frame(
    vm: &Vm,
    caller: Option<Fp>,
    fp: Fp,
    unfilled: Window,
    function: Word,
    code: &Code,
    then: Handler,
) {
    unfilled.clear::<CLEARED_BLINDLY>();
    fp.link(caller, then, function, code);
    vm.thread.frames_left.set(vm.thread.frames_left.get() - 1);
}

/// Starts a frame above everything on the stack, with its own references to the arguments.
#[inline(always)]
pub(super) fn push_frame(
    vm: &Vm,
    caller: Option<Fp>,
    function: Word,
    receiver: Option<&Value>,
    args: Args,
    then: Handler,
) -> PyResult<Resume> {
    push_frame_with(
        vm,
        caller,
        function,
        then,
        #[inline(always)]
        |function, code, locals| bind(vm, function, code, receiver, args, locals),
    )
}

/// `push_frame`, with a step that fills the parameters as `bind` does.
#[inline(always)]
pub(super) fn push_frame_with(
    vm: &Vm,
    caller: Option<Fp>,
    function: Word,
    then: Handler,
    fill: impl FnOnce(&Function, &Code, Window) -> PyResult<usize>,
) -> PyResult<Resume> {
    let payload: &Function = function.payload();
    let (locals, code) = (free_registers(vm, caller)?, payload.current_code());
    make_room(vm, locals, code)?;
    let filled = fill(payload, code, locals)?;
    let start = enter(vm, caller, locals, filled, function.retained(), code, then);
    if !code.flags.contains(CodeFlags::OPTIMIZED) {
        // Python 2's class bodies are called like functions, and fill a dict of their own.
        let namespace = if code.flags.contains(CodeFlags::NEWLOCALS) { vm.new_dict() } else { payload.globals.clone() };
        start.1.set(Reg::NAMESPACE, Value::from(namespace).into_word());
    }
    Ok(start)
}

#[inline(always)]
pub(super) fn free_registers(vm: &Vm, caller: Option<Fp>) -> PyResult<Window> {
    caller.map(Fp::above).or_else(|| vm.thread.stack.base(vm)).ok_or_else(|| vm.memory_error())
}

/// Calls a special method or a property's function for the instruction under way, without native recursion.
/// The instruction's operands stay as they are until `then` gets the result.
#[inline(always)]
pub(super) fn call_for_instruction<const N: usize>(
    vm: &Vm,
    fp: Fp,
    function: Word,
    args: &[Word; N],
    then: Handler,
) -> Resume {
    #[inline(never)]
    fn with_binding(vm: &Vm, fp: Fp, function: Word, args: &[Word], then: Handler) -> Resume {
        let args = Window(std::ptr::NonNull::from(args).cast()).values(args.len());
        push_frame(vm, Some(fp), function, None, Args::new(args), then).unwrap_or_else(|_| unwind(vm, fp))
    }
    enter_above(vm, fp, function, *args, then).unwrap_or_else(|| with_binding(vm, fp, function, args, then))
}

/// `call_for_instruction`, if the function takes just these arguments and there is room. Handlers can use it.
#[inline(always)]
pub(super) fn enter_above<const N: usize>(
    vm: &Vm,
    fp: Fp,
    function: Word,
    args: [Word; N],
    then: Handler,
) -> Option<Resume> {
    let (locals, code) = (fp.top(), function.payload::<Function>().current_code());
    if !code.executable.takes_exactly(N) || !has_room(vm, Fp::after(locals, code.executable.locals())) {
        return None;
    }
    for (index, argument) in args.iter().enumerate() {
        locals.set(index, argument.retained());
    }
    Some(enter(vm, Some(fp), locals, N, function.retained_object(), code, then))
}

/// Runs a frame that `start` pushes on top of the given caller, with `TO_NATIVE` as its continuation.
#[inline(always)]
pub(super) fn run_nested(vm: &Vm, start: impl FnOnce(Option<Fp>) -> PyResult<Resume>) -> PyResult {
    let caller = vm.thread.frame.get();
    let result = run(vm, start(caller)?);
    vm.thread.frame.set(caller);
    result
}

impl Vm {
    #[inline(always)]
    pub(super) fn before_nesting(&self) -> PyResult<()> {
        self.check_stack(" while calling a Python object")?;
        self.poll()
    }

    pub fn call_function(&self, function: &Ref<Function>, receiver: Option<&Value>, args: Args) -> PyResult {
        self.before_nesting()?;
        run_nested(self, |caller| push_frame(self, caller, function.as_value().word(), receiver, args, TO_NATIVE))
    }

    /// Runs a module, a class body or `exec`'s code, wrapped in a function, with `namespace` as its locals.
    pub fn run_in_namespace(&self, function: &Ref<Function>, namespace: &Value) -> PyResult {
        self.before_nesting()?;
        run_nested(self, |caller| {
            let start = push_frame(self, caller, function.as_value().word(), None, Args::default(), TO_NATIVE)?;
            if !start.1.code().flags.contains(CodeFlags::OPTIMIZED) {
                drop(start.1.replace(Reg::NAMESPACE, namespace.word().retained()).owned());
            }
            Ok(start)
        })
    }
}
