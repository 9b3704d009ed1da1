//! A class's annotations, which are evaluated when first read.
//!
//! The compiler stores `__annotate_func__`, and its result is kept as `__annotations_cache__`. An `__annotate__` or
//! `__annotations__` that the body defines itself comes first.

use keelback_core::prelude::*;

use super::type_attributes::require_mutable;

/// The first of two entries of the class's own dict, as read through the class.
fn own(vm: &Vm, class: &Ref<Class>, public: &Ref<Str>, private: &Ref<Str>) -> PyResult<Option<Value>> {
    if !class.is_heap() {
        return Err(vm.no_attribute(class.as_value(), public));
    }
    let found = class.dict().get_str(public).or_else(|| class.dict().get_str(private));
    found.map(|found| vm.descriptor_get(&found, None, class.as_value())).transpose()
}

#[methods(Class)]
pub mod attributes {
    #[getter]
    fn __annotations__(vm: &Vm, this: &Ref<Class>) -> PyResult {
        let cache = name!(vm, "__annotations_cache__");
        if let Some(known) = own(vm, this, name!(vm, "__annotations__"), cache)? {
            return Ok(known);
        }
        let annotate = vm.get_attr(this.as_value(), name!(vm, "__annotate__"))?;
        let annotations =
            if vm.is_callable(&annotate) { vm.call(&annotate, &[Value::small(1)])? } else { vm.new_dict().into() };
        if !annotations.is_a::<Dict>() {
            let kind = vm.type_name(&annotations);
            return Err(vm.type_error(format!("__annotate__ returned non-dict of type '{kind}'")));
        }
        this.dict().set_str(cache, annotations.clone());
        Ok(annotations)
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(vm: &Vm, this: &Class, value: Option<&Value>) -> PyResult<()> {
        let (dict, public, cache) = (this.dict(), name!(vm, "__annotations__"), name!(vm, "__annotations_cache__"));
        require_mutable(vm, this, public)?;
        let key = if dict.get_str(public).is_some() { public } else { cache };
        match value {
            Some(annotations) => dict.set_str(key, annotations.clone()),
            None => drop(dict.remove_str(key).ok_or_else(|| vm.attribute_error(public))?),
        }
        let outdated = [cache, name!(vm, "__annotate_func__"), name!(vm, "__annotate__")];
        outdated.into_iter().filter(|name| !name.is(key)).for_each(|name| drop(dict.remove_str(name)));
        Ok(())
    }

    #[getter]
    fn __annotate__(vm: &Vm, this: &Ref<Class>) -> PyResult {
        let private = name!(vm, "__annotate_func__");
        let found = own(vm, this, name!(vm, "__annotate__"), private)?;
        if found.is_none() {
            this.dict().set_str(private, Value::NONE);
        }
        Ok(found.unwrap_or_default())
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(vm: &Vm, this: &Class, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("cannot delete __annotate__ attribute"))?;
        require_mutable(vm, this, "__annotate__")?;
        if !value.is_none() {
            if !vm.is_callable(value) {
                return Err(vm.type_error("__annotate__ must be callable or None"));
            }
            this.dict().remove_str(name!(vm, "__annotations_cache__"));
        }
        this.dict().set_str(name!(vm, "__annotate_func__"), value.clone());
        Ok(())
    }
}
