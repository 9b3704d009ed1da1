//! The methods of `tuple`.

use keelback_core::objects::TupleGetter;
use keelback_core::objects::TupleIterator;
use keelback_core::prelude::*;

use super::refuse_keywords;
use super::sequence::{self, Subscript, bracketed, compare_items, repetitions, write_reprs};

/// The tuple itself, unless it is an instance of a subclass.
fn exact(vm: &Vm, tuple: &Ref<Tuple>) -> Ref<Tuple> {
    if tuple.as_value().is_exactly::<Tuple>() { tuple.clone() } else { vm.tuple_cloned(tuple.items()) }
}

#[methods(Tuple)]
pub mod methods {
    #[new("iterable=(), /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, keywords: Keywords) -> PyResult<Ref<Tuple>> {
        refuse_keywords::<Tuple>(vm, class, keywords, Slot::Init)?;
        let items = vm.to_tuple(iterable)?;
        if class.is(vm.class::<Tuple>()) { Ok(items) } else { vm.tuple_as(class, items.items()) }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Tuple>) -> PyResult<Wtf8Buf> {
        bracketed(vm, this.as_value(), ["(", ")"], |text| {
            write_reprs(vm, text, this.items().iter().cloned())?;
            text.push_str(if this.len() == 1 { "," } else { "" });
            Ok(())
        })
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Tuple) -> PyResult<i64> {
        this.hash(vm)
    }

    #[slot(len)]
    fn len(this: &Tuple) -> usize {
        this.len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Ref<Tuple>) -> Ref<TupleIterator> {
        vm.alloc(TupleIterator::new(this.clone()))
    }

    #[slot(contains)]
    fn contains(vm: &Vm, this: &Tuple, item: &Value) -> PyResult<bool> {
        Ok(sequence::find(vm, this, item, 0..usize::MAX)?.is_some())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Tuple, other: &Value, op: CompareOp) -> PyResult {
        other.downcast::<Tuple>().map_or(Ok(Value::NOT_IMPLEMENTED), |other| compare_items(vm, op, this, other))
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &Ref<Tuple>, key: &Value) -> PyResult {
        match Subscript::of(vm, key, "tuple")?.with_room(vm, this.len(), 8)? {
            Subscript::Index(index) => {
                let item = index.within(this.len()).map(|index| this.items()[index].clone());
                item.ok_or_else(|| vm.index_error("tuple index out of range"))
            }
            Subscript::Slice(bounds) if bounds.step == 1 && bounds.adjust(this.len()).1 == this.len() => {
                Ok(exact(vm, this).into())
            }
            Subscript::Slice(bounds) => Ok(vm.tuple_slice(this.items(), bounds).into()),
        }
    }

    #[slot(concat)]
    fn concat(vm: &Vm, this: &Ref<Tuple>, other: &Value) -> PyResult<Ref<Tuple>> {
        match other.downcast::<Tuple>() {
            Some(other) if this.is_empty() => Ok(exact(vm, other)),
            Some(other) if other.is_empty() => Ok(exact(vm, this)),
            Some(other) => vm.tuple_joined(this.items(), other.items(), 1),
            None => {
                Err(vm.type_error(format!("can only concatenate tuple (not \"{}\") to tuple", vm.type_name(other))))
            }
        }
    }

    #[slot(repeat)]
    fn repeat(vm: &Vm, this: &Ref<Tuple>, count: &Value) -> PyResult<Ref<Tuple>> {
        match repetitions(vm, count)? {
            1 => Ok(exact(vm, this)),
            times => vm.tuple_joined(this.items(), &[], times),
        }
    }

    /// The index of the first item that equals a value, or raise ValueError.
    #[method("value, start=0, stop=sys.maxsize, /")]
    fn index(vm: &Vm, this: &Tuple, value: &Value, start: Option<&Value>, stop: Option<&Value>) -> PyResult<usize> {
        let index = sequence::find(vm, this, value, sequence::search_range(vm, || this.len(), start, stop)?)?;
        index.ok_or_else(|| vm.value_error("tuple.index(x): x not in tuple"))
    }

    /// How many items equal a value.
    #[method]
    fn count(vm: &Vm, this: &Tuple, value: &Value) -> PyResult<usize> {
        sequence::count(vm, this, value)
    }

    #[method]
    fn __getnewargs__(vm: &Vm, this: &Ref<Tuple>) -> (Ref<Tuple>,) {
        (exact(vm, this),)
    }

    /// The generic alias, such as tuple[int, str].
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, item: &Value) -> PyResult {
        crate::classes::generic_alias(vm, class, item)
    }
}

#[methods(TupleGetter)]
pub mod tuple_getter {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, index: isize, doc: Value) -> PyResult<Ref<TupleGetter>> {
        let getter = vm.alloc_as(class, TupleGetter { index })?;
        getter.as_value().set_slot(0, Some(doc));
        Ok(getter)
    }

    #[slot(get)]
    fn get(vm: &Vm, this: &Ref<TupleGetter>, instance: Option<&Value>, _owner: &Value) -> PyResult {
        let Some(instance) = instance else { return Ok(this.to_value()) };
        let Some(tuple) = instance.downcast::<Tuple>() else {
            let (index, kind) = (this.index, vm.type_name(instance));
            let complaint =
                format!("descriptor for index '{index}' for tuple subclasses doesn't apply to '{kind}' object");
            return Err(vm.type_error(complaint));
        };
        tuple.items().get(this.index as usize).cloned().ok_or_else(|| vm.index_error("tuple index out of range"))
    }

    #[slot(set)]
    fn set(vm: &Vm, _this: &Value, _instance: &Value, _value: &Value) -> PyResult<()> {
        Err(vm.attribute_error("can't set attribute"))
    }

    #[slot(delete)]
    fn delete(vm: &Vm, _this: &Value, _instance: &Value) -> PyResult<()> {
        Err(vm.attribute_error("can't delete attribute"))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<TupleGetter>) -> PyResult<String> {
        Ok(format!("_tuplegetter({}, {})", this.index, vm.repr(&this.as_value().slot(0).unwrap_or_default())?))
    }

    /// The state, for pickling.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<TupleGetter>) -> Value {
        (vm.class::<TupleGetter>(), (this.index, this.as_value().slot(0))).into_value(vm)
    }
}
