//! The `keelback` command.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod allocator;
mod environment;
mod lifecycle;
mod options;
mod program;

use std::io::Write;
use std::process::ExitCode;

use keelback_core::Hooks;
use keelback_stdlib_runtime::{VERSION, version_text};

use crate::options::Request;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// The main thread's native stack. Pages that are never reached cost nothing, and unoptimised frames are large.
const STACK_SIZE: usize = if cfg!(debug_assertions) { 48 << 20 } else { 16 << 20 };

static HOOKS: Hooks = Hooks {
    members: &[
        keelback_builtins::classes::MEMBERS,
        keelback_builtins::containers::MEMBERS,
        keelback_builtins::numbers::MEMBERS,
        keelback_builtins::runtime::MEMBERS,
        keelback_builtins::text::MEMBERS,
        keelback_stdlib_runtime::MEMBERS,
    ],
    modules: &[
        keelback_builtins::runtime::MODULES,
        keelback_stdlib_collections::MODULES,
        keelback_stdlib_math::MODULES,
        keelback_stdlib_objects::MODULES,
        keelback_stdlib_os::MODULES,
        keelback_stdlib_runtime::MODULES,
        keelback_stdlib_syntax::MODULES,
        keelback_stdlib_text::MODULES,
        keelback_stdlib_time::MODULES,
    ],
    compile: keelback_stdlib_syntax::compile,
    import: keelback_stdlib_runtime::import,
    warn: keelback_builtins::runtime::warn,
    unraisable: keelback_stdlib_runtime::unraisable,
    signals: keelback_stdlib_os::signals,
    service: keelback_builtins::runtime::service,
};

fn print(text: &str) -> ExitCode {
    if writeln!(std::io::stdout(), "{text}").is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn main() -> ExitCode {
    let [major, minor, micro] = VERSION;
    match options::parse(std::env::args_os().collect()) {
        Ok(Request::Help) => print(options::HELP.trim_end()),
        Ok(Request::Version { in_full: true }) => print(&format!("Python {}", version_text())),
        Ok(Request::Version { .. }) => {
            print(&format!("Python {major}.{minor}.{micro} (Keelback {})", env!("CARGO_PKG_VERSION")))
        }
        // Signals interrupt the process's first thread, so Python stays on it and only changes stacks.
        Ok(Request::Run(options)) => match environment::apply(*options) {
            Ok(options) => stacker::grow(STACK_SIZE, || lifecycle::run(&HOOKS, &options)).into(),
            Err(complaint) => {
                let _ = writeln!(std::io::stderr(), "Fatal Python error: {complaint}");
                ExitCode::FAILURE
            }
        },
        Err(complaint) => {
            let usage = options::HELP.lines().next().unwrap_or_default();
            let _ = writeln!(std::io::stderr(), "{complaint}\n{usage}\nTry `keelback -h' for more information.");
            ExitCode::from(2)
        }
    }
}
