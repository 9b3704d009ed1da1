//! `Decimal`: its constructors, operators and conversions. What it shares with `Context` is in `operations`.

use std::borrow::Cow;
use std::cell::Cell;

use keelback_core::ops::holds;
use keelback_core::prelude::*;

use crate::arithmetic::{
    Calculator, Format, Kind, Notation, Number, Outcome, Rounding, Small, Status, VAST_EXPONENT, limit_digits,
};
use crate::convert::{self, try_operand};
use crate::current::{current, given_or_current};
use crate::{Shared, operations};

const NO_HASH: i64 = -1;

/// A decimal floating-point number, made exactly from text, an int, a float or a (sign, digits, exponent) tuple.
#[class("decimal.Decimal", subclassable, methods = [methods, operators, operations::on_decimal])]
#[derive(Trace)]
pub struct Decimal {
    #[trace(skip)]
    pub number: Number,
    hash: Cell<i64>,
}

impl From<Number> for Decimal {
    #[inline(always)]
    fn from(number: Number) -> Self {
        Self { number, hash: NO_HASH.into() }
    }
}

impl Decimal {
    #[inline(always)]
    pub fn new(vm: &Vm, number: Number) -> Ref<Self> {
        vm.alloc(Self::from(number))
    }

    /// Checks that there is room to work on it: for a few copies, or for its digits.
    #[inline(always)]
    pub fn ensure_room(&self, vm: &Vm) -> PyResult<()> {
        vm.ensure_room(7 * self.number.digits() as usize)
    }

    fn finite(&self, vm: &Vm, target: &str) -> PyResult<&Number> {
        self.ensure_room(vm)?;
        limit_digits(vm.is_supervised());
        match self.number.kind {
            Kind::Finite => Ok(&self.number),
            Kind::Infinite => Err(vm.overflow_error(format!("cannot convert Infinity to {target}"))),
            _ => Err(vm.value_error(format!("cannot convert NaN to {target}"))),
        }
    }

    fn to_int(&self, vm: &Vm, rounding: Rounding) -> PyResult<IBig> {
        self.finite(vm, "integer")?.to_integer(rounding).or_raise(vm)
    }
}

impl IntoValue for Number {
    #[inline(always)]
    fn into_value(self, vm: &Vm) -> Value {
        Decimal::new(vm, self).into()
    }
}

#[methods(Decimal)]
mod methods {
    #[new("value='0', context=None")]
    fn new(vm: &Vm, class: &Ref<Class>, value: &Value, context: &Value) -> PyResult<Ref<Decimal>> {
        let context = given_or_current(vm, context)?;
        match value.downcast_exact::<Decimal>() {
            Some(same) if class.is(vm.class::<Decimal>()) => Ok(same.clone()),
            _ => vm.alloc_as(class, convert::exact(vm, &context, value)?.into()),
        }
    }

    /// A subclass is called with the plain decimal.
    fn as_instance(vm: &Vm, class: &Ref<Class>, plain: Value) -> PyResult {
        if class.is(vm.class::<Decimal>()) { Ok(plain) } else { vm.call(class.as_value(), &[plain]) }
    }

    /// The exact value of a float or an int.
    #[classmethod]
    fn from_float(vm: &Vm, class: &Ref<Class>, f: &Value) -> PyResult {
        as_instance(vm, class, convert::from_float(vm, f)?.into_value(vm))
    }

    /// The exact value of a float, an int or a decimal.
    #[classmethod]
    fn from_number(vm: &Vm, class: &Ref<Class>, number: &Value) -> PyResult {
        let plain = match number.as_float() {
            Some(float) => Number::from(float).into_value(vm),
            None if number.is_exactly::<Decimal>() => number.clone(),
            None => convert::operand(vm, number)?.into_owned().into_value(vm),
        };
        as_instance(vm, class, plain)
    }

    /// The sign, digits and exponent, as a named tuple.
    #[method]
    fn as_tuple(vm: &Vm, this: &Decimal) -> PyResult {
        vm.ensure_room(20 * this.number.digits() as usize)?;
        let number = &this.number;
        let exponent = match number.kind {
            Kind::Finite => vm.int(number.exponent),
            Kind::Infinite => name!(vm, "F").to_value(),
            Kind::QuietNan => name!(vm, "n").to_value(),
            Kind::SignallingNan => name!(vm, "N").to_value(),
        };
        let digits = number.coefficient.with_text(|text| {
            let text = if number.is_nan() { text.trim_start_matches('0') } else { text };
            text.bytes().map(|digit| Value::small((digit - b'0').into())).collect()
        });
        let class = Shared::get(vm)?.decimal_tuple.downcast().unwrap_or(vm.class::<Tuple>());
        Ok(vm
            .tuple_as(class, &[Value::small(number.is_negative.into()), vm.tuple_from(digits).into(), exponent])?
            .into())
    }

    /// The numerator and positive denominator, in lowest terms.
    #[method]
    fn as_integer_ratio(vm: &Vm, this: &Decimal) -> PyResult<(IBig, IBig)> {
        this.finite(vm, "integer ratio")?.to_ratio().or_raise(vm)
    }

    /// The exponent of the first digit.
    #[method]
    fn adjusted(this: &Decimal) -> i64 {
        if this.number.is_finite() { this.number.adjusted() } else { 0 }
    }

    /// The number itself.
    #[method]
    #[method(name = "conjugate")]
    #[method(name = "__copy__")]
    fn canonical(this: &Value) -> &Value {
        this
    }

    #[method]
    fn __deepcopy__(this: Value, _memo: &Value) -> Value {
        this
    }

    #[getter]
    fn real(this: &Value) -> &Value {
        this
    }

    #[getter]
    fn imag(_this: &Decimal) -> Number {
        Number::zero(false, 0)
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Decimal>) -> PyResult<(Ref<Class>, (String,))> {
        this.ensure_room(vm)?;
        Ok((vm.type_of(this.as_value()), (str(vm, this)?,)))
    }

    #[method]
    fn __format__(vm: &Vm, this: &Decimal, spec: &Value, locale: Option<&Value>) -> PyResult<Wtf8Buf> {
        this.ensure_room(vm)?;
        let spec = spec.downcast::<Str>().ok_or_else(|| vm.type_error("format arg must be str"))?;
        crate::format::format(vm, &*current(vm)?, &this.number, spec.as_wtf8(), locale.and_then(Value::some))
    }

    #[method]
    fn __round__(vm: &Vm, this: &Decimal, ndigits: Option<&Value>) -> PyResult {
        this.ensure_room(vm)?;
        let Some(places) = ndigits else { return this.to_int(vm, Rounding::HalfEven).map(|whole| vm.big(whole)) };
        places.as_int().ok_or_else(|| vm.type_error("optional arg must be an integer"))?;
        let model = Number::zero(false, -vm.to_i64(places, "ssize_t")?.clamp(-VAST_EXPONENT, VAST_EXPONENT));
        Ok(current(vm)?.calculate(vm, |calculator| calculator.quantize(&this.number, &model))?.into_value(vm))
    }

    #[method]
    fn __ceil__(vm: &Vm, this: &Decimal) -> PyResult<IBig> {
        this.to_int(vm, Rounding::Ceiling)
    }

    #[method]
    fn __floor__(vm: &Vm, this: &Decimal) -> PyResult<IBig> {
        this.to_int(vm, Rounding::Floor)
    }

    #[slot(int)]
    #[method(name = "__trunc__")]
    fn int(vm: &Vm, this: &Decimal) -> PyResult<IBig> {
        this.to_int(vm, Rounding::Down)
    }

    #[slot(float)]
    fn float(vm: &Vm, this: &Decimal) -> PyResult<f64> {
        this.ensure_room(vm)?;
        if this.number.kind == Kind::SignallingNan {
            return Err(vm.value_error("cannot convert signaling NaN to float"));
        }
        Ok(this.number.to_float())
    }

    #[method]
    fn __complex__(vm: &Vm, this: &Decimal) -> PyResult {
        vm.call(vm.class::<keelback_core::objects::Complex>().as_value(), &[vm.float(float(vm, this)?)])
    }

    #[method]
    fn __sizeof__(this: &Ref<Decimal>) -> usize {
        let words = this.number.coefficient.value().as_words();
        this.as_value().block_size() + if words.len() > 2 { size_of_val(words) } else { 0 }
    }

    #[slot(bool)]
    fn is_true(this: &Decimal) -> bool {
        !this.number.is_zero()
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Decimal) -> PyResult<String> {
        this.ensure_room(vm)?;
        let has_exponent = this.number.point(Notation::General).1;
        this.number.to_text(Notation::General, if has_exponent { current(vm)?.marker() } else { 'E' }).or_raise(vm)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Decimal) -> PyResult<String> {
        this.ensure_room(vm)?;
        Ok(["Decimal('", &str(vm, this)?, "')"].concat())
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Ref<Decimal>) -> PyResult<i64> {
        if this.hash.get() == NO_HASH {
            this.hash.set(match this.number.kind {
                Kind::SignallingNan => return Err(vm.type_error("Cannot hash a signaling NaN value")),
                Kind::QuietNan => vm.hash_identity(this.as_value()),
                _ => this.number.hash(),
            });
        }
        Ok(this.hash.get())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Decimal, other: &Value, op: CompareOp) -> PyResult {
        this.ensure_room(vm).and_then(|()| convert::ensure_room(vm, other))?;
        let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
        let (a, b) = match try_operand(other) {
            Some(other) => (Cow::Borrowed(&this.number), other),
            None => match convert::comparable(vm, &this.number, other, is_equality)? {
                Some((a, b)) => (Cow::Owned(a), Cow::Owned(b)),
                None => return Ok(Value::NOT_IMPLEMENTED),
            },
        };
        let order = (!a.is_nan() && !b.is_nan()).then(|| a.compare(&b));
        if order.is_none() && (!is_equality || a.kind == Kind::SignallingNan || b.kind == Kind::SignallingNan) {
            current(vm)?.signal(vm, Status::INVALID_OPERATION)?;
        }
        Ok(holds(op, order).into())
    }
}

#[inline(always)]
fn small_operand(value: &Value) -> Option<Small> {
    value.downcast::<Decimal>().map_or_else(|| value.as_small_int().map(Small::from), |decimal| decimal.number.small())
}

/// The result, if the operands are small and nothing unusual happens.
#[inline(always)]
fn operate_quickly(
    vm: &Vm,
    a: &Value,
    b: &Value,
    operation: impl FnOnce(Small, Small, &Format) -> Option<Small>,
) -> PyResult<Option<Value>> {
    let context = current(vm)?;
    let (format, operands) = (context.format.get(), small_operand(a).zip(small_operand(b)));
    let Some((a, b)) = operands else { return Ok(None) };
    let Some(unrounded) = operation(a, b, &format) else { return Ok(None) };
    let Some((result, status)) = unrounded.fitted(&format) else { return Ok(None) };
    context.signal(vm, status).map(|()| Some(Number::from(result).into_value(vm)))
}

#[inline(never)]
fn operate<T: IntoValue>(
    vm: &Vm,
    a: &Value,
    b: &Value,
    operation: impl FnOnce(&mut Calculator, &Number, &Number) -> Outcome<T>,
) -> PyResult {
    convert::ensure_room(vm, a).and_then(|()| convert::ensure_room(vm, b))?;
    let (Some(a), Some(b)) = (try_operand(a), try_operand(b)) else { return Ok(Value::NOT_IMPLEMENTED) };
    Ok(current(vm)?.calculate(vm, |calculator| operation(calculator, &a, &b))?.into_value(vm))
}

macro_rules! operators {
    ([$($unary_slot:ident $unary:ident),*] [$($binary_slot:ident $binary:ident $(= $quick:expr)?),*]) => {
        #[methods(Decimal)]
        mod operators {
            $(#[slot($unary_slot)]
            fn $unary(vm: &Vm, this: &Decimal) -> PyResult<Number> {
                this.ensure_room(vm)?;
                current(vm)?.calculate(vm, |calculator| calculator.$unary(&this.number))
            })*

            $(#[slot($binary_slot)]
            fn $binary(vm: &Vm, a: &Value, b: &Value) -> PyResult {
                $(if let Some(result) = operate_quickly(vm, a, b, $quick)? {
                    return Ok(result);
                })?
                operate(vm, a, b, Calculator::$binary)
            })*

            #[slot(pow)]
            fn power(vm: &Vm, a: &Value, b: &Value, modulus: &Value) -> PyResult {
                match modulus.some().map(try_operand) {
                    None => operate(vm, a, b, Calculator::power),
                    Some(Some(modulus)) => operate(vm, a, b, |calculator, a, b| calculator.modular_power(a, b, &modulus)),
                    Some(None) => Ok(Value::NOT_IMPLEMENTED),
                }
            }
        }
    };
}

operators! {
    [neg minus, pos plus, abs abs]
    [
        add add = Small::sum,
        sub subtract = |a, b, format| a.sum(b.negated(), format),
        mul multiply = Small::product,
        truediv divide = Small::quotient,
        floordiv divide_int,
        mod_ remainder,
        divmod divmod
    ]
}
