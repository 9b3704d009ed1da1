//! The `keelback` command.

#![deny(unsafe_code)]
// Rust's own start-up would put `/dev/null` in place of a closed standard stream, which Python shows as `None`.
#![no_main]

#[expect(unsafe_code)]
mod allocator;
mod environment;
mod explain;
mod lifecycle;
mod options;
mod program;
#[expect(unsafe_code)]
mod spares;

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use keelback_stdlib_runtime::{VERSION, version_text};

use crate::options::Request;

#[global_allocator]
static ALLOCATOR: spares::Sparing<allocator::Allocator> = spares::Sparing(allocator::Allocator);

// The unwinder is linked in, since loading `libgcc_s` would take a twentieth of start-up.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, clippy::duplicated_attributes)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
#[link(name = "gcc", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// The main thread's native stack. Pages that are never reached cost nothing, and unoptimised frames are large.
const STACK_SIZE: usize = if cfg!(debug_assertions) { 48 << 20 } else { 16 << 20 };

fn print(text: &str) -> u8 {
    writeln!(std::io::stdout(), "{text}").is_err().into()
}

/// # Safety
/// `arguments` points to `count` C strings.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    allocator::start();
    spares::keep();
    // SAFETY: the caller's promise.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) };
    let status =
        command((0..count as usize).map(|index| OsStr::from_bytes(argument(index).to_bytes()).into()).collect());
    allocator::finish();
    status.into()
}

fn command(arguments: Vec<OsString>) -> u8 {
    let [major, minor, micro] = VERSION;
    match options::parse(arguments) {
        Ok(Request::Help) => print(options::HELP.trim_end()),
        Ok(Request::Version { in_full: true }) => print(&format!("Python {}", version_text())),
        Ok(Request::Version { .. }) => {
            print(&format!("Python {major}.{minor}.{micro} (Keelback {})", env!("CARGO_PKG_VERSION")))
        }
        // Signals interrupt the process's first thread, so Python stays on it and only changes stacks.
        Ok(Request::Run(options)) => match environment::apply(*options) {
            Ok(mut options) => {
                options.settings.unmap_bytecode = Some(allocator::unmap_bytecode);
                stacker::grow(STACK_SIZE, || lifecycle::run(&options))
            }
            Err(complaint) => {
                let _ = writeln!(std::io::stderr(), "Fatal Python error: {complaint}");
                1
            }
        },
        Err(complaint) => {
            let usage = options::HELP.lines().next().unwrap_or_default();
            let _ = writeln!(std::io::stderr(), "{complaint}\n{usage}\nTry `keelback -h' for more information.");
            2
        }
    }
}
