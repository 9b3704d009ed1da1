//! `BUILD_CLASS`, the last step of a class statement under Python 2's protocol.

use keelback_core::prelude::*;

/// Calls the metaclass with what the body returned. It is the first there is of `__metaclass__` in that namespace, the
/// type of the first base, `__metaclass__` in the module, and `type`.
pub fn build_class_2(vm: &Vm, name: &Value, bases: &Ref<Tuple>, namespace: &Value) -> PyResult {
    let key = name!(vm, "__metaclass__");
    let metaclass = vm
        .find_item(namespace, key.as_value())?
        .or_else(|| bases.items().first().map(|first| vm.type_of(first).into()))
        .or_else(|| vm.current_globals()?.get_str(key))
        .unwrap_or_else(|| vm.class::<Class>().to_value());
    vm.call(&metaclass, &[name.clone(), bases.to_value(), namespace.clone()])
}
