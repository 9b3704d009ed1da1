//! Weak references. An object lists the ones that point to it, and clears them before it is freed.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::class::Flags;
use crate::object::Header;
use crate::{Class, Field, NativeType, PyResult, Ref, Trace, Value, Vm, class};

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
    /// The weak references to this object in CPython's order: the shared one, the shared proxy, then newest first.
    pub fn weak_references(&self) -> Vec<Ref<WeakRef>> {
        let mut links = self.header().map_or_else(Vec::new, |object| references_to(object).collect());
        links.reverse();
        links.sort_by_key(|link| match link.header().shape().native {
            Some(native) if !link.callback.is_set() => u8::from(!ptr::eq(native, WeakRef::def())),
            _ => 2,
        });
        links
    }
}

/// Oldest first.
fn references_to(object: &Header) -> impl Iterator<Item = Ref<WeakRef>> {
    let extra = object.shape().extra(object);
    // SAFETY: a weak reference leaves the list before it is freed.
    (0..).map_while(move |index| extra?.weak.borrow().get(index).map(|&link| unsafe { Ref::from_payload(&*link) }))
}

impl Vm {
    /// A weak reference or proxy of `class`. Those of native classes are shared, unless they have callbacks.
    pub fn weak_reference_as(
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
        if callback.is_none()
            && !class.is_heap()
            && let Some(shared) =
                references_to(object).find(|link| !link.callback.is_set() && link.header().shape().class().is(class))
        {
            return Ok(shared);
        }
        let link = self
            .alloc_as(class, WeakRef { referent: Cell::new(None), callback: callback.into(), hash: Cell::new(None) })?;
        link.referent.set(Some(object.into()));
        extra.weak.borrow_mut().push(&raw const *link);
        Ok(link)
    }

    /// `weakref.ref(referent)`.
    pub fn weak_reference(&self, referent: &Value) -> PyResult<Ref<WeakRef>> {
        self.weak_reference_as(self.class::<WeakRef>(), referent, None)
    }
}

/// Clears every weak reference to an object, and gives them newest first, which is the order of their callbacks.
pub(super) fn clear(object: &Header) -> Vec<Ref<WeakRef>> {
    let mut cleared: Vec<_> = references_to(object).collect();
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
