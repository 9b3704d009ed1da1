//! `explain.alive`: a breadth-first search for an object, from the running code's variables and the modules.

use std::collections::HashSet;

use keelback_core::class::classes;
use keelback_core::objects::{ClosureCell, Frame, MemberDescriptor, Method};
use keelback_core::prelude::*;

use crate::words::{describe, key_name, shorten};

const MOST_CHAINS: usize = 3;
/// A longer chain is shown by its two ends.
const LONGEST_CHAIN: usize = 20;

enum Holder {
    Root(String),
    /// By its place in the search.
    Object(usize),
}

fn roots(vm: &Vm) -> Vec<(Value, Holder)> {
    let innermost = vm.thread_frames().into_iter().map(|(_, frame)| frame);
    let frames: Vec<_> = innermost.flat_map(|frame| std::iter::successors(frame, |frame| frame.back(vm))).collect();
    let mut roots = Vec::new();
    for frame in &frames {
        let function = shorten(frame.code().qualname.as_wtf8());
        for (index, (name, _)) in frame.code().variables().enumerate() {
            roots.extend(
                frame.variable(index).map(|value| (value, format!("the variable {name} of the running {function}"))),
            );
        }
    }
    let modules = vm.sys_attr(name!(vm, "modules")).and_then(|modules| modules.into_ref::<Dict>().ok());
    let modules = modules.iter().flat_map(|modules| modules.iter());
    roots.extend(modules.map(|(name, module)| (module, format!("sys.modules[{}]", describe(vm, &name)))));
    let namespaces = frames.iter().filter_map(|frame| Some((frame.namespace()?, frame.code().name.clone())));
    let namespaces = namespaces.filter(|(namespace, _)| !roots.iter().any(|(root, _)| is_dict_of(namespace, root)));
    let namespaces: Vec<_> =
        namespaces.map(|(namespace, name)| (namespace, format!("the namespace of the running {name}"))).collect();
    roots.into_iter().chain(namespaces).map(|(value, name)| (value, Holder::Root(name))).collect()
}

fn is_dict_of(dict: &Value, owner: &Value) -> bool {
    let own = owner.downcast::<Class>().map(|class| class.dict().clone()).or_else(|| owner.existing_dict());
    own.is_some_and(|own| own.as_value().is(dict))
}

fn key_of(dict: &Dict, held: &Value) -> Option<Value> {
    dict.iter().find(|(_, value)| value.is(held)).map(|(key, _)| key)
}

/// The name of the attribute or slot of `holder` that has `held`.
fn attribute_of(vm: &Vm, holder: &Value, held: &Value) -> Option<String> {
    let order = vm.type_of(holder).mro()?;
    let mut members = classes(&order)
        .flat_map(|class| class.dict().iter())
        .filter_map(|(_, it)| it.into_ref::<MemberDescriptor>().ok());
    let is_slot = |member: &Ref<MemberDescriptor>| {
        member.getter.is_none()
            && vm.is_of_class(holder, &member.owner)
            && holder.slot(member.index).is_some_and(|value| value.is(held))
    };
    let in_dict = || key_of(&*(holder.attribute_count() > 0).then(|| vm.instance_dict(holder))??, held);
    members.find(is_slot).map(|member| member.name.to_value()).or_else(in_dict).map(|name| key_name(vm, &name))
}

/// The fields of built-in objects that hold the program's.
fn field_of(holder: &Value, held: &Value) -> Option<&'static str> {
    let is_held = |field: Option<Value>| field.is_some_and(|field| field.is(held));
    let fields = match holder {
        _ if let Some(it) = holder.downcast::<Function>() => vec![
            ("__closure__", it.closure.get().map(Value::from)),
            ("__defaults__", it.defaults.get().map(Value::from)),
            ("__kwdefaults__", it.keyword_defaults.get().map(Value::from)),
            ("__globals__", Some(it.globals.to_value())),
        ],
        _ if let Some(it) = holder.downcast::<Method>() => {
            vec![("__self__", Some(it.receiver.clone())), ("__func__", Some(it.function.clone()))]
        }
        _ if let Some(it) = holder.downcast::<ClosureCell>() => vec![("cell_contents", it.contents.get())],
        _ if let Some(it) = holder.downcast::<Class>() => {
            vec![("__mro__", it.mro().map(Value::from)), ("__bases__", Some(it.bases().into()))]
        }
        _ if let Some(it) = holder.downcast::<Exception>() => vec![
            ("args", Some(it.args.get().into())),
            ("__traceback__", it.traceback.get().map(Value::from)),
            ("__context__", it.context.get().map(Value::from)),
        ],
        _ => Vec::new(),
    };
    fields.into_iter().find(|(_, field)| is_held(field.clone())).map(|(name, _)| name)
}

/// How `holder` refers to `held`. If `holder` is the `__dict__` of something, its keys are attributes.
fn link(vm: &Vm, holder: &Value, held: &Value, has_attributes: bool) -> String {
    let index = |items: &[Value]| items.iter().position(|item| item.is(held)).map(|index| format!("[{index}]"));
    let variable = |frame: &Frame| {
        let mut variables = frame.code().variables().enumerate();
        variables
            .find(|&(index, _)| frame.variable(index).is_some_and(|value| value.is(held)))
            .map(|(_, (name, _))| format!("its variable {name}"))
    };
    let item = match holder {
        _ if let Some(dict) = holder.downcast::<Dict>() => match key_of(dict, held) {
            Some(key) if has_attributes => Some(format!(".{}", key_name(vm, &key))),
            Some(key) => Some(format!("[{}]", describe(vm, &key))),
            None => dict.iter().any(|(key, _)| key.is(held)).then(|| "a key".into()),
        },
        _ if let Some(list) = holder.downcast::<List>() => index(&list.to_vec()),
        _ if let Some(tuple) = holder.downcast::<Tuple>() => index(tuple.items()),
        _ if let Some(frame) = holder.downcast::<Frame>() => variable(frame),
        _ => field_of(holder, held).map(|name| format!(".{name}")),
    };
    let attribute = || Some(format!(".{}", attribute_of(vm, holder, held)?));
    let otherwise = if vm.type_of(holder).as_value().is(held) { "its class" } else { "a reference" };
    item.or_else(attribute).unwrap_or_else(|| otherwise.into())
}

fn chain(vm: &Vm, found: &[(Value, Holder)], end: usize) -> Vec<String> {
    let holder = |&place: &usize| if let Holder::Object(holder) = found[place].1 { Some(holder) } else { None };
    let mut places: Vec<_> = std::iter::successors(Some(end), holder).collect();
    places.reverse();
    let (mut lines, mut has_attributes) = (Vec::new(), false);
    for (step, &place) in places.iter().enumerate() {
        let (value, holder) = &found[place];
        if step >= LONGEST_CHAIN / 2 && step + LONGEST_CHAIN / 2 < places.len() {
            lines.extend((step == LONGEST_CHAIN / 2).then(|| format!("    ... {} more", places.len() - LONGEST_CHAIN)));
            continue;
        }
        match *holder {
            Holder::Root(ref name) => lines.push(format!("  {name} is {}", describe(vm, value))),
            Holder::Object(owner) if place != end && is_dict_of(value, &found[owner].0) => has_attributes = true,
            Holder::Object(owner) => {
                let link = link(vm, &found[owner].0, value, std::mem::take(&mut has_attributes));
                lines.push(format!("    {link} is {}", describe(vm, value)));
            }
        }
    }
    lines
}

/// The shortest chain to each of the first few holders of `target`.
fn chains(vm: &Vm, target: &Value) -> Vec<Vec<String>> {
    let (mut found, mut seen) = (roots(vm), HashSet::new());
    found.retain(|(root, _)| root.is(target) || seen.insert(root.id()));
    let (mut ends, mut next) = (Vec::new(), 0);
    while next < found.len() && ends.len() < MOST_CHAINS {
        if found[next].0.is(target) {
            ends.push(next);
        } else {
            let (is_holder, others): (Vec<_>, Vec<_>) =
                found[next].0.referents().into_iter().partition(|held| held.is(target));
            let fresh = others.into_iter().filter(|held| held.reference_count().is_some() && seen.insert(held.id()));
            found.extend(is_holder.into_iter().take(1).chain(fresh).map(|held| (held, Holder::Object(next))));
        }
        next += 1;
    }
    ends.into_iter().map(|end| chain(vm, &found, end)).collect()
}

pub fn tell(vm: &Vm, object: &Value) -> Vec<String> {
    let name = describe(vm, object);
    let Some(count) = object.reference_count() else {
        return vec![format!(
            "{name} is held in the word that refers to it. It has no count, and nothing needs to keep it alive."
        )];
    };
    let collector = match object.generation() {
        Some(generation) => format!("It is in generation {generation} of the cycle collector."),
        None if object.is_tracked() => "It is frozen, so the cycle collector passes it over.".into(),
        None => "The cycle collector does not track it.".into(),
    };
    let mut lines = vec![format!("{name} has a reference count of {count}, with any that this call holds."), collector];
    let chains = chains(vm, object);
    if chains.is_empty() {
        lines.push(
            "No variable or module leads to it. Only a temporary, a garbage cycle or the interpreter itself holds it."
                .into(),
        );
    }
    for (nth, chain) in chains.into_iter().enumerate() {
        lines.push(if nth == 0 { "The shortest chain that keeps it alive:" } else { "It is also kept by:" }.into());
        lines.extend(chain);
    }
    lines
}
