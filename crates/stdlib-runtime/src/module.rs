//! The methods of `module`.

use std::slice::from_ref;

use keelback_builtins::runtime::shadowing_advice;
use keelback_core::prelude::*;

use crate::import::{bootstrap_call, is_initialising};

fn namespace(vm: &Vm, module: &Value) -> PyResult<Ref<Dict>> {
    let dict = vm.get_attr(module, name!(vm, "__dict__"))?;
    dict.into_ref().map_err(|_| vm.type_error("<module>.__dict__ is not a dictionary"))
}

fn file_of(vm: &Vm, spec: &Value) -> PyResult<Option<Ref<Str>>> {
    match vm.find_attr(spec, name!(vm, "has_location"))? {
        Some(has_location) if vm.is_true(&has_location)? => {
            Ok(vm.find_attr(spec, name!(vm, "origin"))?.and_then(|origin| origin.into_ref().ok()))
        }
        _ => Ok(None),
    }
}

/// Says that an attribute is missing, and why that may be.
fn explain_absence(vm: &Vm, module: &Module, attribute: &Ref<Str>) -> PyResult<String> {
    let Some(Ok(name)) = module.dict().get_str(name!(vm, "__name__")).map(Value::into_ref::<Str>) else {
        return Ok(format!("module has no attribute '{attribute}'"));
    };
    let plain = format!("module '{name}' has no attribute '{attribute}'");
    let Some(spec) = module.dict().get_str(name!(vm, "__spec__")) else { return Ok(plain) };
    let (file, is_running) = (file_of(vm, &spec)?, is_initialising(vm, &spec)?);
    if let Some(file) = &file
        && let Some(advice) = shadowing_advice(vm, &name, file, is_running)?
    {
        return Ok(format!("{plain} {advice}"));
    }
    let circular = "(most likely due to a circular import)";
    if is_running {
        let place = file.map(|file| format!(" from '{file}'")).unwrap_or_default();
        return Ok(format!("partially initialized module '{name}'{place} has no attribute '{attribute}' {circular}"));
    }
    Ok(match vm.find_attr(&spec, name!(vm, "_uninitialized_submodules"))? {
        Some(loading) if vm.contains(&loading, attribute.as_value())? => {
            format!("cannot access submodule '{attribute}' of module '{name}' {circular}")
        }
        _ => plain,
    })
}

#[methods(Module)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<Module>> {
        vm.empty_module(class)
    }

    #[init("name, doc=None")]
    fn init(vm: &Vm, this: &Module, name: &Ref<Str>, doc: Value) {
        this.initialise(vm, name, doc);
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult {
        bootstrap_call(vm, name!(vm, "_module_repr"), from_ref(this))
    }

    #[slot(getattribute)]
    fn getattribute(vm: &Vm, this: &Ref<Module>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        if let Some(found) = vm.catch::<exc::AttributeError, _>(vm.generic_get_attr(this.as_value(), name))?.flatten() {
            return Ok(Some(found));
        }
        match this.dict().get_str(name!(vm, "__getattr__")) {
            Some(fallback) => vm.call(&fallback, from_ref(name.as_value())).map(Some),
            None => Err(vm.attribute_error(explain_absence(vm, this, name)?)),
        }
    }

    /// The names in the module, or what its own `__dir__` gives.
    #[method(name = "__dir__")]
    fn dir(vm: &Vm, this: &Value) -> PyResult {
        let dict = namespace(vm, this)?;
        match dict.get_str(name!(vm, "__dir__")) {
            Some(chosen) => vm.call(&chosen, &[]),
            None => Ok(vm.list(dict.iter().map(|(name, _)| name).collect()).into()),
        }
    }

    #[getter(name = "__annotate__")]
    fn annotate(vm: &Vm, this: &Value) -> PyResult {
        let (dict, key) = (namespace(vm, this)?, name!(vm, "__annotate__"));
        Ok(dict.get_str(key).unwrap_or_else(|| {
            dict.set_str(key, Value::NONE);
            Value::NONE
        }))
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("cannot delete __annotate__ attribute"))?;
        if !value.is_none() && !vm.is_callable(value) {
            return Err(vm.type_error("__annotate__ must be callable or None"));
        }
        let dict = namespace(vm, this)?;
        dict.set_str(name!(vm, "__annotate__"), value.clone());
        if !value.is_none() {
            dict.remove_str(name!(vm, "__annotations__"));
        }
        Ok(())
    }

    #[getter(name = "__annotations__")]
    fn annotations(vm: &Vm, this: &Value) -> PyResult {
        let (dict, key) = (namespace(vm, this)?, name!(vm, "__annotations__"));
        if let Some(known) = dict.get_str(key) {
            return Ok(known);
        }
        // A module that is still running may have more to come.
        let is_final = !is_initialising(vm, &dict.get_str(name!(vm, "__spec__")).unwrap_or_default())?;
        let annotations = match dict.get_str(name!(vm, "__annotate__")).filter(|annotate| vm.is_callable(annotate)) {
            Some(annotate) => vm.call(&annotate, &[Value::small(1)])?,
            None => vm.new_dict().into(),
        };
        if !annotations.is_a::<Dict>() {
            return Err(
                vm.type_error(format!("__annotate__ returned non-dict of type '{}'", vm.type_name(&annotations)))
            );
        }
        if is_final {
            dict.set_str(key, annotations.clone());
        }
        Ok(annotations)
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let (dict, key) = (namespace(vm, this)?, name!(vm, "__annotations__"));
        match value {
            Some(value) => dict.set_str(key, value.clone()),
            None => drop(dict.remove_str(key).ok_or_else(|| vm.attribute_error(key))?),
        }
        dict.remove_str(name!(vm, "__annotate__"));
        Ok(())
    }
}
