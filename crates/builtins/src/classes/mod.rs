//! The class mechanism: `__build_class__`, `type`, `object` and descriptors.

mod mapping_proxy;
mod metaclass;
mod statement;
pub mod typing;

use keelback_core::native::{Members, TypeDef};
pub use mapping_proxy::{MappingProxy, mapping_proxy};
pub use statement::build_class;
pub use typing::{GenericAlias, generic_alias, typing_intrinsic};

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[&typing::union::methods::MEMBERS];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[];
