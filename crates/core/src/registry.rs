//! Per-interpreter storage for things that static descriptions name: interned names and native classes.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const CHUNK: usize = 128;
const CHUNKS: usize = 256;

/// A static's number, given at its first use and the same in every interpreter of the process.
#[derive(Default)]
pub struct Key(AtomicUsize);

impl Key {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[cold]
    fn assign(&self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        if self.0.load(Relaxed) == 0 {
            // Of two racing threads one wins, and both read its number below.
            let _ = self.0.compare_exchange(0, NEXT.fetch_add(1, Relaxed), Relaxed, Relaxed);
        }
        self.0.load(Relaxed)
    }
}

/// Entries never move, so they can be borrowed while others are added.
pub(crate) struct Registry<T>([OnceCell<Box<[OnceCell<T>; CHUNK]>>; CHUNKS]);

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self([const { OnceCell::new() }; CHUNKS])
    }
}

impl<T> Registry<T> {
    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<&T> {
        let number = key.0.load(Relaxed);
        self.0[number / CHUNK % CHUNKS].get()?[number % CHUNK].get()
    }

    pub fn entries(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(OnceCell::get).flat_map(|chunk| chunk.iter().filter_map(OnceCell::get))
    }

    pub fn insert(&self, key: &Key, entry: T) -> &T {
        let number = key.assign();
        let chunk = self.0[number / CHUNK].get_or_init(|| Box::new([const { OnceCell::new() }; CHUNK]));
        chunk[number % CHUNK].get_or_init(|| entry)
    }
}
