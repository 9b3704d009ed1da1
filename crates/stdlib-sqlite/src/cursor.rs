//! `sqlite3.Cursor`.

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use keelback_core::prelude::*;

use crate::columns::{Columns, entries, name_in};
use crate::connection::Connection;
use crate::engine::{Lease, Sql};
use crate::errors::{OperationalError, ProgrammingError};
use crate::row::Row;
use crate::values::{self, CText};

/// A statement that is stopped at a row.
#[derive(Trace)]
struct Query {
    lease: Lease,
    /// With the positions of their columns, in order.
    converters: Vec<(usize, Value)>,
}

/// Runs SQL, and gives the rows of its result.
#[class("sqlite3.Cursor", subclassable, weakrefs, methods = [methods])]
#[derive(Default, Trace)]
pub struct Cursor {
    connection: Field<Option<Ref<Connection>>>,
    /// It is borrowed for as long as the cursor is at work, which is how recursive use is noticed.
    query: RefCell<Option<Query>>,
    pub description: Field,
    pub row_factory: Field,
    last_row_id: Cell<Option<i64>>,
    row_count: Cell<i64>,
    array_size: Cell<u32>,
    is_closed: Cell<bool>,
}

/// Where the values of a row gather.
#[derive(Default)]
struct Scratch(Cell<Vec<Value>>);

fn count(vm: &Vm, value: &Value) -> PyResult<u32> {
    let number = vm.to_saturated(&vm.index(value)?)?;
    if number < 0 {
        return Err(vm.value_error("Cannot convert negative int"));
    }
    number.try_into().map_err(|_| vm.overflow_error("Python int too large for C uint32_t"))
}

impl Cursor {
    pub fn of(connection: &Ref<Connection>) -> Self {
        Self {
            connection: Some(connection.clone()).into(),
            row_count: (-1).into(),
            array_size: 1.into(),
            ..Self::default()
        }
    }

    fn initialised(&self, vm: &Vm) -> PyResult<Ref<Connection>> {
        self.connection.get().ok_or_else(|| vm.raise::<ProgrammingError>("Base Cursor.__init__ not called."))
    }

    #[inline]
    fn claim(&self, vm: &Vm) -> PyResult<std::cell::RefMut<'_, Option<Query>>> {
        self.query.try_borrow_mut().map_err(|_| vm.raise::<ProgrammingError>("Recursive use of cursors not allowed."))
    }

    #[inline]
    fn usable(&self, vm: &Vm) -> PyResult<Ref<Connection>> {
        let connection = self.initialised(vm)?;
        if self.is_closed.get() {
            return Err(vm.raise::<ProgrammingError>("Cannot operate on a closed cursor."));
        }
        connection.check(vm).map(|()| connection)
    }

    /// Ends the last query, and gets a statement ready for its parameters.
    #[inline]
    fn begin(&self, vm: &Vm, connection: &Connection, query: &mut Option<Query>, sql: &Ref<Str>) -> PyResult<Lease> {
        *query = None;
        self.description.set(Value::NONE);
        self.row_count.set(-1);
        connection.lease(vm, sql)
    }

    /// Goes on to the next row, and counts the changes at the end. Gives the id of the last row that was inserted.
    #[inline]
    fn step(&self, vm: &Vm, lease: &mut Lease) -> PyResult<i64> {
        let is_dml = lease.statement().is_dml;
        let stepped = lease.step(vm, |session, is_over| {
            if is_over && is_dml {
                self.row_count.update(|count| count.max(0) + session.changes());
            }
            session.last_row_id()
        });
        stepped.inspect_err(|_| self.row_count.set(-1))
    }

    pub fn execute(&self, vm: &Vm, sql: &Ref<Str>, parameters: &Value) -> PyResult<()> {
        let (connection, mut query) = (self.usable(vm)?, self.claim(vm)?);
        let mut lease = self.begin(vm, &connection, &mut query, sql)?;
        connection.begin_implicitly(vm, lease.statement())?;
        values::bind(vm, &mut lease, parameters)?;
        connection.check(vm)?;
        self.last_row_id.set(Some(self.step(vm, &mut lease)?));
        let columns = Columns::of(vm, &lease, connection.detect_types.get())?;
        self.description.set(columns.description.clone());
        if lease.has_row() {
            self.row_count.set(if lease.statement().is_dml { 0 } else { -1 });
            *query = Some(Query { lease, converters: columns.converters(vm)? });
        }
        Ok(())
    }

    pub fn execute_many(&self, vm: &Vm, sql: &Ref<Str>, rows: &Value) -> PyResult<()> {
        let (connection, mut query) = (self.usable(vm)?, self.claim(vm)?);
        let mut rows = vm.iterate(rows)?;
        let mut lease = self.begin(vm, &connection, &mut query, sql)?;
        if lease.statement().is_read_only {
            return Err(vm.raise::<ProgrammingError>("executemany() can only execute DML statements."));
        }
        connection.begin_implicitly(vm, lease.statement())?;
        self.row_count.set(if lease.statement().is_dml { 0 } else { -1 });
        let mut run = || {
            while let Some(parameters) = rows.next(vm)? {
                values::bind(vm, &mut lease, &parameters)?;
                connection.check(vm)?;
                self.step(vm, &mut lease)?;
                while lease.has_row() {
                    self.step(vm, &mut lease)?;
                }
            }
            Ok(())
        };
        run().inspect_err(|_| self.row_count.set(-1))?;
        self.description.set(Columns::of(vm, &lease, connection.detect_types.get())?.description.clone());
        Ok(())
    }

    pub fn execute_script(&self, vm: &Vm, script: &CText) -> PyResult<()> {
        let connection = self.usable(vm)?;
        drop(self.claim(vm)?);
        connection.run_script(vm, &script.0)
    }

    /// The current row's values, after the converters and the text factory.
    #[inline]
    fn read_row(&self, vm: &Vm, connection: &Connection, query: &mut Query) -> PyResult<Ref<Tuple>> {
        let (Query { lease, converters }, scratch) = (query, &vm.state::<Scratch>().0);
        let (factory, mut row, mut texts) = (connection.text_factory.get(), scratch.take(), Vec::new());
        let decodes = factory.is(vm.class::<Str>().as_value());
        let is_converted = |index| converters.binary_search_by_key(&index, |(at, _)| *at).is_ok();
        let read = lease.read_row(vm, is_converted, |index, value| {
            row.push(match value {
                Sql::Null => Value::NONE,
                Sql::Integer(number) => vm.int(number),
                Sql::Real(number) => vm.float(number),
                Sql::Blob(blob) => blob.into_value(vm),
                Sql::Text(text) if decodes => str::from_utf8(text).map_err(|_| (index, text.to_vec()))?.into_value(vm),
                Sql::Text(text) => {
                    texts.push(index);
                    text.into_value(vm)
                }
            });
            Ok(())
        });
        read.map_err(|(index, text)| self.undecodable(vm, index, &text))?;
        if !texts.is_empty() && !factory.is(vm.class::<Bytes>().as_value()) {
            texts.into_iter().try_for_each(|at| vm.call(&factory, from_ref(&row[at])).map(|text| row[at] = text))?;
        }
        for (at, converter) in converters.iter() {
            // CPython gives None for an empty value, as well as for NULL.
            if let Some(value) = row.get_mut(*at).filter(|value| !value.is_none()) {
                let is_empty = value.downcast::<Bytes>().is_some_and(|bytes| bytes.as_slice().is_empty());
                *value = if is_empty { Value::NONE } else { vm.call(converter, from_ref(value))? };
            }
        }
        let tuple = vm.native_tuple(Tuple::def(), row.drain(..));
        scratch.set(row);
        Ok(tuple)
    }

    #[cold]
    fn undecodable(&self, vm: &Vm, index: usize, text: &[u8]) -> Raised {
        let description = self.description.get();
        let name = entries(&description).get(index).and_then(name_in).map(ToString::to_string).unwrap_or_default();
        let text: String =
            text.iter().take(150).map(|&byte| if byte < 0x80 { byte.into() } else { '\u{fffd}' }).collect();
        vm.raise::<OperationalError>(format!("Could not decode to UTF-8 column '{name}' with text '{text}'"))
    }
}

fn next_row(vm: &Vm, this: &Ref<Cursor>) -> PyResult<Option<Value>> {
    let (connection, mut claim) = (this.usable(vm)?, this.claim(vm)?);
    let Some(query) = &mut *claim else { return Ok(None) };
    let values = this.read_row(vm, &connection, query)?;
    let stepped = this.step(vm, &mut query.lease);
    if !query.lease.has_row() {
        *claim = None;
    }
    stepped?;
    drop(claim);
    Ok(Some(match this.row_factory.get() {
        factory if factory.is_none() => values.into(),
        factory if factory.is(vm.class::<Row>().as_value()) => {
            vm.alloc(Row { description: this.description.get(), values }).into()
        }
        factory => vm.call(&factory, &[this.to_value(), values.into()])?,
    }))
}

fn fetch(vm: &Vm, this: &Ref<Cursor>, limit: usize) -> PyResult<Vec<Value>> {
    let mut rows = Vec::new();
    while rows.len() < limit
        && let Some(row) = next_row(vm, this)?
    {
        rows.make_room(vm, 1)?;
        rows.push(row);
        vm.poll()?;
    }
    Ok(rows)
}

#[methods(Cursor)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<Cursor>> {
        vm.alloc_as(class, Cursor::default())
    }

    #[init]
    fn init(vm: &Vm, this: &Cursor, connection: &Ref<Connection>) -> PyResult<()> {
        *this.claim(vm)? = None;
        connection.check_thread(vm)?;
        this.connection.set(Some(connection.clone()));
        this.description.set(Value::NONE);
        this.row_factory.set(Value::NONE);
        this.last_row_id.set(None);
        this.row_count.set(-1);
        this.array_size.set(1);
        Ok(())
    }

    /// Run one statement, with parameters from a sequence or a dict.
    #[method("sql, parameters=(), /")]
    fn execute<'a>(vm: &Vm, this: &'a Ref<Cursor>, sql: &Ref<Str>, parameters: &Value) -> PyResult<&'a Ref<Cursor>> {
        this.execute(vm, sql, parameters).map(|()| this)
    }

    /// Run a statement that changes data, once for each set of parameters.
    #[method("sql, seq_of_parameters, /")]
    fn executemany<'a>(vm: &Vm, this: &'a Ref<Cursor>, sql: &Ref<Str>, rows: &Value) -> PyResult<&'a Ref<Cursor>> {
        this.execute_many(vm, sql, rows).map(|()| this)
    }

    /// Run any number of statements.
    #[method]
    fn executescript<'a>(vm: &Vm, this: &'a Ref<Cursor>, sql_script: CText) -> PyResult<&'a Ref<Cursor>> {
        this.execute_script(vm, &sql_script).map(|()| this)
    }

    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<Cursor>) -> PyResult<Option<Value>> {
        next_row(vm, this)
    }

    /// The next row, or None.
    #[method]
    fn fetchone(vm: &Vm, this: &Ref<Cursor>) -> PyResult<Option<Value>> {
        next_row(vm, this)
    }

    /// A list of the next rows: `size` at most, or by default `arraysize`.
    #[method("size=1")]
    fn fetchmany(vm: &Vm, this: &Ref<Cursor>, size: Option<&Value>) -> PyResult<Vec<Value>> {
        let size = size.map_or(Ok(this.array_size.get()), |size| count(vm, size))?;
        this.usable(vm)?;
        fetch(vm, this, size as usize)
    }

    /// A list of all the remaining rows.
    #[method]
    fn fetchall(vm: &Vm, this: &Ref<Cursor>) -> PyResult<Vec<Value>> {
        fetch(vm, this, usize::MAX)
    }

    /// The DB-API asks for this method. It does nothing.
    #[method]
    fn setinputsizes(_: &Cursor, _sizes: &Value) {}

    /// The DB-API asks for this method. It does nothing.
    #[method("size, column=None, /")]
    fn setoutputsize(_: &Cursor, _size: &Value, _column: &Value) {}

    /// End the query, and refuse any further use.
    #[method]
    fn close(vm: &Vm, this: &Cursor) -> PyResult<()> {
        let mut query = this.claim(vm)?;
        this.initialised(vm)?.check(vm)?;
        *query = None;
        this.is_closed.set(true);
        Ok(())
    }

    /// The connection that the cursor belongs to.
    #[member]
    fn connection(this: &Cursor) -> Option<Ref<Connection>> {
        this.connection.get()
    }

    /// A tuple for each column of the last query, with its name first.
    #[member]
    fn description(this: &Cursor) -> Value {
        this.description.get()
    }

    /// The id of the row that was last inserted.
    #[member]
    fn lastrowid(this: &Cursor) -> Option<i64> {
        this.last_row_id.get()
    }

    /// How many rows the last statement changed, or -1.
    #[member]
    fn rowcount(this: &Cursor) -> i64 {
        this.row_count.get()
    }

    /// What makes a row from the cursor and a tuple, or None for the tuple itself.
    #[getter]
    fn row_factory(this: &Cursor) -> Value {
        this.row_factory.get()
    }

    #[setter]
    fn set_row_factory(vm: &Vm, this: &Cursor, factory: Option<&Value>) -> PyResult<()> {
        this.row_factory.set(factory.ok_or_else(|| vm.attribute_error("cannot delete row_factory attribute"))?.clone());
        Ok(())
    }

    /// How many rows `fetchmany` gives by default.
    #[getter]
    fn arraysize(this: &Cursor) -> u32 {
        this.array_size.get()
    }

    #[setter]
    fn set_arraysize(vm: &Vm, this: &Cursor, size: Option<&Value>) -> PyResult<()> {
        let refusal = || vm.attribute_error("attribute 'arraysize' of 'sqlite3.Cursor' objects cannot be deleted");
        this.array_size.set(count(vm, size.ok_or_else(refusal)?)?);
        Ok(())
    }
}
