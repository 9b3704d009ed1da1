//! How a class's dict comes to differ from the namespace that its body ran in.

use keelback_core::objects::{ClassMethod, ClosureCell, StaticMethod};
use keelback_core::prelude::*;

pub fn copy(vm: &Vm, namespace: &Ref<Dict>) -> PyResult<Ref<Dict>> {
    let dict = vm.new_dict();
    dict.update(vm, namespace.as_value())?;
    Ok(dict)
}

pub fn check_name(vm: &Vm, name: &Str) -> PyResult<()> {
    if name.to_utf8(vm)?.contains('\0') {
        return Err(vm.value_error("type name must not contain null characters"));
    }
    Ok(())
}

/// Makes the changes that need no class yet, and takes out `__qualname__`.
pub fn adapt(vm: &Vm, dict: &Dict) -> PyResult<Option<Ref<Str>>> {
    if dict.get_str(name!(vm, "__module__")).is_none()
        && let Some(module) = vm.current_globals().and_then(|globals| globals.get_str(name!(vm, "__name__")))
    {
        dict.set_str(name!(vm, "__module__"), module);
    }
    let qualname = dict.remove_str(name!(vm, "__qualname__")).map(Value::into_ref).transpose();
    let qualname = qualname
        .map_err(|other| vm.type_error(format!("type __qualname__ must be a str, not {}", vm.type_name(&other))))?;
    if let Some(Ok(doc)) = dict.get_str(name!(vm, "__doc__")).map(Value::into_ref::<Str>) {
        doc.to_utf8(vm)?;
    }
    let function = |name| dict.get_str(name).filter(Value::is_a::<Function>).map(Field::new);
    if let Some(function) = function(name!(vm, "__new__")) {
        dict.set_str(name!(vm, "__new__"), vm.alloc(StaticMethod { function }).into());
    }
    for name in [name!(vm, "__init_subclass__"), name!(vm, "__class_getitem__")] {
        if let Some(function) = function(name) {
            dict.set_str(name, vm.alloc(ClassMethod { function }).into());
        }
    }
    Ok(qualname)
}

/// Gives methods their `__class__`, and annotations the class's dict in place of the namespace.
pub fn fill_cells(vm: &Vm, class: &Ref<Class>) -> PyResult<()> {
    let dict = class.dict();
    for (name, contents) in
        [(name!(vm, "__classcell__"), class.as_value()), (name!(vm, "__classdictcell__"), dict.as_value())]
    {
        let Some(cell) = dict.remove_str(name) else { continue };
        let Some(cell) = cell.downcast::<ClosureCell>() else {
            let kind = vm.repr(vm.type_of(&cell).as_value())?;
            return Err(vm.type_error(format!("{name} must be a nonlocal cell, not {kind}")));
        };
        cell.contents.set(Some(contents.clone()));
    }
    Ok(())
}

pub fn set_default(dict: &Dict, name: &Ref<Str>, value: Value) {
    if dict.get_str(name).is_none() {
        dict.set_str(name, value);
    }
}

/// A docstring is never inherited, and nor is a hash that might disagree with the class's own `__eq__`.
pub fn add_defaults(vm: &Vm, class: &Class) {
    let dict = class.dict();
    set_default(dict, name!(vm, "__doc__"), Value::NONE);
    if dict.get_str(vm.slot_name(Slot::Eq)).is_some() {
        set_default(dict, vm.slot_name(Slot::Hash), Value::NONE);
    }
}
