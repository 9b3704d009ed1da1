//! `_weakref`. The methods of the references themselves are with the built-in types.

mod proxy;

use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;

use self::proxy::{CallableProxy, Proxy};

/// References that do not keep an object alive.
#[module("_weakref", classes = [WeakRef, Proxy, CallableProxy])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "ref", vm.class::<WeakRef>());
        Ok(())
    }

    /// How many weak references and proxies an object has.
    #[function]
    fn getweakrefcount(object: &Value) -> usize {
        object.weak_references().count()
    }

    /// An object's weak references and proxies.
    #[function]
    fn getweakrefs(object: &Value) -> Vec<Value> {
        object.weak_references().map(Value::from).collect()
    }

    /// A stand-in for an object that does not keep it alive. When the object goes, callback is called with the proxy.
    #[function("object, callback=None, /")]
    fn proxy(vm: &Vm, object: &Value, callback: Option<Value>) -> PyResult<Ref<WeakRef>> {
        let class = if vm.is_callable(object) { vm.class::<CallableProxy>() } else { vm.class::<Proxy>() };
        vm.weak_reference_as(class, object, callback)
    }

    /// Delete `dct[key]` if it is a dead weak reference.
    #[function]
    fn _remove_dead_weakref(vm: &Vm, dct: &Dict, key: &Value) -> PyResult<()> {
        let Some(position) = dct.find(vm, key, vm.hash_dict_key(key)?)? else { return Ok(()) };
        let link = dct.value_at(position).unwrap_or_default().into_ref::<WeakRef>();
        if link.map_err(|_| vm.type_error("not a weakref"))?.get().is_none() {
            dct.remove_at(position);
        }
        Ok(())
    }
}
