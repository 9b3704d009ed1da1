//! Making, changing and removing files by name.

use std::os::unix::ffi::OsStrExt;

use keelback_core::ToException;
use keelback_core::prelude::*;

use super::status::link_flag;
use crate::arguments::{DirFd, Fileno, Gid, Path, PathOrFd, Uid, Unsigned, audit, file_name};
use crate::clock::{out_of_range, to_timespec};
use crate::sys::{self, Errno, Status, SysResult, Text, c};

fn read_link(directory: i32, path: Text) -> SysResult<Vec<u8>> {
    let mut target = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the path is a C string, and the pointer and the length are those of an array.
    let length = unsafe { libc::readlinkat(directory, path.as_pointer(), target.as_mut_ptr().cast(), target.len()) };
    Ok(target[..length.check()?].to_vec())
}

fn current_directory(vm: &Vm, as_bytes: bool) -> PyResult {
    let path = std::env::current_dir().map_err(|error| Errno::from(error).raise(vm))?;
    Ok(file_name(vm, path.as_os_str().as_bytes(), as_bytes))
}

fn nanosecond_time(vm: &Vm, time: &Value) -> PyResult<libc::timespec> {
    let parts = vm.divmod(time, &Value::small(1_000_000_000))?;
    let Some([seconds, fraction]) = parts.downcast::<Tuple>().map(|parts| parts.items()) else {
        let (class, got) = (vm.type_name(time), vm.type_name(&parts));
        return Err(vm.type_error(format!("{class}.__divmod__() must return a 2-tuple, not {got}")));
    };
    let tv_sec = vm.index(seconds)?.as_int().and_then(|seconds| seconds.small()).ok_or_else(|| out_of_range(vm))?;
    Ok(libc::timespec { tv_sec, tv_nsec: vm.to_i64(fraction, "long")? })
}

fn time_pair(
    vm: &Vm,
    pair: &Value,
    convert: fn(&Vm, &Value) -> PyResult<libc::timespec>,
    complaint: &str,
) -> PyResult<[libc::timespec; 2]> {
    match pair.downcast_exact::<Tuple>().map(|pair| pair.items()) {
        Some([accessed, modified]) => Ok([convert(vm, accessed)?, convert(vm, modified)?]),
        _ => Err(vm.type_error(complaint)),
    }
}

/// A device's number, of which -1 stands for none.
fn device_number(vm: &Vm, value: &Value) -> PyResult<u64> {
    match vm.to_saturated(value)? {
        -1 => Ok(u64::MAX),
        ..-1 => Err(vm.overflow_error("can't convert negative int to unsigned")),
        _ => Ok(Unsigned::new(vm, value)?.0),
    }
}

fn device_part(number: u32) -> i64 {
    if number == u32::MAX { -1 } else { number.into() }
}

#[functions("posix")]
pub mod functions {
    /// Return the current directory.
    #[function]
    fn getcwd(vm: &Vm) -> PyResult {
        current_directory(vm, false)
    }

    /// Return the current directory, as bytes.
    #[function]
    fn getcwdb(vm: &Vm) -> PyResult {
        current_directory(vm, true)
    }

    /// Make a path or a descriptor the current directory.
    #[function("path")]
    fn chdir(vm: &Vm, path: PathOrFd) -> PyResult<()> {
        audit!(vm, "os.chdir", &path.value)?;
        path.call(vm, |name| path.fd.map_or_else(|| c::chdir(name), |fd| c::fchdir(fd))).map(drop)
    }

    /// Make an open directory the current one.
    #[function("fd")]
    fn fchdir(vm: &Vm, fd: Fileno) -> PyResult<()> {
        audit!(vm, "os.chdir", fd.0)?;
        sys::blocking(vm, || c::fchdir(fd.0)).map(drop)
    }

    /// Make a directory the root of this process.
    #[function("path")]
    fn chroot(vm: &Vm, path: Path) -> PyResult<()> {
        path.call(vm, |name| c::chroot(name)).map(drop)
    }

    /// Make a directory, with the permissions of `mode` that the umask allows.
    #[function("path, mode=511, *, dir_fd=None")]
    fn mkdir(vm: &Vm, path: Path, mode: i32, dir_fd: DirFd) -> PyResult<()> {
        audit!(vm, "os.mkdir", &path.value, mode, dir_fd)?;
        path.call(vm, |name| c::mkdirat(dir_fd.0, name, mode as u32)).map(drop)
    }

    /// Remove an empty directory.
    #[function("path, *, dir_fd=None")]
    fn rmdir(vm: &Vm, path: Path, dir_fd: DirFd) -> PyResult<()> {
        audit!(vm, "os.rmdir", &path.value, dir_fd)?;
        path.call(vm, |name| c::unlinkat(dir_fd.0, name, libc::AT_REMOVEDIR)).map(drop)
    }

    /// Remove a file.
    #[function("path, *, dir_fd=None")]
    #[function("path, *, dir_fd=None", name = "remove")]
    fn unlink(vm: &Vm, path: Path, dir_fd: DirFd) -> PyResult<()> {
        audit!(vm, "os.remove", &path.value, dir_fd)?;
        path.call(vm, |name| c::unlinkat(dir_fd.0, name, 0)).map(drop)
    }

    /// Rename a file or a directory, replacing a file that is there.
    #[function("src, dst, *, src_dir_fd=None, dst_dir_fd=None")]
    #[function("src, dst, *, src_dir_fd=None, dst_dir_fd=None", name = "replace")]
    fn rename(vm: &Vm, src: Path, dst: Path, from: DirFd, to: DirFd) -> PyResult<()> {
        audit!(vm, "os.rename", &src.value, &dst.value, from, to)?;
        src.call_with(vm, &dst, |old, new| c::renameat(from.0, old, to.0, new))
    }

    /// Give the file `src` the further name `dst`.
    #[function("src, dst, *, src_dir_fd=None, dst_dir_fd=None, follow_symlinks=True")]
    fn link(vm: &Vm, src: Path, dst: Path, from: DirFd, to: DirFd, follow_symlinks: bool) -> PyResult<()> {
        audit!(vm, "os.link", &src.value, &dst.value, from, to)?;
        let flags = if follow_symlinks { libc::AT_SYMLINK_FOLLOW } else { 0 };
        src.call_with(vm, &dst, |old, new| c::linkat(from.0, old, to.0, new, flags))
    }

    /// Make a symbolic link `dst` that points to `src`. `target_is_directory` matters only on Windows.
    #[function("src, dst, target_is_directory=False, *, dir_fd=None")]
    fn symlink(vm: &Vm, src: Path, dst: Path, _target_is_directory: bool, dir_fd: DirFd) -> PyResult<()> {
        audit!(vm, "os.symlink", &src.value, &dst.value, dir_fd)?;
        src.call_with(vm, &dst, |target, name| c::symlinkat(target, dir_fd.0, name))
    }

    /// Return the path that a symbolic link holds.
    #[function("path, *, dir_fd=None")]
    fn readlink(vm: &Vm, path: Path, dir_fd: DirFd) -> PyResult {
        Ok(file_name(vm, &path.call(vm, |name| read_link(dir_fd.0, name))?, path.is_bytes()))
    }

    /// Change the permissions of a path or a descriptor.
    #[function("path, mode, *, dir_fd=None, follow_symlinks=True")]
    fn chmod(vm: &Vm, path: PathOrFd, mode: i32, dir_fd: DirFd, follow_symlinks: bool) -> PyResult<()> {
        audit!(vm, "os.chmod", &path.value, mode, dir_fd)?;
        let result = sys::attempt(vm, || match path.fd {
            Some(fd) => c::fchmod(fd, mode as u32),
            None => c::fchmodat(dir_fd.0, path.name.c(), mode as u32, link_flag(follow_symlinks)),
        })?;
        result.map(drop).map_err(|errno| match errno.0 {
            libc::ENOTSUP if !follow_symlinks => {
                vm.raise::<exc::NotImplementedError>("chmod: follow_symlinks unavailable on this platform")
            }
            _ => errno.about(vm, &path.value),
        })
    }

    /// Change the permissions of an open file.
    #[function("fd, mode")]
    fn fchmod(vm: &Vm, fd: i32, mode: i32) -> PyResult<()> {
        audit!(vm, "os.chmod", fd, mode, -1)?;
        sys::blocking(vm, || c::fchmod(fd, mode as u32)).map(drop)
    }

    /// Change the owner and the group of a path or a descriptor. -1 leaves one as it is.
    #[function("path, uid, gid, *, dir_fd=None, follow_symlinks=True")]
    fn chown(vm: &Vm, path: PathOrFd, uid: Uid, gid: Gid, dir_fd: DirFd, follow_symlinks: bool) -> PyResult<()> {
        path.check_options(vm, "chown", dir_fd, follow_symlinks)?;
        audit!(vm, "os.chown", &path.value, uid, gid, dir_fd)?;
        let change = |name: Text| match path.fd {
            Some(fd) => c::fchown(fd, uid.0, gid.0),
            None => c::fchownat(dir_fd.0, name, uid.0, gid.0, link_flag(follow_symlinks)),
        };
        path.call(vm, change).map(drop)
    }

    /// Like `chown`, without following a symbolic link.
    #[function("path, uid, gid")]
    fn lchown(vm: &Vm, path: Path, uid: Uid, gid: Gid) -> PyResult<()> {
        chown(vm, PathOrFd { value: path.value, name: path.name, fd: None }, uid, gid, DirFd::CURRENT, false)
    }

    /// Change the owner and the group of an open file.
    #[function("fd, uid, gid")]
    fn fchown(vm: &Vm, fd: i32, uid: Uid, gid: Gid) -> PyResult<()> {
        audit!(vm, "os.chown", fd, uid, gid, -1)?;
        sys::blocking(vm, || c::fchown(fd, uid.0, gid.0)).map(drop)
    }

    /// Set when a file was last read and changed: to a pair of `times` in seconds, of `ns` in nanoseconds, or to now.
    #[function("path, times=None, *, ns=?, dir_fd=None, follow_symlinks=True")]
    fn utime(
        vm: &Vm,
        path: PathOrFd,
        times: &Value,
        ns: Option<&Value>,
        dir_fd: DirFd,
        follow_symlinks: bool,
    ) -> PyResult<()> {
        let pair = match (times.some(), ns) {
            (Some(_), Some(_)) => {
                return Err(vm.value_error("utime: you may specify either 'times' or 'ns' but not both"));
            }
            (Some(times), _) => {
                Some(time_pair(vm, times, to_timespec, "utime: 'times' must be either a tuple of two ints or None")?)
            }
            (_, Some(ns)) => Some(time_pair(vm, ns, nanosecond_time, "utime: 'ns' must be a tuple of two ints")?),
            _ => None,
        };
        path.check_options(vm, "utime", dir_fd, follow_symlinks)?;
        audit!(vm, "os.utime", &path.value, times, ns, dir_fd)?;
        let change = |name: Text| match path.fd {
            Some(fd) => c::futimens(fd, pair.as_ref()),
            None => c::utimensat(dir_fd.0, name, pair.as_ref(), link_flag(follow_symlinks)),
        };
        path.call(vm, change).map(drop)
    }

    /// Cut or extend a path or a descriptor to `length` bytes.
    #[function("path, length")]
    fn truncate(vm: &Vm, path: PathOrFd, length: i64) -> PyResult<()> {
        audit!(vm, "os.truncate", &path.value, length)?;
        path.call(vm, |name| path.fd.map_or_else(|| c::truncate(name, length), |fd| c::ftruncate(fd, length))).map(drop)
    }

    /// Make a named pipe.
    #[function("path, mode=438, *, dir_fd=None")]
    fn mkfifo(vm: &Vm, path: Path, mode: i32, dir_fd: DirFd) -> PyResult<()> {
        sys::blocking(vm, || c::mkfifoat(dir_fd.0, path.name.c(), mode as u32)).map(drop)
    }

    /// Make a file, a device or a named pipe, as the kind in `mode` says.
    #[function("path, mode=384, device=0, *, dir_fd=None")]
    fn mknod(vm: &Vm, path: Path, mode: i32, device: &Value, dir_fd: DirFd) -> PyResult<()> {
        let device = device_number(vm, device)?;
        sys::blocking(vm, || c::mknodat(dir_fd.0, path.name.c(), mode as u32, device)).map(drop)
    }

    /// Return the major part of a device's number.
    #[function]
    fn major(vm: &Vm, device: &Value) -> PyResult<i64> {
        Ok(device_part(libc::major(device_number(vm, device)?)))
    }

    /// Return the minor part of a device's number.
    #[function]
    fn minor(vm: &Vm, device: &Value) -> PyResult<i64> {
        Ok(device_part(libc::minor(device_number(vm, device)?)))
    }

    /// Return the device number that has these two parts.
    #[function]
    fn makedev(vm: &Vm, major: &Value, minor: &Value) -> PyResult<i128> {
        let part = |value| match device_number(vm, value)? {
            u64::MAX => Ok(u32::MAX),
            number => Unsigned(number).fit(vm, "unsigned int"),
        };
        Ok(Some(libc::makedev(part(major)?, part(minor)?)).filter(|&device| device != u64::MAX).map_or(-1, i128::from))
    }

    /// Set the permissions that new files do not get, and return the old mask.
    #[function]
    fn umask(mask: i32) -> u32 {
        c::umask(mask as u32)
    }

    /// Write everything that the system has cached to disk.
    #[function]
    fn sync(vm: &Vm) {
        vm.blocking(|| c::sync());
    }

    /// Return the `str` or `bytes` that a path stands for.
    #[function("path")]
    fn fspath(vm: &Vm, path: &Value) -> PyResult {
        crate::arguments::fspath(vm, path)
    }

    /// Remove doubled slashes, '.' and '..' from a path, without looking at the disk.
    #[function("path")]
    fn _path_normpath(vm: &Vm, path: &Value) -> PyResult {
        let path = fspath(vm, path)?;
        vm.ensure_copies(16, &path)?;
        Ok(match (path.downcast::<Str>(), path.downcast::<Bytes>()) {
            (Some(text), _) => Wtf8Buf::from_bytes(normalized(text.as_bytes())).unwrap_or_default().into_value(vm),
            (_, bytes) => normalized(bytes.map_or(&[], |bytes| bytes.as_slice())).into_value(vm),
        })
    }
}

fn normalized(path: &[u8]) -> Vec<u8> {
    // POSIX lets exactly two leading slashes mean something of their own.
    let root = match path {
        [b'/', b'/', rest @ ..] if !rest.starts_with(b"/") => &path[..2],
        [b'/', ..] => &path[..1],
        _ => &[],
    };
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." if parts.last().map_or(!root.is_empty(), |&last| last != b"..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() { b".".to_vec() } else { [root, &parts.join(&b'/')].concat() }
}
