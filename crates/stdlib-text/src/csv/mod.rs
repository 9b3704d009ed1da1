//! `_csv`.

mod dialect;
mod reader;
mod writer;

use std::cell::{Cell, OnceCell};

use keelback_core::prelude::*;

use self::dialect::{Dialect, Quoting};
use self::reader::Reader;
use self::writer::Writer;

/// The data or the dialect is wrong.
#[class("_csv.Error", base = exc::Exception, subclassable, weakrefs)]
struct Error;

struct Settings {
    dialects: OnceCell<Ref<Dict>>,
    field_limit: Cell<isize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { dialects: OnceCell::new(), field_limit: Cell::new(128 * 1024) }
    }
}

fn dialects(vm: &Vm) -> &Ref<Dict> {
    vm.state::<Settings>().dialects.get_or_init(|| vm.new_dict())
}

fn known(vm: &Vm, dialect: Option<Value>) -> PyResult {
    dialect.ok_or_else(|| vm.raise::<Error>("unknown dialect"))
}

/// Splits a call into its first argument and the dialect that the rest describe.
fn with_dialect<'a>(vm: &Vm, function: &str, args: Args<'a>) -> PyResult<(&'a Value, Ref<Dialect>)> {
    let first = match args.positional() {
        [first] | [first, _] => first,
        [] => return Err(vm.type_error(format!("{function} expected at least 1 argument, got 0"))),
        many => return Err(vm.type_error(format!("{function} expected at most 2 arguments, got {}", many.len()))),
    };
    let dialect = vm.call_with(vm.class::<Dialect>().as_value(), args.skip(1))?;
    Ok((first, dialect.into_ref().map_err(|_| vm.type_error("expected a dialect"))?))
}

/// Reading and writing CSV, for the csv module.
#[module("_csv", classes = [Dialect, Error])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        Quoting::ALL.into_iter().for_each(|(name, quoting)| dict.define(vm, name, quoting as i32));
        dict.define(vm, "Reader", vm.class::<Reader>());
        dict.define(vm, "Writer", vm.class::<Writer>());
        dict.define(vm, "_dialects", dialects(vm));
        Ok(())
    }

    /// reader(lines, /, dialect='excel', **options)
    ///
    /// An iterator over the rows in an iterable of lines, such as a file opened with newline=''.
    #[function]
    fn reader(vm: &Vm, args: Args) -> PyResult<Ref<Reader>> {
        let (lines, dialect) = with_dialect(vm, "reader", args)?;
        Ok(vm.alloc(Reader::new(vm.iter(lines)?, dialect)))
    }

    /// writer(file, /, dialect='excel', **options)
    ///
    /// An object that writes rows to anything with a write() method.
    #[function]
    fn writer(vm: &Vm, args: Args) -> PyResult<Ref<Writer>> {
        let (file, dialect) = with_dialect(vm, "writer", args)?;
        let write = vm.find_attr(file, name!(vm, "write"))?.filter(|write| vm.is_callable(write));
        Ok(vm.alloc(Writer {
            write: write.ok_or_else(|| vm.type_error("argument 1 must have a \"write\" method"))?,
            dialect,
        }))
    }

    /// register_dialect(name, /, dialect='excel', **options)
    ///
    /// Gives a dialect a name.
    #[function]
    fn register_dialect(vm: &Vm, args: Args) -> PyResult<()> {
        if args.positional().first().is_some_and(|name| !name.is_a::<Str>()) {
            return Err(vm.type_error("dialect name must be a string"));
        }
        let (name, dialect) = with_dialect(vm, "register_dialect", args)?;
        dialects(vm).set(vm, name, dialect.into())
    }

    /// Forgets a dialect's name.
    #[function("name")]
    fn unregister_dialect(vm: &Vm, name: &Value) -> PyResult<()> {
        known(vm, dialects(vm).remove(vm, name)?).map(drop)
    }

    /// The dialect with this name.
    #[function("name")]
    pub(super) fn get_dialect(vm: &Vm, name: &Value) -> PyResult {
        known(vm, dialects(vm).get(vm, name)?)
    }

    /// The names of the dialects.
    #[function]
    fn list_dialects(vm: &Vm) -> Vec<Value> {
        dialects(vm).iter().map(|(name, _)| name).collect()
    }

    /// The most characters that a field may have when read. An argument becomes the new limit.
    #[function("new_limit=?")]
    fn field_size_limit(vm: &Vm, new_limit: Option<&Value>) -> PyResult<isize> {
        let limit = &vm.state::<Settings>().field_limit;
        match new_limit {
            None => Ok(limit.get()),
            Some(new) if vm.is_exactly::<Int>(new) => Ok(limit.replace(vm.to_i64(new, "ssize_t")? as isize)),
            Some(_) => Err(vm.type_error("limit must be an integer")),
        }
    }
}
