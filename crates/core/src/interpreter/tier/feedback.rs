//! What the probed form saw at each step. It is only a hint, and keeps nothing alive.

use std::cell::{Cell, OnceCell, Ref as Borrow, RefCell};
use std::ptr::{self, NonNull};

use keelback_bytecode::Opcode;
use smallvec::SmallVec;

use super::super::lower::{Flow, Step};
use super::{Gate, GateKind, ShapeRef, Word};
use crate::native::Core;
use crate::objects::{Method, NativeFunction};
use crate::{Class, Code, Dict, Function, List, Str, Value, Vm};

bitflags::bitflags! {
    /// A set of values. The named classes are exact.
    #[derive(Clone, Copy, PartialEq, Default, Debug)]
    pub struct Kinds: u16 {
        const INT = 1;
        const FLOAT = 1 << 1;
        const NONE = 1 << 2;
        const TRUE = 1 << 3;
        const FALSE = 1 << 4;
        const UNBOUND = 1 << 5;
        const OTHER_CONSTANT = 1 << 6;
        const BIG_INT = 1 << 7;
        const ODD_FLOAT = 1 << 8;
        const STR = 1 << 9;
        const LIST = 1 << 10;
        const TUPLE = 1 << 11;
        const DICT = 1 << 12;
        const OTHER_OBJECT = 1 << 13;
    }

    /// The guesses that have gone wrong at a step.
    #[derive(Clone, Copy, PartialEq, Default, Debug)]
    pub struct Failures: u8 {
        const KIND = 1;
        const OVERFLOW = 1 << 1;
        const ODD_FLOAT = 1 << 2;
        const BOUNDS = 1 << 3;
        const BORROW = 1 << 4;
        const HOIST = 1 << 5;
        const UNREACHED = 1 << 6;
        const RAISE = 1 << 7;
    }
}

impl Kinds {
    pub const BOOL: Self = Self::TRUE.union(Self::FALSE);
    pub const NUMBER: Self = Self::INT.union(Self::FLOAT);
    pub const IMMEDIATE: Self = Self::from_bits_retain(Self::BIG_INT.bits() - 1);
    pub const OBJECT: Self = Self::all().difference(Self::IMMEDIATE);
    /// All but the mark of an unbound register.
    pub const VALUE: Self = Self::all().difference(Self::UNBOUND);

    pub fn of(word: Word) -> Self {
        match word {
            _ if word.is_int() => Self::INT,
            _ if word.is_float() => Self::FLOAT,
            Word::NONE => Self::NONE,
            Word::TRUE => Self::TRUE,
            Word::FALSE => Self::FALSE,
            Word::UNBOUND => Self::UNBOUND,
            _ => word.object().map_or(Self::OTHER_CONSTANT, |object| ShapeRef::of(object.shape()).kinds()),
        }
    }

    pub(super) fn of_core(core: Option<Core>) -> Self {
        match core {
            Some(Core::Int) => Self::BIG_INT,
            Some(Core::Float) => Self::ODD_FLOAT,
            Some(Core::Str) => Self::STR,
            Some(Core::List) => Self::LIST,
            Some(Core::Tuple) => Self::TUPLE,
            Some(Core::Dict) => Self::DICT,
            _ => Self::OTHER_OBJECT,
        }
    }
}

/// An object that a step met. The oracle tells whether its class or code is still alive.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Instance { shape: ShapeRef, class: Word },
    Class(Word),
    Function { code: Word },
    BoundFunction { code: Word },
}

/// Operands are numbered from the deepest. A call's are its callable and first arguments, with the receiver among them.
/// After a store's own comes the value that it replaces.
#[derive(Default, Clone)]
pub struct Feedback {
    pub count: u32,
    pub kinds: [Kinds; 4],
    pub failures: Failures,
    pub has_two_ints: bool,
    pub has_negative_index: bool,
    /// An int too long for a leaf to work on.
    pub has_long_int: bool,
    /// A string that is not ASCII.
    pub has_wide_text: bool,
    /// The `append` of a list, bound.
    pub has_called_append: bool,
    /// Sampled or not.
    pub has_raised: bool,
    /// That of the last array that a subscript met, or zero.
    pub typecode: u8,
    /// A bit for each operand that met too many objects to list.
    varied: u8,
    seen: Vec<(u8, Seen, u32)>,
}

const MOST_SEEN: usize = 8;

impl Feedback {
    /// The first objects that an operand met, the commonest first.
    pub fn examples(&self, operand: usize) -> SmallVec<[Seen; MOST_SEEN]> {
        let mut own: SmallVec<[_; MOST_SEEN]> =
            self.seen.iter().filter(|(at, ..)| usize::from(*at) == operand).collect();
        own.sort_by_key(|&&(.., count)| std::cmp::Reverse(count));
        own.into_iter().map(|&(_, seen, _)| seen).collect()
    }

    /// Whether the examples are all that it met.
    pub fn is_complete(&self, operand: usize) -> bool {
        self.varied >> operand & 1 == 0
    }

    /// Grows whenever the step meets something new.
    pub fn breadth(&self) -> u32 {
        let flags = [self.has_two_ints, self.has_negative_index, self.has_long_int, self.has_wide_text]
            .map(u32::from)
            .iter()
            .sum::<u32>()
            + self.varied.count_ones();
        self.kinds.iter().map(|kinds| kinds.bits().count_ones()).sum::<u32>() + self.seen.len() as u32 + flags
    }

    fn note(&mut self, vm: &Vm, operand: usize, word: Word, is_callable: bool) {
        let kinds = Kinds::of(word);
        self.kinds[operand] |= kinds;
        self.has_wide_text |= word.exact::<Str>(vm).is_some_and(|text| !text.is_ascii());
        let Some(object) = word.object().filter(|_| self.varied >> operand & 1 == 0) else { return };
        let code_of =
            |function: Word| function.downcast::<Function>().filter(|_| is_callable).map(Function::current_code);
        let bound = word.exact::<Method>(vm).and_then(|method| code_of(method.function.word()));
        let seen = match (code_of(word), bound) {
            (Some(code), _) => Seen::Function { code: code.word() },
            (_, Some(code)) => Seen::BoundFunction { code: code.word() },
            _ if word.downcast::<Class>().is_some() => Seen::Class(word),
            _ => {
                Seen::Instance { shape: ShapeRef::of(object.shape()), class: object.shape().class().as_value().word() }
            }
        };
        let own = |&(at, ..): &(u8, Seen, u32)| usize::from(at) == operand;
        if let Some((.., count)) = self.seen.iter_mut().find(|entry| own(entry) && entry.1 == seen) {
            *count = count.saturating_add(1);
        } else if self.seen.iter().filter(|entry| own(entry)).count() == MOST_SEEN {
            self.varied |= 1 << operand;
        } else {
            match seen {
                Seen::Function { code } | Seen::BoundFunction { code } => _ = vm.profile_of(code.payload()),
                Seen::Class(class) | Seen::Instance { class, .. } => vm.tier.assumptions.track_class(class.payload()),
            }
            self.seen.reserve_exact(1);
            self.seen.push((operand as u8, seen, 1));
        }
    }
}

/// What is kept for code that is warm, or that warm code calls.
pub struct Profile {
    vm: NonNull<Vm>,
    pub entry: Gate,
    /// Boxed, because instructions point to them.
    #[expect(clippy::vec_box)]
    gates: RefCell<Vec<Box<Gate>>>,
    flow: OnceCell<Flow>,
    feedback: RefCell<Box<[Feedback]>>,
    /// The globals and builtins that it last ran with, which may be gone.
    pub(super) scopes: Cell<Option<[Word; 2]>>,
    /// How many of its frames have been asked for their objects, and how many an exception has ended.
    looks: Cell<u32>,
    escapes: Cell<u32>,
    raises: Cell<u32>,
}

impl Profile {
    fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self.entry.code()).map(Flow::compacted).unwrap_or_default())
    }

    pub fn steps(&self) -> &[Step] {
        &self.flow().steps
    }

    /// Their targets are indices of steps.
    pub fn handlers(&self) -> &[keelback_bytecode::exceptions::Entry] {
        &self.flow().handlers
    }

    /// Whether a count stands for many of the calls that the interpreter has made.
    fn is_common(&self, count: &Cell<u32>, one_in: u32) -> bool {
        count.get() > self.entry.total.get() / one_in + 30
    }

    /// Compiled code would have to rebuild these frames.
    pub fn is_often_looked_at(&self) -> bool {
        self.is_common(&self.looks, 8)
    }

    /// A short function takes many compiled calls to repay one exception.
    pub fn often_raises(&self) -> bool {
        self.is_common(&self.escapes, if self.steps().len() < 40 { 40 } else { 8 })
    }

    fn count(&self, count: &Cell<u32>) {
        count.update(|count| count.saturating_add((!self.entry.is_open() && !self.entry.is_declined.get()).into()));
    }

    pub(in crate::interpreter) fn note_look(&self) {
        self.count(&self.looks);
    }

    /// Finding the step takes long, and after a while it is seldom news.
    fn is_raise_sampled(&self) -> bool {
        self.raises.update(|count| count.wrapping_add(1));
        self.raises.get() < 256 || self.raises.get().is_multiple_of(17)
    }

    /// An exception has come out of the instruction at an offset.
    pub(in crate::interpreter) fn note_raise(&self, offset: u32, is_caught: bool) {
        if !is_caught {
            self.count(&self.escapes);
        }
        if let Ok(mut all) = self.feedback.try_borrow_mut()
            && !all.is_empty()
            && self.is_raise_sampled()
        {
            all[self.steps().partition_point(|step| step.offset < offset)].has_raised = true;
        }
    }

    /// Empty until the code has been sampled.
    pub fn feedback(&self) -> Borrow<'_, [Feedback]> {
        Borrow::map(self.feedback.borrow(), |feedback| &**feedback)
    }

    pub fn note_failure(&self, step: u32, failure: Failures) {
        self.feedback.borrow_mut().get_mut(step as usize).into_iter().for_each(|feedback| feedback.failures |= failure);
    }

    /// The gates of its loops and yields that are warm.
    pub fn inner_gates(&self) -> Vec<&Gate> {
        // SAFETY: a box stays until the profile is dropped.
        self.gates.borrow().iter().map(|gate| unsafe { &*ptr::from_ref(&**gate) }).collect()
    }

    pub(super) fn gate(&self, kind: GateKind, start: u32) -> &Gate {
        let known = || self.inner_gates().into_iter().find(|gate| (gate.kind, gate.start) == (kind, start));
        if kind != GateKind::Call && known().is_none() {
            self.gates.borrow_mut().push(Box::new(Gate::new(self.entry.code(), kind, start)));
        }
        known().unwrap_or(&self.entry)
    }

    pub(super) fn note_scopes(&self, vm: &Vm, function: &Function) {
        let scopes = [function.globals.as_value(), &function.builtins];
        if self.scopes.get() != Some(scopes.map(Value::word)) {
            let watch =
                |scope: &Value| scope.downcast_exact::<Dict>().is_some_and(|dict| vm.tier.assumptions.track_dict(dict));
            self.scopes.set(scopes.into_iter().all(watch).then(|| scopes.map(Value::word)));
        }
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        // SAFETY: an interpreter outlives its objects.
        unsafe { self.vm.as_ref() }.tier.assumptions.forget(self.entry.code().word());
    }
}

impl Code {
    pub fn word(&self) -> Word {
        // SAFETY: code exists only in objects.
        unsafe { crate::object::Header::of(self) }.word()
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.executable.profile.get().map(|profile| &**profile)
    }
}

impl Vm {
    pub fn profile_of<'a>(&self, code: &'a Code) -> &'a Profile {
        code.executable.profile.get_or_init(|| {
            self.tier.assumptions.track(code.word());
            let (entry, flow, scopes) = (Gate::new(code, GateKind::Call, 0), OnceCell::new(), Cell::new(None));
            Box::new(Profile {
                vm: self.into(),
                entry,
                gates: RefCell::default(),
                flow,
                feedback: RefCell::default(),
                scopes,
                looks: Cell::new(0),
                escapes: Cell::new(0),
                raises: Cell::new(0),
            })
        })
    }
}

fn is_append(native: &NativeFunction) -> bool {
    native.receiver.is_exactly::<List>() && native.def.name == "append"
}

/// Notes that a step is about to run on this stack.
pub fn record(vm: &Vm, code: &Code, index: usize, stack: &[Value]) {
    let profile = vm.profile_of(code);
    let (Step { opcode, arg, .. }, mut all) = (profile.steps()[index], profile.feedback.borrow_mut());
    if all.is_empty() {
        *all = vec![Feedback::default(); profile.steps().len()].into();
    }
    let feedback = &mut all[index];
    feedback.count = feedback.count.saturating_add(1);
    let count = match opcode {
        Opcode::Call | Opcode::CallKw => arg as usize + 2,
        Opcode::CallFunctionEx | Opcode::StoreSlice => 4,
        Opcode::StoreSubscr | Opcode::LoadSuperAttr | Opcode::BinarySlice => 3,
        Opcode::BinaryOp | Opcode::CompareOp | Opcode::ContainsOp | Opcode::StoreAttr => 2,
        Opcode::LoadAttr | Opcode::ToBool | Opcode::GetIter | Opcode::ForIter | Opcode::UnpackSequence => 1,
        Opcode::UnaryNegative
        | Opcode::UnaryInvert
        | Opcode::LoadSpecial
        | Opcode::YieldValue
        | Opcode::FormatSimple => 1,
        _ => return,
    };
    let operands = &stack[stack.len() - count..];
    let is_call = matches!(opcode, Opcode::Call | Opcode::CallKw | Opcode::CallFunctionEx);
    for (operand, word) in (0..3).zip(operands.iter().map(Value::word).filter(|&word| word != Word::UNBOUND)) {
        feedback.note(vm, operand, word, is_call && operand == 0);
    }
    feedback.has_called_append |= is_call && operands[0].downcast::<NativeFunction>().is_some_and(|it| is_append(it));
    if let [.., left, right] = operands {
        feedback.has_two_ints |= left.word().is_int() && right.word().is_int();
        feedback.has_long_int |= super::leaves::is_long_int(left) || super::leaves::is_long_int(right);
        feedback.has_negative_index |= right.as_small_int().is_some_and(|index| index < 0);
        if right.word().is_int()
            && matches!(opcode, Opcode::BinaryOp | Opcode::StoreSubscr)
            && Kinds::of(left.word()) == Kinds::OTHER_OBJECT
        {
            feedback.typecode = (vm.hooks.numbers)(left).map_or(0, |numbers| numbers.typecode);
        }
    }
    let replaced = match operands {
        [_, owner] if opcode == Opcode::StoreAttr => {
            code.names.items()[arg as usize].downcast::<Str>().and_then(|name| {
                let slot = vm.shape_of(owner).class().lookup(name);
                let slot = slot.and_then(|slot| Some(slot.downcast::<crate::objects::MemberDescriptor>()?.index));
                slot.map_or_else(|| vm.own_attribute(owner, name), |index| owner.slot(index))
            })
        }
        [_, list, index] if opcode == Opcode::StoreSubscr => list
            .downcast::<List>()
            .zip(index.as_small_int())
            .and_then(|(list, index)| list.get(crate::native::Index(index as isize).within(list.len())?)),
        _ => return,
    };
    feedback.kinds[count] |= replaced.map_or(Kinds::UNBOUND, |replaced| Kinds::of(replaced.word()));
}
