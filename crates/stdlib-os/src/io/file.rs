//! `FileIO`: a descriptor, with one system call for each operation.

use std::cell::Cell;

use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::ToException;
use keelback_core::prelude::*;

use super::base::{RawIoBase, io_base};
use super::{DEFAULT_BUFFER_SIZE, Finalizer, Size, discard, finally, layer, name_repr, unsupported};
use crate::arguments::{CText, DirFd, OsText, audit, fill, warn_of_bool_descriptor, warn_unclosed};
use crate::signals;
use crate::sys::{self, Errno, SysResult, c, descriptor};

/// An unbuffered binary file.
///
/// `mode` is 'r', 'w', 'x' or 'a', with '+' to both read and write. `file` is a path, which `opener(path, flags)` may
/// turn into a descriptor, or it is a descriptor, which is closed with the object unless `closefd` is false.
#[class("_io.FileIO", base = RawIoBase, subclassable, methods = [file_io, layer])]
#[derive(Default, Trace)]
pub struct FileIo {
    fd: Cell<Option<i32>>,
    mode: Cell<Mode>,
    owns_fd: Cell<bool>,
    is_seekable: Cell<Option<bool>>,
    at_open: Cell<Option<Facts>>,
    pub(super) finalizer: Finalizer,
}

/// What `fstat` said when the file was opened. It saves later calls, and is only ever a hint.
#[derive(Clone, Copy)]
struct Facts {
    size: usize,
    block_size: usize,
    kind: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// One of `r`, `w`, `x` and `a`.
    pub letter: u8,
    pub updates: bool,
}

impl Mode {
    fn parse(vm: &Vm, text: &[u8]) -> PyResult<Self> {
        let mut mode = Self::default();
        let ambiguous =
            || vm.value_error("Must have exactly one of create/read/write/append mode and at most one plus");
        for &letter in text {
            match letter {
                b'r' | b'w' | b'x' | b'a' if mode.letter == 0 => mode.letter = letter,
                b'+' if !mode.updates => mode.updates = true,
                b'r' | b'w' | b'x' | b'a' | b'+' => return Err(ambiguous()),
                b'b' => {}
                _ => return Err(vm.value_error(format!("invalid mode: {}", String::from_utf8_lossy(text)))),
            }
        }
        if mode.letter == 0 { Err(ambiguous()) } else { Ok(mode) }
    }

    pub fn reads(self) -> bool {
        self.letter == b'r' || self.updates
    }

    pub fn writes(self) -> bool {
        self.letter != b'r' || self.updates
    }

    fn flags(self) -> i32 {
        let access = if self.updates {
            libc::O_RDWR
        } else if self.reads() {
            libc::O_RDONLY
        } else {
            libc::O_WRONLY
        };
        let creation = match self.letter {
            b'w' => libc::O_CREAT | libc::O_TRUNC,
            b'x' => libc::O_CREAT | libc::O_EXCL,
            b'a' => libc::O_CREAT | libc::O_APPEND,
            _ => 0,
        };
        access | creation | libc::O_CLOEXEC
    }

    fn spelled(self, binary: &str) -> String {
        format!("{}{binary}{}", char::from(self.letter), if self.updates { "+" } else { "" })
    }

    /// The `mode` attribute.
    fn shown(self) -> String {
        let letter = if self.letter == 0 {
            b'w'
        } else if self.letter == b'w' && self.updates {
            b'r'
        } else {
            self.letter
        };
        Self { letter, ..self }.spelled("b")
    }
}

/// `None` when a non-blocking file is not ready.
fn unless_blocked(vm: &Vm, result: SysResult<usize>) -> PyResult<Option<usize>> {
    if result == Err(Errno(libc::EAGAIN)) { Ok(None) } else { result.map(Some).or_raise(vm) }
}

fn call_opener(vm: &Vm, opener: &Value, file: &Value, flags: i32) -> PyResult<i32> {
    let fd = vm.call(opener, &[file.clone(), Value::small(flags)])?;
    fd.as_int().ok_or_else(|| vm.type_error("expected integer from opener"))?;
    let fd = vm.to_i32(&fd)?;
    if fd < 0 {
        return Err(vm.value_error(format!("opener returned {fd}")));
    }
    descriptor::set_inheritable(fd, false).or_raise(vm)?;
    Ok(fd)
}

impl FileIo {
    /// `FileIO(file, mode, closefd, opener)`.
    pub fn open(vm: &Vm, file: &Value, mode: Mode, owns_fd: bool, opener: Option<&Value>) -> PyResult<Ref<Self>> {
        let this = vm.alloc(Self::default());
        Self::attach(vm, &this, file, || Ok((mode, mode.spelled(""))), owns_fd, opener)?;
        Ok(this)
    }

    /// `mode` comes late, because a bad `file` is reported before a bad mode.
    fn attach(
        vm: &Vm,
        this: &Ref<Self>,
        file: &Value,
        mode: impl FnOnce() -> PyResult<(Mode, String)>,
        owns_fd: bool,
        opener: Option<&Value>,
    ) -> PyResult<()> {
        this.release(vm)?;
        warn_of_bool_descriptor(vm, file)?;
        let given = if vm.has_slot(file, Slot::Index) { discard(vm, vm.to_i32(file)) } else { None };
        let source = match given {
            Some(..0) => return Err(vm.value_error("negative file descriptor")),
            Some(fd) => Ok(fd),
            None => Err(OsText::new(vm, file)?),
        };
        let (mode, spelling) = mode()?;
        audit!(vm, "open", file, spelling, mode.flags())?;
        let fd = match (source, opener) {
            (Ok(fd), _) => fd,
            _ if !owns_fd => return Err(vm.value_error("Cannot use closefd=False with file name")),
            (_, Some(opener)) => call_opener(vm, opener, file, mode.flags())?,
            (Err(path), None) => {
                sys::attempt(vm, || descriptor::open(DirFd::CURRENT.0, path.c(), mode.flags(), 0o666))?
                    .map_err(|errno| errno.about(vm, file))?
            }
        };
        this.fd.set(Some(fd));
        this.mode.set(mode);
        this.owns_fd.set(owns_fd);
        this.is_seekable.set(None);
        Self::examine(vm, this, fd, file).inspect_err(|_| {
            this.fd.set(None);
            if given.is_none() {
                c::close(fd);
            }
        })
    }

    fn examine(vm: &Vm, this: &Ref<Self>, fd: i32, file: &Value) -> PyResult<()> {
        let facts = sys::unlocked(vm, || descriptor::stat(fd)).map(|stat| Facts {
            size: stat.st_size as usize,
            block_size: stat.st_blksize as usize,
            kind: stat.st_mode & libc::S_IFMT,
        });
        match facts {
            Ok(Facts { kind: libc::S_IFDIR, .. }) => return Err(Errno(libc::EISDIR).about(vm, file)),
            Err(errno @ Errno(libc::EBADF)) => return Err(errno.raise(vm)),
            _ => this.at_open.set(facts.ok()),
        }
        vm.set_attr(this.as_value(), name!(vm, "name"), file)?;
        if this.mode.get().letter == b'a' {
            let moved = this.try_seek(vm, fd, 0, libc::SEEK_END);
            moved.or_else(|errno| if errno.0 == libc::ESPIPE { Ok(0) } else { Err(errno) }).or_raise(vm)?;
        }
        Ok(())
    }

    fn release(&self, vm: &Vm) -> PyResult<()> {
        match self.fd.take() {
            Some(fd) if self.owns_fd.get() => sys::unlocked(vm, || c::close(fd)).map(drop).or_raise(vm),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.fd.get().is_none()
    }

    fn fd(&self, vm: &Vm) -> PyResult<i32> {
        self.fd.get().ok_or_else(|| vm.value_error("I/O operation on closed file"))
    }

    fn reading_fd(&self, vm: &Vm) -> PyResult<i32> {
        let fd = self.fd(vm)?;
        if self.mode.get().reads() { Ok(fd) } else { unsupported(vm, "File not open for reading") }
    }

    fn writing_fd(&self, vm: &Vm) -> PyResult<i32> {
        let fd = self.fd(vm)?;
        if self.mode.get().writes() { Ok(fd) } else { unsupported(vm, "File not open for writing") }
    }

    pub fn block_size(&self) -> usize {
        self.at_open.get().map(|facts| facts.block_size).filter(|&size| size > 1).unwrap_or(DEFAULT_BUFFER_SIZE)
    }

    /// Appends up to `count` bytes to `buffer`, and gives their number.
    pub fn read_more(&self, vm: &Vm, buffer: &mut Vec<u8>, count: usize) -> PyResult<Option<usize>> {
        let fd = self.reading_fd(vm)?;
        buffer.make_room(vm, count)?;
        unless_blocked(vm, sys::attempt(vm, || descriptor::read_more(fd, buffer, count))?)
    }

    /// Appends the rest of the file to `buffer`. `None` if there is nothing to give without blocking.
    pub fn read_rest(&self, vm: &Vm, mut buffer: Vec<u8>) -> PyResult<Option<Vec<u8>>> {
        const LEAST: usize = 8 * 1024;
        let fd = self.reading_fd(vm)?;
        let mut expected = self.at_open.get().map_or(0, |facts| facts.size);
        if expected > 8 * LEAST {
            expected = expected.saturating_sub(self.try_seek(vm, fd, 0, libc::SEEK_CUR).unwrap_or(0) as usize);
        }
        // One byte more lets the read that finds the end happen without growing the buffer.
        buffer.make_exact_room(vm, if expected == 0 { LEAST } else { expected + 1 })?;
        loop {
            let spare = buffer.capacity() - buffer.len();
            let count = if spare == 0 { buffer.len().max(LEAST) } else { spare };
            match self.read_more(vm, &mut buffer, count)? {
                None if buffer.is_empty() => return Ok(None),
                None | Some(0) => return Ok(Some(buffer)),
                Some(_) => vm.poll()?,
            }
        }
    }

    pub fn write(&self, vm: &Vm, data: &[u8]) -> PyResult<Option<usize>> {
        let fd = self.writing_fd(vm)?;
        unless_blocked(vm, sys::attempt(vm, || descriptor::write(fd, data))?)
    }

    fn try_seek(&self, vm: &Vm, fd: i32, offset: i64, whence: i32) -> SysResult<i64> {
        let position = sys::unlocked(vm, || c::lseek(fd, offset, whence));
        self.is_seekable.set(self.is_seekable.get().or(Some(position.is_ok())));
        position
    }

    pub fn seek(&self, vm: &Vm, offset: i64, whence: i32) -> PyResult<i64> {
        self.try_seek(vm, self.fd(vm)?, offset, whence).or_raise(vm)
    }
}

#[methods(FileIo)]
pub mod file_io {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<FileIo>> {
        vm.alloc_as(class, FileIo::default())
    }

    #[init("file, mode='r', closefd=True, opener=None")]
    fn init(
        vm: &Vm,
        this: &Ref<FileIo>,
        file: &Value,
        mode: CText,
        closefd: bool,
        opener: Option<&Value>,
    ) -> PyResult<()> {
        let mode = || Ok((Mode::parse(vm, mode.0.as_bytes())?, mode.0.to_string_lossy().into()));
        FileIo::attach(vm, this, file, mode, closefd, opener)
    }

    /// Read at most `size` bytes with one system call, or everything if `size` is negative.
    ///
    /// Return None if a non-blocking file has nothing ready.
    #[method("size=-1, /")]
    fn read(vm: &Vm, this: &FileIo, size: Size) -> PyResult<Option<Vec<u8>>> {
        let mut data = Vec::new();
        if size.0 < 0 {
            this.read_rest(vm, data)
        } else {
            Ok(this.read_more(vm, &mut data, size.limit())?.map(|_| data))
        }
    }

    /// Read until the end of the file, or until a non-blocking one has nothing ready.
    #[method]
    fn readall(vm: &Vm, this: &FileIo) -> PyResult<Option<Vec<u8>>> {
        this.read_rest(vm, Vec::new())
    }

    /// Like `read`, into a writable buffer. Return the number of bytes.
    #[method]
    fn readinto(vm: &Vm, this: &FileIo, buffer: WritableBuffer) -> PyResult<Option<usize>> {
        let mut data = Vec::new();
        Ok(this.read_more(vm, &mut data, buffer.len())?.map(|_| fill(&buffer, &data)))
    }

    /// Write with one system call, and return how many bytes it took: None if a non-blocking file is not ready.
    #[method]
    fn write(vm: &Vm, this: &FileIo, b: Data) -> PyResult<Option<usize>> {
        // A signal cuts a write short without failing it.
        this.write(vm, &b).and_then(|count| signals(vm).map(|()| count))
    }

    /// Move to `pos`, counted from the start (0), the current position (1) or the end (2). Return the new position.
    #[method("pos, whence=0, /")]
    fn seek(vm: &Vm, this: &FileIo, pos: &Value, whence: i32) -> PyResult<i64> {
        this.fd(vm)?;
        this.seek(vm, vm.to_i64(pos, "long")?, whence)
    }

    /// Return the current position.
    #[method]
    fn tell(vm: &Vm, this: &FileIo) -> PyResult<i64> {
        this.seek(vm, 0, libc::SEEK_CUR)
    }

    /// Cut the file to `size` bytes, or at the current position, which does not move. Return the new size.
    #[method("size=None, /")]
    fn truncate(vm: &Vm, this: &FileIo, size: Option<&Value>) -> PyResult<i64> {
        this.writing_fd(vm)?;
        let size = size.map_or_else(|| tell(vm, this), |size| vm.to_i64(size, "long"))?;
        let fd = this.fd(vm)?;
        sys::blocking(vm, || c::ftruncate(fd, size))?;
        this.at_open.set(None);
        Ok(size)
    }

    /// Close the file. Closing it again does nothing.
    #[method]
    fn close(vm: &Vm, this: &Ref<FileIo>) -> PyResult<()> {
        finally(vm, io_base::close(vm, this.as_value()), || {
            if this.finalizer.is_running.get() {
                _dealloc_warn(vm, this, this.as_value());
            }
            this.release(vm)
        })
    }

    #[method]
    fn _dealloc_warn(vm: &Vm, this: &FileIo, source: &Value) {
        if !this.is_closed() && this.owns_fd.get() {
            warn_unclosed(vm, "file ", source);
        }
    }

    /// Tell whether the file allows random access.
    #[method]
    fn seekable(vm: &Vm, this: &FileIo) -> PyResult<bool> {
        let fd = this.fd(vm)?;
        Ok(this.is_seekable.get().unwrap_or_else(|| this.try_seek(vm, fd, 0, libc::SEEK_CUR).is_ok()))
    }

    /// Tell whether the file was opened for reading.
    #[method]
    fn readable(vm: &Vm, this: &FileIo) -> PyResult<bool> {
        this.fd(vm).map(|_| this.mode.get().reads())
    }

    /// Tell whether the file was opened for writing.
    #[method]
    fn writable(vm: &Vm, this: &FileIo) -> PyResult<bool> {
        this.fd(vm).map(|_| this.mode.get().writes())
    }

    /// Return the file descriptor.
    #[method]
    fn fileno(vm: &Vm, this: &FileIo) -> PyResult<i32> {
        this.fd(vm)
    }

    /// Tell whether the file is a terminal.
    #[method]
    fn isatty(vm: &Vm, this: &FileIo) -> PyResult<bool> {
        Ok(c::isatty(this.fd(vm)?) == 1)
    }

    #[method]
    pub fn _isatty_open_only(vm: &Vm, this: &FileIo) -> PyResult<bool> {
        Ok(this.at_open.get().is_none_or(|facts| facts.kind == libc::S_IFCHR) && isatty(vm, this)?)
    }

    /// True if the file is closed
    #[getter]
    fn closed(this: &FileIo) -> bool {
        this.is_closed()
    }

    /// Whether closing the file closes its descriptor.
    #[getter]
    fn closefd(this: &FileIo) -> bool {
        this.owns_fd.get()
    }

    /// The mode that the file was opened in.
    #[getter]
    fn mode(this: &FileIo) -> String {
        this.mode.get().shown()
    }

    #[getter]
    fn _blksize(this: &FileIo) -> usize {
        this.block_size()
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<FileIo>) -> PyResult<String> {
        let class = vm.type_name(this.as_value());
        let Some(fd) = this.fd.get() else { return Ok(format!("<{class} [closed]>")) };
        let identity = match vm.find_attr(this.as_value(), name!(vm, "name"))? {
            Some(name) => format!("name={}", name_repr(vm, this.as_value(), &name)?),
            None => format!("fd={fd}"),
        };
        let closefd = if this.owns_fd.get() { "True" } else { "False" };
        Ok(format!("<{class} {identity} mode='{}' closefd={closefd}>", mode(this)))
    }
}
