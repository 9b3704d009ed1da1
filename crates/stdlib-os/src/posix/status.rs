//! `stat` and its kin.

use keelback_builtins::struct_sequence;
use keelback_core::prelude::*;

use crate::arguments::{DirFd, Gid, Id, Path, PathOrFd, Uid};
use crate::sys::{self, c, descriptor, embedded, filled};

struct_sequence! {
    /// What `stat` says about a file. As a tuple, it ends with the three times in whole seconds.
    pub struct StatResult = "os.stat_result" { st_mode, st_ino, st_dev, st_nlink, st_uid, st_gid, st_size, _, _, _ }
    hidden { st_atime, st_mtime, st_ctime, st_atime_ns, st_mtime_ns, st_ctime_ns, st_blksize, st_blocks, st_rdev }
}

struct_sequence! {
    /// What `statvfs` says about a file system.
    pub struct StatVfsResult = "os.statvfs_result" {
        f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, f_flag, f_namemax
    } hidden { f_fsid }
}

pub fn stat_result(vm: &Vm, stat: &libc::stat) -> Value {
    let times =
        [(stat.st_atime, stat.st_atime_nsec), (stat.st_mtime, stat.st_mtime_nsec), (stat.st_ctime, stat.st_ctime_nsec)];
    let (user, group): (Uid, Gid) = (Id(stat.st_uid), Id(stat.st_gid));
    let identity =
        [stat.st_mode.into(), stat.st_ino, stat.st_dev, stat.st_nlink].map(|number: u64| number.into_value(vm));
    let fields = (identity.into_iter())
        .chain([user.into_value(vm), group.into_value(vm), vm.int(stat.st_size)])
        .chain(times.map(|(seconds, _)| vm.int(seconds)))
        .chain(times.map(|(seconds, fraction)| vm.float(seconds as f64 + 1e-9 * fraction as f64)))
        .chain(
            times
                .map(|(seconds, fraction)| (i128::from(seconds) * 1_000_000_000 + i128::from(fraction)).into_value(vm)),
        )
        .chain([stat.st_blksize.into_value(vm), vm.int(stat.st_blocks), stat.st_rdev.into_value(vm)]);
    StatResult::make(vm, fields)
}

fn statvfs_result(vm: &Vm, stat: &libc::statvfs) -> Value {
    let libc::statvfs { f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, .. } = *stat;
    let fields = [
        f_bsize,
        f_frsize,
        f_blocks,
        f_bfree,
        f_bavail,
        f_files,
        f_ffree,
        f_favail,
        stat.f_flag,
        stat.f_namemax,
        stat.f_fsid,
    ];
    StatVfsResult::make(vm, fields.map(|number| number.into_value(vm)))
}

pub fn link_flag(follow_symlinks: bool) -> i32 {
    if follow_symlinks { 0 } else { libc::AT_SYMLINK_NOFOLLOW }
}

impl<const NONE: bool> Path<true, NONE> {
    /// Refuses the options that mean nothing for a descriptor.
    pub fn check_options(&self, vm: &Vm, function: &str, directory: DirFd, follow_symlinks: bool) -> PyResult<()> {
        match self.fd {
            Some(_) if directory.is_given() => {
                Err(vm.value_error(format!("{function}: can't specify both dir_fd and fd")))
            }
            Some(_) if !follow_symlinks => {
                Err(vm.value_error(format!("{function}: cannot use fd and follow_symlinks together")))
            }
            _ => Ok(()),
        }
    }
}

#[functions("posix")]
pub mod functions {
    /// Return the status of a file, given its path or a descriptor.
    ///
    /// A relative path starts at the directory `dir_fd`. Without `follow_symlinks`, a link itself is examined.
    #[function("path, *, dir_fd=None, follow_symlinks=True")]
    fn stat(vm: &Vm, path: PathOrFd, dir_fd: DirFd, follow_symlinks: bool) -> PyResult {
        path.check_options(vm, "stat", dir_fd, follow_symlinks)?;
        let stat = path.call(vm, |name| match path.fd {
            Some(fd) => descriptor::stat(fd),
            None => descriptor::stat_at(dir_fd.0, name, link_flag(follow_symlinks)),
        })?;
        Ok(stat_result(vm, &stat))
    }

    /// Like `stat`, without following a symbolic link.
    #[function("path, *, dir_fd=None")]
    fn lstat(vm: &Vm, path: Path, dir_fd: DirFd) -> PyResult {
        Ok(stat_result(vm, &path.call(vm, |name| descriptor::stat_at(dir_fd.0, name, link_flag(false)))?))
    }

    /// Return the status of an open file.
    #[function("fd")]
    fn fstat(vm: &Vm, fd: i32) -> PyResult {
        Ok(stat_result(vm, &sys::blocking(vm, || descriptor::stat(fd))?))
    }

    /// Return the status of the file system that holds a path or a descriptor.
    #[function("path")]
    fn statvfs(vm: &Vm, path: PathOrFd) -> PyResult {
        let stat = path.call(vm, |name| {
            filled(|stat| match path.fd {
                Some(fd) => c::fstatvfs(fd, stat),
                None => c::statvfs(name, stat),
            })
        })?;
        Ok(statvfs_result(vm, &stat))
    }

    /// Return the status of the file system that holds an open file.
    #[function]
    fn fstatvfs(vm: &Vm, fd: i32) -> PyResult {
        Ok(statvfs_result(vm, &sys::blocking(vm, || filled(|stat| c::fstatvfs(fd, stat)))?))
    }

    /// Tell whether the real user, or with `effective_ids` the effective one, may use a path in this `mode`.
    #[function("path, mode, *, dir_fd=None, effective_ids=False, follow_symlinks=True")]
    fn access(vm: &Vm, path: Path, mode: i32, dir_fd: DirFd, effective_ids: bool, follow_symlinks: bool) -> bool {
        let flags = link_flag(follow_symlinks) | if effective_ids { libc::AT_EACCESS } else { 0 };
        let is_embedded = |refusal| mode & !libc::R_OK == 0 && embedded::find(path.name.c(), refusal).is_ok();
        sys::unlocked(vm, || c::faccessat(dir_fd.0, path.name.c(), mode, flags)).map_or_else(is_embedded, |_| true)
    }
}
