//! The clean-up that dropping an object calls for, and when it is safe to do.
//!
//! Connections that share a cache share a mutex of SQLite's, which a thread keeps while its callback waits for the
//! interpreter's lock. So while any session is open, nothing may wait for that mutex with the lock held. A `Drop` cannot
//! release the lock, and leaves its chore to a finaliser, which runs before the next instruction and can.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use keelback_core::prelude::*;
use libsqlite3_sys as ffi;

use super::callbacks::Callbacks;
use super::turns::Turns;
use super::unlocked;

pub enum Chore {
    Reset(*mut ffi::sqlite3_stmt),
    Finalize(*mut ffi::sqlite3_stmt),
    CloseBlob(*mut ffi::sqlite3_blob),
    Close(*mut ffi::sqlite3),
}

/// One database's chores, which can outlast it.
pub struct Chores {
    pub turns: Turns,
    callbacks: Rc<Callbacks>,
    waiting: RefCell<Vec<Chore>>,
}

/// What the databases of an interpreter have in common.
#[derive(Default)]
pub struct Traffic {
    sessions: Cell<usize>,
    backlog: RefCell<Vec<Rc<Chores>>>,
    reminder: Field<Option<Ref<Reminder>>>,
}

/// Dropping it has the backlog seen to.
#[class("sqlite3._Reminder", methods = [reminder])]
#[derive(Trace)]
struct Reminder {
    #[trace(skip)]
    traffic: std::rc::Weak<Traffic>,
}

#[methods(Reminder)]
mod reminder {
    #[slot(del)]
    fn remind(vm: &Vm, this: &Reminder) {
        let Some(traffic) = this.traffic.upgrade() else { return };
        traffic.arm(vm);
        // Whoever has a database's turn sees to its chores on leaving.
        for chores in traffic.backlog.take().into_iter().filter(|chores| chores.turns.try_take()) {
            traffic.begin_session(vm, &chores);
            traffic.end_session(&chores);
        }
    }
}

impl Chores {
    pub fn new(callbacks: Rc<Callbacks>) -> Rc<Self> {
        Rc::new(Self { turns: Turns::default(), callbacks, waiting: RefCell::default() })
    }

    #[inline]
    fn are_done(&self) -> bool {
        self.waiting.borrow().is_empty()
    }

    /// This thread has the turn.
    fn perform(&self, chore: Chore) {
        // SAFETY: whoever asked has let go of the handle, and a database is closed after all its other chores.
        self.callbacks.muted(|| unsafe {
            match chore {
                Chore::Reset(statement) => ffi::sqlite3_reset(statement),
                Chore::Finalize(statement) => ffi::sqlite3_finalize(statement),
                Chore::CloseBlob(blob) => ffi::sqlite3_blob_close(blob),
                Chore::Close(database) => ffi::sqlite3_close(database),
            }
        });
    }
}

impl Traffic {
    #[inline]
    fn arm(self: &Rc<Self>, vm: &Vm) {
        if !self.reminder.is_set() {
            self.reminder.set(Some(vm.alloc(Reminder { traffic: Rc::downgrade(self) })));
        }
    }

    /// The caller has just taken the database's turn.
    #[inline]
    pub fn begin_session(self: &Rc<Self>, vm: &Vm, chores: &Chores) {
        self.sessions.update(|count| count + 1);
        self.arm(vm);
        if !chores.are_done() {
            self.catch_up(vm, chores);
        }
    }

    #[inline]
    pub fn end_session(&self, chores: &Rc<Chores>) {
        self.sessions.update(|count| count - 1);
        chores.turns.give_back();
        if !chores.are_done() {
            self.put_off(chores);
        }
    }

    #[cold]
    fn catch_up(&self, vm: &Vm, chores: &Chores) {
        // No finaliser may find a statement whose reset is no longer listed, and not yet done.
        vm.run_deferred();
        let all = chores.waiting.take();
        // SAFETY: these are calls of SQLite's, and the flag that mutes callbacks goes with the turn.
        unsafe { self.patiently(vm, || all.into_iter().for_each(|chore| chores.perform(chore))) };
    }

    /// Makes a short call of a session's, with the lock released if another session could be in its way.
    ///
    /// # Safety
    /// As for `unlocked`.
    #[inline]
    pub unsafe fn patiently<R>(&self, vm: &Vm, call: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise.
        if self.sessions.get() > 1 { unsafe { unlocked(vm, call) } } else { call() }
    }

    /// Does a chore as soon as possible, with no waiting and no Python code.
    pub fn request(&self, chores: &Rc<Chores>, chore: Chore) {
        if self.sessions.get() == 0 && chores.are_done() && chores.turns.try_take() {
            chores.perform(chore);
            chores.turns.give_back();
        } else {
            chores.waiting.borrow_mut().push(chore);
            self.put_off(chores);
        }
    }

    #[cold]
    fn put_off(&self, chores: &Rc<Chores>) {
        self.backlog.borrow_mut().push(chores.clone());
        self.reminder.take();
    }
}
