//! `ast.AST`, the base of the node classes. It works from `_fields`, so it serves classes that programs define too.

use keelback_builtins::classes::GenericAlias;
use keelback_core::class::Union;
use keelback_core::prelude::*;
use keelback_syntax::ast::ExprContext;

use super::Classes;

/// How many levels of a tree `repr` shows.
const REPR_DEPTH: u32 = 3;

#[class("ast.AST", subclassable, dict, methods = [members])]
#[derive(Trace)]
pub struct Node {}

/// A node with no fields set.
pub fn blank(vm: &Vm, class: &Ref<Class>) -> PyResult {
    vm.alloc_as(class, Node {}).map(Value::from)
}

/// The items of `_fields` or `_attributes`.
fn listed(vm: &Vm, node: &Value, list: &Ref<Str>) -> PyResult<Ref<Tuple>> {
    vm.to_tuple(&vm.get_attr(vm.type_of(node).as_value(), list)?)
}

fn position(vm: &Vm, names: &Tuple, name: &Ref<Str>) -> PyResult<Option<usize>> {
    for (index, listed) in names.items().iter().enumerate() {
        if vm.equal(listed, name.as_value())? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn as_name<'a>(vm: &Vm, name: &'a Value) -> PyResult<&'a Ref<Str>> {
    name.downcast().ok_or_else(|| vm.type_error(format!("attribute name must be string, not '{}'", vm.type_name(name))))
}

fn deprecated(vm: &Vm, problem: String, fate: &str) -> PyResult<()> {
    vm.warn::<exc::DeprecationWarning>(&format!("{problem}. {fate} in Python 3.15."), 1)
}

/// Gives a field that the constructor was not told the value that its type implies.
fn set_default(vm: &Vm, node: &Value, name: &Value, types: &Value) -> PyResult<()> {
    const FATE: &str = "This will become an error";
    let contexts = &Classes::of(vm)?[ExprContext::NODE_TYPE];
    let default = match vm.find_item(types, name)? {
        None => {
            return deprecated(
                vm,
                format!("Field {} is missing from {}._field_types", vm.repr(name)?, vm.type_name(node)),
                FATE,
            );
        }
        // The class has `None` for these.
        Some(ty) if vm.is_of::<Union>(&ty) => return Ok(()),
        Some(ty) if vm.is_exactly::<GenericAlias>(&ty) => vm.list(Vec::new()).into(),
        Some(ty) if ty.is(contexts.base.as_value()) => {
            contexts.variants[ExprContext::Load as usize].singleton.clone().into_value(vm)
        }
        Some(_) => {
            let problem =
                format!("{}.__init__ missing 1 required positional argument: {}", vm.type_name(node), vm.repr(name)?);
            return deprecated(vm, problem, FATE);
        }
    };
    vm.set_attr(node, as_name(vm, name)?, &default)
}

fn show(vm: &Vm, value: &Value, depth: u32) -> PyResult<String> {
    if !vm.is_of::<Node>(value) {
        return Ok(vm.repr(value)?.to_string());
    }
    let name = vm.type_name(value);
    let Some(_guard) = vm.repr_guard(value).filter(|_| depth > 0) else { return Ok(format!("{name}(...)")) };
    let field = |field: &Value| {
        let field = as_name(vm, field)?;
        Ok(format!("{field}={}", show_field(vm, &vm.get_attr(value, field)?, depth - 1)?))
    };
    let fields = listed(vm, value, name!(vm, "_fields"))?.items().iter().map(field).collect::<PyResult<Vec<_>>>()?;
    Ok(format!("{name}({})", fields.join(", ")))
}

/// Of a list, only the first and last items are shown.
fn show_field(vm: &Vm, value: &Value, depth: u32) -> PyResult<String> {
    let ([open, close], items) = match (value.downcast::<List>(), value.downcast::<Tuple>()) {
        (Some(list), _) => (['[', ']'], list.to_vec()),
        (_, Some(tuple)) => (['(', ')'], tuple.items().to_vec()),
        _ => return show(vm, value, depth),
    };
    let inside = match &items[..] {
        [] => String::new(),
        [only] => show(vm, only, depth)?,
        [first, last] => format!("{}, {}", show(vm, first, depth)?, show(vm, last, depth)?),
        [first, .., last] => format!("{}, ..., {}", show(vm, first, depth)?, show(vm, last, depth)?),
    };
    Ok(format!("{open}{inside}{close}"))
}

/// Fails if `values` lacks a field that has no default.
fn check_complete(vm: &Vm, node: &Value, fields: &Tuple, values: &Dict) -> PyResult<()> {
    let types = vm.find_attr(vm.type_of(node).as_value(), name!(vm, "_field_types"))?;
    let mut missing = Vec::new();
    for field in fields.items() {
        let ty = types.as_ref().map(|types| vm.find_item(types, field)).transpose()?.flatten();
        if !values.contains(vm, field)? && !ty.is_some_and(|ty| vm.is_of::<Union>(&ty)) {
            missing.push(vm.repr(field)?.to_string());
        }
    }
    missing.sort();
    let (class, count, names) = (vm.type_name(node), missing.len(), missing.join(", "));
    match count {
        0 => Ok(()),
        1 => Err(vm.type_error(format!("{class}.__replace__ missing 1 keyword argument: {names}."))),
        _ => Err(vm.type_error(format!("{class}.__replace__ missing {count} keyword arguments: {names}."))),
    }
}

#[methods(Node)]
mod members {
    #[setup]
    fn attributes(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        for name in ["_fields", "__match_args__", "_attributes"] {
            dict.define(vm, name, vm.empty_tuple());
        }

        Ok(())
    }

    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult {
        blank(vm, class)
    }

    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        let fields = listed(vm, this, name!(vm, "_fields"))?;
        let positional = args.positional();
        if positional.len() > fields.len() {
            let limit = match fields.len() {
                0 => "0 positional arguments".into(),
                1 => "at most 1 positional argument".into(),
                count => format!("at most {count} positional arguments"),
            };
            return Err(vm.type_error(format!("{} constructor takes {limit}", vm.type_name(this))));
        }
        for (field, value) in fields.items().iter().zip(positional) {
            vm.set_attr(this, as_name(vm, field)?, value)?;
        }
        let mut given: Vec<bool> = (0..fields.len()).map(|index| index < positional.len()).collect();
        for (name, value) in args.keywords() {
            match position(vm, &fields, name)? {
                Some(index) if given[index] => {
                    let (class, name) = (vm.type_name(this), vm.repr(name.as_value())?);
                    return Err(vm.type_error(format!("{class} got multiple values for argument {name}")));
                }
                Some(index) => given[index] = true,
                None if position(vm, &*listed(vm, this, name!(vm, "_attributes"))?, name)?.is_some() => {}
                None => {
                    let (class, name) = (vm.type_name(this), vm.repr(name.as_value())?);
                    let problem = format!("{class}.__init__ got an unexpected keyword argument {name}");
                    deprecated(
                        vm,
                        problem,
                        "Support for arbitrary keyword arguments is deprecated and will be removed",
                    )?;
                }
            }
            vm.set_attr(this, name, value)?;
        }
        if given.contains(&false)
            && let Some(types) = vm.find_attr(vm.type_of(this).as_value(), name!(vm, "_field_types"))?
        {
            for (field, _) in fields.items().iter().zip(given).filter(|(_, given)| !given) {
                set_default(vm, this, field, &types)?;
            }
        }
        Ok(())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult<String> {
        show(vm, this, REPR_DEPTH)
    }

    /// The class, a None for each field so that the constructor misses none, and the real attributes.
    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
        let dict = vm.get_attr(this, name!(vm, "__dict__"))?;
        let mut placeholders = Vec::new();
        for field in listed(vm, this, name!(vm, "_fields"))?.items() {
            if !vm.contains(&dict, field)? {
                break;
            }
            placeholders.push(Value::NONE);
        }
        Ok((vm.type_of(this), vm.tuple_from(placeholders), dict).into_value(vm))
    }

    /// A copy of the node, with the given fields changed.
    #[method]
    fn __replace__(vm: &Vm, this: &Value, args: Args) -> PyResult {
        if !args.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        let (fields, attributes) =
            (listed(vm, this, name!(vm, "_fields"))?, listed(vm, this, name!(vm, "_attributes"))?);
        let values = vm.new_dict();
        for name in fields.items().iter().chain(attributes.items()) {
            if let Some(value) = vm.own_attribute(this, as_name(vm, name)?) {
                values.set(vm, name, value)?;
            }
        }
        for (name, value) in args.keywords() {
            if position(vm, &fields, name)?.or(position(vm, &attributes, name)?).is_none() {
                let (class, name) = (vm.type_name(this), vm.repr(name.as_value())?);
                return Err(vm.type_error(format!("{class}.__replace__ got an unexpected keyword argument {name}.")));
            }
            values.set(vm, name.as_value(), value.clone())?;
        }
        check_complete(vm, this, &fields, &values)?;
        vm.call_with_dict(vm.type_of(this).as_value(), &[], Some(&values))
    }
}
