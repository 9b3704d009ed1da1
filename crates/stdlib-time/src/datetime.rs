//! `datetime`, whose payload is that of `date`.

use keelback_core::prelude::*;

use crate::calendar::{Clock, DAY, Day, EPOCH, SECOND};
use crate::date::{Date, day_fields, day_from_arguments, valid, zoned};
use crate::delta::Delta;
use crate::local::{self, Timestamp};
use crate::time::{FOLD_BIT, Time, clock_members, offset_between, ordered, replaced};
use crate::zone::{Zoned, checked_zone, fixed_zone, pickled_zone};
use crate::{call_with_fold, define_on, hash_of, iso, pickled_state, text};

/// datetime(year, month, day, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)
///
/// A date and a time of day, perhaps in a time zone.
#[class("datetime.datetime", base = Date, subclassable, methods = [methods, members])]
pub struct DateTime;

clock_members!(DateTime, Date);

fn state(this: &Date, fold_bit: u8) -> Vec<u8> {
    [&Day { month: this.day.month | fold_bit, ..this.day }.to_state()[..], &this.clock.to_state()].concat()
}

#[inline]
fn payload((day, clock): (Day, Clock), zone: Value) -> Date {
    Date { day, is_datetime: true, clock, zone }
}

#[inline(always)]
fn exact(vm: &Vm, parts: (Day, Clock), zone: Value) -> PyResult<Ref<Date>> {
    // Like CPython, this takes it that a native zone does not lead back to the datetime.
    let is_acyclic = zone.is_none() || !vm.type_of(&zone).is_heap();
    let datetime = vm.alloc_as(vm.class::<DateTime>(), payload(parts, zone))?;
    if is_acyclic {
        vm.untrack(datetime.as_value());
    }
    Ok(datetime)
}

pub fn define_limits(vm: &Vm) -> PyResult<()> {
    let (min, max) =
        (exact(vm, (Day::FIRST, Clock::default()), Value::NONE)?, exact(vm, (Day::LAST, Clock::LAST), Value::NONE)?);
    define_on::<DateTime>(
        vm,
        [("min", min.into()), ("max", max.into()), ("resolution", Delta::small(1).into_value(vm))],
    );
    Ok(())
}

#[inline]
pub fn as_datetime(value: &Value) -> Option<&Ref<Date>> {
    value.downcast::<Date>().filter(|date| date.is_datetime)
}

/// A datetime of `class`, whose constructor is called if it is a subclass.
#[inline(always)]
fn make(vm: &Vm, class: &Ref<Class>, (day, clock): (Day, Clock), zone: Value) -> PyResult {
    if class.is(vm.class::<DateTime>()) {
        return Ok(exact(vm, (day, clock), zone)?.into());
    }
    let fields = day_fields(day).into_iter().chain(clock.fields()).take(7).map(Value::small);
    call_with_fold(vm, class, fields.chain([zone]).collect(), clock.fold)
}

#[inline(always)]
fn parts_after(vm: &Vm, this: &Date, microseconds: i128) -> PyResult<(Day, Clock)> {
    let out_of_range = || vm.overflow_error("date value out of range");
    let Ok(time) = i64::try_from(i128::from(this.clock.microseconds()) + microseconds) else {
        return Err(out_of_range());
    };
    let (days, clock) = match microseconds as i64 {
        whole if whole % DAY == 0 => (whole / DAY, Clock { fold: false, ..this.clock }),
        _ => (time.div_euclid(DAY), Clock::from_microseconds(time.rem_euclid(DAY))),
    };
    match i64::from(this.day.day) + days {
        day @ 1..=28 => Ok((Day { day: day as u8, ..this.day }, clock)),
        _ => Day::from_ordinal(this.day.ordinal() + days).map(|day| (day, clock)).map_err(|_| out_of_range()),
    }
}

#[inline]
pub fn shifted(vm: &Vm, this: &Ref<Date>, microseconds: i128) -> PyResult {
    let parts = parts_after(vm, this, microseconds)?;
    if this.as_value().is_exactly::<DateTime>() {
        return exact(vm, parts, this.zone.clone()).map(Value::from);
    }
    make(vm, &vm.type_of(this.as_value()), parts, this.zone.clone())
}

fn from_utc(vm: &Vm, class: &Ref<Class>, utc: (Day, Clock), zone: &Value) -> PyResult {
    vm.call_method(zone, name!(vm, "fromutc"), &[make(vm, class, utc, zone.clone())?])
}

fn at_timestamp(vm: &Vm, class: &Ref<Class>, timestamp: Timestamp, zone: &Value) -> PyResult {
    match checked_zone(vm, zone)?.some() {
        Some(zone) => from_utc(vm, class, timestamp.in_utc(vm)?, zone),
        None => make(vm, class, timestamp.in_local_time(vm)?, Value::NONE),
    }
}

fn read_timestamp(vm: &Vm, value: &Value) -> PyResult<Timestamp> {
    if value.as_float().is_none() && !vm.has_slot(value, Slot::Index) {
        return Err(vm.type_error(format!("argument must be int or float, not {}", vm.qualified_type_name(value))));
    }
    Timestamp::new(vm, value, f64::round_ties_even)
}

fn warn_of_naive_utc(vm: &Vm, method: &str, replacement: &str) -> PyResult<()> {
    let message = format!(
        "datetime.datetime.{method}() is deprecated and scheduled for removal in a future version. Use timezone-aware \
         objects to represent datetimes in UTC: datetime.datetime.{replacement}."
    );
    vm.warn::<exc::DeprecationWarning>(&message, 1)
}

/// The offset that the zone gives with the fold set as stated.
fn offset_in_fold(vm: &Vm, this: &Ref<Date>, fold: bool) -> PyResult<Option<i64>> {
    if this.clock.fold == fold {
        return zoned(this).offset(vm);
    }
    let other = payload((this.day, Clock { fold, ..this.clock }), this.zone.clone());
    Zoned { zone: &this.zone, argument: vm.alloc_as(&vm.type_of(this.as_value()), other)?.as_value() }.offset(vm)
}

/// A time that is repeated or skipped equals none in another zone, or equal times could not hash alike.
fn depends_on_fold(vm: &Vm, this: &Ref<Date>) -> PyResult<bool> {
    Ok(offset_in_fold(vm, this, false)? != offset_in_fold(vm, this, true)?)
}

#[inline]
fn difference(vm: &Vm, a: &Ref<Date>, b: &Ref<Date>) -> PyResult<Option<i64>> {
    Ok(offset_between(vm, zoned(a), zoned(b))?.map(|ahead| a.moment() - b.moment() - ahead))
}

/// The seconds from ordinal 0 in UTC, taking a naive time as local.
fn local_to_utc(vm: &Vm, this: &Date) -> PyResult<i64> {
    local::to_utc(vm, this.moment().div_euclid(SECOND), this.clock.fold)
}

fn parse(text: &Wtf8) -> Result<(Day, Option<iso::ParsedTime>), iso::Fault> {
    let length = iso::day_length(text.as_bytes());
    let day = iso::parse_day(&text.as_bytes()[..length])?;
    let Some(separator) = text[length..].code_points().next() else { return Ok((day, None)) };
    let time = iso::parse_time(&text.as_bytes()[length + separator.len_wtf8()..])?;
    Ok((if time.next_day { Day::from_ordinal(day.ordinal() + 1)? } else { day }, Some(time)))
}

#[methods(DateTime)]
#[expect(clippy::too_many_arguments, reason = "the signatures are Python's")]
mod methods {
    #[new("year, month=?, day=?, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        year: &Value,
        month: Option<&Value>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: &Value,
        fold: Option<i32>,
    ) -> PyResult<Ref<Date>> {
        if day.is_none()
            && let Some([high, low, marked, day, clock @ ..]) =
                pickled_state::<10>(vm, year, |state| matches!(state[2] & !FOLD_BIT, 1..=12))?
        {
            let parts = (
                Day::from_state([high, low, marked & !FOLD_BIT, day]),
                Clock::from_state(clock, marked & FOLD_BIT != 0),
            );
            return vm.alloc_as(class, payload(parts, pickled_zone(vm, month)?));
        }
        let day = day_from_arguments(vm, year, month, day)?;
        let clock = replaced(vm, Clock::default(), [hour, minute, second, microsecond, fold])?;
        vm.alloc_as(class, payload((day, clock), checked_zone(vm, tzinfo)?))
    }

    /// The current time in a zone, or without one the naive local time.
    #[classmethod("tz=None")]
    fn now(vm: &Vm, class: &Ref<Class>, tz: &Value) -> PyResult {
        at_timestamp(vm, class, Timestamp::now(), tz)
    }

    /// The current time in UTC, but naive. Deprecated.
    #[classmethod]
    fn utcnow(vm: &Vm, class: &Ref<Class>) -> PyResult {
        warn_of_naive_utc(vm, "utcnow", "now(datetime.UTC)")?;
        make(vm, class, Timestamp::now().in_utc(vm)?, Value::NONE)
    }

    /// The time at a POSIX timestamp in a zone, or without one the naive local time.
    #[classmethod("timestamp, tz=None")]
    fn fromtimestamp(vm: &Vm, class: &Ref<Class>, timestamp: &Value, tz: &Value) -> PyResult {
        at_timestamp(vm, class, read_timestamp(vm, timestamp)?, tz)
    }

    /// The time at a POSIX timestamp in UTC, but naive. Deprecated.
    #[classmethod]
    fn utcfromtimestamp(vm: &Vm, class: &Ref<Class>, timestamp: &Value) -> PyResult {
        warn_of_naive_utc(vm, "utcfromtimestamp", "fromtimestamp(timestamp, datetime.UTC)")?;
        make(vm, class, read_timestamp(vm, timestamp)?.in_utc(vm)?, Value::NONE)
    }

    /// A date and a time joined, in the time's zone unless another is given.
    #[classmethod("date, time, tzinfo=?")]
    fn combine(vm: &Vm, class: &Ref<Class>, date: &Date, time: &Time, tzinfo: Option<&Value>) -> PyResult {
        make(vm, class, (date.day, time.clock), checked_zone(vm, tzinfo.unwrap_or(&time.zone))?)
    }

    /// The datetime that ISO 8601 text stands for.
    #[classmethod]
    fn fromisoformat(vm: &Vm, class: &Ref<Class>, string: &Value) -> PyResult {
        match text::parse(vm, string, parse)? {
            (day, Some(time)) => make(vm, class, (day, time.clock), time.zone(vm)?),
            (day, None) => make(vm, class, (day, Clock::default()), Value::NONE),
        }
    }

    /// The datetime that text in the given format stands for.
    #[classmethod]
    fn strptime(vm: &Vm, class: &Ref<Class>, string: &Ref<Str>, format: &Ref<Str>) -> PyResult {
        text::strptime(vm, "_strptime_datetime_datetime", class, string, format)
    }

    /// The date alone.
    #[method]
    fn date(this: &Date) -> Day {
        this.day
    }

    /// The time alone, without the zone.
    #[method]
    fn time(vm: &Vm, this: &Date) -> Ref<Time> {
        vm.alloc(Time { clock: this.clock, zone: Value::NONE })
    }

    /// The time alone, with the zone.
    #[method]
    fn timetz(vm: &Vm, this: &Date) -> Ref<Time> {
        vm.alloc(Time { clock: this.clock, zone: this.zone.clone() })
    }

    /// A copy with the given fields changed.
    #[method("year=?, month=?, day=?, hour=?, minute=?, second=?, microsecond=?, tzinfo=?, *, fold=?")]
    #[method(
        "year=?, month=?, day=?, hour=?, minute=?, second=?, microsecond=?, tzinfo=?, *, fold=?",
        name = "__replace__"
    )]
    fn replace(
        vm: &Vm,
        this: &Ref<Date>,
        year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        fold: Option<i32>,
    ) -> PyResult {
        let old = day_fields(this.day);
        let day = valid(vm, Day::new(year.unwrap_or(old[0]), month.unwrap_or(old[1]), day.unwrap_or(old[2])))?;
        let clock = replaced(vm, this.clock, [hour, minute, second, microsecond, fold])?;
        make(vm, &vm.type_of(this.as_value()), (day, clock), checked_zone(vm, tzinfo.unwrap_or(&this.zone))?)
    }

    /// The same moment in another zone, which is the local one by default.
    #[method("tz=None")]
    fn astimezone(vm: &Vm, this: &Ref<Date>, tz: &Value) -> PyResult {
        if !checked_zone(vm, tz)?.is_none() && this.zone.is(tz) {
            return Ok(this.to_value());
        }
        let offset = match zoned(this).offset(vm)? {
            Some(offset) => offset,
            None => (this.moment().div_euclid(SECOND) - local_to_utc(vm, this)?) * SECOND,
        };
        let zone = if tz.is_none() {
            let (seconds, name) = local::zone_at(vm, (this.moment() - offset).div_euclid(SECOND))?;
            fixed_zone(vm, Delta::small(seconds * SECOND), name)?
        } else {
            tz.clone()
        };
        from_utc(vm, &vm.type_of(this.as_value()), parts_after(vm, this, (-offset).into())?, &zone)
    }

    /// The POSIX timestamp. A naive datetime is taken as local time.
    #[method]
    fn timestamp(vm: &Vm, this: &Ref<Date>) -> PyResult<f64> {
        if this.zone.is_none() {
            return Ok((local_to_utc(vm, this)? - EPOCH) as f64 + f64::from(this.clock.microsecond) / 1e6);
        }
        let offset = zoned(this).offset(vm)?.ok_or_else(|| mixed(vm))?;
        Delta::small(this.moment() - offset - EPOCH * SECOND).total_seconds(vm)
    }

    /// The fields in UTC as a time.struct_time.
    #[method]
    fn utctimetuple(vm: &Vm, this: &Ref<Date>) -> PyResult {
        let (day, clock) = parts_after(vm, this, (-zoned(this).offset(vm)?.unwrap_or(0)).into())?;
        text::time_tuple(vm, day, clock, 0)
    }

    /// The date and the time in ISO 8601 with `sep` between, up to the unit that `timespec` names, such as 'minutes'.
    #[method("sep='T', timespec='auto'")]
    fn isoformat(vm: &Vm, this: &Ref<Date>, sep: &Value, timespec: Option<&str>) -> PyResult<Wtf8Buf> {
        let Some(separator) = sep.downcast::<Str>().filter(|text| text.len() == 1) else {
            let kind = sep
                .downcast::<Str>()
                .map_or_else(|| vm.type_name(sep), |text| format!("a string of length {}", text.len()));
            return Err(vm.type_error(format!("isoformat() argument 1 must be a unicode character, not {kind}")));
        };
        let (mut out, mut part) = (Wtf8Buf::with_capacity(36), String::with_capacity(24));
        iso::write_day(&mut part, this.day);
        out.push_str(&part);
        out.push_wtf8(separator.as_wtf8());
        part.clear();
        text::write_time(vm, &mut part, this.clock, zoned(this), timespec)?;
        out.push_str(&part);
        Ok(out)
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Value) -> PyResult {
        vm.call_method(this, name!(vm, "isoformat"), &[vm.latin1(b' ').to_value()])
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Date>) -> PyResult<String> {
        let (Day { year, month, day }, clock) = (this.day, text::clock_arguments(this.clock));
        let (fold, zone) = (text::fold_argument(this.clock), text::zone_argument(vm, &this.zone)?);
        Ok(format!("{}({year}, {month}, {day}, {clock}{fold}{zone})", vm.type_name(this.as_value())))
    }

    #[slot(add)]
    fn add(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let (this, delta) = if left.is_a::<Date>() { (left, right) } else { (right, left) };
        let operands = as_datetime(this).zip(delta.downcast::<Delta>());
        operands.map_or(Ok(Value::NOT_IMPLEMENTED), |(this, delta)| shifted(vm, this, delta.total()))
    }

    fn mixed(vm: &Vm) -> Raised {
        vm.type_error("can't subtract offset-naive and offset-aware datetimes")
    }

    #[slot(sub)]
    fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        match (as_datetime(left), as_datetime(right), right.downcast::<Delta>()) {
            (Some(a), Some(b), _) => Ok(Delta::small(difference(vm, a, b)?.ok_or_else(|| mixed(vm))?).into_value(vm)),
            (Some(this), _, Some(delta)) => shifted(vm, this, -delta.total()),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<Date>, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = as_datetime(other) else { return Ok(Value::NOT_IMPLEMENTED) };
        if this.zone.is(&other.zone) {
            let order =
                this.day.cmp(&other.day).then_with(|| this.clock.microseconds().cmp(&other.clock.microseconds()));
            return Ok(keelback_core::ops::holds(op, Some(order)).into());
        }
        let difference = difference(vm, this, other)?;
        let seem_equal = difference == Some(0) && matches!(op, CompareOp::Eq | CompareOp::Ne);
        let never_equal = seem_equal && (depends_on_fold(vm, this)? || depends_on_fold(vm, other)?);
        ordered(vm, op, difference.filter(|_| !never_equal), "datetimes")
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Ref<Date>) -> PyResult<i64> {
        Ok(hash_of(vm, this.moment() - offset_in_fold(vm, this, false)?.unwrap_or(0)))
    }
}
