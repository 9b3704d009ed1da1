//! Prepared statements.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::chores::Chore;
use super::{Database, Session, Sql, bytes, text, unlocked};
use crate::columns::Columns;

/// A compiled SQL statement.
#[class("sqlite3.Statement")]
#[derive(Trace)]
pub struct Statement {
    pub database: Ref<Database>,
    /// Null for SQL that is only comments.
    #[trace(skip)]
    raw: *mut ffi::sqlite3_stmt,
    /// As written, with the leading `:`, `@`, `$` or `?`, and then as the key of a mapping.
    pub parameters: Vec<Option<(String, Value)>>,
    /// Whether it is an INSERT, UPDATE, DELETE or REPLACE.
    pub is_dml: bool,
    pub is_read_only: bool,
    pub columns: Field<Option<Ref<Columns>>>,
    is_leased: Cell<bool>,
}

impl Statement {
    /// Compiles the first statement in `sql`, and gives the text after it too.
    pub fn prepare<'a>(
        vm: &Vm,
        database: &Ref<Database>,
        sql: &'a CStr,
        is_dml: bool,
    ) -> PyResult<(Ref<Self>, &'a [u8])> {
        let session = database.enter(vm);
        let (handle, mut raw, mut tail) = (session.raw(), ptr::null_mut(), ptr::null());
        // SAFETY: the tail points into `sql`. Names are copied at once, and the functions accept a null statement.
        unsafe {
            session.check(unlocked(vm, || ffi::sqlite3_prepare_v2(handle, sql.as_ptr(), -1, &mut raw, &mut tail)))?;
            let parameter = |index| {
                let name = String::from_utf8_lossy(text(ffi::sqlite3_bind_parameter_name(raw, index))?).into_owned();
                let key = vm.intern(name.get(1..)?).into();
                Some((name, key))
            };
            let statement = Self {
                database: database.clone(),
                raw,
                parameters: (1..=ffi::sqlite3_bind_parameter_count(raw)).map(parameter).collect(),
                is_dml,
                is_read_only: ffi::sqlite3_stmt_readonly(raw) != 0,
                columns: Field::default(),
                is_leased: Cell::new(false),
            };
            Ok((vm.alloc(statement), text(tail).unwrap_or_default()))
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        self.database.request(Chore::Finalize(self.raw));
    }
}

/// The sole right to run a statement. Dropping it abandons a run that is under way.
#[derive(Trace)]
pub struct Lease {
    statement: Ref<Statement>,
    /// It is stopped at a row.
    has_row: bool,
}

impl Lease {
    /// `None` if somebody else is running it.
    #[inline]
    pub fn of(statement: Ref<Statement>) -> Option<Self> {
        (!statement.is_leased.replace(true)).then(|| Self { statement, has_row: false })
    }

    #[inline]
    pub fn statement(&self) -> &Ref<Statement> {
        &self.statement
    }

    #[inline]
    pub fn has_row(&self) -> bool {
        self.has_row
    }

    /// Sets a parameter, counting from 0.
    #[inline]
    pub fn bind(&mut self, vm: &Vm, index: usize, value: Sql) -> PyResult<()> {
        const UTF8: u8 = ffi::SQLITE_UTF8 as u8;
        let session = self.statement.database.enter(vm);
        let (raw, at, copy) = (self.statement.raw, index as i32 + 1, ffi::SQLITE_TRANSIENT());
        // SAFETY: SQLite checks the index and copies the bytes.
        session.check(unsafe {
            match value {
                Sql::Null => ffi::sqlite3_bind_null(raw, at),
                Sql::Integer(number) => ffi::sqlite3_bind_int64(raw, at, number),
                Sql::Real(number) => ffi::sqlite3_bind_double(raw, at, number),
                Sql::Text(text) => {
                    ffi::sqlite3_bind_text64(raw, at, text.as_ptr().cast(), text.len() as u64, copy, UTF8)
                }
                Sql::Blob(blob) => ffi::sqlite3_bind_blob64(raw, at, blob.as_ptr().cast(), blob.len() as u64, copy),
            }
        })
    }

    /// Runs to the next row. At the end it rewinds the statement. `after` learns whether that happened.
    #[inline]
    pub fn step<R>(&mut self, vm: &Vm, after: impl FnOnce(&Session, bool) -> R) -> PyResult<R> {
        let Statement { database, raw, is_read_only, .. } = &*self.statement;
        let (session, raw) = (database.enter(vm), *raw);
        if raw.is_null() {
            return Ok(after(&session, true));
        }
        // SAFETY: the lease keeps everything else, callbacks included, away from this statement.
        let code = database.callbacks.stepping(*is_read_only, || unsafe { unlocked(vm, || ffi::sqlite3_step(raw)) });
        self.has_row = code == ffi::SQLITE_ROW;
        let result = if self.has_row || code == ffi::SQLITE_DONE { Ok(()) } else { Err(session.failure(code)) };
        if !self.has_row {
            // SAFETY: as above. The run is over, so no callback has anything to add.
            unsafe { session.patiently(|| database.callbacks.muted(|| ffi::sqlite3_reset(raw))) };
        }
        result.map(|()| after(&session, !self.has_row))
    }

    /// Shows each value of the current row. Those that `is_raw` picks come as blobs, unless they are null.
    #[inline]
    pub fn read_row<E>(
        &mut self,
        vm: &Vm,
        is_raw: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, Sql) -> Result<(), E>,
    ) -> Result<(), E> {
        let (_session, raw) = (self.statement.database.enter(vm), self.statement.raw);
        // SAFETY: the index is in range, and a value stays as it is until the statement is next used.
        unsafe {
            (0..ffi::sqlite3_data_count(raw)).try_for_each(|index| {
                let value = if is_raw(index as usize) && ffi::sqlite3_column_type(raw, index) != ffi::SQLITE_NULL {
                    Sql::Blob(bytes(ffi::sqlite3_column_blob(raw, index), ffi::sqlite3_column_bytes(raw, index)))
                } else {
                    Sql::read(ffi::sqlite3_column_value(raw, index))
                };
                visit(index as usize, value)
            })
        }
    }

    /// How often a change of schema has made SQLite compile the statement again, which can change its columns.
    #[inline]
    pub fn recompilations(&self) -> i32 {
        let raw = self.statement.raw;
        // SAFETY: it reads a counter that only running this statement changes.
        if raw.is_null() { 0 } else { unsafe { ffi::sqlite3_stmt_status(raw, ffi::SQLITE_STMTSTATUS_REPREPARE, 0) } }
    }

    /// Each column's name and declared type.
    pub fn describe(&self, vm: &Vm) -> Vec<(String, Option<String>)> {
        let (_session, raw) = (self.statement.database.enter(vm), self.statement.raw);
        // SAFETY: the index is in range, and the strings are copied at once.
        unsafe {
            let copy = |start| text(start).map(|text| String::from_utf8_lossy(text).into_owned());
            let column = |at| (copy(ffi::sqlite3_column_name(raw, at)), copy(ffi::sqlite3_column_decltype(raw, at)));
            (0..ffi::sqlite3_column_count(raw))
                .map(column)
                .map(|(name, kind)| (name.unwrap_or_default(), kind))
                .collect()
        }
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        if self.has_row {
            self.statement.database.request(Chore::Reset(self.statement.raw));
        }
        self.statement.is_leased.set(false);
    }
}
