//! Python 3.14 for Rust programs: the whole language, safe by default, within limits.
//!
//! ```
//! use keelback::Interpreter;
//!
//! let python = Interpreter::new()?;
//! let script = python.new_module("script")?;
//! script.set("shout", python.function(|text: String| text.to_uppercase())?)?;
//! script.exec("def greet(name): return shout(f'hello, {name}')")?;
//! let greeting: String = script.get("greet")?.call(("ada",))?;
//! assert_eq!(greeting, "HELLO, ADA");
//! assert_eq!(script.eval::<i64>("sum(range(10))")?, 45);
//! # Ok::<(), keelback::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Run code | [`Interpreter`], [`Module`] |
//! | Use Python's objects | [`Object`], [`IntoPython`], [`FromPython`], [`Error`] |
//! | Offer Rust to Python | [`Interpreter::function`], [`class`], [`methods`], [`module`] |
//! | Set limits, and grant access | [`Builder`], [`Limit`], [`StopHandle`], [`Grant`], [`Allocator`] |
//! | Watch it work | [`Capture`], [`ClassEvent`] |
//!
//! # Misuse does not compile
//!
//! A closure lasts as long as Python holds it, so it cannot borrow:
//!
//! ```compile_fail,E0373
//! let python = keelback::Interpreter::new().unwrap();
//! let local = String::from("gone soon");
//! python.function(|| local.len()).unwrap();
//! ```
//!
//! An interpreter can move to another thread, so what it holds must be `Send`:
//!
//! ```compile_fail,E0277
//! let python = keelback::Interpreter::new().unwrap();
//! let shared = std::rc::Rc::new(1);
//! python.function(move || *shared).unwrap();
//! ```
//!
//! ```compile_fail,E0277
//! #[keelback::class]
//! #[derive(keelback::Trace)]
//! struct Local(#[trace(skip)] std::rc::Rc<i64>);
//! ```
//!
//! The collector must not be shown a handle that something else shares:
//!
//! ```compile_fail,E0277
//! #[derive(keelback::Trace)]
//! struct Aliased(std::sync::Arc<keelback::Object>);
//! ```
//!
//! Nothing borrowed from Python outlives the borrow:
//!
//! ```compile_fail,E0521
//! #[keelback::class]
//! #[derive(keelback::Trace)]
//! struct Keeper(&'static str);
//!
//! #[keelback::methods]
//! impl Keeper {
//!     #[method]
//!     fn keep(&mut self, text: &'static str) {
//!         self.0 = text;
//!     }
//! }
//! ```
//!
//! ```compile_fail
//! #[keelback::class]
//! #[derive(keelback::Trace)]
//! struct Name(String);
//!
//! let python = keelback::Interpreter::new().unwrap();
//! let name = python.instance(Name("Ada".into())).unwrap();
//! let escaped: &str = name.with(|name| name.0.as_str()).unwrap();
//! ```

#![deny(missing_docs, unsafe_code)]

extern crate self as keelback;

mod embedding;
mod hooks;
mod life;

/// Shows the cycle collector the handles that a type owns. Mark a field that has none `#[trace(skip)]`, if it has no
/// implementation of [`Trace`](trait@Trace).
///
/// ```
/// #[derive(keelback::Trace)]
/// struct Button {
///     listeners: Vec<keelback::Object>,
///     #[trace(skip)]
///     log: std::fs::File,
/// }
/// ```
pub use keelback_macros::HostTrace as Trace;
/// Makes a struct or an enum a Python class. [`methods`] gives it behaviour.
///
/// It takes the class's name, with its module in front if it has one, and any of these:
///
/// | Option | Meaning |
/// | --- | --- |
/// | `subclassable` | Python can derive from it, with any metaclass and other bases |
/// | `dict`, `weakrefs` | Its own instances take any attribute; they can be weakly referenced |
/// | `sequence`, `mapping`, `match_self` | How instances behave in `match` |
///
/// The type derives [`Trace`](macro@Trace), and its doc comment is the class's `__doc__`.
///
/// ```
/// /// Counts upwards.
/// #[keelback::class("tools.Counter", subclassable)]
/// #[derive(keelback::Trace)]
/// struct Counter {
///     count: i64,
/// }
///
/// #[keelback::methods]
/// impl Counter {
///     #[new("start=0")]
///     fn new(start: i64) -> Self {
///         Self { count: start }
///     }
///
///     #[method]
///     fn bump(&mut self) -> i64 {
///         self.count += 1;
///         self.count
///     }
/// }
///
/// let python = keelback::Interpreter::new()?;
/// python.set("Counter", python.class::<Counter>()?)?;
/// python.exec("class Twice(Counter):\n def bump(self): return super().bump() and super().bump()")?;
/// assert_eq!(python.eval::<i64>("Twice(start=40).bump()")?, 42);
/// # Ok::<(), keelback::Error>(())
/// ```
pub use keelback_macros::host_class as class;
/// Offers the marked functions of an `impl` block to Python. A [`class`] has at most one such block.
///
/// | Mark | Takes | Is |
/// | --- | --- | --- |
/// | `#[new]` | | `__init__`. It returns `Self`, plain or in a `Result` |
/// | `#[method]`, `#[call]` | `&self` or `&mut self` | A method; `__call__` |
/// | `#[getter]`, `#[setter]` | the same | A property. `set_x` goes with `x` |
/// | `#[slot(name)]` | the same | The special method `__name__`. `next` returns an `Option` |
/// | `#[classmethod]`, `#[staticmethod]` | the class; nothing | As in Python |
///
/// - A mark may have a signature in Python's syntax, and a new name: `#[method("a, /, b=1, *rest", name = "f")]`.
///   Without a signature, parameters go by their Rust names, and an `Option` may be left out.
/// - A parameter is any [`FromPython`] type, `&str`, `&[u8]`, `&Object` or a reference to a [`class`]. One of type
///   `&Interpreter` is supplied for you. A first parameter in place of `self` receives the Python object.
/// - A result is any [`IntoPython`] type. An `Err` is raised, and so is a panic, as `RuntimeError`.
/// - An operator whose operand has another type answers `NotImplemented`.
/// - If Python comes back to an object while a method has it as `&mut self`, it gets a `RuntimeError`.
///
/// ```
/// #[keelback::class]
/// #[derive(keelback::Trace)]
/// struct Metres(f64);
///
/// #[keelback::methods]
/// impl Metres {
///     #[slot(add)]
///     fn add(&self, other: &Self) -> Self {
///         Self(self.0 + other.0)
///     }
///
///     #[slot(repr)]
///     fn repr(&self) -> String {
///         format!("{} m", self.0)
///     }
/// }
///
/// let python = keelback::Interpreter::new()?;
/// python.set("stride", Metres(0.75))?;
/// assert_eq!(python.eval::<String>("repr(stride + stride)")?, "1.5 m");
/// # Ok::<(), keelback::Error>(())
/// ```
pub use keelback_macros::host_methods as methods;
/// Makes a Python module of a Rust module's `#[function]`s and the listed classes, as its static `MODULE`.
///
/// Signatures, parameters and results are as for [`methods`].
///
/// ```
/// /// Small tools.
/// #[keelback::module("tools")]
/// mod tools {
///     /// Repeats a word.
///     #[function("word, /, times=2")]
///     fn echo(word: &str, times: usize) -> String {
///         word.repeat(times)
///     }
/// }
///
/// let python = keelback::Interpreter::new()?;
/// python.add_module(&tools::MODULE)?;
/// python.exec("from tools import echo")?;
/// assert_eq!(python.eval::<String>("echo('ho', times=3)")?, "hohoho");
/// # Ok::<(), keelback::Error>(())
/// ```
pub use keelback_macros::host_module as module;
/// ```
/// #[global_allocator]
/// static ALLOCATOR: keelback::Allocator = keelback::Allocator::SYSTEM;
///
/// let python = keelback::Interpreter::builder().memory_limit(16 << 20).build()?;
/// assert!(python.exec("bytes(1 << 30)").is_err());
/// # Ok::<(), keelback::Error>(())
/// ```
///
#[doc(inline)]
pub use keelback_meter::Allocator;

pub use crate::embedding::builder::Builder;
pub use crate::embedding::class::{HostClass, HostModule, Instance};
#[cfg(feature = "serde")]
pub use crate::embedding::convert::Serde;
pub use crate::embedding::convert::arguments::{Argument, Arguments, Keyword, keyword};
pub use crate::embedding::convert::{FromPython, IntoPython};
pub use crate::embedding::error::{Error, Exception, Frame, Limit, Result};
pub use crate::embedding::events::ClassEvent;
pub use crate::embedding::function::HostFunction;
pub use crate::embedding::grants::Grant;
pub use crate::embedding::interpreter::{Interpreter, StopHandle};
pub use crate::embedding::module::Module;
pub use crate::embedding::object::{Iter, Object};
pub use crate::embedding::streams::Capture;
pub use crate::embedding::trace::{Trace, Visitor};

/// What the macros' output and the command use. It is no part of the API, and the API's promises do not cover it.
#[doc(hidden)]
pub mod internals {
    pub use keelback_core::{self, PyResult, Vm};

    pub use crate::embedding::adapter::*;
    pub use crate::hooks::HOOKS;
    pub use crate::life::{Importing, end, new_vm, start};
}
