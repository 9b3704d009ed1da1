//! The methods that warn of how their arguments were passed, before they bind them.

use keelback_core::native::{Member, Members};
use keelback_core::prelude::*;

use super::methods::opening;
use super::{Connection, routines};

/// Calls a method from a block that is not part of the class.
fn forward(vm: &Vm, block: &Members, name: &str, this: &Value, args: Args) -> PyResult {
    let method = block.members.iter().find_map(|member| match member {
        Member::Method(method) if method.name == name => Some(method),
        _ => None,
    });
    (method.ok_or_else(|| vm.system_error(format!("there is no method '{name}'")))?.call)(vm, this, args)
}

pub fn warn_of_positional_options(vm: &Vm, callee: &str, args: Args) -> PyResult<()> {
    if !(2..=8).contains(&args.positional().len()) {
        return Ok(());
    }
    let message = format!(
        "Passing more than 1 positional argument to {callee}() is deprecated. Parameters 'timeout', 'detect_types', \
         'isolation_level', 'check_same_thread', 'factory', 'cached_statements' and 'uri' will become keyword-only \
         parameters in Python 3.15."
    );
    vm.warn::<exc::DeprecationWarning>(&message, 1)
}

/// `names` lists the `count` parameters that should be passed by position.
fn by_position(vm: &Vm, method: &str, (count, names): (usize, &str), this: &Value, args: Args) -> PyResult {
    if args.positional().len() < count && args.values().len() >= count {
        let s = if count > 1 { "s" } else { "" };
        let message = format!(
            "Passing keyword argument{s} {names} to _sqlite3.Connection.{method}() is deprecated. Parameter{s} {names} \
             will become positional-only in Python 3.15."
        );
        vm.warn::<exc::DeprecationWarning>(&message, 1)?;
    }
    forward(vm, &routines::positional::MEMBERS, method, this, args)
}

#[methods(Connection)]
pub mod methods {
    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult {
        warn_of_positional_options(vm, "_sqlite3.Connection", args)?;
        forward(vm, &opening::MEMBERS, "Connection", this, args)
    }

    /// create_function(name, narg, func, /, *, deterministic=False)
    ///
    /// Define a function for SQL to call. A `narg` of -1 allows any number of arguments.
    #[method]
    fn create_function(vm: &Vm, this: &Value, args: Args) -> PyResult {
        by_position(vm, "create_function", (3, "'name', 'narg' and 'func'"), this, args)
    }

    /// create_aggregate(name, n_arg, aggregate_class, /)
    ///
    /// Define an aggregate, by a class with the methods step() and finalize().
    #[method]
    fn create_aggregate(vm: &Vm, this: &Value, args: Args) -> PyResult {
        by_position(vm, "create_aggregate", (3, "'name', 'n_arg' and 'aggregate_class'"), this, args)
    }

    /// set_authorizer(authorizer_callback, /)
    ///
    /// Have a function allow, deny or ignore each access that a statement would make. None removes it.
    #[method]
    fn set_authorizer(vm: &Vm, this: &Value, args: Args) -> PyResult {
        by_position(vm, "set_authorizer", (1, "'authorizer_callback'"), this, args)
    }

    /// set_progress_handler(progress_handler, /, n)
    ///
    /// Have a function called every `n` of SQLite's instructions. A true result stops the statement. None removes it.
    #[method]
    fn set_progress_handler(vm: &Vm, this: &Value, args: Args) -> PyResult {
        by_position(vm, "set_progress_handler", (1, "'progress_handler'"), this, args)
    }

    /// set_trace_callback(trace_callback, /)
    ///
    /// Have a function called with the text of each statement that runs. None removes it.
    #[method]
    fn set_trace_callback(vm: &Vm, this: &Value, args: Args) -> PyResult {
        by_position(vm, "set_trace_callback", (1, "'trace_callback'"), this, args)
    }
}
