//! `functools.partial` and its `Placeholder`.

use std::cell::{Cell, OnceCell};

use keelback_builtins::containers::sequence::write_repr;
use keelback_core::prelude::*;

use super::binding;

/// The type of Placeholder, which leaves a partial's positional argument to the call.
#[class("functools._PlaceholderType", methods = [placeholder_methods])]
#[derive(Trace)]
pub struct PlaceholderType {}

#[derive(Default)]
struct Singleton(OnceCell<Value>);

pub fn placeholder(vm: &Vm) -> &Value {
    vm.state::<Singleton>().0.get_or_init(|| vm.alloc(PlaceholderType {}).into())
}

fn is_placeholder(value: &Value) -> bool {
    value.is_a::<PlaceholderType>()
}

#[methods(PlaceholderType)]
mod placeholder_methods {
    #[new]
    fn new(vm: &Vm, _class: &Value, args: Args) -> PyResult {
        if args.is_empty() {
            Ok(placeholder(vm).clone())
        } else {
            Err(vm.type_error("PlaceholderType takes no arguments"))
        }
    }

    #[slot(repr)]
    #[method(name = "__reduce__")]
    fn name(_this: &Value) -> &'static str {
        "Placeholder"
    }
}

/// A callable that passes the given arguments and keywords to func, along with its own.
#[class("functools.partial", subclassable, dict, weakrefs, methods = [binding, methods])]
#[derive(Trace)]
pub struct Partial {
    function: Field,
    arguments: Field<Ref<Tuple>>,
    keywords: Field<Ref<Dict>>,
    placeholders: Cell<usize>,
}

fn count_placeholders(vm: &Vm, arguments: &[Value]) -> PyResult<usize> {
    if arguments.last().is_some_and(is_placeholder) {
        return Err(vm.type_error("trailing Placeholders are not allowed"));
    }
    Ok(arguments.iter().filter(|argument| is_placeholder(argument)).count())
}

/// The stored arguments, with the given ones in their placeholders and after them.
fn merge(stored: &[Value], given: &[Value]) -> Vec<Value> {
    let (mut merged, mut given) = (Vec::with_capacity(stored.len() + given.len()), given.iter());
    merged.extend(stored.iter().map(|own| is_placeholder(own).then(|| given.next()).flatten().unwrap_or(own).clone()));
    merged.extend(given.cloned());
    merged
}

#[methods(Partial)]
mod methods {
    #[new("func=?, /, *args, **keywords")]
    fn new(vm: &Vm, class: &Ref<Class>, function: Option<&Value>, args: Args) -> PyResult<Ref<Partial>> {
        let function = function.ok_or_else(|| vm.type_error("type 'partial' takes at least one argument"))?;
        if !vm.is_callable(function) {
            return Err(vm.type_error("the first argument must be callable"));
        }
        count_placeholders(vm, args.positional())?;
        if args.keywords().any(|(_, value)| is_placeholder(value)) {
            return Err(vm.type_error("Placeholder cannot be passed as a keyword argument"));
        }
        let is_plain = |_: &&Ref<Partial>| {
            vm.type_of(function).shares_slot(vm.class::<Partial>(), Slot::Call)
                && function.existing_dict().is_none()
                && function.attribute_count() == 0
        };
        let (function, arguments, keywords) = match function.downcast::<Partial>().filter(is_plain) {
            Some(inner) => {
                let arguments = merge(inner.arguments.get().items(), args.positional());
                (inner.function.get(), vm.tuple_from(arguments), inner.keywords.get().copy())
            }
            None => (function.clone(), vm.tuple_cloned(args.positional()), Dict::default()),
        };
        args.keywords().for_each(|(name, value)| keywords.set_str(name, value.clone()));
        let (placeholders, keywords) = (count_placeholders(vm, arguments.items())?.into(), vm.alloc(keywords).into());
        vm.alloc_as(class, Partial { function: function.into(), arguments: arguments.into(), keywords, placeholders })
    }

    #[call]
    fn call(vm: &Vm, this: &Partial, args: Args) -> PyResult {
        let (function, stored, keywords) = (this.function.get(), this.arguments.get(), this.keywords.get());
        let (needed, given) = (this.placeholders.get(), args.positional().len());
        if given < needed {
            let complaint =
                format!("missing positional arguments in 'partial' call; expected at least {needed}, got {given}");
            return Err(vm.type_error(complaint));
        }
        if keywords.is_empty() {
            return match stored.items() {
                [] => vm.call_with(&function, args),
                [only] => vm.call_with_receiver(&function, only, args),
                stored => vm.call_with(&function, Args::with_names(&merge(stored, args.values()), args.names())),
            };
        }
        let positional = merge(stored.items(), args.positional());
        if !args.has_keywords() {
            return vm.call_with_dict(&function, &positional, Some(&keywords));
        }
        let keywords = keywords.copy();
        args.keywords().for_each(|(name, value)| keywords.set_str(name, value.clone()));
        vm.call_with_dict(&function, &positional, Some(&keywords))
    }

    /// The function that is called.
    #[getter]
    fn func(this: &Partial) -> Value {
        this.function.get()
    }

    /// The positional arguments that come before those of the call.
    #[getter]
    fn args(this: &Partial) -> Ref<Tuple> {
        this.arguments.get()
    }

    /// The keyword arguments that are passed unless the call gives others.
    #[getter]
    fn keywords(this: &Partial) -> Ref<Dict> {
        this.keywords.get()
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Partial>) -> PyResult<Wtf8Buf> {
        let Some(_guard) = vm.repr_guard(this.as_value()) else { return Ok("...".into()) };
        let (function, arguments, keywords) = (this.function.get(), this.arguments.get(), this.keywords.get());
        let class = vm.type_of(this.as_value());
        let module = vm.to_str(&vm.get_attr(class.as_value(), name!(vm, "__module__"))?)?;
        let mut text = Wtf8Buf::from(format!("{module}.{}(", class.qualname.get()));
        write_repr(vm, &mut text, &function)?;
        crate::operator::write_arguments(vm, &mut text, arguments.items(), keywords.iter())?;
        text.push_str(")");
        Ok(text)
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Partial>) -> Value {
        let object = this.as_value();
        let dict =
            object.existing_dict().or_else(|| (object.attribute_count() > 0).then(|| vm.instance_dict(object))?);
        let state = (this.function.get(), this.arguments.get(), this.keywords.get(), dict);
        (vm.type_of(object), (this.function.get(),), state).into_value(vm)
    }

    /// Restore a pickled state.
    #[method]
    fn __setstate__(vm: &Vm, this: &Ref<Partial>, state: &Value) -> PyResult<()> {
        let invalid = || vm.type_error("invalid partial state");
        let Some([function, arguments, keywords, dict]) = state.downcast::<Tuple>().map(|state| state.items()) else {
            return Err(invalid());
        };
        let as_dict = |value: &Value| match value.some() {
            Some(dict) => dict.downcast::<Dict>().cloned().ok_or_else(invalid),
            None => Ok(vm.new_dict()),
        };
        let (mut keywords, attributes) = (as_dict(keywords)?, as_dict(dict)?);
        if !vm.is_callable(function) || !arguments.is_a::<Tuple>() {
            return Err(invalid());
        }
        if !keywords.as_value().is_exactly::<Dict>() {
            keywords = vm.alloc(keywords.copy());
        }
        let arguments = vm.to_tuple(arguments)?;
        this.placeholders.set(count_placeholders(vm, arguments.items())?);
        this.function.set(function.clone());
        this.arguments.set(arguments);
        this.keywords.set(keywords);
        if !dict.is_none() || this.as_value().attribute_count() > 0 {
            vm.set_instance_dict(this.as_value(), attributes);
        }
        Ok(())
    }

    /// The generic alias, such as partial[int].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        keelback_builtins::classes::generic_alias(vm, class, item)
    }
}
