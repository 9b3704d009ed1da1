//! One run of the command: what it adds to the library's start and end, and its exit status.

use std::io::Write;

use keelback::internals::{self as life, Importing};
use keelback_core::prelude::*;
use keelback_stdlib_os as os;
use keelback_stdlib_runtime::report;

use crate::explain::Walkthrough;
use crate::options::Options;
use crate::program::{self, Ending};

/// CPython's status when the last output could not be written.
const OUTPUT_LOST: u8 = 120;

pub fn run(options: &Options) -> u8 {
    let walkthrough =
        match options.explanation.as_ref().map(|request| Walkthrough::prepare(request, options)).transpose() {
            Ok(walkthrough) => walkthrough,
            Err(complaint) => {
                let _ = writeln!(std::io::stderr(), "keelback: {complaint}");
                return 2;
            }
        };
    // The system takes the memory back faster than we could, and daemon threads may still point to it.
    let vm = Box::leak(life::new_vm(options.hash_key));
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
    let mut story = None;
    let is_flushed = life::end(vm, || story = walkthrough.as_ref().and_then(|walkthrough| walkthrough.finish(vm)));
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
    if options.omits_columns {
        keelback_stdlib_syntax::omit_columns(vm);
    }
    let main = life::start(vm, &options.settings, Importing::AtOnce, || standard_streams(vm, options))?;
    main.dict().define(vm, "__loader__", vm.import_attr("_frozen_importlib", "BuiltinImporter")?);
    main.dict().define(vm, "__builtins__", vm.builtins());
    os::install_signal_handlers(vm)?;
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

fn standard_streams(vm: &Vm, options: &Options) -> PyResult<[Value; 3]> {
    let open = |fd, errors| os::standard_stream(vm, fd, &options.stream_encoding, errors, !options.is_unbuffered);
    Ok([open(0, &options.stream_errors)?, open(1, &options.stream_errors)?, open(2, "backslashreplace")?])
}
