//! `_functools`.

mod cache;
mod partial;

use cache::CachedFunction;
use keelback_core::prelude::*;
use partial::{Partial, PlaceholderType};

/// A sort key that is ordered by a comparison function. Without an object it makes such keys when called.
#[class("functools.KeyWrapper", slots = ["obj"], methods = [key_wrapper])]
#[derive(Trace)]
struct KeyWrapper {
    compare: Value,
}

#[methods(KeyWrapper)]
mod key_wrapper {
    #[call("obj")]
    fn call(vm: &Vm, this: &KeyWrapper, obj: Value) -> Value {
        let key = Value::from(vm.alloc(KeyWrapper { compare: this.compare.clone() }));
        key.set_slot(0, Some(obj));
        key
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<KeyWrapper>, other: &Value, op: CompareOp) -> PyResult {
        if !other.is_a::<KeyWrapper>() {
            return Err(vm.type_error("other argument must be K instance"));
        }
        let operands = this.as_value().slot(0).zip(other.slot(0)).ok_or_else(|| vm.attribute_error("object"))?;
        vm.compare(op, &vm.call(&this.compare, &<[_; 2]>::from(operands))?, &Value::small(0))
    }

    #[getter]
    fn __text_signature__(_this: &Value) -> &'static str {
        "(obj)"
    }
}

/// The tools for functions that `functools` takes from native code.
#[module("_functools", classes = [Partial, PlaceholderType, CachedFunction])]
pub mod module {
    #[setup]
    fn placeholder(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "Placeholder", partial::placeholder(vm));
        Ok(())
    }

    /// A key function that orders by mycmp(a, b), which is negative, zero or positive.
    #[function("mycmp")]
    fn cmp_to_key(vm: &Vm, mycmp: Value) -> Ref<KeyWrapper> {
        vm.alloc(KeyWrapper { compare: mycmp })
    }

    /// Combine an iterable's items from left to right with a function of two arguments, beginning with initial if given.
    #[function("function, iterable, /, initial=?")]
    fn reduce(vm: &Vm, function: &Value, iterable: &Value, mut initial: Option<Value>) -> PyResult {
        let items = vm.catch::<exc::TypeError, _>(vm.iterate(iterable))?;
        let mut items = items.ok_or_else(|| vm.type_error("reduce() arg 2 must support iteration"))?;
        while let Some(item) = items.next(vm)? {
            initial = Some(match initial {
                Some(so_far) => vm.call(function, &[so_far, item])?,
                None => item,
            });
        }
        initial.ok_or_else(|| vm.type_error("reduce() of empty iterable with no initial value"))
    }
}

/// The `__get__` of callables that bind as functions do.
#[methods(Object)]
mod binding {
    #[slot(get)]
    fn get(vm: &Vm, this: Value, instance: Option<&Value>, _owner: &Value) -> Value {
        match instance.and_then(Value::some) {
            Some(instance) => vm.bind_method(this, instance.clone()),
            None => this,
        }
    }
}
