//! A class's behaviour: one slot for each special method, holding what the MRO resolves it to.
//!
//! A slot borrows its function from a dict on the MRO, whose write path keeps the slot true.

use std::cell::Cell;
use std::ptr;

use super::{Class, classes};
use crate::objects::{NativeFunction, SlotWrapper};
use crate::value::Word;
use crate::{Args, BinaryOp, CompareOp, Function, PyResult, Ref, Str, Value, Vm};

macro_rules! slots {
    ($($slot:ident $method:literal $c_name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub enum Slot { $($slot),* }

        impl Slot {
            pub const ALL: &[Self] = &[$(Self::$slot),*];

            #[inline]
            pub const fn method(self) -> &'static str {
                const METHODS: &[&str] = &[$($method),*];
                METHODS[self as usize]
            }

            /// The field of CPython's type object that holds this behaviour.
            pub const fn c_name(self) -> &'static str {
                const FIELDS: &[&str] = &[$($c_name),*];
                FIELDS[self as usize]
            }
        }
    };
}

slots! {
    // The first 27 are in the order of `BinaryOp`.
    Add "__add__" "nb_add",
    And "__and__" "nb_and",
    FloorDiv "__floordiv__" "nb_floor_divide",
    LShift "__lshift__" "nb_lshift",
    MatMul "__matmul__" "nb_matrix_multiply",
    Mul "__mul__" "nb_multiply",
    Mod "__mod__" "nb_remainder",
    Or "__or__" "nb_or",
    Pow "__pow__" "nb_power",
    RShift "__rshift__" "nb_rshift",
    Sub "__sub__" "nb_subtract",
    TrueDiv "__truediv__" "nb_true_divide",
    Xor "__xor__" "nb_xor",
    InplaceAdd "__iadd__" "nb_inplace_add",
    InplaceAnd "__iand__" "nb_inplace_and",
    InplaceFloorDiv "__ifloordiv__" "nb_inplace_floor_divide",
    InplaceLShift "__ilshift__" "nb_inplace_lshift",
    InplaceMatMul "__imatmul__" "nb_inplace_matrix_multiply",
    InplaceMul "__imul__" "nb_inplace_multiply",
    InplaceMod "__imod__" "nb_inplace_remainder",
    InplaceOr "__ior__" "nb_inplace_or",
    InplacePow "__ipow__" "nb_inplace_power",
    InplaceRShift "__irshift__" "nb_inplace_rshift",
    InplaceSub "__isub__" "nb_inplace_subtract",
    InplaceTrueDiv "__itruediv__" "nb_inplace_true_divide",
    InplaceXor "__ixor__" "nb_inplace_xor",
    GetItem "__getitem__" "mp_subscript",
    ReflectedAdd "__radd__" "nb_add",
    ReflectedAnd "__rand__" "nb_and",
    ReflectedFloorDiv "__rfloordiv__" "nb_floor_divide",
    ReflectedLShift "__rlshift__" "nb_lshift",
    ReflectedMatMul "__rmatmul__" "nb_matrix_multiply",
    ReflectedMul "__rmul__" "nb_multiply",
    ReflectedMod "__rmod__" "nb_remainder",
    ReflectedOr "__ror__" "nb_or",
    ReflectedPow "__rpow__" "nb_power",
    ReflectedRShift "__rrshift__" "nb_rshift",
    ReflectedSub "__rsub__" "nb_subtract",
    ReflectedTrueDiv "__rtruediv__" "nb_true_divide",
    ReflectedXor "__rxor__" "nb_xor",
    DivMod "__divmod__" "nb_divmod",
    ReflectedDivMod "__rdivmod__" "nb_divmod",
    // In the order of `CompareOp`.
    Lt "__lt__" "tp_richcompare",
    Le "__le__" "tp_richcompare",
    Eq "__eq__" "tp_richcompare",
    Ne "__ne__" "tp_richcompare",
    Gt "__gt__" "tp_richcompare",
    Ge "__ge__" "tp_richcompare",
    Neg "__neg__" "nb_negative",
    Pos "__pos__" "nb_positive",
    Abs "__abs__" "nb_absolute",
    Invert "__invert__" "nb_invert",
    Bool "__bool__" "nb_bool",
    Int "__int__" "nb_int",
    Float "__float__" "nb_float",
    Index "__index__" "nb_index",
    Len "__len__" "mp_length",
    SetItem "__setitem__" "mp_ass_subscript",
    DelItem "__delitem__" "mp_ass_subscript",
    Contains "__contains__" "sq_contains",
    Repr "__repr__" "tp_repr",
    Str "__str__" "tp_str",
    Hash "__hash__" "tp_hash",
    Call "__call__" "tp_call",
    New "__new__" "tp_new",
    Init "__init__" "tp_init",
    Del "__del__" "tp_finalize",
    GetAttribute "__getattribute__" "tp_getattro",
    GetAttr "__getattr__" "tp_getattro",
    SetAttr "__setattr__" "tp_setattro",
    DelAttr "__delattr__" "tp_setattro",
    Get "__get__" "tp_descr_get",
    Set "__set__" "tp_descr_set",
    Delete "__delete__" "tp_descr_set",
    Iter "__iter__" "tp_iter",
    Next "__next__" "tp_iternext",
    Await "__await__" "am_await",
    AsyncIter "__aiter__" "am_aiter",
    AsyncNext "__anext__" "am_anext",
    Buffer "__buffer__" "bf_getbuffer",
    ReleaseBuffer "__release_buffer__" "bf_releasebuffer",
    // Only native sequences have these. They share their names with operators, and are tried after those.
    Concat "__add__" "sq_concat",
    Repeat "__mul__" "sq_repeat",
    ReflectedRepeat "__rmul__" "sq_repeat",
    InplaceConcat "__iadd__" "sq_inplace_concat",
    InplaceRepeat "__imul__" "sq_inplace_repeat",
}

impl Slot {
    /// The slot that `#[slot(name)]` means: a special method's name without its underscores, with a few exceptions.
    pub const fn called(name: &str) -> Self {
        let name = name.as_bytes();
        match name {
            b"compare" => return Self::Lt,
            b"concat" => return Self::Concat,
            b"repeat" => return Self::Repeat,
            b"iconcat" => return Self::InplaceConcat,
            b"irepeat" => return Self::InplaceRepeat,
            _ => {}
        }
        let mut index = 0;
        while index < Self::ALL.len() {
            let (_, method) = Self::ALL[index].method().as_bytes().split_at(2);
            if method.len() == name.len() + 2 && method.split_at(name.len()).0.eq_ignore_ascii_case(name) {
                return Self::ALL[index];
            }
            index += 1;
        }
        panic!("there is no such slot")
    }

    #[inline(always)]
    pub const fn of_operator(op: BinaryOp) -> Self {
        Self::ALL[op as usize]
    }

    #[inline(always)]
    pub const fn of_comparison(op: CompareOp) -> Self {
        Self::ALL[Self::Lt as usize + op as usize]
    }

    pub fn comparison(self) -> Option<CompareOp> {
        CompareOp::from_arg((self as u32).wrapping_sub(Self::Lt as u32))
    }

    /// For an operator's plain slot, the one that the right operand is asked.
    #[inline(always)]
    pub const fn reflected(self) -> Self {
        match self {
            Self::DivMod => Self::ReflectedDivMod,
            _ => Self::ALL[self as usize + Self::ReflectedAdd as usize],
        }
    }

    pub fn is_reflected(self) -> bool {
        (Self::ReflectedAdd as u8..=Self::ReflectedXor as u8).contains(&(self as u8)) || self == Self::ReflectedDivMod
    }

    /// The sequence slot with the same method name.
    fn twin(self) -> Option<Self> {
        Some(match self {
            Self::Add => Self::Concat,
            Self::Mul => Self::Repeat,
            Self::ReflectedMul => Self::ReflectedRepeat,
            Self::InplaceAdd => Self::InplaceConcat,
            Self::InplaceMul => Self::InplaceRepeat,
            _ => return None,
        })
    }

    /// The slots that have a method name to themselves, or come first under it.
    pub(super) fn named() -> &'static [Self] {
        &Self::ALL[..Self::Concat as usize]
    }

    /// The slots that one native function fills.
    pub(super) fn family(self, function: &SlotFn) -> Vec<Self> {
        match (self, function) {
            (Self::Lt, _) => CompareOp::ALL.iter().map(|&op| Self::of_comparison(op)).collect(),
            (Self::Pow, _) | (_, SlotFn::Operator(_)) => vec![self, self.reflected()],
            (Self::Repeat, _) => vec![self, Self::ReflectedRepeat],
            (Self::SetAttr, _) => vec![self, Self::DelAttr],
            _ => vec![self],
        }
    }
}

/// A native's implementation of a slot. After the interpreter, each takes the receiver.
#[derive(Clone, Copy)]
pub enum SlotFn {
    Unary(fn(&Vm, &Value) -> PyResult),
    Binary(fn(&Vm, &Value, &Value) -> PyResult),
    /// Takes the left and the right operand. Either may be the instance.
    Operator(fn(&Vm, &Value, &Value) -> PyResult),
    /// Like `Operator`, with a modulus or `None`.
    Power(fn(&Vm, &Value, &Value, &Value) -> PyResult),
    Compare(fn(&Vm, &Value, &Value, CompareOp) -> PyResult),
    Hash(fn(&Vm, &Value) -> PyResult<i64>),
    Len(fn(&Vm, &Value) -> PyResult<usize>),
    Bool(fn(&Vm, &Value) -> PyResult<bool>),
    /// Gives `None` at the end.
    Next(fn(&Vm, &Value) -> PyResult<Option<Value>>),
    Contains(fn(&Vm, &Value, &Value) -> PyResult<bool>),
    Store(fn(&Vm, &Value, &Value, &Value) -> PyResult<()>),
    Delete(fn(&Vm, &Value, &Value) -> PyResult<()>),
    /// Gives `None` for an absent attribute, so that no exception is made unless one is wanted.
    GetAttribute(fn(&Vm, &Value, &Ref<Str>) -> PyResult<Option<Value>>),
    /// Deletes when given no value.
    SetAttribute(fn(&Vm, &Value, &Ref<Str>, Option<&Value>) -> PyResult<()>),
    /// Takes the descriptor, the instance if there is one, and the owner, which may be `None`.
    Get(fn(&Vm, &Value, Option<&Value>, &Value) -> PyResult),
    /// With its Python parameters. For `__new__`, the receiver is the class.
    Call(fn(&Vm, &Value, Args) -> PyResult, &'static str),
}

/// What a class has in a slot.
pub enum Resolved {
    Absent,
    Native(&'static SlotFn),
    Function(Ref<Function>),
    /// Something else, which is looked up and bound at each use.
    Other,
}

/// A slot's contents in one word: zero, `OTHER`, a `&'static SlotFn`, or a function's address plus one.
#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) struct Packed(usize);

impl Packed {
    const ABSENT: Self = Self(0);
    pub(super) const OTHER: Self = Self(2);

    pub(super) fn of_native(function: &'static SlotFn) -> Self {
        Self(ptr::from_ref(function) as usize)
    }

    #[inline(always)]
    pub fn native(self) -> Option<&'static SlotFn> {
        // SAFETY: an aligned word is null or came from `of_native`.
        if self.0 & 3 == 0 { unsafe { (self.0 as *const SlotFn).as_ref() } } else { None }
    }

    /// The Python function, borrowed.
    #[inline(always)]
    pub fn function(self) -> Option<Word> {
        (self.0 & 1 == 1).then(|| Word(self.0 as u64 - 1))
    }
}

#[derive(Clone)]
pub(super) struct SlotTable([Cell<Packed>; Slot::ALL.len()]);

impl Default for SlotTable {
    fn default() -> Self {
        Self([const { Cell::new(Packed::ABSENT) }; Slot::ALL.len()])
    }
}

impl SlotTable {
    pub fn set(&self, slot: Slot, contents: Packed) {
        self.0[slot as usize].set(contents);
    }

    /// Drops the borrowed functions, for when the dicts that own them may leave the MRO.
    pub fn forget_functions(&self) {
        self.0.iter().filter(|slot| slot.get().function().is_some()).for_each(|slot| slot.set(Packed::OTHER));
    }
}

impl Class {
    #[inline(always)]
    pub(crate) fn packed(&self, slot: Slot) -> Packed {
        self.slots.0[slot as usize].get()
    }

    #[inline(always)]
    pub fn has(&self, slot: Slot) -> bool {
        self.packed(slot) != Packed::ABSENT
    }

    /// Whether both classes resolve a slot to the same native or Python function, or both lack it.
    #[inline(always)]
    pub fn shares_slot(&self, other: &Self, slot: Slot) -> bool {
        self.packed(slot) == other.packed(slot) && self.packed(slot) != Packed::OTHER
    }

    #[inline(always)]
    pub fn native_slot(&self, slot: Slot) -> Option<&'static SlotFn> {
        self.packed(slot).native()
    }

    #[inline(always)]
    pub fn slot(&self, slot: Slot) -> Resolved {
        let packed = self.packed(slot);
        match (packed.native(), packed.function()) {
            (Some(native), _) => Resolved::Native(native),
            // SAFETY: a dict on the MRO keeps the function alive.
            (_, Some(function)) => Resolved::Function(unsafe { Ref::own(function.header().to_value().into_word()) }),
            _ if packed == Packed::OTHER => Resolved::Other,
            _ => Resolved::Absent,
        }
    }

    #[inline(always)]
    pub fn is_data_descriptor(&self) -> bool {
        self.has(Slot::Set) || self.has(Slot::Delete)
    }

    /// Resolves every slot of a new class through its MRO.
    pub fn fill_slots(&self) {
        let vm = self.vm();
        match (self.base(), self.mro()) {
            (Some(base), Some(mro)) if self.only_extends(&base, &mro) => {
                self.slots.0.iter().zip(&base.slots.0).for_each(|(ours, theirs)| ours.set(theirs.get()));
                for (name, value) in self.dict.iter() {
                    if let Some(slot) = name.downcast().and_then(|name| vm.slot_called(name)) {
                        self.resolve_slot(slot, Some(&value));
                    }
                }
                self.promote_concatenation();
            }
            _ => self.refill_slots(),
        }
    }

    /// Like `fill_slots`, but it does not rely on those of the base being true.
    pub fn refill_slots(&self) {
        let (vm, mro) = (self.vm(), self.mro());
        let mut found = [const { None }; Slot::ALL.len()];
        for (name, value) in mro.iter().flat_map(|mro| classes(mro)).flat_map(|class| class.dict().iter()) {
            if let Some(slot) = name.downcast().and_then(|name| vm.slot_called(name)) {
                found[slot as usize].get_or_insert(value);
            }
        }
        Slot::named().iter().for_each(|&slot| self.resolve_slot(slot, found[slot as usize].as_ref()));
    }

    /// Whether the MRO is this class followed by `base`'s.
    pub(super) fn only_extends(&self, base: &Self, mro: &crate::Tuple) -> bool {
        let tail =
            |theirs: Ref<crate::Tuple>| mro.items()[1..].iter().map(Value::id).eq(theirs.items().iter().map(Value::id));
        classes(mro).next().is_some_and(|first| ptr::eq(&**first, self)) && base.mro().is_some_and(tail)
    }

    pub(super) fn refresh_slot(&self, slot: Slot) {
        self.resolve_slot(slot, self.lookup_uncached(self.vm().slot_name(slot)).as_ref());
    }

    pub(super) fn forget_functions_below(&self) {
        self.with_descendants().iter().for_each(|class| class.slots.forget_functions());
    }

    fn resolve_slot(&self, slot: Slot, found: Option<&Value>) {
        let (mut target, mut contents) = (slot, found.map_or(Packed::ABSENT, |_| Packed::OTHER));
        if let Some(wrapper) = found.and_then(Value::downcast::<SlotWrapper>) {
            if wrapper.slot.method() == slot.method() && self.is_subclass(&wrapper.owner) {
                (target, contents) = (wrapper.slot, Packed::of_native(wrapper.function));
            }
        } else if slot == Slot::New {
            let native =
                found.and_then(Value::downcast::<NativeFunction>).filter(|f| ptr::eq(f.def, &super::wrapper::NEW));
            if let Some(owner) = native.and_then(|native| native.receiver.downcast::<Self>()) {
                // As in CPython, naming another class's native `__new__` cannot change how instances are made.
                let inherited = self.base().filter(|base| base.native_slot(slot).is_some() && !self.is_subclass(owner));
                contents = inherited.as_ref().unwrap_or(owner).packed(slot);
            }
            if self.base().is_some_and(|base| !base.has(slot)) && contents.native().is_some() {
                contents = Packed::ABSENT;
            }
        } else if let Some(function) = found.filter(|found| found.is_a::<Function>()) {
            contents = Packed(function.id() + 1);
        }
        [Some(slot), slot.twin()].into_iter().flatten().for_each(|slot| self.slots.set(slot, Packed::ABSENT));
        self.slots.set(target, contents);
        self.promote_concatenation();
    }

    /// As in CPython, the `+=` that a Python class inherits from a native sequence comes before any `__add__`.
    fn promote_concatenation(&self) {
        if self.has(Slot::InplaceConcat) {
            self.slots.set(Slot::InplaceAdd, self.packed(Slot::InplaceConcat));
        }
    }
}

impl Vm {
    #[inline]
    pub fn slot_name(&self, slot: Slot) -> &Ref<Str> {
        let names = self.slot_names.get_or_init(|| {
            let names: Box<[_]> = Slot::ALL.iter().map(|slot| self.intern(slot.method())).collect();
            Slot::named().iter().for_each(|&slot| names[slot as usize].mark_as_name_of(slot));
            names
        });
        &names[slot as usize]
    }

    /// The slot that a special method fills.
    #[inline]
    pub fn slot_called(&self, name: &Ref<Str>) -> Option<Slot> {
        if name.is_interned() { name.slot() } else { self.find_interned(name)?.slot() }
    }
}
