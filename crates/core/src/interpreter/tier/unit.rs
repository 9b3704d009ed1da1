//! A unit is the machine code behind one gate, with a description of the interpreter's state at each of its sites.
//!
//! Compiled code writes no frames. It keeps each value that a site mentions in a word of its own on the Python stack:
//!
//! ```text
//! root frame | room for inlined frames | values | operands of a call | activation | callee
//! ```

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;
use std::rc::Rc;

use super::operations::Routed;
use super::{Failures, Gate, ShapeRef, Word};
use crate::{Code, Vm};

/// Takes the address of the root frame's header. Gives its result or what it yields, or else zero.
pub type MachineCode = unsafe extern "C" fn(usize) -> Word;

/// Where a value is. Offsets count words from the root frame's header.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Source {
    /// An index into the unit's constants.
    Constant(u32),
    Word(i32),
    Float(i32),
    /// A byte that is zero or one.
    Flag(i32),
    /// An index into the state's removed objects.
    Removed(u32),
}

/// What an object that was never allocated would be, and what its fields are.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Recipe {
    /// The class, the slots, and the attributes. An empty slot is `UNBOUND`.
    Instance(ShapeRef),
    Tuple,
    List,
    /// The items of an instance of a subclass of `tuple`, such as a named tuple.
    Subtuple(ShapeRef),
    /// Pairs of an interned name and a value. The names are constant, and differ.
    Dict,
    /// The class, and the start, stop and step, which are small ints.
    Range,
    /// The next number, the end, and the step.
    RangeIterator,
    /// The sequence, or `None` after the end, and the position.
    ListIterator,
    TupleIterator,
    /// The iterator and the count.
    Enumerate,
    /// The iterators.
    Zip,
    /// The function and the receiver.
    Method,
    /// Start, stop and step.
    Slice,
    /// The contents, or `UNBOUND`.
    Cell,
    /// The code, globals, builtins, defaults and closure. The last two may be `None`.
    Function,
    /// The function and its registers, as it waits after this step. While its frame is running it has only the function.
    Generator(u32),
    /// The first field, unless that stands for the second: `Word::OTHER` does for an object, and any float for a float.
    Either,
}

pub struct Removed {
    pub recipe: Recipe,
    pub fields: Box<[Source]>,
}

/// What a frame's caller does with its result.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Link {
    Call,
    /// The instance waits in the callable's register.
    Init,
    /// The class is calling `__new__`. In the callable's register waits a tuple of the class, the keyword names or `None`,
    /// and the arguments.
    New,
    Getter,
    /// `__getattr__`.
    Fallback,
    Setter,
    GetItem,
    SetItem,
    Operator,
    InplaceOperator,
    ReflectedOperator,
    Comparison,
    Unary,
    Contains,
    Truth,
    TruthByLength,
    /// The caller is calling `len`, whose argument waits in the callable's register.
    Length,
    /// The caller is looping over the iterator on top of its stack.
    Next,
    /// The caller is looping over the generator on top of its stack.
    Step,
    /// The caller is giving a generator to a built-in that folds it. In the callable's register waits a tuple of the
    /// generator, the built-in and what has been gathered so far.
    Fold,
}

#[derive(Clone, Copy)]
pub struct FrameOutline {
    pub code: NonNull<Code>,
    /// The step under way.
    pub step: u32,
    /// How many of the state's slots are this frame's: its function, its locals and its stack.
    pub slots: u32,
    pub link: Link,
}

/// The frames as the interpreter would have them, outermost first. Once the root has ended, the one slot is its result.
pub struct State {
    pub frames: Box<[FrameOutline]>,
    pub slots: Box<[Source]>,
    /// Each comes after its own fields.
    pub removed: Box<[Removed]>,
}

/// What a step does with the result of an operation.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Delivery {
    Push,
    Discard,
    /// The result and the activation's second word.
    Pair,
    /// The items of a tuple, the last lowest.
    Spread,
    /// An item, or `UNBOUND` at the end of the loop.
    Item,
}

/// What the interpreter does once it has the frames.
#[derive(Clone, Copy)]
pub enum Then {
    /// Runs the step.
    Run,
    /// Runs the step, unless the poll before it raised.
    Poll,
    /// Finishes the step's releases and runs their finalisers. Then it runs this step, or the root has ended.
    Release { next: u32 },
    /// Finishes the step with the result of an operation, which has borrowed so many operands. It pops `consumed`.
    Operated { operation: Routed, operands: u16, consumed: u16, delivery: Delivery },
    /// Finishes a call that owned its callable, receiver and so many arguments. `names` is zero without keywords, and
    /// `Word::OTHER` if the arguments are an iterable and a dict to unpack.
    Called { arguments: u16, names: Word },
}

/// The guess that leaving at a site proves wrong.
#[derive(Clone, Copy)]
pub struct Blame {
    pub code: NonNull<Code>,
    pub step: u32,
    pub failure: Failures,
    /// The step's feedback when the guess was made. If that is still all there is, the guess must not be made again.
    pub breadth: u32,
}

/// What every call reads comes first, to share a cache line.
#[repr(C)]
pub struct Site {
    /// How many of the state's frames are inlined.
    pub inlined: i32,
    pub exits: Cell<u32>,
    pub then: Then,
    /// The values that only other objects keep alive, by how many words below the activation they are.
    pub borrowed: Box<[u32]>,
    pub state: Rc<State>,
    /// The values that compiled code holds a reference to, and for `Release` those that the step has yet to let go of,
    /// in order, with whether it holds one.
    pub owned: Box<[Source]>,
    pub dying: Box<[(Source, bool)]>,
    pub blame: Option<Blame>,
    pub unit: Cell<*const Unit>,
}

pub struct Unit {
    pub(super) vm: NonNull<Vm>,
    /// Alive while the unit is valid.
    gate: NonNull<Gate>,
    pub sites: Box<[Site]>,
    pub(super) constants: Box<[Word]>,
    /// In words from the root frame's header.
    pub(super) activation: usize,
    pub(super) is_valid: Cell<bool>,
    pub exits: Cell<u32>,
    /// How often it was left because something looked at its frames.
    pub looks: Cell<u32>,
    /// Whatever keeps the machine code mapped.
    memory: OnceCell<Box<dyn Any>>,
}

impl Unit {
    pub(super) fn new(vm: &Vm, gate: &Gate, sites: Box<[Site]>, constants: Box<[Word]>, activation: usize) -> Rc<Self> {
        let (is_valid, exits, memory) = (Cell::new(true), Cell::new(0), OnceCell::new());
        let unit = Rc::new(Self {
            vm: vm.into(),
            gate: gate.into(),
            sites,
            constants,
            activation,
            is_valid,
            exits,
            looks: Cell::new(0),
            memory,
        });
        unit.sites.iter().for_each(|site| site.unit.set(Rc::as_ptr(&unit)));
        unit
    }

    #[inline(always)]
    pub(super) fn vm<'a>(&self) -> &'a Vm {
        // SAFETY: an interpreter outlives its units, and never moves.
        unsafe { self.vm.as_ref() }
    }

    /// `None` once something that the unit assumes has changed.
    pub fn gate<'a>(&self) -> Option<&'a Gate> {
        // SAFETY: a unit assumes its root's code, which owns the gate.
        if self.is_valid.get() { Some(unsafe { self.gate.as_ref() }) } else { None }
    }

    /// The code that one of its sites blames, unless the unit is no longer valid.
    pub fn blamed_code<'a>(&self, blame: Blame) -> Option<&'a Code> {
        // SAFETY: a unit assumes each code object that it is built from.
        if self.is_valid.get() { Some(unsafe { blame.code.as_ref() }) } else { None }
    }

    /// The code and step at which one of its sites is, unless the unit is no longer valid or the root has ended there.
    pub fn place_of<'a>(&self, site: &Site) -> Option<(&'a Code, u32)> {
        // SAFETY: as in `blamed_code`.
        site.state
            .frames
            .last()
            .filter(|_| self.is_valid.get())
            .map(|frame| (unsafe { frame.code.as_ref() }, frame.step))
    }

    /// Puts the unit behind its gate, unless it has been invalidated meanwhile.
    ///
    /// # Safety
    /// `code` does what the interpreter would, keeps to its sites, and stays mapped while `memory` lives.
    pub unsafe fn install(self: &Rc<Self>, code: MachineCode, memory: Box<dyn Any>) {
        if let Some(gate) = self.gate().filter(|_| self.memory.set(memory).is_ok()) {
            gate.retire_unit();
            gate.open(self.clone(), code);
        }
    }

    /// Keeps the unit from being entered, and gives the interpreter the frames of those who are in it.
    pub(super) fn invalidate(&self) {
        let Some(gate) = self.gate() else { return };
        self.is_valid.set(false);
        if gate.leads_to(self) {
            gate.retire_unit();
        }
        self.vm().for_each_activation(|activation| {
            if std::ptr::eq(activation.unit(), self) {
                activation.rebuild();
            }
        });
    }
}
