//! The payload of `int | str`, which `isinstance` and `issubclass` look into.

use crate::{Field, Ref, Trace, Tuple, class};

#[class("typing.Union", weakrefs)]
/// Any one of several types, such as int | str.
#[derive(Trace)]
pub struct Union {
    /// At least two, all different, and none of them a union.
    pub members: Ref<Tuple>,
    /// The hash that each member had when the union was made.
    pub hashes: Vec<Option<i64>>,
    /// The type variables in the members, once they are known.
    pub parameters: Field<Option<Ref<Tuple>>>,
}
