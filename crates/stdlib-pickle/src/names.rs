//! Globals by name: the registries of `copyreg`, Python 2's names, and finding an object from its dotted path.

use std::cell::OnceCell;

use keelback_core::prelude::*;

/// The dicts of `copyreg`.
pub struct Registries {
    pub reducers: Ref<Dict>,
    pub extension_codes: Ref<Dict>,
    pub extension_names: Ref<Dict>,
    pub extension_cache: Ref<Dict>,
}

fn dict_in(vm: &Vm, module: &str, name: &str) -> PyResult<Ref<Dict>> {
    let wrong = |other| vm.runtime_error(format!("{module}.{name} should be a dict, not {}", vm.type_name(&other)));
    vm.import_attr(module, name)?.into_ref().map_err(wrong)
}

impl Registries {
    pub fn get(vm: &Vm) -> PyResult<&Self> {
        let known = vm.state::<OnceCell<Self>>();
        if let Some(registries) = known.get() {
            return Ok(registries);
        }
        let registries = Self {
            reducers: dict_in(vm, "copyreg", "dispatch_table")?,
            extension_codes: dict_in(vm, "copyreg", "_extension_registry")?,
            extension_names: dict_in(vm, "copyreg", "_inverted_registry")?,
            extension_cache: dict_in(vm, "copyreg", "_extension_cache")?,
        };
        Ok(known.get_or_init(|| registries))
    }
}

#[derive(Clone, Copy)]
pub enum Renaming {
    FromPython2,
    ToPython2,
}

impl Renaming {
    /// The module and name under which the other Python knows a global.
    pub fn apply(self, vm: &Vm, module: &Value, name: &Value) -> PyResult<(Value, Value)> {
        let (names, modules) = match self {
            Self::FromPython2 => ("NAME_MAPPING", "IMPORT_MAPPING"),
            Self::ToPython2 => ("REVERSE_NAME_MAPPING", "REVERSE_IMPORT_MAPPING"),
        };
        let Some(pair) = dict_in(vm, "_compat_pickle", names)?.get(vm, &(module, name).into_value(vm))? else {
            let renamed = dict_in(vm, "_compat_pickle", modules)?.get(vm, module)?;
            return Ok((renamed.unwrap_or_else(|| module.clone()), name.clone()));
        };
        let (module, name) = as_name_pair(&pair)
            .ok_or_else(|| vm.runtime_error(format!("_compat_pickle.{names} values should be pairs of str")))?;
        Ok((module.clone(), name.clone()))
    }
}

pub fn as_name_pair(pair: &Value) -> Option<(&Value, &Value)> {
    match pair.downcast::<Tuple>()?.items() {
        [module, name] if module.is_a::<Str>() && name.is_a::<Str>() => Some((module, name)),
        _ => None,
    }
}

pub fn dotted_path(vm: &Vm, name: &Value) -> PyResult<Vec<Ref<Str>>> {
    let name =
        name.downcast::<Str>().ok_or_else(|| vm.type_error(format!("must be str, not {}", vm.type_name(name))))?;
    if !name.as_bytes().contains(&b'.') {
        return Ok(vec![name.clone()]);
    }
    let mut start = 0;
    let ends = memchr::memchr_iter(b'.', name.as_bytes()).chain([name.as_bytes().len()]);
    Ok(ends.map(|end| vm.str(&name.as_wtf8()[std::mem::replace(&mut start, end + 1)..end])).collect())
}

pub fn follow(vm: &Vm, module: &Value, path: &[Ref<Str>]) -> PyResult {
    path.iter().try_fold(module.clone(), |parent, name| vm.get_attr(&parent, name))
}

pub fn loaded_modules(vm: &Vm) -> PyResult {
    vm.sys_attr(name!(vm, "modules")).ok_or_else(|| vm.runtime_error("lost sys.modules"))
}

/// Imports a module through `builtins.__import__`, which a program may have replaced.
pub fn import(vm: &Vm, name: &Value) -> PyResult {
    let importer = vm.get_attr(vm.builtins().as_value(), name!(vm, "__import__"))?;
    vm.call(&importer, &[name.clone(), Value::NONE, Value::NONE, vm.empty_tuple().to_value(), Value::small(0)])?;
    vm.get_item(&loaded_modules(vm)?, name)
}
