//! The C functions that SQLite calls back. They take the interpreter's lock, and leave the rest to `crate::functions`.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use keelback_core::Door;
use keelback_core::prelude::*;
use libsqlite3_sys::{self as ffi, sqlite3_context, sqlite3_value};

use super::{Session, Sql, bytes, text};
use crate::functions::{self, Failure, Method};
use crate::values::with_sql;

/// A query that only reads looks at the clock after this many of SQLite's instructions, and polls this often.
const CLOCK_PERIOD: i32 = 100_000;
const POLL_PERIOD: Duration = Duration::from_millis(50);

/// The callbacks of which a database has one at most.
#[derive(Clone, Copy)]
enum Hook {
    Authorizer,
    Trace,
    Progress,
}

const HOOKS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    Scalar { is_deterministic: bool },
    Aggregate,
    Window,
}

pub struct Callbacks {
    door: Door,
    /// The hooks, and then the routines and collations. They are here so that the collector can see them.
    pub(super) callables: RefCell<Vec<Option<Value>>>,
    /// What a poll raised, on its way out through SQLite.
    pub(super) interruption: Field<Option<Ref<Exception>>>,
    /// An object is being dropped, so no Python code may run.
    is_muted: Cell<bool>,
    is_active: Cell<bool>,
    /// Stopping the running statement would lose nothing. Only the thread with the session touches this and the next.
    may_poll: Cell<bool>,
    last_poll: Cell<Option<Instant>>,
}

fn with_flag<R>(flag: &Cell<bool>, value: bool, work: impl FnOnce() -> R) -> R {
    let old = flag.replace(value);
    let result = work();
    flag.set(old);
    result
}

impl Callbacks {
    pub(super) fn new(vm: &Vm) -> Rc<Self> {
        let (interruption, is_muted, is_active, may_poll, last_poll) = Default::default();
        Rc::new(Self {
            door: vm.door(),
            callables: vec![None; HOOKS].into(),
            interruption,
            is_muted,
            is_active,
            may_poll,
            last_poll,
        })
    }

    #[inline]
    pub(super) fn muted<R>(&self, work: impl FnOnce() -> R) -> R {
        with_flag(&self.is_muted, true, work)
    }

    /// Marks `work` as Python code that runs in the middle of an operation of SQLite's.
    pub(super) fn active<R>(&self, work: impl FnOnce() -> R) -> R {
        with_flag(&self.is_active, true, work)
    }

    pub(super) fn is_active(&self) -> bool {
        self.is_active.get()
    }

    #[inline]
    pub(super) fn stepping<R>(&self, is_read_only: bool, step: impl FnOnce() -> R) -> R {
        with_flag(&self.may_poll, is_read_only && !self.is_active(), step)
    }

    fn locked<R>(&self, work: impl FnOnce(&Vm) -> R) -> R {
        // SAFETY: the interpreter outlives its databases.
        unsafe { self.door.enter(|vm| self.active(|| with_flag(&self.may_poll, false, || work(vm)))) }
    }

    fn callable(&self, slot: usize) -> Option<Value> {
        self.callables.borrow().get(slot)?.clone().filter(|_| !self.is_muted.get())
    }

    fn call<R>(&self, slot: usize, work: impl FnOnce(&Vm, &Value) -> R) -> Option<R> {
        self.locked(|vm| self.callable(slot).map(|callable| work(vm, &callable)))
    }

    fn set(&self, slot: usize, callable: Option<Value>) {
        if let Some(place) = self.callables.borrow_mut().get_mut(slot) {
            *place = callable;
        }
    }
}

/// The user data of a routine or a collation.
struct Registration {
    callbacks: Rc<Callbacks>,
    slot: usize,
}

/// SQLite calls this while registering, under the interpreter's lock, or while closing, when no callable is left.
unsafe extern "C" fn unregister(data: *mut c_void) {
    // SAFETY: it came from `Session::register`, and SQLite is done with it.
    let registration = unsafe { Box::from_raw(data.cast::<Registration>()) };
    registration.callbacks.set(registration.slot, None);
}

impl Session<'_> {
    fn register(&self, callable: &Value) -> *mut c_void {
        let callbacks = &self.database.callbacks;
        let mut callables = callbacks.callables.borrow_mut();
        let slot =
            (HOOKS..callables.len()).find(|&slot| callables[slot].is_none()).unwrap_or(callables.len().max(HOOKS));
        let len = callables.len().max(slot + 1);
        callables.resize(len, None);
        callables[slot] = Some(callable.clone());
        Box::into_raw(Box::new(Registration { callbacks: callbacks.clone(), slot })).cast()
    }

    /// Defines a function of SQL, or removes it. `callable` makes the object that does the work of an aggregate.
    pub fn define_routine(&self, name: &CStr, arity: i32, kind: Routine, callable: Option<&Value>) -> PyResult<()> {
        let (raw, name, end) = (self.raw(), name.as_ptr(), Some(unregister as _));
        let is_deterministic = kind == Routine::Scalar { is_deterministic: true };
        let flags = ffi::SQLITE_UTF8 | if is_deterministic { ffi::SQLITE_DETERMINISTIC } else { 0 };
        let data = callable.map_or(ptr::null_mut(), |callable| self.register(callable));
        // SAFETY: the functions expect this user data, which SQLite passes to `unregister` even on failure.
        self.check(unsafe {
            let plain = |call, step, last, end| {
                ffi::sqlite3_create_function_v2(raw, name, arity, flags, data, call, step, last, end)
            };
            match kind {
                _ if data.is_null() => plain(None, None, None, None),
                Routine::Scalar { .. } => plain(Some(scalar), None, None, end),
                Routine::Aggregate => plain(None, Some(step), Some(finalize), end),
                Routine::Window => {
                    let (step, last, value, inverse) =
                        (Some(step as _), Some(finalize as _), Some(value as _), Some(inverse as _));
                    ffi::sqlite3_create_window_function(raw, name, arity, flags, data, step, last, value, inverse, end)
                }
            }
        })
    }

    pub fn define_collation(&self, name: &CStr, callable: Option<&Value>) -> PyResult<()> {
        let data = callable.map_or(ptr::null_mut(), |callable| self.register(callable));
        let (compare, end) = callable.map(|_| (collate as _, unregister as _)).unzip();
        // SAFETY: the functions expect this user data. Here SQLite does not release it on failure.
        unsafe {
            let code =
                ffi::sqlite3_create_collation_v2(self.raw(), name.as_ptr(), ffi::SQLITE_UTF8, data, compare, end);
            self.check(code).inspect_err(|_| end.map_or((), |end| end(data)))
        }
    }

    /// The user data of the hooks, which lasts as long as the database.
    fn hook(&self, hook: Hook, callable: Option<&Value>) -> *mut c_void {
        self.database.callbacks.set(hook as usize, callable.cloned());
        Rc::as_ptr(&self.database.callbacks).cast_mut().cast()
    }

    pub fn set_authorizer(&self, callable: Option<&Value>) {
        let data = self.hook(Hook::Authorizer, callable);
        // SAFETY: the function expects this user data.
        unsafe { ffi::sqlite3_set_authorizer(self.raw(), callable.map(|_| authorize as _), data) };
    }

    pub fn set_tracer(&self, callable: Option<&Value>) {
        let data = self.hook(Hook::Trace, callable);
        // SAFETY: the function expects this user data and this event.
        unsafe { ffi::sqlite3_trace_v2(self.raw(), ffi::SQLITE_TRACE_STMT, callable.map(|_| trace as _), data) };
    }

    /// Without a handler of the program's, which polls by running, long queries get one that polls.
    pub fn set_progress_handler(&self, handler: Option<(&Value, i32)>) {
        let data = self.hook(Hook::Progress, handler.map(|(callable, _)| callable));
        let (period, function) = handler.map_or((CLOCK_PERIOD, poll as _), |(_, period)| (period, progress as _));
        // SAFETY: both functions expect this user data.
        unsafe { ffi::sqlite3_progress_handler(self.raw(), period, Some(function), data) };
    }
}

/// Runs one call of a routine, and gives SQLite its result or its failure.
///
/// # Safety
/// The arguments are those that SQLite passed to a function that `define_routine` registered.
unsafe fn serve(context: *mut sqlite3_context, (count, arguments): (i32, *mut *mut sqlite3_value), method: Method) {
    // SAFETY: the caller's promise. An aggregate's state starts as zeros, which is `None`, and `finalize` empties it.
    unsafe {
        let Registration { callbacks, slot } = &*ffi::sqlite3_user_data(context).cast();
        let size = if method == Method::Step { size_of::<Field<Option<Value>>>() as i32 } else { 0 };
        let state = (method != Method::Call).then(|| ffi::sqlite3_aggregate_context(context, size));
        let state = state.and_then(|state| state.cast::<Field<Option<Value>>>().as_ref());
        let arguments = (0..count as usize).map(|index| Sql::read(*arguments.add(index)));
        let reply = |vm: &Vm, result: &Value| {
            let accepted = with_sql(vm, result, |result| {
                set_result(context, result);
                Ok(())
            })?;
            accepted.ok_or_else(|| functions::unreturnable(vm, result))
        };
        let outcome = callbacks.locked(|vm| {
            let outcome = callbacks.callable(*slot).map(|it| functions::run(vm, &it, method, state, arguments, reply));
            state.filter(|_| method == Method::Finalize).inspect(|state| state.set(None));
            outcome
        });
        match outcome {
            None | Some(Ok(())) => {}
            Some(Err(Failure::Memory)) => ffi::sqlite3_result_error_nomem(context),
            Some(Err(Failure::TooBig)) => ffi::sqlite3_result_error_toobig(context),
            Some(Err(Failure::Other(text))) => {
                ffi::sqlite3_result_error(context, text.as_ptr().cast(), text.len() as i32)
            }
        }
    }
}

/// # Safety
/// SQLite is waiting for this call's result.
unsafe fn set_result(context: *mut sqlite3_context, result: Sql) {
    let (copy, utf8) = (ffi::SQLITE_TRANSIENT(), ffi::SQLITE_UTF8 as u8);
    // SAFETY: SQLite copies the bytes.
    unsafe {
        match result {
            Sql::Null => ffi::sqlite3_result_null(context),
            Sql::Integer(number) => ffi::sqlite3_result_int64(context, number),
            Sql::Real(number) => ffi::sqlite3_result_double(context, number),
            Sql::Text(text) => ffi::sqlite3_result_text64(context, text.as_ptr().cast(), text.len() as u64, copy, utf8),
            Sql::Blob(blob) => ffi::sqlite3_result_blob64(context, blob.as_ptr().cast(), blob.len() as u64, copy),
        }
    }
}

macro_rules! entry_points {
    ($($name:ident($($count:ident, $values:ident)?) => $method:ident, $arguments:expr;)*) => {$(
        unsafe extern "C" fn $name(context: *mut sqlite3_context $(, $count: i32, $values: *mut *mut sqlite3_value)?) {
            let arguments = $arguments;
            // SAFETY: only `define_routine` gives this function to SQLite.
            unsafe { serve(context, arguments, Method::$method) };
        }
    )*};
}

entry_points! {
    scalar(count, values) => Call, (count, values);
    step(count, values) => Step, (count, values);
    inverse(count, values) => Inverse, (count, values);
    value() => Value, (0, ptr::null_mut());
    finalize() => Finalize, (0, ptr::null_mut());
}

unsafe extern "C" fn collate(
    data: *mut c_void,
    len: i32,
    left: *const c_void,
    other_len: i32,
    right: *const c_void,
) -> i32 {
    // SAFETY: the data is what `define_collation` gave, and the texts come with their lengths.
    let (Registration { callbacks, slot }, texts) =
        unsafe { (&*data.cast(), [bytes(left, len), bytes(right, other_len)]) };
    callbacks.call(*slot, |vm, callable| functions::collate(vm, callable, texts)).unwrap_or(0)
}

unsafe extern "C" fn authorize(
    data: *mut c_void,
    action: i32,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> i32 {
    // SAFETY: the data is what `hook` gave, and each detail is a C string or null.
    let (callbacks, details) =
        unsafe { (&*data.cast::<Callbacks>(), [first, second, schema, trigger].map(|it| text(it))) };
    let verdict = callbacks.call(Hook::Authorizer as usize, |vm, it| functions::authorize(vm, it, action, details));
    verdict.flatten().unwrap_or(ffi::SQLITE_DENY)
}

unsafe extern "C" fn trace(_: u32, data: *mut c_void, statement: *mut c_void, sql: *mut c_void) -> i32 {
    // SAFETY: the data is what `hook` gave, and the event comes with a statement and its text. The expansion is ours.
    unsafe {
        let expansion = ffi::sqlite3_expanded_sql(statement.cast());
        let (expanded, plain) = (text(expansion), text(sql.cast()).unwrap_or_default());
        (*data.cast::<Callbacks>()).call(Hook::Trace as usize, |vm, it| functions::trace(vm, it, expanded, plain));
        ffi::sqlite3_free(expansion.cast());
    }
    0
}

unsafe extern "C" fn progress(data: *mut c_void) -> i32 {
    // SAFETY: the data is what `hook` gave.
    let callbacks = unsafe { &*data.cast::<Callbacks>() };
    callbacks.call(Hook::Progress as usize, functions::wants_to_stop).unwrap_or(false).into()
}

unsafe extern "C" fn poll(data: *mut c_void) -> i32 {
    // SAFETY: the data is what `hook` gave.
    let callbacks = unsafe { &*data.cast::<Callbacks>() };
    if !callbacks.may_poll.get() || callbacks.last_poll.get().is_some_and(|last| last.elapsed() < POLL_PERIOD) {
        return 0;
    }
    let is_stopped =
        callbacks.locked(|vm| vm.poll().map_err(|_| callbacks.interruption.set(Some(vm.take_exception()))).is_err());
    callbacks.last_poll.set(Some(Instant::now()));
    is_stopped.into()
}
