//! `BUILD_CLASS`, the last step of a class statement under Python 2's protocol.

use keelback_core::class::{Activity, Event, MetaclassSource};
use keelback_core::prelude::*;

/// Calls the metaclass with what the body returned.
pub fn build_class_2(vm: &Vm, name: &Value, bases: &Ref<Tuple>, namespace: &Value) -> PyResult {
    vm.during(Activity::Python2Statement, || {
        vm.tell(Event::BasesResolved(bases));
        let (metaclass, source) = find_metaclass(vm, bases, namespace)?;
        vm.tell(Event::MetaclassFound { chosen: &metaclass, source });
        vm.tell(Event::CallingMetaclass { metaclass: &metaclass, namespace });
        vm.call(&metaclass, &[name.clone(), bases.to_value(), namespace.clone()])
    })
}

fn find_metaclass(vm: &Vm, bases: &Tuple, namespace: &Value) -> PyResult<(Value, MetaclassSource)> {
    let key = name!(vm, "__metaclass__");
    Ok(if let Some(own) = vm.find_item(namespace, key.as_value())? {
        (own, MetaclassSource::Body)
    } else if let Some(first) = bases.items().first() {
        (vm.type_of(first).into(), MetaclassSource::FirstBase)
    } else if let Some(global) = vm.current_globals().and_then(|globals| globals.get_str(key)) {
        (global, MetaclassSource::Module)
    } else {
        (vm.class::<Class>().to_value(), MetaclassSource::Default)
    })
}
