//! What the adapters that the macros write for a host's functions are made of.

use std::any::Any;
use std::cell::{Ref as Borrowed, RefMut};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use keelback_builtins::text::buffer::Data;
use keelback_core::native::{
    Flags, Key, Layout, Member, Members, ModuleDef, NativeDef, Owner, Shortcuts, SlotDef, SlotFn, Storage, TypeDef,
    receiver,
};
use keelback_core::{OrRaise, PyResult, Raised, Slot, Value, Vm, exc};

use super::class::{HostModule, Hosted};
use super::shared::Shared;
use crate::{Error, FromPython, HostClass, Interpreter, IntoPython, Object};

/// Runs host code for Python. None starts after a limit is reached, and no panic goes further.
#[inline(always)]
pub fn guarded<R>(vm: &Vm, work: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    if let Some(reason) = vm.termination() {
        return Err(vm.terminate(reason));
    }
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(raise_panic(vm, panic)))
}

#[cold]
fn raise_panic(vm: &Vm, panic: Box<dyn Any + Send>) -> Raised {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let message = format!("the host panicked: {}", message.unwrap_or("no message"));
    Shared::of(vm).hushed(|| drop(panic));
    vm.runtime_error(message)
}

#[inline(always)]
pub fn interpreter(vm: &Vm) -> &Interpreter {
    Shared::of(vm).interpreter()
}

#[inline(always)]
pub fn take<T: FromPython>(vm: &Vm, value: &Value) -> PyResult<T> {
    T::from_value(vm, value)
}

#[inline(always)]
pub fn give(vm: &Vm, result: impl IntoPython) -> PyResult {
    result.into_value(vm)
}

#[inline]
pub fn give_next(vm: &Vm, item: Option<impl IntoPython>) -> PyResult {
    item.ok_or_else(|| vm.raise_with::<exc::StopIteration>(&[]))?.into_value(vm)
}

/// `None` for an operand of the wrong type.
#[inline(always)]
pub fn operand<T>(vm: &Vm, converted: PyResult<T>) -> PyResult<Option<T>> {
    vm.catch::<exc::TypeError, _>(converted)
}

#[inline(always)]
pub fn borrow<'a, T: HostClass>(vm: &Vm, this: &'a Value) -> PyResult<Borrowed<'a, T>> {
    receiver::<&Hosted<T>>(vm, this)?.borrow(vm)
}

#[inline(always)]
pub fn borrow_mut<'a, T: HostClass>(vm: &Vm, this: &'a Value) -> PyResult<RefMut<'a, T>> {
    receiver::<&Hosted<T>>(vm, this)?.borrow_mut(vm)
}

/// A type that a parameter can borrow.
#[diagnostic::on_unimplemented(message = "Python cannot lend a `&{Self}`; take it by value")]
pub trait Lend {
    fn lend<'a>(vm: &'a Vm, value: &'a Value) -> PyResult<impl Deref<Target = Self> + 'a>;
}

impl Lend for str {
    #[inline(always)]
    fn lend<'a>(vm: &'a Vm, value: &'a Value) -> PyResult<impl Deref<Target = Self> + 'a> {
        receiver::<&keelback_core::Str>(vm, value)?.to_utf8(vm)
    }
}

impl Lend for [u8] {
    fn lend<'a>(vm: &'a Vm, value: &'a Value) -> PyResult<impl Deref<Target = Self> + 'a> {
        Data::of(vm, value)
    }
}

impl Lend for Object {
    #[inline]
    fn lend<'a>(vm: &'a Vm, value: &'a Value) -> PyResult<impl Deref<Target = Self> + 'a> {
        struct Owned(Object);

        impl Deref for Owned {
            type Target = Object;

            fn deref(&self) -> &Object {
                &self.0
            }
        }

        Ok(Owned(Self::new(vm, value.clone())))
    }
}

impl<T: HostClass> Lend for T {
    #[inline(always)]
    fn lend<'a>(vm: &'a Vm, value: &'a Value) -> PyResult<impl Deref<Target = Self> + 'a> {
        borrow(vm, value)
    }
}

pub fn lend_unless_none<'a, T: Lend + ?Sized + 'a>(
    vm: &'a Vm,
    value: &'a Value,
) -> PyResult<Option<impl Deref<Target = T> + 'a>> {
    value.some().map(|value| T::lend(vm, value)).transpose()
}

/// What `#[new]` may return.
pub trait Constructed<T> {
    fn get(self) -> Result<T, Error>;
}

impl<T: HostClass> Constructed<T> for T {
    fn get(self) -> Result<T, Error> {
        Ok(self)
    }
}

impl<T: HostClass, E: Into<Error>> Constructed<T> for Result<T, E> {
    fn get(self) -> Result<T, Error> {
        self.map_err(Into::into)
    }
}

pub fn initialise<T: HostClass>(vm: &Vm, this: &Value, value: impl Constructed<T>) -> PyResult {
    receiver::<&Hosted<T>>(vm, this)?.fill(vm, value.get().or_raise(vm)?).map(|()| Value::NONE)
}

/// A `__new__` that leaves its arguments to `__init__`, so that subclasses are free to take others.
pub const fn allocator<T: HostClass>() -> Member {
    let new = |vm: &Vm, class: &Value, _: keelback_core::Args| {
        Ok(vm.alloc_as(receiver(vm, class)?, Hosted::<T>::new(vm, None))?.into())
    };
    Member::Slot(SlotDef { slot: Slot::New, function: SlotFn::Call(new, "*args, **kwargs") })
}

pub const OWN_ITERATOR: Member =
    Member::Slot(SlotDef { slot: Slot::Iter, function: SlotFn::Unary(|_, this| Ok(this.clone())) });

pub const UNHASHABLE: Member = Member::Method(NativeDef {
    name: "__hash__",
    doc: "Refuse, since equal objects could hash differently.",
    text_signature: "($self, /)",
    call: |vm, this, _| Err(vm.type_error(format!("unhashable type: '{}'", vm.type_name(this)))),
});

/// Stands in for the constant of the same name that `#[methods]` defines.
pub trait WithoutMembers {
    const PYTHON_MEMBERS: &'static [Member] = &[];
}

impl<T> WithoutMembers for T {}

pub const fn members<T: HostClass>(members: &'static [Member]) -> Members {
    Members { owner: Owner::Class(T::definition), members }
}

pub const fn definition<T: HostClass>(
    name: &'static str,
    doc: &'static str,
    flags: Flags,
    members: &'static [&'static Members],
) -> TypeDef {
    let storage = Storage::Own(Layout::of::<Hosted<T>>());
    TypeDef {
        name,
        doc,
        bases: &[],
        storage,
        flags,
        slots: &[],
        members,
        shortcuts: &Shortcuts::NONE,
        core: None,
        key: Key::new(),
    }
}

pub const fn host_module(definition: ModuleDef) -> HostModule {
    HostModule(definition)
}
