//! Static descriptions of native types, functions and modules, as the macros emit them.
//!
//! They are the same for every interpreter; each makes its own objects from them on first use.

mod args;
mod convert;
mod signature;

pub use args::Args;
pub use convert::{Clamped, FromArg, Given, Index, IntoResult, IntoValue, Returns, not_deleted, optional, receiver};
pub use signature::{Keywords, Parameter, Signature};

pub use crate::class::{Flags, Slot, SlotFn};
use crate::object::{HEADER_SIZE, Header};
use crate::objects::Step;
pub use crate::registry::Key;
pub use crate::value::Value;
pub use crate::{CompareOp, PyResult, Ref, Str, Vm};
use crate::{Dict, Trace, Visitor, heap};

/// A Rust type that names a Python class. `#[class]` implements it.
pub trait NativeType: 'static {
    const CORE: Option<Core> = None;
    /// Its instances are a header and a payload, and nothing more.
    const IS_BARE: bool = false;

    fn def() -> &'static TypeDef;
}

/// A Rust type that is the data of a Python class's instances. `#[class]` implements it.
pub trait Payload: NativeType + Trace {}

/// The classes that every interpreter has from the start, so that their shapes are one load away.
#[derive(Clone, Copy, PartialEq)]
pub enum Core {
    Object,
    Type,
    Str,
    Tuple,
    Dict,
    List,
    Int,
    Bool,
    Float,
    None,
    NotImplemented,
    Ellipsis,
    Function,
    Method,
    NativeFunction,
    Module,
    Cell,
    Slice,
    Generator,
    Coroutine,
    ListIterator,
    TupleIterator,
    RangeIterator,
}

impl Core {
    pub const COUNT: usize = Self::RangeIterator as usize + 1;
}

pub struct TypeDef {
    /// With its module in front, unless that is `builtins`.
    pub name: &'static str,
    pub doc: &'static str,
    pub bases: &'static [fn() -> &'static TypeDef],
    pub storage: Storage,
    pub flags: Flags,
    /// Like `__slots__`, except that an empty one reads as `None`, and a name that starts with a dot is hidden.
    pub slots: &'static [&'static str],
    pub members: &'static [&'static Members],
    pub shortcuts: &'static Shortcuts,
    pub core: Option<Core>,
    pub key: Key,
}

pub type Advance = fn(&Vm, &Value) -> Option<Value>;
pub type Borrower<'a> = &'a mut dyn FnMut(&[Value]);

/// Cheaper ways to what a native class's methods do. Python cannot see them, and subclasses do not inherit them.
pub struct Shortcuts {
    /// An iterator's next item, with no Python code, error or release. Without one, `__next__` is asked.
    pub advance: Option<Advance>,
    /// `__next__` for `await`, with the result in place of a `StopIteration`.
    pub resume: Option<fn(&Vm, &Value) -> PyResult<Step>>,
    /// Shows a container's items, if it can, to a borrower that runs no Python code.
    pub lend_items: Option<fn(&Value, Borrower)>,
}

impl Shortcuts {
    pub const NONE: Self = Self { advance: None, resume: None, lend_items: None };
}

impl Vm {
    #[inline(always)]
    pub(crate) fn shortcuts(&self, value: &Value) -> &'static Shortcuts {
        self.shape_of(value).native.map_or(&Shortcuts::NONE, |class| class.shortcuts)
    }
}

pub enum Storage {
    Inherited,
    Own(Layout),
    /// The payload of a class that is no base of this one, as `frozenset` has that of `set`.
    Like(fn() -> &'static TypeDef),
}

/// How the heap handles a payload without knowing its type.
#[derive(Clone, Copy)]
pub struct Layout {
    pub(crate) size: usize,
    pub(crate) holds_objects: bool,
    pub(crate) trace: unsafe fn(&Header, &mut Visitor),
    pub(crate) clear: unsafe fn(&Header),
    pub(crate) drop: Option<unsafe fn(&Header)>,
    /// Frees an object that is nothing but this payload.
    pub(crate) free: heap::Free,
    /// Frees one that has the extra word too, and no slots.
    pub(crate) free_extensible: heap::Free,
}

impl Layout {
    pub const fn of<T: Trace>() -> Self {
        assert!(align_of::<T>() <= 8, "box a payload's over-aligned fields");
        // SAFETY: this is the payload's address; each function below is called only for objects with payload `T`.
        unsafe {
            Self {
                size: size_of::<T>().next_multiple_of(8),
                holds_objects: T::HOLDS_OBJECTS,
                trace: |object, visitor| (*object.at::<T>(HEADER_SIZE)).trace(visitor),
                clear: |object| (*object.at::<T>(HEADER_SIZE)).break_cycles(),
                drop: if std::mem::needs_drop::<T>() {
                    Some(|object| object.at::<T>(HEADER_SIZE).drop_in_place())
                } else {
                    None
                },
                free: if T::HOLDS_OBJECTS { heap::free_payload::<T> } else { heap::free_leaf::<T> },
                free_extensible: heap::free_extensible::<T>,
            }
        }
    }
}

impl TypeDef {
    pub fn short_name(&self) -> &'static str {
        self.name.rsplit_once('.').map_or(self.name, |(_, name)| name)
    }

    pub fn module(&self) -> &'static str {
        self.name.rsplit_once('.').map_or("builtins", |(module, _)| module)
    }

    /// The type that defines this one's payload: `object` when there is none.
    pub fn payload_def(&'static self) -> &'static Self {
        match self.storage {
            Storage::Own(_) => self,
            Storage::Like(other) => other(),
            Storage::Inherited => self.bases.first().map_or(crate::Object::def(), |base| base().payload_def()),
        }
    }

    pub(crate) fn layout(&'static self) -> Layout {
        match self.payload_def().storage {
            Storage::Own(layout) => layout,
            _ => Layout::of::<()>(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Owner {
    Class(fn() -> &'static TypeDef),
    Module(&'static str),
}

pub struct Members {
    pub owner: Owner,
    pub members: &'static [Member],
}

pub enum Member {
    Function(NativeDef),
    Method(NativeDef),
    ClassMethod(NativeDef),
    StaticMethod(NativeDef),
    Getter(GetterDef),
    /// A read-only attribute that CPython exposes as a plain field, through a `member_descriptor`.
    Field(GetterDef),
    Setter(&'static str, Setter),
    Slot(SlotDef),
    /// Adds constants and the like to the class's or module's dict.
    Setup(fn(&Vm, &Ref<Dict>) -> PyResult<()>),
}

/// Takes the receiver (an instance, a class or a module) apart from the arguments, so binding one copies nothing.
pub type NativeFn = fn(&Vm, &Value, Args) -> PyResult;
/// Takes the object and the new value, or `None` to delete.
pub type Setter = fn(&Vm, &Value, Option<&Value>) -> PyResult<()>;

pub struct NativeDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub text_signature: &'static str,
    pub call: NativeFn,
}

pub struct GetterDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub get: fn(&Vm, &Value) -> PyResult,
}

pub struct SlotDef {
    pub slot: Slot,
    pub function: SlotFn,
}

pub struct ModuleDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub parts: &'static [&'static Members],
    /// The classes that the module exposes under their own names.
    pub classes: &'static [fn() -> &'static TypeDef],
}
