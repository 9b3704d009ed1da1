//! `None`, `NotImplemented` and `Ellipsis`.

use keelback_core::objects::{EllipsisType, NoneType, NotImplementedType};
use keelback_core::prelude::*;

fn the_only(vm: &Vm, args: Args, class: &str, instance: Value) -> PyResult {
    if args.is_empty() { Ok(instance) } else { Err(vm.type_error(format!("{class} takes no arguments"))) }
}

#[methods(NoneType)]
pub mod none {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, args: Args) -> PyResult {
        the_only(vm, args, "NoneType", Value::NONE)
    }

    #[slot(repr)]
    fn repr<'a>(vm: &'a Vm, _this: &Value) -> &'a Ref<Str> {
        name!(vm, "None")
    }

    #[slot(bool)]
    fn bool(_this: &Value) -> bool {
        false
    }

    #[slot(hash)]
    fn hash(_this: &Value) -> i64 {
        0xfca8_6420
    }
}

#[methods(NotImplementedType)]
pub mod not_implemented {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, args: Args) -> PyResult {
        the_only(vm, args, "NotImplementedType", Value::NOT_IMPLEMENTED)
    }

    #[slot(repr)]
    #[method(name = "__reduce__")]
    fn name(_this: &Value) -> &'static str {
        "NotImplemented"
    }

    #[slot(bool)]
    fn bool(vm: &Vm, _this: &Value) -> PyResult<bool> {
        Err(vm.type_error("NotImplemented should not be used in a boolean context"))
    }
}

#[methods(EllipsisType)]
pub mod ellipsis {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, args: Args) -> PyResult {
        the_only(vm, args, "EllipsisType", Value::ELLIPSIS)
    }

    #[slot(repr)]
    #[method(name = "__reduce__")]
    fn name(_this: &Value) -> &'static str {
        "Ellipsis"
    }
}
