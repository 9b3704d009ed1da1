//! What `dir` lists by default. It asks for `__dict__`, `__class__` and `__bases__`, so objects can disguise them.

use keelback_core::prelude::*;

pub fn of_class(vm: &Vm, class: &Value) -> PyResult<Vec<Value>> {
    let names = vm.new_dict();
    add_class(vm, &names, class)?;
    Ok(keys(&names))
}

pub fn of_instance(vm: &Vm, instance: &Value) -> PyResult<Vec<Value>> {
    let names = vm.new_dict();
    if let Some(own) = vm.find_attr(instance, name!(vm, "__dict__"))?.filter(Value::is_a::<Dict>) {
        names.update(vm, &own)?;
    }
    if let Some(class) = vm.find_attr(instance, name!(vm, "__class__"))? {
        add_class(vm, &names, &class)?;
    }
    Ok(keys(&names))
}

fn keys(dict: &Dict) -> Vec<Value> {
    dict.iter().map(|(key, _)| key).collect()
}

fn add_class(vm: &Vm, names: &Dict, class: &Value) -> PyResult<()> {
    vm.check_stack(" while calling a Python object")?;
    if let Some(own) = vm.find_attr(class, name!(vm, "__dict__"))? {
        names.update(vm, own.downcast::<super::MappingProxy>().map_or(&own, |proxy| proxy.mapping()))?;
    }
    let Some(bases) = vm.find_attr(class, name!(vm, "__bases__"))? else { return Ok(()) };
    (0..vm.len(&bases)?).try_for_each(|index| add_class(vm, names, &vm.get_item(&bases, &index.into_value(vm))?))
}
