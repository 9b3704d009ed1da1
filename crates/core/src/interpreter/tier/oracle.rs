//! What the compiler may ask of the interpreter. Each answer is noted as an assumption of the unit being built.

use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::super::access::{
    Access, Kind, is_wrapper, resolve_generic_store, resolve_load, resolve_on_instance, resolve_store,
};
use super::super::handlers::calls::{is_called_plainly, plain_initialiser};
use super::{Gate, Kinds, Seen, Site, Unit, Word};
use crate::class::{Flags, Shape};
use crate::native::{Core, NativeType};
use crate::objects::{ClassMethod, NativeFunction, Property, StaticMethod, TupleGetter};
use crate::ops::is_unbound_method;
use crate::{Class, Code, Dict, Function, Object, Ref, Slot, Str, Value, Vm};

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct ShapeRef(NonNull<Shape>);

impl std::fmt::Debug for ShapeRef {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.class().name(), self.get().len)
    }
}

impl ShapeRef {
    pub(super) fn of(shape: &Shape) -> Self {
        Self(shape.into())
    }

    #[inline(always)]
    pub(super) fn get<'a>(self) -> &'a Shape {
        // SAFETY: the module's contract.
        unsafe { self.0.as_ref() }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn class<'a>(self) -> &'a Ref<Class> {
        self.get().class()
    }

    pub fn kinds(self) -> Kinds {
        Kinds::of_core(self.get().native.and_then(|class| class.core))
    }

    /// No object ever changes to or from this shape.
    pub fn is_permanent(self) -> bool {
        self.get().native.is_some() && !self.get().allows_attributes
    }

    pub fn has_payload<T: NativeType>(self) -> bool {
        ptr::eq(self.get().layout, T::def())
    }

    pub fn slot_count(self) -> usize {
        self.get().slot_count.into()
    }

    /// The offset of an instance's slot or inline attribute, counting the slots first.
    pub fn field_offset(self, index: usize) -> i32 {
        let has_extra = index >= self.slot_count() && self.get().extra_offset != 0;
        (self.get().slots_offset as usize + 8 * (index + usize::from(has_extra))) as i32
    }
}

/// What loading or storing an attribute comes down to.
#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    General,
    /// A slot is zero while it is empty.
    Field {
        offset: i32,
        is_slot: bool,
    },
    Overflow {
        extra: i32,
        index: i32,
    },
    InDict,
    /// A method, unless the object's dict has the name.
    ShadowableMethod,
    /// A field of a named tuple.
    Item(usize),
    /// A class attribute that is stored at this address, and may be given another value that is no descriptor.
    Place(usize),
    Constant(Word),
    /// A function or native method that takes the object first.
    Method(Word),
    /// A function that takes the class first.
    ClassMethod(Word),
    /// The Python function that a property calls.
    Property(Word),
    /// The class's `__getattr__`, which is in Python, for a name that nothing else has.
    Fallback(Word),
    /// A data descriptor, and its class's `__get__` or `__set__`, which is in Python.
    Descriptor {
        descriptor: Word,
        method: Word,
    },
    /// Storing adds an inline attribute, and gives the object this shape.
    Add {
        offset: i32,
        shape: ShapeRef,
    },
}

/// What a dict of names has for one.
#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Absent,
    Constant(Word),
    /// It keeps changing, at this address.
    Place(usize),
}

pub struct Oracle<'a> {
    vm: &'a Vm,
    classes: Vec<(Word, u64)>,
    others: Vec<Word>,
    names: Vec<(Word, Ref<Str>, bool)>,
}

impl Word {
    /// For words from the oracle and from code objects' constants.
    pub fn to_value(self) -> Value {
        self.retained().owned()
    }

    pub fn of(value: &Value) -> Self {
        value.word()
    }

    pub fn view<'a, T: crate::Payload>(self) -> Option<&'a T> {
        self.downcast()
    }
}

impl Code {
    /// Its variables and hidden locals, once it has run.
    pub fn frame_locals(&self) -> usize {
        self.executable.locals()
    }

    /// The words of its frame from the header on.
    pub fn frame_extent(&self) -> usize {
        self.executable.above_locals()
    }

    /// Whether it has run, and no tracer wants to see it.
    pub fn may_be_compiled(&self) -> bool {
        self.executable.id.get() != 0 && !self.executable.is_watched.get()
    }

    /// The address of the instruction that the frame of a generator is at while it waits at this step.
    pub fn yield_address(&self, step: u32) -> usize {
        self.executable.ensure_probed(self).suspension(self.executable.lowered(), step).0.as_ptr() as usize
    }

    /// The address of the instruction with which the interpreter can start a step, given all its values.
    pub fn step_address(&self, step: u32) -> usize {
        self.executable.ensure_probed(self).start_of(step).0.as_ptr() as usize
    }

    /// Whether closing a generator that waits at this step would run no code.
    pub fn has_nothing_to_clean_up(&self, step: u32) -> bool {
        let ip = self.executable.ensure_probed(self).suspension(self.executable.lowered(), step);
        ip.aux() & super::super::generator::NOTHING_TO_CLEAN_UP != 0
    }
}

impl<'a> Oracle<'a> {
    pub fn new(vm: &'a Vm) -> Self {
        Self { vm, classes: Vec::new(), others: Vec::new(), names: Vec::new() }
    }

    pub fn core_shape(&self, core: Core) -> ShapeRef {
        ShapeRef::of(self.vm.core_shape(core))
    }

    pub fn native_shape<T: NativeType>(&self) -> ShapeRef {
        ShapeRef::of(self.vm.native_shape::<T>())
    }

    /// Its shape at present. An immediate has that of its class's objects.
    pub fn shape_of(&self, word: Word) -> ShapeRef {
        ShapeRef::of(self.vm.shape_of(&word.value()))
    }

    /// Whether what a step has seen still exists.
    pub fn is_alive(&self, seen: Seen) -> bool {
        let alive = |word| Some(word).filter(|&word| self.vm.tier.assumptions.is_alive(word));
        match seen {
            Seen::Instance { shape, class } => {
                alive(class).and_then(Word::downcast::<Class>).is_some_and(|class| class.has_shape(shape.0))
            }
            Seen::Class(class) => alive(class).and_then(Word::downcast::<Class>).is_some(),
            Seen::Function { code } | Seen::BoundFunction { code } => {
                alive(code).and_then(Word::downcast::<Code>).is_some()
            }
        }
    }

    /// Assumes that the class lives, and that nothing on its MRO changes but plain values.
    pub fn trust_class(&mut self, class: &Ref<Class>) {
        if class.is_heap() && self.classes.iter().all(|&(known, _)| known != class.as_value().word()) {
            self.vm.tier.assumptions.track_class(class);
            self.classes.push((class.as_value().word(), class.ensure_version()));
        }
    }

    /// Assumes that the code lives and is not watched, and that its functions keep their code and defaults.
    pub fn trust_code(&mut self, code: &Code) {
        self.vm.profile_of(code);
        self.trust(code.word());
    }

    fn trust(&mut self, object: Word) {
        if !self.others.contains(&object) {
            self.others.push(object);
        }
    }

    /// The globals and builtins that the code was last seen with.
    pub fn usual_scopes(&mut self, code: &Code) -> Option<[Word; 2]> {
        let is_alive =
            |&scope: &Word| self.vm.tier.assumptions.is_alive(scope) && scope.exact::<Dict>(self.vm).is_some();
        let scopes = code.profile()?.scopes.get().filter(|scopes| scopes.iter().all(is_alive))?;
        scopes.into_iter().for_each(|scope| self.trust(scope));
        Some(scopes)
    }

    /// `None` unless `dict` is an exact dict, and no class's.
    pub fn name(&mut self, dict: Word, name: &Ref<Str>) -> Option<Name> {
        let (assumptions, value) = (&self.vm.tier.assumptions, dict.value());
        let names = value.downcast_exact::<Dict>().filter(|dict| assumptions.track_dict(dict))?;
        let found = match names.locate_str(name) {
            None => Name::Absent,
            Some(place) if assumptions.is_changing(dict, place) => Name::Place(place.as_ptr() as usize),
            Some(_) => Name::Constant(names.get_str(name)?.word()),
        };
        if !self.names.iter().any(|(known, same, _)| *known == dict && same.is(name)) {
            self.names.push((dict, name.clone(), matches!(found, Name::Constant(_))));
        }
        Some(found)
    }

    fn describe(shape: &Shape, access: Access, is_store: bool) -> Attribute {
        let (number, target) = (access.number as i32, Word(access.target as u64));
        let python = |function: Value| function.is_a::<Function>().then(|| function.word());
        // SAFETY: the access has just been resolved, so the place is there.
        let stored = || unsafe { *(access.target as *const Word) };
        let unwrapped = |wrapper: Word| match wrapper.downcast::<ClassMethod>() {
            Some(wrapper) => python(wrapper.function.get()).map(Attribute::ClassMethod),
            None => Some(Attribute::Constant(wrapper.downcast::<StaticMethod>()?.function.get().word())),
        };
        match access.kind {
            Kind::Field => {
                let is_slot = access.number < u64::from(shape.slots_offset) + 8 * u64::from(shape.slot_count);
                Some(Attribute::Field { offset: number, is_slot })
            }
            Kind::Overflow if !shape.is_tuple => {
                Some(Attribute::Overflow { extra: shape.extra_offset as i32, index: number })
            }
            Kind::InDict if !is_store => Some(Attribute::InDict),
            Kind::OnClass if is_unbound_method(&stored().value()) => Some(Attribute::Constant(stored())),
            Kind::ClassValue | Kind::OnClass => Some(Attribute::Place(access.target)),
            Kind::Method => Some(Attribute::Method(target)),
            Kind::MethodUnlessInDict => Some(Attribute::ShadowableMethod),
            Kind::Descriptor if shape.is_tuple => {
                target.downcast::<TupleGetter>().and_then(|field| field.index.try_into().ok()).map(Attribute::Item)
            }
            Kind::Wrapped => unwrapped(target),
            Kind::WrappedOnClass => unwrapped(stored()),
            Kind::Property => {
                let property = target.payload::<Property>();
                if is_store { &property.setter } else { &property.getter }
                    .get()
                    .and_then(python)
                    .map(Attribute::Property)
            }
            Kind::Add if number != 0 => Some(Attribute::Add {
                offset: number,
                // SAFETY: the target is a shape of the same class.
                shape: ShapeRef::of(unsafe { &*(access.target as *const Shape) }),
            }),
            _ => None,
        }
        .unwrap_or(Attribute::General)
    }

    /// Whether the class leaves `==` and `!=` to `object`.
    pub fn compares_by_identity(&mut self, class: &Ref<Class>) -> bool {
        self.trust_class(class);
        [Slot::Eq, Slot::Ne].into_iter().all(|slot| class.shares_slot(self.vm.class::<Object>(), slot))
    }

    /// The hidden local in which the loop at this step counts, if it may go over a list or a tuple in place.
    pub fn loop_position(code: &Code, step: u32) -> Option<usize> {
        super::super::lower::loop_position(code, code.profile()?.steps(), step as usize)
    }

    /// For the instances of a class other than a metaclass.
    pub fn load(&mut self, shape: ShapeRef, name: &Ref<Str>) -> Attribute {
        self.trust_class(shape.class());
        if name.is(crate::name!(self.vm, "__class__")) && self.vm.tells_its_class(shape.class()) {
            return Attribute::Constant(shape.class().as_value().word());
        }
        if shape.has_payload::<Class>() {
            return Attribute::General;
        }
        let is_own = shape.get().has_dict && shape.class().lookup(name).is_none_or(|found| self.vm.is_plain(&found));
        let in_dict = || is_own.then_some(Access { kind: Kind::InDict, ..Access::default() });
        match resolve_on_instance(self.vm, shape.get(), name, in_dict) {
            Access { kind: Kind::Descriptor, .. }
                if let Some(way) = self.through_descriptor(shape, name, Slot::Get) =>
            {
                way
            }
            Access { kind: Kind::Absent, .. }
                if let Some(method) = self.special_method(shape.class(), Slot::GetAttr) =>
            {
                Attribute::Fallback(method)
            }
            access => Self::describe(shape.get(), access, false),
        }
    }

    fn through_descriptor(&mut self, shape: ShapeRef, name: &Ref<Str>, slot: Slot) -> Option<Attribute> {
        let descriptor =
            shape.class().lookup(name).filter(|found| self.vm.shape_of(found).class().is_data_descriptor())?;
        let method = self.special_method(self.vm.shape_of(&descriptor).class(), slot)?;
        Some(Attribute::Descriptor { descriptor: descriptor.word(), method })
    }

    pub fn load_from_class(&mut self, class: &Ref<Class>, name: &Ref<Str>) -> Attribute {
        self.trust_class(class);
        self.trust_class(class.header().shape().class());
        match Self::describe(class.header().shape(), resolve_load(self.vm, class.as_value(), name), false) {
            // Any write of `__new__` changes the class.
            Attribute::Place(_)
                if name.is(self.vm.slot_name(Slot::New))
                    && let Some(new) = class.lookup(name) =>
            {
                Attribute::Constant(new.word())
            }
            way => way,
        }
    }

    pub fn store(&mut self, shape: ShapeRef, name: &Ref<Str>) -> Attribute {
        self.trust_class(shape.class());
        let is_generic = shape.class().shares_slot(self.vm.class::<Object>(), Slot::SetAttr);
        let by_descriptor = is_generic.then(|| self.through_descriptor(shape, name, Slot::Set)).flatten();
        by_descriptor.unwrap_or_else(|| Self::describe(shape.get(), resolve_store(self.vm, shape.get(), name), true))
    }

    /// How `object.__setattr__` stores in an instance that has no payload.
    pub fn store_generically(&mut self, shape: ShapeRef, name: Word) -> Attribute {
        self.trust_class(shape.class());
        let name = name.to_value();
        let name = name.downcast_exact::<Str>().filter(|name| name.is_interned());
        name.map_or(Attribute::General, |name| {
            Self::describe(shape.get(), resolve_generic_store(self.vm, shape.get(), name), true)
        })
    }

    /// The Python function that `LOAD_SPECIAL` finds.
    pub fn context_method(&mut self, shape: ShapeRef, index: u32) -> Option<Word> {
        self.trust_class(shape.class());
        let name = super::super::routines::special_name(self.vm, index as usize);
        shape.class().lookup(name).filter(|method| method.is_a::<Function>()).map(|method| method.word())
    }

    /// The method that `super(class, instance)` finds.
    pub fn super_method(&mut self, shape: ShapeRef, class: &Ref<Class>, name: &Ref<Str>) -> Option<Word> {
        self.trust_class(shape.class());
        let starts_there = !shape.has_payload::<Class>() && shape.class().is_subclass(class);
        self.vm
            .lookup_after(shape.class(), class, name)
            .filter(|method| starts_there && is_unbound_method(method))
            .map(|method| method.word())
    }

    /// The Python function in a slot.
    pub fn special_method(&mut self, class: &Ref<Class>, slot: Slot) -> Option<Word> {
        self.trust_class(class);
        class.packed(slot).function()
    }

    /// For a class whose call only makes a small instance with no finaliser: its shape, and its Python `__init__` or else
    /// `None` for `object`'s.
    pub fn construction(&mut self, class: &Ref<Class>) -> Option<(ShapeRef, Option<Word>)> {
        let init = plain_initialiser(self.vm, class).filter(|_| class.is_heap() && !class.has(Slot::Del))?;
        let shape = Some(class.root_shape()).filter(|shape| shape.bin.is_some())?;
        self.trust_class(class);
        self.trust_class(class.header().shape().class());
        (init.is_some() || class.shares_slot(self.vm.class::<Object>(), Slot::Init))
            .then(|| (ShapeRef::of(shape), init))
    }

    /// The Python `__new__` of a class whose call does nothing else.
    pub fn sole_maker(&mut self, class: &Ref<Class>) -> Option<Word> {
        let is_sole = is_called_plainly(self.vm, class) && class.shares_slot(self.vm.class::<Object>(), Slot::Init);
        match is_sole.then(|| self.load_from_class(class, self.vm.slot_name(Slot::New)))? {
            Attribute::Constant(function) => function.downcast::<Function>().and(Some(function)),
            _ => None,
        }
    }

    /// The shape that `owner.__new__(class)` gives, if that only allocates a small object with no finaliser.
    pub fn allocation(&mut self, owner: &Ref<Class>, class: &Ref<Class>) -> Option<ShapeRef> {
        self.trust_class(class);
        let is_safe = class.is_heap()
            && ptr::eq(class.payload_def(), owner.payload_def())
            && class.maker().shares_slot(owner, Slot::New);
        let is_plain = !class.flags().contains(Flags::ABSTRACT) && !class.has(Slot::Del) && !self.vm.observes_classes();
        (is_safe && is_plain)
            .then(|| class.root_shape())
            .filter(|shape| shape.is_tuple || shape.bin.is_some())
            .map(ShapeRef::of)
    }

    /// What `super(start, class)` finds, if that is a native function, a static method or a class method.
    pub fn super_on_class(&mut self, class: &Ref<Class>, start: &Ref<Class>, name: &Ref<Str>) -> Option<Attribute> {
        self.trust_class(class);
        let place =
            class.locate_after(start, name).filter(|_| class.is_subclass(start) && !self.vm.observes_classes())?;
        let found = self.vm.lookup_after(class, start, name)?;
        if name.is(self.vm.slot_name(Slot::New)) && found.is_a::<NativeFunction>() {
            return Some(Attribute::Constant(found.word()));
        }
        let access = is_wrapper(&found).then_some(Access {
            kind: Kind::WrappedOnClass,
            number: 0,
            target: place.as_ptr() as usize,
        })?;
        Some(Self::describe(class.header().shape(), access, false)).filter(|way| *way != Attribute::General)
    }

    /// `None` if a class has changed since the oracle was asked about it.
    pub fn conclude(
        self,
        gate: &Gate,
        sites: Box<[Site]>,
        constants: Box<[Word]>,
        activation: usize,
    ) -> Option<Rc<Unit>> {
        if self.classes.iter().any(|&(class, version)| class.payload::<Class>().version.get() != version) {
            return None;
        }
        let (unit, assumptions) = (Unit::new(self.vm, gate, sites, constants, activation), &self.vm.tier.assumptions);
        let objects = self.classes.iter().map(|&(class, _)| class).chain(self.others).chain([gate.code().word()]);
        objects.for_each(|object| assumptions.rely_on(object, &unit));
        self.names
            .iter()
            .for_each(|(dict, name, needs_value)| assumptions.rely_on_name(*dict, name, *needs_value, &unit));
        Some(unit)
    }
}
