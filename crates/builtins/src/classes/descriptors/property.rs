//! `property`.

use std::slice::from_ref;

use keelback_core::objects::Property;
use keelback_core::prelude::*;

use crate::classes::is_abstract;

fn name_of(vm: &Vm, property: &Property) -> PyResult<Option<Value>> {
    match (property.name.get(), property.getter.get()) {
        (None, Some(getter)) => vm.find_attr(&getter, name!(vm, "__name__")),
        (name, _) => Ok(name),
    }
}

#[cold]
fn lacks<T>(vm: &Vm, property: &Property, instance: &Value, accessor: &str) -> PyResult<T> {
    let name = name_of(vm, property)?.map(|name| vm.repr(&name)).transpose()?;
    let name = name.map(|name| format!(" {name}")).unwrap_or_default();
    let owner = vm.repr(vm.type_of(instance).qualname.get().as_value())?;
    Err(vm.attribute_error(format!("property{name} of {owner} object has no {accessor}")))
}

/// A property of the same class, with one of getter, setter and deleter replaced.
fn with_accessor(vm: &Vm, old: &Ref<Property>, position: usize, accessor: &Value) -> PyResult {
    let mut parts = [&old.getter, &old.setter, &old.deleter, &old.doc].map(|part| part.get().unwrap_or_default());
    if !accessor.is_none() {
        parts[position] = accessor.clone();
    }
    if old.doc_is_from_getter.get() && !parts[0].is_none() {
        parts[3] = Value::NONE;
    }
    let new = vm.call(vm.type_of(old.as_value()).as_value(), &parts)?;
    new.downcast::<Property>().inspect(|new| new.name.set(old.name.get()));
    Ok(new)
}

#[methods(Property)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Property>> {
        vm.alloc_as(class, Property::default())
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<Property>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        match (instance.and_then(Value::some), this.getter.get()) {
            (None, _) => Ok(this.to_value()),
            (Some(instance), Some(getter)) => vm.call(&getter, from_ref(instance)),
            (Some(instance), None) => lacks(vm, this, instance, "getter"),
        }
    }

    #[slot(set)]
    fn set(vm: &Vm, this: &Property, instance: &Value, value: &Value) -> PyResult<()> {
        let Some(setter) = this.setter.get() else { return lacks(vm, this, instance, "setter") };
        vm.call_with_receiver(&setter, instance, Args::new(from_ref(value))).map(drop)
    }

    #[slot(delete)]
    fn delete(vm: &Vm, this: &Property, instance: &Value) -> PyResult<()> {
        let Some(deleter) = this.deleter.get() else { return lacks(vm, this, instance, "deleter") };
        vm.call(&deleter, from_ref(instance)).map(drop)
    }

    #[init("fget=None, fset=None, fdel=None, doc=None")]
    fn init(
        vm: &Vm,
        this: &Ref<Property>,
        getter: Option<Value>,
        setter: Option<Value>,
        deleter: Option<Value>,
        mut doc: Option<Value>,
    ) -> PyResult<()> {
        if this.getter.is_set() || this.setter.is_set() {
            // Compiled code takes the functions of a class's properties for constant.
            vm.invalidate_all_classes();
        }
        this.getter.set(getter.clone());
        this.setter.set(setter);
        this.deleter.set(deleter);
        this.name.set(None);
        this.doc.set(None);
        this.doc_is_from_getter.set(false);
        if let (None, Some(getter)) = (&doc, getter) {
            doc = vm.find_attr(&getter, name!(vm, "__doc__"))?.filter(|doc| !doc.is_none());
            this.doc_is_from_getter.set(doc.is_some());
        }
        if this.as_value().is_exactly::<Property>() {
            this.doc.set(doc);
            return Ok(());
        }
        // A subclass's own `__doc__` hides the descriptor of `property`.
        let stored = vm.set_attr(this.as_value(), name!(vm, "__doc__"), &doc.unwrap_or_default());
        if this.doc_is_from_getter.get() { stored } else { vm.catch::<exc::AttributeError, _>(stored).map(drop) }
    }

    /// A copy of the property, with another getter.
    #[method]
    fn getter(vm: &Vm, this: &Ref<Property>, object: &Value) -> PyResult {
        with_accessor(vm, this, 0, object)
    }

    /// A copy of the property, with another setter.
    #[method]
    fn setter(vm: &Vm, this: &Ref<Property>, object: &Value) -> PyResult {
        with_accessor(vm, this, 1, object)
    }

    /// A copy of the property, with another deleter.
    #[method]
    fn deleter(vm: &Vm, this: &Ref<Property>, object: &Value) -> PyResult {
        with_accessor(vm, this, 2, object)
    }

    /// Tells the property its owner and its name.
    #[method]
    fn __set_name__(vm: &Vm, this: &Property, args: &[Value]) -> PyResult<()> {
        let [_owner, name] = args else {
            let given = args.len();
            return Err(vm.type_error(format!("__set_name__() takes 2 positional arguments but {given} were given")));
        };
        this.name.set(Some(name.clone()));
        Ok(())
    }

    #[member]
    fn fget(this: &Property) -> Option<Value> {
        this.getter.get()
    }

    #[member]
    fn fset(this: &Property) -> Option<Value> {
        this.setter.get()
    }

    #[member]
    fn fdel(this: &Property) -> Option<Value> {
        this.deleter.get()
    }

    #[getter]
    fn __doc__(this: &Property) -> Option<Value> {
        this.doc.get()
    }

    #[setter(name = "__doc__")]
    fn set_doc(this: &Property, doc: Option<&Value>) {
        this.doc.set(doc.cloned());
    }

    #[getter]
    fn __name__(vm: &Vm, this: &Property) -> PyResult {
        name_of(vm, this)?.ok_or_else(|| vm.attribute_error("'property' object has no attribute '__name__'"))
    }

    #[setter(name = "__name__")]
    fn set_name(this: &Property, name: Option<&Value>) {
        this.name.set(name.cloned());
    }

    #[getter]
    fn __isabstractmethod__(vm: &Vm, this: &Property) -> PyResult<bool> {
        let mut accessors = [&this.getter, &this.setter, &this.deleter].into_iter().filter_map(Field::get);
        accessors.try_fold(false, |found, accessor| Ok(found || is_abstract(vm, &accessor)?))
    }
}
