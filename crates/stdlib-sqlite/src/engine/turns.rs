//! A recursive lock that threads get in the order in which they ask. Its cells are under the interpreter's lock.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};

use keelback_core::prelude::*;

unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

/// `threading.get_ident()`.
#[inline]
pub fn this_thread() -> usize {
    pthread_self()
}

const NOBODY: usize = 0;
/// The next in the queue has the lock, and has yet to wake.
const NEXT: usize = 1;

#[derive(Default)]
pub struct Turns {
    owner: Cell<usize>,
    depth: Cell<usize>,
    issued: Cell<u64>,
    waiting: Cell<usize>,
    served: (Mutex<u64>, Condvar),
}

impl Turns {
    #[inline]
    pub fn try_take(&self) -> bool {
        let this = this_thread();
        let is_ours = self.owner.get() == NOBODY || self.owner.get() == this;
        if is_ours {
            self.owner.set(this);
            self.depth.update(|depth| depth + 1);
        }
        is_ours
    }

    #[cold]
    pub fn wait(&self, vm: &Vm) {
        // A finaliser that used the database while this thread had a ticket would queue behind it for ever.
        vm.run_deferred();
        if self.try_take() {
            return;
        }
        let (ticket, (served, changed)) = (self.issued.replace(self.issued.get() + 1), &self.served);
        self.waiting.update(|count| count + 1);
        vm.blocking(|| {
            drop(changed.wait_while(served.lock().unwrap_or_else(PoisonError::into_inner), |served| *served <= ticket));
        });
        self.waiting.update(|count| count - 1);
        self.owner.set(this_thread());
        self.depth.set(1);
    }

    #[inline]
    pub fn give_back(&self) {
        self.depth.update(|depth| depth - 1);
        match (self.depth.get(), self.waiting.get()) {
            (0, 0) => self.owner.set(NOBODY),
            (0, _) => self.wake_next(),
            _ => {}
        }
    }

    #[cold]
    fn wake_next(&self) {
        self.owner.set(NEXT);
        *self.served.0.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.served.1.notify_all();
    }
}
