//! A dict's hash table: entries in the order of insertion, and an index from hashes to them.
//!
//! It never compares keys, since that can run Python code. A `Probe` yields the entries that might match.

use std::collections::TryReserveError;

use keelback_meter::refusably;

use crate::heap::out_of_memory;
use crate::objects::vector::room_for;
use crate::value::Word;
use crate::{Ref, Str, Value};

const SMALL: usize = 8;
const FREE: u32 = u32::MAX;
const VACATED: u32 = u32::MAX - 1;
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

#[derive(Clone)]
pub(super) struct Entry {
    /// In a first entry that was removed, the position of the first that was not, so that queues stay fast.
    pub hash: i64,
    /// `None` once the entry is removed.
    pub key: Option<Value>,
    pub value: Value,
}

impl Entry {
    const REMOVED: Self = Self { hash: 0, key: None, value: Value::NONE };
}

#[derive(Clone)]
enum Index {
    /// A byte of each of up to eight hashes, all searched at once. Most dicts need no more.
    Tags(u64),
    /// Open addressing, at most two thirds full.
    Buckets(Box<[u32]>),
}

impl Index {
    #[inline(always)]
    fn link(&mut self, hash: i64, position: usize) {
        match self {
            Self::Tags(tags) => *tags |= tag(hash) << (position * 8),
            Self::Buckets(buckets) => buckets[Probe::find_bucket(hash, buckets, |at| at >= VACATED)] = position as u32,
        }
    }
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

/// A search under way. It means nothing after the index is rebuilt.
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
    /// For a new table. The capacity is only a hint: insertions report a lack of memory.
    #[inline(always)]
    pub fn prepare(&mut self, capacity: usize) {
        if capacity > SMALL {
            drop(self.grow(capacity));
        } else {
            // There was no buffer to free.
            std::mem::forget(std::mem::replace(&mut self.entries, room_for(capacity)));
        }
    }

    /// For a new table: gives it the keys of one that has lost none, with other values.
    #[inline(always)]
    pub fn imitate(&mut self, model: &Self, mut values: impl Iterator<Item = Value>) {
        // There was no buffer to free.
        std::mem::forget(std::mem::replace(&mut self.entries, room_for(model.len())));
        (self.live, self.room) = (model.live, model.live + model.room);
        for entry in &model.entries {
            self.append(entry.hash, entry.key.clone(), values.next().unwrap_or_default());
        }
        self.index = model.index.clone();
    }

    /// Whether this is a small table that can take one more entry, and has no key that could have this hash.
    #[inline(always)]
    pub fn has_room_for_new(&self, hash: i64) -> bool {
        matches!(self.index, Index::Tags(_))
            && self.probe(hash).state == 0
            && self.room > 0
            && self.entries.len() < self.entries.capacity()
    }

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

    /// Changes when the buckets are rebuilt.
    pub fn buckets_address(&self) -> Option<*const [u32]> {
        if let Index::Buckets(buckets) = &self.index { Some(&raw const **buckets) } else { None }
    }

    /// Lets a search that has reached `position` see what was added after it meanwhile.
    pub fn refresh(&self, probe: &mut Probe, hash: i64, position: usize) {
        if let Index::Tags(_) = self.index {
            probe.state = self.probe(hash).state & u64::MAX << 8 << (position * 8);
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
        if self.entries.capacity() == 0 && count <= SMALL.min(self.room as usize) {
            self.entries = room_for(if count > 1 { count } else { 4 });
            return Ok(());
        }
        if count <= self.room as usize {
            let step = if self.entries.is_empty() && count > 1 { count } else { count.max(self.entries.len()).max(4) };
            return refusably(|| self.entries.try_reserve_exact(step.min(self.room as usize)));
        }
        self.rebuild(0, count)
    }

    /// Packs the entries behind `gap` unused ones, with room for `count` more.
    fn rebuild(&mut self, gap: usize, count: usize) -> Result<(), TryReserveError> {
        let needed = (gap + self.len()).saturating_add(count);
        let (mut buckets, mut usable) = (Vec::new(), SMALL);
        if needed > SMALL * 3 / 4 {
            // Positions are 32 bits wide. Beyond that, asking for everything makes the reservation fail.
            let wanted = (self.len() * 3).max(needed.saturating_mul(3).div_ceil(2)).max(16);
            let size = if wanted > 1 << 31 { usize::MAX } else { wanted.next_power_of_two() };
            refusably(|| buckets.try_reserve_exact(size))?;
            buckets.resize(size, FREE);
            usable = size * 2 / 3;
        }
        let expected = needed.max(self.len() * 3 / 2).min(usable);
        refusably(|| self.entries.try_reserve_exact(expected.saturating_sub(self.entries.len())))?;
        if self.len() < self.entries.len() {
            self.entries.retain(|entry| entry.key.is_some());
            self.entries.shrink_to(usable);
        }
        if gap > 0 {
            self.entries.splice(..0, std::iter::repeat_n(Entry::REMOVED, gap));
            self.entries[0].hash = gap as i64;
        }
        self.index = if buckets.is_empty() { Index::Tags(0) } else { Index::Buckets(buckets.into()) };
        let hashes = self.entries.iter().map(|entry| entry.hash).enumerate().skip(gap);
        hashes.for_each(|(position, hash)| self.index.link(hash, position));
        self.room = (usable - self.entries.len()) as u32;
        Ok(())
    }

    pub fn compact_copy(&self) -> Self {
        let mut copy = self.clone();
        if copy.len() < copy.entries.len() * 2 / 3 {
            // Without the memory for this, the copy is merely loose.
            drop(copy.rebuild(0, 0));
        }
        copy
    }

    /// Adds a key that is not there, after `reserve`.
    #[inline(always)]
    pub fn push(&mut self, hash: i64, key: Value, value: Value) {
        self.index.link(hash, self.entries.len());
        self.append(hash, Some(key), value);
        self.live += 1;
    }

    /// The entry is made in its place. `Vec::push` would make it on the stack, and copying it from there stalls.
    #[inline(always)]
    fn append(&mut self, hash: i64, key: Option<Value>, value: Value) {
        self.entries.spare_capacity_mut()[0].write(Entry { hash, key, value });
        // SAFETY: that entry was just written.
        unsafe { self.entries.set_len(self.entries.len() + 1) };
        self.room -= 1;
    }

    /// Adds a name that is not there, whatever memory that takes.
    #[inline(always)]
    pub fn push_name(&mut self, name: Ref<Str>, value: Value) {
        if self.room == 0 || self.entries.len() == self.entries.capacity() {
            keelback_meter::insisting(|| self.grow(1)).unwrap_or_else(|_| out_of_memory());
        }
        self.push(name.hash(), name.into(), value);
    }

    /// The position of the oldest entry, or else the end.
    #[inline(always)]
    pub fn start(&self) -> usize {
        self.entries.first().filter(|first| first.key.is_none()).map_or(0, |first| first.hash as usize)
    }

    #[inline]
    pub fn next_live(&self, position: usize) -> Option<usize> {
        (position.max(self.start())..self.entries.len()).find(|&position| self.entries[position].key.is_some())
    }

    /// Takes a live entry out of its place. Its bucket is left leading to `successor`.
    #[inline(always)]
    fn displace(&mut self, position: usize, successor: u32) -> Entry {
        let was_oldest = position == self.start();
        let entry = std::mem::replace(&mut self.entries[position], Entry::REMOVED);
        match &mut self.index {
            Index::Tags(tags) => {
                *tags &= !(0xff << (position * 8));
                *tags |= if successor == VACATED { 0 } else { tag(entry.hash) << (successor * 8) };
            }
            Index::Buckets(buckets) => {
                buckets[Probe::find_bucket(entry.hash, buckets, |at| at as usize == position)] = successor;
            }
        }
        if was_oldest {
            self.entries[0].hash = self.next_live(position + 1).unwrap_or(self.entries.len()) as i64;
        }
        entry
    }

    #[inline]
    pub fn remove(&mut self, position: usize) -> Option<(Value, Value)> {
        self.entries.get(position)?.key.as_ref()?;
        let entry = self.displace(position, VACATED);
        self.live -= 1;
        Some((entry.key?, entry.value))
    }

    /// How many live entries come before a position.
    fn rank(&self, position: usize) -> usize {
        self.entries[..position].iter().filter(|entry| entry.key.is_some()).count()
    }

    /// Tells whether the live entry had to move.
    #[inline]
    pub fn move_to_back(&mut self, mut position: usize) -> Result<bool, TryReserveError> {
        if self.last() == Some(position) {
            return Ok(false);
        }
        if self.room == 0 {
            position = self.rank(position);
        }
        self.reserve(1)?;
        let Entry { hash, key, value } = self.displace(position, self.entries.len() as u32);
        self.append(hash, key, value);
        Ok(true)
    }

    /// Tells whether the live entry had to move.
    pub fn move_to_front(&mut self, mut position: usize) -> Result<bool, TryReserveError> {
        if position == self.start() {
            return Ok(false);
        }
        if self.start() == 0 {
            let gap = self.len() / 2 + 1;
            position = gap + self.rank(position);
            self.rebuild(gap, 0)?;
        }
        let front = self.start() - 1;
        let entry = self.displace(position, front as u32);
        self.entries[0].hash = front as i64;
        self.entries[front] = entry;
        Ok(true)
    }

    /// The position of the newest entry, after forgetting the removed ones behind it.
    #[inline]
    pub fn last(&mut self) -> Option<usize> {
        while self.entries.pop_if(|entry| entry.key.is_none()).is_some() {}
        self.entries.len().checked_sub(1)
    }
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        let words = |entry: &Entry| [entry.key.as_ref().map_or(Word(0), Value::word), entry.value.word()];
        let entries = std::ptr::from_ref(&self.entries[..]);
        // SAFETY: the vector forgets its entries, and each is released once.
        unsafe {
            self.entries.set_len(0);
            crate::heap::release_pairs_in_order((*entries).iter().map(words));
        }
    }
}
