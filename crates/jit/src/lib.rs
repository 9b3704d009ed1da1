//! The optimising compiler.
//!
//! ```text
//! policy ─ a gate is hot ─▶ build ─▶ ir ─ on another thread ─▶ emit ─▶ memory ─ back under the lock ─▶ the gate opens
//! ```
//!
//! The interpreter's side, with gates, feedback and the rebuilding of frames, is `keelback_core::interpreter::tier`.

mod build;
mod emit;
mod ir;
mod memory;
mod policy;
mod report;
mod worker;

use std::rc::Rc;

use keelback_core::Vm;
pub use report::Report;
pub use worker::is_worker_thread;

#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub enum Mode {
    #[default]
    Normal,
    /// Compiles almost at once, on the interpreter's own thread, and verifies what it makes.
    Stress,
    /// `Stress`, with guards that fail for no reason.
    Exits,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub mode: Mode,
    /// Keeps a record for the report, and with `listings` each unit's graph too.
    pub keeps_record: bool,
    pub keeps_listings: bool,
    /// Names the machine code in the file where `perf` looks.
    pub writes_perf_map: bool,
}

/// Lets the interpreter compile the code that first runs from now on.
pub fn enable(vm: &Vm, settings: Settings) -> Rc<Report> {
    let policy = policy::Policy::new(settings);
    let (report, warm_up) = (policy.report.clone(), policy.pace.warm_up);
    vm.set_compiler(Box::new(policy), warm_up);
    report
}
