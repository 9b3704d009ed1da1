//! The last step: telling a new class's attributes, and then its parent, that it exists.

use keelback_core::class::{Event, classes};
use keelback_core::objects::ClassMethodDescriptor;
use keelback_core::prelude::*;

use crate::classes::fault::Fault;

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
        vm.tell(Event::SettingName { class, name: &key, attribute: &value });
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
    let Some(hook) = vm.lookup_after(class, class, name) else {
        // A metaclass's `mro` has put the class last, or left it out.
        if !class.mro().is_some_and(|mro| classes(&mro).any(|each| each.is(class))) {
            let name = class.name();
            let reason = format!("obj (type {name}) is not an instance or subtype of type ({name}).");
            return Err(vm.type_error(format!("super(type, obj): {reason}")));
        }
        return keywords.reject_keywords(vm, "super.__init_subclass__").map(drop);
    };
    vm.tell(Event::InitialisingSubclass { class, hook: &hook, keywords });
    match hook.downcast::<ClassMethodDescriptor>().filter(|native| class.is_subclass(&native.owner)) {
        Some(native) => (native.def.call)(vm, class.as_value(), keywords),
        None => vm.call_with(&vm.descriptor_get(&hook, None, class.as_value())?, keywords),
    }
    .map(drop)
    .map_err(|raised| Fault::blame_keywords(vm, raised, class, keywords))
}
