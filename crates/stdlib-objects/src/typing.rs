//! `_typing`, which only names the classes: the language itself makes their instances.

use keelback_builtins::classes::typing::{
    Generic, ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeAlias, TypeVar, TypeVarTuple, Union, no_default,
};
use keelback_core::prelude::*;

/// The parts of the typing module that syntax can make.
#[module("_typing", classes = [Generic, ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeAlias, TypeVar, TypeVarTuple, Union])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "NoDefault", no_default(vm));
        Ok(())
    }

    /// Its argument.
    #[function]
    fn _idfunc(x: Value) -> Value {
        x
    }
}
