//! An interpreter, as its host sees it.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use keelback_core::{Field, Interrupt, Value, Vm};

use super::class::Hosted;
use super::module::Module;
use super::shared::Shared;
use super::{function, module, sources};
use crate::life::registered_module;
use crate::{Builder, FromPython, HostClass, HostFunction, HostModule, Instance, IntoPython, Object, Result};

/// One Python, which shares nothing with any other.
///
/// It is `Send` and `Sync`. Threads take turns in one interpreter, and run in parallel in different ones. Each call
/// from the host is one *run*, with whatever it calls back and forth: that is what the time limit and a stop apply to.
///
/// Dropping it ends any run and any threads, runs `atexit` functions and finalisers within the limits, and frees all
/// its memory, whatever handles remain.
///
/// ```
/// let python = keelback::Interpreter::new()?;
/// python.set("limit", 20)?;
/// python.exec("squares = [n * n for n in range(limit) if n % 7 == 0]")?;
/// assert_eq!(python.get("squares")?.extract::<Vec<u32>>()?, [0, 49, 196]);
/// assert_eq!(python.eval::<u32>("sum(squares)")?, 245);
/// # Ok::<(), keelback::Error>(())
/// ```
pub struct Interpreter {
    pub(super) shared: Arc<Shared>,
}

/// `__main__`, whatever becomes of `sys.modules`.
#[derive(Default)]
pub(super) struct Main(pub Field);

fn main(vm: &Vm) -> Value {
    vm.state::<Main>().0.get()
}

impl Interpreter {
    /// An interpreter with no grants and no limits, which prints to the process's own streams.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// The way to set limits, grants and streams.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The module `__main__`, which [`exec`](Self::exec), [`eval`](Self::eval), [`get`](Self::get) and
    /// [`set`](Self::set) work in.
    pub fn main(&self) -> Result<Module> {
        self.shared.run(|vm| Ok(Module(Object::new(vm, main(vm)))))
    }

    /// Runs statements in `__main__`.
    pub fn exec(&self, source: &str) -> Result<()> {
        self.shared.run(|vm| module::exec(vm, &main(vm), source, "<string>"))
    }

    /// Evaluates an expression in `__main__`, and converts its value.
    pub fn eval<T: FromPython>(&self, source: &str) -> Result<T> {
        self.shared.run(|vm| module::eval(vm, &main(vm), source))
    }

    /// A global of `__main__`.
    pub fn get(&self, name: &str) -> Result<Object> {
        self.main()?.get(name)
    }

    /// Sets a global of `__main__`.
    pub fn set(&self, name: &str, value: impl IntoPython) -> Result<()> {
        self.main()?.set(name, value)
    }

    /// An empty module, which Python can then import by its name.
    pub fn new_module(&self, name: &str) -> Result<Module> {
        self.shared.run(|vm| Ok(Module(Object::new(vm, registered_module(vm, name).into()))))
    }

    /// Imports a module by its full name.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// let text: String = python.import("json")?.call_method("dumps", ([1, 2],))?;
    /// assert_eq!(text, "[1, 2]");
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn import(&self, name: &str) -> Result<Module> {
        self.shared.run(|vm| Ok(Module(Object::new(vm, vm.import(name)?))))
    }

    /// Runs a module in `__main__`, as `keelback -m` does.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// python.add_source("tool", "ran_as = __name__")?;
    /// python.run_module("tool")?;
    /// assert_eq!(python.eval::<String>("ran_as")?, "__main__");
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn run_module(&self, name: &str) -> Result<()> {
        self.shared.run(|vm| {
            vm.call(&vm.import_attr("runpy", "_run_module_as_main")?, &[vm.str(name).into(), Value::FALSE]).map(drop)
        })
    }

    /// Supplies a module's source, which runs when it is first imported. A dotted name makes packages of its parents.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// python.add_source("shop.rates", "TAX = 20")?;
    /// python.add_source("shop.prices", "from .rates import TAX\ndef gross(net): return net + net * TAX // 100")?;
    /// assert_eq!(python.import("shop.prices")?.call_method::<i64>("gross", (50,))?, 60);
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn add_source(&self, name: &str, source: impl Into<String>) -> Result<()> {
        self.shared.run(|vm| sources::add(vm, name, source.into()))
    }

    /// Makes a [`module`](crate::module) that is written in Rust, which Python can then import.
    pub fn add_module(&self, definition: &'static HostModule) -> Result<Module> {
        self.shared.run(|vm| {
            let module = registered_module(vm, definition.0.name);
            vm.fill_module(&module, &definition.0).map(|()| Module(Object::new(vm, module.into())))
        })
    }

    /// Makes a Python function of a closure.
    ///
    /// It takes up to eight [`FromPython`] arguments by position, of which the last may be left out if they are
    /// `Option`s. It returns any [`IntoPython`] value. An `Err` is raised, and so is a panic, as `RuntimeError`.
    /// The collector cannot see into a closure: a cycle through a handle that it holds lasts as long as the interpreter.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// python.set("parse", python.function(|text: String, radix: Option<u32>| {
    ///     i64::from_str_radix(&text, radix.unwrap_or(10))
    /// })?)?;
    /// assert_eq!(python.eval::<i64>("parse('12') + parse('ff', 16)")?, 267);
    /// assert!(python.exec("parse('twelve')").unwrap_err().is("ValueError"));
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn function<Parameters>(&self, function: impl HostFunction<Parameters>) -> Result<Object> {
        self.shared.run(|vm| Ok(Object::new(vm, function::wrap(vm, function))))
    }

    /// The Python class of a Rust [`class`](crate::class).
    pub fn class<T: HostClass>(&self) -> Result<Object> {
        self.shared.run(|vm| Ok(Object::new(vm, vm.class_of_def(T::definition()).to_value())))
    }

    /// Moves a value of a Rust [`class`](crate::class) into Python, and gives a handle that can still reach it.
    pub fn instance<T: HostClass>(&self, value: T) -> Result<Instance<T>> {
        self.shared.run(|vm| Ok(Instance::new(vm, &vm.alloc(Hosted::new(vm, Some(value))))))
    }

    /// Converts a Rust value.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// assert_eq!(python.object((1, "two", [3.0], None::<u8>))?.repr()?, "(1, 'two', [3.0], None)");
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn object(&self, value: impl IntoPython) -> Result<Object> {
        self.shared.run(|vm| Ok(Object::new(vm, value.into_value(vm)?)))
    }

    /// Makes one run of all the calls in `work`. They share one time limit, no other thread comes between them, and
    /// each is quicker for not taking the interpreter's lock.
    ///
    /// ```
    /// let python = keelback::Interpreter::new()?;
    /// let square = python.eval::<keelback::Object>("lambda n: n * n")?;
    /// let total: i64 = python.enter(|| (0..1000).map(|n| square.call::<i64>((n,))).sum())?;
    /// assert_eq!(total, 332_833_500);
    /// # Ok::<(), keelback::Error>(())
    /// ```
    pub fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.shared.run(|_| Ok(work()))?
    }

    /// A handle that can end this interpreter's runs from any thread.
    pub fn stop_handle(&self) -> StopHandle {
        StopHandle(Arc::downgrade(&self.shared))
    }

    /// Changes the [time limit](Builder::time_limit), from the next run on.
    pub fn set_time_limit(&self, limit: Option<Duration>) -> Result<()> {
        self.shared.run(|vm| {
            Shared::inside(vm).time_limit.set(limit);
            Ok(())
        })
    }

    /// The bytes that count against the [memory limit](Builder::memory_limit), or `None` if there is no limit.
    pub fn memory_used(&self) -> Result<Option<usize>> {
        self.shared.run(|vm| Ok(vm.supervision.account.get().map(keelback_meter::Account::used)))
    }

    /// Collects cycles now, and tells how many objects were garbage.
    pub fn collect_garbage(&self) -> Result<usize> {
        self.shared.run(|vm| Ok(vm.collector().collect(vm, 2)))
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        self.shared.close();
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Interpreter").finish_non_exhaustive()
    }
}

/// Ends an interpreter's runs from any thread.
///
/// ```
/// use keelback::{Error, Interpreter, Limit};
///
/// let python = Interpreter::new()?;
/// let handle = python.stop_handle();
/// std::thread::spawn(move || handle.stop());
/// assert!(matches!(python.exec("while True: pass"), Err(Error::Limit(Limit::Stopped))));
/// assert_eq!(python.eval::<i64>("6 * 7")?, 42);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StopHandle(Weak<Shared>);

impl StopHandle {
    /// Ends the run that is under way, without waiting. A request is never lost: with no such run, it ends the next.
    pub fn stop(&self) {
        self.0.upgrade().inspect(|shared| shared.interrupt(Interrupt::STOP));
    }
}
