//! A mapping of memory behind a safe type.
//!
//! Other processes can write to it at any time, so its bytes are never trusted to stay as they are.

use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use keelback_builtins::text::buffer::Foreign;

use crate::sys::{Errno, Status, SysResult};

/// A reader of this much gets the memory itself, and not a copy.
const LEAST_IN_PLACE: usize = 1024;

pub struct Mapping {
    start: *mut u8,
    len: usize,
    is_writable: bool,
}

// SAFETY: a mapping belongs to the process, and not to a thread.
unsafe impl Send for Mapping {}
// SAFETY: as above. Only the kernel touches it without the interpreter's lock.
unsafe impl Sync for Mapping {}

fn mapped(start: *mut libc::c_void) -> SysResult<*mut u8> {
    if start == libc::MAP_FAILED { Err(Errno::last()) } else { Ok(start.cast()) }
}

impl Mapping {
    pub fn new(len: usize, protection: i32, flags: i32, fd: i32, offset: i64) -> SysResult<Self> {
        if flags & libc::MAP_FIXED != 0 {
            return Err(Errno(libc::EINVAL));
        }
        // SAFETY: the kernel chooses an address that nothing uses.
        let start = mapped(unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, fd, offset) })?;
        Ok(Self { start, len, is_writable: protection & libc::PROT_WRITE != 0 })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that much is mapped until `self` is resized or dropped.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// The data may be part of the mapping.
    #[inline]
    pub fn write(&self, offset: usize, data: &[u8]) {
        assert!(self.is_writable && offset <= self.len && data.len() <= self.len - offset);
        // SAFETY: the range is mapped for writing, and the copy allows for overlap.
        unsafe { self.start.add(offset).copy_from(data.as_ptr(), data.len()) };
    }

    pub fn resize(&mut self, len: usize) -> SysResult<()> {
        // SAFETY: nothing borrows the memory, so it can move.
        self.start = mapped(unsafe { libc::mremap(self.start.cast(), self.len, len, libc::MREMAP_MAYMOVE) })?;
        self.len = len;
        Ok(())
    }

    pub fn flush(&self, range: Range<usize>) -> SysResult<i32> {
        let part = &self.bytes()[range];
        // SAFETY: the range is within the mapping.
        unsafe { libc::msync(part.as_ptr().cast_mut().cast(), part.len(), libc::MS_SYNC) }.check()
    }

    pub fn advise(&self, range: Range<usize>, advice: i32) -> SysResult<i32> {
        let part = &self.bytes()[range];
        // SAFETY: the range is within the mapping, whose contents may change at any time anyway.
        unsafe { libc::madvise(part.as_ptr().cast_mut().cast(), part.len(), advice) }.check()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the memory any more.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

/// What a view of a mapping holds. While there is one, the mapping can be neither closed nor resized.
pub struct Export(pub Rc<Mapping>);

impl Foreign for Export {
    fn size(&self) -> usize {
        self.0.len
    }

    fn address(&self) -> usize {
        self.0.start.expose_provenance()
    }

    fn lend(&self, borrower: &mut dyn FnMut(&mut [u8])) {
        // SAFETY: that much is mapped, and a view of a read-only mapping is never written through.
        borrower(unsafe { std::slice::from_raw_parts_mut(self.0.start, self.0.len) });
    }

    fn in_place(&self, len: usize) -> Option<&[u8]> {
        (len >= LEAST_IN_PLACE || !self.0.is_writable).then(|| self.0.bytes())
    }
}
