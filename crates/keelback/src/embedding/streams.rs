//! The standard streams, over the host's readers and writers.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use keelback_builtins::text::buffer::BytesLike;
use keelback_core::native::receiver;
use keelback_core::{OrRaise, Str};

use super::shared::lock;
use crate::{Error, Object, Result, Trace, class, methods};

/// Collects what an interpreter prints. Its clones share one buffer, which counts against the memory limit until it is
/// taken.
///
/// ```
/// use keelback::{Capture, Interpreter};
///
/// let output = Capture::default();
/// let python = Interpreter::builder().stdout(output.clone()).build()?;
/// python.exec("print('hello', 42)")?;
/// assert_eq!(output.take(), "hello 42\n");
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// What has been written since the last time, with U+FFFD for anything that is not UTF-8.
    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.0))).into_owned()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut buffer = lock(&self.0);
        keelback_meter::refusably(|| buffer.try_reserve(bytes.len()))?;
        buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A stream that the host reads. Its `buffer` takes bytes.
#[class("keelback.Output", weakrefs)]
#[derive(Trace)]
pub struct Output {
    #[trace(skip)]
    sink: Arc<Mutex<Box<dyn Write + Send>>>,
    is_binary: bool,
}

fn no_descriptor() -> Result<i32> {
    Err(Error::new("io.UnsupportedOperation", "fileno"))
}

#[methods]
impl Output {
    pub fn new(sink: Box<dyn Write + Send>) -> Self {
        Self { sink: Arc::new(Mutex::new(sink)), is_binary: false }
    }

    /// Write the text, and return its length.
    #[method("text, /")]
    fn write(&self, text: &Object) -> Result<usize> {
        text.root.run(|vm, text| {
            if self.is_binary {
                let bytes = BytesLike::new(vm, text)?;
                return self.send(&bytes.data()).or_raise(vm).map(|()| bytes.len());
            }
            let text = receiver::<&Str>(vm, text)?;
            self.send(text.to_utf8(vm)?.as_bytes()).or_raise(vm).map(|()| text.len())
        })
    }

    fn send(&self, bytes: &[u8]) -> Result<()> {
        // Waiting would be for this very thread, if the sink had come back to the stream.
        let mut sink = self.sink.try_lock().map_err(|_| "the stream is in use, or has panicked")?;
        Ok(sink.write_all(bytes)?)
    }

    /// Write each of the lines.
    #[method("lines, /")]
    fn writelines(&self, lines: &Object) -> Result<()> {
        lines.iter()?.try_for_each(|line| self.write(&line?).map(drop))
    }

    /// Pass on whatever is waiting.
    #[method]
    #[method(name = "close")]
    fn flush(&self) -> io::Result<()> {
        self.sink.try_lock().map_or(Ok(()), |mut sink| sink.flush())
    }

    #[getter]
    fn buffer(&self) -> Self {
        Self { sink: self.sink.clone(), is_binary: true }
    }

    #[getter]
    fn encoding(&self) -> &'static str {
        "utf-8"
    }

    #[getter]
    fn errors(&self) -> &'static str {
        "strict"
    }

    #[getter(name = "closed")]
    #[method(name = "isatty")]
    #[method(name = "readable")]
    #[method(name = "seekable")]
    fn never(&self) -> bool {
        false
    }

    #[method]
    fn writable(&self) -> bool {
        true
    }

    #[method]
    fn fileno(&self) -> Result<i32> {
        no_descriptor()
    }
}

/// A stream that the host writes.
#[class("keelback.Input", weakrefs)]
#[derive(Trace)]
pub struct Input(#[trace(skip)] pub Box<dyn BufRead + Send>);

#[methods]
impl Input {
    /// Read at most `size` characters, or else all that is left.
    #[method("size=-1, /")]
    fn read(&mut self, size: Option<isize>) -> Result<String> {
        let mut bytes = Vec::new();
        let Some(Ok(size)) = size.map(usize::try_from) else { return Ok(io::read_to_string(&mut self.0)?) };
        for _ in 0..size {
            let Some(first) = self.0.fill_buf()?.first() else { break };
            let length = first.leading_ones().max(1);
            (&mut self.0).take(length.into()).read_to_end(&mut bytes)?;
        }
        Ok(String::from_utf8(bytes)?)
    }

    /// Read one line, with its ending.
    #[method]
    fn readline(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line).map(|_| line)
    }

    /// Read all the lines that are left.
    #[method]
    fn readlines(&mut self) -> io::Result<Vec<String>> {
        std::iter::from_fn(|| self.next()).collect()
    }

    #[slot(next)]
    fn next(&mut self) -> Option<io::Result<String>> {
        self.readline().map(|line| Some(line).filter(|line| !line.is_empty())).transpose()
    }

    #[getter]
    fn encoding(&self) -> &'static str {
        "utf-8"
    }

    #[getter(name = "closed")]
    #[method(name = "isatty")]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn never(&self) -> bool {
        false
    }

    #[method]
    fn readable(&self) -> bool {
        true
    }

    #[method]
    fn fileno(&self) -> Result<i32> {
        no_descriptor()
    }
}
