//! The exceptions that conditions raise, and the mapping through which a context shows its flags and traps.

use std::cell::{Cell, OnceCell};
use std::ops::Deref;

use keelback_builtins::classes::equality;
use keelback_core::native::TypeDef;
use keelback_core::prelude::*;

use crate::Shared;
use crate::arithmetic::Status;

macro_rules! exceptions {
    ($($class:ident $name:literal $bases:tt $doc:tt;)*) => {$(
        #[class($name, base = $bases, subclassable, weakrefs)]
        #[doc = $doc]
        pub struct $class;
    )*};
}

exceptions! {
    DecimalException "decimal.DecimalException" [exc::ArithmeticError] "The base of the signals.";
    Clamped "decimal.Clamped" [DecimalException] "An exponent was changed to fit the context.";
    Rounded "decimal.Rounded" [DecimalException] "Digits were dropped, though they may have been zeros.";
    Inexact "decimal.Inexact" [DecimalException] "Digits other than zero were dropped.";
    Subnormal "decimal.Subnormal" [DecimalException] "A result was below Emin before it was rounded.";
    Underflow "decimal.Underflow" [Inexact, Rounded, Subnormal] "A subnormal result lost digits.";
    Overflow "decimal.Overflow" [Inexact, Rounded] "A result was above Emax after it was rounded.";
    DivisionByZero "decimal.DivisionByZero" [DecimalException, exc::ZeroDivisionError] "The divisor was zero.";
    FloatOperation "decimal.FloatOperation" [DecimalException, exc::TypeError] "A float was mixed with decimals.";
    InvalidOperation "decimal.InvalidOperation" [DecimalException] "An operation has no meaningful result.";
    ConversionSyntax "decimal.ConversionSyntax" [InvalidOperation] "The text is not a number.";
    DivisionImpossible "decimal.DivisionImpossible" [InvalidOperation] "A whole quotient has too many digits.";
    DivisionUndefined "decimal.DivisionUndefined" [InvalidOperation, exc::ZeroDivisionError] "Zero was divided by zero.";
    InvalidContext "decimal.InvalidContext" [InvalidOperation] "The context cannot be used.";
}

type Signal = (Status, fn() -> &'static TypeDef);

/// The gravest first.
static SIGNALS: [Signal; 9] = [
    (Status::INVALID, InvalidOperation::def),
    (Status::FLOAT_OPERATION, FloatOperation::def),
    (Status::DIVISION_BY_ZERO, DivisionByZero::def),
    (Status::OVERFLOW, Overflow::def),
    (Status::UNDERFLOW, Underflow::def),
    (Status::SUBNORMAL, Subnormal::def),
    (Status::INEXACT, Inexact::def),
    (Status::ROUNDED, Rounded::def),
    (Status::CLAMPED, Clamped::def),
];

static INVALID_CONDITIONS: [Signal; 4] = [
    (Status::INVALID_OPERATION, InvalidOperation::def),
    (Status::CONVERSION_SYNTAX, ConversionSyntax::def),
    (Status::DIVISION_IMPOSSIBLE, DivisionImpossible::def),
    (Status::DIVISION_UNDEFINED, DivisionUndefined::def),
];

fn classes(vm: &Vm, signals: &[Signal], status: Status) -> Vec<Value> {
    let present = signals.iter().filter(|(bits, _)| status.intersects(*bits));
    present.map(|(_, def)| vm.class_of_def(def()).to_value()).collect()
}

pub fn to_list(vm: &Vm, status: Status) -> Vec<Value> {
    classes(vm, &SIGNALS, status)
}

/// Raises the gravest signal, with the list of all the conditions.
#[cold]
pub fn raise(vm: &Vm, trapped: Status) -> Raised {
    let conditions = [classes(vm, &INVALID_CONDITIONS, trapped), classes(vm, &SIGNALS[1..], trapped)].concat();
    vm.raise_class(&to_list(vm, trapped)[0], &[conditions.into_value(vm)])
}

/// As a context's `repr` lists them.
pub fn describe(status: Status) -> String {
    let present = [8, 0, 2, 6, 1, 3, 7, 5, 4]
        .map(|index| SIGNALS[index])
        .into_iter()
        .filter(|(bits, _)| status.intersects(*bits));
    present.map(|(_, def)| def().name.trim_start_matches("decimal.")).collect::<Vec<_>>().join(", ")
}

fn no_such_signal(vm: &Vm) -> Raised {
    vm.key_error(
        "valid values for signals are:\n  [InvalidOperation, FloatOperation, DivisionByZero,\n   Overflow, Underflow, \
         Subnormal, Inexact, Rounded,\n   Clamped]",
    )
}

fn bits_of(vm: &Vm, signal: &Value) -> PyResult<Status> {
    let found = SIGNALS.iter().find(|(_, def)| vm.class_of_def(def()).as_value().is(signal));
    found.map(|&(bits, _)| bits).ok_or_else(|| no_such_signal(vm))
}

/// From a mapping with a truth value for every signal.
pub fn from_mapping(vm: &Vm, mapping: &Value) -> PyResult<Status> {
    if let Some(view) = mapping.downcast::<SignalDictMixin>() {
        return view.signals(vm);
    }
    let dict = mapping.downcast::<Dict>().ok_or_else(|| vm.type_error("argument must be a signal dict"))?;
    let invalid = || vm.key_error("invalid signal dict");
    SIGNALS.iter().try_fold(Status::empty(), |status, &(bits, def)| {
        let setting = dict.get(vm, vm.class_of_def(def()).as_value())?.filter(|_| dict.len() == SIGNALS.len());
        Ok(if vm.is_true(&setting.ok_or_else(invalid)?)? { status | bits } else { status })
    })
}

pub fn from_list_or_mapping(vm: &Vm, signals: &Value) -> PyResult<Status> {
    match signals.downcast::<List>() {
        Some(list) => list.iter().map(|signal| bits_of(vm, &signal)).collect(),
        None => from_mapping(vm, signals),
    }
}

/// A context's flags or its traps. They move into a view when one is first asked for, so that there is no cycle.
#[derive(Default, Trace)]
pub struct Signals {
    own: Cell<Status>,
    view: OnceCell<Ref<SignalDictMixin>>,
}

impl Deref for Signals {
    type Target = Cell<Status>;

    #[inline(always)]
    fn deref(&self) -> &Cell<Status> {
        self.view.get().map_or(&self.own, |view| &view.status)
    }
}

impl From<Status> for Signals {
    fn from(status: Status) -> Self {
        Self { own: status.into(), view: OnceCell::new() }
    }
}

impl Clone for Signals {
    fn clone(&self) -> Self {
        self.get().into()
    }
}

impl Signals {
    pub fn view(&self, vm: &Vm) -> PyResult {
        if let Some(view) = self.view.get() {
            return Ok(view.to_value());
        }
        let class = Shared::get(vm)?.signal_dict.downcast().unwrap_or(vm.class::<SignalDictMixin>());
        let view = vm.alloc_as(class, SignalDictMixin { status: self.own.clone(), is_valid: true })?;
        Ok(self.view.get_or_init(|| view).to_value())
    }
}

/// A live view of a context's flags or traps.
#[class("decimal.SignalDictMixin", subclassable, methods = [view])]
#[derive(Trace)]
pub struct SignalDictMixin {
    status: Cell<Status>,
    /// A context made it.
    is_valid: bool,
}

impl SignalDictMixin {
    fn cell(&self, vm: &Vm) -> PyResult<&Cell<Status>> {
        if self.is_valid { Ok(&self.status) } else { Err(vm.value_error("invalid signal dict")) }
    }

    /// With all the bits of each signal that has any.
    fn signals(&self, vm: &Vm) -> PyResult<Status> {
        let status = self.cell(vm)?.get();
        Ok(if status.intersects(Status::INVALID) { status | Status::INVALID } else { status })
    }
}

#[methods(SignalDictMixin)]
mod view {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<SignalDictMixin>> {
        vm.alloc_as(class, SignalDictMixin { status: Cell::default(), is_valid: false })
    }

    /// An ordinary dict with the same items.
    #[method]
    fn copy(vm: &Vm, this: &SignalDictMixin) -> PyResult<Ref<Dict>> {
        let (dict, status) = (vm.new_dict(), this.signals(vm)?);
        for &(bits, def) in &SIGNALS {
            dict.set(vm, vm.class_of_def(def()).as_value(), status.contains(bits).into())?;
        }
        Ok(dict)
    }

    #[slot(len)]
    fn len(vm: &Vm, this: &SignalDictMixin) -> PyResult<usize> {
        this.cell(vm).map(|_| SIGNALS.len())
    }

    #[slot(iter)]
    fn iter(vm: &Vm, this: &SignalDictMixin) -> PyResult {
        this.cell(vm)?;
        vm.iter(vm.tuple_from(to_list(vm, Status::all())).as_value())
    }

    #[slot(getitem)]
    fn getitem(vm: &Vm, this: &SignalDictMixin, signal: &Value) -> PyResult<bool> {
        Ok(this.signals(vm)?.contains(bits_of(vm, signal)?))
    }

    #[slot(setitem)]
    fn setitem(vm: &Vm, this: &SignalDictMixin, signal: &Value, setting: &Value) -> PyResult<()> {
        let (cell, bits, is_on) = (this.cell(vm)?, bits_of(vm, signal)?, vm.is_true(setting)?);
        cell.update(|status| if is_on { status | bits } else { status - bits });
        Ok(())
    }

    #[slot(delitem)]
    fn delitem(vm: &Vm, _this: &SignalDictMixin, _signal: &Value) -> PyResult<()> {
        Err(vm.value_error("signal keys cannot be deleted"))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &SignalDictMixin) -> PyResult<String> {
        let status = this.signals(vm)?;
        let item = |(bits, def): Signal| {
            format!("<class '{}'>:{}", def().name, if status.contains(bits) { "True" } else { "False" })
        };
        Ok(format!("{{{}}}", SIGNALS.map(item).join(", ")))
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &SignalDictMixin, other: &Value, op: CompareOp) -> PyResult {
        let ours = this.signals(vm)?;
        if !other.is_a::<SignalDictMixin>() && !other.is_a::<Dict>() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        match vm.catch::<exc::KeyError, _>(from_mapping(vm, other))? {
            Some(theirs) => equality(op, || Ok(ours == theirs)),
            None => Ok(Value::NOT_IMPLEMENTED),
        }
    }
}
