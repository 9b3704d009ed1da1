//! The arguments of a call from the host.

use keelback_core::{Args, PyResult, Value, Vm};

use crate::IntoPython;

/// What [`Object::call`](crate::Object::call) takes: `()`, a tuple of up to eight [`Argument`]s, or a `Vec` of them.
#[diagnostic::on_unimplemented(note = "arguments are a tuple, so write one argument as `(x,)` and none as `()`")]
pub trait Arguments {
    #[doc(hidden)]
    fn pass(self, vm: &Vm, call: impl FnOnce(Args) -> PyResult) -> PyResult;
}

/// Any [`IntoPython`] value, or a [`keyword`].
pub trait Argument {
    #[doc(hidden)]
    const IS_NAMED: bool = false;

    /// Adds its name to `names`, if it has one.
    #[doc(hidden)]
    fn convert(self, vm: &Vm, names: &mut Vec<Value>) -> PyResult;
}

/// An argument with a name, from [`keyword`].
#[derive(Clone, Copy, Debug)]
pub struct Keyword<'a, T>(&'a str, T);

/// Passes a value by name. As in Python, these come after the other arguments.
///
/// ```
/// let python = keelback::Interpreter::new()?;
/// let int = python.import("builtins")?.get("int")?;
/// assert_eq!(int.call::<i64>(("ff", keelback::keyword("base", 16)))?, 255);
/// # Ok::<(), keelback::Error>(())
/// ```
pub fn keyword<T: IntoPython>(name: &str, value: T) -> Keyword<'_, T> {
    Keyword(name, value)
}

impl<T: IntoPython> Argument for T {
    #[inline(always)]
    fn convert(self, vm: &Vm, names: &mut Vec<Value>) -> PyResult {
        if names.is_empty() {
            self.into_value(vm)
        } else {
            Err(vm.type_error("positional argument follows keyword argument"))
        }
    }
}

impl<T: IntoPython> Argument for Keyword<'_, T> {
    const IS_NAMED: bool = true;

    fn convert(self, vm: &Vm, names: &mut Vec<Value>) -> PyResult {
        let name = vm.intern(self.0).into();
        if names.iter().any(|earlier| earlier.is(&name)) {
            return Err(vm.type_error(format!("keyword argument repeated: {}", self.0)));
        }
        names.push(name);
        self.1.into_value(vm)
    }
}

fn pass(vm: &Vm, values: &[Value], names: Vec<Value>, call: impl FnOnce(Args) -> PyResult) -> PyResult {
    let names = (!names.is_empty()).then(|| vm.tuple_from(names));
    call(Args::with_names(values, names.as_ref()))
}

impl Arguments for () {
    #[inline(always)]
    fn pass(self, _: &Vm, call: impl FnOnce(Args) -> PyResult) -> PyResult {
        call(Args::default())
    }
}

impl<T: Argument> Arguments for Vec<T> {
    fn pass(self, vm: &Vm, call: impl FnOnce(Args) -> PyResult) -> PyResult {
        let mut names = Vec::new();
        let values: PyResult<Vec<_>> = self.into_iter().map(|argument| argument.convert(vm, &mut names)).collect();
        pass(vm, &values?, names, call)
    }
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {$(
        impl<$($item: Argument),*> Arguments for ($($item,)*) {
            #[inline(always)]
            fn pass(self, vm: &Vm, call: impl FnOnce(Args) -> PyResult) -> PyResult {
                let mut names = Vec::new();
                let values = [$(self.$index.convert(vm, &mut names)?),*];
                if $($item::IS_NAMED)||* {
                    return pass(vm, &values, names, call);
                }
                // It is empty, and dropping it would cost a call.
                std::mem::forget(names);
                call(Args::new(&values))
            }
        }
    )*};
}

super::for_each_tuple!(tuples);
