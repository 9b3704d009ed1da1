//! `MemoryBIO`.

use std::cell::Cell;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use crate::c::{BIO_ctrl_pending, Bio};
use crate::error::{self, OrSslError};
use crate::zeros;

/// A queue of bytes between a TLS connection and whatever carries it.
#[class("_ssl.MemoryBIO", methods = [methods])]
#[derive(Trace)]
pub struct MemoryBio {
    #[trace(skip)]
    pub bio: Bio,
    has_ended: Cell<bool>,
}

#[methods(MemoryBio)]
mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>) -> PyResult<Ref<MemoryBio>> {
        let bio = Bio::memory().or_ssl_error(vm)?;
        bio.set_ended(false);
        Ok(vm.alloc(MemoryBio { bio, has_ended: false.into() }))
    }

    /// Takes up to `size` bytes, or all of them.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &MemoryBio, size: i32) -> PyResult<Vec<u8>> {
        let mut data = zeros(vm, BIO_ctrl_pending(&this.bio).min(size.try_into().unwrap_or(usize::MAX)))?;
        this.bio.read(&mut data);
        Ok(data)
    }

    /// Adds bytes, and tells how many.
    #[method]
    fn write(vm: &Vm, this: &MemoryBio, data: Data) -> PyResult<usize> {
        if this.has_ended.get() {
            return Err(error::plain(vm, "cannot write() after write_eof()"));
        }
        this.bio.write(&data).or_ssl_error(vm).map(|()| data.len())
    }

    /// Says that no more bytes will be added.
    #[method]
    fn write_eof(this: &MemoryBio) {
        this.has_ended.set(true);
        this.bio.set_ended(true);
    }

    /// How many bytes are waiting.
    #[getter]
    fn pending(this: &MemoryBio) -> usize {
        BIO_ctrl_pending(&this.bio)
    }

    /// Whether all the bytes have been added and taken.
    #[getter]
    fn eof(this: &MemoryBio) -> bool {
        this.has_ended.get() && pending(this) == 0
    }
}
