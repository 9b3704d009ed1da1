//! Native modules for containers, iterators and functions.

#![forbid(unsafe_code)]

mod bisect;
mod collections;
mod functools;
mod heapq;
mod itertools;
mod operator;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[
    &bisect::module::MODULE,
    &collections::module::MODULE,
    &functools::module::MODULE,
    &heapq::module::MODULE,
    &itertools::module::MODULE,
    &operator::module::MODULE,
];
