//! How `object` takes an instance apart for `pickle` and `copy`.

use keelback_core::objects::{MethodDescriptor, NativeFunction};
use keelback_core::prelude::*;

use super::creation::layout::item_size;

/// `object.__reduce_ex__`.
pub fn reduce_unless_overridden(vm: &Vm, object: &Value, protocol: i32) -> PyResult {
    let name = name!(vm, "__reduce__");
    if let Some(method) = vm.find_attr(object, name)? {
        let default = vm.class::<Object>().lookup(name).unwrap_or_default();
        if !vm.get_attr(vm.type_of(object).as_value(), name)?.is(&default) {
            return vm.call(&method, &[]);
        }
    }
    reduce(vm, object, protocol)
}

pub fn reduce(vm: &Vm, object: &Value, protocol: i32) -> PyResult {
    if protocol < 2 {
        return vm.call(&copyreg(vm, name!(vm, "_reduce_ex"))?, &[object.clone(), Value::small(protocol)]);
    }
    let class = vm.type_of(object);
    if !class.has(Slot::New) {
        return Err(cannot_pickle(vm, &class));
    }
    let given = NewArguments::of(vm, object)?;
    let (maker, arguments) = match &given {
        Some(NewArguments { positional, keywords: Some(keywords) }) if !keywords.is_empty() => {
            (name!(vm, "__newobj_ex__"), (&class, positional, keywords).into_value(vm))
        }
        _ => {
            let positional = given.iter().flat_map(|given| given.positional.items()).cloned();
            (name!(vm, "__newobj__"), vm.tuple_from([class.to_value()].into_iter().chain(positional).collect()).into())
        }
    };
    let (is_list, is_dict) = (object.is_a::<List>(), object.is_a::<Dict>());
    let state = state(vm, object, given.is_none() && !is_list && !is_dict)?;
    let items = is_list.then(|| vm.iter(object)).transpose()?;
    let pairs = is_dict.then(|| vm.iter(&vm.call_method(object, name!(vm, "items"), &[])?)).transpose()?;
    Ok((copyreg(vm, maker)?, arguments, state, items, pairs).into_value(vm))
}

fn copyreg(vm: &Vm, attribute: &Ref<Str>) -> PyResult {
    let modules = vm.sys_attr(name!(vm, "modules")).and_then(|modules| modules.into_ref::<Dict>().ok());
    let imported = modules.and_then(|modules| modules.get_str(name!(vm, "copyreg")));
    vm.get_attr(&imported.map_or_else(|| vm.import("copyreg"), Ok)?, attribute)
}

fn cannot_pickle(vm: &Vm, class: &Class) -> Raised {
    vm.type_error(format!("cannot pickle '{}' object", class.name()))
}

/// What an object wants its `__new__` to be given.
struct NewArguments {
    positional: Ref<Tuple>,
    keywords: Option<Ref<Dict>>,
}

impl NewArguments {
    fn of(vm: &Vm, object: &Value) -> PyResult<Option<Self>> {
        let refuse = |rule: &str, value: &Value| vm.type_error(format!("{rule}, not '{}'", vm.type_name(value)));
        let Some(pair) = vm.call_special(object, name!(vm, "__getnewargs_ex__"), &[])? else {
            let Some(positional) = vm.call_special(object, name!(vm, "__getnewargs__"), &[])? else { return Ok(None) };
            let positional =
                positional.into_ref().map_err(|other| refuse("__getnewargs__ should return a tuple", &other))?;
            return Ok(Some(Self { positional, keywords: None }));
        };
        let pair =
            pair.into_ref::<Tuple>().map_err(|other| refuse("__getnewargs_ex__ should return a tuple", &other))?;
        let [positional, keywords] = pair.items() else {
            return Err(vm.value_error(format!("__getnewargs_ex__ should return a tuple of len 2, not {}", pair.len())));
        };
        let positional = positional
            .clone()
            .into_ref()
            .map_err(|other| refuse("first item of the tuple returned by __getnewargs_ex__ must be a tuple", &other))?;
        let keywords = keywords
            .clone()
            .into_ref()
            .map_err(|other| refuse("second item of the tuple returned by __getnewargs_ex__ must be a dict", &other))?;
        Ok(Some(Self { positional, keywords: Some(keywords) }))
    }
}

fn state(vm: &Vm, object: &Value, must_be_whole: bool) -> PyResult {
    let method = vm.get_attr(object, name!(vm, "__getstate__"))?;
    let default = vm.class::<Object>().lookup(name!(vm, "__getstate__")).unwrap_or_default();
    let is_default = method.downcast::<NativeFunction>().zip(default.downcast::<MethodDescriptor>());
    if is_default.is_some_and(|(bound, default)| bound.receiver.is(object) && std::ptr::eq(bound.def, default.def)) {
        return default_state(vm, object, must_be_whole);
    }
    vm.call(&method, &[])
}

/// The object's dict, with its slots if any is set. With `must_be_whole`, the object may hold nothing else.
pub fn default_state(vm: &Vm, object: &Value, must_be_whole: bool) -> PyResult {
    let class = vm.type_of(object);
    if must_be_whole && item_size(&class) != 0 {
        return Err(vm.type_error(format!("cannot pickle {} objects", class.name())));
    }
    let attributes = (object.attribute_count() > 0).then(|| vm.instance_dict(object)).flatten().into_value(vm);
    let names = slot_names(vm, &class)?;
    let count = names.as_ref().map_or(0, |names| names.len());
    if must_be_whole && (!std::ptr::eq(class.payload_def(), Object::def()) || class.slot_count() > count) {
        return Err(cannot_pickle(vm, &class));
    }
    let Some(names) = names.filter(|_| count > 0) else { return Ok(attributes) };
    let slots = vm.new_dict();
    for name in names.iter() {
        if let Some(value) = vm.find_attr(object, vm.attribute_name(&name)?)? {
            slots.set(vm, &name, value)?;
        }
        if names.len() != count {
            return Err(vm.runtime_error("__slotnames__ changed size during iteration"));
        }
    }
    Ok(if slots.is_empty() { attributes } else { (attributes, slots).into_value(vm) })
}

fn slot_names(vm: &Vm, class: &Ref<Class>) -> PyResult<Option<Ref<List>>> {
    let known = class.dict().get_str(name!(vm, "__slotnames__"));
    let was_known = known.is_some();
    let names = known.map_or_else(|| vm.call(&copyreg(vm, name!(vm, "_slotnames"))?, &[class.to_value()]), Ok)?;
    match names.into_ref() {
        Ok(names) => Ok(Some(names)),
        Err(other) if other.is_none() => Ok(None),
        Err(other) if was_known => {
            let (owner, kind) = (class.name(), vm.type_name(&other));
            Err(vm.type_error(format!("{owner}.__slotnames__ should be a list or None, not {kind}")))
        }
        Err(_) => Err(vm.type_error("copyreg._slotnames didn't return a list or None")),
    }
}
