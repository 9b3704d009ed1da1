//! The buffer protocol.
//!
//! An exporter's `buffer` slot gives a `memoryview`, which [`export`] makes from a [`View`]. An export ends when the
//! last view of it is dropped. Natives take [`BytesLike`], [`WritableBuffer`] or, for one call only, [`Data`].

mod store;
mod view;

use std::ops::Deref;
use std::slice::from_ref;

use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
pub use store::{Foreign, Pinned, Snapshot, Store};
pub use view::{Axis, View};

use super::{ByteArray, MemoryView};

/// What a consumer can cope with: the values of `inspect.BufferFlags`.
pub mod flags {
    pub const SIMPLE: i32 = 0;
    pub const WRITABLE: i32 = 0x1;
    pub const FORMAT: i32 = 0x4;
    pub const SHAPE: i32 = 0x8;
    pub const STRIDES: i32 = 0x10;
    pub const C_CONTIGUOUS: i32 = 0x20;
    pub const F_CONTIGUOUS: i32 = 0x40;
    pub const ANY_CONTIGUOUS: i32 = 0x80;
    pub const INDIRECT: i32 = 0x100;
    pub const FULL_RO: i32 = INDIRECT | STRIDES | SHAPE | FORMAT;
}

pub fn has_buffer(vm: &Vm, value: &Value) -> bool {
    vm.has_slot(value, Slot::Buffer)
}

/// The result of a `buffer` slot.
pub fn export(vm: &Vm, view: View, flags: &Value) -> PyResult {
    let flags = i32::try_from(vm.to_isize::<exc::OverflowError>(flags)?);
    check_request(vm, &view, flags.map_err(|_| vm.overflow_error("buffer flags out of range"))?)?;
    Ok(vm.alloc(MemoryView::new(view)).into())
}

/// What a `release_buffer` slot does.
pub fn release(vm: &Vm, exporter: &Value, view: &Value) -> PyResult<()> {
    let view = view.downcast::<MemoryView>().ok_or_else(|| vm.type_error("expected a memoryview object"))?;
    if view.is_released() {
        return Ok(());
    } else if !view.view(vm)?.exporter.is(exporter) {
        return Err(vm.value_error("memoryview's buffer does not point to this object"));
    }
    view.release(vm)
}

#[inline]
fn check_request(vm: &Vm, view: &View, request: i32) -> PyResult<()> {
    let asks = |flag| request & flag != 0;
    let lack = if asks(flags::WRITABLE) && view.readonly {
        if view.exporter.is_a::<Bytes>() {
            return Err(vm.raise::<exc::BufferError>("Object is not writable."));
        }
        "writable"
    } else if (asks(flags::C_CONTIGUOUS) || !asks(flags::STRIDES)) && !view.is_c_contiguous() {
        "C-contiguous"
    } else if asks(flags::F_CONTIGUOUS) && !view.is_fortran_contiguous() {
        "Fortran contiguous"
    } else if asks(flags::ANY_CONTIGUOUS) && !view.is_c_contiguous() && !view.is_fortran_contiguous() {
        "contiguous"
    } else {
        return Ok(());
    };
    Err(vm.raise::<exc::BufferError>(format!("memoryview: underlying buffer is not {lack}")))
}

impl View {
    /// Asks any object for its buffer.
    pub fn request(vm: &Vm, value: &Value, request: i32) -> PyResult<Self> {
        let view = if let Some(bytes) = value.downcast_exact::<Bytes>() {
            Self::of_bytes(bytes)
        } else if let Some(array) = value.downcast_exact::<ByteArray>() {
            View::of_store(value, &array.store, "B", 1)
        } else if let Some(memory) = value.downcast::<MemoryView>() {
            memory.view(vm)?
        } else {
            Self::through_slot(vm, value, request)?
        };
        check_request(vm, &view, request)?;
        Ok(view)
    }

    fn through_slot(vm: &Vm, value: &Value, request: i32) -> PyResult<Self> {
        let Some(result) = vm.call_special(value, name!(vm, "__buffer__"), &[Value::small(request)])? else {
            return Err(vm.type_error(format!("a bytes-like object is required, not '{}'", vm.type_name(value))));
        };
        let memory = result.into_ref::<MemoryView>();
        let memory = memory.map_err(|_| vm.type_error("__buffer__ returned non-memoryview object"))?;
        let (mut view, class) = (memory.view(vm)?, vm.type_of(value));
        let in_python = |slot| class.has(slot) && class.native_slot(slot).is_none();
        if in_python(Slot::Buffer) || in_python(Slot::ReleaseBuffer) {
            let (hidden, notifies) = (!in_python(Slot::Buffer), in_python(Slot::ReleaseBuffer));
            view.exporter = vm.alloc(Lease { exporter: value.clone(), memory, hidden, notifies }).into();
        }
        Ok(view)
    }

    /// What `memoryview.obj` shows.
    pub fn visible_exporter(&self) -> &Value {
        self.exporter.downcast::<Lease>().filter(|lease| lease.hidden).map_or(&self.exporter, |lease| &lease.exporter)
    }
}

/// Stands in for an exporter written in Python, and tells it when the export ends.
#[class("_buffer_wrapper", methods = [lease])]
#[derive(Trace)]
struct Lease {
    exporter: Value,
    memory: Ref<MemoryView>,
    /// The buffer came from a native base class.
    hidden: bool,
    notifies: bool,
}

#[methods(Lease)]
mod lease {
    #[slot(del)]
    fn end(vm: &Vm, this: &Lease) -> PyResult<()> {
        if this.hidden {
            this.memory.restrict();
        }
        let method = name!(vm, "__release_buffer__");
        if this.notifies
            && let Err(raised) = vm.call_special(&this.exporter, method, from_ref(this.memory.as_value()))
        {
            raised.ignore(vm, &format!("in __release_buffer__ of {}", vm.type_name(&this.exporter)), None);
        }
        let is_own = !this.memory.is_released() && this.memory.exporter().is(&this.exporter);
        if is_own { this.memory.release(vm) } else { Ok(()) }
    }
}

/// Contiguous bytes, for as long as a call lasts.
pub enum Data<'a> {
    Borrowed(&'a [u8]),
    Shared(Snapshot, Pinned),
    Exported(Box<(Option<Snapshot>, View)>),
}

impl<'a> Data<'a> {
    #[inline(always)]
    pub fn of(vm: &Vm, value: &'a Value) -> PyResult<Self> {
        match value.downcast_exact::<Bytes>() {
            Some(bytes) => Ok(Self::Borrowed(bytes.as_slice())),
            // With a result of its own, the call leaves that of the other arm in registers.
            None => Self::of_other(vm, value).map(|(data,)| data),
        }
    }

    fn of_other(vm: &Vm, value: &Value) -> PyResult<(Self,)> {
        if let Some(array) = value.downcast_exact::<ByteArray>() {
            return Ok((array.data(),));
        }
        let view = View::request(vm, value, flags::SIMPLE)?;
        let snapshot = if let Data::Shared(snapshot, _) = view.read(view.span()) { Some(snapshot) } else { None };
        Ok((Self::Exported(Box::new((snapshot, view))),))
    }

    /// The contents of a `bytes` or `bytearray`, whatever a subclass says.
    #[inline]
    pub fn of_builtin(value: &'a Value) -> Option<Self> {
        match value.downcast::<Bytes>() {
            Some(bytes) => Some(Self::Borrowed(bytes.as_slice())),
            None => value.downcast::<ByteArray>().map(|array| array.data()),
        }
    }
}

impl Deref for Data<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        #[inline(never)]
        fn exported((snapshot, view): &(Option<Snapshot>, View)) -> &[u8] {
            snapshot.as_deref().unwrap_or_else(|| view.frozen_bytes())
        }
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Shared(snapshot, _) => snapshot,
            Self::Exported(export) => exported(export),
        }
    }
}

impl<'a> FromArg<'a> for Data<'a> {
    #[inline(always)]
    fn from_arg(vm: &Vm, value: &'a Value, _: Parameter) -> PyResult<Self> {
        Self::of(vm, value)
    }
}

/// An export of contiguous bytes, which can be kept.
#[derive(Clone, Trace)]
pub struct BytesLike(View);

impl BytesLike {
    pub fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        View::request(vm, value, flags::SIMPLE).map(Self)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.byte_count()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes as they are now. Python code may run while they are held.
    #[inline]
    pub fn data(&self) -> Data<'_> {
        self.0.read(self.0.span())
    }

    #[inline]
    pub fn with<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(&self.data())
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.data().to_vec()
    }
}

impl FromArg<'_> for BytesLike {
    #[inline]
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        Self::new(vm, value)
    }
}

/// A [`BytesLike`] that can be written to.
#[derive(Clone, Trace)]
pub struct WritableBuffer(BytesLike);

impl WritableBuffer {
    pub fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        View::request(vm, value, flags::WRITABLE).map(|view| Self(BytesLike(view)))
    }

    /// `write` must neither run Python code nor release the lock: read into a vector first.
    #[inline]
    pub fn with_mut<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        let view = &self.0.0;
        view.write(|bytes| write(&mut bytes[view.span()]))
    }
}

impl Deref for WritableBuffer {
    type Target = BytesLike;

    fn deref(&self) -> &BytesLike {
        &self.0
    }
}

impl FromArg<'_> for WritableBuffer {
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        Self::new(vm, value).map_err(|_| {
            vm.take_exception();
            parameter.mismatch(vm, "read-write bytes-like object", value)
        })
    }
}
