//! What an interpreter may reach outside itself.
//!
//! The tables here allow by name, so a module or system call that nobody has sorted is out of reach.

/// Something outside the interpreter that a host can let it reach. By default it has none.
///
/// Each is all or nothing, with the rights of the process. To offer less, such as one folder, write a host function.
///
/// ```
/// use keelback::{Grant, Interpreter};
///
/// let refused = Interpreter::new()?.exec("open('Cargo.toml')");
/// assert!(refused.unwrap_err().is("PermissionError"));
/// Interpreter::builder().grant(Grant::Files).build()?.exec("import os; os.listdir('.')")?;
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grant {
    /// Files, folders and descriptors; importing from disk; `sqlite3` and `mmap`.
    Files,
    /// Environment variables; the names of the machine and its users; setting the locale.
    Environment,
    /// Sockets, which `asyncio`'s event loop needs too. `ssl` reads and writes files, so it also needs [`Self::Files`].
    Network,
    /// Starting, changing and ending processes, this one included.
    Processes,
    /// Handling, blocking and raising signals.
    Signals,
    /// Starting threads. They run only while a call from the host is under way.
    Threads,
    /// `ctypes`, with which a program can do anything at all.
    ForeignCode,
    /// All of the above.
    Everything,
}

#[derive(Clone, Copy, Default)]
pub struct Grants(u8);

impl Grants {
    pub fn with(self, grant: Grant) -> Self {
        Self(self.0 | if grant == Grant::Everything { u8::MAX } else { 1 << grant as u8 })
    }

    pub fn has(self, grant: Grant) -> bool {
        self.0 >> grant as u8 & 1 == 1
    }
}

/// Modules that only compute.
const PURE: &str = "_abc _ast _asyncio _bisect _blake2 _bz2 _codecs _codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp \
    _codecs_kr _codecs_tw _collections _contextvars _csv _datetime _decimal _elementtree _functools _hashlib _heapq _hmac \
    _imp _json _library _lsprof _lzma _md5 _multibytecodec _opcode _operator _pickle _queue _random _sha1 _sha2 _sha3 \
    _sre _stat _statistics _string _struct _suggestions _symtable _sysconfig _tokenize _tracemalloc _types _typing _warnings \
    _weakref _zoneinfo _zstd array atexit binascii builtins cmath errno gc itertools keelback keelback.explain marshal math \
    pyexpat sys unicodedata zlib";
/// Modules that the library cannot do without. They import, and their members refuse.
const GUARDED: &str = "_io _locale _posixsubprocess _signal _socket _thread posix select time";

const POSIX_PURE: &str = "stat_result statvfs_result terminal_size times_result uname_result waitid_result sched_param \
    DirEntry strerror cpu_count urandom getrandom major minor makedev fspath _path_normpath _path_splitroot_ex getpid \
    register_at_fork waitstatus_to_exitcode WCOREDUMP WIFCONTINUED WIFSTOPPED WIFSIGNALED WIFEXITED WEXITSTATUS WTERMSIG \
    WSTOPSIG times sched_yield sched_getaffinity sysconf";
const POSIX_ENVIRONMENT: &str = "environ _create_environ putenv unsetenv uname getloadavg confstr getlogin getppid getuid \
    geteuid getgid getegid getresuid getresgid getgroups getgrouplist";
const POSIX_FILES: &str = "pathconf fpathconf open close closerange dup dup2 read readinto readv pread preadv write writev \
    pwrite pwritev sendfile splice copy_file_range lseek ftruncate fsync fdatasync lockf posix_fallocate posix_fadvise pipe \
    pipe2 get_inheritable set_inheritable get_blocking set_blocking isatty device_encoding get_terminal_size ttyname listdir \
    scandir ScandirIterator getcwd getcwdb chdir fchdir mkdir rmdir unlink remove rename replace link symlink readlink chmod \
    fchmod chown lchown fchown utime truncate mkfifo umask sync getxattr setxattr removexattr listxattr eventfd eventfd_read \
    eventfd_write memfd_create stat lstat fstat statvfs fstatvfs access";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|each| each == name)
}

fn needed_by_module(module: &str) -> &'static [Grant] {
    match module {
        "_sqlite3" | "mmap" | "fcntl" | "termios" | "_dbm" => &[Grant::Files],
        "_ssl" => &[Grant::Network, Grant::Files],
        "pwd" | "grp" | "_uuid" => &[Grant::Environment],
        "resource" | "syslog" | "_multiprocessing" | "_posixshmem" => &[Grant::Processes],
        "faulthandler" => &[Grant::Processes, Grant::Signals, Grant::Files],
        "_ctypes" => &[Grant::ForeignCode],
        _ if lists(GUARDED, module) || lists(PURE, module) => &[],
        _ => &[Grant::Everything],
    }
}

fn needed_by_member(module: &str, member: &str) -> Option<Grant> {
    Some(match (module, member) {
        ("_io", "FileIO" | "open" | "open_code") => Grant::Files,
        ("_locale", "setlocale(name)") => Grant::Environment,
        ("time", "clock_settime" | "clock_settime_ns") | ("_posixsubprocess", _) => Grant::Processes,
        ("_thread", "start_new_thread" | "start_new" | "start_joinable_thread" | "set_name") => Grant::Threads,
        ("time", "pthread_getcpuclockid") => Grant::Threads,
        ("_signal", "getsignal" | "strsignal" | "valid_signals" | "default_int_handler") => return None,
        ("_signal", _) | ("_thread", "interrupt_main") => Grant::Signals,
        ("_socket", "getdefaulttimeout" | "htons" | "ntohs" | "htonl" | "ntohl") => return None,
        ("_socket", _) if member.starts_with("inet_") => return None,
        ("_socket" | "select", _) => Grant::Network,
        ("posix", _) if lists(POSIX_PURE, member) => return None,
        ("posix", _) if lists(POSIX_ENVIRONMENT, member) => Grant::Environment,
        ("posix", _) if lists(POSIX_FILES, member) => Grant::Files,
        ("posix", _) => Grant::Processes,
        _ => return None,
    })
}

pub fn withholds(grants: Grants, module: &str, member: Option<&str>) -> Option<&'static str> {
    let missing = match member {
        // Waiting for a child's pipes takes `select` as well.
        Some(_) if module == "select" && grants.has(Grant::Processes) => None,
        Some(member) => needed_by_member(module, member).filter(|&grant| !grants.has(grant)),
        None => needed_by_module(module).iter().copied().find(|&grant| !grants.has(grant)),
    };
    Some(match missing? {
        Grant::Files => "the host has not granted access to files",
        Grant::Environment => "the host has not granted access to the environment",
        Grant::Network => "the host has not granted access to the network",
        Grant::Processes => "the host has not granted access to processes",
        Grant::Signals => "the host has not granted access to signals",
        Grant::Threads => "the host has not granted threads",
        Grant::ForeignCode => "the host has not granted foreign code",
        Grant::Everything => "the host has not granted everything",
    })
}
