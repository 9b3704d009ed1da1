//! The algorithms that `str`, `bytes` and `bytearray` share.

mod casing;
mod edit;
mod search;
mod split;

pub use casing::{Class, Recase, is_class, recase};
pub use edit::{Justify, expand_tabs, justify, repeat, replace, zero_fill};
pub use search::{count, find, rfind};
pub use split::{Ends, partition, rpartition, rsplit, split, split_lines, strip};
