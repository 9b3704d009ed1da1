//! The one calling convention.

use std::marker::PhantomData;

use crate::{Dict, PyResult, Ref, Str, Tuple, Value, Vm};

/// A call's borrowed arguments: the positional values, then one value for each keyword name.
///
/// It is a slice and an optional tuple of distinct names, packed in two words so that it travels in registers. Without
/// names, the words are the slice's own. With them, the count is split over the bits that two addresses leave free.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    first: usize,
    second: usize,
    borrows: PhantomData<&'a [Value]>,
}

const HAS_NAMES: usize = 1 << 63;
const ADDRESS_BITS: u32 = 48;
const ADDRESS: usize = (1 << ADDRESS_BITS) - 1;
const LOW_COUNT_BITS: u32 = 15;
const LOW_COUNT: usize = (1 << LOW_COUNT_BITS) - 1;

impl Default for Args<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn new(values: &'a [Value]) -> Self {
        // SAFETY: no slice of words is that long. Saying so lets tests for names fold away.
        unsafe { std::hint::assert_unchecked(values.len() & HAS_NAMES == 0) };
        Self { first: values.as_ptr() as usize, second: values.len(), borrows: PhantomData }
    }

    /// `names` belong to the last of `values`.
    #[inline(always)]
    pub fn with_names(values: &'a [Value], names: Option<&'a Ref<Tuple>>) -> Self {
        let Some(names) = names.filter(|names| !names.is_empty()) else { return Self::new(values) };
        let (start, names, count) = (values.as_ptr() as usize, std::ptr::from_ref(names) as usize, values.len());
        assert!((start | names) <= ADDRESS && count < 1 << 31, "the arguments do not fit the calling convention");
        let second = HAS_NAMES | (count & LOW_COUNT) << ADDRESS_BITS | names;
        Self { first: count >> LOW_COUNT_BITS << ADDRESS_BITS | start, second, borrows: PhantomData }
    }

    /// Positional and keyword values together.
    #[inline(always)]
    pub fn values(self) -> &'a [Value] {
        let (start, count) = if self.has_keywords() {
            std::hint::cold_path();
            (
                self.first & ADDRESS,
                self.first >> ADDRESS_BITS << LOW_COUNT_BITS | self.second >> ADDRESS_BITS & LOW_COUNT,
            )
        } else {
            (self.first, self.second)
        };
        // SAFETY: this is the slice that was packed.
        unsafe { std::slice::from_raw_parts(start as *const Value, count) }
    }

    #[inline(always)]
    pub fn names(self) -> Option<&'a Ref<Tuple>> {
        // SAFETY: this is the reference that was packed.
        self.has_keywords().then(|| unsafe { &*((self.second & ADDRESS) as *const Ref<Tuple>) })
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.second == 0
    }

    #[inline(always)]
    pub fn has_keywords(self) -> bool {
        self.second & HAS_NAMES != 0
    }

    #[inline(always)]
    pub fn positional(self) -> &'a [Value] {
        self.names().map_or(self.values(), |names| &self.values()[..self.values().len() - names.len()])
    }

    pub fn keywords(self) -> impl Iterator<Item = (&'a Ref<Str>, &'a Value)> + Clone {
        let names = self.names().map_or(&[][..], |names| names.items());
        names
            .iter()
            .zip(&self.values()[self.positional().len()..])
            .filter_map(|(name, value)| Some((name.downcast()?, value)))
    }

    /// Without the first `count` positional arguments, or as many as there are.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self::with_names(&self.values()[count.min(self.positional().len())..], self.names())
    }

    pub fn keywords_dict(self, vm: &Vm) -> Ref<Dict> {
        let dict = vm.new_dict();
        self.keywords().for_each(|(name, value)| dict.set_str(name, value.clone()));
        dict
    }

    /// Raises the error of a function called `name` that takes no keywords.
    #[inline]
    pub fn reject_keywords(self, vm: &Vm, name: &str) -> PyResult<&'a [Value]> {
        if self.has_keywords() {
            Err(vm.type_error(format!("{name}() takes no keyword arguments")))
        } else {
            Ok(self.values())
        }
    }
}

impl<'a> From<&'a [Value]> for Args<'a> {
    #[inline(always)]
    fn from(values: &'a [Value]) -> Self {
        Self::new(values)
    }
}
