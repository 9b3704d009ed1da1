//! `str`, `bytes`, `bytearray`, `memoryview` and codecs.

pub mod binary;
pub mod buffer;
mod bytearray;
mod bytes;
pub mod codecs;
mod format;
mod iterators;
mod memoryview;
pub mod scalar;
mod shared;
mod str;
mod textual;

pub use bytearray::ByteArray;
pub use bytes::{bytes_from_object, to_bytes};
use keelback_core::native::{Members, TypeDef};
use keelback_core::prelude::*;
pub use memoryview::MemoryView;

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[
    &str::str_slots::MEMBERS,
    &str::str_methods::MEMBERS,
    &shared::of_str::MEMBERS,
    &bytes::bytes_methods::MEMBERS,
    &binary::of_bytes::MEMBERS,
    &shared::of_bytes::MEMBERS,
];

/// The classes that the `builtins` module names.
pub static CLASSES: &[fn() -> &'static TypeDef] = &[Str::def, Bytes::def, ByteArray::def, MemoryView::def];

/// Whether a field of `sys.flags` is set.
fn sys_flag(vm: &Vm, name: &str) -> bool {
    let flag = vm.sys_attr(name!(vm, "flags")).map(|flags| vm.is_true(&vm.get_attr(&flags, &vm.intern(name))?));
    flag.is_some_and(|flag| flag.map_err(|_| vm.take_exception()).unwrap_or(false))
}
