//! The parts of type parameters and aliases that are evaluated only when first read.

use keelback_core::prelude::*;

use super::{spell, spell_all};

/// A value, or the function that the compiler made to compute it, or neither.
#[derive(Default, Trace)]
pub struct Deferred {
    value: Field<Option<Value>>,
    function: Field<Option<Value>>,
}

impl Deferred {
    pub fn of(value: Option<Value>) -> Self {
        Self { value: value.into(), function: Field::default() }
    }

    pub fn set(&self, value: Value) {
        self.value.set(Some(value));
    }

    pub fn defer_to(&self, function: &Value) {
        self.value.set(None);
        self.function.set(Some(function.clone()));
    }

    pub fn is_lazy(&self) -> bool {
        self.function.is_set()
    }

    pub fn known(&self) -> Option<Value> {
        self.value.get()
    }

    pub fn get(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if let Some(function) = self.function.get().filter(|_| !self.value.is_set()) {
            self.set(vm.call(&function, &[])?);
        }
        Ok(self.known())
    }

    /// A callable that gives the value in one of `annotationlib`'s formats.
    pub fn evaluator(&self, vm: &Vm) -> Option<Value> {
        self.function.get().or_else(|| Some(vm.alloc(ConstantEvaluator { value: self.known()? }).into()))
    }
}

/// Evaluates to a value that is known already.
#[class("_typing._ConstEvaluator", methods = [methods])]
#[derive(Trace)]
struct ConstantEvaluator {
    value: Value,
}

#[methods(ConstantEvaluator)]
mod methods {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &ConstantEvaluator) -> PyResult<String> {
        Ok(format!("<constevaluator {}>", vm.repr(&this.value)?))
    }

    #[call]
    fn call(vm: &Vm, this: &ConstantEvaluator, format: i32) -> PyResult {
        const STRING: i32 = 4;
        Ok(match this.value.downcast::<Tuple>() {
            _ if format != STRING => this.value.clone(),
            Some(types) => format!("({})", spell_all(vm, types.items(), ", ")?).into_value(vm),
            None => spell(vm, &this.value)?.into_value(vm),
        })
    }
}
