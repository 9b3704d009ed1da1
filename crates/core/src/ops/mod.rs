//! Python's operations on any object, as methods of `Vm`. Each is written once: the interpreter's slow paths, compiled
//! code and natives all come here.

pub(crate) mod arithmetic;
mod attribute;
mod call;
mod compare;
mod convert;
mod item;
mod iterate;
mod operator;
mod suggest;
mod text;
mod text_error;

pub(crate) use call::is_unbound_method;
pub(crate) use compare::plain_truth;
pub use compare::{holds, swapped};
pub use iterate::Iter;
pub use suggest::closest_name;
pub use text::ReprGuard;
