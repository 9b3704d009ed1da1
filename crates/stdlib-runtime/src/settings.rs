//! What a host decides before an interpreter starts.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// `sys.flags`. Those that are numbers count how often their option was given.
#[derive(Clone, Default)]
pub struct Flags {
    pub debug: u32,
    pub inspect: u32,
    pub interactive: u32,
    pub optimize: u32,
    pub dont_write_bytecode: bool,
    pub no_user_site: bool,
    pub no_site: bool,
    pub ignore_environment: bool,
    pub verbose: u32,
    pub bytes_warning: u32,
    pub quiet: u32,
    pub hash_randomization: bool,
    pub isolated: bool,
    pub dev_mode: bool,
    pub utf8_mode: bool,
    pub warn_default_encoding: bool,
    pub safe_path: bool,
    pub int_max_str_digits: Option<usize>,
    pub thread_inherit_context: bool,
    pub context_aware_warnings: bool,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub flags: Flags,
    pub argv: Vec<OsString>,
    pub original_argv: Vec<OsString>,
    pub warn_options: Vec<OsString>,
    pub x_options: Vec<OsString>,
    /// What comes before the embedded library on `sys.path`.
    pub search_path: Vec<PathBuf>,
    pub executable: PathBuf,
    pub prefix: PathBuf,
    /// The same two, outside any virtual environment.
    pub base_executable: PathBuf,
    pub base_prefix: PathBuf,
    /// `sys.platlibdir`, unless it is `lib`.
    pub platform_library: Option<OsString>,
    /// Only the modules that importing itself needs come ahead of `sys.path`.
    pub thaws_modules: bool,
    pub pycache_prefix: Option<OsString>,
    /// 1 reports how long each import takes, and 2 names the modules that were loaded already too.
    pub import_time: u8,
    pub cpu_count: Option<usize>,
    /// `always`, `never` or, when absent, `default`.
    pub check_hash_based_pycs: Option<String>,
    /// Called now and then while the embedded library is imported from.
    pub unmap_bytecode: Option<fn()>,
}

impl Settings {
    pub fn platform_library(&self) -> &OsStr {
        self.platform_library.as_deref().unwrap_or("lib".as_ref())
    }

    /// Where the embedded library appears to be: inside the executable, where no real file can hide it.
    pub fn library_folder(&self) -> PathBuf {
        self.base_executable.join("lib")
    }
}
