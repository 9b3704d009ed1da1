//! Makes an interpreter's class objects from static descriptions.
//!
//! A native class is made when first needed, with its slots. Its dict is filled when something first looks in it.

use std::ptr;

use super::shape::RootParts;
use super::slots::Packed;
use super::{Class, Flags, Object, Shape, Slot, SlotFn, classes, wrapper};
use crate::native::{Core, GetterDef, Member, Members, NativeType, Owner, Storage, TypeDef};
use crate::objects::{
    ClassMethodDescriptor, GetSet, MemberDescriptor, MethodDescriptor, NativeFunction, SlotWrapper, StaticMethod,
};
use crate::supervision::REFUSING_NEW;
use crate::{Dict, IntoValue, Ref, Value, Vm, name, objects};

/// Makes the core classes. Their shapes come first, because a class is built of strings, tuples and dicts.
pub(crate) fn bootstrap(vm: &Vm) {
    let shapes = objects::CORE_TYPES.map(|def| {
        let def = def();
        let has_finalizer = matches!(def.core, Some(Core::Generator | Core::Coroutine));
        let parts = RootParts { flags: def.flags, slot_count: 0, capacity: 0, has_finalizer };
        let shape = Box::new(Shape::root(vm, Some(def), def.payload_def(), parts));
        def.core.inspect(|&core| vm.core_shapes[core as usize].set(&raw const *shape));
        (def, shape)
    });
    vm.make_ready_made();
    vm.slot_name(Slot::New);
    for (def, shape) in shapes {
        let class = vm.class_of_def(def);
        class.root.set(class.adopt(shape));
    }
}

/// A class that compares by value and has no hash of its own has none at all.
fn is_unhashable(members: impl Iterator<Item = &'static Member> + Clone) -> bool {
    let defines = |slot| members.clone().any(|member| matches!(member, Member::Slot(own) if own.slot == slot));
    defines(Slot::Lt) && !defines(Slot::Hash)
}

impl Vm {
    #[inline(always)]
    pub fn class<T: NativeType>(&self) -> &Ref<Class> {
        match T::CORE {
            Some(core) => self.core_shape(core).class(),
            None => self.class_of_def(T::def()),
        }
    }

    #[inline(always)]
    pub fn class_of_def(&self, def: &'static TypeDef) -> &Ref<Class> {
        self.classes.get(&def.key).unwrap_or_else(|| self.classes.insert(&def.key, self.make_native_class(def, None)))
    }

    /// `class`, for a native class with a metaclass of its own. Its module calls this before anything else uses it.
    pub fn class_of_metaclass<T: NativeType, Metaclass: NativeType>(&self) -> &Ref<Class> {
        let (def, metaclass) = (T::def(), self.class::<Metaclass>());
        assert!(ptr::eq(metaclass.payload, Class::def()), "a metaclass derives from `type`");
        let make = || self.classes.insert(&def.key, self.make_native_class(def, Some(metaclass)));
        self.classes.get(&def.key).unwrap_or_else(make)
    }

    fn members_of(&self, def: &'static TypeDef) -> impl Iterator<Item = &'static Member> + Clone + use<> {
        let is_ours = move |block: &&Members| matches!(block.owner, Owner::Class(owner) if ptr::eq(owner(), def));
        let from_above = self.hooks.members.iter().flat_map(|blocks| blocks.iter().copied()).filter(is_ours);
        let is_granted = !self.is_supervised() || self.withheld(def.module(), Some(def.short_name())).is_none();
        let members = def.members.iter().copied().chain(from_above).flat_map(|block| block.members);
        members.filter(move |_| is_granted).chain((!is_granted).then_some(&REFUSING_NEW))
    }

    #[cold]
    fn make_native_class(&self, def: &'static TypeDef, metaclass: Option<&Class>) -> Ref<Class> {
        let implied = (def.bases.is_empty() && !ptr::eq(def, Object::def())).then(Object::def);
        let bases = def.bases.iter().map(|base| base()).chain(implied).map(|base| self.class_of_def(base).to_value());
        let bases = self.tuple_from(bases.collect());
        let base = classes(&bases).next().cloned();
        let mut class = Class::new(self, self.intern(def.short_name()), base, bases.clone(), self.new_dict());
        class.flags.set(class.flags() | def.flags);
        class.slot_count += def.slots.len() as u16;
        (class.native, class.payload) = (Some(def), def.payload_def());
        // Of a class that two bases share, the last mention counts, which is C3's answer for our simple hierarchies.
        let inherited: Vec<_> =
            classes(&bases).filter_map(|base| base.mro()).flat_map(|mro| mro.items().to_vec()).collect();
        let is_last = |&(at, class): &(usize, &Value)| !inherited[at + 1..].iter().any(|later| later.is(class));
        let shape = metaclass.map_or_else(|| self.core_shape(Core::Type), Class::root_shape);
        let class = self.alloc_with_shape(shape, class);
        self.heap.untrack(class.header());
        let mro = inherited.iter().enumerate().filter(is_last).map(|(_, class)| class.clone());
        class.set_mro(Some(self.tuple_from(std::iter::once(class.to_value()).chain(mro).collect())));
        self.install_slots(&class, def);
        class
    }

    fn install_slots(&self, class: &Class, def: &'static TypeDef) {
        if !matches!(def.storage, Storage::Inherited) {
            class.slots.set(Slot::New, Packed::default());
        }
        let members: Vec<_> = self.members_of(def).collect();
        if is_unhashable(members.iter().copied()) {
            class.slots.set(Slot::Hash, Packed::OTHER);
        }
        for member in members {
            match member {
                Member::Slot(own) => {
                    let contents = Packed::of_native(&own.function);
                    own.slot.family(&own.function).into_iter().for_each(|slot| class.slots.set(slot, contents));
                }
                Member::Method(method) if method.name.starts_with("__") => {
                    let slot = Slot::named().iter().find(|slot| slot.method() == method.name);
                    slot.inspect(|&&slot| class.slots.set(slot, Packed::OTHER));
                }
                _ => {}
            }
        }
    }

    pub fn native_function(&self, def: &'static crate::native::NativeDef, receiver: Value) -> Ref<NativeFunction> {
        self.alloc(NativeFunction { def, receiver, module: Value::NONE.into() })
    }
}

impl Class {
    #[cold]
    pub(super) fn fill_native_dict(&self) {
        self.is_filled.set(true);
        let (vm, dict, Some(def)) = (self.vm(), &self.dict, self.native) else { return };
        vm.members_of(def).for_each(|member| self.add_member(def, member));
        let first_slot = self.slot_count() - def.slots.len();
        for (index, name) in def.slots.iter().enumerate().filter(|(_, name)| !name.starts_with('.')) {
            let (name, owner, index) = (vm.intern(*name), self.to_ref(), first_slot + index);
            dict.set_str(
                &name.clone(),
                vm.alloc(MemberDescriptor { name, owner, index, defaults_to_none: true, getter: None }).into(),
            );
        }
        let adds = |flag| def.flags.contains(flag) && self.base().is_some_and(|base| !base.flags().contains(flag));
        if adds(Flags::DICT) && dict.get_str(name!(vm, "__dict__")).is_none() {
            dict.set_str(name!(vm, "__dict__"), vm.dict_descriptor(self));
        }
        if is_unhashable(vm.members_of(def)) {
            dict.set_str(vm.slot_name(Slot::Hash), Value::NONE);
        }
        if dict.get_str(name!(vm, "__doc__")).is_none() {
            dict.set_str(name!(vm, "__doc__"), Some(def.doc).filter(|doc| !doc.is_empty()).into_value(vm));
        }
        if !matches!(def.module(), "builtins" | "types" | "weakref") && dict.get_str(name!(vm, "__module__")).is_none()
        {
            dict.define(vm, "__module__", vm.intern(def.module()));
        }
        self.start_watching();
    }

    fn add_member(&self, class_def: &'static TypeDef, member: &'static Member) {
        let (vm, owner) = (self.vm(), self.to_ref());
        let add = |name: &str, value: Value| self.dict.set_str(&vm.intern(name), value);
        match member {
            Member::Method(def) => add(def.name, vm.alloc(MethodDescriptor { def, owner }).into()),
            Member::ClassMethod(def) => add(def.name, vm.alloc(ClassMethodDescriptor::new(def, owner)).into()),
            Member::StaticMethod(def) | Member::Function(def) => {
                let function = Value::from(vm.native_function(def, owner.into())).into();
                add(def.name, vm.alloc(StaticMethod { function }).into());
            }
            Member::Getter(def) => {
                let set = vm.members_of(class_def).find_map(|other| match other {
                    Member::Setter(name, set) if *name == def.name => Some(*set),
                    _ => None,
                });
                add(def.name, vm.alloc(GetSet { def, set, owner }).into());
            }
            Member::Field(def) => {
                let (name, index, getter) = (vm.intern(def.name), usize::MAX, Some(def));
                add(
                    def.name,
                    vm.alloc(MemberDescriptor { name, owner, index, defaults_to_none: false, getter }).into(),
                );
            }
            Member::Slot(own) if own.slot == Slot::New => {
                add("__new__", vm.native_function(&wrapper::NEW, owner.into()).into())
            }
            Member::Slot(own) => {
                for slot in own.slot.family(&own.function) {
                    add(
                        slot.method(),
                        vm.alloc(SlotWrapper { slot, function: &own.function, owner: owner.clone() }).into(),
                    );
                }
            }
            Member::Setup(setup) => {
                setup(vm, &self.dict).unwrap_or_else(|raised| raised.ignore(vm, "while setting up a class", None));
            }
            Member::Setter(..) => {}
        }
    }

    /// The parameters of a native class's own `__new__` or `__init__`, whichever says more.
    pub fn constructor_signature(&self) -> Option<&'static str> {
        let texts = self.vm().members_of(self.native?).filter_map(|member| match member {
            Member::Slot(own) if own.slot != Slot::Call => match own.function {
                SlotFn::Call(_, text) => Some(text),
                _ => None,
            },
            _ => None,
        });
        texts.min_by_key(|text| *text == "*args, **kwargs")
    }
}

impl Vm {
    /// The `__dict__` descriptor of a class that gives its instances one.
    pub fn dict_descriptor(&self, owner: &Class) -> Value {
        static GETTER: GetterDef = GetterDef {
            name: "__dict__",
            doc: "dictionary for instance variables",
            get: |vm, this| match this.downcast::<Class>() {
                Some(_) => vm.get_through(&vm.class::<Class>().lookup(name!(vm, "__dict__")).unwrap_or_default(), this),
                None => vm
                    .instance_dict(this)
                    .map(Value::from)
                    .ok_or_else(|| vm.attribute_error("This object has no __dict__")),
            },
        };
        fn set(vm: &Vm, this: &Value, value: Option<&Value>) -> crate::PyResult<()> {
            if this.is_a::<Class>() || this.is_a::<crate::Module>() {
                let kind = if this.is_a::<Class>() {
                    "attribute '__dict__' of 'type' objects is not writable"
                } else {
                    "readonly attribute"
                };
                return Err(vm.attribute_error(kind));
            }
            let mut ancestors = std::iter::successors(Some(vm.type_of(this)), |class| class.base());
            let dict = match value {
                None if !ancestors.any(|class| !class.is_heap() && class.flags().contains(Flags::DICT)) => {
                    vm.new_dict()
                }
                None => return Err(vm.type_error("cannot delete __dict__")),
                Some(value) => value.downcast::<Dict>().cloned().ok_or_else(|| {
                    vm.type_error(format!("__dict__ must be set to a dictionary, not a '{}'", vm.type_name(value)))
                })?,
            };
            if vm.set_instance_dict(this, dict) {
                Ok(())
            } else {
                Err(vm.attribute_error("This object has no __dict__"))
            }
        }
        self.alloc(GetSet { def: &GETTER, set: Some(set), owner: owner.to_ref() }).into()
    }
}
