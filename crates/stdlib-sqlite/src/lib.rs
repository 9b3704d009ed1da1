//! `_sqlite3`. All its `unsafe` is in `engine`.

mod blob;
mod columns;
mod connection;
mod constants;
mod cursor;
mod engine;
mod errors;
mod functions;
mod row;
mod values;

use std::cell::{Cell, OnceCell};

use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use self::blob::Blob;
use self::connection::Connection;
use self::cursor::Cursor;
use self::row::Row;
use self::values::{CText, PrepareProtocol};

pub static MODULES: &[&ModuleDef] = &[&module::MODULE];

#[derive(Default)]
struct Settings {
    adapters: OnceCell<Ref<Dict>>,
    converters: OnceCell<Ref<Dict>>,
    adapts_plain_values: Cell<bool>,
    shows_tracebacks: Cell<bool>,
}

impl Settings {
    fn adapters(vm: &Vm) -> &Ref<Dict> {
        vm.state::<Self>().adapters.get_or_init(|| vm.new_dict())
    }

    fn converters(vm: &Vm) -> &Ref<Dict> {
        vm.state::<Self>().converters.get_or_init(|| vm.new_dict())
    }
}

/// The native part of the `sqlite3` module.
#[module("_sqlite3", classes = [Blob, Connection, Cursor, PrepareProtocol, Row])]
pub mod module {
    #[setup]
    fn data(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        const SERIALIZED: i32 = 3;
        errors::define_classes(vm, dict);
        constants::RESULT_CODES.iter().chain(constants::OTHERS).for_each(|&(name, it)| dict.define(vm, name, it));
        dict.define(vm, "PARSE_DECLTYPES", columns::PARSE_DECLTYPES);
        dict.define(vm, "PARSE_COLNAMES", columns::PARSE_COLNAMES);
        dict.define(vm, "LEGACY_TRANSACTION_CONTROL", connection::LEGACY_TRANSACTION_CONTROL);
        dict.define(vm, "sqlite_version", &*libsqlite3_sys::SQLITE_VERSION.to_string_lossy());
        dict.define(vm, "threadsafety", SERIALIZED);
        dict.define(vm, "adapters", Settings::adapters(vm));
        dict.define(vm, "converters", Settings::converters(vm));
        Ok(())
    }

    /// connect(database, *, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True,
    ///         factory=Connection, cached_statements=128, uri=False, autocommit=LEGACY_TRANSACTION_CONTROL)
    ///
    /// Open a database file, or ":memory:" for a database that has no file.
    #[function]
    fn connect(vm: &Vm, args: Args) -> PyResult {
        const FACTORY: usize = 5;
        connection::warn_of_positional_options(vm, "sqlite3.connect", args)?;
        let named = || args.keywords().find(|(name, _)| name.as_bytes() == b"factory").map(|(_, factory)| factory);
        vm.call_with(args.positional().get(FACTORY).or_else(named).unwrap_or(vm.class::<Connection>().as_value()), args)
    }

    /// Whether the text seems to hold only whole statements.
    #[function("statement")]
    fn complete_statement(statement: CText) -> bool {
        engine::is_complete(&statement.0)
    }

    /// Have a function turn values of exactly this class into values that SQLite has.
    #[function("type, adapter, /")]
    fn register_adapter(vm: &Vm, class: &Value, adapter: Value) -> PyResult<()> {
        vm.state::<Settings>().adapts_plain_values.update(|adapts| adapts || values::is_plain(vm, class));
        Settings::adapters(vm).set(vm, &(class, vm.class::<PrepareProtocol>()).into_value(vm), adapter)
    }

    /// Have a function make values from the bytes in columns of this type.
    #[function]
    fn register_converter(vm: &Vm, typename: &Ref<Str>, converter: Value) -> PyResult<()> {
        Settings::converters(vm).set(vm, &columns::type_key(vm, typename.as_value())?, converter)
    }

    /// Choose whether exceptions in callbacks are reported through sys.unraisablehook.
    #[function]
    fn enable_callback_tracebacks(vm: &Vm, enable: i32) {
        vm.state::<Settings>().shows_tracebacks.set(enable != 0);
    }

    /// Adapt an object to a protocol. If that cannot be done, return `alt`.
    #[function]
    fn adapt(vm: &Vm, obj: &Value, proto: Option<&Value>, alt: Option<Value>) -> PyResult {
        let adapted = values::adapt(vm, obj, proto.unwrap_or(vm.class::<PrepareProtocol>().as_value()))?;
        adapted.or(alt).ok_or_else(|| vm.raise::<errors::ProgrammingError>("can't adapt"))
    }
}
