//! Storage for `set` and `frozenset`.

use crate::{List, PyResult, Ref, Trace, Value, Vm, class};

#[class("set", subclassable, weakrefs, match_self)]
/// A mutable collection of distinct hashable items.
#[derive(Default, Trace)]
pub struct Set {
    items: List,
}

#[class("frozenset", payload = Set, subclassable, weakrefs, match_self)]
/// An immutable collection of distinct hashable items.
pub struct FrozenSet;

impl Set {
    pub fn add(&self, vm: &Vm, item: &Value) -> PyResult<()> {
        self.items.append(vm, item.clone())
    }

    pub fn update(&self, vm: &Vm, iterable: &Value) -> PyResult<()> {
        self.items.extend(vm, iterable)
    }
}

impl Vm {
    pub fn frozenset(&self, items: &[Value]) -> PyResult<Ref<Set>> {
        let set = self.alloc_as(self.class::<FrozenSet>(), Set::default())?;
        items.iter().try_for_each(|item| set.add(self, item))?;
        Ok(set)
    }
}
