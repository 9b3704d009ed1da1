//! `_io`: raw files, buffers over them, text over those, and streams in memory.
//!
//! Each layer calls the one below through its Python methods, unless that is one of ours and nothing overrides the
//! method: then it calls the Rust function, and no bytes are copied into objects on the way.

mod base;
mod buffered;
mod bytes;
mod file;
mod newlines;
mod open;
mod string;
mod text;

use std::cell::Cell;

use keelback_core::Payload;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use self::base::{BufferedIoBase, IoBase, RawIoBase, TextIoBase};
use self::buffered::{Buffered, BufferedRandom, BufferedRwPair, BufferedWriter};
use self::bytes::BytesIo;
use self::file::FileIo;
use self::newlines::IncrementalNewlineDecoder;
pub use self::open::{open_code, standard_stream};
use self::string::StringIo;
use self::text::TextIoWrapper;

const DEFAULT_BUFFER_SIZE: usize = 128 * 1024;

#[class("io.UnsupportedOperation", base = [exc::OSError, exc::ValueError], subclassable, weakrefs)]
pub struct UnsupportedOperation;

fn unsupported<T>(vm: &Vm, message: &str) -> PyResult<T> {
    Err(vm.raise::<UnsupportedOperation>(message))
}

/// How much to read: an integer, or `None` for -1.
#[derive(Clone, Copy)]
struct Size(isize);

impl Size {
    const ALL: Self = Self(-1);

    /// A negative size sets no limit.
    fn limit(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl FromArg<'_> for Size {
    #[inline]
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        match value.as_small_int() {
            Some(size) => Ok(Self(size as isize)),
            None if value.is_none() => Ok(Self::ALL),
            None if vm.has_slot(value, Slot::Index) => vm.to_isize::<exc::OverflowError>(value).map(Self),
            None => Err(vm.type_error(format!("argument should be integer or None, not '{}'", vm.type_name(value)))),
        }
    }
}

/// The stream under a buffer or under text.
#[derive(Default, Trace)]
struct Underlying {
    stream: Field<Option<Value>>,
    is_detached: Cell<bool>,
}

impl Underlying {
    /// `what` names it in errors.
    #[inline]
    fn get(&self, vm: &Vm, what: &str) -> PyResult {
        self.stream.get().ok_or_else(|| self.absent(vm, what))
    }

    #[cold]
    fn absent(&self, vm: &Vm, what: &str) -> Raised {
        if self.is_detached.get() {
            vm.value_error(format!("{what} has been detached"))
        } else {
            vm.value_error("I/O operation on uninitialized object")
        }
    }

    fn set(&self, stream: Option<Value>) {
        self.is_detached.set(false);
        self.stream.replace(stream).inspect(|old| Finalizer::set_wrapped(old, false));
    }

    fn detach(&self) {
        self.set(None);
        self.is_detached.set(true);
    }
}

/// What a file or a layer over one knows about its own end.
#[derive(Default, Trace)]
struct Finalizer {
    /// It was dropped while open, so closing it warns.
    is_running: Cell<bool>,
    /// `open` put a layer over it. In a garbage cycle that layer must close it, or what the layer holds would be lost.
    is_wrapped: Cell<bool>,
}

impl Finalizer {
    fn of(stream: &Value) -> Option<&Self> {
        (stream.downcast::<FileIo>().map(|file| &file.finalizer))
            .or_else(|| stream.downcast::<Buffered>().map(|buffered| &buffered.finalizer))
            .or_else(|| stream.downcast::<TextIoWrapper>().map(|text| &text.finalizer))
    }

    fn set_wrapped(stream: &Value, is_wrapped: bool) {
        Self::of(stream).inspect(|finalizer| finalizer.is_wrapped.set(is_wrapped));
    }

    /// Has the file at the bottom warn that `this` was left open.
    fn warn_through(&self, vm: &Vm, underlying: &Value, this: &Value) {
        if self.is_running.get() {
            discard(vm, vm.call_method(underlying, name!(vm, "_dealloc_warn"), std::slice::from_ref(this)));
        }
    }
}

#[methods(IoBase)]
mod layer {
    #[getter]
    fn _finalizing(this: &Value) -> bool {
        Finalizer::of(this).is_some_and(|finalizer| finalizer.is_running.get())
    }

    #[setter(name = "_finalizing")]
    fn set_finalizing(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
        let flag = value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))?;
        Finalizer::of(this).inspect(|finalizer| finalizer.is_running.set(flag));
        Ok(())
    }

    /// The oldest protocols would copy the stream by calling its native class on it, so they get the newer way too.
    #[method]
    fn __reduce_ex__(vm: &Vm, this: &Value, protocol: i32) -> PyResult {
        let usual = [this.clone(), Value::small(protocol.max(2))];
        vm.call_method(vm.class::<Object>().as_value(), name!(vm, "__reduce_ex__"), &usual)
    }

    #[method]
    fn __getstate__(vm: &Vm, this: &Value) -> PyResult {
        Err(vm.type_error(format!(
            "cannot pickle '{}' instances",
            vm.type_of(this).name().rsplit('.').next().unwrap_or("")
        )))
    }
}

/// Handles any exception by forgetting it.
fn discard<T>(vm: &Vm, result: PyResult<T>) -> Option<T> {
    result.map_err(|_| vm.take_exception()).ok()
}

/// Runs `second` even if `first` failed. If both fail, the first error is the context of the second.
fn finally<A, B>(vm: &Vm, first: PyResult<A>, second: impl FnOnce() -> PyResult<B>) -> PyResult<B> {
    if first.is_ok() {
        return second();
    }
    let earlier = vm.take_exception();
    if second().is_ok() {
        return Err(vm.restore_exception(earlier));
    }
    let later = vm.take_exception();
    later.chain_to(earlier);
    Err(vm.restore_exception(later))
}

/// Calls a method again for as long as it raises `InterruptedError`.
fn call_uninterrupted(vm: &Vm, stream: &Value, method: &Ref<Str>, arguments: &[Value]) -> PyResult {
    loop {
        if let Some(result) = vm.catch::<exc::InterruptedError, _>(vm.call_method(stream, method, arguments))? {
            return Ok(result);
        }
    }
}

/// The payload of a stream whose `method` is sure to be our own.
#[inline]
fn direct<'a, T: Payload>(vm: &Vm, stream: &'a Value, method: &Ref<Str>) -> Option<&'a Ref<T>> {
    stream.downcast().filter(|_| is_native(stream) && vm.own_attribute(stream, method).is_none())
}

#[inline]
fn is_native(stream: &Value) -> bool {
    stream.is_exactly::<FileIo>()
        || stream.is_exactly::<Buffered>()
        || stream.is_exactly::<BufferedWriter>()
        || stream.is_exactly::<BufferedRandom>()
}

/// `stream.closed`.
#[inline]
fn is_closed(vm: &Vm, stream: &Value) -> PyResult<bool> {
    if let Some(file) = stream.downcast_exact::<FileIo>() {
        Ok(file.is_closed())
    } else if let Some(buffered) = stream.downcast::<Buffered>().filter(|_| is_native(stream)) {
        buffered.is_closed(vm)
    } else {
        vm.is_true(&vm.get_attr(stream, name!(vm, "closed"))?)
    }
}

/// `<class name=... more>`, for a layer that takes its name from the stream under it.
fn layer_repr(vm: &Vm, this: &Value, more: impl FnOnce() -> PyResult<String>) -> PyResult<String> {
    let class = vm.type_name(this);
    let name = match vm.catch::<exc::ValueError, _>(vm.find_attr(this, name!(vm, "name")))?.flatten() {
        Some(name) => format!(" name={}", name_repr(vm, this, &name)?),
        None => String::new(),
    };
    Ok(format!("<{class}{name}{}>", more()?))
}

fn name_repr(vm: &Vm, stream: &Value, name: &Value) -> PyResult<Ref<Str>> {
    let reentered = || vm.runtime_error(format!("reentrant call inside {}.__repr__", vm.type_name(stream)));
    let _guard = vm.repr_guard(stream).ok_or_else(reentered)?;
    vm.repr(name)
}

/// The attributes in the pickled state of a stream in memory.
fn saved_attributes(vm: &Vm, this: &Value) -> Option<Ref<Dict>> {
    vm.instance_dict(this).filter(|_| this.attribute_count() > 0).map(|dict| vm.alloc(dict.copy()))
}

/// The first items of a pickled state.
fn state_items<'a, const N: usize>(vm: &Vm, this: &Value, state: &'a Value) -> PyResult<&'a [Value; N]> {
    state.downcast::<Tuple>().and_then(|state| state.items().first_chunk()).ok_or_else(|| {
        let (class, got) = (vm.type_name(this), vm.type_name(state));
        vm.type_error(format!("{class}.__setstate__ argument should be {N}-tuple, got {got}"))
    })
}

fn restore_attributes(vm: &Vm, this: &Value, saved: &Value, ordinal: &str) -> PyResult<()> {
    if saved.is_a::<Dict>() {
        vm.instance_dict(this).map_or(Ok(()), |dict| dict.update(vm, saved))
    } else if saved.is_none() {
        Ok(())
    } else {
        Err(vm.type_error(format!("{ordinal} item of state should be a dict, got a {}", vm.type_name(saved))))
    }
}

fn saved_position(vm: &Vm, saved: &Value, complaint: &str) -> PyResult<usize> {
    saved.as_int().ok_or_else(|| vm.type_error(format!("{complaint} {}", vm.type_name(saved))))?;
    usize::try_from(vm.to_i64(saved, "ssize_t")?).map_err(|_| vm.value_error("position value cannot be negative"))
}

/// The native classes behind the `io` module.
#[module("_io", parts = [open::functions], classes = [
    UnsupportedOperation, exc::BlockingIOError, IncrementalNewlineDecoder, IoBase, TextIoBase, BufferedIoBase, RawIoBase,
    BytesIo, BufferedWriter, Buffered, BufferedRwPair, BufferedRandom, FileIo, StringIo, TextIoWrapper,
])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "DEFAULT_BUFFER_SIZE", DEFAULT_BUFFER_SIZE);
        Ok(())
    }
}
