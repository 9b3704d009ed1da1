//! Forking, signalling, waiting and exiting.

use keelback_builtins::struct_sequence;
use keelback_core::prelude::*;

use super::descriptors::open_terminal;
use crate::arguments::{OsText, audit};
use crate::resource::resource_usage;
use crate::signal::delivery::{forget_arrivals, signals};
use crate::signal::sender;
use crate::sys::{self, Status, SysResult, Zeroed, c, constants, filled};
use crate::thread;

struct_sequence! {
    /// What `waitid` says about a child.
    pub struct WaitIdResult = "posix.waitid_result" { si_pid, si_uid, si_signo, si_status, si_code }
}

struct_sequence! {
    /// The processor time of this process and of its children, and the time on a clock.
    pub struct TimesResult = "posix.times_result" { user, system, children_user, children_system, elapsed }
}

/// What `register_at_fork` has been given.
#[derive(Default)]
struct ForkHooks {
    before: List,
    in_child: List,
    in_parent: List,
}

fn run_hooks(vm: &Vm, hooks: impl IntoIterator<Item = Value>) {
    for hook in hooks {
        if let Err(raised) = vm.call(&hook, &[]) {
            raised.ignore(vm, "in atfork callback", Some(&hook));
        }
    }
}

/// Forks an interpreter that goes on running Python on both sides.
pub fn fork_interpreter(vm: &Vm) -> PyResult<i32> {
    let (hooks, imports) = (vm.state::<ForkHooks>(), vm.import("_imp")?);
    run_hooks(vm, hooks.before.to_vec().into_iter().rev());
    // The child must not inherit an import that another thread has left half done.
    vm.call_method(&imports, name!(vm, "acquire_lock"), &[])?;
    let mut result: SysResult<i32> = Ok(0);
    vm.around_fork(|| {
        // SAFETY: this thread holds the interpreter's lock, so no other is in the midst of changing its data.
        result = unsafe { libc::fork() }.check();
        result == Ok(0)
    });
    if result == Ok(0) {
        forget_arrivals();
        thread::after_fork_in_child(vm);
    }
    vm.call_method(&imports, name!(vm, "release_lock"), &[])?;
    run_hooks(vm, if result == Ok(0) { &hooks.in_child } else { &hooks.in_parent }.to_vec());
    result.or_raise(vm)
}

fn fork_with_checks(vm: &Vm, function: &str) -> PyResult<i32> {
    if thread::is_finalizing(vm) {
        return Err(vm.raise::<exc::PythonFinalizationError>("can't fork at interpreter shutdown"));
    }
    audit!(vm, &format!("os.{function}"))?;
    let child = fork_interpreter(vm)?;
    if child != 0 && thread::others_are_running(vm) {
        let danger = format!("use of {function}() may lead to deadlocks in the child.");
        let message = format!("This process (pid={}) is multi-threaded, {danger}", c::getpid());
        // The child exists whatever the filters say, and the caller needs its number.
        _ = vm.warn::<exc::DeprecationWarning>(&message, 1).map_err(|_| vm.take_exception());
    }
    Ok(child)
}

fn wait_for(vm: &Vm, process: i32, options: i32) -> PyResult<(i32, i32, libc::rusage)> {
    let (mut status, mut usage) = (0, libc::rusage::zeroed());
    Ok((sys::blocking(vm, || c::wait4(process, &mut status, options, &mut usage))?, status, usage))
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            WCONTINUED WNOHANG WUNTRACED WEXITED WNOWAIT WSTOPPED P_PID P_PGID P_ALL P_PIDFD CLD_EXITED CLD_KILLED
            CLD_DUMPED CLD_TRAPPED CLD_STOPPED CLD_CONTINUED
        );
        Ok(())
    }

    /// Copy this process. Return 0 in the child, and the child's number in the parent.
    #[function]
    fn fork(vm: &Vm) -> PyResult<i32> {
        fork_with_checks(vm, "fork")
    }

    /// Like `fork`, and the child has a new pseudo-terminal. Also return its master, or -1 in the child.
    #[function]
    fn forkpty(vm: &Vm) -> PyResult<(i32, i32)> {
        let (master, slave) = open_terminal().or_raise(vm)?;
        let child = fork_with_checks(vm, "forkpty");
        if !matches!(child, Ok(1..)) {
            c::close(master);
        }
        if !matches!(child, Ok(0)) {
            c::close(slave);
            return Ok((child?, master));
        }
        if c::login_tty(slave) == 0 { Ok((0, -1)) } else { c::_exit(1) }
    }

    /// Have functions called around each fork: `before` ones newest first, and the others oldest first.
    #[function("*, before=?, after_in_child=?, after_in_parent=?")]
    fn register_at_fork(
        vm: &Vm,
        before: Option<Value>,
        in_child: Option<Value>,
        in_parent: Option<Value>,
    ) -> PyResult<()> {
        let hooks = vm.state::<ForkHooks>();
        let kinds = [
            ("before", before, &hooks.before),
            ("after_in_child", in_child, &hooks.in_child),
            ("after_in_parent", in_parent, &hooks.in_parent),
        ];
        let given: Vec<_> = kinds.into_iter().filter_map(|(name, hook, list)| Some((name, hook?, list))).collect();
        if given.is_empty() {
            return Err(vm.type_error("At least one argument is required."));
        } else if let Some((name, hook, _)) = given.iter().find(|(_, hook, _)| !vm.is_callable(hook)) {
            return Err(vm.type_error(format!("'{name}' must be callable, not {}", vm.type_name(hook))));
        }
        given.into_iter().try_for_each(|(_, hook, list)| list.append(vm, hook))
    }

    /// End the process at once, with no cleaning up and no flushing.
    #[function("status")]
    fn _exit(status: i32) {
        c::_exit(status)
    }

    /// End the process at once with SIGABRT.
    #[function]
    fn abort() {
        std::process::abort()
    }

    /// Run a command in a shell, and return its wait status.
    #[function("command")]
    fn system(vm: &Vm, command: OsText) -> PyResult<i32> {
        audit!(vm, "os.system", command.0.as_bytes())?;
        Ok(vm.blocking(|| c::system(command.c())))
    }

    /// Send a signal to a process.
    #[function]
    fn kill(vm: &Vm, pid: i32, signal: i32) -> PyResult<()> {
        audit!(vm, "os.kill", pid, signal)?;
        c::kill(pid, signal).done(vm).and_then(|()| signals(vm))
    }

    /// Send a signal to a process group.
    #[function]
    fn killpg(vm: &Vm, pgid: i32, signal: i32) -> PyResult<()> {
        audit!(vm, "os.killpg", pgid, signal)?;
        c::killpg(pgid, signal).done(vm)
    }

    /// Wait for any child to end, and return its number and its wait status.
    #[function]
    fn wait(vm: &Vm) -> PyResult<(i32, i32)> {
        waitpid(vm, -1, 0)
    }

    /// Like `wait`, for a chosen child and with options such as WNOHANG.
    #[function]
    fn waitpid(vm: &Vm, pid: i32, options: i32) -> PyResult<(i32, i32)> {
        wait_for(vm, pid, options).map(|(child, status, _)| (child, status))
    }

    /// Like `wait`, with options. Also return the resources that the child used.
    #[function("options")]
    fn wait3(vm: &Vm, options: i32) -> PyResult<(i32, i32, Value)> {
        wait4(vm, -1, options)
    }

    /// Like `waitpid`. Also return the resources that the child used.
    #[function("pid, options")]
    fn wait4(vm: &Vm, pid: i32, options: i32) -> PyResult<(i32, i32, Value)> {
        wait_for(vm, pid, options).map(|(child, status, usage)| (child, status, resource_usage(vm, &usage)))
    }

    /// Wait for a change in the children that `idtype` and `id` select. With WNOHANG, return None if there is none.
    #[function]
    fn waitid(vm: &Vm, idtype: i32, id: i32, options: i32) -> PyResult<Option<Value>> {
        let info = sys::blocking(vm, || filled(|info| c::waitid(idtype, id, info, options)))?;
        let (child, user, status) = sender(&info);
        let rest = [info.si_signo, status, info.si_code].map(Value::small);
        Ok((child != 0)
            .then(|| WaitIdResult::make(vm, [Value::small(child), user.into_value(vm)].into_iter().chain(rest))))
    }

    /// Return the exit code in a wait status, or minus the signal that ended the process.
    #[function("status")]
    fn waitstatus_to_exitcode(vm: &Vm, status: i32) -> PyResult<i32> {
        if libc::WIFEXITED(status) {
            Ok(libc::WEXITSTATUS(status))
        } else if libc::WIFSIGNALED(status) {
            Ok(-libc::WTERMSIG(status))
        } else if libc::WIFSTOPPED(status) {
            Err(vm.value_error(format!("process stopped by delivery of signal {}", libc::WSTOPSIG(status))))
        } else {
            Err(vm.value_error(format!("unknown wait status: {}", status as u32)))
        }
    }

    /// Tell whether the process dumped core.
    #[function(name = "WCOREDUMP")]
    fn dumped_core(status: i32) -> bool {
        libc::WCOREDUMP(status)
    }

    /// Tell whether the process went on after a stop.
    #[function("status", name = "WIFCONTINUED")]
    fn was_continued(status: i32) -> bool {
        libc::WIFCONTINUED(status)
    }

    /// Tell whether the process was stopped.
    #[function("status", name = "WIFSTOPPED")]
    fn was_stopped(status: i32) -> bool {
        libc::WIFSTOPPED(status)
    }

    /// Tell whether a signal ended the process.
    #[function("status", name = "WIFSIGNALED")]
    fn was_killed(status: i32) -> bool {
        libc::WIFSIGNALED(status)
    }

    /// Tell whether the process ended of its own accord.
    #[function("status", name = "WIFEXITED")]
    fn exited(status: i32) -> bool {
        libc::WIFEXITED(status)
    }

    /// Return the process's exit code.
    #[function("status", name = "WEXITSTATUS")]
    fn exit_code(status: i32) -> i32 {
        libc::WEXITSTATUS(status)
    }

    /// Return the signal that ended the process.
    #[function("status", name = "WTERMSIG")]
    fn killing_signal(status: i32) -> i32 {
        libc::WTERMSIG(status)
    }

    /// Return the signal that stopped the process.
    #[function("status", name = "WSTOPSIG")]
    fn stopping_signal(status: i32) -> i32 {
        libc::WSTOPSIG(status)
    }

    /// Return the seconds of processor time that this process and its children have used, and those on a clock.
    #[function]
    fn times(vm: &Vm) -> PyResult {
        let mut used = libc::tms::zeroed();
        let elapsed = c::times(&mut used).or_os_error(vm)?;
        let ticks = [used.tms_utime, used.tms_stime, used.tms_cutime, used.tms_cstime, elapsed];
        Ok(TimesResult::make(vm, ticks.map(|ticks| vm.float(ticks as f64 / c::sysconf(libc::_SC_CLK_TCK) as f64))))
    }

    /// Return a descriptor that stands for a process, and becomes readable when it ends.
    #[function("pid, flags=0")]
    fn pidfd_open(vm: &Vm, pid: i32, flags: i32) -> PyResult<i64> {
        // SAFETY: the arguments are numbers.
        unsafe { libc::syscall(libc::SYS_pidfd_open, pid, flags) }.or_os_error(vm)
    }
}
