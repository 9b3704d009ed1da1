//! Audit hooks, which `sys.addaudithook` adds.

use keelback_core::prelude::*;

#[derive(Default)]
struct AuditHooks(List);

/// `sys.audit(event, *arguments)`.
pub fn audit(vm: &Vm, event: &str, arguments: &[Value]) -> PyResult<()> {
    let hooks = &vm.state::<AuditHooks>().0;
    if hooks.is_empty() {
        return Ok(());
    }
    let arguments = [vm.str(event).into(), vm.tuple_cloned(arguments).into()];
    hooks.iter().try_for_each(|hook| vm.call(&hook, &arguments).map(drop))
}

/// `sys.addaudithook(hook)`. The hooks that are already there can refuse it, by raising.
pub fn add_audit_hook(vm: &Vm, hook: Value) -> PyResult<()> {
    if vm.catch::<exc::Exception, _>(audit(vm, "sys.addaudithook", &[]))?.is_some() {
        vm.state::<AuditHooks>().0.push(hook);
    }
    Ok(())
}
