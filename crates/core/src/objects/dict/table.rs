//! A dict's hash table: entries in the order of insertion, and an index from hashes to them.
//!
//! It never compares keys, since that can run Python code. A `Probe` yields the entries that might match.

use std::collections::TryReserveError;

use crate::Value;

const SMALL: usize = 8;
const FREE: u32 = u32::MAX;
const VACATED: u32 = u32::MAX - 1;
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

#[derive(Clone)]
pub(super) struct Entry {
    pub hash: i64,
    /// `None` once the entry is removed.
    pub key: Option<Value>,
    pub value: Value,
}

#[derive(Clone)]
enum Index {
    /// A byte of each of up to eight hashes, all searched at once. Most dicts need no more.
    Tags(u64),
    /// Open addressing, at most two thirds full.
    Buckets(Box<[u32]>),
}

#[derive(Clone)]
pub(super) struct Table {
    pub entries: Vec<Entry>,
    index: Index,
    live: u32,
    /// How many more insertions there can be before the index is rebuilt.
    room: u32,
}

impl Default for Table {
    #[inline(always)]
    fn default() -> Self {
        Self { entries: Vec::new(), index: Index::Tags(0), live: 0, room: SMALL as u32 }
    }
}

#[inline(always)]
fn tag(hash: i64) -> u64 {
    (hash ^ hash >> 7) as u64 & 0x7f | 0x80
}

/// A search under way. It means nothing after the table's keys change.
pub(super) struct Probe {
    /// The next bucket, or the tags that match.
    state: u64,
    perturbation: u64,
}

impl Probe {
    #[inline(always)]
    fn next_bucket(&mut self, buckets: &[u32]) -> usize {
        let bucket = self.state as usize & (buckets.len() - 1);
        self.perturbation >>= 5;
        self.state = (bucket as u64 * 5).wrapping_add(self.perturbation + 1);
        bucket
    }

    #[inline(always)]
    fn from_first_bucket(hash: i64) -> Self {
        Self { state: hash as u64, perturbation: hash as u64 }
    }

    #[inline(always)]
    fn find_bucket(hash: i64, buckets: &[u32], is_wanted: impl Fn(u32) -> bool) -> usize {
        let mut probe = Self::from_first_bucket(hash);
        loop {
            let bucket = probe.next_bucket(buckets);
            if is_wanted(buckets[bucket]) {
                return bucket;
            }
        }
    }
}

impl Table {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.live as usize
    }

    pub fn bytes(&self) -> usize {
        let index = if let Index::Buckets(buckets) = &self.index { size_of_val(&**buckets) } else { 0 };
        self.entries.capacity() * size_of::<Entry>() + index
    }

    #[inline(always)]
    pub fn probe(&self, hash: i64) -> Probe {
        match self.index {
            Index::Tags(tags) => {
                let differences = tags ^ tag(hash).wrapping_mul(LOW_BITS);
                Probe { state: differences.wrapping_sub(LOW_BITS) & !differences & LOW_BITS << 7, perturbation: 0 }
            }
            Index::Buckets(_) => Probe::from_first_bucket(hash),
        }
    }

    /// The next entry with this hash, and its key.
    #[inline(always)]
    pub fn next_match(&self, probe: &mut Probe, hash: i64) -> Option<(usize, &Value)> {
        loop {
            let position = match &self.index {
                Index::Tags(_) if probe.state == 0 => return None,
                Index::Tags(_) => {
                    let position = probe.state.trailing_zeros() / 8;
                    probe.state &= probe.state - 1;
                    position
                }
                Index::Buckets(buckets) => buckets.get(probe.next_bucket(buckets)).copied().filter(|&at| at != FREE)?,
            } as usize;
            if let Some(Entry { hash: theirs, key: Some(key), .. }) = self.entries.get(position)
                && *theirs == hash
            {
                return Some((position, key));
            }
        }
    }

    /// Makes sure that `count` insertions need no memory.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize) -> Result<(), TryReserveError> {
        let fits = count <= self.room as usize && count <= self.entries.capacity() - self.entries.len();
        if fits { Ok(()) } else { self.grow(count) }
    }

    #[inline(never)]
    fn grow(&mut self, count: usize) -> Result<(), TryReserveError> {
        if count <= self.room as usize {
            let step = if self.entries.is_empty() && count > 1 { count } else { count.max(self.entries.len()).max(4) };
            return self.entries.try_reserve_exact(step.min(self.room as usize));
        }
        let needed = self.len().saturating_add(count);
        let (mut buckets, mut usable) = (Vec::new(), SMALL);
        if needed > SMALL * 3 / 4 {
            // Positions are 32 bits wide. Beyond that, asking for everything makes the reservation fail.
            let wanted = (self.len() * 3).max(needed.saturating_mul(3).div_ceil(2)).max(16);
            let size = if wanted > 1 << 31 { usize::MAX } else { wanted.next_power_of_two() };
            buckets.try_reserve_exact(size)?;
            buckets.resize(size, FREE);
            usable = size * 2 / 3;
        }
        let expected = needed.max(self.len() * 3 / 2).min(usable);
        self.entries.try_reserve_exact(expected.saturating_sub(self.entries.len()))?;
        self.entries.retain(|entry| entry.key.is_some());
        self.entries.shrink_to(usable);
        self.index = if buckets.is_empty() { Index::Tags(0) } else { Index::Buckets(buckets.into()) };
        (0..self.entries.len()).for_each(|position| self.link(self.entries[position].hash, position));
        self.room = (usable - self.entries.len()) as u32;
        Ok(())
    }

    #[inline(always)]
    fn link(&mut self, hash: i64, position: usize) {
        match &mut self.index {
            Index::Tags(tags) => *tags |= tag(hash) << (position * 8),
            Index::Buckets(buckets) => buckets[Probe::find_bucket(hash, buckets, |at| at >= VACATED)] = position as u32,
        }
    }

    /// Adds a key that is not there, after `reserve`.
    #[inline(always)]
    pub fn push(&mut self, hash: i64, key: Value, value: Value) {
        self.link(hash, self.entries.len());
        self.entries.push(Entry { hash, key: Some(key), value });
        self.live += 1;
        self.room -= 1;
    }

    pub fn remove(&mut self, position: usize) -> Option<(Value, Value)> {
        let entry = self.entries.get_mut(position)?;
        let (hash, removed) = (entry.hash, (entry.key.take()?, std::mem::take(&mut entry.value)));
        self.live -= 1;
        match &mut self.index {
            Index::Tags(tags) => *tags &= !(0xff << (position * 8)),
            Index::Buckets(buckets) => {
                buckets[Probe::find_bucket(hash, buckets, |at| at as usize == position)] = VACATED
            }
        }
        Some(removed)
    }

    /// The position of the newest entry, after forgetting the removed ones behind it.
    pub fn last(&mut self) -> Option<usize> {
        while self.entries.pop_if(|entry| entry.key.is_none()).is_some() {}
        self.entries.len().checked_sub(1)
    }
}
