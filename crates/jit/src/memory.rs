//! Memory for machine code. It is never writable and executable at once.

use std::io;
use std::ptr::{self, NonNull};

pub struct Executable {
    start: NonNull<libc::c_void>,
    pub len: usize,
}

// SAFETY: the mapping is never written again, and any thread may unmap it.
unsafe impl Send for Executable {}
// SAFETY: as above.
unsafe impl Sync for Executable {}

unsafe extern "C" {
    /// The C runtime's. It has work to do only on processors whose instruction cache does not follow writes.
    fn __clear_cache(start: *mut libc::c_void, end: *mut libc::c_void);
}

impl Executable {
    pub fn holding(code: &[u8]) -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), code.len(), access, flags, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        let memory = Self { start, len: code.len() };
        // SAFETY: the mapping is that long, and nothing else knows of it.
        let status = unsafe {
            start.cast::<u8>().as_ptr().copy_from(code.as_ptr(), code.len());
            __clear_cache(start.as_ptr(), start.as_ptr().add(code.len()));
            libc::mprotect(start.as_ptr(), code.len(), libc::PROT_READ | libc::PROT_EXEC)
        };
        if status == 0 { Ok(memory) } else { Err(io::Error::last_os_error()) }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: whoever may run the code keeps this alive.
        unsafe { libc::munmap(self.start.as_ptr(), self.len) };
    }
}
