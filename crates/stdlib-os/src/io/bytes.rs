//! `BytesIO`, and the passing of bytes to and from streams written in Python.

use std::cell::Cell;

use keelback_builtins::text::buffer::{Data, Store, View, WritableBuffer, flags};
use keelback_builtins::text::{ByteArray, MemoryView};
use keelback_core::prelude::*;

use super::base::{BufferedIoBase, closed_error, lines_up_to};
use super::{Size, restore_attributes, saved_attributes, saved_position, state_items};
use crate::arguments::fill;

pub fn append(vm: &Vm, buffer: &mut Vec<u8>, more: &[u8]) -> PyResult<()> {
    buffer.make_room(vm, more.len()).map(|()| buffer.extend_from_slice(more))
}

pub fn byte_array(vm: &Vm, bytes: Vec<u8>) -> Value {
    vm.alloc(ByteArray::new(bytes)).into()
}

pub fn view_of(vm: &Vm, exporter: &Value) -> PyResult {
    Ok(vm.alloc(MemoryView::new(View::request(vm, exporter, flags::FULL_RO)?)).into())
}

/// The first `count` bytes of a buffer, if it has so many.
pub fn leading_bytes(vm: &Vm, buffer: &Value, count: isize) -> PyResult<Option<Vec<u8>>> {
    let data = Data::of(vm, buffer)?;
    Ok(usize::try_from(count).ok().and_then(|count| data.get(..count)).map(<[u8]>::to_vec))
}

/// A binary stream in memory.
#[class("_io.BytesIO", base = BufferedIoBase, subclassable, methods = [bytes_io])]
#[derive(Default, Trace)]
pub struct BytesIo {
    /// The initial bytes, which stand in for the store until something changes them.
    shared: Field<Option<Ref<Bytes>>>,
    store: Store,
    position: Cell<usize>,
    is_closed: Cell<bool>,
}

impl BytesIo {
    #[inline]
    fn check_open(&self, vm: &Vm) -> PyResult<()> {
        if self.is_closed.get() { Err(closed_error(vm)) } else { Ok(()) }
    }

    #[inline]
    fn with_contents<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        match self.shared.get() {
            Some(bytes) => read(bytes.as_slice()),
            None => self.store.read(read),
        }
    }

    #[inline]
    fn own_store(&self, vm: &Vm) -> PyResult<&Store> {
        self.check_open(vm)?;
        if let Some(bytes) = self.shared.get() {
            self.store.extend(vm, bytes.as_slice())?;
            self.shared.set(None);
        }
        Ok(&self.store)
    }

    /// Consumes as many of the next `limit` bytes as `length` says.
    #[inline]
    fn take(&self, vm: &Vm, limit: usize, length: impl FnOnce(&[u8]) -> usize) -> PyResult<Ref<Bytes>> {
        self.check_open(vm)?;
        self.with_contents(|all| {
            let rest = all.get(self.position.get()..).unwrap_or_default();
            let count = length(&rest[..limit.min(rest.len())]);
            let whole = self.shared.get().filter(|_| count == all.len());
            let taken = whole.map_or_else(|| vm.ensure_room(count).map(|()| vm.bytes(&rest[..count])), Ok)?;
            self.position.set(self.position.get() + count);
            Ok(taken)
        })
    }

    fn next_line(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let line = bytes_io::readline(vm, self, Size::ALL)?;
        Ok((!line.as_slice().is_empty()).then(|| line.into()))
    }

    fn reset(&self, vm: &Vm, initial: Option<&Value>) -> PyResult<()> {
        self.store.check_resizable(vm)?;
        self.store.resize(vm, 0)?;
        self.position.set(0);
        self.shared.set(initial.and_then(Value::downcast_exact).cloned());
        if let Some(initial) = initial.filter(|_| !self.shared.is_set()) {
            bytes_io::write(vm, self, Data::of(vm, initial)?)?;
            self.position.set(0);
        }
        Ok(())
    }
}

#[methods(BytesIo)]
mod bytes_io {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<BytesIo>> {
        vm.alloc_as(class, BytesIo::default())
    }

    #[init("initial_bytes=b''")]
    fn init(vm: &Vm, this: &BytesIo, initial_bytes: Option<&Value>) -> PyResult<()> {
        this.reset(vm, initial_bytes.and_then(Value::some))
    }

    /// Return all the bytes, wherever the position is.
    #[method]
    fn getvalue(vm: &Vm, this: &BytesIo) -> PyResult<Ref<Bytes>> {
        this.check_open(vm)?;
        Ok(this.shared.get().unwrap_or_else(|| this.store.read(|all| vm.bytes(all))))
    }

    /// Return a writable view of the contents. The stream cannot be resized or closed while it lasts.
    #[method]
    fn getbuffer(vm: &Vm, this: &Ref<BytesIo>) -> PyResult<Ref<MemoryView>> {
        Ok(vm.alloc(MemoryView::new(View::of_store(this.as_value(), this.own_store(vm)?, "B", 1))))
    }

    /// Read at most `size` bytes. A negative size reads everything.
    #[method("size=-1, /")]
    #[method("size=-1, /", name = "read1")]
    fn read(vm: &Vm, this: &BytesIo, size: Size) -> PyResult<Ref<Bytes>> {
        this.take(vm, size.limit(), <[u8]>::len)
    }

    /// Read one line, or at most `size` bytes of it.
    #[method("size=-1, /")]
    pub(super) fn readline(vm: &Vm, this: &BytesIo, size: Size) -> PyResult<Ref<Bytes>> {
        this.take(vm, size.limit(), |rest| memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1))
    }

    /// Return a list of lines. A positive `size` stops the reading once their total size reaches it.
    #[method("size=None, /")]
    fn readlines(vm: &Vm, this: &BytesIo, size: Option<&Value>) -> PyResult<Vec<Value>> {
        this.check_open(vm)?;
        if let Some(size) = size.filter(|size| size.as_int().is_none()) {
            return Err(vm.type_error(format!("integer argument expected, got '{}'", vm.type_name(size))));
        }
        let size = size.map_or(Ok(0), |size| vm.to_i64(size, "ssize_t"))?;
        let stop = if size > 0 { this.position.get().saturating_add(size as usize) } else { usize::MAX };
        lines_up_to(vm, Size::ALL, || if this.position.get() < stop { this.next_line(vm) } else { Ok(None) })
    }

    /// Read into a writable buffer, and return the number of bytes.
    #[method]
    fn readinto(vm: &Vm, this: &BytesIo, buffer: WritableBuffer) -> PyResult<usize> {
        Ok(fill(&buffer, this.take(vm, buffer.len(), <[u8]>::len)?.as_slice()))
    }

    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &BytesIo) -> PyResult<Option<Value>> {
        this.next_line(vm)
    }

    /// Write the bytes, and return their number.
    #[method]
    pub(super) fn write(vm: &Vm, this: &BytesIo, b: Data) -> PyResult<usize> {
        let (store, start) = (this.own_store(vm)?, this.position.get());
        store.check_resizable(vm)?;
        if start == store.len() {
            store.extend(vm, &b)?;
        } else if !b.is_empty() {
            let end = Some(start + b.len()).filter(|&end| end <= isize::MAX as usize);
            let end = end.ok_or_else(|| vm.overflow_error("new buffer size too large"))?;
            store.resize(vm, end.max(store.len()))?;
            store.write(|all| all[start..end].copy_from_slice(&b));
        }
        this.position.set(start + b.len());
        Ok(b.len())
    }

    /// Write each of the lines. No separators are added.
    #[method]
    fn writelines(vm: &Vm, this: &BytesIo, lines: &Value) -> PyResult<()> {
        this.check_open(vm)?;
        vm.for_each(lines, |line| write(vm, this, Data::of(vm, &line)?).map(drop))
    }

    /// Move to `pos`, counted from the start (0), the current position (1) or the end (2). Return the new position.
    #[method("pos, whence=0, /")]
    fn seek(vm: &Vm, this: &BytesIo, pos: isize, whence: i32) -> PyResult<usize> {
        this.check_open(vm)?;
        let origin = match whence {
            0 if pos < 0 => return Err(vm.value_error(format!("negative seek value {pos}"))),
            0 => 0,
            1 => this.position.get(),
            2 => this.with_contents(<[u8]>::len),
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        let target = pos.checked_add_unsigned(origin).ok_or_else(|| vm.overflow_error("new position too large"))?;
        this.position.set(target.max(0) as usize);
        Ok(this.position.get())
    }

    /// Return the current position.
    #[method]
    fn tell(vm: &Vm, this: &BytesIo) -> PyResult<usize> {
        this.check_open(vm).map(|()| this.position.get())
    }

    /// Cut the stream to `size` bytes, or at the current position, which does not move. Return that size.
    #[method("size=None, /")]
    fn truncate(vm: &Vm, this: &BytesIo, size: Option<Size>) -> PyResult<usize> {
        let store = this.own_store(vm)?;
        store.check_resizable(vm)?;
        let size = match size {
            Some(Size(size @ ..0)) => return Err(vm.value_error(format!("negative size value {size}"))),
            size => size.map_or(this.position.get(), Size::limit),
        };
        store.resize(vm, size.min(store.len())).map(|()| size)
    }

    /// Return True.
    #[method(name = "readable")]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn is_able(vm: &Vm, this: &BytesIo) -> PyResult<bool> {
        this.check_open(vm).map(|()| true)
    }

    /// Return False.
    #[method]
    fn isatty(vm: &Vm, this: &BytesIo) -> PyResult<bool> {
        this.check_open(vm).map(|()| false)
    }

    /// Do nothing.
    #[method]
    fn flush(vm: &Vm, this: &BytesIo) -> PyResult<()> {
        this.check_open(vm)
    }

    /// Discard the contents. The stream is then unusable.
    #[method]
    fn close(vm: &Vm, this: &BytesIo) -> PyResult<()> {
        this.reset(vm, None).map(|()| this.is_closed.set(true))
    }

    /// Whether the stream is closed.
    #[getter]
    fn closed(this: &BytesIo) -> bool {
        this.is_closed.get()
    }

    #[method]
    fn __sizeof__(this: &Ref<BytesIo>) -> usize {
        this.as_value().block_size() + this.store.capacity()
    }

    #[method]
    fn __getstate__(vm: &Vm, this: &Ref<BytesIo>) -> PyResult {
        Ok((getvalue(vm, this)?, this.position.get(), saved_attributes(vm, this.as_value())).into_value(vm))
    }

    #[method]
    fn __setstate__(vm: &Vm, this: &Ref<BytesIo>, state: &Value) -> PyResult<()> {
        let [contents, position, attributes] = state_items(vm, this.as_value(), state)?;
        this.check_open(vm)?;
        this.reset(vm, Some(contents))?;
        this.position.set(saved_position(vm, position, "second item of state must be an integer, not")?);
        restore_attributes(vm, this.as_value(), attributes, "third")
    }
}
