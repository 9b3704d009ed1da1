//! Built-in functions, exceptions, and the objects that running code is made of.

mod audit;
mod code;
mod context;
mod exceptions;
mod frame;
mod function;
mod functions;
mod generators;
mod locals;
mod namespace;
mod observers;
mod services;
mod singletons;
mod template;
mod types;
mod warnings;

use keelback_core::native::{Members, ModuleDef, TypeDef};
use keelback_core::prelude::*;

pub use audit::{add_audit_hook, audit};
pub use context::{Context, ContextVar};
pub use exceptions::{import_error, os_error};
pub use functions::{BUILTINS, file_name};
pub use locals::frame_locals;
pub use namespace::{SimpleNamespace, namespace};
pub use observers::monitoring::module as monitoring;
pub use observers::tracing::functions as tracing;
pub use services::{ScriptFolder, service, shadowing_advice};
pub use warnings::{warn, warn_explicit, warn_of_resource};

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[
    &code::methods::MEMBERS,
    &code::construct::methods::MEMBERS,
    &exceptions::attribute_error::MEMBERS,
    &exceptions::base_exception::MEMBERS,
    &exceptions::group::methods::MEMBERS,
    &exceptions::import_error::MEMBERS,
    &exceptions::key_error::MEMBERS,
    &exceptions::name_error::MEMBERS,
    &exceptions::os::os_error::MEMBERS,
    &exceptions::stop_iteration::MEMBERS,
    &exceptions::syntax_error::MEMBERS,
    &exceptions::system_exit::MEMBERS,
    &exceptions::unicode::decode_error::MEMBERS,
    &exceptions::unicode::encode_error::MEMBERS,
    &exceptions::unicode::translate_error::MEMBERS,
    &frame::methods::MEMBERS,
    &frame::traceback::MEMBERS,
    &function::cell::MEMBERS,
    &function::methods::MEMBERS,
    &generators::asynchronous::async_generator::MEMBERS,
    &generators::coroutine::MEMBERS,
    &generators::generator::MEMBERS,
    &singletons::ellipsis::MEMBERS,
    &singletons::none::MEMBERS,
    &singletons::not_implemented::MEMBERS,
];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[];

/// The native modules that lie here, apart from `builtins`.
pub static MODULES: &[&ModuleDef] = &[&context::contextvars::MODULE, &types::module::MODULE, &warnings::module::MODULE];

/// Joins text without losing its surrogates, as `format!` would.
fn joined(pieces: &[&Wtf8]) -> Wtf8Buf {
    let mut text = Wtf8Buf::new();
    pieces.iter().for_each(|piece| text.push_wtf8(piece));
    text
}

/// The new value of an attribute that must stay a `T`.
fn assigned<T: keelback_core::Payload>(vm: &Vm, value: Option<&Value>, complaint: &str) -> PyResult<Ref<T>> {
    value.and_then(Value::downcast).cloned().ok_or_else(|| vm.type_error(complaint))
}

/// The new value of an attribute that is a `T` or `None`. Deleting it makes it `None`.
fn assigned_or_none<T: keelback_core::Payload>(
    vm: &Vm,
    value: Option<&Value>,
    complaint: &str,
) -> PyResult<Option<Ref<T>>> {
    value.and_then(Value::some).map(|value| assigned(vm, Some(value), complaint)).transpose()
}

/// The new value of an attribute that is `True` or `False`.
fn assigned_flag(vm: &Vm, value: Option<&Value>) -> PyResult<bool> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))
}

/// The result of `==` or `!=`, for a type that has no order. `equal` gives `None` for a foreign operand.
fn equality(op: CompareOp, equal: impl FnOnce() -> Option<PyResult<bool>>) -> PyResult {
    match matches!(op, CompareOp::Eq | CompareOp::Ne).then(equal).flatten() {
        Some(equal) => Ok(Value::bool(equal? == (op == CompareOp::Eq))),
        None => Ok(Value::NOT_IMPLEMENTED),
    }
}

/// A stream or hook of `sys`, which the program may have deleted.
fn required_sys_attr(vm: &Vm, name: &Ref<Str>) -> PyResult {
    vm.sys_attr(name).ok_or_else(|| vm.runtime_error(format!("lost sys.{name}")))
}

/// The entry of `sys.modules`, without importing anything.
fn imported_module(vm: &Vm, name: &Ref<Str>) -> PyResult<Option<Value>> {
    vm.sys_attr(name!(vm, "modules")).map_or(Ok(None), |modules| vm.find_item(&modules, name.as_value()))
}
