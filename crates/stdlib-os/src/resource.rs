//! `resource`: what a process has used, and what it may use.

use keelback_builtins::struct_sequence;
use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{Unsigned, audit};
use crate::clock::timeval_seconds;
use crate::sys::{Errno, c, constants, filled};

struct_sequence! {
    /// The resources that a process has used.
    pub struct Usage = "resource.struct_rusage" {
        ru_utime, ru_stime, ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock,
        ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw
    }
}

const RESOURCE_COUNT: i32 = 16;

pub fn resource_usage(vm: &Vm, usage: &libc::rusage) -> Value {
    let memory = [
        usage.ru_maxrss,
        usage.ru_ixrss,
        usage.ru_idrss,
        usage.ru_isrss,
        usage.ru_minflt,
        usage.ru_majflt,
        usage.ru_nswap,
    ];
    let traffic = [usage.ru_inblock, usage.ru_oublock, usage.ru_msgsnd, usage.ru_msgrcv, usage.ru_nsignals];
    let counts = memory.into_iter().chain(traffic).chain([usage.ru_nvcsw, usage.ru_nivcsw]).map(|count| vm.int(count));
    Usage::make(
        vm,
        [usage.ru_utime, usage.ru_stime].map(|time| vm.float(timeval_seconds(time))).into_iter().chain(counts),
    )
}

fn parse_limits(vm: &Vm, limits: &Value) -> PyResult<libc::rlimit> {
    let [soft, hard] = &vm.collect(limits)?[..] else { return Err(vm.value_error("expected a tuple of 2 integers")) };
    let number = |limit| {
        Ok(if vm.index(limit)?.is(&Value::small(-1)) { libc::RLIM_INFINITY } else { Unsigned::new(vm, limit)?.0 })
    };
    Ok(libc::rlimit { rlim_cur: number(soft)?, rlim_max: number(hard)? })
}

/// Gives the old limits, and sets new ones if there are any. `refuse` words the system's error.
fn exchange(
    vm: &Vm,
    process: i32,
    resource: i32,
    new: Option<&Value>,
    refuse: fn(&Vm, Errno) -> Raised,
) -> PyResult<(i128, i128)> {
    if !(0..RESOURCE_COUNT).contains(&resource) {
        return Err(vm.value_error("invalid resource specified"));
    }
    let new = new.map(|limits| parse_limits(vm, limits)).transpose()?;
    let old = filled(|old| c::prlimit(process, resource, new.as_ref(), old)).map_err(|errno| match errno.0 {
        libc::EINVAL => vm.value_error("current limit exceeds maximum limit"),
        _ => refuse(vm, errno),
    })?;
    Ok([old.rlim_cur, old.rlim_max].map(|limit| if limit == libc::RLIM_INFINITY { -1 } else { limit.into() }).into())
}

/// The resources that a process has used, and the limits on them.
#[module("resource", classes = [Usage])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_NOFILE RLIMIT_AS RLIMIT_RSS RLIMIT_NPROC
            RLIMIT_MEMLOCK RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_RTPRIO RLIMIT_RTTIME RLIMIT_SIGPENDING RUSAGE_SELF
            RUSAGE_CHILDREN RUSAGE_THREAD RLIM_INFINITY
        );
        dict.define(vm, "RLIMIT_OFILE", libc::RLIMIT_NOFILE);
        dict.define(vm, "error", vm.class::<exc::OSError>());
        Ok(())
    }

    /// Return the resources used by this process, this thread or the children that have ended.
    #[function]
    fn getrusage(vm: &Vm, who: i32) -> PyResult {
        let usage = filled(|usage| c::getrusage(who, usage)).map_err(|_| vm.value_error("invalid who parameter"))?;
        Ok(resource_usage(vm, &usage))
    }

    /// Return the soft and the hard limit on a resource.
    #[function]
    fn getrlimit(vm: &Vm, resource: i32) -> PyResult<(i128, i128)> {
        exchange(vm, 0, resource, None, |vm, errno| errno.raise(vm))
    }

    /// Set the soft and the hard limit on a resource.
    #[function]
    fn setrlimit(vm: &Vm, resource: i32, limits: &Value) -> PyResult<()> {
        audit!(vm, "resource.setrlimit", resource, limits)?;
        exchange(vm, 0, resource, Some(limits), |vm, _| vm.value_error("not allowed to raise maximum limit")).map(drop)
    }

    /// Return any process's limits on a resource, and set new ones if they are given.
    #[function("pid, resource, limits=None, /")]
    fn prlimit(vm: &Vm, pid: i32, resource: i32, limits: Option<&Value>) -> PyResult<(i128, i128)> {
        audit!(vm, "resource.prlimit", pid, resource, limits)?;
        exchange(vm, pid, resource, limits, |vm, errno| errno.raise(vm))
    }

    /// Return the bytes in a page of memory.
    #[function]
    fn getpagesize() -> i64 {
        c::sysconf(libc::_SC_PAGESIZE)
    }
}
