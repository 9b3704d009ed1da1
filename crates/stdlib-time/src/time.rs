//! `time`, and the members and rules that `datetime` shares with it.

use keelback_core::ops::holds;
use keelback_core::prelude::*;

use crate::calendar::Clock;
use crate::date::valid;
use crate::delta::Delta;
use crate::zone::{Zoned, checked_zone, pickled_zone};
use crate::{call_with_fold, define_on, hash_of, iso, pickled_state, text};

/// A pickle's hour or month has this bit set for a fold.
pub const FOLD_BIT: u8 = 0x80;

/// A time of day, perhaps in a time zone.
#[class("datetime.time", subclassable, methods = [methods, members])]
#[derive(Trace)]
pub struct Time {
    #[trace(skip)]
    pub clock: Clock,
    pub zone: Value,
}

pub fn define_limits(vm: &Vm) {
    let [min, max] = [Clock::default(), Clock::LAST].map(|clock| vm.alloc(Time { clock, zone: Value::NONE }).into());
    define_on::<Time>(vm, [("min", min), ("max", max), ("resolution", Delta::small(1).into_value(vm))]);
}

fn zoned(this: &Ref<Time>) -> Zoned<'_> {
    Zoned { zone: &this.zone, argument: Value::NONE_REF }
}

/// A time of `class`, whose constructor is called if it is a subclass.
fn make(vm: &Vm, class: &Ref<Class>, clock: Clock, zone: Value) -> PyResult {
    if class.is(vm.class::<Time>()) {
        return Ok(vm.alloc(Time { clock, zone }).into());
    }
    let fields = clock.fields().map(Value::small).into_iter().take(4);
    call_with_fold(vm, class, fields.chain([zone]).collect(), clock.fold)
}

/// `clock` with the fields that are given changed.
#[inline]
pub fn replaced(vm: &Vm, clock: Clock, changes: [Option<i32>; 5]) -> PyResult<Clock> {
    let old = clock.fields();
    valid(vm, Clock::new(std::array::from_fn(|field| changes[field].unwrap_or(old[field]))))
}

/// How far the first zone is ahead of the second. `None` if just one of them is naive.
#[inline]
pub fn offset_between(vm: &Vm, a: Zoned, b: Zoned) -> PyResult<Option<i64>> {
    if a.zone.is(b.zone) {
        return Ok(Some(0));
    }
    Ok(match (a.offset(vm)?, b.offset(vm)?) {
        (Some(a), Some(b)) => Some(a - b),
        (None, None) => Some(0),
        _ => None,
    })
}

/// The result of comparing, given the difference if there is one.
#[inline]
pub fn ordered(vm: &Vm, op: CompareOp, difference: Option<i64>, kind: &str) -> PyResult {
    if difference.is_none() && !matches!(op, CompareOp::Eq | CompareOp::Ne) {
        return Err(vm.type_error(format!("can't compare offset-naive and offset-aware {kind}")));
    }
    Ok(holds(op, difference.map(|difference| difference.cmp(&0))).into())
}

/// Declares `members`, for a class whose payload has a `clock` and a `zone`. It needs `zoned` and `state`.
macro_rules! clock_members {
    ($class:ident, $payload:ident) => {
        #[methods($class)]
        mod members {
            #[getter]
            fn hour(this: &$payload) -> u8 {
                this.clock.hour
            }

            #[getter]
            fn minute(this: &$payload) -> u8 {
                this.clock.minute
            }

            #[getter]
            fn second(this: &$payload) -> u8 {
                this.clock.second
            }

            #[getter]
            fn microsecond(this: &$payload) -> u32 {
                this.clock.microsecond
            }

            #[getter]
            fn fold(this: &$payload) -> u8 {
                this.clock.fold.into()
            }

            #[getter]
            fn tzinfo(this: &$payload) -> &Value {
                &this.zone
            }

            /// How far the zone is ahead of UTC, or None.
            #[method]
            fn utcoffset(vm: &Vm, this: &Ref<$payload>) -> PyResult<Option<Delta>> {
                Ok(zoned(this).offset(vm)?.map(Delta::small))
            }

            /// How much of the offset is daylight saving, or None.
            #[method]
            fn dst(vm: &Vm, this: &Ref<$payload>) -> PyResult<Option<Delta>> {
                Ok(zoned(this).dst(vm)?.map(Delta::small))
            }

            /// The zone's name, or None.
            #[method]
            fn tzname(vm: &Vm, this: &Ref<$payload>) -> PyResult {
                zoned(this).name(vm)
            }

            #[method]
            fn __reduce_ex__(vm: &Vm, this: &Ref<$payload>, protocol: i32) -> (Ref<Class>, Ref<Tuple>) {
                let bytes = state(this, if this.clock.fold && protocol > 3 { FOLD_BIT } else { 0 }).into_value(vm);
                (
                    vm.type_of(this.as_value()),
                    vm.tuple_from([bytes].into_iter().chain(this.zone.some().cloned()).collect()),
                )
            }

            #[method]
            fn __reduce__(vm: &Vm, this: &Ref<$payload>) -> (Ref<Class>, Ref<Tuple>) {
                __reduce_ex__(vm, this, 2)
            }
        }
    };
}

pub(crate) use clock_members;

clock_members!(Time, Time);

fn state(this: &Time, fold_bit: u8) -> Vec<u8> {
    Clock { hour: this.clock.hour | fold_bit, ..this.clock }.to_state().into()
}

#[methods(Time)]
#[expect(clippy::too_many_arguments, reason = "the signatures are Python's")]
mod methods {
    #[new("hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        hour: &Value,
        minute: Option<&Value>,
        second: i32,
        microsecond: i32,
        tzinfo: &Value,
        fold: i32,
    ) -> PyResult<Ref<Time>> {
        if let Some(mut state) = pickled_state::<6>(vm, hour, |state| state[0] & !FOLD_BIT < 24)? {
            let fold = state[0] & FOLD_BIT != 0;
            state[0] &= !FOLD_BIT;
            return vm.alloc_as(class, Time { clock: Clock::from_state(state, fold), zone: pickled_zone(vm, minute)? });
        }
        let fields = [vm.to_i32(hour)?, minute.map_or(Ok(0), |minute| vm.to_i32(minute))?, second, microsecond, fold];
        vm.alloc_as(class, Time { clock: valid(vm, Clock::new(fields))?, zone: checked_zone(vm, tzinfo)? })
    }

    /// The time that ISO 8601 text stands for.
    #[classmethod]
    fn fromisoformat(vm: &Vm, class: &Ref<Class>, string: &Value) -> PyResult {
        let parsed = text::parse(vm, string, |text| {
            iso::parse_time(text.as_bytes().strip_prefix(b"T").unwrap_or(text.as_bytes()))
        })?;
        make(vm, class, parsed.clock, parsed.zone(vm)?)
    }

    /// The time that text in the given format stands for.
    #[classmethod]
    fn strptime(vm: &Vm, class: &Ref<Class>, string: &Ref<Str>, format: &Ref<Str>) -> PyResult {
        text::strptime(vm, "_strptime_datetime_time", class, string, format)
    }

    /// A copy with the given fields changed.
    #[method("hour=?, minute=?, second=?, microsecond=?, tzinfo=?, *, fold=?")]
    #[method("hour=?, minute=?, second=?, microsecond=?, tzinfo=?, *, fold=?", name = "__replace__")]
    fn replace(
        vm: &Vm,
        this: &Ref<Time>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        fold: Option<i32>,
    ) -> PyResult {
        let clock = replaced(vm, this.clock, [hour, minute, second, microsecond, fold])?;
        make(vm, &vm.type_of(this.as_value()), clock, checked_zone(vm, tzinfo.unwrap_or(&this.zone))?)
    }

    /// The time as HH:MM:SS.ffffff+HH:MM, up to the unit that `timespec` names, such as 'minutes'.
    #[method("timespec='auto'")]
    fn isoformat(vm: &Vm, this: &Ref<Time>, timespec: Option<&str>) -> PyResult<String> {
        let mut text = String::with_capacity(24);
        text::write_time(vm, &mut text, this.clock, zoned(this), timespec).map(|()| text)
    }

    /// Text in the given format, as for time.strftime().
    #[method("format")]
    fn strftime(vm: &Vm, this: &Ref<Time>, format: &Wtf8) -> PyResult {
        let day = crate::calendar::Day { year: 1900, month: 1, day: 1 };
        text::strftime(vm, format, day, this.clock, zoned(this), text::time_tuple(vm, day, this.clock, -1)?)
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
    fn repr(vm: &Vm, this: &Ref<Time>) -> PyResult<String> {
        let (clock, zone) = (text::clock_arguments(this.clock), text::zone_argument(vm, &this.zone)?);
        Ok(format!("{}({clock}{zone}{})", vm.type_name(this.as_value()), text::fold_argument(this.clock)))
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Ref<Time>, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Time>() else { return Ok(Value::NOT_IMPLEMENTED) };
        let shown = this.clock.microseconds() - other.clock.microseconds();
        ordered(vm, op, offset_between(vm, zoned(this), zoned(other))?.map(|ahead| shown - ahead), "times")
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Ref<Time>) -> PyResult<i64> {
        Ok(hash_of(vm, this.clock.microseconds() - zoned(this).offset(vm)?.unwrap_or(0)))
    }
}
