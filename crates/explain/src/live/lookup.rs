//! `explain.lookup`: the search for an attribute.

use keelback_core::class::classes;
use keelback_core::objects::{
    ClassMethod, ClassMethodDescriptor, GetSet, MemberDescriptor, Method, MethodDescriptor, Property, SlotWrapper,
    StaticMethod,
};
use keelback_core::prelude::*;

use crate::words::{class_name, definer, describe, shorten};

struct Search<'a> {
    vm: &'a Vm,
    object: &'a Value,
    name: &'a Ref<Str>,
    lines: Vec<String>,
}

/// An attribute, and the class whose `__dict__` has it.
type Found = (Ref<Class>, Value);

impl Search<'_> {
    fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn note(&mut self, place: &str, found: Option<&Value>) {
        let found = found.map_or_else(|| "not there".into(), |found| describe(self.vm, found));
        self.say(format!("  {place}: {found}"));
    }

    fn along_order(&mut self, class: &Class) -> Option<Found> {
        classes(&*class.mro()?).find_map(|each| {
            let found = each.dict().get_str(self.name);
            self.note(&format!("{}.__dict__", class_name(each)), found.as_ref());
            Some((each.clone(), found?))
        })
    }

    /// Says when the class has a search of its own, of which the usual one is at most a part.
    fn mention_override(&mut self, class: &Class) {
        let vm = self.vm;
        let is_usual = |owner: &Ref<Class>| {
            [vm.class::<Object>(), vm.class::<Class>(), vm.class::<Module>()].iter().any(|usual| usual.is(owner))
        };
        if let Some(owner) = definer(class, name!(vm, "__getattribute__")).filter(|owner| !is_usual(owner)) {
            let owner = class_name(&owner);
            self.say(format!(
                "{owner}.__getattribute__ decides, and was not run. This is the usual search, which it may call."
            ));
        }
    }

    /// What an attribute of a class gives, read through `instance` or else through the class `owner` itself.
    fn bind(&mut self, attribute: &Value, instance: Option<&Value>, owner: &Ref<Class>) {
        let (vm, kind) = (self.vm, class_name(&self.vm.type_of(attribute)));
        if !vm.has_slot(attribute, Slot::Get) {
            return self.say(format!("It has no __get__, so the result is {} as it is.", describe(vm, attribute)));
        }
        let native = [
            Function::def(),
            ClassMethod::def(),
            StaticMethod::def(),
            MethodDescriptor::def(),
            ClassMethodDescriptor::def(),
            SlotWrapper::def(),
            MemberDescriptor::def(),
        ];
        let is_harmless = native.into_iter().any(|def| vm.type_of(attribute).is(vm.class_of_def(def)))
            || instance.is_none() && (attribute.is_exactly::<Property>() || attribute.is_exactly::<GetSet>());
        let through = instance.map_or_else(|| "None".into(), |instance| describe(vm, instance));
        let call = format!("{kind}.__get__ is called with {through} and {}", class_name(owner));
        if !is_harmless {
            let getter = attribute.downcast::<Property>().and_then(|property| property.getter.get());
            let getter = getter.map(|getter| format!(", and calls {}", describe(vm, &getter))).unwrap_or_default();
            return self.say(format!("{call}{getter}. That gives the result, and was not run."));
        }
        match vm.descriptor_get(attribute, instance, owner.as_value()).map_err(|_| vm.take_exception()) {
            Ok(ref result) if let Some(method) = result.downcast::<Method>() => {
                self.say(format!("{call}, and makes a bound method:"));
                self.note("__func__", Some(&method.function));
                self.note("__self__", Some(&method.receiver));
                self.say("Calling the method calls __func__ with __self__ as its first argument.");
            }
            Ok(result) => self.say(format!("{call}, and gives {}.", describe(vm, &result))),
            Err(error) => self.say(format!("{call}, and raises {}.", class_name(&vm.type_of(error.as_value())))),
        }
    }

    fn fall_back(&mut self, class: &Class) {
        let (vm, hook) = (self.vm, name!(self.vm, "__getattr__"));
        let of_module = self.object.downcast::<Module>().and_then(|module| module.dict().get_str(hook));
        let hook = of_module.map(|_| "the module's __getattr__".into());
        match hook.or_else(|| Some(format!("{}.__getattr__", class_name(&*definer(class, name!(vm, "__getattr__"))?))))
        {
            Some(hook) => {
                self.say(format!("Nothing has it, so {hook} is called. That gives the result, and was not run."))
            }
            None => self.say("Nothing has it and there is no __getattr__, so AttributeError is raised."),
        }
    }

    fn run(&mut self) {
        let (vm, object, class) = (self.vm, self.object, self.vm.type_of(self.object));
        self.mention_override(&class);
        self.say(format!("First its type, {}, in method resolution order:", class_name(&class)));
        let on_type = self.along_order(&class);
        if let Some((owner, attribute)) = on_type.as_ref().filter(|(_, attribute)| vm.overrides_instances(attribute)) {
            let owner = class_name(owner);
            self.say(format!(
                "That of {owner} wins: it is a data descriptor, which comes before the object's own attributes."
            ));
            return self.bind(attribute, Some(object), &class);
        }
        let loser = on_type.as_ref().map(|(owner, _)| format!(": that of {} is no data descriptor", class_name(owner)));
        let loser = loser.unwrap_or_default();
        if let Some(itself) = object.downcast::<Class>() {
            self.say("Then the class itself, in its own order:");
            if let Some((owner, attribute)) = self.along_order(itself) {
                self.say(format!("That of {} wins{loser}.", class_name(&owner)));
                return self.bind(&attribute, None, itself);
            }
        } else {
            let own = vm.own_attribute(object, self.name);
            self.say("Then the object itself:");
            self.note("its own attributes", own.as_ref());
            if own.is_some() {
                return self.say(format!("The object's own wins{loser}. It is the result as it is, with no binding."));
            }
        }
        let Some((owner, attribute)) = on_type else { return self.fall_back(&class) };
        self.say(format!("That of {} wins: the object has nothing of its own to hide it.", class_name(&owner)));
        self.bind(&attribute, Some(object), &class);
    }
}

pub fn tell(vm: &Vm, object: &Value, name: &Ref<Str>) -> Vec<String> {
    let heading = format!("Looking up .{} on {}", shorten(name.as_wtf8()), describe(vm, object));
    let mut search = Search { vm, object, name, lines: vec![heading] };
    search.run();
    search.lines
}
