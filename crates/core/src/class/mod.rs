//! Classes: what they hold, how attributes are found in them, and how their instances are laid out.
//!
//! The steps of a `class` statement live in `keelback-builtins`, on top of the operations here.

mod events;
mod instance;
mod lookup;
mod native;
mod shape;
mod slots;
mod union;
mod wrapper;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

pub use events::{Activity, ClassObserver, Event, MetaclassSource};
pub(crate) use instance::Extra;
pub(crate) use lookup::{LookupCache, boxed_defaults};
pub(crate) use native::bootstrap;
pub(crate) use shape::{Place, Shape};
use slots::SlotTable;
pub use slots::{Resolved, Slot, SlotFn};
pub use union::Union;

use crate::native::{NativeType, TypeDef};
use crate::{Dict, Field, PyResult, Ref, Str, Trace, Tuple, Value, Visitor, Vm, class};

#[class("object", core = Object, subclassable)]
/// The class that every other class derives from. Its own instances are bare, and can have no attributes.
pub struct Object;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Debug)]
    pub struct Flags: u16 {
        const SUBCLASSABLE = 1;
        /// Instances have a `__dict__`.
        const DICT = 1 << 1;
        /// Instances can be weakly referenced.
        const WEAKREFS = 1 << 2;
        /// Instances match sequence patterns.
        const SEQUENCE = 1 << 3;
        /// Instances match mapping patterns.
        const MAPPING = 1 << 4;
        /// A class pattern's one positional sub-pattern matches the subject itself.
        const MATCH_SELF = 1 << 5;
        /// Made by `type.__new__`: mutable, and kept alive by its instances.
        const HEAP = 1 << 6;
        const ABSTRACT = 1 << 7;
        /// A dict on the MRO has had a key that is no string, and may claim to be any name.
        const ODD_KEYS = 1 << 8;
    }
}

impl Flags {
    /// What a class takes from the base that gives it its layout.
    pub const INHERITED: Self =
        Self::DICT.union(Self::WEAKREFS).union(Self::SEQUENCE).union(Self::MAPPING).union(Self::MATCH_SELF);
}

/// What `type.__new__` has decided by the time it allocates.
pub struct ClassParts {
    pub name: Ref<Str>,
    pub qualname: Ref<Str>,
    /// The base whose layout the instances extend.
    pub base: Ref<Class>,
    pub bases: Ref<Tuple>,
    /// Becomes the class's own dict. No other class has it.
    pub dict: Ref<Dict>,
    /// The `__slots__` that this class adds, mangled and sorted.
    pub slot_names: Option<Ref<Tuple>>,
    /// Added to those that are inherited.
    pub flags: Flags,
}

#[class("type", core = Type, subclassable, weakrefs)]
/// With one argument, tells an object's class. With a name, bases, a namespace and any keywords, makes a class.
#[repr(C)]
pub struct Class {
    /// Zero, or an id that stands for the present contents of every dict on the MRO.
    pub(crate) version: Cell<u64>,
    /// The last version at which `__class__` on an instance was found to give the real class.
    pub(crate) truthful_version: Cell<u64>,
    /// For a metaclass, the last version with which it was found to leave `isinstance` to `type`.
    pub(crate) unchecking_version: Cell<u64>,
    /// The shape of new instances, or null until one is needed.
    root: Cell<*const Shape>,
    flags: Cell<Flags>,
    /// How many slots instances have, the inherited ones included.
    slot_count: u16,
    /// How many attributes new instances have room for.
    capacity: Cell<u16>,
    is_filled: Cell<bool>,
    /// Feedback or compiled code knows of it.
    pub(crate) is_tracked: Cell<bool>,
    pub name: Field<Ref<Str>>,
    pub qualname: Field<Ref<Str>>,
    base: Field<Option<Ref<Class>>>,
    bases: Field<Ref<Tuple>>,
    mro: Field<Option<Ref<Tuple>>>,
    dict: Ref<Dict>,
    names: lookup::NameFilter,
    slot_names: Option<Ref<Tuple>>,
    native: Option<&'static TypeDef>,
    payload: &'static TypeDef,
    /// Orders the subclasses of a base by age.
    serial: u64,
    /// The classes whose lookups depend on this one. Each leaves before it is freed.
    dependants: RefCell<BTreeMap<u64, *const Class>>,
    /// The classes that a metaclass's `mro` brought in, and that no base has.
    strangers: Field<Option<Ref<Tuple>>>,
    /// Boxed, because objects and caches point to them.
    #[expect(clippy::vec_box)]
    shapes: RefCell<Vec<Box<Shape>>>,
    /// The one among them that has a real dict, or null until one is needed.
    with_dict: Cell<*const Shape>,
    slots: SlotTable,
}

impl Vm {
    /// Allocates a heap class. It is complete after `set_mro`, which also registers it with its bases, and `fill_slots`.
    pub fn allocate_class(&self, metaclass: &Ref<Class>, parts: ClassParts) -> PyResult<Ref<Class>> {
        let added = parts.slot_names.as_ref().map_or(0, |names| names.len());
        let count = u16::try_from(usize::from(parts.base.slot_count) + added);
        let mut class = Class::new(self, parts.name, Some(parts.base), parts.bases, parts.dict);
        class.slot_count = count.map_err(|_| self.overflow_error("too many __slots__"))?;
        class.slot_names = parts.slot_names;
        class.qualname.set(parts.qualname);
        class.flags.set(class.flags() | parts.flags | Flags::HEAP | Flags::SUBCLASSABLE);
        if metaclass.is_heap() {
            // Its `mro` can change the bases' dicts before this class is among their dependants.
            class.slots.forget_functions();
        }
        let class = self.alloc_as(metaclass, class)?;
        class.start_watching();
        Ok(class)
    }

    #[inline]
    pub fn type_of(&self, value: &Value) -> Ref<Class> {
        self.shape_of(value).class().clone()
    }

    /// The name of a value's class, as errors spell it.
    pub fn type_name(&self, value: &Value) -> String {
        self.shape_of(value).class().name()
    }

    /// Whether the value's class has a slot.
    #[inline]
    pub fn has_slot(&self, value: &Value, slot: Slot) -> bool {
        self.shape_of(value).class().has(slot)
    }

    /// Whether `class` is on the MRO of the value's class. No Python code runs.
    #[inline]
    pub fn is_of_class(&self, value: &Value, class: &Class) -> bool {
        self.shape_of(value).class().is_subclass(class)
    }

    #[inline]
    pub fn is_of<T: NativeType>(&self, value: &Value) -> bool {
        self.is_of_class(value, self.class::<T>())
    }

    /// Whether the value's class is `T`'s own. Unlike `Value::is_exactly`, it knows about immediates.
    #[inline]
    pub fn is_exactly<T: NativeType>(&self, value: &Value) -> bool {
        self.shape_of(value).native.is_some_and(|native| ptr::eq(native, T::def()))
    }
}

/// The classes in a tuple of bases or an MRO.
pub fn classes(tuple: &Tuple) -> impl DoubleEndedIterator<Item = &Ref<Class>> + Clone {
    tuple.items().iter().filter_map(Value::downcast)
}

impl Class {
    fn new(vm: &Vm, name: Ref<Str>, base: Option<Ref<Self>>, bases: Ref<Tuple>, dict: Ref<Dict>) -> Self {
        Self {
            version: Cell::new(0),
            truthful_version: Cell::new(u64::MAX),
            unchecking_version: Cell::new(u64::MAX),
            root: Cell::new(ptr::null()),
            flags: Cell::new(base.as_ref().map_or(Flags::empty(), |base| base.flags() & Flags::INHERITED)),
            slot_count: base.as_ref().map_or(0, |base| base.slot_count),
            capacity: Cell::new(base.as_ref().map_or(0, |base| base.capacity.get())),
            is_filled: Cell::new(false),
            is_tracked: Cell::new(false),
            qualname: name.clone().into(),
            name: name.into(),
            bases: bases.into(),
            mro: Field::default(),
            dict,
            names: lookup::NameFilter::open(),
            slot_names: None,
            native: None,
            payload: base.as_ref().map_or(Object::def(), |base| base.payload),
            serial: vm.fresh_id(),
            dependants: RefCell::default(),
            strangers: Field::default(),
            shapes: RefCell::default(),
            with_dict: Cell::new(ptr::null()),
            slots: base.as_ref().map_or_else(SlotTable::default, |base| base.slots.clone()),
            base: base.into(),
        }
    }

    pub fn to_ref(&self) -> Ref<Self> {
        // SAFETY: only this module makes a `Class`, and moves it into an object at once.
        unsafe { Ref::from_payload(self) }
    }

    pub(crate) fn vm(&self) -> &Vm {
        // SAFETY: as in `to_ref`.
        unsafe { crate::object::Header::of(self) }.shape().vm()
    }

    /// The name that errors use: a native class's includes its module.
    pub fn name(&self) -> String {
        let own = |name: Ref<Str>| name.as_str().map_or_else(|| name.to_string(), str::to_owned);
        self.native.map_or_else(|| own(self.name.get()), |native| native.name.into())
    }

    #[inline(always)]
    pub fn flags(&self) -> Flags {
        self.flags.get()
    }

    #[inline(always)]
    pub fn is_heap(&self) -> bool {
        self.flags().contains(Flags::HEAP)
    }

    /// Changes the flags that say nothing about layout: `ABSTRACT`, `SEQUENCE` and `MAPPING`.
    pub fn set_flags(&self, flags: Flags, on: bool) {
        let flags = flags & (Flags::ABSTRACT | Flags::SEQUENCE | Flags::MAPPING);
        self.flags.set(if on { self.flags() | flags } else { self.flags() - flags });
        self.invalidate();
    }

    /// A number that no other class of this interpreter has had or will have.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The static description of a native class.
    pub fn native(&self) -> Option<&'static TypeDef> {
        self.native
    }

    /// The type that defines the instances' payload: `object` when they have none.
    pub fn payload_def(&self) -> &'static TypeDef {
        self.payload
    }

    /// How many slots instances have, the inherited ones included. This class's own are the last.
    pub fn slot_count(&self) -> usize {
        self.slot_count.into()
    }

    /// The `__slots__` that this class adds.
    pub fn slot_names(&self) -> Option<&Ref<Tuple>> {
        self.slot_names.as_ref()
    }

    /// The bytes of an instance, before its items and attributes.
    pub fn basic_size(&self) -> usize {
        let words = self.slot_count() + usize::from(self.flags().intersects(Flags::DICT | Flags::WEAKREFS));
        crate::object::HEADER_SIZE + self.payload.layout().size + 8 * words
    }

    /// Whether the collector tracks instances.
    pub fn is_collected(&self) -> bool {
        self.is_heap() || self.root_shape().tracked
    }

    pub fn base(&self) -> Option<Ref<Self>> {
        self.base.get()
    }

    pub fn bases(&self) -> Ref<Tuple> {
        self.bases.get()
    }

    /// `None` while the metaclass's `mro` is running for a new class.
    pub fn mro(&self) -> Option<Ref<Tuple>> {
        self.mro.get()
    }

    /// Installs an MRO. Its items are classes. The caller refills the slots afterwards.
    pub fn set_mro(&self, mro: Option<Ref<Tuple>>) {
        let bases = self.bases();
        let is_usual = self.base().zip(mro.as_ref()).is_some_and(|(base, mro)| self.only_extends(&base, mro));
        let is_stranger = |class: &&Ref<Self>| {
            !is_usual && !ptr::eq(&***class, self) && !classes(&bases).any(|base| base.is_subclass(class))
        };
        let strangers: Vec<_> =
            mro.iter().flat_map(|mro| classes(mro)).filter(is_stranger).map(Ref::to_value).collect();
        let strangers = (!strangers.is_empty()).then(|| self.vm().tuple_from(strangers));
        self.invalidate();
        if mro.iter().flat_map(|mro| classes(mro)).any(|class| class.has_odd_keys()) {
            self.note_odd_keys();
        }
        self.slots.forget_functions();
        self.change_parents(|| self.strangers.set(strangers));
        self.mro.set(mro);
    }

    /// For assignment to `__bases__`. The new base's instances are laid out as the old one's are.
    pub fn set_bases(&self, base: Ref<Self>, bases: Ref<Tuple>) {
        self.invalidate();
        self.base.set(Some(base));
        self.change_parents(|| self.bases.set(bases));
        self.forget_functions_below();
    }

    fn change_parents(&self, change: impl FnOnce()) {
        self.for_each_parent(|parent| {
            parent.dependants.borrow_mut().remove(&self.serial);
        });
        change();
        self.for_each_parent(|parent| {
            parent.dependants.borrow_mut().insert(self.serial, self);
        });
    }

    fn for_each_parent(&self, visit: impl Fn(&Self)) {
        let parents = [Some(self.bases()), self.strangers.get()];
        parents.iter().flatten().flat_map(|parents| classes(parents)).for_each(|parent| visit(parent));
    }

    /// `visit` must not make, free or rebase classes.
    fn for_each_dependant(&self, mut visit: impl FnMut(&Self)) {
        let mut step = || {
            // SAFETY: a class leaves its parents' maps before it is freed.
            self.dependants.borrow().values().for_each(|&class| visit(unsafe { &*class }));
        };
        if !self.dependants.borrow().is_empty() {
            stacker::maybe_grow(64 * 1024, 1024 * 1024, &mut step);
        }
    }

    /// The direct subclasses, oldest first.
    pub fn subclasses(&self) -> Vec<Ref<Self>> {
        let mut found = Vec::new();
        self.for_each_dependant(|class| found.push(class.to_ref()));
        found.retain(|class| classes(&class.bases()).any(|base| ptr::eq(&**base, self)));
        found
    }

    /// This class and all those whose lookups depend on it, each once: a metaclass's `mro` can even make a ring.
    pub fn with_descendants(&self) -> Vec<Ref<Self>> {
        let (mut found, mut seen, mut next) = (vec![self.to_ref()], BTreeSet::new(), 0);
        while let Some(class) = found.get(next).cloned() {
            class.for_each_dependant(|dependant| {
                if dependant.serial != self.serial && seen.insert(dependant.serial) {
                    found.push(dependant.to_ref());
                }
            });
            next += 1;
        }
        found
    }

    /// Whether `other` is on this class's MRO.
    #[inline]
    pub fn is_subclass(&self, other: &Self) -> bool {
        // SAFETY: nothing here writes to a field.
        let (mro, header) = unsafe { (self.mro.peek(), crate::object::Header::of(other)) };
        ptr::eq(self, other)
            || match mro {
                Some(mro) => mro.items().iter().any(|class| class.word() == header.word()),
                None => self.is_subclass_by_bases(other),
            }
    }

    /// `is_subclass` for handlers, which calls nothing. It may miss a base of a class that is still being made.
    #[inline(always)]
    pub(crate) fn has_on_mro(&self, other: crate::value::Word) -> bool {
        // SAFETY: nothing here writes to a field.
        unsafe { self.mro.peek() }.as_ref().is_some_and(|mro| mro.items().iter().any(|class| class.word() == other))
    }

    /// Whether `Vm::tells_its_class` has held since the class last changed.
    #[inline(always)]
    pub(crate) fn is_known_to_tell_itself(&self) -> bool {
        self.truthful_version.get() == self.version.get()
    }

    /// Whether `Vm::leaves_checks_to_type` has held since the metaclass last changed.
    #[inline(always)]
    pub(crate) fn is_known_not_to_check(&self) -> bool {
        self.unchecking_version.get() == self.version.get()
    }

    #[cold]
    fn is_subclass_by_bases(&self, other: &Self) -> bool {
        std::iter::successors(self.base(), |class| class.base()).any(|class| ptr::eq(&*class, other))
    }
}

impl Trace for Class {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.dict.trace(visitor);
        self.mro.trace(visitor);
        self.bases.trace(visitor);
        self.base.trace(visitor);
        self.strangers.trace(visitor);
    }

    /// The bases stay, since the class must still leave their maps; no cycle runs through them alone.
    fn break_cycles(&self) {
        self.invalidate();
        self.forget_functions_below();
        if self.is_tracked.get() {
            self.vm().tier.assumptions.forget(self.word());
        }
        self.dict.set_watcher(None);
        self.names.set_all(true);
        self.mro.break_cycles();
    }
}

impl Class {
    /// Readies the class for being dropped in any order with its relatives and instances, which need the result.
    pub(crate) fn give_up_shapes(&self) -> impl Sized + use<> {
        self.dependants.take();
        self.shapes.take()
    }
}

impl Drop for Class {
    fn drop(&mut self) {
        self.dict.set_watcher(None);
        self.for_each_parent(|parent| {
            parent.dependants.borrow_mut().remove(&self.serial);
        });
    }
}
