//! `_contextvars`. Copies of a context share one dict of values until either is changed.

use std::cell::Cell;

use keelback_core::prelude::*;

use super::equality;
use crate::classes::generic_alias;

/// A mapping from context variables to their values.
#[class("_contextvars.Context", weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct Context {
    values: Field<Ref<Dict>>,
    is_entered: Cell<bool>,
}

/// A variable that has a value of its own in each context.
#[class("_contextvars.ContextVar", methods = [variable])]
#[derive(Trace)]
pub struct ContextVar {
    name: Ref<Str>,
    default: Option<Value>,
}

/// Undoes one call of `ContextVar.set`.
#[class("_contextvars.Token", methods = [token])]
#[derive(Trace)]
struct Token {
    context: Ref<Context>,
    variable: Ref<ContextVar>,
    old_value: Option<Value>,
    is_used: Cell<bool>,
}

#[class("Token.MISSING", methods = [missing])]
#[derive(Trace)]
struct Missing(());

impl Context {
    fn holding(vm: &Vm, values: Ref<Dict>) -> Ref<Self> {
        vm.alloc(Self { values: values.into(), is_entered: Cell::new(false) })
    }

    /// The context that this thread is running in.
    pub fn current(vm: &Vm) -> Ref<Self> {
        vm.thread().context.get().and_then(|context| context.into_ref().ok()).unwrap_or_else(|| {
            let first = Self::holding(vm, vm.new_dict());
            vm.thread().context.set(Some(first.to_value()));
            first
        })
    }

    pub fn copy(&self, vm: &Vm) -> Ref<Self> {
        Self::holding(vm, self.values.get())
    }

    /// Runs `work` with `this` as the thread's context.
    pub fn enter<T>(vm: &Vm, this: &Ref<Self>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        if this.is_entered.replace(true) {
            return Err(
                vm.runtime_error(format!("cannot enter context: {} is already entered", vm.repr(this.as_value())?))
            );
        }
        let outer = vm.thread().context.replace(Some(this.to_value()));
        let result = work();
        vm.thread().context.set(outer);
        this.is_entered.set(false);
        result
    }

    fn get(&self, vm: &Vm, variable: &Value) -> PyResult<Option<Value>> {
        if !variable.is_a::<ContextVar>() {
            return Err(vm.type_error(format!("a ContextVar key was expected, got {}", vm.repr(variable)?)));
        }
        self.values.get().get_hashed(vm, variable, vm.hash_identity(variable))
    }

    fn set(&self, vm: &Vm, variable: &Value, value: Option<Value>) -> PyResult<()> {
        let mut values = self.values.get();
        // One reference is the field's, and one is ours.
        if values.as_value().reference_count() > Some(2) {
            values = vm.alloc(values.copy());
            self.values.set(values.clone());
        }
        match value {
            Some(value) => values.set_hashed(vm, variable, vm.hash_identity(variable), value),
            None => values.remove(vm, variable).map(drop),
        }
    }

    fn view(&self, vm: &Vm, method: &Ref<Str>) -> PyResult {
        vm.call_method(self.values.get().as_value(), method, &[])
    }
}

impl ContextVar {
    pub fn new(name: Ref<Str>, default: Option<Value>) -> Self {
        Self { name, default }
    }

    /// Its value in the current context, leaving its default aside.
    pub fn lookup(vm: &Vm, this: &Ref<Self>) -> PyResult<Option<Value>> {
        Context::current(vm).values.get().get_hashed(vm, this.as_value(), vm.hash_identity(this.as_value()))
    }
}

#[methods(Context)]
mod methods {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, args: Args) -> PyResult<Ref<Context>> {
        if !args.is_empty() {
            return Err(vm.type_error("Context() does not accept any arguments"));
        }
        Ok(Context::holding(vm, vm.new_dict()))
    }

    /// Call something in this context, where the changes that it makes to variables stay.
    #[method]
    fn run(vm: &Vm, this: &Ref<Context>, args: Args) -> PyResult {
        let callable = args.positional().first();
        let callable = callable.ok_or_else(|| vm.type_error("run() missing 1 required positional argument"))?;
        Context::enter(vm, this, || vm.call_with(callable, args.skip(1)))
    }

    /// A shallow copy.
    #[method]
    fn copy(vm: &Vm, this: &Context) -> Ref<Context> {
        this.copy(vm)
    }

    /// A variable's value here, or else the default.
    #[method("key, default=None, /")]
    fn get(vm: &Vm, this: &Context, key: &Value, default: Value) -> PyResult {
        Ok(this.get(vm, key)?.unwrap_or(default))
    }

    /// The variables.
    #[method]
    fn keys(vm: &Vm, this: &Context) -> PyResult {
        this.view(vm, name!(vm, "keys"))
    }

    /// The values.
    #[method]
    fn values(vm: &Vm, this: &Context) -> PyResult {
        this.view(vm, name!(vm, "values"))
    }

    /// The pairs of variable and value.
    #[method]
    fn items(vm: &Vm, this: &Context) -> PyResult {
        this.view(vm, name!(vm, "items"))
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Context, key: &Value) -> PyResult {
        this.get(vm, key)?.ok_or_else(|| vm.key_error(key))
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Context, key: &Value) -> PyResult<bool> {
        Ok(this.get(vm, key)?.is_some())
    }

    #[slot(len)]
    fn len(this: &Context) -> usize {
        this.values.get().len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Context) -> PyResult {
        vm.iter(this.values.get().as_value())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Context, other: &Value, op: CompareOp) -> PyResult {
        let equal = |other: &Ref<Context>| vm.equal(this.values.get().as_value(), other.values.get().as_value());
        equality(op, || other.downcast().map(equal))
    }
}

#[methods(ContextVar)]
mod variable {
    #[new("name, /, *, default=?")]
    fn new(vm: &Vm, _class: &Ref<Class>, name: &Value, default: Option<Value>) -> PyResult<Ref<ContextVar>> {
        let text = name.downcast().cloned().ok_or_else(|| vm.type_error("context variable name must be a str"))?;
        vm.hash(name)?;
        Ok(vm.alloc(ContextVar::new(text, default)))
    }

    #[member]
    fn name(this: &ContextVar) -> &Ref<Str> {
        &this.name
    }

    /// Its value in the current context, or else the given default, or else its own. With none, raise LookupError.
    #[method]
    fn get(vm: &Vm, this: &Ref<ContextVar>, default: Option<Value>) -> PyResult {
        let value = ContextVar::lookup(vm, this)?.or(default).or_else(|| this.default.clone());
        value.ok_or_else(|| vm.raise::<exc::LookupError>(this))
    }

    /// Give it a value in the current context, and return a token that can undo that.
    #[method]
    fn set(vm: &Vm, this: &Ref<ContextVar>, value: Value) -> PyResult<Ref<Token>> {
        let context = Context::current(vm);
        let old_value = context.get(vm, this.as_value())?;
        context.set(vm, this.as_value(), Some(value))?;
        Ok(vm.alloc(Token { context, variable: this.clone(), old_value, is_used: Cell::new(false) }))
    }

    /// Give it the value that it had before the `set` that made the token.
    #[method]
    pub(super) fn reset(vm: &Vm, this: &Ref<ContextVar>, token: &Value) -> PyResult<()> {
        let shown = || vm.repr(token);
        Err(match token.downcast::<Token>() {
            None => vm.type_error(format!("expected an instance of Token, got {}", shown()?)),
            Some(token) if token.is_used.get() => vm.runtime_error(format!("{} has already been used once", shown()?)),
            Some(token) if !token.variable.is(this) => {
                vm.value_error(format!("{} was created by a different ContextVar", shown()?))
            }
            Some(token) if !token.context.is(&Context::current(vm)) => {
                vm.value_error(format!("{} was created in a different Context", shown()?))
            }
            Some(token) => {
                token.is_used.set(true);
                return token.context.set(vm, this.as_value(), token.old_value.clone());
            }
        })
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<ContextVar>) -> PyResult<String> {
        let name = vm.repr(this.name.as_value())?;
        let default = this.default.as_ref().map_or(Ok(String::new()), |it| Ok(format!(" default={}", vm.repr(it)?)))?;
        Ok(format!("<ContextVar name={name}{default} at {:#x}>", this.as_value().id()))
    }

    /// See PEP 585.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }
}

#[methods(Token)]
mod token {
    #[new]
    fn new(vm: &Vm, _class: &Ref<Class>, _args: Args) -> PyResult {
        Err(vm.runtime_error("Tokens can only be created by ContextVars"))
    }

    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "MISSING", vm.alloc(Missing(())));
        Ok(())
    }

    #[getter]
    fn var(this: &Token) -> &Ref<ContextVar> {
        &this.variable
    }

    #[getter]
    fn old_value(vm: &Vm, this: &Token) -> Option<Value> {
        this.old_value.clone().or_else(|| vm.class::<Token>().lookup(name!(vm, "MISSING")))
    }

    /// Return the token.
    #[method]
    fn __enter__(this: &Value) -> &Value {
        this
    }

    /// Reset the variable.
    #[method]
    fn __exit__(vm: &Vm, this: &Ref<Token>, _type: &Value, _val: &Value, _tb: &Value) -> PyResult<()> {
        variable::reset(vm, &this.variable, this.as_value())
    }

    /// Only by identity, which leaves tokens unhashable.
    #[slot(compare)]
    fn compare(this: &Value, other: &Value, op: CompareOp) -> PyResult {
        equality(op, || this.is(other).then_some(Ok(true)))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Token>) -> PyResult<String> {
        let used = if this.is_used.get() { " used" } else { "" };
        Ok(format!("<Token{used} var={} at {:#x}>", vm.repr(this.variable.as_value())?, this.as_value().id()))
    }

    /// See PEP 585.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }
}

#[methods(Missing)]
mod missing {
    #[slot(repr)]
    fn repr(_this: &Value) -> &'static str {
        "<Token.MISSING>"
    }
}

/// Context variables.
#[module("_contextvars", classes = [Context, ContextVar, Token])]
pub mod contextvars {
    /// A copy of the current context.
    #[function]
    fn copy_context(vm: &Vm) -> Ref<Context> {
        Context::current(vm).copy(vm)
    }
}
