//! A host's value inside a Python object.

use std::cell::{Ref as Borrowed, RefCell, RefMut};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use keelback_core::native::{ModuleDef, TypeDef, receiver};
use keelback_core::{NativeType, Payload, PyResult, Raised, Ref, Value, Vm};

use super::shared::Shared;
use super::trace::Visitor;
use crate::{Object, Result, Trace};

/// A Rust type that is a Python class. [`class`](crate::class) implements it.
///
/// # Safety
/// Only that macro can.
pub unsafe trait HostClass: Trace + Send + Sized + 'static {
    #[doc(hidden)]
    fn definition() -> &'static TypeDef;
}

/// A Python module that is written in Rust. [`module`](crate::module) makes one.
pub struct HostModule(pub(super) ModuleDef);

/// The payload of a host's class. It is empty from `__new__` until `__init__`.
pub struct Hosted<T> {
    vm: *const Vm,
    contents: RefCell<Option<Box<T>>>,
}

impl<T> Hosted<T> {
    pub(super) fn new(vm: &Vm, value: Option<T>) -> Self {
        Self { vm, contents: RefCell::new(value.map(Box::new)) }
    }

    fn vm(&self) -> &Vm {
        // SAFETY: an interpreter outlives its objects, and never moves.
        unsafe { &*self.vm }
    }
}

impl<T: HostClass> Hosted<T> {
    #[inline(always)]
    pub(super) fn borrow(&self, vm: &Vm) -> PyResult<Borrowed<'_, T>> {
        let contents = self.contents.try_borrow().map_err(|_| in_use(vm, T::definition()))?;
        Borrowed::filter_map(contents, Option::as_deref).map_err(|_| uninitialised(vm, T::definition()))
    }

    #[inline(always)]
    pub(super) fn borrow_mut(&self, vm: &Vm) -> PyResult<RefMut<'_, T>> {
        let contents = self.contents.try_borrow_mut().map_err(|_| in_use(vm, T::definition()))?;
        RefMut::filter_map(contents, Option::as_deref_mut).map_err(|_| uninitialised(vm, T::definition()))
    }

    pub(super) fn fill(&self, vm: &Vm, value: T) -> PyResult<()> {
        let old = self.contents.try_borrow_mut().map_err(|_| in_use(vm, T::definition()))?.replace(Box::new(value));
        drop(old);
        Ok(())
    }

    /// While a method has the value, the object is in use, so nothing that it holds can be garbage.
    fn for_each_handle(&self, mut visit: impl FnMut(&mut Object)) {
        if let Ok(mut contents) = self.contents.try_borrow_mut() {
            contents.visit(&mut Visitor(&mut visit));
        }
    }
}

#[cold]
fn in_use(vm: &Vm, class: &TypeDef) -> Raised {
    vm.runtime_error(format!("the {} object is in use by another of its methods", class.short_name()))
}

#[cold]
fn uninitialised(vm: &Vm, class: &TypeDef) -> Raised {
    vm.runtime_error(format!("{}.__init__() has not been called", class.short_name()))
}

impl<T: HostClass> NativeType for Hosted<T> {
    #[inline(always)]
    fn def() -> &'static TypeDef {
        T::definition()
    }
}

impl<T: HostClass> Payload for Hosted<T> {}

impl<T: HostClass> keelback_core::Trace for Hosted<T> {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut keelback_core::Visitor) {
        self.for_each_handle(|handle| handle.root.value(self.vm()).into_iter().for_each(|value| visitor.visit(value)));
    }

    fn break_cycles(&self) {
        self.for_each_handle(|handle| {
            if handle.root.value(self.vm()).is_some() {
                *handle = Object::new(self.vm(), Value::NONE);
            }
        });
    }
}

impl<T> Drop for Hosted<T> {
    fn drop(&mut self) {
        let contents = self.contents.get_mut().take();
        Shared::of(self.vm()).hushed(|| drop(contents));
    }
}

/// A handle to an instance of a Rust [`class`](crate::class), or of a Python subclass. It is an [`Object`] too.
///
/// ```
/// #[keelback::class]
/// #[derive(keelback::Trace)]
/// struct Basket(Vec<String>);
///
/// #[keelback::methods]
/// impl Basket {
///     #[method]
///     fn add(&mut self, item: String) {
///         self.0.push(item);
///     }
/// }
///
/// let python = keelback::Interpreter::new()?;
/// let basket = python.instance(Basket(Vec::new()))?;
/// python.set("basket", &basket)?;
/// python.exec("basket.add('pear')")?;
/// basket.with_mut(|basket| basket.0.push("fig".into()))?;
/// assert_eq!(basket.with(|basket| basket.0.join(" "))?, "pear fig");
/// # Ok::<(), keelback::Error>(())
/// ```
pub struct Instance<T> {
    pub(super) object: Object,
    class: PhantomData<fn() -> T>,
}

impl<T: HostClass> Instance<T> {
    pub(super) fn new(vm: &Vm, instance: &Ref<Hosted<T>>) -> Self {
        Self { object: Object::new(vm, instance.to_value()), class: PhantomData }
    }

    /// Lends the Rust value. It is a `RuntimeError` if something is changing it.
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> Result<R> {
        self.root.run(|vm, this| Ok(read(&*receiver::<&Hosted<T>>(vm, this)?.borrow(vm)?)))
    }

    /// Lends the Rust value for changing. It is a `RuntimeError` if anything is using it.
    pub fn with_mut<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.root.run(|vm, this| Ok(change(&mut *receiver::<&Hosted<T>>(vm, this)?.borrow_mut(vm)?)))
    }
}

impl<T> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Self { object: self.object.clone(), class: PhantomData }
    }
}

impl<T> Deref for Instance<T> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl<T> From<Instance<T>> for Object {
    fn from(instance: Instance<T>) -> Self {
        instance.object
    }
}

impl<T> fmt::Debug for Instance<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.object.fmt(formatter)
    }
}
