//! `keelback.explain`: questions about live objects. The answers come from the real objects, and run none of their hooks.

mod alive;
mod layout;
mod lookup;

use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use crate::render::visible;

pub static MODULES: &[&ModuleDef] = &[&package::MODULE, &explain::MODULE];

fn print(vm: &Vm, lines: &[String], file: Option<Value>) -> PyResult<()> {
    let text: String = lines.iter().map(|line| visible(line) + "\n").collect();
    let file = file.or_else(|| vm.sys_attr(name!(vm, "stdout"))).filter(|file| !file.is_none());
    file.map_or(Ok(()), |file| vm.call_method(&file, name!(vm, "write"), &[text.into_value(vm)]).map(drop))
}

/// What Keelback offers beyond Python.
#[module("keelback")]
mod package {
    #[setup]
    fn be_a_package(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "__path__", Vec::<Value>::new());
        Ok(())
    }
}

/// Ask how an attribute is found, how a class is laid out, or why an object is alive.
///
/// Each function prints its answer to `file`, or to standard output. None runs any of the program's own code.
#[module("keelback.explain")]
mod explain {
    /// Show each place that `obj.name` searches, what wins and why, and how a function becomes a method.
    #[function("obj, name, /, *, file=None")]
    fn lookup(vm: &Vm, obj: &Value, name: &Ref<Str>, file: Option<Value>) -> PyResult<()> {
        print(vm, &lookup::tell(vm, obj, &vm.intern(name.as_wtf8())), file)
    }

    /// Show a class's metaclass, order, flags and sizes, and the class that each of its slots comes from.
    #[function("cls, /, *, file=None")]
    fn layout(vm: &Vm, cls: &Ref<Class>, file: Option<Value>) -> PyResult<()> {
        print(vm, &layout::tell(vm, cls)?, file)
    }

    /// Show an object's reference count and generation, and the shortest chains of references that keep it alive.
    #[function("obj, /, *, file=None")]
    fn alive(vm: &Vm, obj: &Value, file: Option<Value>) -> PyResult<()> {
        print(vm, &alive::tell(vm, obj), file)
    }
}
