//! Listing directories.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::CString;
use std::ptr::NonNull;

use keelback_builtins::classes::generic_alias;
use keelback_core::prelude::*;

use super::status::{link_flag, stat_result};
use crate::arguments::{DirFd, Directory, audit, file_name, warn_unclosed};
use crate::sys::embedded::{self, Node};
use crate::sys::{self, Errno, SysResult, Text, c, descriptor};

struct Entry {
    name: Vec<u8>,
    inode: u64,
    /// The `S_IFMT` bits, or zero where the file system does not say.
    kind: u32,
}

/// An open directory.
struct Stream {
    handle: NonNull<libc::DIR>,
    /// It shares its position with the program's descriptor.
    must_rewind: bool,
}

// SAFETY: a `DIR` may be used from any thread, one at a time.
unsafe impl Send for Stream {}

impl Stream {
    fn open(path: Text, given: Option<i32>) -> SysResult<Self> {
        let flags = libc::O_DIRECTORY | libc::O_NONBLOCK;
        let fd = given.map_or_else(|| descriptor::open(DirFd::CURRENT.0, path, flags, 0), descriptor::duplicate)?;
        // SAFETY: the descriptor is ours to give away.
        let handle =
            NonNull::new(unsafe { libc::fdopendir(fd) }).ok_or_else(Errno::last).inspect_err(|_| _ = c::close(fd))?;
        Ok(Self { handle, must_rewind: given.is_some() })
    }

    /// Up to `most` entries, less `.` and `..`.
    fn read(&mut self, most: usize) -> SysResult<VecDeque<Entry>> {
        let mut entries = VecDeque::new();
        while entries.len() < most {
            Errno::clear();
            // SAFETY: the handle is open. An entry lasts until the next call, and may end where its name does.
            let entry = unsafe {
                NonNull::new(libc::readdir(self.handle.as_ptr())).map(NonNull::as_ptr).map(|entry| Entry {
                    name: Text::from_pointer((&raw const (*entry).d_name).cast())
                        .map_or(&[][..], Text::as_bytes)
                        .to_vec(),
                    inode: (*entry).d_ino,
                    kind: u32::from((*entry).d_type) << 12,
                })
            };
            match entry {
                Some(entry) if matches!(&entry.name[..], b"." | b"..") => {}
                Some(entry) => entries.push_back(entry),
                None => return Errno::returned(Errno::last().0).map(|()| entries),
            }
        }
        Ok(entries)
    }
}

/// A real directory to read, or all the entries of an embedded one.
fn open_directory(path: Text, given: Option<i32>) -> SysResult<(Option<Stream>, VecDeque<Entry>)> {
    match Stream::open(path, given) {
        Ok(stream) => Ok((Some(stream), VecDeque::new())),
        // Opening an embedded folder as a descriptor gives this.
        Err(Errno(libc::EISDIR)) if let Node::Folder(names) = embedded::find(path, Errno(libc::ENOTDIR))? => {
            Ok((None, names.into_iter().map(|name| Entry { name: name.into(), inode: 0, kind: 0 }).collect()))
        }
        Err(refusal) => Err(refusal),
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe {
            if self.must_rewind {
                libc::rewinddir(self.handle.as_ptr());
            }
            libc::closedir(self.handle.as_ptr());
        }
    }
}

/// One file in a directory, with what is known about it so far.
#[class("posix.DirEntry", methods = [entry])]
#[derive(Trace)]
pub struct DirEntry {
    name: Value,
    path: Value,
    #[trace(skip)]
    location: (DirFd, CString),
    inode: u64,
    kind: u32,
    /// Results of `lstat` and of `stat`.
    statuses: (Field<Option<Value>>, Field<Option<Value>>),
}

impl DirEntry {
    fn is_of_kind(&self, vm: &Vm, kind: u32, follow_symlinks: bool) -> PyResult<bool> {
        if self.kind != 0 && (self.kind != libc::S_IFLNK || !follow_symlinks) {
            return Ok(self.kind == kind);
        }
        let Some(status) = vm.catch::<exc::FileNotFoundError, _>(entry::stat(vm, self, follow_symlinks))? else {
            return Ok(false);
        };
        Ok(vm.to_i32(&vm.get_attr(&status, name!(vm, "st_mode"))?)? as u32 & libc::S_IFMT == kind)
    }
}

#[methods(DirEntry)]
mod entry {
    /// The file's name in its directory.
    #[getter]
    fn name(this: &DirEntry) -> &Value {
        &this.name
    }

    /// The directory's path, joined with the name.
    #[getter]
    #[method(name = "__fspath__")]
    fn path(this: &DirEntry) -> &Value {
        &this.path
    }

    /// Return the inode's number.
    #[method]
    fn inode(this: &DirEntry) -> u64 {
        this.inode
    }

    /// Tell whether it is a directory.
    #[method("*, follow_symlinks=True")]
    fn is_dir(vm: &Vm, this: &DirEntry, follow_symlinks: bool) -> PyResult<bool> {
        this.is_of_kind(vm, libc::S_IFDIR, follow_symlinks)
    }

    /// Tell whether it is a regular file.
    #[method("*, follow_symlinks=True")]
    fn is_file(vm: &Vm, this: &DirEntry, follow_symlinks: bool) -> PyResult<bool> {
        this.is_of_kind(vm, libc::S_IFREG, follow_symlinks)
    }

    /// Tell whether it is a symbolic link.
    #[method]
    fn is_symlink(vm: &Vm, this: &DirEntry) -> PyResult<bool> {
        this.is_of_kind(vm, libc::S_IFLNK, false)
    }

    /// Return False: only Windows has junctions.
    #[method]
    fn is_junction(_this: &DirEntry) -> bool {
        false
    }

    /// Return the file's status, which is asked for only once.
    #[method("*, follow_symlinks=True")]
    pub(super) fn stat(vm: &Vm, this: &DirEntry, follow_symlinks: bool) -> PyResult {
        let follows = follow_symlinks && is_symlink(vm, this)?;
        let (known, (directory, path)) = (if follows { &this.statuses.1 } else { &this.statuses.0 }, &this.location);
        if !known.is_set() {
            let stat = sys::unlocked(vm, || descriptor::stat_at(directory.0, Text::new(path), link_flag(follows)));
            known.set(Some(stat_result(vm, &stat.map_err(|errno| errno.about(vm, &this.path))?)));
        }
        Ok(known.get().unwrap_or_default())
    }

    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &DirEntry) -> PyResult<String> {
        Ok(format!("<DirEntry {}>", vm.repr(&this.name)?))
    }
}

#[class("posix.ScandirIterator", methods = [scan])]
#[derive(Trace)]
struct Scan {
    #[trace(skip)]
    directory: Directory,
    /// A thread takes it out while it reads.
    #[trace(skip)]
    stream: Cell<Option<Stream>>,
    #[trace(skip)]
    ready: RefCell<VecDeque<Entry>>,
    is_closed: Cell<bool>,
}

impl Scan {
    fn describe(&self, vm: &Vm, entry: Entry) -> Value {
        let Self { directory, .. } = self;
        let prefix = if directory.fd.is_some() { b"" } else { directory.name.0.as_bytes() };
        let separator: &[u8] = if prefix.is_empty() || prefix.ends_with(b"/") { b"" } else { b"/" };
        let path = [prefix, separator, &entry.name].concat();
        let described = DirEntry {
            name: file_name(vm, &entry.name, directory.is_bytes()),
            path: file_name(vm, &path, directory.is_bytes()),
            location: (directory.fd.map_or(DirFd::CURRENT, DirFd), CString::new(path).unwrap_or_default()),
            inode: entry.inode,
            kind: entry.kind,
            statuses: Default::default(),
        };
        vm.alloc(described).into()
    }
}

#[methods(Scan)]
mod scan {
    #[slot(iter)]
    #[method(name = "__enter__")]
    fn itself(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Scan) -> PyResult<Option<Value>> {
        const BATCH: usize = 64;
        if this.ready.borrow().is_empty()
            && let Some(mut stream) = this.stream.take()
        {
            let entries = sys::unlocked(vm, || stream.read(BATCH));
            if entries.as_ref().is_ok_and(|entries| !entries.is_empty()) && !this.is_closed.get() {
                this.stream.set(Some(stream));
            }
            this.ready.replace(entries.map_err(|errno| errno.about(vm, &this.directory.value))?);
        }
        Ok(this.ready.borrow_mut().pop_front().map(|entry| this.describe(vm, entry)))
    }

    #[method]
    fn close(this: &Scan) {
        this.is_closed.set(true);
        this.stream.take();
        this.ready.take();
    }

    #[method]
    fn __exit__(this: &Scan, _exception: &[Value]) {
        close(this);
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Ref<Scan>) {
        if this.stream.take().is_some() {
            warn_unclosed(vm, "scandir iterator ", this.as_value());
        }
    }
}

#[functions("posix")]
pub mod functions {
    /// Return the names in a directory, in no particular order, without '.' and '..'. They are bytes if `path` is.
    #[function("path=None")]
    fn listdir(vm: &Vm, path: Directory) -> PyResult<Vec<Value>> {
        audit!(vm, "os.listdir", &path.value)?;
        let entries = path.call(vm, |name| {
            let (stream, entries) = open_directory(name, path.fd)?;
            stream.map_or(Ok(entries), |mut stream| stream.read(usize::MAX))
        })?;
        Ok(entries.iter().map(|entry| file_name(vm, &entry.name, path.is_bytes())).collect())
    }

    /// Like `listdir`, and return an iterator of `DirEntry` objects.
    #[function("path=None")]
    fn scandir(vm: &Vm, path: Directory) -> PyResult {
        audit!(vm, "os.scandir", &path.value)?;
        let (stream, ready) = path.call(vm, |name| open_directory(name, path.fd))?;
        Ok(vm
            .alloc(Scan { directory: path, stream: stream.into(), ready: ready.into(), is_closed: false.into() })
            .into())
    }
}
