//! Finding the type variables in a type expression, and putting types in their place.

use keelback_core::prelude::*;

use super::as_arguments;

/// The items of a tuple or list that stands among type arguments, as in `Callable[[T], U]`.
fn nested_arguments(value: &Value) -> Option<Vec<Value>> {
    let of_tuple = value.downcast::<Tuple>().map(|tuple| tuple.items().to_vec());
    of_tuple.or_else(|| Some(value.downcast::<List>()?.to_vec()))
}

fn own_parameters(vm: &Vm, value: &Value) -> PyResult<Option<Value>> {
    vm.find_attr(value, name!(vm, "__parameters__"))
}

/// The distinct type variables in `arguments`, in order of appearance. They are kept in `known`.
pub fn parameters(vm: &Vm, arguments: &Tuple, known: &Field<Option<Ref<Tuple>>>) -> PyResult<Ref<Tuple>> {
    if let Some(known) = known.get() {
        return Ok(known);
    }
    let mut found = Vec::new();
    gather(vm, arguments.items(), &mut found)?;
    let found = vm.tuple_from(found);
    known.set(Some(found.clone()));
    Ok(found)
}

fn gather(vm: &Vm, arguments: &[Value], found: &mut Vec<Value>) -> PyResult<()> {
    fn add(found: &mut Vec<Value>, variable: &Value) {
        if !found.iter().any(|known| known.is(variable)) {
            found.push(variable.clone());
        }
    }
    vm.check_stack(" in __parameter__ calculation")?;
    for argument in arguments.iter().filter(|argument| !argument.is_a::<Class>()) {
        if vm.find_attr(argument, name!(vm, "__typing_subst__"))?.is_some() {
            add(found, argument);
        } else if let Some(inner) = own_parameters(vm, argument)? {
            inner.downcast::<Tuple>().iter().flat_map(|inner| inner.items()).for_each(|variable| add(found, variable));
        } else if let Some(nested) = nested_arguments(argument) {
            gather(vm, &nested, found)?;
        }
    }
    Ok(())
}

/// The arguments of `generic[subscript]`: its own `arguments`, with each of its `parameters` replaced.
pub fn substitute(
    vm: &Vm,
    generic: &Value,
    arguments: &Tuple,
    parameters: &Tuple,
    subscript: &Value,
) -> PyResult<Vec<Value>> {
    if parameters.is_empty() {
        return Err(vm.type_error(format!("{} is not a generic class", vm.repr(generic)?)));
    }
    let mut types = unpack(vm, &as_arguments(vm, subscript))?;
    for parameter in parameters.items() {
        let prepare = vm.find_attr(parameter, name!(vm, "__typing_prepare_subst__"))?;
        if let Some(prepare) = prepare.filter(|prepare| !prepare.is_none()) {
            types = as_arguments(vm, &vm.call(&prepare, &[generic.clone(), types.into()])?);
        }
    }
    let (actual, expected) = (types.len(), parameters.len());
    if actual != expected {
        let (amount, generic) = (if actual > expected { "many" } else { "few" }, vm.repr(generic)?);
        return Err(
            vm.type_error(format!("Too {amount} arguments for {generic}; actual {actual}, expected {expected}"))
        );
    }
    Bindings { parameters: parameters.items(), types: types.items() }.apply(vm, arguments.items())
}

/// Spreads out each `*tuple[A, B]` of a fixed length.
fn unpack(vm: &Vm, types: &Tuple) -> PyResult<Ref<Tuple>> {
    let mut unpacked = Vec::new();
    for each in types.items() {
        let name = name!(vm, "__typing_unpacked_tuple_args__");
        let inner = if each.is_a::<Class>() { None } else { vm.find_attr(each, name)? };
        match inner.as_ref().and_then(Value::downcast::<Tuple>).map(|inner| inner.items()) {
            Some(inner) if !inner.last().is_some_and(|last| last.is(&Value::ELLIPSIS)) => {
                unpacked.extend_from_slice(inner);
            }
            _ => unpacked.push(each.clone()),
        }
    }
    Ok(vm.tuple_from(unpacked))
}

/// A type for each parameter.
struct Bindings<'a> {
    parameters: &'a [Value],
    types: &'a [Value],
}

impl Bindings<'_> {
    fn of(&self, parameter: &Value) -> Option<&Value> {
        self.parameters.iter().position(|known| known.is(parameter)).map(|index| &self.types[index])
    }

    fn apply(&self, vm: &Vm, arguments: &[Value]) -> PyResult<Vec<Value>> {
        vm.check_stack(" in __parameter__ calculation")?;
        let mut results = Vec::new();
        for argument in arguments {
            if argument.is_a::<Class>() {
                results.push(argument.clone());
            } else if let Some(nested) = nested_arguments(argument) {
                let nested = self.apply(vm, &nested)?;
                results.push(if argument.is_a::<List>() {
                    vm.list(nested).into()
                } else {
                    vm.tuple_from(nested).into()
                });
            } else {
                self.apply_to_one(vm, argument, &mut results)?;
            }
        }
        Ok(results)
    }

    fn apply_to_one(&self, vm: &Vm, argument: &Value, results: &mut Vec<Value>) -> PyResult<()> {
        let is_starred = vm.find_attr(argument, name!(vm, "__typing_is_unpacked_typevartuple__"))?;
        let is_starred = vm.is_true(&is_starred.unwrap_or_default())?;
        let result = match (vm.find_attr(argument, name!(vm, "__typing_subst__"))?, self.of(argument)) {
            (Some(method), Some(replacement)) => vm.call(&method, std::slice::from_ref(replacement))?,
            _ => self.subscript_again(vm, argument)?,
        };
        match result.downcast::<Tuple>() {
            _ if !is_starred => results.push(result),
            Some(several) => results.extend_from_slice(several.items()),
            None => {
                let (owner, kind) = (vm.qualified_type_name(argument), vm.qualified_type_name(&result));
                return Err(vm.type_error(format!(
                    "expected __typing_subst__ of {owner} objects to return a tuple, not {kind}"
                )));
            }
        }
        Ok(())
    }

    /// For an argument that is generic itself, such as the `list[T]` in `dict[str, list[T]]`.
    fn subscript_again(&self, vm: &Vm, generic: &Value) -> PyResult {
        let inner = own_parameters(vm, generic)?.and_then(|inner| inner.into_ref::<Tuple>().ok());
        let Some(inner) = inner.filter(|inner| !inner.is_empty()) else { return Ok(generic.clone()) };
        let mut types = Vec::new();
        for parameter in inner.items() {
            let replacement = self.of(parameter).unwrap_or(parameter);
            match replacement.downcast::<Tuple>().filter(|_| vm.has_slot(parameter, Slot::Iter)) {
                Some(several) => types.extend_from_slice(several.items()),
                None => types.push(replacement.clone()),
            }
        }
        vm.get_item(generic, vm.tuple_from(types).as_value())
    }
}
