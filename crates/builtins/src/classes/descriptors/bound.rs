//! Callables that carry their receiver: Python methods, native functions and bound slots.

use std::ptr;

use keelback_core::objects::{Method, MethodWrapper, NativeFunction};
use keelback_core::prelude::*;

use super::{docstring, qualified, reduce_to_attribute, slot_text};
use crate::classes::equality;

#[methods(Method)]
pub mod method {
    #[new]
    fn new(vm: &Vm, _class: &Value, function: Value, instance: Value) -> PyResult {
        if !vm.is_callable(&function) {
            return Err(vm.type_error("first argument must be callable"));
        }
        if instance.is_none() {
            return Err(vm.type_error("instance must not be None"));
        }
        Ok(vm.bind_method(function, instance))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Method) -> PyResult<String> {
        let name = match vm.find_attr(&this.function, name!(vm, "__qualname__"))? {
            Some(qualname) => qualname,
            None => vm.find_attr(&this.function, name!(vm, "__name__"))?.unwrap_or_default(),
        };
        let name = name.downcast::<Str>().map_or_else(|| "?".into(), ToString::to_string);
        Ok(format!("<bound method {name} of {}>", vm.repr(&this.receiver)?))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Method) -> PyResult<i64> {
        vm.check_stack(" while hashing")?;
        Ok((vm.hash_identity(&this.receiver) ^ vm.hash(&this.function)?) & i64::MAX)
    }

    #[call]
    fn call(vm: &Vm, this: &Method, args: Args) -> PyResult {
        vm.call_with_receiver(&this.function, &this.receiver, args)
    }

    /// What the class does not define is the function's.
    #[slot(getattribute)]
    fn attribute(vm: &Vm, this: &Ref<Method>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        vm.check_stack(" while calling a Python object")?;
        match vm.lookup_special(this.as_value(), name)? {
            Some(own) => Ok(Some(own)),
            None => vm.get_attr(&this.function, name).map(Some),
        }
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Method, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Method>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || Ok(vm.equal(&this.function, &other.function)? && this.receiver.is(&other.receiver)))
    }

    /// A method stays bound to its first receiver.
    #[slot(get)]
    fn get(this: &Value, _instance: Option<&Value>, _owner: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Method) -> PyResult {
        reduce_to_attribute(vm, &this.receiver, vm.get_attr(&this.function, name!(vm, "__name__"))?)
    }

    /// The callable that is bound.
    #[member]
    fn __func__(this: &Method) -> &Value {
        &this.function
    }

    /// The first argument.
    #[member]
    fn __self__(this: &Method) -> &Value {
        &this.receiver
    }

    #[getter]
    fn __doc__(vm: &Vm, this: &Method) -> PyResult {
        vm.get_attr(&this.function, name!(vm, "__doc__"))
    }
}

/// The instance or class that a native is a method of. A module's function has none.
fn method_receiver(native: &NativeFunction) -> Option<&Value> {
    let is_function = native.def.text_signature.starts_with("($module") || native.receiver.is_a::<Module>();
    (!is_function).then_some(&native.receiver)
}

#[methods(NativeFunction)]
pub mod native_function {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &NativeFunction) -> String {
        let name = this.def.name;
        match method_receiver(this) {
            Some(receiver) => {
                format!("<built-in method {name} of {} object at {:#x}>", vm.type_name(receiver), receiver.id())
            }
            None => format!("<built-in function {name}>"),
        }
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &NativeFunction) -> i64 {
        vm.hash_identity(&this.receiver) ^ (ptr::from_ref(this.def).addr() >> 3) as i64
    }

    #[call]
    fn call(vm: &Vm, this: &NativeFunction, args: Args) -> PyResult {
        (this.def.call)(vm, &this.receiver, args)
    }

    #[slot(compare)]
    fn compare(this: &NativeFunction, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<NativeFunction>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || Ok(ptr::eq(this.def, other.def) && this.receiver.is(&other.receiver)))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &NativeFunction) -> PyResult {
        match method_receiver(this) {
            Some(receiver) => reduce_to_attribute(vm, receiver, this.def.name),
            None => Ok(this.def.name.into_value(vm)),
        }
    }

    #[getter]
    fn __module__(this: &NativeFunction) -> Value {
        this.module.get()
    }

    #[setter(name = "__module__")]
    fn set_module(this: &NativeFunction, module: Option<&Value>) {
        this.module.set(module.cloned().unwrap_or_default());
    }

    #[getter]
    fn __doc__(this: &NativeFunction) -> Option<&str> {
        docstring(this.def.doc)
    }

    #[getter]
    fn __name__(this: &NativeFunction) -> &str {
        this.def.name
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &NativeFunction) -> PyResult<String> {
        let Some(receiver) = method_receiver(this) else { return Ok(this.def.name.into()) };
        qualified(vm, &receiver.downcast().cloned().unwrap_or_else(|| vm.type_of(receiver)), this.def.name)
    }

    /// A static method knows its class, and is not bound to it.
    #[getter]
    fn __self__(this: &NativeFunction) -> Option<&Value> {
        (this.def.text_signature.starts_with("($") || !this.receiver.is_a::<Class>()).then_some(&this.receiver)
    }

    #[getter]
    fn __text_signature__(this: &NativeFunction) -> Option<&str> {
        docstring(this.def.text_signature)
    }
}

#[methods(MethodWrapper)]
pub mod method_wrapper {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &MethodWrapper) -> String {
        let (kind, address) = (vm.type_name(&this.receiver), this.receiver.id());
        format!("<method-wrapper '{}' of {kind} object at {address:#x}>", __name__(this))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &MethodWrapper) -> i64 {
        vm.hash_identity(&this.receiver) ^ vm.hash_identity(this.wrapper.as_value())
    }

    #[call]
    fn call(vm: &Vm, this: &MethodWrapper, args: Args) -> PyResult {
        vm.check_stack(" while calling a Python object")?;
        this.wrapper.call(vm, &this.receiver, args)
    }

    #[slot(compare)]
    fn compare(this: &MethodWrapper, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<MethodWrapper>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || Ok(this.wrapper.is(&other.wrapper) && this.receiver.is(&other.receiver)))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &MethodWrapper) -> PyResult {
        reduce_to_attribute(vm, &this.receiver, __name__(this))
    }

    #[member]
    fn __self__(this: &MethodWrapper) -> &Value {
        &this.receiver
    }

    #[getter]
    fn __objclass__(this: &MethodWrapper) -> &Ref<Class> {
        &this.wrapper.owner
    }

    #[getter]
    fn __name__(this: &MethodWrapper) -> &str {
        this.wrapper.slot.method()
    }

    #[getter]
    fn __qualname__(vm: &Vm, this: &MethodWrapper) -> PyResult<String> {
        qualified(vm, &this.wrapper.owner, __name__(this))
    }

    #[getter]
    fn __doc__(this: &MethodWrapper) -> String {
        slot_text::doc(this.wrapper.slot)
    }

    #[getter]
    fn __text_signature__(this: &MethodWrapper) -> String {
        slot_text::signature(this.wrapper.slot)
    }
}
