//! Open blobs. The database keeps the handles, so that closing it closes them.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::chores::Chore;
use super::{Database, Session, unlocked};
use crate::errors::ProgrammingError;

/// No two blobs of an interpreter have the same one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct BlobId(u64);

#[derive(Default)]
struct LastId(Cell<BlobId>);

impl Database {
    /// Does nothing to a blob that is closed.
    pub fn abandon_blob(&self, id: BlobId) {
        let blob = self.blobs.borrow_mut().remove(&id);
        blob.into_iter().for_each(|blob| self.request(Chore::CloseBlob(blob)));
    }

    pub fn close_blobs(&self) {
        self.blobs.take().into_values().for_each(|blob| self.request(Chore::CloseBlob(blob)));
    }
}

impl Session<'_> {
    pub fn open_blob(&self, [schema, table, column]: [&CStr; 3], row: i64, is_writable: bool) -> PyResult<BlobId> {
        let (raw, mut blob) = (self.raw(), ptr::null_mut());
        let [schema, table, column] = [schema, table, column].map(CStr::as_ptr);
        // SAFETY: it reads three C strings.
        self.check(unsafe {
            unlocked(self.vm, || ffi::sqlite3_blob_open(raw, schema, table, column, row, is_writable.into(), &mut blob))
        })?;
        let last = &self.vm.state::<LastId>().0;
        last.update(|BlobId(id)| BlobId(id + 1));
        self.database.blobs.borrow_mut().insert(last.get(), blob);
        Ok(last.get())
    }

    /// The handle is good until this thread next runs Python code.
    fn blob(&self, id: BlobId) -> PyResult<*mut ffi::sqlite3_blob> {
        self.vm.run_deferred();
        let blob = self.database.blobs.borrow().get(&id).copied();
        blob.ok_or_else(|| self.vm.raise::<ProgrammingError>("Cannot operate on a closed blob."))
    }

    pub fn blob_len(&self, id: BlobId) -> PyResult<usize> {
        // SAFETY: the blob is open.
        Ok(unsafe { ffi::sqlite3_blob_bytes(self.blob(id)?) } as usize)
    }

    pub fn read_blob(&self, id: BlobId, offset: usize, len: usize) -> PyResult<Vec<u8>> {
        let mut data = Vec::new();
        data.make_exact_room(self.vm, len)?;
        data.resize(len, 0u8);
        let (blob, start) = (self.blob(id)?, data.as_mut_ptr().cast());
        // SAFETY: the blob is open, and SQLite checks the range.
        let code = unsafe { self.patiently(|| ffi::sqlite3_blob_read(blob, start, len as i32, offset as i32)) };
        self.check(code).map(|()| data)
    }

    pub fn write_blob(&self, id: BlobId, offset: usize, data: &[u8]) -> PyResult<()> {
        if data.len() > self.blob_len(id)?.saturating_sub(offset) {
            return Err(self.vm.value_error("data longer than blob length"));
        }
        let (blob, start) = (self.blob(id)?, data.as_ptr().cast());
        // SAFETY: the blob is open, and the range is within it.
        self.check(unsafe { self.patiently(|| ffi::sqlite3_blob_write(blob, start, data.len() as i32, offset as i32)) })
    }

    /// Closing can commit, and so it can fail.
    pub fn close_blob(&self, id: BlobId) -> PyResult<()> {
        let Some(blob) = self.database.blobs.borrow_mut().remove(&id) else { return Ok(()) };
        // SAFETY: nothing else has the handle any more.
        match unsafe { unlocked(self.vm, || ffi::sqlite3_blob_close(blob)) } {
            // It repeats the refusal of an earlier write, which has been raised already.
            ffi::SQLITE_READONLY => Ok(()),
            code => self.check(code),
        }
    }
}
