//! What instances are made of: the base that they extend, their `__slots__`, a dict and weak references.

use std::ptr;

use keelback_core::class::{Flags, classes};
use keelback_core::native::GetterDef;
use keelback_core::objects::{GetSet, MemberDescriptor};
use keelback_core::prelude::*;
use keelback_text::unicode::is_identifier;

use super::namespace::set_default;
use crate::classes::fault::Fault;

/// The storage that a Python class can add without conflicting with any other.
pub const OPTIONAL_STORAGE: Flags = Flags::DICT.union(Flags::WEAKREFS);

/// CPython's `tp_itemsize`. Instances that have items can have no `__slots__` and no weak references.
pub fn item_size(class: &Class) -> usize {
    let sizes = [(Tuple::def(), 8), (Int::def(), 4), (Bytes::def(), 1), (Class::def(), 40)];
    sizes.into_iter().find(|&(def, _)| ptr::eq(def, class.payload_def())).map_or(0, |(_, size)| size)
}

/// The optional storage that instances have. A class keeps its attributes in a dict of its own kind.
pub fn storage(class: &Class) -> Flags {
    let is_metaclass = ptr::eq(class.payload_def(), Class::def());
    if is_metaclass { OPTIONAL_STORAGE } else { class.flags() & OPTIONAL_STORAGE }
}

/// Whether instances of `class` have fields that those of `base` lack.
pub fn adds_fields(class: &Class, base: &Class) -> bool {
    !ptr::eq(class.payload_def(), base.payload_def())
        || class.slot_count() != base.slot_count()
        || !class.is_heap() && class.flags().difference(base.flags()).contains(Flags::DICT)
}

/// The nearest class, starting from this one, that adds fields.
pub fn solid_base(class: &Ref<Class>) -> Ref<Class> {
    let mut solid = class.clone();
    while let Some(base) = solid.base().filter(|base| !adds_fields(&solid, base)) {
        solid = base;
    }
    solid
}

/// The first base whose fields include those of all the others.
pub fn best_base(vm: &Vm, bases: &Tuple) -> PyResult<Ref<Class>> {
    let mut best: Option<&Ref<Class>> = None;
    for base in bases.items() {
        let base = base.downcast::<Class>().ok_or_else(|| vm.type_error("bases must be types"))?;
        if !base.flags().contains(Flags::SUBCLASSABLE) {
            return Err(vm.type_error(format!("type '{}' is not an acceptable base type", base.name())));
        }
        match best.map(|best| (solid_base(best), solid_base(base))) {
            Some((winner, rival)) if winner.is_subclass(&rival) => {}
            Some((winner, rival)) if !rival.is_subclass(&winner) => {
                let raised = vm.type_error("multiple bases have instance lay-out conflict");
                return Err(Fault::layouts([best.unwrap_or(base), base]).explains(vm, raised));
            }
            _ => best = Some(base),
        }
    }
    Ok(best.unwrap_or_else(|| vm.class::<Object>()).clone())
}

/// What a new class adds to its best base's instances.
pub struct Additions {
    pub slot_names: Option<Ref<Tuple>>,
    pub flags: Flags,
}

impl Additions {
    pub fn plan(vm: &Vm, class_name: &Str, base: &Class, bases: &Tuple, dict: &Dict) -> PyResult<Self> {
        let has_items = item_size(base) != 0;
        let possible = (if has_items { Flags::DICT } else { OPTIONAL_STORAGE }) - storage(base);
        let Some(declared) = dict.get_str(name!(vm, "__slots__")) else {
            return Ok(Self { slot_names: None, flags: possible });
        };
        let declared = if declared.is_a::<Str>() { vm.tuple([declared]) } else { vm.to_tuple(&declared)? };
        if has_items && !declared.is_empty() {
            return Err(vm.type_error(format!("nonempty __slots__ not supported for subtype of '{}'", base.name())));
        }
        let (mut names, mut flags) = (Vec::new(), Flags::empty());
        for name in declared.items() {
            let name = identifier(vm, name)?;
            let flag = match name.as_bytes() {
                b"__dict__" => Flags::DICT,
                b"__weakref__" => Flags::WEAKREFS,
                _ => {
                    names.push(mangle(vm, class_name, name));
                    continue;
                }
            };
            if !(possible - flags).contains(flag) {
                return Err(vm.type_error(format!("{name} slot disallowed: we already got one")));
            }
            flags |= flag;
        }
        names.iter().try_for_each(|name| {
            refuse_clash(vm, name, dict).map_err(|raised| Fault::slot_clash(class_name, name).explains(vm, raised))
        })?;
        names.sort_by(|a, b| a.as_bytes().cmp(b.as_bytes()));
        classes(bases).for_each(|other| flags |= storage(other) & possible);
        Ok(Self { slot_names: Some(vm.tuple_from(names.into_iter().map(Value::from).collect())), flags })
    }
}

fn identifier<'a>(vm: &Vm, name: &'a Value) -> PyResult<&'a Ref<Str>> {
    match name.downcast::<Str>() {
        Some(name) if is_identifier(name.as_wtf8()) => Ok(name),
        Some(_) => Err(vm.type_error("__slots__ must be identifiers")),
        None => Err(vm.type_error(format!("__slots__ items must be strings, not '{}'", vm.type_name(name)))),
    }
}

fn mangle(vm: &Vm, class_name: &Str, name: &Str) -> Ref<Str> {
    if name.as_bytes().starts_with(b"__")
        && let Some(mangled) = keelback_bytecode::mangle(&class_name.to_string(), &name.to_string())
    {
        return vm.intern(mangled.as_str());
    }
    vm.intern(name.as_wtf8())
}

fn refuse_clash(vm: &Vm, name: &Ref<Str>, dict: &Dict) -> PyResult<()> {
    let leaves_the_dict = matches!(name.as_bytes(), b"__qualname__" | b"__classcell__" | b"__classdictcell__");
    if dict.get_str(name).is_some() && !leaves_the_dict {
        return Err(vm.value_error(format!("'{name}' in __slots__ conflicts with class variable")));
    }
    Ok(())
}

/// Gives the class a descriptor for each thing that it adds to instances.
pub fn add_descriptors(vm: &Vm, class: &Ref<Class>, added: Flags) {
    static WEAKREF: GetterDef = GetterDef {
        name: "__weakref__",
        doc: "list of weak references to the object",
        get: |vm, this| Ok(this.weak_references().next().into_value(vm)),
    };
    let (dict, names) = (class.dict(), class.slot_names().map_or(&[][..], |names| names.items()));
    for (name, index) in names.iter().filter_map(Value::downcast::<Str>).zip(class.slot_count() - names.len()..) {
        let member =
            MemberDescriptor { name: name.clone(), owner: class.clone(), index, defaults_to_none: false, getter: None };
        set_default(dict, name, vm.alloc(member).into());
    }
    if added.contains(Flags::DICT) {
        set_default(dict, name!(vm, "__dict__"), vm.dict_descriptor(class));
    }
    if added.contains(Flags::WEAKREFS) {
        let descriptor = vm.alloc(GetSet { def: &WEAKREF, set: None, owner: class.clone() });
        set_default(dict, name!(vm, "__weakref__"), descriptor.into());
    }
}

/// Makes room in instances for the attributes that the methods of the class and its ancestors assign.
pub fn reserve_attributes(vm: &Vm, class: &Class) {
    let Some(mro) = class.mro().filter(|_| class.flags().contains(Flags::DICT)) else { return };
    let assigned = |class: &Class| {
        let names = class.is_heap().then(|| class.dict().get_str(name!(vm, "__static_attributes__")))??;
        names.into_ref::<Tuple>().ok().filter(|names| !names.is_empty())
    };
    let mut lists = classes(&mro).filter_map(|class| assigned(class)).peekable();
    let Some(first) = lists.next() else { return };
    if lists.peek().is_none() {
        return class.expect_attributes(first.len());
    }
    // The names are interned, so their addresses tell them apart.
    let mut ids: Vec<_> = first.items().iter().map(Value::id).collect();
    lists.for_each(|names| ids.extend(names.items().iter().map(Value::id)));
    ids.sort_unstable();
    ids.dedup();
    class.expect_attributes(ids.len());
}
