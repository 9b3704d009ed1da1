//! Memory for machine code. It is never writable and executable at once.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Addresses within a direct call's reach of the runtime, which are handed out in turn from a random start.
pub struct Neighbourhood(AtomicUsize);

impl Neighbourhood {
    const SIZE: usize = 512 << 20;
    /// It leaves room for the C library's heap, which follows the executable.
    const DISTANCE: usize = 1280 << 20;
    const PAGE: usize = 4096;

    pub fn new() -> Self {
        Self(AtomicUsize::new(RandomState::new().hash_one(()) as usize / Self::PAGE * Self::PAGE))
    }

    /// Only a wish: the system chooses another place if that one is taken.
    fn propose(&self, len: usize) -> usize {
        let runtime = Self::new as *const () as usize / Self::PAGE * Self::PAGE;
        let start = runtime.checked_sub(Self::DISTANCE + Self::SIZE).unwrap_or(runtime + Self::DISTANCE);
        start + self.0.fetch_add(len.next_multiple_of(Self::PAGE), Ordering::Relaxed) % Self::SIZE
    }
}

/// An x86-64 call, whose 32-bit displacement is still to be filled in.
pub struct Call {
    /// The offset of the next instruction.
    pub end: usize,
    pub target: usize,
}

/// A jump to the address in the word that follows it, for a target that is out of reach.
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
const DETOUR_SIZE: usize = FAR_JUMP.len() + size_of::<usize>();

/// Fills in the calls of code that lies where it will run, and that has room after it for a detour for each.
fn link(memory: &mut [u8], calls: &[Call]) {
    let mut detour = memory.len() - DETOUR_SIZE * calls.len();
    for &Call { end, target } in calls {
        let distance = target.wrapping_sub(memory.as_ptr().addr() + end) as isize;
        let distance = i32::try_from(distance).unwrap_or_else(|_| {
            memory[detour..][..DETOUR_SIZE].copy_from_slice(&[&FAR_JUMP[..], &target.to_le_bytes()].concat());
            detour += DETOUR_SIZE;
            (detour - DETOUR_SIZE - end) as i32
        });
        memory[end - size_of::<i32>()..end].copy_from_slice(&distance.to_le_bytes());
    }
}

pub struct Executable {
    start: NonNull<libc::c_void>,
    mapped: usize,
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
    pub fn holding(code: &[u8], calls: &[Call], near: Option<&Neighbourhood>) -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let mapped = code.len() + DETOUR_SIZE * calls.len();
        let wish = ptr::without_provenance_mut(near.map_or(0, |near| near.propose(mapped)));
        // SAFETY: a new anonymous mapping disturbs nothing, unless its place is fixed.
        let start = unsafe { libc::mmap(wish, mapped, access, flags, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        let executable = Self { start, mapped, len: code.len() };
        // SAFETY: the mapping is that long, and nothing else knows of it.
        let status = unsafe {
            let memory = std::slice::from_raw_parts_mut(start.cast::<u8>().as_ptr(), mapped);
            memory[..code.len()].copy_from_slice(code);
            link(memory, calls);
            __clear_cache(start.as_ptr(), start.as_ptr().add(code.len()));
            libc::mprotect(start.as_ptr(), mapped, libc::PROT_READ | libc::PROT_EXEC)
        };
        if status == 0 { Ok(executable) } else { Err(io::Error::last_os_error()) }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: whoever may run the code keeps this alive.
        unsafe { libc::munmap(self.start.as_ptr(), self.mapped) };
    }
}
