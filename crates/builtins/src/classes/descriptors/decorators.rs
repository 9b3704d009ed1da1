//! `classmethod` and `staticmethod`, which differ only in how they bind.

use keelback_core::objects::{ClassMethod, StaticMethod};
use keelback_core::prelude::*;

use super::class_for;
use crate::classes::{generic_alias, is_abstract};

fn wrap(vm: &Vm, wrapper: &Value, field: &Field, function: &Value) -> PyResult<()> {
    if !field.get().is_none() {
        // Compiled code takes the functions of a class's wrappers for constant.
        vm.invalidate_all_classes();
    }
    field.set(function.clone());
    for name in [name!(vm, "__module__"), name!(vm, "__name__"), name!(vm, "__qualname__"), name!(vm, "__doc__")] {
        if let Some(value) = vm.find_attr(function, name)? {
            vm.set_attr(wrapper, name, &value)?;
        }
    }
    Ok(())
}

/// An attribute that is copied from the function only when it is first read.
fn borrowed(vm: &Vm, wrapper: &Value, function: &Value, name: &Ref<Str>) -> PyResult {
    if let Some(known) = vm.own_attribute(wrapper, name) {
        return Ok(known);
    }
    let value = vm.get_attr(function, name)?;
    vm.set_own_attribute(wrapper, name, value.clone());
    Ok(value)
}

fn replace_borrowed(vm: &Vm, wrapper: &Value, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
    let is_done = match value {
        Some(value) => vm.set_own_attribute(wrapper, name, value.clone()),
        None => vm.delete_own_attribute(wrapper, name),
    };
    if is_done { Ok(()) } else { Err(vm.no_attribute(wrapper, name)) }
}

macro_rules! decorator {
    ($module:ident: $class:ident { $($binding:item)* }) => {
        #[methods($class)]
        pub mod $module {
            #[new]
            fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<$class>> {
                vm.alloc_as(class, $class::default())
            }

            #[slot(repr)]
            fn repr(vm: &Vm, this: &$class) -> PyResult<String> {
                Ok(format!("<{}({})>", $class::def().name, vm.repr(&this.function.get())?))
            }

            $($binding)*

            #[init]
            fn init(vm: &Vm, this: &Ref<$class>, function: &Value) -> PyResult<()> {
                wrap(vm, this.as_value(), &this.function, function)
            }

            #[classmethod]
            fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
                generic_alias(vm, class, object)
            }

            #[member]
            #[member(name = "__wrapped__")]
            fn __func__(this: &$class) -> Value {
                this.function.get()
            }

            #[getter]
            fn __isabstractmethod__(vm: &Vm, this: &$class) -> PyResult<bool> {
                is_abstract(vm, &this.function.get())
            }

            #[getter]
            fn __annotations__(vm: &Vm, this: &Ref<$class>) -> PyResult {
                borrowed(vm, this.as_value(), &this.function.get(), name!(vm, "__annotations__"))
            }

            #[setter(name = "__annotations__")]
            fn set_annotations(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
                replace_borrowed(vm, this, name!(vm, "__annotations__"), value)
            }

            #[getter]
            fn __annotate__(vm: &Vm, this: &Ref<$class>) -> PyResult {
                borrowed(vm, this.as_value(), &this.function.get(), name!(vm, "__annotate__"))
            }

            #[setter(name = "__annotate__")]
            fn set_annotate(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
                replace_borrowed(vm, this, name!(vm, "__annotate__"), value)
            }
        }
    };
}

decorator!(class_method: ClassMethod {
    #[slot(get)]
    fn get(vm: &Vm, this: &ClassMethod, instance: Option<&Value>, owner: &Value) -> Value {
        vm.bind_method(this.function.get(), class_for(vm, instance, owner))
    }
});

decorator!(static_method: StaticMethod {
    #[call]
    fn call(vm: &Vm, this: &StaticMethod, args: Args) -> PyResult {
        vm.call_with(&this.function.get(), args)
    }

    #[slot(get)]
    fn get(this: &StaticMethod, _instance: Option<&Value>, _owner: &Value) -> Value {
        this.function.get()
    }
});
