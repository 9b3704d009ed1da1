//! `date`.

use keelback_core::ops::holds;
use keelback_core::prelude::*;

use crate::calendar::{Clock, DAY, Day};
use crate::delta::Delta;
use crate::local::Timestamp;
use crate::zone::Zoned;
use crate::{define_on, hash_of, iso, pickled_state, text};

/// date(year, month, day)
///
/// A day in the Gregorian calendar.
#[class("datetime.date", subclassable, methods = [methods])]
#[derive(Trace)]
pub struct Date {
    #[trace(skip)]
    pub day: Day,
    /// The rest of the payload is for the subclass `datetime`. A plain date is at midnight in no zone.
    pub is_datetime: bool,
    #[trace(skip)]
    pub clock: Clock,
    pub zone: Value,
}

impl Date {
    fn plain(day: Day) -> Self {
        Self { day, is_datetime: false, clock: Clock::default(), zone: Value::NONE }
    }

    #[inline]
    pub fn moment(&self) -> i64 {
        self.day.ordinal() * DAY + self.clock.microseconds()
    }
}

impl IntoValue for Day {
    fn into_value(self, vm: &Vm) -> Value {
        vm.alloc(Date::plain(self)).into()
    }
}

pub fn define_limits(vm: &Vm) {
    let resolution = Delta::small(DAY).into_value(vm);
    define_on::<Date>(
        vm,
        [("min", Day::FIRST.into_value(vm)), ("max", Day::LAST.into_value(vm)), ("resolution", resolution)],
    );
}

#[inline]
pub fn zoned(this: &Ref<Date>) -> Zoned<'_> {
    Zoned { zone: &this.zone, argument: this.as_value() }
}

#[inline]
pub fn valid<T>(vm: &Vm, checked: Result<T, String>) -> PyResult<T> {
    checked.map_err(|complaint| vm.value_error(complaint))
}

pub fn day_fields(day: Day) -> [i32; 3] {
    [day.year, day.month.into(), day.day.into()]
}

/// The first arguments of a constructor, which can be missing only because a pickle passes fewer.
#[inline]
pub fn day_from_arguments(vm: &Vm, year: &Value, month: Option<&Value>, day: Option<i32>) -> PyResult<Day> {
    let missing = |name, place| vm.type_error(format!("function missing required argument '{name}' (pos {place})"));
    let (year, month) = (vm.to_i32(year)?, vm.to_i32(month.ok_or_else(|| missing("month", 2))?)?);
    valid(vm, Day::new(year, month, day.ok_or_else(|| missing("day", 3))?))
}

/// A date of `class`, whose constructor is called if it is a subclass.
#[inline]
fn make(vm: &Vm, class: &Ref<Class>, day: Day) -> PyResult {
    if class.is(vm.class::<Date>()) {
        Ok(day.into_value(vm))
    } else {
        vm.call(class.as_value(), &day_fields(day).map(Value::small))
    }
}

fn as_plain(value: &Value) -> Option<&Ref<Date>> {
    value.downcast::<Date>().filter(|date| !date.is_datetime)
}

fn add_days(vm: &Vm, this: &Ref<Date>, days: i64) -> PyResult {
    let day = Day::from_ordinal(this.day.ordinal() + days).map_err(|_| vm.overflow_error("date value out of range"))?;
    make(vm, &vm.type_of(this.as_value()), day)
}

#[methods(Date)]
mod methods {
    #[new("year, month=?, day=?")]
    fn new(vm: &Vm, class: &Ref<Class>, year: &Value, month: Option<&Value>, day: Option<i32>) -> PyResult<Ref<Date>> {
        let state =
            if month.is_none() { pickled_state::<4>(vm, year, |state| matches!(state[2], 1..=12))? } else { None };
        let day = state.map_or_else(|| day_from_arguments(vm, year, month, day), |state| Ok(Day::from_state(state)))?;
        vm.alloc_as(class, Date::plain(day))
    }

    /// The current local date or datetime.
    #[classmethod]
    fn today(vm: &Vm, class: &Ref<Class>) -> PyResult {
        if class.is(vm.class::<Date>()) {
            return Ok(Timestamp::now().in_local_time(vm)?.0.into_value(vm));
        }
        vm.call_method(class.as_value(), name!(vm, "fromtimestamp"), &[vm.call(&vm.import_attr("time", "time")?, &[])?])
    }

    /// The local date at a POSIX timestamp.
    #[classmethod]
    fn fromtimestamp(vm: &Vm, class: &Ref<Class>, timestamp: &Value) -> PyResult {
        make(vm, class, Timestamp::new(vm, timestamp, f64::floor)?.in_local_time(vm)?.0)
    }

    /// The day with this number, where 1 January of year 1 is day 1.
    #[classmethod]
    fn fromordinal(vm: &Vm, class: &Ref<Class>, ordinal: i32) -> PyResult {
        if ordinal < 1 {
            return Err(vm.value_error("ordinal must be >= 1"));
        }
        make(vm, class, valid(vm, Day::from_ordinal(ordinal.into()))?)
    }

    /// The date that ISO 8601 text stands for.
    #[classmethod]
    fn fromisoformat(vm: &Vm, class: &Ref<Class>, string: &Value) -> PyResult {
        make(vm, class, text::parse(vm, string, |text| iso::parse_day(text.as_bytes()))?)
    }

    /// The inverse of isocalendar().
    #[classmethod("year, week, day")]
    fn fromisocalendar(vm: &Vm, class: &Ref<Class>, year: &Value, week: &Value, day: &Value) -> PyResult {
        let read = |part| {
            i32::try_from(vm.to_saturated(part)?).map_err(|_| vm.value_error("ISO calendar component out of range"))
        };
        make(vm, class, valid(vm, Day::from_iso_week(read(year)?, read(week)?, read(day)?))?)
    }

    /// The date that text in the given format stands for.
    #[classmethod]
    fn strptime(vm: &Vm, class: &Ref<Class>, string: &Ref<Str>, format: &Ref<Str>) -> PyResult {
        text::strptime(vm, "_strptime_datetime_date", class, string, format)
    }

    #[getter]
    fn year(this: &Date) -> i32 {
        this.day.year
    }

    #[getter]
    fn month(this: &Date) -> u8 {
        this.day.month
    }

    #[getter]
    fn day(this: &Date) -> u8 {
        this.day.day
    }

    /// A copy with the given fields changed.
    #[method("year=?, month=?, day=?")]
    #[method("year=?, month=?, day=?", name = "__replace__")]
    fn replace(vm: &Vm, this: &Ref<Date>, year: Option<i32>, month: Option<i32>, day: Option<i32>) -> PyResult {
        let old = day_fields(this.day);
        let day = Day::new(year.unwrap_or(old[0]), month.unwrap_or(old[1]), day.unwrap_or(old[2]));
        make(vm, &vm.type_of(this.as_value()), valid(vm, day)?)
    }

    /// The day's number, where 1 January of year 1 is day 1.
    #[method]
    fn toordinal(this: &Date) -> i64 {
        this.day.ordinal()
    }

    /// The day of the week, from 0 for Monday to 6 for Sunday.
    #[method]
    fn weekday(this: &Date) -> i64 {
        this.day.weekday()
    }

    /// The day of the week, from 1 for Monday to 7 for Sunday.
    #[method]
    fn isoweekday(this: &Date) -> i64 {
        this.day.weekday() + 1
    }

    /// The ISO year, week and weekday, as a named tuple.
    #[method]
    fn isocalendar(vm: &Vm, this: &Date) -> PyResult<Ref<Tuple>> {
        vm.tuple_as(vm.class::<IsoWeek>(), &this.day.iso_week().map(|field| vm.int(field)))
    }

    /// The fields as a time.struct_time.
    #[method]
    fn timetuple(vm: &Vm, this: &Ref<Date>) -> PyResult {
        text::time_tuple(vm, this.day, this.clock, zoned(this).dst(vm)?.map_or(-1, |dst| i64::from(dst != 0)))
    }

    /// The date as YYYY-MM-DD.
    #[method]
    fn isoformat(this: &Date) -> String {
        let mut text = String::with_capacity(10);
        iso::write_day(&mut text, this.day);
        text
    }

    /// Text such as 'Wed Dec  4 20:30:40 2002'.
    #[method]
    fn ctime(this: &Date) -> String {
        let (Day { year, month, day }, Clock { hour, minute, second, .. }) = (this.day, this.clock);
        let weekday = &"MonTueWedThuFriSatSun"[3 * this.day.weekday() as usize..][..3];
        let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * usize::from(month - 1)..][..3];
        format!("{weekday} {month} {day:2} {hour:02}:{minute:02}:{second:02} {year:04}")
    }

    /// Text in the given format, as for time.strftime().
    #[method("format")]
    fn strftime(vm: &Vm, this: &Ref<Date>, format: &Wtf8) -> PyResult {
        let time_tuple = vm.call_method(this.as_value(), name!(vm, "timetuple"), &[])?;
        text::strftime(vm, format, this.day, this.clock, zoned(this), time_tuple)
    }

    #[method]
    fn __format__(vm: &Vm, this: &Value, format_spec: &Ref<Str>) -> PyResult {
        text::format(vm, this, format_spec)
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Value) -> PyResult {
        vm.call_method(this, name!(vm, "isoformat"), &[])
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Date>) -> String {
        let Day { year, month, day } = this.day;
        format!("{}({year}, {month}, {day})", vm.type_name(this.as_value()))
    }

    #[slot(add)]
    fn add(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        let (date, delta) = if left.is_a::<Date>() { (left, right) } else { (right, left) };
        let operands = as_plain(date).zip(delta.downcast::<Delta>());
        operands.map_or(Ok(Value::NOT_IMPLEMENTED), |(date, delta)| add_days(vm, date, delta.days.into()))
    }

    #[slot(sub)]
    fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        match (as_plain(left), as_plain(right), right.downcast::<Delta>()) {
            (Some(a), Some(b), _) => Ok(Delta::small(a.moment() - b.moment()).into_value(vm)),
            (Some(date), _, Some(delta)) => add_days(vm, date, (-delta.days).into()),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    #[slot(compare)]
    fn compare(this: &Value, other: &Value, op: CompareOp) -> Value {
        as_plain(this)
            .zip(as_plain(other))
            .map_or(Value::NOT_IMPLEMENTED, |(a, b)| holds(op, Some(a.day.cmp(&b.day))).into())
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Date) -> i64 {
        hash_of(vm, this.moment())
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Date>) -> (Ref<Class>, (Vec<u8>,)) {
        (vm.type_of(this.as_value()), (this.day.to_state().into(),))
    }
}

/// What isocalendar() gives. It pickles as a plain tuple.
#[class("datetime.IsoCalendarDate", base = Tuple, methods = [iso_week])]
struct IsoWeek;

#[methods(IsoWeek)]
mod iso_week {
    #[new("year, week, weekday")]
    fn new(vm: &Vm, class: &Ref<Class>, year: i32, week: i32, weekday: i32) -> PyResult<Ref<Tuple>> {
        vm.tuple_as(class, &[year, week, weekday].map(Value::small))
    }

    #[getter]
    fn year(this: &Tuple) -> Option<&Value> {
        this.items().first()
    }

    #[getter]
    fn week(this: &Tuple) -> Option<&Value> {
        this.items().get(1)
    }

    #[getter]
    fn weekday(this: &Tuple) -> Option<&Value> {
        this.items().get(2)
    }

    #[slot(repr)]
    fn repr(this: &Tuple) -> String {
        let [year, week, weekday] =
            [year, week, weekday].map(|field| field(this).and_then(Value::as_small_int).unwrap_or(0));
        format!("datetime.IsoCalendarDate(year={year}, week={week}, weekday={weekday})")
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Tuple) -> Value {
        (vm.class::<Tuple>(), (vm.tuple_cloned(this.items()),)).into_value(vm)
    }
}
