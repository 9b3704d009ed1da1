//! `types.SimpleNamespace`.

use keelback_core::prelude::*;

use super::equality;

/// An object whose attributes are the given ones, and that compares and prints by them.
#[class("types.SimpleNamespace", subclassable, dict, methods = [simple_namespace])]
#[derive(Trace)]
pub struct SimpleNamespace(());

/// A `types.SimpleNamespace`.
pub fn namespace(vm: &Vm, attributes: &[(&str, Value)]) -> Value {
    let this = vm.alloc(SimpleNamespace(())).into();
    for (name, value) in attributes {
        vm.set_own_attribute(&this, &vm.intern(*name), value.clone());
    }
    this
}

fn attributes(vm: &Vm, this: &Value) -> Ref<Dict> {
    vm.instance_dict(this).unwrap_or_else(|| vm.new_dict())
}

fn set_all(vm: &Vm, this: &Value, args: Args) {
    for (name, value) in args.keywords() {
        vm.set_own_attribute(this, name, value.clone());
    }
}

#[methods(SimpleNamespace)]
mod simple_namespace {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<SimpleNamespace>> {
        vm.alloc_as(class, SimpleNamespace(()))
    }

    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        match args.positional() {
            [] => {}
            [source] => {
                let given = vm.call(vm.class::<Dict>().as_value(), std::slice::from_ref(source))?;
                if given.downcast::<Dict>().is_some_and(|given| given.iter().any(|(key, _)| !key.is_a::<Str>())) {
                    return Err(vm.type_error("keywords must be strings"));
                }
                attributes(vm, this).update(vm, &given)?;
            }
            more => {
                let class = vm.type_of(this).name.get();
                return Err(vm.type_error(format!("{class} expected at most 1 argument, got {}", more.len())));
            }
        }
        set_all(vm, this, args);
        Ok(())
    }

    #[member]
    fn __dict__(vm: &Vm, this: &Value) -> Ref<Dict> {
        attributes(vm, this)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult<String> {
        let class = if this.is_exactly::<SimpleNamespace>() { "namespace".into() } else { vm.type_name(this) };
        let Some(_guard) = vm.repr_guard(this) else { return Ok(format!("{class}(...)")) };
        let mut parts = Vec::new();
        for (name, value) in attributes(vm, this).copy().iter() {
            if let Some(name) = name.downcast::<Str>().filter(|name| !name.is_empty()) {
                parts.push(format!("{name}={}", vm.repr(&value)?));
            }
        }
        Ok(format!("{class}({})", parts.join(", ")))
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Value, other: &Value, op: CompareOp) -> PyResult {
        let equal = || vm.equal(attributes(vm, this).as_value(), attributes(vm, other).as_value());
        equality(op, || other.is_a::<SimpleNamespace>().then(equal))
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> (Ref<Class>, Ref<Tuple>, Ref<Dict>) {
        (vm.type_of(this), vm.empty_tuple().clone(), attributes(vm, this))
    }

    /// A copy with some attributes changed.
    #[method]
    fn __replace__(vm: &Vm, this: &Value, changes: Args) -> PyResult {
        if !changes.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        let copy = vm.call(vm.type_of(this).as_value(), &[])?;
        if !copy.is_a::<SimpleNamespace>() {
            let (class, got) = (vm.qualified_type_name(this), vm.qualified_type_name(&copy));
            return Err(
                vm.type_error(format!("expect types.SimpleNamespace type, but {class}() returned '{got}' object"))
            );
        }
        attributes(vm, &copy).update(vm, attributes(vm, this).as_value())?;
        set_all(vm, &copy, changes);
        Ok(copy)
    }
}
