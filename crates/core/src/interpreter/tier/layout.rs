//! Where compiled code finds things, in bytes.

use std::mem::offset_of;

use super::super::stack::{FrameHeader, HEADER_WORDS};
use super::Activation;
use crate::class::Extra;
use crate::heap::Mark;
use crate::object::{HEADER_SIZE, Header};
use crate::objects::{ClosureCell, Enumerate, ListIterator, Method, NativeFunction, RangeIterator, TupleIterator};
use crate::{Function, Str, Tuple, Value, Vm};

/// The bit of an activation's site that tells compiled code to leave.
pub const LEFT: usize = 2;

#[derive(Clone, Copy)]
pub struct Layout {
    /// Addresses in the interpreter.
    pub vm: usize,
    pub stack_limit: usize,
    pub frames_left: usize,
    pub native_floor: usize,
    pub innermost_activation: usize,
    pub handled_exception: usize,
    pub promises: usize,
    /// The strings of one Latin-1 character.
    pub characters: usize,
    /// Offsets in objects.
    pub list_items: i32,
    pub list_len: i32,
    pub list_capacity: i32,
    /// From what an instance's extra word points to.
    pub overflow_items: i32,
}

const fn payload(offset: usize) -> i32 {
    (HEADER_SIZE + offset) as i32
}

impl Layout {
    pub const MARK: i32 = offset_of!(Header, mark) as i32;
    pub const PINNED: u32 = Mark::PINNED;
    pub const SHAPE: i32 = offset_of!(Header, shape) as i32;
    pub const SHAPE_CLASS: i32 = crate::class::Shape::CLASS_OFFSET as i32;
    pub const FIRST_SLOT: i32 = payload(0);
    pub const FLOAT: i32 = payload(0);
    pub const TUPLE_LEN: i32 = payload(0);
    pub const TUPLE_ITEMS: i32 = Tuple::ITEMS_OFFSET as i32;
    pub const CELL: i32 = payload(offset_of!(ClosureCell, contents));
    pub const CODE: i32 = payload(offset_of!(Function, code));
    pub const GLOBALS: i32 = payload(offset_of!(Function, globals));
    pub const BUILTINS: i32 = payload(offset_of!(Function, builtins));
    pub const DEFAULTS: i32 = payload(offset_of!(Function, defaults));
    pub const CLOSURE: i32 = payload(offset_of!(Function, closure));
    pub const METHOD_FUNCTION: i32 = payload(offset_of!(Method, function));
    pub const METHOD_RECEIVER: i32 = payload(offset_of!(Method, receiver));
    pub const NATIVE_DEF: i32 = payload(offset_of!(NativeFunction, def));
    pub const NATIVE_RECEIVER: i32 = payload(offset_of!(NativeFunction, receiver));
    /// The address of the text, its length in bytes, and a word whose lowest bit says that it is ASCII.
    pub const STR: [i32; 3] = [payload(Str::OFFSETS[0]), payload(Str::OFFSETS[1]), payload(Str::OFFSETS[2])];
    /// The next number, the step, and how many are left.
    pub const RANGE_ITERATOR: [i32; 3] =
        [payload(RangeIterator::OFFSETS[0]), payload(RangeIterator::OFFSETS[1]), payload(RangeIterator::OFFSETS[2])];
    /// The sequence and the position.
    pub const LIST_ITERATOR: [i32; 2] =
        [payload(offset_of!(ListIterator, list)), payload(offset_of!(ListIterator, position))];
    pub const TUPLE_ITERATOR: [i32; 2] =
        [payload(offset_of!(TupleIterator, tuple)), payload(offset_of!(TupleIterator, position))];
    /// The iterator and the count.
    pub const ENUMERATE: [i32; 2] = [payload(offset_of!(Enumerate, iterator)), payload(offset_of!(Enumerate, count))];

    pub const HEADER_WORDS: i32 = HEADER_WORDS as i32;
    pub const FRAME_IP: i32 = offset_of!(FrameHeader, ip) as i32;
    pub const FRAME_CALLER: i32 = offset_of!(FrameHeader, caller) as i32;
    pub const FRAME_CONTINUATION: i32 = offset_of!(FrameHeader, continuation) as i32;
    pub const FRAME_FUNCTION: i32 = offset_of!(FrameHeader, function) as i32;
    pub const FRAME_OBJECT: i32 = offset_of!(FrameHeader, object) as i32;

    pub const ACTIVATION_WORDS: i32 = (size_of::<Activation>() / 8) as i32;
    pub const IS_ACTIVATION: usize = super::activation::IS_ACTIVATION;
    pub const SITE: i32 = offset_of!(Activation, site) as i32;
    pub const PREVIOUS: i32 = offset_of!(Activation, previous) as i32;
    pub const RESULT: i32 = offset_of!(Activation, result) as i32;
    pub const SECOND: i32 = offset_of!(Activation, second) as i32;
    pub const SINK: i32 = offset_of!(Activation, sink) as i32;

    pub fn of(vm: &Vm) -> Self {
        // Rust does not say in which order a vector has its three words, so one is asked.
        let vector = Vec::<Value>::with_capacity(2);
        // SAFETY: a vector is three words with no padding.
        let words: [usize; 3] = unsafe { std::mem::transmute_copy(&vector) };
        let find = |wanted: usize| 8 * words.iter().position(|&word| word == wanted).expect("a vector has these words");
        let (items, extra) = (find(vector.as_ptr() as usize), Extra::default());
        Self {
            vm: std::ptr::from_ref(vm) as usize,
            stack_limit: vm.stack_limit.as_ptr() as usize,
            frames_left: vm.thread.frames_left.as_ptr() as usize,
            native_floor: vm.thread.spare_floor.as_ptr() as usize,
            innermost_activation: vm.thread.activation.as_ptr() as usize,
            handled_exception: &raw const vm.thread.handled as usize,
            promises: vm.tier.promises.count.as_ptr() as usize,
            characters: std::ptr::from_ref(vm.latin1(0)) as usize,
            list_items: payload(items),
            list_len: payload(find(0)),
            list_capacity: payload(find(vector.capacity())),
            overflow_items: (extra.overflow.as_ptr() as usize - &raw const extra as usize + items) as i32,
        }
    }
}

const _: () = assert!(size_of::<crate::List>() == size_of::<Vec<Value>>());
