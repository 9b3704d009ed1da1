//! The methods of a dict's views and iterators.

use keelback_core::objects::set::Set;
use keelback_core::objects::{DictItems, DictIterator, DictPart, DictValues, DictView};
use keelback_core::ops::holds;
use keelback_core::prelude::*;

use super::iterators::builtin;
use super::sequence::write_reprs;
use super::set::algebra;

#[inline]
pub fn view(vm: &Vm, dict: &Ref<Dict>, part: DictPart) -> PyResult {
    let class = match part {
        DictPart::Keys => vm.class::<DictView>(),
        DictPart::Values => vm.class::<DictValues>(),
        DictPart::Items => vm.class::<DictItems>(),
    };
    vm.alloc_as(class, DictView { dict: dict.clone(), part }).map(Value::from)
}

#[inline]
pub fn iterator(vm: &Vm, dict: &Ref<Dict>, part: DictPart, is_reversed: bool) -> PyResult {
    let class = match (part, is_reversed) {
        (DictPart::Keys, false) => vm.class::<DictIterator>(),
        (DictPart::Values, false) => vm.class::<ValueIterator>(),
        (DictPart::Items, false) => vm.class::<ItemIterator>(),
        (DictPart::Keys, true) => vm.class::<ReversedKeyIterator>(),
        (DictPart::Values, true) => vm.class::<ReversedValueIterator>(),
        (DictPart::Items, true) => vm.class::<ReversedItemIterator>(),
    };
    vm.alloc_as(class, DictIterator::new(dict.clone(), part, is_reversed)).map(Value::from)
}

fn repr_view(vm: &Vm, view: &Value) -> PyResult<Wtf8Buf> {
    let Some(_guard) = vm.repr_guard(view) else { return Ok("...".into()) };
    let mut text = Wtf8Buf::from(format!("{}([", vm.type_name(view)));
    write_reprs(vm, &mut text, vm.collect(view)?.into_iter())?;
    text.push_str("])");
    Ok(text)
}

/// A view of keys or of items.
fn as_set_like(value: &Value) -> Option<&Ref<DictView>> {
    value.downcast::<DictView>().filter(|view| view.part != DictPart::Values)
}

#[inline]
fn view_contains(vm: &Vm, view: &DictView, item: &Value) -> PyResult<bool> {
    if view.part == DictPart::Keys {
        return view.dict.contains(vm, item);
    }
    let Some([key, value]) = item.downcast::<Tuple>().map(|pair| pair.items()) else { return Ok(false) };
    view.dict.get(vm, key)?.map_or(Ok(false), |found| vm.equal(&found, value))
}

/// Whether each of an iterable's items is in the container, or else each is not.
fn all_are(vm: &Vm, iterable: &Value, container: &Value, inside: bool) -> PyResult<bool> {
    let mut items = vm.iterate(iterable)?;
    while let Some(item) = items.next(vm)? {
        if vm.contains(container, &item)? != inside {
            return Ok(false);
        }
    }
    Ok(true)
}

fn compare_view(vm: &Vm, view: &Value, other: &Value, op: CompareOp) -> PyResult {
    if !other.is_a::<Set>() && as_set_like(other).is_none() {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    let sizes = Some(vm.len(view)?.cmp(&vm.len(other)?));
    Ok(Value::bool(match op {
        CompareOp::Ne => !(holds(CompareOp::Eq, sizes) && all_are(vm, view, other, true)?),
        CompareOp::Gt | CompareOp::Ge => holds(op, sizes) && all_are(vm, other, view, true)?,
        _ => holds(op, sizes) && all_are(vm, view, other, true)?,
    }))
}

fn is_disjoint(vm: &Vm, view: &Value, other: &Value) -> PyResult<bool> {
    if view.is(other) {
        return Ok(vm.len(view)? == 0);
    }
    let is_larger =
        (algebra::as_exact(other).is_some() || as_set_like(other).is_some()) && vm.len(other)? > vm.len(view)?;
    if is_larger { all_are(vm, view, other, false) } else { all_are(vm, other, view, false) }
}

/// A set of the left operand's items, changed by the right operand.
fn combine(vm: &Vm, left: &Value, right: &Value, change: algebra::Change) -> PyResult {
    let keys = left.downcast::<DictView>().filter(|view| view.part == DictPart::Keys);
    let set = algebra::from_iterable(
        vm,
        keys.map(|view| view.dict.as_value()).filter(|dict| dict.is_exactly::<Dict>()).unwrap_or(left),
    )?;
    change(vm, &set, right)?;
    Ok(set.into())
}

fn intersect(vm: &Vm, left: &Value, right: &Value) -> PyResult {
    let (mut view, mut other) = if as_set_like(left).is_some() { (left, right) } else { (right, left) };
    let len = vm.len(view)?;
    if let Some(set) = other.downcast_exact::<Set>().filter(|set| len <= set.len()) {
        return Ok(algebra::intersection(vm, set, view)?.into());
    }
    if as_set_like(other).is_some_and(|other| other.dict.len() > len) {
        std::mem::swap(&mut view, &mut other);
    }
    let common = Set::default();
    vm.for_each(other, |item| if vm.contains(view, &item)? { common.add(vm, &item) } else { Ok(()) })?;
    Ok(vm.alloc(common).into())
}

/// Between two views of items it hashes only the pairs that differ, so that equal values may be unhashable.
fn symmetric_difference(vm: &Vm, left: &Value, right: &Value) -> PyResult {
    let items_of = |value: &Value| Some(as_set_like(value).filter(|view| view.part == DictPart::Items)?.dict.clone());
    let Some((left, right)) = items_of(left).zip(items_of(right)) else {
        return combine(vm, left, right, algebra::toggle);
    };
    vm.ensure_room(left.buffer_bytes())?;
    let (unmatched, result) = (left.copy(), Set::default());
    for entry in right.entries() {
        match unmatched.find(vm, &entry.key, entry.hash)? {
            Some(position) if vm.equal(&unmatched.value_at(position).unwrap_or_default(), &entry.value)? => {
                unmatched.remove_at(position);
            }
            _ => result.add(vm, &DictPart::Items.of(vm, entry))?,
        }
    }
    unmatched.iter().try_for_each(|pair| result.add(vm, &pair.into_value(vm)))?;
    Ok(vm.alloc(result).into())
}

macro_rules! view_methods {
    ($module:ident: $class:ident $(, $($more:tt)*)?) => {
        #[methods($class)]
        pub mod $module {
            #[slot(repr)]
            fn repr(vm: &Vm, this: &Value) -> PyResult<Wtf8Buf> {
                repr_view(vm, this)
            }

            #[slot(len)]
            fn len(this: &DictView) -> usize {
                this.dict.len()
            }

            #[slot(iter)]
            fn iter(vm: &Vm, this: &DictView) -> PyResult {
                iterator(vm, &this.dict, this.part, false)
            }

            /// An iterator from the newest entry to the oldest.
            #[method]
            fn __reversed__(vm: &Vm, this: &DictView) -> PyResult {
                iterator(vm, &this.dict, this.part, true)
            }

            /// A read-only proxy of the dictionary.
            #[getter]
            fn mapping(vm: &Vm, this: &DictView) -> Value {
                crate::classes::mapping_proxy(vm, this.dict.to_value())
            }

            $($($more)*)?
        }
    };
    ($module:ident: $class:ident like a set) => {
        view_methods! {
            $module: $class,

            #[slot(contains)]
            fn contains(vm: &Vm, this: &DictView, item: &Value) -> PyResult<bool> {
                view_contains(vm, this, item)
            }

            #[slot(compare)]
            fn compare(vm: &Vm, this: &Value, other: &Value, op: CompareOp) -> PyResult {
                compare_view(vm, this, other, op)
            }

            #[slot(sub)]
            fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                combine(vm, left, right, algebra::subtract)
            }

            #[slot(or)]
            fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                combine(vm, left, right, algebra::unite)
            }

            #[slot(and)]
            fn and(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                intersect(vm, left, right)
            }

            #[slot(xor)]
            fn xor(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                symmetric_difference(vm, left, right)
            }

            /// Whether the view has none of an iterable's items.
            #[method]
            fn isdisjoint(vm: &Vm, this: &Value, other: &Value) -> PyResult<bool> {
                is_disjoint(vm, this, other)
            }
        }
    };
}

view_methods!(keys: DictView like a set);
view_methods!(values: DictValues);
view_methods!(items: DictItems like a set);

#[methods(DictIterator)]
pub mod key_iterator {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &DictIterator) -> PyResult<Option<Value>> {
        this.next(vm)
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &DictIterator) -> usize {
        this.remaining()
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &DictIterator) -> PyResult {
        let rest = vm.collect(vm.alloc(this.clone()).as_value())?;
        Ok((builtin(vm, name!(vm, "iter"))?, (rest,)).into_value(vm))
    }
}

macro_rules! iterator_classes {
    ($($class:ident $name:tt)*) => {$(
        #[class($name, payload = DictIterator, methods = [key_iterator])]
        pub struct $class;
    )*};
}

iterator_classes! {
    ValueIterator "dict_valueiterator"
    ItemIterator "dict_itemiterator"
    ReversedKeyIterator "dict_reversekeyiterator"
    ReversedValueIterator "dict_reversevalueiterator"
    ReversedItemIterator "dict_reverseitemiterator"
}
