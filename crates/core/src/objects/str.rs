//! Storage for `str`: WTF-8, a cached hash, and an index that makes subscripts amortised O(1).
//!
//! Short text follows the payload in the same block. Long text, and that of subclasses, spills into a buffer of its
//! own, which `s += x` can grow in place.

mod build;
mod builder;

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::mem::offset_of;
use std::ops::Range;

pub use builder::TextBuilder;
use hashbrown::HashTable;
use keelback_text::Text;
use keelback_text::scan::{count_code_points, find_surrogate, is_tame, offset_of_code_point, same_bytes};
use siphasher::sip::SipHasher13;

use crate::object::Header;
use crate::{CodePoint, IntoValue, PyResult, Ref, Slot, Trace, Visitor, Vm, Wtf8, Wtf8Buf, class, exc, refusably};

const INDEX_STRIDE: usize = 32;
const NEAR_THE_END: usize = 8;
/// Counting this many bytes is as quick as asking the index.
const NEARBY: usize = 128;
const NO_HASH: i64 = -1;

const ASCII: usize = 1;
const INTERNED: usize = 2;
const SPILLED: usize = 4;
const FLAGS: usize = 7;
/// Only inline text has these.
const JUDGED: usize = 8;
const TAME: usize = 16;
const COUNT_SHIFT: u32 = 16;
const SLOT_SHIFT: u32 = 8;

#[class("str", core = Str, subclassable, match_self)]
/// str(object='') -> str
/// str(bytes_or_buffer[, encoding[, errors]]) -> str
///
/// An immutable sequence of Unicode code points.
pub struct Str {
    data: Cell<*const u8>,
    len: Cell<usize>,
    hash: Cell<i64>,
    /// The flags, and above them either a `Box<Spill>` or, for inline text, the slot that it names and its length in
    /// code points.
    meta: Cell<usize>,
}

struct Spill {
    text: Wtf8Buf,
    code_points: usize,
    /// The byte offset of every `INDEX_STRIDE`th code point.
    index: OnceCell<Vec<usize>>,
    /// The code point that was last asked for, and its offset. Scanners ask for its neighbour next.
    cursor: Cell<(usize, usize)>,
}

#[inline(always)]
fn starts_code_point(byte: u8) -> bool {
    byte as i8 >= -0x40
}

fn starts(bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    bytes.iter().enumerate().filter(|&(_, &byte)| starts_code_point(byte)).map(|(at, _)| at)
}

impl Str {
    /// Those of the text's address, its length in bytes, and the word whose lowest bit says that it is ASCII.
    pub(crate) const OFFSETS: [usize; 3] = [offset_of!(Self, data), offset_of!(Self, len), offset_of!(Self, meta)];

    fn spilled(text: Wtf8Buf) -> Self {
        Self::spilled_counted(count_code_points(text.as_bytes()), text)
    }

    #[inline]
    fn spilled_counted(code_points: usize, text: Wtf8Buf) -> Self {
        let (data, len) = (text.as_bytes().as_ptr(), text.len());
        let spill =
            Box::into_raw(Box::new(Spill { text, code_points, index: OnceCell::new(), cursor: Cell::default() }));
        let meta = spill as usize | SPILLED | usize::from(code_points == len);
        Self { data: data.into(), len: len.into(), hash: NO_HASH.into(), meta: meta.into() }
    }

    #[inline(always)]
    fn spill_pointer(&self) -> Option<*mut Spill> {
        (self.meta.get() & SPILLED != 0).then(|| (self.meta.get() & !FLAGS) as *mut Spill)
    }

    #[inline(always)]
    fn spill(&self) -> Option<&Spill> {
        // SAFETY: the box lives as long as the string, and changes only while nothing else refers to the string.
        self.spill_pointer().map(|spill| unsafe { &*spill })
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `data` and `len` describe the inline text or the spill's.
        unsafe { std::slice::from_raw_parts(self.data.get(), self.len.get()) }
    }

    #[inline(always)]
    pub fn as_wtf8(&self) -> &Wtf8 {
        // SAFETY: the text was WTF-8 when it was copied in.
        unsafe { Wtf8::from_bytes_unchecked(self.as_bytes()) }
    }

    /// `None` if the text has surrogates.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        let is_utf8 = self.is_ascii() || find_surrogate(self.as_bytes()).is_none();
        // SAFETY: WTF-8 without surrogates is UTF-8.
        is_utf8.then(|| unsafe { std::str::from_utf8_unchecked(self.as_bytes()) })
    }

    /// Raises `UnicodeEncodeError` if the text has surrogates.
    #[inline]
    pub fn to_utf8(&self, vm: &Vm) -> PyResult<&str> {
        self.as_str().ok_or_else(|| self.refuse_surrogates(vm))
    }

    #[cold]
    fn refuse_surrogates(&self, vm: &Vm) -> crate::Raised {
        let is_scalar = |code_point: &CodePoint| code_point.to_char().is_some();
        let start = self.as_wtf8().code_points().take_while(is_scalar).count();
        let end = start + self.as_wtf8().code_points().skip(start).take_while(|each| !is_scalar(each)).count();
        let arguments = ("utf-8", self.as_wtf8(), start, end, "surrogates not allowed").into_value(vm);
        vm.raise_with::<exc::UnicodeEncodeError>(arguments.downcast::<crate::Tuple>().map_or(&[], |all| all.items()))
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.meta.get() & ASCII != 0
    }

    #[inline(always)]
    pub fn is_interned(&self) -> bool {
        self.meta.get() & INTERNED != 0
    }

    /// Whether the text is short, and has nothing that JSON, markup or a `repr` would escape. Names and labels are
    /// written out again and again, so it remembers.
    #[inline(always)]
    pub fn is_tame(&self) -> bool {
        self.is_known_tame() || self.meta.get() & (ASCII | SPILLED | JUDGED) == ASCII && self.judge()
    }

    #[inline(always)]
    pub(crate) fn is_known_tame(&self) -> bool {
        self.meta.get() & (SPILLED | TAME) == TAME
    }

    #[inline(never)]
    fn judge(&self) -> bool {
        let is_tame = is_tame(self.as_bytes());
        self.meta.set(self.meta.get() | JUDGED | if is_tame { TAME } else { 0 });
        is_tame
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len.get() == 0
    }

    /// The length in code points.
    #[inline(always)]
    pub fn len(&self) -> usize {
        if self.is_ascii() {
            self.len.get()
        } else {
            self.spill().map_or(self.meta.get() >> COUNT_SHIFT, |s| s.code_points)
        }
    }

    /// Where the code point at `index` begins, or the text's end.
    #[inline]
    pub fn byte_offset(&self, index: usize) -> usize {
        if self.is_ascii() { index.min(self.len.get()) } else { self.find_byte_offset(index) }
    }

    fn index(&self) -> &[usize] {
        let next = |&start: &usize| Some(start + offset_of_code_point(&self.as_bytes()[start..], INDEX_STRIDE));
        let landmarks = || std::iter::successors(Some(0), next).take(self.len().div_ceil(INDEX_STRIDE)).collect();
        self.spill().map_or(&[0], |spill| spill.index.get_or_init(landmarks))
    }

    /// Where a code point begins, if the index shows that all those around it are ASCII.
    #[inline(always)]
    fn offset_among_ascii(&self, index: usize) -> Option<usize> {
        let &[start, end] = self.spill()?.index.get()?.get(index / INDEX_STRIDE..)?.first_chunk()?;
        (end - start == INDEX_STRIDE).then_some(start + index % INDEX_STRIDE)
    }

    /// The code point at an index, if it lies in a stretch of ASCII within long text that has others too.
    #[inline(always)]
    pub(crate) fn ascii_within_wide(&self, index: usize) -> Option<u8> {
        self.as_bytes().get(self.offset_among_ascii(index)?).copied()
    }

    #[inline(always)]
    fn find_byte_offset(&self, index: usize) -> usize {
        self.offset_among_ascii(index).unwrap_or_else(|| self.count_to_byte_offset(index))
    }

    #[inline(never)]
    fn count_to_byte_offset(&self, index: usize) -> usize {
        let (stride, bytes) = (index / INDEX_STRIDE, self.as_bytes());
        if index >= self.len() {
            return bytes.len();
        }
        let Some(spill) = self.spill() else { return offset_of_code_point(bytes, index) };
        if self.len() - index <= NEAR_THE_END {
            return starts(bytes).nth_back(self.len() - index - 1).unwrap_or(0);
        }
        let (at, offset) = match spill.cursor.get() {
            (at, offset) if index.wrapping_sub(at) <= index % INDEX_STRIDE => (at, offset),
            (at, offset) if at == index + 1 => (index, offset - self.as_wtf8().unit_before(offset).1),
            _ if stride == 0 => (0, 0),
            _ => (stride * INDEX_STRIDE, self.index()[stride]),
        };
        let offset = offset + offset_of_code_point(&bytes[offset..], index - at);
        spill.cursor.set((index, offset));
        offset
    }

    /// How many indices of a range are those of code points.
    #[inline(always)]
    fn count_within(&self, range: Range<usize>) -> usize {
        range.end.min(self.len()).saturating_sub(range.start)
    }

    /// The index of the code point that begins at a byte offset.
    pub fn index_of_offset(&self, offset: usize) -> usize {
        if self.is_ascii() {
            return offset;
        }
        let count = |range: Range<usize>| count_code_points(&self.as_bytes()[range]);
        let Some(spill) = self.spill() else { return count(0..offset) };
        let index = match spill.cursor.get() {
            (at, known) if known <= offset && (offset - known < NEARBY || spill.index.get().is_none()) => {
                at + count(known..offset)
            }
            (at, known) if known.wrapping_sub(offset) < NEARBY => at - count(offset..known),
            _ => {
                let landmark = self.index().partition_point(|&start| start <= offset) - 1;
                landmark * INDEX_STRIDE + count(self.index()[landmark]..offset)
            }
        };
        spill.cursor.set((index, offset));
        index
    }

    /// The text of the code point at an index, which is in range.
    #[inline]
    pub(crate) fn code_point_at(&self, index: usize) -> &Wtf8 {
        let rest = &self.as_bytes()[self.byte_offset(index)..];
        // SAFETY: a code point starts there, and its first byte tells its length.
        unsafe { Wtf8::from_bytes_unchecked(&rest[..rest[0].leading_ones().max(1) as usize]) }
    }

    /// The text of a range of code points.
    #[inline]
    pub fn substring(&self, range: Range<usize>) -> &Wtf8 {
        let (start, end) = (self.byte_offset(range.start), self.byte_offset(range.end));
        // SAFETY: both offsets are at the start of a code point.
        unsafe { Wtf8::from_bytes_unchecked(&self.as_bytes()[start..end.max(start)]) }
    }

    #[inline(always)]
    pub(crate) fn known_hash(&self) -> Option<i64> {
        Some(self.hash.get()).filter(|&hash| hash != NO_HASH)
    }

    #[inline(always)]
    pub fn hash(&self) -> i64 {
        self.known_hash().unwrap_or_else(|| self.compute_hash())
    }

    #[inline(never)]
    fn compute_hash(&self) -> i64 {
        self.hash.set(self.vm().hash_bytes(self.as_bytes()));
        self.hash.get()
    }

    fn vm(&self) -> &Vm {
        // SAFETY: only this module makes a `Str`, and moves it into an object at once.
        unsafe { Header::of(self) }.shape().vm()
    }

    pub(crate) fn mark_as_name_of(&self, slot: Slot) {
        debug_assert!(self.is_interned() && self.spill().is_none());
        self.meta.set(self.meta.get() | (slot as usize + 1) << SLOT_SHIFT);
    }

    /// The slot that this interned string names.
    #[inline]
    pub(crate) fn slot(&self) -> Option<Slot> {
        let code = if self.spill().is_some() { 0 } else { (self.meta.get() >> SLOT_SHIFT) as u8 };
        Slot::ALL.get(usize::from(code).wrapping_sub(1)).copied()
    }
}

impl Ref<Str> {
    /// Appends to a long string that nothing else refers to, and tells whether it could.
    ///
    /// # Safety
    /// Nothing borrows the string's text.
    pub(crate) unsafe fn append_in_place(&self, more: &Str) -> bool {
        let Some(spill) = self.spill_pointer().filter(|_| self.header().count.get() == 1 && !self.is_interned()) else {
            return false;
        };
        // SAFETY: the caller's promise.
        let spill = unsafe { &mut *spill };
        if std::ptr::eq(&**self, more) || refusably(|| spill.text.try_reserve(more.as_bytes().len())).is_err() {
            return false;
        }
        if let Some(index) = spill.index.get_mut() {
            let landmarks = starts(more.as_bytes()).skip(index.len() * INDEX_STRIDE - spill.code_points);
            index.extend(landmarks.step_by(INDEX_STRIDE).map(|offset| spill.text.len() + offset));
        }
        spill.text.push_wtf8(more.as_wtf8());
        spill.code_points += more.len();
        self.data.set(spill.text.as_bytes().as_ptr());
        self.len.set(spill.text.len());
        self.hash.set(NO_HASH);
        self.meta.set(self.meta.get() & !usize::from(!more.is_ascii()));
        true
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.meta.get() & other.meta.get() & INTERNED == 0 && same_bytes(self.as_bytes(), other.as_bytes())
    }
}

impl fmt::Display for Str {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.as_str() {
            Some(text) => formatter.pad(text),
            None => formatter.pad(&self.as_wtf8().to_string_lossy()),
        }
    }
}

impl Trace for Str {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}

impl Drop for Str {
    #[inline]
    fn drop(&mut self) {
        if self.meta.get() & (INTERNED | SPILLED) != 0 {
            self.release_parts();
        }
    }
}

impl Str {
    #[inline(never)]
    fn release_parts(&self) {
        if self.is_interned() {
            let mut table = self.vm().interned.0.borrow_mut();
            drop(
                table
                    .find_entry(self.hash.get() as u64, |&known| std::ptr::eq(known, self))
                    .map(|entry| entry.remove().0),
            );
        }
        // SAFETY: the string is being dropped, so this is the box's last use.
        drop(self.spill_pointer().map(|spill| unsafe { Box::from_raw(spill) }));
    }
}

/// The interned strings. It does not keep them alive: each leaves when it is freed.
#[derive(Default)]
pub(crate) struct InternTable(RefCell<HashTable<*const Str>>);

impl Vm {
    /// The hash of `str` and `bytes`.
    pub fn hash_bytes(&self, bytes: &[u8]) -> i64 {
        match SipHasher13::new_with_keys(self.hash_key.0, self.hash_key.1).hash(bytes) as i64 {
            _ if bytes.is_empty() => 0,
            -1 => -2,
            hash => hash,
        }
    }

    fn interned_text(&self, hash: i64, text: &[u8]) -> Option<Ref<Str>> {
        // SAFETY: the table holds live strings, in objects.
        unsafe {
            self.interned
                .0
                .borrow()
                .find(hash as u64, |&known| same_bytes((*known).as_bytes(), text))
                .map(|&s| Ref::from_payload(&*s))
        }
    }

    /// The interned string with this text, if there is one.
    pub fn find_interned(&self, text: &Str) -> Option<Ref<Str>> {
        self.interned_text(text.hash(), text.as_bytes())
    }

    fn enter_interned(&self, text: Ref<Str>, hash: i64) -> Ref<Str> {
        text.hash.set(hash);
        text.meta.set(text.meta.get() | INTERNED);
        // SAFETY: the table holds live strings.
        let hash_of = |&known: &*const Str| unsafe { &*known }.hash.get() as u64;
        let mut table = self.interned.0.borrow_mut();
        // Growing visits every string, so it is done seldom while imports are filling the table.
        if let len @ 1024..8192 = table.len()
            && len == table.capacity()
        {
            table.reserve(3 * len, hash_of);
        }
        table.insert_unique(hash as u64, &raw const *text, hash_of);
        text
    }

    pub(super) fn new_interned(&self, text: &str) -> Ref<Str> {
        self.enter_interned(self.fresh_str(text.as_ref()), self.hash_bytes(text.as_bytes()))
    }

    #[inline]
    pub fn intern(&self, text: &(impl AsRef<Wtf8> + ?Sized)) -> Ref<Str> {
        self.intern_text(text.as_ref())
    }

    fn intern_text(&self, text: &Wtf8) -> Ref<Str> {
        let hash = self.hash_bytes(text.as_bytes());
        self.interned_text(hash, text.as_bytes()).unwrap_or_else(|| self.enter_interned(self.fresh_str(text), hash))
    }

    /// Only text that is new needs checking.
    pub fn intern_utf8(&self, bytes: &[u8]) -> Option<Ref<Str>> {
        let hash = self.hash_bytes(bytes);
        self.interned_text(hash, bytes).or_else(|| Some(self.enter_interned(self.str_from_utf8(bytes)?, hash)))
    }

    /// The interned equal of a string. An instance of a subclass comes back as it is.
    #[inline]
    pub fn intern_str(&self, text: &Ref<Str>) -> Ref<Str> {
        if text.is_interned() || !text.as_value().is_exactly::<Str>() {
            return text.clone();
        }
        self.find_interned(text).unwrap_or_else(|| self.enter_interned(text.clone(), text.hash()))
    }

    pub fn interned_count(&self) -> usize {
        self.interned.0.borrow().len()
    }
}
