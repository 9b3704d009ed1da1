//! The unfinished tasks, which `all_tasks` lists and does not keep alive.
//!
//! A weak reference to each would cost more than the rest of making a task, so the roster holds their bare addresses,
//! and a task's entry goes before the task does.

use std::cell::RefCell;
use std::rc::Rc;

use keelback_core::prelude::*;

use crate::future::Future;

#[derive(Default)]
pub struct Roster(Rc<RefCell<Places>>);

#[derive(Default)]
struct Places {
    /// The `id` of each task, or zero.
    ids: Vec<usize>,
    vacant: Vec<usize>,
}

/// A task's place. Only that task's payload owns it.
#[derive(Default, Trace)]
pub struct Entry(#[trace(skip)] RefCell<Option<(Rc<RefCell<Places>>, usize)>>);

impl Roster {
    pub fn add(&self, task: &Ref<Future>) {
        task.task.entry.withdraw();
        let places = &mut *self.0.borrow_mut();
        let index = places.vacant.pop().unwrap_or_else(|| {
            places.ids.push(0);
            places.ids.len() - 1
        });
        places.ids[index] = task.as_value().id();
        task.task.entry.0.replace(Some((self.0.clone(), index)));
    }

    pub fn tasks(&self) -> Vec<Value> {
        // SAFETY: an entry is withdrawn when its task is freed, at the latest, and no Python code runs in between. The
        // reference that is taken over here is never dropped.
        let borrow = |&id| std::mem::ManuallyDrop::new(unsafe { Value::from_id(id) });
        self.0.borrow().ids.iter().filter(|&&id| id != 0).map(|id| Value::clone(&borrow(id))).collect()
    }
}

impl Entry {
    #[inline]
    pub fn withdraw(&self) {
        let Some((places, index)) = self.0.take() else { return };
        let places = &mut *places.borrow_mut();
        places.ids[index] = 0;
        places.vacant.push(index);
        if places.vacant.len() == places.ids.len() {
            places.vacant.clear();
            places.ids.clear();
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.withdraw();
    }
}
