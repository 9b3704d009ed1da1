//! Weak references. An object lists the ones that point to it, and clears them before it is freed.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::class::Flags;
use crate::object::Header;
use crate::{Class, Field, PyResult, Ref, Trace, Value, Vm, class};

/// Proxies have this payload too.
#[class("weakref.ReferenceType", subclassable)]
#[derive(Trace)]
pub struct WeakRef {
    #[trace(skip)]
    referent: Cell<Option<NonNull<Header>>>,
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

    pub(super) fn unlink(&self) {
        if let Some(extra) = self.target().and_then(|object| object.shape().extra(object)) {
            let mut list = extra.weak.borrow_mut();
            if let Some(position) = list.iter().rposition(|&link| ptr::eq(link, self)) {
                list.remove(position);
            }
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
    /// The weak references to this object, oldest first.
    pub fn weak_references(&self) -> Vec<Ref<WeakRef>> {
        self.header().map_or_else(Vec::new, |object| references_to(object, usize::MAX, |_| true))
    }

    /// The weak reference of this very class with no callback, which can be shared.
    pub fn shared_weak_reference(&self, class: &Ref<Class>) -> Option<Ref<WeakRef>> {
        let is_shareable = |link: &Ref<WeakRef>| !link.callback.is_set() && link.header().shape().class().is(class);
        references_to(self.header()?, 1, is_shareable).pop()
    }
}

fn references_to(object: &Header, most: usize, is_wanted: impl FnMut(&Ref<WeakRef>) -> bool) -> Vec<Ref<WeakRef>> {
    let Some(extra) = object.shape().extra(object) else { return Vec::new() };
    // SAFETY: a weak reference leaves the list before it is freed.
    extra.weak.borrow().iter().map(|&link| unsafe { Ref::from_payload(&*link) }).filter(is_wanted).take(most).collect()
}

impl Vm {
    /// A new weak reference or proxy of `class`.
    pub fn new_weak_reference(
        &self,
        class: &Ref<Class>,
        referent: &Value,
        callback: Option<Value>,
    ) -> PyResult<Ref<WeakRef>> {
        let object = referent.header().filter(|object| object.shape().class().flags().contains(Flags::WEAKREFS));
        let Some((object, extra)) = object.and_then(|object| Some((object, object.shape().ensure_extra(object)?)))
        else {
            return Err(
                self.type_error(format!("cannot create weak reference to '{}' object", self.type_name(referent)))
            );
        };
        let link = self
            .alloc_as(class, WeakRef { referent: Cell::new(None), callback: callback.into(), hash: Cell::new(None) })?;
        link.referent.set(Some(object.into()));
        extra.weak.borrow_mut().push(&raw const *link);
        Ok(link)
    }

    /// `weakref.ref(referent)`.
    pub fn weak_reference(&self, referent: &Value) -> PyResult<Ref<WeakRef>> {
        let class = self.class::<WeakRef>();
        referent.shared_weak_reference(class).map_or_else(|| self.new_weak_reference(class, referent, None), Ok)
    }
}

/// Clears every weak reference to an object, and gives them newest first, which is the order of their callbacks.
pub(super) fn clear(object: &Header) -> Vec<Ref<WeakRef>> {
    let mut cleared = references_to(object, usize::MAX, |_| true);
    cleared.reverse();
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
