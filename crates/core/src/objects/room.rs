//! Writing the contents of a new `str` or `bytes` where they will stay.

use keelback_text::Buffer;

use crate::{PyResult, Vm};

/// The most bytes that follow a payload in its own block.
pub(super) const LONGEST_INLINE: usize = 400;

/// Copies a few words without calling `memcpy`.
///
/// # Safety
/// `to` has room for the bytes, and does not overlap them.
#[inline(always)]
pub(super) unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    // SAFETY: each write lies within the first `bytes.len()` bytes of `to`.
    unsafe {
        match *bytes {
            _ if bytes.len() > 32 => to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            _ if let Some((first, last)) = bytes.first_chunk::<16>().zip(bytes.last_chunk::<16>()) => {
                to.cast::<[u8; 16]>().write(*first);
                to.add(bytes.len() - 16).cast::<[u8; 16]>().write(*last);
            }
            _ if let Some((first, last)) = bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>()) => {
                to.cast::<[u8; 8]>().write(*first);
                to.add(bytes.len() - 8).cast::<[u8; 8]>().write(*last);
            }
            _ if let Some((first, last)) = bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>()) => {
                to.cast::<[u8; 4]>().write(*first);
                to.add(bytes.len() - 4).cast::<[u8; 4]>().write(*last);
            }
            [] => {}
            [first, ..] => {
                let (middle, last) = (bytes.len() / 2, bytes.len() - 1);
                (*to, *to.add(middle), *to.add(last)) = (first, bytes[middle], bytes[last]);
            }
        }
    }
}

/// Room for a known number of bytes, which is filled from the front.
pub struct Room {
    next: *mut u8,
    left: usize,
}

impl Room {
    /// Has `write` fill `len` bytes, and panics unless it fills exactly those.
    ///
    /// # Safety
    /// `start` has room for them, which nothing else can see.
    #[inline(always)]
    pub(super) unsafe fn fill(start: *mut u8, len: usize, write: impl FnOnce(&mut Self)) {
        let mut room = Self { next: start, left: len };
        write(&mut room);
        assert!(room.left == 0, "the contents were measured");
    }

    #[inline(always)]
    pub(super) fn fill_vec(vm: &Vm, len: usize, write: impl FnOnce(&mut Self)) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::with_room(len).map_err(|_| vm.memory_error())?;
        // SAFETY: the vector has that room, and it is filled before it counts.
        unsafe {
            Self::fill(bytes.as_mut_ptr(), len, write);
            bytes.set_len(len);
        }
        Ok(bytes)
    }

    /// The next `len` bytes, which the caller writes.
    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> *mut u8 {
        self.left = self.left.checked_sub(len).expect("the contents were measured");
        let following = self.next.wrapping_add(len);
        std::mem::replace(&mut self.next, following)
    }

    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8]) {
        // SAFETY: that much room was left, and nothing else can see it.
        unsafe { copy_bytes(bytes, self.take(bytes.len())) }
    }

    /// Pushes the first `len` bytes of a word. Pieces are of unpredictable lengths, and this takes no branch on that.
    ///
    /// # Safety
    /// Eight bytes can be copied from `word`, of which the first `len` are initialised.
    #[inline(always)]
    pub(super) unsafe fn push_from_word(&mut self, word: *const u8, len: usize) {
        // SAFETY: the caller's promise. What lands beyond the piece is in the room, and is written again later.
        unsafe {
            match self.left {
                8.. => self.take(len).copy_from_nonoverlapping(word, 8),
                _ => self.push(std::slice::from_raw_parts(word, len)),
            }
        }
    }

    #[inline(always)]
    pub(super) fn push_mapped<'a>(&mut self, bytes: impl ExactSizeIterator<Item = &'a u8>, map: impl Fn(u8) -> u8) {
        let len = bytes.len();
        // SAFETY: that much room was left, and nothing else can see it.
        let places = unsafe { std::slice::from_raw_parts_mut(self.take(len).cast::<std::mem::MaybeUninit<u8>>(), len) };
        places.iter_mut().zip(bytes).for_each(|(place, &byte)| _ = place.write(map(byte)));
    }

    #[inline(always)]
    pub(super) fn push_repeated(&mut self, bytes: &[u8], times: usize) {
        let (start, len) = (self.next, bytes.len().saturating_mul(times));
        match *bytes {
            _ if len == 0 => {}
            // SAFETY: that much room was left, and nothing else can see it.
            [byte] if times > 1 => unsafe { self.take(len).write_bytes(byte, len) },
            _ if times <= 4 => (0..times).for_each(|_| self.push(bytes)),
            _ => {
                self.push(bytes);
                let mut done = bytes.len();
                while done < len {
                    // SAFETY: so much has been written, and it ends where the room now starts.
                    self.push(unsafe { std::slice::from_raw_parts(start, done.min(len - done)) });
                    done = done.saturating_mul(2);
                }
            }
        }
    }
}
