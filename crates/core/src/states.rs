//! One value of each Rust type that asks for one: the state of native modules.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;

const SHORTCUTS: usize = 256;

/// A type's id is a hash already, so the compiler works out its shortcut.
struct LastWord(u64);

impl Hasher for LastWord {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |word| u64::from_ne_bytes(*word));
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

type Shortcut = Cell<Option<(TypeId, NonNull<()>)>>;

pub(crate) struct States {
    /// Each leads into a box of `all`, under the id beside it.
    shortcuts: Box<[Shortcut; SHORTCUTS]>,
    all: RefCell<HashMap<TypeId, Box<dyn Any>, foldhash::fast::FixedState>>,
}

impl Default for States {
    fn default() -> Self {
        Self { shortcuts: Box::new([const { Cell::new(None) }; SHORTCUTS]), all: RefCell::default() }
    }
}

impl States {
    #[inline(always)]
    pub fn get<T: Default + 'static>(&self) -> &T {
        let (id, mut hash) = (TypeId::of::<T>(), LastWord(0));
        id.hash(&mut hash);
        let shortcut = &self.shortcuts[hash.finish() as usize % SHORTCUTS];
        let state = match shortcut.get() {
            Some((known, state)) if known == id => state,
            _ => self.find(shortcut, id, || Box::new(T::default())),
        };
        // SAFETY: the box under `T`'s id holds a `T`, and stays for as long as `self` does.
        unsafe { state.cast().as_ref() }
    }

    #[cold]
    fn find(&self, shortcut: &Shortcut, id: TypeId, make: fn() -> Box<dyn Any>) -> NonNull<()> {
        let state = NonNull::from(&**self.all.borrow_mut().entry(id).or_insert_with(make)).cast();
        shortcut.set(Some((id, state)));
        state
    }
}
