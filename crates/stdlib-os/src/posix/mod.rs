//! `posix`: the system calls behind `os`.

mod configuration;
pub mod descriptors;
mod directories;
mod environment;
mod files;
mod identity;
mod linux;
mod processes;
mod programs;
mod scheduling;
mod status;
pub mod subprocess;

use keelback_core::prelude::*;

use self::descriptors::TerminalSize;
use self::directories::DirEntry;
use self::environment::UnameResult;
use self::processes::{TimesResult, WaitIdResult};
use self::scheduling::SchedParam;
use self::status::{StatResult, StatVfsResult};
use crate::sys::constants;

/// The calls that take a descriptor, a directory or `follow_symlinks`, by the names that `os` looks for.
const ABILITIES: &str = "EVENTFD TIMERFD_CREATE FACCESSAT FCHDIR FCHMOD FCHMODAT FCHOWN FCHOWNAT FEXECVE FDOPENDIR \
    FPATHCONF FSTATAT FSTATVFS FTRUNCATE FUTIMENS FUTIMES FUTIMESAT LINKAT LCHOWN LSTAT LUTIMES MKDIRAT MKFIFOAT MKNODAT \
    OPENAT READLINKAT RENAMEAT SYMLINKAT UNLINKAT UTIMENSAT PTSNAME_R";

/// From 64 up.
const EXIT_CODES: &str = "USAGE DATAERR NOINPUT NOUSER NOHOST UNAVAILABLE SOFTWARE OSERR OSFILE CANTCREAT IOERR TEMPFAIL PROTOCOL NOPERM CONFIG";

/// The operating system's calls. Use them through the `os` module.
#[module(
    "posix",
    parts = [
        configuration::functions, descriptors::functions, directories::functions, environment::functions,
        files::functions, identity::functions, linux::functions, processes::functions, programs::functions,
        scheduling::functions, status::functions,
    ],
    classes = [DirEntry, SchedParam, StatResult, StatVfsResult, TerminalSize, TimesResult, UnameResult, WaitIdResult]
)]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            F_OK R_OK W_OK X_OK TMP_MAX O_RDONLY O_WRONLY O_RDWR O_NDELAY O_NONBLOCK O_APPEND O_DSYNC O_RSYNC O_SYNC
            O_NOCTTY O_CREAT O_EXCL O_TRUNC O_LARGEFILE O_PATH O_TMPFILE O_CLOEXEC O_ACCMODE O_FSYNC O_ASYNC O_DIRECT
            O_DIRECTORY O_NOFOLLOW O_NOATIME SEEK_HOLE SEEK_DATA ST_RDONLY ST_NOSUID ST_NODEV ST_NOEXEC ST_SYNCHRONOUS
            ST_MANDLOCK ST_WRITE ST_APPEND ST_NOATIME ST_NODIRATIME ST_RELATIME POSIX_FADV_NORMAL POSIX_FADV_SEQUENTIAL
            POSIX_FADV_RANDOM POSIX_FADV_NOREUSE POSIX_FADV_WILLNEED POSIX_FADV_DONTNEED F_LOCK F_TLOCK F_ULOCK F_TEST
            SPLICE_F_MOVE SPLICE_F_NONBLOCK SPLICE_F_MORE RWF_NOWAIT RWF_HIPRI RWF_DSYNC RWF_SYNC RWF_APPEND RTLD_LAZY
            RTLD_NOW RTLD_GLOBAL RTLD_LOCAL RTLD_NODELETE RTLD_NOLOAD RTLD_DEEPBIND GRND_RANDOM GRND_NONBLOCK
        );
        dict.define(vm, "EX_OK", 0);
        EXIT_CODES.split(' ').zip(64..).for_each(|(name, code)| dict.define(vm, &format!("EX_{name}"), code));
        let abilities = ABILITIES.split(' ').map(|name| format!("HAVE_{name}").into_value(vm));
        dict.define(vm, "_have_functions", abilities.collect::<Vec<_>>());
        dict.define(vm, "error", vm.class::<exc::OSError>());
        let is_withheld = vm.withheld("posix", Some("environ")).is_some();
        dict.define(
            vm,
            "environ",
            if is_withheld { vm.new_dict() } else { environment::functions::_create_environ(vm)? },
        );
        Ok(())
    }
}
