//! Calls that only Linux has: extended attributes, event and timer descriptors, and namespaces.

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use crate::arguments::{DirFd, Directory, Fileno, OsText, Path, PathOrFd, Unsigned, audit, file_name};
use crate::clock::{Nanoseconds, Rounding};
use crate::sys::{self, Status, c, constants, filled};

/// The kernel's limit on one attribute, and on the list of their names.
const LARGEST_ATTRIBUTE: usize = 65536;

fn set_timer(vm: &Vm, fd: Fileno, flags: i32, initial: Nanoseconds, interval: Nanoseconds) -> PyResult<(i64, i64)> {
    let new = libc::itimerspec { it_value: initial.timespec(), it_interval: interval.timespec() };
    filled(|old| c::timerfd_settime(fd.0, flags, &new, old)).or_raise(vm).map(timer_pair)
}

fn timer_pair(timer: libc::itimerspec) -> (i64, i64) {
    (Nanoseconds::from(timer.it_value).0, Nanoseconds::from(timer.it_interval).0)
}

fn in_seconds((left, interval): (i64, i64)) -> (f64, f64) {
    (Nanoseconds(left).seconds(), Nanoseconds(interval).seconds())
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            XATTR_CREATE XATTR_REPLACE EFD_CLOEXEC EFD_NONBLOCK EFD_SEMAPHORE TFD_NONBLOCK TFD_CLOEXEC TFD_TIMER_ABSTIME
            TFD_TIMER_CANCEL_ON_SET MFD_CLOEXEC MFD_ALLOW_SEALING MFD_HUGETLB CLONE_FS CLONE_FILES CLONE_NEWNS
            CLONE_NEWUTS CLONE_NEWIPC CLONE_NEWUSER CLONE_NEWPID CLONE_NEWNET CLONE_NEWCGROUP CLONE_SYSVSEM CLONE_THREAD
            CLONE_SIGHAND CLONE_VM
        );
        dict.define(vm, "XATTR_SIZE_MAX", LARGEST_ATTRIBUTE);
        Ok(())
    }

    /// Return an extended attribute of a path or a descriptor.
    #[function("path, attribute, *, follow_symlinks=True")]
    fn getxattr(vm: &Vm, path: PathOrFd, attribute: Path, follow_symlinks: bool) -> PyResult<Vec<u8>> {
        path.check_options(vm, "getxattr", DirFd::CURRENT, follow_symlinks)?;
        audit!(vm, "os.getxattr", &path.value, &attribute.value)?;
        let (mut value, key) = (vec![0u8; LARGEST_ATTRIBUTE], attribute.name.c());
        // SAFETY: the names are C strings, and the pointer and the length are those of a slice.
        let length = path.call(vm, |name| unsafe {
            let (name, key, start) = (name.as_pointer(), key.as_pointer(), value.as_mut_ptr().cast());
            match path.fd {
                Some(fd) => libc::fgetxattr(fd, key, start, value.len()),
                None if follow_symlinks => libc::getxattr(name, key, start, value.len()),
                None => libc::lgetxattr(name, key, start, value.len()),
            }
        })?;
        Ok(value[..length].to_vec())
    }

    /// Set an extended attribute of a path or a descriptor.
    #[function("path, attribute, value, flags=0, *, follow_symlinks=True")]
    fn setxattr(
        vm: &Vm,
        path: PathOrFd,
        attribute: Path,
        value: Data,
        flags: i32,
        follow_symlinks: bool,
    ) -> PyResult<()> {
        path.check_options(vm, "setxattr", DirFd::CURRENT, follow_symlinks)?;
        let (value, key) = (&*value, attribute.name.c());
        audit!(vm, "os.setxattr", &path.value, &attribute.value, value, flags)?;
        // SAFETY: the names are C strings, and the pointer and the length are those of a slice.
        let result = path.call(vm, |name| unsafe {
            let (name, key, start) = (name.as_pointer(), key.as_pointer(), value.as_ptr().cast());
            match path.fd {
                Some(fd) => libc::fsetxattr(fd, key, start, value.len(), flags),
                None if follow_symlinks => libc::setxattr(name, key, start, value.len(), flags),
                None => libc::lsetxattr(name, key, start, value.len(), flags),
            }
        });
        result.map(drop)
    }

    /// Remove an extended attribute of a path or a descriptor.
    #[function("path, attribute, *, follow_symlinks=True")]
    fn removexattr(vm: &Vm, path: PathOrFd, attribute: Path, follow_symlinks: bool) -> PyResult<()> {
        path.check_options(vm, "removexattr", DirFd::CURRENT, follow_symlinks)?;
        audit!(vm, "os.removexattr", &path.value, &attribute.value)?;
        let (key, by_path) = (attribute.name.c(), if follow_symlinks { c::removexattr } else { c::lremovexattr });
        path.call(vm, |name| path.fd.map_or_else(|| by_path(name, key), |fd| c::fremovexattr(fd, key))).map(drop)
    }

    /// Return the names of the extended attributes of a path or a descriptor.
    #[function("path=None, *, follow_symlinks=True")]
    fn listxattr(vm: &Vm, path: Directory, follow_symlinks: bool) -> PyResult<Vec<Value>> {
        path.check_options(vm, "listxattr", DirFd::CURRENT, follow_symlinks)?;
        audit!(vm, "os.listxattr", &path.value)?;
        let mut names = vec![0u8; LARGEST_ATTRIBUTE];
        // SAFETY: the name is a C string, and the pointer and the length are those of a slice.
        let length = path.call(vm, |name| unsafe {
            match path.fd {
                None if sys::embedded::holds(name) => 0,
                Some(fd) => libc::flistxattr(fd, names.as_mut_ptr().cast(), names.len()),
                None if follow_symlinks => libc::listxattr(name.as_pointer(), names.as_mut_ptr().cast(), names.len()),
                None => libc::llistxattr(name.as_pointer(), names.as_mut_ptr().cast(), names.len()),
            }
        })?;
        Ok(names[..length]
            .split_inclusive(|&byte| byte == 0)
            .map(|name| file_name(vm, sys::until_nul(name), false))
            .collect())
    }

    /// Return a descriptor for a counter that can be waited on.
    #[function("initval, flags=524288")]
    fn eventfd(vm: &Vm, initval: Unsigned, flags: i32) -> PyResult<i32> {
        c::eventfd(initval.fit(vm, "unsigned int")?, flags).or_os_error(vm)
    }

    /// Wait until an event counter is positive, and take its value.
    #[function("fd")]
    fn eventfd_read(vm: &Vm, fd: Fileno) -> PyResult<u64> {
        let mut value = 0;
        sys::blocking(vm, || c::eventfd_read(fd.0, &mut value)).map(|_| value)
    }

    /// Add to an event counter.
    #[function("fd, value")]
    fn eventfd_write(vm: &Vm, fd: Fileno, value: Unsigned) -> PyResult<()> {
        sys::blocking(vm, || c::eventfd_write(fd.0, value.0)).map(drop)
    }

    /// Return a descriptor for a timer on one of the clocks.
    #[function("clockid, /, *, flags=0")]
    fn timerfd_create(vm: &Vm, clockid: i32, flags: i32) -> PyResult<i32> {
        c::timerfd_create(clockid, flags | libc::TFD_CLOEXEC).or_os_error(vm)
    }

    /// Have a timer fire after `initial` seconds and then every `interval`. Return the old pair.
    #[function("fd, /, *, flags=0, initial=0.0, interval=0.0")]
    fn timerfd_settime(vm: &Vm, fd: Fileno, flags: i32, initial: &Value, interval: &Value) -> PyResult<(f64, f64)> {
        let convert = |seconds| Nanoseconds::from_seconds(vm, seconds, Rounding::Floor);
        set_timer(vm, fd, flags, convert(initial)?, convert(interval)?).map(in_seconds)
    }

    /// Like `timerfd_settime`, in whole nanoseconds.
    #[function("fd, /, *, flags=0, initial=0, interval=0")]
    fn timerfd_settime_ns(vm: &Vm, fd: Fileno, flags: i32, initial: i64, interval: i64) -> PyResult<(i64, i64)> {
        set_timer(vm, fd, flags, Nanoseconds(initial), Nanoseconds(interval))
    }

    /// Return the seconds until a timer fires, and its interval.
    #[function]
    fn timerfd_gettime(vm: &Vm, fd: Fileno) -> PyResult<(f64, f64)> {
        timerfd_gettime_ns(vm, fd).map(in_seconds)
    }

    /// Like `timerfd_gettime`, in whole nanoseconds.
    #[function]
    fn timerfd_gettime_ns(vm: &Vm, fd: Fileno) -> PyResult<(i64, i64)> {
        filled(|timer| c::timerfd_gettime(fd.0, timer)).or_raise(vm).map(timer_pair)
    }

    /// Return a descriptor for a new file that exists only in memory.
    #[function("name, flags=1")]
    fn memfd_create(vm: &Vm, name: OsText, flags: i32) -> PyResult<i32> {
        c::memfd_create(name.c(), flags as u32).or_os_error(vm)
    }

    /// Move this thread into the namespace that a descriptor stands for.
    #[function("fd, nstype=0")]
    fn setns(vm: &Vm, fd: Fileno, nstype: i32) -> PyResult<()> {
        c::setns(fd.0, nstype).done(vm)
    }

    /// Stop sharing some of this process's context with others.
    #[function("flags")]
    fn unshare(vm: &Vm, flags: i32) -> PyResult<()> {
        c::unshare(flags).done(vm)
    }
}
