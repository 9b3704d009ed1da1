//! Running another program: in place of this one, or in a new process.

use std::ffi::{CString, c_char};
use std::ptr;

use keelback_core::ToException;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use super::scheduling::Priority;
use crate::arguments::{OsText, Path, PathOrFd, audit};
use crate::signal::SignalSet;
use crate::sys::{Errno, SysResult, Text, Zeroed};

/// C strings, and the null-terminated array that points to them.
pub struct Strings {
    texts: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(texts: Vec<CString>) -> Self {
        Self { pointers: texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect(), texts }
    }

    pub fn of_sequence(vm: &Vm, sequence: &Value) -> PyResult<Self> {
        vm.collect(sequence)?.iter().map(|item| Ok(OsText::new(vm, item)?.0)).collect::<PyResult<_>>().map(Self::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = Text<'_>> {
        self.texts.iter().map(|text| Text::new(text))
    }

    fn arguments(vm: &Vm, argv: &Value, [not_sequence, empty, unnamed]: [&str; 3]) -> PyResult<Self> {
        if !argv.is_a::<List>() && !argv.is_a::<Tuple>() {
            return Err(vm.type_error(not_sequence));
        }
        let arguments = Self::of_sequence(vm, argv)?;
        match arguments.texts.first() {
            None => Err(vm.value_error(empty)),
            Some(name) if name.is_empty() => Err(vm.value_error(unnamed)),
            _ => Ok(arguments),
        }
    }

    fn environment(vm: &Vm, mapping: &Value, not_mapping: &str) -> PyResult<Self> {
        if !vm.has_slot(mapping, Slot::GetItem) {
            return Err(vm.type_error(not_mapping));
        }
        let (names, values) =
            (vm.mapping_list(mapping, name!(vm, "keys"))?, vm.mapping_list(mapping, name!(vm, "values"))?);
        let variable = |(name, value)| {
            let (name, value) = (OsText::new(vm, name)?.0.into_bytes(), OsText::new(vm, value)?.0.into_bytes());
            if name.get(1..).is_none_or(|rest| rest.contains(&b'=')) {
                return Err(vm.value_error("illegal environment variable name"));
            }
            Ok(CString::new([name, value].join(&b'=')).unwrap_or_default())
        };
        names.iter().zip(&values).map(variable).collect::<PyResult<_>>().map(Self::new)
    }
}

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

fn environment_pointer(variables: Option<&Strings>) -> *const *const c_char {
    // SAFETY: it is only copied, under the interpreter's lock or in a child with one thread.
    variables.map_or(unsafe { environ }, |variables| variables.pointers.as_ptr())
}

/// Replaces this program, or says why it could not. It allocates nothing, so a forked child may call it.
pub fn execute(path: Text, arguments: &Strings, variables: Option<&Strings>) -> Errno {
    // SAFETY: the path is a C string, and both arrays hold C strings and end with null.
    unsafe { libc::execve(path.as_pointer(), arguments.pointers.as_ptr(), environment_pointer(variables)) };
    Errno::last()
}

/// What `posix_spawn` does between the fork and the exec. Zeros are how the C library starts both structures.
struct Preparations {
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
}

impl Drop for Preparations {
    fn drop(&mut self) {
        // SAFETY: the list is valid, and is not used again.
        unsafe { libc::posix_spawn_file_actions_destroy(&mut self.actions) };
    }
}

const OPEN: i64 = 0;
const CLOSE: i64 = 1;
const DUP2: i64 = 2;

impl Preparations {
    fn add_action(&mut self, vm: &Vm, action: &Value) -> PyResult<()> {
        let Some([tag, operands @ ..]) = action.downcast::<Tuple>().map(|action| action.items()) else {
            return Err(vm.type_error("Each file_actions element must be a non-empty tuple"));
        };
        let (list, number) = (&raw mut self.actions, |value| vm.to_i32(value));
        // SAFETY: the list is valid, and it copies the path.
        let code = unsafe {
            match (vm.to_i64(tag, "long")?, operands) {
                (OPEN, [fd, path, flags, mode]) => {
                    let (path, flags, mode) = (OsText::new(vm, path)?, number(flags)?, number(mode)? as u32);
                    libc::posix_spawn_file_actions_addopen(list, number(fd)?, path.0.as_ptr(), flags, mode)
                }
                (CLOSE, [fd]) => libc::posix_spawn_file_actions_addclose(list, number(fd)?),
                (DUP2, [fd, new_fd]) => libc::posix_spawn_file_actions_adddup2(list, number(fd)?, number(new_fd)?),
                (OPEN, _) => return Err(vm.type_error("An open file_action tuple must have 5 elements")),
                (CLOSE, _) => return Err(vm.type_error("A close file_action tuple must have 2 elements")),
                (DUP2, _) => return Err(vm.type_error("A dup2 file_action tuple must have 3 elements")),
                _ => return Err(vm.type_error("Unknown file_actions identifier")),
            }
        };
        Errno::returned(code).or_raise(vm)
    }

    /// Applies one keyword argument, and gives the flag that turns it on.
    fn set_option(&mut self, vm: &Vm, function: &str, name: &Str, value: &Value) -> PyResult<i32> {
        let (attributes, signals) = (&raw mut self.attributes, || SignalSet::from_arg(vm, value, Parameter::UNNAMED));
        let flag_if_true = |flag: i32| Ok(if vm.is_true(value)? { flag } else { 0 });
        // SAFETY: the attributes are valid, and copy what they are given.
        let (code, flag) = unsafe {
            match name.as_bytes() {
                b"file_actions" | b"setpgroup" | b"scheduler" if value.is_none() => (0, 0),
                b"file_actions" if !vm.is_iterable(value) => {
                    return Err(vm.type_error("file_actions must be a sequence or None"));
                }
                b"file_actions" => {
                    return vm.collect(value)?.iter().try_for_each(|action| self.add_action(vm, action)).map(|()| 0);
                }
                b"resetids" => return flag_if_true(libc::POSIX_SPAWN_RESETIDS),
                b"setsid" => return flag_if_true(libc::POSIX_SPAWN_SETSID.into()),
                b"setpgroup" => {
                    (libc::posix_spawnattr_setpgroup(attributes, vm.to_i32(value)?), libc::POSIX_SPAWN_SETPGROUP)
                }
                b"setsigmask" => {
                    (libc::posix_spawnattr_setsigmask(attributes, &signals()?.0), libc::POSIX_SPAWN_SETSIGMASK)
                }
                b"setsigdef" => {
                    (libc::posix_spawnattr_setsigdefault(attributes, &signals()?.0), libc::POSIX_SPAWN_SETSIGDEF)
                }
                b"scheduler" => return self.set_scheduler(vm, function, value),
                _ => return Err(vm.type_error(format!("{function}() got an unexpected keyword argument '{name}'"))),
            }
        };
        Errno::returned(code).or_raise(vm).map(|()| flag)
    }

    fn set_scheduler(&mut self, vm: &Vm, function: &str, value: &Value) -> PyResult<i32> {
        let pair = value
            .downcast::<Tuple>()
            .ok_or_else(|| vm.type_error(format!("{function}: scheduler must be a tuple or None")))?;
        let [policy, priority] = pair.items() else {
            return Err(vm.type_error(format!("{function}: scheduler tuple must have two elements")));
        };
        let priority = Priority::from_arg(vm, priority, Parameter::UNNAMED)?;
        // SAFETY: the attributes are valid, and copy what they are given.
        Errno::returned(unsafe { libc::posix_spawnattr_setschedparam(&mut self.attributes, &priority.0) })
            .or_raise(vm)?;
        let Some(policy) = policy.some() else { return Ok(libc::POSIX_SPAWN_SETSCHEDPARAM) };
        // SAFETY: as above.
        Errno::returned(unsafe { libc::posix_spawnattr_setschedpolicy(&mut self.attributes, vm.to_i32(policy)?) })
            .or_raise(vm)?;
        Ok(libc::POSIX_SPAWN_SETSCHEDPARAM | libc::POSIX_SPAWN_SETSCHEDULER)
    }

    fn spawn(
        &mut self,
        flags: i32,
        searches: bool,
        path: Text,
        arguments: &Strings,
        variables: Option<&Strings>,
    ) -> SysResult<i32> {
        let (mut child, spawn) = (0, if searches { libc::posix_spawnp } else { libc::posix_spawn });
        let (arguments, variables) = (arguments.pointers.as_ptr().cast(), environment_pointer(variables).cast());
        // SAFETY: the structures are valid, the path is a C string, and both arrays hold C strings and end with null.
        unsafe {
            Errno::returned(libc::posix_spawnattr_setflags(&mut self.attributes, flags as i16))?;
            Errno::returned(spawn(
                &mut child,
                path.as_pointer(),
                &self.actions,
                &self.attributes,
                arguments,
                variables,
            ))?;
        }
        Ok(child)
    }
}

fn spawn(vm: &Vm, function: &str, path: &Path, argv: &Value, env: &Value, options: Keywords) -> PyResult<i32> {
    let complaints = ["must be a tuple or list", "must not be empty", "first element cannot be empty"];
    let complaints = complaints.map(|complaint| format!("{function}: argv {complaint}"));
    let arguments = Strings::arguments(vm, argv, complaints.each_ref().map(String::as_str))?;
    let not_mapping = format!("{function}: environment must be a mapping object or None");
    let variables = env.some().map(|env| Strings::environment(vm, env, &not_mapping)).transpose()?;
    let mut plan = Preparations { actions: Zeroed::zeroed(), attributes: Zeroed::zeroed() };
    let flags =
        options.iter().try_fold(0, |flags, (name, value)| Ok(flags | plan.set_option(vm, function, name, value)?))?;
    audit!(vm, "os.posix_spawn", &path.value, argv, env)?;
    let child = plan.spawn(flags, function.ends_with('p'), path.name.c(), &arguments, variables.as_ref());
    child.map_err(|errno| errno.about(vm, &path.value))
}

#[functions("posix")]
pub mod functions {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let actions = [("POSIX_SPAWN_OPEN", OPEN), ("POSIX_SPAWN_CLOSE", CLOSE), ("POSIX_SPAWN_DUP2", DUP2)];
        crate::sys::define_all(vm, dict, &actions);
        Ok(())
    }

    /// Replace this program with another, given its path and all its arguments.
    #[function]
    fn execv(vm: &Vm, path: Path, argv: &Value) -> PyResult {
        let complaints = [
            "execv() arg 2 must be a tuple or list",
            "execv() arg 2 must not be empty",
            "execv() arg 2 first element cannot be empty",
        ];
        let arguments = Strings::arguments(vm, argv, complaints)?;
        audit!(vm, "os.exec", &path.value, argv, ())?;
        Err(execute(path.name.c(), &arguments, None).raise(vm))
    }

    /// Like `execv`, with a mapping of environment variables. The path may be a descriptor.
    #[function("path, argv, env")]
    fn execve(vm: &Vm, path: PathOrFd, argv: &Value, env: &Value) -> PyResult {
        let complaints = [
            "execve: argv must be a tuple or list",
            "execve: argv must not be empty",
            "execve: argv first element cannot be empty",
        ];
        let arguments = Strings::arguments(vm, argv, complaints)?;
        let variables = Strings::environment(vm, env, "execve: environment must be a mapping object")?;
        audit!(vm, "os.exec", &path.value, argv, env)?;
        let Some(fd) = path.fd else {
            return Err(execute(path.name.c(), &arguments, Some(&variables)).about(vm, &path.value));
        };
        // SAFETY: both arrays hold C strings and end with null.
        unsafe { libc::fexecve(fd, arguments.pointers.as_ptr(), variables.pointers.as_ptr()) };
        Err(Errno::last().about(vm, &path.value))
    }

    /// Run a program in a new process, and return its number. With an `env` of None, it gets this one's environment.
    ///
    /// The options are `file_actions`, `setpgroup`, `resetids`, `setsid`, `setsigmask`, `setsigdef` and `scheduler`.
    #[function("path, argv, env, /, **options")]
    fn posix_spawn(vm: &Vm, path: Path, argv: &Value, env: &Value, options: Keywords) -> PyResult<i32> {
        spawn(vm, "posix_spawn", &path, argv, env, options)
    }

    /// Like `posix_spawn`, and look for the program along PATH.
    #[function("path, argv, env, /, **options")]
    fn posix_spawnp(vm: &Vm, path: Path, argv: &Value, env: &Value, options: Keywords) -> PyResult<i32> {
        spawn(vm, "posix_spawnp", &path, argv, env, options)
    }
}
