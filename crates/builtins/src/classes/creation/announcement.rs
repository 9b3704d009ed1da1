//! The last step: telling a new class's attributes, and then its parent, that it exists.

use keelback_core::objects::ClassMethodDescriptor;
use keelback_core::prelude::*;

/// Calls `__set_name__` on each attribute that has it.
pub fn set_names(vm: &Vm, class: &Ref<Class>) -> PyResult<()> {
    let method = name!(vm, "__set_name__");
    // The calls may change the dict, so they wait until it has been read.
    let (mut listeners, mut has_odd_key) = (Vec::new(), false);
    for (key, value) in class.dict().iter() {
        has_odd_key |= !key.is_a::<Str>();
        if vm.type_of(&value).lookup(method).is_some() {
            listeners.push((key, value));
        }
    }
    if has_odd_key {
        vm.warn::<exc::RuntimeWarning>(&format!("non-string key in the __dict__ of class {}", class.name()), 1)?;
    }
    for (key, value) in listeners {
        if vm.call_special(&value, method, &[class.to_value(), key.clone()]).is_err() {
            let exception = vm.take_exception();
            let (kind, key, owner) = (vm.type_name(&value), vm.repr(&key)?, class.name());
            let note = format!("Error calling __set_name__ on '{kind}' instance {key} in '{owner}'");
            return Err(vm.add_note(vm.restore_exception(exception), note));
        }
    }
    Ok(())
}

/// `super().__init_subclass__(**keywords)`.
pub fn init_subclass(vm: &Vm, class: &Ref<Class>, keywords: Args) -> PyResult<()> {
    let name = name!(vm, "__init_subclass__");
    let hook = vm.lookup_after(class, class, name);
    let hook = hook.ok_or_else(|| vm.attribute_error(format!("'super' object has no attribute '{name}'")))?;
    match hook.downcast::<ClassMethodDescriptor>().filter(|native| class.is_subclass(&native.owner)) {
        Some(native) => (native.def.call)(vm, class.as_value(), keywords),
        None => vm.call_with(&vm.descriptor_get(&hook, None, class.as_value())?, keywords),
    }
    .map(drop)
}
