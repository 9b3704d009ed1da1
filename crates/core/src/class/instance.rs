//! An instance's own storage, as its shape describes it: slots, attributes, its dict and its weak references.

use std::cell::{Cell, RefCell};
use std::ptr;

use super::{Class, Place, Shape, Slot};
use crate::heap::release_in_order;
use crate::heap::weak::Link;
use crate::object::{HEADER_SIZE, Header};
use crate::value::Word;
use crate::{Dict, Field, Ref, Str, Trace, Value, Visitor, Vm};

/// What the extra word points to, once there is anything to keep.
#[derive(Default)]
pub(crate) struct Extra {
    /// The attributes that have no room inline.
    pub overflow: RefCell<Vec<Value>>,
    /// Set exactly when the shape says so.
    pub dict: Field<Option<Ref<Dict>>>,
    /// The first of the object's weak references.
    pub weak: Link,
}

impl Extra {
    #[inline(always)]
    pub fn is_weakly_referenced(&self) -> bool {
        self.weak.is_set()
    }
}

impl Shape {
    /// Clears the slots and the extra word, and counts the instance in its class.
    ///
    /// # Safety
    /// `object` is a fresh block of this shape, with `items` more bytes for a tuple's items.
    #[inline(always)]
    pub unsafe fn initialise_instance(&self, object: &Header, items: usize) {
        // SAFETY: the offsets lie in the block.
        unsafe {
            for index in 0..usize::from(self.slot_count) {
                // Volatile, so that a few stores do not become a call to `memset`.
                object.at::<usize>(self.slots_offset as usize).add(index).write_volatile(0);
            }
            if self.extra_offset != 0 {
                object.at::<usize>(self.extra_offset as usize + items).write(0);
            }
        }
        if self.owns_class() {
            self.class().header().retain();
        }
    }

    #[inline(always)]
    fn extra_word<'a>(&self, object: &'a Header) -> Option<&'a Cell<*mut Extra>> {
        // SAFETY: a tuple's payload begins with its length, and the extra word follows its items.
        (self.extra_offset != 0).then(|| unsafe {
            let items = if self.is_tuple { 8 * *object.at::<usize>(HEADER_SIZE) } else { 0 };
            &*object.at(self.extra_offset as usize + items)
        })
    }

    #[inline(always)]
    pub fn extra<'a>(&self, object: &'a Header) -> Option<&'a Extra> {
        // SAFETY: the word is null or a box, which stays until the object is freed.
        unsafe { self.extra_word(object)?.get().as_ref() }
    }

    /// `None` when the class has neither a dict nor weak references.
    pub fn ensure_extra<'a>(&self, object: &'a Header) -> Option<&'a Extra> {
        let word = self.extra_word(object)?;
        if word.get().is_null() {
            word.set(Box::into_raw(Box::default()));
        }
        self.extra(object)
    }

    #[inline(always)]
    fn slots<'a>(&self, object: &'a Header) -> &'a [Field<Option<Value>>] {
        // SAFETY: the slots are initialised with the object.
        unsafe { std::slice::from_raw_parts(object.at(self.slots_offset as usize), self.slot_count.into()) }
    }

    /// The result must not be held across a change of shape.
    #[inline(always)]
    fn inline_attributes<'a>(&self, object: &'a Header) -> &'a [Field] {
        let (first, count) = (self.extra_offset as usize + 8, self.len.min(self.capacity));
        // SAFETY: an attribute is written before the object takes the shape that has it.
        unsafe { std::slice::from_raw_parts(object.at(first), count.into()) }
    }

    /// # Safety
    /// `object` has this shape, and is never used again.
    #[inline(always)]
    pub unsafe fn drop_instance(&self, object: &Header) {
        // SAFETY: each part is initialised, and dropped once.
        unsafe {
            let extra = self.extra_word(object).map_or(ptr::null_mut(), Cell::get);
            release_in_order(self.slots(object).iter().map(|slot| slot.peek().as_ref().map_or(Word(0), Value::word)));
            release_in_order(self.inline_attributes(object).iter().map(|attribute| attribute.peek().word()));
            if !extra.is_null() {
                drop_extra(extra);
            }
            if let Some(drop_payload) = self.payload.drop {
                drop_payload(object);
            }
        }
    }

    #[inline]
    fn read(&self, object: &Header, place: Place) -> Option<Value> {
        match place {
            // SAFETY: the place came from this shape.
            Place::Inline { offset } => Some(unsafe { &*object.at::<Field>(offset as usize) }.get()),
            Place::Overflow { index } => self.extra(object)?.overflow.borrow().get(index as usize).cloned(),
        }
    }
}

/// # Safety
/// The box is dropped once.
#[inline(never)]
unsafe fn drop_extra(extra: *mut Extra) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(extra) });
}

impl Header {
    /// Shows every reference that the object owns.
    #[inline(always)]
    pub fn trace_all(&self, visitor: &mut Visitor) {
        let shape = self.shape();
        shape.slots(self).iter().for_each(|slot| slot.trace(visitor));
        shape.inline_attributes(self).iter().for_each(|attribute| attribute.trace(visitor));
        if let Some(extra) = shape.extra(self) {
            extra.overflow.trace(visitor);
            extra.dict.trace(visitor);
        }
        if shape.owns_class() {
            shape.class().trace(visitor);
        }
        if shape.payload.holds_objects {
            // SAFETY: this is the payload's own layout.
            unsafe { (shape.payload.trace)(self, visitor) };
        }
    }

    /// Breaks the cycles that run through this piece of garbage. Its dict is an object, and clears itself.
    pub fn clear(&self) {
        let shape = self.shape();
        shape.slots(self).iter().for_each(Trace::break_cycles);
        shape.inline_attributes(self).iter().for_each(Trace::break_cycles);
        if let Some(extra) = shape.extra(self) {
            extra.overflow.borrow_mut().fill(Value::NONE);
            // An instance of a subclass can be its own `__dict__`, which no clearing of entries undoes.
            if extra.dict.get().is_some_and(|dict| !dict.as_value().is_exactly::<Dict>()) {
                extra.dict.set(Some(shape.vm().new_dict()));
            }
        }
        // SAFETY: this is the payload's own layout.
        unsafe { (shape.payload.clear)(self) };
    }

    #[inline]
    pub fn dict(&self) -> Option<Ref<Dict>> {
        self.shape().extra(self)?.dict.get()
    }

    /// Takes the attributes out, leaving `None` in their places.
    #[inline]
    fn drain_values(&self) -> impl ExactSizeIterator<Item = Value> {
        let (shape, inline) = (self.shape(), self.shape().inline_attributes(self));
        let mut overflow = shape.extra(self).map(|extra| extra.overflow.take()).unwrap_or_default().into_iter();
        (0..usize::from(shape.len))
            .map(move |index| inline.get(index).map(Field::take).or_else(|| overflow.next()).unwrap_or_default())
    }

    #[inline]
    fn drain_attributes(&self) -> impl ExactSizeIterator<Item = (Ref<Str>, Value)> {
        let shape = self.shape();
        (0..shape.len).map(|index| shape.name(index)).zip(self.drain_values())
    }

    /// Takes the attributes out, and leaves the object with an empty shape of the same size.
    fn take_attributes(&self) -> Vec<(Ref<Str>, Value)> {
        let (shape, attributes) = (self.shape(), self.drain_attributes().collect());
        if shape.len > 0 {
            self.shape.set(shape.class().empty_shape(shape.capacity).into());
        }
        attributes
    }

    /// The attributes have been taken out.
    fn adopt_dict(&self, dict: Ref<Dict>) {
        self.shape().ensure_extra(self).inspect(|extra| extra.dict.set(Some(dict)));
        self.shape.set(self.shape().class().dict_shape().into());
    }

    /// Gives the object the attribute that `child` adds to its shape.
    pub fn add_attribute(&self, child: &Shape, value: Value) {
        match child.place(child.len - 1) {
            // SAFETY: the place lies in the object, and holds nothing yet.
            Place::Inline { offset } => unsafe { self.at::<Value>(offset as usize).write(value) },
            Place::Overflow { .. } => child.ensure_extra(self).into_iter().for_each(|extra| {
                extra.overflow.borrow_mut().push(value.clone());
            }),
        }
        self.shape.set(child.into());
    }
}

impl Value {
    /// The contents of a slot, counting those of the base classes first.
    #[inline]
    pub fn slot(&self, index: usize) -> Option<Self> {
        self.header().and_then(|object| object.shape().slots(object).get(index)?.get())
    }

    /// Does nothing when there is no such slot.
    #[inline]
    pub fn set_slot(&self, index: usize, contents: Option<Self>) {
        if let Some(slot) = self.header().and_then(|object| object.shape().slots(object).get(index)) {
            slot.set(contents);
        }
    }

    /// The object's dict, if something has already asked for it.
    pub fn existing_dict(&self) -> Option<Ref<Dict>> {
        self.header()?.dict()
    }

    /// How many attributes of its own the object has. It never makes a dict.
    pub fn attribute_count(&self) -> usize {
        self.header().map_or(0, |object| object.dict().map_or(object.shape().len.into(), |dict| dict.len()))
    }

    /// The object's own attributes with their names, without making a dict, and then its slots that are set.
    pub fn own_attributes(&self) -> Vec<(Self, Self)> {
        let Some((object, shape)) = self.header().map(|object| (object, object.shape())) else { return Vec::new() };
        let named = |index| Some((shape.name(index).into(), shape.read(object, shape.place(index))?));
        let mut found: Vec<_> = (0..shape.len).filter_map(named).collect();
        found.extend(object.dict().iter().flat_map(|dict| dict.iter()));
        for class in std::iter::successors(Some(shape.class().clone()), |class| class.base()) {
            let names = class.slot_names().map_or(&[][..], |names| names.items());
            let slots = names.iter().zip(class.slot_count() - names.len()..);
            found.extend(slots.filter_map(|(name, index)| Some((name.clone(), self.slot(index)?))));
        }
        found
    }

    /// The bytes of the object's block, without a tuple's items.
    pub fn block_size(&self) -> usize {
        self.header().map_or(0, |object| object.shape().size as usize)
    }

    /// Every value that the object refers to, as the collector sees it.
    pub fn referents(&self) -> Vec<Self> {
        let mut values = Vec::new();
        self.header().inspect(|object| object.trace_all(&mut Visitor(crate::trace::Visit::List(&mut values))));
        values
    }
}

impl Vm {
    /// An attribute that the object itself has, whatever its class says.
    #[inline]
    pub fn own_attribute(&self, value: &Value, name: &Ref<Str>) -> Option<Value> {
        let object = value.header()?;
        let shape = object.shape();
        if shape.has_dict {
            // SAFETY: nothing replaces the dict meanwhile.
            unsafe { shape.extra(object)?.dict.peek() }.as_ref()?.get_str(name)
        } else if shape.len == 0 {
            None
        } else if name.is_interned() {
            shape.read(object, shape.find(name)?)
        } else {
            shape.read(object, shape.find(&self.find_interned(name)?)?)
        }
    }

    /// Sets an attribute on the object itself, unless its class allows none.
    pub fn set_own_attribute(&self, target: &Value, name: &Ref<Str>, value: Value) -> bool {
        let Some(object) = target.header().filter(|object| object.shape().allows_attributes) else { return false };
        let (shape, name) = (object.shape(), self.intern_str(name));
        if !shape.has_dict && name.is_interned() {
            match (shape.find(&name), shape.extra(object)) {
                // SAFETY: the place came from the object's shape.
                (Some(Place::Inline { offset }), _) => unsafe { &*object.at::<Field>(offset as usize) }.set(value),
                (Some(Place::Overflow { index }), Some(extra)) => extra.overflow.borrow_mut()[index as usize] = value,
                _ => match shape.child(&name) {
                    Some(child) => object.add_attribute(child, value),
                    None => return self.instance_dict(target).map(|dict| dict.set_str(&name, value)).is_some(),
                },
            }
            return true;
        }
        self.instance_dict(target).map(|dict| dict.set_str(&name, value)).is_some()
    }

    /// Tells whether the object had the attribute.
    pub fn delete_own_attribute(&self, target: &Value, name: &Ref<Str>) -> bool {
        self.own_attribute(target, name).is_some()
            && self.instance_dict(target).and_then(|d| d.remove_str(name)).is_some()
    }

    /// The object's `__dict__`, or `None` when its class allows none. From here on its attributes live there.
    pub fn instance_dict(&self, value: &Value) -> Option<Ref<Dict>> {
        let object = value.header().filter(|object| object.shape().allows_attributes)?;
        object.dict().or_else(|| {
            // A small dict has no index worth copying.
            let dict = match object.shape().len {
                ..=8 => self.dict_of_distinct_names(object.drain_attributes()),
                _ => object.shape().template().fill(self, object.drain_values()),
            };
            object.adopt_dict(dict.clone());
            Some(dict)
        })
    }

    /// Replaces the object's attributes with a dict's, unless its class allows none.
    pub fn set_instance_dict(&self, value: &Value, dict: Ref<Dict>) -> bool {
        let Some(object) = value.header().filter(|object| object.shape().allows_attributes) else { return false };
        drop(object.take_attributes());
        object.adopt_dict(dict);
        true
    }

    /// Assigns `__class__`, unless instances of the two classes are laid out differently.
    pub fn set_class(&self, value: &Value, class: &Ref<Class>) -> bool {
        let Some(object) = value.header() else { return false };
        let (old, old_class) = (object.shape(), self.type_of(value));
        let new = if old.has_dict { class.dict_shape() } else { class.empty_shape(old.capacity) };
        let outline =
            |s: &Shape| (ptr::from_ref(s.layout), s.slot_count, s.extra_offset, s.allows_attributes, s.tracked);
        if outline(old) != outline(new) {
            return false;
        }
        let attributes = object.take_attributes();
        if new.owns_class() {
            class.header().retain();
        }
        if old.owns_class() {
            // `old_class` still holds a reference, so this is not the last.
            old_class.header().release();
        }
        object.shape.set(new.into());
        for (name, attribute) in attributes {
            self.set_own_attribute(value, &name, attribute);
        }
        if [Slot::Get, Slot::Set, Slot::Delete].into_iter().any(|slot| class.has(slot) || old_class.has(slot)) {
            self.invalidate_all_classes();
        }
        true
    }
}
