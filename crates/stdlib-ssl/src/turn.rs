//! Keeps a second thread out of an operation that lets the interpreter's lock go midway.

use std::cell::Cell;
use std::thread::{self, ThreadId};
use std::time::Duration;

use keelback_core::prelude::*;

#[derive(Default, Trace)]
pub struct Turn(Cell<Option<ThreadId>>);

pub struct Taken<'a>(&'a Turn);

impl Turn {
    /// Threads seldom meet here, so one that has to wait just looks again.
    pub fn take(&self, vm: &Vm) -> PyResult<Taken<'_>> {
        let this = thread::current().id();
        while let Some(holder) = self.0.get() {
            if holder == this {
                return Err(vm.runtime_error("reentrant call inside a TLS operation"));
            }
            vm.blocking(|| thread::sleep(Duration::from_micros(500)));
            vm.poll()?;
        }
        self.0.set(Some(this));
        Ok(Taken(self))
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.0.0.set(None);
    }
}
