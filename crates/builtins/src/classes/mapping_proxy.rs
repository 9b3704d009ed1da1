//! `mappingproxy`, through which Python sees a class's dict.

use keelback_core::prelude::*;

use super::generic_alias;

/// A read-only view of a mapping.
#[class("mappingproxy", mapping, methods = [methods])]
#[derive(Trace)]
pub struct MappingProxy {
    mapping: Value,
}

pub fn mapping_proxy(vm: &Vm, mapping: Value) -> Value {
    vm.alloc(MappingProxy { mapping }).into()
}

impl MappingProxy {
    pub fn mapping(&self) -> &Value {
        &self.mapping
    }

    /// The mapping, for an operation that recurses natively when that is a proxy too.
    fn inner(&self, vm: &Vm) -> PyResult<&Value> {
        vm.check_stack(" while calling a Python object").map(|()| &self.mapping)
    }
}

#[methods(MappingProxy)]
mod methods {
    #[new("mapping")]
    fn new(vm: &Vm, _class: &Ref<Class>, mapping: &Value) -> PyResult {
        if !vm.has_slot(mapping, Slot::GetItem) || mapping.is_a::<List>() || mapping.is_a::<Tuple>() {
            let kind = vm.type_name(mapping);
            return Err(vm.type_error(format!("mappingproxy() argument must be a mapping, not {kind}")));
        }
        Ok(mapping_proxy(vm, mapping.clone()))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &MappingProxy) -> PyResult<String> {
        Ok(format!("mappingproxy({})", vm.repr(&this.mapping)?))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &MappingProxy) -> PyResult<i64> {
        vm.hash(this.inner(vm)?)
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &MappingProxy) -> PyResult<Ref<Str>> {
        vm.to_str(&this.mapping)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &MappingProxy, other: &Value, op: CompareOp) -> PyResult {
        vm.compare(op, &this.mapping, other)
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.iter(this.inner(vm)?)
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let [left, right] = [left, right].map(|side| side.downcast::<MappingProxy>().map_or(Ok(side), |p| p.inner(vm)));
        vm.binary(BinaryOp::Or, left?, right?)
    }

    #[slot(ior)]
    fn update(vm: &Vm, _this: &Value, _other: &Value) -> PyResult {
        Err(vm.type_error("'|=' is not supported by mappingproxy; use '|' instead"))
    }

    #[slot(len)]
    fn len(vm: &Vm, this: &MappingProxy) -> PyResult<usize> {
        vm.len(this.inner(vm)?)
    }

    #[slot(getitem)]
    fn item(vm: &Vm, this: &MappingProxy, key: &Value) -> PyResult {
        vm.get_item(this.inner(vm)?, key)
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &MappingProxy, key: &Value) -> PyResult<bool> {
        vm.contains(this.inner(vm)?, key)
    }

    /// The value for key, or else default.
    #[method("key, default=None, /")]
    fn get(vm: &Vm, this: &MappingProxy, key: Value, default: Value) -> PyResult {
        match this.mapping.downcast_exact::<Dict>() {
            Some(dict) => Ok(dict.get(vm, &key)?.unwrap_or(default)),
            None => vm.call_method(&this.mapping, name!(vm, "get"), &[key, default]),
        }
    }

    /// A view of the mapping's keys.
    #[method]
    fn keys(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.call_method(&this.mapping, name!(vm, "keys"), &[])
    }

    /// A view of the mapping's values.
    #[method]
    fn values(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.call_method(&this.mapping, name!(vm, "values"), &[])
    }

    /// A view of the mapping's (key, value) pairs.
    #[method]
    fn items(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.call_method(&this.mapping, name!(vm, "items"), &[])
    }

    /// A shallow copy of the mapping.
    #[method]
    fn copy(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.call_method(&this.mapping, name!(vm, "copy"), &[])
    }

    /// A generic alias of this class.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }

    /// The keys, last to first.
    #[method]
    fn __reversed__(vm: &Vm, this: &MappingProxy) -> PyResult {
        vm.call_method(&this.mapping, name!(vm, "__reversed__"), &[])
    }
}
