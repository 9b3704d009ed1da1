//! `_queue`: an unbounded queue between threads.

use std::cell::RefCell;
use std::collections::VecDeque;

use keelback_builtins::classes::generic_alias;
use keelback_core::prelude::*;

use crate::clock::{Deadline, Nanoseconds, Rounding};
use crate::thread::Mutex;

/// Raised by `get` when there is no item and it may not wait any longer.
#[class("_queue.Empty", base = exc::Exception, subclassable, weakrefs)]
pub struct Empty;

/// An unbounded first-in, first-out queue. Finalisers and signal handlers may use it too.
#[class("_queue.SimpleQueue", subclassable, weakrefs, methods = [methods])]
#[derive(Default, Trace)]
pub struct SimpleQueue {
    items: RefCell<VecDeque<Value>>,
    /// Released whenever there may be an item, so that taking it is waiting for one.
    #[trace(skip)]
    gate: Mutex,
}

#[methods(SimpleQueue)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, arguments: Args) -> PyResult<Ref<SimpleQueue>> {
        if !arguments.is_empty() && class.is(vm.class::<SimpleQueue>()) {
            let kind = if arguments.positional().is_empty() { "keyword" } else { "positional" };
            return Err(vm.type_error(format!("SimpleQueue() takes no {kind} arguments")));
        }
        vm.alloc_as(class, SimpleQueue::default())
    }

    /// Add an item. It never waits, whatever `block` and `timeout` say.
    #[method("item, block=True, timeout=None")]
    fn put(this: &SimpleQueue, item: Value, _block: bool, _timeout: &Value) {
        put_nowait(this, item);
    }

    /// Add an item.
    #[method("item")]
    fn put_nowait(this: &SimpleQueue, item: Value) {
        this.items.borrow_mut().push_back(item);
        this.gate.release();
    }

    /// Remove and return the oldest item. If `block`, wait for one: `timeout` seconds, or for ever. Else raise Empty.
    #[method("block=True, timeout=None")]
    fn get(vm: &Vm, this: &SimpleQueue, block: bool, timeout: Option<&Value>) -> PyResult {
        let timeout =
            timeout.filter(|_| block).map(|timeout| Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero));
        let deadline = match timeout.transpose()? {
            Some(Nanoseconds(..0)) => return Err(vm.value_error("'timeout' must be a non-negative number")),
            timeout => Deadline::after(timeout),
        };
        while empty(this) && block && (this.gate.try_acquire() || this.gate.acquire(vm, deadline)?) {}
        let item = this.items.borrow_mut().pop_front();
        if !empty(this) {
            this.gate.release();
        }
        item.ok_or_else(|| vm.raise_with::<Empty>(&[]))
    }

    /// Remove and return the oldest item, or raise Empty.
    #[method]
    fn get_nowait(vm: &Vm, this: &SimpleQueue) -> PyResult {
        get(vm, this, false, None)
    }

    /// Tell whether there are no items at this moment.
    #[method]
    fn empty(this: &SimpleQueue) -> bool {
        qsize(this) == 0
    }

    /// Return how many items there are at this moment.
    #[method]
    fn qsize(this: &SimpleQueue) -> usize {
        this.items.borrow().len()
    }

    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        generic_alias(vm, class, item)
    }
}

/// The native part of the `queue` module.
#[module("_queue", classes = [Empty, SimpleQueue])]
pub mod module {}
