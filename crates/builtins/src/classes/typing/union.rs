//! `typing.Union`, which `int | str` makes too.

use keelback_core::prelude::*;

use super::{Union, as_arguments, checked_type, equality, is_type, spell_all, substitution};

/// `left | right`, for classes and aliases.
pub fn of_types(vm: &Vm, left: &Value, right: &Value) -> PyResult {
    if is_type(left) && is_type(right) { of_pair(vm, left, right) } else { Ok(Value::NOT_IMPLEMENTED) }
}

/// `Union[left, right]`.
pub fn of_pair(vm: &Vm, left: &Value, right: &Value) -> PyResult {
    of_all(vm, &[left.clone(), right.clone()])
}

/// Nested unions are flattened and repeats dropped. What is left may be a single type.
fn of_all(vm: &Vm, types: &[Value]) -> PyResult {
    let (mut members, mut hashes) = (Vec::new(), Vec::new());
    for written in types {
        let flattened =
            written.downcast::<Union>().map_or(std::slice::from_ref(written), |inner| inner.members.items());
        for member in flattened {
            let member = checked_type(vm, member, "Union[arg, ...]: each arg must be a type.")?;
            let hash = vm.catch::<exc::BaseException, _>(vm.hash(&member))?;
            if !has_member(vm, &members, &hashes, &member, hash)? {
                members.push(member);
                hashes.push(hash);
            }
        }
    }
    match &members[..] {
        [] => Err(vm.type_error("Cannot take a Union of no types.")),
        [only] => Ok(only.clone()),
        _ => Ok(vm.alloc(Union { members: vm.tuple_from(members), hashes, parameters: Field::default() }).into()),
    }
}

fn has_member(vm: &Vm, members: &[Value], hashes: &[Option<i64>], wanted: &Value, hash: Option<i64>) -> PyResult<bool> {
    let mut candidates = members.iter().zip(hashes).filter(|(_, known)| **known == hash);
    candidates.try_fold(false, |found, (member, _)| Ok(found || vm.equal(member, wanted)?))
}

fn includes(vm: &Vm, whole: &Union, part: &Union) -> PyResult<bool> {
    part.members.items().iter().zip(&part.hashes).try_fold(true, |all, (member, &hash)| {
        Ok(all && has_member(vm, whole.members.items(), &whole.hashes, member, hash)?)
    })
}

#[methods(Union)]
pub mod methods {
    #[slot(repr)]
    fn repr(vm: &Vm, this: &Union) -> PyResult<String> {
        spell_all(vm, this.members.items(), " | ")
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Union) -> PyResult<i64> {
        let unhashable = this.members.items().iter().zip(&this.hashes).filter(|(_, hash)| hash.is_none());
        unhashable.clone().try_for_each(|(member, _)| vm.hash(member).map(drop))?;
        if let count @ 1.. = unhashable.count() {
            return Err(vm.type_error(format!("union contains {count} unhashable elements")));
        }
        vm.hash(vm.frozenset(this.members.items())?.as_value())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Union, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Union>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || {
            Ok(this.members.len() == other.members.len() && includes(vm, this, other)? && includes(vm, other, this)?)
        })
    }

    #[slot(or)]
    fn or(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        of_pair(vm, left, right)
    }

    #[slot(getitem)]
    fn item(vm: &Vm, this: &Ref<Union>, subscript: &Value) -> PyResult {
        let parameters = __parameters__(vm, this)?;
        of_all(vm, &substitution::substitute(vm, this.as_value(), &this.members, &parameters, subscript)?)
    }

    #[method]
    fn __mro_entries__(vm: &Vm, this: &Value, _object: &Value) -> PyResult {
        Err(vm.type_error(format!("Cannot subclass {}", vm.repr(this)?)))
    }

    /// The union of the given types.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, _class: &Ref<Class>, object: &Value) -> PyResult {
        of_all(vm, as_arguments(vm, object).items())
    }

    #[member]
    fn __args__(this: &Union) -> &Ref<Tuple> {
        &this.members
    }

    #[getter]
    #[getter(name = "__qualname__")]
    fn __name__(_this: &Value) -> &'static str {
        "Union"
    }

    #[getter]
    fn __origin__(vm: &Vm, this: &Value) -> Ref<Class> {
        vm.type_of(this)
    }

    /// The type variables in the members.
    #[getter]
    fn __parameters__(vm: &Vm, this: &Union) -> PyResult<Ref<Tuple>> {
        substitution::parameters(vm, &this.members, &this.parameters)
    }
}
