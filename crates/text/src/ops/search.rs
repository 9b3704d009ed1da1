//! Substring search. Results are byte offsets.

use memchr::{memchr_iter, memmem, memrchr};

use crate::Text;
use crate::scan::{Lanes, find_byte, marked, same_bytes, scan_each};

/// Below this size, preparing a vector search costs more than it saves.
const SHORT_HAYSTACK: usize = 64;
const WINDOW: usize = 128;

#[inline(always)]
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] => find_byte(haystack, byte),
        _ if haystack.len() < 3 * SHORT_HAYSTACK => find_in_short(haystack, needle),
        _ => memmem::find(haystack, needle),
    }
}

/// It tries eight places at once, by the needle's first and last bytes.
fn find_in_short(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    #[inline(always)]
    fn try_eight(haystack: &[u8], needle: &[u8], base: usize, starts: &[u8], ends: &[u8]) -> Option<usize> {
        let marks = Lanes::of(starts).equal(needle[0]) & Lanes::of(ends).equal(needle[needle.len() - 1]);
        for at in marked(marks).map(|lane| base + lane) {
            if same_bytes(haystack.get(at..at + needle.len())?, needle) {
                return Some(at);
            }
        }
        None
    }
    let ends = haystack.get(needle.len() - 1..)?;
    for (index, (starts, ends)) in haystack.as_chunks::<8>().0.iter().zip(ends.as_chunks::<8>().0).enumerate() {
        if let Some(found) = try_eight(haystack, needle, 8 * index, starts, ends) {
            return Some(found);
        }
    }
    // The last eight places overlap those before them.
    let rest = ends.len().saturating_sub(8);
    try_eight(haystack, needle, rest, &haystack[rest..], &ends[rest..])
}

#[inline]
pub fn rfind(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(haystack.len()),
        [byte] => memrchr(byte, haystack),
        _ => rfind_several(haystack, needle),
    }
}

/// `memmem` has no vector search backwards, so it takes over only if the last byte keeps turning up in vain.
fn rfind_several(mut haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let len = haystack.len();
    for misses in 0.. {
        if misses * needle.len().max(16) > SHORT_HAYSTACK + len - haystack.len() {
            break;
        }
        let end = memrchr(needle[needle.len() - 1], haystack)? + 1;
        let start = end.checked_sub(needle.len())?;
        if same_bytes(&haystack[start..end], needle) {
            return Some(start);
        }
        haystack = &haystack[..end - 1];
    }
    memmem::rfind(haystack, needle)
}

/// How many times `needle` occurs without overlapping.
pub fn count<T: Text + ?Sized>(haystack: &T, needle: &T) -> usize {
    match *needle.raw() {
        [] => haystack.count_units() + 1,
        [byte] => memchr_iter(byte, haystack.raw()).count(),
        _ => {
            let mut count = 0;
            for_each_occurrence(haystack.raw(), needle.raw(), usize::MAX, |_| count += 1);
            count
        }
    }
}

/// Gives `visit` the first `limit` places where a non-empty `needle` occurs without overlapping.
#[inline(always)]
pub(super) fn for_each_occurrence(haystack: &[u8], needle: &[u8], mut limit: usize, mut visit: impl FnMut(usize)) {
    let finder = (needle.len() > 2 && haystack.len() >= SHORT_HAYSTACK).then(|| Box::new(memmem::Finder::new(needle)));
    let (last, mut from) = (needle.len() - 1, 0);
    // A search finds the first of a cluster, and a scan of the window after it finds the others more cheaply.
    while limit > 0 {
        let rest = &haystack[from..];
        let found = match &finder {
            Some(finder) => finder.find(rest),
            None if rest.len() < SHORT_HAYSTACK => Some(0).filter(|_| rest.len() > last),
            None => find(rest, needle),
        };
        let Some(base) = found.map(|distance| from + distance) else { return };
        let width = if finder.is_some() { 1 } else { WINDOW };
        let window = &haystack[base + last..haystack.len().min(base + last + width)];
        scan_each(
            window,
            |lanes| lanes.equal(needle[last]),
            #[inline(always)]
            |offset| {
                let start = base + offset;
                if window[offset] == needle[last]
                    && (last == 0 || start >= from && same_bytes(&haystack[start..=start + last], needle))
                {
                    visit(start);
                    (from, limit) = (start + needle.len(), limit - 1);
                }
                limit > 0
            },
        );
        from = from.max(base + window.len());
    }
}
