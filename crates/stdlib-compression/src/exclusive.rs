//! State that one thread at a time works on, with the interpreter's lock released.

use std::cell::Cell;
use std::sync::{Mutex, TryLockError};
use std::thread::{self, ThreadId};

use keelback_core::Visitor;
use keelback_core::prelude::*;

pub struct Exclusive<T> {
    state: Box<Mutex<T>>,
    user: Cell<Option<ThreadId>>,
}

impl<T: Send> Exclusive<T> {
    pub fn new(state: T) -> Self {
        Self { state: Box::new(Mutex::new(state)), user: Cell::new(None) }
    }

    /// Waits for other threads to finish. A signal handler or finaliser that interrupts `work` cannot have the state.
    pub fn with<R>(&self, vm: &Vm, work: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        let (state, this_thread) = (&*self.state, Some(thread::current().id()));
        let mut guard = loop {
            match state.try_lock() {
                Ok(guard) => break guard,
                Err(TryLockError::WouldBlock) if self.user.get() != this_thread => vm.blocking(|| drop(state.lock())),
                Err(_) => return Err(vm.runtime_error("reentrant call inside a compression object")),
            }
        };
        self.user.set(this_thread);
        let result = work(&mut guard);
        self.user.set(None);
        result
    }
}

/// What can be sent to another thread holds no objects.
impl<T: Send> Trace for Exclusive<T> {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}
