//! Calling a slot as the special method that it stands for.

use super::slots::Packed;
use super::{Class, Resolved, Slot, SlotFn};
use crate::native::NativeDef;
use crate::objects::SlotWrapper;
use crate::{Args, IntoValue, PyResult, Ref, Str, Value, Vm, exc};

/// Every native class's `__new__`, bound to that class.
pub(super) static NEW: NativeDef = NativeDef {
    name: "__new__",
    doc: "Makes an instance. The class's own help gives the arguments.",
    text_signature: "($type, *args, **kwargs)",
    call: checked_new,
};

fn checked_new(vm: &Vm, owner: &Value, args: Args) -> PyResult {
    let owner: &Ref<Class> = crate::native::receiver(vm, owner)?;
    let complain = |rest: String| Err(vm.type_error(format!("{}.__new__{rest}", owner.name())));
    let Some(first) = args.positional().first() else { return complain("(): not enough arguments".into()) };
    let Some(class) = first.downcast::<Class>() else {
        return complain(format!("(X): X is not a type object ({})", vm.type_name(first)));
    };
    if !class.is_subclass(owner) {
        return complain(format!("({0}): {0} is not a subtype of {1}", class.name(), owner.name()));
    }
    let maker = class.maker();
    match owner.native_slot(Slot::New) {
        Some(SlotFn::Call(new, _)) if maker.shares_slot(owner, Slot::New) => new(vm, first, args.skip(1)),
        _ if !maker.has(Slot::New) => Err(vm.type_error(format!("cannot create '{}' instances", class.name()))),
        _ => complain(format!("({}) is not safe, use {}.__new__()", class.name(), maker.name())),
    }
}

impl Ref<Class> {
    /// The nearest base whose `__new__` is not in Python.
    pub(crate) fn maker(&self) -> Self {
        let mut maker = self.clone();
        while let (Resolved::Other, Some(base)) = (maker.slot(Slot::New), maker.base()) {
            maker = base;
        }
        maker
    }
}

impl SlotWrapper {
    /// Calls the wrapped slot on an instance of its owner.
    #[inline]
    pub fn call(&self, vm: &Vm, receiver: &Value, args: Args) -> PyResult {
        match self.function {
            SlotFn::Call(call, _) => call(vm, receiver, args),
            other => other.call(vm, self.slot, receiver, args),
        }
    }
}

impl SlotFn {
    /// How many arguments follow the receiver, at least and at most.
    fn arity(&self, slot: Slot) -> (usize, usize) {
        match self {
            Self::Unary(_) | Self::Hash(_) | Self::Len(_) | Self::Bool(_) | Self::Next(_) => (0, 0),
            Self::Power(_) | Self::Get(_) => (1, 2),
            Self::Store(_) => (2, 2),
            Self::SetAttribute(_) if slot == Slot::SetAttr => (2, 2),
            _ => (1, 1),
        }
    }

    #[inline(always)]
    fn checked_arguments<'a>(&self, vm: &Vm, slot: Slot, args: Args<'a>) -> PyResult<&'a [Value]> {
        let (least, most) = self.arity(slot);
        let fits = !args.has_keywords() && (least..=most).contains(&args.values().len());
        if fits { Ok(args.values()) } else { Err(self.wrong_arguments(vm, slot, args)) }
    }

    #[cold]
    fn wrong_arguments(&self, vm: &Vm, slot: Slot, args: Args) -> crate::Raised {
        let ((least, most), given) = (self.arity(slot), args.values().len());
        vm.type_error(if args.has_keywords() {
            format!("wrapper {}() takes no keyword arguments", slot.method())
        } else if most < 2 {
            format!("expected {most} argument{}, got {given}", if most == 1 { "" } else { "s" })
        } else if least == most {
            format!("{} expected 2 arguments, got {given}", slot.method())
        } else if matches!(self, Self::Power(_)) {
            format!("expected 1 or 2 arguments, got {given}")
        } else {
            let wanted = if given < least { "at least 1 argument" } else { "at most 2 arguments" };
            format!("{} expected {wanted}, got {given}", slot.method())
        })
    }

    pub fn call(&self, vm: &Vm, slot: Slot, this: &Value, args: Args) -> PyResult {
        let values = if matches!(self, Self::Call(..)) { &[] } else { self.checked_arguments(vm, slot, args)? };
        let (first, second) = (values.first().unwrap_or(Value::NONE_REF), values.get(1).unwrap_or(Value::NONE_REF));
        let (left, right) = if slot.is_reflected() { (first, this) } else { (this, first) };
        let done = |()| Value::NONE;
        match *self {
            Self::Call(call, _) => call(vm, this, args),
            Self::Unary(unary) => unary(vm, this),
            Self::Binary(binary) => binary(vm, this, first),
            Self::Operator(operator) => operator(vm, left, right),
            Self::Power(power) => power(vm, left, right, second),
            Self::Compare(compare) => {
                slot.comparison().map_or(Ok(Value::NOT_IMPLEMENTED), |op| compare(vm, this, first, op))
            }
            Self::Hash(hash) => Ok(vm.int(hash(vm, this)?)),
            Self::Len(len) => Ok(len(vm, this)?.into_value(vm)),
            Self::Bool(truth) => truth(vm, this).map(Value::bool),
            Self::Next(next) => next(vm, this)?.ok_or_else(|| vm.raise_with::<exc::StopIteration>(&[])),
            Self::Contains(contains) => contains(vm, this, first).map(Value::bool),
            Self::Store(store) => store(vm, this, first, second).map(done),
            Self::Delete(delete) => delete(vm, this, first).map(done),
            Self::GetAttribute(get) => {
                let name = vm.attribute_name(first)?;
                get(vm, this, name)?.ok_or_else(|| vm.no_attribute(this, name))
            }
            Self::SetAttribute(set) => {
                self.refuse_bypass(vm, slot, this)?;
                set(vm, this, vm.attribute_name(first)?, values.get(1)).map(done)
            }
            Self::Get(_) if first.is_none() && second.is_none() => Err(vm.type_error("__get__(None, None) is invalid")),
            Self::Get(get) => get(vm, this, first.some(), second),
        }
    }

    /// `object.__setattr__` may not step around the rules of a metaclass's own `__setattr__`.
    fn refuse_bypass(&self, vm: &Vm, slot: Slot, this: &Value) -> PyResult<()> {
        let is_ours = |metaclass: Ref<Class>| {
            metaclass.base().is_some() && metaclass.native_slot(slot).is_some_and(|own| std::ptr::eq(own, self))
        };
        if this.is_a::<Class>() && !std::iter::successors(Some(vm.type_of(this)), |class| class.base()).any(is_ours) {
            return Err(vm.type_error(format!("can't apply this {} to {} object", slot.method(), vm.type_name(this))));
        }
        Ok(())
    }
}

impl Vm {
    /// Calls a special method as the interpreter does: found on the class, never on the instance.
    #[inline]
    pub fn call_slot(&self, slot: Slot, this: &Value, args: &[Value]) -> PyResult {
        self.call_slot_with(slot, this, Args::new(args))
    }

    pub fn call_slot_with(&self, slot: Slot, this: &Value, args: Args) -> PyResult {
        match self.shape_of(this).class().slot(slot) {
            Resolved::Function(function) => self.call_function(&function, Some(this), args),
            Resolved::Native(SlotFn::Call(call, _)) => call(self, this, args),
            Resolved::Native(native) => native.call(self, slot, this, args),
            Resolved::Other | Resolved::Absent => match self.lookup_special(this, self.slot_name(slot))? {
                Some(method) => self.call_with(&method, args),
                None => Err(self.attribute_error(slot.method())),
            },
        }
    }

    /// Whether the class sets a special method to `None`, which turns the operation off.
    #[inline]
    pub fn disables(&self, this: &Value, slot: Slot) -> bool {
        let class = self.shape_of(this).class();
        class.packed(slot) == Packed::OTHER && class.lookup(self.slot_name(slot)).is_some_and(|found| found.is_none())
    }

    #[inline]
    pub fn attribute_name<'a>(&self, name: &'a Value) -> PyResult<&'a Ref<Str>> {
        name.downcast()
            .ok_or_else(|| self.type_error(format!("attribute name must be string, not '{}'", self.type_name(name))))
    }
}
