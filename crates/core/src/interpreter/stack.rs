//! Frames are windows on a per-thread stack that never moves.
//!
//! ```text
//! caller's temporaries | callable | arguments, other locals | header | temporaries
//!                                                           ^ Fp
//! ```
//!
//! A callee's first locals are the registers in which its caller computed the arguments, and it owns them. Locals always
//! hold a value or `UNBOUND`. Dead temporaries hold rubbish; lowering records which are live at each instruction.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::NonNull;

use super::dispatch::Handler;
use super::op::{Ip, Reg};
use super::{Frame, Generator};
use crate::heap::address_space;
use crate::native::{Core, Payload};
use crate::object::{HEADER_SIZE, Header};
use crate::value::{Borrowed, Word};
use crate::{Code, CodeFlags, Field, Function, Ref, Value, Vm};

/// Address space, of which only what is touched is memory.
const LARGEST: usize = 128 << 20;
const SMALLEST: usize = 2 << 20;

/// Room past the end for the largest header and temporaries, so that a call checks only where its header begins.
const SLACK: usize = 8 << u16::BITS;

#[derive(Default)]
pub(crate) struct Stack(Cell<Option<NonNull<[u8]>>>);

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, align_of::<Word>()).expect("a stack is of modest size")
}

impl Stack {
    /// At most `room` bytes from the base. Never zero, which would ask for a poll.
    pub fn end(&self, room: Option<usize>) -> usize {
        self.0.get().map_or(1, |stack| stack.addr().get() + room.unwrap_or(usize::MAX).min(stack.len() - SLACK))
    }

    pub fn swap(&self, other: &Self) {
        self.0.swap(&other.0);
    }

    /// `None` if there is no memory for a stack.
    pub(super) fn base(&self, vm: &Vm) -> Option<Window> {
        if self.0.get().is_none() {
            self.0.set(Self::reserve(4).0.take());
            vm.interrupt(crate::Interrupt::empty());
        }
        self.0.get().map(|stack| Window(stack.cast()))
    }

    /// A stack that takes one part in `share` of a limited address space. It is empty if there is no memory.
    pub fn reserve(share: usize) -> Self {
        let size = (address_space() / share).clamp(SMALLEST, LARGEST) & !7;
        // SAFETY: the layout is not empty.
        let base = NonNull::new(unsafe { System.alloc(layout(size)) });
        Self(Cell::new(base.map(|base| NonNull::slice_from_raw_parts(base, size))))
    }

    pub fn is_reserved(&self) -> bool {
        self.0.get().is_some()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if let Some(stack) = self.0.get() {
            // SAFETY: it was allocated so, and its thread has no frames left.
            unsafe { System.dealloc(stack.as_ptr().cast(), layout(stack.len())) };
        }
    }
}

/// Consecutive registers, on the stack or in a suspended generator.
#[derive(Clone, Copy)]
pub(super) struct Window(pub NonNull<Word>);

impl Window {
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        // SAFETY: callers stay within a frame, or check the result against the stack's end before they use it.
        Self(unsafe { NonNull::new_unchecked(self.0.as_ptr().wrapping_add(count)) })
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Word {
        // SAFETY: the register lies in a frame. No value is zero, and saying so spares handlers a test for null.
        Word(unsafe { self.0.add(index).cast::<std::num::NonZeroU64>().read() }.get())
    }

    /// Volatile, so that a loop over a few registers does not become a call.
    #[inline(always)]
    pub fn set(self, index: usize, word: Word) {
        // SAFETY: the register lies in a frame.
        unsafe { self.0.add(index).write_volatile(word) };
    }

    /// Marks registers that hold nothing yet as unbound.
    #[inline(always)]
    pub fn clear<const COUNT: usize>(self) {
        // SAFETY: the registers lie in a frame.
        unsafe { self.0.cast().write([Word::UNBOUND; COUNT]) };
    }

    #[inline(always)]
    pub fn copy_to(self, other: Self, count: usize) {
        // Frames are small, and these few tests cost less than the preamble of an unrolled loop.
        for index in 0..6 {
            if index == count {
                return;
            }
            other.set(index, self.get(index));
        }
        (6..count).for_each(|index| other.set(index, self.get(index)));
    }

    /// The registers are live, and stay so while the slice is in use.
    #[inline(always)]
    pub fn values<'a>(self, count: usize) -> &'a [Value] {
        // SAFETY: a `Value` is a transparent word.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), count) }
    }

    /// Releases live registers, last to first.
    #[inline(always)]
    pub fn release(self, count: usize) {
        // SAFETY: live registers own their values.
        unsafe { crate::heap::release_in_order((0..count).rev().map(|index| self.get(index))) };
    }
}

#[repr(C)]
pub(super) struct FrameHeader {
    /// The instruction under way, as of the last call or slow path.
    pub ip: Cell<Ip>,
    pub caller: Cell<Option<Fp>>,
    /// Takes the frame's result, in the caller.
    pub continuation: Cell<Handler>,
    /// Owned, unless a generator holds it.
    pub function: Cell<Word>,
    /// The function keeps it alive, or else the frame object or generator does.
    pub code: Cell<NonNull<Code>>,
    /// Made on demand. A generator keeps its own, and leaves this uninitialised.
    pub object: Field<Option<Ref<Frame>>>,
    /// Initialised only in a generator's frame.
    pub generator: Cell<Word>,
}

/// In place of the instruction, in the frame of a generator that a send has gone straight past.
const IS_HOLLOW: usize = 4;

/// In place of the generator, in the frame of a coroutine that has not needed its object yet.
pub(super) const UNMADE: Word = Word::NONE;

pub(super) const HEADER_WORDS: usize = size_of::<FrameHeader>() / 8;

/// Points to a running frame.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct Fp(NonNull<FrameHeader>);

impl Fp {
    /// The frame whose header comes after these locals.
    #[inline(always)]
    pub(super) fn after(locals: Window, count: usize) -> Self {
        Self(locals.skip(count).0.cast())
    }

    #[inline(always)]
    pub(super) fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline(always)]
    pub(super) fn header<'a>(self) -> &'a FrameHeader {
        // SAFETY: the frame is running.
        unsafe { self.0.as_ref() }
    }

    /// Writes the header of a new frame.
    #[inline(always)]
    pub(super) fn link(self, caller: Option<Self>, continuation: Handler, function: Word, code: &Code) {
        let header = self.0.as_ptr();
        // SAFETY: the caller has checked that the frame fits on the stack.
        unsafe {
            (&raw mut (*header).caller).write(Cell::new(caller));
            (&raw mut (*header).continuation).write(Cell::new(continuation));
            (&raw mut (*header).function).write(Cell::new(function));
            (&raw mut (*header).code).write(Cell::new(code.into()));
            (&raw mut (*header).object).write(Field::default());
        }
    }

    /// Writes as much of a header as is read of a generator's frame before it is `filled`.
    #[inline(always)]
    pub(super) fn link_hollow(self, caller: Self, continuation: Handler, generator: Word, code: &Code) {
        let header = self.0.as_ptr();
        // SAFETY: the caller has checked that the frame fits on the stack. The mark is only ever compared.
        unsafe {
            (&raw mut (*header).ip).cast::<usize>().write(IS_HOLLOW);
            (&raw mut (*header).caller).write(Cell::new(Some(caller)));
            (&raw mut (*header).continuation).write(Cell::new(continuation));
            (&raw mut (*header).code).write(Cell::new(code.into()));
            (&raw mut (*header).generator).write(Cell::new(generator));
        }
    }

    /// For a member of the chain of frames.
    #[inline(always)]
    pub(super) fn is_hollow(self) -> bool {
        self.header().ip.get().0.addr().get() == IS_HOLLOW
    }

    /// Gives a member of the chain its registers and the rest of its header, if it is hollow.
    #[inline(always)]
    pub(super) fn filled(self) -> Self {
        if self.is_hollow() {
            Generator::fill_hollow(self);
        }
        self
    }

    #[inline(always)]
    pub(super) fn window(self, first: Reg) -> Window {
        // SAFETY: the register lies in this frame.
        Window(unsafe { self.0.cast::<Word>().offset(first.0.into()) })
    }

    #[inline(always)]
    pub(super) fn get(self, reg: Reg) -> Word {
        self.window(reg).get(0)
    }

    #[inline(always)]
    pub(super) fn set(self, reg: Reg, word: Word) {
        // SAFETY: the register lies in this frame.
        unsafe { self.window(reg).0.write(word) };
    }

    #[inline(always)]
    pub(super) fn replace(self, reg: Reg, word: Word) -> Word {
        let old = self.get(reg);
        self.set(reg, word);
        old
    }

    #[inline(always)]
    pub(super) fn code<'a>(self) -> &'a Code {
        // SAFETY: see `FrameHeader::code`.
        unsafe { self.header().code.get().as_ref() }
    }

    #[inline(always)]
    pub(super) fn function<'a>(self) -> &'a Function {
        self.header().function.get().payload()
    }

    /// The generator whose frame this is. Nothing asks while a generator function's prologue is running.
    #[inline(always)]
    pub(super) fn generator<'a>(self) -> Option<&'a Generator> {
        self.code().flags.intersects(CodeFlags::RESUMABLE).then(|| self.own_generator())
    }

    /// `generator`, for a frame that is known to have one.
    #[inline(always)]
    pub(super) fn own_generator<'a>(self) -> &'a Generator {
        if self.header().generator.get() == UNMADE {
            super::handlers::delegation::make_coroutine(self);
        }
        self.header().generator.get().payload()
    }

    #[inline(always)]
    pub(super) fn locals(self) -> Window {
        self.window(Reg(-(self.code().executable.locals() as i16)))
    }

    /// Where a frame that overlaps nothing of this one can begin.
    #[inline(always)]
    pub(super) fn top(self) -> Window {
        Window(self.0.cast()).skip(self.code().executable.above_locals())
    }

    /// Makes this the frame that tracebacks, natives and nested calls see. Every slow path starts so.
    #[inline(always)]
    pub(super) fn publish(self, vm: &Vm, ip: Ip) {
        self.header().ip.set(ip);
        vm.thread.frame.set(Some(self));
    }

    /// This frame and its callers.
    pub(super) fn chain(innermost: Option<Self>) -> impl Iterator<Item = Self> {
        std::iter::successors(innermost.map(Self::real), |fp| fp.header().caller.get().map(Self::real))
    }
}

/// A word that the interpreter handles comes from a live register, a constant or a valid cache.
impl Word {
    #[inline(always)]
    pub(super) fn object<'a>(self) -> Option<&'a Header> {
        // SAFETY: the word is live.
        self.is_object().then(|| unsafe { self.header() })
    }

    #[inline(always)]
    pub(super) fn value<'a>(self) -> Borrowed<'a> {
        // SAFETY: the word is live.
        unsafe { self.borrow() }
    }

    /// Takes over the reference of a register that is dead from here on.
    #[inline(always)]
    pub(super) fn owned(self) -> Value {
        // SAFETY: the word is live, and its register owned it.
        unsafe { self.own() }
    }

    #[inline(always)]
    pub(super) fn retained(self) -> Self {
        if let Some(object) = self.object() {
            object.retain();
        }
        self
    }

    /// `retained`, for a word that is known to be an object.
    #[inline(always)]
    pub(super) fn retained_object(self) -> Self {
        // SAFETY: the word is live.
        unsafe { self.header() }.retain();
        self
    }

    /// `dies`, for a word that is known to be an object.
    #[inline(always)]
    pub(super) fn object_dies(self) -> bool {
        // SAFETY: the word is live.
        unsafe { self.header() }.release()
    }

    /// Gives up a reference, and tells whether the object must now be freed.
    #[inline(always)]
    pub(super) fn dies(self) -> bool {
        self.object().is_some_and(Header::release)
    }

    /// The payload of a word that is known to have one of this type.
    #[inline(always)]
    pub(super) fn payload<'a, T>(self) -> &'a T {
        // SAFETY: the word is live, and the caller has checked its type.
        unsafe { &*self.header().at(HEADER_SIZE) }
    }

    #[inline(always)]
    pub(super) fn downcast<'a, T: Payload>(self) -> Option<&'a T> {
        self.object()?.payload()
    }

    /// The payload, if the object has the shape that `T`'s own instances are born with.
    #[inline(always)]
    pub(super) fn exact<'a, T: Payload>(self, vm: &Vm) -> Option<&'a T> {
        let core: Core = const { T::CORE.unwrap() };
        std::ptr::eq(self.object()?.shape(), vm.core_shape(core)).then(|| self.payload())
    }
}
