//! Subscripts, length and membership.

use std::slice::from_ref;

use crate::class::{Resolved, SlotFn};
use crate::{Class, Dict, PyResult, Raised, Slot, Value, Vm, exc, name};

impl Vm {
    pub fn get_item(&self, container: &Value, key: &Value) -> PyResult {
        match self.shape_of(container).class().slot(Slot::GetItem) {
            Resolved::Native(SlotFn::Binary(get)) => get(self, container, key),
            Resolved::Absent => self.subscript_class(container, key),
            _ => self.call_slot(Slot::GetItem, container, from_ref(key)),
        }
    }

    fn subscript_class(&self, container: &Value, key: &Value) -> PyResult {
        let Some(class) = container.downcast::<Class>() else {
            return Err(self.type_error(format!("'{}' object is not subscriptable", self.type_name(container))));
        };
        if class.is(self.class::<Class>()) {
            return self.call(&self.import_attr("_types", "GenericAlias")?, &[container.clone(), key.clone()]);
        }
        match self.find_attr(container, name!(self, "__class_getitem__"))?.filter(|method| !method.is_none()) {
            Some(method) => self.call(&method, from_ref(key)),
            None => Err(self.type_error(format!("type '{}' is not subscriptable", class.name()))),
        }
    }

    /// `mapping[key]`, with `None` in place of a `KeyError`.
    pub fn find_item(&self, mapping: &Value, key: &Value) -> PyResult<Option<Value>> {
        match mapping.downcast_exact::<Dict>() {
            Some(dict) => dict.get(self, key),
            None => self.catch::<exc::KeyError, _>(self.get_item(mapping, key)),
        }
    }

    pub fn set_item(&self, container: &Value, key: &Value, value: &Value) -> PyResult<()> {
        let class = self.shape_of(container).class();
        match class.slot(Slot::SetItem) {
            Resolved::Native(SlotFn::Store(store)) => store(self, container, key, value),
            Resolved::Absent if !(class.is_heap() && class.has(Slot::DelItem)) => {
                Err(self.type_error(format!("'{}' object does not support item assignment", class.name())))
            }
            _ => self.call_slot(Slot::SetItem, container, &[key.clone(), value.clone()]).map(drop),
        }
    }

    pub fn del_item(&self, container: &Value, key: &Value) -> PyResult<()> {
        let class = self.shape_of(container).class();
        match class.slot(Slot::DelItem) {
            Resolved::Native(SlotFn::Delete(delete)) => delete(self, container, key),
            Resolved::Absent if !(class.is_heap() && class.has(Slot::SetItem)) => {
                let by_index = (class.is_heap() || class.has(Slot::Len)) && self.has_slot(key, Slot::Index);
                let verb = if by_index { "doesn't" } else { "does not" };
                Err(self.type_error(format!("'{}' object {verb} support item deletion", class.name())))
            }
            _ => self.call_slot(Slot::DelItem, container, from_ref(key)).map(drop),
        }
    }

    #[inline]
    pub fn len(&self, value: &Value) -> PyResult<usize> {
        match self.shape_of(value).class().native_slot(Slot::Len) {
            Some(SlotFn::Len(len)) => len(self, value),
            _ => self.len_in_python(value),
        }
    }

    fn len_in_python(&self, value: &Value) -> PyResult<usize> {
        if !self.has_slot(value, Slot::Len) {
            return Err(self.type_error(format!("object of type '{}' has no len()", self.type_name(value))));
        }
        self.checked_len(self.call_slot(Slot::Len, value, &[])?)
    }

    /// What `__len__` has returned.
    pub(crate) fn checked_len(&self, result: Value) -> PyResult<usize> {
        let len = self.index(&result)?;
        if self.to_saturated(&len)? < 0 {
            return Err(self.value_error("__len__() should return >= 0"));
        }
        Ok(self.to_isize::<exc::OverflowError>(&len)? as usize)
    }

    /// `operator.length_hint`.
    pub fn length_hint(&self, value: &Value, default: usize) -> PyResult<usize> {
        if self.has_slot(value, Slot::Len)
            && let Some(len) = self.catch::<exc::TypeError, _>(self.len(value))?
        {
            return Ok(len);
        }
        let hint = self.catch::<exc::TypeError, _>(self.call_special(value, name!(self, "__length_hint__"), &[]))?;
        let Some(hint) = hint.flatten().filter(|hint| !hint.is_not_implemented()) else { return Ok(default) };
        if hint.as_int().is_none() {
            return Err(self.type_error(format!("__length_hint__ must be an integer, not {}", self.type_name(&hint))));
        }
        usize::try_from(self.to_i64(&hint, "ssize_t")?)
            .map_err(|_| self.value_error("__length_hint__() should return >= 0"))
    }

    /// `item in container`.
    pub fn contains(&self, container: &Value, item: &Value) -> PyResult<bool> {
        match self.shape_of(container).class().slot(Slot::Contains) {
            Resolved::Native(SlotFn::Contains(contains)) => contains(self, container, item),
            Resolved::Absent => {
                let mut items = self.iterate(container).map_err(|raised| self.not_a_container(raised, container))?;
                while let Some(candidate) = items.next(self)? {
                    if self.equal(&candidate, item)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ if self.disables(container, Slot::Contains) => {
                Err(self.type_error(format!("'{}' object is not a container", self.type_name(container))))
            }
            _ => self.is_true(&self.call_slot(Slot::Contains, container, from_ref(item))?),
        }
    }

    fn not_a_container(&self, raised: Raised, value: &Value) -> Raised {
        let complaint = format!("argument of type '{}' is not a container or iterable", self.type_name(value));
        if self.is_raising::<exc::TypeError>() { self.type_error(complaint) } else { raised }
    }
}
