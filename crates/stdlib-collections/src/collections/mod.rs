//! `_collections`.

mod default_dict;
pub mod deque;
mod ordered_dict;

use default_dict::DefaultDict;
use deque::{Deque, DequeIterator, ReversedDequeIterator};
use keelback_core::objects::TupleGetter;
use keelback_core::prelude::*;
use ordered_dict::OrderedDict;

/// The containers that `collections` takes from native code.
#[module("_collections", classes = [Deque, DequeIterator, ReversedDequeIterator, DefaultDict, OrderedDict, TupleGetter])]
pub mod module {
    /// Add one to the mapping's count of each of the iterable's items.
    #[function]
    fn _count_elements(vm: &Vm, mapping: &Value, iterable: &Value) -> PyResult<()> {
        let (class, plain, get) = (vm.type_of(mapping), vm.class::<Dict>(), name!(vm, "get"));
        let is_plain = class.shares_slot(plain, Slot::SetItem)
            && class.lookup(get).zip(plain.lookup(get)).is_some_and(|(ours, theirs)| ours.is(&theirs));
        let increment = |count: &Value| vm.binary(BinaryOp::Add, count, &Value::small(1));
        let Some(dict) = mapping.downcast::<Dict>().filter(|_| is_plain) else {
            let get = vm.get_attr(mapping, get)?;
            return vm.for_each(iterable, |key| {
                vm.set_item(mapping, &key, &increment(&vm.call(&get, &[key.clone(), Value::small(0)])?)?)
            });
        };
        vm.for_each(iterable, |key| {
            let hash = vm.hash(&key)?;
            let Some(position) = dict.find(vm, &key, hash)? else {
                return dict.push_absent(vm, &key, hash, Value::small(1));
            };
            let count = dict.value_at(position).unwrap_or_default();
            match count.as_small_int() {
                Some(count) => dict.overwrite(position, &key, vm.int(count + 1)),
                None => dict.set_hashed(vm, &key, hash, increment(&count)?)?,
            }
            Ok(())
        })
    }
}
