//! Substring search. Results are byte offsets.

use memchr::{memchr_iter, memmem, memrchr};

use crate::Text;
use crate::scan::find_byte;

/// Below this size, preparing a vector search costs more than it saves.
const SHORT_HAYSTACK: usize = 64;

#[inline(always)]
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] => find_byte(haystack, byte),
        _ if haystack.len() < SHORT_HAYSTACK => find_in_short(haystack, needle),
        _ => memmem::find(haystack, needle),
    }
}

fn find_in_short(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let (starts, mut at) = (&haystack[..(haystack.len() + 1).checked_sub(needle.len())?], 0);
    loop {
        at += find_byte(&starts[at..], needle[0])?;
        if haystack[at..].iter().zip(needle).all(|(ours, theirs)| ours == theirs) {
            return Some(at);
        }
        at += 1;
    }
}

#[inline]
pub fn rfind(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [byte] => memrchr(byte, haystack),
        _ => memmem::rfind(haystack, needle),
    }
}

/// How many times `needle` occurs without overlapping.
pub fn count<T: Text + ?Sized>(haystack: &T, needle: &T) -> usize {
    match *needle.raw() {
        [] => haystack.count_units() + 1,
        [byte] => memchr_iter(byte, haystack.raw()).count(),
        _ => occurrences(haystack.raw(), needle.raw()).count(),
    }
}

/// Where a non-empty `needle` occurs without overlapping.
#[inline]
pub(super) fn occurrences<'a>(haystack: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> {
    let finder = (needle.len() > 1 && haystack.len() >= SHORT_HAYSTACK).then(|| Box::new(memmem::Finder::new(needle)));
    Occurrences { haystack, needle, finder, from: 0 }
}

struct Occurrences<'a> {
    haystack: &'a [u8],
    needle: &'a [u8],
    finder: Option<Box<memmem::Finder<'a>>>,
    from: usize,
}

impl Iterator for Occurrences<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let rest = &self.haystack[self.from..];
        let distance = match &self.finder {
            Some(finder) => finder.find(rest),
            None => find(rest, self.needle),
        };
        let start = self.from + distance?;
        self.from = start + self.needle.len();
        Some(start)
    }
}
