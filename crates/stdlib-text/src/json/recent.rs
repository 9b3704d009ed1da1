//! What decoding remembers of earlier objects. Most programs read the same few keys again and again, in the same order.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use keelback_core::objects::DictTemplate;
use keelback_core::prelude::*;
use keelback_text::scan::leading_word;

/// Short keys, which then need not be made and hashed.
pub struct RecentKeys(Box<[Field<Option<Ref<Str>>>]>);

impl Default for RecentKeys {
    fn default() -> Self {
        Self(std::iter::repeat_with(Field::default).take(Self::COUNT).collect())
    }
}

impl RecentKeys {
    const COUNT: usize = 1024;
    pub const LONGEST: usize = 48;

    #[inline(always)]
    pub fn place(&self, text: &[u8]) -> &Field<Option<Ref<Str>>> {
        // Each key waits for this, so it looks only at the ends.
        let ends = leading_word(text) ^ leading_word(&text[text.len().saturating_sub(8)..]).rotate_left(29);
        &self.0[(ends.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Self::COUNT.ilog2())) as usize]
    }
}

/// Sequences of keys that need no escapes, each by its first.
pub struct RecentRecords([Record; Self::COUNT]);

#[derive(Default)]
struct Record {
    keys: RefCell<Option<Rc<DictTemplate>>>,
    misses: Cell<u32>,
}

impl Default for RecentRecords {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Record::default()))
    }
}

impl RecentRecords {
    const COUNT: usize = 128;
    const MOST_KEYS: usize = 128;
    /// Where objects have little in common, a template for each would be wasted.
    const MISSES_FOR_A_CHANGE: u32 = 16;

    #[inline(always)]
    fn place(&self, first: &Str) -> &Record {
        &self.0[first.hash() as usize % Self::COUNT]
    }

    #[inline(always)]
    pub fn beginning_with(&self, first: &Str) -> Option<Rc<DictTemplate>> {
        let keys = self.place(first).keys.borrow();
        keys.as_ref().filter(|keys| keys.name(0).is_some_and(|known| **known == *first)).cloned()
    }

    /// Hears of an object whose keys were not all foreseen.
    #[inline]
    pub fn note(&self, object: &Dict) {
        let names = || object.keys().filter_map(|key| key.into_ref::<Str>().ok());
        let Some(record) = names().next().map(|first| self.place(&first)) else { return };
        record.misses.update(|misses| (misses + 1) % Self::MISSES_FOR_A_CHANGE);
        let is_simple = |name: Ref<Str>| name.is_tame() && name.len() <= RecentKeys::LONGEST;
        if record.misses.get() == 0 && object.len() <= Self::MOST_KEYS && names().all(is_simple) {
            record.keys.replace(Some(Rc::new(DictTemplate::new(names().collect::<Vec<_>>().into_iter()))));
        }
    }
}
