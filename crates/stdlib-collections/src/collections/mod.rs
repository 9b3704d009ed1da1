//! `_collections`.

mod default_dict;
mod deque;
mod ordered_dict;

use default_dict::DefaultDict;
use deque::{Deque, DequeIterator, ReversedDequeIterator};
use keelback_core::prelude::*;
use ordered_dict::OrderedDict;

/// A field of a named tuple.
#[class("collections._tuplegetter", slots = ["__doc__"], methods = [tuple_getter])]
#[derive(Trace)]
pub struct TupleGetter {
    index: isize,
}

#[methods(TupleGetter)]
mod tuple_getter {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, index: isize, doc: Value) -> PyResult<Ref<TupleGetter>> {
        let getter = vm.alloc_as(class, TupleGetter { index })?;
        getter.as_value().set_slot(0, Some(doc));
        Ok(getter)
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<TupleGetter>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        let Some(tuple) = instance.downcast::<Tuple>() else {
            let (index, kind) = (this.index, vm.type_name(instance));
            let complaint =
                format!("descriptor for index '{index}' for tuple subclasses doesn't apply to '{kind}' object");
            return Err(vm.type_error(complaint));
        };
        tuple.items().get(this.index as usize).cloned().ok_or_else(|| vm.index_error("tuple index out of range"))
    }

    #[slot(set)]
    fn set(vm: &Vm, _this: &Value, _instance: &Value, _value: &Value) -> PyResult<()> {
        Err(vm.attribute_error("can't set attribute"))
    }

    #[slot(delete)]
    fn delete(vm: &Vm, _this: &Value, _instance: &Value) -> PyResult<()> {
        Err(vm.attribute_error("can't delete attribute"))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<TupleGetter>) -> PyResult<String> {
        Ok(format!("_tuplegetter({}, {})", this.index, vm.repr(&this.as_value().slot(0).unwrap_or_default())?))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<TupleGetter>) -> Value {
        (vm.class::<TupleGetter>(), (this.index, this.as_value().slot(0))).into_value(vm)
    }
}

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
