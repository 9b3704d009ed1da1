//! Built-in functions, exceptions, and the objects that running code is made of.

mod audit;

use keelback_core::Service;
use keelback_core::native::{Members, ModuleDef, TypeDef};
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

pub use audit::{add_audit_hook, audit};
pub use builtins::MODULE as BUILTINS;

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[];

/// The native modules of this crate, apart from `builtins`.
pub static MODULES: &[&ModuleDef] = &[];

#[module("builtins")]
pub mod builtins {}

/// Raises the subclass of `OSError` that stands for `errno`.
pub fn os_error(vm: &Vm, errno: i32, filename: Option<&Value>, filename2: Option<&Value>) -> Raised {
    vm.raise_with::<exc::OSError>(&[Value::small(errno), filename.into_value(vm), filename2.into_value(vm)])
}

#[class("types.SimpleNamespace", subclassable, dict)]
#[derive(Trace)]
pub struct SimpleNamespace(());

/// A `types.SimpleNamespace`.
pub fn namespace(vm: &Vm, attributes: &[(&str, Value)]) -> Value {
    let this = vm.alloc(SimpleNamespace(())).into();
    for (name, value) in attributes {
        vm.set_own_attribute(&this, &vm.intern(*name), value.clone());
    }
    this
}

pub fn service(vm: &Vm, service: Service, _: &[Value]) -> PyResult {
    Err(vm.system_error(format!("no service {service:?}")))
}

pub fn warn(vm: &Vm, message: &str, category: &Ref<Class>, _level: usize) -> PyResult<()> {
    Err(vm.raise_class(category.as_value(), &[message.into_value(vm)]))
}

pub fn warn_explicit(vm: &Vm, message: &str, category: &Ref<Class>, _filename: &Ref<Str>, _line: i32) -> PyResult<()> {
    warn(vm, message, category, 1)
}

/// What `locals()` gives in this frame.
pub fn frame_locals(vm: &Vm, frame: &Ref<Frame>) -> PyResult {
    Ok(frame.namespace().unwrap_or_else(|| vm.new_dict().into()))
}
