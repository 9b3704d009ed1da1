//! Weak references. An object lists the ones that point to it, and clears them before it is freed.
//!
//! The list is in CPython's order, which is also that of callbacks: the shared reference, the shared proxy, then the
//! others, newest first. A weak reference leaves it before it is freed.

use std::cell::Cell;
use std::iter::successors;
use std::ptr::NonNull;

use crate::class::Flags;
use crate::object::Header;
use crate::{Class, Field, PyResult, Ref, Trace, Value, Vm, class};

/// Points into an object's list of weak references.
#[derive(Default)]
pub(crate) struct Link(Cell<Option<NonNull<WeakRef>>>);

impl Link {
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.0.get().is_some()
    }

    fn get(&self) -> Option<Ref<WeakRef>> {
        // SAFETY: what is in a list is alive, and in an object.
        self.0.get().map(|link| unsafe { Ref::from_payload(link.as_ref()) })
    }

    fn set(&self, link: Option<&WeakRef>) {
        self.0.set(link.map(NonNull::from));
    }
}

/// Proxies have this payload too.
#[class("weakref.ReferenceType", subclassable)]
#[derive(Default, Trace)]
pub struct WeakRef {
    #[trace(skip)]
    referent: Cell<Option<NonNull<Header>>>,
    #[trace(skip)]
    previous: Link,
    #[trace(skip)]
    next: Link,
    pub callback: Field<Option<Value>>,
    /// The referent's hash, once known.
    pub hash: Cell<Option<i64>>,
}

impl WeakRef {
    pub(super) fn target(&self) -> Option<&Header> {
        // SAFETY: an object clears its weak references before it is freed.
        self.referent.get().map(|object| unsafe { object.as_ref() })
    }

    #[inline]
    pub fn get(&self) -> Option<Value> {
        self.target().map(Header::to_value)
    }

    /// Joins the list that starts at `first`, after `previous` or else at its head.
    fn link(&self, first: &Link, previous: Option<&Self>) {
        let place = previous.map_or(first, |previous| &previous.next);
        place.get().inspect(|next| next.previous.set(Some(self)));
        self.next.0.set(place.0.replace(Some(self.into())));
        self.previous.set(previous);
    }

    pub(super) fn unlink(&self) {
        if let Some(extra) = self.target().and_then(|object| object.shape().extra(object)) {
            // SAFETY: the neighbours are in the list, so they have not been freed.
            let [previous, next] = [&self.previous, &self.next].map(|it| it.0.take().map(|it| unsafe { it.as_ref() }));
            previous.map_or(&extra.weak, |previous| &previous.next).set(next);
            next.inspect(|next| next.previous.set(previous));
        }
        self.referent.set(None);
    }
}

impl Drop for WeakRef {
    fn drop(&mut self) {
        self.unlink();
    }
}

impl Value {
    pub fn weak_references(&self) -> impl Iterator<Item = Ref<WeakRef>> {
        self.header().into_iter().flat_map(references_to)
    }
}

fn references_to(object: &Header) -> impl Iterator<Item = Ref<WeakRef>> {
    successors(first_reference(object), |link| link.next.get())
}

#[inline(always)]
fn first_reference(object: &Header) -> Option<Ref<WeakRef>> {
    object.shape().extra(object)?.weak.get()
}

impl Vm {
    /// A weak reference or proxy of `class`. Those of native classes are shared, unless they have callbacks.
    #[inline]
    pub fn weak_reference_as(
        &self,
        class: &Ref<Class>,
        referent: &Value,
        callback: Option<Value>,
    ) -> PyResult<Ref<WeakRef>> {
        let is_wanted = |first: &Ref<WeakRef>| first.header().shape().class().is(class) && !first.callback.is_set();
        let first =
            (!class.is_heap() && callback.is_none()).then(|| referent.header().and_then(first_reference)).flatten();
        first.filter(is_wanted).map_or_else(|| self.find_or_link(class, referent, callback), Ok)
    }

    fn find_or_link(&self, class: &Ref<Class>, referent: &Value, callback: Option<Value>) -> PyResult<Ref<WeakRef>> {
        let object = referent.header().filter(|object| object.shape().class().flags().contains(Flags::WEAKREFS));
        let Some((object, extra)) = object.and_then(|object| Some((object, object.shape().ensure_extra(object)?)))
        else {
            return Err(
                self.type_error(format!("cannot create weak reference to '{}' object", self.type_name(referent)))
            );
        };
        let is_shared = |class: &Class, has_callback: bool| !class.is_heap() && !has_callback;
        let (wants_shared, mut previous) = (is_shared(class, callback.is_some()), None);
        let goes_first = wants_shared && class.is(self.class::<WeakRef>());
        for known in references_to(object) {
            let known_class = known.header().shape().class();
            if !is_shared(known_class, known.callback.is_set()) {
                break;
            }
            if wants_shared && known_class.is(class) {
                return Ok(known);
            }
            previous = Some(known).filter(|_| !goes_first);
        }
        let link = self.alloc_as(class, WeakRef::default())?;
        link.callback.set(callback);
        link.referent.set(Some(object.into()));
        link.link(&extra.weak, previous.as_deref());
        Ok(link)
    }

    /// `weakref.ref(referent)`.
    pub fn weak_reference(&self, referent: &Value) -> PyResult<Ref<WeakRef>> {
        self.weak_reference_as(self.class::<WeakRef>(), referent, None)
    }
}

/// Clears every weak reference to an object, and gives them in the order of their callbacks.
pub(super) fn clear(object: &Header) -> Vec<Ref<WeakRef>> {
    let cleared: Vec<_> = references_to(object).collect();
    cleared.iter().for_each(|link| link.unlink());
    cleared
}

pub(super) fn call_back(vm: &Vm, link: &Ref<WeakRef>) {
    if let Some(callback) = link.callback.take()
        && vm.call(&callback, std::slice::from_ref(link.as_value())).is_err()
    {
        let exception = vm.take_exception();
        let callback = vm.repr(&callback).map_or_else(|_| "<object repr() failed>".into(), |text| text.to_string());
        vm.restore_exception(exception).ignore(vm, &format!("while calling weakref callback {callback}"), None);
    }
}

pub(super) fn clear_and_call_back(vm: &Vm, dying: &Value) {
    dying.header().map(clear).into_iter().flatten().for_each(|link| call_back(vm, &link));
}
