//! Python's values as decimal numbers.

use std::borrow::Cow;

use keelback_core::objects::{Complex, Integer};
use keelback_core::prelude::*;
use keelback_text::unicode::number_to_ascii;

use crate::Shared;
use crate::arithmetic::{Calculator, Coefficient, Format, Kind, Number, Status, VAST_EXPONENT};
use crate::context::Context;
use crate::current::current;
use crate::decimal::Decimal;

/// A decimal or an int, which are all that arithmetic takes.
#[inline(always)]
pub fn try_operand(value: &Value) -> Option<Cow<'_, Number>> {
    if let Some(decimal) = value.downcast::<Decimal>() {
        return Some(Cow::Borrowed(&decimal.number));
    }
    Some(Cow::Owned(match value.as_int()? {
        Integer::Small(number) => number.into(),
        Integer::Big(number) => number.into(),
    }))
}

#[cold]
pub fn unsupported(vm: &Vm, value: &Value) -> Raised {
    vm.type_error(format!("conversion from {} to Decimal is not supported", vm.type_name(value)))
}

/// Checks that there is room to work on a decimal, or on what `value` would be as one.
#[inline]
pub fn ensure_room(vm: &Vm, value: &Value) -> PyResult<()> {
    value.downcast::<Decimal>().map_or_else(|| vm.ensure_copies(16, value), |decimal| decimal.ensure_room(vm))
}

#[inline]
pub fn operand<'a>(vm: &Vm, value: &'a Value) -> PyResult<Cow<'a, Number>> {
    ensure_room(vm, value)?;
    try_operand(value).ok_or_else(|| unsupported(vm, value))
}

pub fn from_float(vm: &Vm, value: &Value) -> PyResult<Number> {
    ensure_room(vm, value)?;
    let whole = || value.as_int().and_then(|_| try_operand(value)).map(Cow::into_owned);
    value.as_float().map(Number::from).or_else(whole).ok_or_else(|| vm.type_error("argument must be int or float"))
}

fn from_parts(vm: &Vm, parts: &[Value]) -> PyResult<Number> {
    let [sign, digits, exponent] = parts else { return Err(vm.value_error("argument must be a sequence of length 3")) };
    let Some(sign @ 0..=1) = sign.as_int().and_then(Integer::small) else {
        return Err(vm.value_error("sign must be an integer with the value 0 or 1"));
    };
    let (kind, exponent) = match exponent.downcast::<Str>().map(|code| code.as_bytes()) {
        Some(b"F") => (Kind::Infinite, 0),
        Some(b"n") => (Kind::QuietNan, 0),
        Some(b"N") => (Kind::SignallingNan, 0),
        Some(_) => return Err(vm.value_error("string argument in the third position must be 'F', 'n' or 'N'")),
        None if exponent.as_int().is_none() => return Err(vm.value_error("exponent must be an integer")),
        None => (Kind::Finite, vm.to_i64(exponent, "ssize_t")?.clamp(-VAST_EXPONENT, VAST_EXPONENT)),
    };
    let ascii =
        |digit: &Value| digit.as_int()?.small().filter(|digit| (0..10).contains(digit)).map(|digit| b'0' + digit as u8);
    let digits = items(digits).and_then(|digits| digits.iter().map(ascii).collect::<Option<Vec<u8>>>());
    let digits = digits.ok_or_else(|| vm.value_error("coefficient must be a tuple of digits"))?;
    let coefficient =
        if kind == Kind::Infinite { Coefficient::ZERO } else { Coefficient::parse(digits.iter().copied()) };
    Ok(Number { coefficient, exponent, is_negative: sign == 1, kind })
}

fn items(sequence: &Value) -> Option<Cow<'_, [Value]>> {
    let tuple = sequence.downcast::<Tuple>().map(|tuple| tuple.items().into());
    tuple.or_else(|| sequence.downcast::<List>().map(|list| list.to_vec().into()))
}

/// Lets pass the spaces and underscores that `Decimal()` allows.
fn parse_leniently(text: &[u8]) -> Option<Number> {
    let is_space = |c| matches!(c, '\t'..='\r' | '\x1c'..=' ');
    Number::parse(str::from_utf8(text).ok()?.trim_matches(is_space).replace('_', "").as_bytes())
}

/// What any constructor makes of a value, or `None` for text that is no number.
#[inline]
fn unrounded(vm: &Vm, context: &Context, value: &Value, is_lenient: bool) -> PyResult<Option<Number>> {
    ensure_room(vm, value)?;
    if let Some(text) = value.downcast::<Str>() {
        let text = number_to_ascii(text.as_wtf8());
        Ok(Number::parse(&text).or_else(|| is_lenient.then(|| parse_leniently(&text))?))
    } else if let Some(number) = try_operand(value) {
        Ok(Some(number.into_owned()))
    } else if let Some(number) = value.as_float() {
        context.signal(vm, Status::FLOAT_OPERATION).map(|()| Some(number.into()))
    } else {
        from_parts(vm, &items(value).ok_or_else(|| unsupported(vm, value))?).map(Some)
    }
}

/// `Decimal(value)`. The context only says what an error does.
#[inline]
pub fn exact(vm: &Vm, context: &Context, value: &Value) -> PyResult<Number> {
    let Some(number) = unrounded(vm, context, value, true)? else {
        return context.calculate(vm, |calculator| calculator.fail(Status::CONVERSION_SYNTAX));
    };
    if number.exponent < Format::WIDEST.etiny() || number.adjusted() > Format::WIDEST.emax {
        return context.calculate(vm, |calculator| calculator.fail(Status::INVALID_OPERATION));
    }
    Ok(number)
}

/// `context.create_decimal(value)`.
pub fn rounded(vm: &Vm, context: &Context, value: &Value) -> PyResult<Number> {
    let number = unrounded(vm, context, value, false)?;
    context.calculate(vm, |calculator: &mut Calculator| {
        let longest = calculator.format.precision - i64::from(calculator.format.clamps);
        match number.filter(|number| !number.is_nan() || number.coefficient.is_zero() || number.digits() <= longest) {
            Some(number) => calculator.fit(number),
            None => calculator.fail(Status::CONVERSION_SYNTAX),
        }
    })
}

/// Two decimals that compare as `number` does with a float, a complex number or a fraction.
pub fn comparable(vm: &Vm, number: &Number, other: &Value, is_equality: bool) -> PyResult<Option<(Number, Number)>> {
    let complex = other.downcast::<Complex>().filter(|complex| is_equality && complex.0.im == 0.0);
    if let Some(float) = other.as_float().or(complex.map(|complex| complex.0.re)) {
        let context = current(vm)?;
        context.flags.update(|flags| flags | Status::FLOAT_OPERATION);
        context.signal(vm, if is_equality { Status::empty() } else { Status::FLOAT_OPERATION })?;
        return Ok(Some((number.clone(), float.into())));
    } else if !vm.is_instance(other, &Shared::get(vm)?.rational)? {
        return Ok(None);
    }
    let part =
        |name| Ok(Number::from(&vm.index(&vm.get_attr(other, name)?)?.as_int().map_or(IBig::ZERO, Integer::to_big)));
    let (numerator, denominator) = (part(name!(vm, "numerator"))?, part(name!(vm, "denominator"))?);
    let coefficient = (number.coefficient.value() * denominator.coefficient.value()).into();
    Ok(Some((Number { coefficient, ..number.clone() }, numerator)))
}
