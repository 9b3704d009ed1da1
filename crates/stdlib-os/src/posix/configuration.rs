//! The limits and options that the system reports by name.

use keelback_core::prelude::*;

use super::scheduling::unless_errno_changes;
use crate::arguments::{Fileno, PathOrFd, file_name};
use crate::sys::{self, c};

type Names = &'static [(&'static str, i32)];

macro_rules! names {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const PATH_NAMES: Names = names!(
    _PC_ALLOC_SIZE_MIN _PC_ASYNC_IO _PC_CHOWN_RESTRICTED _PC_FILESIZEBITS _PC_LINK_MAX _PC_MAX_CANON _PC_MAX_INPUT
    _PC_NAME_MAX _PC_NO_TRUNC _PC_PATH_MAX _PC_PIPE_BUF _PC_PRIO_IO _PC_REC_INCR_XFER_SIZE _PC_REC_MAX_XFER_SIZE
    _PC_REC_MIN_XFER_SIZE _PC_REC_XFER_ALIGN _PC_SOCK_MAXBUF _PC_SYMLINK_MAX _PC_SYNC_IO _PC_VDISABLE
);

const TEXT_NAMES: Names =
    &[("_CS_PATH", libc::_CS_PATH), ("_CS_GNU_LIBC_VERSION", 2), ("_CS_GNU_LIBPTHREAD_VERSION", 3)];

const SYSTEM_NAMES: Names = names!(
    _SC_2_CHAR_TERM _SC_2_C_BIND _SC_2_C_DEV _SC_2_FORT_DEV _SC_2_FORT_RUN _SC_2_LOCALEDEF _SC_2_SW_DEV _SC_2_UPE
    _SC_2_VERSION _SC_AIO_LISTIO_MAX _SC_AIO_MAX _SC_AIO_PRIO_DELTA_MAX _SC_ARG_MAX _SC_ASYNCHRONOUS_IO _SC_ATEXIT_MAX
    _SC_AVPHYS_PAGES _SC_BC_BASE_MAX _SC_BC_DIM_MAX _SC_BC_SCALE_MAX _SC_BC_STRING_MAX _SC_CHILD_MAX _SC_CLK_TCK
    _SC_COLL_WEIGHTS_MAX _SC_DELAYTIMER_MAX _SC_EXPR_NEST_MAX _SC_FSYNC _SC_GETGR_R_SIZE_MAX _SC_GETPW_R_SIZE_MAX
    _SC_HOST_NAME_MAX _SC_IOV_MAX _SC_JOB_CONTROL _SC_LINE_MAX _SC_LOGIN_NAME_MAX _SC_MAPPED_FILES _SC_MEMLOCK
    _SC_MEMLOCK_RANGE _SC_MEMORY_PROTECTION _SC_MESSAGE_PASSING _SC_MQ_OPEN_MAX _SC_MQ_PRIO_MAX _SC_NGROUPS_MAX
    _SC_NPROCESSORS_CONF _SC_NPROCESSORS_ONLN _SC_NZERO _SC_OPEN_MAX _SC_PAGESIZE _SC_PAGE_SIZE _SC_PASS_MAX
    _SC_PHYS_PAGES _SC_PRIORITIZED_IO _SC_PRIORITY_SCHEDULING _SC_REALTIME_SIGNALS _SC_RE_DUP_MAX _SC_RTSIG_MAX
    _SC_SAVED_IDS _SC_SEMAPHORES _SC_SEM_NSEMS_MAX _SC_SEM_VALUE_MAX _SC_SHARED_MEMORY_OBJECTS _SC_SIGQUEUE_MAX
    _SC_STREAM_MAX _SC_SYNCHRONIZED_IO _SC_THREADS _SC_THREAD_ATTR_STACKADDR _SC_THREAD_ATTR_STACKSIZE
    _SC_THREAD_DESTRUCTOR_ITERATIONS _SC_THREAD_KEYS_MAX _SC_THREAD_PRIORITY_SCHEDULING _SC_THREAD_PRIO_INHERIT
    _SC_THREAD_PRIO_PROTECT _SC_THREAD_PROCESS_SHARED _SC_THREAD_SAFE_FUNCTIONS _SC_THREAD_STACK_MIN
    _SC_THREAD_THREADS_MAX _SC_TIMERS _SC_TIMER_MAX _SC_TTY_NAME_MAX _SC_TZNAME_MAX _SC_UIO_MAXIOV _SC_VERSION
    _SC_XOPEN_CRYPT _SC_XOPEN_ENH_I18N _SC_XOPEN_LEGACY _SC_XOPEN_REALTIME _SC_XOPEN_REALTIME_THREADS _SC_XOPEN_SHM
    _SC_XOPEN_UNIX _SC_XOPEN_VERSION _SC_XOPEN_XCU_VERSION
);

fn number_for(vm: &Vm, names: Names, name: &Value) -> PyResult<i32> {
    match name.downcast::<Str>() {
        Some(text) => {
            (names.iter().find(|(known, _)| &known.as_bytes()[1..] == text.as_bytes()).map(|&(_, number)| number))
                .ok_or_else(|| vm.value_error("unrecognized configuration name"))
        }
        None if vm.has_slot(name, Slot::Index) => vm.to_i32(name),
        None => Err(vm.type_error("configuration names must be strings or integers")),
    }
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn tables(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        for (name, names) in
            [("pathconf_names", PATH_NAMES), ("confstr_names", TEXT_NAMES), ("sysconf_names", SYSTEM_NAMES)]
        {
            let table = vm.new_dict();
            names.iter().for_each(|&(name, number)| table.define(vm, &name[1..], number));
            dict.define(vm, name, table);
        }
        Ok(())
    }

    /// Return one of the system's limits or options, or -1 if it has no such limit.
    #[function]
    fn sysconf(vm: &Vm, name: &Value) -> PyResult<i64> {
        let name = number_for(vm, SYSTEM_NAMES, name)?;
        Some(c::sysconf(name))
            .filter(|&value| value != -1)
            .map_or_else(|| unless_errno_changes(vm, || c::sysconf(name)), Ok)
    }

    /// Return one of the limits for a path or a descriptor, or -1 if it has no such limit.
    #[function("path, name")]
    fn pathconf(vm: &Vm, path: PathOrFd, name: &Value) -> PyResult<i64> {
        let name = number_for(vm, PATH_NAMES, name)?;
        path.call(vm, |text| {
            sys::Errno::clear();
            let limit = path.fd.map_or_else(|| c::pathconf(text, name), |fd| c::fpathconf(fd, name));
            sys::Errno::returned(if limit == -1 { sys::Errno::last().0 } else { 0 }).map(|()| limit)
        })
    }

    /// Like `pathconf`, for an open file.
    #[function]
    fn fpathconf(vm: &Vm, fd: Fileno, name: &Value) -> PyResult<i64> {
        let name = number_for(vm, PATH_NAMES, name)?;
        unless_errno_changes(vm, || c::fpathconf(fd.0, name))
    }

    /// Return one of the system's settings that are text, or None if it is not set.
    #[function]
    fn confstr(vm: &Vm, name: &Value) -> PyResult<Option<Value>> {
        let name = number_for(vm, TEXT_NAMES, name)?;
        // SAFETY: the pointer and the length are those of a slice.
        let read = |buffer: &mut [u8]| unsafe { libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len()) };
        let mut text = vec![0; unless_errno_changes(vm, || read(&mut []))?];
        Ok((read(&mut text) > 0).then(|| file_name(vm, sys::until_nul(&text), false)))
    }
}
