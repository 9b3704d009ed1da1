//! `types.GenericAlias`: a class with type arguments, which otherwise stands in for that class.

use keelback_core::prelude::*;

use super::{as_arguments, equality, spell, substitution, union};

/// The attributes that are the alias's own, and not its origin's.
const OWN_ATTRIBUTES: [&str; 9] = [
    "__class__",
    "__origin__",
    "__args__",
    "__unpacked__",
    "__parameters__",
    "__typing_unpacked_tuple_args__",
    "__mro_entries__",
    "__reduce_ex__",
    "__reduce__",
];
/// The origin's attributes that would mislead.
const HIDDEN_ATTRIBUTES: [&str; 3] = ["__bases__", "__copy__", "__deepcopy__"];

fn is_among(names: &[&str], name: &Str) -> bool {
    names.iter().any(|known| known.as_bytes() == name.as_bytes())
}

/// A generic type with its arguments, such as list[int].
#[class("types.GenericAlias", subclassable, weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct GenericAlias {
    origin: Value,
    arguments: Ref<Tuple>,
    parameters: Field<Option<Ref<Tuple>>>,
    is_starred: bool,
}

/// `class[subscript]`, for a native's `__class_getitem__`.
pub fn generic_alias(vm: &Vm, class: &Ref<Class>, subscript: &Value) -> PyResult {
    Ok(vm.alloc(GenericAlias::new(vm, class.as_value(), subscript)).into())
}

impl GenericAlias {
    pub(super) fn new(vm: &Vm, origin: &Value, subscript: &Value) -> Self {
        let arguments = as_arguments(vm, subscript);
        Self { origin: origin.clone(), arguments, parameters: Field::default(), is_starred: false }
    }

    fn with(&self, vm: &Vm, arguments: &Ref<Tuple>, is_starred: bool) -> Ref<Self> {
        vm.alloc(Self { is_starred, ..Self::new(vm, &self.origin, arguments.as_value()) })
    }
}

/// An item's `repr` may shorten the list, which is an error.
fn spell_list(vm: &Vm, list: &List) -> PyResult<String> {
    let item = |index| spell(vm, &list.get(index).ok_or_else(|| vm.index_error("list index out of range"))?);
    Ok(format!("[{}]", (0..list.len()).map(item).collect::<PyResult<Vec<_>>>()?.join(", ")))
}

#[methods(GenericAlias)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, origin: &Value, args: &Value) -> PyResult<Ref<GenericAlias>> {
        vm.alloc_as(class, GenericAlias::new(vm, origin, args))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &GenericAlias) -> PyResult<String> {
        let spell_argument = |argument: &Value| match argument.downcast_exact::<List>() {
            Some(list) => spell_list(vm, list),
            None => spell(vm, argument),
        };
        let (star, origin) = (if this.is_starred { "*" } else { "" }, spell(vm, &this.origin)?);
        let arguments = this.arguments.items().iter().map(spell_argument).collect::<PyResult<Vec<_>>>()?;
        Ok(format!("{star}{origin}[{}]", if arguments.is_empty() { "()".into() } else { arguments.join(", ") }))
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &GenericAlias) -> PyResult<i64> {
        vm.check_stack(" while hashing")?;
        Ok(vm.hash(&this.origin)? ^ vm.hash(this.arguments.as_value())?)
    }

    #[call]
    fn call(vm: &Vm, this: &Ref<GenericAlias>, args: Args) -> PyResult {
        let instance = vm.call_with(&this.origin, args)?;
        let noted = vm.set_attr(&instance, name!(vm, "__orig_class__"), this.as_value());
        vm.catch::<exc::TypeError, _>(vm.catch::<exc::AttributeError, _>(noted))?;
        Ok(instance)
    }

    #[slot(getattribute)]
    fn attribute(vm: &Vm, this: &Ref<GenericAlias>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        if is_among(&OWN_ATTRIBUTES, name) || is_among(&HIDDEN_ATTRIBUTES, name) {
            return vm.generic_get_attr(this.as_value(), name);
        }
        vm.check_stack(" while calling a Python object")?;
        vm.get_attr(&this.origin, name).map(Some)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &GenericAlias, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<GenericAlias>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || {
            Ok(this.is_starred == other.is_starred
                && vm.equal(&this.origin, &other.origin)?
                && vm.equal(this.arguments.as_value(), other.arguments.as_value())?)
        })
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<GenericAlias>) -> Ref<AliasIterator> {
        vm.alloc(AliasIterator { alias: Some(this.clone()).into() })
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        union::of_types(vm, left, right)
    }

    #[slot(getitem)]
    fn item(vm: &Vm, this: &Ref<GenericAlias>, subscript: &Value) -> PyResult<Ref<GenericAlias>> {
        let parameters = __parameters__(vm, this)?;
        let arguments = substitution::substitute(vm, this.as_value(), &this.arguments, &parameters, subscript)?;
        Ok(this.with(vm, &vm.tuple_from(arguments), this.is_starred))
    }

    #[method]
    fn __mro_entries__(this: &GenericAlias, _object: &Value) -> (Value,) {
        (this.origin.clone(),)
    }

    #[method]
    fn __instancecheck__(vm: &Vm, _this: &Value, _object: &Value) -> PyResult {
        Err(vm.type_error("isinstance() argument 2 cannot be a parameterized generic"))
    }

    #[method]
    fn __subclasscheck__(vm: &Vm, _this: &Value, _object: &Value) -> PyResult {
        Err(vm.type_error("issubclass() argument 2 cannot be a parameterized generic"))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<GenericAlias>) -> PyResult {
        if this.is_starred {
            let iterator = iter(vm, &this.with(vm, &this.arguments, false));
            return Ok((vm.import_attr("builtins", "next")?, (iterator,)).into_value(vm));
        }
        Ok((vm.type_of(this.as_value()), (&this.origin, &this.arguments)).into_value(vm))
    }

    #[method]
    fn __dir__(vm: &Vm, this: &GenericAlias) -> PyResult<Vec<Value>> {
        let mut names =
            vm.collect(&vm.call(&vm.import_attr("builtins", "dir")?, std::slice::from_ref(&this.origin))?)?;
        let is_ours = |name: &Ref<Str>| is_among(&OWN_ATTRIBUTES, name) || is_among(&HIDDEN_ATTRIBUTES, name);
        names.retain(|name| !name.downcast().is_some_and(is_ours));
        names.extend(OWN_ATTRIBUTES.map(|name| name.into_value(vm)));
        Ok(names)
    }

    #[member]
    fn __origin__(this: &GenericAlias) -> &Value {
        &this.origin
    }

    #[member]
    fn __args__(this: &GenericAlias) -> &Ref<Tuple> {
        &this.arguments
    }

    #[member]
    fn __unpacked__(this: &GenericAlias) -> bool {
        this.is_starred
    }

    /// The type variables in the arguments.
    #[getter]
    fn __parameters__(vm: &Vm, this: &GenericAlias) -> PyResult<Ref<Tuple>> {
        substitution::parameters(vm, &this.arguments, &this.parameters)
    }

    #[getter]
    fn __typing_unpacked_tuple_args__(vm: &Vm, this: &GenericAlias) -> Option<Ref<Tuple>> {
        (this.is_starred && this.origin.is(vm.class::<Tuple>().as_value())).then(|| this.arguments.clone())
    }
}

/// Gives the starred form of an alias, once.
#[class("generic_alias_iterator", methods = [iterator])]
#[derive(Trace)]
struct AliasIterator {
    alias: Field<Option<Ref<GenericAlias>>>,
}

#[methods(AliasIterator)]
mod iterator {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &AliasIterator) -> Option<Value> {
        this.alias.take().map(|alias| alias.with(vm, &alias.arguments, true).into())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &AliasIterator) -> PyResult<(Value, (Value,))> {
        let iter = vm.import_attr("builtins", "iter")?;
        Ok((iter, (this.alias.get().map_or_else(|| vm.empty_tuple().to_value(), Value::from),)))
    }
}
