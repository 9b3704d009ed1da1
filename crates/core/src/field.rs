//! A mutable reference inside an object.

use std::cell::UnsafeCell;

use crate::{Ref, Trace, Value, Visitor};

/// Like `Cell`, for references to Python values: reading one clones it, so no borrow can outlive a write.
#[derive(Default)]
#[repr(transparent)]
pub struct Field<T: Reference = Value>(UnsafeCell<T>);

/// What a `Field` can hold: types whose `clone` and `trace` touch nothing else.
pub trait Reference: Clone + Trace + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for Value {}
impl<T> sealed::Sealed for Ref<T> {}
impl<T: Reference> sealed::Sealed for Option<T> {}
impl Reference for Value {}
impl<T> Reference for Ref<T> {}
impl<T: Reference> Reference for Option<T> {}

impl<T: Reference> Field<T> {
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: cloning a reference writes to no field.
        unsafe { self.peek() }.clone()
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        drop(self.replace(value));
    }

    #[inline(always)]
    pub fn replace(&self, value: T) -> T {
        // SAFETY: no borrow of the contents outlives a method call.
        unsafe { self.0.get().replace(value) }
    }

    #[inline(always)]
    pub fn take(&self) -> T
    where
        T: Default,
    {
        self.replace(T::default())
    }

    /// # Safety
    /// The field is not written while the result is in use.
    #[inline(always)]
    pub(crate) unsafe fn peek(&self) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.0.get() }
    }
}

impl<T: Reference> Field<Option<T>> {
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        // SAFETY: the borrow ends at once.
        unsafe { self.peek() }.is_some()
    }
}

impl<T: Reference> From<T> for Field<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Reference> Trace for Field<T> {
    const HOLDS_OBJECTS: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        // SAFETY: visitors write to no field.
        unsafe { self.peek() }.trace(visitor);
    }

    fn break_cycles(&self) {
        let mut cleared = self.get();
        cleared.let_go();
        self.set(cleared);
    }

    fn let_go(&mut self) {
        self.0.get_mut().let_go();
    }
}
