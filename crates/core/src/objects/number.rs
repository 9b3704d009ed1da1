//! Numbers that are not immediates. An exact `int` or `float` is an object only when it cannot be one.

use std::borrow::Cow;
use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit, offset_of, transmute};

use crate::value::Word;
use crate::{IBig, Trace, Value, Vm, class};

#[class("int", core = Int, subclassable, match_self)]
/// int([x]) -> integer
/// int(x, base=10) -> integer
///
/// A whole number of any size.
///
/// >>> int('0x1f', base=0)
/// 31
#[derive(Trace)]
pub struct Int(pub IBig);

#[class("bool", core = Bool, base = Int)]
/// True or False: whether the argument is true.
pub struct Bool;

#[class("float", core = Float, subclassable, match_self)]
/// A floating-point number, from a string or a number.
#[derive(Trace)]
pub struct Float(pub f64);

#[class("complex", subclassable)]
/// A complex number, from a string or from numbers.
#[derive(Trace)]
pub struct Complex(#[trace(skip)] pub keelback_numeric::complex::Complex);

/// Any `int`, `bool` or instance of a subclass. It is `Small` whenever it fits.
#[derive(Clone, Copy)]
pub enum Integer<'a> {
    Small(i64),
    Big(&'a IBig),
}

impl<'a> Integer<'a> {
    #[inline]
    pub fn as_big(self) -> Cow<'a, IBig> {
        match self {
            Self::Small(number) => Cow::Owned(number.into()),
            Self::Big(number) => Cow::Borrowed(number),
        }
    }

    pub fn to_big(self) -> IBig {
        self.as_big().into_owned()
    }

    #[inline(always)]
    pub fn small(self) -> Option<i64> {
        if let Self::Small(number) = self { Some(number) } else { None }
    }

    #[inline]
    pub fn saturated(self) -> i64 {
        match self {
            Self::Small(number) => number,
            Self::Big(number) if *number < IBig::ZERO => i64::MIN,
            Self::Big(_) => i64::MAX,
        }
    }
}

impl Value {
    /// The number, if this is an `int`, a `bool` or an instance of a subclass.
    #[inline(always)]
    pub fn as_int(&self) -> Option<Integer<'_>> {
        if let Some(number) = self.as_small_int() {
            return Some(Integer::Small(number));
        }
        match self.downcast::<Int>() {
            Some(number) => Some(i64::try_from(&number.0).map_or(Integer::Big(&number.0), Integer::Small)),
            None => self.as_bool().map(|flag| Integer::Small(flag.into())),
        }
    }

    /// The number, if this is a `float` or an instance of a subclass.
    #[inline(always)]
    pub fn as_float(&self) -> Option<f64> {
        if self.word().is_float() {
            Some(self.word().to_float())
        } else {
            self.downcast::<Float>().map(|number| number.0)
        }
    }
}

impl Vm {
    #[inline(always)]
    pub fn int(&self, number: i64) -> Value {
        #[inline(never)]
        fn wide(vm: &Vm, number: i64) -> Value {
            vm.box_int(number.into())
        }
        Word::int(number).map_or_else(|| wide(self, number), Value::immediate)
    }

    #[inline]
    pub fn big(&self, number: IBig) -> Value {
        if let Some(word) = i64::try_from(&number).ok().and_then(Word::int) {
            return Value::immediate(word);
        }
        self.box_int(number)
    }

    #[inline(always)]
    fn box_int(&self, number: IBig) -> Value {
        type Part = MaybeUninit<usize>;
        /// # Safety
        /// The parts are those of an `IBig` that nothing else owns.
        #[inline(never)]
        unsafe fn assemble(vm: &Vm, first: Part, second: Part, third: Part) -> Value {
            // SAFETY: the caller's promise.
            vm.alloc(Int(unsafe { transmute::<[Part; 3], IBig>([first, second, third]) })).into()
        }
        // Its words have just been stored one by one, and a wider load of them would stall the processor.
        let number = ManuallyDrop::new(number);
        let parts = (&raw const *number).cast::<Part>();
        // SAFETY: this is a move, since every word is copied and the original is forgotten.
        unsafe { assemble(self, parts.read(), parts.add(1).read(), parts.add(2).read()) }
    }

    #[inline(always)]
    pub fn float(&self, number: f64) -> Value {
        Word::float(number).map_or_else(|| self.box_float(number), Value::immediate)
    }

    #[inline(never)]
    fn box_float(&self, number: f64) -> Value {
        self.alloc(Float(number)).into()
    }
}

/// Iterates over a range whose numbers all fit in 63 bits.
#[class("range_iterator", core = RangeIterator)]
#[derive(Trace)]
pub struct RangeIterator {
    next: Cell<i64>,
    step: i64,
    remaining: Cell<u64>,
}

impl RangeIterator {
    pub(crate) const OFFSETS: [usize; 3] =
        [offset_of!(Self, next), offset_of!(Self, step), offset_of!(Self, remaining)];

    /// For numbers of 63 bits, and a step that is not zero.
    pub(crate) fn until(start: i64, stop: i64, step: i64) -> Self {
        let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
        Self { next: start.into(), step, remaining: distance.div_ceil(step.unsigned_abs()).into() }
    }

    /// `None` if some number of the range is too big.
    #[inline]
    pub fn new(start: i64, step: i64, len: u64) -> Option<Self> {
        let last = start.checked_add(step.checked_mul(i64::try_from(len.saturating_sub(1)).ok()?)?)?;
        [start, step, last].into_iter().all(|n| Word::int(n).is_some()).then(|| Self {
            next: start.into(),
            step,
            remaining: len.into(),
        })
    }

    /// The next number, the step, and how many numbers are left.
    pub fn state(&self) -> (i64, i64, u64) {
        (self.next.get(), self.step, self.remaining.get())
    }

    pub fn skip(&self, count: u64) {
        let count = count.min(self.remaining.get());
        self.next.set(self.next.get().wrapping_add(self.step.wrapping_mul(count as i64)));
        self.remaining.set(self.remaining.get() - count);
    }

    #[inline(always)]
    pub fn next(&self) -> Option<Value> {
        self.remaining.set(self.remaining.get().checked_sub(1)?);
        Some(Value::immediate(Word::small_int(self.next.replace(self.next.get().wrapping_add(self.step)))))
    }
}
