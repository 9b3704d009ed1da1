//! The method resolution order: C3, or whatever a metaclass's `mro` says.

use keelback_core::class::{Event, classes};
use keelback_core::prelude::*;

use super::layout::solid_base;
use crate::classes::fault::Fault;

/// Works out a class's order and installs it. Tells whether it did: a metaclass's `mro` may assign `__bases__`, and
/// then the order of that inner assignment stands.
pub fn compute(vm: &Vm, class: &Ref<Class>) -> PyResult<bool> {
    let before = class.mro();
    let order = if class.as_value().is_exactly::<Class>() { linearise(vm, class)? } else { ask_metaclass(vm, class)? };
    let id = |order: &Option<Ref<Tuple>>| order.as_ref().map(|order| order.as_value().id());
    let is_current = id(&before) == id(&class.mro());
    if is_current {
        class.set_mro(Some(order));
    }
    Ok(is_current)
}

fn ask_metaclass(vm: &Vm, class: &Ref<Class>) -> PyResult<Ref<Tuple>> {
    vm.tell(Event::AskingForOrder(class));
    let answer = vm.call_special(class.as_value(), name!(vm, "mro"), &[])?;
    let order = vm.to_tuple(&answer.ok_or_else(|| vm.attribute_error("mro"))?)?;
    if order.is_empty() {
        return Err(vm.type_error("type MRO must not be empty"));
    }
    let solid = solid_base(class);
    for entry in order.items() {
        let Some(entry) = entry.downcast::<Class>() else {
            return Err(vm.type_error(format!("mro() returned a non-class ('{}')", vm.type_name(entry))));
        };
        if !solid.is_subclass(&solid_base(entry)) {
            return Err(vm.type_error(format!("mro() returned base with unsuitable layout ('{}')", entry.name())));
        }
    }
    Ok(order)
}

/// The C3 order: the class, then a merge of its bases' orders that keeps each of them, and the order of the bases.
pub fn linearise(vm: &Vm, class: &Ref<Class>) -> PyResult<Ref<Tuple>> {
    let order_of = |base: &Ref<Class>| {
        base.mro().ok_or_else(|| vm.type_error(format!("Cannot extend an incomplete type '{}'", base.name())))
    };
    let bases = class.bases();
    if let [only] = bases.items()
        && let Some(only) = only.downcast()
    {
        return Ok(vm.tuple_from([std::slice::from_ref(class.as_value()), order_of(only)?.items()].concat()));
    }
    let orders = classes(&bases).map(order_of).collect::<PyResult<Vec<_>>>()?;
    for (index, base) in bases.items().iter().enumerate() {
        vm.check_limits()?;
        if bases.items()[index + 1..].iter().any(|later| later.is(base)) {
            return Err(vm.type_error(format!("duplicate base class {}", display_name(vm, base)?)));
        }
    }
    let mut remaining: Vec<_> = orders.iter().chain([&bases]).map(|order| order.items()).collect();
    let mut merged = vec![class.to_value()];
    while remaining.iter().any(|order| !order.is_empty()) {
        vm.check_limits()?;
        let taken = next_in_merge(&remaining);
        vm.tell(Event::Merging { class, remaining: &remaining, taken });
        let Some(next) = taken else {
            return inconsistent(vm, &remaining)
                .map_err(|raised| Fault::order(&remaining, &bases).explains(vm, raised));
        };
        for order in &mut remaining {
            if order.first().is_some_and(|head| head.is(next)) {
                *order = &order[1..];
            }
        }
        merged.push(next.clone());
    }
    Ok(vm.tuple_from(merged))
}

/// The first head that is in no tail.
fn next_in_merge<'a>(remaining: &[&'a [Value]]) -> Option<&'a Value> {
    let is_blocked = |head: &Value| remaining.iter().any(|order| order.iter().skip(1).any(|later| later.is(head)));
    remaining.iter().filter_map(|order| order.first()).find(|head| !is_blocked(head))
}

fn inconsistent<T>(vm: &Vm, remaining: &[&[Value]]) -> PyResult<T> {
    let mut heads: Vec<&Value> = Vec::new();
    for head in remaining.iter().filter_map(|order| order.first()) {
        if !heads.iter().any(|known| known.is(head)) {
            heads.push(head);
        }
    }
    let names = heads.into_iter().map(|head| display_name(vm, head)).collect::<PyResult<Vec<_>>>()?.join(", ");
    Err(vm.type_error(format!("Cannot create a consistent method resolution order (MRO) for bases {names}")))
}

fn display_name(vm: &Vm, class: &Value) -> PyResult<String> {
    let name = vm.find_attr(class, name!(vm, "__name__"))?.map_or_else(|| vm.repr(class).map(Value::from), Ok)?;
    Ok(name.downcast::<Str>().map_or_else(|| "?".into(), ToString::to_string))
}
