//! `_posixsubprocess`: the fork and exec behind `subprocess`.
//!
//! Everything is worked out before the fork. Between it and the exec the child allocates nothing and takes no lock,
//! unless the program asks for a `preexec_fn`.

use std::ffi::c_void;
use std::io::Write;

use keelback_core::prelude::*;

use super::identity::set_groups;
use super::processes::fork_interpreter;
use super::programs::{Strings, execute};
use crate::arguments::{Gid, OsText, Uid, audit};
use crate::signal::delivery::{restore_caught_signals, restore_default};
use crate::sys::{Errno, Status, SysResult, Zeroed, c, descriptor, filled};
use crate::thread;

struct Child<'a> {
    executables: Strings,
    arguments: Strings,
    variables: Option<Strings>,
    directory: Option<OsText>,
    /// What become standard input, output and error. -1 leaves one as it is.
    streams: [i32; 3],
    parent_ends: [i32; 4],
    report_fd: i32,
    /// In ascending order.
    kept: Vec<i32>,
    closes_others: bool,
    restores_signals: bool,
    starts_session: bool,
    process_group: i32,
    groups: Option<Vec<u32>>,
    group: Option<Gid>,
    user: Option<Uid>,
    umask: i32,
    before_exec: Option<&'a Value>,
}

/// An error, and how far the child got, in the words that `subprocess` reads.
type Failure = (Errno, &'static str);

impl Child<'_> {
    fn connect_streams(&self) -> SysResult<()> {
        self.kept
            .iter()
            .filter(|&&fd| fd != self.report_fd)
            .try_for_each(|&fd| descriptor::set_inheritable(fd, true))?;
        self.parent_ends.iter().filter(|&&fd| fd != -1).try_for_each(|&fd| c::close(fd).check().map(drop))?;
        let mut streams = self.streams;
        for (target, source) in (0..).zip(&mut streams) {
            // It would be overwritten before its turn came.
            while (0..target).contains(source) {
                *source = descriptor::duplicate(*source)?;
            }
        }
        (0..).zip(streams).filter(|&(_, source)| source != -1).try_for_each(|(target, source)| {
            if source == target {
                descriptor::set_inheritable(source, true)
            } else {
                c::dup2(source, target).check().map(drop)
            }
        })
    }

    fn change_identity(&self) -> SysResult<()> {
        if self.umask >= 0 {
            c::umask(self.umask as u32);
        }
        if self.restores_signals {
            [libc::SIGPIPE, libc::SIGXFSZ].into_iter().for_each(restore_default);
        }
        self.starts_session.then(|| c::setsid().check()).transpose()?;
        (self.process_group >= 0).then(|| c::setpgid(0, self.process_group).check()).transpose()?;
        self.groups.as_deref().map(set_groups).transpose()?;
        self.group.map(|group| c::setregid(group.0, group.0).check()).transpose()?;
        self.user.map(|user| c::setreuid(user.0, user.0).check()).transpose().map(drop)
    }

    /// It returns only if it fails.
    fn become_program(&self, vm: &Vm) -> Result<(), Failure> {
        self.connect_streams().map_err(|errno| (errno, "noexec"))?;
        self.directory
            .as_ref()
            .map(|path| c::chdir(path.c()).check())
            .transpose()
            .map_err(|errno| (errno, "noexec:chdir"))?;
        self.change_identity().map_err(|errno| (errno, "noexec"))?;
        if self.before_exec.is_some_and(|function| vm.call(function, &[]).is_err()) {
            return Err((Errno(0), "Exception occurred in preexec_fn."));
        }
        if self.closes_others {
            let after_last = self.kept.iter().fold(3, |first, &kept| {
                descriptor::close_range(first, kept - 1);
                first.max(kept.saturating_add(1))
            });
            descriptor::close_range(after_last, i32::MAX);
        }
        // Of the places along PATH, the first that fails for a reason other than absence has the error to tell.
        let is_absence = |errno: Errno| matches!(errno.0, libc::ENOENT | libc::ENOTDIR);
        let errors = self.executables.iter().map(|path| execute(path, &self.arguments, self.variables.as_ref()));
        Err((errors.fold(Errno(libc::ENOENT), |first, next| if is_absence(first) { next } else { first }), ""))
    }

    fn run(&self, vm: &Vm) -> ! {
        if let Err((Errno(errno), stage)) = self.become_program(vm) {
            let mut report = std::io::Cursor::new([0; 80]);
            _ = write!(report, "{}:{errno:x}:{stage}", if errno == 0 { "SubprocessError" } else { "OSError" });
            _ = descriptor::write(self.report_fd, &report.get_ref()[..report.position() as usize]);
        }
        c::_exit(255)
    }

    /// Starts a child that borrows this process's memory until its exec, which saves copying the page tables.
    fn start_in_shared_memory(&self, vm: &Vm) -> SysResult<i32> {
        const STACK_SIZE: usize = 64 * 1024;
        extern "C" fn enter(start: *mut c_void) -> i32 {
            // SAFETY: the parent passed this very type, and is suspended until the exec.
            let &(child, vm, mask) = unsafe { &*start.cast::<(&Child, &Vm, &libc::sigset_t)>() };
            restore_caught_signals();
            c::pthread_sigmask(libc::SIG_SETMASK, mask, &mut Zeroed::zeroed());
            child.run(vm)
        }
        // A handler that ran in the child would change the parent's memory.
        let all = filled(|all| c::sigfillset(all))?;
        let mask = filled(|old| c::pthread_sigmask(libc::SIG_SETMASK, &all, old))?;
        let (mut stack, mut start) = (Vec::<u128>::with_capacity(STACK_SIZE / 16), (self, vm, &mask));
        let (top, flags) =
            (stack.spare_capacity_mut().as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD);
        // SAFETY: the child has a stack of its own, writes nowhere else, and is done with it when the call returns.
        let process = unsafe { libc::clone(enter, top.cast(), flags, (&raw mut start).cast()) }.check();
        c::pthread_sigmask(libc::SIG_SETMASK, &mask, &mut Zeroed::zeroed());
        process
    }

    /// The C library changes users by way of all the threads that it finds in memory.
    fn changes_user(&self) -> bool {
        self.user.is_some() || self.group.is_some() || self.groups.is_some()
    }
}

fn kept_descriptors(vm: &Vm, fds: &Tuple) -> PyResult<Vec<i32>> {
    let number = |fd: &Value| fd.as_int()?.small().and_then(|fd| i32::try_from(fd).ok()).filter(|&fd| fd >= 0);
    let fds = fds.items().iter().map(number).collect::<Option<Vec<_>>>();
    fds.filter(|fds| fds.is_sorted_by(|a, b| a < b)).ok_or_else(|| vm.value_error("bad value(s) in fds_to_keep"))
}

fn group_numbers(vm: &Vm, groups: &Value) -> PyResult<Vec<u32>> {
    let groups = groups.downcast::<List>().ok_or_else(|| vm.type_error("setgroups argument must be a list"))?;
    let number = |group: Value| {
        group.as_int().ok_or_else(|| vm.type_error("extra_groups must be integers"))?;
        vm.catch::<exc::OverflowError, _>(Gid::new(vm, &group))?
            .map(|group| group.0)
            .ok_or_else(|| vm.value_error("invalid group id"))
    };
    groups.iter().map(number).collect()
}

/// The fork and exec behind the `subprocess` module.
#[module("_posixsubprocess")]
pub mod module {
    /// Start a program, and return the child's number. If the exec fails, the child says why through `errpipe_write`.
    #[function]
    #[expect(clippy::too_many_arguments, reason = "Python's signature")]
    fn fork_exec(
        vm: &Vm,
        args: &Value,
        executable_list: &Value,
        close_fds: bool,
        pass_fds: &Tuple,
        cwd: &Value,
        env: &Value,
        p2cread: i32,
        p2cwrite: i32,
        c2pread: i32,
        c2pwrite: i32,
        errread: i32,
        errwrite: i32,
        errpipe_read: i32,
        errpipe_write: i32,
        restore_signals: bool,
        call_setsid: bool,
        pgid_to_set: i32,
        gid: &Value,
        extra_groups: &Value,
        uid: &Value,
        child_umask: i32,
        preexec_fn: &Value,
    ) -> PyResult<i32> {
        if !preexec_fn.is_none() && thread::is_finalizing(vm) {
            return Err(vm.raise::<exc::PythonFinalizationError>("preexec_fn not supported at interpreter shutdown"));
        } else if close_fds && errpipe_write < 3 {
            return Err(vm.value_error("errpipe_write must be >= 3"));
        }
        audit!(vm, "_posixsubprocess.fork_exec", executable_list, args, env)?;
        let child = Child {
            kept: kept_descriptors(vm, pass_fds)?,
            executables: Strings::of_sequence(vm, executable_list)?,
            arguments: Strings::of_sequence(vm, args.some().unwrap_or(vm.empty_tuple().as_value()))?,
            variables: env.some().map(|env| Strings::of_sequence(vm, env)).transpose()?,
            directory: cwd.some().map(|path| OsText::new(vm, path)).transpose()?,
            streams: [p2cread, c2pwrite, errwrite],
            parent_ends: [p2cwrite, c2pread, errread, errpipe_read],
            report_fd: errpipe_write,
            closes_others: close_fds,
            restores_signals: restore_signals,
            starts_session: call_setsid,
            process_group: pgid_to_set,
            groups: extra_groups.some().map(|groups| group_numbers(vm, groups)).transpose()?,
            group: gid.some().map(|group| Gid::new(vm, group)).transpose()?,
            user: uid.some().map(|user| Uid::new(vm, user)).transpose()?,
            umask: child_umask,
            before_exec: preexec_fn.some(),
        };
        let process = match child.before_exec {
            Some(_) => fork_interpreter(vm)?,
            None if !child.changes_user() => child.start_in_shared_memory(vm).or_raise(vm)?,
            // SAFETY: the child makes only calls that are safe after a fork, and never returns.
            None => unsafe { libc::fork() }.or_os_error(vm)?,
        };
        if process == 0 { child.run(vm) } else { Ok(process) }
    }
}
