//! `from module import name` and `from module import *`, once the module is there.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use crate::runtime::{import_error, imported_module, joined};

fn text_attribute(vm: &Vm, object: &Value, name: &Ref<Str>) -> PyResult<Option<Ref<Str>>> {
    Ok(vm.find_attr(object, name)?.and_then(|value| value.into_ref().ok()))
}

fn has_flag(vm: &Vm, object: &Value, name: &Ref<Str>) -> PyResult<bool> {
    vm.find_attr(object, name)?.map_or(Ok(false), |flag| vm.is_true(&flag))
}

pub fn import_from(vm: &Vm, module: &Value, name: &Ref<Str>) -> PyResult {
    if let Some(found) = vm.find_attr(module, name)? {
        return Ok(found);
    }
    // In a circular import, a submodule is in `sys.modules` before it is an attribute of its package.
    let package = text_attribute(vm, module, name!(vm, "__name__"))?;
    if let Some(package) = &package
        && let Some(found) =
            imported_module(vm, &vm.str_from(joined(&[package.as_wtf8(), ".".as_ref(), name.as_wtf8()])))?
    {
        return Ok(found);
    }
    let shown = package.clone().unwrap_or_else(|| vm.str("<unknown module name>"));
    let spec = vm.find_attr(module, name!(vm, "__spec__"))?;
    let origin = spec.as_ref().map_or(Ok(None), |spec| file_of(vm, module, spec))?;
    let source = describe_source(vm, &shown, &spec.unwrap_or_default(), origin.as_ref())?;
    let message = format!("cannot import name {} from {source}", vm.repr(name.as_value())?).into_value(vm);
    let [package, origin] = [&package, &origin].map(|text| text.as_ref().map(Ref::as_value));
    Err(import_error(vm, message, package, origin, Some(name.as_value())))
}

fn file_of(vm: &Vm, module: &Value, spec: &Value) -> PyResult<Option<Ref<Str>>> {
    let origin = if has_flag(vm, spec, name!(vm, "has_location"))? {
        text_attribute(vm, spec, name!(vm, "origin"))?
    } else {
        None
    };
    Ok(origin.or_else(|| module.downcast::<Module>()?.dict().get_str(name!(vm, "__file__"))?.into_ref().ok()))
}

/// Names the module, with the likeliest reason why it lacks a name.
fn describe_source(vm: &Vm, module: &Ref<Str>, spec: &Value, origin: Option<&Ref<Str>>) -> PyResult<String> {
    let (name, is_initializing) = (vm.repr(module.as_value())?, has_flag(vm, spec, name!(vm, "_initializing"))?);
    if let Some(origin) = origin
        && let Some(advice) = shadowing_advice(vm, module, origin, is_initializing)?
    {
        return Ok(format!("{name} {advice}"));
    }
    let place = origin.map(|origin| format!(" ({origin})"));
    Ok(if is_initializing {
        format!(
            "partially initialized module {name} (most likely due to a circular import){}",
            place.unwrap_or_default()
        )
    } else {
        format!("{name}{}", place.as_deref().unwrap_or(" (unknown location)"))
    })
}

/// The words in parentheses to add to an error, if the module's file seems to hide the library that was meant.
pub fn shadowing_advice(
    vm: &Vm,
    module: &Ref<Str>,
    origin: &Ref<Str>,
    is_initializing: bool,
) -> PyResult<Option<String>> {
    if !lies_beside_the_script(vm, origin) {
        return Ok(None);
    }
    let advice = format!("(consider renaming {}", vm.repr(origin.as_value())?);
    let library = vm.sys_attr(name!(vm, "stdlib_module_names")).filter(Value::is_a::<Set>);
    if library.map_or(Ok(false), |library| vm.contains(&library, module.as_value()))? {
        return Ok(Some(format!(
            "{advice} since it has the same name as the standard library module named {} and prevents importing that \
             standard library module)",
            vm.repr(module.as_value())?
        )));
    }
    Ok(is_initializing.then(|| format!("{advice} if it has the same name as a library you intended to import)")))
}

/// The entry that start-up put first on `sys.path`, if it put one there.
#[derive(Default)]
pub struct ScriptFolder(pub OnceCell<PathBuf>);

/// Whether a module is in the program's own folder, where it hides any library of its name.
fn lies_beside_the_script(vm: &Vm, origin: &Str) -> bool {
    let Some(first) = vm.state::<ScriptFolder>().0.get() else { return false };
    let folder = if first.as_os_str().is_empty() { std::env::current_dir().unwrap_or_default() } else { first.clone() };
    let origin = origin.to_string();
    Path::new(origin.strip_suffix("/__init__.py").unwrap_or(&origin)).parent() == Some(&folder)
}

pub fn import_star(vm: &Vm, module: &Value) -> PyResult<()> {
    let namespace = vm.current_frame().and_then(|frame| frame.namespace());
    let namespace = namespace.ok_or_else(|| vm.system_error("no locals found during 'import *'"))?;
    let declared = vm.find_attr(module, name!(vm, "__all__"))?;
    let names = match &declared {
        Some(names) if vm.is_sequence(names) => vm.collect(names)?,
        Some(other) => return Err(vm.type_error(format!("'{}' object does not support indexing", vm.type_name(other)))),
        None => match vm.find_attr(module, name!(vm, "__dict__"))? {
            Some(dict) => vm.mapping_list(&dict, name!(vm, "keys"))?,
            None => {
                return Err(vm.raise_with::<exc::ImportError>(&[
                    "from-import-* object has no __dict__ and no __all__".into_value(vm),
                ]));
            }
        },
    };
    for name in &names {
        let Some(text) = name.downcast::<Str>() else {
            let owner = vm.get_attr(module, name!(vm, "__name__"))?;
            let (item, list) = if declared.is_some() { ("Item", "__all__") } else { ("Key", "__dict__") };
            return Err(vm.type_error(match owner.downcast::<Str>() {
                Some(owner) => format!("{item} in {owner}.{list} must be str, not {}", vm.type_name(name)),
                None => format!("module __name__ must be a string, not {}", vm.type_name(&owner)),
            }));
        };
        if declared.is_some() || !text.as_bytes().starts_with(b"_") {
            vm.set_item(&namespace, name, &vm.get_attr(module, text)?)?;
        }
    }
    Ok(())
}
