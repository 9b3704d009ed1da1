//! `sqlite3.Blob`.

use std::cell::Cell;

use keelback_builtins::text::buffer::Data;
use keelback_core::objects::{Slice, SliceIndices};
use keelback_core::prelude::*;

use crate::connection::Connection;
use crate::engine::{BlobId, Session};

/// A value in a table that can be read and written in place, like a file or a sequence of fixed length.
#[class("sqlite3.Blob", weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct Blob {
    connection: Ref<Connection>,
    #[trace(skip)]
    id: BlobId,
    position: Cell<usize>,
}

/// The bytes that a subscript selects.
enum Selection {
    One(usize),
    Many(SliceIndices, usize),
}

impl Blob {
    pub fn new(connection: Ref<Connection>, id: BlobId) -> Self {
        Self { connection, id, position: Cell::new(0) }
    }

    fn with<R>(&self, vm: &Vm, work: impl FnOnce(&Session) -> PyResult<R>) -> PyResult<R> {
        work(&self.connection.database(vm)?.enter(vm))
    }

    fn len(&self, vm: &Vm) -> PyResult<usize> {
        self.with(vm, |session| session.blob_len(self.id))
    }

    fn read(&self, vm: &Vm, offset: usize, len: usize) -> PyResult<Vec<u8>> {
        self.with(vm, |session| session.read_blob(self.id, offset, len))
    }

    fn write(&self, vm: &Vm, offset: usize, data: &[u8]) -> PyResult<()> {
        self.with(vm, |session| session.write_blob(self.id, offset, data))
    }

    fn select(&self, vm: &Vm, key: &Value) -> PyResult<Selection> {
        let len = self.len(vm)?;
        if vm.has_slot(key, Slot::Index) {
            let index = Index(vm.to_isize::<exc::IndexError>(key)?).within(len);
            return index.map(Selection::One).ok_or_else(|| vm.index_error("Blob index out of range"));
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("Blob indices must be integers"))?;
        let (slice, count) = slice.unpack(vm)?.adjust(len);
        Ok(Selection::Many(slice, count))
    }

    /// The stretch that covers a slice that is not empty, with its offset.
    fn span(&self, vm: &Vm, slice: SliceIndices, count: usize) -> PyResult<(usize, Vec<u8>)> {
        let (first, last) = (slice.start, slice.start + (count as isize - 1) * slice.step);
        let start = first.min(last) as usize;
        Ok((start, self.read(vm, start, first.abs_diff(last) + 1)?))
    }
}

fn positions(slice: SliceIndices, count: usize) -> impl Iterator<Item = usize> {
    (0..count as isize).map(move |nth| (slice.start + nth * slice.step) as usize)
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.connection.database.get().inspect(|database| database.abandon_blob(self.id));
    }
}

#[methods(Blob)]
mod methods {
    /// Close the blob.
    #[method]
    fn close(vm: &Vm, this: &Blob) -> PyResult<()> {
        this.with(vm, |session| session.close_blob(this.id))
    }

    /// Read `length` bytes, or all the rest.
    #[method("length=-1, /")]
    fn read(vm: &Vm, this: &Blob, length: i32) -> PyResult<Vec<u8>> {
        let (rest, start) = (this.len(vm)?.saturating_sub(this.position.get()), this.position.get());
        let data = this.read(vm, start, rest.min(length as usize))?;
        this.position.set(start + data.len());
        Ok(data)
    }

    /// Write at the current position. A blob cannot grow.
    #[method]
    fn write(vm: &Vm, this: &Blob, data: Data) -> PyResult<()> {
        this.write(vm, this.position.get(), &data).map(|()| this.position.update(|position| position + data.len()))
    }

    /// Move to an offset from the start (0), the current position (1) or the end (2).
    #[method("offset, origin=0, /")]
    fn seek(vm: &Vm, this: &Blob, offset: i32, origin: i32) -> PyResult<()> {
        let len = this.len(vm)?;
        let base = [0, this.position.get(), len].get(origin as usize).copied();
        let base = base.ok_or_else(|| vm.value_error("'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END"))?;
        let position =
            offset.checked_add(base as i32).ok_or_else(|| vm.overflow_error("seek offset results in overflow"))?;
        let position = usize::try_from(position).ok().filter(|&position| position <= len);
        this.position.set(position.ok_or_else(|| vm.value_error("offset out of blob range"))?);
        Ok(())
    }

    /// The current position.
    #[method]
    fn tell(vm: &Vm, this: &Blob) -> PyResult<usize> {
        this.len(vm).map(|_| this.position.get())
    }

    #[method]
    fn __enter__<'a>(vm: &Vm, this: &'a Ref<Blob>) -> PyResult<&'a Ref<Blob>> {
        this.len(vm).map(|_| this)
    }

    #[method("type, val, tb, /")]
    fn __exit__(vm: &Vm, this: &Blob, _: &Value, _: &Value, _: &Value) -> PyResult<bool> {
        this.len(vm).and_then(|_| close(vm, this)).map(|()| false)
    }

    #[slot(len)]
    fn len(vm: &Vm, this: &Blob) -> PyResult<usize> {
        this.len(vm)
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Blob, key: &Value) -> PyResult {
        Ok(match this.select(vm, key)? {
            Selection::One(index) => this.read(vm, index, 1)?[0].into_value(vm),
            Selection::Many(_, 0) => vm.bytes([]).into(),
            Selection::Many(slice, count) => match this.span(vm, slice, count)? {
                (_, span) if slice.step == 1 => span.into_value(vm),
                (start, span) => positions(slice, count).map(|at| span[at - start]).collect::<Vec<_>>().into_value(vm),
            },
        })
    }

    #[slot(setitem)]
    fn set(vm: &Vm, this: &Blob, key: &Value, value: &Value) -> PyResult<()> {
        match this.select(vm, key)? {
            Selection::One(index) => {
                let byte = u8::try_from(vm.to_saturated(&vm.index(value)?)?);
                this.write(vm, index, &[byte.map_err(|_| vm.value_error("byte must be in range(0, 256)"))?])
            }
            Selection::Many(slice, count) => match Data::of(vm, value)? {
                data if data.len() != count => Err(vm.index_error("Blob slice assignment is wrong size")),
                _ if count == 0 => Ok(()),
                data if slice.step == 1 => this.write(vm, slice.start as usize, &data),
                data => {
                    let (start, mut span) = this.span(vm, slice, count)?;
                    positions(slice, count).zip(&*data).for_each(|(at, &byte)| span[at - start] = byte);
                    this.write(vm, start, &span)
                }
            },
        }
    }

    #[slot(delitem)]
    fn delete(vm: &Vm, this: &Blob, key: &Value) -> PyResult<()> {
        this.len(vm)?;
        let part = if key.is_a::<Slice>() { "slice" } else { "item" };
        Err(vm.type_error(format!("Blob doesn't support {part} deletion")))
    }

    /// Subscripts do not make a blob iterable.
    #[slot(iter)]
    fn iter(vm: &Vm, _: &Blob) -> PyResult {
        Err(vm.type_error("'sqlite3.Blob' object is not iterable"))
    }

    #[slot(contains)]
    fn contains(vm: &Vm, _: &Blob, _: &Value) -> PyResult<bool> {
        Err(vm.type_error("argument of type 'sqlite3.Blob' is not a container or iterable"))
    }
}
