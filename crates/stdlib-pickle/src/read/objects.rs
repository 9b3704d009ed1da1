//! Filling containers, finding globals and making instances.

use keelback_builtins::text::codecs::decode;
use keelback_core::class::Flags;
use keelback_core::objects::GetSet;
use keelback_core::objects::set::Set;
use keelback_core::prelude::*;

use super::{Reader, malformed, no_persistent_load};
use crate::names::{Registries, as_name_pair};

/// Python 2 made an instance of a class without calling it, unless that needed arguments.
fn instantiate(vm: &Vm, class: &Value, arguments: &[Value]) -> PyResult {
    if arguments.is_empty() && class.is_a::<Class>() && vm.find_attr(class, name!(vm, "__getinitargs__"))?.is_none() {
        return vm.call_method(class, name!(vm, "__new__"), std::slice::from_ref(class));
    }
    vm.call(class, arguments)
}

/// Whether storing into `instance.__dict__` is the same as storing its own attributes, which needs no dict.
fn has_plain_attributes(vm: &Vm, instance: &Value) -> bool {
    let class = vm.type_of(instance);
    std::ptr::eq(class.payload_def(), Object::def())
        && class.native_slot(Slot::GetAttribute).is_some()
        && class.lookup(name!(vm, "__dict__")).is_some_and(|descriptor| descriptor.is_a::<GetSet>())
}

fn restore_attributes(vm: &Vm, instance: &Value, state: &Dict) -> PyResult<()> {
    let is_plain = has_plain_attributes(vm, instance);
    let mut dict = if is_plain { None } else { Some(vm.get_attr(instance, name!(vm, "__dict__"))?) };
    for (key, value) in state.iter() {
        let name = key.downcast_exact::<Str>().map(|name| vm.intern_str(name));
        if dict.is_none() && name.as_ref().is_some_and(|name| vm.set_own_attribute(instance, name, value.clone())) {
            continue;
        }
        let target = dict.take().map_or_else(|| vm.get_attr(instance, name!(vm, "__dict__")), Ok)?;
        vm.set_item(dict.insert(target), &name.map_or(key, Value::from), &value)?;
    }
    Ok(())
}

impl Reader<'_> {
    #[inline]
    pub(super) fn append(&mut self, count: usize) -> PyResult<()> {
        let vm = self.vm;
        let (target, mut items) = self.stack.pop_into(vm, count)?;
        if let Some(list) = target.downcast_exact::<List>() {
            return list
                .edit(|list| keelback_core::refusably(|| list.try_reserve(count)).map(|()| list.extend(items)))
                .or_raise(vm);
        } else if count == 0 {
            return Ok(());
        } else if let Some(extend) = vm.find_attr(&target, name!(vm, "extend"))? {
            return vm.call(&extend, &[vm.list(items.collect()).into()]).map(drop);
        }
        let append = vm.get_attr(&target, name!(vm, "append"))?;
        items.try_for_each(|item| vm.call(&append, &[item]).map(drop))
    }

    #[inline]
    pub(super) fn assign(&mut self, count: usize) -> PyResult<()> {
        let vm = self.vm;
        let (target, mut items) = self.stack.pop_into(vm, count)?;
        if count % 2 == 1 {
            return Err(malformed(vm, "odd number of items for SETITEMS"));
        }
        let dict = target.downcast_exact::<Dict>();
        dict.filter(|dict| dict.is_empty()).map_or(Ok(()), |dict| dict.reserve(vm, count / 2))?;
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            match dict {
                Some(dict) => dict.set(vm, &key, value)?,
                None => vm.set_item(&target, &key, &value)?,
            }
        }
        Ok(())
    }

    pub(super) fn marked_dict(&mut self) -> PyResult {
        let (vm, items, dict) = (self.vm, self.stack.pop_marked(self.vm)?, self.vm.new_dict());
        let (pairs, []) = items.as_chunks() else { return Err(malformed(vm, "odd number of items for DICT")) };
        pairs.iter().try_for_each(|[key, value]| dict.set(vm, key, value.clone()))?;
        Ok(dict.into())
    }

    pub(super) fn add_items(&mut self) -> PyResult<()> {
        let (vm, count) = (self.vm, self.stack.unmark(self.vm)?);
        let (target, mut items) = self.stack.pop_into(vm, count)?;
        match target.downcast::<Set>().filter(|_| vm.is_of::<Set>(&target)) {
            Some(set) => items.try_for_each(|item| set.add(vm, &item)),
            None => items.try_for_each(|item| vm.call_method(&target, name!(vm, "add"), &[item]).map(drop)),
        }
    }

    fn global(&self, module: &Value, name: &Value) -> PyResult {
        match self.hook(name!(self.vm, "find_class"))? {
            Some(find) => self.vm.call(&find, &[module.clone(), name.clone()]),
            None => self.unpickler.find_global(self.vm, module, name),
        }
    }

    pub(super) fn global_in_lines(&mut self, encoding: Option<&str>) -> PyResult {
        let vm = self.vm;
        let module = decode(vm, self.filled_line()?, encoding, None)?;
        let name = decode(vm, self.filled_line()?, encoding, None)?;
        self.global(module.as_value(), name.as_value())
    }

    pub(super) fn global_on_stack(&mut self) -> PyResult {
        let [module, name] = self.stack.pop(self.vm)?;
        if !module.is_exactly::<Str>() || !name.is_exactly::<Str>() {
            return Err(malformed(self.vm, "STACK_GLOBAL requires str"));
        }
        self.global(&module, &name)
    }

    pub(super) fn extension(&self, code: i32) -> PyResult {
        let (vm, key, registries) = (self.vm, Value::small(code), Registries::get(self.vm)?);
        if code <= 0 {
            return Err(malformed(vm, "EXT specifies code <= 0"));
        } else if let Some(known) = registries.extension_cache.get(vm, &key)? {
            return Ok(known);
        }
        let pair = registries.extension_names.get(vm, &key)?;
        let pair = pair.ok_or_else(|| vm.value_error(format!("unregistered extension code {code}")))?;
        let (module, name) = as_name_pair(&pair)
            .ok_or_else(|| vm.value_error(format!("_inverted_registry[{code}] isn't a 2-tuple of strings")))?;
        let found = self.global(module, name)?;
        registries.extension_cache.set(vm, &key, found.clone())?;
        Ok(found)
    }

    pub(super) fn persistent(&self, id: Value) -> PyResult {
        let load = self.hook(name!(self.vm, "persistent_load"))?.ok_or_else(|| no_persistent_load(self.vm))?;
        self.vm.call(&load, &[id])
    }

    pub(super) fn call(&mut self) -> PyResult {
        let [callable, arguments] = self.stack.pop(self.vm)?;
        let arguments = arguments.downcast::<Tuple>();
        self.vm.call(&callable, arguments.ok_or_else(|| self.vm.type_error("argument list must be a tuple"))?.items())
    }

    pub(super) fn new_object(&self, class: &Value, arguments: &Value, keywords: Option<&Value>) -> PyResult {
        let (vm, opcode) = (self.vm, if keywords.is_some() { "NEWOBJ_EX" } else { "NEWOBJ" });
        let wrong = |role, kind, value| {
            malformed(vm, format!("{opcode} {role} argument must be a {kind}, not {}", vm.type_name(value)))
        };
        let checked = class.downcast::<Class>().ok_or_else(|| wrong("class", "type", class))?;
        if !checked.has(Slot::New) {
            return Err(malformed(vm, format!("{opcode} class argument '{}' doesn't have __new__", checked.name())));
        }
        let arguments = arguments.downcast::<Tuple>().ok_or_else(|| wrong("args", "tuple", arguments))?;
        let keywords = keywords.map(|dict| dict.downcast::<Dict>().ok_or_else(|| wrong("kwargs", "dict", dict)));
        let is_concrete = !checked.flags().contains(Flags::ABSTRACT);
        if arguments.is_empty()
            && keywords.is_none()
            && is_concrete
            && checked.shares_slot(vm.class::<Object>(), Slot::New)
            && std::ptr::eq(checked.payload_def(), Object::def())
        {
            return vm.alloc_plain(checked);
        }
        let new = vm.get_attr(class, name!(vm, "__new__"))?;
        match keywords.transpose()? {
            None => vm.call_with_receiver(&new, class, Args::new(arguments.items())),
            Some(dict) => {
                vm.call_with_dict(&new, &[std::slice::from_ref(class), arguments.items()].concat(), Some(dict))
            }
        }
    }

    pub(super) fn old_instance_by_name(&mut self) -> PyResult {
        let arguments = self.stack.pop_marked(self.vm)?;
        instantiate(self.vm, &self.global_in_lines(Some("ascii"))?, &arguments)
    }

    pub(super) fn old_instance(&mut self) -> PyResult {
        match self.stack.pop_marked(self.vm)?.split_first() {
            Some((class, arguments)) => instantiate(self.vm, class, arguments),
            None => Err(malformed(self.vm, "unpickling stack underflow")),
        }
    }

    pub(super) fn build(&mut self) -> PyResult<()> {
        let (vm, [state]) = (self.vm, self.stack.pop(self.vm)?);
        let instance = self.stack.top(vm)?;
        if let Some(restore) = vm.find_attr(instance, name!(vm, "__setstate__"))? {
            return vm.call(&restore, &[state]).map(drop);
        }
        let (attributes, slots) = match state.downcast::<Tuple>().map(|pair| pair.items()) {
            Some([attributes, slots]) => (attributes, Some(slots)),
            _ => (&state, None),
        };
        if let Some(attributes) = attributes.some() {
            let attributes = attributes.downcast::<Dict>().ok_or_else(|| malformed(vm, "state is not a dictionary"))?;
            restore_attributes(vm, instance, attributes)?;
        }
        let Some(slots) = slots else { return Ok(()) };
        let slots = slots.downcast::<Dict>().ok_or_else(|| malformed(vm, "slot state is not a dictionary"))?;
        slots.iter().try_for_each(|(name, value)| vm.set_attr(instance, vm.attribute_name(&name)?, &value))
    }
}
