//! The payloads of the built-in types that the interpreter knows. Their methods are in `keelback-builtins`.

mod adapters;
mod bytes;
mod callable;
mod code;
mod dict;
mod list;
mod number;
mod order;
mod plain;
mod room;
pub mod set;
mod str;
mod tuple;
mod vector;

pub use adapters::{Enumerate, Lockstep, Zip};
pub use bytes::Bytes;
pub use callable::{
    ClassMethod, ClassMethodDescriptor, Function, GetSet, MemberDescriptor, Method, MethodDescriptor, MethodWrapper,
    NativeFunction, Property, SlotWrapper, StaticMethod, Super,
};
pub use code::{Code, CodeParts};
pub use dict::{Dict, DictEntry, DictItems, DictIterator, DictPart, DictTemplate, DictValues, DictView};
pub use list::{List, ListIterator};
pub use number::{Bool, Complex, Float, Int, Integer, RangeIterator};
pub(crate) use order::plainly_equal;
pub use plain::{
    ClosureCell, EllipsisType, Exception, Module, NoneType, NotImplementedType, Slice, SliceIndices, Traceback,
};
pub use room::Room;
pub use tuple::{SequenceIterator, Tuple, TupleGetter, TupleIterator};

pub(crate) use self::str::InternTable;
pub use self::str::{Str, TextBuilder};
pub(crate) use crate::interpreter::needs_finalizer;
pub use crate::interpreter::{AsyncGenerator, AsyncYield, Coroutine, Frame, Generator, GeneratorState, Step};
use crate::native::{Core, NativeType, TypeDef};
use crate::{Class, Object, Ref, Vm};

pub(crate) const CORE_TYPES: [fn() -> &'static TypeDef; Core::COUNT] = [
    Object::def,
    Class::def,
    Str::def,
    Tuple::def,
    Dict::def,
    List::def,
    Int::def,
    Bool::def,
    Float::def,
    NoneType::def,
    NotImplementedType::def,
    EllipsisType::def,
    Function::def,
    Method::def,
    NativeFunction::def,
    Module::def,
    ClosureCell::def,
    Slice::def,
    Generator::def,
    Coroutine::def,
    ListIterator::def,
    TupleIterator::def,
    RangeIterator::def,
];

/// Objects that are made once and shared.
pub(crate) struct ReadyMade {
    empty_tuple: Ref<Tuple>,
    empty_str: Ref<Str>,
    latin1: [Ref<Str>; 256],
}

impl Vm {
    pub(crate) fn make_ready_made(&self) {
        self.ready_made.get_or_init(|| ReadyMade {
            empty_tuple: self.new_empty_tuple(),
            empty_str: self.new_interned(""),
            latin1: std::array::from_fn(|code| self.new_interned(char::from(code as u8).encode_utf8(&mut [0; 2]))),
        });
    }

    #[inline(always)]
    fn ready_made(&self) -> &ReadyMade {
        // SAFETY: they are made before anything else is.
        unsafe { self.ready_made.get().unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn empty_tuple(&self) -> &Ref<Tuple> {
        &self.ready_made().empty_tuple
    }

    #[inline(always)]
    pub fn empty_str(&self) -> &Ref<Str> {
        &self.ready_made().empty_str
    }

    /// The string of one character below U+0100.
    #[inline(always)]
    pub fn latin1(&self, code: u8) -> &Ref<Str> {
        &self.ready_made().latin1[usize::from(code)]
    }
}
