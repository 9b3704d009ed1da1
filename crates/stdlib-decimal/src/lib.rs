//! `_decimal`. `arithmetic` knows no objects, and the other modules show it to Python.

#![forbid(unsafe_code)]

mod arithmetic;
mod context;
mod convert;
mod current;
mod decimal;
mod format;
mod operations;
mod signals;

use std::cell::OnceCell;

use keelback_builtins::runtime::ContextVar;
use keelback_core::ToException;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use crate::arithmetic::{Format, MAX_EMAX, MAX_PRECISION, Rounding, Status, TooLarge};
use crate::context::{Context, ROUNDINGS};
use crate::decimal::Decimal;
use crate::signals::*;

pub static MODULES: &[&ModuleDef] = &[&module::MODULE];

const IEEE_CONTEXT_MAX_BITS: i64 = 512;

impl ToException for TooLarge {
    fn raise(self, vm: &Vm) -> Raised {
        vm.memory_error()
    }
}

/// What the module makes when it is first imported.
struct Shared {
    current: Ref<ContextVar>,
    /// `DefaultContext`, `BasicContext` and `ExtendedContext`.
    templates: [Ref<Context>; 3],
    signal_dict: Value,
    decimal_tuple: Value,
    rational: Value,
}

impl Shared {
    #[inline]
    fn get(vm: &Vm) -> PyResult<&Self> {
        let known = vm.state::<OnceCell<Self>>();
        known.get().map_or_else(|| Self::new(vm).map(|shared| known.get_or_init(|| shared)), Ok)
    }

    #[cold]
    fn new(vm: &Vm) -> PyResult<Self> {
        let template = |precision, rounding, traps| {
            vm.alloc(Context::new(Format { precision, emin: -999_999, emax: 999_999, rounding, clamps: false }, traps))
        };
        let errors = Status::INVALID | Status::DIVISION_BY_ZERO | Status::OVERFLOW;
        vm.call_method(
            &vm.import_attr("numbers", "Number")?,
            name!(vm, "register"),
            &[vm.class::<Decimal>().to_value()],
        )?;
        let bases = (vm.class::<SignalDictMixin>(), vm.import_attr("collections.abc", "MutableMapping")?);
        let namespace = vm.new_dict();
        namespace.define(vm, "__module__", "abc");
        let signal_dict = ["SignalDict".into_value(vm), bases.into_value(vm), namespace.into()];
        let fields = ["DecimalTuple", "sign digits exponent"].map(|text| text.into_value(vm));
        let decimal_tuple = vm.call(&vm.import_attr("collections", "namedtuple")?, &fields)?;
        vm.set_attr(&decimal_tuple, name!(vm, "__module__"), name!(vm, "decimal").as_value())?;
        Ok(Self {
            current: vm.alloc(ContextVar::new(vm.str("current_context"), None)),
            templates: [
                template(28, Rounding::HalfEven, errors),
                template(9, Rounding::HalfUp, errors | Status::UNDERFLOW | Status::CLAMPED),
                template(9, Rounding::HalfEven, Status::empty()),
            ],
            signal_dict: vm.call(vm.class::<Class>().as_value(), &signal_dict)?,
            decimal_tuple,
            rational: vm.import_attr("numbers", "Rational")?,
        })
    }
}

/// Decimal floating-point arithmetic, for the decimal module.
#[module("_decimal", parts = [current::functions], classes = [
    Decimal, Context, DecimalException, Clamped, Rounded, Inexact, Subnormal, Underflow, Overflow, DivisionByZero,
    FloatOperation, InvalidOperation, ConversionSyntax, DivisionImpossible, DivisionUndefined, InvalidContext
])]
mod module {
    use crate::signals::Clamped;

    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let shared = Shared::get(vm)?;
        for (name, template) in ["DefaultContext", "BasicContext", "ExtendedContext"].iter().zip(&shared.templates) {
            dict.define(vm, name, template);
        }
        ROUNDINGS.iter().for_each(|(name, _)| dict.define(vm, name, vm.intern(*name)));
        dict.define(vm, "DecimalTuple", &shared.decimal_tuple);
        dict.define(vm, "MAX_PREC", MAX_PRECISION);
        dict.define(vm, "MAX_EMAX", MAX_EMAX);
        dict.define(vm, "MIN_EMIN", -MAX_EMAX);
        dict.define(vm, "MIN_ETINY", Format::WIDEST.etiny());
        dict.define(vm, "IEEE_CONTEXT_MAX_BITS", IEEE_CONTEXT_MAX_BITS);
        dict.define(vm, "HAVE_THREADS", true);
        dict.define(vm, "HAVE_CONTEXTVAR", true);
        // The versions of the specification, and of the library whose results these match.
        dict.define(vm, "__version__", "1.70");
        dict.define(vm, "__libmpdec_version__", "4.0.0");
        Ok(())
    }

    /// A context for one of IEEE 754's interchange formats, whose size is a multiple of 32 bits.
    #[function(name = "IEEEContext")]
    fn ieee_context(vm: &Vm, bits: i64) -> PyResult<Ref<Context>> {
        if !(1..=IEEE_CONTEXT_MAX_BITS).contains(&bits) || bits % 32 != 0 {
            let message = format!("argument must be a multiple of 32, with a maximum of {IEEE_CONTEXT_MAX_BITS}");
            return Err(vm.value_error(message));
        }
        let (precision, emax) = (9 * (bits / 32) - 2, 3 << (bits / 16 + 3));
        let format = Format { precision, emin: 1 - emax, emax, rounding: Rounding::HalfEven, clamps: true };
        Ok(vm.alloc(Context::new(format, Status::empty())))
    }
}
