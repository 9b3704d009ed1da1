//! Choosing a class's metaclass.

use keelback_core::prelude::*;

use crate::classes::fault::Fault;

/// The most derived of `proposed` and the classes of the bases.
pub fn most_derived(vm: &Vm, proposed: &Ref<Class>, bases: &Tuple) -> PyResult<Ref<Class>> {
    let mut winner = proposed.clone();
    for rival in bases.items().iter().map(|base| vm.type_of(base)) {
        if winner.is_subclass(&rival) {
            continue;
        }
        if !rival.is_subclass(&winner) {
            let raised = vm.type_error(
                "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the \
                 metaclasses of all its bases",
            );
            return Err(Fault::metaclasses(vm, [&winner, &rival], bases).explains(vm, raised));
        }
        winner = rival;
    }
    Ok(winner)
}
