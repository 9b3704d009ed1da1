//! The DB-API's exceptions.

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use crate::constants::RESULT_CODES;

macro_rules! exceptions {
    ($($class:ident $name:literal ($base:ty) $doc:tt;)*) => {
        $(
            #[class($name, base = $base, subclassable, weakrefs)]
            #[doc = $doc]
            pub struct $class;
        )*

        pub fn define_classes(vm: &Vm, dict: &Dict) {
            $(dict.define(vm, stringify!($class), vm.class::<$class>());)*
        }
    };
}

exceptions! {
    Warning "sqlite3.Warning" (exc::Exception) "The DB-API's class for warnings.";
    Error "sqlite3.Error" (exc::Exception) "The base of this module's errors.";
    InterfaceError "sqlite3.InterfaceError" (Error) "SQLite was used in a way that it does not allow.";
    DatabaseError "sqlite3.DatabaseError" (Error) "The base of the errors that concern the database.";
    InternalError "sqlite3.InternalError" (DatabaseError) "SQLite found a fault in itself.";
    OperationalError "sqlite3.OperationalError" (DatabaseError) "The database could not do what was asked.";
    ProgrammingError "sqlite3.ProgrammingError" (DatabaseError) "This module was used wrongly.";
    IntegrityError "sqlite3.IntegrityError" (DatabaseError) "A constraint would be broken.";
    DataError "sqlite3.DataError" (DatabaseError) "A value is too large.";
    NotSupportedError "sqlite3.NotSupportedError" (DatabaseError) "SQLite lacks a feature.";
}

/// Raises the exception for an extended result code.
pub fn from_code(vm: &Vm, code: i32, message: String) -> Raised {
    let class = match code & 0xff {
        ffi::SQLITE_NOMEM => return vm.memory_error(),
        ffi::SQLITE_INTERNAL | ffi::SQLITE_NOTFOUND => vm.class::<InternalError>(),
        ffi::SQLITE_TOOBIG => vm.class::<DataError>(),
        ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH => vm.class::<IntegrityError>(),
        ffi::SQLITE_MISUSE | ffi::SQLITE_RANGE => vm.class::<InterfaceError>(),
        ffi::SQLITE_CORRUPT => vm.class::<DatabaseError>(),
        ffi::SQLITE_ERROR..=ffi::SQLITE_SCHEMA => vm.class::<OperationalError>(),
        _ => vm.class::<DatabaseError>(),
    };
    let name = RESULT_CODES.iter().find(|(_, known)| *known == code).map_or("unknown", |(name, _)| name);
    let exception = vm.bare_exception(class, vm.tuple([message.into_value(vm)]));
    vm.set_own_attribute(exception.as_value(), name!(vm, "sqlite_errorcode"), Value::small(code));
    vm.set_own_attribute(exception.as_value(), name!(vm, "sqlite_errorname"), name.into_value(vm));
    vm.raise_exception(exception)
}
