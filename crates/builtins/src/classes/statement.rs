//! What a `class` statement does, up to the call of its metaclass.

use std::slice::from_ref;

use keelback_core::class::{Activity, Event};
use keelback_core::objects::ClosureCell;
use keelback_core::prelude::*;

use super::creation::metaclass;
use super::fault::Fault;

#[functions("builtins")]
pub mod build_class {
    /// Run the body of a class statement, and call the metaclass with what it defines.
    #[function]
    fn __build_class__(vm: &Vm, args: Args) -> PyResult {
        let [body, name, ..] = args.positional() else {
            return Err(vm.type_error("__build_class__: not enough arguments"));
        };
        let body = body.downcast().ok_or_else(|| vm.type_error("__build_class__: func must be a function"))?;
        let name = name.downcast().ok_or_else(|| vm.type_error("__build_class__: name is not a string"))?;
        vm.during(Activity::Statement { body, name, args }, || build(vm, body, name.as_value(), args.skip(2)))
    }
}

/// `arguments` are the bases and keywords, as the statement gives them.
fn build(vm: &Vm, body: &Ref<Function>, name: &Value, arguments: Args) -> PyResult {
    let written_bases = vm.tuple_cloned(arguments.positional());
    let bases = resolve_bases(vm, &written_bases)?;
    vm.tell(Event::BasesResolved(&bases));
    let (named, keywords) = ClassKeywords::split(vm, arguments);
    let metaclass = choose_metaclass(vm, named, &bases)?;
    vm.tell(Event::MetaclassChosen { named, bases: &bases, chosen: &metaclass });
    let namespace = prepare(vm, &metaclass, name, &bases, &keywords)?;
    vm.tell(Event::Prepared { metaclass: &metaclass, namespace: &namespace });
    let cell = vm.run_in_namespace(body, &namespace)?;
    if !bases.is(&written_bases) {
        vm.set_item(&namespace, name!(vm, "__orig_bases__").as_value(), written_bases.as_value())?;
    }
    vm.tell(Event::CallingMetaclass { metaclass: &metaclass, namespace: &namespace });
    let class = keywords.call(vm, &metaclass, &[name.clone(), bases.into(), namespace])?;
    check_class_cell(vm, &cell, name, &class)?;
    Ok(class)
}

/// The statement's keywords, apart from `metaclass`.
#[derive(Default)]
struct ClassKeywords {
    names: Option<Ref<Tuple>>,
    values: Vec<Value>,
}

impl ClassKeywords {
    fn split<'a>(vm: &Vm, args: Args<'a>) -> (Option<&'a Value>, Self) {
        if !args.has_keywords() {
            return (None, Self::default());
        }
        let is_metaclass = |name: &Str| name.as_bytes() == b"metaclass";
        let metaclass = args.keywords().find(|(name, _)| is_metaclass(name)).map(|(_, value)| value);
        let others = args.keywords().filter(|(name, _)| !is_metaclass(name));
        let (names, values) = others.map(|(name, value)| (name.to_value(), value.clone())).unzip();
        (metaclass, Self { names: Some(vm.tuple_from(names)), values })
    }

    fn call(&self, vm: &Vm, callable: &Value, positional: &[Value]) -> PyResult {
        if self.values.is_empty() {
            return vm.call(callable, positional);
        }
        vm.call_with(callable, Args::with_names(&[positional, &self.values].concat(), self.names.as_ref()))
    }
}

/// Replaces each base that is no class with its `__mro_entries__`. Gives `written` itself if none has any.
fn resolve_bases(vm: &Vm, written: &Ref<Tuple>) -> PyResult<Ref<Tuple>> {
    if written.items().iter().all(Value::is_a::<Class>) {
        return Ok(written.clone());
    }
    let (mut resolved, mut has_changed) = (Vec::new(), false);
    for base in written.items() {
        let method = if base.is_a::<Class>() { None } else { vm.find_attr(base, name!(vm, "__mro_entries__"))? };
        let Some(method) = method else {
            resolved.push(base.clone());
            continue;
        };
        let entries = vm.call(&method, from_ref(written.as_value()))?;
        if !entries.is_a::<Tuple>() {
            return Err(vm.type_error("__mro_entries__ must return a tuple"));
        }
        vm.tell(Event::Entries { base, entries: &entries });
        resolved.extend(vm.collect(&entries)?);
        has_changed = true;
    }
    Ok(if has_changed { vm.tuple_from(resolved) } else { written.clone() })
}

/// Any callable can be named. Only a class competes with the classes of the bases.
fn choose_metaclass(vm: &Vm, named: Option<&Value>, bases: &Tuple) -> PyResult {
    let proposed = match (named, bases.items().first()) {
        (Some(named), _) => named.clone(),
        (None, Some(first)) => vm.type_of(first).into(),
        (None, None) => vm.class::<Class>().to_value(),
    };
    match proposed.downcast() {
        Some(proposed) => metaclass::most_derived(vm, proposed, bases).map(Value::from),
        None => Ok(proposed),
    }
}

/// The mapping that the body runs in.
fn prepare(vm: &Vm, metaclass: &Value, name: &Value, bases: &Ref<Tuple>, keywords: &ClassKeywords) -> PyResult {
    /// The compiler's own names, and a few methods.
    const USUAL_SIZE: usize = 10;
    let is_type = metaclass.is(vm.class::<Class>().as_value());
    let method = if is_type { None } else { vm.find_attr(metaclass, name!(vm, "__prepare__"))? };
    let Some(method) = method else { return Ok(vm.dict_with_room(USUAL_SIZE).into()) };
    let namespace = keywords.call(vm, &method, &[name.clone(), bases.to_value()])?;
    if !vm.has_slot(&namespace, Slot::GetItem) {
        let owner = metaclass.downcast::<Class>().map_or_else(|| "<metaclass>".into(), |class| class.name());
        let kind = vm.type_name(&namespace);
        return Err(vm.type_error(format!("{owner}.__prepare__() must return a mapping, not {kind}")));
    }
    Ok(namespace)
}

/// A body that uses `__class__` returns that cell, which `type.__new__` should have filled with the new class.
fn check_class_cell(vm: &Vm, cell: &Value, name: &Value, class: &Value) -> PyResult<()> {
    let Some(cell) = cell.downcast::<ClosureCell>().filter(|_| class.is_a::<Class>()) else { return Ok(()) };
    let defining = || Ok(format!("defining {} as {}", vm.repr(name)?, vm.repr(class)?));
    match cell.contents.get() {
        Some(contents) if contents.is(class) => Ok(()),
        Some(other) => Err(vm.type_error(format!("__class__ set to {} {}", vm.repr(&other)?, defining()?))),
        None => {
            let message = format!("__class__ not set {}. Was __classcell__ propagated to type.__new__?", defining()?);
            Err(Fault::class_cell(vm, class).explains(vm, vm.runtime_error(message)))
        }
    }
}
