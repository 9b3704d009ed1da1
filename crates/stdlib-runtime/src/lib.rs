//! Native modules for the interpreter itself: `sys`, imports and `marshal`, and how it starts, stops and reports.

#![forbid(unsafe_code)]

mod atexit;
mod import;
mod marshal;
mod module;
mod profiler;
pub mod report;
mod settings;
pub mod shutdown;
mod sys;

use keelback_core::native::{Members, ModuleDef};

pub use crate::atexit::run_exit_functions;
pub use crate::import::{
    abandon_imports, embedded_file, import, modules, path_importer, put_off_importing, start_importing,
};
pub use crate::marshal::load_compiled_file;
pub use crate::report::unraisable;
pub use crate::settings::{Flags, Settings};
pub use crate::sys::records::{LEAST_MAX_STR_DIGITS, VERSION};
pub use crate::sys::{set_script_folder, start_sys, version_text};

/// Methods of the types that the core lays out.
pub static MEMBERS: &[&Members] = &[&module::methods::MEMBERS];

pub static MODULES: &[&ModuleDef] = &[
    &atexit::atexit::MODULE,
    &import::imp::MODULE,
    &import::library::MODULE,
    &marshal::module::MODULE,
    &profiler::module::MODULE,
    &sys::module::MODULE,
    &sys::sysconfig::MODULE,
];
