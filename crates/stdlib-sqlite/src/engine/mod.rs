//! SQLite's C interface behind safe types.
//!
//! A database is opened without SQLite's own mutex. Every call goes through a [`Session`], which one thread has at a
//! time, and which is waited for with the interpreter's lock released. So a callback that needs that lock cannot
//! deadlock with a thread that needs the database.

mod blob;
mod callbacks;
mod chores;
mod database;
mod math;
mod statement;
mod turns;

use std::ffi::{CStr, c_char};

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

pub use self::blob::BlobId;
pub use self::callbacks::Routine;
pub use self::database::{Database, Session};
pub use self::statement::{Lease, Statement};
pub use self::turns::this_thread;

/// A value as SQLite has it.
#[derive(Clone, Copy)]
pub enum Sql<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl Sql<'_> {
    /// # Safety
    /// The value stays as it is while the result is in use.
    #[inline]
    unsafe fn read(value: *mut ffi::sqlite3_value) -> Self {
        // SAFETY: the caller's promise. Each pointer is asked for before its length, as SQLite requires.
        unsafe {
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Self::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Self::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => Self::Text(bytes(ffi::sqlite3_value_text(value), ffi::sqlite3_value_bytes(value))),
                ffi::SQLITE_BLOB => Self::Blob(bytes(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value))),
                _ => Self::Null,
            }
        }
    }
}

/// # Safety
/// The pointer is null, or points to `len` bytes that last for `'a`.
unsafe fn bytes<'a, T>(start: *const T, len: i32) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), len as usize) } }
}

/// # Safety
/// The pointer is null, or points to a C string that lasts for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// Makes a call that may take long, with the interpreter's lock released.
///
/// # Safety
/// `call` touches only SQLite's handles and plain data. Callbacks take the lock back for themselves.
#[inline]
unsafe fn unlocked<R>(vm: &Vm, call: impl FnOnce() -> R) -> R {
    struct Call<F>(F);
    // SAFETY: it runs on this very thread, and touches no object.
    unsafe impl<F> Send for Call<F> {}
    let call = Call(call);
    vm.blocking(move || ({ call }.0)())
}

pub fn is_complete(sql: &CStr) -> bool {
    // SAFETY: it only reads the string.
    unsafe { ffi::sqlite3_complete(sql.as_ptr()) != 0 }
}

/// SQLite's words for a result code.
fn describe(code: i32) -> &'static [u8] {
    // SAFETY: it gives a static string for any number.
    unsafe { text(ffi::sqlite3_errstr(code)) }.unwrap_or_default()
}
