//! The steps by which an interpreter ends.

use keelback_core::heap::weak::WeakRef;
use keelback_core::objects::{Generator, GeneratorState, Method};
use keelback_core::prelude::*;

use crate::import::{embedded_file, modules};
use crate::report::attempt;
use crate::sys::Started;

const OLDEST: usize = 2;

pub fn wait_for_threads(vm: &Vm) {
    if let Some(threading) = modules(vm).get_str(name!(vm, "threading")).filter(|module| !module.is_none())
        && let Err(raised) = vm.call_method(&threading, name!(vm, "_shutdown"), &[])
    {
        raised.ignore(vm, "on threading shutdown", None);
    }
}

fn is_closed(vm: &Vm, stream: &Value) -> bool {
    attempt(vm, vm.get_attr(stream, name!(vm, "closed")).and_then(|closed| vm.is_true(&closed))) == Some(true)
}

fn flush(vm: &Vm, name: &str) -> PyResult<()> {
    let stream = vm.sys_attr(&vm.intern(name)).filter(|stream| !stream.is_none() && !is_closed(vm, stream));
    let Some(stream) = stream else { return Ok(()) };
    vm.call_method(&stream, name!(vm, "flush"), &[]).map(drop)
}

/// Puts what the program printed ahead of the report of its end.
pub fn flush_quietly(vm: &Vm) {
    attempt(vm, flush(vm, "stderr"));
    attempt(vm, flush(vm, "stdout"));
}

/// Flushes `sys.stdout` and `sys.stderr`, and tells whether that worked.
pub fn flush_standard_streams(vm: &Vm) -> bool {
    let output = flush(vm, "stdout").map_err(|raised| raised.ignore(vm, "while flushing sys.stdout", None));
    attempt(vm, flush(vm, "stderr")).is_some() && output.is_ok()
}

/// Lets go of every module, so that finalisers run. When no finaliser could be noticed, it frees nothing.
pub fn finalise_modules(vm: &Vm) {
    vm.state::<Started>().is_finalising.set(true);
    vm.run_deferred();
    let streams = original_streams(vm);
    if would_be_noticed(vm, &streams) {
        if vm.collector().is_enabled() {
            vm.collector().collect(vm, OLDEST);
        }
        clear_modules(vm);
    }
    for stream in &streams {
        // A stream that the program replaced or closed has nobody left to complain to.
        attempt(vm, vm.call_method(stream, name!(vm, "flush"), &[]));
    }
}

/// The standard streams that start-up made, and the layers beneath them.
fn original_streams(vm: &Vm) -> Vec<Value> {
    let beneath = |stream: &Value, name| attempt(vm, vm.get_attr(stream, name));
    let mut layers = Vec::new();
    for text in ["__stdin__", "__stdout__", "__stderr__"].into_iter().filter_map(|name| vm.sys_attr(&vm.intern(name))) {
        let buffer = beneath(&text, name!(vm, "buffer"));
        let raw = buffer.as_ref().and_then(|buffer| beneath(buffer, name!(vm, "raw")));
        layers.extend([Some(text), buffer, raw].into_iter().flatten().filter(|layer| !vm.type_of(layer).is_heap()));
    }
    layers
}

/// Whether the program could tell that its objects are freed, apart from these streams.
fn would_be_noticed(vm: &Vm, streams: &[Value]) -> bool {
    // Asking whether a file is closed can make objects, so it waits until the walk over the heap is done.
    let mut files = Vec::new();
    let is_noticed = |object: &Value| {
        if !has_noticeable_end(vm, object) || streams.iter().any(|own| own.is(object)) {
            return false;
        }
        let stream = vm.type_of(object).native().filter(|class| class.module() == "_io");
        let is_file = stream.is_some_and(|class| !matches!(class.short_name(), "BytesIO" | "StringIO"));
        files.extend(is_file.then(|| object.clone()));
        stream.is_none()
    };
    vm.collector().any_object(vm, is_noticed) || !files.iter().all(|file| is_closed(vm, file))
}

fn has_noticeable_end(vm: &Vm, object: &Value) -> bool {
    if let Some(generator) = object.downcast::<Generator>() {
        return generator.state() != GeneratorState::Finished;
    }
    if let Some(callback) = object.downcast::<WeakRef>().and_then(|reference| reference.callback.get()) {
        return !is_bookkeeping(vm, &callback);
    }
    vm.has_slot(object, Slot::Del) && !object.is_finalized()
}

/// Whether a weak reference's callback is the library's or the interpreter's own, which only tidies a table.
fn is_bookkeeping(vm: &Vm, callback: &Value) -> bool {
    let callback = callback.downcast::<Method>().map_or(callback, |method| &method.function);
    callback.downcast::<Function>().is_some_and(|function| {
        let file = function.code().filename.get();
        file.as_bytes().starts_with(b"<frozen ") || embedded_file(vm, &file).is_some()
    })
}

fn clear_modules(vm: &Vm) {
    let sys = vm.sys().dict();
    let forget = |dict: &Dict, name| {
        dict.define(vm, name, ());
        vm.run_deferred();
    };
    forget(vm.builtins().dict(), "_");
    let hiding_places = "path argv ps1 ps2 last_exc last_type last_value last_traceback path_hooks path_importer_cache \
                  meta_path __interactivehook__";
    hiding_places.split(' ').for_each(|name| forget(sys, name));
    for (name, original) in [("stdin", "__stdin__"), ("stdout", "__stdout__"), ("stderr", "__stderr__")] {
        sys.define(vm, name, sys.get_str(&vm.intern(original)));
        vm.run_deferred();
    }

    let mut survivors = Vec::new();
    for (name, module) in modules(vm).iter().filter(|(_, module)| module.is_a::<Module>()) {
        survivors.extend(attempt(vm, vm.weak_reference(&module)));
        attempt(vm, modules(vm).set(vm, &name, Value::NONE));
        drop(module);
        vm.run_deferred();
    }
    modules(vm).clear();
    restore_builtins(vm);
    vm.collector().collect(vm, OLDEST);

    let survivors = survivors.iter().rev().filter_map(|reference| reference.get()?.into_ref::<Module>().ok());
    for module in survivors.filter(|module| !module.is(vm.sys()) && !module.is(vm.builtins())) {
        clear_namespace(vm, module.dict());
    }
    // As in CPython, `sys.stderr` goes before the last cycles, whose finalisers may fail for want of their globals.
    clear_namespace(vm, sys);
    vm.collector().collect(vm, OLDEST);
}

/// Takes out of `builtins` whatever the program put there.
fn restore_builtins(vm: &Vm) {
    let (builtins, Some(original)) = (vm.builtins().dict(), vm.state::<Started>().builtins.get()) else { return };
    let changed = builtins.copy();
    builtins.clear();
    for (name, value) in original.iter() {
        name.downcast().inspect(|name| builtins.set_str(name, value));
    }
    drop(changed);
    vm.run_deferred();
}

/// Sets a module's globals to `None`, those with one leading underscore first.
fn clear_namespace(vm: &Vm, dict: &Dict) {
    for private_only in [true, false] {
        for name in dict.iter().filter_map(|(name, _)| name.into_ref::<Str>().ok()) {
            let is_private = name.as_bytes().starts_with(b"_") && !name.as_bytes().starts_with(b"__");
            let is_spared = name.as_bytes() == b"__builtins__";
            if !is_spared && (is_private || !private_only) {
                dict.set_str(&name, Value::NONE);
                vm.run_deferred();
            }
        }
    }
}
