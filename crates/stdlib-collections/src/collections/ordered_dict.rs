//! `collections.OrderedDict`. Its order is that of the dict's own entries, so it costs no more than a dict does.

use std::cell::Cell;

use keelback_builtins::containers::dict;
use keelback_builtins::containers::iterators::{builtin, self_iterating};
use keelback_builtins::containers::sequence::{class_name, is_equality, write_repr};
use keelback_core::objects::{DictItems, DictPart, DictValues, DictView};
use keelback_core::prelude::*;

/// A dictionary whose order can be rearranged, and counts in comparisons with its own kind.
#[class("collections.OrderedDict", base = Dict, subclassable, dict, weakrefs, methods = [methods])]
pub struct OrderedDict;

fn mutated(vm: &Vm) -> Raised {
    vm.runtime_error("OrderedDict mutated during iteration")
}

/// Every key goes through `__setitem__`, which a subclass may override.
fn update_from(vm: &Vm, target: &Value, source: &Value) -> PyResult<()> {
    if let Some(dict) = source.downcast_exact::<Dict>() {
        vm.ensure_room(dict.buffer_bytes())?;
        return dict.copy().iter().try_for_each(|(key, value)| vm.set_item(target, &key, &value));
    }
    if let Some(keys) = vm.find_attr(source, name!(vm, "keys"))? {
        return vm.for_each(&vm.call(&keys, &[])?, |key| vm.set_item(target, &key, &vm.get_item(source, &key)?));
    }
    let pairs = vm.find_attr(source, name!(vm, "items"))?.map_or(Ok(source.clone()), |items| vm.call(&items, &[]))?;
    vm.for_each(&pairs, |pair| {
        let mut parts = vm.iterate(&pair)?;
        let key = parts.next(vm)?.ok_or_else(|| vm.value_error("need more than 0 values to unpack"))?;
        let value = parts.next(vm)?.ok_or_else(|| vm.value_error("need more than 1 value to unpack"))?;
        match parts.next(vm)? {
            Some(_) => Err(vm.value_error("too many values to unpack (expected 2)")),
            None => vm.set_item(target, &key, &value),
        }
    })
}

fn update_from_arguments(vm: &Vm, target: &Value, args: Args) -> PyResult<()> {
    args.positional().iter().try_for_each(|source| update_from(vm, target, source))?;
    args.keywords().try_for_each(|(name, value)| vm.set_item(target, name.as_value(), value))
}

fn have_same_order(vm: &Vm, left: &Dict, right: &Dict) -> PyResult<bool> {
    let versions = || (left.keys_version(vm), right.keys_version(vm));
    let before = versions();
    for (ours, theirs) in left.entries().zip(right.entries()) {
        let is_equal = vm.equal(&ours.key, &theirs.key)?;
        if versions() != before {
            return Err(mutated(vm));
        }
        if !is_equal {
            return Ok(false);
        }
    }
    Ok(left.len() == right.len())
}

#[methods(OrderedDict)]
mod methods {
    #[init]
    fn init(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        match args.positional().len() {
            ..=1 => update_from_arguments(vm, this, args),
            given => Err(vm.type_error(format!("expected at most 1 argument, got {given}"))),
        }
    }

    /// Take the keys and values of a mapping or an iterable of pairs, and then the keyword arguments.
    #[method]
    fn update(vm: &Vm, this: &Value, args: Args) -> PyResult<()> {
        match args.positional().len() {
            ..=1 => update_from_arguments(vm, this, args),
            given => Err(vm.type_error(format!("update() takes at most 1 positional argument ({given} given)"))),
        }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Value) -> PyResult<Wtf8Buf> {
        let mut text = Wtf8Buf::from(format!("{}(", class_name(vm, this)));
        if vm.len(this)? > 0 {
            let Some(_guard) = vm.repr_guard(this) else { return Ok("...".into()) };
            let plain = vm.new_dict();
            plain.update(vm, this)?;
            write_repr(vm, &mut text, plain.as_value())?;
        }
        text.push_str(")");
        Ok(text)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Dict, other: &Value, op: CompareOp) -> PyResult {
        let Some(theirs) = other.downcast::<Dict>().filter(|_| is_equality(op)) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        let is_equal =
            dict::equal(vm, this, theirs)? && (!vm.is_of::<OrderedDict>(other) || have_same_order(vm, this, theirs)?);
        Ok((is_equal == (op == CompareOp::Eq)).into())
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        if !left.is_a::<Dict>() || !right.is_a::<Dict>() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        let class = vm.type_of(if vm.is_of::<OrderedDict>(left) { left } else { right });
        ior(vm, &vm.call(class.as_value(), std::slice::from_ref(left))?, right)
    }

    #[slot(ior)]
    fn ior(vm: &Vm, this: &Value, other: &Value) -> PyResult {
        update_from(vm, this, other).map(|()| this.clone())
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Dict>) -> Value {
        OrderedIterator::over(vm, this, DictPart::Keys, false)
    }

    /// An iterator over the keys, from the last to the first.
    #[method]
    fn __reversed__(vm: &Vm, this: &Ref<Dict>) -> Value {
        OrderedIterator::over(vm, this, DictPart::Keys, true)
    }

    /// A set-like view of the keys.
    #[method]
    fn keys(vm: &Vm, this: &Ref<Dict>) -> PyResult<Ref<DictView>> {
        vm.alloc_as(vm.class::<OrderedKeys>(), DictView { dict: this.clone(), part: DictPart::Keys })
    }

    /// A view of the values.
    #[method]
    fn values(vm: &Vm, this: &Ref<Dict>) -> PyResult<Ref<DictView>> {
        vm.alloc_as(vm.class::<OrderedValues>(), DictView { dict: this.clone(), part: DictPart::Values })
    }

    /// A set-like view of the (key, value) pairs.
    #[method]
    fn items(vm: &Vm, this: &Ref<Dict>) -> PyResult<Ref<DictView>> {
        vm.alloc_as(vm.class::<OrderedItems>(), DictView { dict: this.clone(), part: DictPart::Items })
    }

    /// A new ordered dictionary that maps each of an iterable's items to the value.
    #[classmethod("iterable, value=None")]
    fn fromkeys(vm: &Vm, class: &Value, iterable: &Value, value: &Value) -> PyResult {
        dict::from_keys(vm, class, iterable, value)
    }

    /// The value of a key, which is first set to the default if it has none.
    #[method("key, default=None")]
    fn setdefault(vm: &Vm, this: &Ref<Dict>, key: &Value, default: &Value) -> PyResult {
        match this.as_value() {
            exact if exact.is_exactly::<OrderedDict>() => this.set_default(vm, key, default),
            this if vm.contains(this, key)? => vm.get_item(this, key),
            this => vm.set_item(this, key, default).map(|()| default.clone()),
        }
    }

    /// Take out a key and return its value. If it is not there, return the default or raise KeyError.
    #[method("key, default=?")]
    fn pop(vm: &Vm, this: &Dict, key: &Value, default: Option<&Value>) -> PyResult {
        this.remove(vm, key)?.or_else(|| default.cloned()).ok_or_else(|| vm.key_error(key))
    }

    /// Take out the last key, or else the first, and return it with its value.
    #[method("last=True")]
    fn popitem(vm: &Vm, this: &Dict, last: bool) -> PyResult<(Value, Value)> {
        let pair = if last { this.pop_last() } else { this.pop_first() };
        pair.ok_or_else(|| vm.key_error("dictionary is empty"))
    }

    /// Make a key the last, or else the first. Raise KeyError if it is not there.
    #[method("key, last=True")]
    fn move_to_end(vm: &Vm, this: &Dict, key: &Value, last: bool) -> PyResult<()> {
        let position = if this.is_empty() { None } else { this.find(vm, key, vm.hash(key)?)? };
        this.move_to_end(vm, position.ok_or_else(|| vm.key_error(key))?, last)
    }

    /// A new ordered dictionary of the same class, keys and values.
    #[method]
    fn copy(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        let class = vm.type_of(this.as_value());
        if this.as_value().is_exactly::<OrderedDict>() {
            vm.ensure_room(this.buffer_bytes())?;
            return vm.alloc_as(&class, this.copy()).map(Value::from);
        }
        let (copy, version) = (vm.call(class.as_value(), &[])?, this.keys_version(vm));
        for (key, _) in this.iter() {
            vm.set_item(&copy, &key, &vm.get_item(this.as_value(), &key)?)?;
            if this.keys_version(vm) != version {
                return Err(mutated(vm));
            }
        }
        Ok(copy)
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
        let state = vm.call_method(this, name!(vm, "__getstate__"), &[])?;
        let items = vm.iter(&vm.call_method(this, name!(vm, "items"), &[])?)?;
        Ok((vm.type_of(this), vm.empty_tuple(), state, (), items).into_value(vm))
    }
}

#[class("odict_keys", base = DictView, methods = [view])]
struct OrderedKeys;

#[class("odict_values", base = DictValues, methods = [view])]
struct OrderedValues;

#[class("odict_items", base = DictItems, methods = [view])]
struct OrderedItems;

#[methods(OrderedKeys)]
mod view {
    #[slot(iter)]
    fn iter(vm: &Vm, this: &DictView) -> Value {
        OrderedIterator::over(vm, &this.dict, this.part, false)
    }

    /// An iterator from the last entry to the first.
    #[method]
    fn __reversed__(vm: &Vm, this: &DictView) -> Value {
        OrderedIterator::over(vm, &this.dict, this.part, true)
    }
}

#[class("odict_iterator", methods = [self_iterating, iterator])]
#[derive(Trace)]
struct OrderedIterator {
    /// Dropped at the end.
    dict: Field<Option<Ref<Dict>>>,
    keys_version: u64,
    position: Cell<usize>,
    remaining: Cell<usize>,
    part: DictPart,
    is_reversed: bool,
}

impl OrderedIterator {
    fn over(vm: &Vm, dict: &Ref<Dict>, part: DictPart, is_reversed: bool) -> Value {
        let (position, remaining) = (Cell::new(if is_reversed { dict.end() } else { 0 }), dict.len().into());
        let (keys_version, dict) = (dict.keys_version(vm), Some(dict.clone()).into());
        vm.alloc(Self { dict, keys_version, position, remaining, part, is_reversed }).into()
    }
}

#[methods(OrderedIterator)]
mod iterator {
    #[slot(next)]
    fn next(vm: &Vm, this: &OrderedIterator) -> PyResult<Option<Value>> {
        let Some(dict) = this.dict.take().filter(|_| this.remaining.get() > 0) else { return Ok(None) };
        if dict.keys_version(vm) != this.keys_version {
            return Err(mutated(vm));
        }
        let position = this.position.get();
        let entry = if this.is_reversed { dict.entry_before(position) } else { dict.entry_from(position) };
        this.dict.set(Some(dict));
        this.remaining.set(this.remaining.get() - 1);
        Ok(entry.map(|entry| {
            this.position.set(entry.position + usize::from(!this.is_reversed));
            this.part.of(vm, entry)
        }))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &OrderedIterator) -> PyResult {
        let (dict, position, remaining) = (this.dict.get().into(), this.position.clone(), this.remaining.clone());
        let rest = vm.collect(vm.alloc(OrderedIterator { dict, position, remaining, ..*this }).as_value())?;
        Ok((builtin(vm, name!(vm, "iter"))?, (rest,)).into_value(vm))
    }
}
