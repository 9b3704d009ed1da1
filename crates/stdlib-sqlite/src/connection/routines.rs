//! The methods that give SQLite a program's functions.

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::Connection;
use crate::engine::Routine;
use crate::errors::{OperationalError, ProgrammingError};
use crate::values::CText;

impl Connection {
    fn define(
        &self,
        vm: &Vm,
        name: &CText,
        arity: (&str, i32),
        kind: Routine,
        callable: Option<&Value>,
    ) -> PyResult<()> {
        let (database, (parameter, arity)) = (self.database(vm)?, arity);
        let session = database.enter(vm);
        let most = session.limit(ffi::SQLITE_LIMIT_FUNCTION_ARG, -1);
        if !(-1..=most).contains(&arity) {
            return Err(
                vm.raise::<ProgrammingError>(format!("'{parameter}' must be between -1 and {most}, not {arity}"))
            );
        }
        session.define_routine(&name.0, arity, kind, callable).map_err(|raised| match kind {
            Routine::Scalar { .. } => vm.raise_from(raised, || vm.raise::<OperationalError>("Error creating function")),
            Routine::Aggregate => vm.raise_from(raised, || vm.raise::<OperationalError>("Error creating aggregate")),
            Routine::Window => raised,
        })
    }
}

#[methods(Connection)]
pub mod methods {
    /// Define a window function, by a class with the methods step(), inverse(), value() and finalize().
    #[method("name, num_params, aggregate_class, /")]
    fn create_window_function(vm: &Vm, this: &Connection, name: CText, arity: i32, class: &Value) -> PyResult<()> {
        this.define(vm, &name, ("num_params", arity), Routine::Window, class.some())
    }

    /// Define an order of text, by a function that compares two strings. None removes it.
    #[method]
    fn create_collation(vm: &Vm, this: &Connection, name: CText, callback: &Value) -> PyResult<()> {
        let database = this.database(vm)?;
        if !callback.is_none() && !vm.is_callable(callback) {
            return Err(vm.type_error("parameter must be callable"));
        }
        database.enter(vm).define_collation(&name.0, callback.some())
    }
}

/// These are reached through `deprecated`.
#[methods(Connection)]
pub mod positional {
    #[method("name, narg, func, *, deterministic=False")]
    fn create_function(
        vm: &Vm,
        this: &Connection,
        name: CText,
        arity: i32,
        function: &Value,
        is_deterministic: bool,
    ) -> PyResult<()> {
        this.define(vm, &name, ("narg", arity), Routine::Scalar { is_deterministic }, Some(function))
    }

    #[method("name, n_arg, aggregate_class")]
    fn create_aggregate(vm: &Vm, this: &Connection, name: CText, arity: i32, class: &Value) -> PyResult<()> {
        this.define(vm, &name, ("n_arg", arity), Routine::Aggregate, Some(class))
    }

    #[method("authorizer_callback")]
    fn set_authorizer(vm: &Vm, this: &Connection, callback: &Value) -> PyResult<()> {
        this.database(vm).map(|database| database.enter(vm).set_authorizer(callback.some()))
    }

    #[method("progress_handler, n")]
    fn set_progress_handler(vm: &Vm, this: &Connection, handler: &Value, period: i32) -> PyResult<()> {
        let handler = handler.some().filter(|_| period > 0).map(|handler| (handler, period));
        this.database(vm).map(|database| database.enter(vm).set_progress_handler(handler))
    }

    #[method("trace_callback")]
    fn set_trace_callback(vm: &Vm, this: &Connection, callback: &Value) -> PyResult<()> {
        this.database(vm).map(|database| database.enter(vm).set_tracer(callback.some()))
    }
}
