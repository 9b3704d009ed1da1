//! `__import__`. Modules that are loaded are found here; `importlib` finds and loads the rest.

mod embedded;
mod primitives;
mod timing;

use std::cell::{Cell, OnceCell};
use std::slice::from_ref;

use keelback_builtins::runtime::audit;
use keelback_core::objects::Traceback;
use keelback_core::prelude::*;

pub use self::embedded::{embedded_file, library};
pub use self::primitives::{MAGIC, imp, native_modules};
use crate::sys::Started;

#[derive(Default)]
struct Importer {
    /// The first `sys.modules`. As in CPython, rebinding that name does not change where imports look.
    modules: OnceCell<Ref<Dict>>,
    bootstrap: Field<Option<Ref<Module>>>,
    /// Starting is left to the first import.
    is_put_off: Cell<bool>,
    timing: timing::Timing,
}

pub fn modules(vm: &Vm) -> &Ref<Dict> {
    vm.state::<Importer>().modules.get_or_init(|| vm.new_dict())
}

/// Calls a function of `importlib._bootstrap`.
pub fn bootstrap_call(vm: &Vm, function: &Ref<Str>, arguments: &[Value]) -> PyResult {
    start_if_put_off(vm)?;
    match vm.state::<Importer>().bootstrap.get() {
        Some(bootstrap) => vm.call_method(bootstrap.as_value(), function, arguments),
        None => Err(vm.system_error("the import system has not started")),
    }
}

/// Spares a program that imports nothing the cost of `start_importing`.
pub fn put_off_importing(vm: &Vm) {
    vm.state::<Importer>().is_put_off.set(true);
}

fn start_if_put_off(vm: &Vm) -> PyResult<()> {
    let is_put_off = &vm.state::<Importer>().is_put_off;
    if !is_put_off.take() {
        return Ok(());
    }
    vm.unobserved(|| start_importing(vm)).inspect_err(|_| {
        // The next import starts afresh.
        is_put_off.set(true);
        modules(vm).remove_str(name!(vm, "_startup"));
        ["meta_path", "path_hooks"].into_iter().for_each(|name| vm.sys().dict().define(vm, name, Vec::<Value>::new()));
    })
}

/// Does what the `finally` blocks of imports would have, had their run not been terminated. It runs no Python code.
pub fn abandon_imports(vm: &Vm) {
    primitives::forget_lock(vm);
    let attribute = |object: &Value, name| vm.own_attribute(object, name);
    let is_unfinished = |module: &Value| {
        let spec = module.downcast::<Module>()?.dict().get_str(name!(vm, "__spec__"))?;
        attribute(&spec, name!(vm, "_initializing"))?.as_bool()
    };
    for (name, _) in modules(vm).iter().filter(|(_, module)| is_unfinished(module) == Some(true)) {
        drop(name.downcast().and_then(|name| modules(vm).remove_str(name)));
    }
    let bootstrap = vm.state::<Importer>().bootstrap.get();
    let locks = bootstrap.and_then(|bootstrap| bootstrap.dict().get_str(name!(vm, "_module_locks")));
    locks.as_ref().and_then(Value::downcast::<Dict>).inspect(|locks| locks.clear());
}

/// Runs `importlib`'s two bootstrap modules, and ours.
pub fn start_importing(vm: &Vm) -> PyResult<()> {
    vm.state::<Importer>().timing.start(vm.state::<Started>().settings().import_time);
    // `importlib` gives a spec to whatever is loaded when it starts, which is far quicker than importing it after.
    for name in ["_imp", "_thread", "_warnings", "_weakref", "_io", "marshal", "posix", "_library"] {
        primitives::load_native(vm, name)?;
    }
    let bootstrap = load_frozen(vm, "_frozen_importlib")?;
    let external = load_frozen(vm, "_frozen_importlib_external")?;
    vm.state::<Importer>().bootstrap.set(Some(bootstrap.clone()));
    let startup_spec = |module: &Ref<Module>, origin| module.dict().define(vm, "__origname__", origin);
    startup_spec(&bootstrap, "importlib._bootstrap");
    startup_spec(&external, "importlib._bootstrap_external");
    bootstrap_call(vm, name!(vm, "_install"), &[vm.sys().to_value(), vm.import("_imp")?])?;
    bootstrap_call(vm, name!(vm, "_install_external_importers"), &[])?;
    vm.import("_startup").map(drop)
}

/// Runs a frozen module without `importlib`.
pub fn load_frozen(vm: &Vm, name: &str) -> PyResult<Ref<Module>> {
    let code = embedded::frozen_code(vm, name)?;
    let name = vm.intern(name);
    let module = vm.new_module(&name);
    module.dict().set_str(name!(vm, "__builtins__"), vm.builtins().dict().to_value());
    modules(vm).set_str(&name, module.to_value());
    vm.run_in_namespace(&vm.new_function(code, module.dict()), module.dict().as_value())?;
    Ok(module)
}

/// The finder for an entry of `sys.path`, or `None`.
pub fn path_importer(vm: &Vm, path: &Value) -> PyResult {
    let finder = vm.import_attr("_frozen_importlib_external", "PathFinder")?;
    vm.call_method(&finder, name!(vm, "_path_importer_cache"), from_ref(path))
}

pub fn is_initialising(vm: &Vm, spec: &Value) -> PyResult<bool> {
    vm.find_attr(spec, name!(vm, "_initializing"))?.map_or(Ok(false), |flag| vm.is_true(&flag))
}

/// Like `find_attr`, but spares a plain module the wording of an error.
fn module_attribute(vm: &Vm, module: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
    match module.downcast_exact::<Module>().map(|module| module.dict()) {
        Some(dict) if let found @ Some(_) = dict.get_str(name) => Ok(found),
        Some(dict) if dict.get_str(name!(vm, "__getattr__")).is_none() => Ok(None),
        _ => vm.find_attr(module, name),
    }
}

pub fn import(vm: &Vm, name: &Ref<Str>, globals: Option<&Ref<Dict>>, from_list: &Value, level: usize) -> PyResult {
    import_with_frames(vm, name, globals, from_list, level).map_err(|raised| hide_importlib_frames(vm, raised))
}

fn import_with_frames(
    vm: &Vm,
    name: &Ref<Str>,
    globals: Option<&Ref<Dict>>,
    from_list: &Value,
    level: usize,
) -> PyResult {
    let absolute = match level {
        0 if name.is_empty() => return Err(vm.value_error("Empty module name")),
        0 => name.clone(),
        _ => resolve(vm, name, globals, level)?,
    };
    let module = load(vm, &absolute)?;
    if !from_list.is_none() && vm.is_true(from_list)? {
        if module_attribute(vm, &module, name!(vm, "__path__"))?.is_none() || defines_all(&module, from_list) {
            return Ok(module);
        }
        return bootstrap_call(vm, name!(vm, "_handle_fromlist"), &[module, from_list.clone(), import_function(vm)]);
    }
    let Some(dot) = name.as_bytes().iter().position(|&byte| byte == b'.') else { return Ok(module) };
    let top = vm.str(&absolute.as_wtf8()[..absolute.as_bytes().len() - (name.as_bytes().len() - dot)]);
    if level == 0 {
        return import_with_frames(vm, &top, None, Value::NONE_REF, 0);
    }
    modules(vm).get_str(&top).ok_or_else(|| vm.key_error(format!("'{top}' not in sys.modules as expected")))
}

fn defines_all(package: &Value, names: &Value) -> bool {
    package.downcast_exact::<Module>().zip(names.downcast::<Tuple>()).is_some_and(|(package, names)| {
        names.items().iter().all(|name| name.downcast().is_some_and(|name| package.dict().get_str(name).is_some()))
    })
}

/// The original `__import__`, through which `importlib` imports parents.
fn import_function(vm: &Vm) -> Value {
    #[derive(Default)]
    struct Original(OnceCell<Value>);

    let current = || vm.builtins().dict().get_str(name!(vm, "__import__")).unwrap_or_default();
    vm.state::<Original>().0.get_or_init(current).clone()
}

fn load(vm: &Vm, name: &Ref<Str>) -> PyResult {
    let Importer { modules, timing, is_put_off, .. } = vm.state();
    if is_put_off.get() {
        start_if_put_off(vm)?;
    }
    let modules = modules.get_or_init(|| vm.new_dict());
    if let Some(module) = modules.get(vm, name.as_value())?.filter(|module| !module.is_none()) {
        timing.note_loaded(name);
        let Some(spec) = module_attribute(vm, &module, name!(vm, "__spec__"))? else { return Ok(module) };
        if !is_initialising(vm, &spec)? {
            return Ok(module);
        }
        // Another thread may be running it: wait, and start again if that import failed.
        bootstrap_call(vm, name!(vm, "_lock_unlock_module"), from_ref(name.as_value()))?;
        if modules.get(vm, name.as_value())?.is_some_and(|now| now.is(&module)) {
            return Ok(module);
        }
    }
    let [path, meta_path, hooks] = [name!(vm, "path"), name!(vm, "meta_path"), name!(vm, "path_hooks")]
        .map(|name| vm.sys_attr(name).unwrap_or_default());
    audit(vm, "import", &[name.to_value(), Value::NONE, path, meta_path, hooks])?;
    timing.measure(name, || bootstrap_call(vm, name!(vm, "_find_and_load"), &[name.to_value(), import_function(vm)]))
}

/// The absolute name of a relative import.
fn resolve(vm: &Vm, name: &Str, globals: Option<&Ref<Dict>>, level: usize) -> PyResult<Ref<Str>> {
    let import_error = |message: &str| vm.raise_with::<exc::ImportError>(&[message.into_value(vm)]);
    let package = package_of(vm, globals.ok_or_else(|| vm.key_error("'__name__' not in globals"))?)?;
    if package.is_empty() {
        return Err(import_error("attempted relative import with no known parent package"));
    }
    let base = (1..level).try_fold(package.as_wtf8(), |base, _| parent(base));
    let mut absolute =
        base.ok_or_else(|| import_error("attempted relative import beyond top-level package"))?.to_owned();
    if !name.is_empty() {
        absolute.push_str(".");
        absolute.push_wtf8(name.as_wtf8());
    }
    Ok(vm.str_from(absolute))
}

fn parent(name: &Wtf8) -> Option<&Wtf8> {
    Some(&name[..name.as_bytes().iter().rposition(|&byte| byte == b'.')?])
}

fn package_of(vm: &Vm, globals: &Dict) -> PyResult<Ref<Str>> {
    let given = |name| globals.get_str(name).filter(|value| !value.is_none());
    let text =
        |value: Value, what: &str| value.into_ref().map_err(|_| vm.type_error(format!("{what} must be a string")));
    match (given(name!(vm, "__package__")), given(name!(vm, "__spec__"))) {
        (Some(package), spec) => {
            let package: Ref<Str> = text(package, "package")?;
            if let Some(spec) = spec
                && !vm.equal(package.as_value(), &vm.get_attr(&spec, name!(vm, "parent"))?)?
            {
                vm.warn::<exc::DeprecationWarning>("__package__ != __spec__.parent", 1)?;
            }
            Ok(package)
        }
        (None, Some(spec)) => text(vm.get_attr(&spec, name!(vm, "parent"))?, "__spec__.parent"),
        (None, None) => {
            let message = "can't resolve package from __spec__ or __package__, falling back on __name__ and __path__";
            vm.warn::<exc::ImportWarning>(message, 1)?;
            let name =
                globals.get_str(name!(vm, "__name__")).ok_or_else(|| vm.key_error("'__name__' not in globals"))?;
            let name = text(name, "__name__")?;
            let is_package = globals.get_str(name!(vm, "__path__")).is_some();
            Ok(if is_package { name } else { vm.str(parent(name.as_wtf8()).unwrap_or_default()) })
        }
    }
}

/// Cuts from the traceback each run of `importlib`'s frames that led to running a module, or all for an `ImportError`.
#[cold]
fn hide_importlib_frames(vm: &Vm, raised: Raised) -> Raised {
    if vm.state::<Started>().settings().flags.verbose > 0 {
        return raised;
    }
    let hides_all = vm.is_raising::<exc::ImportError>();
    let exception = vm.take_exception();
    let (mut last_outside, mut next) = (None::<Ref<Traceback>>, exception.traceback.get());
    while let Some(entry) = next {
        next = entry.next.get();
        let code = entry.frame.code();
        if !code.filename.get().as_bytes().starts_with(b"<frozen importlib._bootstrap") {
            last_outside = Some(entry);
        } else if hides_all || code.name.as_bytes() == b"_call_with_frames_removed" {
            last_outside.as_ref().map_or(&exception.traceback, |outside| &outside.next).set(next.clone());
        }
    }
    vm.restore_exception(exception)
}
