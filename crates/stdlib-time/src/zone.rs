//! `tzinfo`, `timezone`, and asking any zone about a time. An offset is in microseconds.

use std::slice::from_ref;

use keelback_core::prelude::*;

use crate::calendar::{DAY, SECOND};
use crate::date::Date;
use crate::datetime::{as_datetime, shifted};
use crate::delta::Delta;
use crate::iso::write_offset;
use crate::zoneinfo::{Period, ZoneInfo};

/// The abstract base of time zones.
#[class("datetime.tzinfo", subclassable, methods = [base])]
pub struct TzInfo;

/// A time zone at a fixed offset from UTC.
#[class("datetime.timezone", base = TzInfo, methods = [fixed])]
#[derive(Trace)]
pub struct FixedZone {
    offset: i64,
    name: Option<Ref<Str>>,
}

#[derive(Default)]
struct Utc(Field<Option<Value>>);

pub fn utc(vm: &Vm) -> Value {
    let known = &vm.state::<Utc>().0;
    let utc = known.get().unwrap_or_else(|| vm.alloc(FixedZone { offset: 0, name: None }).into());
    known.set(Some(utc.clone()));
    utc
}

pub fn define_limits(vm: &Vm) {
    const FURTHEST: i64 = DAY - 60_000_000;
    let [min, max] = [-FURTHEST, FURTHEST].map(|offset| vm.alloc(FixedZone { offset, name: None }).into());
    crate::define_on::<FixedZone>(vm, [("utc", utc(vm)), ("min", min), ("max", max)]);
}

fn checked_offset(vm: &Vm, offset: Delta) -> PyResult<i64> {
    if offset.total().abs() < DAY.into() {
        return Ok(offset.total() as i64);
    }
    Err(vm.value_error(format!(
        "offset must be a timedelta strictly between -timedelta(hours=24) and timedelta(hours=24), not {}",
        vm.repr(&offset.into_value(vm))?
    )))
}

pub fn fixed_zone(vm: &Vm, offset: Delta, name: Option<Ref<Str>>) -> PyResult {
    let offset = checked_offset(vm, offset)?;
    Ok(if offset == 0 && name.is_none() { utc(vm) } else { vm.alloc(FixedZone { offset, name }).into() })
}

/// A `tzinfo` argument, which may be `None`.
#[inline]
pub fn checked_zone(vm: &Vm, zone: &Value) -> PyResult {
    if zone.is_none() || zone.is_a::<FixedZone>() || vm.is_of::<TzInfo>(zone) {
        return Ok(zone.clone());
    }
    let kind = vm.type_name(zone);
    Err(vm.type_error(format!("tzinfo argument must be None or of a tzinfo subclass, not type '{kind}'")))
}

/// The zone that follows a pickle's bytes.
pub fn pickled_zone(vm: &Vm, zone: Option<&Value>) -> PyResult {
    let zone = zone.unwrap_or(Value::NONE_REF);
    if zone.is_none() || vm.is_of::<TzInfo>(zone) {
        Ok(zone.clone())
    } else {
        Err(vm.type_error("bad tzinfo state arg"))
    }
}

/// A zone, which may be `None`, and what its methods are given: a datetime, or `None` for a time.
#[derive(Clone, Copy)]
pub struct Zoned<'a> {
    pub zone: &'a Value,
    pub argument: &'a Value,
}

impl Zoned<'_> {
    fn ask(self, vm: &Vm, method: &Ref<Str>) -> PyResult {
        self.zone.some().map_or(Ok(Value::NONE), |zone| vm.call_method(zone, method, from_ref(self.argument)))
    }

    fn ask_offset(self, vm: &Vm, method: &Ref<Str>) -> PyResult<Option<i64>> {
        let answer = self.ask(vm, method)?;
        match answer.downcast::<Delta>() {
            Some(offset) => checked_offset(vm, **offset).map(Some),
            None if answer.is_none() => Ok(None),
            None => {
                let kind = vm.type_name(&answer);
                Err(vm.type_error(format!("tzinfo.{method}() must return None or timedelta, not '{kind}'")))
            }
        }
    }

    #[inline]
    pub fn offset(self, vm: &Vm) -> PyResult<Option<i64>> {
        match self.zone.downcast::<FixedZone>() {
            Some(fixed) => Ok(Some(fixed.offset)),
            None if self.zone.is_none() => Ok(None),
            None => match self.zone.downcast_exact::<ZoneInfo>() {
                Some(zone) => {
                    let offset = |period: &Period| checked_offset(vm, Delta::small(period.seconds_ahead * SECOND));
                    zone.period(vm, self.argument)?.map(offset).transpose()
                }
                None => self.ask_offset(vm, name!(vm, "utcoffset")),
            },
        }
    }

    pub fn dst(self, vm: &Vm) -> PyResult<Option<i64>> {
        self.ask_offset(vm, name!(vm, "dst"))
    }

    pub fn name(self, vm: &Vm) -> PyResult {
        let name = self.ask(vm, name!(vm, "tzname"))?;
        if name.is_none() || name.is_a::<Str>() {
            return Ok(name);
        }
        Err(vm.type_error(format!("tzinfo.tzname() must return None or a string, not '{}'", vm.type_name(&name))))
    }
}

/// The argument of `zone.fromutc`.
pub fn in_zone<'a>(vm: &Vm, zone: &Value, moment: &'a Value) -> PyResult<&'a Ref<Date>> {
    let moment = as_datetime(moment).ok_or_else(|| vm.type_error("fromutc: argument must be a datetime"))?;
    if moment.zone.is(zone) { Ok(moment) } else { Err(vm.value_error("fromutc: dt.tzinfo is not self")) }
}

#[methods(TzInfo)]
mod base {
    fn missing(vm: &Vm, method: &str) -> PyResult {
        Err(vm.raise::<exc::NotImplementedError>(format!("a tzinfo subclass must implement {method}()")))
    }

    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult {
        vm.alloc_plain(class)
    }

    /// The zone's name at a datetime.
    #[method]
    fn tzname(vm: &Vm, _this: &Value, _dt: &Value) -> PyResult {
        missing(vm, "tzname")
    }

    /// How far the zone is ahead of UTC at a datetime.
    #[method]
    fn utcoffset(vm: &Vm, _this: &Value, _dt: &Value) -> PyResult {
        missing(vm, "utcoffset")
    }

    /// How much of the offset at a datetime is daylight saving.
    #[method]
    fn dst(vm: &Vm, _this: &Value, _dt: &Value) -> PyResult {
        missing(vm, "dst")
    }

    /// The local time for a datetime that is in this zone but shows UTC.
    #[method]
    fn fromutc(vm: &Vm, this: &Value, dt: &Value) -> PyResult {
        let (moment, zoned) = (in_zone(vm, this, dt)?, Zoned { zone: this, argument: dt });
        let required = |method| vm.value_error(format!("fromutc: non-None {method}() result required"));
        let offset = zoned.offset(vm)?.ok_or_else(|| required("utcoffset"))?;
        let standard = offset - zoned.dst(vm)?.ok_or_else(|| required("dst"))?;
        let result = shifted(vm, moment, standard.into())?;
        let dst = Zoned { zone: this, argument: &result }.dst(vm)?;
        match dst.ok_or_else(|| vm.value_error("fromutc: tz.dst() gave inconsistent results; cannot convert"))? {
            0 => Ok(result),
            dst => shifted(vm, moment, (standard + dst).into()),
        }
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Value) -> PyResult<(Ref<Class>, Value, Value)> {
        let arguments = match vm.find_attr(this, name!(vm, "__getinitargs__"))? {
            Some(method) => vm.call(&method, &[])?,
            None => vm.empty_tuple().to_value(),
        };
        Ok((vm.type_of(this), arguments, vm.call_method(this, name!(vm, "__getstate__"), &[])?))
    }
}

#[methods(FixedZone)]
mod fixed {
    fn check_argument(vm: &Vm, method: &str, dt: &Value) -> PyResult<()> {
        if dt.is_none() || as_datetime(dt).is_some() {
            return Ok(());
        }
        let kind = vm.type_name(dt);
        Err(vm.type_error(format!("{method}(dt) argument must be a datetime instance or None, not {kind}")))
    }

    #[new("offset, name=?")]
    fn new(vm: &Vm, _class: &Ref<Class>, offset: &Delta, name: Option<&Ref<Str>>) -> PyResult {
        fixed_zone(vm, *offset, name.cloned())
    }

    /// The name that was given, or else one such as 'UTC+01:00'.
    #[method]
    fn tzname(vm: &Vm, this: &FixedZone, dt: &Value) -> PyResult<Ref<Str>> {
        check_argument(vm, "tzname", dt).map(|()| str(vm, this))
    }

    /// The fixed offset.
    #[method]
    fn utcoffset(vm: &Vm, this: &FixedZone, dt: &Value) -> PyResult<Delta> {
        check_argument(vm, "utcoffset", dt).map(|()| Delta::small(this.offset))
    }

    /// None.
    #[method]
    fn dst(vm: &Vm, _this: &FixedZone, dt: &Value) -> PyResult<()> {
        check_argument(vm, "dst", dt)
    }

    /// The local time for a datetime that is in this zone but shows UTC.
    #[method]
    fn fromutc(vm: &Vm, this: &Ref<FixedZone>, dt: &Value) -> PyResult {
        shifted(vm, in_zone(vm, this.as_value(), dt)?, this.offset.into())
    }

    #[method]
    fn __getinitargs__(vm: &Vm, this: &FixedZone) -> Ref<Tuple> {
        let name = this.name.iter().map(Ref::to_value);
        vm.tuple_from([Delta::small(this.offset).into_value(vm)].into_iter().chain(name).collect())
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &FixedZone) -> Ref<Str> {
        this.name.clone().unwrap_or_else(|| {
            let mut name = String::from("UTC");
            if this.offset != 0 {
                write_offset(&mut name, this.offset, ":");
            }
            vm.str_from(name)
        })
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &FixedZone) -> PyResult<String> {
        let offset = vm.repr(&Delta::small(this.offset).into_value(vm))?;
        Ok(match &this.name {
            Some(name) => format!("datetime.timezone({offset}, {})", vm.repr(name.as_value())?),
            None if this.offset == 0 => "datetime.timezone.utc".into(),
            None => format!("datetime.timezone({offset})"),
        })
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &FixedZone) -> PyResult<i64> {
        vm.hash(&Delta::small(this.offset).into_value(vm))
    }

    #[slot(compare)]
    fn compare(this: &FixedZone, other: &Value, op: CompareOp) -> Value {
        match (other.downcast::<FixedZone>(), op) {
            (Some(other), CompareOp::Eq | CompareOp::Ne) => {
                ((this.offset == other.offset) == (op == CompareOp::Eq)).into()
            }
            _ => Value::NOT_IMPLEMENTED,
        }
    }
}
