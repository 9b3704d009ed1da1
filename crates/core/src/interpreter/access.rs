//! What an attribute access comes down to for one shape, and the table that remembers it.
//!
//! An access is valid while the shape keeps its id, and borrows everything else. A site copies the one that it meets;
//! a site that meets many shapes asks the table each time.

use std::cell::Cell;
use std::ptr::NonNull;

use super::handlers::attributes::store_plainly;
use crate::class::{Place, Shape, boxed_defaults};
use crate::native::GetterDef;
use crate::object::Header;
use crate::objects::{
    ClassMethod, ClassMethodDescriptor, GetSet, MemberDescriptor, Property, StaticMethod, TupleGetter,
};
use crate::ops::is_unbound_method;
use crate::value::Word;
use crate::{Class, Field, Object, PyResult, Ref, Slot, Str, Tuple, Value, Vm};

#[derive(Clone, Copy, PartialEq, Default)]
#[repr(u8)]
pub(super) enum Kind {
    /// Only the full protocol will do.
    #[default]
    General,
    /// An inline attribute or a slot, at byte offset `number`.
    Field,
    /// Overflow attribute `number`.
    Overflow,
    /// In the object's dict, most likely at position `number`.
    InDict,
    /// The class attribute stored at `target`, which is no descriptor.
    ClassValue,
    /// `ClassValue`, unless the object's dict has the name.
    ClassValueUnlessInDict,
    /// The function or native method `target`.
    Method,
    /// `Method`, unless the object's dict has the name.
    MethodUnlessInDict,
    /// The exact `property` `target`.
    Property,
    /// The object is a class with version `number`, and its attribute stored at `target` reads as itself.
    OnClass,
    /// Like `OnClass`, where the attribute is an exact `classmethod` or `staticmethod`.
    WrappedOnClass,
    /// The class attribute `target` is an exact `classmethod` or `staticmethod`.
    Wrapped,
    /// Any other descriptor `target`, which none of the object's own attributes hides.
    Descriptor,
    /// The native getter that `target` describes.
    Getter,
    /// Neither the object nor its class has the name. If the object is a class, `number` is its version.
    Absent,
    /// Storing adds an attribute at byte offset `number`, and `target` is the shape afterwards.
    Add,
}

impl Kind {
    /// For handlers, whose constant parameters cannot be enums.
    pub const fn numbered(number: u8) -> Self {
        assert!(number <= Self::Add as u8);
        // SAFETY: the kinds are numbered from zero.
        unsafe { std::mem::transmute::<u8, Self>(number) }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    pub kind: Kind,
    pub number: u64,
    pub target: usize,
}

impl Access {
    /// Whether the owner is a class, and `number` its version.
    #[inline(always)]
    fn is_for_one_class(self) -> bool {
        matches!(self.kind, Kind::OnClass | Kind::WrappedOnClass)
            || matches!(self.kind, Kind::Absent | Kind::General) && self.number > SAME_FOR_ALL
    }
    /// The function or native method, borrowed, if a load finds one that takes the owner first.
    #[inline(always)]
    pub fn method(self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Option<Word> {
        let is_unshadowed = || self.kind == Kind::MethodUnlessInDict && vm.own_attribute(owner, name).is_none();
        (self.kind == Kind::Method || is_unshadowed()).then_some(Word(self.target as u64))
    }

    /// What a load gives, unless only the full protocol can tell. An `AttributeError` has not been blamed yet.
    #[inline(always)]
    pub fn follow(self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Option<PyResult> {
        let (target, stored) = (Word(self.target as u64), || word_at(self.target).get().retained().owned());
        Some(match self.kind {
            Kind::MethodUnlessInDict | Kind::ClassValueUnlessInDict
                if let Some(own) = vm.own_attribute(owner, name) =>
            {
                Ok(own)
            }
            Kind::Descriptor if let Some(item) = tuple_item(target, owner) => Ok(item),
            Kind::Method | Kind::MethodUnlessInDict | Kind::Property | Kind::Wrapped | Kind::Descriptor => {
                vm.get_through(&target.retained_object().owned(), owner)
            }
            Kind::ClassValue | Kind::ClassValueUnlessInDict => Ok(stored()),
            Kind::WrappedOnClass => vm.descriptor_get(&stored(), None, owner),
            // SAFETY: the target is a static description.
            Kind::Getter => (unsafe { &*(self.target as *const GetterDef) }.get)(vm, owner),
            _ => Ok(read(owner.header()?, name.as_value().word(), self)?.retained().owned()),
        })
    }

    /// The function of an exact `classmethod` that a load finds, and the class to pass it.
    #[inline(always)]
    pub fn class_method(self, vm: &Vm, owner: &Value) -> Option<(Value, Value)> {
        let (wrapper, class) = match self.kind {
            Kind::WrappedOnClass => (word_at(self.target).get(), owner),
            Kind::Wrapped => (Word(self.target as u64), vm.shape_of(owner).class().as_value()),
            _ => return None,
        };
        Some((wrapper.downcast::<ClassMethod>()?.function.get(), class.clone()))
    }
}

/// A field of a named tuple.
#[inline(always)]
fn tuple_item(descriptor: Word, owner: &Value) -> Option<Value> {
    let index = descriptor.downcast::<TupleGetter>()?.index;
    owner.downcast::<Tuple>()?.items().get(usize::try_from(index).ok()?).cloned()
}

/// Half a cache line. The kind is the top byte of the number.
#[derive(Default)]
#[repr(C, align(32))]
struct Entry {
    id: Cell<u64>,
    name: Field<Option<Ref<Str>>>,
    number: Cell<u64>,
    target: Cell<usize>,
}

const ENTRIES: usize = 2048;
const KIND_SHIFT: u32 = 56;

pub(super) struct Table(Box<[Entry; ENTRIES]>);

impl Default for Table {
    fn default() -> Self {
        Self(boxed_defaults())
    }
}

impl Table {
    #[inline(always)]
    fn entry(&self, id: u64, name: Word, salt: u64) -> &Entry {
        &self.0[id.wrapping_add(name.0 >> 1).wrapping_add(salt) as usize % ENTRIES]
    }

    #[inline(always)]
    fn find(&self, shape: &Shape, name: Word, salt: u64) -> Option<&Entry> {
        let entry = self.entry(shape.id.get(), name, salt);
        // SAFETY: the borrow ends at once.
        let known = unsafe { entry.name.peek() }.as_ref().map_or(0, |name| name.as_value().word().0);
        (entry.id.get() == shape.id.get() && known == name.0).then_some(entry)
    }

    #[inline(always)]
    pub fn get(&self, shape: &Shape, name: Word) -> Option<Access> {
        self.get_salted(shape, name, 0)
    }

    /// Classes share their metaclass's shape, so each has an entry of its own too, with its version as the salt.
    #[inline(always)]
    fn get_salted(&self, shape: &Shape, name: Word, salt: u64) -> Option<Access> {
        self.find(shape, name, salt).map(|entry| Access {
            kind: Kind::numbered(((entry.number.get() >> KIND_SHIFT) as u8).min(Kind::Add as u8)),
            number: entry.number.get() & ((1 << KIND_SHIFT) - 1),
            target: entry.target.get(),
        })
    }

    /// `get`, for one kind whose number is small.
    #[inline(always)]
    pub fn get_if(&self, kind: Kind, shape: &Shape, name: Word) -> Option<Access> {
        let entry = self.find(shape, name, 0).filter(|entry| (entry.number.get() >> KIND_SHIFT) as u8 == kind as u8)?;
        Some(Access { kind, number: u64::from(entry.number.get() as u32), target: entry.target.get() })
    }

    fn insert(&self, shape: &Shape, name: &Ref<Str>, salt: u64, access: Access) {
        let entry = self.entry(shape.ensure_id(), name.as_value().word(), salt);
        entry.id.set(shape.id.get());
        entry.name.set(Some(name.clone()));
        entry.number.set(access.number | (access.kind as u64) << KIND_SHIFT);
        entry.target.set(access.target);
    }
}

#[derive(Default)]
pub(crate) struct AccessCache {
    pub(super) loads: Table,
    pub(super) stores: Table,
}

impl AccessCache {
    #[inline(always)]
    pub(super) fn load(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Access {
        let (shape, key) = (vm.shape_of(owner), name.as_value().word());
        let is_current = |access: &Access| match (access.kind, owner.header()) {
            (Kind::InDict, Some(object)) => read(object, key, *access).is_some(),
            (_, Some(object)) if access.is_for_one_class() => is_same_class(object, *access),
            // Another object of this shape may well have the attribute.
            (Kind::General, Some(_)) => access.number == SAME_FOR_ALL || !shape.has_dict && !owner.is_a::<Class>(),
            _ => true,
        };
        self.loads.get(shape, key).filter(is_current).unwrap_or_else(|| self.learn_load(vm, owner, name))
    }

    #[inline(always)]
    fn on_class(&self, shape: &Shape, class: &Class, name: &Ref<Str>) -> Option<Access> {
        let known = self.loads.get_salted(shape, name.as_value().word(), class.version.get())?;
        (known.is_for_one_class() && known.number == class.version.get()).then_some(known)
    }

    #[inline(never)]
    fn learn_load(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Access {
        let (shape, class) = (vm.shape_of(owner), owner.downcast::<Class>());
        if let Some(known) = class.and_then(|class| self.on_class(shape, class, name)) {
            return known;
        }
        let access = resolve_load(vm, owner, name);
        self.loads.insert(shape, name, 0, access);
        if access.is_for_one_class() {
            self.loads.insert(shape, name, access.number, access);
        }
        access
    }

    /// What `__getattribute__` gives, if the object's shape alone decides that.
    #[inline(always)]
    pub(crate) fn recall(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Option<PyResult<Option<Value>>> {
        match self.load_by_shape(vm, owner, name)? {
            Access { kind: Kind::Absent, .. } => Some(Ok(None)),
            access => access.follow(vm, owner, name).map(|found| found.map(Some)),
        }
    }

    /// `load`, unless the object has a dict, whose keys its shape does not tell.
    #[inline(always)]
    pub(super) fn load_by_shape(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Option<Access> {
        let shape = Some(vm.shape_of(owner)).filter(|shape| !shape.has_dict && name.is_interned())?;
        Some(match owner.downcast::<Class>() {
            Some(class) => self.on_class(shape, class, name).unwrap_or_else(|| self.load(vm, owner, name)),
            None => self.loads.get(shape, name.as_value().word()).unwrap_or_else(|| self.learn_load(vm, owner, name)),
        })
    }

    /// Whether a load is known to come to one of `__slots__` that has no value.
    #[inline(always)]
    pub(crate) fn is_empty_slot(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> bool {
        let shape = vm.shape_of(owner);
        let is_empty = |member: &Ref<MemberDescriptor>| !member.defaults_to_none && owner.slot(member.index).is_none();
        self.loads.get_if(Kind::Field, shape, name.as_value().word()).is_some()
            && locate(shape.class(), name).and_then(|(found, _)| found.downcast()).is_some_and(is_empty)
    }

    /// Tells whether the store was one that runs no Python code, and so is done.
    #[inline(always)]
    pub(crate) fn store_if_plain(&self, vm: &Vm, owner: &Value, name: &Ref<Str>, value: &Value) -> bool {
        name.is_interned() && store_plainly(owner, name, self.store(vm, owner, name), value)
    }

    #[inline(always)]
    pub(super) fn store(&self, vm: &Vm, owner: &Value, name: &Ref<Str>) -> Access {
        let shape = vm.shape_of(owner);
        self.stores.get(shape, name.as_value().word()).unwrap_or_else(|| {
            let access = resolve_store(vm, shape, name);
            self.stores.insert(shape, name, 0, access);
            access
        })
    }
}

/// The number of a `General` access that owes nothing to the particular object.
const SAME_FOR_ALL: u64 = 1;

fn access(kind: Kind, number: impl Into<u64>, target: usize) -> Access {
    Access { kind, number: number.into(), target }
}

fn at(place: Place) -> Access {
    match place {
        Place::Inline { offset } => access(Kind::Field, offset, 0),
        Place::Overflow { index } => access(Kind::Overflow, index, 0),
    }
}

/// The class attribute and where it is stored.
fn locate<'a>(class: &'a Class, name: &Ref<Str>) -> Option<(&'a Value, usize)> {
    // SAFETY: the place holds until a class changes, and resolving runs no Python code.
    class.locate(name).map(|place: NonNull<Value>| (unsafe { place.as_ref() }, place.as_ptr() as usize))
}

/// For the data descriptors whose behaviour is known.
fn through_descriptor(shape: &Shape, descriptor: &Value) -> Access {
    match descriptor.downcast::<MemberDescriptor>() {
        Some(member) if shape.class().is_subclass(&member.owner) && member.index < shape.slot_count.into() => {
            access(Kind::Field, shape.slots_offset + 8 * member.index as u32, 0)
        }
        _ if descriptor.is_exactly::<Property>() => access(Kind::Property, 0u8, descriptor.id()),
        _ => access(Kind::General, SAME_FOR_ALL, 0),
    }
}

/// A native getter's errors go straight to the program only if there is no `__getattr__` to try.
fn through_getter(class: &Class, descriptor: &Value) -> Option<Access> {
    let (getter, owner) = match descriptor.downcast::<GetSet>() {
        Some(get_set) => (get_set.def, &get_set.owner),
        None => descriptor.downcast::<MemberDescriptor>().and_then(|member| Some((member.getter?, &member.owner)))?,
    };
    (class.is_subclass(owner) && !class.has(Slot::GetAttr))
        .then(|| access(Kind::Getter, 0u8, std::ptr::from_ref(getter) as usize))
}

pub(super) fn is_wrapper(attribute: &Value) -> bool {
    attribute.is_exactly::<ClassMethod>() || attribute.is_exactly::<StaticMethod>()
}

fn in_dict(object: &Value, name: &Ref<Str>) -> Option<Access> {
    Some(access(Kind::InDict, object.existing_dict()?.find_str(name)? as u64, 0))
}

pub(super) fn resolve_load(vm: &Vm, object: &Value, name: &Ref<Str>) -> Access {
    let shape = vm.shape_of(object);
    match object.downcast::<Class>() {
        Some(class) if class.has_odd_keys() => Access::default(),
        Some(class) => resolve_on_class(vm, shape.class(), class, name)
            .unwrap_or_else(|| access(Kind::General, class.ensure_version(), 0)),
        None => resolve_on_instance(vm, shape, name, || in_dict(object, name)),
    }
}

/// `in_dict` tells whether an object that has a dict has the name there.
pub(super) fn resolve_on_instance(
    vm: &Vm,
    shape: &Shape,
    name: &Ref<Str>,
    in_dict: impl FnOnce() -> Option<Access>,
) -> Access {
    if shape.class().has_odd_keys() || !vm.reads_generically(shape.class()) {
        return Access::default();
    }
    let is_module = !shape.class().shares_slot(vm.class::<Object>(), Slot::GetAttribute);
    let has_fallback = is_module || shape.class().has(Slot::GetAttr);
    match (locate(shape.class(), name), shape.find(name).map(at).or_else(in_dict)) {
        (Some((found, _)), _) if vm.overrides_instances(found) => {
            match through_getter(shape.class(), found).unwrap_or_else(|| through_descriptor(shape, found)) {
                // An `AttributeError` from a descriptor must reach `__getattr__`.
                Access { kind: Kind::Property, .. } if has_fallback => access(Kind::General, SAME_FOR_ALL, 0),
                Access { kind: Kind::General, .. } if !has_fallback => access(Kind::Descriptor, 0u8, found.id()),
                known => known,
            }
        }
        (_, Some(own)) => own,
        (Some((found, _)), None) if is_unbound_method(found) => {
            // The number keeps the two kinds apart at a site, which shares accesses that have equal words.
            access(if shape.has_dict { Kind::MethodUnlessInDict } else { Kind::Method }, shape.has_dict, found.id())
        }
        (Some((found, place)), None) if vm.is_plain(found) => {
            access(if shape.has_dict { Kind::ClassValueUnlessInDict } else { Kind::ClassValue }, 0u8, place)
        }
        (Some((found, _)), None) if is_wrapper(found) && !shape.has_dict => access(Kind::Wrapped, 0u8, found.id()),
        _ if shape.has_dict || is_module => Access::default(),
        (Some((found, _)), None) if !has_fallback => access(Kind::Descriptor, 0u8, found.id()),
        (None, None) => access(Kind::Absent, 0u8, 0),
        _ => Access::default(),
    }
}

fn resolve_on_class(vm: &Vm, metaclass: &Class, class: &Class, name: &Ref<Str>) -> Option<Access> {
    if !metaclass.shares_slot(vm.class::<Class>(), Slot::GetAttribute) {
        return None;
    }
    if let Some((found, _)) = locate(metaclass, name).filter(|(found, _)| vm.overrides_instances(found)) {
        return through_getter(metaclass, found).or(Some(access(Kind::General, SAME_FOR_ALL, 0)));
    }
    let Some((found, place)) = locate(class, name) else {
        return metaclass.locate(name).is_none().then(|| access(Kind::Absent, class.ensure_version(), 0));
    };
    if let Some(method) = found.downcast::<ClassMethodDescriptor>()
        && std::ptr::eq(&*method.owner, class)
        && !class.is_heap()
    {
        return Some(access(Kind::OnClass, class.ensure_version(), method.bound_place(vm)));
    }
    let kind = if vm.is_plain(found) || is_unbound_method(found) {
        Kind::OnClass
    } else if is_wrapper(found) {
        Kind::WrappedOnClass
    } else {
        return None;
    };
    Some(access(kind, class.ensure_version(), place))
}

pub(super) fn resolve_store(vm: &Vm, shape: &Shape, name: &Ref<Str>) -> Access {
    if !shape.class().shares_slot(vm.class::<Object>(), Slot::SetAttr) {
        return Access::default();
    }
    resolve_generic_store(vm, shape, name)
}

/// What `object.__setattr__` would do.
pub(super) fn resolve_generic_store(vm: &Vm, shape: &Shape, name: &Ref<Str>) -> Access {
    match locate(shape.class(), name) {
        Some((found, _)) if vm.shape_of(found).class().is_data_descriptor() => through_descriptor(shape, found),
        _ if shape.has_dict => access(Kind::InDict, 0u8, 0),
        _ if !shape.allows_attributes => Access::default(),
        _ => shape.find(name).map(at).or_else(|| adding(shape, name)).unwrap_or_default(),
    }
}

fn adding(shape: &Shape, name: &Ref<Str>) -> Option<Access> {
    let child = shape.child(name)?;
    let offset = if let Place::Inline { offset } = child.place(shape.len) { offset } else { 0 };
    Some(access(Kind::Add, offset, std::ptr::from_ref(child) as usize))
}

/// A word that a valid access points to: in an object, or in a dict.
#[inline(always)]
pub(super) fn word_at<'a>(address: usize) -> &'a Cell<Word> {
    // SAFETY: the access is valid, so the place is there.
    unsafe { &*(address as *const Cell<Word>) }
}

#[inline(always)]
pub(super) fn field(object: &Header, access: Access) -> &Cell<Word> {
    word_at(object.word().0 as usize + access.number as usize)
}

#[inline(always)]
fn dict_of(object: &Header) -> Option<&crate::Dict> {
    // SAFETY: the dict is used before anything can replace it.
    unsafe { object.shape().extra(object)?.dict.peek() }.as_deref()
}

/// The attribute, borrowed, for the accesses that only read a word.
#[inline(always)]
pub(super) fn read(object: &Header, name: Word, access: Access) -> Option<Word> {
    match access.kind {
        Kind::Field => Some(field(object, access).get()).filter(|word| word.0 != 0),
        Kind::Overflow => {
            // SAFETY: nothing changes the attributes meanwhile.
            let overflow = unsafe { &*object.shape().extra(object)?.overflow.as_ptr() };
            overflow.get(access.number as usize).map(Value::word)
        }
        Kind::ClassValue => Some(word_at(access.target).get()),
        Kind::InDict => {
            Some(word_at(dict_of(object)?.place_if_key_is(access.number as usize, name)?.as_ptr() as usize).get())
        }
        Kind::OnClass => is_same_class(object, access).then(|| word_at(access.target).get()),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn is_same_class(object: &Header, access: Access) -> bool {
    object.word().payload::<Class>().version.get() == access.number
}
