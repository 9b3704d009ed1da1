//! `sqlite3.Row`.

use keelback_builtins::classes::equality;
use keelback_core::objects::Slice;
use keelback_core::prelude::*;

use crate::columns::{entries, name_in};
use crate::cursor::Cursor;

/// A row whose values can be had by position, or by the name of their column in any case.
#[class("sqlite3.Row", subclassable, methods = [methods])]
#[derive(Trace)]
pub struct Row {
    pub description: Value,
    pub values: Ref<Tuple>,
}

#[methods(Row)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, cursor: &Cursor, data: &Ref<Tuple>) -> PyResult<Ref<Row>> {
        vm.alloc_as(class, Row { description: cursor.description.get(), values: data.clone() })
    }

    /// The names of the columns.
    #[method]
    fn keys(this: &Row) -> Vec<Value> {
        entries(&this.description).iter().filter_map(name_in).map(Ref::to_value).collect()
    }

    #[slot(getitem)]
    fn get(vm: &Vm, this: &Row, key: &Value) -> PyResult {
        let values = this.values.items();
        let position = if let Some(key) = key.downcast::<Str>() {
            let is_key = |name: &Ref<Str>| match key.is_ascii() {
                true => name.as_bytes().eq_ignore_ascii_case(key.as_bytes()),
                false => **name == **key,
            };
            let position = entries(&this.description).iter().position(|entry| name_in(entry).is_some_and(is_key));
            if position.is_none() {
                return Err(match this.description.is_none() {
                    true => vm.index_error(format!("No item with key {}", vm.repr(key.as_value())?)),
                    false => vm.index_error("No item with that key"),
                });
            }
            position
        } else if vm.has_slot(key, Slot::Index) {
            Index(vm.to_isize::<exc::IndexError>(key)?).within(values.len())
        } else if key.is_a::<Slice>() {
            return vm.get_item(&vm.tuple_cloned(values).into(), key);
        } else {
            return Err(vm.index_error("Index must be int or string"));
        };
        position.and_then(|at| values.get(at).cloned()).ok_or_else(|| vm.index_error("tuple index out of range"))
    }

    #[slot(len)]
    fn len(this: &Row) -> usize {
        this.values.len()
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &Row) -> PyResult {
        vm.iter(this.values.as_value())
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Row) -> PyResult<i64> {
        Ok(vm.hash(&this.description)? ^ vm.hash(this.values.as_value())?)
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Row, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Row>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || {
            Ok(vm.equal(&this.description, &other.description)?
                && vm.equal(this.values.as_value(), other.values.as_value())?)
        })
    }
}
