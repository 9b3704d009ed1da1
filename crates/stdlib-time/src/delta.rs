//! `timedelta`.

use keelback_core::objects::Integer;
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_numeric::ops::{Abs, BitTest};
use keelback_numeric::{Error, int, small};

use crate::calendar::{Clock, DAY, SECOND};
use crate::iso::{Precision, write_clock};

const MOST_DAYS: i32 = 999_999_999;

/// The difference between two dates or times.
///
/// Every argument is optional, and may be an int or a float of either sign.
#[class("datetime.timedelta", subclassable, methods = [methods])]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Trace)]
pub struct Delta {
    pub days: i32,
    /// Microseconds beyond the days: not negative, and less than a day.
    rest: i64,
}

impl Delta {
    /// Any count of microseconds that fits a word is in range.
    #[inline]
    pub fn small(microseconds: i64) -> Self {
        Self { days: microseconds.div_euclid(DAY) as i32, rest: microseconds.rem_euclid(DAY) }
    }

    #[inline]
    fn new(vm: &Vm, microseconds: i128) -> PyResult<Self> {
        if let Ok(microseconds) = i64::try_from(microseconds) {
            return Ok(Self::small(microseconds));
        }
        let days = i32::try_from(microseconds.div_euclid(DAY.into()));
        match days.map_err(|_| vm.overflow_error("Python int too large to convert to C int"))? {
            days if (-MOST_DAYS..=MOST_DAYS).contains(&days) => {
                Ok(Self { days, rest: microseconds.rem_euclid(DAY.into()) as i64 })
            }
            days => Err(vm.overflow_error(format!("days={days}; must have magnitude <= {MOST_DAYS}"))),
        }
    }

    #[inline]
    pub fn total(self) -> i128 {
        i128::from(self.days) * i128::from(DAY) + i128::from(self.rest)
    }

    pub fn total_seconds(self, vm: &Vm) -> PyResult<f64> {
        let quickly = i64::try_from(self.total()).ok().and_then(|total| small::true_div(total, SECOND));
        quickly.map_or_else(|| int::true_div(&self.big(), &SECOND.into()).or_raise(vm), Ok)
    }

    fn big(self) -> IBig {
        self.total().into()
    }
}

impl IntoValue for Delta {
    #[inline]
    fn into_value(self, vm: &Vm) -> Value {
        vm.alloc(self).into()
    }
}

pub fn define_limits(vm: &Vm) {
    let [min, max, resolution] =
        [(-MOST_DAYS, 0), (MOST_DAYS, DAY - 1), (0, 1)].map(|(days, rest)| Delta { days, rest }.into_value(vm));
    crate::define_on::<Delta>(vm, [("min", min), ("max", max), ("resolution", resolution)]);
}

#[inline]
fn make(vm: &Vm, microseconds: i128) -> PyResult {
    Ok(Delta::new(vm, microseconds)?.into_value(vm))
}

fn saturated(microseconds: &IBig) -> i128 {
    int::to_i128(microseconds).unwrap_or(i128::MAX)
}

fn make_quotient(vm: &Vm, dividend: IBig, divisor: IBig) -> PyResult {
    if divisor.is_zero() {
        return Err(Error::DivisionByZero).or_raise(vm);
    }
    make(vm, saturated(&int::div_nearest(&(dividend * divisor.signum()), &divisor.abs())))
}

/// An `int` or a `float` as a fraction.
fn ratio(vm: &Vm, number: &Value) -> PyResult<Option<(IBig, IBig)>> {
    if number.as_float().is_none() {
        vm.ensure_copies(6, number)?;
        return Ok(number.as_int().map(|whole| (whole.to_big(), IBig::ONE)));
    }
    let ratio = vm.call_method(number, name!(vm, "as_integer_ratio"), &[])?;
    let Some(pair) = ratio.downcast::<Tuple>() else {
        let kind = vm.type_name(&ratio);
        return Err(
            vm.type_error(format!("unexpected return type from as_integer_ratio(): expected tuple, not '{kind}'"))
        );
    };
    let [numerator, denominator] = pair.items() else {
        return Err(vm.value_error("as_integer_ratio() must return a 2-tuple"));
    };
    let whole = |part| keelback_core::native::receiver::<IBig>(vm, part);
    Ok(Some((whole(numerator)?, whole(denominator)?)))
}

#[inline]
fn both(left: &Value, right: &Value) -> Option<(Delta, Delta)> {
    Some((**left.downcast::<Delta>()?, **right.downcast::<Delta>()?))
}

/// Adds up a constructor's arguments. Only what is left of a microsecond is inexact, and that is rounded once.
fn total_of(vm: &Vm, parts: [(&str, Option<&Value>, i64); 7]) -> PyResult<i128> {
    let (mut small, mut big, mut leftover) = (0i128, IBig::ZERO, 0.0);
    for (name, part, unit) in parts {
        let Some(part) = part else { continue };
        vm.ensure_copies(3, part)?;
        match (part.as_int(), part.as_float()) {
            (Some(Integer::Small(count)), _) => small += i128::from(count) * i128::from(unit),
            (Some(Integer::Big(count)), _) => big += count * unit,
            (_, Some(count)) => {
                let fraction = count.fract() * unit as f64;
                big += int::from_float(count).or_raise(vm)? * unit + fraction as i64;
                leftover += fraction.fract();
            }
            _ => {
                let kind = vm.type_name(part);
                return Err(vm.type_error(format!("unsupported type for timedelta {name} component: {kind}")));
            }
        }
    }
    if big.is_zero() && leftover == 0.0 {
        return Ok(small);
    }
    big += small;
    // A tie goes to the even total.
    let odd = f64::from(u8::from(big.bit(0)));
    let is_tie = f64::fract(leftover).abs() == 0.5;
    let carry = if is_tie { (leftover + odd).round_ties_even() - odd } else { leftover.round() };
    Ok(saturated(&(big + carry as i64)))
}

#[methods(Delta)]
mod methods {
    #[new("days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0")]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        days: Option<&Value>,
        seconds: Option<&Value>,
        microseconds: Option<&Value>,
        milliseconds: Option<&Value>,
        minutes: Option<&Value>,
        hours: Option<&Value>,
        weeks: Option<&Value>,
    ) -> PyResult<Ref<Delta>> {
        let parts = [
            ("microseconds", microseconds, 1),
            ("milliseconds", milliseconds, 1000),
            ("seconds", seconds, SECOND),
            ("minutes", minutes, 60 * SECOND),
            ("hours", hours, 3600 * SECOND),
            ("days", days, DAY),
            ("weeks", weeks, 7 * DAY),
        ];
        vm.alloc_as(class, Delta::new(vm, total_of(vm, parts)?)?)
    }

    /// The whole days, which carry the sign.
    #[member]
    fn days(this: &Delta) -> i32 {
        this.days
    }

    /// The seconds beyond the days, from 0 to 86399.
    #[member]
    fn seconds(this: &Delta) -> i64 {
        this.rest / SECOND
    }

    /// The microseconds beyond the seconds, from 0 to 999999.
    #[member]
    fn microseconds(this: &Delta) -> i64 {
        this.rest % SECOND
    }

    /// The whole span in seconds.
    #[method]
    fn total_seconds(vm: &Vm, this: &Delta) -> PyResult<f64> {
        this.total_seconds(vm)
    }

    #[slot(add)]
    fn add(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        both(left, right).map_or(Ok(Value::NOT_IMPLEMENTED), |(a, b)| make(vm, a.total() + b.total()))
    }

    #[slot(sub)]
    fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        both(left, right).map_or(Ok(Value::NOT_IMPLEMENTED), |(a, b)| make(vm, a.total() - b.total()))
    }

    #[slot(mul)]
    fn mul(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let (this, factor) = if left.is_a::<Delta>() { (left, right) } else { (right, left) };
        match (this.downcast::<Delta>(), factor.as_small_int()) {
            (Some(this), Some(factor)) => make(vm, this.total().saturating_mul(factor.into())),
            (Some(this), None) if let Some((top, bottom)) = ratio(vm, factor)? => {
                make_quotient(vm, this.big() * top, bottom)
            }
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(truediv)]
    fn truediv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        match (left.downcast::<Delta>(), right.downcast::<Delta>()) {
            (Some(a), Some(b)) => Ok(vm.float(int::true_div(&a.big(), &b.big()).or_raise(vm)?)),
            (Some(a), None) if let Some((top, bottom)) = ratio(vm, right)? => make_quotient(vm, a.big() * bottom, top),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(floordiv)]
    fn floordiv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        match (left.downcast::<Delta>(), right.downcast::<Delta>(), right.as_int()) {
            (Some(a), Some(b), _) => Ok(vm.big(int::floor_div(&a.big(), &b.big()).or_raise(vm)?)),
            (Some(a), _, Some(b)) => make(vm, saturated(&int::floor_div(&a.big(), &b.as_big()).or_raise(vm)?)),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(mod_)]
    fn modulo(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let Some((a, b)) = both(left, right) else { return Ok(Value::NOT_IMPLEMENTED) };
        make(vm, saturated(&int::modulo(&a.big(), &b.big()).or_raise(vm)?))
    }

    #[slot(divmod)]
    fn divmod(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let Some((a, b)) = both(left, right) else { return Ok(Value::NOT_IMPLEMENTED) };
        let (quotient, remainder) = int::div_mod(&a.big(), &b.big()).or_raise(vm)?;
        Ok((quotient, make(vm, saturated(&remainder))?).into_value(vm))
    }

    #[slot(neg)]
    fn neg(vm: &Vm, this: &Delta) -> PyResult {
        make(vm, -this.total())
    }

    #[slot(pos)]
    fn pos(this: &Delta) -> Delta {
        *this
    }

    #[slot(abs)]
    fn abs(vm: &Vm, this: &Delta) -> PyResult {
        make(vm, this.total().abs())
    }

    #[slot(bool)]
    fn is_true(this: &Delta) -> bool {
        this.total() != 0
    }

    #[slot(compare)]
    fn compare(this: &Value, other: &Value, op: CompareOp) -> Value {
        both(this, other).map_or(Value::NOT_IMPLEMENTED, |(a, b)| holds(op, Some(a.cmp(&b))).into())
    }

    fn fields(this: &Delta) -> [i64; 3] {
        [this.days.into(), seconds(this), microseconds(this)]
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Delta) -> PyResult<i64> {
        vm.hash(vm.tuple(fields(this).map(|field| vm.int(field))).as_value())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Delta>) -> String {
        let named = ["days", "seconds", "microseconds"].into_iter().zip(fields(this));
        let shown: Vec<_> =
            named.filter(|(_, count)| *count != 0).map(|(name, count)| format!("{name}={count}")).collect();
        let arguments = if shown.is_empty() { "0".into() } else { shown.join(", ") };
        format!("{}({arguments})", vm.type_name(this.as_value()))
    }

    #[slot(str)]
    fn str(this: &Delta) -> String {
        let (clock, mut time) = (Clock::from_microseconds(this.rest), String::new());
        write_clock(
            &mut time,
            clock,
            if clock.microsecond == 0 { Precision::Seconds } else { Precision::Microseconds },
            ":",
        );
        let time = time.strip_prefix('0').unwrap_or(&time);
        match this.days {
            0 => time.into(),
            days => format!("{days} day{}, {time}", if days.abs() == 1 { "" } else { "s" }),
        }
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Delta>) -> (Ref<Class>, Ref<Tuple>) {
        (vm.type_of(this.as_value()), vm.tuple(fields(this).map(|field| vm.int(field))))
    }
}
