//! Choosing a class's metaclass.

use keelback_core::prelude::*;

/// The most derived of `proposed` and the classes of the bases.
pub fn most_derived(vm: &Vm, proposed: &Ref<Class>, bases: &Tuple) -> PyResult<Ref<Class>> {
    let mut winner = proposed.clone();
    for rival in bases.items().iter().map(|base| vm.type_of(base)) {
        if winner.is_subclass(&rival) {
            continue;
        }
        if !rival.is_subclass(&winner) {
            return Err(vm.type_error(
                "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the \
                 metaclasses of all its bases",
            ));
        }
        winner = rival;
    }
    Ok(winner)
}
