//! `_multiprocessing` and `_posixshmem`: semaphores and memory that processes share by name.

use std::cell::Cell;
use std::ptr::NonNull;

use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{CText, Path};
use crate::clock::Nanoseconds;
use crate::sys::{self, Errno, Status, SysResult, Text, c};
use crate::thread;

/// An open named semaphore.
struct Semaphore(NonNull<libc::sem_t>);

// SAFETY: a semaphore exists to be used by many threads at once.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    /// With an initial value, it must not exist yet.
    fn open(name: Text, initial: Option<i32>) -> SysResult<Self> {
        let flags = initial.map_or(0, |_| libc::O_CREAT | libc::O_EXCL);
        // SAFETY: the name is a C string, and the mode and the value have the types that `O_CREAT` asks for.
        let handle = unsafe { libc::sem_open(name.as_pointer(), flags, 0o600u32, initial.unwrap_or(0) as u32) };
        NonNull::new(handle).map(Self).ok_or_else(Errno::last)
    }

    /// Takes one, and waits for it until a time on the real clock if one is given.
    fn wait(&self, until: Option<Nanoseconds>) -> i32 {
        // SAFETY: the semaphore is open.
        unsafe {
            until.map_or_else(
                || libc::sem_wait(self.0.as_ptr()),
                |end| libc::sem_timedwait(self.0.as_ptr(), &end.timespec()),
            )
        }
    }

    fn try_wait(&self) -> bool {
        // SAFETY: the semaphore is open.
        unsafe { libc::sem_trywait(self.0.as_ptr()) == 0 }
    }

    fn post(&self) -> i32 {
        // SAFETY: the semaphore is open.
        unsafe { libc::sem_post(self.0.as_ptr()) }
    }

    fn value(&self) -> i32 {
        let mut value = 0;
        // SAFETY: the semaphore is open.
        unsafe { libc::sem_getvalue(self.0.as_ptr(), &mut value) };
        value
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the semaphore is open, and is not used again.
        unsafe { libc::sem_close(self.0.as_ptr()) };
    }
}

const RECURSIVE_MUTEX: i32 = 0;
const SEMAPHORE: i32 = 1;

/// A semaphore, or a lock that its owner may take again, that several processes share.
#[class("_multiprocessing.SemLock", subclassable, methods = [lock])]
#[derive(Trace)]
struct SemLock {
    #[trace(skip)]
    semaphore: Semaphore,
    kind: i32,
    most: i32,
    name: Option<String>,
    /// How often this process has taken it, and in which thread last.
    count: Cell<i32>,
    owner: Cell<u64>,
}

#[methods(SemLock)]
mod lock {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "SEM_VALUE_MAX", i32::MAX);
        Ok(())
    }

    #[new("kind, value, maxvalue, name, unlink")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        kind: i32,
        value: i32,
        most: i32,
        name: CText,
        unlink: bool,
    ) -> PyResult<Ref<SemLock>> {
        if !matches!(kind, RECURSIVE_MUTEX | SEMAPHORE) {
            return Err(vm.value_error("unrecognized kind"));
        }
        let semaphore = Semaphore::open(name.c(), Some(value)).or_raise(vm)?;
        unlink.then(|| c::sem_unlink(name.c()).done(vm)).transpose()?;
        let name = (!unlink).then(|| name.0.to_string_lossy().into());
        vm.alloc_as(class, SemLock { semaphore, kind, most, name, count: 0.into(), owner: 0.into() })
    }

    /// Open again, by its name, a lock that another process has sent.
    #[classmethod]
    fn _rebuild(
        vm: &Vm,
        class: &Ref<Class>,
        _handle: &Value,
        kind: i32,
        most: i32,
        name: CText,
    ) -> PyResult<Ref<SemLock>> {
        let semaphore = Semaphore::open(name.c(), None).or_raise(vm)?;
        let name = Some(name.0.to_string_lossy().into());
        vm.alloc_as(class, SemLock { semaphore, kind, most, name, count: 0.into(), owner: 0.into() })
    }

    /// Take it, and tell whether that worked. If `block`, wait for it: `timeout` seconds, or for ever.
    #[method("block=True, timeout=None")]
    #[method("block=True, timeout=None", name = "__enter__")]
    fn acquire(vm: &Vm, this: &SemLock, block: bool, timeout: Option<f64>) -> PyResult<bool> {
        let semaphore = &this.semaphore;
        if !(this.kind == RECURSIVE_MUTEX && _is_mine(this) || semaphore.try_wait()) {
            if !block {
                return Ok(false);
            }
            let now = Nanoseconds::read(libc::CLOCK_REALTIME).or_raise(vm)?;
            let until =
                timeout.map(|seconds| Nanoseconds(now.0.saturating_add((seconds.max(0.0) * 1e9).ceil() as i64)));
            match sys::attempt(vm, || semaphore.wait(until))? {
                Err(Errno(libc::ETIMEDOUT)) => return Ok(false),
                Err(errno) => return Err(errno.raise(vm)),
                Ok(_) => {}
            }
        }
        this.count.update(|count| count.wrapping_add(1));
        this.owner.set(thread::ident());
        Ok(true)
    }

    /// Give it back.
    #[method]
    fn release(vm: &Vm, this: &SemLock) -> PyResult<()> {
        match this.kind {
            RECURSIVE_MUTEX if !_is_mine(this) => {
                return Err(vm.raise::<exc::AssertionError>("attempt to release recursive lock not owned by thread"));
            }
            RECURSIVE_MUTEX if this.count.get() > 1 => {}
            SEMAPHORE if this.semaphore.value() >= this.most => {
                return Err(vm.value_error("semaphore or lock released too many times"));
            }
            _ => this.semaphore.post().done(vm)?,
        }
        this.count.update(|count| count.wrapping_sub(1));
        Ok(())
    }

    #[method]
    fn __exit__(vm: &Vm, this: &SemLock, _exception: &[Value]) -> PyResult<()> {
        release(vm, this)
    }

    #[method]
    fn _count(this: &SemLock) -> i32 {
        this.count.get()
    }

    #[method]
    fn _is_mine(this: &SemLock) -> bool {
        this.count.get() > 0 && this.owner.get() == thread::ident()
    }

    #[method]
    fn _get_value(this: &SemLock) -> i32 {
        this.semaphore.value()
    }

    #[method]
    fn _is_zero(this: &SemLock) -> bool {
        this.semaphore.value() == 0
    }

    #[method]
    fn _after_fork(this: &SemLock) {
        this.count.set(0);
    }

    #[getter]
    fn handle(this: &SemLock) -> usize {
        this.semaphore.0.addr().get()
    }

    #[getter]
    fn kind(this: &SemLock) -> i32 {
        this.kind
    }

    #[getter]
    fn maxvalue(this: &SemLock) -> i32 {
        this.most
    }

    #[getter]
    fn name(this: &SemLock) -> Option<&String> {
        this.name.as_ref()
    }
}

/// The semaphores behind the `multiprocessing` package.
#[module("_multiprocessing", classes = [SemLock])]
pub mod semaphores {
    #[setup]
    fn flags(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "flags", vm.new_dict());
        Ok(())
    }

    /// Remove a semaphore's name.
    #[function]
    fn sem_unlink(vm: &Vm, name: CText) -> PyResult<()> {
        c::sem_unlink(name.c()).done(vm)
    }
}

/// POSIX shared memory.
#[module("_posixshmem")]
pub mod shared_memory {
    /// Open a block of shared memory by its name, and return a descriptor.
    #[function("path, flags, mode=511")]
    fn shm_open(vm: &Vm, path: Path, flags: i32, mode: i32) -> PyResult<i32> {
        path.call(vm, |name| c::shm_open(name, flags, mode as u32))
    }

    /// Remove a block's name. It is freed when no process has it open.
    #[function]
    fn shm_unlink(vm: &Vm, path: Path) -> PyResult<()> {
        path.call(vm, |name| c::shm_unlink(name)).map(drop)
    }
}
