//! `list`, `tuple`, `dict`, `set` and the built-in iterators.

pub mod adapters;
pub mod dict;
pub mod dict_views;
pub mod iterators;
pub mod list;
pub mod sequence;
mod set;
mod sort;
pub mod structs;
mod tuple;

pub use iterators::CallableIterator;
use keelback_core::native::{Members, TypeDef};
use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::objects::{Enumerate, Zip};
use keelback_core::prelude::*;
pub use sort::sort;

pub use crate::struct_sequence;

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[
    &adapters::enumerate::MEMBERS,
    &adapters::zip::MEMBERS,
    &list::methods::MEMBERS,
    &tuple::methods::MEMBERS,
    &tuple::tuple_getter::MEMBERS,
    &dict::methods::MEMBERS,
    &dict_views::keys::MEMBERS,
    &dict_views::values::MEMBERS,
    &dict_views::items::MEMBERS,
    &dict_views::key_iterator::MEMBERS,
    &set::set_queries::MEMBERS,
    &set::set_changes::MEMBERS,
    &set::frozenset_queries::MEMBERS,
    &set::frozenset::MEMBERS,
    &set::set_iterator::MEMBERS,
    &iterators::list_iterator::MEMBERS,
    &iterators::tuple_iterator::MEMBERS,
    &iterators::sequence_iterator::MEMBERS,
];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[
    List::def,
    Tuple::def,
    Dict::def,
    Set::def,
    FrozenSet::def,
    iterators::Reversed::def,
    Enumerate::def,
    adapters::Filter::def,
    adapters::Map::def,
    Zip::def,
];

/// A constructor of `T` takes no keywords, unless a subclass overrides its other half, `__new__` or `__init__`.
#[inline]
pub fn refuse_keywords<T: NativeType>(vm: &Vm, class: &Class, keywords: Keywords, other_half: Slot) -> PyResult<()> {
    if keywords.is_empty() || !class.shares_slot(vm.class::<T>(), other_half) {
        return Ok(());
    }
    Err(vm.type_error(format!("{}() takes no keyword arguments", T::def().short_name())))
}
