//! The kinds of argument that many system calls share.

use std::ffi::CString;

use keelback_builtins::runtime::{os_error, warn_of_resource};
use keelback_builtins::text::buffer::WritableBuffer;
use keelback_builtins::text::codecs::{fs_decode, fs_encode};
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_core::refusably;

use crate::sys::{self, Status, Text};

/// The result of `__fspath__`, or the value itself if it is `str` or `bytes`. `None` if it is no path.
fn try_fspath(vm: &Vm, path: &Value) -> PyResult<Option<Value>> {
    let is_plain = |value: &Value| value.is_a::<Str>() || value.is_a::<Bytes>();
    if is_plain(path) {
        return Ok(Some(path.clone()));
    }
    let Some(method) = vm.lookup_special(path, name!(vm, "__fspath__"))?.filter(|method| !method.is_none()) else {
        return Ok(None);
    };
    let result = vm.call(&method, &[])?;
    if is_plain(&result) {
        return Ok(Some(result));
    }
    let (class, got) = (vm.type_of(path).name(), vm.type_name(&result));
    Err(vm.type_error(format!("expected {class}.__fspath__() to return str or bytes, not {got}")))
}

/// `os.fspath`.
pub fn fspath(vm: &Vm, path: &Value) -> PyResult {
    try_fspath(vm, path)?
        .ok_or_else(|| vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", vm.type_name(path))))
}

fn encoded(vm: &Vm, path: &Value) -> PyResult<Vec<u8>> {
    match path.downcast::<Str>() {
        Some(text) => fs_encode(vm, text),
        None => Ok(path.downcast::<Bytes>().map(|bytes| bytes.as_slice().to_vec()).unwrap_or_default()),
    }
}

/// Text, bytes or a path, as C wants it.
pub struct OsText(pub CString);

impl OsText {
    pub fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        CString::new(encoded(vm, &fspath(vm, value)?)?).map(Self).map_err(|_| vm.value_error("embedded null byte"))
    }

    pub fn c(&self) -> Text<'_> {
        Text::new(&self.0)
    }
}

impl FromArg<'_> for OsText {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        Self::new(vm, value)
    }
}

/// A `str` with no null character, as UTF-8.
pub struct CText(pub CString);

impl CText {
    pub fn c(&self) -> Text<'_> {
        Text::new(&self.0)
    }
}

impl FromArg<'_> for CText {
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        let text = <&str>::from_arg(vm, value, parameter)?;
        CString::new(text).map(Self).map_err(|_| vm.value_error("embedded null character"))
    }
}

/// A path. With `FD` it may be a descriptor instead, and with `NONE` also `None` for the current directory.
pub struct Path<const FD: bool = false, const NONE: bool = false> {
    /// What errors name.
    pub value: Value,
    pub name: OsText,
    pub fd: Option<i32>,
}

pub type PathOrFd = Path<true>;
pub type Directory = Path<true, true>;

impl<const FD: bool, const NONE: bool> FromArg<'_> for Path<FD, NONE> {
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        let is_fd = FD && !value.is_a::<Str>() && vm.has_slot(value, Slot::Index);
        if is_fd || NONE && value.is_none() {
            let fd = is_fd.then(|| descriptor_number(vm, value)).transpose()?;
            return Ok(Self { value: value.clone(), name: OsText(c".".into()), fd });
        }
        let (function, parameter) = parameter.names().unwrap_or_default();
        let Some(value) = try_fspath(vm, value)? else {
            let kinds = match (FD, NONE) {
                (true, true) => "string, bytes, os.PathLike, integer or None",
                (true, false) => "string, bytes, os.PathLike or integer",
                _ => "string, bytes or os.PathLike",
            };
            return Err(
                vm.type_error(format!("{function}: {parameter} should be {kinds}, not {}", vm.type_name(value)))
            );
        };
        let name = CString::new(encoded(vm, &value)?)
            .map_err(|_| vm.value_error(format!("{function}: embedded null character in {parameter}")))?;
        Ok(Self { value, name: OsText(name), fd: None })
    }
}

impl<const FD: bool, const NONE: bool> Path<FD, NONE> {
    /// Makes a blocking call on this path, which an error then names.
    pub fn call<S: Status>(&self, vm: &Vm, mut call: impl FnMut(Text) -> S + Send) -> PyResult<S::Success> {
        let name = self.name.c();
        sys::attempt(vm, || call(name))?.map_err(|errno| errno.about(vm, &self.value))
    }

    /// Like `call`, for two paths.
    pub fn call_with(&self, vm: &Vm, other: &Self, mut call: impl FnMut(Text, Text) -> i32 + Send) -> PyResult<()> {
        let (name, other_name) = (self.name.c(), other.name.c());
        let result = sys::attempt(vm, || call(name, other_name))?;
        result.map(drop).map_err(|errno| os_error(vm, errno.0, Some(&self.value), Some(&other.value)))
    }

    pub fn is_bytes(&self) -> bool {
        self.value.is_a::<Bytes>()
    }
}

/// A file's name as `bytes` or as `str`.
pub fn file_name(vm: &Vm, name: &[u8], as_bytes: bool) -> Value {
    if as_bytes { name.into_value(vm) } else { fs_decode(vm, name).into() }
}

pub fn warn_of_bool_descriptor(vm: &Vm, value: &Value) -> PyResult<()> {
    value.as_bool().map_or(Ok(()), |_| vm.warn::<exc::RuntimeWarning>("bool is used as a file descriptor", 1))
}

fn descriptor_number(vm: &Vm, value: &Value) -> PyResult<i32> {
    warn_of_bool_descriptor(vm, value)?;
    let number = vm.to_saturated(value)?;
    let side = if number > 0 { "greater than maximum" } else { "less than minimum" };
    i32::try_from(number).map_err(|_| vm.overflow_error(format!("fd is {side}")))
}

/// The directory that a path is relative to: a descriptor, or `None` for the current one.
#[derive(Clone, Copy)]
pub struct DirFd(pub i32);

impl DirFd {
    pub const CURRENT: Self = Self(libc::AT_FDCWD);

    pub fn is_given(self) -> bool {
        self.0 != Self::CURRENT.0
    }
}

impl FromArg<'_> for DirFd {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        if value.is_none() {
            Ok(Self::CURRENT)
        } else if vm.has_slot(value, Slot::Index) {
            descriptor_number(vm, value).map(Self)
        } else {
            Err(vm.type_error(format!("argument should be integer or None, not {}", vm.type_name(value))))
        }
    }
}

/// For audit events, which give -1 for the current directory.
impl IntoValue for DirFd {
    fn into_value(self, _: &Vm) -> Value {
        Value::small(if self.is_given() { self.0 } else { -1 })
    }
}

/// A descriptor, or an object with a `fileno` method.
#[derive(Clone, Copy)]
pub struct Fileno(pub i32);

impl Fileno {
    pub fn of(vm: &Vm, value: &Value) -> PyResult<Self> {
        let fd = if value.as_int().is_some() {
            warn_of_bool_descriptor(vm, value)?;
            vm.to_i32(value)?
        } else {
            let Some(method) = vm.find_attr(value, name!(vm, "fileno"))? else {
                return Err(vm.type_error("argument must be an int, or have a fileno() method."));
            };
            let number = vm.call(&method, &[])?;
            number.as_int().ok_or_else(|| vm.type_error("fileno() returned a non-integer"))?;
            vm.to_i32(&number)?
        };
        if fd < 0 {
            Err(vm.value_error(format!("file descriptor cannot be a negative integer ({fd})")))
        } else {
            Ok(Self(fd))
        }
    }
}

impl FromArg<'_> for Fileno {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        Self::of(vm, value)
    }
}

/// A user's or a group's number. -1 stands for none, or for no change.
#[derive(Clone, Copy)]
pub struct Id<const IS_GROUP: bool>(pub u32);

pub type Uid = Id<false>;
pub type Gid = Id<true>;

impl<const IS_GROUP: bool> Id<IS_GROUP> {
    pub fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        let kind = if IS_GROUP { "gid" } else { "uid" };
        if !vm.has_slot(value, Slot::Index) {
            return Err(vm.type_error(format!("{kind} should be integer, not {}", vm.type_name(value))));
        }
        match vm.to_saturated(value)? {
            number @ -1..0xffff_ffff => Ok(Self(number as u32)),
            ..-1 => Err(vm.overflow_error(format!("{kind} is less than minimum"))),
            _ => Err(vm.overflow_error(format!("{kind} is greater than maximum"))),
        }
    }
}

impl<const IS_GROUP: bool> FromArg<'_> for Id<IS_GROUP> {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        Self::new(vm, value)
    }
}

impl<const IS_GROUP: bool> IntoValue for Id<IS_GROUP> {
    fn into_value(self, vm: &Vm) -> Value {
        vm.int(if self.0 == u32::MAX { -1 } else { self.0.into() })
    }
}

/// An integer that must fit a C `unsigned long`.
#[derive(Clone, Copy)]
pub struct Unsigned(pub u64);

impl Unsigned {
    pub fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        let number = IBig::from_arg(vm, value, Parameter::UNNAMED)?;
        if number < IBig::ZERO {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        u64::try_from(number).map(Self).map_err(|_| vm.overflow_error("Python int too large for C unsigned long"))
    }

    /// Narrows it to the C type of this name.
    pub fn fit<T: TryFrom<u64>>(self, vm: &Vm, c_type: &str) -> PyResult<T> {
        T::try_from(self.0).map_err(|_| vm.overflow_error(format!("Python int too large for C {c_type}")))
    }
}

impl FromArg<'_> for Unsigned {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        Self::new(vm, value)
    }
}

/// Raises an audit event with arguments of any convertible type.
macro_rules! audit {
    ($vm:expr, $event:expr $(, $argument:expr)*) => {
        keelback_builtins::runtime::audit($vm, $event, &[$(keelback_core::IntoValue::into_value($argument, $vm)),*])
    };
}
pub(crate) use audit;

/// A member of `sys.flags`.
pub fn flag(vm: &Vm, name: &Ref<Str>) -> PyResult<bool> {
    let Some(flags) = vm.sys_attr(name!(vm, "flags")) else { return Ok(false) };
    vm.find_attr(&flags, name)?.map_or(Ok(false), |flag| vm.is_true(&flag))
}

/// A buffer of a size that the program chose.
pub fn zeros(vm: &Vm, len: usize) -> PyResult<Vec<u8>> {
    let mut buffer = Vec::new();
    refusably(|| buffer.try_reserve_exact(len)).or_raise(vm)?;
    buffer.resize(len, 0);
    Ok(buffer)
}

/// Copies `data` to the start of `buffer`, as far as it fits, and gives the number of bytes.
pub fn fill(buffer: &WritableBuffer, data: &[u8]) -> usize {
    let count = data.len().min(buffer.len());
    buffer.with_mut(|buffer| buffer[..count].copy_from_slice(&data[..count]));
    count
}

/// Warns that `source` was left open. It never raises, since finalisers call it.
pub fn warn_unclosed(vm: &Vm, what: &str, source: &Value) {
    let Some(name) = vm.repr(source).map_err(|_| vm.take_exception()).ok() else { return };
    if let Err(raised) = warn_of_resource(vm, &format!("unclosed {what}{name}"), source) {
        raised.ignore(vm, &format!("while finalizing {what}{name}"), None);
    }
}
