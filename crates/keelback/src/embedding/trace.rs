//! How the collector sees the handles in a host's types.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use crate::{HostClass, Instance, Module, Object};

/// A type that can show the handles that it owns. [Derive](macro@crate::Trace) it.
///
/// # Safety
/// `visit` shows each handle at most once, shows the same ones each time, and does nothing else.
pub unsafe trait Trace {
    /// Passes the visitor to each field.
    fn visit(&mut self, visitor: &mut Visitor);
}

/// The collector, as [`Trace`](trait@Trace) meets it.
pub struct Visitor<'a>(pub(super) &'a mut dyn FnMut(&mut Object));

macro_rules! traced {
    ($([$($generics:tt)*] $type:ty: |$this:pat_param, $visitor:pat_param| $body:expr;)*) => {$(
        // SAFETY: it owns what it shows, and shows each part once.
        unsafe impl<$($generics)*> Trace for $type {
            #[inline]
            fn visit(&mut self, $visitor: &mut Visitor) {
                let $this = self;
                $body
            }
        }
    )*};
}

fn each<'a, T: Trace + 'a>(items: impl IntoIterator<Item = &'a mut T>, visitor: &mut Visitor) {
    items.into_iter().for_each(|item| item.visit(visitor));
}

traced! {
    [] Object: |this, visitor| (visitor.0)(this);
    [] Module: |this, visitor| this.0.visit(visitor);
    [T: HostClass] Instance<T>: |this, visitor| this.object.visit(visitor);
    [T: Trace] Option<T>: |this, visitor| each(this, visitor);
    [T: Trace] Vec<T>: |this, visitor| each(this, visitor);
    [T: Trace] VecDeque<T>: |this, visitor| each(this, visitor);
    [T: Trace, const N: usize] [T; N]: |this, visitor| each(this, visitor);
    [K, T: Trace, S] HashMap<K, T, S>: |this, visitor| each(this.values_mut(), visitor);
    [K, T: Trace] BTreeMap<K, T>: |this, visitor| each(this.values_mut(), visitor);
    [T: Trace] Box<T>: |this, visitor| T::visit(this, visitor);
    [T: Trace] Cell<T>: |this, visitor| this.get_mut().visit(visitor);
    [T: Trace] RefCell<T>: |this, visitor| this.get_mut().visit(visitor);
    [T: Trace] Mutex<T>: |this, visitor| this.get_mut().unwrap_or_else(PoisonError::into_inner).visit(visitor);
    [A: Trace, B: Trace] (A, B): |(a, b), visitor| { a.visit(visitor); b.visit(visitor) };
    [A: Trace, B: Trace, C: Trace] (A, B, C): |(a, b, c), visitor| { a.visit(visitor); b.visit(visitor); c.visit(visitor) };
    [T, S] HashSet<T, S>: |_, _| {};
    [T] BTreeSet<T>: |_, _| {};
}

macro_rules! leaves {
    ($($type:ty),*) => { traced! { $([] $type: |_, _| {};)* } };
}

leaves!((), bool, char, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, String, &'static str);
leaves!(std::path::PathBuf, std::time::Duration, std::time::Instant, std::time::SystemTime);
