//! `object`: what every instance does unless its class says otherwise.

use keelback_core::class::Flags;
use keelback_core::prelude::*;

use super::creation::layout::item_size;
use super::{directory, pickling, reassignment, type_attributes};

fn overrides(vm: &Vm, class: &Class, slot: Slot) -> bool {
    !class.shares_slot(vm.class::<Object>(), slot)
}

#[cold]
fn refuse_abstract(vm: &Vm, class: &Ref<Class>) -> PyResult {
    let mut names = vm.collect(&vm.get_attr(class.as_value(), name!(vm, "__abstractmethods__"))?)?;
    crate::containers::sort(vm, &mut names, None, false)?;
    let plural = if names.len() > 1 { "s" } else { "" };
    let names = vm.call_method(&"', '".into_value(vm), name!(vm, "join"), &[names.into_value(vm)])?;
    Err(vm.type_error(format!(
        "Can't instantiate abstract class {} without an implementation for abstract method{plural} '{}'",
        class.name(),
        vm.to_str(&names)?
    )))
}

#[methods(Object)]
pub mod methods {
    /// Arguments are for whichever of `__new__` and `__init__` the class overrides, and that one must not pass them on.
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult {
        if !args.is_empty() && overrides(vm, class, Slot::New) {
            return Err(vm.type_error("object.__new__() takes exactly one argument (the type to instantiate)"));
        }
        if !args.is_empty() && !overrides(vm, class, Slot::Init) {
            return Err(vm.type_error(format!("{}() takes no arguments", class.name())));
        }
        if class.flags().contains(Flags::ABSTRACT) { refuse_abstract(vm, class) } else { vm.alloc_plain(class) }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> String {
        format!("<{} object at {:#x}>", type_attributes::full_name(vm, &vm.type_of(this)), this.id())
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Value) -> i64 {
        vm.hash_identity(this)
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Value) -> PyResult {
        vm.try_unary_slot(Slot::Repr, this).unwrap_or_else(|| vm.call_slot(Slot::Repr, this, &[]))
    }

    #[slot(getattribute)]
    fn attribute(vm: &Vm, this: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        vm.generic_get_attr(this, name)
    }

    #[slot(setattr)]
    fn set_attribute(vm: &Vm, this: &Value, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        vm.generic_set_attr(this, name, value)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Value, other: &Value, op: CompareOp) -> PyResult {
        match op {
            CompareOp::Eq if this.is(other) => Ok(Value::TRUE),
            CompareOp::Ne => {
                let equal = vm.call_slot(Slot::Eq, this, std::slice::from_ref(other))?;
                Ok(if equal.is_not_implemented() { equal } else { Value::bool(!vm.is_true(&equal)?) })
            }
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        if args.is_empty() {
            return Ok(());
        }
        let class = vm.type_of(this);
        let culprit = match (overrides(vm, &class, Slot::Init), overrides(vm, &class, Slot::New)) {
            (true, _) => "object".into(),
            (false, false) => class.name(),
            (false, true) => return Ok(()),
        };
        Err(vm.type_error(format!("{culprit}.__init__() takes exactly one argument (the instance to initialize)")))
    }

    /// Helper for pickle.
    #[method]
    fn __reduce_ex__(vm: &Vm, this: &Value, protocol: i32) -> PyResult {
        pickling::reduce_unless_overridden(vm, this, protocol)
    }

    /// Helper for pickle.
    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
        pickling::reduce(vm, this, 0)
    }

    /// Helper for pickle.
    #[method]
    fn __getstate__(vm: &Vm, this: &Value) -> PyResult {
        pickling::default_state(vm, this, false)
    }

    /// Lets an abstract class decide issubclass(): True, False, or NotImplemented to leave it to the usual rules.
    #[classmethod]
    fn __subclasshook__(_class: &Value, _object: &Value) -> Value {
        Value::NOT_IMPLEMENTED
    }

    /// Called on the parent of each new class. This one does nothing.
    #[classmethod]
    fn __init_subclass__(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<()> {
        let refused = match args.values().len() {
            0 => return Ok(()),
            _ if args.has_keywords() => "keyword arguments".into(),
            given => format!("arguments ({given} given)"),
        };
        Err(vm.type_error(format!("{}.__init_subclass__() takes no {refused}", class.qualname.get())))
    }

    /// str(self), provided that format_spec is empty.
    #[method]
    fn __format__(vm: &Vm, this: &Value, format_spec: &Str) -> PyResult<Ref<Str>> {
        if !format_spec.is_empty() {
            return Err(vm.type_error(format!("unsupported format string passed to {}.__format__", vm.type_name(this))));
        }
        vm.to_str(this)
    }

    /// The bytes that the object itself occupies.
    #[method]
    fn __sizeof__(vm: &Vm, this: &Value) -> usize {
        let class = vm.type_of(this);
        let items = this.downcast::<Tuple>().map_or(0, |tuple| tuple.len());
        this.block_size().max(class.basic_size()) + items * item_size(&class)
    }

    /// The names of the object's attributes and of its class's.
    #[method]
    fn __dir__(vm: &Vm, this: &Value) -> PyResult<Vec<Value>> {
        directory::of_instance(vm, this)
    }

    /// object class
    #[getter]
    fn __class__(vm: &Vm, this: &Value) -> Ref<Class> {
        vm.type_of(this)
    }

    #[setter(name = "__class__")]
    fn set_class(vm: &Vm, this: &Value, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete __class__ attribute"))?;
        let class = value.downcast().ok_or_else(|| {
            vm.type_error(format!("__class__ must be set to a class, not '{}' object", vm.type_name(value)))
        })?;
        crate::runtime::audit(vm, "object.__setattr__", &[this.clone(), "__class__".into_value(vm), value.clone()])?;
        reassignment::assign_class(vm, this, class)
    }
}
