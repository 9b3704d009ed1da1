//! `TextIOWrapper`'s methods, apart from those about positions.

use keelback_builtins::text::codecs::Name;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use super::codec::Codec;
use super::{Settings, TextIoWrapper, parse_newline, resolve_encoding};
use crate::io::{Size, finally, is_closed, layer_repr, unsupported};

/// The most that one read of the binary stream asks for.
const LARGEST_REQUEST: usize = 1 << 20;

/// An argument of `reconfigure`.
fn name_or_none<'a>(vm: &Vm, value: &'a Value, parameter: &str) -> PyResult<Option<&'a str>> {
    if !value.is_none() && !value.is_a::<Str>() {
        let got = vm.type_name(value);
        return Err(vm.type_error(format!("reconfigure() argument '{parameter}' must be str or None, not {got}")));
    }
    value.some().map(|value| <&str>::from_arg(vm, value, Parameter::UNNAMED)).transpose()
}

#[methods(TextIoWrapper)]
pub mod text_io {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<TextIoWrapper>> {
        vm.alloc_as(class, TextIoWrapper::default())
    }

    #[init("buffer, encoding=None, errors=None, newline=None, line_buffering=False, write_through=False")]
    #[expect(clippy::too_many_arguments, reason = "Python's signature")]
    fn init(
        vm: &Vm,
        this: &TextIoWrapper,
        buffer: &Value,
        encoding: Option<Name>,
        errors: Option<Name>,
        newline: Option<Name>,
        line_buffering: bool,
        write_through: bool,
    ) -> PyResult<()> {
        let (encoding, errors, newline) = (encoding.as_deref(), errors.as_deref(), newline.as_deref());
        this.attach(vm, buffer, Settings { encoding, errors, newline, line_buffering, write_through })
    }

    /// Flush the stream, and change the settings that are given. A new encoding resets `errors` to 'strict'.
    #[method("*, encoding=None, errors=None, newline=?, line_buffering=None, write_through=None")]
    fn reconfigure(
        vm: &Vm,
        this: &Ref<TextIoWrapper>,
        encoding: &Value,
        errors: &Value,
        newline: Option<&Value>,
        line_buffering: Option<i64>,
        write_through: Option<i64>,
    ) -> PyResult<()> {
        let (encoding, errors) = (name_or_none(vm, encoding, "encoding")?, name_or_none(vm, errors, "errors")?);
        let newline = newline.map(|newline| name_or_none(vm, newline, "newline")).transpose()?;
        let changes_codec = encoding.is_some() || errors.is_some() || newline.is_some();
        if changes_codec && this.decoded.is_set() {
            return unsupported(vm, "It is not possible to set the encoding or newline of stream after the first read");
        }
        let newline = newline.map(|newline| parse_newline(vm, newline)).transpose()?;
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        if changes_codec {
            let (old, buffer) = (this.codec(vm)?, this.buffer(vm)?);
            let errors = errors.unwrap_or(if encoding.is_some() { "strict" } else { old.errors.to_utf8(vm)? });
            let encoding = resolve_encoding(encoding.unwrap_or(old.encoding.to_utf8(vm)?));
            this.adopt_codec(vm, &buffer, Codec::new(vm, &buffer, &encoding, errors, newline.unwrap_or(old.newline))?)?;
        }
        line_buffering.inspect(|&flag| this.line_buffering.set(flag > 0));
        write_through.inspect(|&flag| this.write_through.set(flag > 0));
        Ok(())
    }

    /// Write the text, and return its length.
    #[method]
    fn write(vm: &Vm, this: &Ref<TextIoWrapper>, text: &Ref<Str>) -> PyResult<usize> {
        TextIoWrapper::write(vm, this, text).map(|()| text.len())
    }

    /// Read at most `size` characters. A negative size reads everything.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &Ref<TextIoWrapper>, size: Size) -> PyResult<Ref<Str>> {
        let codec = TextIoWrapper::start_reading(vm, this)?;
        match usize::try_from(size.0) {
            Ok(size) => this.read_until(vm, &codec, Some(size), |_, _| None, |missing| missing.min(LARGEST_REQUEST)),
            Err(_) => this.read_rest(vm, &codec),
        }
    }

    /// Read one line, or at most `size` characters of it.
    #[method("size=-1, /")]
    fn readline(vm: &Vm, this: &Ref<TextIoWrapper>, size: isize) -> PyResult<Ref<Str>> {
        TextIoWrapper::read_line(vm, this, size.try_into().ok())
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult<Option<Value>> {
        this.is_telling.set(false);
        let line = if this.as_value().is_exactly::<TextIoWrapper>() {
            TextIoWrapper::read_line(vm, this, None)?
        } else {
            this.buffer(vm)?;
            vm.call_method(this.as_value(), name!(vm, "readline"), &[])?.into_ref().map_err(|other| {
                let got = vm.type_name(&other);
                vm.raise::<exc::OSError>(format!("readline() should have returned a str object, not '{got}'"))
            })?
        };
        if line.is_empty() {
            this.snapshot.take();
            this.is_telling.set(this.is_seekable.get());
            return Ok(None);
        }
        Ok(Some(line.into()))
    }

    /// Write out anything that is buffered, here and in the binary stream.
    #[method]
    fn flush(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult {
        TextIoWrapper::check_open(vm, this)?;
        this.is_telling.set(this.is_seekable.get());
        this.hand_over(vm)?;
        this.ask(vm, name!(vm, "flush"), &[])
    }

    /// Flush the stream, and close the binary one.
    #[method]
    fn close(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult {
        let buffer = this.buffer(vm)?;
        if is_closed(vm, &buffer)? || this.buffer.is_detached.get() {
            return Ok(Value::NONE);
        }
        this.finalizer.warn_through(vm, &buffer, this.as_value());
        finally(vm, vm.call_method(this.as_value(), name!(vm, "flush"), &[]), || this.ask(vm, name!(vm, "close"), &[]))
    }

    /// Flush the stream, give up the binary one and return it. This object is then unusable.
    #[method]
    fn detach(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult {
        this.buffer(vm)?;
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        this.buffer(vm).inspect(|_| this.buffer.detach())
    }

    /// Return the binary stream's file descriptor.
    #[method]
    fn fileno(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        this.ask(vm, name!(vm, "fileno"), &[])
    }

    /// Tell whether the binary stream allows random access.
    #[method]
    fn seekable(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        this.ask(vm, name!(vm, "seekable"), &[])
    }

    /// Tell whether the binary stream can be read.
    #[method]
    fn readable(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        this.ask(vm, name!(vm, "readable"), &[])
    }

    /// Tell whether the binary stream can be written.
    #[method]
    fn writable(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        this.ask(vm, name!(vm, "writable"), &[])
    }

    /// Tell whether the binary stream is a terminal.
    #[method]
    fn isatty(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        this.ask(vm, name!(vm, "isatty"), &[])
    }

    #[getter]
    fn buffer(this: &TextIoWrapper) -> Option<Value> {
        this.buffer.stream.get()
    }

    #[getter]
    fn encoding(this: &TextIoWrapper) -> Option<Ref<Str>> {
        this.codec.get().map(|codec| codec.encoding.clone())
    }

    #[getter]
    fn errors(vm: &Vm, this: &TextIoWrapper) -> PyResult<Ref<Str>> {
        Ok(this.codec(vm)?.errors.clone())
    }

    #[getter]
    fn newlines(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        Ok(this.codec(vm)?.endings.seen(vm))
    }

    #[getter]
    fn line_buffering(this: &TextIoWrapper) -> bool {
        this.line_buffering.get()
    }

    #[getter]
    fn write_through(this: &TextIoWrapper) -> bool {
        this.write_through.get()
    }

    #[getter]
    fn name(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        vm.get_attr(&this.buffer(vm)?, name!(vm, "name"))
    }

    #[getter]
    fn closed(vm: &Vm, this: &TextIoWrapper) -> PyResult {
        vm.get_attr(&this.buffer(vm)?, name!(vm, "closed"))
    }

    #[getter(name = "_CHUNK_SIZE")]
    fn chunk_size(vm: &Vm, this: &TextIoWrapper) -> PyResult<usize> {
        this.buffer(vm).map(|_| this.chunk_size.get())
    }

    #[setter(name = "_CHUNK_SIZE")]
    fn set_chunk_size(vm: &Vm, this: &TextIoWrapper, size: &Value) -> PyResult<()> {
        this.buffer(vm)?;
        let size = usize::try_from(vm.to_isize::<exc::ValueError>(size)?).ok().filter(|&size| size > 0);
        this.chunk_size.set(size.ok_or_else(|| vm.value_error("a strictly positive integer is required"))?);
        Ok(())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult<String> {
        if !this.buffer.is_detached.get() {
            this.buffer(vm)?;
        }
        layer_repr(vm, this.as_value(), || {
            let mode = vm.find_attr(this.as_value(), name!(vm, "mode"))?.map(|mode| vm.repr(&mode)).transpose()?;
            let mode = mode.map(|mode| format!(" mode={mode}")).unwrap_or_default();
            Ok(format!("{mode} encoding={}", vm.repr(this.codec(vm)?.encoding.as_value())?))
        })
    }
}
