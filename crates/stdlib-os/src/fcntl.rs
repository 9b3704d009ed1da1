//! `fcntl`: raw control of descriptors, and file locks.

use keelback_builtins::text::buffer::{Data, WritableBuffer, has_buffer};
use keelback_core::prelude::*;

use crate::arguments::{Fileno, audit, fill};
use crate::sys::{self, Zeroed, c, constants, define_all};

const LONGEST_ARGUMENT: usize = 1024;

/// Makes a call whose argument is a number, or else bytes that the call may change.
///
/// The kernel cannot know how long a buffer is, so it gets a copy with room to spare, and an overrun is an error.
fn control(vm: &Vm, function: &str, argument: &Value, mutates: bool, call: impl Fn(usize) -> i32 + Sync) -> PyResult {
    const GUARD: u8 = 0xfa;
    /// The size field of an ioctl's request has 14 bits.
    const SPARE: usize = 1 << 14;
    if vm.has_slot(argument, Slot::Index) {
        let number = vm.to_i64(argument, "long")? as usize;
        return sys::blocking(vm, || call(number)).map(Value::small);
    }
    let mut buffer = match argument.downcast::<Str>() {
        Some(text) => text.to_utf8(vm)?.as_bytes().to_vec(),
        None if has_buffer(vm, argument) => Data::of(vm, argument)?.to_vec(),
        None => {
            let (kinds, got) = ("an integer, a bytes-like object, or a string", vm.qualified_type_name(argument));
            return Err(vm.type_error(format!("{function}() argument 3 must be {kinds}, not {got}")));
        }
    };
    let target = if mutates && !argument.is_a::<Str>() {
        vm.catch::<exc::BufferError, _>(WritableBuffer::new(vm, argument))?
    } else {
        None
    };
    let length = buffer.len();
    if target.is_none() && length > LONGEST_ARGUMENT {
        return Err(vm.value_error(format!("{function} argument 3 is too long")));
    }
    buffer.push(0);
    buffer.resize(length + SPARE, GUARD);
    let result = sys::blocking(vm, || call(buffer.as_mut_ptr() as usize))?;
    if buffer[length] != 0 || buffer[length + 1..][..8] != [GUARD; 8] {
        return Err(vm.system_error(format!("Possible stack corruption in {function}() due to buffer overflow. Provide an argument of sufficient size as determined by the operation.")));
    }
    let Some(target) = target else { return Ok(buffer[..length].into_value(vm)) };
    fill(&target, &buffer);
    Ok(Value::small(result))
}

/// What the `libc` crate does not name.
const OTHER_CONSTANTS: &[(&str, i64)] = &[
    ("LOCK_MAND", 32),
    ("LOCK_READ", 64),
    ("LOCK_WRITE", 128),
    ("LOCK_RW", 192),
    ("F_GETLK64", 5),
    ("F_SETLK64", 6),
    ("F_SETLKW64", 7),
    ("F_SETSIG", 10),
    ("F_GETSIG", 11),
    ("F_SETOWN_EX", 15),
    ("F_GETOWN_EX", 16),
    ("F_OWNER_TID", 0),
    ("F_OWNER_PID", 1),
    ("F_OWNER_PGRP", 2),
    ("F_EXLCK", 4),
    ("F_SHLCK", 8),
    ("FASYNC", 0x2000),
    ("DN_ACCESS", 1),
    ("DN_MODIFY", 2),
    ("DN_CREATE", 4),
    ("DN_DELETE", 8),
    ("DN_RENAME", 16),
    ("DN_ATTRIB", 32),
    ("DN_MULTISHOT", 1 << 31),
];

/// The `fcntl` and `ioctl` system calls, and file locks.
#[module("fcntl")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            LOCK_SH LOCK_EX LOCK_NB LOCK_UN F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW
            F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_GETOWN F_SETOWN F_RDLCK F_WRLCK F_UNLCK F_SETLEASE F_GETLEASE F_NOTIFY
            F_SETPIPE_SZ F_GETPIPE_SZ F_ADD_SEALS F_GET_SEALS F_SEAL_SEAL F_SEAL_SHRINK F_SEAL_GROW F_SEAL_WRITE FICLONE
            FICLONERANGE FD_CLOEXEC
        );
        define_all(vm, dict, OTHER_CONSTANTS);
        Ok(())
    }

    /// Run a command on a descriptor. Return its result, or if `arg` is bytes, what the command left in a copy of them.
    #[function("fd, cmd, arg=0, /")]
    fn fcntl(vm: &Vm, fd: Fileno, cmd: i32, arg: &Value) -> PyResult {
        audit!(vm, "fcntl.fcntl", fd.0, cmd, arg)?;
        // SAFETY: a buffer has room for any command. A program that passes an address as a number asks for what it gets.
        control(vm, "fcntl", arg, false, |argument| unsafe { libc::fcntl(fd.0, cmd, argument) })
    }

    /// Like `fcntl`, for a device's request. With `mutate_flag`, a writable `arg` is changed and the result returned.
    #[function("fd, request, arg=0, mutate_flag=True, /")]
    fn ioctl(vm: &Vm, fd: Fileno, request: i64, arg: &Value, mutate_flag: bool) -> PyResult {
        audit!(vm, "fcntl.ioctl", fd.0, request, arg)?;
        // SAFETY: as in `fcntl`.
        control(vm, "ioctl", arg, mutate_flag, |argument| unsafe { libc::ioctl(fd.0, request as _, argument) })
    }

    /// Lock or unlock a whole file.
    #[function]
    fn flock(vm: &Vm, fd: Fileno, operation: i32) -> PyResult<()> {
        audit!(vm, "fcntl.flock", fd.0, operation)?;
        sys::blocking(vm, || c::flock(fd.0, operation)).map(drop)
    }

    /// Lock or unlock `len` bytes of a file, or with 0 all from `start` on. `cmd` is as for `flock`.
    #[function("fd, cmd, len=0, start=0, whence=0, /")]
    fn lockf(vm: &Vm, fd: Fileno, cmd: i32, len: i64, start: i64, whence: i32) -> PyResult<()> {
        audit!(vm, "fcntl.lockf", fd.0, cmd, len, start, whence)?;
        let kind = match cmd {
            libc::LOCK_UN => libc::F_UNLCK,
            _ if cmd & libc::LOCK_SH != 0 => libc::F_RDLCK,
            _ if cmd & libc::LOCK_EX != 0 => libc::F_WRLCK,
            _ => return Err(vm.value_error("unrecognized lockf argument")),
        };
        let lock = libc::flock {
            l_type: kind as i16,
            l_whence: whence as i16,
            l_start: start,
            l_len: len,
            ..Zeroed::zeroed()
        };
        let command = if cmd & libc::LOCK_NB == 0 { libc::F_SETLKW } else { libc::F_SETLK };
        // SAFETY: both commands read an `flock`.
        sys::blocking(vm, || unsafe { libc::fcntl(fd.0, command, &raw const lock) }).map(drop)
    }
}
