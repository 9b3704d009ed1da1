//! Moments and spans of time, between Python's numbers and the C library's structures.

use keelback_core::prelude::*;

use crate::sys::{SysResult, c, filled};

const BILLION: i64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub enum Rounding {
    Floor,
    /// For timeouts, which must not end early.
    AwayFromZero,
}

impl Rounding {
    fn apply(self, number: f64) -> f64 {
        if matches!(self, Self::AwayFromZero) && number > 0.0 { number.ceil() } else { number.floor() }
    }
}

fn to_i64(number: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&number).then_some(number as i64)
}

/// A number of seconds, which is a float or has `__index__`.
enum Seconds {
    Real(f64),
    Whole(Option<i64>),
}

impl Seconds {
    fn new(vm: &Vm, value: &Value) -> PyResult<Self> {
        match value.as_float() {
            Some(seconds) if seconds.is_nan() => Err(vm.value_error("Invalid value NaN (not a number)")),
            Some(seconds) => Ok(Self::Real(seconds)),
            None => Ok(Self::Whole(vm.index(value)?.as_int().and_then(|seconds| seconds.small()))),
        }
    }
}

#[cold]
pub fn out_of_range(vm: &Vm) -> Raised {
    vm.overflow_error("timestamp out of range for platform time_t")
}

/// A timestamp, rounded down.
pub fn to_timespec(vm: &Vm, value: &Value) -> PyResult<libc::timespec> {
    let (seconds, nanoseconds) = match Seconds::new(vm, value)? {
        Seconds::Real(seconds) => (to_i64(seconds.trunc()), (seconds.fract() * 1e9).floor() as i64),
        Seconds::Whole(seconds) => (seconds, 0),
    };
    let seconds = seconds.ok_or_else(|| out_of_range(vm))?;
    Ok(libc::timespec { tv_sec: seconds + nanoseconds.div_euclid(BILLION), tv_nsec: nanoseconds.rem_euclid(BILLION) })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Nanoseconds(pub i64);

impl Nanoseconds {
    pub const SECOND: i64 = BILLION;
    pub const MILLISECOND: i64 = 1_000_000;

    pub fn from_seconds(vm: &Vm, value: &Value, rounding: Rounding) -> PyResult<Self> {
        Self::from_units(vm, value, Self::SECOND, rounding)
    }

    pub fn from_units(vm: &Vm, value: &Value, unit: i64, rounding: Rounding) -> PyResult<Self> {
        if value.as_float().is_none() && !vm.has_slot(value, Slot::Index) {
            let class = vm.qualified_type_name(value);
            return Err(vm.type_error(format!("'{class}' object cannot be interpreted as an integer or float")));
        }
        match Seconds::new(vm, value)? {
            Seconds::Real(seconds) => to_i64(rounding.apply(seconds * unit as f64)).ok_or_else(|| out_of_range(vm)),
            Seconds::Whole(seconds) => (seconds.and_then(|seconds| seconds.checked_mul(unit)))
                .ok_or_else(|| vm.overflow_error("timestamp too large to convert to C PyTime_t")),
        }
        .map(Self)
    }

    #[inline]
    pub fn read(clock: i32) -> SysResult<Self> {
        filled(|time| c::clock_gettime(clock, time)).map(Self::from)
    }

    #[inline]
    pub fn monotonic() -> Self {
        Self::read(libc::CLOCK_MONOTONIC).expect("Linux always has a monotonic clock")
    }

    pub fn seconds(self) -> f64 {
        if self.0 % BILLION == 0 { (self.0 / BILLION) as f64 } else { self.0 as f64 / 1e9 }
    }

    pub fn timespec(self) -> libc::timespec {
        libc::timespec { tv_sec: self.0.div_euclid(BILLION), tv_nsec: self.0.rem_euclid(BILLION) }
    }

    /// Rounded up.
    pub fn timeval(self) -> libc::timeval {
        let time = Self(self.0.saturating_add(999)).timespec();
        libc::timeval { tv_sec: time.tv_sec, tv_usec: time.tv_nsec / 1000 }
    }

    /// Rounded up.
    pub fn milliseconds(self) -> i64 {
        self.0.saturating_add(999_999).div_euclid(1_000_000)
    }
}

impl From<libc::timespec> for Nanoseconds {
    #[inline]
    fn from(time: libc::timespec) -> Self {
        Self(time.tv_sec.saturating_mul(BILLION).saturating_add(time.tv_nsec))
    }
}

pub fn timeval_seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

/// When a wait must end, on the monotonic clock. A call that is retried after a signal waits only for what is left.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Nanoseconds>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(timeout: Option<Nanoseconds>) -> Self {
        Self(timeout.map(|timeout| Nanoseconds(Nanoseconds::monotonic().0.saturating_add(timeout.0))))
    }

    /// The end of the next slice of a wait, if it comes first. A wait that a host can stop goes in slices.
    pub fn slice(self, is_supervised: bool) -> Option<libc::timespec> {
        let end = is_supervised.then(|| Nanoseconds::monotonic().0 + 5 * Nanoseconds::MILLISECOND)?;
        self.0.is_none_or(|deadline| end < deadline.0).then(|| Nanoseconds(end).timespec())
    }

    pub fn timespec(self) -> Option<libc::timespec> {
        self.0.map(Nanoseconds::timespec)
    }

    pub fn left(self) -> Option<Nanoseconds> {
        self.0.map(|end| Nanoseconds((end.0 - Nanoseconds::monotonic().0).max(0)))
    }

    /// What is left, as `poll` takes it.
    pub fn milliseconds(self) -> i32 {
        self.left().map_or(-1, |left| left.milliseconds().try_into().unwrap_or(i32::MAX))
    }
}
