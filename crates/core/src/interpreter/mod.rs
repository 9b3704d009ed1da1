//! The interpreter: CPython's stack bytecode is lowered to register code on first use, and handlers run that.
//!
//! One invariant makes the raw words here sound. Lowering has checked the bytecode, so every register that an
//! instruction names lies in its frame, and holds a live value whenever the instruction reads it. The types in `op` and
//! `stack` rely on it, and are never seen outside this module.

mod access;
mod bind;
mod dispatch;
mod entry;
mod frame;
mod generator;
mod handlers;
mod lower;
pub mod observe;
mod op;
mod routines;
mod stack;
pub mod tier;
mod unwind;

pub(crate) use access::AccessCache;
pub use frame::Frame;
pub(crate) use generator::needs_finalizer;
pub use generator::{AsyncGenerator, AsyncYield, Coroutine, Generator, GeneratorState, Step};
pub(crate) use lower::Executable;
pub(crate) use stack::{Fp, Stack};
