//! The search functions that `codecs.register` adds, and what they have found.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use keelback_core::prelude::*;

#[derive(Default)]
struct Registry {
    /// Whether `encodings`, which registers the first search function, has been imported.
    started: Cell<bool>,
    search_path: RefCell<Vec<Value>>,
    found: RefCell<HashMap<String, Ref<Tuple>>>,
}

fn registry(vm: &Vm) -> PyResult<&Registry> {
    let registry = vm.state::<Registry>();
    if !registry.started.replace(true) {
        vm.import("encodings").inspect_err(|_| registry.started.set(false))?;
    }
    Ok(registry)
}

pub fn register(vm: &Vm, search: &Value) -> PyResult<()> {
    if !vm.is_callable(search) {
        return Err(vm.type_error("argument must be callable"));
    }
    // A program's own functions must come after that of `encodings`, so this imports it too.
    registry(vm)?.search_path.borrow_mut().push(search.clone());
    Ok(())
}

pub fn unregister(vm: &Vm, search: &Value) {
    let registry = vm.state::<Registry>();
    let mut path = registry.search_path.borrow_mut();
    if let Some(position) = path.iter().position(|known| known.is(search)) {
        path.remove(position);
        registry.found.borrow_mut().clear();
    }
}

/// Lower case, with one `_` for each inner run of punctuation.
fn normalize(encoding: &str) -> String {
    let words = encoding.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_ascii_lowercase()
}

/// `codecs.lookup(encoding)`.
pub fn lookup(vm: &Vm, encoding: &str) -> PyResult<Ref<Tuple>> {
    vm.ensure_room(20 * encoding.len())?;
    let (registry, name) = (registry(vm)?, normalize(encoding));
    if let Some(codec) = registry.found.borrow().get(&name) {
        return Ok(codec.clone());
    }
    let path = registry.search_path.borrow().clone();
    for search in path {
        let found = vm.call(&search, &[(&name).into_value(vm)])?;
        if !found.is_none() {
            let codec = found.into_ref::<Tuple>().ok().filter(|codec| codec.len() == 4);
            let codec = codec.ok_or_else(|| vm.type_error("codec search functions must return 4-tuples"))?;
            registry.found.borrow_mut().insert(name, codec.clone());
            return Ok(codec);
        }
    }
    Err(vm.raise::<exc::LookupError>(format!("unknown encoding: {encoding}")))
}

/// Refuses a codec that is not between text and bytes, and names the `alternative` that takes one.
pub fn lookup_text(vm: &Vm, encoding: &str, alternative: Option<&str>) -> PyResult<Ref<Tuple>> {
    let codec = lookup(vm, encoding)?;
    match vm.find_attr(codec.as_value(), name!(vm, "_is_text_encoding"))? {
        Some(is_text) if !vm.is_true(&is_text)? => {
            let advice = alternative.map(|name| format!("; use {name} to handle arbitrary codecs")).unwrap_or_default();
            Err(vm.raise::<exc::LookupError>(format!("'{encoding}' is not a text encoding{advice}")))
        }
        _ => Ok(codec),
    }
}

/// The place of a function in a codec's tuple.
#[derive(Clone, Copy)]
pub enum Direction {
    Encode,
    Decode,
}

/// Calls the encoder or decoder of a codec that was looked up.
pub fn run(
    vm: &Vm,
    codec: &Tuple,
    direction: Direction,
    input: &Value,
    encoding: &str,
    errors: Option<&str>,
) -> PyResult {
    let (activity, complaint) = match direction {
        Direction::Encode => ("encoding", "encoder must return a tuple (object, integer)"),
        Direction::Decode => ("decoding", "decoder must return a tuple (object,integer)"),
    };
    let arguments = [input.clone(), errors.into_value(vm)];
    let result = vm.call(&codec.items()[direction as usize], &arguments[..1 + usize::from(errors.is_some())]);
    let result = result.map_err(|raised| vm.add_note(raised, format!("{activity} with '{encoding}' codec failed")))?;
    match result.downcast::<Tuple>().map(|pair| pair.items()) {
        Some([output, _]) => Ok(output.clone()),
        _ => Err(vm.type_error(complaint)),
    }
}
