//! Functions, and the cells of their closures.

use keelback_core::CodeFlags;
use keelback_core::objects::ClosureCell;
use keelback_core::ops::holds;
use keelback_core::prelude::*;

use super::{assigned, assigned_or_none, audit};

fn audit_change(vm: &Vm, this: &Ref<Function>, name: &str, value: Option<Value>) -> PyResult<()> {
    let (this, name) = (this.to_value(), name.into_value(vm));
    match value {
        Some(value) => audit(vm, "object.__setattr__", &[this, name, value]),
        None => audit(vm, "object.__delattr__", &[this, name]),
    }
}

fn checked_closure(vm: &Vm, code: &Code, closure: Option<&Value>) -> PyResult<Option<Ref<Tuple>>> {
    let wanted = code.free_count();
    if closure.is_none() && wanted > 0 {
        return Err(vm.type_error("arg 5 (closure) must be tuple"));
    }
    let closure = assigned_or_none::<Tuple>(vm, closure, "arg 5 (closure) must be None or tuple")?;
    let cells = closure.as_ref().map_or(&[][..], |cells| cells.items());
    if cells.len() != wanted {
        return Err(vm.value_error(format!("{} requires closure of length {wanted}, not {}", code.name, cells.len())));
    }
    match cells.iter().find(|cell| !cell.is_a::<ClosureCell>()) {
        Some(other) => Err(vm.type_error(format!("arg 5 (closure) expected cell, found {}", vm.type_name(other)))),
        None => Ok(closure),
    }
}

#[methods(Function)]
pub mod methods {
    #[new("code, globals, name=None, argdefs=None, closure=None, kwdefaults=None")]
    #[expect(clippy::too_many_arguments)]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        code: &Ref<Code>,
        globals: &Ref<Dict>,
        name: Option<&Value>,
        defaults: Option<&Value>,
        closure: Option<&Value>,
        keyword_defaults: Option<&Value>,
    ) -> PyResult<Ref<Function>> {
        let function = vm.new_function(code.clone(), globals);
        if let Some(name) = assigned_or_none(vm, name, "arg 3 (name) must be None or string")? {
            function.name.set(name);
        }
        function.defaults.set(assigned_or_none(vm, defaults, "arg 4 (defaults) must be None or tuple")?);
        function.closure.set(checked_closure(vm, code, closure)?);
        let complaint = "arg 6 (kwdefaults) must be None or dict";
        function.keyword_defaults.set(assigned_or_none(vm, keyword_defaults, complaint)?);
        audit(vm, "function.__new__", &[code.to_value()]).map(|()| function)
    }

    #[call]
    fn call(vm: &Vm, this: &Ref<Function>, args: Args) -> PyResult {
        vm.call_function(this, None, args)
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Value, instance: Option<&Value>, _owner: &Value) -> Value {
        instance.map_or_else(|| this.clone(), |instance| vm.bind_method(this.clone(), instance.clone()))
    }

    #[slot(repr)]
    fn repr(this: &Ref<Function>) -> String {
        format!("<function {} at {:#x}>", this.qualname.get(), this.as_value().id())
    }

    #[getter]
    fn __code__(vm: &Vm, this: &Ref<Function>) -> PyResult<Ref<Code>> {
        audit(vm, "object.__getattr__", &[this.to_value(), name!(vm, "__code__").to_value()]).map(|()| this.code())
    }

    #[setter(name = "__code__")]
    fn set_code(vm: &Vm, this: &Ref<Function>, value: Option<&Value>) -> PyResult<()> {
        let code = assigned::<Code>(vm, value, "__code__ must be set to a code object")?;
        audit_change(vm, this, "__code__", value.cloned())?;
        let (cells, free) = (this.closure.get().map_or(0, |cells| cells.len()), code.free_count());
        if cells != free {
            let name = this.name.get();
            return Err(vm.value_error(format!("{name}() requires a code object with {cells} free vars, not {free}")));
        }
        if (code.flags ^ this.code().flags).intersects(CodeFlags::RESUMABLE) {
            let message = "Assigning a code object of non-matching type is deprecated (e.g., from a generator to a \
                           plain function)";
            vm.warn::<exc::DeprecationWarning>(message, 1)?;
        }
        this.set_code(vm, code);
        Ok(())
    }

    #[getter]
    fn __defaults__(this: &Function) -> Option<Ref<Tuple>> {
        this.defaults.get()
    }

    #[setter(name = "__defaults__")]
    fn set_defaults(vm: &Vm, this: &Ref<Function>, value: Option<&Value>) -> PyResult<()> {
        let defaults = assigned_or_none(vm, value, "__defaults__ must be set to a tuple object")?;
        audit_change(vm, this, "__defaults__", value.and_then(Value::some).cloned())?;
        vm.distrust(&this.code());
        this.defaults.set(defaults);
        Ok(())
    }

    #[getter]
    fn __kwdefaults__(this: &Function) -> Option<Ref<Dict>> {
        this.keyword_defaults.get()
    }

    #[setter(name = "__kwdefaults__")]
    fn set_keyword_defaults(vm: &Vm, this: &Ref<Function>, value: Option<&Value>) -> PyResult<()> {
        let defaults = assigned_or_none(vm, value, "__kwdefaults__ must be set to a dict object")?;
        audit_change(vm, this, "__kwdefaults__", value.and_then(Value::some).cloned())?;
        vm.distrust(&this.code());
        this.keyword_defaults.set(defaults);
        Ok(())
    }

    #[getter]
    fn __name__(this: &Function) -> Ref<Str> {
        this.name.get()
    }

    #[setter(name = "__name__")]
    fn set_name(vm: &Vm, this: &Function, value: Option<&Value>) -> PyResult<()> {
        assigned(vm, value, "__name__ must be set to a string object").map(|name| this.name.set(name))
    }

    #[getter]
    fn __qualname__(this: &Function) -> Ref<Str> {
        this.qualname.get()
    }

    #[setter(name = "__qualname__")]
    fn set_qualname(vm: &Vm, this: &Function, value: Option<&Value>) -> PyResult<()> {
        assigned(vm, value, "__qualname__ must be set to a string object").map(|name| this.qualname.set(name))
    }

    #[getter]
    fn __module__(this: &Function) -> Value {
        this.module.get()
    }

    #[setter(name = "__module__")]
    fn set_module(this: &Function, value: Option<&Value>) {
        this.module.set(value.cloned().unwrap_or_default());
    }

    #[getter]
    fn __doc__(this: &Function) -> Value {
        this.doc.get()
    }

    #[setter(name = "__doc__")]
    fn set_doc(this: &Function, value: Option<&Value>) {
        this.doc.set(value.cloned().unwrap_or_default());
    }

    #[member]
    fn __globals__(this: &Function) -> &Ref<Dict> {
        &this.globals
    }

    #[member]
    fn __builtins__(this: &Function) -> &Value {
        &this.builtins
    }

    #[member]
    fn __closure__(this: &Function) -> Option<Ref<Tuple>> {
        this.closure.get()
    }

    /// The function that computes the annotations.
    #[getter]
    fn __annotate__(this: &Function) -> Option<Value> {
        this.annotate.get()
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(vm: &Vm, this: &Function, value: Option<&Value>) -> PyResult<()> {
        let annotate = value.ok_or_else(|| vm.type_error("__annotate__ cannot be deleted"))?.some();
        if let Some(annotate) = annotate {
            if !vm.is_callable(annotate) {
                return Err(vm.type_error("__annotate__ must be callable or None"));
            }
            this.annotations.set(None);
        }
        this.annotate.set(annotate.cloned());
        Ok(())
    }

    /// The annotations, computed on first use.
    #[getter]
    fn __annotations__(vm: &Vm, this: &Function) -> PyResult {
        let annotations = match (this.annotations.get(), this.annotate.get().filter(|it| vm.is_callable(it))) {
            (Some(known), _) => match known.downcast_exact::<Tuple>() {
                // `SET_FUNCTION_ATTRIBUTE` gives names and values in turn.
                Some(flat) => {
                    let dict = vm.new_dict();
                    flat.items()
                        .as_chunks()
                        .0
                        .iter()
                        .try_for_each(|[name, value]| dict.set(vm, name, value.clone()))?;
                    dict.into()
                }
                None => return Ok(known),
            },
            (None, Some(annotate)) => vm.call(&annotate, &[Value::small(1)])?,
            (None, None) => vm.new_dict().into(),
        };
        if !annotations.is_a::<Dict>() {
            return Err(
                vm.type_error(format!("__annotate__ returned non-dict of type '{}'", vm.type_name(&annotations)))
            );
        }
        this.annotations.set(Some(annotations.clone()));
        Ok(annotations)
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(vm: &Vm, this: &Function, value: Option<&Value>) -> PyResult<()> {
        let annotations = assigned_or_none::<Dict>(vm, value, "__annotations__ must be set to a dict object")?;
        this.annotations.set(annotations.map(Value::from));
        this.annotate.set(None);
        Ok(())
    }

    /// The type parameters of a generic function.
    #[getter]
    fn __type_params__(vm: &Vm, this: &Function) -> Value {
        this.type_params.get().unwrap_or_else(|| vm.empty_tuple().to_value())
    }

    #[setter(name = "__type_params__")]
    fn set_type_params(vm: &Vm, this: &Function, value: Option<&Value>) -> PyResult<()> {
        this.type_params.set(Some(assigned::<Tuple>(vm, value, "__type_params__ must be set to a tuple")?.into()));
        Ok(())
    }
}

#[methods(ClosureCell)]
pub mod cell {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, contents: Option<Value>) -> Ref<ClosureCell> {
        vm.alloc(ClosureCell { contents: contents.into() })
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<ClosureCell>) -> String {
        let contents = this.contents.get().map(|value| format!("{} object at {:#x}", vm.type_name(&value), value.id()));
        format!("<cell at {:#x}: {}>", this.as_value().id(), contents.as_deref().unwrap_or("empty"))
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &ClosureCell, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<ClosureCell>() else { return Ok(Value::NOT_IMPLEMENTED) };
        match (this.contents.get(), other.contents.get()) {
            (Some(ours), Some(theirs)) => vm.compare(op, &ours, &theirs),
            (ours, theirs) => Ok(holds(op, Some(ours.is_some().cmp(&theirs.is_some()))).into()),
        }
    }

    #[getter]
    fn cell_contents(vm: &Vm, this: &ClosureCell) -> PyResult {
        this.contents.get().ok_or_else(|| vm.value_error("Cell is empty"))
    }

    #[setter]
    fn set_cell_contents(this: &ClosureCell, value: Option<&Value>) {
        this.contents.set(value.cloned());
    }
}
