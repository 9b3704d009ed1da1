//! Storage for `bytes`. Short contents follow the payload in the same block, and others are in a vector.

use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;

use super::room::{LONGEST_INLINE, Room};
use crate::heap::out_of_memory;
use crate::object::HEADER_SIZE;
use crate::{PyResult, Ref, Trace, Visitor, Vm, class};

const NO_HASH: i64 = -1;

#[class("bytes", subclassable, match_self)]
/// bytes(iterable_of_ints) -> bytes
/// bytes(string, encoding[, errors]) -> bytes
/// bytes(bytes_or_buffer) -> an immutable copy
/// bytes(int) -> that many zero bytes
pub struct Bytes {
    data: *mut u8,
    len: usize,
    /// That of the vector, or zero if there is none to free.
    capacity: usize,
    hash: Cell<i64>,
}

impl Bytes {
    pub fn new(data: impl Into<Vec<u8>>) -> Self {
        let mut data = ManuallyDrop::new(data.into());
        if data.capacity() - data.len() > data.len() / 4 {
            data.shrink_to_fit();
        }
        Self { data: data.as_mut_ptr(), len: data.len(), capacity: data.capacity(), hash: NO_HASH.into() }
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: `data` and `len` describe the inline bytes or the vector's.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }

    #[inline]
    pub fn hash(&self, vm: &Vm) -> i64 {
        if self.hash.get() == NO_HASH {
            self.hash.set(vm.hash_bytes(self.as_slice()));
        }
        self.hash.get()
    }
}

impl Trace for Bytes {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}

impl Drop for Bytes {
    #[inline]
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: these are the parts that `new` took from a vector.
            drop(unsafe { Vec::from_raw_parts(self.data, self.len, self.capacity) });
        }
    }
}

#[derive(Default)]
struct Empty(OnceCell<Ref<Bytes>>);

impl Vm {
    /// Takes over a long vector instead of copying it.
    #[inline]
    pub fn bytes(&self, data: impl AsRef<[u8]> + Into<Vec<u8>>) -> Ref<Bytes> {
        if data.as_ref().len() > LONGEST_INLINE {
            self.adopt_bytes(data.into())
        } else {
            self.short_bytes(data.as_ref())
        }
    }

    fn adopt_bytes(&self, data: Vec<u8>) -> Ref<Bytes> {
        self.alloc(Bytes::new(data))
    }

    fn short_bytes(&self, data: &[u8]) -> Ref<Bytes> {
        self.inline_bytes(data.len(), data.len(), |room| room.push(data))
    }

    /// A copy of `part`, which is quickest if that lies within `whole`.
    #[inline(always)]
    pub fn part_of_bytes(&self, whole: &Bytes, part: &[u8]) -> Ref<Bytes> {
        let start = part.as_ptr().addr().wrapping_sub(whole.data.addr());
        // Words are of unpredictable lengths, and copying eight bytes for each takes no branch on that.
        match whole.as_slice().get(start..).and_then(<[u8]>::first_chunk::<8>) {
            Some(&word) if (1..=8).contains(&part.len()) => self.bytes_of_word(word, part.len()),
            _ => self.bytes(part),
        }
    }

    /// The first `len` bytes of a word.
    #[inline(always)]
    pub fn bytes_of_word(&self, word: [u8; 8], len: usize) -> Ref<Bytes> {
        self.inline_bytes(len, 8, |room| room.push(&word))
    }

    /// The `len` bytes that `write` pushes.
    #[inline(always)]
    pub fn build_bytes(&self, len: usize, write: impl FnOnce(&mut Room)) -> PyResult<Ref<Bytes>> {
        if len <= LONGEST_INLINE {
            return Ok(self.inline_bytes(len, len, write));
        }
        Room::fill_vec(self, len, write).map(|data| self.adopt_bytes(data))
    }

    #[inline(always)]
    pub fn concat_bytes(&self, [left, right]: [&[u8]; 2]) -> PyResult<Ref<Bytes>> {
        self.build_bytes(
            left.len() + right.len(),
            #[inline(always)]
            |room| {
                room.push(left);
                room.push(right);
            },
        )
    }

    /// The first `len` of the `size` bytes that `write` pushes.
    #[inline(always)]
    fn inline_bytes(&self, len: usize, size: usize, write: impl FnOnce(&mut Room)) -> Ref<Bytes> {
        assert!(len <= size);
        if len == 0 {
            return self.state::<Empty>().0.get_or_init(|| self.adopt_bytes(Vec::new())).clone();
        }
        let start = HEADER_SIZE + size_of::<Bytes>();
        // SAFETY: the block has room for the payload and `size` bytes. The collector does not track it, so nothing
        // reads them before they are written.
        unsafe {
            let object = self.allocate(self.native_shape::<Bytes>(), start + size.next_multiple_of(8), false);
            let object = object.unwrap_or_else(|| out_of_memory());
            let data = object.at::<u8>(start);
            object.at::<Bytes>(HEADER_SIZE).write(Bytes { data, len, capacity: 0, hash: NO_HASH.into() });
            Room::fill(data, size, write);
            Ref::own(object.word())
        }
    }
}
