//! `_asyncio`: futures and tasks.

#![deny(unsafe_code)]

mod future;
mod iterator;
mod library;
#[expect(unsafe_code)]
mod roster;
mod running;
mod task;

use keelback_core::native::{ModuleDef, NativeDef};
use keelback_core::prelude::*;

use crate::future::Future;
use crate::task::Task;

pub static MODULES: &[&ModuleDef] = &[&module::MODULE];

static FORGET_TASK: NativeDef = NativeDef {
    name: "_forget_running_task",
    doc: "A child process is not running its parent's task.",
    text_signature: "()",
    call: |vm, _, _| {
        vm.thread().running_task.set(None);
        Ok(Value::NONE)
    },
};

/// Futures and tasks for asyncio.
#[module("_asyncio", parts = [running::functions], classes = [Future, Task])]
mod module {
    #[setup]
    fn setup(vm: &Vm, _dict: &Ref<Dict>) -> PyResult<()> {
        let hooks = vm.new_dict();
        hooks.define(vm, "after_in_child", vm.native_function(&FORGET_TASK, Value::NONE));
        vm.call_with_dict(&vm.import_attr("posix", "register_at_fork")?, &[], Some(&hooks))?;
        library::Library::of(vm).map(drop)
    }
}
