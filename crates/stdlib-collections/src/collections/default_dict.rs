//! `collections.defaultdict`.

use keelback_builtins::containers::dict;
use keelback_builtins::containers::sequence::{class_name, write_repr};
use keelback_core::prelude::*;

/// defaultdict(default_factory=None, /, [...]) -> a dict that fills in missing keys
///
/// Subscripting it with a missing key stores and returns default_factory(). The other arguments are those of dict.
#[class("collections.defaultdict", base = Dict, subclassable, slots = ["default_factory"], methods = [methods])]
pub struct DefaultDict;

fn factory(dict: &Value) -> Option<Value> {
    dict.slot(0).filter(|factory| !factory.is_none())
}

/// An instance of the same class with the same factory, filled from `contents`.
fn another(vm: &Vm, model: &Value, contents: &Value) -> PyResult {
    vm.call(vm.type_of(model).as_value(), &[factory(model).unwrap_or_default(), contents.clone()])
}

#[methods(DefaultDict)]
mod methods {
    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        let factory = args.positional().first().and_then(Value::some);
        if factory.is_some_and(|factory| !vm.is_callable(factory)) {
            return Err(vm.type_error("first argument must be callable or None"));
        }
        this.set_slot(0, factory.cloned());
        if args.skip(1).is_empty() {
            return Ok(());
        }
        let init = vm.class::<Dict>().lookup(vm.slot_name(Slot::Init)).unwrap_or_default();
        vm.call_with_receiver(&init, this, args.skip(1)).map(drop)
    }

    /// Store and return a new default for a key, or raise KeyError if there is no factory.
    #[method]
    fn __missing__(vm: &Vm, this: &Ref<Dict>, key: &Value) -> PyResult {
        let value = vm.call(&factory(this.as_value()).ok_or_else(|| vm.key_error(key))?, &[])?;
        this.set_default(vm, key, &value)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Dict>) -> PyResult<Wtf8Buf> {
        let (contents, factory) = (dict::repr(vm, this)?, factory(this.as_value()).unwrap_or_default());
        let mut text = Wtf8Buf::from(format!("{}(", class_name(vm, this.as_value())));
        match vm.repr_guard(&factory) {
            Some(_guard) => write_repr(vm, &mut text, &factory)?,
            None => text.push_str("..."),
        }
        text.make_room(vm, contents.len() + 3)?;
        text.push_str(", ");
        text.push_wtf8(&contents);
        text.push_str(")");
        Ok(text)
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        if !left.is_a::<Dict>() || !right.is_a::<Dict>() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        let result = another(vm, if vm.is_of::<DefaultDict>(left) { left } else { right }, left)?;
        let not_dict = || vm.type_error(format!("expected a dict, not {}", vm.type_name(&result)));
        result.downcast::<Dict>().ok_or_else(not_dict)?.update(vm, right)?;
        Ok(result)
    }

    /// A new defaultdict with the same factory, keys and values.
    #[method]
    #[method(name = "__copy__")]
    fn copy(vm: &Vm, this: &Value) -> PyResult {
        another(vm, this, this)
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
        let items = vm.iter(&vm.call_method(this, name!(vm, "items"), &[])?)?;
        Ok((vm.type_of(this), vm.tuple_cloned(factory(this).as_slice()), (), (), items).into_value(vm))
    }
}
