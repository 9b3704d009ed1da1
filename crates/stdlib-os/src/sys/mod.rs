//! The C library behind safe types, and the two ways to call it: at once, or with the interpreter's lock released.

pub mod c;
pub mod descriptor;
pub mod embedded;
mod process_id;

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use keelback_builtins::runtime::os_error;
use keelback_builtins::text::codecs::fs_decode;
use keelback_core::ToException;
use keelback_core::prelude::*;
pub use process_id::process_id;

use crate::signals;

/// Reads the C library's databases. It keeps one entry of each for the whole process, which may hold several interpreters.
pub fn exclusively<R>(read: impl FnOnce() -> R) -> R {
    static DATABASES: Mutex<()> = Mutex::new(());
    let _guard = DATABASES.lock().unwrap_or_else(PoisonError::into_inner);
    read()
}

/// A borrowed C string as C passes it: one pointer, where `&CStr` is two words.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

// SAFETY: it stands for a `&CStr`.
unsafe impl Send for Text<'_> {}
// SAFETY: as above.
unsafe impl Sync for Text<'_> {}

impl<'a> Text<'a> {
    pub fn new(text: &'a CStr) -> Self {
        Self(NonNull::from(text).cast(), PhantomData)
    }

    /// # Safety
    /// The pointer is null, or points to a C string that lasts for `'a`.
    pub unsafe fn from_pointer(text: *const c_char) -> Option<Self> {
        NonNull::new(text.cast_mut()).map(|text| Self(text, PhantomData))
    }

    pub fn as_pointer(self) -> *const c_char {
        self.0.as_ptr()
    }

    pub fn as_bytes(self) -> &'a [u8] {
        // SAFETY: it points to a C string that lasts for `'a`.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }.to_bytes()
    }
}

impl IntoValue for Text<'_> {
    fn into_value(self, vm: &Vm) -> Value {
        fs_decode(vm, self.as_bytes()).into()
    }
}

/// The text at the start of a buffer that C has filled.
pub fn until_nul(buffer: &[u8]) -> &[u8] {
    &buffer[..memchr::memchr(0, buffer).unwrap_or(buffer.len())]
}

/// Like `until_nul`, for an array in a C structure.
pub fn field_text(field: &[c_char]) -> Vec<u8> {
    field.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect()
}

/// A C structure for which all zeros is a value.
///
/// # Safety
/// It is so.
pub unsafe trait Zeroed: Sized {
    fn zeroed() -> Self {
        // SAFETY: the implementer's promise.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! zeroed {
    ($($structure:ident)*) => {$(
        // SAFETY: it holds only numbers and raw or optional pointers.
        unsafe impl Zeroed for libc::$structure {}
    )*};
}

zeroed!(stat statvfs utsname tms tm timespec itimerspec itimerval sigset_t siginfo_t sigaction rusage rlimit);
zeroed!(termios winsize flock addrinfo msghdr Dl_info);
zeroed!(posix_spawnattr_t posix_spawn_file_actions_t);

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Errno(pub i32);

pub type SysResult<T> = Result<T, Errno>;

impl Errno {
    pub fn last() -> Self {
        std::io::Error::last_os_error().into()
    }

    /// For the calls that can be told to have failed only by a change of `errno`.
    pub fn clear() {
        Self(0).set();
    }

    pub fn set(self) {
        // SAFETY: it is this thread's own `errno`.
        unsafe { *libc::__errno_location() = self.0 };
    }

    /// For the calls that return an error's number, or zero.
    pub fn returned(code: i32) -> SysResult<()> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }

    pub fn about(self, vm: &Vm, filename: &Value) -> Raised {
        os_error(vm, self.0, Some(filename), None)
    }

    /// Raises `E(errno, strerror)`, for modules with an error class of their own.
    pub fn raise_as<E: NativeType>(self, vm: &Vm) -> Raised {
        vm.raise_with::<E>(&[Value::small(self.0), c::strerror(self.0).into_value(vm)])
    }
}

impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

impl ToException for Errno {
    fn raise(self, vm: &Vm) -> Raised {
        os_error(vm, self.0, None, None)
    }
}

/// What a system call returns: a number that is -1 on failure, or a result that is already checked.
pub trait Status {
    type Success;

    fn check(self) -> SysResult<Self::Success>;

    /// The result of a call that does not block.
    fn or_os_error(self, vm: &Vm) -> PyResult<Self::Success>
    where
        Self: Sized,
    {
        self.check().or_raise(vm)
    }

    /// Like `or_os_error`, for a call that has nothing to say when it succeeds.
    fn done(self, vm: &Vm) -> PyResult<()>
    where
        Self: Sized,
    {
        self.or_os_error(vm).map(drop)
    }
}

macro_rules! statuses {
    ($($number:ty => $success:ty),*) => {$(
        impl Status for $number {
            type Success = $success;

            #[inline]
            fn check(self) -> SysResult<$success> {
                if self == -1 { Err(Errno::last()) } else { Ok(self as $success) }
            }
        }
    )*};
}

statuses!(i32 => i32, i64 => i64, isize => usize);

impl<T> Status for SysResult<T> {
    type Success = T;

    fn check(self) -> Self {
        self
    }
}

/// Makes a call once, with the lock released.
pub fn unlocked<S: Status>(vm: &Vm, call: impl FnOnce() -> S + Send) -> SysResult<S::Success> {
    vm.blocking(|| call().check())
}

/// Makes a call with the lock released, and again after each signal whose handler does not raise.
pub fn attempt<S: Status>(vm: &Vm, mut call: impl FnMut() -> S + Send) -> PyResult<SysResult<S::Success>> {
    loop {
        match unlocked(vm, &mut call) {
            Err(Errno(libc::EINTR)) => vm.check_limits().and_then(|()| signals(vm))?,
            result => return Ok(result),
        }
    }
}

/// Like `attempt`, and a failure raises `OSError`.
pub fn blocking<S: Status>(vm: &Vm, call: impl FnMut() -> S + Send) -> PyResult<S::Success> {
    attempt(vm, call)?.or_raise(vm)
}

/// Has a call fill in a structure.
pub fn filled<T: Zeroed, S: Status>(call: impl FnOnce(&mut T) -> S) -> SysResult<T> {
    let mut structure = T::zeroed();
    call(&mut structure).check().map(|_| structure)
}

/// Defines the C library's constants under their own names.
macro_rules! constants {
    ($vm:expr, $dict:expr, $($name:ident)*) => {
        $crate::sys::define_all($vm, $dict, &[$((stringify!($name), libc::$name as i64)),*])
    };
}
pub(crate) use constants;

pub fn define_all(vm: &Vm, dict: &Dict, constants: &[(&str, i64)]) {
    constants.iter().for_each(|&(name, number)| dict.define(vm, name, number));
}
