//! `itemgetter`, `attrgetter` and `methodcaller`.

use keelback_builtins::containers::sequence::{bracketed, write_repr, write_reprs};
use keelback_core::prelude::*;

/// Appends a call's further arguments, each after a comma.
pub fn write_arguments(
    vm: &Vm,
    text: &mut Wtf8Buf,
    positional: &[Value],
    keywords: impl Iterator<Item = (Value, Value)>,
) -> PyResult<()> {
    for argument in positional {
        text.push_str(", ");
        write_repr(vm, text, argument)?;
    }
    for (name, value) in keywords {
        text.push_str(", ");
        text.push_wtf8(vm.to_str(&name)?.as_wtf8());
        text.push_str("=");
        write_repr(vm, text, &value)?;
    }
    Ok(())
}

fn repr_call(vm: &Vm, this: &Value, write: impl FnOnce(&mut Wtf8Buf) -> PyResult<()>) -> PyResult<Wtf8Buf> {
    bracketed(vm, this, [&(vm.type_name(this) + "("), ")"], write)
}

/// What `get` gives for the only one of `parts`, or else a tuple of what it gives for each.
#[inline(always)]
fn gather<T>(vm: &Vm, parts: &[T], get: impl Fn(&T) -> PyResult) -> PyResult {
    match parts {
        [only] => get(only),
        [first, second] => Ok(vm.tuple([get(first)?, get(second)?]).into()),
        _ => Ok(vm.tuple_from(parts.iter().map(get).collect::<PyResult<_>>()?).into()),
    }
}

#[methods(Object)]
mod takes_one_object {
    #[getter]
    fn __text_signature__(_this: &Value) -> &'static str {
        "(obj, /)"
    }
}

/// A callable that gives obj[item], or with several items, a tuple of each.
#[class("operator.itemgetter", methods = [takes_one_object, item_getter])]
#[derive(Trace)]
pub struct ItemGetter {
    keys: Ref<Tuple>,
}

#[methods(ItemGetter)]
mod item_getter {
    #[new("item, /, *items")]
    fn new(vm: &Vm, _class: &Value, item: Value, items: &[Value]) -> Ref<ItemGetter> {
        vm.alloc(ItemGetter { keys: vm.tuple_from([&[item], items].concat()) })
    }

    #[call]
    fn call(vm: &Vm, this: &ItemGetter, obj: &Value) -> PyResult {
        gather(vm, this.keys.items(), |key| vm.get_item(obj, key))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<ItemGetter>) -> PyResult<Wtf8Buf> {
        repr_call(vm, this.as_value(), |text| write_reprs(vm, text, this.keys.items().iter().cloned()))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &ItemGetter) -> Value {
        (vm.class::<ItemGetter>(), &this.keys).into_value(vm)
    }
}

/// A callable that gives an object's attribute, or with several names, a tuple of each. Names may be dotted.
#[class("operator.attrgetter", methods = [takes_one_object, attr_getter])]
#[derive(Trace)]
pub struct AttrGetter {
    names: Ref<Tuple>,
    /// Each name, split at its dots.
    paths: Vec<Vec<Ref<Str>>>,
}

#[methods(AttrGetter)]
mod attr_getter {
    #[new("attr, /, *attrs")]
    fn new(vm: &Vm, _class: &Value, attr: Value, attrs: &[Value]) -> PyResult<Ref<AttrGetter>> {
        let names = vm.tuple_from([&[attr], attrs].concat());
        let path = |name: &Value| {
            let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("attribute name must be a string"))?;
            vm.ensure_copies(16, name.as_value())?;
            Ok(name.as_wtf8().split(".".as_ref()).map(|part| vm.intern(part)).collect())
        };
        let paths = names.items().iter().map(path).collect::<PyResult<_>>()?;
        Ok(vm.alloc(AttrGetter { names, paths }))
    }

    #[call]
    fn call(vm: &Vm, this: &AttrGetter, obj: &Value) -> PyResult {
        gather(vm, &this.paths, |path| path.iter().try_fold(obj.clone(), |owner, name| vm.get_attr(&owner, name)))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<AttrGetter>) -> PyResult<Wtf8Buf> {
        repr_call(vm, this.as_value(), |text| write_reprs(vm, text, this.names.items().iter().cloned()))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &AttrGetter) -> Value {
        (vm.class::<AttrGetter>(), &this.names).into_value(vm)
    }
}

/// A callable that calls an object's named method with the given arguments.
#[class("operator.methodcaller", methods = [takes_one_object, method_caller])]
#[derive(Trace)]
pub struct MethodCaller {
    name: Ref<Str>,
    values: Box<[Value]>,
    keyword_names: Option<Ref<Tuple>>,
}

impl MethodCaller {
    fn args(&self) -> Args<'_> {
        Args::with_names(&self.values, self.keyword_names.as_ref())
    }
}

#[methods(MethodCaller)]
mod method_caller {
    #[new("name, /, *args, **kwargs")]
    fn new(vm: &Vm, _class: &Value, name: &Value, args: Args) -> PyResult<Ref<MethodCaller>> {
        let name = vm.intern_str(name.downcast().ok_or_else(|| vm.type_error("method name must be a string"))?);
        Ok(vm.alloc(MethodCaller { name, values: args.values().into(), keyword_names: args.names().cloned() }))
    }

    #[call]
    fn call(vm: &Vm, this: &MethodCaller, obj: &Value) -> PyResult {
        match this.keyword_names {
            None => vm.call_method(obj, &this.name, &this.values),
            Some(_) => vm.call_with(&vm.get_attr(obj, &this.name)?, this.args()),
        }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<MethodCaller>) -> PyResult<Wtf8Buf> {
        repr_call(vm, this.as_value(), |text| {
            write_repr(vm, text, this.name.as_value())?;
            let keywords = this.args().keywords().map(|(name, value)| (name.to_value(), value.clone()));
            write_arguments(vm, text, this.args().positional(), keywords)
        })
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &MethodCaller) -> PyResult {
        let (class, name, args) = (vm.class::<MethodCaller>().to_value(), this.name.to_value(), this.args());
        if !args.has_keywords() {
            return Ok((class, vm.tuple_from([&[name], args.values()].concat())).into_value(vm));
        }
        let partial = vm.import_attr("functools", "partial")?;
        let maker = vm.call_with_dict(&partial, &[class, name], Some(&args.keywords_dict(vm)))?;
        Ok((maker, vm.tuple_cloned(args.positional())).into_value(vm))
    }
}
