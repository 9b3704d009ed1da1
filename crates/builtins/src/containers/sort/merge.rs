//! Timsort with the powersort merge policy, for comparisons that are costly and may fail or contradict themselves.
//!
//! It asks the questions that CPython asks, in the same order, so that even partial orders come out alike.

use keelback_core::PyResult;

/// How many wins in a row make a merge search ahead.
const GALLOP: usize = 7;

struct Run {
    start: usize,
    len: usize,
    /// The depth of the boundary after this run in the ideal merge tree.
    power: u32,
}

struct Merger<T> {
    spare: Vec<T>,
    gallop_after: usize,
}

pub fn sort<T: Copy>(items: &mut [T], less: &impl Fn(T, T) -> PyResult<bool>) -> PyResult<()> {
    let total = items.len();
    let shortest = total.div_ceil(1 << (usize::BITS - total.leading_zeros()).saturating_sub(6));
    let (mut runs, mut merger) = (Vec::<Run>::new(), Merger { spare: Vec::new(), gallop_after: GALLOP });
    let mut start = 0;
    while start < total {
        let sorted = natural_run(&mut items[start..], less)?;
        let len = sorted.max(shortest).min(total - start);
        insert_rest(&mut items[start..start + len], sorted, less)?;
        if len == total {
            return Ok(());
        }
        if let Some(power) = runs.last().map(|last| power(last, len, total)) {
            while let Some(at) = runs.len().checked_sub(2).filter(|&at| runs[at].power > power) {
                merger.merge_runs(items, &mut runs, at, less)?;
            }
            runs.last_mut().into_iter().for_each(|last| last.power = power);
        }
        runs.push(Run { start, len, power: 0 });
        start += len;
    }
    while let Some(at) = runs.len().checked_sub(2) {
        let at = if at > 0 && runs[at - 1].len < runs[at + 1].len { at - 1 } else { at };
        merger.merge_runs(items, &mut runs, at, less)?;
    }
    Ok(())
}

/// The first bit in which the midpoints of a run and the next differ, as fractions of the whole.
fn power(run: &Run, next_len: usize, total: usize) -> u32 {
    let fraction = |doubled: usize| (((doubled as u128) << 63) / total as u128) as u64;
    let middle = 2 * run.start + run.len;
    (fraction(middle) ^ fraction(middle + run.len + next_len)).leading_zeros()
}

/// Puts the longest monotonic stretch at the front in order, and gives its length.
fn natural_run<T: Copy>(items: &mut [T], less: &impl Fn(T, T) -> PyResult<bool>) -> PyResult<usize> {
    let ascend = |items: &[T], mut end: usize| {
        while end < items.len() && !less(items[end], items[end - 1])? {
            end += 1;
        }
        Ok(end)
    };
    let mut end = ascend(items, 1)?;
    if end == items.len() || end > 1 && less(items[0], items[end - 1])? {
        return Ok(end);
    }
    // It descends. Each stretch of equal items is reversed twice, which keeps its order.
    items[..end].reverse();
    let mut equal_from = end;
    end += 1;
    while end < items.len() {
        if less(items[end], items[end - 1])? {
            items[equal_from..end].reverse();
            equal_from = end;
        } else if less(items[end - 1], items[end])? {
            break;
        }
        end += 1;
    }
    items[equal_from..end].reverse();
    items[..end].reverse();
    ascend(items, end)
}

fn insert_rest<T: Copy>(items: &mut [T], sorted: usize, less: &impl Fn(T, T) -> PyResult<bool>) -> PyResult<()> {
    for end in sorted..items.len() {
        let item = items[end];
        let place = bisect(0, end, false, |at| Ok(!less(item, items[at])?))?;
        items.copy_within(place..end, place + 1);
        items[place] = item;
    }
    Ok(())
}

/// The first index in `low..high` that fails `is_before`. A mirrored search rounds the other way.
#[inline]
fn bisect(
    mut low: usize,
    mut high: usize,
    mirrored: bool,
    is_before: impl Fn(usize) -> PyResult<bool>,
) -> PyResult<usize> {
    while low < high {
        let middle = low + (high - low - usize::from(mirrored)) / 2;
        if is_before(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

/// Like `bisect` over `0..len`, and quicker when the answer is near zero.
fn gallop(len: usize, mirrored: bool, is_before: impl Fn(usize) -> PyResult<bool>) -> PyResult<usize> {
    let (mut low, mut probe) = (0, 0);
    while probe < len && is_before(probe)? {
        (low, probe) = (probe + 1, 2 * probe + 1);
    }
    bisect(low, probe.min(len), mirrored, is_before)
}

impl<T: Copy> Merger<T> {
    fn merge_runs(
        &mut self,
        items: &mut [T],
        runs: &mut Vec<Run>,
        at: usize,
        less: &impl Fn(T, T) -> PyResult<bool>,
    ) -> PyResult<()> {
        let second = runs.remove(at + 1);
        let (first, middle, end) = (&mut runs[at], second.start, second.start + second.len);
        // What is already in place at either end is left out.
        let start = first.start + gallop(first.len, false, |nth| Ok(!less(items[middle], items[first.start + nth])?))?;
        first.len += second.len;
        if start == middle {
            return Ok(());
        }
        let end = end - gallop(second.len, true, |nth| Ok(!less(items[end - 1 - nth], items[middle - 1])?))?;
        let (both, left, right) = (&mut items[start..end], middle - start, end - middle);
        if right == 0 {
            return Ok(());
        }
        if left <= right {
            return self.merge(both, left, false, less);
        }
        // Only the shorter run is copied out, so this one is merged from its far end.
        both.reverse();
        self.merge(both, right, true, &|a, b| less(b, a))?;
        both.reverse();
        Ok(())
    }

    /// Merges two runs, of which the second has the least item and the first the greatest.
    fn merge(
        &mut self,
        items: &mut [T],
        middle: usize,
        mirrored: bool,
        less: &impl Fn(T, T) -> PyResult<bool>,
    ) -> PyResult<()> {
        self.spare.clear();
        self.spare.extend_from_slice(&items[..middle]);
        let mut cursor = Cursor { left: &self.spare, right: middle, items };
        cursor.take_right(1);
        'merging: while !cursor.is_settled() {
            let (mut left_wins, mut right_wins) = (0, 0);
            while left_wins.max(right_wins) < self.gallop_after {
                if less(cursor.items[cursor.right], cursor.left[0])? {
                    cursor.take_right(1);
                    (left_wins, right_wins) = (0, right_wins + 1);
                } else {
                    cursor.take_left(1);
                    (left_wins, right_wins) = (left_wins + 1, 0);
                }
                if cursor.is_settled() {
                    break 'merging;
                }
            }
            self.gallop_after += 1;
            loop {
                self.gallop_after = (self.gallop_after - 1).max(1);
                match cursor.leap(mirrored, less)? {
                    None => break 'merging,
                    Some(longest) if longest < GALLOP => break,
                    Some(_) => {}
                }
            }
            self.gallop_after += 1;
        }
        cursor.take_right(cursor.items.len() - cursor.right);
        cursor.take_left(cursor.left.len());
        Ok(())
    }
}

/// A merge under way. The gap before `right` is as long as `left`.
struct Cursor<'a, T> {
    left: &'a [T],
    right: usize,
    items: &'a mut [T],
}

impl<T: Copy> Cursor<'_, T> {
    /// Whether the rest needs no comparisons.
    fn is_settled(&self) -> bool {
        self.left.len() <= 1 || self.right == self.items.len()
    }

    #[inline(always)]
    fn take_left(&mut self, count: usize) {
        self.items[self.right - self.left.len()..][..count].copy_from_slice(&self.left[..count]);
        self.left = &self.left[count..];
    }

    #[inline(always)]
    fn take_right(&mut self, count: usize) {
        self.items.copy_within(self.right..self.right + count, self.right - self.left.len());
        self.right += count;
    }

    /// Takes a stretch from each run, and gives the longer length unless that settled the merge.
    fn leap(&mut self, mirrored: bool, less: &impl Fn(T, T) -> PyResult<bool>) -> PyResult<Option<usize>> {
        let mut longest = 0;
        for is_left in [!mirrored, mirrored] {
            let (left, right) = (self.left, &self.items[self.right..]);
            let count = match is_left {
                true => gallop(left.len(), mirrored, |nth| Ok(!less(right[0], left[nth])?))?,
                false => gallop(right.len(), mirrored, |nth| less(right[nth], left[0]))?,
            };
            // The item that ended the stretch comes next.
            for (is_left, count) in [(is_left, count), (!is_left, 1)] {
                if is_left {
                    self.take_left(count)
                } else {
                    self.take_right(count)
                }
                if self.is_settled() {
                    return Ok(None);
                }
            }
            longest = longest.max(count);
        }
        Ok(Some(longest))
    }
}
