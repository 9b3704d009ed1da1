//! A set's hash table. It probes and grows exactly as CPython's does, since programs see the order of its buckets.
//!
//! It never compares items, since that can run Python code. An empty table owns no memory and acts as a smallest one.

use std::collections::TryReserveError;

use crate::Value;

const SMALLEST: usize = 8;
const NEIGHBOURS: usize = 9;
/// No value hashes to this, so it can mark a bucket whose item was removed.
const VACATED: i64 = -1;

#[derive(Clone, Default)]
pub(super) struct Bucket {
    pub hash: i64,
    pub item: Option<Value>,
}

impl Bucket {
    #[inline(always)]
    pub fn is_vacated(&self) -> bool {
        self.hash == VACATED
    }
}

/// The endless sequence of buckets in which a hash is sought: runs of neighbours, with jumps between them.
pub(super) struct Probe {
    start: usize,
    offset: usize,
    perturbation: usize,
    mask: usize,
}

impl Probe {
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.start + self.offset
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        if self.offset < NEIGHBOURS && self.start + NEIGHBOURS <= self.mask {
            self.offset += 1;
        } else {
            self.perturbation >>= 5;
            (self.start, self.offset) = ((self.start * 5 + 1).wrapping_add(self.perturbation) & self.mask, 0);
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub buckets: Box<[Bucket]>,
    pub len: usize,
    /// Buckets that hold an item or once did.
    filled: usize,
}

impl Table {
    #[inline(always)]
    fn mask(&self) -> usize {
        self.buckets.len().max(SMALLEST) - 1
    }

    #[inline(always)]
    pub fn probe(&self, hash: i64) -> Probe {
        Probe { start: hash as usize & self.mask(), offset: 0, perturbation: hash as usize, mask: self.mask() }
    }

    /// The first bucket at or after a position that has an item.
    #[inline(always)]
    pub fn next_taken(&self, mut position: usize) -> Option<usize> {
        // Which buckets are taken is unpredictable, so four are tested for each branch.
        while let Some(buckets) = self.buckets.get(position..)?.first_chunk::<4>() {
            let taken = (0..4).fold(0, |bits, index| bits | u32::from(buckets[index].item.is_some()) << index);
            if taken != 0 {
                return Some(position + taken.trailing_zeros() as usize);
            }
            position += 4;
        }
        (position..self.buckets.len()).find(|&position| self.buckets[position].item.is_some())
    }

    /// Puts an item in a bucket that has none.
    #[inline(always)]
    pub fn insert(&mut self, position: usize, hash: i64, item: Value) -> Result<(), TryReserveError> {
        if self.buckets.is_empty() {
            self.buckets = Box::<[Bucket; SMALLEST]>::default();
        }
        let was_vacated = self.buckets[position].is_vacated();
        if !was_vacated && self.filled == self.mask() {
            // Growing has failed before. Searches need one unused bucket to end at.
            self.resize(self.len * 2)?;
            self.insert_distinct(hash, item);
            return Ok(());
        }
        self.buckets[position] = Bucket { hash, item: Some(item) };
        self.len += 1;
        self.filled += usize::from(!was_vacated);
        if !was_vacated && self.filled * 5 >= self.mask() * 3 { self.rebuild() } else { Ok(()) }
    }

    #[inline(always)]
    fn insert_distinct(&mut self, hash: i64, item: Value) {
        let mut probe = self.probe(hash);
        while self.buckets[probe.position()].item.is_some() {
            probe.advance();
        }
        self.buckets[probe.position()] = Bucket { hash, item: Some(item) };
        self.len += 1;
        self.filled += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> Option<Value> {
        let bucket = self.buckets.get_mut(position)?;
        let item = bucket.item.take()?;
        bucket.hash = VACATED;
        self.len -= 1;
        Some(item)
    }

    fn rebuild(&mut self) -> Result<(), TryReserveError> {
        self.resize(self.len * if self.len > 50_000 { 2 } else { 4 })
    }

    /// Rebuilds the table if removals have left it cluttered.
    pub fn tidy(&mut self) -> Result<(), TryReserveError> {
        if self.filled - self.len > self.mask() / 4 { self.rebuild() } else { Ok(()) }
    }

    /// Grows once, ahead of `count` insertions.
    pub fn expect(&mut self, count: usize) -> Result<(), TryReserveError> {
        if (self.filled + count) * 5 >= self.mask() * 3 { self.resize((self.len + count) * 2) } else { Ok(()) }
    }

    /// Moves the items to the smallest table with more than `least` buckets.
    #[inline(never)]
    fn resize(&mut self, least: usize) -> Result<(), TryReserveError> {
        let (size, mut buckets) = ((least + 1).next_power_of_two().max(SMALLEST), Vec::new());
        buckets.try_reserve_exact(size)?;
        buckets.resize_with(size, Bucket::default);
        let old = std::mem::replace(self, Self { buckets: buckets.into(), len: 0, filled: 0 });
        for bucket in old.buckets {
            if let Some(item) = bucket.item {
                self.insert_distinct(bucket.hash, item);
            }
        }
        Ok(())
    }

    /// Whether no item has been here since the last resizing.
    pub fn is_unused(&self) -> bool {
        self.filled == 0
    }

    /// Fills an unused table that expects this many items.
    pub fn copy_from(&mut self, other: &Self) {
        if self.mask() == other.mask() && other.filled == other.len {
            *self = Self { buckets: other.buckets.clone(), ..*other };
            return;
        }
        if self.buckets.is_empty() {
            self.buckets = Box::<[Bucket; SMALLEST]>::default();
        }
        for bucket in &other.buckets {
            if let Some(item) = &bucket.item {
                self.insert_distinct(bucket.hash, item.clone());
            }
        }
    }
}
