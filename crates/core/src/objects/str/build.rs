//! Making strings. Where the parts' lengths are known, the text is written once and never scanned.

use std::cell::Cell;

use keelback_text::{Buffer, as_utf8, count_code_points, is_ascii};

use super::{COUNT_SHIFT, NO_HASH, Str};
use crate::heap::out_of_memory;
use crate::native::Core;
use crate::object::HEADER_SIZE;
use crate::{Class, CodePoint, PyResult, Ref, Value, Vm, Wtf8, Wtf8Buf};

const LONGEST_INLINE: usize = 400;
/// Inline text has no index, so a subscript scans it.
const LONGEST_UNINDEXED: usize = 64;

/// Copies a word or two without calling `memcpy`.
///
/// # Safety
/// `to` has room for the bytes, and does not overlap them.
#[inline(always)]
unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    // SAFETY: each write lies within the first `bytes.len()` bytes of `to`.
    unsafe {
        match *bytes {
            _ if bytes.len() > 16 => to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            _ if let Some((first, last)) = bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>()) => {
                to.cast::<[u8; 8]>().write(*first);
                to.add(bytes.len() - 8).cast::<[u8; 8]>().write(*last);
            }
            _ if let Some((first, last)) = bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>()) => {
                to.cast::<[u8; 4]>().write(*first);
                to.add(bytes.len() - 4).cast::<[u8; 4]>().write(*last);
            }
            [] => {}
            _ => [0, bytes.len() / 2, bytes.len() - 1].into_iter().for_each(|at| to.add(at).write(bytes[at])),
        }
    }
}

/// The room for a new string's text, which is filled from the front.
struct Room {
    next: *mut u8,
    left: usize,
}

impl Room {
    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) {
        self.left = self.left.checked_sub(bytes.len()).expect("the text was measured");
        // SAFETY: that much room was left, and nothing else can see it.
        unsafe {
            copy_bytes(bytes, self.next);
            self.next = self.next.add(bytes.len());
        }
    }
}

#[inline(always)]
fn fits_inline(len: usize, code_points: usize) -> bool {
    len <= if code_points == len { LONGEST_INLINE } else { LONGEST_UNINDEXED }
}

impl Vm {
    #[inline]
    pub fn str(&self, text: &(impl AsRef<Wtf8> + ?Sized)) -> Ref<Str> {
        self.copy_text(text.as_ref())
    }

    fn copy_text(&self, text: &Wtf8) -> Ref<Str> {
        // SAFETY: that is the count.
        unsafe { self.copy_counted(text, count_code_points(text.as_bytes())) }
    }

    /// # Safety
    /// The text has that many code points.
    #[inline(always)]
    unsafe fn copy_counted(&self, text: &Wtf8, code_points: usize) -> Ref<Str> {
        match *text.as_bytes() {
            [] => self.empty_str().clone(),
            [byte] => self.latin1(byte).clone(),
            [lead @ (0xc2 | 0xc3), last] => self.latin1(lead << 6 | last & 0x3f).clone(),
            // SAFETY: the caller's promise.
            _ => unsafe { self.fresh_counted(text, code_points) },
        }
    }

    pub(super) fn fresh_str(&self, text: &Wtf8) -> Ref<Str> {
        // SAFETY: that is the count.
        unsafe { self.fresh_counted(text, count_code_points(text.as_bytes())) }
    }

    /// # Safety
    /// The text has that many code points.
    #[inline(always)]
    unsafe fn fresh_counted(&self, text: &Wtf8, code_points: usize) -> Ref<Str> {
        #[inline(never)]
        fn spill(vm: &Vm, text: &Wtf8, code_points: usize) -> Ref<Str> {
            vm.alloc(Str::spilled_counted(code_points, text.to_wtf8_buf()))
        }
        if !fits_inline(text.len(), code_points) {
            return spill(self, text, code_points);
        }
        // SAFETY: the caller's promise.
        unsafe { self.inline_str(text.len(), code_points, |room| room.push(text.as_bytes())) }
    }

    /// # Safety
    /// `write` pushes `len` bytes of WTF-8, with that many code points.
    #[inline(always)]
    unsafe fn inline_str(&self, len: usize, code_points: usize, write: impl FnOnce(&mut Room)) -> Ref<Str> {
        let (start, meta) =
            (HEADER_SIZE + size_of::<Str>(), code_points << COUNT_SHIFT | usize::from(code_points == len));
        // SAFETY: the block has room for the payload and `len` bytes.
        unsafe {
            let object = self.allocate(self.core_shape(Core::Str), start + len.next_multiple_of(8), false);
            let object = object.unwrap_or_else(|| out_of_memory());
            let data = object.at::<u8>(start);
            let payload = Str { data: Cell::new(data), len: len.into(), hash: NO_HASH.into(), meta: meta.into() };
            object.at::<Str>(HEADER_SIZE).write(payload);
            write(&mut Room { next: data, left: len });
            Ref::own(object.word())
        }
    }

    /// A string that is written where it will stay, with no second look at its text.
    ///
    /// # Safety
    /// As for `inline_str`.
    #[inline(always)]
    unsafe fn build_str(&self, len: usize, code_points: usize, write: impl FnOnce(&mut Room)) -> PyResult<Ref<Str>> {
        if code_points > 1 && fits_inline(len, code_points) {
            // SAFETY: the caller's promise.
            return Ok(unsafe { self.inline_str(len, code_points, write) });
        }
        let mut bytes = Vec::with_room(len).map_err(|_| self.memory_error())?;
        write(&mut Room { next: bytes.as_mut_ptr(), left: len });
        // SAFETY: the caller's promise.
        let text = unsafe {
            bytes.set_len(len);
            Wtf8Buf::from_bytes_unchecked(bytes)
        };
        Ok(if code_points > 1 { self.alloc(Str::spilled_counted(code_points, text)) } else { self.copy_text(&text) })
    }

    /// The text, if the bytes are UTF-8.
    #[inline]
    pub fn str_from_utf8(&self, bytes: &[u8]) -> Option<Ref<Str>> {
        if !is_ascii(bytes) {
            return as_utf8(bytes).map(|text| self.str(text));
        }
        // SAFETY: ASCII is WTF-8, with a code point for each byte.
        Some(unsafe { self.copy_counted(Wtf8::from_bytes_unchecked(bytes), bytes.len()) })
    }

    /// A copy of `part`. If that lies within `whole`, only the lesser of it and the rest is looked at.
    #[inline]
    pub fn part_of(&self, whole: &Str, part: &Wtf8) -> Ref<Str> {
        let (bytes, len) = (whole.as_bytes(), part.len());
        let start = part.as_bytes().as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
        let code_points =
            match bytes.split_at_checked(start).and_then(|(before, rest)| Some((before, rest.get(len..)?))) {
                Some(_) if whole.is_ascii() => len,
                Some((before, after)) if len > LONGEST_UNINDEXED + bytes.len() / 2 => {
                    whole.len() - count_code_points(before) - count_code_points(after)
                }
                _ => return self.copy_text(part),
            };
        // SAFETY: each code point of the whole is before the part, in it or after it.
        unsafe { self.copy_counted(part, code_points) }
    }

    /// The items with `separator` between them, unless one is not a string.
    pub fn join(&self, separator: &Str, items: &[Value]) -> Option<PyResult<Ref<Str>>> {
        let gaps = items.len().saturating_sub(1);
        let (mut len, mut code_points) =
            (separator.as_bytes().len().saturating_mul(gaps), separator.len().saturating_mul(gaps));
        for item in items {
            let item = item.downcast::<Str>()?;
            (len, code_points) = (len.saturating_add(item.as_bytes().len()), code_points.saturating_add(item.len()));
        }
        let write = |room: &mut Room| {
            for (index, item) in items.iter().filter_map(Value::downcast::<Str>).enumerate() {
                room.push(if index > 0 { separator.as_bytes() } else { &[] });
                room.push(item.as_bytes());
            }
        };
        // SAFETY: those are the sums over what is written. No room can be had for a sum that saturated.
        Some(unsafe { self.build_str(len, code_points, write) })
    }

    pub fn repeat(&self, text: &Str, times: usize) -> PyResult<Ref<Str>> {
        let (bytes, times) = (text.as_bytes(), if text.is_empty() { 0 } else { times });
        let write = |room: &mut Room| {
            let (start, len) = (room.next, room.left);
            room.push(&bytes[..bytes.len().min(len)]);
            while room.left > 0 {
                // SAFETY: so much has been written, and it ends where the room now starts.
                room.push(unsafe { std::slice::from_raw_parts(start, room.left.min(len - room.left)) });
            }
        };
        // SAFETY: whole copies fill the room. None can be had for a product that saturated.
        unsafe { self.build_str(bytes.len().saturating_mul(times), text.len().saturating_mul(times), write) }
    }

    /// Text whose bytes are those of `ascii` after `edit` has been at them, cut to seven bits.
    #[inline(always)]
    pub fn edited_ascii(&self, ascii: &[u8], edit: impl FnOnce(&mut [u8])) -> PyResult<Ref<Str>> {
        let write = |room: &mut Room| {
            let start = room.next;
            room.push(ascii);
            // SAFETY: those bytes were just written, and nothing else can see them.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start, ascii.len()) };
            edit(bytes);
            bytes.iter_mut().for_each(|byte| *byte &= 0x7f);
        };
        // SAFETY: seven bits are ASCII.
        unsafe { self.build_str(ascii.len(), ascii.len(), write) }
    }

    /// Takes over a long buffer instead of copying it.
    #[inline]
    pub fn str_from(&self, text: impl Into<Wtf8Buf>) -> Ref<Str> {
        self.adopt_text(text.into())
    }

    fn adopt_text(&self, mut text: Wtf8Buf) -> Ref<Str> {
        if text.len() <= LONGEST_INLINE {
            return self.copy_text(&text);
        }
        text.shrink_to(text.len() + text.len() / 4);
        self.alloc(Str::spilled(text))
    }

    /// An instance of `str` or of a subclass.
    pub fn str_as(&self, class: &Ref<Class>, text: &Wtf8) -> PyResult<Ref<Str>> {
        if class.is(self.class::<Str>()) {
            Ok(self.str(text))
        } else {
            self.alloc_as(class, Str::spilled(text.to_wtf8_buf()))
        }
    }

    #[inline]
    pub fn char(&self, code_point: CodePoint) -> Ref<Str> {
        match u8::try_from(code_point.to_u32()) {
            Ok(code) => self.latin1(code).clone(),
            Err(_) => self.fresh_str(code_point.encode_wtf8(&mut [0; 4])),
        }
    }

    pub fn concat(&self, left: &Str, right: &Str) -> PyResult<Ref<Str>> {
        self.concat_all([left, right])
    }

    #[inline(always)]
    pub fn concat_all<const N: usize>(&self, parts: [&Str; N]) -> PyResult<Ref<Str>> {
        let (len, code_points) =
            (parts.iter().map(|part| part.as_bytes().len()).sum(), parts.iter().map(|part| part.len()).sum());
        // SAFETY: those are the sums over what is written.
        unsafe { self.build_str(len, code_points, |room| parts.iter().for_each(|part| room.push(part.as_bytes()))) }
    }
}
