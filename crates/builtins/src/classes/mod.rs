//! The class mechanism: `__build_class__`, `type`, `object` and descriptors.
//!
//! A `class` statement goes through `statement`, then `type.__call__` in `type_methods`, then `creation`.

mod annotations;
mod creation;
mod descriptors;
mod directory;
pub mod fault;
mod mapping_proxy;
mod object;
mod pickling;
mod python2;
mod reassignment;
mod statement;
mod type_attributes;
mod type_methods;
pub mod typing;
mod weak_reference;

use keelback_core::native::{Members, TypeDef};
use keelback_core::objects::{ClassMethod, Property, StaticMethod, Super};
use keelback_core::prelude::*;
pub use mapping_proxy::{MappingProxy, mapping_proxy};
pub use pickling::default_state;
pub use python2::build_class_2;
pub use statement::build_class;
pub use type_methods::set_class_attribute;
pub use typing::{GenericAlias, generic_alias, typing_intrinsic};

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[
    &object::methods::MEMBERS,
    &type_methods::methods::MEMBERS,
    &type_attributes::attributes::MEMBERS,
    &annotations::attributes::MEMBERS,
    &descriptors::bound::method::MEMBERS,
    &descriptors::bound::native_function::MEMBERS,
    &descriptors::bound::method_wrapper::MEMBERS,
    &descriptors::native::method::MEMBERS,
    &descriptors::native::class_method::MEMBERS,
    &descriptors::native::slot_wrapper::MEMBERS,
    &descriptors::data::get_set::MEMBERS,
    &descriptors::data::member::MEMBERS,
    &descriptors::property::methods::MEMBERS,
    &descriptors::decorators::class_method::MEMBERS,
    &descriptors::decorators::static_method::MEMBERS,
    &descriptors::super_object::methods::MEMBERS,
    &typing::union::methods::MEMBERS,
    &weak_reference::methods::MEMBERS,
];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] =
    &[Object::def, Class::def, Property::def, ClassMethod::def, StaticMethod::def, Super::def];

/// The answer to `==` or `!=`, for objects that have no order.
pub fn equality(op: CompareOp, is_equal: impl FnOnce() -> PyResult<bool>) -> PyResult {
    match op {
        CompareOp::Eq | CompareOp::Ne => Ok(Value::bool(is_equal()? == (op == CompareOp::Eq))),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

/// Whether something has a true `__isabstractmethod__`.
pub fn is_abstract(vm: &Vm, value: &Value) -> PyResult<bool> {
    vm.is_true(&vm.find_attr(value, name!(vm, "__isabstractmethod__"))?.unwrap_or_default())
}
