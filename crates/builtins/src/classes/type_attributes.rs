//! The attributes that every class has, such as `__name__`, `__bases__` and `__dict__`.

use std::fmt::Display;
use std::ptr;

use keelback_core::class::Flags;
use keelback_core::prelude::*;

use super::creation::check_name;
use super::creation::layout::{item_size, storage};
use super::{mapping_proxy, reassignment};

/// A class's name as `repr` shows it.
pub fn full_name(vm: &Vm, class: &Class) -> String {
    match module_of(vm, class).as_ref().and_then(Value::downcast::<Str>) {
        Some(module) if module.as_bytes() != b"builtins" => format!("{module}.{}", class.qualname.get()),
        _ => class.name(),
    }
}

fn module_of(vm: &Vm, class: &Class) -> Option<Value> {
    match class.native() {
        Some(native) => Some(vm.intern(native.module()).into()),
        None => class.dict().get_str(name!(vm, "__module__")),
    }
}

pub fn require_mutable(vm: &Vm, class: &Class, attribute: impl Display) -> PyResult<()> {
    if class.is_heap() {
        return Ok(());
    }
    Err(vm.type_error(format!("cannot set '{attribute}' attribute of immutable type '{}'", class.name())))
}

/// The new value of an attribute that cannot be deleted.
fn assigned<'a>(vm: &Vm, class: &Ref<Class>, attribute: &str, value: Option<&'a Value>) -> PyResult<&'a Value> {
    require_mutable(vm, class, attribute)?;
    let value = value.ok_or_else(|| {
        vm.type_error(format!("cannot delete '{attribute}' attribute of immutable type '{}'", class.name()))
    })?;
    crate::runtime::audit(vm, "object.__setattr__", &[class.to_value(), attribute.into_value(vm), value.clone()])?;
    Ok(value)
}

fn assigned_name(vm: &Vm, class: &Ref<Class>, attribute: &str, value: Option<&Value>) -> PyResult<Ref<Str>> {
    assigned(vm, class, attribute, value)?.clone().into_ref().map_err(|other| {
        let (owner, kind) = (class.name(), vm.type_name(&other));
        vm.type_error(format!("can only assign string to {owner}.{attribute}, not '{kind}'"))
    })
}

/// An entry of the class's own dict. That of `type` holds the descriptor that is asking.
fn own_entry(vm: &Vm, class: &Ref<Class>, name: &Ref<Str>) -> Option<Value> {
    class.dict().get_str(name).filter(|_| !class.is(vm.class::<Class>()))
}

/// The parameters of the native classes that take their arguments apart themselves, for speed or for their errors.
fn hand_bound_parameters(class: &str) -> Option<&'static str> {
    Some(match class {
        "object" | "NoneType" | "NotImplementedType" | "ellipsis" => "",
        "complex" => "real=0, imag=0",
        "map" => "function, iterable, /, *iterables, strict=False",
        "functools.partial" => "func, /, *args, **keywords",
        "types.SimpleNamespace" => "mapping_or_iterable=(), /, **kwargs",
        _ => return None,
    })
}

/// The signature at the head of a docstring, written as `Name(a, b)` above a line of two dashes.
fn signature_in(doc: &str, name: &str) -> Option<String> {
    let (parameters, _) = doc.strip_prefix(name)?.strip_prefix('(')?.split_once(")\n--\n\n")?;
    (!parameters.contains("\n\n")).then(|| format!("({parameters})"))
}

/// CPython's `tp_flags`.
fn flag_bits(vm: &Vm, class: &Class) -> u32 {
    let (flags, is_heap) = (class.flags(), class.is_heap());
    let has = |flag| flags.contains(flag);
    let derives = |base: &Class| class.is_subclass(base);
    // `copyreg` copies an instance through the first class of its MRO that does not claim to be a heap type.
    let is_mixin = ptr::eq(class.payload_def(), Object::def()) && class.native().is_some_and(|n| n.name.contains('.'));
    let bits = [
        (3, is_heap && has(Flags::WEAKREFS)),
        (4, is_heap && has(Flags::DICT)),
        (5, has(Flags::SEQUENCE)),
        (6, has(Flags::MAPPING)),
        (7, !class.has(Slot::New)),
        (8, !is_heap),
        (9, is_heap || is_mixin),
        (10, has(Flags::SUBCLASSABLE)),
        (12, true),
        (14, class.is_collected()),
        (20, has(Flags::ABSTRACT)),
        (22, has(Flags::MATCH_SELF)),
        (24, derives(vm.class::<Int>())),
        (25, derives(vm.class::<List>())),
        (26, derives(vm.class::<Tuple>())),
        (27, derives(vm.class::<Bytes>())),
        (28, derives(vm.class::<Str>())),
        (29, derives(vm.class::<Dict>())),
        (30, derives(vm.class::<Exception>())),
        (31, derives(vm.class::<Class>())),
    ];
    bits.into_iter().map(|(bit, is_set)| u32::from(is_set) << bit).sum()
}

#[methods(Class)]
pub mod attributes {
    #[member]
    fn __basicsize__(this: &Class) -> usize {
        this.basic_size()
    }

    #[member]
    fn __itemsize__(this: &Class) -> usize {
        item_size(this)
    }

    #[member]
    fn __flags__(vm: &Vm, this: &Class) -> u32 {
        flag_bits(vm, this)
    }

    /// Negative, as in CPython, when the interpreter decides where weak references are listed.
    #[member]
    fn __weakrefoffset__(this: &Class) -> i32 {
        if storage(this).contains(Flags::WEAKREFS) { -32 } else { 0 }
    }

    #[member]
    fn __base__(this: &Class) -> Option<Ref<Class>> {
        this.base()
    }

    /// Negative, as in CPython, when the interpreter decides where the dict is kept.
    #[member]
    fn __dictoffset__(this: &Class) -> i32 {
        -i32::from(storage(this).contains(Flags::DICT))
    }

    #[getter]
    fn __name__(this: &Class) -> Ref<Str> {
        this.name.get()
    }

    #[setter(name = "__name__")]
    fn set_name(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        let name = assigned_name(vm, this, "__name__", value)?;
        check_name(vm, &name).map(|()| this.name.set(name))
    }

    #[getter]
    fn __qualname__(this: &Class) -> Ref<Str> {
        this.qualname.get()
    }

    #[setter(name = "__qualname__")]
    fn set_qualname(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        assigned_name(vm, this, "__qualname__", value).map(|name| this.qualname.set(name))
    }

    #[getter]
    fn __bases__(this: &Class) -> Ref<Tuple> {
        this.bases()
    }

    #[setter(name = "__bases__")]
    fn set_bases(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        reassignment::assign_bases(vm, this, assigned(vm, this, "__bases__", value)?)
    }

    #[getter]
    fn __mro__(this: &Class) -> Option<Ref<Tuple>> {
        this.mro()
    }

    #[getter]
    fn __module__(vm: &Vm, this: &Class) -> PyResult {
        module_of(vm, this).ok_or_else(|| vm.attribute_error("__module__"))
    }

    #[setter(name = "__module__")]
    fn set_module(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        let module = assigned(vm, this, "__module__", value)?;
        this.dict().remove_str(name!(vm, "__firstlineno__"));
        this.dict().set_str(name!(vm, "__module__"), module.clone());
        Ok(())
    }

    #[getter]
    fn __abstractmethods__(vm: &Vm, this: &Ref<Class>) -> PyResult {
        let name = name!(vm, "__abstractmethods__");
        own_entry(vm, this, name).ok_or_else(|| vm.attribute_error(name))
    }

    #[setter(name = "__abstractmethods__")]
    fn set_abstract_methods(vm: &Vm, this: &Class, value: Option<&Value>) -> PyResult<()> {
        let name = name!(vm, "__abstractmethods__");
        require_mutable(vm, this, name)?;
        let is_abstract = value.map_or(Ok(false), |names| vm.is_true(names))?;
        match value {
            Some(names) => this.dict().set_str(name, names.clone()),
            None => drop(this.dict().remove_str(name).ok_or_else(|| vm.attribute_error(name))?),
        }
        this.set_flags(Flags::ABSTRACT, is_abstract);
        Ok(())
    }

    #[getter]
    fn __dict__(vm: &Vm, this: &Class) -> Value {
        mapping_proxy(vm, this.dict().to_value())
    }

    #[getter]
    fn __doc__(vm: &Vm, this: &Ref<Class>) -> PyResult {
        if let Some(native) = this.native().filter(|native| !native.doc.is_empty()) {
            return Ok(native.doc.into_value(vm));
        }
        vm.descriptor_get(&this.dict().get_str(name!(vm, "__doc__")).unwrap_or_default(), None, this.as_value())
    }

    #[setter(name = "__doc__")]
    fn set_doc(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        assigned(vm, this, "__doc__", value).map(|doc| this.dict().set_str(name!(vm, "__doc__"), doc.clone()))
    }

    #[getter]
    fn __text_signature__(vm: &Vm, this: &Ref<Class>) -> Option<String> {
        if this.is_heap() {
            let doc = this.dict().get_str(name!(vm, "__doc__"))?.into_ref::<Str>().ok()?;
            return signature_in(doc.as_str()?, &this.name());
        }
        let parameters = hand_bound_parameters(&this.name()).or_else(|| this.constructor_signature())?;
        (parameters != "*args, **kwargs").then(|| format!("({parameters})"))
    }

    #[getter]
    fn __type_params__(vm: &Vm, this: &Ref<Class>) -> Value {
        own_entry(vm, this, name!(vm, "__type_params__")).unwrap_or_else(|| vm.empty_tuple().to_value())
    }

    #[setter(name = "__type_params__")]
    fn set_type_params(vm: &Vm, this: &Ref<Class>, value: Option<&Value>) -> PyResult<()> {
        let name = name!(vm, "__type_params__");
        assigned(vm, this, "__type_params__", value).map(|parameters| this.dict().set_str(name, parameters.clone()))
    }
}
