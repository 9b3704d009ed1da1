//! `tee`: iterators that share a chain of blocks of items, each block freed when the slowest has passed it.

use std::cell::{Cell, RefCell};

use keelback_builtins::containers::iterators::self_iterating;
use keelback_core::prelude::*;

const BLOCK_LEN: usize = 57;

/// Items that several tee iterators share.
#[class("itertools._tee_dataobject")]
#[derive(Trace)]
pub struct Block {
    iterator: Value,
    items: RefCell<Vec<Value>>,
    next: Field<Option<Ref<Block>>>,
    is_fetching: Cell<bool>,
}

impl Block {
    fn new(vm: &Vm, iterator: Value) -> Ref<Self> {
        vm.alloc(Self { iterator, items: RefCell::default(), next: Field::default(), is_fetching: Cell::new(false) })
    }

    fn successor(&self, vm: &Vm) -> Ref<Self> {
        let next = self.next.get().unwrap_or_else(|| Self::new(vm, self.iterator.clone()));
        self.next.set(Some(next.clone()));
        next
    }

    fn item(&self, vm: &Vm, index: usize) -> PyResult<Option<Value>> {
        if let Some(item) = self.items.borrow().get(index) {
            return Ok(Some(item.clone()));
        }
        if self.is_fetching.replace(true) {
            return Err(vm.runtime_error("cannot re-enter the tee iterator"));
        }
        let item = vm.next(&self.iterator);
        self.is_fetching.set(false);
        Ok(item?.inspect(|item| self.items.borrow_mut().push(item.clone())))
    }
}

/// An iterator that can be copied.
#[class("itertools._tee", weakrefs, methods = [self_iterating, methods])]
#[derive(Trace)]
pub struct Tee {
    block: Field<Ref<Block>>,
    index: Cell<usize>,
}

impl Clone for Tee {
    fn clone(&self) -> Self {
        Self { block: self.block.get().into(), index: self.index.clone() }
    }
}

impl Tee {
    pub fn over(vm: &Vm, iterable: &Value) -> PyResult<Self> {
        Ok(match vm.iter(iterable)?.into_ref::<Self>() {
            Ok(tee) => Self::clone(&tee),
            Err(iterator) => Self { block: Block::new(vm, iterator).into(), index: Cell::new(0) },
        })
    }
}

#[methods(Tee)]
mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Value, iterable: &Value) -> PyResult<Ref<Tee>> {
        Ok(vm.alloc(Tee::over(vm, iterable)?))
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Tee) -> PyResult<Option<Value>> {
        if this.index.get() >= BLOCK_LEN {
            this.block.set(this.block.get().successor(vm));
            this.index.set(0);
        }
        Ok(this.block.get().item(vm, this.index.get())?.inspect(|_| this.index.set(this.index.get() + 1)))
    }

    /// An independent iterator at the same place.
    #[method]
    fn __copy__(vm: &Vm, this: &Tee) -> Ref<Tee> {
        vm.alloc(this.clone())
    }
}
