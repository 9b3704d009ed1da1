//! The system's clock and time zone. Here a count of seconds starts at ordinal 0, unless it is called a timestamp.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::time::{SystemTime, UNIX_EPOCH};

use keelback_builtins::runtime::os_error;
use keelback_builtins::text::codecs::fs_decode;
use keelback_core::prelude::*;

use crate::calendar::{Clock, DAY_SECONDS, Day, EPOCH, SECOND};

/// No zone has moved its clocks by more than this.
const LONGEST_SHIFT: i64 = DAY_SECONDS;

#[derive(Clone, Copy)]
pub struct Timestamp {
    seconds: i64,
    microsecond: u32,
}

impl Timestamp {
    pub fn now() -> Self {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { seconds: since.as_secs() as i64, microsecond: since.subsec_micros() }
    }

    /// `round` takes a float's microseconds to a whole number.
    pub fn new(vm: &Vm, value: &Value, round: fn(f64) -> f64) -> PyResult<Self> {
        let (seconds, microseconds) = match value.as_float() {
            Some(real) if real.is_nan() => return Err(vm.value_error("Invalid value NaN (not a number)")),
            Some(real) => (keelback_numeric::small::from_float(real), round(real.fract() * 1e6) as i64),
            None => (vm.index(value)?.as_int().and_then(|whole| whole.small()), 0),
        };
        let seconds = seconds.ok_or_else(|| vm.overflow_error("timestamp out of range for platform time_t"))?;
        Ok(Self {
            seconds: seconds + microseconds.div_euclid(SECOND),
            microsecond: microseconds.rem_euclid(SECOND) as u32,
        })
    }

    pub fn in_utc(self, vm: &Vm) -> PyResult<(Day, Clock)> {
        // The C library's years are 32 bits wide.
        if self.seconds.unsigned_abs() > (366 * DAY_SECONDS.unsigned_abs()) << 31 {
            return Err(os_error(vm, libc::EOVERFLOW, None, None));
        }
        self.shown_at(vm, self.seconds + EPOCH)
    }

    pub fn in_local_time(self, vm: &Vm) -> PyResult<(Day, Clock)> {
        let offset = zone_at_timestamp(vm, self.seconds)?.tm_gmtoff;
        let (utc, shown) = (self.seconds + EPOCH, self.seconds + EPOCH + offset);
        let (day, clock) = self.shown_at(vm, shown)?;
        // If the clocks have just gone back, they showed this same time once before.
        let shift = offset - offset_at(vm, utc - LONGEST_SHIFT)?;
        Ok((day, Clock { fold: shift < 0 && utc + shift + offset_at(vm, utc + shift)? == shown, ..clock }))
    }

    fn shown_at(self, vm: &Vm, seconds: i64) -> PyResult<(Day, Clock)> {
        let day = Day::from_ordinal(seconds.div_euclid(DAY_SECONDS)).map_err(|complaint| vm.value_error(complaint))?;
        Ok((day, Clock::from_microseconds(seconds.rem_euclid(DAY_SECONDS) * SECOND + i64::from(self.microsecond))))
    }
}

fn zone_at_timestamp(vm: &Vm, timestamp: i64) -> PyResult<libc::tm> {
    let mut parts = MaybeUninit::uninit();
    // SAFETY: both pointers are valid, and the result is either null or the filled structure.
    let filled = unsafe { libc::localtime_r(&timestamp, parts.as_mut_ptr()).as_ref() };
    filled.copied().ok_or_else(|| os_error(vm, libc::EOVERFLOW, None, None))
}

fn offset_at(vm: &Vm, utc: i64) -> PyResult<i64> {
    Ok(zone_at_timestamp(vm, utc - EPOCH)?.tm_gmtoff)
}

/// The local zone's offset in seconds, and its name.
pub fn zone_at(vm: &Vm, utc: i64) -> PyResult<(i64, Option<Ref<Str>>)> {
    let parts = zone_at_timestamp(vm, utc - EPOCH)?;
    // SAFETY: the C library keeps the names of zones for good.
    let name = (!parts.tm_zone.is_null()).then(|| unsafe { CStr::from_ptr(parts.tm_zone) });
    Ok((parts.tm_gmtoff, name.map(|name| fs_decode(vm, name.to_bytes()))))
}

/// When the local clock shows `shown`. `fold` picks the later of two answers, or the earlier if there is none.
pub fn to_utc(vm: &Vm, shown: i64, fold: bool) -> PyResult<i64> {
    let fits = |utc: i64| Ok(utc + offset_at(vm, utc)? == shown);
    let first = shown - offset_at(vm, shown)?;
    let first_fits = fits(first)?;
    let probe = if first_fits { first + if fold { LONGEST_SHIFT } else { -LONGEST_SHIFT } } else { first };
    let second = shown - offset_at(vm, probe)?;
    Ok(match (first_fits, fits(second)?) {
        (_, true) => second,
        (true, false) => first,
        (false, false) if fold => first.min(second),
        (false, false) => first.max(second),
    })
}
