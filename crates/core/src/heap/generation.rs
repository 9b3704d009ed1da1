//! A young generation: its objects in the order of their birth.
//!
//! An object's mark holds its index here, so freeing it leaves a hole in constant time. Holes are squeezed out when the
//! vector fills up.

use std::cell::{Cell, UnsafeCell};
use std::ptr;

use super::{Mark, State};
use crate::object::Header;

#[derive(Default)]
pub(crate) struct Generation {
    objects: UnsafeCell<Vec<*const Header>>,
    live: Cell<usize>,
}

impl Generation {
    /// Runs a step that does not come back into this generation.
    #[inline(always)]
    fn with<R>(&self, step: impl FnOnce(&mut Vec<*const Header>) -> R) -> R {
        // SAFETY: no step in this file reenters, so the borrow is unique.
        step(unsafe { &mut *self.objects.get() })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.live.get()
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.with(|objects| objects.len() != objects.capacity())
    }

    #[inline(always)]
    pub fn add(&self, object: &Header, state: State) {
        self.add_marked(object, object.mark.get(), state);
    }

    /// `add`, for a caller that knows the object's mark.
    #[inline(always)]
    pub fn add_marked(&self, object: &Header, mark: Mark, state: State) {
        if !self.has_room() && !self.make_room(state) {
            return object.mark.set(object.mark.get().moved_to(State::Old, 0));
        }
        // SAFETY: there is room.
        unsafe { self.add_in_room(object, mark, state) };
    }

    /// # Safety
    /// `has_room` holds.
    #[inline(always)]
    pub unsafe fn add_in_room(&self, object: &Header, mark: Mark, state: State) {
        self.with(|objects| {
            let index = objects.len();
            object.mark.set(mark.moved_to(state, index as u32));
            // SAFETY: the caller's promise.
            unsafe {
                objects.as_mut_ptr().add(index).write(object);
                objects.set_len(index + 1);
            }
        });
        self.live.set(self.live.get() + 1);
    }

    /// Fails when an index would no longer fit in a mark.
    #[cold]
    fn make_room(&self, state: State) -> bool {
        self.with(|objects| {
            if self.len() * 2 >= objects.capacity() {
                let more = objects.capacity().max(4096);
                return objects.capacity() + more <= Mark::MAX_NUMBER as usize
                    && objects.try_reserve_exact(more).is_ok();
            }
            objects.retain(|object| !object.is_null());
            for (index, &object) in objects.iter().enumerate() {
                // SAFETY: an object leaves the vector before it is freed.
                let object = unsafe { &*object };
                object.mark.set(object.mark.get().moved_to(state, index as u32));
            }
            true
        })
    }

    /// `mark` belongs to a member of this generation.
    #[inline(always)]
    pub fn remove(&self, mark: Mark) {
        let index = mark.number() as usize;
        self.with(|objects| {
            if index + 1 == objects.len() {
                objects.truncate(index);
            } else if let Some(entry) = objects.get_mut(index) {
                *entry = ptr::null();
            }
        });
        self.live.set(self.live.get() - 1);
    }

    /// Moves every member to `into`. The caller gives each a new mark before anything is freed.
    pub fn drain_into(&self, into: &mut Vec<*const Header>) {
        self.with(|objects| into.extend(objects.drain(..).filter(|object| !object.is_null())));
        self.live.set(0);
    }
}
