//! Making strings. Where the parts' lengths are known, the text is written once and never scanned.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use keelback_text::scan::{STRETCH, leading_word, mirror_characters};
use keelback_text::{Text, as_utf8, count_code_points, is_ascii};

use super::{ASCII, COUNT_SHIFT, NO_HASH, Str};
use crate::heap::out_of_memory;
use crate::native::Core;
use crate::object::HEADER_SIZE;
use crate::objects::room::{LONGEST_INLINE, Room};
use crate::{Class, CodePoint, Field, PyResult, Ref, Value, Vm, Wtf8, Wtf8Buf};

/// Inline text has no index, so a subscript scans it.
const LONGEST_UNINDEXED: usize = 128;

/// The latest strings of one character beyond Latin-1, by the low bits of their code points. Text repeats its
/// characters, so going through it seldom has to make and hash them.
struct RecentCharacters(Box<[RecentCharacter]>);

#[derive(Default)]
struct RecentCharacter {
    code_point: Cell<u32>,
    text: Field<Option<Ref<Str>>>,
}

impl RecentCharacters {
    const COUNT: usize = 1024;
}

impl Default for RecentCharacters {
    fn default() -> Self {
        Self(std::iter::repeat_with(RecentCharacter::default).take(Self::COUNT).collect())
    }
}

/// The text of small numbers, which tables, templates and reports spell again and again.
struct Numerals(Box<[OnceCell<Ref<Str>>; Self::COUNT]>);

impl Numerals {
    const COUNT: usize = 1024;
}

impl Default for Numerals {
    fn default() -> Self {
        Self(crate::class::boxed_defaults())
    }
}

#[inline(always)]
fn fits_inline(len: usize, code_points: usize) -> bool {
    len <= if code_points == len { LONGEST_INLINE } else { LONGEST_UNINDEXED }
}

impl Str {
    #[inline(always)]
    fn write_to(&self, room: &mut Room) {
        if self.spill_pointer().is_none() && (1..=8).contains(&self.len.get()) {
            // SAFETY: inline text has whole words of its block.
            unsafe { room.push_from_word(self.data.get(), self.len.get()) }
        } else {
            room.push(self.as_bytes());
        }
    }
}

impl Vm {
    #[inline]
    pub fn str(&self, text: &(impl AsRef<Wtf8> + ?Sized)) -> Ref<Str> {
        self.copy_text(text.as_ref())
    }

    fn copy_text(&self, text: &Wtf8) -> Ref<Str> {
        if (2..=8).contains(&text.len()) {
            let word = leading_word(text.as_bytes()).to_le_bytes();
            if word.is_ascii() {
                // SAFETY: that has just been checked.
                return unsafe { self.str_of_word(word, text.len()) };
            }
        }
        // SAFETY: that is the count.
        unsafe { self.copy_counted(text, count_code_points(text.as_bytes())) }
    }

    /// # Safety
    /// The text has that many code points.
    #[inline(always)]
    unsafe fn copy_counted(&self, text: &Wtf8, code_points: usize) -> Ref<Str> {
        match code_points {
            0 => self.empty_str().clone(),
            1 => self.character_at(text, 0).0,
            // SAFETY: the caller's promise.
            _ => unsafe { self.fresh_counted(text, code_points) },
        }
    }

    /// The character that starts at a byte offset, and its size.
    #[inline(always)]
    pub fn character_at(&self, text: &Wtf8, offset: usize) -> (Ref<Str>, usize) {
        let (unit, size) = text.unit_at(offset);
        (self.character(unit), size)
    }

    #[inline(always)]
    fn character(&self, code_point: u32) -> Ref<Str> {
        u8::try_from(code_point).map_or_else(|_| self.wide_character(code_point), |code| self.latin1(code).clone())
    }

    #[inline(never)]
    fn wide_character(&self, code_point: u32) -> Ref<Str> {
        #[cold]
        #[inline(never)]
        fn remember(vm: &Vm, recent: &RecentCharacter, code_point: u32) -> Ref<Str> {
            let character = CodePoint::from_u32(code_point).expect("a unit of a string is a code point");
            let text = vm.fresh_str(character.encode_wtf8(&mut [0; 4]));
            recent.code_point.set(code_point);
            recent.text.set(Some(text.clone()));
            text
        }
        let recent = &self.state::<RecentCharacters>().0[code_point as usize % RecentCharacters::COUNT];
        let known = (recent.code_point.get() == code_point).then(|| recent.text.get()).flatten();
        known.unwrap_or_else(|| remember(self, recent, code_point))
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
            Room::fill(data, len, write);
            Ref::own(object.word())
        }
    }

    /// Allocating this does not wait for the length to be known.
    ///
    /// # Safety
    /// The first `len` bytes are ASCII, and they are two to eight.
    #[inline(always)]
    unsafe fn str_of_word(&self, word: [u8; 8], len: usize) -> Ref<Str> {
        // SAFETY: the word is cut to its text at once.
        let text = unsafe { self.inline_str(8, 8, |room| room.push(&word)) };
        text.len.set(len);
        text.meta.set(len << COUNT_SHIFT | ASCII);
        text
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
        // SAFETY: the caller's promise.
        let text = unsafe { Wtf8Buf::from_bytes_unchecked(Room::fill_vec(self, len, write)?) };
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
    #[inline(always)]
    pub fn part_of(&self, whole: &Str, part: &Wtf8) -> Ref<Str> {
        let (start, len) = (part.as_bytes().as_ptr().addr().wrapping_sub(whole.as_bytes().as_ptr().addr()), part.len());
        // Words are of unpredictable lengths, and copying eight bytes for each takes no branch on that.
        if whole.is_ascii()
            && (2..=8).contains(&len)
            && let Some(&word) = whole.as_bytes().get(start..).and_then(<[u8]>::first_chunk::<8>)
        {
            // SAFETY: the part is ASCII.
            return unsafe { self.str_of_word(word, len) };
        }
        self.any_part_of(whole, start, part)
    }

    fn any_part_of(&self, whole: &Str, start: usize, part: &Wtf8) -> Ref<Str> {
        let (bytes, len) = (whole.as_bytes(), part.len());
        let code_points =
            match bytes.split_at_checked(start).and_then(|(before, rest)| Some((before, rest.get(len..)?))) {
                Some(_) if whole.is_ascii() => len,
                Some((before, after)) if len > LONGEST_UNINDEXED + bytes.len() / 2 => {
                    whole.len() - count_code_points(before) - count_code_points(after)
                }
                _ => count_code_points(part.as_bytes()),
            };
        // SAFETY: each code point of the whole is before the part, in it or after it.
        unsafe { self.copy_counted(part, code_points) }
    }

    /// A copy of a range of code points.
    #[inline]
    pub fn substring(&self, text: &Str, range: Range<usize>) -> Ref<Str> {
        if text.is_ascii() {
            return self.part_of(text, text.substring(range));
        }
        // SAFETY: that much of the range lies within the text.
        unsafe { self.copy_counted(text.substring(range.clone()), text.count_within(range)) }
    }

    /// A range of code points, from the last to the first.
    pub fn reversed(&self, text: &Str, range: Range<usize>) -> PyResult<Ref<Str>> {
        let (bytes, code_points) = (text.substring(range.clone()).as_bytes(), text.count_within(range));
        let write = |room: &mut Room| {
            if code_points == bytes.len() {
                return room.push_mapped(bytes.iter().rev(), |byte| byte);
            }
            for end in (1..=bytes.len()).rev().step_by(STRETCH) {
                let stretch = end.saturating_sub(STRETCH)..end;
                room.push_mapped(mirror_characters(bytes, stretch.clone())[..stretch.len()].iter().rev(), |byte| byte);
            }
        };
        // SAFETY: the characters are written whole, and each once.
        unsafe { self.build_str(bytes.len(), code_points, write) }
    }

    /// The items with `separator` between them, unless one is not a string.
    pub fn join(&self, separator: &Str, items: &[Value]) -> Option<PyResult<Ref<Str>>> {
        let (gaps, has_separator) = (items.len().saturating_sub(1), !separator.is_empty());
        let (mut len, mut code_points) =
            (separator.as_bytes().len().saturating_mul(gaps), separator.len().saturating_mul(gaps));
        for item in items {
            let item = item.downcast::<Str>()?;
            (len, code_points) = (len.saturating_add(item.as_bytes().len()), code_points.saturating_add(item.len()));
        }
        // SAFETY: those are the sums over what is written. No room can be had for a sum that saturated.
        Some(unsafe {
            self.build_str(
                len,
                code_points,
                #[inline(always)]
                |room| {
                    for (index, item) in items.iter().filter_map(Value::downcast::<Str>).enumerate() {
                        if index > 0 && has_separator {
                            separator.write_to(room);
                        }
                        item.write_to(room);
                    }
                },
            )
        })
    }

    /// An ASCII template with `text` in place of a range of it.
    pub fn fill_gap(&self, template: &Str, gap: Range<usize>, text: &Str) -> PyResult<Ref<Str>> {
        assert!(template.is_ascii());
        let (before, after) = (&template.as_bytes()[..gap.start], &template.as_bytes()[gap.end..]);
        let kept = before.len() + after.len();
        let write = |room: &mut Room| [before, text.as_bytes(), after].into_iter().for_each(|part| room.push(part));
        // SAFETY: those are the sums over what is written, since any part of ASCII has a code point for each byte.
        unsafe { self.build_str(kept + text.as_bytes().len(), kept + text.len(), write) }
    }

    /// Each string, so many times over.
    #[inline(always)]
    pub fn repeat_each<const N: usize>(&self, runs: [(&Str, usize); N]) -> PyResult<Ref<Str>> {
        let sum = |size: fn(&Str) -> usize| {
            runs.iter().fold(0_usize, |sum, &(text, times)| sum.saturating_add(size(text).saturating_mul(times)))
        };
        let write = |room: &mut Room| runs.iter().for_each(|&(text, times)| room.push_repeated(text.as_bytes(), times));
        // SAFETY: those are the sums over what is written. No room can be had for a sum that saturated.
        unsafe { self.build_str(sum(|text| text.as_bytes().len()), sum(Str::len), write) }
    }

    pub fn repeat(&self, text: &Str, times: usize) -> PyResult<Ref<Str>> {
        self.repeat_each([(text, times)])
    }

    /// The text with each ASCII character changed by `map`, whose results are cut to seven bits.
    #[inline(always)]
    pub fn map_ascii(&self, text: &Str, map: impl Fn(u8) -> u8) -> PyResult<Ref<Str>> {
        let (bytes, map) = (text.as_bytes(), |byte: u8| if byte.is_ascii() { map(byte) & 0x7f } else { byte });
        // SAFETY: ASCII gives way only to ASCII.
        unsafe { self.build_str(bytes.len(), text.len(), |room| room.push_mapped(bytes.iter(), map)) }
    }

    /// A number's decimal digits, after any sign.
    #[inline]
    pub fn decimal(&self, number: i64) -> Ref<Str> {
        if (0..Numerals::COUNT as i64).contains(&number) {
            return self.state::<Numerals>().0[number as usize].get_or_init(|| self.spell(number)).clone();
        }
        self.spell(number)
    }

    #[inline(never)]
    fn spell(&self, number: i64) -> Ref<Str> {
        if !(10..100_000_000).contains(&number) {
            return self.str(itoa::Buffer::new().format(number));
        }
        // The digits are split off in halves within one word, since copying bytes just stored one by one stalls.
        let halves = (number as u64 / 10_000) | (number as u64 % 10_000) << 32;
        let hundreds = (halves * 10_486) >> 20 & 0x7f_0000_007f;
        let pairs = hundreds | (halves - 100 * hundreds) << 16;
        let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
        let digits = tens | (pairs - 10 * tens) << 8;
        let zeros = digits.trailing_zeros() as usize / 8;
        let (len, word) = (8 - zeros, ((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes());
        // SAFETY: digits are ASCII, and there are at least two.
        unsafe { self.str_of_word(word, len) }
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
        // Shrinking may move it.
        if text.capacity() > text.len() + text.len() / 4 && self.has_room(text.len()) {
            text.shrink_to(text.len() + text.len() / 4);
        }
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
        self.character(code_point.to_u32())
    }

    pub fn concat(&self, left: &Str, right: &Str) -> PyResult<Ref<Str>> {
        self.concat_all([left, right])
    }

    #[inline(always)]
    pub fn concat_all<const N: usize>(&self, parts: [&Str; N]) -> PyResult<Ref<Str>> {
        let (len, code_points) =
            (parts.iter().map(|part| part.as_bytes().len()).sum(), parts.iter().map(|part| part.len()).sum());
        // SAFETY: those are the sums over what is written.
        unsafe {
            self.build_str(
                len,
                code_points,
                #[inline(always)]
                |room| {
                    for part in parts {
                        room.push(part.as_bytes())
                    }
                },
            )
        }
    }
}
