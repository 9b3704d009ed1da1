//! The one table through which the layers above reach the core.

use keelback_bytecode::{Intrinsic1, Intrinsic2};

use crate::native::{Members, ModuleDef};
use crate::{Class, Dict, PyResult, Ref, Str, Value, Vm};

type Import = fn(&Vm, &Ref<Str>, Option<&Ref<Dict>>, &Value, usize) -> PyResult;

pub struct Hooks {
    /// The methods of the types whose layouts the core defines.
    pub members: &'static [&'static [&'static Members]],
    pub modules: &'static [&'static [&'static ModuleDef]],
    /// `compile(source, filename, mode, flags, optimize, feature_version)`, with the caller's futures already in `flags`.
    pub compile: fn(&Vm, &Value, &Ref<Str>, &str, u32, i32, i32) -> PyResult,
    /// `__import__(name, globals, None, from_list, level)`.
    pub import: Import,
    /// `warnings.warn(message, category, stack_level)`.
    pub warn: fn(&Vm, &str, &Ref<Class>, usize) -> PyResult<()>,
    /// Reports an exception that has nowhere to go, with the words after "Exception ignored" and the object at fault.
    pub unraisable: fn(&Vm, Value, &str, Option<&Value>),
    /// Runs the Python handlers of the signals that have arrived.
    pub signals: fn(&Vm) -> PyResult<()>,
    /// The items of an object that keeps machine numbers side by side. They stay put until Python code next runs.
    pub numbers: fn(&Value) -> Option<Numbers>,
    pub service: fn(&Vm, Service, &[Value]) -> PyResult,
}

#[derive(Clone, Copy)]
pub struct Numbers {
    /// As `array` spells it.
    pub typecode: u8,
    pub address: usize,
    pub len: usize,
}

/// Instructions whose work needs types or modules above the core. Each gets its stack operands, deepest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    /// The operand. The core does those that concern generators, `+x` and tuples.
    Intrinsic1(Intrinsic1),
    /// Both operands.
    Intrinsic2(Intrinsic2),
    /// Module and name.
    ImportFrom,
    /// Name, bases and namespace.
    BuildClass,
    /// Strings and interpolations.
    BuildTemplate,
    /// Value, expression, conversion (0 to 3) and format spec.
    BuildInterpolation,
    /// Exception and class. Gives the tuple `(rest, match)`.
    MatchExceptionGroup,
    /// Subject, class, keyword names and the number of positional patterns. Gives a tuple or `None`.
    MatchClass,
    /// Subject and keys. Gives a tuple or `None`.
    MatchKeys,
}
