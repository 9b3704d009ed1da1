//! `sqlite3.Connection`: its state, its cache of statements and its transactions.

mod deprecated;
mod methods;
mod routines;

use std::cell::Cell;
use std::ffi::{CStr, CString};

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

pub use self::deprecated::warn_of_positional_options;
use crate::engine::{Database, Lease, Statement, this_thread};
use crate::errors::{DataError, ProgrammingError};

pub const LEGACY_TRANSACTION_CONTROL: i32 = -1;

/// Each `isolation_level`, and how it begins a transaction.
const ISOLATION_LEVELS: [(&str, &CStr); 4] = [
    ("", c"BEGIN "),
    ("DEFERRED", c"BEGIN DEFERRED"),
    ("IMMEDIATE", c"BEGIN IMMEDIATE"),
    ("EXCLUSIVE", c"BEGIN EXCLUSIVE"),
];

/// A connection to a database.
#[class("sqlite3.Connection", subclassable, methods = [methods::basic, routines::methods, deprecated::methods])]
#[derive(Default, Trace)]
pub struct Connection {
    pub database: Field<Option<Ref<Database>>>,
    is_initialised: Cell<bool>,
    /// The only thread that may use it, if there is such a rule.
    thread: Cell<Option<usize>>,
    /// By their SQL, with the least recently used first.
    statements: Field<Option<Ref<Dict>>>,
    cache_size: Cell<usize>,
    /// `None` leaves transactions to `isolation`.
    autocommit: Cell<Option<bool>>,
    isolation: Cell<Option<(&'static str, &'static CStr)>>,
    pub detect_types: Cell<i32>,
    row_factory: Field,
    pub text_factory: Field,
}

/// Skips white space and comments.
fn significant(mut sql: &[u8]) -> &[u8] {
    loop {
        sql = match sql.trim_ascii_start() {
            [b'-', b'-', rest @ ..] => rest.iter().position(|&byte| byte == b'\n').map_or(&[], |end| &rest[end..]),
            [b'/', b'*', rest @ ..] => {
                rest.windows(2).position(|pair| pair == b"*/").map_or(&[], |end| &rest[end + 2..])
            }
            rest => return rest,
        };
    }
}

fn check_length(vm: &Vm, database: &Database, sql: &[u8]) -> PyResult<()> {
    let fits = sql.len() <= database.enter(vm).limit(ffi::SQLITE_LIMIT_SQL_LENGTH, -1) as usize;
    if fits { Ok(()) } else { Err(vm.raise::<DataError>("query string is too large")) }
}

impl Connection {
    #[inline]
    pub fn check_thread(&self, vm: &Vm) -> PyResult<()> {
        match self.thread.get() {
            Some(owner) if owner != this_thread() => Err(wrong_thread(vm, owner)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn not_open(&self, vm: &Vm) -> Raised {
        vm.raise::<ProgrammingError>(match self.is_initialised.get() {
            true => "Cannot operate on a closed database.",
            false => "Base Connection.__init__ not called.",
        })
    }

    /// Checks that it is open, and that this thread may use it.
    #[inline]
    pub fn check(&self, vm: &Vm) -> PyResult<()> {
        self.check_thread(vm)?;
        if self.database.is_set() { Ok(()) } else { Err(self.not_open(vm)) }
    }

    fn database_for_any_thread(&self, vm: &Vm) -> PyResult<Ref<Database>> {
        self.database.get().ok_or_else(|| self.not_open(vm))
    }

    pub fn database(&self, vm: &Vm) -> PyResult<Ref<Database>> {
        self.check_thread(vm)?;
        self.database_for_any_thread(vm)
    }

    fn prepare(&self, vm: &Vm, sql: &Str) -> PyResult<Ref<Statement>> {
        let (database, sql) = (self.database(vm)?, sql.to_utf8(vm)?.as_bytes());
        check_length(vm, &database, sql)?;
        let start = significant(sql);
        let is_verb = |verb: &&str| start.get(..verb.len()).is_some_and(|it| it.eq_ignore_ascii_case(verb.as_bytes()));
        let is_dml = ["insert", "update", "delete", "replace"].iter().any(is_verb);
        let sql = CString::new(sql).map_err(|_| vm.raise::<ProgrammingError>("the query contains a null character"))?;
        match Statement::prepare(vm, &database, &sql, is_dml)? {
            (statement, tail) if significant(tail).is_empty() => Ok(statement),
            _ => Err(vm.raise::<ProgrammingError>("You can only execute one statement at a time.")),
        }
    }

    /// A statement that nobody else is running, from the cache if possible.
    #[inline]
    pub fn lease(&self, vm: &Vm, sql: &Ref<Str>) -> PyResult<Lease> {
        let key = if sql.as_value().is_exactly::<Str>() { sql.to_value() } else { vm.str(sql.as_wtf8()).into() };
        let (cache, size) = (self.statements.get().ok_or_else(|| self.not_open(vm))?, self.cache_size.get());
        if let Some(position) = cache.find(vm, &key, vm.hash(&key)?)?
            && let Some(lease) = cache.value_at(position).and_then(|cached| Lease::of(cached.into_ref().ok()?))
        {
            // Until the cache is full, the order does not matter yet.
            if cache.len() >= size {
                cache.move_to_end(vm, position, true)?;
            }
            return Ok(lease);
        }
        let statement = self.prepare(vm, sql)?;
        cache.set(vm, &key, statement.to_value())?;
        if cache.len() > size {
            cache.pop_first();
        }
        Lease::of(statement).ok_or_else(|| vm.system_error("a new statement is in use"))
    }

    /// Under the legacy rules, a statement that changes data begins a transaction.
    #[inline]
    pub fn begin_implicitly(&self, vm: &Vm, statement: &Statement) -> PyResult<()> {
        let (true, None, Some((_, begin))) = (statement.is_dml, self.autocommit.get(), self.isolation.get()) else {
            return Ok(());
        };
        let session = statement.database.enter(vm);
        if session.in_transaction() { Ok(()) } else { session.run_script(begin) }
    }

    /// `verb` is COMMIT or ROLLBACK.
    fn end_transaction(&self, vm: &Vm, verb: &CStr) -> PyResult<()> {
        let database = self.database(vm)?;
        let session = database.enter(vm);
        match self.autocommit.get() {
            None if session.in_transaction() => session.run_script(verb),
            Some(false) => session.run_script(verb).and_then(|()| session.run_script(c"BEGIN")),
            _ => Ok(()),
        }
    }

    pub fn run_script(&self, vm: &Vm, script: &CStr) -> PyResult<()> {
        let database = self.database(vm)?;
        check_length(vm, &database, script.to_bytes())?;
        if self.autocommit.get().is_none() {
            self.end_transaction(vm, c"COMMIT")?;
        }
        database.enter(vm).run_script(script)
    }

    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.statements.set(None);
        let Some(database) = self.database.take() else { return Ok(()) };
        let session = database.enter(vm);
        database.close_blobs();
        if self.autocommit.get() == Some(false) && session.in_transaction() {
            session.run_script(c"ROLLBACK")
        } else {
            Ok(())
        }
    }
}

#[cold]
fn wrong_thread(vm: &Vm, owner: usize) -> Raised {
    vm.raise::<ProgrammingError>(format!(
        "SQLite objects created in a thread can only be used in that same thread. The object was created in thread id \
         {owner} and this is thread id {}.",
        this_thread()
    ))
}

fn isolation_level(vm: &Vm, level: &Value) -> PyResult<Option<(&'static str, &'static CStr)>> {
    let Some(level) = level.some() else { return Ok(None) };
    let level =
        level.downcast::<Str>().ok_or_else(|| vm.type_error("isolation_level must be str or None"))?.to_utf8(vm)?;
    match ISOLATION_LEVELS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(level)) {
        None if level.contains('\0') => Err(vm.value_error("embedded null character")),
        None => Err(vm.value_error("isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'")),
        found => Ok(found),
    }
}

fn autocommit_mode(vm: &Vm, mode: &Value) -> PyResult<Option<bool>> {
    let is_legacy = mode.as_int().is_some_and(|mode| mode.saturated() == i64::from(LEGACY_TRANSACTION_CONTROL));
    if mode.as_bool().is_none() && !is_legacy {
        return Err(vm.value_error("autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL"));
    }
    Ok(mode.as_bool())
}
