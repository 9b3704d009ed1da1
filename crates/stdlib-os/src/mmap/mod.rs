//! `mmap`.
//!
//! Converting an argument can close or resize the map, so each method looks at it only after that.

mod mapping;

use std::cell::{Cell, Ref as Borrowed, RefCell};
use std::fs::File;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::rc::Rc;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::buffer::{self, Data, View};
use keelback_core::objects::{Slice, SliceIndices};
use keelback_core::prelude::*;
use memchr::memmem;

use self::mapping::{Export, Mapping};
use crate::sys::{self, Errno, c, constants, descriptor};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Default,
    Read,
    Write,
    Copy,
}

const ACCESSES: [(&str, Access); 4] = [
    ("ACCESS_DEFAULT", Access::Default),
    ("ACCESS_READ", Access::Read),
    ("ACCESS_WRITE", Access::Write),
    ("ACCESS_COPY", Access::Copy),
];

/// A file, or with a `fileno` of -1 anonymous memory, mapped so that it acts as both a bytearray and a file.
/// A `length` of 0 maps the whole file.
#[class("mmap.mmap", subclassable, weakrefs, methods = [methods])]
#[derive(Trace)]
struct Mmap {
    #[trace(skip)]
    mapping: RefCell<Option<Rc<Mapping>>>,
    /// A descriptor of its own, for `size` and `resize`.
    #[trace(skip)]
    file: RefCell<Option<File>>,
    #[trace(skip)]
    access: Access,
    position: Cell<usize>,
    offset: i64,
    tracks_fd: bool,
    /// The kernel lets such a mapping grow, and then faults on the new pages.
    is_shared_anonymous: bool,
    is_readable: bool,
}

impl Mmap {
    /// Do not hold the result while Python code runs.
    #[inline]
    fn open(&self, vm: &Vm) -> PyResult<Borrowed<'_, Rc<Mapping>>> {
        Borrowed::filter_map(self.mapping.borrow(), Option::as_ref)
            .map_err(|_| vm.value_error("mmap closed or invalid"))
    }

    #[inline]
    fn readable(&self, vm: &Vm) -> PyResult<Borrowed<'_, [u8]>> {
        let mapping = self.open(vm)?;
        if !self.is_readable {
            return Err(vm.type_error("mmap can't read a memory map that has PROT_NONE."));
        }
        Ok(Borrowed::map(mapping, |mapping| mapping.bytes()))
    }

    #[inline]
    fn writable(&self, vm: &Vm) -> PyResult<Borrowed<'_, Rc<Mapping>>> {
        let mapping = self.open(vm)?;
        if self.access == Access::Read {
            Err(vm.type_error("mmap can't modify a readonly memory map."))
        } else {
            Ok(mapping)
        }
    }

    #[inline]
    fn len(&self, vm: &Vm) -> PyResult<usize> {
        Ok(self.open(vm)?.bytes().len())
    }

    /// Reads as much as `measure` chooses of what follows the position.
    #[inline]
    fn take(&self, vm: &Vm, measure: impl FnOnce(&[u8]) -> usize) -> PyResult<Ref<Bytes>> {
        let bytes = self.readable(vm)?;
        let rest = bytes.get(self.position.get()..).unwrap_or_default();
        let taken = &rest[..measure(rest).min(rest.len())];
        self.position.update(|position| position + taken.len());
        copied(vm, taken)
    }

    #[inline]
    fn put(&self, vm: &Vm, data: &[u8], complaint: &str) -> PyResult<usize> {
        let (mapping, start) = (self.writable(vm)?, self.position.get());
        if start + data.len() > mapping.bytes().len() {
            return Err(vm.value_error(complaint));
        }
        mapping.write(start, data);
        self.position.set(start + data.len());
        Ok(data.len())
    }

    fn search(
        &self,
        vm: &Vm,
        (start, end): (Option<Index>, Option<Index>),
        find: impl FnOnce(&[u8]) -> Option<usize>,
    ) -> PyResult<isize> {
        let bytes = self.readable(vm)?;
        let bound = |index: Option<Index>, default: usize| {
            index.map_or(default.min(bytes.len()), |index| Clamped(index.0).within(bytes.len()))
        };
        let start = bound(start, self.position.get());
        Ok(bytes.get(start..bound(end, bytes.len())).and_then(find).map_or(-1, |at| (start + at) as isize))
    }
}

#[inline]
fn copied(vm: &Vm, bytes: &[u8]) -> PyResult<Ref<Bytes>> {
    if bytes.len() < 1 << 12 {
        return Ok(vm.bytes(bytes));
    }
    let mut copy = Vec::new();
    copy.make_exact_room(vm, bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(vm.bytes(copy))
}

/// `count` bytes from `start`, if they are all there.
fn within(start: isize, count: isize, len: usize) -> Option<Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start + usize::try_from(count).ok()?).filter(|range| range.end <= len)
}

/// An index, or else a slice.
#[inline]
fn subscript(vm: &Vm, key: &Value, complaint: &str) -> PyResult<Result<Index, SliceIndices>> {
    match (key.as_small_int(), key.downcast::<Slice>()) {
        (Some(index), _) => Ok(Ok(Index(index as isize))),
        (_, Some(slice)) => slice.unpack(vm).map(Err),
        _ if vm.has_slot(key, Slot::Index) => Ok(Ok(Index(vm.to_isize::<exc::IndexError>(key)?))),
        _ => Err(vm.type_error(complaint)),
    }
}

#[inline]
fn position(vm: &Vm, index: Index, len: usize) -> PyResult<usize> {
    index.within(len).ok_or_else(|| vm.index_error("mmap index out of range"))
}

/// The length to map of a file.
fn extent(vm: &Vm, fd: i32, len: usize, offset: i64) -> PyResult<usize> {
    let status = sys::filled(|status| c::fstat(fd, status)).ok();
    let Some(libc::stat { st_size: size, .. }) = status.filter(|it| it.st_mode & libc::S_IFMT == libc::S_IFREG) else {
        return Ok(len);
    };
    Err(vm.value_error(match len {
        0 if size == 0 => "cannot mmap an empty file",
        0 if offset >= size => "mmap offset is greater than file size",
        0 => return Ok((size - offset) as usize),
        _ if size - offset < len as i64 => "mmap length is greater than file size",
        _ => return Ok(len),
    }))
}

#[methods(Mmap)]
mod methods {
    #[new("fileno, length, flags=1, prot=3, access=0, offset=0, *, trackfd=True")]
    #[expect(clippy::too_many_arguments, reason = "they are Python's")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        fd: i32,
        len: isize,
        flags: i32,
        protection: i32,
        access: i32,
        offset: i64,
        tracks_fd: bool,
    ) -> PyResult<Ref<Mmap>> {
        const BOTH: i32 = libc::PROT_READ | libc::PROT_WRITE;
        let len = usize::try_from(len).map_err(|_| vm.overflow_error("memory mapped length must be positive"))?;
        if offset < 0 {
            return Err(vm.overflow_error("memory mapped offset must be positive"));
        } else if access != Access::Default as i32 && (flags, protection) != (libc::MAP_SHARED, BOTH) {
            return Err(vm.value_error("mmap can't specify both access and flags, prot."));
        }
        let (access, flags, protection) = match ACCESSES.get(access as usize).map(|(_, access)| *access) {
            None => return Err(vm.value_error("mmap invalid access parameter.")),
            Some(Access::Read) => (Access::Read, flags, libc::PROT_READ),
            Some(Access::Copy) => (Access::Copy, libc::MAP_PRIVATE, BOTH),
            Some(access) if protection & BOTH == BOTH => (access, flags, protection),
            Some(_) => {
                (if protection & libc::PROT_WRITE == 0 { Access::Read } else { Access::Write }, flags, protection)
            }
        };
        audit(
            vm,
            "mmap.__new__",
            &[Value::small(fd), len.into_value(vm), Value::small(access as i32), vm.int(offset)],
        )?;
        let (len, flags) = (extent(vm, fd, len, offset)?, if fd == -1 { flags | libc::MAP_ANONYMOUS } else { flags });
        let own = (fd != -1 && tracks_fd).then(|| descriptor::duplicate(fd)).transpose().or_raise(vm)?;
        // SAFETY: the descriptor is new, and nothing else has it.
        let file = own.map(|fd| unsafe { File::from_raw_fd(fd) });
        let mapping = vm.blocking(|| Mapping::new(len, protection, flags, fd, offset)).or_raise(vm)?;
        let map = Mmap {
            mapping: Some(Rc::new(mapping)).into(),
            file: file.into(),
            access,
            position: Cell::new(0),
            offset,
            tracks_fd,
            is_shared_anonymous: flags & libc::MAP_ANONYMOUS != 0 && flags & libc::MAP_SHARED != 0,
            is_readable: protection & BOTH != 0,
        };
        vm.alloc_as(class, map)
    }

    /// Unmap the memory. The file stays open.
    #[method]
    fn close(vm: &Vm, this: &Mmap) -> PyResult<()> {
        if this.mapping.borrow().as_ref().is_some_and(|mapping| Rc::strong_count(mapping) > 1) {
            return Err(vm.raise::<exc::BufferError>("cannot close exported pointers exist"));
        }
        let parts = (this.mapping.take().and_then(Rc::into_inner), this.file.take());
        vm.blocking(|| drop(parts));
        Ok(())
    }

    /// Whether the map has been closed.
    #[getter]
    fn closed(this: &Mmap) -> bool {
        this.mapping.borrow().is_none()
    }

    #[method]
    fn __enter__<'a>(vm: &Vm, this: &'a Ref<Mmap>) -> PyResult<&'a Ref<Mmap>> {
        this.open(vm).map(|_| this)
    }

    #[method]
    fn __exit__(vm: &Vm, this: &Mmap, _args: &[Value]) -> PyResult<()> {
        close(vm, this)
    }

    /// The first position of some bytes, or -1. By default the search starts at the current position.
    #[method("view, start=None, end=None, /")]
    fn find(vm: &Vm, this: &Mmap, wanted: Data, start: Option<Index>, end: Option<Index>) -> PyResult<isize> {
        this.search(vm, (start, end), |bytes| memmem::find(bytes, &wanted))
    }

    /// The last position of some bytes, or -1.
    #[method("view, start=None, end=None, /")]
    fn rfind(vm: &Vm, this: &Mmap, wanted: Data, start: Option<Index>, end: Option<Index>) -> PyResult<isize> {
        this.search(vm, (start, end), |bytes| memmem::rfind(bytes, &wanted))
    }

    /// Read `n` bytes, or all the rest.
    #[method("n=None, /")]
    fn read(vm: &Vm, this: &Mmap, count: Option<&Value>) -> PyResult<Ref<Bytes>> {
        if let Some(count) = count.filter(|count| !vm.has_slot(count, Slot::Index)) {
            return Err(vm.type_error(format!("argument should be integer or None, not '{}'", vm.type_name(count))));
        }
        let count = count.map_or(Ok(-1), |count| vm.to_isize::<exc::OverflowError>(count))?;
        this.take(vm, |_| count as usize)
    }

    /// Read up to and including the next newline.
    #[method]
    fn readline(vm: &Vm, this: &Mmap) -> PyResult<Ref<Bytes>> {
        this.take(vm, |rest| memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1))
    }

    /// Read one byte, as a number.
    #[method]
    fn read_byte(vm: &Vm, this: &Mmap) -> PyResult<u8> {
        let byte = this.readable(vm)?.get(this.position.get()).copied();
        let byte = byte.ok_or_else(|| vm.value_error("read byte out of range"))?;
        this.position.update(|position| position + 1);
        Ok(byte)
    }

    /// Write at the current position, and return the number of bytes. They must all fit.
    #[method]
    fn write(vm: &Vm, this: &Mmap, bytes: Data) -> PyResult<usize> {
        this.put(vm, &bytes, "data out of range")
    }

    /// Write one byte, given as a number.
    #[method]
    fn write_byte(vm: &Vm, this: &Mmap, byte: i64) -> PyResult<()> {
        let bound = if byte < 0 { "less than minimum" } else { "greater than maximum" };
        let byte = u8::try_from(byte).map_err(|_| vm.overflow_error(format!("unsigned byte integer is {bound}")))?;
        this.put(vm, &[byte], "write byte out of range").map(drop)
    }

    /// Copy `count` bytes from one position to another.
    #[method(name = "move")]
    fn move_bytes(vm: &Vm, this: &Mmap, dest: isize, src: isize, count: isize) -> PyResult<()> {
        let mapping = this.writable(vm)?;
        let bytes = mapping.bytes();
        let ranges = within(dest, count, bytes.len()).zip(within(src, count, bytes.len()));
        let (to, from) = ranges.ok_or_else(|| vm.value_error("source, destination, or count out of range"))?;
        mapping.write(to.start, &bytes[from]);
        Ok(())
    }

    /// Move to an offset from the start (0), the current position (1) or the end (2), and return the new position.
    #[method("pos, whence=0, /")]
    fn seek(vm: &Vm, this: &Mmap, offset: isize, whence: i32) -> PyResult<usize> {
        let len = this.len(vm)?;
        let base = [0, this.position.get(), len].get(whence as usize).copied();
        let position = base.ok_or_else(|| vm.value_error("unknown seek type"))?.checked_add_signed(offset);
        this.position.set(position.filter(|&at| at <= len).ok_or_else(|| vm.value_error("seek out of range"))?);
        Ok(this.position.get())
    }

    /// Always True.
    #[method]
    fn seekable(_: &Mmap) -> bool {
        true
    }

    /// The current position.
    #[method]
    fn tell(vm: &Vm, this: &Mmap) -> PyResult<usize> {
        this.len(vm).map(|_| this.position.get())
    }

    /// The size of the file, which may be more than is mapped.
    #[method]
    fn size(vm: &Vm, this: &Mmap) -> PyResult<u64> {
        this.len(vm)?;
        let status = this.file.borrow().as_ref().ok_or(Errno(libc::EBADF)).and_then(|file| Ok(file.metadata()?));
        Ok(status.or_raise(vm)?.len())
    }

    /// Change the size of the map, and of its file.
    #[method]
    fn resize(vm: &Vm, this: &Mmap, newsize: isize) -> PyResult<()> {
        let old = this.len(vm)?;
        if Rc::strong_count(&*this.open(vm)?) > 1 {
            return Err(vm.raise::<exc::BufferError>("mmap can't resize with extant buffers exported."));
        } else if !this.tracks_fd {
            return Err(vm.value_error("mmap can't resize with trackfd=False."));
        } else if matches!(this.access, Access::Read | Access::Copy) {
            return Err(vm.type_error("mmap can't resize a readonly or copy-on-write memory map."));
        }
        let end = this.offset.checked_add(newsize as i64).filter(|_| newsize >= 0);
        let (end, len) = (end.ok_or_else(|| vm.value_error("new size out of range"))? as u64, newsize as usize);
        if this.is_shared_anonymous && len > old {
            return Err(vm.value_error("mmap: can't expand a shared anonymous mapping on Linux"));
        }
        let set_file = || this.file.borrow().as_ref().map_or(Ok(()), |file| Ok(file.set_len(end)?));
        let set_map = || this.mapping.borrow_mut().as_mut().and_then(Rc::get_mut).map_or(Ok(()), |it| it.resize(len));
        // In this order the map never reaches past the end of the file, even if the second step fails.
        if len > old { set_file().and_then(|()| set_map()) } else { set_map().and_then(|()| set_file()) }.or_raise(vm)
    }

    /// Write changes to the file now. The offset must be a multiple of PAGESIZE.
    #[method("offset=0, size=None, /")]
    fn flush(vm: &Vm, this: &Mmap, offset: isize, size: Option<isize>) -> PyResult<()> {
        let mapping = this.open(vm)?.clone();
        let (mapping, len) = (&*mapping, mapping.bytes().len());
        let range = within(offset, size.unwrap_or((len as isize).saturating_sub(offset)), len);
        let range = range.ok_or_else(|| vm.value_error("flush values out of range"))?;
        if !matches!(this.access, Access::Read | Access::Copy) {
            sys::blocking(vm, || mapping.flush(range.clone()))?;
        }
        Ok(())
    }

    /// Tell the kernel how part of the map will be used, with one of the MADV_ constants.
    #[method("option, start=0, length=None, /")]
    fn madvise(vm: &Vm, this: &Mmap, option: i32, start: isize, length: Option<isize>) -> PyResult<()> {
        let len = this.len(vm)? as isize;
        let length = length.unwrap_or(len);
        if !(0..len).contains(&start) {
            return Err(vm.value_error("madvise start out of bounds"));
        } else if length < 0 {
            return Err(vm.value_error("madvise length invalid"));
        }
        let end = start.checked_add(length).ok_or_else(|| vm.overflow_error("madvise length too large"))?.min(len);
        let advised = this.open(vm)?.advise(start as usize..end as usize, option);
        advised.or_raise(vm).map(drop)
    }

    #[slot(len)]
    fn len(vm: &Vm, this: &Mmap) -> PyResult<usize> {
        this.len(vm)
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Mmap, key: &Value) -> PyResult {
        let (key, bytes) = (subscript(vm, key, "mmap indices must be integers")?, this.readable(vm)?);
        Ok(match key.map_err(|slice| slice.adjust(bytes.len())) {
            Ok(index) => bytes[position(vm, index, bytes.len())?].into_value(vm),
            Err((slice, count)) if slice.step == 1 => {
                copied(vm, &bytes[slice.start as usize..][..count])?.into_value(vm)
            }
            Err((slice, count)) => {
                let mut picked = Vec::new();
                picked.make_exact_room(vm, count)?;
                picked.extend((0..count as isize).map(|nth| bytes[(slice.start + nth * slice.step) as usize]));
                picked.into_value(vm)
            }
        })
    }

    #[slot(setitem)]
    fn set(vm: &Vm, this: &Mmap, key: &Value, value: &Value) -> PyResult<()> {
        this.writable(vm)?;
        match subscript(vm, key, "mmap indices must be integer")? {
            Ok(index) => {
                if !vm.has_slot(value, Slot::Index) {
                    return Err(vm.type_error("mmap item value must be an int"));
                }
                let byte = u8::try_from(vm.to_isize::<exc::TypeError>(value)?);
                let byte = byte.map_err(|_| vm.value_error("mmap item value must be in range(0, 256)"))?;
                let mapping = this.writable(vm)?;
                mapping.write(position(vm, index, mapping.bytes().len())?, &[byte]);
            }
            Err(slice) => {
                let (data, mapping) = (Data::of(vm, value)?, this.writable(vm)?);
                let (slice, count) = slice.adjust(mapping.bytes().len());
                if count != data.len() {
                    return Err(vm.index_error("mmap slice assignment is wrong size"));
                } else if slice.step == 1 {
                    mapping.write(slice.start as usize, &data);
                } else {
                    let places = (0..count as isize).map(|nth| (slice.start + nth * slice.step) as usize);
                    places.zip(copied(vm, &data)?.as_slice()).for_each(|(at, &byte)| mapping.write(at, &[byte]));
                }
            }
        }
        Ok(())
    }

    #[slot(delitem)]
    fn delete(vm: &Vm, this: &Mmap, key: &Value) -> PyResult<()> {
        this.writable(vm)?;
        Err(vm.type_error(match subscript(vm, key, "mmap indices must be integer")? {
            Ok(_) => "mmap doesn't support item deletion",
            Err(_) => "mmap object doesn't support slice deletion",
        }))
    }

    /// Unlike subscripts, it gives bytes of length one.
    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Mmap>) -> Ref<MmapIterator> {
        vm.alloc(MmapIterator { map: this.clone(), next: Cell::new(0) })
    }

    #[slot(buffer)]
    fn buffer(vm: &Vm, this: &Ref<Mmap>, flags: &Value) -> PyResult {
        let len = this.readable(vm)?.len();
        let mut view = View::of_foreign(this.as_value(), Box::new(Export(this.open(vm)?.clone())), "B", 1, &[len]);
        view.readonly = this.access == Access::Read;
        buffer::export(vm, view, flags)
    }

    #[slot(release_buffer)]
    fn release_buffer(vm: &Vm, this: &Value, view: &Value) -> PyResult<()> {
        buffer::release(vm, this, view)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Mmap>) -> String {
        let (class, access) = (vm.type_name(this.as_value()), ACCESSES[this.access as usize].0);
        let (position, offset) = (this.position.get(), this.offset);
        match this.mapping.borrow().as_ref().map(|mapping| mapping.bytes().len()) {
            Some(len) => {
                format!("<{class} closed=False, access={access}, length={len}, pos={position}, offset={offset}>")
            }
            None => format!("<{class} closed=True>"),
        }
    }
}

#[class("mmap.mmap_iterator", methods = [iterator])]
#[derive(Trace)]
struct MmapIterator {
    map: Ref<Mmap>,
    next: Cell<usize>,
}

#[methods(MmapIterator)]
mod iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &MmapIterator) -> PyResult<Option<Value>> {
        let byte = this.map.readable(vm)?.get(this.next.get()).copied();
        this.next.update(|next| next + 1);
        Ok(byte.map(|byte| vm.bytes([byte]).into()))
    }
}

/// Files and anonymous memory, mapped into the address space.
#[module("mmap", classes = [Mmap])]
pub mod module {
    #[setup]
    fn data(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict, PROT_EXEC PROT_READ PROT_WRITE MAP_SHARED MAP_PRIVATE MAP_DENYWRITE MAP_EXECUTABLE);
        constants!(vm, dict, MAP_ANON MAP_ANONYMOUS MAP_POPULATE MAP_STACK MAP_NORESERVE);
        constants!(vm, dict, MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE MADV_REMOVE);
        constants!(vm, dict, MADV_DONTFORK MADV_DOFORK MADV_HWPOISON MADV_MERGEABLE MADV_UNMERGEABLE);
        constants!(vm, dict, MADV_HUGEPAGE MADV_NOHUGEPAGE MADV_DONTDUMP MADV_DODUMP);
        #[cfg(target_arch = "x86_64")]
        constants!(vm, dict, MAP_32BIT);
        ACCESSES.into_iter().for_each(|(name, access)| dict.define(vm, name, access as i32));
        dict.define(vm, "PAGESIZE", c::sysconf(libc::_SC_PAGESIZE));
        dict.define(vm, "ALLOCATIONGRANULARITY", c::sysconf(libc::_SC_PAGESIZE));
        dict.define(vm, "error", vm.class::<exc::OSError>());
        Ok(())
    }
}
