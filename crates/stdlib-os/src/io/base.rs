//! The four abstract streams. They have no state of their own, and build everything on a subclass's methods.

use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::prelude::*;

use super::bytes::{BytesIo, append, byte_array, leading_bytes};
use super::string::StringIo;
use super::{DEFAULT_BUFFER_SIZE, Finalizer, Size, call_uninterrupted, discard, finally, is_closed, unsupported};
use crate::arguments::{fill, zeros};

/// The base of all streams. It gives lines, iteration and `with` to any class that can read or write.
#[class("_io._IOBase", subclassable, dict, weakrefs, methods = [io_base])]
pub struct IoBase;

/// The base of unbuffered binary streams.
#[class("_io._RawIOBase", base = IoBase, subclassable, methods = [raw_base])]
pub struct RawIoBase;

/// The base of buffered binary streams, which read and write all that is asked.
#[class("_io._BufferedIOBase", base = IoBase, subclassable, methods = [buffered_base])]
pub struct BufferedIoBase;

/// The base of text streams.
#[class("_io._TextIOBase", base = IoBase, subclassable, methods = [text_base])]
pub struct TextIoBase;

pub fn check_closed(vm: &Vm, stream: &Value) -> PyResult<()> {
    match vm.find_attr(stream, name!(vm, "closed"))? {
        Some(closed) if vm.is_true(&closed)? => Err(closed_error(vm)),
        _ => Ok(()),
    }
}

#[cold]
pub fn closed_error(vm: &Vm) -> Raised {
    vm.value_error("I/O operation on closed file.")
}

/// Raises unless the stream's `readable`, `writable` or `seekable` method gives `True`.
pub fn require(vm: &Vm, stream: &Value, ability: &Ref<Str>) -> PyResult<bool> {
    if vm.call_method(stream, ability, &[])?.is(&Value::TRUE) {
        Ok(true)
    } else {
        unsupported(vm, &format!("File or stream is not {ability}."))
    }
}

/// Gathers lines until they add up to more than `hint`, if that is positive.
pub fn lines_up_to(vm: &Vm, hint: Size, mut next: impl FnMut() -> PyResult<Option<Value>>) -> PyResult<Vec<Value>> {
    let (mut lines, mut total) = (Vec::new(), 0);
    while (hint.0 <= 0 || total <= hint.limit())
        && let Some(line) = next()?
    {
        total += if hint.0 > 0 { vm.len(&line)? } else { 0 };
        lines.make_room(vm, 1)?;
        lines.push(line);
    }
    Ok(lines)
}

fn was_closed(vm: &Vm, this: &Value) -> PyResult<bool> {
    Ok(vm.find_attr(this, name!(vm, "__IOBase_closed"))?.is_some())
}

fn returned_bytes<'a>(vm: &Vm, result: &'a Value, method: &str) -> PyResult<&'a [u8]> {
    result.downcast::<Bytes>().map(|bytes| bytes.as_slice()).ok_or_else(|| {
        let got = vm.type_name(result);
        vm.raise::<exc::OSError>(format!("{method}() should have returned a bytes object, not '{got}'"))
    })
}

#[methods(IoBase)]
pub mod io_base {
    /// Move to `offset`, counted from the start (0), the current position (1) or the end (2). Return the new position.
    #[method("offset, whence=0, /")]
    fn seek(vm: &Vm, _this: &Value, _offset: i32, _whence: i32) -> PyResult {
        unsupported(vm, "seek")
    }

    /// Return the current position.
    #[method]
    fn tell(vm: &Vm, this: &Value) -> PyResult {
        vm.call_method(this, name!(vm, "seek"), &[Value::small(0), Value::small(1)])
    }

    /// Cut the stream to `size` bytes, or at the current position. Return the new size.
    #[method("size=None, /")]
    fn truncate(vm: &Vm, _this: &Value, _size: &Value) -> PyResult {
        unsupported(vm, "truncate")
    }

    /// Write out anything that is buffered.
    #[method]
    pub fn flush(vm: &Vm, this: &Value) -> PyResult<()> {
        if was_closed(vm, this)? { Err(closed_error(vm)) } else { Ok(()) }
    }

    /// Flush and close the stream. Closing it again does nothing.
    #[method]
    pub fn close(vm: &Vm, this: &Value) -> PyResult<()> {
        if was_closed(vm, this)? {
            return Ok(());
        }
        let flushed = vm.call_method(this, name!(vm, "flush"), &[]);
        finally(vm, flushed, || vm.set_attr(this, name!(vm, "__IOBase_closed"), &Value::TRUE))
    }

    #[getter]
    fn closed(vm: &Vm, this: &Value) -> PyResult<bool> {
        was_closed(vm, this)
    }

    /// Tell whether the stream can do this.
    #[method(name = "seekable")]
    #[method(name = "readable")]
    #[method(name = "writable")]
    fn is_able(_this: &Value) -> bool {
        false
    }

    #[method(name = "_checkClosed")]
    fn check_open(vm: &Vm, this: &Value, _arguments: &[Value]) -> PyResult<()> {
        check_closed(vm, this)
    }

    #[method(name = "_checkSeekable")]
    fn check_seekable(vm: &Vm, this: &Value, _arguments: &[Value]) -> PyResult<bool> {
        require(vm, this, name!(vm, "seekable"))
    }

    #[method(name = "_checkReadable")]
    fn check_readable(vm: &Vm, this: &Value, _arguments: &[Value]) -> PyResult<bool> {
        require(vm, this, name!(vm, "readable"))
    }

    #[method(name = "_checkWritable")]
    fn check_writable(vm: &Vm, this: &Value, _arguments: &[Value]) -> PyResult<bool> {
        require(vm, this, name!(vm, "writable"))
    }

    /// Return the stream's file descriptor, or raise OSError if it has none.
    #[method]
    fn fileno(vm: &Vm, _this: &Value) -> PyResult {
        unsupported(vm, "fileno")
    }

    /// Tell whether the stream is a terminal.
    #[method]
    fn isatty(vm: &Vm, this: &Value) -> PyResult<bool> {
        check_closed(vm, this).map(|()| false)
    }

    #[method(name = "__enter__")]
    #[slot(iter)]
    fn itself(vm: &Vm, this: &Value) -> PyResult {
        check_closed(vm, this).map(|()| this.clone())
    }

    #[method]
    fn __exit__(vm: &Vm, this: &Value, _exception: &[Value]) -> PyResult {
        vm.call_method(this, name!(vm, "close"), &[])
    }

    /// Read one line, or at most `size` bytes of it.
    #[method("size=-1, /")]
    fn readline(vm: &Vm, this: &Value, size: Size) -> PyResult<Vec<u8>> {
        let can_peek = vm.find_attr(this, name!(vm, "peek"))?.is_some();
        let mut line = Vec::new();
        while line.len() < size.limit() && line.last() != Some(&b'\n') {
            let mut wanted = 1;
            if can_peek {
                let ahead = call_uninterrupted(vm, this, name!(vm, "peek"), &[Value::small(1)])?;
                let ahead = returned_bytes(vm, &ahead, "peek")?;
                wanted =
                    memchr::memchr(b'\n', ahead).map_or(ahead.len(), |at| at + 1).clamp(1, size.limit() - line.len());
            }
            let more = call_uninterrupted(vm, this, name!(vm, "read"), &[wanted.into_value(vm)])?;
            match returned_bytes(vm, &more, "read")? {
                [] => break,
                more => line.extend_from_slice(more),
            }
            vm.poll()?;
        }
        Ok(line)
    }

    #[slot(next)]
    pub fn next(vm: &Vm, this: &Value) -> PyResult<Option<Value>> {
        let line = vm.call_method(this, name!(vm, "readline"), &[])?;
        Ok((vm.len(&line)? > 0).then_some(line))
    }

    /// Return a list of lines. A positive `hint` stops the reading once their total size passes it.
    #[method("hint=-1, /")]
    fn readlines(vm: &Vm, this: &Value, hint: Size) -> PyResult<Vec<Value>> {
        let mut lines = vm.iterate(this)?;
        lines_up_to(vm, hint, || lines.next(vm))
    }

    /// Write each of the lines. No separators are added.
    #[method]
    fn writelines(vm: &Vm, this: &Value, lines: &Value) -> PyResult<()> {
        check_closed(vm, this)?;
        vm.for_each(lines, |line| call_uninterrupted(vm, this, name!(vm, "write"), &[line]).map(drop))
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Value) {
        let is_wrapped = Finalizer::of(this).is_some_and(|finalizer| finalizer.is_wrapped.get());
        if is_wrapped || this.is_exactly::<BytesIo>() || this.is_exactly::<StringIo>() {
            return;
        }
        if discard(vm, is_closed(vm, this)) == Some(false) {
            discard(vm, vm.set_attr(this, name!(vm, "_finalizing"), &Value::TRUE));
            if vm.call_method(this, name!(vm, "close"), &[]).is_err() {
                let exception = vm.take_exception();
                let name = discard(vm, vm.repr(this)).map_or("<object repr() failed>".into(), |text| text.to_string());
                vm.restore_exception(exception).ignore(vm, &format!("while finalizing file {name}"), None);
            }
        }
    }
}

#[methods(RawIoBase)]
mod raw_base {
    /// Read at most `size` bytes with one call of `readinto`, or everything if `size` is negative.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &Value, size: isize) -> PyResult {
        let Ok(size) = usize::try_from(size) else { return vm.call_method(this, name!(vm, "readall"), &[]) };
        let buffer = byte_array(vm, zeros(vm, size)?);
        let count = vm.call_method(this, name!(vm, "readinto"), std::slice::from_ref(&buffer))?;
        if count.is_none() {
            return Ok(count);
        }
        let count = vm.to_isize::<exc::ValueError>(&count)?;
        let data = leading_bytes(vm, &buffer, count)?;
        Ok(data
            .ok_or_else(|| vm.value_error(format!("readinto returned {count} outside buffer size {size}")))?
            .into_value(vm))
    }

    /// Read until the end of the stream.
    #[method]
    fn readall(vm: &Vm, this: &Value) -> PyResult<Option<Vec<u8>>> {
        let mut all = Vec::new();
        loop {
            let more = call_uninterrupted(vm, this, name!(vm, "read"), &[DEFAULT_BUFFER_SIZE.into_value(vm)])?;
            if more.is_none() {
                return Ok(Some(all).filter(|all| !all.is_empty()));
            }
            match more.downcast::<Bytes>().ok_or_else(|| vm.type_error("read() should return bytes"))?.as_slice() {
                [] => return Ok(Some(all)),
                more => append(vm, &mut all, more)?,
            }
        }
    }

    #[method(name = "readinto")]
    #[method(name = "write")]
    fn left_to_subclasses(vm: &Vm, _this: &Value, _arguments: &[Value]) -> PyResult {
        Err(vm.raise_with::<exc::NotImplementedError>(&[]))
    }
}

fn read_into(vm: &Vm, this: &Value, method: &Ref<Str>, buffer: &WritableBuffer) -> PyResult<usize> {
    let data = vm.call_method(this, method, &[buffer.len().into_value(vm)])?;
    let data = data.downcast::<Bytes>().ok_or_else(|| vm.type_error("read() should return bytes"))?.as_slice();
    let (wanted, got) = (buffer.len(), data.len());
    let excess = || vm.value_error(format!("read() returned too much data: {wanted} bytes requested, {got} returned"));
    if got > wanted { Err(excess()) } else { Ok(fill(buffer, data)) }
}

#[methods(BufferedIoBase)]
mod buffered_base {
    /// Give up the raw stream and return it. This object is then unusable.
    #[method]
    fn detach(vm: &Vm, _this: &Value) -> PyResult {
        unsupported(vm, "detach")
    }

    /// Read `size` bytes, or fewer at the end of the stream. A negative size reads everything.
    #[method("size=-1, /")]
    fn read(vm: &Vm, _this: &Value, _size: i32) -> PyResult {
        unsupported(vm, "read")
    }

    /// Read at most `size` bytes, with at most one read of the raw stream.
    #[method("size=-1, /")]
    fn read1(vm: &Vm, _this: &Value, _size: i32) -> PyResult {
        unsupported(vm, "read1")
    }

    /// Like `read`, into a writable buffer. Return the number of bytes.
    #[method]
    fn readinto(vm: &Vm, this: &Value, buffer: WritableBuffer) -> PyResult<usize> {
        read_into(vm, this, name!(vm, "read"), &buffer)
    }

    /// Like `read1`, into a writable buffer. Return the number of bytes.
    #[method]
    fn readinto1(vm: &Vm, this: &Value, buffer: WritableBuffer) -> PyResult<usize> {
        read_into(vm, this, name!(vm, "read1"), &buffer)
    }

    /// Write all the bytes, and return their number.
    #[method]
    fn write(vm: &Vm, _this: &Value, _b: Data) -> PyResult {
        unsupported(vm, "write")
    }
}

#[methods(TextIoBase)]
mod text_base {
    /// Give up the binary stream and return it. This object is then unusable.
    #[method]
    fn detach(vm: &Vm, _this: &Value) -> PyResult {
        unsupported(vm, "detach")
    }

    /// Read at most `size` characters. A negative size reads everything.
    #[method("size=-1, /")]
    fn read(vm: &Vm, _this: &Value, _size: i32) -> PyResult {
        unsupported(vm, "read")
    }

    /// Read one line, or at most `size` characters of it.
    #[method("size=-1, /")]
    fn readline(vm: &Vm, _this: &Value, _size: i32) -> PyResult {
        unsupported(vm, "readline")
    }

    /// Write the text, and return its length.
    #[method]
    fn write(vm: &Vm, _this: &Value, _s: &Str) -> PyResult {
        unsupported(vm, "write")
    }

    /// Subclasses say what it is.
    #[getter(name = "encoding")]
    #[getter(name = "newlines")]
    #[getter(name = "errors")]
    fn unknown(_this: &Value) {}
}
