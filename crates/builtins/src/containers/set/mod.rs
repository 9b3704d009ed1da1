//! The methods of `set` and `frozenset`, and their iterator.

pub mod algebra;

use keelback_core::objects::set::{FrozenSet, Set, SetIterator};
use keelback_core::prelude::*;

use super::iterators::builtin;
use super::refuse_keywords;
use super::sequence::write_reprs;

/// Makes a result a `set` or a `frozenset`, whichever `model` derives from.
#[inline]
fn alloc_like(vm: &Vm, model: &Ref<Set>, result: Ref<Set>) -> PyResult {
    if model.as_value().is_exactly::<Set>() || vm.is_of::<Set>(model.as_value()) {
        return Ok(result.into());
    }
    vm.alloc_as(vm.class::<FrozenSet>(), result.take()).map(Value::from)
}

/// A `set` is unhashable, but is looked up as the `frozenset` that it equals.
#[inline(always)]
fn hash_for_lookup(vm: &Vm, item: &Value) -> PyResult<i64> {
    vm.hash(item).or_else(|raised| match item.downcast::<Set>() {
        Some(set) if vm.is_of::<Set>(item) => vm.caught::<exc::TypeError>(raised).map(|_| set.content_hash()),
        _ => Err(vm.unhashable_as(raised, item, "set element")),
    })
}

fn repr_set(vm: &Vm, set: &Ref<Set>) -> PyResult<Wtf8Buf> {
    let name = || vm.type_name(set.as_value());
    let Some(_guard) = vm.repr_guard(set.as_value()) else { return Ok(format!("{}(...)", name()).into()) };
    if set.is_empty() {
        return Ok(format!("{}()", name()).into());
    }
    let is_plain = set.as_value().is_exactly::<Set>();
    let mut text = Wtf8Buf::from(if is_plain { "{".into() } else { name() + "({" });
    write_reprs(vm, &mut text, set.iter().collect::<Vec<_>>().into_iter())?;
    text.push_str(if is_plain { "}" } else { "})" });
    Ok(text)
}

#[inline(always)]
fn operate(vm: &Vm, left: &Value, right: &Value, operation: fn(&Vm, &Set, &Value) -> PyResult<Ref<Set>>) -> PyResult {
    match left.downcast::<Set>().filter(|_| right.is_a::<Set>()) {
        Some(left) => alloc_like(vm, left, operation(vm, left, right)?),
        None => Ok(Value::NOT_IMPLEMENTED),
    }
}

fn operate_in_place(vm: &Vm, set: &Ref<Set>, other: &Value, change: algebra::Change) -> PyResult {
    if other.is_a::<Set>() { change(vm, set, other).map(|()| set.to_value()) } else { Ok(Value::NOT_IMPLEMENTED) }
}

/// The methods that sets and frozensets both have.
macro_rules! queries {
    ($module:ident: $class:ident) => {
        #[methods($class)]
        pub mod $module {
            #[slot(repr)]
            fn repr(vm: &Vm, this: &Ref<Set>) -> PyResult<Wtf8Buf> {
                repr_set(vm, this)
            }

            #[slot(len)]
            fn len(this: &Set) -> usize {
                this.len()
            }

            #[slot(iter)]
            fn iter(vm: &Vm, this: &Ref<Set>) -> Ref<SetIterator> {
                vm.alloc(SetIterator::new(this.clone()))
            }

            #[slot(contains)]
            fn contains(vm: &Vm, this: &Set, item: &Value) -> PyResult<bool> {
                this.contains_hashed(vm, item, hash_for_lookup(vm, item)?)
            }

            #[slot(compare)]
            fn compare(vm: &Vm, this: &Set, other: &Value, op: CompareOp) -> PyResult {
                let Some(other) = other.downcast::<Set>() else { return Ok(Value::NOT_IMPLEMENTED) };
                algebra::compare(vm, op, this, other).map(Value::bool)
            }

            #[slot(or)]
            fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                operate(vm, left, right, algebra::union)
            }

            #[slot(and)]
            fn and(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                operate(vm, left, right, algebra::intersection)
            }

            #[slot(sub)]
            fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                operate(vm, left, right, algebra::difference)
            }

            #[slot(xor)]
            fn xor(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                operate(vm, left, right, algebra::symmetric_difference)
            }

            /// A set of the same items.
            #[method]
            fn copy(vm: &Vm, this: &Ref<Set>) -> PyResult {
                if this.as_value().is_exactly::<FrozenSet>() {
                    return Ok(this.to_value());
                }
                alloc_like(vm, this, algebra::copy(vm, this)?)
            }

            /// A new set of the items that are in this one or any of the others.
            #[method]
            fn union(vm: &Vm, this: &Ref<Set>, others: &[Value]) -> PyResult {
                let result = algebra::copy(vm, this)?;
                others
                    .iter()
                    .filter(|other| !other.is(this.as_value()))
                    .try_for_each(|other| result.update(vm, other))?;
                alloc_like(vm, this, result)
            }

            /// A new set of the items that are in this one and all of the others.
            #[method]
            fn intersection(vm: &Vm, this: &Ref<Set>, others: &[Value]) -> PyResult {
                alloc_like(vm, this, algebra::intersection_of_all(vm, this, others)?)
            }

            /// A new set of the items that are in this one and none of the others.
            #[method]
            fn difference(vm: &Vm, this: &Ref<Set>, others: &[Value]) -> PyResult {
                let result = match others.first() {
                    Some(first) => algebra::difference(vm, this, first)?,
                    None => algebra::copy(vm, this)?,
                };
                others.iter().skip(1).try_for_each(|other| algebra::subtract(vm, &result, other))?;
                alloc_like(vm, this, result)
            }

            /// A new set of the items that are in exactly one of the two.
            #[method]
            fn symmetric_difference(vm: &Vm, this: &Ref<Set>, other: &Value) -> PyResult {
                alloc_like(vm, this, algebra::symmetric_difference(vm, this, other)?)
            }

            /// Whether the two have no item in common.
            #[method]
            fn isdisjoint(vm: &Vm, this: &Set, other: &Value) -> PyResult<bool> {
                algebra::is_disjoint(vm, this, other)
            }

            /// Whether each of this set's items is in the other.
            #[method]
            fn issubset(vm: &Vm, this: &Set, other: &Value) -> PyResult<bool> {
                algebra::is_subset(vm, this, other)
            }

            /// Whether each of the other's items is in this set.
            #[method]
            fn issuperset(vm: &Vm, this: &Set, other: &Value) -> PyResult<bool> {
                algebra::is_superset(vm, this, other)
            }

            /// The state, for pickling.
            #[method]
            fn __reduce__(vm: &Vm, this: &Value) -> PyResult {
                let (items, state) = (vm.collect(this)?, vm.call_method(this, name!(vm, "__getstate__"), &[])?);
                Ok((vm.type_of(this), (items,), state).into_value(vm))
            }

            /// The bytes that the set takes up, without its items.
            #[method]
            fn __sizeof__(this: &Ref<Set>) -> usize {
                this.as_value().block_size() + this.buffer_bytes()
            }

            /// The generic alias, such as set[int].
            #[classmethod]
            fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
                crate::classes::generic_alias(vm, class, item)
            }
        }
    };
}

queries!(set_queries: Set);
queries!(frozenset_queries: FrozenSet);

#[methods(FrozenSet)]
pub mod frozenset {
    #[new("iterable=(), /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, keywords: Keywords) -> PyResult {
        refuse_keywords::<FrozenSet>(vm, class, keywords, Slot::Init)?;
        if iterable.is_exactly::<FrozenSet>() && class.is(vm.class::<FrozenSet>()) {
            return Ok(iterable.clone());
        }
        vm.alloc_as(class, algebra::from_iterable(vm, iterable)?.take()).map(Value::from)
    }

    #[slot(hash)]
    fn hash(this: &Set) -> i64 {
        this.frozen_hash()
    }
}

#[methods(Set)]
pub mod set_changes {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Set>> {
        vm.alloc_as(class, Set::default())
    }

    #[init("iterable=(), /")]
    fn init(vm: &Vm, this: &Set, iterable: Option<&Value>) -> PyResult<()> {
        this.clear();
        iterable.map_or(Ok(()), |iterable| this.update(vm, iterable))
    }

    #[slot(ior)]
    fn ior(vm: &Vm, this: &Ref<Set>, other: &Value) -> PyResult {
        operate_in_place(vm, this, other, algebra::unite)
    }

    #[slot(iand)]
    fn iand(vm: &Vm, this: &Ref<Set>, other: &Value) -> PyResult {
        operate_in_place(vm, this, other, algebra::intersect)
    }

    #[slot(isub)]
    fn isub(vm: &Vm, this: &Ref<Set>, other: &Value) -> PyResult {
        operate_in_place(vm, this, other, algebra::subtract)
    }

    #[slot(ixor)]
    fn ixor(vm: &Vm, this: &Ref<Set>, other: &Value) -> PyResult {
        operate_in_place(vm, this, other, algebra::toggle)
    }

    /// Add an item, unless it is there already.
    #[method]
    fn add(vm: &Vm, this: &Set, object: &Value) -> PyResult<()> {
        this.add(vm, object)
    }

    /// Take out an item, if it is there.
    #[method]
    fn discard(vm: &Vm, this: &Set, object: &Value) -> PyResult<()> {
        this.discard_hashed(vm, object, hash_for_lookup(vm, object)?).map(drop)
    }

    /// Take out an item, or raise KeyError.
    #[method]
    fn remove(vm: &Vm, this: &Set, object: &Value) -> PyResult<()> {
        if this.discard_hashed(vm, object, hash_for_lookup(vm, object)?)? { Ok(()) } else { Err(vm.key_error(object)) }
    }

    /// Take out some item and return it, or raise KeyError.
    #[method]
    fn pop(vm: &Vm, this: &Set) -> PyResult {
        this.pop().ok_or_else(|| vm.key_error("pop from an empty set"))
    }

    /// Take out all the items.
    #[method]
    fn clear(this: &Set) {
        this.clear();
    }

    /// Add the items of all the others.
    #[method]
    fn update(vm: &Vm, this: &Set, others: &[Value]) -> PyResult<()> {
        others.iter().try_for_each(|other| this.update(vm, other))
    }

    /// Keep only the items that are in all of the others.
    #[method]
    fn intersection_update(vm: &Vm, this: &Set, others: &[Value]) -> PyResult<()> {
        algebra::intersection_of_all(vm, this, others).map(|common| this.replace_with(common.take()))
    }

    /// Take out the items that are in any of the others.
    #[method]
    fn difference_update(vm: &Vm, this: &Set, others: &[Value]) -> PyResult<()> {
        others.iter().try_for_each(|other| algebra::subtract(vm, this, other))
    }

    /// Keep the items that are in exactly one of the two.
    #[method]
    fn symmetric_difference_update(vm: &Vm, this: &Set, other: &Value) -> PyResult<()> {
        algebra::toggle(vm, this, other)
    }
}

#[methods(SetIterator)]
pub mod set_iterator {
    #[slot(iter)]
    fn iter(this: Value) -> Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &SetIterator) -> PyResult<Option<Value>> {
        this.next(vm)
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(this: &SetIterator) -> usize {
        this.remaining()
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &SetIterator) -> PyResult {
        let rest = vm.collect(vm.alloc(this.clone()).as_value())?;
        Ok((builtin(vm, name!(vm, "iter"))?, (rest,)).into_value(vm))
    }
}
