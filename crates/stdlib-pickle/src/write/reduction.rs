//! Writing any other object, from what its reducer says.

use std::slice::from_ref;

use keelback_core::prelude::*;

use super::Writer;
use crate::names::Registries;
use crate::opcode::*;

/// Whether `object.__reduce_ex__` is sure to be used, and to give just the object's class and attributes.
fn is_ordinary(vm: &Vm, object: &Value) -> bool {
    let (class, base) = (vm.type_of(object), vm.class::<Object>());
    let id = |class: &Class, name| class.lookup(name).map(|found| found.id());
    let is_default = |name| id(&class, name) == id(base, name) && vm.own_attribute(object, name).is_none();
    // `copyreg` stores this when an instance is first reduced.
    let slots = class.dict().get_str(name!(vm, "__slotnames__"));
    slots.is_some_and(|slots| slots.downcast::<List>().is_some_and(|slots| slots.is_empty()))
        && std::ptr::eq(class.payload_def(), Object::def())
        && class.slot_count() == 0
        && class.has(Slot::New)
        && vm.is_exactly::<Class>(class.as_value())
        && vm.tells_its_class(&class)
        && [name!(vm, "__reduce_ex__"), name!(vm, "__reduce__"), name!(vm, "__getstate__")].into_iter().all(is_default)
        && [name!(vm, "__getnewargs_ex__"), name!(vm, "__getnewargs__")].iter().all(|name| class.lookup(name).is_none())
}

impl Writer<'_> {
    pub(super) fn save_object(&mut self, object: &Value) -> PyResult<()> {
        let vm = self.vm;
        let overridden = self.reducer_override.as_ref().map(|hook| vm.call(hook, from_ref(object))).transpose()?;
        let reduced = if let Some(reduced) = overridden.filter(|reduced| !reduced.is_not_implemented()) {
            reduced
        } else if object.is_exactly::<Class>() {
            return self.save_class(object);
        } else if object.is_a::<Function>() {
            return self.save_global(object, None);
        } else if let Some(reducer) = self.registered_reducer(object)? {
            vm.call(&reducer, from_ref(object))?
        } else if object.is_a::<Class>() {
            return self.save_global(object, None);
        } else if self.protocol >= 2 && is_ordinary(vm, object) {
            return self.save_ordinary(object).map_err(|raised| self.note(raised, object, &"object"));
        } else if let Some(method) = vm.find_attr(object, name!(vm, "__reduce_ex__"))? {
            vm.call(&method, &[Value::small(self.protocol.into())])?
        } else if let Some(method) = vm.find_attr(object, name!(vm, "__reduce__"))? {
            vm.call(&method, &[])?
        } else {
            return Err(self.refuse(format!("Can't pickle {} object", vm.qualified_type_name(object))));
        };
        if reduced.is_a::<Str>() {
            return self.save_global(object, Some(reduced));
        }
        self.save_reduced(&reduced, object).map_err(|raised| self.note(raised, object, &"object"))
    }

    fn save_ordinary(&mut self, object: &Value) -> PyResult<()> {
        let vm = self.vm;
        let state = (object.attribute_count() > 0).then(|| vm.instance_dict(object)).flatten();
        self.save_part(vm.type_of(object).as_value(), object, "class")?;
        self.save_part(vm.empty_tuple().as_value(), object, "__new__ arguments")?;
        self.construct(NEWOBJ, object)?;
        state.map_or(Ok(()), |state| self.save_state(state.as_value(), None, object))
    }

    fn registered_reducer(&self, object: &Value) -> PyResult<Option<Value>> {
        let class = self.vm.type_of(object);
        match self.pickler.dispatch_table.get() {
            Some(table) => self.vm.find_item(&table, class.as_value()),
            None => Registries::get(self.vm)?.reducers.get(self.vm, class.as_value()),
        }
    }

    #[cold]
    fn wrong_type(&self, rule: &str, value: &Value) -> Raised {
        self.refuse(format!("{rule}, not {}", self.vm.qualified_type_name(value)))
    }

    fn save_reduced(&mut self, reduced: &Value, object: &Value) -> PyResult<()> {
        let vm = self.vm;
        let parts = reduced.downcast::<Tuple>();
        let parts = parts.ok_or_else(|| self.wrong_type("__reduce__ must return a string or tuple", reduced))?.items();
        if !(2..=6).contains(&parts.len()) {
            return Err(self.refuse("tuple returned by __reduce__ must contain 2 through 6 elements"));
        }
        let [state, items, pairs, setter] = [2, 3, 4, 5].map(|index| parts.get(index).and_then(Value::some));
        let wrong = |place, kind, part| {
            self.wrong_type(&format!("{place} item of the tuple returned by __reduce__ must be {kind}"), part)
        };
        if !vm.is_callable(&parts[0]) {
            return Err(wrong("first", "callable", &parts[0]));
        }
        let arguments = parts[1].downcast::<Tuple>().ok_or_else(|| wrong("second", "a tuple", &parts[1]))?;
        for (place, iterator) in [("fourth", items), ("fifth", pairs)] {
            if let Some(iterator) = iterator.filter(|iterator| !vm.has_slot(iterator, Slot::Next)) {
                return Err(wrong(place, "an iterator", iterator));
            }
        }
        if let Some(setter) = setter.filter(|setter| !vm.is_callable(setter)) {
            return Err(wrong("sixth", "callable", setter));
        }
        let name = if self.protocol >= 2 { vm.find_attr(&parts[0], name!(vm, "__name__"))? } else { None };
        match name.as_ref().and_then(Value::downcast::<Str>).map(|name| name.as_bytes()) {
            Some(b"__newobj__") => self.save_new_object(arguments, object),
            Some(b"__newobj_ex__") => self.save_new_object_with_keywords(arguments, object),
            _ => self.save_call(&parts[0], arguments, object),
        }?;
        items.map_or(Ok(()), |items| self.save_appends(items, object))?;
        pairs.map_or(Ok(()), |pairs| self.save_assignments(pairs, object))?;
        state.map_or(Ok(()), |state| self.save_state(state, setter, object))
    }

    fn save_state(&mut self, state: &Value, setter: Option<&Value>, object: &Value) -> PyResult<()> {
        if let Some(setter) = setter {
            self.save_part(setter, object, "state setter")?;
            self.save(object)?;
        }
        self.save_part(state, object, "state")?;
        self.out.extend(self.vm, if setter.is_some() { &[TUPLE2, REDUCE, POP] } else { &[BUILD] })
    }

    /// Ends the making of an object. If its own arguments led back to it, the reader keeps the one that it made then.
    fn construct(&mut self, opcode: u8, object: &Value) -> PyResult<()> {
        self.out.op(opcode);
        let Some(index) = self.index_of(object) else { return self.memoise(object) };
        self.out.op(POP);
        self.recall(index)
    }

    pub(super) fn save_call(&mut self, callable: &Value, arguments: &Ref<Tuple>, object: &Value) -> PyResult<()> {
        self.save_part(callable, object, "reconstructor")?;
        self.save_part(arguments.as_value(), object, "reconstructor arguments")?;
        self.construct(REDUCE, object)
    }

    fn save_new_object(&mut self, arguments: &Tuple, object: &Value) -> PyResult<()> {
        let vm = self.vm;
        let [class, rest @ ..] = arguments.items() else {
            return Err(self.refuse("__newobj__ expected at least 1 argument, got 0"));
        };
        if !class.is_a::<Class>() {
            return Err(self.wrong_type("first argument to __newobj__() must be a class", class));
        }
        let actual = vm.find_attr(object, name!(vm, "__class__"))?.unwrap_or_else(|| vm.type_of(object).into());
        if !actual.is(class) {
            let (actual, class) = (vm.repr(&actual)?, vm.repr(class)?);
            return Err(self.refuse(format!("first argument to __newobj__() must be {actual}, not {class}")));
        }
        self.save_part(class, object, "class")?;
        self.save_part(vm.tuple_cloned(rest).as_value(), object, "__new__ arguments")?;
        self.construct(NEWOBJ, object)
    }

    fn save_new_object_with_keywords(&mut self, arguments: &Tuple, object: &Value) -> PyResult<()> {
        let vm = self.vm;
        let [class, positional, keywords] = arguments.items() else {
            return Err(self.refuse(format!("__newobj_ex__ expected 3 arguments, got {}", arguments.len())));
        };
        let wrong =
            |place, kind, part| self.wrong_type(&format!("{place} argument to __newobj_ex__() must be a {kind}"), part);
        class.downcast::<Class>().ok_or_else(|| wrong("first", "class", class))?;
        let tuple = positional.downcast::<Tuple>().ok_or_else(|| wrong("second", "tuple", positional))?;
        let dict = keywords.downcast::<Dict>().ok_or_else(|| wrong("third", "dict", keywords))?;
        if self.protocol < 4 {
            let leading = [vm.get_attr(class, name!(vm, "__new__"))?, class.clone()];
            let partial = vm.import_attr("functools", "partial")?;
            let maker = vm.call_with_dict(&partial, &[&leading, tuple.items()].concat(), Some(dict))?;
            return self.save_call(&maker, vm.empty_tuple(), object);
        }
        self.save_part(class, object, "class")?;
        self.save_part(positional, object, "__new__ arguments")?;
        self.save_part(keywords, object, "__new__ arguments")?;
        self.construct(NEWOBJ_EX, object)
    }
}
