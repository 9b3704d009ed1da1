//! The functions of Linux's C library whose whole contract can be said in Rust's types.
//!
//! They take numbers, references to structures and C strings, so no argument can make them touch other memory. A
//! `Text<'static>` result lasts only until the next such call, and callers copy it at once.

use libc::{
    gid_t, itimerspec, itimerval, mode_t, pid_t, pthread_t, rlimit, rusage, sched_param, siginfo_t, sigset_t, stat,
    termios, timespec, tm, tms, uid_t, utsname, winsize,
};

use super::Text;

/// Room for any short name that C writes.
pub type NameBuffer = [u8; 256];

// Files and directories.
unsafe extern "C" {
    pub safe fn strerror(code: i32) -> Text<'static>;
    pub safe fn chdir(path: Text) -> i32;
    pub safe fn chroot(path: Text) -> i32;
    pub safe fn faccessat(directory: i32, path: Text, mode: i32, flags: i32) -> i32;
    pub safe fn fchmodat(directory: i32, path: Text, mode: mode_t, flags: i32) -> i32;
    pub safe fn fchownat(directory: i32, path: Text, user: uid_t, group: gid_t, flags: i32) -> i32;
    pub safe fn fstatat(directory: i32, path: Text, result: &mut stat, flags: i32) -> i32;
    pub safe fn linkat(directory: i32, path: Text, new_directory: i32, new_path: Text, flags: i32) -> i32;
    pub safe fn mkdirat(directory: i32, path: Text, mode: mode_t) -> i32;
    pub safe fn mkfifoat(directory: i32, path: Text, mode: mode_t) -> i32;
    pub safe fn mknodat(directory: i32, path: Text, mode: mode_t, device: u64) -> i32;
    pub safe fn pathconf(path: Text, name: i32) -> i64;
    pub safe fn renameat(directory: i32, path: Text, new_directory: i32, new_path: Text) -> i32;
    pub safe fn statvfs(path: Text, result: &mut libc::statvfs) -> i32;
    pub safe fn symlinkat(target: Text, directory: i32, path: Text) -> i32;
    pub safe fn sync();
    pub safe fn truncate(path: Text, length: i64) -> i32;
    pub safe fn umask(mask: mode_t) -> mode_t;
    pub safe fn unlinkat(directory: i32, path: Text, flags: i32) -> i32;
    pub safe fn utimensat(directory: i32, path: Text, times: Option<&[timespec; 2]>, flags: i32) -> i32;
    pub safe fn removexattr(path: Text, name: Text) -> i32;
    pub safe fn lremovexattr(path: Text, name: Text) -> i32;
    pub safe fn fremovexattr(fd: i32, name: Text) -> i32;
}

// Descriptors.
unsafe extern "C" {
    pub safe fn close(fd: i32) -> i32;
    pub safe fn dup2(fd: i32, new_fd: i32) -> i32;
    pub safe fn dup3(fd: i32, new_fd: i32, flags: i32) -> i32;
    pub safe fn fchdir(fd: i32) -> i32;
    pub safe fn fchmod(fd: i32, mode: mode_t) -> i32;
    pub safe fn fchown(fd: i32, user: uid_t, group: gid_t) -> i32;
    pub safe fn fdatasync(fd: i32) -> i32;
    pub safe fn flock(fd: i32, operation: i32) -> i32;
    pub safe fn fpathconf(fd: i32, name: i32) -> i64;
    pub safe fn fstat(fd: i32, result: &mut stat) -> i32;
    pub safe fn fstatvfs(fd: i32, result: &mut libc::statvfs) -> i32;
    pub safe fn fsync(fd: i32) -> i32;
    pub safe fn ftruncate(fd: i32, length: i64) -> i32;
    pub safe fn futimens(fd: i32, times: Option<&[timespec; 2]>) -> i32;
    pub safe fn lockf(fd: i32, command: i32, length: i64) -> i32;
    pub safe fn lseek(fd: i32, offset: i64, whence: i32) -> i64;
    pub safe fn pipe2(fds: &mut [i32; 2], flags: i32) -> i32;
    pub safe fn posix_fadvise(fd: i32, offset: i64, length: i64, advice: i32) -> i32;
    pub safe fn posix_fallocate(fd: i32, offset: i64, length: i64) -> i32;
    pub safe fn sendfile(to: i32, from: i32, offset: Option<&mut i64>, count: usize) -> isize;
    pub safe fn splice(
        from: i32,
        at: Option<&mut i64>,
        to: i32,
        to_at: Option<&mut i64>,
        count: usize,
        flags: u32,
    ) -> isize;
    pub safe fn memfd_create(name: Text, flags: u32) -> i32;
    pub safe fn eventfd(initial: u32, flags: i32) -> i32;
    pub safe fn eventfd_read(fd: i32, value: &mut u64) -> i32;
    pub safe fn eventfd_write(fd: i32, value: u64) -> i32;
    pub safe fn timerfd_create(clock: i32, flags: i32) -> i32;
    pub safe fn timerfd_gettime(fd: i32, result: &mut itimerspec) -> i32;
    pub safe fn timerfd_settime(fd: i32, flags: i32, new: &itimerspec, old: &mut itimerspec) -> i32;
    pub safe fn epoll_create1(flags: i32) -> i32;
    pub safe fn epoll_ctl(epoll: i32, operation: i32, fd: i32, event: &mut libc::epoll_event) -> i32;
}

// Terminals.
unsafe extern "C" {
    pub safe fn isatty(fd: i32) -> i32;
    pub safe fn ttyname(fd: i32) -> Option<Text<'static>>;
    pub safe fn ptsname(fd: i32) -> Option<Text<'static>>;
    pub safe fn ctermid(buffer: &mut NameBuffer) -> Option<Text<'_>>;
    pub safe fn posix_openpt(flags: i32) -> i32;
    pub safe fn grantpt(fd: i32) -> i32;
    pub safe fn unlockpt(fd: i32) -> i32;
    pub safe fn login_tty(fd: i32) -> i32;
    pub safe fn openpty(
        master: &mut i32,
        slave: &mut i32,
        name: Option<&mut NameBuffer>,
        settings: Option<&termios>,
        size: Option<&winsize>,
    ) -> i32;
    pub safe fn tcgetpgrp(fd: i32) -> pid_t;
    pub safe fn tcsetpgrp(fd: i32, group: pid_t) -> i32;
    pub safe fn tcgetattr(fd: i32, result: &mut termios) -> i32;
    pub safe fn tcsetattr(fd: i32, when: i32, settings: &termios) -> i32;
    pub safe fn cfgetispeed(settings: &termios) -> u32;
    pub safe fn cfgetospeed(settings: &termios) -> u32;
    pub safe fn cfsetispeed(settings: &mut termios, speed: u32) -> i32;
    pub safe fn cfsetospeed(settings: &mut termios, speed: u32) -> i32;
    pub safe fn tcsendbreak(fd: i32, duration: i32) -> i32;
    pub safe fn tcdrain(fd: i32) -> i32;
    pub safe fn tcflush(fd: i32, queue: i32) -> i32;
    pub safe fn tcflow(fd: i32, action: i32) -> i32;
}

// Processes and their owners.
unsafe extern "C" {
    pub safe fn _exit(status: i32) -> !;
    pub safe fn getpid() -> pid_t;
    pub safe fn getppid() -> pid_t;
    pub safe fn gettid() -> pid_t;
    pub safe fn getpgid(process: pid_t) -> pid_t;
    pub safe fn setpgid(process: pid_t, group: pid_t) -> i32;
    pub safe fn getsid(process: pid_t) -> pid_t;
    pub safe fn setsid() -> pid_t;
    pub safe fn getuid() -> uid_t;
    pub safe fn geteuid() -> uid_t;
    pub safe fn getgid() -> gid_t;
    pub safe fn getegid() -> gid_t;
    pub safe fn getresuid(real: &mut uid_t, effective: &mut uid_t, saved: &mut uid_t) -> i32;
    pub safe fn getresgid(real: &mut gid_t, effective: &mut gid_t, saved: &mut gid_t) -> i32;
    pub safe fn setuid(user: uid_t) -> i32;
    pub safe fn seteuid(user: uid_t) -> i32;
    pub safe fn setgid(group: gid_t) -> i32;
    pub safe fn setegid(group: gid_t) -> i32;
    pub safe fn setreuid(real: uid_t, effective: uid_t) -> i32;
    pub safe fn setregid(real: gid_t, effective: gid_t) -> i32;
    pub safe fn setresuid(real: uid_t, effective: uid_t, saved: uid_t) -> i32;
    pub safe fn setresgid(real: gid_t, effective: gid_t, saved: gid_t) -> i32;
    pub safe fn initgroups(user: Text, group: gid_t) -> i32;
    pub safe fn getlogin() -> Option<Text<'static>>;
    pub safe fn kill(process: pid_t, signal: i32) -> i32;
    pub safe fn killpg(group: pid_t, signal: i32) -> i32;
    pub safe fn wait4(process: pid_t, status: &mut i32, options: i32, usage: &mut rusage) -> pid_t;
    pub safe fn waitid(kind: i32, id: i32, result: &mut siginfo_t, options: i32) -> i32;
    pub safe fn system(command: Text) -> i32;
    pub safe fn nice(increment: i32) -> i32;
    pub safe fn getpriority(which: i32, who: i32) -> i32;
    pub safe fn setpriority(which: i32, who: i32, priority: i32) -> i32;
    pub safe fn sched_yield() -> i32;
    pub safe fn sched_get_priority_max(policy: i32) -> i32;
    pub safe fn sched_get_priority_min(policy: i32) -> i32;
    pub safe fn sched_getparam(process: pid_t, result: &mut sched_param) -> i32;
    pub safe fn sched_setparam(process: pid_t, parameters: &sched_param) -> i32;
    pub safe fn sched_getscheduler(process: pid_t) -> i32;
    pub safe fn sched_setscheduler(process: pid_t, policy: i32, parameters: &sched_param) -> i32;
    pub safe fn sched_rr_get_interval(process: pid_t, result: &mut timespec) -> i32;
    pub safe fn setns(fd: i32, kind: i32) -> i32;
    pub safe fn unshare(flags: i32) -> i32;
    pub safe fn getrusage(who: i32, result: &mut rusage) -> i32;
    pub safe fn prlimit(process: pid_t, resource: i32, new: Option<&rlimit>, old: &mut rlimit) -> i32;
    pub safe fn times(result: &mut tms) -> i64;
    pub safe fn uname(result: &mut utsname) -> i32;
    pub safe fn sysconf(name: i32) -> i64;
    pub safe fn pthread_self() -> pthread_t;
}

// What processes share by name.
unsafe extern "C" {
    pub safe fn sem_unlink(name: Text) -> i32;
    pub safe fn shm_open(name: Text, flags: i32, mode: mode_t) -> i32;
    pub safe fn shm_unlink(name: Text) -> i32;
}

// Sockets.
unsafe extern "C" {
    pub safe fn socket(family: i32, kind: i32, protocol: i32) -> i32;
    pub safe fn socketpair(family: i32, kind: i32, protocol: i32, fds: &mut [i32; 2]) -> i32;
    pub safe fn listen(fd: i32, backlog: i32) -> i32;
    pub safe fn shutdown(fd: i32, how: i32) -> i32;
    pub safe fn gai_strerror(code: i32) -> Text<'static>;
    pub safe fn inet_aton(text: Text, packed: &mut u32) -> i32;
    pub safe fn if_nametoindex(name: Text) -> u32;
    pub safe fn if_indextoname(index: u32, buffer: &mut NameBuffer) -> Option<Text<'_>>;
}

// Signals.
unsafe extern "C" {
    pub safe fn alarm(seconds: u32) -> u32;
    pub safe fn getitimer(which: i32, result: &mut itimerval) -> i32;
    pub safe fn setitimer(which: i32, new: &itimerval, old: &mut itimerval) -> i32;
    pub safe fn pause() -> i32;
    pub safe fn raise(signal: i32) -> i32;
    pub safe fn strsignal(signal: i32) -> Option<Text<'static>>;
    pub safe fn sigaddset(set: &mut sigset_t, signal: i32) -> i32;
    pub safe fn sigfillset(set: &mut sigset_t) -> i32;
    pub safe fn sigismember(set: &sigset_t, signal: i32) -> i32;
    pub safe fn sigpending(result: &mut sigset_t) -> i32;
    pub safe fn sigwait(set: &sigset_t, signal: &mut i32) -> i32;
    pub safe fn sigtimedwait(set: &sigset_t, result: &mut siginfo_t, timeout: Option<&timespec>) -> i32;
    pub safe fn pthread_sigmask(how: i32, new: &sigset_t, old: &mut sigset_t) -> i32;
}

// Time and locales.
unsafe extern "C" {
    pub safe fn clock_getres(clock: i32, result: &mut timespec) -> i32;
    pub safe fn clock_gettime(clock: i32, result: &mut timespec) -> i32;
    pub safe fn clock_settime(clock: i32, time: &timespec) -> i32;
    pub safe fn clock_nanosleep(clock: i32, flags: i32, time: &timespec, left: Option<&mut timespec>) -> i32;
    pub safe fn gmtime_r<'a>(time: &i64, result: &'a mut tm) -> Option<&'a tm>;
    pub safe fn localtime_r<'a>(time: &i64, result: &'a mut tm) -> Option<&'a tm>;
    pub safe fn mktime(time: &mut tm) -> i64;
    pub safe fn tzset();
    pub safe fn nl_langinfo(item: i32) -> Text<'static>;
    pub safe fn setlocale(category: i32, locale: Option<Text>) -> Option<Text<'static>>;
    pub safe fn localeconv() -> &'static libc::lconv;
}
