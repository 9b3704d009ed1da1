//! Who a process is: its numbers, its group and session, and its users.

use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{Gid, Id, OsText, Uid};
use crate::sys::{Errno, Status, SysResult, Text, c};

const MOST_GROUPS: usize = 65536;

/// It allocates nothing, so a forked child may call it.
pub fn set_groups(groups: &[u32]) -> SysResult<i32> {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::setgroups(groups.len(), groups.as_ptr()) }.check()
}

fn group_list(vm: &Vm, groups: &[u32]) -> Vec<Value> {
    groups.iter().map(|&group| Id::<true>(group).into_value(vm)).collect()
}

fn three_ids(vm: &Vm, get: extern "C" fn(&mut u32, &mut u32, &mut u32) -> i32) -> PyResult<(Uid, Uid, Uid)> {
    let (mut real, mut effective, mut saved) = (0, 0, 0);
    get(&mut real, &mut effective, &mut saved).done(vm).map(|()| (Id(real), Id(effective), Id(saved)))
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "NGROUPS_MAX", MOST_GROUPS);
        Ok(())
    }

    /// Return this process's number.
    #[function]
    fn getpid() -> i32 {
        crate::sys::process_id()
    }

    /// Return the number of this process's parent.
    #[function]
    fn getppid() -> i32 {
        c::getppid()
    }

    /// Return this process's group.
    #[function]
    fn getpgrp() -> i32 {
        c::getpgid(0)
    }

    /// Make this process the leader of a group.
    #[function]
    fn setpgrp(vm: &Vm) -> PyResult<()> {
        setpgid(vm, 0, 0)
    }

    /// Return a process's group.
    #[function("pid")]
    fn getpgid(vm: &Vm, pid: i32) -> PyResult<i32> {
        c::getpgid(pid).or_os_error(vm)
    }

    /// Move a process to a group.
    #[function]
    fn setpgid(vm: &Vm, pid: i32, pgrp: i32) -> PyResult<()> {
        c::setpgid(pid, pgrp).done(vm)
    }

    /// Return a process's session.
    #[function]
    fn getsid(vm: &Vm, pid: i32) -> PyResult<i32> {
        c::getsid(pid).or_os_error(vm)
    }

    /// Make this process the leader of a new session.
    #[function]
    fn setsid(vm: &Vm) -> PyResult<()> {
        c::setsid().done(vm)
    }

    /// Return the name of the user who is logged in on this process's terminal.
    #[function]
    fn getlogin(vm: &Vm) -> PyResult<Text<'static>> {
        c::getlogin().ok_or_else(|| Errno::last().raise(vm))
    }

    /// Return the real user.
    #[function]
    fn getuid() -> Uid {
        Id(c::getuid())
    }

    /// Return the effective user.
    #[function]
    fn geteuid() -> Uid {
        Id(c::geteuid())
    }

    /// Return the real group.
    #[function]
    fn getgid() -> Gid {
        Id(c::getgid())
    }

    /// Return the effective group.
    #[function]
    fn getegid() -> Gid {
        Id(c::getegid())
    }

    /// Return the real, the effective and the saved user.
    #[function]
    fn getresuid(vm: &Vm) -> PyResult<(Uid, Uid, Uid)> {
        three_ids(vm, c::getresuid)
    }

    /// Return the real, the effective and the saved group.
    #[function]
    fn getresgid(vm: &Vm) -> PyResult<(Uid, Uid, Uid)> {
        three_ids(vm, c::getresgid)
    }

    /// Set the user.
    #[function]
    fn setuid(vm: &Vm, uid: Uid) -> PyResult<()> {
        c::setuid(uid.0).done(vm)
    }

    /// Set the effective user.
    #[function]
    fn seteuid(vm: &Vm, euid: Uid) -> PyResult<()> {
        c::seteuid(euid.0).done(vm)
    }

    /// Set the real and the effective user.
    #[function]
    fn setreuid(vm: &Vm, ruid: Uid, euid: Uid) -> PyResult<()> {
        c::setreuid(ruid.0, euid.0).done(vm)
    }

    /// Set the real, the effective and the saved user.
    #[function]
    fn setresuid(vm: &Vm, ruid: Uid, euid: Uid, suid: Uid) -> PyResult<()> {
        c::setresuid(ruid.0, euid.0, suid.0).done(vm)
    }

    /// Set the group.
    #[function]
    fn setgid(vm: &Vm, gid: Gid) -> PyResult<()> {
        c::setgid(gid.0).done(vm)
    }

    /// Set the effective group.
    #[function]
    fn setegid(vm: &Vm, egid: Gid) -> PyResult<()> {
        c::setegid(egid.0).done(vm)
    }

    /// Set the real and the effective group.
    #[function]
    fn setregid(vm: &Vm, rgid: Gid, egid: Gid) -> PyResult<()> {
        c::setregid(rgid.0, egid.0).done(vm)
    }

    /// Set the real, the effective and the saved group.
    #[function]
    fn setresgid(vm: &Vm, rgid: Gid, egid: Gid, sgid: Gid) -> PyResult<()> {
        c::setresgid(rgid.0, egid.0, sgid.0).done(vm)
    }

    /// Return this process's further groups.
    #[function]
    fn getgroups(vm: &Vm) -> PyResult<Vec<Value>> {
        let mut groups = vec![0; MOST_GROUPS];
        // SAFETY: the pointer and the length are those of a slice.
        let count = unsafe { libc::getgroups(groups.len() as i32, groups.as_mut_ptr()) }.or_os_error(vm)?;
        Ok(group_list(vm, &groups[..count as usize]))
    }

    /// Return `group` and the other groups that a user belongs to.
    #[function]
    fn getgrouplist(vm: &Vm, user: OsText, group: Gid) -> PyResult<Vec<Value>> {
        let (mut groups, mut count) = (vec![0; MOST_GROUPS + 1], MOST_GROUPS as i32 + 1);
        // SAFETY: the name is a C string, and `count` starts as the slice's length.
        unsafe { libc::getgrouplist(user.0.as_ptr(), group.0, groups.as_mut_ptr(), &mut count) }.done(vm)?;
        Ok(group_list(vm, &groups[..count as usize]))
    }

    /// Set this process's further groups.
    #[function]
    fn setgroups(vm: &Vm, groups: &Value) -> PyResult<()> {
        if !vm.is_sequence(groups) {
            return Err(vm.type_error("setgroups argument must be a sequence"));
        } else if vm.len(groups)? > MOST_GROUPS {
            return Err(vm.value_error("too many groups"));
        }
        let number = |group: &Value| match group.as_int() {
            Some(_) => Gid::new(vm, group).map(|group| group.0),
            None => Err(vm.type_error("groups must be integers")),
        };
        set_groups(&vm.collect(groups)?.iter().map(number).collect::<PyResult<Vec<_>>>()?).done(vm)
    }

    /// Set this process's further groups to `gid` and those of a user.
    #[function]
    fn initgroups(vm: &Vm, username: OsText, gid: Gid) -> PyResult<()> {
        c::initgroups(username.c(), gid.0).done(vm)
    }
}
