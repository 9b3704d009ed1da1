//! An open database, and the session through which a thread uses it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::rc::Rc;
use std::sync::Once;

use keelback_core::Visitor;
use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::callbacks::Callbacks;
use super::chores::{Chore, Chores, Traffic};
use super::{BlobId, describe, math, text, unlocked};
use crate::errors;

/// It closes when its connection and its last statement let go of it.
#[class("sqlite3._Database")]
pub struct Database {
    pub(super) raw: *mut ffi::sqlite3,
    pub(super) callbacks: Rc<Callbacks>,
    pub(super) blobs: RefCell<HashMap<BlobId, *mut ffi::sqlite3_blob>>,
    chores: Rc<Chores>,
    traffic: Rc<Traffic>,
}

impl Trace for Database {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.callbacks.callables.trace(visitor);
    }

    fn break_cycles(&self) {
        self.callbacks.callables.break_cycles();
    }
}

impl Database {
    pub fn open(vm: &Vm, path: &CStr, is_uri: bool, timeout_ms: i32) -> PyResult<Ref<Self>> {
        static CONFIGURE: Once = Once::new();
        // Statistics would take a global mutex for each allocation.
        // SAFETY: this option takes one int, and no other thread is in SQLite yet.
        CONFIGURE.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
        let uri = if is_uri { ffi::SQLITE_OPEN_URI } else { 0 };
        let flags = ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_NOMUTEX | uri;
        let mut raw = ptr::null_mut();
        // SAFETY: it reads a C string, and gives a handle that must be closed even on failure, or null.
        let code = unsafe { unlocked(vm, || ffi::sqlite3_open_v2(path.as_ptr(), &mut raw, flags, ptr::null())) };
        let (callbacks, traffic) = (Callbacks::new(vm), vm.state::<Rc<Traffic>>().clone());
        let chores = Chores::new(callbacks.clone());
        let database = vm.alloc(Self { raw, callbacks, blobs: RefCell::default(), chores, traffic });
        let session = database.enter(vm);
        session.check(code)?;
        // SAFETY: the handle is open.
        session.check(unsafe { ffi::sqlite3_busy_timeout(raw, timeout_ms) })?;
        // The bundled build enforces foreign keys unasked, which SQLite's default does not.
        session.flag(ffi::SQLITE_DBCONFIG_ENABLE_FKEY, Some(false))?;
        math::define(&session)?;
        session.set_progress_handler(None);
        drop(session);
        Ok(database)
    }

    #[inline]
    pub fn enter<'a>(&'a self, vm: &'a Vm) -> Session<'a> {
        if !self.chores.turns.try_take() {
            self.chores.turns.wait(vm);
        }
        self.traffic.begin_session(vm, &self.chores);
        Session { vm, database: self }
    }

    pub(super) fn request(&self, chore: Chore) {
        self.traffic.request(&self.chores, chore);
    }

    /// Makes the running statement fail. It needs no session.
    pub fn interrupt(&self) {
        // SAFETY: any thread may call this on an open handle.
        unsafe { ffi::sqlite3_interrupt(self.raw) };
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.close_blobs();
        // Closing may happen with the lock released, so it must find no object left to drop.
        self.callbacks.callables.take();
        // Statements keep their database alive, so none is left.
        self.request(Chore::Close(self.raw));
    }
}

/// One thread's turn with a database. Hold it only around calls of SQLite.
pub struct Session<'a> {
    pub(super) vm: &'a Vm,
    pub(super) database: &'a Database,
}

impl Drop for Session<'_> {
    #[inline]
    fn drop(&mut self) {
        self.database.traffic.end_session(&self.database.chores);
    }
}

impl Session<'_> {
    #[inline]
    pub(super) fn raw(&self) -> *mut ffi::sqlite3 {
        self.database.raw
    }

    /// Makes a short call that needs the mutex of a shared cache.
    ///
    /// # Safety
    /// As for `unlocked`.
    #[inline]
    pub(super) unsafe fn patiently<R>(&self, call: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise.
        unsafe { self.database.traffic.patiently(self.vm, call) }
    }

    #[inline]
    pub(super) fn check(&self, code: i32) -> PyResult<()> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.failure(code)) }
    }

    /// The exception for the call that has just given `code`.
    #[cold]
    pub(super) fn failure(&self, code: i32) -> Raised {
        if let Some(exception) = self.database.callbacks.interruption.take() {
            return self.vm.restore_exception(exception);
        }
        // SAFETY: these accept a null handle too, and the message is copied before the next call.
        let (last, message) =
            unsafe { (ffi::sqlite3_extended_errcode(self.raw()), text(ffi::sqlite3_errmsg(self.raw()))) };
        let (code, message) =
            message.filter(|_| last as u8 == code as u8).map_or((code, describe(code)), |it| (last, it));
        errors::from_code(self.vm, code, String::from_utf8_lossy(message).into_owned())
    }

    #[inline]
    pub fn in_transaction(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_get_autocommit(self.raw()) == 0 }
    }

    /// How many rows the last statement changed.
    pub fn changes(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_changes64(self.raw()) }
    }

    pub fn total_changes(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_total_changes64(self.raw()) }
    }

    pub fn last_row_id(&self) -> i64 {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_last_insert_rowid(self.raw()) }
    }

    /// Gives the old limit, which is negative for an unknown category. A negative `new` changes nothing.
    pub fn limit(&self, category: i32, new: i32) -> i32 {
        // SAFETY: SQLite checks the numbers.
        unsafe { ffi::sqlite3_limit(self.raw(), category, new) }
    }

    /// Reads a boolean option, after setting it if there is a new value.
    pub fn flag(&self, option: i32, new: Option<bool>) -> PyResult<bool> {
        if !(ffi::SQLITE_DBCONFIG_ENABLE_FKEY..=ffi::SQLITE_DBCONFIG_TRUSTED_SCHEMA).contains(&option) {
            return Err(self.vm.value_error(format!("unknown config 'op': {option}")));
        }
        let mut current = 0i32;
        // SAFETY: each of these options takes an int and a pointer to one.
        let code = unsafe { ffi::sqlite3_db_config(self.raw(), option, new.map_or(-1, i32::from), &raw mut current) };
        self.check(code).map(|()| current != 0)
    }

    /// Runs any number of statements, and discards their rows.
    pub fn run_script(&self, script: &CStr) -> PyResult<()> {
        let (raw, nothing) = (self.raw(), ptr::null_mut());
        // SAFETY: it reads a C string.
        self.check(unsafe {
            unlocked(self.vm, || ffi::sqlite3_exec(raw, script.as_ptr(), None, nothing, nothing.cast()))
        })
    }

    pub fn serialize(&self, schema: &CStr) -> PyResult<Option<Vec<u8>>> {
        let (raw, mut size) = (self.raw(), 0);
        // SAFETY: the result is null, or `size` bytes that are ours to free.
        unsafe {
            let image = unlocked(self.vm, || ffi::sqlite3_serialize(raw, schema.as_ptr(), &mut size, 0));
            if image.is_null() {
                return Ok(None);
            }
            let mut copy = Vec::new();
            let room = copy.try_reserve_exact(size as usize);
            let copied = room.map(|()| copy.extend_from_slice(std::slice::from_raw_parts(image, size as usize)));
            ffi::sqlite3_free(image.cast());
            copied.or_raise(self.vm).map(|()| Some(copy))
        }
    }

    pub fn deserialize(&self, schema: &CStr, image: &[u8]) -> PyResult<()> {
        const FLAGS: u32 = ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE;
        let (raw, size) = (self.raw(), image.len() as i64);
        // SAFETY: the copy is SQLite's own allocation, which it takes over even on failure.
        unsafe {
            // Replacing a database frees its pages, even from under a statement or a backup that is reading them.
            if ffi::sqlite3_txn_state(raw, schema.as_ptr()) > ffi::SQLITE_TXN_NONE
                || self.database.callbacks.is_active()
            {
                return Err(errors::from_code(self.vm, ffi::SQLITE_BUSY, "database is locked".into()));
            }
            let copy = ffi::sqlite3_malloc64(size as u64).cast::<u8>();
            if copy.is_null() {
                return Err(self.vm.memory_error());
            }
            copy.copy_from_nonoverlapping(image.as_ptr(), image.len());
            self.check(unlocked(self.vm, || ffi::sqlite3_deserialize(raw, schema.as_ptr(), copy, size, size, FLAGS)))
        }
    }

    pub fn allow_extensions(&self, is_allowed: bool) -> PyResult<()> {
        // SAFETY: the handle is open.
        self.check(unsafe { ffi::sqlite3_enable_load_extension(self.raw(), is_allowed.into()) })
    }

    pub fn load_extension(&self, path: &CStr, entry: Option<&CStr>) -> PyResult<()> {
        let (entry, mut message) = (entry.map_or(ptr::null(), CStr::as_ptr), ptr::null_mut::<c_char>());
        // SAFETY: the program has asked for this code to run. A message is ours to free.
        unsafe {
            if ffi::sqlite3_load_extension(self.raw(), path.as_ptr(), entry, &mut message) == ffi::SQLITE_OK {
                return Ok(());
            }
            let reason = String::from_utf8_lossy(text(message).unwrap_or_default()).into_owned();
            ffi::sqlite3_free(message.cast());
            Err(self.vm.raise::<errors::OperationalError>(reason))
        }
    }

    /// Copies a schema over the main one of `target`, some pages at a time. After each step, `report` gets its result
    /// code, the number of pages left and their total.
    pub fn back_up(
        &self,
        schema: &CStr,
        target: &Session,
        pages: i32,
        pause_ms: i32,
        mut report: impl FnMut(i32, i32, i32) -> PyResult<()>,
    ) -> PyResult<()> {
        // SAFETY: this thread has both databases until the backup is finished.
        unsafe {
            let (to, from) = (target.raw(), self.raw());
            let backup = self.patiently(|| ffi::sqlite3_backup_init(to, c"main".as_ptr(), from, schema.as_ptr()));
            if backup.is_null() {
                return Err(target.failure(ffi::SQLITE_ERROR));
            }
            let reported = loop {
                let code = unlocked(self.vm, || ffi::sqlite3_backup_step(backup, pages));
                let (left, total) = (ffi::sqlite3_backup_remaining(backup), ffi::sqlite3_backup_pagecount(backup));
                let during = || report(code, left, total).and_then(|()| self.vm.poll());
                match (self.database.callbacks.active(|| target.database.callbacks.active(during)), code) {
                    (Ok(()), ffi::SQLITE_OK) => {}
                    (Ok(()), ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED) => {
                        _ = unlocked(self.vm, || ffi::sqlite3_sleep(pause_ms))
                    }
                    (reported, _) => break reported,
                }
            };
            let code = self.patiently(|| ffi::sqlite3_backup_finish(backup));
            reported.and_then(|()| target.check(code))
        }
    }
}
