//! The everyday methods of a connection.

use std::ffi::CString;
use std::slice::from_ref;

use keelback_builtins::runtime::{audit, file_name, warn_of_resource};
use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::fs_encode;
use keelback_core::prelude::*;

use super::{Connection, LEGACY_TRANSACTION_CONTROL, autocommit_mode, isolation_level};
use crate::blob::Blob;
use crate::cursor::Cursor;
use crate::engine::{Database, Statement, this_thread};
use crate::errors::{self, OperationalError, ProgrammingError};
use crate::values::CText;

/// This is reached through `deprecated`.
#[methods(Connection)]
pub mod opening {
    #[method(
        "database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True, factory=?, \
         cached_statements=128, uri=False, *, autocommit=-1",
        name = "Connection"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's")]
    fn open(
        vm: &Vm,
        this: &Ref<Connection>,
        name: &Value,
        timeout: f64,
        detect_types: i32,
        isolation: &Value,
        checks_thread: bool,
        _factory: Option<&Value>,
        cache_size: i32,
        is_uri: bool,
        autocommit: &Value,
    ) -> PyResult<()> {
        let (isolation, autocommit) = (isolation_level(vm, isolation)?, autocommit_mode(vm, autocommit)?);
        audit(vm, "sqlite3.connect", from_ref(name))?;
        let path =
            CString::new(fs_encode(vm, &*file_name(vm, name)?)?).map_err(|_| vm.value_error("embedded null byte"))?;
        this.is_initialised.set(false);
        this.close(vm)?;
        let database = Database::open(vm, &path, is_uri, (timeout * 1000.0) as i32)?;
        this.database.set(Some(database.clone()));
        this.statements.set(Some(vm.new_dict()));
        this.cache_size.set(cache_size.max(0) as usize);
        this.thread.set(checks_thread.then(this_thread));
        this.autocommit.set(autocommit);
        this.isolation.set(isolation);
        this.detect_types.set(detect_types);
        this.row_factory.set(Value::NONE);
        this.text_factory.set(vm.class::<Str>().to_value());
        this.is_initialised.set(true);
        audit(vm, "sqlite3.connect/handle", from_ref(this.as_value()))?;
        if autocommit == Some(false) { database.enter(vm).run_script(c"BEGIN") } else { Ok(()) }
    }
}

fn new_cursor(vm: &Vm, this: &Ref<Connection>) -> PyResult<Ref<Cursor>> {
    this.check(vm)?;
    let cursor = Cursor::of(this);
    cursor.row_factory.set(this.row_factory.get());
    Ok(vm.alloc(cursor))
}

fn kept<'a>(vm: &Vm, value: Option<&'a Value>, attribute: &str) -> PyResult<&'a Value> {
    value.ok_or_else(|| vm.attribute_error(format!("cannot delete {attribute} attribute")))
}

#[methods(Connection)]
pub mod basic {
    #[setup]
    fn exceptions(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        errors::define_classes(vm, dict);
        Ok(())
    }

    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<Connection>> {
        vm.alloc_as(class, Connection::default())
    }

    #[call]
    fn call(vm: &Vm, this: &Connection, args: Args) -> PyResult<Ref<Statement>> {
        this.check(vm)?;
        match args.reject_keywords(vm, "sqlite3.Connection")? {
            [sql] if let Some(sql) = sql.downcast::<Str>() => this.prepare(vm, sql),
            _ => Err(vm.type_error("a connection must be called with one str")),
        }
    }

    #[getter]
    fn __text_signature__(_: &Connection) -> &'static str {
        "(sql, /)"
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Ref<Connection>) -> PyResult<()> {
        if !this.database.is_set() {
            return Ok(());
        }
        let shown = vm.repr(this.as_value())?;
        if let Err(raised) = warn_of_resource(vm, &format!("unclosed database in {shown}"), this.as_value()) {
            raised.ignore(vm, &format!("while finalizing database connection {shown}"), None);
        }
        this.close(vm).unwrap_or_else(|raised| raised.ignore(vm, &format!("while closing database {shown}"), None));
        Ok(())
    }

    /// Close the connection. Changes that have not been committed are lost.
    #[method]
    fn close(vm: &Vm, this: &Connection) -> PyResult<()> {
        this.check_thread(vm)?;
        if this.is_initialised.get() { this.close(vm) } else { Err(this.not_open(vm)) }
    }

    /// A new cursor, made by calling `factory` with the connection.
    #[method("factory=?")]
    fn cursor(vm: &Vm, this: &Ref<Connection>, factory: Option<&Value>) -> PyResult<Ref<Cursor>> {
        let Some(factory) = factory else { return new_cursor(vm, this) };
        this.check(vm)?;
        let cursor = vm.call(factory, from_ref(this.as_value()))?.into_ref::<Cursor>();
        let cursor = cursor
            .map_err(|other| vm.type_error(format!("factory must return a cursor, not {}", vm.type_name(&other))))?;
        this.row_factory.get().some().inspect(|&factory| cursor.row_factory.set(factory.clone()));
        Ok(cursor)
    }

    /// Run one statement with a new cursor, and return that.
    #[method("sql, parameters=(), /")]
    fn execute(vm: &Vm, this: &Ref<Connection>, sql: &Ref<Str>, parameters: &Value) -> PyResult<Ref<Cursor>> {
        let cursor = new_cursor(vm, this)?;
        cursor.execute(vm, sql, parameters).map(|()| cursor)
    }

    /// Run a statement once for each set of parameters with a new cursor, and return that.
    #[method]
    fn executemany(vm: &Vm, this: &Ref<Connection>, sql: &Ref<Str>, parameters: &Value) -> PyResult<Ref<Cursor>> {
        let cursor = new_cursor(vm, this)?;
        cursor.execute_many(vm, sql, parameters).map(|()| cursor)
    }

    /// Run any number of statements with a new cursor, and return that.
    #[method]
    fn executescript(vm: &Vm, this: &Ref<Connection>, sql_script: CText) -> PyResult<Ref<Cursor>> {
        let cursor = new_cursor(vm, this)?;
        cursor.execute_script(vm, &sql_script).map(|()| cursor)
    }

    /// Commit the open transaction, if there is one.
    #[method]
    fn commit(vm: &Vm, this: &Connection) -> PyResult<()> {
        this.end_transaction(vm, c"COMMIT")
    }

    /// Undo the open transaction, if there is one.
    #[method]
    fn rollback(vm: &Vm, this: &Connection) -> PyResult<()> {
        this.end_transaction(vm, c"ROLLBACK")
    }

    #[method]
    fn __enter__<'a>(vm: &Vm, this: &'a Ref<Connection>) -> PyResult<&'a Ref<Connection>> {
        this.database_for_any_thread(vm).map(|_| this)
    }

    /// Commit, or roll back if the block raised or the commit fails. The connection stays open.
    #[method("type, value, traceback, /")]
    fn __exit__(vm: &Vm, this: &Connection, class: &Value, value: &Value, traceback: &Value) -> PyResult<bool> {
        if ![class, value, traceback].into_iter().all(Value::is_none) {
            return rollback(vm, this).map(|()| false);
        }
        commit(vm, this).map(|()| false).map_err(|_| {
            let first = vm.take_exception();
            let Err(_) = rollback(vm, this) else { return vm.restore_exception(first) };
            let second = vm.take_exception();
            second.chain_to(first);
            vm.restore_exception(second)
        })
    }

    /// Make the statement that is running fail. Any thread may call this.
    #[method]
    fn interrupt(vm: &Vm, this: &Connection) -> PyResult<()> {
        this.database_for_any_thread(vm).map(|database| database.interrupt())
    }

    /// An iterator over SQL that would rebuild the database, or those of its objects whose names are LIKE `filter`.
    #[method("*, filter=None")]
    fn iterdump(vm: &Vm, this: &Ref<Connection>, filter: Value) -> PyResult {
        this.database_for_any_thread(vm)?;
        let keywords = vm.new_dict();
        keywords.define(vm, "filter", filter);
        vm.call_with_dict(&vm.import_attr("sqlite3.dump", "_iterdump")?, from_ref(this.as_value()), Some(&keywords))
    }

    /// Copy the database to another connection, `pages` at a time. `progress` gets (status, remaining, total).
    #[method("target, *, pages=-1, progress=None, name='main', sleep=0.25")]
    fn backup(
        vm: &Vm,
        this: &Connection,
        target: &Connection,
        pages: i32,
        progress: Option<&Value>,
        name: CText,
        sleep: f64,
    ) -> PyResult<()> {
        let (source, target) = (this.database(vm)?, target.database_for_any_thread(vm)?);
        if source.is(&target) {
            return Err(vm.value_error("target cannot be the same connection instance"));
        } else if progress.is_some_and(|progress| !vm.is_callable(progress)) {
            return Err(vm.type_error("progress argument must be a callable"));
        }
        let report = |status, left, total| {
            progress.map_or(Ok(()), |it| vm.call(it, &[status, left, total].map(Value::small)).map(drop))
        };
        let pages = if pages == 0 { -1 } else { pages };
        source.enter(vm).back_up(&name.0, &target.enter(vm), pages, (sleep * 1000.0) as i32, report)
    }

    /// The bytes that the database would have as a file.
    #[method("*, name='main'")]
    fn serialize(vm: &Vm, this: &Connection, name: CText) -> PyResult<Vec<u8>> {
        let image = this.database(vm)?.enter(vm).serialize(&name.0)?;
        image.ok_or_else(|| vm.raise::<OperationalError>(format!("unable to serialize '{}'", name.0.to_string_lossy())))
    }

    /// Replace the database by one in memory, from the bytes of a file.
    #[method("data, /, *, name='main'")]
    fn deserialize(vm: &Vm, this: &Connection, data: Data, name: CText) -> PyResult<()> {
        this.database(vm)?.enter(vm).deserialize(&name.0, &data)
    }

    /// Open one value of a table, to read or write it in place.
    #[method("table, column, rowid, /, *, readonly=False, name='main'")]
    fn blobopen(
        vm: &Vm,
        this: &Ref<Connection>,
        table: CText,
        column: CText,
        row: i64,
        is_read_only: bool,
        name: CText,
    ) -> PyResult<Ref<Blob>> {
        let id = this.database(vm)?.enter(vm).open_blob([&name.0, &table.0, &column.0], row, !is_read_only)?;
        Ok(vm.alloc(Blob::new(this.clone(), id)))
    }

    /// Set one of the SQLITE_LIMIT_ limits, and return its old value.
    #[method]
    fn setlimit(vm: &Vm, this: &Connection, category: i32, limit: i32) -> PyResult<i32> {
        let old = this.database(vm)?.enter(vm).limit(category, limit);
        if old < 0 { Err(vm.raise::<ProgrammingError>("'category' is out of bounds")) } else { Ok(old) }
    }

    /// One of the SQLITE_LIMIT_ limits.
    #[method]
    fn getlimit(vm: &Vm, this: &Connection, category: i32) -> PyResult<i32> {
        setlimit(vm, this, category, -1)
    }

    /// Set one of the SQLITE_DBCONFIG_ options.
    #[method("op, enable=True, /")]
    fn setconfig(vm: &Vm, this: &Connection, option: i32, enable: bool) -> PyResult<()> {
        let is_set = this.database(vm)?.enter(vm).flag(option, Some(enable))? == enable;
        if is_set { Ok(()) } else { Err(vm.raise::<OperationalError>("Unable to set config")) }
    }

    /// One of the SQLITE_DBCONFIG_ options.
    #[method]
    fn getconfig(vm: &Vm, this: &Connection, op: i32) -> PyResult<bool> {
        this.database(vm)?.enter(vm).flag(op, None)
    }

    /// Allow or forbid the loading of SQLite extensions.
    #[method]
    fn enable_load_extension(vm: &Vm, this: &Ref<Connection>, enable: bool) -> PyResult<()> {
        audit(vm, "sqlite3.enable_load_extension", &[this.to_value(), enable.into()])?;
        this.database(vm)?.enter(vm).allow_extensions(enable)
    }

    /// Load an SQLite extension from a shared library.
    #[method("name, /, *, entrypoint=None")]
    fn load_extension(vm: &Vm, this: &Ref<Connection>, name: CText, entry: Option<CText>) -> PyResult<()> {
        audit(vm, "sqlite3.load_extension", &[this.to_value(), (&*name.0.to_string_lossy()).into_value(vm)])?;
        this.database(vm)?.enter(vm).load_extension(&name.0, entry.as_ref().map(|entry| &*entry.0))
    }

    /// How many rows have been changed since the connection was opened.
    #[getter]
    fn total_changes(vm: &Vm, this: &Connection) -> PyResult<i64> {
        this.database_for_any_thread(vm).map(|database| database.enter(vm).total_changes())
    }

    /// Whether a transaction is open.
    #[getter]
    fn in_transaction(vm: &Vm, this: &Connection) -> PyResult<bool> {
        this.database_for_any_thread(vm).map(|database| database.enter(vm).in_transaction())
    }

    /// The kind of transaction that a change begins under the legacy rules, or None for none.
    #[getter(name = "isolation_level")]
    fn isolation(vm: &Vm, this: &Connection) -> PyResult<Option<&'static str>> {
        this.database_for_any_thread(vm).map(|_| this.isolation.get().map(|(name, _)| name))
    }

    #[setter]
    fn set_isolation_level(vm: &Vm, this: &Connection, level: &Value) -> PyResult<()> {
        this.isolation.set(isolation_level(vm, level)?);
        if level.is_none() { commit(vm, this) } else { Ok(()) }
    }

    /// True for SQLite's autocommit mode, False to keep a transaction open, or LEGACY_TRANSACTION_CONTROL.
    #[getter]
    fn autocommit(vm: &Vm, this: &Connection) -> PyResult {
        this.check(vm).map(|()| this.autocommit.get().map_or(Value::small(LEGACY_TRANSACTION_CONTROL), Value::bool))
    }

    #[setter]
    fn set_autocommit(vm: &Vm, this: &Connection, mode: Option<&Value>) -> PyResult<()> {
        let (mode, database) = (autocommit_mode(vm, kept(vm, mode, "autocommit")?)?, this.database(vm)?);
        this.autocommit.set(mode);
        let session = database.enter(vm);
        match (mode, session.in_transaction()) {
            (Some(true), true) => session.run_script(c"COMMIT"),
            (Some(false), false) => session.run_script(c"BEGIN"),
            _ => Ok(()),
        }
    }

    /// The `row_factory` that new cursors start with.
    #[getter]
    fn row_factory(this: &Connection) -> Value {
        this.row_factory.get()
    }

    #[setter]
    fn set_row_factory(vm: &Vm, this: &Connection, factory: Option<&Value>) -> PyResult<()> {
        kept(vm, factory, "row_factory").map(|factory| this.row_factory.set(factory.clone()))
    }

    /// What makes a value from the bytes of a TEXT.
    #[getter]
    fn text_factory(this: &Connection) -> Value {
        this.text_factory.get()
    }

    #[setter]
    fn set_text_factory(vm: &Vm, this: &Connection, factory: Option<&Value>) -> PyResult<()> {
        kept(vm, factory, "text_factory").map(|factory| this.text_factory.set(factory.clone()))
    }
}
