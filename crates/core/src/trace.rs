//! How the collector sees the references that an object owns.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use keelback_numeric::IBig;
use rustpython_wtf8::Wtf8Buf;

use crate::object::Header;
use crate::value::Word;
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

const BLOCK: usize = 16;

impl Visitor<'_> {
    #[inline(always)]
    pub fn visit(&mut self, value: &Value) {
        self.visit_copies(value, 1);
    }

    #[inline(always)]
    fn visit_copies(&mut self, value: &Value, count: u32) {
        match (&mut self.0, value.header()) {
            (Visit::Subtract, Some(header)) => header.subtract_internal_references(count),
            (Visit::Rescue(reached), Some(header)) if header.rescue() => reached.push(header),
            (Visit::List(values), _) => values.extend(std::iter::repeat_n(value, count as usize).cloned()),
            _ => {}
        }
    }

    #[inline(always)]
    pub(crate) fn visit_all(&mut self, values: &[Value]) {
        if values.len() >= BLOCK && !matches!(self.0, Visit::List(_)) {
            return self.visit_blocks(values);
        }
        values.iter().for_each(|value| self.visit(value));
    }

    /// Long sequences are often all numbers, or filled with one object.
    #[inline(never)]
    fn visit_blocks(&mut self, values: &[Value]) {
        let (blocks, rest) = values.as_chunks::<BLOCK>();
        for block in blocks {
            let words = block.iter().map(|value| value.word().0);
            let (in_all, in_any) = words.fold((u64::MAX, 0), |(all, any), word| (all & word, any | word));
            if in_all == in_any {
                self.visit_copies(&block[0], BLOCK as u32);
            } else if Word(in_all).is_object() {
                block.iter().for_each(|value| self.visit(value));
            }
        }
        rest.iter().for_each(|value| self.visit(value));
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
