//! Class and mapping patterns. Each gives the values that its sub-patterns are to match, or `None`.

use keelback_core::native::Flags;
use keelback_core::prelude::*;

pub fn match_class(
    vm: &Vm,
    subject: &Value,
    class: &Value,
    keywords: &Tuple,
    count: usize,
) -> PyResult<Option<Ref<Tuple>>> {
    let class = class.downcast::<Class>().ok_or_else(|| vm.type_error("called match pattern must be a class"))?;
    if !vm.is_instance(subject, class.as_value())? {
        return Ok(None);
    }
    let declared = if count == 0 { None } else { vm.find_attr(class.as_value(), name!(vm, "__match_args__"))? };
    let positional = match &declared {
        Some(names) => names.downcast_exact::<Tuple>().map(|names| names.items()).ok_or_else(|| {
            vm.type_error(format!("{}.__match_args__ must be a tuple (got {})", class.name(), vm.type_name(names)))
        })?,
        None => &[],
    };
    let matches_itself = count > 0 && declared.is_none() && class.flags().contains(Flags::MATCH_SELF);
    let allowed = positional.len() + usize::from(matches_itself);
    if count > allowed {
        let (class, plural) = (class.name(), if allowed == 1 { "" } else { "s" });
        return Err(
            vm.type_error(format!("{class}() accepts {allowed} positional sub-pattern{plural} ({count} given)"))
        );
    }
    let mut values = Vec::with_capacity(count + keywords.len());
    values.extend(matches_itself.then(|| subject.clone()));
    let names = positional.iter().take(count).chain(keywords.items());
    for (index, name) in names.clone().enumerate() {
        let name = name.downcast_exact::<Str>().ok_or_else(|| {
            vm.type_error(format!("__match_args__ elements must be strings (got {})", vm.type_name(name)))
        })?;
        let mut earlier = names.clone().take(index).filter_map(Value::downcast::<Str>);
        if earlier.any(|earlier| earlier.as_bytes() == name.as_bytes()) {
            let (class, name) = (class.name(), vm.repr(name.as_value())?);
            return Err(vm.type_error(format!("{class}() got multiple sub-patterns for attribute {name}")));
        }
        let Some(value) = vm.find_attr(subject, name)? else { return Ok(None) };
        values.push(value);
    }
    Ok(Some(vm.tuple_from(values)))
}

pub fn match_keys(vm: &Vm, subject: &Value, keys: &Tuple) -> PyResult<Option<Ref<Tuple>>> {
    let mut values = Vec::with_capacity(keys.len());
    for (index, key) in keys.items().iter().enumerate() {
        let hash = vm.hash(key)?;
        for earlier in &keys.items()[..index] {
            if vm.hash(earlier)? == hash && vm.equal(earlier, key)? {
                return Err(vm.value_error(format!("mapping pattern checks duplicate key ({})", vm.repr(key)?)));
            }
        }
        let value = match subject.downcast_exact::<Dict>() {
            Some(dict) => dict.get_hashed(vm, key, hash)?,
            None => {
                // `get` leaves `__missing__` alone.
                let absent = vm.alloc_plain(vm.class::<Object>())?;
                Some(vm.call_method(subject, name!(vm, "get"), &[key.clone(), absent.clone()])?)
                    .filter(|it| !it.is(&absent))
            }
        };
        let Some(value) = value else { return Ok(None) };
        values.push(value);
    }
    Ok(Some(vm.tuple_from(values)))
}
