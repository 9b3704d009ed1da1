//! One run of the interpreter, from start-up to its exit status.

use std::io::Write;

use keelback_core::Hooks;
use keelback_core::prelude::*;
use keelback_stdlib_os as os;
use keelback_stdlib_runtime::{report, run_exit_functions, shutdown, start_importing, start_sys};

use crate::explain::Walkthrough;
use crate::options::Options;
use crate::program::{self, Ending};

/// CPython's status when the last output could not be written.
const OUTPUT_LOST: u8 = 120;

pub fn run(hooks: &'static Hooks, options: &Options) -> u8 {
    let walkthrough =
        match options.explanation.as_ref().map(|request| Walkthrough::prepare(request, options)).transpose() {
            Ok(walkthrough) => walkthrough,
            Err(complaint) => {
                let _ = writeln!(std::io::stderr(), "keelback: {complaint}");
                return 2;
            }
        };
    // The system takes the memory back faster than we could, and daemon threads may still point to it.
    let vm = Box::leak(Vm::new(hooks, options.hash_key));
    crate::allocator::report_to(vm);
    if start(vm, options).is_err() {
        let exception = vm.take_exception();
        report::write_error(vm, "Fatal Python error: could not start\n");
        report::display_plainly(vm, &exception);
        return 1;
    }
    let jit_report = options.jit.filter(|_| walkthrough.is_none()).map(|settings| keelback_jit::enable(vm, settings));
    walkthrough.iter().for_each(|walkthrough| walkthrough.start(vm));
    let ending = program::run(vm, options);
    shutdown::wait_for_threads(vm);
    run_exit_functions(vm);
    let story = walkthrough.as_ref().and_then(|walkthrough| walkthrough.finish(vm));
    let is_flushed = stop(vm);
    walkthrough.iter().zip(&story).for_each(|(walkthrough, story)| walkthrough.tell(story));
    if let Some(report) = jit_report {
        let _ = std::io::stderr().write_all(report.to_string().as_bytes());
    }
    if cfg!(feature = "stress") {
        let leaks = vm.find_leaks();
        assert!(leaks.is_empty(), "objects have leaked: {leaks:?}");
    }
    match (is_flushed, ending) {
        (_, Ending::Interrupted) => os::exit_by_interrupt(),
        (true, Ending::Status(status)) => status,
        (false, _) => OUTPUT_LOST,
    }
}

/// Imports only what a program could notice the absence of.
fn start(vm: &Vm, options: &Options) -> PyResult<()> {
    os::mount_library(&options.settings.library_folder());
    if options.omits_columns {
        keelback_stdlib_syntax::omit_columns(vm);
    }
    start_sys(vm, &options.settings)?;
    start_importing(vm)?;
    os::install_signal_handlers(vm)?;
    open_standard_streams(vm, options)?;
    program::make_main_module(vm)?;
    if options.reports_faults {
        vm.call(&vm.import_attr("faulthandler", "enable")?, &[])?;
    }
    if !options.settings.warn_options.is_empty() {
        vm.import("warnings")?;
    }
    match (options.settings.flags.no_site, options.needs_site) {
        (true, _) => Ok(()),
        (_, true) => vm.import("site").map(drop),
        _ => vm.call(&vm.import_attr("_startup", "stand_in_for_site")?, &[]).map(drop),
    }
}

fn open_standard_streams(vm: &Vm, options: &Options) -> PyResult<()> {
    let errors = options.stream_errors.as_str();
    for (descriptor, name, errors) in [(0, "stdin", errors), (1, "stdout", errors), (2, "stderr", "backslashreplace")] {
        let stream = os::standard_stream(vm, descriptor, &options.stream_encoding, errors, !options.is_unbuffered)?;
        vm.sys().dict().define(vm, &format!("__{name}__"), &stream);
        vm.sys().dict().define(vm, name, stream);
    }
    vm.builtins().dict().define(vm, "open", vm.import_attr("_io", "open")?);
    Ok(())
}

/// Ends the interpreter in CPython's order, and tells whether all output was written.
fn stop(vm: &Vm) -> bool {
    os::begin_finalization(vm);
    let is_flushed = shutdown::flush_standard_streams(vm);
    shutdown::finalise_modules(vm);
    is_flushed
}
