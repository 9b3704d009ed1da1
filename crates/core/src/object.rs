//! An object is a 16-byte header and a payload. `Ref<T>` is a `Value` whose payload is known to be a `T`.
//!
//! An object's payload type never changes, not even when `__class__` is assigned, so downcasts test the shape's
//! layout and never the MRO.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use crate::class::Shape;
use crate::heap::Mark;
use crate::native::{NativeType, Payload};
use crate::value::{Value, Word};

#[repr(C)]
pub(crate) struct Header {
    pub count: Cell<u32>,
    pub mark: Cell<Mark>,
    pub shape: Cell<NonNull<Shape>>,
}

pub(crate) const HEADER_SIZE: usize = size_of::<Header>();
const _: () = assert!(HEADER_SIZE == 16);

impl Header {
    /// # Safety
    /// `payload` lies in an object, and not in a local variable.
    #[inline(always)]
    pub unsafe fn of<T>(payload: &T) -> &Self {
        // SAFETY: the caller's promise.
        unsafe { &*((ptr::from_ref(payload) as usize - HEADER_SIZE) as *const Self) }
    }

    #[inline(always)]
    pub fn retain(&self) {
        let count = self.count.get().wrapping_add(1);
        self.count.set(count);
        if count == 0 {
            // The count no longer tells the truth, so the object can never be freed.
            std::hint::cold_path();
            self.mark.set(self.mark.get().with(Mark::PINNED));
        }
    }

    /// Gives up a reference, and tells whether it was the last.
    #[inline(always)]
    pub fn release(&self) -> bool {
        let count = self.count.get().wrapping_sub(1);
        self.count.set(count);
        count == 0
    }

    #[inline(always)]
    pub fn shape(&self) -> &Shape {
        // SAFETY: a class owns its shapes, and an object keeps its class alive.
        unsafe { self.shape.get().as_ref() }
    }

    #[inline(always)]
    pub fn word(&self) -> Word {
        Word(ptr::from_ref(self) as u64)
    }

    /// The address of whatever lies `offset` bytes into the object.
    #[inline(always)]
    pub fn at<T>(&self, offset: usize) -> *mut T {
        // SAFETY: callers stay within the object's block. Saying so spares them a test for null.
        unsafe {
            let address = (self.word().0 as *mut u8).add(offset);
            std::hint::assert_unchecked(!address.is_null());
            address.cast()
        }
    }

    #[inline(always)]
    pub fn to_value(&self) -> Value {
        self.retain();
        // SAFETY: the reference was just added.
        unsafe { self.word().own() }
    }

    #[inline(always)]
    pub fn payload<T: Payload>(&self) -> Option<&T> {
        // SAFETY: objects of `T`'s layout have a `T` after the header.
        ptr::eq(self.shape().layout, T::def()).then(|| unsafe { &*self.at(HEADER_SIZE) })
    }
}

/// An owned reference to an object whose payload is a `T`. Its class is `T`'s or a subclass.
#[repr(transparent)]
pub struct Ref<T>(Value, PhantomData<T>);

impl<T> Ref<T> {
    /// # Safety
    /// The word is an object with payload `T`, and the caller owns a reference to it.
    #[inline(always)]
    pub(crate) unsafe fn own(word: Word) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { word.own() }, PhantomData)
    }

    /// # Safety
    /// `payload` lies in an object, and not in a local variable.
    #[inline(always)]
    pub(crate) unsafe fn from_payload(payload: &T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Header::of(payload) }.to_value(), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: a `Ref` is always an object, and keeps it alive.
        unsafe { self.0.word().header() }
    }

    #[inline(always)]
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    #[inline(always)]
    pub fn to_value(&self) -> Value {
        self.header().to_value()
    }

    /// Python's `is`.
    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl<T> Clone for Ref<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.to_value(), PhantomData)
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the payload is a `T`, by this type's invariant.
        unsafe { &*self.header().at(HEADER_SIZE) }
    }
}

impl<T> From<Ref<T>> for Value {
    #[inline(always)]
    fn from(object: Ref<T>) -> Self {
        object.0
    }
}

impl<T: std::fmt::Display> std::fmt::Display for Ref<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        T::fmt(self, formatter)
    }
}

impl Value {
    /// Whether this is an object with payload `T`: an instance of `T`'s class or of a subclass.
    #[inline(always)]
    pub fn is_a<T: Payload>(&self) -> bool {
        self.header().is_some_and(|header| ptr::eq(header.shape().layout, T::def()))
    }

    /// Whether this is an object of `T`'s own class. Immediates are not objects.
    #[inline(always)]
    pub fn is_exactly<T: NativeType>(&self) -> bool {
        self.header().and_then(|header| header.shape().native).is_some_and(|native| ptr::eq(native, T::def()))
    }

    #[inline(always)]
    pub fn downcast<T: Payload>(&self) -> Option<&Ref<T>> {
        // SAFETY: `Ref<T>` is a transparent `Value`, and the payload was checked.
        self.is_a::<T>().then(|| unsafe { &*ptr::from_ref(self).cast() })
    }

    /// Like `downcast`, but refuses instances of subclasses, which may override any method.
    #[inline(always)]
    pub fn downcast_exact<T: Payload>(&self) -> Option<&Ref<T>> {
        // SAFETY: as in `downcast`; instances of `T`'s own class have its payload.
        self.is_exactly::<T>().then(|| unsafe { &*ptr::from_ref(self).cast() })
    }

    #[inline(always)]
    pub fn into_ref<T: Payload>(self) -> Result<Ref<T>, Self> {
        if self.is_a::<T>() { Ok(Ref(self, PhantomData)) } else { Err(self) }
    }
}
