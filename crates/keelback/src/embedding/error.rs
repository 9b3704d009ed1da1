//! Python's exceptions as Rust errors, and the reverse.

use std::fmt;

use keelback_core::prelude::*;
use keelback_core::{Termination, class::classes};
use keelback_stdlib_runtime::report;

use crate::Object;

/// The result of anything that enters an interpreter.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call into Python failed, or what a host function raises.
///
/// `Display` gives one line. `Debug` gives the traceback, so that is what `unwrap` and `main` show.
///
/// ```
/// use keelback::{Error, Interpreter};
///
/// let python = Interpreter::new()?;
/// python.set("refuse", python.function(|| Err::<(), _>(Error::new("KeyError", "no such user")))?)?;
/// let error = python.exec("refuse()").unwrap_err();
/// assert!(error.is("LookupError"));
/// assert_eq!(error.to_string(), "KeyError: 'no such user'");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub enum Error {
    /// A Python exception.
    Exception(Box<Exception>),
    /// The run was ended. The interpreter can run again.
    Limit(Limit),
    /// The interpreter has been dropped.
    Closed,
    /// Python cannot run at this moment: the caller is a `Drop` that it set off, or a listener for class events.
    Busy,
    /// A memory limit was asked for, and the global allocator is no [`Allocator`](crate::Allocator).
    NoAllocator,
}

/// What ended a run. Python cannot catch it, and no `finally`, `__exit__` or `__del__` runs on the way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// A whole word, so that an error, and any result that may hold one, moves as two.
#[repr(usize)]
pub enum Limit {
    /// [`Builder::time_limit`](crate::Builder::time_limit).
    Time,
    /// [`Builder::memory_limit`](crate::Builder::memory_limit).
    Memory,
    /// [`Builder::recursion_limit`](crate::Builder::recursion_limit).
    Recursion,
    /// [`StopHandle::stop`](crate::StopHandle::stop).
    Stopped,
}

impl From<Termination> for Limit {
    fn from(reason: Termination) -> Self {
        match reason {
            Termination::Stop => Self::Stopped,
            Termination::Time => Self::Time,
            Termination::Memory => Self::Memory,
            Termination::Recursion => Self::Recursion,
        }
    }
}

/// A Python exception, described so that it can be read after its interpreter has gone.
///
/// ```
/// let python = keelback::Interpreter::new()?;
/// let error = python.exec("def half(n):\n    return n / 0\nhalf(1)").unwrap_err();
/// let exception = error.exception().unwrap();
/// assert_eq!((exception.class(), exception.message()), ("ZeroDivisionError", "division by zero"));
/// let innermost = exception.frames().last().unwrap();
/// assert_eq!((innermost.function.as_str(), innermost.line), ("half", Some(2)));
/// assert!(exception.traceback().starts_with("Traceback (most recent call last):"));
/// assert_eq!(exception.object().unwrap().get("args")?.len()?, 1);
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Exception {
    /// The class, then its ancestors.
    lineage: Vec<String>,
    message: String,
    frames: Vec<Frame>,
    traceback: String,
    object: Option<Object>,
    errno: Option<i32>,
}

/// One entry of an [`Exception`]'s traceback.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The name of the file, or one in angle brackets for source that came as text.
    pub file: String,
    /// Counted from 1.
    pub line: Option<u32>,
    /// The function's name, or `<module>`.
    pub function: String,
}

impl Exception {
    /// The class's name, with its module in front unless that is `builtins` or `__main__`.
    pub fn class(&self) -> &str {
        self.lineage.first().map_or("", String::as_str)
    }

    /// `str(exception)`.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The frames that it came through, outermost first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The whole report, with the exceptions that led to this one.
    pub fn traceback(&self) -> &str {
        &self.traceback
    }

    /// The exception itself, unless the error was made in Rust.
    pub fn object(&self) -> Option<&Object> {
        self.object.as_ref()
    }
}

impl Error {
    /// An exception to raise. `class` is a built-in one, or a dotted name such as `decimal.InvalidOperation`.
    pub fn new(class: &str, message: impl fmt::Display) -> Self {
        let (lineage, message) = (vec![class.to_owned()], message.to_string());
        let traceback = format!("{class}: {message}\n");
        Self::Exception(Box::new(Exception { lineage, message, traceback, ..Exception::default() }))
    }

    /// The Python exception, if it is one.
    pub fn exception(&self) -> Option<&Exception> {
        if let Self::Exception(exception) = self { Some(exception) } else { None }
    }

    /// Whether this is an exception of the named class or, if Python raised it, of a subclass.
    pub fn is(&self, class: &str) -> bool {
        self.exception().is_some_and(|exception| exception.lineage.iter().any(|name| name == class))
    }

    #[cold]
    pub(super) fn describe(vm: &Vm, exception: &Ref<keelback_core::Exception>) -> Self {
        let frames = std::iter::successors(exception.traceback.get(), |entry| entry.next.get()).map(|entry| Frame {
            file: report::quoted(vm, &entry.frame.code().filename.get()),
            line: entry.line().and_then(|line| line.try_into().ok()),
            function: report::quoted(vm, &entry.frame.code().name),
        });
        let order = vm.type_of(exception.as_value()).mro();
        let lineage =
            order.iter().flat_map(|order| classes(order)).map(|class| report::class_text(vm, class.as_value()));
        Self::Exception(Box::new(Exception {
            frames: frames.take_while(|_| vm.check_limits().is_ok()).collect(),
            lineage: lineage.take_while(|_| vm.check_limits().is_ok()).collect(),
            message: report::message_of(vm, exception.as_value()),
            traceback: report::plain_report(vm, exception),
            object: Some(Object::new(vm, exception.to_value())),
            errno: None,
        }))
    }
}

impl keelback_core::ToException for Error {
    fn raise(self, vm: &Vm) -> Raised {
        if let Some(reason) = vm.termination() {
            return vm.terminate(reason);
        }
        let Self::Exception(exception) = self else { return vm.runtime_error(self.to_string()) };
        if let Some(original) =
            exception.object.as_ref().and_then(|object| object.root.value(vm)?.downcast::<keelback_core::Exception>())
        {
            return vm.restore_exception(original.clone());
        }
        if exception.class() == "MemoryError" && exception.object.is_none() {
            return vm.memory_error();
        }
        let message = exception.message.as_str().into_value(vm);
        let arguments: Vec<_> = exception.errno.map(Value::small).into_iter().chain([message]).collect();
        let class = match exception.class().rsplit_once('.') {
            // Another interpreter's exception names only built-in classes here.
            Some((module, name)) if exception.object.is_none() => vm.import_attr(module, name).map(Some),
            _ => Ok(exception.lineage.iter().find_map(|name| vm.builtins().dict().get_str(&vm.intern(name.as_str())))),
        };
        match class {
            Ok(Some(class)) => vm.raise_class(&class, &arguments),
            Ok(None) => vm.runtime_error(format!("{}: {}", exception.class(), exception.message)),
            Err(raised) => raised,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Exception(exception) if exception.message.is_empty() => exception.class(),
            Self::Exception(exception) => return write!(formatter, "{}: {}", exception.class(), exception.message),
            Self::Limit(Limit::Time) => "the time limit was reached",
            Self::Limit(Limit::Memory) => "the memory limit was reached",
            Self::Limit(Limit::Recursion) => "the recursion limit was reached",
            Self::Limit(Limit::Stopped) => "the run was stopped",
            Self::Closed => "the interpreter has been dropped",
            Self::Busy => "Python cannot run during a `Drop` or a class event",
            Self::NoAllocator => {
                "a memory limit needs `#[global_allocator] static ALLOCATOR: keelback::Allocator = keelback::Allocator::SYSTEM;`"
            }
        })
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exception(exception) => formatter.write_str(exception.traceback.trim_end()),
            other => fmt::Display::fmt(other, formatter),
        }
    }
}

impl std::error::Error for Error {}

/// An `OSError`, of the subclass that its number or kind calls for.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind;
        let class = match error.kind() {
            ErrorKind::NotFound => "FileNotFoundError",
            ErrorKind::PermissionDenied => "PermissionError",
            ErrorKind::TimedOut => "TimeoutError",
            ErrorKind::OutOfMemory => "MemoryError",
            _ => "OSError",
        };
        let mut converted = Self::new(class, error.to_string().split(" (os error").next().unwrap_or_default());
        if let Self::Exception(exception) = &mut converted {
            exception.errno = error.raw_os_error();
        }
        converted
    }
}

macro_rules! raised_as {
    ($($class:literal: $($source:ty),*;)*) => {$($(
        #[doc = concat!("Raised as `", $class, "`.")]
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new($class, error)
            }
        }
    )*)*};
}

raised_as! {
    "RuntimeError": String, &str, Box<dyn std::error::Error>, Box<dyn std::error::Error + Send + Sync>;
    "ValueError": std::num::ParseIntError, std::num::ParseFloatError, std::str::Utf8Error, std::string::FromUtf8Error;
    "OverflowError": std::num::TryFromIntError;
}
