//! Audit hooks, which `sys.addaudithook` adds.

use keelback_core::prelude::*;

#[derive(Default)]
struct AuditHooks(List);

/// `sys.audit(event, *arguments)`.
#[inline]
pub fn audit(vm: &Vm, event: &str, arguments: &[Value]) -> PyResult<()> {
    if vm.is_audited.get() { call_hooks(vm, event, arguments) } else { Ok(()) }
}

#[cold]
fn call_hooks(vm: &Vm, event: &str, arguments: &[Value]) -> PyResult<()> {
    let hooks = &vm.state::<AuditHooks>().0;
    let arguments = [vm.str(event).into(), vm.tuple_cloned(arguments).into()];
    // Debuggers and profilers see a hook only if it asks for that.
    let is_observing = &vm.thread().is_observing;
    let was_observing = is_observing.replace(true);
    let outcome = hooks.iter().try_for_each(|hook| {
        let can_trace = vm.find_attr(&hook, name!(vm, "__cantrace__"))?.map_or(Ok(false), |flag| vm.is_true(&flag))?;
        is_observing.set(was_observing || !can_trace);
        vm.call(&hook, &arguments).map(|_| is_observing.set(true))
    });
    is_observing.set(was_observing);
    outcome
}

/// `sys.addaudithook(hook)`. The hooks that are already there can refuse it, by raising.
pub fn add_audit_hook(vm: &Vm, hook: Value) -> PyResult<()> {
    if vm.catch::<exc::Exception, _>(audit(vm, "sys.addaudithook", &[]))?.is_some() {
        vm.state::<AuditHooks>().0.push(hook);
        vm.is_audited.set(true);
    }
    Ok(())
}
