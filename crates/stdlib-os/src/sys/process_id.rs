//! This process's id, without a system call each time. `logging` asks for it with every record.

use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use super::c;

/// The system clears it in a child, however that was forked. Absent where the system cannot.
static KNOWN: LazyLock<Option<&AtomicI32>> = LazyLock::new(|| {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping disturbs nothing. It holds zeros, and is never unmapped.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), size_of::<AtomicI32>(), access, flags, -1, 0);
        (page != libc::MAP_FAILED && libc::madvise(page, size_of::<AtomicI32>(), libc::MADV_WIPEONFORK) == 0)
            .then(|| AtomicI32::from_ptr(page.cast()))
    }
});

pub fn process_id() -> i32 {
    let Some(known) = *KNOWN else { return c::getpid() };
    if known.load(Relaxed) == 0 {
        known.store(c::getpid(), Relaxed);
    }
    known.load(Relaxed)
}
