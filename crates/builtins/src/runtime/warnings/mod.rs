//! `_warnings`: finds who is to blame for a warning, and lets natives warn before `warnings` is imported.

mod filters;

use keelback_core::objects::{Frame, Generator};
use keelback_core::prelude::*;

use filters::{Place, State, Warning};

/// `Hooks::warn`.
pub fn warn(vm: &Vm, message: &str, category: &Ref<Class>, level: usize) -> PyResult<()> {
    let warning = Warning { message: message.into_value(vm), category: category.to_value(), source: Value::NONE };
    warning.issue(vm, &blame(vm, level as isize, &[])?)
}

/// A `ResourceWarning` about `source`.
pub fn warn_of_resource(vm: &Vm, message: &str, source: &Value) -> PyResult<()> {
    let category = vm.class::<exc::ResourceWarning>().to_value();
    Warning { message: message.into_value(vm), category, source: source.clone() }.issue(vm, &blame(vm, 1, &[])?)
}

/// A warning about a line of a file that is not running, as the compiler gives.
pub fn warn_explicit(vm: &Vm, message: &str, category: &Ref<Class>, filename: &Ref<Str>, line: i32) -> PyResult<()> {
    let warning = Warning { message: message.into_value(vm), category: category.to_value(), source: Value::NONE };
    warning.issue(vm, &Place { filename: filename.clone(), line, module: None, registry: Value::NONE, text: None })
}

/// For a coroutine that is dropped before it began. The library's version also tells where it was made.
pub fn warn_unawaited(vm: &Vm, coroutine: &Ref<Generator>) {
    let warn = || match filters::library_attribute(vm, name!(vm, "_warn_unawaited_coroutine"), true)? {
        Some(warn) => vm.call(&warn, &[coroutine.to_value()]).map(|_| true),
        None => Ok(false),
    };
    let report = |raised: Raised| {
        let (id, name) = (coroutine.as_value().id(), coroutine.qualname.get());
        raised.ignore(vm, &format!("while finalizing coroutine <coroutine object {name} at {id:#x}>"), None);
    };
    let has_warned = warn().unwrap_or_else(|raised| {
        let is_the_warning = vm.is_raising::<exc::RuntimeWarning>();
        report(raised);
        is_the_warning
    });
    if !has_warned {
        let message = format!("coroutine '{}' was never awaited", coroutine.qualname.get());
        vm.warn::<exc::RuntimeWarning>(&message, 1).unwrap_or_else(report);
    }
}

fn is_importer(frame: &Frame) -> bool {
    let file = frame.code().filename.get();
    file.as_str().is_some_and(|file| file.contains("importlib") && file.contains("_bootstrap"))
}

/// The place `level` frames up, not counting those of the importer or of files with these prefixes.
fn blame(vm: &Vm, level: isize, prefixes: &[Value]) -> PyResult<Place> {
    let innermost = vm.current_frame();
    let counts_all = innermost.as_ref().is_some_and(|frame| is_importer(frame));
    let is_skipped = |frame: &Frame| {
        let file = frame.code().filename.get();
        let mut prefixes = prefixes.iter().filter_map(Value::downcast::<Str>);
        is_importer(frame) || prefixes.any(|prefix| file.as_bytes().starts_with(prefix.as_bytes()))
    };
    let frames = std::iter::successors(innermost, |frame| frame.back(vm)).enumerate();
    let mut counted = frames.filter(|(depth, frame)| *depth == 0 || counts_all || !is_skipped(frame));
    let (globals, filename, line) = match counted.nth(level.max(1) as usize - 1) {
        Some((_, frame)) => (frame.globals().clone(), frame.code().filename.get(), frame.line().unwrap_or(-1)),
        None => (vm.sys().dict().clone(), vm.str("<sys>"), 0),
    };
    let name = name!(vm, "__warningregistry__");
    let registry = globals.get_str(name).unwrap_or_else(|| vm.new_dict().into());
    globals.set_str(name, registry.clone());
    let module = globals.get_str(name!(vm, "__name__")).filter(|module| module.is_none() || module.is_a::<Str>());
    Ok(Place { filename, line, module: module.or_else(|| Some("<string>".into_value(vm))), registry, text: None })
}

/// A line of the source that a module's loader gives.
fn line_from_loader(vm: &Vm, globals: &Ref<Dict>, line: i32) -> PyResult<Option<Value>> {
    let loader =
        vm.call(&vm.import_attr("importlib._bootstrap_external", "_bless_my_loader")?, &[globals.to_value()])?;
    let get_source = vm.find_attr(&loader, name!(vm, "get_source"))?;
    let (Some(get_source), Some(module)) = (get_source, globals.get_str(name!(vm, "__name__"))) else {
        return Ok(None);
    };
    let source = vm.call(&get_source, &[module])?;
    if source.is_none() {
        return Ok(None);
    }
    let lines = vm.call_method(vm.class::<Str>().as_value(), name!(vm, "splitlines"), &[source])?;
    let found = usize::try_from(i64::from(line) - 1).ok().and_then(|index| lines.downcast::<List>()?.get(index));
    found.map(Some).ok_or_else(|| vm.index_error("list index out of range"))
}

/// The part of `warnings` that works from the start.
#[module("_warnings")]
pub mod module {
    #[setup]
    fn state(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        State::of(vm).publish(vm, dict);
        Ok(())
    }

    /// Issue a warning, which the filters may ignore or turn into an exception.
    #[function("message, category=None, stacklevel=1, source=None, *, skip_file_prefixes=?")]
    fn warn(
        vm: &Vm,
        message: Value,
        category: Option<Value>,
        level: isize,
        source: Value,
        prefixes: Option<&Tuple>,
    ) -> PyResult<()> {
        let own = vm.is_instance(&message, vm.class::<exc::Warning>().as_value())?.then(|| vm.type_of(&message).into());
        let category = own.or(category).unwrap_or_else(|| vm.class::<exc::UserWarning>().to_value());
        if vm.catch::<Exception, _>(vm.is_subclass(&category, vm.class::<exc::Warning>().as_value()))? != Some(true) {
            return Err(
                vm.type_error(format!("category must be a Warning subclass, not '{}'", vm.type_name(&category)))
            );
        }
        let prefixes = prefixes.map_or(&[][..], Tuple::items);
        if let Some(other) = prefixes.iter().find(|prefix| !prefix.is_a::<Str>()) {
            return Err(vm.type_error(format!("Found non-str '{}' in skip_file_prefixes.", vm.type_name(other))));
        }
        let place = blame(vm, if prefixes.is_empty() { level } else { level.max(2) }, prefixes)?;
        Warning { message, category, source }.issue(vm, &place)
    }

    /// Issue a warning about a given file and line.
    #[function("message, category, filename, lineno, module=?, registry=None, module_globals=None, source=None")]
    #[expect(clippy::too_many_arguments)]
    fn warn_explicit(
        vm: &Vm,
        message: Value,
        category: Value,
        filename: &Ref<Str>,
        line: i32,
        module: Option<Value>,
        registry: Value,
        globals: Option<&Value>,
        source: Value,
    ) -> PyResult<()> {
        let text = globals.map_or(Ok(None), |globals| match globals.downcast() {
            Some(globals) => line_from_loader(vm, globals, line),
            None => Err(vm.type_error(format!("module_globals must be a dict, not '{}'", vm.type_name(globals)))),
        })?;
        Warning { message, category, source }
            .issue(vm, &Place { filename: filename.clone(), line, module, registry, text })
    }

    #[function]
    fn _acquire_lock(vm: &Vm) {
        State::of(vm).lock.acquire(vm);
    }

    #[function]
    fn _release_lock(vm: &Vm) -> PyResult<()> {
        if State::of(vm).lock.release() { Ok(()) } else { Err(vm.runtime_error("cannot release un-acquired lock")) }
    }

    #[function]
    fn _filters_mutated_lock_held(vm: &Vm) -> PyResult<()> {
        let state = State::of(vm);
        if !state.lock.is_ours() {
            return Err(vm.runtime_error("warnings lock is not held"));
        }
        state.version.set(state.version.get() + 1);
        Ok(())
    }
}
