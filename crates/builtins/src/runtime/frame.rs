//! Frames and tracebacks.

use keelback_core::objects::{Frame, Generator, Traceback};
use keelback_core::prelude::*;

use super::assigned_flag;
use super::locals::live_locals;
use super::observers::set_line;
use super::observers::tracing::trace_opcodes;

#[methods(Frame)]
pub mod methods {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Frame>) -> PyResult<String> {
        let (id, file) = (this.as_value().id(), vm.repr(this.code().filename.get().as_value())?);
        Ok(format!("<frame at {id:#x}, file {file}, line {}, code {}>", this.line().unwrap_or(-1), this.code().name))
    }

    /// The frame of the caller.
    #[getter]
    fn f_back(vm: &Vm, this: &Frame) -> Option<Ref<Frame>> {
        this.back(vm)
    }

    /// The code that it runs.
    #[getter]
    fn f_code(this: &Frame) -> &Ref<Code> {
        this.code()
    }

    /// The global names that it sees.
    #[getter]
    fn f_globals(this: &Frame) -> &Ref<Dict> {
        this.globals()
    }

    /// The built-in names that it sees.
    #[getter]
    fn f_builtins(this: &Frame) -> &Value {
        this.builtins()
    }

    /// A mapping of its local names. Writing to it changes the variables.
    #[getter]
    fn f_locals(vm: &Vm, this: &Ref<Frame>) -> Value {
        live_locals(vm, this)
    }

    /// The offset of the last instruction that it began.
    #[getter]
    fn f_lasti(this: &Frame) -> i32 {
        this.lasti()
    }

    /// The line that it is at.
    #[getter]
    fn f_lineno(this: &Frame) -> Option<i32> {
        this.line()
    }

    #[setter]
    fn set_f_lineno(vm: &Vm, this: &Frame, line: &Value) -> PyResult<()> {
        set_line(vm, this, line)
    }

    /// The generator or coroutine that owns it.
    #[getter]
    fn f_generator(this: &Frame) -> Option<Ref<Generator>> {
        this.generator()
    }

    /// Its trace function.
    #[getter]
    fn f_trace(this: &Frame) -> Option<Value> {
        this.trace.get()
    }

    #[setter]
    fn set_f_trace(this: &Frame, function: Option<&Value>) {
        this.trace.set(function.and_then(Value::some).cloned());
    }

    #[getter]
    fn f_trace_lines(this: &Frame) -> bool {
        this.trace_lines.get()
    }

    #[setter]
    fn set_f_trace_lines(vm: &Vm, this: &Frame, value: Option<&Value>) -> PyResult<()> {
        assigned_flag(vm, value).map(|flag| this.trace_lines.set(flag))
    }

    /// Whether the trace function hears of each instruction.
    #[getter]
    fn f_trace_opcodes(this: &Frame) -> bool {
        this.trace_opcodes.get()
    }

    #[setter]
    fn set_f_trace_opcodes(vm: &Vm, this: &Frame, value: Option<&Value>) -> PyResult<()> {
        assigned_flag(vm, value).map(|flag| trace_opcodes(vm, this, flag))
    }

    /// Drop the frame's references to its local variables.
    #[method]
    fn clear(vm: &Vm, this: &Frame) -> PyResult<()> {
        this.clear_variables(vm)
    }
}

#[methods(Traceback)]
pub mod traceback {
    #[new("tb_next, tb_frame, tb_lasti, tb_lineno")]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        next: &Value,
        frame: &Ref<Frame>,
        lasti: i32,
        line: i32,
    ) -> PyResult<Ref<Traceback>> {
        let complaint = || format!("expected traceback object or None, got '{}'", vm.type_name(next));
        let next = next.some().map(|next| next.downcast().cloned().ok_or_else(|| vm.type_error(complaint())));
        let chosen_line = (line != -1).then_some(line);
        Ok(vm.alloc(Traceback { next: next.transpose()?.into(), frame: frame.clone(), lasti, chosen_line }))
    }

    /// The next entry, towards where the exception was raised.
    #[getter]
    fn tb_next(this: &Traceback) -> Option<Ref<Traceback>> {
        this.next.get()
    }

    #[setter]
    fn set_tb_next(vm: &Vm, this: &Ref<Traceback>, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete tb_next attribute"))?;
        let next = value.downcast::<Traceback>().cloned();
        if next.is_none() && !value.is_none() {
            return Err(vm.type_error(format!("expected traceback object, got '{}'", vm.type_name(value))));
        }
        if std::iter::successors(next.clone(), |entry| entry.next.get()).any(|entry| entry.is(this)) {
            return Err(vm.value_error("traceback loop detected"));
        }
        this.next.set(next);
        Ok(())
    }

    #[member]
    fn tb_frame(this: &Traceback) -> &Ref<Frame> {
        this.frame.make_real();
        &this.frame
    }

    #[member]
    fn tb_lasti(this: &Traceback) -> i32 {
        this.lasti
    }

    #[getter]
    fn tb_lineno(this: &Traceback) -> Option<i32> {
        this.line()
    }

    #[method]
    fn __dir__(vm: &Vm, _this: &Value) -> Vec<Value> {
        ["tb_frame", "tb_next", "tb_lasti", "tb_lineno"].map(|name| name.into_value(vm)).into()
    }
}
