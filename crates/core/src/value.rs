//! A value is one word.
//!
//! | Low bits | Meaning |
//! | --- | --- |
//! | `000` | A pointer to an object's header. Zero is no value, so `PyResult<Value>` is one word too |
//! | `xx1` | A 63-bit integer |
//! | `x10` | A float that is zero, infinite or of ordinary magnitude. Others, NaN among them, are objects |
//! | `100` | `None`, `True`, `False`, `NotImplemented`, `Ellipsis`, or the mark of an unbound register |

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::ops::Deref;

use crate::heap;
use crate::object::Header;

/// A value's bits, with no ownership. Frames and inline caches hold these.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Word(pub u64);

impl Word {
    /// Moves the exponents that programs use to the codes whose two tag bits come out zero.
    pub const FLOAT_BIAS: u64 = 1 << 59;

    pub const NONE: Self = Self(0x04);
    pub const UNBOUND: Self = Self(0x0c);
    pub const FALSE: Self = Self(0x14);
    pub const TRUE: Self = Self(0x1c);
    pub const NOT_IMPLEMENTED: Self = Self(0x24);
    pub const ELLIPSIS: Self = Self(0x2c);
    /// No value. Compiled code uses it to say that a value is kept elsewhere.
    pub const OTHER: Self = Self(0x34);

    #[inline(always)]
    pub const fn is_object(self) -> bool {
        self.0 & 7 == 0
    }

    #[inline(always)]
    pub const fn is_int(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub const fn is_float(self) -> bool {
        self.0.wrapping_sub(2) & 3 == 0
    }

    #[inline(always)]
    pub const fn are_floats(left: Self, right: Self) -> bool {
        (left.0.wrapping_sub(2) | right.0.wrapping_sub(2)) & 3 == 0
    }

    #[inline(always)]
    pub const fn bool(flag: bool) -> Self {
        Self(Self::FALSE.0 + ((flag as u64) << 3))
    }

    #[inline(always)]
    pub const fn int(number: i64) -> Option<Self> {
        match number.checked_add(number) {
            Some(doubled) => Some(Self(doubled as u64 | 1)),
            None => None,
        }
    }

    /// For a number known to fit in 63 bits, such as a length.
    #[inline(always)]
    pub const fn small_int(number: i64) -> Self {
        Self((number as u64) << 1 | 1)
    }

    #[inline(always)]
    pub const fn float(number: f64) -> Option<Self> {
        let rotated = number.to_bits().wrapping_add(Self::FLOAT_BIAS).rotate_left(4);
        if rotated & 3 == 0 && !number.is_nan() { Some(Self(rotated | 2)) } else { None }
    }

    #[inline(always)]
    pub const fn to_int(self) -> i64 {
        self.0 as i64 >> 1
    }

    #[inline(always)]
    pub const fn to_float(self) -> f64 {
        f64::from_bits(self.0.wrapping_sub(2).rotate_right(4).wrapping_sub(Self::FLOAT_BIAS))
    }

    /// # Safety
    /// The word points to an object that lives for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn header<'a>(self) -> &'a Header {
        // SAFETY: the caller's promise.
        unsafe {
            // Otherwise an `Option` of the result is tested for null as well as for its tag.
            std::hint::assert_unchecked(self.0 != 0);
            &*(self.0 as *const Header)
        }
    }

    /// Takes over a reference.
    ///
    /// # Safety
    /// The word is a value, and the caller owns a reference to it.
    #[inline(always)]
    pub(crate) const unsafe fn own(self) -> Value {
        // SAFETY: no value is zero.
        Value(unsafe { NonZeroU64::new_unchecked(self.0) }, PhantomData)
    }

    /// # Safety
    /// The word is a value that lives for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn borrow<'a>(self) -> Borrowed<'a> {
        // SAFETY: the reference is never released.
        Borrowed(ManuallyDrop::new(unsafe { self.own() }), PhantomData)
    }
}

/// An owned reference to any Python value. Dropping one never runs Python code.
#[repr(transparent)]
pub struct Value(NonZeroU64, PhantomData<*const Header>);

impl Value {
    pub const NONE: Self = Self::immediate(Word::NONE);
    pub const TRUE: Self = Self::immediate(Word::TRUE);
    pub const FALSE: Self = Self::immediate(Word::FALSE);
    pub const NOT_IMPLEMENTED: Self = Self::immediate(Word::NOT_IMPLEMENTED);
    pub const ELLIPSIS: Self = Self::immediate(Word::ELLIPSIS);
    pub const NONE_REF: &'static Self = &Self::NONE;

    #[inline(always)]
    pub(crate) const fn immediate(word: Word) -> Self {
        assert!(!word.is_object());
        // SAFETY: an immediate has no owner.
        unsafe { word.own() }
    }

    #[inline(always)]
    pub const fn bool(flag: bool) -> Self {
        Self::immediate(Word::bool(flag))
    }

    #[inline(always)]
    pub const fn small(number: i32) -> Self {
        Self::immediate(Word::small_int(number as i64))
    }

    #[inline(always)]
    pub(crate) const fn word(&self) -> Word {
        Word(self.0.get())
    }

    #[inline(always)]
    pub(crate) fn into_word(self) -> Word {
        ManuallyDrop::new(self).word()
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> Option<&Header> {
        // SAFETY: this reference keeps the object alive.
        if self.word().is_object() { Some(unsafe { self.word().header() }) } else { None }
    }

    /// Python's `is`.
    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// Python's `id`.
    #[inline(always)]
    pub fn id(&self) -> usize {
        self.0.get() as usize
    }

    /// Takes over a reference to the value whose `id` this is.
    ///
    /// # Safety
    /// The value is alive, and the caller owns that reference.
    pub unsafe fn from_id(id: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Word(id as u64).own() }
    }

    /// How many references there are. Immediates have no count.
    #[inline]
    pub fn reference_count(&self) -> Option<u32> {
        self.header().map(|header| header.count.get())
    }

    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.word() == Word::NONE
    }

    #[inline(always)]
    pub fn is_not_implemented(&self) -> bool {
        self.word() == Word::NOT_IMPLEMENTED
    }

    /// The value, unless it is `None`.
    #[inline(always)]
    pub fn some(&self) -> Option<&Self> {
        (!self.is_none()).then_some(self)
    }

    #[inline(always)]
    pub fn as_bool(&self) -> Option<bool> {
        (self.word().0 | 8 == Word::TRUE.0).then(|| self.word() == Word::TRUE)
    }

    /// The number, if this is an exact `int` of at most 63 bits.
    #[inline(always)]
    pub fn as_small_int(&self) -> Option<i64> {
        self.word().is_int().then(|| self.word().to_int())
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Self {
        if let Some(header) = self.header() {
            header.retain();
        }
        Self(self.0, PhantomData)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        if self.header().is_some_and(Header::release) {
            // SAFETY: that was the last reference.
            unsafe { heap::free(self.word()) }
        }
    }
}

impl Default for Value {
    #[inline(always)]
    fn default() -> Self {
        Self::NONE
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(flag: bool) -> Self {
        Self::bool(flag)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.header() {
            Some(header) => write!(formatter, "<{} at {:#x}>", header.shape().class().name(), self.id()),
            None if self.word().is_int() => write!(formatter, "{}", self.word().to_int()),
            None if self.word().is_float() => write!(formatter, "{:?}", self.word().to_float()),
            None => write!(formatter, "<constant {:#x}>", self.id()),
        }
    }
}

/// A value that something else keeps alive for `'a`.
#[repr(transparent)]
pub(crate) struct Borrowed<'a>(ManuallyDrop<Value>, PhantomData<&'a Value>);

impl Deref for Borrowed<'_> {
    type Target = Value;

    #[inline(always)]
    fn deref(&self) -> &Value {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Word;

    #[test]
    fn ordinary_floats_are_immediate_and_come_back_bit_for_bit() {
        for number in [0.0, -0.0, 1.0, -2.5, 1e-38, 3e38, f64::INFINITY, f64::NEG_INFINITY] {
            let word = Word::float(number).unwrap();
            assert!(word.is_float() && !word.is_int() && !word.is_object());
            assert_eq!(word.to_float().to_bits(), number.to_bits());
        }
        assert_eq!([f64::NAN, 1e100, 1e-100].map(Word::float), [None; 3]);
    }

    #[test]
    fn integers_are_immediate_up_to_63_bits() {
        let edge = 1 << 62;
        assert_eq!([edge - 1, -edge].map(|n| Word::int(n).unwrap().to_int()), [edge - 1, -edge]);
        assert_eq!([edge, -edge - 1].map(Word::int), [None; 2]);
    }
}
