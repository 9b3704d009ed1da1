//! The methods of `dict`.

use keelback_core::objects::DictPart;
use keelback_core::prelude::*;

use super::dict_views::{iterator, view};
use super::list::collect_or;
use super::sequence::{bracketed, is_equality, write_repr};

/// `dict.update` with a mapping or with an iterable of pairs.
pub fn update(vm: &Vm, dict: &Dict, source: &Value) -> PyResult<()> {
    if source.is_exactly::<Dict>() || vm.find_attr(source, name!(vm, "keys"))?.is_some() {
        return dict.update(vm, source);
    }
    let mut index = 0;
    vm.for_each(source, |pair| {
        index += 1;
        match pair.downcast_exact::<Tuple>().map(|pair| pair.items()) {
            Some([key, value]) => dict.set(vm, key, value.clone()),
            _ => unpack_pair(vm, &pair, index - 1).and_then(|[key, value]| dict.set(vm, &key, value)),
        }
    })
}

fn unpack_pair(vm: &Vm, pair: &Value, index: usize) -> PyResult<[Value; 2]> {
    let element = || format!("dictionary update sequence element #{index}");
    let explain = |raised| match vm.is_raising::<exc::TypeError>() {
        true => vm.add_note(raised, format!("Cannot convert {} to a sequence", element())),
        false => raised,
    };
    let items = collect_or(vm, pair, "object is not iterable").map_err(explain)?;
    let len = items.len();
    items.try_into().map_err(|_| vm.value_error(format!("{} has length {len}; 2 is required", element())))
}

pub fn equal(vm: &Vm, left: &Dict, right: &Dict) -> PyResult<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    for entry in left.entries() {
        // Equal dicts were mostly filled in the same order.
        let beside =
            right.entry_at(entry.position).filter(|theirs| theirs.key.is(&entry.key) && theirs.hash == entry.hash);
        match beside.map_or_else(|| right.get_hashed(vm, &entry.key, entry.hash), |theirs| Ok(Some(theirs.value)))? {
            Some(theirs) if vm.equal(&entry.value, &theirs)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

pub fn repr(vm: &Vm, dict: &Ref<Dict>) -> PyResult<Wtf8Buf> {
    bracketed(vm, dict.as_value(), ["{", "}"], |text| {
        dict.iter().enumerate().try_for_each(|(index, (key, value))| {
            text.push_str(if index > 0 { ", " } else { "" });
            write_repr(vm, text, &key)?;
            text.push_str(": ");
            write_repr(vm, text, &value)
        })
    })
}

/// `class.fromkeys(keys, value)`.
pub fn from_keys(vm: &Vm, class: &Value, keys: &Value, value: &Value) -> PyResult {
    let result = vm.call(class, &[])?;
    let set = super::set::algebra::as_exact(keys);
    match (result.downcast_exact::<Dict>(), keys.downcast_exact::<Dict>(), set) {
        (Some(dict), Some(keys), _) => {
            keys.entries().try_for_each(|entry| dict.set_hashed(vm, &entry.key, entry.hash, value.clone()))
        }
        (Some(dict), _, Some(keys)) => {
            keys.entries().try_for_each(|entry| dict.set_hashed(vm, &entry.item, entry.hash, value.clone()))
        }
        (Some(dict), ..) => vm.for_each(keys, |key| dict.set(vm, &key, value.clone())),
        _ => vm.for_each(keys, |key| vm.set_item(&result, &key, value)),
    }?;
    Ok(result)
}

#[inline(never)]
fn missing(vm: &Vm, dict: &Value, key: &Value) -> PyResult {
    if !dict.is_exactly::<Dict>()
        && let Some(value) = vm.call_special(dict, name!(vm, "__missing__"), std::slice::from_ref(key))?
    {
        return Ok(value);
    }
    Err(vm.key_error(key))
}

#[methods(Dict)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Dict>> {
        vm.alloc_as(class, Dict::default())
    }

    /// Take the keys and values of a mapping or an iterable of pairs, and then the keyword arguments.
    #[init("other=?, /, **kwargs")]
    #[method("other=?, /, **kwargs", name = "update")]
    fn update_all(vm: &Vm, this: &Dict, other: Option<&Value>, keywords: Keywords) -> PyResult<()> {
        other.map_or(Ok(()), |other| update(vm, this, other))?;
        keywords.iter().try_for_each(|(name, value)| this.set(vm, name.as_value(), value.clone()))
    }

    #[slot(repr)]
    fn show(vm: &Vm, this: &Ref<Dict>) -> PyResult<Wtf8Buf> {
        repr(vm, this)
    }

    #[slot(len)]
    fn len(this: &Dict) -> usize {
        this.len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        iterator(vm, this, DictPart::Keys, false)
    }

    /// An iterator over the keys, from the newest to the oldest.
    #[method]
    fn __reversed__(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        iterator(vm, this, DictPart::Keys, true)
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Dict, key: &Value) -> PyResult<bool> {
        this.contains(vm, key)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Dict, other: &Value, op: CompareOp) -> PyResult {
        match other.downcast::<Dict>().filter(|_| is_equality(op)) {
            Some(other) => Ok((equal(vm, this, other)? == (op == CompareOp::Eq)).into()),
            None => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Ref<Dict>, key: &Value) -> PyResult {
        this.get(vm, key)?.map_or_else(|| missing(vm, this.as_value(), key), Ok)
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &Dict, key: &Value, value: &Value) -> PyResult<()> {
        this.set(vm, key, value.clone())
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, this: &Dict, key: &Value) -> PyResult<()> {
        this.remove(vm, key)?.map(drop).ok_or_else(|| vm.key_error(key))
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let Some(left) = left.downcast::<Dict>().filter(|_| right.is_a::<Dict>()) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        ior(vm, &copy(vm, left)?, right)
    }

    #[slot(ior)]
    fn ior(vm: &Vm, this: &Ref<Dict>, other: &Value) -> PyResult {
        update(vm, this, other).map(|()| this.to_value())
    }

    /// The key's value, or the default when there is no such key.
    #[method("key, default=None, /")]
    fn get(vm: &Vm, this: &Dict, key: &Value, default: &Value) -> PyResult {
        Ok(this.get(vm, key)?.unwrap_or_else(|| default.clone()))
    }

    /// The value of a key, which is first set to the default if it has none.
    #[method("key, default=None, /")]
    fn setdefault(vm: &Vm, this: &Dict, key: &Value, default: &Value) -> PyResult {
        this.set_default(vm, key, default)
    }

    /// Take out a key and return its value. If it is not there, return the default or raise KeyError.
    #[method]
    fn pop(vm: &Vm, this: &Dict, key: &Value, default: Option<&Value>) -> PyResult {
        let value = if this.is_empty() { None } else { this.remove(vm, key)? };
        value.or_else(|| default.cloned()).ok_or_else(|| vm.key_error(key))
    }

    /// Take out the newest key, and return it with its value. Raise KeyError if there is none.
    #[method]
    fn popitem(vm: &Vm, this: &Dict) -> PyResult<(Value, Value)> {
        this.pop_last().ok_or_else(|| vm.key_error("popitem(): dictionary is empty"))
    }

    /// A set-like view of the keys.
    #[method]
    fn keys(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        view(vm, this, DictPart::Keys)
    }

    /// A view of the values.
    #[method]
    fn values(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        view(vm, this, DictPart::Values)
    }

    /// A set-like view of the (key, value) pairs.
    #[method]
    fn items(vm: &Vm, this: &Ref<Dict>) -> PyResult {
        view(vm, this, DictPart::Items)
    }

    /// A new dictionary that maps each of an iterable's items to the value.
    #[classmethod("iterable, value=None, /")]
    fn fromkeys(vm: &Vm, class: &Value, iterable: &Value, value: &Value) -> PyResult {
        from_keys(vm, class, iterable, value)
    }

    /// Take out all the keys.
    #[method]
    fn clear(this: &Dict) {
        this.clear();
    }

    /// A new dictionary of the same keys and values.
    #[method]
    fn copy(vm: &Vm, this: &Ref<Dict>) -> PyResult<Ref<Dict>> {
        let copy = vm.new_dict();
        if !this.is_empty() {
            copy.update(vm, this.as_value())?;
        }
        Ok(copy)
    }

    /// The bytes that the dictionary takes up, without its keys and values.
    #[method]
    fn __sizeof__(this: &Ref<Dict>) -> usize {
        this.as_value().block_size() + this.buffer_bytes()
    }

    /// The generic alias, such as dict[str, int].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        crate::classes::generic_alias(vm, class, item)
    }
}
