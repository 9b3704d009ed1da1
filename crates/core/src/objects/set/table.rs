//! A set's hash table. It probes and grows exactly as CPython's does, since programs see the order of its buckets.
//!
//! It never compares items, since that can run Python code. An empty table owns no memory and acts as a smallest one.

use std::collections::TryReserveError;

use keelback_meter::refusably;

use crate::Value;

const SMALLEST: usize = 8;
const NEIGHBOURS: usize = 9;
const MAPPED: usize = u64::BITS as usize;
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
    /// A bit for each of the first `MAPPED` buckets that has an item, so that small sets are never scanned.
    map: u64,
    /// False while every item has been an immediate. Those need no counting or tracing.
    pub holds_objects: bool,
}

/// A place in a walk over the buckets that have items.
#[derive(Default)]
pub(super) struct Walk {
    /// A bit for each bucket still to come, from `base` up to `end`.
    pending: u64,
    base: usize,
    end: usize,
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        if self.holds_objects {
            self.release_items();
        }
        // SAFETY: forgetting elements is always sound, and these own nothing any more.
        unsafe { Vec::from(std::mem::take(&mut self.buckets)).set_len(0) };
    }
}

#[inline(always)]
fn empty_buckets(count: usize) -> Result<Box<[Bucket]>, TryReserveError> {
    let count = count.max(SMALLEST);
    let mut buckets = Vec::with_capacity(if count <= 1024 { count } else { 0 });
    if count > 1024 {
        refusably(|| buckets.try_reserve_exact(count))?;
    }
    buckets.resize_with(count, Bucket::default);
    Ok(buckets.into())
}

#[inline(always)]
fn bit(position: usize) -> u64 {
    u64::from(position < MAPPED) << (position % MAPPED)
}

impl Table {
    #[inline(never)]
    fn release_items(&mut self) {
        let mut walk = Walk::default();
        while let Some(position) = self.step(&mut walk) {
            self.buckets[position].item = None;
        }
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.buckets.len().max(SMALLEST) - 1
    }

    #[inline(always)]
    pub fn probe(&self, hash: i64) -> Probe {
        Probe { start: hash as usize & self.mask(), offset: 0, perturbation: hash as usize, mask: self.mask() }
    }

    /// The next bucket that had an item when the walk came near it.
    #[inline(always)]
    pub fn step(&self, walk: &mut Walk) -> Option<usize> {
        while walk.pending == 0 {
            walk.base = walk.end;
            (walk.pending, walk.end) = match walk.base {
                0 => (self.map, MAPPED),
                // Which buckets are taken is unpredictable, so several are tested for each branch.
                base => {
                    let buckets = self.buckets.get(base..)?.first_chunk::<16>()?;
                    ((0..16).fold(0, |bits, index| bits | u64::from(buckets[index].item.is_some()) << index), base + 16)
                }
            };
        }
        let offset = walk.pending.trailing_zeros() as usize;
        walk.pending &= walk.pending - 1;
        Some(walk.base + offset)
    }

    /// The first bucket at or after a position that has an item.
    #[inline(always)]
    pub fn next_taken(&self, position: usize) -> Option<usize> {
        if position < MAPPED && self.map >> position != 0 {
            return Some(position + (self.map >> position).trailing_zeros() as usize);
        }
        (position.max(MAPPED)..self.buckets.len()).find(|&position| self.buckets[position].item.is_some())
    }

    #[inline(always)]
    fn occupy(&mut self, position: usize, hash: i64, item: Value) {
        self.holds_objects |= item.word().is_object();
        self.map |= bit(position);
        self.len += 1;
        // The bucket had no item to release.
        std::mem::forget(std::mem::replace(&mut self.buckets[position], Bucket { hash, item: Some(item) }));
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
        self.occupy(position, hash, item);
        self.filled += usize::from(!was_vacated);
        if !was_vacated && self.filled * 5 >= self.mask() * 3 { self.rebuild() } else { Ok(()) }
    }

    #[inline(always)]
    fn free_position(&self, hash: i64) -> usize {
        let mut probe = self.probe(hash);
        while self.buckets[probe.position()].item.is_some() {
            probe.advance();
        }
        probe.position()
    }

    #[inline(always)]
    fn insert_distinct(&mut self, hash: i64, item: Value) {
        self.occupy(self.free_position(hash), hash, item);
        self.filled += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> Option<Value> {
        let bucket = self.buckets.get_mut(position)?;
        let item = bucket.item.take()?;
        bucket.hash = VACATED;
        self.map &= !bit(position);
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
        let buckets = std::mem::replace(&mut self.buckets, empty_buckets((least + 1).next_power_of_two())?);
        let mut old = Self { buckets, len: 0, filled: 0, map: self.map, holds_objects: false };
        let (mut walk, mut map) = (Walk::default(), 0);
        while let Some(position) = old.step(&mut walk) {
            let bucket = std::mem::take(&mut old.buckets[position]);
            let position = self.free_position(bucket.hash);
            map |= bit(position);
            // The bucket had no item to release.
            std::mem::forget(std::mem::replace(&mut self.buckets[position], bucket));
        }
        (self.filled, self.map) = (self.len, map);
        Ok(())
    }

    /// Whether no item has been here since the last resizing.
    pub fn is_unused(&self) -> bool {
        self.filled == 0
    }

    /// Fills an unused table that expects this many items.
    pub fn copy_from(&mut self, other: &Self) {
        if self.buckets.is_empty() {
            self.buckets = Box::<[Bucket; SMALLEST]>::default();
        }
        let (keeps_places, mut walk) = (self.mask() == other.mask() && other.filled == other.len, Walk::default());
        if keeps_places && !other.holds_objects && self.buckets.len() == other.buckets.len() {
            // SAFETY: the tables are alike in size, and neither has an item that is owned.
            unsafe { self.buckets.as_mut_ptr().copy_from_nonoverlapping(other.buckets.as_ptr(), other.buckets.len()) };
            (self.len, self.filled, self.map) = (other.len, other.filled, other.map);
            return;
        }
        while let Some(position) = other.step(&mut walk)
            && let Bucket { hash, item: Some(item) } = other.buckets[position].clone()
        {
            if keeps_places {
                self.occupy(position, hash, item);
                self.filled += 1;
            } else {
                self.insert_distinct(hash, item);
            }
        }
    }
}
