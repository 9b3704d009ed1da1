//! From a signal's arrival to its Python handler.
//!
//! The C handler only sets a flag, writes to the wake-up descriptor and asks for a poll. Signals belong to the process,
//! so these flags are global; they go to the interpreter that last installed a handler.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::AtomicBool;

use keelback_core::prelude::*;

pub const SIGNAL_COUNT: usize = 65;

static ARRIVED: [AtomicBool; SIGNAL_COUNT] = [const { AtomicBool::new(false) }; SIGNAL_COUNT];

/// The Python handler of each signal.
pub struct Handlers(pub [Field; SIGNAL_COUNT]);

impl Default for Handlers {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Field::default()))
    }
}

/// Runs the Python handlers of the signals that have arrived.
pub fn signals(vm: &Vm) -> PyResult<()> {
    for (number, handler) in vm.state::<Handlers>().0.iter().enumerate() {
        if ARRIVED[number].swap(false, SeqCst) {
            vm.call(&handler.get(), &[number.into_value(vm), vm.current_frame().into_value(vm)])?;
        }
    }
    Ok(())
}
