//! The methods of the three buffers, in blocks that each class picks from.

use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::prelude::*;

use super::{Buffered, BufferedRandom, BufferedWriter, offset};
use crate::arguments::fill;
use crate::io::base::{io_base, require};
use crate::io::{Size, discard, finally, is_native, layer_repr, unsupported};

fn ask_raw(vm: &Vm, this: &Buffered, method: &Ref<Str>) -> PyResult {
    vm.call_method(&this.raw(vm)?, method, &[])
}

#[methods(Buffered)]
pub mod common {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<Buffered>> {
        vm.alloc_as(class, Buffered::default())
    }

    /// Flush the buffer, and close the raw stream.
    #[method]
    fn close(vm: &Vm, this: &Ref<Buffered>) -> PyResult {
        let raw = this.raw(vm)?;
        let held = Buffered::hold(vm, this)?;
        if this.is_closed(vm)? {
            return Ok(Value::NONE);
        }
        drop(held);
        this.finalizer.warn_through(vm, &raw, this.as_value());
        finally(vm, vm.call_method(this.as_value(), name!(vm, "flush"), &[]), || {
            let _held = Buffered::hold(vm, this)?;
            this.forget_contents();
            vm.call_method(&raw, name!(vm, "close"), &[])
        })
    }

    /// Flush the buffer, give up the raw stream and return it. This object is then unusable.
    #[method]
    fn detach(vm: &Vm, this: &Ref<Buffered>) -> PyResult {
        let raw = this.raw(vm)?;
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        this.raw.detach();
        Ok(raw)
    }

    /// Move to `target`, counted from the start (0), the current position (1) or the end (2). Return the new position.
    #[method("target, whence=0, /")]
    fn seek(vm: &Vm, this: &Ref<Buffered>, target: &Value, whence: i32) -> PyResult<i64> {
        let raw = this.raw(vm)?;
        if !(libc::SEEK_SET..=libc::SEEK_HOLE).contains(&whence) {
            return Err(vm.value_error(format!("whence value {whence} unsupported")));
        }
        this.check_open(vm, "seek of closed file")?;
        require(vm, &raw, name!(vm, "seekable"))?;
        Buffered::seek(vm, this, offset::<exc::ValueError>(vm, target)?, whence)
    }

    /// Return the current position.
    #[method]
    fn tell(vm: &Vm, this: &Buffered) -> PyResult<i64> {
        this.tell(vm)
    }

    /// Cut the stream to `pos` bytes, or at the current position. Return the new size.
    #[method("pos=None, /")]
    fn truncate(vm: &Vm, this: &Ref<Buffered>, pos: Value) -> PyResult {
        this.check_open(vm, "truncate of closed file")?;
        if !this.writes() {
            return unsupported(vm, "truncate");
        }
        Buffered::synchronize(vm, this)?;
        this.raw_position.set(None);
        vm.call_method(&this.raw(vm)?, name!(vm, "truncate"), &[pos])
    }

    /// Tell whether the raw stream allows random access.
    #[method]
    fn seekable(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "seekable"))
    }

    /// Return the raw stream's file descriptor.
    #[method]
    fn fileno(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "fileno"))
    }

    /// Tell whether the raw stream is a terminal.
    #[method]
    fn isatty(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "isatty"))
    }

    #[method]
    fn _dealloc_warn(vm: &Vm, this: &Buffered, source: Value) {
        if let Some(raw) = this.raw.stream.get() {
            discard(vm, vm.call_method(&raw, name!(vm, "_dealloc_warn"), &[source]));
        }
    }

    #[method]
    fn __sizeof__(this: &Ref<Buffered>) -> usize {
        this.as_value().block_size() + this.ahead.borrow().data.capacity() + this.pending.borrow().capacity()
    }

    #[getter]
    fn raw(this: &Buffered) -> Option<Value> {
        this.raw.stream.get()
    }

    #[getter]
    fn closed(vm: &Vm, this: &Buffered) -> PyResult {
        vm.get_attr(&this.raw(vm)?, name!(vm, "closed"))
    }

    #[getter]
    fn name(vm: &Vm, this: &Buffered) -> PyResult {
        vm.get_attr(&this.raw(vm)?, name!(vm, "name"))
    }

    #[getter]
    fn mode(vm: &Vm, this: &Buffered) -> PyResult {
        vm.get_attr(&this.raw(vm)?, name!(vm, "mode"))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult<String> {
        layer_repr(vm, this, || Ok(String::new()))
    }
}

fn read_into(vm: &Vm, this: &Ref<Buffered>, buffer: &WritableBuffer, just_once: bool) -> PyResult<Option<usize>> {
    this.check_open(vm, "readinto of closed file")?;
    Ok(Buffered::read_exactly(vm, this, buffer.len(), just_once)?.map(|data| fill(buffer, &data)))
}

#[methods(Buffered)]
pub mod reading {
    /// Read `size` bytes, or fewer at the end of the stream. With -1, read everything.
    ///
    /// Return None if a non-blocking stream has nothing ready.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &Ref<Buffered>, size: Size) -> PyResult<Option<Vec<u8>>> {
        match size.0 {
            -1 => Buffered::read_rest(vm, this),
            ..0 => this.raw(vm).and_then(|_| Err(vm.value_error("read length must be non-negative or -1"))),
            _ => this
                .check_open(vm, "read of closed file")
                .and_then(|()| Buffered::read_exactly(vm, this, size.limit(), false)),
        }
    }

    /// Return some of the coming bytes without consuming them. How many does not depend on `size`.
    #[method("size=0, /")]
    fn peek(vm: &Vm, this: &Ref<Buffered>, _size: isize) -> PyResult<Ref<Bytes>> {
        this.check_open(vm, "peek of closed file")?;
        let _held = Buffered::hold(vm, this)?;
        if this.unread() == 0 {
            this.drain(vm)?;
            this.fill(vm)?;
        }
        Ok(vm.bytes(this.ahead.borrow().unread()))
    }

    /// Read at most `size` bytes, with at most one read of the raw stream.
    #[method("size=-1, /")]
    fn read1(vm: &Vm, this: &Ref<Buffered>, size: isize) -> PyResult<Vec<u8>> {
        Buffered::read_some(vm, this, Size(size))
    }

    /// Like `read`, into a writable buffer. Return the number of bytes.
    #[method]
    fn readinto(vm: &Vm, this: &Ref<Buffered>, buffer: WritableBuffer) -> PyResult<Option<usize>> {
        read_into(vm, this, &buffer, false)
    }

    /// Like `readinto`, with at most one read of the raw stream.
    #[method]
    fn readinto1(vm: &Vm, this: &Ref<Buffered>, buffer: WritableBuffer) -> PyResult<Option<usize>> {
        read_into(vm, this, &buffer, true)
    }

    /// Read one line, or at most `size` bytes of it.
    #[method("size=-1, /")]
    fn readline(vm: &Vm, this: &Ref<Buffered>, size: Size) -> PyResult<Ref<Bytes>> {
        Buffered::read_line(vm, this, size.limit())
    }

    /// Tell whether the raw stream can be read.
    #[method]
    fn readable(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "readable"))
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<Buffered>) -> PyResult<Option<Value>> {
        if !is_native(this.as_value()) {
            return this.raw(vm).and_then(|_| io_base::next(vm, this.as_value()));
        }
        let line = Buffered::read_line(vm, this, usize::MAX)?;
        Ok((!line.as_slice().is_empty()).then(|| line.into()))
    }
}

#[methods(BufferedWriter)]
pub mod writing {
    /// Write all the bytes, and return their number.
    ///
    /// Raise BlockingIOError if they fit neither in the buffer nor, at once, in a non-blocking stream.
    #[method]
    fn write(vm: &Vm, this: &Ref<Buffered>, buffer: Data) -> PyResult<usize> {
        Buffered::write(vm, this, &buffer)
    }

    /// Hand what is buffered to the raw stream.
    #[method]
    fn flush(vm: &Vm, this: &Ref<Buffered>) -> PyResult<()> {
        this.check_open(vm, "flush of closed file")?;
        Buffered::synchronize(vm, this)
    }

    /// Tell whether the raw stream can be written.
    #[method]
    fn writable(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "writable"))
    }
}

#[methods(Buffered)]
pub mod reader_only {
    #[init("raw, buffer_size=131072")]
    fn init(vm: &Vm, this: &Buffered, raw: &Value, buffer_size: isize) -> PyResult<()> {
        this.attach(vm, raw, true, false, buffer_size)
    }

    /// Flush the raw stream.
    #[method]
    fn flush(vm: &Vm, this: &Buffered) -> PyResult {
        ask_raw(vm, this, name!(vm, "flush"))
    }
}

#[methods(BufferedWriter)]
pub mod writer_only {
    #[init("raw, buffer_size=131072")]
    fn init(vm: &Vm, this: &Buffered, raw: &Value, buffer_size: isize) -> PyResult<()> {
        this.attach(vm, raw, false, true, buffer_size)
    }
}

#[methods(BufferedRandom)]
pub mod random_only {
    #[init("raw, buffer_size=131072")]
    fn init(vm: &Vm, this: &Buffered, raw: &Value, buffer_size: isize) -> PyResult<()> {
        this.attach(vm, raw, true, true, buffer_size)
    }
}
