//! `open`: stacking the layers that a mode asks for.

use keelback_builtins::text::codecs::Name;
use keelback_core::prelude::*;

use super::buffered::Buffered;
use super::file::{FileIo, Mode, file_io};
use super::text::{Settings, TextIoWrapper};
use super::{DEFAULT_BUFFER_SIZE, Finalizer, finally};
use crate::arguments::{flag, fspath};
use crate::sys::descriptor;

const LARGEST_CHOSEN_BUFFER: usize = 8 * 1024 * 1024;

/// The raw file's mode, and whether the stream is binary.
fn parse_mode(vm: &Vm, text: &str) -> PyResult<(Mode, bool)> {
    let letters = text.as_bytes();
    if letters.iter().enumerate().any(|(at, letter)| !b"rwxa+tb".contains(letter) || letters[..at].contains(letter)) {
        return Err(vm.value_error(format!("invalid mode: '{text}'")));
    }
    if text.contains('t') && text.contains('b') {
        return Err(vm.value_error("can't have text and binary mode at once"));
    }
    let mut kinds = letters.iter().filter(|letter| b"rwxa".contains(letter));
    match (kinds.next(), kinds.next()) {
        (Some(&letter), None) => Ok((Mode { letter, updates: text.contains('+') }, text.contains('b'))),
        (None, _) => Err(vm.value_error("Must have exactly one of create/read/write/append mode and at most one plus")),
        _ => Err(vm.value_error("must have exactly one of create/read/write/append mode")),
    }
}

/// Puts `layer` over `stream`, or closes the stream if that fails.
fn wrap(vm: &Vm, stream: &Value, layer: impl FnOnce() -> PyResult) -> PyResult {
    match layer() {
        Err(raised) => finally::<(), _>(vm, Err(raised), || vm.call_method(stream, name!(vm, "close"), &[])),
        made => made.inspect(|_| Finalizer::set_wrapped(stream, true)),
    }
}

fn buffer(vm: &Vm, raw: &Ref<FileIo>, mode: Mode, size: Option<usize>) -> PyResult {
    let size = size.unwrap_or_else(|| raw.block_size().clamp(DEFAULT_BUFFER_SIZE, LARGEST_CHOSEN_BUFFER));
    wrap(vm, raw.as_value(), || Buffered::over(vm, raw.as_value(), mode, size))
}

fn text(vm: &Vm, binary: &Value, mode: &str, settings: Settings) -> PyResult {
    wrap(vm, binary, || {
        let stream = TextIoWrapper::over(vm, binary, settings)?.into();
        vm.set_attr(&stream, name!(vm, "mode"), &mode.into_value(vm))?;
        Ok(stream)
    })
}

/// Opens a file that holds code, to be read as bytes.
pub fn open_code(vm: &Vm, path: &Ref<Str>) -> PyResult {
    let mode = Mode { letter: b'r', updates: false };
    buffer(vm, &FileIo::open(vm, path.as_value(), mode, true, None)?, mode, None)
}

/// Makes `sys.stdin`, `sys.stdout` or `sys.stderr`, which is `None` if its descriptor is closed.
pub fn standard_stream(vm: &Vm, fd: i32, encoding: &str, errors: &str, buffered: bool) -> PyResult {
    if descriptor::is_inheritable(fd).is_err() {
        return Ok(Value::NONE);
    }
    let (name, spelling) = match fd {
        libc::STDIN_FILENO => ("<stdin>", "r"),
        libc::STDOUT_FILENO => ("<stdout>", "w"),
        _ => ("<stderr>", "w"),
    };
    let mode = Mode { letter: spelling.as_bytes()[0], updates: false };
    let raw = FileIo::open(vm, &Value::small(fd), mode, false, None)?;
    vm.set_attr(raw.as_value(), name!(vm, "name"), &name.into_value(vm))?;
    let line_buffering = buffered && (fd == libc::STDERR_FILENO || file_io::_isatty_open_only(vm, &raw)?);
    let binary = if buffered || mode.reads() { buffer(vm, &raw, mode, None)? } else { raw.into() };
    let encoding = if encoding == "utf-8" { encoding.into() } else { codec_name(vm, encoding)? };
    let (encoding, errors) = (Some(encoding.as_str()), Some(errors));
    text(
        vm,
        &binary,
        spelling,
        Settings { encoding, errors, newline: Some("\n"), line_buffering, write_through: !buffered },
    )
}

/// The codec's own spelling of its name.
fn codec_name(vm: &Vm, encoding: &str) -> PyResult<String> {
    let codec = vm.call(&vm.import_attr("codecs", "lookup")?, &[encoding.into_value(vm)])?;
    Ok(vm.to_str(&vm.get_attr(&codec, name!(vm, "name"))?)?.to_string())
}

#[functions("_io")]
pub mod functions {
    /// Open a file and return a stream. Raise OSError on failure.
    ///
    /// `file` is a path or a descriptor. `mode` has one of 'r' (read), 'w' (empty, then write), 'x' (create, and fail
    /// if the file exists) and 'a' (append). Add '+' to both read and write, and 'b' for bytes instead of text.
    ///
    /// `buffering` is 0 for none (bytes only), 1 for lines (text only), or a buffer's size.
    ///
    /// `encoding` and `errors` are as for `str.encode`; the default encoding is the locale's. With `newline=None`, all
    /// kinds of line ending are read as '\n'. With '' they all end a line and stay as they are. '\n', '\r' or '\r\n'
    /// makes that the only line ending, which is also what '\n' is written as.
    ///
    /// With `closefd=False`, closing the stream leaves a descriptor open. `opener(file, flags)` may supply one.
    #[function("file, mode='r', buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None")]
    #[expect(clippy::too_many_arguments, reason = "Python's signature")]
    fn open(
        vm: &Vm,
        file: &Value,
        mode: Name,
        buffering: i32,
        encoding: Option<Name>,
        errors: Option<Name>,
        newline: Option<Name>,
        closefd: bool,
        opener: Option<&Value>,
    ) -> PyResult {
        let (encoding, errors, newline) = (encoding.as_deref(), errors.as_deref(), newline.as_deref());
        let is_number = [Slot::Index, Slot::Float].into_iter().any(|slot| vm.has_slot(file, slot));
        let file = if is_number { file.clone() } else { fspath(vm, file)? };
        let (raw_mode, is_binary) = parse_mode(vm, &mode)?;
        let textual = [(encoding, "an encoding"), (errors, "an errors"), (newline, "a newline")];
        if is_binary && let Some((_, what)) = textual.into_iter().find(|(given, _)| given.is_some()) {
            return Err(vm.value_error(format!("binary mode doesn't take {what} argument")));
        }
        if is_binary && buffering == 1 {
            let message =
                "line buffering (buffering=1) isn't supported in binary mode, the default buffer size will be used";
            vm.warn::<exc::RuntimeWarning>(message, 1)?;
        }
        let raw = FileIo::open(vm, &file, raw_mode, closefd, opener)?;
        if buffering == 0 {
            let refuse = || Err(vm.value_error("can't have unbuffered text I/O"));
            return if is_binary { Ok(raw.into()) } else { wrap(vm, raw.as_value(), refuse) };
        }
        let binary = buffer(vm, &raw, raw_mode, (buffering > 1).then_some(buffering as usize))?;
        if is_binary {
            return Ok(binary);
        }
        let line_buffering = buffering == 1 || buffering < 0 && file_io::_isatty_open_only(vm, &raw)?;
        text(vm, &binary, &mode, Settings { encoding, errors, newline, line_buffering, write_through: false })
    }

    /// Return `encoding`, or if that is None the default: "locale", or "utf-8" in UTF-8 mode.
    ///
    /// With `-X warn_default_encoding`, None also gives an EncodingWarning, `stacklevel` frames up.
    #[function("encoding, stacklevel=2, /")]
    fn text_encoding(vm: &Vm, encoding: &Value, stacklevel: i32) -> PyResult {
        if !encoding.is_none() {
            return Ok(encoding.clone());
        }
        crate::io::text::warn_of_default_encoding(vm, stacklevel.max(0) as usize)?;
        Ok(if flag(vm, name!(vm, "utf8_mode"))? { name!(vm, "utf-8") } else { name!(vm, "locale") }.to_value())
    }

    /// Open a file whose contents will be run as code, in mode 'rb'.
    #[function("path")]
    fn open_code(vm: &Vm, path: &Ref<Str>) -> PyResult {
        super::open_code(vm, path)
    }
}
