//! `Context`: a format, and what has been signalled and is trapped. Its arithmetic methods are in `operations`.

use std::cell::Cell;
use std::ops::RangeInclusive;

use keelback_core::prelude::*;

use crate::arithmetic::{Calculator, Format, MAX_EMAX, MAX_PRECISION, Outcome, Rounding, Status, limit_digits};
use crate::decimal::Decimal;
use crate::signals::{self, Signals};
use crate::{Shared, convert, operations};

pub const ROUNDINGS: [(&str, Rounding); 8] = [
    ("ROUND_UP", Rounding::Up),
    ("ROUND_DOWN", Rounding::Down),
    ("ROUND_CEILING", Rounding::Ceiling),
    ("ROUND_FLOOR", Rounding::Floor),
    ("ROUND_HALF_UP", Rounding::HalfUp),
    ("ROUND_HALF_DOWN", Rounding::HalfDown),
    ("ROUND_HALF_EVEN", Rounding::HalfEven),
    ("ROUND_05UP", Rounding::ZeroFiveUp),
];

pub fn rounding_named(vm: &Vm, name: &Value) -> PyResult<Rounding> {
    let found =
        name.downcast::<Str>().and_then(|name| ROUNDINGS.iter().find(|(known, _)| known.as_bytes() == name.as_bytes()));
    found.map(|&(_, rounding)| rounding).ok_or_else(|| {
        vm.type_error(
            "valid values for rounding are:\n  [ROUND_CEILING, ROUND_FLOOR, ROUND_UP, ROUND_DOWN,\n   ROUND_HALF_UP, \
             ROUND_HALF_DOWN, ROUND_HALF_EVEN,\n   ROUND_05UP]",
        )
    })
}

/// The precision, rounding and exponent range of results, the signals that have occurred, and those that raise.
#[class("decimal.Context", subclassable, methods = [methods, operations::on_context])]
#[derive(Clone, Trace)]
pub struct Context {
    pub format: Cell<Format>,
    pub capitals: Cell<bool>,
    pub flags: Signals,
    pub traps: Signals,
}

/// New values for the attributes in `Context::SETTINGS`.
pub type Settings<'a> = [Option<&'a Value>; 8];

fn within(vm: &Vm, value: &Value, range: RangeInclusive<i64>, complaint: &str) -> PyResult<i64> {
    value.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
    Some(vm.to_i64(value, "ssize_t")?).filter(|number| range.contains(number)).ok_or_else(|| vm.value_error(complaint))
}

impl Context {
    pub const SETTINGS: [&str; 8] = ["prec", "rounding", "Emin", "Emax", "capitals", "clamp", "flags", "traps"];

    pub fn new(format: Format, traps: Status) -> Self {
        Self { format: format.into(), capitals: true.into(), flags: Signals::default(), traps: traps.into() }
    }

    pub fn apply(&self, vm: &Vm, settings: Settings) -> PyResult<()> {
        let [precision, rounding, emin, emax, capitals, clamp, flags, traps] = settings;
        let mut format = self.format.get();
        if let Some(precision) = precision {
            format.precision = within(vm, precision, 1..=MAX_PRECISION, "valid range for prec is [1, MAX_PREC]")?;
        }
        if let Some(rounding) = rounding {
            format.rounding = rounding_named(vm, rounding)?;
        }
        if let Some(emin) = emin {
            format.emin = within(vm, emin, -MAX_EMAX..=0, "valid range for Emin is [MIN_EMIN, 0]")?;
        }
        if let Some(emax) = emax {
            format.emax = within(vm, emax, 0..=MAX_EMAX, "valid range for Emax is [0, MAX_EMAX]")?;
        }
        if let Some(capitals) = capitals {
            self.capitals.set(within(vm, capitals, 0..=1, "valid values for capitals are 0 or 1")? == 1);
        }
        if let Some(clamp) = clamp {
            format.clamps = within(vm, clamp, 0..=1, "valid values for clamp are 0 or 1")? == 1;
        }
        self.format.set(format);
        for (cell, signals) in [(&self.traps, traps), (&self.flags, flags)] {
            if let Some(signals) = signals {
                cell.set(signals::from_list_or_mapping(vm, signals)?);
            }
        }
        Ok(())
    }

    fn set(&self, vm: &Vm, name: &str, value: &Value) -> PyResult<()> {
        self.apply(vm, Self::SETTINGS.map(|setting| (setting == name).then_some(value)))
    }

    /// Records conditions, and raises if one is trapped.
    #[inline(always)]
    pub fn signal(&self, vm: &Vm, status: Status) -> PyResult<()> {
        self.flags.update(|flags| flags | status);
        let trapped = status & self.traps.get();
        if trapped.is_empty() { Ok(()) } else { Err(signals::raise(vm, trapped)) }
    }

    #[inline(always)]
    pub fn calculate<T>(&self, vm: &Vm, work: impl FnOnce(&mut Calculator) -> Outcome<T>) -> PyResult<T> {
        limit_digits(vm.is_supervised());
        let mut calculator = Calculator::new(self.format.get());
        let result = work(&mut calculator).or_raise(vm)?;
        self.signal(vm, calculator.status).map(|()| result)
    }

    /// What goes before an exponent.
    pub fn marker(&self) -> char {
        if self.capitals.get() { 'E' } else { 'e' }
    }

    fn rounding_name(&self) -> &'static str {
        ROUNDINGS[self.format.get().rounding as usize].0
    }
}

#[methods(Context)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Context>> {
        vm.alloc_as(class, (*Shared::get(vm)?.templates[0]).clone())
    }

    #[init("prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None")]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn init(
        vm: &Vm,
        this: &Context,
        prec: &Value,
        rounding: &Value,
        emin: &Value,
        emax: &Value,
        capitals: &Value,
        clamp: &Value,
        flags: &Value,
        traps: &Value,
    ) -> PyResult<()> {
        this.apply(vm, [prec, rounding, emin, emax, capitals, clamp, flags, traps].map(Value::some))
    }

    #[slot(setattr)]
    fn setattr(vm: &Vm, this: &Ref<Context>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.attribute_error("context attributes cannot be deleted"))?;
        match name.as_bytes() {
            b"flags" => signals::from_mapping(vm, value).map(|status| this.flags.set(status)),
            b"traps" => signals::from_mapping(vm, value).map(|status| this.traps.set(status)),
            _ => vm.generic_set_attr(this.as_value(), name, Some(value)),
        }
    }

    /// The most digits that a result has.
    #[getter]
    fn prec(this: &Context) -> i64 {
        this.format.get().precision
    }

    #[setter]
    fn set_prec(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "prec", value)
    }

    /// One of the ROUND_ constants.
    #[getter]
    fn rounding(vm: &Vm, this: &Context) -> Ref<Str> {
        vm.intern(this.rounding_name())
    }

    #[setter]
    fn set_rounding(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "rounding", value)
    }

    /// The least exponent of the first digit of a normal number.
    #[getter(name = "Emin")]
    fn emin(this: &Context) -> i64 {
        this.format.get().emin
    }

    #[setter(name = "Emin")]
    fn set_emin(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "Emin", value)
    }

    /// The greatest exponent of the first digit of a number.
    #[getter(name = "Emax")]
    fn emax(this: &Context) -> i64 {
        this.format.get().emax
    }

    #[setter(name = "Emax")]
    fn set_emax(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "Emax", value)
    }

    /// 1 if exponents are written with a capital E.
    #[getter]
    fn capitals(this: &Context) -> i64 {
        this.capitals.get().into()
    }

    #[setter]
    fn set_capitals(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "capitals", value)
    }

    /// 1 if exponents stay at or below Etop, as in IEEE 754.
    #[getter]
    fn clamp(this: &Context) -> i64 {
        this.format.get().clamps.into()
    }

    #[setter]
    fn set_clamp(vm: &Vm, this: &Context, value: &Value) -> PyResult<()> {
        this.set(vm, "clamp", value)
    }

    /// The signals that have occurred.
    #[getter]
    fn flags(vm: &Vm, this: &Context) -> PyResult {
        this.flags.view(vm)
    }

    /// The signals that raise.
    #[getter]
    fn traps(vm: &Vm, this: &Context) -> PyResult {
        this.traps.view(vm)
    }

    /// The least exponent of a subnormal number.
    #[method(name = "Etiny")]
    fn etiny(this: &Context) -> i64 {
        this.format.get().etiny()
    }

    /// The greatest exponent of a number with full precision.
    #[method(name = "Etop")]
    fn etop(this: &Context) -> i64 {
        this.format.get().etop()
    }

    /// Forget the signals that have occurred.
    #[method]
    fn clear_flags(this: &Context) {
        this.flags.take();
    }

    /// Let no signal raise.
    #[method]
    fn clear_traps(this: &Context) {
        this.traps.take();
    }

    /// A context like this one.
    #[method]
    #[method(name = "__copy__")]
    fn copy(vm: &Vm, this: &Context) -> Ref<Context> {
        vm.alloc(this.clone())
    }

    /// Like Decimal(), but rounded to this context. Text may have no spaces or underscores.
    #[method("num='0', /")]
    fn create_decimal(vm: &Vm, this: &Context, num: &Value) -> PyResult<Ref<Decimal>> {
        convert::rounded(vm, this, num).map(|number| Decimal::new(vm, number))
    }

    /// Like Decimal.from_float(), but rounded to this context.
    #[method]
    fn create_decimal_from_float(vm: &Vm, this: &Context, f: &Value) -> PyResult<Ref<Decimal>> {
        let exact = convert::from_float(vm, f)?;
        this.calculate(vm, |calculator| calculator.fit(exact)).map(|number| Decimal::new(vm, number))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Context>) -> (Ref<Class>, Ref<Tuple>) {
        let [prec, emin, emax, capitals, clamp] = [prec, emin, emax, capitals, clamp].map(|get| vm.int(get(this)));
        let [flags, traps] = [&this.flags, &this.traps].map(|cell| signals::to_list(vm, cell.get()).into_value(vm));
        let rounding = rounding(vm, this).into();
        (vm.type_of(this.as_value()), vm.tuple([prec, rounding, emin, emax, capitals, clamp, flags, traps]))
    }

    #[slot(repr)]
    fn repr(this: &Context) -> String {
        let [prec, emin, emax, capitals, clamp] = [prec, emin, emax, capitals, clamp].map(|get| get(this));
        let [flags, traps] = [&this.flags, &this.traps].map(|cell| signals::describe(cell.get()));
        format!(
            "Context(prec={prec}, rounding={}, Emin={emin}, Emax={emax}, capitals={capitals}, clamp={clamp}, \
             flags=[{flags}], traps=[{traps}])",
            this.rounding_name()
        )
    }
}
