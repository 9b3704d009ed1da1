//! How the collector sees the references that an object owns.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use keelback_numeric::IBig;
use rustpython_wtf8::Wtf8Buf;

use crate::object::Header;
use crate::{Ref, Value};

/// Reports each owned reference exactly once. Derive it.
///
/// A reference that goes unreported keeps its cycle alive, which is a leak and nothing worse.
pub trait Trace {
    /// Whether the collector must track objects of this type.
    const HOLDS_OBJECTS: bool;

    fn trace(&self, visitor: &mut Visitor);

    /// Breaks cycles in garbage by dropping the references that can change after construction.
    fn break_cycles(&self) {}

    /// `break_cycles`, for the contents of a `RefCell` or `Field`.
    fn let_go(&mut self) {}
}

pub struct Visitor<'a>(pub(crate) Visit<'a>);

/// The collector's passes are cases, not callbacks, so that tracing a big container makes no calls.
pub(crate) enum Visit<'a> {
    Subtract,
    Rescue(&'a mut Vec<*const Header>),
    List(&'a mut Vec<Value>),
}

impl Visitor<'_> {
    #[inline(always)]
    pub fn visit(&mut self, value: &Value) {
        match (&mut self.0, value.header()) {
            (Visit::Subtract, Some(header)) => header.subtract_internal_reference(),
            (Visit::Rescue(reached), Some(header)) if header.rescue() => reached.push(header),
            (Visit::List(values), _) => values.push(value.clone()),
            _ => {}
        }
    }
}

impl Trace for Value {
    const HOLDS_OBJECTS: bool = true;

    #[inline(always)]
    fn trace(&self, visitor: &mut Visitor) {
        visitor.visit(self);
    }

    fn let_go(&mut self) {
        *self = Self::NONE;
    }
}

impl<T> Trace for Ref<T> {
    const HOLDS_OBJECTS: bool = true;

    #[inline(always)]
    fn trace(&self, visitor: &mut Visitor) {
        visitor.visit(self.as_value());
    }
}

/// Implements `Trace` for a container, given how to iterate over it and how to empty it.
macro_rules! containers {
    ($($container:ty: $items:ident),*) => {$(
        impl<T: Trace> Trace for $container {
            const HOLDS_OBJECTS: bool = T::HOLDS_OBJECTS;

            #[inline]
            fn trace(&self, visitor: &mut Visitor) {
                self.$items().into_iter().for_each(|item| item.trace(visitor));
            }

            fn break_cycles(&self) {
                self.$items().into_iter().for_each(T::break_cycles);
            }

            fn let_go(&mut self) {
                if T::HOLDS_OBJECTS {
                    *self = Self::default();
                }
            }
        }
    )*};
}

containers!(Option<T>: iter, Vec<T>: iter, VecDeque<T>: iter, Box<[T]>: iter, OnceCell<T>: get);

impl<T: Trace> Trace for Box<T> {
    const HOLDS_OBJECTS: bool = T::HOLDS_OBJECTS;

    fn trace(&self, visitor: &mut Visitor) {
        T::trace(self, visitor);
    }

    fn break_cycles(&self) {
        T::break_cycles(self);
    }

    fn let_go(&mut self) {
        T::let_go(self);
    }
}

impl<T: Trace> Trace for RefCell<T> {
    const HOLDS_OBJECTS: bool = T::HOLDS_OBJECTS;

    fn trace(&self, visitor: &mut Visitor) {
        if let Ok(contents) = self.try_borrow() {
            contents.trace(visitor);
        }
    }

    fn break_cycles(&self) {
        if let Ok(mut contents) = self.try_borrow_mut() {
            contents.let_go();
        }
    }

    fn let_go(&mut self) {
        self.get_mut().let_go();
    }
}

impl<A: Trace, B: Trace> Trace for (A, B) {
    const HOLDS_OBJECTS: bool = A::HOLDS_OBJECTS || B::HOLDS_OBJECTS;

    fn trace(&self, visitor: &mut Visitor) {
        self.0.trace(visitor);
        self.1.trace(visitor);
    }
}

impl<T: Copy> Trace for Cell<T> {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}

impl<T: ?Sized> Trace for &'static T {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}

macro_rules! leaves {
    ($($leaf:ty),*) => {$(
        impl Trace for $leaf {
            const HOLDS_OBJECTS: bool = false;

            #[inline(always)]
            fn trace(&self, _: &mut Visitor) {}
        }
    )*};
}

leaves!((), bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f64, String, Wtf8Buf, IBig);
