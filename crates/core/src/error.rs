//! Raising and catching.
//!
//! The exception itself waits in the thread's state, and `Raised` is an empty token for it. That keeps
//! `PyResult<Value>` in one register.

use std::cell::Cell;

use keelback_numeric as numeric;

use crate::{Class, Exception, Field, IntoValue, NativeType, Ref, Termination, Tuple, Value, Vm, exc};

/// Proof that an exception is on its way up. To handle it, use `Vm::catch` or `Vm::take_exception`.
#[derive(Debug)]
#[must_use]
pub struct Raised(pub(crate) ());

pub type PyResult<T = Value> = Result<T, Raised>;

const _: () = assert!(size_of::<PyResult>() == 8);

impl Raised {
    /// Reports the exception through `sys.unraisablehook`. `context` follows the words "Exception ignored".
    pub fn ignore(self, vm: &Vm, context: &str, object: Option<&Value>) {
        (vm.hooks.unraisable)(vm, vm.take_exception().into(), context, object);
    }
}

/// An error from outside the core that stands for a Python exception.
pub trait ToException {
    /// Whether success means that memory was reserved, which a limit must hear of before it is touched.
    const IS_RESERVATION: bool = false;

    fn raise(self, vm: &Vm) -> Raised;
}

pub trait OrRaise<T> {
    fn or_raise(self, vm: &Vm) -> PyResult<T>;
}

impl<T, E: ToException> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self, vm: &Vm) -> PyResult<T> {
        if E::IS_RESERVATION && vm.wants_poll() {
            vm.check_room(0)?;
        }
        self.map_err(|error| error.raise(vm))
    }
}

impl ToException for std::collections::TryReserveError {
    const IS_RESERVATION: bool = true;

    fn raise(self, vm: &Vm) -> Raised {
        vm.memory_error()
    }
}

impl ToException for numeric::Error {
    fn raise(self, vm: &Vm) -> Raised {
        const ERANGE: i32 = 34;
        match self.describe() {
            (_, message) if self == Self::OutOfRange => {
                vm.raise_with::<exc::OverflowError>(&[Value::small(ERANGE), message.into_value(vm)])
            }
            (numeric::Exception::ZeroDivision, message) => vm.raise::<exc::ZeroDivisionError>(message),
            (numeric::Exception::Value, message) => vm.value_error(message),
            (numeric::Exception::Overflow, message) => vm.overflow_error(message),
            (numeric::Exception::Memory, _) => vm.memory_error(),
        }
    }
}

macro_rules! shorthands {
    ($($method:ident: $class:ident),*) => {$(
        #[cold]
        pub fn $method(&self, message: impl IntoValue) -> Raised {
            self.raise::<exc::$class>(message)
        }
    )*};
}

impl Vm {
    shorthands!(
        type_error: TypeError,
        value_error: ValueError,
        index_error: IndexError,
        key_error: KeyError,
        attribute_error: AttributeError,
        overflow_error: OverflowError,
        runtime_error: RuntimeError,
        system_error: SystemError
    );

    /// Under a memory limit, running out of memory is reaching that limit.
    #[cold]
    pub fn memory_error(&self) -> Raised {
        if self.supervision.account.get().is_some() || self.termination().is_some() {
            return self.terminate(Termination::Memory);
        }
        self.raise_exception(self.bare_exception(self.class::<exc::MemoryError>(), self.empty_tuple().clone()))
    }

    /// Raises `E(argument)`, for a class whose `__init__` only keeps its arguments. Others need `raise_with`.
    #[cold]
    pub fn raise<E: NativeType>(&self, argument: impl IntoValue) -> Raised {
        self.raise_plain(self.class::<E>(), argument.into_value(self))
    }

    #[inline(never)]
    fn raise_plain(&self, class: &Ref<Class>, argument: Value) -> Raised {
        self.raise_exception(self.bare_exception(class, self.tuple([argument])))
    }

    /// Calls `E` with `arguments`, and raises the result.
    #[cold]
    pub fn raise_with<E: NativeType>(&self, arguments: &[Value]) -> Raised {
        self.raise_class(self.class::<E>().as_value(), arguments)
    }

    #[cold]
    pub fn raise_class(&self, class: &Value, arguments: &[Value]) -> Raised {
        match self.instantiate_exception(class, arguments) {
            Ok(exception) => self.raise_exception(exception),
            Err(raised) => raised,
        }
    }

    pub fn instantiate_exception(&self, class: &Value, arguments: &[Value]) -> PyResult<Ref<Exception>> {
        self.call(class, arguments)?.into_ref().or_else(|other| {
            let (class, other) = (self.repr(class)?, self.repr(self.type_of(&other).as_value())?);
            Err(self
                .type_error(format!("calling {class} should have returned an instance of BaseException, not {other}")))
        })
    }

    /// An instance of a native exception class, made without calling it.
    pub fn bare_exception(&self, class: &Ref<Class>, arguments: Ref<Tuple>) -> Ref<Exception> {
        self.alloc_with_shape(class.root_shape(), Exception::new(arguments))
    }

    /// Raises an exception, with the one being handled as its context.
    pub fn raise_exception(&self, exception: Ref<Exception>) -> Raised {
        if let Some(Ok(handled)) = self.handled_exception().map(Value::into_ref) {
            exception.chain_to(handled);
        }
        self.restore_exception(exception)
    }

    /// Sends an exception on its way again, unchanged.
    #[inline]
    pub fn restore_exception(&self, exception: Ref<Exception>) -> Raised {
        self.thread.raised.set(Some(exception.into()));
        Raised(())
    }

    /// Handles the exception on its way up, whatever it is.
    pub fn take_exception(&self) -> Ref<Exception> {
        self.thread.raised.take().and_then(|raised| raised.into_ref().ok()).unwrap_or_else(|| {
            let message = "error return without exception set".into_value(self);
            self.bare_exception(self.class::<exc::SystemError>(), self.tuple([message]))
        })
    }

    /// Whether the exception on its way up is an `E`.
    pub fn is_raising<E: NativeType>(&self) -> bool {
        self.thread.raised.get().is_some_and(|raised| self.is_of::<E>(&raised))
    }

    /// Handles an `E`, giving `None`. Other exceptions go on.
    #[inline]
    pub fn catch<E: NativeType, T>(&self, result: PyResult<T>) -> PyResult<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(raised) => self.caught::<E>(raised).map(|_| None),
        }
    }

    /// The exception, if it is an `E`. Other exceptions go on.
    pub fn caught<E: NativeType>(&self, raised: Raised) -> PyResult<Ref<Exception>> {
        if self.is_raising::<E>() { Ok(self.take_exception()) } else { Err(raised) }
    }

    /// Replaces the exception on its way up with the one that `raise` raises, as `raise ... from` would.
    pub fn raise_from(&self, _cause: Raised, raise: impl FnOnce() -> Raised) -> Raised {
        let cause = self.take_exception();
        let _ = raise();
        let effect = self.take_exception();
        effect.context.set(Some(cause.clone()));
        effect.set_cause(Some(cause));
        self.restore_exception(effect)
    }

    /// Adds a note to the exception on its way up.
    pub fn add_note(&self, _: Raised, note: impl IntoValue) -> Raised {
        let exception = self.take_exception();
        match self.call_method(exception.as_value(), crate::name!(self, "add_note"), &[note.into_value(self)]) {
            Ok(_) => self.restore_exception(exception),
            Err(raised) => raised,
        }
    }

    /// `sys.exception()`.
    pub fn handled_exception(&self) -> Option<Value> {
        self.thread.handled.get().or_else(|| self.thread.handled_outside.borrow().iter().rev().find_map(Clone::clone))
    }

    pub fn set_handled_exception(&self, exception: Option<Value>) {
        self.thread.handled.set(exception);
    }
}

impl Exception {
    pub fn new(args: Ref<Tuple>) -> Self {
        let (traceback, context, cause) = (Field::default(), Field::default(), Field::default());
        Self { args: args.into(), traceback, context, cause, suppress_context: Cell::new(false) }
    }

    pub fn set_cause(&self, cause: Option<Ref<Self>>) {
        self.cause.set(cause);
        self.suppress_context.set(true);
    }
}

impl Ref<Exception> {
    /// Sets `__context__`, cutting the chain where it would come back to this exception.
    pub fn chain_to(&self, context: Self) {
        if self.is(&context) {
            return;
        }
        // A program can make a cycle of contexts by hand. A second cursor at half the pace finds it.
        let (mut link, mut trailing, mut steps) = (context.clone(), context.clone(), 0usize);
        while let Some(next) = link.context.get().filter(|next| !next.is(&trailing) || next.is(self)) {
            if next.is(self) {
                link.context.set(None);
                break;
            }
            (link, steps) = (next, steps + 1);
            if steps % 2 == 0 {
                trailing = trailing.context.get().unwrap_or(trailing);
            }
        }
        self.context.set(Some(context));
    }
}
