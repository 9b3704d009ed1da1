//! `Generic` and `NoDefault`.

use std::cell::OnceCell;

use keelback_core::prelude::*;

/// The base of classes that have type parameters, as in `class Box[T]` or `class Box(Generic[T])`.
#[class("typing.Generic", subclassable, methods = [methods])]
pub struct Generic;

#[methods(Generic)]
mod methods {
    /// This class with the given type arguments.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Value, args: Args) -> PyResult {
        vm.call_with_receiver(&vm.import_attr("typing", "_generic_class_getitem")?, class, args)
    }

    /// Works out a subclass's `__parameters__`.
    #[classmethod]
    fn __init_subclass__(vm: &Vm, class: &Value, args: Args) -> PyResult {
        vm.call_with_receiver(&vm.import_attr("typing", "_generic_init_subclass")?, class, args)
    }
}

/// The class whose only instance is NoDefault.
#[class("NoDefaultType", methods = [no_default_methods])]
#[derive(Trace)]
struct NoDefault {}

/// `typing.NoDefault`.
pub fn no_default(vm: &Vm) -> Value {
    vm.state::<OnceCell<Ref<NoDefault>>>().get_or_init(|| vm.alloc(NoDefault {})).to_value()
}

#[methods(NoDefault)]
mod no_default_methods {
    #[new]
    fn new(vm: &Vm, _class: &Value, args: Args) -> PyResult {
        if args.is_empty() { Ok(no_default(vm)) } else { Err(vm.type_error("NoDefaultType takes no arguments")) }
    }

    #[slot(repr)]
    fn repr(_this: &Value) -> &'static str {
        "typing.NoDefault"
    }

    #[method]
    fn __reduce__(_this: &Value) -> &'static str {
        "NoDefault"
    }
}
