//! Environment variables, and facts about the system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use keelback_builtins::struct_sequence;
use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{OsText, audit, file_name, zeros};
use crate::sys::{self, Errno, Status, SysResult, Text, c, field_text, filled};

struct_sequence! {
    /// The names of the system and of the machine.
    pub struct UnameResult = "posix.uname_result" { sysname, nodename, release, version, machine }
}

fn random_bytes(buffer: &mut [u8], flags: i32) -> SysResult<usize> {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::getrandom(buffer.as_mut_ptr().cast(), buffer.len(), flags as u32) }.check()
}

fn variable_name<'a>(vm: &Vm, name: &'a OsText) -> PyResult<&'a OsStr> {
    let name = name.0.as_bytes();
    if name.is_empty() || name.contains(&b'=') {
        Err(Errno(libc::EINVAL).raise(vm))
    } else {
        Ok(OsStr::from_bytes(name))
    }
}

#[functions("posix")]
pub mod functions {
    /// Return the process's environment variables, as a dict of bytes.
    #[function]
    pub fn _create_environ(vm: &Vm) -> PyResult<Ref<Dict>> {
        let variables = vm.new_dict();
        for (name, value) in std::env::vars_os() {
            let name = name.as_bytes().into_value(vm);
            if !variables.contains(vm, &name)? {
                variables.set(vm, &name, value.as_bytes().into_value(vm))?;
            }
        }
        Ok(variables)
    }

    /// Set an environment variable of this process. `os.environ` does not see the change.
    #[function]
    fn putenv(vm: &Vm, name: OsText, value: OsText) -> PyResult<()> {
        if name.0.as_bytes().contains(&b'=') {
            return Err(vm.value_error("illegal environment variable name"));
        }
        audit!(vm, "os.putenv", name.0.as_bytes(), value.0.as_bytes())?;
        // SAFETY: as in CPython, no C code may read the environment in another thread meanwhile. Rust code takes a lock.
        unsafe { std::env::set_var(variable_name(vm, &name)?, OsStr::from_bytes(value.0.as_bytes())) };
        Ok(())
    }

    /// Remove an environment variable of this process. `os.environ` does not see the change.
    #[function]
    fn unsetenv(vm: &Vm, name: OsText) -> PyResult<()> {
        audit!(vm, "os.unsetenv", name.0.as_bytes())?;
        // SAFETY: as in `putenv`.
        unsafe { std::env::remove_var(variable_name(vm, &name)?) };
        Ok(())
    }

    /// Return the message for an error's number.
    #[function]
    fn strerror(code: i32) -> Text<'static> {
        c::strerror(code)
    }

    /// Return the names of the system and of the machine.
    #[function]
    fn uname(vm: &Vm) -> PyResult {
        let names = filled(|names| c::uname(names)).or_raise(vm)?;
        let fields = [names.sysname, names.nodename, names.release, names.version, names.machine];
        Ok(UnameResult::make(vm, fields.map(|field| file_name(vm, &field_text(&field), false))))
    }

    /// Return the number of processors, or None if it is unknown.
    #[function]
    fn cpu_count(vm: &Vm) -> PyResult<Option<i64>> {
        let chosen = vm.sys_attr(name!(vm, "_get_cpu_count_config")).map(|get| vm.call(&get, &[])).transpose()?;
        let chosen = chosen.and_then(|count| count.as_small_int()).filter(|&count| count > 0);
        Ok(chosen.or(Some(c::sysconf(libc::_SC_NPROCESSORS_ONLN))).filter(|&count| count > 0))
    }

    /// Return how many processes wanted to run, averaged over the last 1, 5 and 15 minutes.
    #[function]
    fn getloadavg(vm: &Vm) -> PyResult<(f64, f64, f64)> {
        let mut loads = [0.0; 3];
        // SAFETY: the array has room for three.
        let count = unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) };
        if count == 3 { Ok(loads.into()) } else { Err(vm.raise::<exc::OSError>("Load averages are unobtainable")) }
    }

    /// Return random bytes that are fit for cryptography.
    #[function]
    fn urandom(vm: &Vm, size: isize) -> PyResult<Vec<u8>> {
        let size = usize::try_from(size).map_err(|_| vm.value_error("negative argument not allowed"))?;
        let (mut bytes, mut done) = (zeros(vm, size)?, 0);
        while done < size {
            done += sys::blocking(vm, || random_bytes(&mut bytes[done..], 0))?;
        }
        Ok(bytes)
    }

    /// Return up to `size` random bytes from the kernel.
    #[function("size, flags=0")]
    fn getrandom(vm: &Vm, size: isize, flags: i32) -> PyResult<Vec<u8>> {
        let mut bytes = zeros(vm, usize::try_from(size).map_err(|_| Errno(libc::EINVAL).raise(vm))?)?;
        let count = sys::blocking(vm, || random_bytes(&mut bytes, flags))?;
        bytes.truncate(count);
        Ok(bytes)
    }
}
