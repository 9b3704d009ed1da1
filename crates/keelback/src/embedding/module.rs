//! A namespace to run code in.

use std::ops::Deref;
use std::path::Path;

use keelback_core::native::receiver;
use keelback_core::prelude::*;
use keelback_stdlib_syntax::{compile, compile_script};

use super::convert::hand_over;
use crate::{FromPython, Object, Result};

/// A Python module, in whose namespace code can run. It is an [`Object`] too, so `get` and `set` reach its globals.
///
/// ```
/// let python = keelback::Interpreter::new()?;
/// let prices = python.new_module("prices")?;
/// prices.set("tax", 0.25)?;
/// prices.exec("def gross(net): return net * (1 + tax)")?;
/// assert_eq!(prices.eval::<f64>("gross(8)")?, 10.0);
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module(pub(super) Object);

fn run(vm: &Vm, module: &Value, code: PyResult) -> PyResult {
    let code = receiver::<&Ref<Code>>(vm, &code?)?.clone();
    let globals = receiver::<&keelback_core::Module>(vm, module)?.dict();
    globals.set_default(vm, name!(vm, "__builtins__").as_value(), vm.builtins().as_value())?;
    vm.run_in_namespace(&vm.new_function(code, globals), globals.as_value())
}

fn run_text(vm: &Vm, module: &Value, source: &str, file: &str, mode: &str) -> PyResult {
    run(vm, module, compile(vm, vm.str(source).as_value(), &vm.str(file), mode, 0, -1, -1))
}

pub(super) fn exec(vm: &Vm, module: &Value, source: &str, file: &str) -> PyResult<()> {
    run_text(vm, module, source, file, "exec").map(drop)
}

pub(super) fn eval<T: FromPython>(vm: &Vm, module: &Value, source: &str) -> PyResult<T> {
    hand_over(vm, &run_text(vm, module, source.trim_start(), "<string>", "eval")?)
}

impl Module {
    /// Runs statements.
    pub fn exec(&self, source: &str) -> Result<()> {
        self.exec_named(source, "<string>")
    }

    /// Runs statements, which tracebacks then place in `file`.
    pub fn exec_named(&self, source: &str, file: &str) -> Result<()> {
        self.0.root.run(|vm, this| exec(vm, this, source, file))
    }

    /// Runs a file, in whatever encoding it declares. The host reads it, so this needs no grant.
    pub fn exec_file(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, source) = (path.as_ref(), std::fs::read(&path)?);
        self.0.root.run(|vm, this| {
            let name = keelback_builtins::text::codecs::fs_decode(vm, path.as_os_str().as_encoded_bytes());
            vm.set_attr(this, name!(vm, "__file__"), name.as_value())?;
            run(vm, this, compile_script(vm, &source, &name)).map(drop)
        })
    }

    /// Evaluates an expression, and converts its value.
    pub fn eval<T: FromPython>(&self, source: &str) -> Result<T> {
        self.0.root.run(|vm, this| eval(vm, this, source))
    }
}

impl Deref for Module {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl From<Module> for Object {
    fn from(module: Module) -> Self {
        module.0
    }
}
