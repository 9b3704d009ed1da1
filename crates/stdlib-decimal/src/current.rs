//! The current context, which is a context variable.

use keelback_builtins::runtime::ContextVar;
use keelback_core::prelude::*;

use crate::Shared;
use crate::context::{Context, Settings};

#[inline]
pub fn current(vm: &Vm) -> PyResult<Ref<Context>> {
    let shared = Shared::get(vm)?;
    match ContextVar::lookup(vm, &shared.current)?.map(Value::into_ref) {
        Some(Ok(context)) => Ok(context),
        _ => install(vm, &shared.templates[0]),
    }
}

/// What a `context=None` parameter means.
#[inline]
pub fn given_or_current(vm: &Vm, context: &Value) -> PyResult<Ref<Context>> {
    if context.is_none() {
        return current(vm);
    }
    context.downcast().cloned().ok_or_else(|| vm.type_error("optional argument must be a context"))
}

/// A template is copied, so that it gathers no flags.
#[cold]
fn install(vm: &Vm, context: &Ref<Context>) -> PyResult<Ref<Context>> {
    let shared = Shared::get(vm)?;
    let context = if shared.templates.iter().any(|template| template.is(context)) {
        vm.alloc(Context { flags: Default::default(), ..(**context).clone() })
    } else {
        context.clone()
    };
    vm.call_method(shared.current.as_value(), name!(vm, "set"), &[context.to_value()])?;
    Ok(context)
}

#[class("decimal.ContextManager", methods = [manager])]
#[derive(Trace)]
struct ContextManager {
    inner: Ref<Context>,
    outer: Ref<Context>,
}

#[methods(ContextManager)]
mod manager {
    #[method]
    fn __enter__(vm: &Vm, this: &ContextManager) -> PyResult<Ref<Context>> {
        install(vm, &this.inner)
    }

    #[method]
    fn __exit__(vm: &Vm, this: &ContextManager, _details: &[Value]) -> PyResult<()> {
        install(vm, &this.outer).map(drop)
    }
}

#[functions("_decimal")]
pub mod functions {
    /// The context of this thread or task.
    #[function]
    fn getcontext(vm: &Vm) -> PyResult<Ref<Context>> {
        current(vm)
    }

    /// Make a context that of this thread or task.
    #[function]
    fn setcontext(vm: &Vm, context: &Value) -> PyResult<()> {
        install(vm, context.downcast().ok_or_else(|| vm.type_error("argument must be a context"))?).map(drop)
    }

    /// A context manager that runs its block in a copy of a context, with any attributes changed as given.
    #[function("ctx=None, **kwargs")]
    fn localcontext(vm: &Vm, ctx: &Value, kwargs: Keywords) -> PyResult {
        let (outer, inner) = (current(vm)?, vm.alloc((*given_or_current(vm, ctx)?).clone()));
        let mut settings = Settings::default();
        for (name, value) in kwargs.iter() {
            let index = Context::SETTINGS.iter().position(|known| known.as_bytes() == name.as_bytes());
            let unknown = || vm.type_error(format!("this function got an unexpected keyword argument '{name}'"));
            settings[index.ok_or_else(unknown)?] = value.some();
        }
        inner.apply(vm, settings)?;
        Ok(vm.alloc(ContextManager { inner, outer }).into())
    }
}
