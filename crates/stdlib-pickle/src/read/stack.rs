//! The reader's stack. A mark fences off what lies under it.

use std::vec::Drain;

use keelback_core::prelude::*;

use crate::UnpicklingError;

pub struct Stack {
    values: Vec<Value>,
    marks: Vec<usize>,
}

impl Default for Stack {
    fn default() -> Self {
        Self { values: Vec::with_capacity(32), marks: Vec::with_capacity(8) }
    }
}

impl Stack {
    #[inline(always)]
    pub fn push(&mut self, value: impl Into<Value>) {
        self.values.push(value.into());
    }

    #[inline(always)]
    pub fn mark(&mut self) {
        self.marks.push(self.values.len());
    }

    /// How many values are above the last mark.
    #[inline(always)]
    fn depth(&self) -> usize {
        self.values.len() - self.marks.last().unwrap_or(&0)
    }

    #[inline(always)]
    fn require(&self, vm: &Vm, count: usize) -> PyResult<()> {
        if count <= self.depth() { Ok(()) } else { Err(self.underflow(vm)) }
    }

    #[cold]
    fn underflow(&self, vm: &Vm) -> Raised {
        vm.raise::<UnpicklingError>(if self.marks.is_empty() {
            "unpickling stack underflow"
        } else {
            "unexpected MARK found"
        })
    }

    #[inline(always)]
    pub fn top(&self, vm: &Vm) -> PyResult<&Value> {
        self.require(vm, 1).map(|()| &self.values[self.values.len() - 1])
    }

    #[inline(always)]
    pub fn pop<const N: usize>(&mut self, vm: &Vm) -> PyResult<[Value; N]> {
        self.require(vm, N)?;
        let mut popped = std::array::from_fn(|_| self.values.pop().unwrap_or_default());
        popped.reverse();
        Ok(popped)
    }

    /// Drops the top value, or the mark if that is on top.
    pub fn discard(&mut self, vm: &Vm) -> PyResult<()> {
        if self.depth() == 0 && self.marks.pop().is_some() { Ok(()) } else { self.pop::<1>(vm).map(drop) }
    }

    /// Removes the last mark, and counts the values above it.
    #[inline]
    pub fn unmark(&mut self, vm: &Vm) -> PyResult<usize> {
        let mark = self.marks.pop().ok_or_else(|| vm.raise::<UnpicklingError>("could not find MARK"))?;
        Ok(self.values.len() - mark)
    }

    #[inline]
    pub fn pop_marked(&mut self, vm: &Vm) -> PyResult<Vec<Value>> {
        let count = self.unmark(vm)?;
        Ok(self.values.drain(self.values.len() - count..).collect())
    }

    /// Takes off `count` values, and gives them with the container under them, which stays.
    #[inline]
    pub fn pop_into(&mut self, vm: &Vm, count: usize) -> PyResult<(Value, Drain<'_, Value>)> {
        self.require(vm, count + 1)?;
        let start = self.values.len() - count;
        Ok((self.values[start - 1].clone(), self.values.drain(start..)))
    }
}
