//! What dates and times share when they become text, or come from it.

use std::slice::from_ref;

use keelback_core::prelude::*;

use crate::calendar::{Clock, Day};
use crate::delta::Delta;
use crate::iso::{self, Fault, ParsedTime, Precision};
use crate::zone::{Zoned, fixed_zone};

/// Reads the argument of `fromisoformat`.
pub fn parse<T>(vm: &Vm, value: &Value, parse: impl FnOnce(&Wtf8) -> Result<T, Fault>) -> PyResult<T> {
    let text = value.downcast::<Str>().ok_or_else(|| vm.type_error("fromisoformat: argument must be str"))?;
    match parse(text.as_wtf8()) {
        Ok(parsed) => Ok(parsed),
        Err(Fault::Range(complaint)) => Err(vm.value_error(complaint)),
        Err(Fault::Malformed) => Err(vm.value_error(format!("Invalid isoformat string: {}", vm.repr(value)?))),
    }
}

impl ParsedTime {
    pub fn zone(&self, vm: &Vm) -> PyResult {
        self.offset.map_or(Ok(Value::NONE), |offset| fixed_zone(vm, Delta::small(offset), None))
    }
}

pub fn write_time(vm: &Vm, out: &mut String, clock: Clock, zoned: Zoned, timespec: Option<&str>) -> PyResult<()> {
    let precision = Precision::named(timespec.unwrap_or("auto"), clock);
    iso::write_clock(out, clock, precision.ok_or_else(|| vm.value_error("Unknown timespec value"))?, ":");
    if let Some(offset) = zoned.offset(vm)? {
        iso::write_offset(out, offset, ":");
    }
    Ok(())
}

/// A constructor's arguments for the time of day, without the zeros that can be left out.
pub fn clock_arguments(clock: Clock) -> String {
    let shown = if clock.microsecond != 0 { 4 } else { 2 + usize::from(clock.second != 0) };
    clock.fields().map(|field| field.to_string())[..shown].join(", ")
}

pub fn zone_argument(vm: &Vm, zone: &Value) -> PyResult<String> {
    zone.some().map_or(Ok(String::new()), |zone| Ok(format!(", tzinfo={}", vm.repr(zone)?)))
}

pub fn fold_argument(clock: Clock) -> &'static str {
    if clock.fold { ", fold=1" } else { "" }
}

pub fn time_tuple(vm: &Vm, day: Day, clock: Clock, is_dst: i64) -> PyResult {
    let [month, day_of_month, hour, minute, second] =
        [day.month, day.day, clock.hour, clock.minute, clock.second].map(i64::from);
    let fields = [day.year.into(), month, day_of_month, hour, minute, second, day.weekday(), day.day_of_year(), is_dst];
    vm.call(&vm.import_attr("time", "struct_time")?, &[vm.tuple(fields.map(|field| vm.int(field))).into()])
}

/// Fills in what the C library does not know, or would not pad, and leaves the rest to `time.strftime`.
pub fn strftime(vm: &Vm, format: &Wtf8, day: Day, clock: Clock, zoned: Zoned, time_tuple: Value) -> PyResult {
    vm.ensure_room(8 * format.len())?;
    let (mut out, mut rest) = (Wtf8Buf::new(), format);
    while let Some(at) = rest.as_bytes().iter().position(|&byte| byte == b'%') {
        out.push_wtf8(&rest[..at]);
        let (directive, mut text) = (&rest.as_bytes()[at + 1..], String::new());
        let mut length = 2;
        match directive {
            [b'z', ..] | [b':', b'z', ..] => {
                let separator = if directive[0] == b':' { ":" } else { "" };
                length += separator.len();
                zoned.offset(vm)?.into_iter().for_each(|offset| iso::write_offset(&mut text, offset, separator));
            }
            [b'Z', ..] => {
                if let Some(name) = zoned.name(vm)?.some() {
                    let doubling = [name!(vm, "%").to_value(), name!(vm, "%%").to_value()];
                    let escaped = vm.call_method(name, name!(vm, "replace"), &doubling)?.into_ref::<Str>();
                    out.push_wtf8(
                        escaped.map_err(|_| vm.type_error("tzname.replace() did not return a string"))?.as_wtf8(),
                    );
                }
            }
            [b'f', ..] => iso::write_digits::<6>(&mut text, clock.microsecond),
            [b'Y', ..] => text = format!("{:04}", day.year),
            [b'G', ..] => text = format!("{:04}", day.iso_week()[0]),
            [b'C', ..] => text = format!("{:02}", day.year / 100),
            [b'F', ..] => iso::write_day(&mut text, day),
            [b'%', ..] => text.push_str("%%"),
            _ => (text, length) = ("%".into(), 1),
        }
        out.push_str(&text);
        rest = &rest[at + length..];
    }
    out.push_wtf8(rest);
    vm.call(&vm.import_attr("time", "strftime")?, &[out.into_value(vm), time_tuple])
}

/// `__format__`.
pub fn format(vm: &Vm, this: &Value, spec: &Ref<Str>) -> PyResult {
    if spec.is_empty() {
        Ok(vm.to_str(this)?.into())
    } else {
        vm.call_method(this, name!(vm, "strftime"), from_ref(spec.as_value()))
    }
}

/// `function` is the one in `_strptime` for the class.
pub fn strptime(vm: &Vm, function: &str, class: &Ref<Class>, text: &Ref<Str>, format: &Ref<Str>) -> PyResult {
    vm.call(&vm.import_attr("_strptime", function)?, &[class.to_value(), text.to_value(), format.to_value()])
}
