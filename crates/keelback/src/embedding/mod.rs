//! The library's face. `shared` is where threads and handles meet an interpreter; the rest is safe code on top of it.

#[doc(hidden)]
pub mod adapter;
pub mod builder;
#[expect(unsafe_code)]
pub mod class;
pub mod convert;
pub mod error;
pub mod events;
pub mod function;
pub mod grants;
pub mod interpreter;
pub mod module;
pub mod object;
#[expect(unsafe_code)]
mod shared;
mod sources;
pub mod streams;
#[expect(unsafe_code)]
pub mod trace;
mod watchdog;
