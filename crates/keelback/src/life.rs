//! How an interpreter starts and ends, be it a host's or the command's.

use keelback_core::prelude::*;
use keelback_stdlib_os as os;
use keelback_stdlib_runtime::{
    Settings, modules, put_off_importing, run_exit_functions, shutdown, start_importing, start_sys,
};

use crate::hooks::HOOKS;

/// An interpreter that has run nothing yet.
pub fn new_vm(hash_key: (u64, u64)) -> Box<Vm> {
    Vm::new(&HOOKS, hash_key)
}

/// When the import system starts. It costs many times what all the rest does.
#[derive(Clone, Copy)]
pub enum Importing {
    /// Before the program, which then finds `sys.meta_path` and the like as CPython has them.
    AtOnce,
    /// When something first needs it.
    OnDemand,
}

/// Sets up `sys`, `builtins`, importing and the standard streams, and gives `__main__`.
///
/// `streams` makes standard input, output and error.
pub fn start(
    vm: &Vm,
    settings: &Settings,
    importing: Importing,
    streams: impl FnOnce() -> PyResult<[Value; 3]>,
) -> PyResult<Ref<Module>> {
    let refusal = vm.withheld("_io", Some("open")).map(|why| vm.refusing_function(why));
    if refusal.is_none() {
        os::mount_library(&settings.library_folder());
    }
    start_sys(vm, settings)?;
    match importing {
        Importing::AtOnce => start_importing(vm)?,
        Importing::OnDemand => put_off_importing(vm),
    }
    let names = [["__stdin__", "stdin"], ["__stdout__", "stdout"], ["__stderr__", "stderr"]];
    for (names, stream) in names.into_iter().zip(streams()?) {
        names.into_iter().for_each(|name| vm.sys().dict().define(vm, name, &stream));
    }
    vm.builtins().dict().define(vm, "open", refusal.map_or_else(|| vm.import_attr("_io", "open"), Ok)?);
    Ok(registered_module(vm, "__main__"))
}

/// An empty module that `sys.modules` lists.
pub fn registered_module(vm: &Vm, name: &str) -> Ref<Module> {
    let name = vm.intern(name);
    let module = vm.new_module(&name);
    modules(vm).set_str(&name, module.to_value());
    module
}

/// Ends the interpreter in CPython's order, and tells whether all output was written.
///
/// `last_look` comes after the program's last threads and `atexit` functions, while its modules are still whole.
pub fn end(vm: &Vm, last_look: impl FnOnce()) -> bool {
    if vm.is_supervised() {
        // A host has ended the threads already, and no new one may outlive the interpreter.
        os::begin_finalization(vm);
    } else {
        shutdown::wait_for_threads(vm);
    }
    run_exit_functions(vm);
    last_look();
    os::begin_finalization(vm);
    let is_flushed = shutdown::flush_standard_streams(vm);
    shutdown::finalise_modules(vm);
    is_flushed
}
