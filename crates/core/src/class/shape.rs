//! A shape says what an object is: its class, its payload, and which attributes it has where.
//!
//! ```text
//! header | payload | __slots__ | extra word | inline attributes
//! ```
//!
//! The extra word, which only classes with a dict or weak references have, points to what does not fit. A tuple's
//! items come before it, so tuples have no slots and no inline attributes. Adding an attribute moves an object to a
//! child shape. Anything less regular moves its attributes to a real dict, and it to its class's dict shape.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::{Class, Event, Flags, Slot};
use crate::heap::{self, Bin};
use crate::native::{Core, Layout, NativeType, TypeDef};
use crate::object::HEADER_SIZE;
use crate::objects::DictTemplate;
use crate::value::Word;
use crate::{PyResult, Ref, Str, Tuple, Value, Vm};

const MOST_INLINE: u16 = 48;
const MOST_ATTRIBUTES: u16 = 96;
/// Past this, a class's instances are too irregular for shapes to pay.
const MOST_SHAPES: usize = 512;
/// A class learns how much room its instances need from its first few.
const SHAPES_WHILE_LEARNING: usize = 128;

#[repr(C)]
pub(crate) struct Shape {
    /// Zero, or an id that stands for this shape and its class's present version. Inline caches compare it.
    pub id: Cell<u64>,
    /// The same id if it fits, and otherwise zero. A site can compare four of these at once.
    pub short_id: Cell<u32>,
    /// The type that defines the payload.
    pub layout: &'static TypeDef,
    /// The class's description, if it is native.
    pub native: Option<&'static TypeDef>,
    pub free: heap::Free,
    /// Borrowed: the class owns this shape. Unset only while the first classes are being made.
    pub(super) class: Cell<Option<ManuallyDrop<Ref<Class>>>>,
    vm: NonNull<Vm>,
    /// Without a tuple's items.
    pub size: u32,
    pub slots_offset: u32,
    /// Zero when there is no extra word. A tuple's items are not counted.
    pub extra_offset: u32,
    pub slot_count: u16,
    /// How many attributes there are, and how many of them fit inline.
    pub len: u16,
    pub capacity: u16,
    /// Set for tracked objects that are small.
    pub bin: Option<Bin>,
    pub tracked: bool,
    pub is_tuple: bool,
    pub allows_attributes: bool,
    /// The attributes are in a real dict.
    pub has_dict: bool,
    pub payload: Layout,
    /// The first `len` are this shape's. A chain of shapes shares one vector.
    names: Rc<RefCell<Vec<Ref<Str>>>>,
    children: RefCell<Vec<NonNull<Shape>>>,
    template: OnceCell<Box<DictTemplate>>,
}

/// Where an instance keeps an attribute.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Inline { offset: u32 },
    Overflow { index: u32 },
}

impl Shape {
    pub const CLASS_OFFSET: usize = std::mem::offset_of!(Self, class);

    /// The shape of an object with no attributes yet.
    pub(super) fn root(vm: &Vm, native: Option<&'static TypeDef>, layout: &'static TypeDef, parts: RootParts) -> Self {
        let RootParts { flags, slot_count, capacity, has_finalizer } = parts;
        let (payload, is_tuple) = (layout.layout(), ptr::eq(layout, Tuple::def()));
        let allows_attributes = flags.contains(Flags::DICT);
        let has_extra = flags.intersects(Flags::DICT | Flags::WEAKREFS);
        let capacity = if allows_attributes && !is_tuple { capacity } else { 0 };
        let slots_offset = (HEADER_SIZE + payload.size) as u32;
        let extra_offset = slots_offset + 8 * u32::from(slot_count);
        let size = extra_offset + 8 * (u32::from(has_extra) + u32::from(capacity));
        let holds_more = native.is_none() || allows_attributes || slot_count > 0;
        let tracked = payload.holds_objects || holds_more;
        Self {
            id: Cell::new(0),
            short_id: Cell::new(0),
            layout,
            native,
            free: match native {
                None if payload.size == 0 && payload.drop.is_none() => heap::free_plain_instance,
                Some(_) if has_extra && slot_count == 0 && !is_tuple => payload.free_extensible,
                _ if holds_more || has_extra || has_finalizer => heap::free_instance,
                _ => payload.free,
            },
            class: Cell::new(None),
            vm: vm.into(),
            size,
            slots_offset,
            extra_offset: if has_extra { extra_offset } else { 0 },
            slot_count,
            len: 0,
            capacity,
            bin: Bin::of(size as usize, true).filter(|_| tracked),
            tracked,
            is_tuple,
            allows_attributes,
            has_dict: false,
            payload,
            names: Rc::default(),
            children: RefCell::default(),
            template: OnceCell::new(),
        }
    }

    #[inline(always)]
    pub fn class(&self) -> &Ref<Class> {
        // SAFETY: the class is set once, before anything asks for it.
        unsafe { (*self.class.as_ptr()).as_ref().unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn vm<'a>(&self) -> &'a Vm {
        // SAFETY: an interpreter outlives its objects, and never moves.
        unsafe { self.vm.as_ref() }
    }

    /// Native classes live as long as the interpreter, so their instances do not count.
    #[inline(always)]
    pub fn owns_class(&self) -> bool {
        self.native.is_none()
    }

    /// The words after the header of an object with no payload and no overflow, up to its last attribute.
    #[inline(always)]
    pub fn plain_words(&self) -> usize {
        usize::from(self.slot_count) + usize::from(self.extra_offset != 0) + usize::from(self.len)
    }

    pub fn forget_id(&self) {
        self.id.set(0);
        self.short_id.set(0);
    }

    pub fn ensure_id(&self) -> u64 {
        if self.id.get() == 0 {
            self.class().ensure_version();
            self.id.set(self.vm().fresh_id());
            self.short_id.set(self.id.get().try_into().ok().filter(|&id| id != u32::MAX).unwrap_or(0));
        }
        self.id.get()
    }

    #[inline(always)]
    pub fn place(&self, index: u16) -> Place {
        match index.checked_sub(self.capacity) {
            Some(beyond) => Place::Overflow { index: beyond.into() },
            None => Place::Inline { offset: self.extra_offset + 8 + 8 * u32::from(index) },
        }
    }

    /// `name` is interned.
    #[inline]
    pub fn find(&self, name: &Ref<Str>) -> Option<Place> {
        if self.len == 0 {
            return None;
        }
        let index = self.names.borrow()[..self.len.into()].iter().position(|known| known.is(name))?;
        Some(self.place(index as u16))
    }

    pub fn name(&self, index: u16) -> Ref<Str> {
        self.names.borrow()[usize::from(index)].clone()
    }

    /// For the `__dict__` of an object of this shape.
    pub fn template(&self) -> &DictTemplate {
        self.template.get_or_init(|| Box::new(DictTemplate::new((0..self.len).map(|index| self.name(index)))))
    }

    /// The shape after adding an attribute, or `None` when a dict would serve better. `name` is interned.
    pub fn child(&self, name: &Ref<Str>) -> Option<&Self> {
        let len = usize::from(self.len);
        let known = self.children.borrow().iter().find_map(|child| {
            // SAFETY: a class keeps all its shapes.
            Some(unsafe { child.as_ref() }).filter(|child| child.names.borrow()[len].is(name))
        });
        let class = self.class();
        if known.is_some() || self.len >= MOST_ATTRIBUTES || class.shapes.borrow().len() >= MOST_SHAPES {
            return known;
        }
        let is_last = self.names.borrow().len() == len;
        let names = if is_last { self.names.clone() } else { Rc::new(self.names.borrow()[..len].to_vec().into()) };
        names.borrow_mut().push(name.clone());
        let child = class.adopt(Self { len: self.len + 1, names, ..self.relative() });
        self.children.borrow_mut().push(child.into());
        if class.is_heap() && class.shapes.borrow().len() < SHAPES_WHILE_LEARNING {
            class.expect_attributes(len + 1);
        }
        Some(child)
    }

    fn relative(&self) -> Self {
        Self {
            id: Cell::new(0),
            short_id: Cell::new(0),
            class: Cell::new(None),
            names: Rc::default(),
            children: RefCell::default(),
            template: OnceCell::new(),
            ..*self
        }
    }
}

pub(super) struct RootParts {
    pub flags: Flags,
    pub slot_count: u16,
    pub capacity: u16,
    pub has_finalizer: bool,
}

impl Class {
    pub(super) fn adopt(&self, shape: impl Into<Box<Shape>>) -> &Shape {
        let shape = shape.into();
        // SAFETY: the reference is never released, and the class outlives its shapes.
        shape.class.set(Some(ManuallyDrop::new(unsafe { Ref::own(crate::object::Header::of(self).word()) })));
        let mut shapes = self.shapes.borrow_mut();
        shapes.push(shape);
        // SAFETY: the box stays until the class is dropped.
        unsafe { &*ptr::from_ref(&*shapes[shapes.len() - 1]) }
    }

    pub(crate) fn has_shape(&self, shape: NonNull<Shape>) -> bool {
        self.known_shape(|own| ptr::eq(own, shape.as_ptr())).is_some()
    }

    fn known_shape(&self, is_wanted: impl Fn(&Shape) -> bool) -> Option<&Shape> {
        // SAFETY: as in `adopt`.
        self.shapes.borrow().iter().find(|shape| is_wanted(shape)).map(|shape| unsafe { &*ptr::from_ref(&**shape) })
    }

    /// Gives instances made from now on room for this many attributes.
    pub fn expect_attributes(&self, count: usize) {
        let count = count.min(MOST_INLINE.into()) as u16;
        if count > self.capacity.get() {
            self.capacity.set(count);
            self.root.set(ptr::null());
            // Caches of calls to this class hold its old root shape.
            self.invalidate();
        }
    }

    /// How many attributes new instances have room for.
    pub fn expected_attributes(&self) -> usize {
        self.capacity.get().into()
    }

    #[inline(always)]
    pub(crate) fn root_shape(&self) -> &Shape {
        // SAFETY: as in `adopt`.
        unsafe { self.root.get().as_ref() }.unwrap_or_else(|| self.choose_root_shape())
    }

    #[cold]
    fn choose_root_shape(&self) -> &Shape {
        let root = self.empty_shape(self.capacity.get());
        self.root.set(root);
        self.vm().tell(Event::Instantiated(&self.to_ref()));
        root
    }

    pub(super) fn empty_shape(&self, capacity: u16) -> &Shape {
        self.known_shape(|shape| shape.len == 0 && !shape.has_dict && shape.capacity == capacity).unwrap_or_else(|| {
            let (flags, slot_count, has_finalizer) = (self.flags(), self.slot_count, self.has(Slot::Del));
            let parts = RootParts { flags, slot_count, capacity, has_finalizer };
            self.adopt(Shape::root(self.vm(), self.native, self.payload, parts))
        })
    }

    pub(super) fn dict_shape(&self) -> &Shape {
        // SAFETY: as in `adopt`.
        unsafe { self.with_dict.get().as_ref() }.unwrap_or_else(|| {
            let shape = self.adopt(Shape { has_dict: true, capacity: 0, ..self.root_shape().relative() });
            self.with_dict.set(shape);
            shape
        })
    }
}

impl Vm {
    #[inline(always)]
    pub(crate) fn core_shape(&self, core: Core) -> &Shape {
        // SAFETY: all are set first thing, and their classes live as long as the interpreter.
        unsafe { &*self.core_shapes[core as usize].get() }
    }

    #[inline(always)]
    pub(crate) fn native_shape<T: NativeType>(&self) -> &Shape {
        T::CORE.map_or_else(|| self.class::<T>().root_shape(), |core| self.core_shape(core))
    }

    /// The shape of a new instance of `class`, which must have `layout`'s payload.
    #[inline]
    pub(crate) fn shape_for<'a>(&self, class: &'a Class, layout: &'static TypeDef) -> PyResult<&'a Shape> {
        if !ptr::eq(class.payload, layout) {
            return Err(self.unsafe_allocation(class, layout));
        }
        Ok(class.root_shape())
    }

    #[cold]
    fn unsafe_allocation(&self, class: &Class, layout: &TypeDef) -> crate::Raised {
        self.type_error(format!(
            "{}.__new__({}) is not safe, use {}.__new__()",
            layout.name,
            class.name(),
            class.payload.name
        ))
    }

    /// The result must not be held across Python code, which could assign `__class__`.
    #[inline(always)]
    pub(crate) fn shape_of<'a>(&'a self, value: &'a Value) -> &'a Shape {
        let word = value.word();
        match value.header() {
            Some(header) => header.shape(),
            None => self.core_shape(match word {
                _ if word.is_int() => Core::Int,
                _ if word.is_float() => Core::Float,
                Word::TRUE | Word::FALSE => Core::Bool,
                Word::NOT_IMPLEMENTED => Core::NotImplemented,
                Word::ELLIPSIS => Core::Ellipsis,
                _ => Core::None,
            }),
        }
    }
}
