//! Asking for memory before using it, since a block that Rust's own collections are refused aborts the process.
//!
//! A buffer that can be reserved uses [`MakeRoom`]. Work that allocates out of sight first calls `Vm::ensure_room`, or
//! [`Vm::ensure_copies`], with an estimate.

use keelback_meter::refusably;

use crate::objects::{Bytes, Int, Integer, List};
use crate::{IBig, OrRaise, PyResult, Str, Tuple, Value, Vm, Wtf8Buf};

/// `try_reserve`, within a host's limit too.
pub trait MakeRoom {
    fn make_room(&mut self, vm: &Vm, more: usize) -> PyResult<()>;

    fn make_exact_room(&mut self, vm: &Vm, more: usize) -> PyResult<()>;
}

macro_rules! buffers {
    ($([$($generics:tt)*] $buffer:ty;)*) => {$(
        impl<$($generics)*> MakeRoom for $buffer {
            #[inline]
            fn make_room(&mut self, vm: &Vm, more: usize) -> PyResult<()> {
                if more <= self.capacity() - self.len() { Ok(()) } else { refusably(|| self.try_reserve(more)).or_raise(vm) }
            }

            #[inline]
            fn make_exact_room(&mut self, vm: &Vm, more: usize) -> PyResult<()> {
                refusably(|| self.try_reserve_exact(more)).or_raise(vm)
            }
        }
    )*};
}

buffers! {
    [T] Vec<T>;
    [] String;
    [] Wtf8Buf;
}

/// The bytes of a string, integer, tuple or list that grow with its length.
#[inline]
fn bulk(value: &Value) -> usize {
    if let Some(text) = value.downcast::<Str>() {
        text.as_bytes().len()
    } else if let Some(number) = value.downcast::<Int>() {
        keelback_numeric::int::heap_size(&number.0)
    } else if let Some(bytes) = value.downcast::<Bytes>() {
        bytes.as_slice().len()
    } else {
        let len = value.downcast::<Tuple>().map(|tuple| tuple.len());
        size_of::<Value>() * len.or_else(|| value.downcast::<List>().map(|list| list.len())).unwrap_or(0)
    }
}

impl Vm {
    /// Comes before work that needs `count` times the memory of `value`.
    #[inline]
    pub fn ensure_copies(&self, count: usize, value: &Value) -> PyResult<()> {
        self.ensure_room(bulk(value).saturating_mul(count))
    }

    /// An integer's value, with room left to compute another as large.
    pub fn copy_of_int(&self, number: &Value) -> PyResult<IBig> {
        self.ensure_copies(2, number).map(|()| number.as_int().map_or(IBig::ZERO, Integer::to_big))
    }
}
