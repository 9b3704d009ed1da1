//! The interpreter's side of compiled code. The compiler itself lives above the core, behind [`Compiler`].
//!
//! ```text
//! gate ─ samples ─▶ probed form, which records feedback ─▶ compiler ─▶ unit
//! gate ─ enters ──▶ machine code ─ leaves at a site ─────▶ frames rebuilt in the probed form ─▶ next gate
//! ```
//!
//! This is a contract with one trusted client, which makes machine code: the words and shapes that it is given are
//! borrowed, and hold only until Python code next runs, or for as long as a unit that assumes them is valid.

mod activation;
mod assumptions;
mod exceptions;
mod feedback;
mod gate;
mod layout;
pub mod leaves;
mod operations;
mod oracle;
mod rebuild;
mod unit;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub use activation::{Activation, call_owning, leave, poll, release};
pub(crate) use assumptions::Assumptions;
pub(super) use exceptions::Promise;
pub use exceptions::may_catch;
pub(super) use feedback::record;
pub use feedback::{Failures, Feedback, Kinds, Profile, Seen};
pub use gate::{Crossing, Gate, GateKind, HANDED_BACK};
pub(super) use gate::{call_directly, op_cold_gate, words as gate_words};
pub use layout::{LEFT, Layout};
pub use operations::{Operation, Routed};
pub use oracle::{Attribute, Name, Oracle, ShapeRef};
pub use unit::{Blame, Delivery, FrameOutline, Link, MachineCode, Recipe, Removed, Site, Source, State, Then, Unit};

use super::dispatch::Resume;
pub use super::lower::Step;
use crate::Vm;
pub use crate::value::Word;

pub trait Compiler {
    /// A gate's countdown has run out. Sets it again, and tells whether this crossing is to be sampled.
    fn at_gate(&self, vm: &Vm, crossing: &Crossing) -> bool;

    /// Compiled code has given its frames to the interpreter at this site, which is to blame unless something else
    /// has asked for them. Tells whether to sample what follows.
    fn after_exit(&self, vm: &Vm, unit: &Unit, site: &Site, is_to_blame: bool) -> bool;

    /// Waits until no thread of the compiler's is running.
    fn quiesce(&self);
}

#[derive(Default)]
pub(crate) struct Tier {
    compiler: OnceCell<Box<dyn Compiler>>,
    /// How often a gate is crossed before the compiler hears of it. With zero, code is lowered without gates.
    pub(super) warm_up: Cell<u32>,
    pub(crate) assumptions: Assumptions,
    pub(super) promises: exceptions::Promises,
    /// Whether frames in the probed form gather feedback, as opposed to going back to the fast form at once.
    pub(super) is_sampling: Cell<bool>,
    /// Compiled code is in a native without having said where, so no poll can be served.
    pub(crate) is_in_leaf: Cell<bool>,
    /// Units that nothing enters any more, but that may still be running.
    retired: RefCell<Vec<Rc<Unit>>>,
    /// Where the interpreter goes on, once machine code that a gate entered has returned zero.
    resume: Cell<Option<Resume>>,
}

impl Vm {
    /// Lets code that has not yet run be compiled. Only the first compiler counts.
    pub fn set_compiler(&self, compiler: Box<dyn Compiler>, warm_up: u32) {
        if self.tier.compiler.set(compiler).is_ok() {
            self.tier.warm_up.set(warm_up.max(1));
        }
    }

    /// Ends the compiler's thread, for a system call that wants the process to have only one.
    pub fn quiesce_compiler(&self) {
        self.tier.compiler.get().inspect(|compiler| compiler.quiesce());
    }

    /// Frees the code of the retired units that no thread is running.
    pub fn reclaim_units(&self) {
        let mut retired = self.tier.retired.take();
        if !retired.is_empty() {
            let mut running = Vec::new();
            self.for_each_activation(|activation| running.push(std::ptr::from_ref(activation.unit())));
            retired.retain(|unit| Rc::strong_count(unit) > 1 || running.contains(&Rc::as_ptr(unit)));
            self.tier.retired.borrow_mut().append(&mut retired);
        }
    }
}

impl Tier {
    /// Lets go of every value, for an interpreter that is being dropped.
    pub(crate) fn shut_down(&mut self) {
        self.warm_up.set(0);
        drop((self.compiler.take(), std::mem::take(&mut self.assumptions)));
    }
}
