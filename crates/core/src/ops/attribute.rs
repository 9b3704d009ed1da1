//! Attribute access: data descriptors on the class, then the instance's own attributes, then the rest of the class,
//! then `__getattr__`.

use std::slice::from_ref;

use super::is_unbound_method;
use crate::class::{Resolved, SlotFn};
use crate::objects::{StaticMethod, TextBuilder};
use crate::{Args, Class, Function, Module, Object, PyResult, Raised, Ref, Slot, Str, Value, Vm, exc};

impl Vm {
    pub fn get_attr(&self, value: &Value, name: &Ref<Str>) -> PyResult {
        match self.attribute_or_absent::<false>(value, name) {
            Ok(found) => found.ok_or_else(|| self.no_attribute(value, name)),
            Err(raised) => Err(self.blame_attribute(raised, value, name)),
        }
    }

    /// `getattr`, with `None` in place of an `AttributeError`.
    #[inline]
    pub fn find_attr(&self, value: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        Ok(self.catch::<exc::AttributeError, _>(self.attribute_or_absent::<true>(value, name))?.flatten())
    }

    /// With `IS_QUIET`, the words of an `AttributeError` will not be read.
    fn attribute_or_absent<const IS_QUIET: bool>(&self, value: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        if !name.is_interned()
            && name.as_value().is_exactly::<Str>()
            && let Some(name) = self.find_interned(name)
        {
            return self.attribute_or_absent::<IS_QUIET>(value, &name);
        }
        let found = self.accesses.recall(self, value, name).unwrap_or_else(|| {
            match self.shape_of(value).class().native_slot(Slot::GetAttribute) {
                _ if IS_QUIET && self.accesses.is_empty_slot(self, value, name) => Ok(None),
                Some(SlotFn::GetAttribute(get)) => get(self, value, name),
                _ => self.call_slot(Slot::GetAttribute, value, from_ref(name.as_value())).map(Some),
            }
        });
        if matches!(found, Ok(Some(_))) || !self.has_slot(value, Slot::GetAttr) {
            return found;
        }
        self.catch::<exc::AttributeError, _>(found)?;
        self.call_slot(Slot::GetAttr, value, from_ref(name.as_value())).map(Some)
    }

    #[cold]
    pub fn no_attribute(&self, value: &Value, name: &Ref<Str>) -> Raised {
        if let Err(raised) = self.ensure_copies(3, name.as_value()) {
            return raised;
        }
        let (start, class, middle) = match value.downcast::<Class>() {
            Some(class) => ("type object '", class, "' has no attribute '"),
            None => ("'", self.shape_of(value).class(), "' object has no attribute '"),
        };
        let (own, mut message) = (class.name.get(), TextBuilder::default());
        let owner = class.native().map_or(own.as_wtf8(), |native| native.name.as_ref());
        if let Err(raised) =
            message.push_all(self, [start.as_ref(), owner, middle.as_ref(), name.as_wtf8(), "'".as_ref()])
        {
            return raised;
        }
        self.blame_attribute(self.attribute_error(message), value, name)
    }

    /// Fills in an `AttributeError`'s `name` and `obj`, from which tracebacks make suggestions.
    #[cold]
    pub(crate) fn blame_attribute(&self, raised: Raised, value: &Value, name: &Ref<Str>) -> Raised {
        if let Some(error) = self.thread.raised.get().filter(|error| self.is_of::<exc::AttributeError>(error))
            && error.slot(0).or(error.slot(1)).is_none()
        {
            error.set_slot(0, Some(name.to_value()));
            error.set_slot(1, Some(value.clone()));
        }
        raised
    }

    /// `object.__getattribute__`.
    pub fn generic_get_attr(&self, value: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        let Some(found) = self.shape_of(value).class().lookup_attribute(name) else {
            return self.instance_attribute(value, name);
        };
        if !self.overrides_instances(&found)
            && let Some(own) = self.instance_attribute(value, name)?
        {
            return Ok(Some(own));
        }
        self.get_through(&found, value).map(Some)
    }

    /// `own_attribute`, but a key of a real dict that is no string may claim to be the name.
    #[inline]
    fn instance_attribute(&self, value: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        match value.existing_dict() {
            Some(dict) => dict.get(self, name.as_value()),
            None if let Some(class) = value.downcast::<Class>() => Ok(class.dict().get_str(name)),
            None => Ok(self.own_attribute(value, name)),
        }
    }

    /// Whether a class attribute is read in preference to an instance's own.
    #[inline]
    pub fn overrides_instances(&self, attribute: &Value) -> bool {
        let class = self.shape_of(attribute).class();
        class.has(Slot::Get) && class.is_data_descriptor()
    }

    /// `type.__getattribute__`.
    pub fn class_get_attr(&self, class: &Ref<Class>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        let on_metaclass = class.header().shape().class().lookup(name);
        if !on_metaclass.as_ref().is_some_and(|found| self.overrides_instances(found))
            && let Some(own) = class.lookup_attribute(name)
        {
            return match own.downcast_exact::<StaticMethod>() {
                Some(wrapper) => Ok(Some(wrapper.function.get())),
                None if is_unbound_method(&own) || !self.has_slot(&own, Slot::Get) => Ok(Some(own)),
                None => self.descriptor_get(&own, None, class.as_value()).map(Some),
            };
        }
        on_metaclass.map(|found| self.get_through(&found, class.as_value())).transpose()
    }

    /// What a class attribute gives when read through an instance.
    #[inline]
    pub fn get_through(&self, attribute: &Value, instance: &Value) -> PyResult {
        if attribute.is_a::<Function>() {
            return Ok(self.bind_method(attribute.clone(), instance.clone()));
        }
        self.descriptor_get(attribute, Some(instance), self.type_of(instance).as_value())
    }

    /// `attribute.__get__(instance, owner)`, or the attribute itself if it is no descriptor.
    pub fn descriptor_get(&self, attribute: &Value, instance: Option<&Value>, owner: &Value) -> PyResult {
        let class = self.shape_of(attribute).class();
        match class.slot(Slot::Get) {
            Resolved::Absent => Ok(attribute.clone()),
            Resolved::Native(SlotFn::Get(get)) => {
                self.check_stack(" while calling a Python object")?;
                get(self, attribute, instance, owner)
            }
            _ => {
                // CPython calls `__get__` as it finds it, without binding it.
                let get = class.lookup(self.slot_name(Slot::Get)).unwrap_or_default();
                self.call_with_receiver(
                    &get,
                    attribute,
                    Args::new(&[instance.cloned().unwrap_or_default(), owner.clone()]),
                )
            }
        }
    }

    /// A special method that has no slot, bound to `value`.
    pub fn lookup_special(&self, value: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
        self.shape_of(value).class().lookup(name).map(|found| self.get_through(&found, value)).transpose()
    }

    /// Whether reading an attribute of this class's instances starts with `generic_get_attr`.
    #[inline]
    pub(crate) fn reads_generically(&self, class: &Class) -> bool {
        class.shares_slot(self.class::<Object>(), Slot::GetAttribute)
            || class.shares_slot(self.class::<Module>(), Slot::GetAttribute)
    }

    /// The unbound method that `value.name` would bind, if it is as simple as that.
    #[inline]
    pub(crate) fn find_method(&self, value: &Value, name: &Ref<Str>) -> Option<Value> {
        let class = self.shape_of(value).class();
        let method = self.reads_generically(class).then(|| class.lookup(name))?.filter(is_unbound_method)?;
        self.own_attribute(value, name).is_none().then_some(method)
    }

    /// The first definition of `name` after `this_class` on the MRO of `start`, unbound.
    #[inline]
    pub fn lookup_after(&self, start: &Class, this_class: &Ref<Class>, name: &Ref<Str>) -> Option<Value> {
        // SAFETY: the place was valid a moment ago, and nothing has run since.
        start.locate_after(this_class, name).map(|place| unsafe { place.as_ref() }.clone())
    }

    pub fn set_attr(&self, target: &Value, name: &Ref<Str>, value: &Value) -> PyResult<()> {
        if self.accesses.store_if_plain(self, target, name, value) {
            return Ok(());
        }
        match self.shape_of(target).class().native_slot(Slot::SetAttr) {
            Some(SlotFn::SetAttribute(set)) => set(self, target, name, Some(value)),
            _ => self.call_slot(Slot::SetAttr, target, &[name.to_value(), value.clone()]).map(drop),
        }
    }

    pub fn del_attr(&self, target: &Value, name: &Ref<Str>) -> PyResult<()> {
        match self.shape_of(target).class().native_slot(Slot::DelAttr) {
            Some(SlotFn::SetAttribute(set)) => set(self, target, name, None),
            _ => self.call_slot(Slot::DelAttr, target, from_ref(name.as_value())).map(drop),
        }
    }

    /// Assigns or deletes through a data descriptor on the target's class, if it has one for `name`.
    pub fn set_through_descriptor(
        &self,
        target: &Value,
        name: &Ref<Str>,
        value: Option<&Value>,
    ) -> Option<PyResult<()>> {
        let found = self.shape_of(target).class().lookup(name)?;
        let class = self.shape_of(&found).class();
        class.is_data_descriptor().then(|| {
            self.check_stack(" while calling a Python object")?;
            match (value, class.native_slot(Slot::Set)) {
                (Some(value), Some(SlotFn::Store(set))) => set(self, &found, target, value),
                (Some(value), _) => self.call_slot(Slot::Set, &found, &[target.clone(), value.clone()]).map(drop),
                (None, _) => self.call_slot(Slot::Delete, &found, from_ref(target)).map(drop),
            }
        })
    }

    /// `object.__setattr__`, or with no value `object.__delattr__`.
    pub fn generic_set_attr(&self, target: &Value, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        if let Some(result) = self.set_through_descriptor(target, name, value) {
            return result;
        }
        let done = match value {
            Some(value) => self.set_own_attribute(target, name, value.clone()),
            None => self.delete_own_attribute(target, name),
        };
        if done { Ok(()) } else { Err(self.cannot_set(target, name)) }
    }

    #[cold]
    fn cannot_set(&self, target: &Value, name: &Ref<Str>) -> Raised {
        if let Err(raised) = self.ensure_copies(3, name.as_value()) {
            return raised;
        }
        let (shape, class) = (self.shape_of(target), self.type_of(target));
        if !shape.allows_attributes && class.lookup(name).is_some() {
            return self.attribute_error(format!("'{}' object attribute '{name}' is read-only", class.name()));
        }
        if shape.allows_attributes || !class.shares_slot(self.class::<Object>(), Slot::SetAttr) {
            return self.no_attribute(target, name);
        }
        let message =
            format!("'{}' object has no attribute '{name}' and no __dict__ for setting new attributes", class.name());
        self.blame_attribute(self.attribute_error(message), target, name)
    }
}
